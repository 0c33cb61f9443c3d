/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Where buffers lie: segments, arenas and blocks. The heap knows nothing of
 * clients, quotas or waiting.
 *
 * Buffers never move, so a small one that lives long must not lie where it
 * would split the free space. Large buffers therefore fill a segment from the
 * bottom, and blocks of small ones from the top. Both prefer the lowest segment,
 * so that the others can be trimmed.
 */
#ifndef HBK_HEAP_H
#define HBK_HEAP_H

#include <linux/nospec.h>

#include "core/heap/extent.h"

/* Larger buffers have a block to themselves. */
#define HBK_SMALL_MAX	HBUF_MAX_SMALL_SIZE
#define HBK_CLASSES	56

#define HBK_MAX_PINS	0xffff

enum hbk_buf_state {
	HBK_BUF_FREE,
	HBK_BUF_PRIVATE,
	HBK_BUF_PUBLISHED,
	HBK_BUF_PINNED,		/* nobody's, but a pin keeps it from being reused */
};

/**
 * struct hbk_buf - one buffer
 * @link: free: in its block's list. Private: in its owner's.
 * @holders: published: the references that clients have
 * @next_released: in a context, between its last reference and its free
 * @handle: while published, or in a context
 * @block: what it was carved from
 * @account: the quota that it is on; for a private buffer, the owner's
 * @attached: what it keeps, or NULL. Only a private or a published buffer keeps anything.
 * @grain: its offset in the pool
 * @refs: while published, its references from clients, queues and tables
 * @droppable_refs: how many of those are messages that a shortage may drop
 * @epoch: the last in which it was allocated ahead of a waiter, or 0
 * @pins: by dma-bufs, drivers and lanes
 * @state: an &enum hbk_buf_state
 * @type: its allocation type
 */
struct hbk_buf {
	union {
		struct hlist_node link;
		struct {
			union {
				struct rb_root holders;
				struct hbk_buf *next_released;
			};
			u64 handle;
		};
	};
	struct hbk_block *block;
	struct hbk_account *account;
	struct hbk_attached *attached;
	u32 grain;
	u32 refs;
	u32 droppable_refs;
	u32 epoch;
	u16 pins;
	u8 state;
	u8 type;
};

/**
 * struct hbk_block - an extent carved into buffers of one size
 * @link: in @class while it has a free buffer
 * @class: its arena's list for this size, or NULL for a block of one buffer
 * @free: buffers that were used and are free again
 * @extent: where it lies
 * @size: of each buffer
 * @count: the length of @bufs
 * @carved: how many of @bufs have been initialised
 * @used: how many are not free
 * @bufs: in order of address
 */
struct hbk_block {
	struct list_head link;
	struct list_head *class;
	struct hlist_head free;
	struct hbk_extent *extent;
	u32 size;
	u32 count;
	u32 carved;
	u32 used;
	struct hbk_buf bufs[];
};

struct hbk_arena {
	u32 block_size;
	struct list_head classes[HBK_CLASSES];
};

/**
 * struct hbk_segment - one step of a pool's growth
 * @first: its lowest extent, or NULL while it has no memory
 * @blocks: for each unit in which a buffer can start, its block
 * @holds: rings and devices that keep it from being trimmed
 */
struct hbk_segment {
	struct hbk_extent *first;
	struct hbk_block **blocks;
	u32 holds;
};

struct hbk_heap {
	const struct hbuf_pool_config *config;
	struct hbk_segment *segments;
	struct hbk_arena *arenas;
	struct hbk_budget *budget;
	u32 nr_arenas;
	u32 nr_segments;
	u32 segment_units;
	u32 hole_depth;	/* a lower estimate of the top hole's hbk_depth() */
	u64 committed;
	struct hbk_stock lone_blocks;
	struct hbk_extents extents;
};

/* A request, after the pool's rules for rounding and alignment. */
struct hbk_shape {
	u32 size;
	u32 align;
	u8 type;
};

int hbk_heap_init(struct hbk_heap *heap, struct hbk_budget *budget,
		  const struct hbuf_pool_config *config);
void hbk_heap_destroy(struct hbk_heap *heap);

int hbk_heap_add_segment(struct hbk_heap *heap, u32 nr, struct hbk_block **blocks);
void hbk_heap_remove_segment(struct hbk_heap *heap, u32 nr);

int hbk_heap_shape(const struct hbk_heap *heap, u64 size, u64 align, u32 type,
		   struct hbk_shape *shape);
struct hbk_buf *hbk_heap_alloc(struct hbk_heap *heap, const struct hbk_shape *shape);
int hbk_heap_extend(struct hbk_heap *heap, struct hbk_buf *buf, const struct hbk_shape *shape);
void hbk_heap_free(struct hbk_heap *heap, struct hbk_buf *buf);
bool hbk_heap_makes_room(const struct hbk_heap *heap, const struct hbk_buf *buf,
			 const struct hbk_shape *shape);

static inline u64 hbk_segment_offset(const struct hbk_heap *heap, u32 nr)
{
	return nr * heap->config->segment_size;
}

/* The last segment may be short. */
static inline u32 hbk_segment_size(const struct hbk_heap *heap, u32 nr)
{
	return min(heap->config->segment_size,
		   heap->config->max_size - hbk_segment_offset(heap, nr));
}

static inline bool hbk_segment_is_free(const struct hbk_segment *segment)
{
	return hbk_extent_is_free(segment->first) && !segment->first->after;
}

static inline u64 hbk_buf_offset(const struct hbk_buf *buf)
{
	return (u64)buf->grain << HBUF_GRAIN_SHIFT;
}

static inline u32 hbk_buf_size(const struct hbk_buf *buf)
{
	return buf->block->size;
}

/* The buffer, in any state, that starts at an untrusted @offset; or NULL. */
static __always_inline struct hbk_buf *hbk_heap_find(const struct hbk_heap *heap, u64 offset)
{
	u32 nr_units = heap->config->max_size >> HBK_UNIT_SHIFT;
	struct hbk_block **blocks, *block;
	u32 unit, within, index;

	if (offset >= heap->config->max_size)
		return NULL;
	unit = array_index_nospec((u32)(offset >> HBK_UNIT_SHIFT), nr_units);
	blocks = heap->segments[unit / heap->segment_units].blocks;
	block = blocks ? blocks[unit % heap->segment_units] : NULL;
	if (!block)
		return NULL;

	within = offset - ((u64)block->extent->start << HBK_UNIT_SHIFT);
	index = within / block->size;
	if (within % block->size || index >= block->carved)
		return NULL;
	return &block->bufs[array_index_nospec(index, block->carved)];
}

#endif
