/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The core keeps hbuf's books, hence its prefix, hbk. It is built into the
 * module, and into the library over the shim in ulib/embedded/.
 *
 * pool		memory, an allocator, tables and channels
 * client	one user of a pool; it owns buffers and references
 * segment	the step in which a pool grows
 * extent	a run of 4 KiB units within a segment
 * block	an extent carved into buffers of one size, perhaps only one
 * buffer	private to a client, or published under a handle
 * ref		one reference to a published buffer; in a queue, a message
 * cache	private buffers that a thread has lent back to the pool
 * hold		delays the reuse of a dead client's memory
 * region	memory that both the core and userspace see
 *
 * One mutex, the pool's lock, guards all of a pool's books. Functions expect it
 * held unless they say otherwise. It is never held across a page fault on user
 * memory, or while a segment is committed. The books' own small allocations are
 * made under it, so a client that its cgroup throttles can delay the others.
 */
#ifndef HBK_BASE_H
#define HBK_BASE_H

#include <linux/bitops.h>
#include <linux/err.h>
#include <linux/hbuf.h>
#include <linux/kernel.h>
#include <linux/list.h>
#include <linux/slab.h>
#include <linux/xarray.h>

/* Only a hint, which older kernels and the shim lack. */
#ifndef __uninitialized
#define __uninitialized
#endif

/* Charged to a cgroup, and an error rather than an OOM kill at its limit. */
#define HBK_GFP		(GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

#define HBK_XA_FLAGS	(XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT)

#define HBK_GRAIN	((u32)BIT(HBUF_GRAIN_SHIFT))
#define HBK_UNIT_SHIFT	12
#define HBK_UNIT	((u32)BIT(HBK_UNIT_SHIFT))

/* The length of the arrays that remember which object an id last led to. */
#define HBK_RECENT	4

struct hbk_client;
struct hbk_pool;

/*
 * Ids go round, so that a thread that slept on one does not wake up to find it
 * naming something else. The range is what an mmap offset has room for.
 */
static inline int hbk_id_alloc(struct xarray *ids, u32 *next, void *object)
{
	u32 id;
	int ret;

	ret = xa_alloc_cyclic(ids, &id, object,
			      XA_LIMIT(1, BIT(HBUF_MMAP_KIND_SHIFT - HBUF_MMAP_ID_SHIFT) - 1),
			      next, HBK_GFP);
	return ret < 0 ? ret : id;
}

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
