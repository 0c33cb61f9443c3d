/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Objects that userspace names by an id: ends, caches, tables and keyvals. */
#ifndef HBK_IDS_H
#define HBK_IDS_H

#include <linux/xarray.h>

#include "core/base/budget.h"

/* An id that lies far from the others has three nodes of the xarray to itself. */
#define HBK_ID_COST	2048

/* The range is what an mmap offset has room for. */
#define HBK_MAX_ID	(BIT(HBUF_MMAP_KIND_SHIFT - HBUF_MMAP_ID_SHIFT) - 1)

#define HBK_RECENT_IDS	4

/**
 * struct hbk_ids - objects of one kind
 * @objects: by id
 * @count: their number
 * @recent: what ids led to last, by id modulo the length. Nearly every operation names an
 *	id, and searching @objects would add a tenth to its cost.
 */
struct hbk_ids {
	struct xarray objects;
	u32 count;
	struct hbk_recent_id {
		u32 id;
		void *object;
	} recent[HBK_RECENT_IDS];
};

static inline void hbk_ids_init(struct hbk_ids *ids)
{
	xa_init_flags(&ids->objects, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
}

/*
 * Returns the new id, or an error. Ids go round from *@next, so that a thread that
 * slept on one does not wake up to find it naming something else.
 */
static inline int hbk_id_alloc(struct hbk_budget *budget, struct hbk_ids *ids, u32 *next,
			       void *object)
{
	int ret = hbk_charge(budget, HBK_ID_COST);
	u32 id;

	if (ret)
		return ret;
	ret = xa_alloc_cyclic(&ids->objects, &id, object, XA_LIMIT(1, HBK_MAX_ID), next, HBK_GFP);
	if (ret < 0) {
		hbk_uncharge(budget, HBK_ID_COST);
		return ret;
	}
	ids->recent[id % HBK_RECENT_IDS] = (struct hbk_recent_id){ id, object };
	ids->count++;
	return id;
}

static inline void hbk_id_free(struct hbk_budget *budget, struct hbk_ids *ids, u32 id)
{
	xa_erase(&ids->objects, id);
	ids->recent[id % HBK_RECENT_IDS] = (struct hbk_recent_id){};
	ids->count--;
	hbk_uncharge(budget, HBK_ID_COST);
}

static inline void *hbk_id_find(struct hbk_ids *ids, u32 id)
{
	struct hbk_recent_id *recent = &ids->recent[id % HBK_RECENT_IDS];

	if (unlikely(recent->id != id))
		*recent = (struct hbk_recent_id){ id, xa_load(&ids->objects, id) };
	return recent->object;
}

/* The body may free ids, and drop the pool's lock. */
#define hbk_for_each_id(ids, id, object) xa_for_each(&(ids)->objects, id, object)

#endif
