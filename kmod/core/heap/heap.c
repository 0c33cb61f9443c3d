// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/nospec.h>

#include "core/heap/heap.h"

#define HBK_UNIT_GRAINS	(HBK_UNIT / HBK_GRAIN)

/* A block is a stray if there is a hole this share of a segment nearer the top. */
#define HBK_STRAY_SHARE	64

int hbk_heap_init(struct hbk_heap *heap, struct hbk_budget *budget,
		  const struct hbuf_pool_config *config)
{
	u32 nr_arenas = 0;
	int ret;

	for (int type = 0; type < HBUF_MAX_TYPES; type++)
		nr_arenas = max_t(u32, nr_arenas, config->arena_of[type] + 1);

	heap->config = config;
	heap->budget = budget;
	heap->nr_arenas = nr_arenas;
	heap->segment_units = config->segment_size >> HBK_UNIT_SHIFT;
	heap->nr_segments = DIV_ROUND_UP(config->max_size, config->segment_size);
	hbk_stock_init(&heap->lone_blocks, budget,
		       sizeof(struct hbk_block) + sizeof(struct hbk_buf));
	hbk_extents_init(&heap->extents, budget);

	heap->segments = hbk_record_zalloc(budget, heap->nr_segments * sizeof(*heap->segments));
	heap->arenas = hbk_record_zalloc(budget, nr_arenas * sizeof(*heap->arenas));
	ret = PTR_ERR_OR_ZERO(heap->segments) ?: PTR_ERR_OR_ZERO(heap->arenas);
	if (ret) {
		hbk_heap_destroy(heap);
		return ret;
	}

	for (u32 i = 0; i < nr_arenas; i++) {
		heap->arenas[i].block_size = config->block_size[i];
		for (int class = 0; class < HBK_CLASSES; class++)
			INIT_LIST_HEAD(&heap->arenas[i].classes[class]);
	}
	return 0;
}

/* Every segment must have been removed. */
void hbk_heap_destroy(struct hbk_heap *heap)
{
	hbk_record_free(heap->budget, heap->segments, heap->nr_segments * sizeof(*heap->segments));
	hbk_record_free(heap->budget, heap->arenas, heap->nr_arenas * sizeof(*heap->arenas));
	hbk_stock_destroy(&heap->lone_blocks);
	hbk_extents_destroy(&heap->extents);
}

/* @blocks is a zeroed array with an element for each unit, and stays the caller's. */
int hbk_heap_add_segment(struct hbk_heap *heap, u32 nr, struct hbk_block **blocks)
{
	struct hbk_segment *segment = &heap->segments[nr];
	u32 size = hbk_segment_size(heap, nr);
	struct hbk_extent *first;

	first = hbk_extents_add(&heap->extents, nr * heap->segment_units, size >> HBK_UNIT_SHIFT);
	if (IS_ERR(first))
		return PTR_ERR(first);
	segment->first = first;
	segment->blocks = blocks;
	heap->committed += size;
	heap->hole_depth = 0;
	return 0;
}

void hbk_heap_remove_segment(struct hbk_heap *heap, u32 nr)
{
	struct hbk_segment *segment = &heap->segments[nr];

	hbk_extents_remove(&heap->extents, segment->first);
	*segment = (struct hbk_segment){};
	heap->committed -= hbk_segment_size(heap, nr);
}

int hbk_heap_shape(const struct hbk_heap *heap, u64 size, u64 align, u32 type,
		   struct hbk_shape *shape)
{
	const struct hbuf_pool_config *config = heap->config;

	if (!size || type >= HBUF_MAX_TYPES || align > HBUF_MAX_ALIGN || (align & (align - 1)))
		return -EINVAL;
	if (size > config->segment_size)
		return -EFBIG;

	shape->type = array_index_nospec(type, HBUF_MAX_TYPES);
	shape->align = max_t(u32, align, HBK_GRAIN);
	shape->size = hbuf_buffer_size(config, size, shape->align);
	if (shape->size >= config->align_from)
		shape->align = max(shape->align, config->align);
	if (IS_ALIGNED(shape->size, PAGE_SIZE))
		shape->align = max_t(u32, shape->align, PAGE_SIZE);
	return 0;
}

/* Only a block's first unit is recorded if no buffer can start in the others. */
static inline void hbk_record_block(struct hbk_heap *heap, const struct hbk_block *block,
				    struct hbk_block *record)
{
	const struct hbk_extent *extent = block->extent;
	struct hbk_block **blocks = heap->segments[extent->start / heap->segment_units].blocks;
	u32 first = extent->start % heap->segment_units;

	for (u32 i = 0; i < (block->class ? extent->units : 1); i++)
		blocks[first + i] = record;
}

static void hbk_block_release(struct hbk_heap *heap, struct hbk_block *block)
{
	if (block->class)
		hbk_record_free(heap->budget, block, struct_size(block, bufs, block->count));
	else
		hbk_stock_put(&heap->lone_blocks, block);
}

/* Takes over @extent, which may be an ERR_PTR(). */
static __always_inline struct hbk_block *
hbk_block_create(struct hbk_heap *heap, struct hbk_extent *extent, u32 size,
		 struct list_head *class, u32 count)
{
	struct hbk_block *block;

	if (IS_ERR(extent))
		return ERR_CAST(extent);

	if (class)
		block = hbk_record_alloc(heap->budget, struct_size(block, bufs, count));
	else
		block = ERR_PTR(hbk_stock_reserve(&heap->lone_blocks, 1)) ?:
			hbk_stock_take(&heap->lone_blocks);
	if (IS_ERR(block)) {
		hbk_extent_free(&heap->extents, extent);
		return block;
	}

	*block = (struct hbk_block){
		.class = class,
		.extent = extent,
		.size = size,
		.count = count,
	};
	INIT_LIST_HEAD(&block->link);
	if (class)
		list_add(&block->link, class);
	hbk_record_block(heap, block, block);
	return block;
}

/* As many buffers as fit the arena's block size, less those that would leave a tail. */
static u32 hbk_block_count(const struct hbk_arena *arena, u32 size)
{
	u32 period = HBK_UNIT >> min_t(u32, __ffs(size), HBK_UNIT_SHIFT);
	u32 count = max(arena->block_size / size, 1U);

	if (count >= period)
		return round_down(count, period);
	/* Blocks too small for that grow until the tail is a sixteenth at most. */
	while (ALIGN(count * size, HBK_UNIT) - count * size > count * size / 16)
		count++;
	return count;
}

/* How far down @extent ends, counting each segment from its top, and the lowest first. */
static u32 hbk_depth(const struct hbk_heap *heap, const struct hbk_extent *extent)
{
	u32 within = extent->start % heap->segment_units;

	return extent->start - within + (heap->segment_units - within - extent->units);
}

/* The free extent of least depth that has room for @size bytes, or NULL. */
static struct hbk_extent *hbk_top_hole(const struct hbk_heap *heap, u32 size)
{
	u32 units = DIV_ROUND_UP(size, HBK_UNIT);
	struct hbk_extent *lowest = hbk_extents_lowest(&heap->extents, units);

	if (!lowest)
		return NULL;
	return hbk_extents_highest(&heap->extents, units,
				   roundup(lowest->start + 1, heap->segment_units));
}

/*
 * In a full pool a block has to go among the large buffers. Once there is room
 * above, it must get no more buffers, or it might never empty.
 */
static bool hbk_block_is_stray(struct hbk_heap *heap, const struct hbk_block *block)
{
	u32 depth = hbk_depth(heap, block->extent), slack = heap->segment_units / HBK_STRAY_SHARE;
	struct hbk_extent *hole;

	if (likely(depth <= heap->hole_depth + slack))
		return false;
	hole = hbk_top_hole(heap, HBK_SMALL_MAX);
	heap->hole_depth = hole ? hbk_depth(heap, hole) : heap->nr_segments * heap->segment_units;
	return depth > heap->hole_depth + slack;
}

static struct hbk_block *hbk_small_block(struct hbk_heap *heap, const struct hbk_shape *shape)
{
	struct hbk_arena *arena = &heap->arenas[heap->config->arena_of[shape->type]];
	u32 nr = array_index_nospec(hbuf_size_class(shape->size), HBK_CLASSES);
	struct list_head *class = &arena->classes[nr];
	struct hbk_block *block, *stray = NULL;
	struct hbk_extent *extent;
	u32 count;

	if (likely(!list_empty(class))) {
		block = list_first_entry(class, struct hbk_block, link);
		if (likely(!hbk_block_is_stray(heap, block)))
			return block;
		stray = block;
		list_move_tail(&stray->link, class);
		block = list_first_entry(class, struct hbk_block, link);
		if (block != stray && !hbk_block_is_stray(heap, block))
			return block;
	}

	extent = hbk_top_hole(heap, shape->size);
	if (!extent)
		return stray ?: ERR_PTR(-ENOSPC);
	/* A short block near the top is better than a whole one further down. */
	count = min(hbk_block_count(arena, shape->size), extent->units * HBK_UNIT / shape->size);
	extent = hbk_extent_alloc_top(&heap->extents, extent,
				      DIV_ROUND_UP(count * shape->size, HBK_UNIT));
	block = hbk_block_create(heap, extent, shape->size, class, count);
	return IS_ERR(block) && stray ? stray : block;
}

static struct hbk_block *hbk_lone_block(struct hbk_heap *heap, const struct hbk_shape *shape)
{
	struct hbk_extent *extent;

	extent = hbk_extent_alloc(&heap->extents, DIV_ROUND_UP(shape->size, HBK_UNIT),
				  DIV_ROUND_UP(shape->align, HBK_UNIT));
	return hbk_block_create(heap, extent, shape->size, NULL, 1);
}

static bool hbk_is_small(const struct hbk_shape *shape)
{
	return shape->size <= HBK_SMALL_MAX && shape->align <= HBK_UNIT;
}

/* Whether freeing @buf would be enough for @shape, whatever lies around it. */
bool hbk_heap_makes_room(const struct hbk_heap *heap, const struct hbk_buf *buf,
			 const struct hbk_shape *shape)
{
	u64 offset = hbk_buf_offset(buf);

	if (!buf->block->class)
		return ALIGN(offset, shape->align) + shape->size <= offset + hbk_buf_size(buf);
	return hbk_is_small(shape) && shape->size == hbk_buf_size(buf) &&
	       heap->config->arena_of[shape->type] == heap->config->arena_of[buf->type];
}

/* The caller sets the buffer's state. Fails with -ENOSPC, or for want of a record. */
struct hbk_buf *hbk_heap_alloc(struct hbk_heap *heap, const struct hbk_shape *shape)
{
	struct hbk_block *block;
	struct hbk_buf *buf;

	if (hbk_is_small(shape))
		block = hbk_small_block(heap, shape);
	else
		block = hbk_lone_block(heap, shape);
	if (IS_ERR(block))
		return ERR_CAST(block);

	if (!hlist_empty(&block->free)) {
		buf = hlist_entry(block->free.first, struct hbk_buf, link);
		hlist_del(&buf->link);
	} else {
		buf = &block->bufs[block->carved];
		buf->epoch = 0;
		buf->block = block;
		buf->attached = NULL;
		buf->pins = 0;
		buf->grain = block->extent->start * HBK_UNIT_GRAINS +
			     block->carved++ * (block->size / HBK_GRAIN);
	}
	if (++block->used == block->count)
		list_del_init(&block->link);
	buf->type = shape->type;
	return buf;
}

int hbk_heap_extend(struct hbk_heap *heap, struct hbk_buf *buf, const struct hbk_shape *shape)
{
	struct hbk_block *block = buf->block;

	if (block->class || !IS_ALIGNED(shape->size, HBK_UNIT) ||
	    !IS_ALIGNED(hbk_buf_offset(buf), shape->align) ||
	    !hbk_extent_extend(&heap->extents, block->extent, shape->size / HBK_UNIT))
		return -ENOSPC;
	block->size = shape->size;
	return 0;
}

void hbk_heap_free(struct hbk_heap *heap, struct hbk_buf *buf)
{
	struct hbk_block *block = buf->block;

	if (--block->used) {
		buf->state = HBK_BUF_FREE;
		hlist_add_head(&buf->link, &block->free);
		if (list_empty(&block->link))
			list_add_tail(&block->link, block->class);
		return;
	}
	list_del(&block->link);
	hbk_record_block(heap, block, NULL);
	heap->hole_depth = min(heap->hole_depth, hbk_depth(heap, block->extent));
	hbk_extent_free(&heap->extents, block->extent);
	hbk_block_release(heap, block);
}
