// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A client's start and death, and the holds that delay what follows its death. */
#include <linux/nospec.h>

#include "core/base/trace.h"
#include "core/buffer/attr.h"
#include "core/buffer/cache.h"
#include "core/channel/lane.h"
#include "core/command/command.h"
#include "core/command/interrupt.h"
#include "core/command/lanes.h"
#include "core/command/release.h"
#include "core/table/table.h"

/* Returns a client with a kref that is in no pool's list yet, or an ERR_PTR(). */
static struct hbk_client *hbk_client_alloc(struct hbk_pool *pool, bool writable)
{
	int ret = hbk_check_budget(pool, writable);
	struct hbk_client *client;

	if (ret)
		return ERR_PTR(ret);
	client = hbk_record_zalloc_plus(&pool->budget, sizeof(*client), HBK_FILE_COST);
	if (IS_ERR(client))
		return client;

	kref_get(&pool->kref);
	client->pool = pool;
	client->writable = writable;
	kref_init(&client->kref);
	INIT_LIST_HEAD(&client->refs.list);
	hbk_waitq_init(&client->events.waitq);
	INIT_LIST_HEAD(&client->events.space_link);
	INIT_LIST_HEAD(&client->events.returned);
	INIT_LIST_HEAD(&client->events.own_deletions);
	INIT_LIST_HEAD(&client->events.other_deletions);
	INIT_LIST_HEAD(&client->waits.sleepers);
	INIT_LIST_HEAD(&client->lanes.disputes);
	hbk_ids_init(&client->ends);
	hbk_ids_init(&client->caches);
	return client;
}

static int hbk_client_add(struct hbk_client *client)
{
	struct hbk_client_set *clients = &client->pool->clients;
	int ret = -EMLINK;

	hbk_lock(client->pool);
	if (clients->nr_live + clients->nr_dead < hbk_limit(client->writable, HBUF_MAX_CLIENTS)) {
		ret = 0;
		clients->nr_live++;
		client->pool->users++;
		client->id = ++clients->last_id;
		list_add_tail(&client->link, &clients->list);
		trace_hbuf_client_open(client);
	}
	hbk_unlock(client->pool);
	return ret;
}

/* The caller must see to it that @pool has another user meanwhile. */
struct hbk_client *hbk_client_create(struct hbk_pool *pool, bool writable)
{
	struct hbk_client *client = hbk_client_alloc(pool, writable);
	int ret;

	if (IS_ERR(client))
		return client;
	client->account = hbk_account_create(pool);
	ret = PTR_ERR_OR_ZERO(client->account);
	if (ret)
		goto put;
	client->process = hbk_process_create();
	ret = client->process ? hbk_client_add(client) : -ENOMEM;
	if (!ret)
		return client;

	hbk_account_close(pool, client->account);
put:
	hbk_client_put(client);
	return ERR_PTR(ret);
}

/* A child of fork() inherits its parent's library and mappings, and so what it knows of lanes. */
struct hbk_client *hbk_client_clone(struct hbk_client *parent, bool rdonly)
{
	struct hbk_client *client = hbk_client_create(parent->pool, parent->writable && !rdonly);
	struct hbk_context ctx;

	if (IS_ERR(client))
		return client;
	hbk_context_lock(&ctx, client->pool, client, 0);
	client->lanes.known = parent->lanes.known;
	if (parent->lanes.unaware)
		hbk_lanes_exclude(&ctx);
	hbk_context_unlock(&ctx);
	return client;
}

void hbk_client_shut_down(struct hbk_client *client)
{
	hbk_lock(client->pool);
	hbk_shut_down(client);
	hbk_unlock(client->pool);
}

/* Drops a hold, and ends the operation. After a dead client's last, its memory can be reused. */
static void hbk_client_unhold_and_unlock(struct hbk_context *ctx)
{
	struct hbk_client *client = ctx->client;

	if (--client->nr_holds || !client->dead) {
		hbk_context_unlock(ctx);
		return;
	}

	while (!list_empty(&client->refs.list)) {
		hbk_ref_drop(ctx, list_first_entry(&client->refs.list, struct hbk_ref, link));
		hbk_step(ctx);
	}
	while (!list_empty(&client->lanes.disputes)) {
		hbk_dispute_end_first(ctx);
		hbk_step(ctx);
	}
	while (!hlist_empty(&client->private.list)) {
		struct hbk_buf *buf = hlist_entry(client->private.list.first, struct hbk_buf, link);

		hbk_detach(ctx, buf);
		hbk_free_private(client, buf);
		hbk_step(ctx);
	}
	hbk_account_close(ctx->pool, client->account);
	client->account = NULL;
	list_del(&client->link);
	trace_hbuf_client_release(client);
	ctx->pool->clients.nr_dead--;
	hbk_pool_unuse_and_unlock(ctx);
}

static void hbk_client_leave(struct hbk_context *ctx)
{
	struct hbk_client *client = ctx->client;
	struct hbk_cache *cache;
	struct hbk_end *end;
	unsigned long id;

	hbk_keyvals_leave(ctx);
	hbk_for_each_id(&client->ends, id, end) {
		/* Each may have as many queues to look at. */
		ctx->steps += hbk_nr_subscribed(end->channel);
		hbk_leave_and_close(ctx, id, false);
		hbk_step(ctx);
	}
	hbk_redeliver_all(ctx);
	while (hbk_client_remove_entry(ctx))
		hbk_step(ctx);
	hbk_for_each_id(&client->caches, id, cache)
		hbk_cache_destroy(cache, id);
}

/*
 * Others learn of the death at once. The memory waits for the holds, because
 * I/O that the client started may still land in it. Consumes the caller's kref.
 */
void hbk_client_close(struct hbk_client *client)
{
	struct hbk_pool *pool = client->pool;
	struct hbk_context ctx;

	hbk_context_lock(&ctx, pool, client, 0);
	client->dead = true;
	trace_hbuf_client_close(client);
	pool->clients.nr_live--;
	pool->clients.nr_dead++;
	pool->lanes.nr_unaware -= client->lanes.unaware;
	list_del_init(&client->events.space_link);
	/* The host may free its watch before this struct. */
	while (!list_empty(&client->events.waitq.watches))
		list_del_init(client->events.waitq.watches.next);
	list_splice_init(&client->events.returned, &client->refs.list);

	/* The lock is dropped below: keep a real hold's end from overtaking us. */
	client->nr_holds++;
	hbk_client_leave(&ctx);
	hbk_client_unhold_and_unlock(&ctx);
	hbk_client_put(client);
}

static void hbk_hold_free(struct hbk_pool *pool, struct hbk_hold *hold)
{
	hbk_record_free_plus(&pool->budget, hold, sizeof(*hold), HBK_FILE_COST);
}

struct hbk_hold *hbk_hold_create(struct hbk_client *client)
{
	struct hbk_pool *pool = client->pool;
	struct hbk_hold *hold;
	int ret;

	ret = hbk_check_budget(pool, client->writable);
	if (ret)
		return ERR_PTR(ret);
	hold = hbk_record_zalloc_plus(&pool->budget, sizeof(*hold), HBK_FILE_COST);
	if (IS_ERR(hold))
		return hold;

	hbk_lock(pool);
	if (client->nr_holds < HBUF_MAX_HOLDS) {
		client->nr_holds++;
		kref_get(&client->kref);
		hold->client = client;
	}
	hbk_unlock(pool);
	if (hold->client)
		return hold;
	hbk_hold_free(pool, hold);
	return ERR_PTR(-EMLINK);
}

int hbk_hold_segment(struct hbk_hold *hold, u64 nr)
{
	struct hbk_pool *pool = hold->client->pool;
	struct hbk_segment *segment;
	int ret = 0;

	if (nr >= pool->heap.nr_segments)
		return -ENOENT;
	nr = array_index_nospec(nr, pool->heap.nr_segments);
	segment = &pool->heap.segments[nr];

	hbk_lock(pool);
	if (!segment->first) {
		ret = -ENOENT;
	} else if (!(hold->segments[nr / 64] & BIT_ULL(nr % 64))) {
		hold->segments[nr / 64] |= BIT_ULL(nr % 64);
		segment->holds++;
	}
	hbk_unlock(pool);
	return ret;
}

void hbk_hold_destroy(struct hbk_hold *hold)
{
	struct hbk_client *client = hold->client;
	struct hbk_pool *pool = client->pool;
	struct hbk_context ctx;

	hbk_context_lock(&ctx, pool, client, 0);
	for (u32 nr = 0; nr < pool->heap.nr_segments; nr++)
		if (hold->segments[nr / 64] & BIT_ULL(nr % 64))
			pool->heap.segments[nr].holds--;
	hbk_client_unhold_and_unlock(&ctx);
	hbk_hold_free(pool, hold);
	hbk_client_put(client);
}
