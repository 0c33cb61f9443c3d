// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "core/buffer/droppable.h"
#include "core/command/obstacle.h"

/* Units or buffers that a search passes in the time of one step. */
#define HBK_ITEMS_PER_STEP	32

/* Sets *@serves if dropping one of the block's buffers would be enough for @shape. */
static enum hbk_obstacle hbk_block_obstacle(struct hbk_context *ctx, const struct hbk_block *block,
					    const struct hbk_shape *shape, bool *serves)
{
	enum hbk_obstacle worst = HBK_OBSTACLE_DROPPABLE;

	ctx->steps += block->carved / HBK_ITEMS_PER_STEP;
	for (const struct hbk_buf *buf = block->bufs; buf < block->bufs + block->carved; buf++) {
		if (buf->state == HBK_BUF_FREE)
			continue;
		if (buf->state == HBK_BUF_PUBLISHED && hbk_buf_gives_way(buf)) {
			*serves |= hbk_heap_makes_room(&ctx->pool->heap, buf, shape);
		} else if (buf->epoch != ctx->pool->space.epoch) {
			worst = HBK_OBSTACLE_FIXED;
			if (block->size != shape->size)
				break;
		} else if (worst != HBK_OBSTACLE_FIXED) {
			worst = block->size > HBK_SMALL_MAX ? HBK_OBSTACLE_LARGE_OVERTAKER :
							      HBK_OBSTACLE_SMALL_OVERTAKER;
		}
	}
	return worst;
}

/* Whether units @from to @to of a segment have room for @shape. */
static bool hbk_run_fits(u32 from, u32 to, const struct hbk_shape *shape)
{
	return ALIGN((u64)from * HBK_UNIT, shape->align) + shape->size <= (u64)to * HBK_UNIT;
}

static enum hbk_obstacle hbk_segment_obstacle(struct hbk_context *ctx, u32 nr,
					      const struct hbk_shape *shape,
					      enum hbk_obstacle good_enough)
{
	struct hbk_heap *heap = &ctx->pool->heap;
	u32 nr_units = hbk_segment_size(heap, nr) / HBK_UNIT, unit = 0, items = 0;
	enum hbk_obstacle least = HBK_OBSTACLE_FIXED;
	/* For each obstacle, where the present run with nothing worse in it starts. */
	u32 run_start[HBK_OBSTACLE_FIXED] = {};

	while (least > good_enough && unit < nr_units && heap->segments[nr].blocks) {
		struct hbk_block *block = heap->segments[nr].blocks[unit++];
		bool serves = false;

		if (block) {
			unit = block->extent->start % heap->segment_units + block->extent->units;
			for (u32 i = hbk_block_obstacle(ctx, block, shape, &serves); i--;)
				run_start[i] = unit;
		}
		if (serves)
			return HBK_OBSTACLE_DROPPABLE;
		while (least && hbk_run_fits(run_start[least - 1], unit, shape))
			least--;
		if (++items % HBK_ITEMS_PER_STEP == 0)
			hbk_yield(ctx, 1);
	}
	return least;
}

/**
 * hbk_least_obstacle() - the least that would have to go for an allocation to fit
 * @ctx: the operation
 * @shape: the allocation
 * @good_enough: the search ends when it has found this, or less
 *
 * Context: Drops the lock now and then, and may then take the rest of a block for free space.
 */
enum hbk_obstacle hbk_least_obstacle(struct hbk_context *ctx, const struct hbk_shape *shape,
				     enum hbk_obstacle good_enough)
{
	enum hbk_obstacle least = HBK_OBSTACLE_FIXED;

	for (u32 nr = 0; nr < ctx->pool->heap.nr_segments && least > good_enough; nr++)
		least = min(least, hbk_segment_obstacle(ctx, nr, shape, good_enough));
	return least;
}
