/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The core (prefix hbk) records who has which buffer. It is built into the module,
 * and into the library over a shim. Its folders are layers, and each calls only
 * those to its left:
 *
 *	base < heap < buffer < channel, table < command
 *
 * The host, which is the module, the server or the embedded back end, calls only command/.
 * Documentation/glossary.rst defines the terms.
 *
 * One lock guards a pool and all that belongs to it. Functions expect it held unless
 * they say otherwise. It is never held across a page fault on user memory, or while
 * mapped memory is taken away, and work whose length a client decides lets go of it
 * between steps.
 */
#ifndef HBK_BASE_H
#define HBK_BASE_H

#include <linux/bitops.h>
#include <linux/err.h>
#include <linux/hbuf.h>
#include <linux/kernel.h>
#include <linux/list.h>
#include <linux/slab.h>

/* Only a hint, which older kernels and the shim lack. */
#ifndef __uninitialized
#define __uninitialized
#endif

/* Charged to a cgroup, and an error rather than an OOM kill at its limit. */
#define HBK_GFP		(GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

#define HBK_GRAIN	((u32)BIT(HBUF_GRAIN_SHIFT))
#define HBK_UNIT	HBUF_UNIT_SIZE
#define HBK_UNIT_SHIFT	__builtin_ctz(HBK_UNIT)

struct hbk_client;
struct hbk_pool;

static inline bool hbk_name_valid_or_empty(const char name[HBUF_MAX_NAME])
{
	size_t len = strnlen(name, HBUF_MAX_NAME);

	return len < HBUF_MAX_NAME && !memchr_inv(name + len, 0, HBUF_MAX_NAME - len);
}

static inline bool hbk_name_valid(const char name[HBUF_MAX_NAME])
{
	return name[0] && hbk_name_valid_or_empty(name);
}

#endif
