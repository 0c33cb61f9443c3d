/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Runs of units, found and coalesced in logarithmic time. Free extents are kept
 * in a tree by address, in which each knows the largest in its subtree.
 */
#ifndef HBK_EXTENT_H
#define HBK_EXTENT_H

#include <linux/rbtree_augmented.h>

#include "core/base/stock.h"

struct hbk_extent {
	struct hbk_extent *before, *after;	/* its neighbours in the segment */
	struct rb_node node;			/* in the tree while it is free */
	u32 start;
	u32 units;
	u32 largest;				/* the most units in its subtree */
};

struct hbk_extents {
	struct hbk_stock stock;
	struct rb_root free;
};

void hbk_extents_init(struct hbk_extents *extents, struct hbk_budget *budget);
void hbk_extents_destroy(struct hbk_extents *extents);
u32 hbk_extents_largest(const struct hbk_extents *extents);

struct hbk_extent *hbk_extents_add(struct hbk_extents *extents, u32 start, u32 units);
void hbk_extents_remove(struct hbk_extents *extents, struct hbk_extent *first);

struct hbk_extent *hbk_extents_lowest(const struct hbk_extents *extents, u32 units);
struct hbk_extent *hbk_extents_highest(const struct hbk_extents *extents, u32 units, u32 limit);

struct hbk_extent *hbk_extent_alloc(struct hbk_extents *extents, u32 units, u32 align);
struct hbk_extent *hbk_extent_alloc_top(struct hbk_extents *extents, struct hbk_extent *hole,
					u32 units);
bool hbk_extent_extend(struct hbk_extents *extents, struct hbk_extent *extent, u32 units);
void hbk_extent_free(struct hbk_extents *extents, struct hbk_extent *extent);

static inline bool hbk_extent_is_free(const struct hbk_extent *extent)
{
	return extent && !RB_EMPTY_NODE(&extent->node);
}

#endif
