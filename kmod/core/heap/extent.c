// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "core/heap/extent.h"

/*
 * Extents that are large enough only if they start in the right place are
 * searched this far, which is what keeps the cost logarithmic.
 */
#define HBK_ALIGN_TRIES	32

static u32 hbk_extent_units(const struct hbk_extent *extent)
{
	return extent->units;
}

RB_DECLARE_CALLBACKS_MAX(static, hbk_augment, struct hbk_extent, node, u32, largest,
			 hbk_extent_units)

static struct hbk_extent *hbk_extent_of(struct rb_node *node)
{
	return rb_entry(node, struct hbk_extent, node);
}

static bool hbk_subtree_fits(struct rb_node *node, u32 units)
{
	return node && hbk_extent_of(node)->largest >= units;
}

/* A maximum that rises can be passed up without a look at the other children. */
static void hbk_tree_grown(struct hbk_extent *extent)
{
	struct rb_node *node = &extent->node;
	u32 units = extent->units;

	for (; node && hbk_extent_of(node)->largest < units; node = rb_parent(node))
		hbk_extent_of(node)->largest = units;
}

static void hbk_tree_add(struct hbk_extents *extents, struct hbk_extent *extent)
{
	struct rb_node **link = &extents->free.rb_node, *parent = NULL;
	u32 start = extent->start;

	while (*link) {
		parent = *link;
		link = start < hbk_extent_of(parent)->start ? &parent->rb_left : &parent->rb_right;
	}
	rb_link_node(&extent->node, parent, link);
	extent->largest = 0;
	hbk_tree_grown(extent);
	rb_insert_augmented(&extent->node, &extents->free, &hbk_augment);
}

static void hbk_tree_del(struct hbk_extents *extents, struct hbk_extent *extent)
{
	rb_erase_augmented(&extent->node, &extents->free, &hbk_augment);
	RB_CLEAR_NODE(&extent->node);
}

/* Gives a free extent's place to its neighbour, which needs no rebalancing. */
static inline void hbk_tree_replace(struct hbk_extents *extents, struct hbk_extent *extent,
				    struct hbk_extent *neighbour)
{
	rb_replace_node(&extent->node, &neighbour->node, &extents->free);
	neighbour->largest = extent->largest;
	RB_CLEAR_NODE(&extent->node);
}

static inline void hbk_tree_shrunk(struct hbk_extent *extent)
{
	hbk_augment_propagate(&extent->node, NULL);
}

void hbk_extents_init(struct hbk_extents *extents, struct hbk_budget *budget)
{
	memset(extents, 0, sizeof(*extents));
	hbk_stock_init(&extents->stock, budget, sizeof(struct hbk_extent));
}

void hbk_extents_destroy(struct hbk_extents *extents)
{
	hbk_stock_destroy(&extents->stock);
}

/* The most units that hbk_extent_alloc() would find. */
u32 hbk_extents_largest(const struct hbk_extents *extents)
{
	return extents->free.rb_node ? hbk_extent_of(extents->free.rb_node)->largest : 0;
}

/*
 * Adds a segment as one free extent. Splits and merges keep the lower extent's
 * struct, so the one returned stays the segment's first for good.
 */
struct hbk_extent *hbk_extents_add(struct hbk_extents *extents, u32 start, u32 units)
{
	int ret = hbk_stock_reserve(&extents->stock, 1);
	struct hbk_extent *extent;

	if (ret)
		return ERR_PTR(ret);
	extent = hbk_stock_take(&extents->stock);
	*extent = (struct hbk_extent){ .start = start, .units = units };
	hbk_tree_add(extents, extent);
	return extent;
}

/* Removes a segment, which must be wholly free. */
void hbk_extents_remove(struct hbk_extents *extents, struct hbk_extent *first)
{
	hbk_tree_del(extents, first);
	hbk_stock_put(&extents->stock, first);
}

/* Cuts @extent down to @units and returns the rest, which is not in the tree. */
static struct hbk_extent *hbk_split(struct hbk_extents *extents, struct hbk_extent *extent,
				    u32 units)
{
	struct hbk_extent *rest = hbk_stock_take(&extents->stock);

	*rest = (struct hbk_extent){
		.before = extent,
		.after = extent->after,
		.start = extent->start + units,
		.units = extent->units - units,
	};
	RB_CLEAR_NODE(&rest->node);
	if (rest->after)
		rest->after->before = rest;
	extent->after = rest;
	extent->units = units;
	return rest;
}

/* Joins the following extent, which is not in the tree, to @extent. */
static void hbk_merge(struct hbk_extents *extents, struct hbk_extent *extent)
{
	struct hbk_extent *next = extent->after;

	extent->units += next->units;
	extent->after = next->after;
	if (extent->after)
		extent->after->before = extent;
	hbk_stock_put(&extents->stock, next);
}

/* The subtree must have an extent of @units. */
static struct hbk_extent *hbk_subtree_lowest(struct rb_node *node, u32 units)
{
	for (;;) {
		if (hbk_subtree_fits(node->rb_left, units))
			node = node->rb_left;
		else if (hbk_extent_of(node)->units < units)
			node = node->rb_right;
		else
			return hbk_extent_of(node);
	}
}

/* The lowest free extent of at least @units, or NULL. */
struct hbk_extent *hbk_extents_lowest(const struct hbk_extents *extents, u32 units)
{
	struct rb_node *root = extents->free.rb_node;

	return hbk_subtree_fits(root, units) ? hbk_subtree_lowest(root, units) : NULL;
}

/* The highest free extent of at least @units that starts below @limit, or NULL. */
struct hbk_extent *hbk_extents_highest(const struct hbk_extents *extents, u32 units, u32 limit)
{
	struct rb_node *node = extents->free.rb_node, *best = NULL;

	for (;;) {
		while (hbk_subtree_fits(node, units)) {
			struct hbk_extent *extent = hbk_extent_of(node);

			if (extent->start >= limit) {
				node = node->rb_left;
				continue;
			}
			if (extent->units >= units || hbk_subtree_fits(node->rb_left, units))
				best = node;
			node = node->rb_right;
		}
		if (!best)
			return NULL;
		if (hbk_extent_of(best)->units >= units)
			return hbk_extent_of(best);
		node = best->rb_left;
	}
}

/* The next free extent of at least @units, or NULL. */
static struct hbk_extent *hbk_next_fit(struct hbk_extent *extent, u32 units)
{
	struct rb_node *node = &extent->node, *child;

	while (!hbk_subtree_fits(node->rb_right, units)) {
		do {
			child = node;
			node = rb_parent(child);
			if (!node)
				return NULL;
		} while (node->rb_right == child);
		if (hbk_extent_of(node)->units >= units)
			return hbk_extent_of(node);
	}
	return hbk_subtree_lowest(node->rb_right, units);
}

static bool hbk_fits_aligned(const struct hbk_extent *extent, u32 units, u32 align)
{
	return ALIGN(extent->start, align) + units <= extent->start + extent->units;
}

static struct hbk_extent *hbk_find_fit(struct hbk_extents *extents, u32 units, u32 align)
{
	struct hbk_extent *extent = hbk_extents_lowest(extents, units), *roomy;

	if (!extent || likely(IS_ALIGNED(extent->start, align)) ||
	    hbk_fits_aligned(extent, units, align))
		return extent;
	roomy = hbk_extents_lowest(extents, units + align - 1);
	if (roomy)
		return roomy;

	for (u32 tries = HBK_ALIGN_TRIES; tries; tries--) {
		extent = hbk_next_fit(extent, units);
		if (!extent || hbk_fits_aligned(extent, units, align))
			return extent;
	}
	return NULL;
}

/*
 * Takes the bottom of the lowest extent that fits, which leaves room to extend it.
 * @align is a power of two, in units. Fails with -ENOSPC, or for want of a record.
 */
struct hbk_extent *hbk_extent_alloc(struct hbk_extents *extents, u32 units, u32 align)
{
	struct hbk_extent *extent = hbk_find_fit(extents, units, align);
	int ret;

	if (!extent)
		return ERR_PTR(-ENOSPC);
	ret = hbk_stock_reserve(&extents->stock, 2);
	if (ret)
		return ERR_PTR(ret);

	if (!IS_ALIGNED(extent->start, align)) {
		struct hbk_extent *gap = extent;

		extent = hbk_split(extents, gap, ALIGN(gap->start, align) - gap->start);
		hbk_tree_shrunk(gap);
		if (extent->units > units)
			hbk_tree_add(extents, hbk_split(extents, extent, units));
	} else if (extent->units > units) {
		struct hbk_extent *rest = hbk_split(extents, extent, units);

		hbk_tree_replace(extents, extent, rest);
		hbk_tree_shrunk(rest);
	} else {
		hbk_tree_del(extents, extent);
	}
	return extent;
}

/* Takes the top of @hole, a free extent of at least @units. Fails for want of a record. */
struct hbk_extent *hbk_extent_alloc_top(struct hbk_extents *extents, struct hbk_extent *hole,
					u32 units)
{
	struct hbk_extent *extent;
	int ret;

	if (hole->units == units) {
		hbk_tree_del(extents, hole);
		return hole;
	}
	ret = hbk_stock_reserve(&extents->stock, 1);
	if (ret)
		return ERR_PTR(ret);
	extent = hbk_split(extents, hole, hole->units - units);
	hbk_tree_shrunk(hole);
	return extent;
}

/* Grows @extent to @units, if the space after it is free. */
bool hbk_extent_extend(struct hbk_extents *extents, struct hbk_extent *extent, u32 units)
{
	struct hbk_extent *next = extent->after;
	u32 more = units - extent->units;

	if (!hbk_extent_is_free(next) || next->units < more)
		return false;

	if (next->units == more) {
		hbk_tree_del(extents, next);
		hbk_merge(extents, extent);
		return true;
	}
	extent->units = units;
	next->start += more;
	next->units -= more;
	hbk_tree_shrunk(next);
	return true;
}

void hbk_extent_free(struct hbk_extents *extents, struct hbk_extent *extent)
{
	struct hbk_extent *before = extent->before, *after = extent->after;

	if (hbk_extent_is_free(before)) {
		if (hbk_extent_is_free(after)) {
			hbk_tree_del(extents, after);
			hbk_merge(extents, extent);
		}
		hbk_merge(extents, before);
		hbk_tree_grown(before);
	} else if (hbk_extent_is_free(after)) {
		hbk_tree_replace(extents, after, extent);
		hbk_merge(extents, extent);
		hbk_tree_grown(extent);
	} else {
		hbk_tree_add(extents, extent);
	}
}
