// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "core/base/trace.h"
#include "core/buffer/alloc.h"

/* Returns the account, or an ERR_PTR(). Needs no lock. */
struct hbk_account *hbk_account_create(struct hbk_pool *pool)
{
	struct hbk_account *account = hbk_record_zalloc(&pool->budget, sizeof(*account));

	if (!IS_ERR(account)) {
		account->quota = pool->config.quota;
		hbk_waitq_init(&account->waiters);
		hbk_droppable_init(&account->droppable);
	}
	return account;
}

void hbk_account_close(struct hbk_pool *pool, struct hbk_account *account)
{
	account->closed = true;
	if (!account->used)
		hbk_record_free(&pool->budget, account, sizeof(*account));
}

static void hbk_account_credit(struct hbk_pool *pool, struct hbk_account *account, u32 size)
{
	account->used -= size;
	hbk_wake_one(&account->waiters);
	if (unlikely(account->closed))
		hbk_account_close(pool, account);
}

/* Call whenever a refused allocation might now succeed. The first waiter wakes the others. */
void hbk_space_freed(struct hbk_pool *pool)
{
	struct hbk_space *space = &pool->space;
	struct hbk_client *client, *next;

	if (!list_empty(&space->waiters))
		hbk_waiter_wake(list_first_entry(&space->waiters, struct hbk_waiter, link));
	list_for_each_entry_safe(client, next, &space->watchers, events.space_link) {
		list_del_init(&client->events.space_link);
		client->events.space = true;
		hbk_wake_all(&client->events.waitq);
	}
}

static void hbk_count_used(struct hbk_pool *pool, struct hbk_buf *buf, u32 size)
{
	struct hbk_usage *usage = &pool->usage;

	buf->account->used += size;
	usage->type_bytes[buf->type] += size;
	usage->bytes += size;
	usage->high_water = max(usage->high_water, usage->bytes);
}

/* Takes what is plainly free, whoever waits. Returns the buffer, or an ERR_PTR(). */
struct hbk_buf *hbk_alloc_private(struct hbk_client *client, const struct hbk_shape *shape)
{
	struct hbk_pool *pool = client->pool;
	struct hbk_buf *buf;

	lockdep_assert_held(&pool->lock);
	if (!hbk_account_has_room(client->account, shape->size))
		return ERR_PTR(-EDQUOT);
	buf = hbk_heap_alloc(&pool->heap, shape);
	if (IS_ERR(buf))
		return buf;

	buf->account = client->account;
	pool->usage.buffers++;
	hbk_count_used(pool, buf, shape->size);
	hbk_private_add(client, buf);
	trace_hbuf_alloc(client, buf);
	return buf;
}

/* For a buffer that has just lost its handle. @client's quota has room for it. */
void hbk_make_private(struct hbk_client *client, struct hbk_buf *buf)
{
	struct hbk_account *old = buf->account;

	buf->account = client->account;
	buf->account->used += hbk_buf_size(buf);
	hbk_account_credit(client->pool, old, hbk_buf_size(buf));
	hbk_private_add(client, buf);
	/* It can now be freed into a cache, which a waiter may have seen no reason to revoke. */
	hbk_wake_one(&client->account->waiters);
	hbk_space_freed(client->pool);
}

/* Frees a buffer that is on no list, and has no handle and nothing attached. */
void hbk_free(struct hbk_pool *pool, struct hbk_buf *buf)
{
	u32 size = hbk_buf_size(buf);

	lockdep_assert_held(&pool->lock);
	if (unlikely(buf->pins)) {
		buf->state = HBK_BUF_PINNED;
		return;
	}
	trace_hbuf_free(pool, buf);
	pool->usage.buffers--;
	pool->usage.bytes -= size;
	pool->usage.type_bytes[buf->type] -= size;
	hbk_account_credit(pool, buf->account, size);
	hbk_heap_free(&pool->heap, buf);
	hbk_space_freed(pool);
}

void hbk_free_private(struct hbk_client *client, struct hbk_buf *buf)
{
	hbk_private_del(client, buf);
	hbk_free(client->pool, buf);
}

static int hbk_extend(struct hbk_client *client, struct hbk_buf *buf, u64 len)
{
	struct hbk_pool *pool = client->pool;
	struct hbk_shape shape;
	u32 more;
	int ret;

	ret = hbk_heap_shape(&pool->heap, len, 0, buf->type, &shape);
	if (ret)
		return ret;
	more = shape.size - hbk_buf_size(buf);
	/* No reclaim here: a client could have put @buf itself in a cache. */
	if (!hbk_account_has_room(client->account, more))
		return -EDQUOT;
	if (pool->space.gate != HBK_GATE_OPEN || hbk_heap_extend(&pool->heap, buf, &shape))
		return -ENOSPC;
	hbk_count_used(pool, buf, more);
	client->private.bytes += more;
	pool->usage.private_bytes += more;
	return 0;
}

int hbk_op_extend(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hbk_buf *buf = hbk_find_private(ctx->client, op->offset);
	int ret;

	if (IS_ERR(buf))
		return PTR_ERR(buf);
	ret = op->len > hbk_buf_size(buf) ? hbk_extend(ctx->client, buf, op->len) : 0;
	if (!ret)
		op->len = hbk_buf_size(buf);
	return ret;
}
