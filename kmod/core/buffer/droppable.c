// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "core/buffer/droppable.h"

static_assert(HBUF_MAX_SEGMENT_SIZE == 1U << (HBUF_GRAIN_SHIFT + HBK_DROP_CLASSES - 1));

static void hbk_droppable_link(struct hbk_droppable *droppable, struct list_head *link, u32 size)
{
	list_add_tail(link, &droppable->by_size[fls(size) - 1 - HBUF_GRAIN_SHIFT]);
	droppable->bytes += size;
}

void hbk_droppable_add(struct hbk_pool *pool, struct hbk_buf *buf)
{
	struct hbk_published *published = hbk_published_of(pool, buf->handle);

	hbk_droppable_link(&pool->published.droppable, &published->in_pool, hbk_buf_size(buf));
	hbk_droppable_link(&buf->account->droppable, &published->in_account, hbk_buf_size(buf));
	hbk_wake_one(&buf->account->waiters);
	hbk_space_freed(pool);
}

void hbk_droppable_del(struct hbk_pool *pool, struct hbk_buf *buf)
{
	struct hbk_published *published = hbk_published_of(pool, buf->handle);

	list_del(&published->in_pool);
	list_del(&published->in_account);
	pool->published.droppable.bytes -= hbk_buf_size(buf);
	buf->account->droppable.bytes -= hbk_buf_size(buf);
}

void hbk_buf_unpin(struct hbk_pool *pool, struct hbk_buf *buf)
{
	if (--buf->pins)
		return;
	if (buf->state == HBK_BUF_PINNED)
		hbk_free(pool, buf);
	else if (buf->state == HBK_BUF_PUBLISHED && buf->refs && hbk_buf_droppable(buf))
		hbk_droppable_add(pool, buf);
}

/* @message waits in @queue. */
void hbk_ref_allow_drop(struct hbk_pool *pool, struct hbk_ref *message, struct hbk_queue *queue)
{
	struct hbk_buf *buf = message->buf;

	if (message->droppable)
		return;
	message->droppable = true;
	message->queue = queue;
	hlist_add_head(&message->drop_link, &hbk_published_of(pool, buf->handle)->droppable_refs);
	buf->droppable_refs++;
	if (hbk_buf_droppable(buf))
		hbk_droppable_add(pool, buf);
}

void hbk_ref_forbid_drop(struct hbk_pool *pool, struct hbk_ref *message)
{
	struct hbk_buf *buf = message->buf;

	if (!message->droppable)
		return;
	if (hbk_buf_droppable(buf))
		hbk_droppable_del(pool, buf);
	buf->droppable_refs--;
	hlist_del(&message->drop_link);
	message->droppable = false;
}

/*
 * Ends one of several messages of a droppable buffer, with its count in buf->refs. The buffer
 * keeps its place in line, so that its other messages are the next to go.
 */
void hbk_droppable_put_spare(struct hbk_ref *message)
{
	hlist_del(&message->drop_link);
	message->droppable = false;
	message->buf->droppable_refs--;
	message->buf->refs--;
}

/*
 * A message of the oldest among the largest droppable buffers, which loses the fewest
 * messages; of the pool, or @only of one account. There must be one.
 */
struct hbk_ref *hbk_next_to_drop(struct hbk_pool *pool, struct hbk_account *only)
{
	struct hbk_droppable *droppable = only ? &only->droppable : &pool->published.droppable;
	struct list_head *list = &droppable->by_size[HBK_DROP_CLASSES - 1];
	struct hbk_published *published;

	while (list_empty(list))
		list--;
	if (only)
		published = list_first_entry(list, struct hbk_published, in_account);
	else
		published = list_first_entry(list, struct hbk_published, in_pool);
	return hlist_entry(published->droppable_refs.first, struct hbk_ref, drop_link);
}
