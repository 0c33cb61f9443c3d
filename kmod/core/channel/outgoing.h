/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The steps, in order, by which a send, a call or a reply takes a buffer from its client. */
#ifndef HBK_OUTGOING_H
#define HBK_OUTGOING_H

#include "core/channel/consumer.h"

#define HBK_SEND_KEEPS	(HBUF_OPF_KEEP | HBUF_OPF_LEND)

/* The buffer that @op sends; and in *@ref, for a published one, the sender's reference. */
static __always_inline struct hbk_buf *
hbk_message_buf(struct hbk_client *client, const struct hbuf_op *op, struct hbk_ref **ref)
{
	struct hbk_buf *buf;
	u64 start;
	u32 len;

	if (!op->handle) {
		*ref = NULL;
		buf = hbk_find_private(client, op->offset);
		return !IS_ERR(buf) && op->len > hbk_buf_size(buf) ? ERR_PTR(-EMSGSIZE) : buf;
	}

	*ref = hbk_ref_find(client, op->handle);
	if (IS_ERR(*ref))
		return ERR_CAST(*ref);
	buf = (*ref)->buf;
	start = op->offset - hbk_buf_offset(buf);
	len = hbk_buf_len(client->pool, buf);
	if (start > len || op->len > len - start)
		return ERR_PTR(-EMSGSIZE);
	return buf->refs < HBK_MAX_REFS ? buf : ERR_PTR(-EMLINK);
}

/*
 * The last step that can fail. Publishes @buf if need be, takes a count in buf->refs, and
 * has references in stock for @queues and for the sender.
 */
static __always_inline int hbk_message_share(struct hbk_context *ctx, struct hbuf_op *op,
					     struct hbk_buf *buf, struct hbk_ref *ref, u32 queues)
{
	int ret = hbk_check_budget(ctx->pool, ctx->client->writable) ?:
		  hbk_stock_reserve(&ctx->pool->published.spare_refs, queues + 1);

	if (!ret && !ref)
		ret = hbk_buf_publish(ctx->client, buf, op->len);
	if (ret)
		return ret;
	if (ref)
		hbk_buf_get(ctx->pool, buf);
	op->handle = buf->handle;
	return 0;
}

/* Fills in what hbk_queue_push() copies, for the channel's last message. */
static __always_inline void hbk_message_stamp(struct hbk_ref *queued, struct hbk_channel *channel,
					      const struct hbuf_op *op, struct hbk_buf *buf)
{
	queued->buf = buf;
	queued->tag = op->value;
	queued->seq = channel->seq;
	queued->start = op->offset - hbk_buf_offset(buf);
	queued->len = op->len;
	queued->queued_ms = hbk_clock_ms();
	hbk_note_progress(channel, queued->queued_ms);
}

/* Leaves the sender what it asked to keep. The end of our count may raise a lender's event. */
static __always_inline void hbk_message_sent(struct hbk_context *ctx, const struct hbuf_op *op,
					     struct hbk_buf *buf, struct hbk_ref *ref)
{
	if (op->flags & HBK_SEND_KEEPS) {
		ref = ref ?: hbk_ref_get(ctx->client, buf);
		if (op->flags & HBUF_OPF_LEND)
			hbk_ref_lend(ref);
	} else if (ref) {
		hbk_ref_put(ctx, ref);
	}
	hbk_buf_put(ctx, buf);
}

#endif
