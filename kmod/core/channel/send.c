// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What a sending end can do: send, flush, and wait for receivers. */
#include "core/base/trace.h"
#include "core/channel/lane.h"
#include "core/channel/outgoing.h"
#include "core/channel/transfer.h"

/*
 * As with a pipe, once there have been receivers. A named queue stands in for its own,
 * unless it is a read-only client's that was never allowed to hold the sender up.
 */
static inline bool hbk_receivers_gone(const struct hbk_end *end)
{
	const struct hbk_channel *channel = end->channel;
	struct hbk_queue *queue;

	if (likely(channel->receivers) || channel->receivers_seen == end->receivers_before ||
	    (end->flags & HBUF_END_STAY))
		return false;
	list_for_each_entry(queue, &channel->queues, link)
		if (queue->kind == HBUF_KIND_NAMED && (queue->by_writer || queue->blocks))
			return false;
	return true;
}

/* Without a key file no receiver can come back, so a wait on this queue would never end. */
static bool hbk_queue_unreachable(const struct hbk_queue *queue)
{
	return queue->channel->pool->channels.key_removed && !queue->receivers;
}

static __always_inline int __hbk_sender_poll(struct hbk_end *end)
{
	struct hbk_queue *queue;
	int ret = HBK_READY;

	if (unlikely(hbk_receivers_gone(end)))
		return -EPIPE;
	list_for_each_entry(queue, &end->channel->queues, link) {
		if (!queue->blocks || queue->count < queue->depth)
			continue;
		if (hbk_queue_unreachable(queue))
			return -EIDRM;
		ret = -EAGAIN;
	}
	return ret;
}

int hbk_sender_poll(struct hbk_end *end)
{
	return __hbk_sender_poll(end);
}

static int hbk_enqueue(struct hbk_context *ctx, struct hbk_end *end, struct hbk_buf *buf,
		       struct hbk_ref *ref, struct hbuf_op *op)
{
	struct hbk_channel *channel = end->channel;
	struct hbk_queue *queue;
	struct hbk_ref queued __uninitialized;
	int ret;

	/* The subscribers', the shared queue and the history. */
	ret = hbk_message_share(ctx, op, buf, ref, hbk_nr_subscribed(channel) + 2);
	if (ret)
		return ret;

	end->last_seq = ++channel->seq;
	hbk_message_stamp(&queued, channel, op, buf);
	trace_hbuf_send(ctx->client, channel, op->offset, op->len, op->value);
	list_for_each_entry(queue, &channel->queues, link)
		hbk_queue_push(ctx, queue, &queued);
	hbk_message_sent(ctx, op, buf, ref);
	return 0;
}

/*
 * For a fast channel. Returns -EINPROGRESS if the caller must turn to the lane or have it
 * settled, -EAGAIN if the lane has no room, and 0 if there is none.
 */
static int hbk_send_in_lane(struct hbk_context *ctx, struct hbk_end *end, const struct hbuf_op *op)
{
	bool uses_lanes = !op->handle && (op->flags & ~HBUF_OPF_NOWAIT) == HBUF_OPF_LANE;
	struct hbk_lane *lane = end->channel->lane;

	if (!lane)
		return uses_lanes && hbk_lane_try_start(ctx, end) ? -EINPROGRESS : 0;
	return !uses_lanes || !lane->parties[0].joined || hbk_lane_has_room(lane) ? -EINPROGRESS :
										    -EAGAIN;
}

/* Returns -EAGAIN if a queue has no room. */
static int hbk_try_send(struct hbk_context *ctx, struct hbk_end *end, struct hbuf_op *op)
{
	struct hbk_ref *ref;
	struct hbk_buf *buf;
	int ret;

	if (unlikely(hbk_is_fast(end->channel))) {
		ret = hbk_send_in_lane(ctx, end, op);
		if (ret)
			return ret;
	}
	buf = hbk_message_buf(ctx->client, op, &ref);
	if (IS_ERR(buf))
		return PTR_ERR(buf);
	ret = __hbk_sender_poll(end);
	return ret < 0 ? ret : hbk_enqueue(ctx, end, buf, ref, op);
}

/* For a thread that may have been woken to use some room, and will not. */
static void hbk_pass_room_on(struct hbk_client *client, u32 id)
{
	struct hbk_end *end = hbk_end_find(client, id, HBUF_END_SEND);

	if (!IS_ERR(end) && hbk_sender_poll(end) == HBK_READY)
		hbk_wake_one(&end->channel->room);
}

/* On success, sets the handle. On failure the sender still has the buffer. */
int hbk_op_send(struct hbk_context *ctx, struct hbuf_op *op)
{
	bool waited = false;
	int ret;

	do {
		struct hbk_end *end = hbk_end_find(ctx->client, op->id, HBUF_END_SEND);

		ret = IS_ERR(end) ? PTR_ERR(end) : hbk_try_send(ctx, end, op);
		if (ret != -EAGAIN)
			break;
		waited = true;
		ret = hbk_wait(ctx, &end->waits, &end->channel->room, 0, ctx->deadline);
	} while (!ret);

	if (ret && waited)
		hbk_pass_room_on(ctx->client, op->id);
	return ret;
}

/* The same, for a message that was written to an end's descriptor. */
int hbk_send(struct hbk_context *ctx, u32 id, struct hbuf_message *message)
{
	struct hbuf_op op = {
		.flags = message->flags,
		.id = id,
		.handle = message->handle,
		.offset = message->offset,
		.len = message->len,
		.value = message->tag,
	};
	int ret;

	if ((message->flags & ~HBK_SEND_KEEPS) || message->reserved)
		return -EINVAL;
	ret = hbk_op_send(ctx, &op);
	message->handle = op.handle;
	return ret;
}

/*
 * The first queue that still has one of the end's messages; NULL if there is none, or an
 * ERR_PTR() if it never will pass them on. One that may not stall a send does not count.
 */
static struct hbk_queue *hbk_unflushed_queue(const struct hbk_end *end)
{
	struct hbk_queue *queue, *first = NULL;

	list_for_each_entry(queue, &end->channel->queues, link) {
		if (!queue->blocks || hbk_queue_passed(queue) >= end->last_seq)
			continue;
		if (hbk_receivers_gone(end))
			return ERR_PTR(-EPIPE);
		if (hbk_queue_unreachable(queue))
			return ERR_PTR(-EIDRM);
		first = first ?: queue;
	}
	return first || !end->channel->lane ? first : hbk_lane_unflushed(end->channel->lane);
}

int hbk_op_flush(struct hbk_context *ctx, struct hbuf_op *op)
{
	int ret;

	do {
		struct hbk_end *end = hbk_end_find(ctx->client, op->id, HBUF_END_SEND);
		struct hbk_queue *queue = IS_ERR(end) ? ERR_CAST(end) : hbk_unflushed_queue(end);

		if (IS_ERR_OR_NULL(queue))
			return PTR_ERR_OR_ZERO(queue);
		ret = hbk_wait(ctx, &end->waits, &queue->flushers, end->last_seq, ctx->deadline);
	} while (!ret);
	return ret;
}

int hbk_op_receivers(struct hbk_context *ctx, struct hbuf_op *op)
{
	int ret;

	do {
		struct hbk_end *end = hbk_end_find(ctx->client, op->id, HBUF_END_SEND);

		if (IS_ERR(end))
			return PTR_ERR(end);
		if (op->len ? end->channel->receivers >= op->len : !end->channel->receivers)
			return 0;
		if (op->len && ctx->pool->channels.key_removed)
			return -EIDRM;
		/* A receiver that comes wakes those whose counts it reaches. */
		ret = hbk_wait(ctx, &end->waits, &end->channel->receivers_changed,
			       op->len ?: U64_MAX, ctx->deadline);
	} while (!ret);
	return ret;
}
