// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A pool's birth, growth and end. */
#include <linux/random.h>
#include <linux/sched/signal.h>

#include "alloc.h"
#include "attr.h"
#include "buffer.h"
#include "cache.h"
#include "channel.h"
#include "client.h"
#include "table.h"
#include "trace.h"

/* Items of a long job to do before others get a turn with the lock. */
#define HBK_YIELD_STEPS	1024

static void hbk_pool_free(struct kref *kref)
{
	struct hbk_pool *pool = container_of(kref, struct hbk_pool, kref);

	hbk_budget_destroy(&pool->budget);
	kvfree(pool);
}

void hbk_pool_put(struct hbk_pool *pool)
{
	kref_put(&pool->kref, hbk_pool_free);
}

/* Keeps the pool as a client would. It must have another user meanwhile. */
void hbk_pool_use(struct hbk_pool *pool)
{
	hbk_lock(pool);
	pool->users++;
	kref_get(&pool->kref);
	hbk_unlock(pool);
}

void hbk_pool_unuse(struct hbk_pool *pool)
{
	hbk_lock(pool);
	hbk_pool_unuse_and_unlock(pool);
	hbk_pool_put(pool);
}

/**
 * hbk_pool_unuse_and_unlock() - drop one of pool->users, and the lock
 * @pool: the caller must have a kref on it
 *
 * The last user empties the pool. Whoever comes later has only a closed end or
 * a dead client, and looks no further.
 */
void hbk_pool_unuse_and_unlock(struct hbk_pool *pool)
{
	struct hbk_heap *heap = &pool->heap;

	if (--pool->users) {
		hbk_unlock(pool);
		return;
	}
	hbk_channels_destroy(pool);
	hbk_tables_destroy(pool);
	hbk_keyvals_destroy(pool);
	hbk_unlock(pool);

	trace_hbuf_pool_destroy(pool);
	WARN_ON_ONCE(pool->nr_buffers);
	for (u32 nr = 0; nr < heap->nr_segments; nr++) {
		if (!heap->segments[nr].first)
			continue;
		hbk_heap_remove_segment(heap, nr);
		hbk_memory_release(pool->memory, nr, hbk_segment_offset(heap, nr),
				   hbk_segment_size(heap, nr));
		cond_resched();
	}
	hbk_memory_destroy(pool->memory);
	hbk_heap_destroy(heap);
	hbk_slots_destroy(&pool->handles);
	hbk_stock_destroy(&pool->refs);
}

static struct hbk_pool *hbk_pool_alloc(const struct hbuf_pool_config *config)
{
	u32 max_handles = min_t(u64, config->max_size / HBK_GRAIN, HBUF_MAX_SLOTS);
	struct hbk_pool *pool = kvzalloc(sizeof(*pool), HBK_GFP);

	if (!pool)
		return NULL;
	pool->config = *config;
	if (hbk_budget_init(&pool->budget))
		goto free_pool;
	if (hbk_heap_init(&pool->heap, &pool->config))
		goto free_budget;
	if (hbk_slots_init(&pool->handles, max_handles, sizeof(struct hbk_published)))
		goto free_heap;

	rt_mutex_init(&pool->lock);
	rt_mutex_init(&pool->resize_lock);
	kref_init(&pool->kref);
	pool->id = get_random_u64();
	pool->refs.size = sizeof(struct hbk_ref);
	xa_init_flags(&pool->tables, HBK_XA_FLAGS);
	xa_init_flags(&pool->keyvals, HBK_XA_FLAGS);
	INIT_LIST_HEAD(&pool->clients);
	INIT_LIST_HEAD(&pool->channels);
	INIT_LIST_HEAD(&pool->caches);
	INIT_LIST_HEAD(&pool->line);
	INIT_LIST_HEAD(&pool->hungry);
	return pool;

free_heap:
	hbk_heap_destroy(&pool->heap);
free_budget:
	hbk_budget_destroy(&pool->budget);
free_pool:
	kvfree(pool);
	return NULL;
}

/**
 * hbk_pool_create() - make a pool and commit its first segments
 * @config: already resolved
 * @memory: belongs to the pool from here on, even on failure
 * @caps: what the host and @memory can do
 *
 * Return: the pool's first client, which is writable, or an ERR_PTR().
 */
struct hbk_client *hbk_pool_create(const struct hbuf_pool_config *config,
				   struct hbk_memory *memory, u64 caps)
{
	struct hbk_pool *pool = hbk_pool_alloc(config);
	struct hbk_client *client;
	int ret;

	if (!pool) {
		hbk_memory_destroy(memory);
		return ERR_PTR(-ENOMEM);
	}
	pool->memory = memory;
	pool->caps = caps;
	pool->users = 1;
	trace_hbuf_pool_create(pool);

	ret = hbk_pool_grow(pool, config->size);
	client = ret ? ERR_PTR(ret) : hbk_client_create(pool, true);
	hbk_pool_unuse(pool);
	return client;
}

/* Call between the items of a long job. Anything may change meanwhile. */
void hbk_pool_yield(struct hbk_pool *pool, unsigned int *steps)
{
	if (++*steps % HBK_YIELD_STEPS)
		return;
	hbk_unlock(pool);
	cond_resched();
	hbk_lock(pool);
}

/* The segment that growth would commit, or nr_segments. Either lock will do. */
u32 hbk_pool_next_segment(const struct hbk_pool *pool)
{
	u32 nr = 0;

	while (nr < pool->heap.nr_segments && pool->heap.segments[nr].first)
		nr++;
	return nr;
}

static int hbk_commit_segment(struct hbk_pool *pool, u32 nr)
{
	u64 offset = hbk_segment_offset(&pool->heap, nr);
	u32 size = hbk_segment_size(&pool->heap, nr);
	struct hbk_block **blocks;
	int ret;

	blocks = kvcalloc(size / HBK_UNIT, sizeof(struct hbk_block *), HBK_GFP);
	if (!blocks)
		return -ENOMEM;
	ret = hbk_memory_commit(pool->memory, nr, offset, size);
	if (ret)
		goto free_blocks;

	hbk_lock(pool);
	ret = hbk_heap_add_segment(&pool->heap, nr, blocks);
	hbk_space_freed(pool);
	hbk_unlock(pool);
	if (!ret)
		return 0;

	hbk_memory_release(pool->memory, nr, offset, size);
free_blocks:
	kvfree(blocks);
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
			ret = hbk_commit_segment(pool, hbk_pool_next_segment(pool));
		cond_resched();
	}
	rt_mutex_unlock(&pool->resize_lock);
	return ret;
}

/* Gives back free segments, down to the pool's first size. Returns how many. */
int hbk_pool_trim(struct hbk_pool *pool)
{
	struct hbk_heap *heap = &pool->heap;
	int trimmed = 0;

	if (rt_mutex_lock_killable(&pool->resize_lock))
		return -ERESTARTSYS;
	hbk_lock(pool);
	hbk_caches_reclaim(pool, NULL, NULL);

	for (u32 nr = heap->nr_segments; nr-- && !fatal_signal_pending(current);) {
		struct hbk_segment *segment = &heap->segments[nr];
		u32 size = hbk_segment_size(heap, nr);

		if (!hbk_segment_is_free(segment) || segment->holds ||
		    heap->committed - size < pool->config.size)
			continue;
		hbk_heap_remove_segment(heap, nr);
		hbk_unlock(pool);
		hbk_memory_release(pool->memory, nr, hbk_segment_offset(heap, nr), size);
		cond_resched();
		hbk_lock(pool);
		trimmed++;
	}
	hbk_unlock(pool);
	rt_mutex_unlock(&pool->resize_lock);
	return trimmed;
}

static u64 hbk_pool_largest(const struct hbk_pool *pool)
{
	u64 largest = (u64)hbk_extents_largest(&pool->heap.extents) * HBK_UNIT;
	u32 next = hbk_pool_next_segment(pool);

	if (next < pool->heap.nr_segments)
		largest = max_t(u64, largest, hbk_segment_size(&pool->heap, next));
	return largest;
}

/* @stat is zeroed, but for its size and flags. */
int hbk_pool_stat(struct hbk_client *client, struct hbuf_ioc_stat *stat)
{
	struct hbk_pool *pool = client->pool;

	if (stat->flags & ~HBUF_STAT_RECLAIM)
		return -EINVAL;
	if (stat->flags & HBUF_STAT_RECLAIM) {
		if (!client->writable)
			return -EROFS;
		hbk_caches_reclaim(pool, NULL, NULL);
	}

	stat->committed = pool->heap.committed;
	stat->used = pool->used;
	stat->high_water = pool->high_water;
	stat->largest = hbk_pool_largest(pool);
	stat->buffers = pool->nr_buffers;
	stat->handles = pool->handles.count;
	stat->clients = pool->nr_clients;
	stat->dead_clients = pool->nr_dead;
	stat->own_quota = client->account->quota;
	stat->own_used = client->account->used;
	stat->own_buffers = client->nr_buffers;
	stat->own_refs = client->nr_refs;
	memcpy(stat->type_used, pool->type_used, sizeof(stat->type_used));
	for (u32 nr = 0; nr < pool->heap.nr_segments; nr++)
		if (pool->heap.segments[nr].first)
			stat->segments[nr / 64] |= BIT_ULL(nr % 64);

	hbk_caches_discount(client, stat);
	return 0;
}
