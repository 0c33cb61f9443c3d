// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "core/buffer/droppable.h"

static_assert(HBUF_MAX_SEGMENT_SIZE == 1U << (HBUF_GRAIN_SHIFT + HBK_DROP_CLASSES - 1));

static void hbk_droppable_link(struct hbk_droppable *droppable, struct list_head *link, u32 size)
{
	list_add_tail(link, &droppable->by_size[fls(size) - 1 - HBUF_GRAIN_SHIFT]);
	droppable->bytes += size;
}

static void __hbk_droppable_add(struct hbk_pool *pool, struct hbk_buf *buf)
{
	struct hbk_published *published = hbk_published_of(pool, buf->handle);

	if (buf->pins)
		return;
	hbk_droppable_link(&pool->published.droppable, &published->in_pool, hbk_buf_size(buf));
	hbk_droppable_link(&buf->account->droppable, &published->in_account, hbk_buf_size(buf));
	hbk_wake_one(&buf->account->waiters);
	hbk_space_freed(pool);
}

static void __hbk_droppable_del(struct hbk_pool *pool, struct hbk_buf *buf)
{
	struct hbk_published *published = hbk_published_of(pool, buf->handle);

	if (buf->pins)
		return;
	list_del(&published->in_pool);
	list_del(&published->in_account);
	pool->published.droppable.bytes -= hbk_buf_size(buf);
	buf->account->droppable.bytes -= hbk_buf_size(buf);
}

/* These two return whether the reference's buffer has become droppable, or ceased to be. */
static bool hbk_ref_mark(struct hbk_pool *pool, struct hbk_ref *ref, struct hbk_queue *queue)
{
	struct hbk_buf *buf = ref->buf;

	if (ref->droppable)
		return false;
	ref->droppable = true;
	ref->queue = queue;
	hlist_add_head(&ref->drop_link, &hbk_published_of(pool, buf->handle)->droppable_refs);
	buf->droppable_refs++;
	return hbk_buf_droppable(buf);
}

static bool hbk_ref_unmark(struct hbk_ref *ref)
{
	bool was_droppable = hbk_buf_droppable(ref->buf);

	if (!ref->droppable)
		return false;
	ref->buf->droppable_refs--;
	hlist_del(&ref->drop_link);
	ref->droppable = false;
	return was_droppable;
}

/* Has the attachments in @todo follow their carrier. No buffer changes twice in one walk. */
static void hbk_droppable_spread(struct hbk_pool *pool, struct hbk_attached *todo, bool droppable)
{
	struct hbk_attached *attached;
	struct hbk_ref *ref;

	for (todo->next = NULL; (attached = todo);) {
		todo = attached->next;
		list_for_each_entry(ref, &attached->refs, link) {
			if (droppable && hbk_ref_mark(pool, ref, NULL))
				__hbk_droppable_add(pool, ref->buf);
			else if (!droppable && hbk_ref_unmark(ref))
				__hbk_droppable_del(pool, ref->buf);
			else
				continue;
			if (ref->buf->attached) {
				ref->buf->attached->next = todo;
				todo = ref->buf->attached;
			}
		}
	}
}

void hbk_droppable_add(struct hbk_pool *pool, struct hbk_buf *buf)
{
	__hbk_droppable_add(pool, buf);
	if (buf->attached)
		hbk_droppable_spread(pool, buf->attached, true);
}

void hbk_droppable_del(struct hbk_pool *pool, struct hbk_buf *buf)
{
	__hbk_droppable_del(pool, buf);
	if (buf->attached)
		hbk_droppable_spread(pool, buf->attached, false);
}

void hbk_buf_unpin(struct hbk_pool *pool, struct hbk_buf *buf)
{
	if (--buf->pins)
		return;
	if (buf->state == HBK_BUF_PINNED)
		hbk_free(pool, buf);
	else if (buf->state == HBK_BUF_PUBLISHED && buf->refs && hbk_buf_droppable(buf))
		__hbk_droppable_add(pool, buf);
}

/* @message waits in @queue. */
void hbk_ref_allow_drop(struct hbk_pool *pool, struct hbk_ref *message, struct hbk_queue *queue)
{
	if (hbk_ref_mark(pool, message, queue))
		hbk_droppable_add(pool, message->buf);
}

void hbk_ref_forbid_drop(struct hbk_pool *pool, struct hbk_ref *message)
{
	if (hbk_ref_unmark(message))
		hbk_droppable_del(pool, message->buf);
}

/*
 * Drops the count that a queued message or an attachment has in buf->refs. A listed buffer
 * keeps its place in line, as do its attachments, so that what else keeps them goes next.
 */
void hbk_ref_discard(struct hbk_context *ctx, struct hbk_ref *ref)
{
	struct hbk_buf *buf = ref->buf;
	bool was_droppable = hbk_ref_unmark(ref);

	if (was_droppable && buf->refs > 1) {
		buf->refs--;
		return;
	}
	if (was_droppable)
		__hbk_droppable_del(ctx->pool, buf);
	hbk_buf_put(ctx, buf);
}

/*
 * The oldest among the largest droppable buffers, which loses the fewest messages; of the
 * pool, or @only of one account. There must be one.
 */
struct hbk_buf *hbk_next_to_free(struct hbk_pool *pool, struct hbk_account *only)
{
	struct hbk_droppable *droppable = only ? &only->droppable : &pool->published.droppable;
	struct list_head *list = &droppable->by_size[HBK_DROP_CLASSES - 1];

	while (list_empty(list))
		list--;
	if (only)
		return list_first_entry(list, struct hbk_published, in_account)->buf;
	return list_first_entry(list, struct hbk_published, in_pool)->buf;
}

/* One of the messages that keep a listed buffer. No buffer may be in a context's @released. */
struct hbk_ref *hbk_message_keeping(struct hbk_pool *pool, struct hbk_buf *buf)
{
	for (;;) {
		struct hlist_head *refs = &hbk_published_of(pool, buf->handle)->droppable_refs;
		struct hbk_ref *ref = hlist_entry(refs->first, struct hbk_ref, drop_link);

		if (ref->queue)
			return ref;
		buf = ref->carrier;
	}
}
