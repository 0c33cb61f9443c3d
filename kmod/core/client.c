// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A client's birth and death, and the holds that delay what follows its death. */
#include <linux/nospec.h>

#include "alloc.h"
#include "attr.h"
#include "buffer.h"
#include "cache.h"
#include "client.h"
#include "end.h"
#include "table.h"
#include "trace.h"

/* The caller must see to it that @pool has another user meanwhile. */
struct hbk_client *hbk_client_create(struct hbk_pool *pool, bool writable)
{
	struct hbk_client *client = kzalloc(sizeof(*client), HBK_GFP);
	struct hbk_account *account = hbk_account_create(pool->config.quota);
	struct hbk_process *process = hbk_process_create();
	int ret = -ENOMEM;

	if (!client || !account || !process)
		goto free;

	client->pool = pool;
	client->writable = writable;
	client->account = account;
	client->process = process;
	kref_init(&client->kref);
	INIT_LIST_HEAD(&client->refs);
	INIT_LIST_HEAD(&client->returned);
	INIT_LIST_HEAD(&client->own_losses);
	INIT_LIST_HEAD(&client->other_losses);
	INIT_LIST_HEAD(&client->hungry);
	hbk_waitq_init(&client->notices);
	INIT_LIST_HEAD(&client->waits.sleepers);
	xa_init_flags(&client->ends, HBK_XA_FLAGS);
	xa_init_flags(&client->caches, HBK_XA_FLAGS);

	hbk_lock(pool);
	ret = -EMLINK;
	if (pool->nr_clients + pool->nr_dead < hbk_limit(writable, HBUF_MAX_CLIENTS)) {
		ret = 0;
		pool->nr_clients++;
		pool->users++;
		kref_get(&pool->kref);
		client->id = ++pool->last_client;
		list_add_tail(&client->link, &pool->clients);
		trace_hbuf_client_open(client);
	}
	hbk_unlock(pool);
	if (!ret)
		return client;
free:
	hbk_process_destroy(process);
	kfree(account);
	kfree(client);
	return ERR_PTR(ret);
}

static void hbk_client_free(struct kref *kref)
{
	struct hbk_client *client = container_of(kref, struct hbk_client, kref);

	xa_destroy(&client->ends);
	xa_destroy(&client->caches);
	hbk_process_destroy(client->process);
	hbk_pool_put(client->pool);
	kfree(client);
}

void hbk_client_put(struct hbk_client *client)
{
	kref_put(&client->kref, hbk_client_free);
}

/* Drops a hold and the lock. After a dead client's last, its memory can be reused. */
static void hbk_client_unhold_and_unlock(struct hbk_client *client)
{
	struct hbk_pool *pool = client->pool;
	unsigned int steps = 0;

	if (--client->nr_holds || !client->dead) {
		hbk_unlock(pool);
		return;
	}

	while (!list_empty(&client->refs)) {
		hbk_ref_drop(pool, list_first_entry(&client->refs, struct hbk_ref, link));
		hbk_pool_yield(pool, &steps);
	}
	while (!hlist_empty(&client->buffers)) {
		hbk_free_private(client, hlist_entry(client->buffers.first, struct hbk_buf, link));
		hbk_pool_yield(pool, &steps);
	}
	hbk_account_close(client->account);
	client->account = NULL;
	list_del(&client->link);
	trace_hbuf_client_release(client);
	pool->nr_dead--;
	hbk_pool_unuse_and_unlock(pool);
}

/*
 * Others learn of the death at once. The memory waits for the holds, because
 * I/O that the client started may still land in it. Consumes the caller's kref.
 */
void hbk_client_close(struct hbk_client *client)
{
	struct hbk_pool *pool = client->pool;

	hbk_lock(pool);
	client->dead = true;
	trace_hbuf_client_close(client);
	pool->nr_clients--;
	pool->nr_dead++;
	list_del_init(&client->hungry);
	list_splice_init(&client->returned, &client->refs);
	hbk_caches_forget(client);

	/* The lock is dropped below: keep a real hold's end from overtaking us. */
	client->nr_holds++;
	hbk_keyvals_leave(client);
	hbk_ends_leave(client);
	hbk_tables_leave(client);
	hbk_client_unhold_and_unlock(client);
	hbk_client_put(client);
}

struct hbk_hold *hbk_hold_create(struct hbk_client *client)
{
	struct hbk_hold *hold = kzalloc(sizeof(*hold), HBK_GFP);

	if (!hold)
		return ERR_PTR(-ENOMEM);

	hbk_lock(client->pool);
	if (client->nr_holds < HBUF_MAX_HOLDS) {
		client->nr_holds++;
		kref_get(&client->kref);
		hold->client = client;
	}
	hbk_unlock(client->pool);
	if (hold->client)
		return hold;
	kfree(hold);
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

	hbk_lock(pool);
	for (u32 nr = 0; nr < pool->heap.nr_segments; nr++)
		if (hold->segments[nr / 64] & BIT_ULL(nr % 64))
			pool->heap.segments[nr].holds--;
	hbk_client_unhold_and_unlock(client);
	hbk_client_put(client);
	kfree(hold);
}
