// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * An allocation that finds no room settles lanes, takes back caches, grows the pool and drops
 * messages that may be dropped, in that order. Then it waits, if it may. Waiters are served in
 * order of arrival, but see gate.h. No lane starts while there are any.
 */
#include <linux/sched/signal.h>

#include "core/buffer/droppable.h"
#include "core/buffer/reclaim.h"
#include "core/channel/consumer.h"
#include "core/command/gate.h"
#include "core/command/lanes.h"
#include "core/command/obstacle.h"
#include "core/command/ops.h"
#include "core/command/release.h"
#include "core/command/resize.h"

/**
 * struct hbk_request - one allocation
 * @waiter: its place among the pool's waiters, if it has one
 * @client: who asks
 * @shape: for what
 * @own_cache: the id of the calling thread's cache, or 0
 * @result: -ENOSPC until it has been served, or has failed otherwise
 * @offset: of the buffer. Another thread could free that before this one has woken.
 */
struct hbk_request {
	struct hbk_waiter waiter;
	struct hbk_client *client;
	struct hbk_shape shape;
	u32 own_cache;
	int result;
	u64 offset;
};

/**
 * struct hbk_shortage - what is lacking, of the pool or of one quota
 * @only: the client whose quota it is, or NULL
 * @missing: bytes; 0 if there are enough, but not in one piece
 * @private: bytes that caches hold, or could come to hold without a system call
 * @droppable: bytes that dropping messages would free
 */
struct hbk_shortage {
	struct hbk_client *only;
	u64 missing;
	u64 private;
	u64 droppable;
};

static struct hbk_shortage hbk_shortage_of(struct hbk_client *client, u32 size)
{
	struct hbk_account *account = client->account;
	struct hbk_pool *pool = client->pool;
	u64 free = pool->heap.committed - pool->usage.bytes;

	if (!hbk_account_has_room(account, size))
		return (struct hbk_shortage){ client, account->used + size - account->quota,
					      client->private.bytes, account->droppable.bytes };
	return (struct hbk_shortage){ NULL, size - min_t(u64, size, free),
				      pool->usage.private_bytes, pool->published.droppable.bytes };
}

static bool hbk_caches_could_help(const struct hbk_shortage *shortage)
{
	return shortage->private && shortage->private + shortage->droppable >= shortage->missing;
}

/*
 * Takes back the caches if they hold enough to be of use, which costs an interrupt of every
 * CPU unless the caller's own will do. Returns whether memory may have been freed, and
 * otherwise sets *@cached to what they hold.
 */
static bool hbk_try_caches(struct hbk_context *ctx, u32 size, u32 own_cache, u64 *cached)
{
	struct hbk_shortage shortage = hbk_shortage_of(ctx->client, size);
	struct hbk_cache *own = hbk_cache_find(ctx->client, own_cache);
	u64 used = ctx->pool->usage.bytes;
	struct hbk_cached all;

	*cached = 0;
	if (!hbk_caches_could_help(&shortage))
		return false;
	if (own)
		hbk_cache_empty(own);
	if (ctx->pool->usage.bytes < used)
		return true;

	hbk_caches_count(ctx, &all);
	*cached = shortage.only ? all.own_bytes : all.bytes;
	if (!*cached || *cached < shortage.missing)
		return false;
	hbk_caches_reclaim(ctx, shortage.only, own_cache, max(shortage.missing, 1ULL));
	*cached = 0;
	return true;
}

/* Drops one message, if that can lead to @size free bytes. */
static bool hbk_try_drop(struct hbk_context *ctx, u32 size, u64 cached)
{
	struct hbk_shortage shortage = hbk_shortage_of(ctx->client, size);
	struct hbk_ref *message;
	struct hbk_buf *buf;

	if (!shortage.droppable || shortage.droppable + cached < shortage.missing)
		return false;

	buf = hbk_next_to_free(ctx->pool, shortage.only ? ctx->client->account : NULL);
	message = hbk_message_keeping(ctx->pool, buf);
	hbk_queue_drop(ctx, message->queue, message);
	/* The memory is needed, so it must not go to its sender's cache. */
	while (ctx->released) {
		ctx->released->account->recycler = NULL;
		hbk_free_first_released(ctx);
	}
	hbk_step(ctx);
	return true;
}

/*
 * Whether dropping messages can make room for @shape in one piece. Unless the next buffer to
 * go is enough, that takes a search, which drops the lock. *@searched saves another.
 */
static bool hbk_worth_dropping(struct hbk_context *ctx, const struct hbk_shape *shape, u64 cached,
			       bool *searched)
{
	struct hbk_shortage shortage = hbk_shortage_of(ctx->client, shape->size);
	struct hbk_pool *pool = ctx->pool;

	if (!shortage.droppable || shortage.droppable + cached < shortage.missing)
		return false;
	if (*searched || hbk_heap_makes_room(&pool->heap, hbk_next_to_free(pool, NULL), shape))
		return true;
	*searched = true;
	if (hbk_least_obstacle(ctx, shape, HBK_OBSTACLE_DROPPABLE) == HBK_OBSTACLE_DROPPABLE)
		return true;
	if (!cached)
		return false;
	/* A cached buffer looks like one in use. */
	hbk_caches_reclaim(ctx, NULL, 0, cached);
	return hbk_least_obstacle(ctx, shape, HBK_OBSTACLE_DROPPABLE) == HBK_OBSTACLE_DROPPABLE;
}

/*
 * Call before waiting, as a free into a cache would go unnoticed otherwise. It may free
 * memory, and drop the lock. Where the caches could never be enough, it is for the next
 * free in the kernel to wake the caller.
 */
static void hbk_watch_caches(struct hbk_context *ctx, u32 size, u32 own_cache)
{
	struct hbk_shortage shortage = hbk_shortage_of(ctx->client, size);

	if (hbk_caches_could_help(&shortage))
		hbk_caches_reclaim(ctx, shortage.only, own_cache, max(shortage.missing, 1ULL));
}

/* Whether the client's quota has, or can be given, room for @size bytes. Drops the lock. */
static bool hbk_make_quota(struct hbk_context *ctx, u32 size, u32 own_cache)
{
	struct hbk_account *account = ctx->client->account;
	u64 cached = 0;

	hbk_settle_all(ctx, account);
	/* Once for the caller's own cache, and once for the others. */
	for (int i = 0; i < 2 && !hbk_account_has_room(account, size); i++)
		if (!hbk_try_caches(ctx, size, own_cache, &cached))
			break;
	while (!hbk_account_has_room(account, size) && hbk_try_drop(ctx, size, cached))
		if (!hbk_account_has_room(account, size) &&
		    cached >= hbk_shortage_of(ctx->client, size).missing)
			hbk_try_caches(ctx, size, own_cache, &cached);
	return hbk_account_has_room(account, size);
}

/* hbk_wait(), in a way that an inspection sees. */
static int hbk_wait_for_bytes(struct hbk_context *ctx, u32 size, struct hbk_waitq *waitq, u64 key,
			      u64 deadline)
{
	int ret;

	ctx->client->wanted = size;
	ctx->client->nr_allocating++;
	ret = hbk_wait(ctx, &ctx->client->waits, waitq, key, deadline);
	ctx->client->nr_allocating--;
	return ret;
}

/* A client that is over its quota waits apart, where it delays no one else. */
static int hbk_await_quota(struct hbk_context *ctx, u32 size, u32 own_cache)
{
	struct hbk_account *account = ctx->client->account;
	int ret = 0;

	if (!ctx->deadline)
		return hbk_make_quota(ctx, size, own_cache) ? 0 : -EDQUOT;

	account->nr_waiters++;
	while (!ret && !hbk_make_quota(ctx, size, own_cache)) {
		u64 used = account->used, droppable = account->droppable.bytes;

		if (size > account->quota) {
			ret = -EDQUOT;
			break;
		}
		hbk_watch_caches(ctx, size, own_cache);
		if (account->used == used && account->droppable.bytes == droppable &&
		    !hbk_account_has_room(account, size))
			ret = hbk_wait_for_bytes(ctx, size, &account->waiters, size, ctx->deadline);
	}
	account->nr_waiters--;
	/* Only the smallest request is woken, so there may be room for the next too. */
	hbk_wake_one(&account->waiters);
	return ret;
}

static struct hbk_request *hbk_first_waiter(struct hbk_pool *pool)
{
	return list_first_entry_or_null(&pool->space.waiters, struct hbk_request, waiter.link);
}

static bool hbk_is_waiting(const struct hbk_request *request)
{
	return !list_empty(&request->waiter.link);
}

/* Whether there may be room for @other although there is none for @failed. */
static bool hbk_may_fit(const struct hbk_shape *other, const struct hbk_shape *failed)
{
	if (other->size < failed->size || other->align < failed->align)
		return true;
	/* Its class may have a free buffer. */
	return other->size <= HBK_SMALL_MAX &&
	       (other->size != failed->size || other->type != failed->type);
}

static void hbk_waiters_add(struct hbk_pool *pool, struct hbk_request *request)
{
	struct hbk_request *first = hbk_first_waiter(pool);

	if (!first)
		pool->space.mixed = false;
	else if (hbk_may_fit(&request->shape, &first->shape) ||
		 hbk_may_fit(&first->shape, &request->shape))
		pool->space.mixed = true;
	list_add_tail(&request->waiter.link, &pool->space.waiters);
}

static void hbk_waiters_del(struct hbk_pool *pool, struct hbk_request *request)
{
	bool first = request == hbk_first_waiter(pool);

	if (!first && !list_is_last(&request->waiter.link, &pool->space.waiters))
		hbk_waiter_wake(list_next_entry(&request->waiter, link));
	list_del_init(&request->waiter.link);
	if (first)
		hbk_gate_reset(pool);
}

/* @request has found no room. Wakes the next waiter that still might. */
static void hbk_waiters_pass_on(struct hbk_pool *pool, struct hbk_request *request)
{
	struct hbk_request *next = request;

	while (pool->space.mixed && !list_is_last(&next->waiter.link, &pool->space.waiters)) {
		next = list_next_entry(next, waiter.link);
		if (hbk_may_fit(&next->shape, &request->shape)) {
			hbk_waiter_wake(&next->waiter);
			return;
		}
	}
}

/* Sets the request's result, and returns the buffer if it got one. */
static struct hbk_buf *hbk_serve(struct hbk_request *request)
{
	struct hbk_buf *buf = hbk_alloc_private(request->client, &request->shape);

	request->result = PTR_ERR_OR_ZERO(buf);
	if (IS_ERR(buf))
		return NULL;
	request->offset = hbk_buf_offset(buf);
	return buf;
}

/* Whoever would allocate first serves those who came before, without waiting for them to wake. */
static void hbk_serve_waiters(struct hbk_pool *pool, struct hbk_request *self)
{
	struct hbk_request *first;

	while ((first = hbk_first_waiter(pool))) {
		hbk_serve(first);
		if (first->result == -ENOSPC)
			return;
		/* The error may be ours, as from our cgroup. Let the waiter try for itself. */
		if (first->result && first != self)
			first->result = -EAGAIN;
		hbk_waiter_wake(&first->waiter);
		hbk_waiters_del(pool, first);
	}
}

static bool hbk_gate_admits(struct hbk_pool *pool, struct hbk_request *request)
{
	return request->shape.size <= pool->space.gate || request == hbk_first_waiter(pool);
}

/* Tries for memory that is free now. Returns whether there is no point in making more. */
static bool hbk_attempt(struct hbk_pool *pool, struct hbk_request *request)
{
	struct hbk_buf *buf;

	hbk_serve_waiters(pool, request);
	if (request->result != -ENOSPC || !hbk_gate_admits(pool, request))
		return true;
	if (request == hbk_first_waiter(pool))
		return false;

	buf = hbk_serve(request);
	if (buf && hbk_first_waiter(pool))
		hbk_gate_passed(pool, buf);
	return request->result != -ENOSPC;
}

static int hbk_grow_for(struct hbk_context *ctx)
{
	u64 committed = ctx->pool->heap.committed;
	int ret;

	hbk_unlock(ctx->pool);
	ret = hbk_pool_grow(ctx->pool, committed + 1);
	hbk_lock(ctx->pool);
	return ret;
}

/* Does all that it can short of waiting, and sets the request's result. Drops the lock. */
static void hbk_make_room(struct hbk_context *ctx, struct hbk_request *request)
{
	u32 size = request->shape.size;
	int reclaims = 2, grow_error = 0;
	bool searched = false, settled = false;
	u64 cached = 0;

	while (!hbk_attempt(ctx->pool, request)) {
		if (!settled) {
			hbk_settle_all(ctx, NULL);
			settled = true;
		} else if (reclaims) {
			/* Once for the caller's own cache, and once for the others. */
			reclaims = hbk_try_caches(ctx, size, request->own_cache, &cached) ?
				   reclaims - 1 : 0;
		} else if (!grow_error && hbk_pool_growth(ctx->pool) >= size) {
			grow_error = hbk_grow_for(ctx);
		} else if (hbk_worth_dropping(ctx, &request->shape, cached, &searched) &&
			   hbk_try_drop(ctx, size, cached)) {
			reclaims = cached && cached >= hbk_shortage_of(ctx->client, size).missing;
		} else {
			/* It may have been served while the lock was dropped. */
			if (!hbk_attempt(ctx->pool, request))
				request->result = grow_error ?: -ENOSPC;
			return;
		}
	}
}

/* Sleeps once. Returns 0 to try again. */
static int hbk_await_space_once(struct hbk_context *ctx, struct hbk_request *request,
				struct hbk_gate_timer *timer)
{
	u64 until = ctx->deadline;
	int ret;

	hbk_waiters_pass_on(ctx->pool, request);
	if (hbk_gate_admits(ctx->pool, request))
		hbk_watch_caches(ctx, request->shape.size, request->own_cache);
	if (request == hbk_first_waiter(ctx->pool))
		until = min(until, hbk_gate_update(ctx, timer, &request->shape));

	/* A wake-up came while the lock was dropped. Others still get their turn. */
	if (request->waiter.woken)
		until = 1;
	ret = hbk_wait_for_bytes(ctx, request->shape.size, &request->waiter.waitq, 0, until);
	if (ret != -ETIMEDOUT)
		return ret;
	if (fatal_signal_pending(current))
		return -ERESTARTSYS;
	return hbk_now() < ctx->deadline ? 0 : -ETIMEDOUT;
}

static void hbk_await_space(struct hbk_context *ctx, struct hbk_request *request)
{
	struct hbk_gate_timer timer = {};
	int ret;

	hbk_waitq_init(&request->waiter.waitq);
	hbk_waiters_add(ctx->pool, request);
	do {
		request->waiter.woken = false;
		hbk_make_room(ctx, request);
		if (request->result != -ENOSPC)
			break;
		ret = hbk_await_space_once(ctx, request, &timer);
		if (ret && request->result == -ENOSPC)
			request->result = ret;
	} while (request->result == -ENOSPC);

	if (hbk_is_waiting(request))
		hbk_waiters_del(ctx->pool, request);
}

static int hbk_alloc(struct hbk_context *ctx, struct hbk_request *request)
{
	int ret;

	do {
		if (!hbk_account_has_room(ctx->client->account, request->shape.size)) {
			ret = hbk_await_quota(ctx, request->shape.size, request->own_cache);
			if (ret)
				return ret;
		}

		request->result = -ENOSPC;
		if (!ctx->deadline)
			hbk_make_room(ctx, request);
		else if (!hbk_attempt(ctx->pool, request) || request->result == -ENOSPC)
			hbk_await_space(ctx, request);
	} while (request->result == -EDQUOT || request->result == -EAGAIN);
	return request->result;
}

int hbk_op_alloc(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hbk_request request = { .client = ctx->client, .own_cache = op->id };
	struct list_head *watch = &ctx->client->events.space_link;
	struct hbk_cache *own = hbk_cache_find(ctx->client, op->id);
	int ret;

	if (op->id && !own)
		return -EBADF;
	if (own)
		hbk_cache_catch_up(own);
	ret = hbk_heap_shape(&ctx->pool->heap, op->len, op->value, op->index, &request.shape);
	if (ret)
		return ret;

	INIT_LIST_HEAD(&request.waiter.link);
	ret = hbk_alloc(ctx, &request);
	if (!ret) {
		op->offset = request.offset;
		op->len = request.shape.size;
	} else if ((op->flags & HBUF_OPF_NOTIFY) && (ret == -ENOSPC || ret == -EDQUOT)) {
		ctx->client->wanted = request.shape.size;
		list_move_tail(watch, &ctx->pool->space.watchers);
		hbk_settle_all(ctx, NULL);
		hbk_watch_caches(ctx, request.shape.size, op->id);
	}
	return ret;
}

/* The client's reference, if it is the buffer's only one; or an ERR_PTR(). */
static struct hbk_ref *hbk_only_ref(struct hbk_client *client, u64 handle)
{
	struct hbk_ref *ref = hbk_ref_find(client, handle);

	if (!IS_ERR(ref) && hbk_buf_is_import(ref->buf))
		return ERR_PTR(-EMEDIUMTYPE);
	if (IS_ERR(ref) || (ref->buf->refs == 1 && ref->count == 1))
		return ref;
	hbk_ref_rearm(ref);
	return ERR_PTR(-EBUSY);
}

int hbk_op_take(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hbk_account *account = ctx->client->account;
	struct hbk_ref *ref;
	struct hbk_buf *buf;

	for (;;) {
		ref = hbk_only_ref(ctx->client, op->handle);
		if (IS_ERR(ref))
			return PTR_ERR(ref);
		buf = ref->buf;
		/* Once it is ours, a shortage of our quota would not find its lane. */
		if (buf->pins && buf->account != account && hbk_settle_all(ctx, buf->account))
			continue;
		if (buf->account == account || hbk_account_has_room(account, hbk_buf_size(buf)))
			break;
		if (!hbk_make_quota(ctx, hbk_buf_size(buf), 0))
			return -EDQUOT;
	}

	hbk_ref_end(ctx->pool, ref);
	hbk_buf_unpublish(ctx, buf);
	hbk_make_private(ctx->client, buf);
	op->offset = hbk_buf_offset(buf);
	op->len = hbk_buf_size(buf);
	op->index = buf->type;
	op->value = !!buf->pins;
	return 0;
}

int hbk_set_quota(struct hbk_context *ctx, u64 quota)
{
	struct hbk_account *account = ctx->client->account;
	u64 ceiling = ctx->pool->config.quota;

	if (ceiling && quota > ceiling)
		return -EDQUOT;
	account->quota = quota ?: ceiling;
	hbk_settle_all(ctx, account);
	/* Or cached buffers would go on being handed out above a lower quota. */
	hbk_caches_reclaim(ctx, ctx->client, 0, 0);
	hbk_wake_all(&account->waiters);
	hbk_space_freed(ctx->pool);
	return 0;
}
