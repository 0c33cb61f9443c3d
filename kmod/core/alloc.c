// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "alloc.h"
#include "cache.h"
#include "trace.h"

/* A place in pool->line. Only the first may allocate. */
struct hbk_turn {
	struct list_head link;
	struct hbk_waitq waitq;
};

struct hbk_account *hbk_account_create(u64 quota)
{
	struct hbk_account *account = kzalloc(sizeof(*account), HBK_GFP);

	if (account) {
		account->quota = quota;
		hbk_waitq_init(&account->room);
	}
	return account;
}

void hbk_account_close(struct hbk_account *account)
{
	account->closed = true;
	if (!account->used)
		kfree(account);
}

static bool hbk_account_has_room(const struct hbk_account *account, u32 size)
{
	return !account->quota || account->used + size <= account->quota;
}

static void hbk_account_credit(struct hbk_account *account, u32 size)
{
	account->used -= size;
	hbk_wake_all(&account->room);
	if (unlikely(account->closed) && !account->used)
		kfree(account);
}

int hbk_set_quota(struct hbk_client *client, u64 quota)
{
	u64 ceiling = client->pool->config.quota;

	if (ceiling && quota > ceiling)
		return -EDQUOT;
	client->account->quota = quota ?: ceiling;
	/* Or cached buffers would go on being handed out above a lower quota. */
	hbk_caches_reclaim(client->pool, client, NULL);
	hbk_wake_all(&client->account->room);
	hbk_space_freed(client->pool);
	return 0;
}

static void hbk_wake_line(struct hbk_pool *pool)
{
	if (!list_empty(&pool->line))
		hbk_wake_all(&list_first_entry(&pool->line, struct hbk_turn, link)->waitq);
}

void hbk_space_freed(struct hbk_pool *pool)
{
	struct hbk_client *client, *next;

	hbk_wake_line(pool);
	list_for_each_entry_safe(client, next, &pool->hungry, hungry) {
		list_del_init(&client->hungry);
		client->space_freed = true;
		hbk_wake_all(&client->notices);
	}
}

static void hbk_count_used(struct hbk_pool *pool, struct hbk_buf *buf, u32 size)
{
	buf->account->used += size;
	pool->type_used[buf->type] += size;
	pool->used += size;
	pool->high_water = max(pool->high_water, pool->used);
}

/* Frees a buffer that is on no list and has no handle. */
void hbk_free(struct hbk_pool *pool, struct hbk_buf *buf)
{
	u32 size = hbk_buf_size(buf);

	if (unlikely(buf->pins)) {
		buf->state = HBK_BUF_PINNED;
		return;
	}
	trace_hbuf_free(pool, buf);
	pool->nr_buffers--;
	pool->used -= size;
	pool->type_used[buf->type] -= size;
	hbk_account_credit(buf->account, size);
	hbk_heap_free(&pool->heap, buf);
	hbk_space_freed(pool);
}

void hbk_free_private(struct hbk_client *client, struct hbk_buf *buf)
{
	hbk_disown(client, buf);
	hbk_free(client->pool, buf);
}

/* Whether @client can have @size bytes more, if need be after emptying its caches. */
static bool hbk_make_quota(struct hbk_client *client, u32 size, u32 own_cache)
{
	if (likely(hbk_account_has_room(client->account, size)))
		return true;
	hbk_caches_reclaim(client->pool, client, hbk_cache_find(client, own_cache));
	return hbk_account_has_room(client->account, size);
}

/* Puts a published buffer on @client's quota. */
int hbk_move_account(struct hbk_client *client, struct hbk_buf *buf)
{
	u32 size = hbk_buf_size(buf);

	if (buf->account == client->account)
		return 0;
	if (!hbk_make_quota(client, size, 0))
		return -EDQUOT;
	hbk_account_credit(buf->account, size);
	buf->account = client->account;
	buf->account->used += size;
	hbk_space_freed(client->pool);
	return 0;
}

static struct hbk_buf *hbk_carve(struct hbk_client *client, const struct hbk_shape *shape)
{
	struct hbk_pool *pool = client->pool;
	struct hbk_buf *buf;

	if (!hbk_account_has_room(client->account, shape->size))
		return ERR_PTR(-EDQUOT);
	buf = hbk_heap_alloc(&pool->heap, shape);
	if (IS_ERR(buf))
		return buf;

	buf->account = client->account;
	pool->nr_buffers++;
	hbk_count_used(pool, buf, shape->size);
	hbk_own(client, buf);
	trace_hbuf_alloc(client, buf);
	return buf;
}

/* A buffer that is plainly free and that no one is waiting for; or an ERR_PTR(). */
struct hbk_buf *hbk_alloc_spare(struct hbk_client *client, const struct hbk_shape *shape)
{
	if (unlikely(!list_empty(&client->pool->line)))
		return ERR_PTR(-ENOSPC);
	return hbk_carve(client, shape);
}

/* Tries the caches, then growth, for which it drops the lock. */
static struct hbk_buf *hbk_alloc_hard(struct hbk_client *client, const struct hbk_shape *shape,
				      u32 own_cache)
{
	struct hbk_pool *pool = client->pool;
	struct hbk_heap *heap = &pool->heap;
	struct hbk_buf *buf = hbk_carve(client, shape);

	while (buf == ERR_PTR(-ENOSPC)) {
		u64 committed = heap->committed;
		u32 next;
		int ret;

		hbk_caches_reclaim(pool, NULL, hbk_cache_find(client, own_cache));
		buf = hbk_carve(client, shape);
		next = hbk_pool_next_segment(pool);
		if (buf != ERR_PTR(-ENOSPC) || next == heap->nr_segments ||
		    hbk_segment_size(heap, next) < shape->size)
			break;

		hbk_unlock(pool);
		ret = hbk_pool_grow(pool, committed + 1);
		hbk_lock(pool);
		buf = ret ? ERR_PTR(ret) : hbk_carve(client, shape);
	}
	return buf;
}

/* Waits for space in order of arrival. */
static struct hbk_buf *hbk_alloc_in_line(struct hbk_client *client, const struct hbk_shape *shape,
					 u32 own_cache, u64 deadline)
{
	struct hbk_pool *pool = client->pool;
	struct hbk_turn turn;
	struct hbk_buf *buf;
	int ret;

	hbk_waitq_init(&turn.waitq);
	list_add_tail(&turn.link, &pool->line);
	do {
		buf = ERR_PTR(-ENOSPC);
		if (list_is_first(&turn.link, &pool->line))
			buf = hbk_alloc_hard(client, shape, own_cache);
		if (buf != ERR_PTR(-ENOSPC))
			break;
		ret = hbk_wait(client, &client->waits, &turn.waitq, deadline);
		buf = ERR_PTR(ret);
	} while (!ret);

	list_del(&turn.link);
	hbk_space_freed(pool);
	return buf;
}

/* A client over its quota waits out of line, where it delays no one else. */
static struct hbk_buf *hbk_alloc(struct hbk_client *client, const struct hbk_shape *shape,
				 u32 own_cache, u64 deadline)
{
	struct hbk_account *account = client->account;
	struct hbk_pool *pool = client->pool;
	struct hbk_buf *buf;
	int ret;

	do {
		while (!hbk_make_quota(client, shape->size, own_cache)) {
			if (!deadline || shape->size > account->quota)
				return ERR_PTR(-EDQUOT);
			ret = hbk_wait(client, &client->waits, &account->room, deadline);
			if (ret)
				return ERR_PTR(ret);
		}

		buf = hbk_alloc_spare(client, shape);
		if (buf != ERR_PTR(-ENOSPC))
			break;
		if (deadline)
			buf = hbk_alloc_in_line(client, shape, own_cache, deadline);
		else if (list_empty(&pool->line))
			buf = hbk_alloc_hard(client, shape, own_cache);
	} while (buf == ERR_PTR(-EDQUOT));
	return buf;
}

int hbk_op_alloc(struct hbk_client *client, struct hbuf_op *op, u64 deadline)
{
	struct hbk_pool *pool = client->pool;
	struct hbk_shape shape;
	struct hbk_buf *buf;
	int ret;

	if (op->id && !hbk_cache_find(client, op->id))
		return -EBADF;
	ret = hbk_heap_shape(&pool->heap, op->len, op->value, op->index, &shape);
	if (ret)
		return ret;

	buf = hbk_alloc(client, &shape, op->id, deadline);
	if (IS_ERR(buf)) {
		ret = PTR_ERR(buf);
		if ((op->flags & HBUF_OPF_NOTIFY) && (ret == -ENOSPC || ret == -EDQUOT)) {
			list_move_tail(&client->hungry, &pool->hungry);
			/* A free into a cache must raise the notice too. */
			hbk_caches_reclaim(pool, NULL, hbk_cache_find(client, op->id));
		}
		return ret;
	}
	op->offset = hbk_buf_offset(buf);
	op->len = hbk_buf_size(buf);
	return 0;
}

int hbk_op_extend(struct hbk_client *client, struct hbuf_op *op, u64 deadline)
{
	struct hbk_buf *buf = hbk_find_private(client, op->offset);
	struct hbk_pool *pool = client->pool;
	struct hbk_shape shape;
	u32 more;
	int ret;

	if (IS_ERR(buf))
		return PTR_ERR(buf);

	if (op->len > hbk_buf_size(buf)) {
		ret = hbk_heap_shape(&pool->heap, op->len, 0, buf->type, &shape);
		if (ret)
			return ret;
		more = shape.size - hbk_buf_size(buf);
		/* No reclaim here: a client could have put @buf itself in a cache. */
		if (!hbk_account_has_room(client->account, more))
			return -EDQUOT;
		if (!list_empty(&pool->line) || hbk_heap_extend(&pool->heap, buf, &shape))
			return -ENOSPC;
		hbk_count_used(pool, buf, more);
		client->owned += more;
	}
	op->len = hbk_buf_size(buf);
	return 0;
}

int hbk_op_free(struct hbk_client *client, struct hbuf_op *op, u64 deadline)
{
	struct hbk_buf *buf = hbk_find_private(client, op->offset);

	if (IS_ERR(buf))
		return PTR_ERR(buf);
	hbk_free_private(client, buf);
	return 0;
}
