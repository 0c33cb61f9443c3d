// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* HBUF_IOC_STAT. */
#include "core/buffer/reclaim.h"
#include "core/command/lanes.h"
#include "core/command/ops.h"
#include "core/command/resize.h"

/* A cached buffer can have been counted twice, or been freed since. */
static u64 hbk_less(u64 figure, u64 cached)
{
	return figure - min(figure, cached);
}

/* @stat is zeroed, but for its size and flags. Drops the lock. */
int hbk_pool_stat(struct hbk_context *ctx, struct hbuf_ioc_stat *stat)
{
	struct hbk_client *client = ctx->client;
	struct hbk_pool *pool = ctx->pool;
	struct hbk_cached cached;

	if (stat->flags & ~HBUF_STAT_RECLAIM)
		return -EINVAL;
	if (stat->flags && !client->writable)
		return -EROFS;
	hbk_settle_all(ctx, NULL);
	if (stat->flags & HBUF_STAT_RECLAIM)
		hbk_caches_reclaim(ctx, NULL, 0, 0);
	hbk_caches_count(ctx, &cached);

	stat->committed = pool->heap.committed;
	stat->used = hbk_less(pool->usage.bytes, cached.bytes);
	stat->cached = pool->usage.bytes - stat->used;
	stat->high_water = pool->usage.high_water;
	stat->largest = max_t(u64, (u64)hbk_extents_largest(&pool->heap.extents) * HBK_UNIT,
			      hbk_pool_growth(pool));
	stat->buffers = hbk_less(pool->usage.buffers, cached.buffers);
	stat->handles = pool->published.table.count;
	stat->clients = pool->clients.nr_live;
	stat->dead_clients = pool->clients.nr_dead;
	stat->own_quota = client->account->quota;
	stat->own_used = hbk_less(client->account->used, cached.own_bytes);
	stat->own_buffers = hbk_less(client->private.count, cached.own_buffers);
	stat->own_refs = client->refs.count;
	for (int type = 0; type < HBUF_MAX_TYPES; type++)
		stat->type_used[type] = hbk_less(pool->usage.type_bytes[type],
						 cached.type_bytes[type]);
	for (u32 nr = 0; nr < pool->heap.nr_segments; nr++)
		if (pool->heap.segments[nr].first)
			stat->segments[nr / 64] |= BIT_ULL(nr % 64);
	return 0;
}
