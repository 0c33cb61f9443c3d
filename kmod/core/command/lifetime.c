// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "core/base/trace.h"
#include "core/buffer/attr.h"
#include "core/channel/channel.h"
#include "core/command/lifetime.h"
#include "core/command/release.h"
#include "core/command/resize.h"
#include "core/table/table.h"

static void hbk_pool_free(struct kref *kref)
{
	struct hbk_pool *pool = container_of(kref, struct hbk_pool, kref);

	hbk_uncharge(&pool->budget, hbk_pool_cost(&pool->config));
	hbk_budget_destroy(&pool->budget);
	kvfree(pool);
}

void hbk_pool_put(struct hbk_pool *pool)
{
	kref_put(&pool->kref, hbk_pool_free);
}

static void hbk_client_free(struct kref *kref)
{
	struct hbk_client *client = container_of(kref, struct hbk_client, kref);
	struct hbk_pool *pool = client->pool;

	xa_destroy(&client->ends.objects);
	xa_destroy(&client->caches.objects);
	hbk_process_destroy(client->process);
	hbk_record_free_plus(&pool->budget, client, sizeof(*client), HBK_FILE_COST);
	hbk_pool_put(pool);
}

void hbk_client_put(struct hbk_client *client)
{
	kref_put(&client->kref, hbk_client_free);
}

static void hbk_pool_empty(struct hbk_context *ctx)
{
	struct hbk_pool *pool = ctx->pool;
	struct hbk_table *table;
	unsigned long id;

	while (!list_empty(&pool->channels.list)) {
		hbk_channel_remove(ctx, list_first_entry(&pool->channels.list, struct hbk_channel,
							 link));
		hbk_finish(ctx);
	}
	hbk_for_each_id(&pool->tables, id, table)
		hbk_table_remove(ctx, table);
	xa_destroy(&pool->tables.objects);
	hbk_keyvals_destroy(pool);
}

/* Call when the pool has been emptied, or a pin has gone. The caller has a kref on it. */
void hbk_pool_unlock_and_reap(struct hbk_pool *pool)
{
	bool unused = pool->emptied && !pool->pins.count;

	hbk_unlock(pool);
	if (!unused)
		return;
	trace_hbuf_pool_destroy(pool);
	WARN_ON_ONCE(pool->usage.buffers);
	hbk_pool_release_segments(pool);
	hbk_memory_destroy(pool->memory);
	hbk_heap_destroy(&pool->heap);
	hbk_slots_destroy(&pool->published.table);
	hbk_stock_destroy(&pool->published.spare_refs);
}

/**
 * hbk_pool_unuse_and_unlock() - drop one of pool->users, and end an operation
 * @ctx: the operation, whose caller has a kref on the pool
 *
 * The last user empties the pool. It does not wait for the pins, which may be those of
 * dma-bufs that the pool itself has imported. Whoever comes later has only a pin, a
 * closed end or a dead client, and looks no further.
 */
void hbk_pool_unuse_and_unlock(struct hbk_context *ctx)
{
	struct hbk_pool *pool = ctx->pool;

	hbk_finish(ctx);
	if (--pool->users) {
		hbk_unlock(pool);
		return;
	}
	hbk_pool_empty(ctx);
	pool->emptied = true;
	hbk_pool_unlock_and_reap(pool);
}
