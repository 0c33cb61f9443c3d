/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Private buffers and quotas. What to do when there is no room is in command/shortage.c. */
#ifndef HBK_ALLOC_H
#define HBK_ALLOC_H

#include "core/buffer/context.h"

/**
 * struct hbk_account - a client's quota, which lasts as long as its buffers
 * @used: bytes that it allocated and that are not yet free, wherever they are now
 * @quota: the limit on @used, or 0
 * @closed: the client has gone; the last buffer frees the account
 * @waiters: allocations that are over the quota, with their sizes as keys
 * @nr_waiters: those, and any that are awake for a moment
 * @recycler: the cache that was refilled last, where its buffers go after their last release
 * @droppable: those of its buffers that a shortage may free
 */
struct hbk_account {
	u64 used;
	u64 quota;
	bool closed;
	struct hbk_waitq waiters;
	u32 nr_waiters;
	struct hbk_cache *recycler;
	struct hbk_droppable droppable;
};

/**
 * struct hbk_waiter - a place among the pool's waiters for space
 * @link: in that list, or empty
 * @waitq: where its thread sleeps
 * @woken: set by a wake-up, which may come while the thread has only dropped the lock
 */
struct hbk_waiter {
	struct list_head link;
	struct hbk_waitq waitq;
	bool woken;
};

static inline void hbk_waiter_wake(struct hbk_waiter *waiter)
{
	waiter->woken = true;
	hbk_wake_one(&waiter->waitq);
}

struct hbk_account *hbk_account_create(struct hbk_pool *pool);
void hbk_account_close(struct hbk_pool *pool, struct hbk_account *account);

static inline bool hbk_account_has_room(const struct hbk_account *account, u32 size)
{
	return !account->quota || account->used + size <= account->quota;
}

struct hbk_buf *hbk_alloc_private(struct hbk_client *client, const struct hbk_shape *shape);
void hbk_make_private(struct hbk_client *client, struct hbk_buf *buf);
void hbk_free_private(struct hbk_client *client, struct hbk_buf *buf);
void hbk_free(struct hbk_pool *pool, struct hbk_buf *buf);
void hbk_space_freed(struct hbk_pool *pool);

int hbk_op_extend(struct hbk_context *ctx, struct hbuf_op *op);

static __always_inline struct hbk_buf *hbk_find_private(struct hbk_client *client, u64 offset)
{
	struct hbk_buf *buf = hbk_heap_find(&client->pool->heap, offset);

	if (unlikely(!buf))
		return ERR_PTR(-EFAULT);
	if (unlikely(buf->state != HBK_BUF_PRIVATE || buf->account != client->account))
		return ERR_PTR(-EALREADY);
	return buf;
}

static inline void hbk_private_add(struct hbk_client *client, struct hbk_buf *buf)
{
	u32 size = hbk_buf_size(buf);

	buf->state = HBK_BUF_PRIVATE;
	hlist_add_head(&buf->link, &client->private.list);
	client->private.count++;
	client->private.bytes += size;
	client->pool->usage.private_bytes += size;
}

/* The caller gives @buf another state. */
static inline void hbk_private_del(struct hbk_client *client, struct hbk_buf *buf)
{
	u32 size = hbk_buf_size(buf);

	hlist_del(&buf->link);
	client->private.count--;
	client->private.bytes -= size;
	client->pool->usage.private_bytes -= size;
}

/* Someone wants to hear of every free that @client makes. */
static inline bool hbk_space_wanted(const struct hbk_client *client)
{
	const struct hbk_space *space = &client->pool->space;

	return !list_empty(&space->waiters) || !list_empty(&space->watchers) ||
	       client->account->nr_waiters;
}

static inline void hbk_droppable_init(struct hbk_droppable *droppable)
{
	for (int i = 0; i < HBK_DROP_CLASSES; i++)
		INIT_LIST_HEAD(&droppable->by_size[i]);
}

#endif
