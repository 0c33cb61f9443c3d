// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Making a pool, and what a host does to one as a whole. */
#include <linux/random.h>

#include "core/base/trace.h"
#include "core/command/command.h"
#include "core/command/gate.h"
#include "core/command/interrupt.h"
#include "core/command/release.h"
#include "core/command/resize.h"

static int hbk_pool_init_storage(struct hbk_pool *pool)
{
	u32 max_handles = min_t(u64, pool->config.max_size / HBK_GRAIN, HBUF_MAX_SLOTS);
	int ret = hbk_heap_init(&pool->heap, &pool->budget, &pool->config);

	if (ret)
		return ret;
	ret = hbk_slots_init(&pool->published.table, &pool->budget, max_handles,
			     HBK_CHUNK_SLOTS * sizeof(struct hbk_published));
	if (ret)
		hbk_heap_destroy(&pool->heap);
	return ret;
}

static void hbk_pool_init_lists(struct hbk_pool *pool)
{
	INIT_LIST_HEAD(&pool->space.waiters);
	INIT_LIST_HEAD(&pool->space.watchers);
	hbk_gate_reset(pool);
	hbk_stock_init(&pool->published.spare_refs, &pool->budget, sizeof(struct hbk_ref));
	hbk_droppable_init(&pool->published.droppable);
	INIT_LIST_HEAD(&pool->caches.active);
	INIT_LIST_HEAD(&pool->caches.revoking);
	INIT_LIST_HEAD(&pool->clients.list);
	INIT_LIST_HEAD(&pool->channels.list);
	INIT_LIST_HEAD(&pool->lanes.running);
	INIT_LIST_HEAD(&pool->pins.origins);
	hbk_ids_init(&pool->tables);
	hbk_ids_init(&pool->keyvals);
}

static struct hbk_pool *hbk_pool_alloc(const struct hbuf_pool_config *config)
{
	struct hbk_pool *pool = kvzalloc(sizeof(*pool), HBK_GFP);
	int ret;

	if (!pool)
		return ERR_PTR(-ENOMEM);
	pool->config = *config;
	ret = hbk_budget_init(&pool->budget);
	if (ret)
		goto free;
	ret = hbk_charge(&pool->budget, hbk_pool_cost(config));
	if (ret)
		goto destroy_budget;
	ret = hbk_pool_init_storage(pool);
	if (ret)
		goto uncharge;

	rt_mutex_init(&pool->lock);
	rt_mutex_init(&pool->resize_lock);
	kref_init(&pool->kref);
	pool->id = get_random_u64();
	hbk_pool_init_lists(pool);
	return pool;

uncharge:
	hbk_uncharge(&pool->budget, hbk_pool_cost(config));
destroy_budget:
	hbk_budget_destroy(&pool->budget);
free:
	kvfree(pool);
	return ERR_PTR(ret);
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

	if (IS_ERR(pool)) {
		hbk_memory_destroy(memory);
		return ERR_CAST(pool);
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
	struct hbk_context ctx;

	hbk_context_lock(&ctx, pool, NULL, 0);
	hbk_pool_unuse_and_unlock(&ctx);
	hbk_pool_put(pool);
}

/* The key file has gone: whoever starts from now on will find another pool. */
void hbk_pool_key_removed(struct hbk_pool *pool)
{
	struct hbk_channel *channel;

	hbk_lock(pool);
	pool->channels.key_removed = true;
	list_for_each_entry(channel, &pool->channels.list, link)
		hbk_channel_wake_all(channel);
	hbk_unlock(pool);
}

/* These two are for a host whose pools fork() copies. */
void hbk_pool_before_fork(struct hbk_pool *pool)
{
	rt_mutex_lock(&pool->resize_lock);
	hbk_lock(pool);
}

void hbk_pool_after_fork(struct hbk_pool *pool, bool in_child)
{
	struct hbk_client *client;

	if (!in_child) {
		hbk_unlock(pool);
		rt_mutex_unlock(&pool->resize_lock);
		return;
	}

	/* The threads that slept, and the one whose id the locks carry, do not exist here. */
	list_for_each_entry(client, &pool->clients.list, link) {
		hbk_client_end_waits(client, false);
		client->nr_allocating = 0;
		client->account->nr_waiters = 0;
	}
	INIT_LIST_HEAD(&pool->space.waiters);
	pool->space.gate = HBK_GATE_OPEN;
	rt_mutex_init(&pool->lock);
	rt_mutex_init(&pool->resize_lock);
}
