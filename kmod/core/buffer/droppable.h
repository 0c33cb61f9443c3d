/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Messages in history, and in queues that drop, give way to a shortage of memory. Dropping
 * one is only of use if that frees its buffer, so such buffers are kept on lists. The
 * attachments of a droppable buffer are droppable too, and may bring their own buffers there.
 */
#ifndef HBK_DROPPABLE_H
#define HBK_DROPPABLE_H

#include "core/buffer/ref.h"

/* For a published buffer. It gains no first pin while this holds. */
static inline bool hbk_buf_droppable(const struct hbk_buf *buf)
{
	return buf->refs == buf->droppable_refs;
}

/* Whether it is on the lists. A pin keeps its memory, though not its attachments. */
static inline bool hbk_buf_gives_way(const struct hbk_buf *buf)
{
	return hbk_buf_droppable(buf) && !buf->pins;
}

void hbk_droppable_add(struct hbk_pool *pool, struct hbk_buf *buf);
void hbk_droppable_del(struct hbk_pool *pool, struct hbk_buf *buf);
void hbk_buf_unpin(struct hbk_pool *pool, struct hbk_buf *buf);

void hbk_ref_allow_drop(struct hbk_pool *pool, struct hbk_ref *message, struct hbk_queue *queue);
void hbk_ref_forbid_drop(struct hbk_pool *pool, struct hbk_ref *message);
void hbk_ref_discard(struct hbk_context *ctx, struct hbk_ref *ref);
struct hbk_buf *hbk_next_to_free(struct hbk_pool *pool, struct hbk_account *only);
struct hbk_ref *hbk_message_keeping(struct hbk_pool *pool, struct hbk_buf *buf);

#endif
