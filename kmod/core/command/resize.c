// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/sched/signal.h>

#include "core/buffer/reclaim.h"
#include "core/command/lanes.h"
#include "core/command/release.h"
#include "core/command/resize.h"

static u32 hbk_next_segment(const struct hbk_heap *heap)
{
	u32 nr = 0;

	while (nr < heap->nr_segments && heap->segments[nr].first)
		nr++;
	return nr;
}

u32 hbk_pool_growth(const struct hbk_pool *pool)
{
	u32 nr = hbk_next_segment(&pool->heap);

	return nr < pool->heap.nr_segments ? hbk_segment_size(&pool->heap, nr) : 0;
}

/* Of the array that has a pointer to a block for each unit. */
static size_t hbk_blocks_size(const struct hbk_pool *pool, u32 nr)
{
	return hbk_segment_size(&pool->heap, nr) / HBK_UNIT * sizeof(struct hbk_block *);
}

static void hbk_release_segment(struct hbk_pool *pool, u32 nr, struct hbk_block **blocks)
{
	hbk_memory_release(pool->memory, nr, hbk_segment_offset(&pool->heap, nr),
			   hbk_segment_size(&pool->heap, nr));
	hbk_record_free(&pool->budget, blocks, hbk_blocks_size(pool, nr));
	cond_resched();
}

static int hbk_commit_segment(struct hbk_pool *pool, u32 nr)
{
	struct hbk_block **blocks = hbk_record_zalloc(&pool->budget, hbk_blocks_size(pool, nr));
	int ret;

	ret = PTR_ERR_OR_ZERO(blocks) ?:
	      hbk_memory_commit(pool->memory, nr, hbk_segment_offset(&pool->heap, nr),
				hbk_segment_size(&pool->heap, nr));
	if (ret) {
		hbk_record_free(&pool->budget, blocks, hbk_blocks_size(pool, nr));
		return ret;
	}

	hbk_lock(pool);
	ret = hbk_heap_add_segment(&pool->heap, nr, blocks);
	hbk_space_freed(pool);
	hbk_unlock(pool);
	if (ret)
		hbk_release_segment(pool, nr, blocks);
	return ret;
}

/* Commits segments until there are @committed bytes. Those committed stay if one fails. */
int hbk_pool_grow(struct hbk_pool *pool, u64 committed)
{
	int ret = 0;

	if (committed > pool->config.max_size)
		return -EFBIG;
	if (rt_mutex_lock_killable(&pool->resize_lock))
		return -ERESTARTSYS;
	while (!ret && pool->heap.committed < committed) {
		if (fatal_signal_pending(current))
			ret = -ERESTARTSYS;
		else
			ret = hbk_commit_segment(pool, hbk_next_segment(&pool->heap));
		cond_resched();
	}
	rt_mutex_unlock(&pool->resize_lock);
	return ret;
}

/* Gives back free segments, down to the pool's first size. Returns how many. */
int hbk_pool_trim(struct hbk_client *client)
{
	struct hbk_pool *pool = client->pool;
	struct hbk_heap *heap = &pool->heap;
	struct hbk_context ctx;
	int trimmed = 0;

	if (rt_mutex_lock_killable(&pool->resize_lock))
		return -ERESTARTSYS;
	hbk_context_lock(&ctx, pool, client, 0);
	hbk_settle_all(&ctx, NULL);
	hbk_caches_reclaim(&ctx, NULL, 0, 0);

	for (u32 nr = heap->nr_segments; nr-- && !fatal_signal_pending(current);) {
		struct hbk_segment *segment = &heap->segments[nr];
		struct hbk_block **blocks = segment->blocks;

		if (!hbk_segment_is_free(segment) || segment->holds ||
		    heap->committed - hbk_segment_size(heap, nr) < pool->config.size)
			continue;
		hbk_heap_remove_segment(heap, nr);
		hbk_unlock(pool);
		hbk_release_segment(pool, nr, blocks);
		hbk_lock(pool);
		trimmed++;
	}
	hbk_context_unlock(&ctx);
	rt_mutex_unlock(&pool->resize_lock);
	return trimmed;
}

/* For a pool with no users left. */
void hbk_pool_release_segments(struct hbk_pool *pool)
{
	for (u32 nr = 0; nr < pool->heap.nr_segments; nr++) {
		struct hbk_block **blocks = pool->heap.segments[nr].blocks;

		if (blocks) {
			hbk_heap_remove_segment(&pool->heap, nr);
			hbk_release_segment(pool, nr, blocks);
		}
	}
}
