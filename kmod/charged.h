/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Allocations that count against a pool's budget. */
#ifndef HBUF_CHARGED_H
#define HBUF_CHARGED_H

#include <linux/slab.h>

#include "core/base.h"
#include "core/budget.h"

/* Charges @extra bytes too, for what the kernel will allocate. Fails with an ERR_PTR(). */
static inline void *hbuf_zalloc_plus(struct hbk_budget *budget, size_t size, size_t extra)
{
	int ret = hbk_charge(budget, size + extra);
	void *memory;

	if (ret)
		return ERR_PTR(ret);
	memory = kvzalloc(size, HBK_GFP);
	if (memory)
		return memory;
	hbk_uncharge(budget, size + extra);
	return ERR_PTR(-ENOMEM);
}

static inline void *hbuf_zalloc(struct hbk_budget *budget, size_t size)
{
	return hbuf_zalloc_plus(budget, size, 0);
}

static inline void hbuf_free(struct hbk_budget *budget, void *memory, size_t charged)
{
	kvfree(memory);
	hbk_uncharge(budget, charged);
}

#endif
