// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What a calling end can do, and the reply. */
#include "core/base/trace.h"
#include "core/channel/outgoing.h"
#include "core/channel/transfer.h"

/* The error for a request that would wait in the queue with no one to receive it, or 0. */
static int hbk_check_receivers(const struct hbk_end *end)
{
	if (hbk_shared_queue(end->channel)->receivers)
		return 0;
	if (!(end->flags & HBUF_END_STAY))
		return -EPIPE;
	return end->channel->pool->channels.key_removed ? -EIDRM : 0;
}

/* Only a call that has lasted for 2^31 messages makes a gap in their numbers. */
static void hbk_next_call_seq(struct hbk_channel *channel)
{
	u32 number;

	do {
		number = HBUF_CALL_NUMBER(++channel->seq);
	} while (!number || hbk_call_find(channel, number));
}

int hbk_op_call(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hbk_end *end = hbk_end_find(ctx->client, op->id, HBUF_END_CALL);
	struct hbk_ref *ref, queued;
	struct hbk_queue *queue;
	struct hbk_call *call;
	struct hbk_buf *buf;
	int ret;

	if (IS_ERR(end))
		return PTR_ERR(end);
	buf = hbk_message_buf(ctx->client, op, &ref);
	ret = PTR_ERR_OR_ZERO(buf) ?: hbk_check_receivers(end);
	if (ret)
		return ret;
	if (end->calls.count == HBUF_MAX_CALLS)
		return -EMLINK;
	call = hbk_record_zalloc(&ctx->pool->budget, sizeof(*call));
	ret = PTR_ERR_OR_ZERO(call) ?: hbk_message_share(ctx, op, buf, ref, 1);
	if (ret) {
		hbk_record_free(&ctx->pool->budget, call, sizeof(*call));
		return ret;
	}

	queue = hbk_shared_queue(end->channel);
	hbk_next_call_seq(end->channel);
	hbk_message_stamp(&queued, end->channel, op, buf);
	trace_hbuf_send(ctx->client, end->channel, op->offset, op->len, op->value);
	hbk_queue_push(ctx, queue, &queued);
	call->client = ctx->client;
	hbk_call_begin(call, end, queue, list_last_entry(&queue->messages, struct hbk_ref, link));
	hbk_message_sent(ctx, op, buf, ref);
	return call->number;
}

static bool hbk_call_is_queued(const struct hbk_call *call)
{
	return call->request && !call->request->client;
}

/* A request that has been received stays with its receiver, whose reply will be freed. */
static void hbk_call_cancel(struct hbk_context *ctx, struct hbk_call *call)
{
	struct hbk_ref *queued = hbk_call_is_queued(call) ? call->request : NULL;
	struct hbk_queue *queue = call->queue;

	hbk_call_disown(ctx, call);
	if (queued)
		hbk_queue_withdraw(ctx, queue, queued);
}

static struct hbk_call *hbk_any_call(struct hbk_end *end)
{
	struct hbk_call_set *calls = &end->calls;

	return list_first_entry_or_null(list_empty(&calls->ended) ? &calls->pending : &calls->ended,
					struct hbk_call, link);
}

/* For an end that is to be closed. Returns whether it had a call. */
bool hbk_cancel_one(struct hbk_context *ctx, struct hbk_end *end)
{
	struct hbk_call *call = hbk_any_call(end);

	if (call)
		hbk_call_cancel(ctx, call);
	return call;
}

/* The call with an untrusted @number, or an ERR_PTR(). */
static struct hbk_call *hbk_own_call(struct hbk_end *end, u32 number)
{
	struct hbk_call *call = hbk_call_find(end->channel, number);

	return call && call->end == end ? call : ERR_PTR(-ENOENT);
}

int hbk_op_cancel(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hbk_end *end = hbk_id_find(&ctx->client->ends, op->id);
	struct hbk_call *call;

	/* The end may have failed, and still have a reply to free. */
	if (!end || !(end->flags & HBUF_END_CALL))
		return -EBADF;
	call = hbk_own_call(end, op->index);
	if (IS_ERR(call))
		return PTR_ERR(call);
	hbk_call_cancel(ctx, call);
	return 0;
}

/*
 * The last receiver to leave does not fail the calls in the queue, of which there may be
 * any number. Each caller finds that out for itself, unless another receiver comes first.
 */
static bool hbk_call_is_over(const struct hbk_call *call)
{
	return !call->request || (hbk_call_is_queued(call) && hbk_check_receivers(call->end));
}

static struct hbk_call *hbk_first_over(struct hbk_end *end)
{
	struct hbk_call *call;

	if (!list_empty(&end->calls.ended))
		return list_first_entry(&end->calls.ended, struct hbk_call, link);
	if (hbk_check_receivers(end))
		list_for_each_entry(call, &end->calls.pending, link)
			if (hbk_call_is_queued(call))
				return call;
	return NULL;
}

int hbk_caller_poll(struct hbk_end *end)
{
	return hbk_first_over(end) ? HBK_READY : -EAGAIN;
}

/* @failure is that of the call's end, or 0. */
static int hbk_collect(struct hbk_context *ctx, struct hbk_call *call, struct hbuf_op *op,
		       int failure)
{
	int ret = call->result;

	if (call->request) {
		ret = failure ?:
		      call->request->redeliveries ? -EOWNERDEAD : hbk_check_receivers(call->end);
	} else if (call->reply) {
		struct hbk_ref *ref;

		/* The reference will take the reply's place in the quota. */
		ctx->pool->published.read_only_bytes -= hbk_reply_charge(call);
		ref = hbk_ref_get(ctx->client, call->reply);
		ctx->pool->published.read_only_bytes += hbk_reply_charge(call);
		if (IS_ERR(ref))
			return PTR_ERR(ref);
		op->handle = call->reply->handle;
		op->offset = hbk_buf_offset(call->reply) + call->start;
		op->len = call->len;
		op->value = call->tag;
	}
	op->index = call->number;
	hbk_call_cancel(ctx, call);
	return ret;
}

/* An end that has failed still has its calls. Those with no reply yet share its @failure. */
static int hbk_collect_after(struct hbk_context *ctx, struct hbuf_op *op, u32 number, int failure)
{
	struct hbk_end *end = hbk_id_find(&ctx->client->ends, op->id);
	struct hbk_call *call = number ? hbk_own_call(end, number) : hbk_any_call(end);

	return IS_ERR_OR_NULL(call) ? failure : hbk_collect(ctx, call, op, failure);
}

int hbk_op_answer(struct hbk_context *ctx, struct hbuf_op *op)
{
	u32 number = op->index;
	int ret;

	op->index = 0;
	do {
		struct hbk_end *end = hbk_end_find(ctx->client, op->id, HBUF_END_CALL);
		struct hbk_call *call;

		if (end == ERR_PTR(-EBADF))
			return -EBADF;
		if (IS_ERR(end))
			return hbk_collect_after(ctx, op, number, PTR_ERR(end));
		call = number ? hbk_own_call(end, number) : hbk_first_over(end);
		if (IS_ERR(call))
			return PTR_ERR(call);
		if (call && hbk_call_is_over(call))
			return hbk_collect(ctx, call, op, 0);
		ret = hbk_wait(ctx, &end->waits, hbk_end_waitq(end), U64_MAX, ctx->deadline);
	} while (!ret);
	return ret;
}

int hbk_op_reply(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hbk_end *end = hbk_end_find(ctx->client, op->id, HBUF_END_RECV);
	struct hbk_ref *request, *ref;
	struct hbk_call *call;
	struct hbk_buf *buf;
	int ret;

	if (IS_ERR(end))
		return PTR_ERR(end);
	call = hbk_call_find(end->channel, op->index);
	request = call ? call->request : NULL;
	if (!request || request->consumer != end->consumer)
		return -EDESTADDRREQ;
	buf = hbk_message_buf(ctx->client, op, &ref);
	ret = PTR_ERR_OR_ZERO(buf) ?: hbk_message_share(ctx, op, buf, ref, 0);
	if (ret)
		return ret;

	if (call->end && hbk_may_refer(call->client, hbk_buf_weight(buf))) {
		hbk_buf_get(ctx->pool, buf);
		call->reply = buf;
		call->tag = op->value;
		call->start = op->offset - hbk_buf_offset(buf);
		call->len = op->len;
		ctx->pool->published.read_only_bytes += hbk_reply_charge(call);
	}
	hbk_call_end(call, call->reply ? 0 : -EDQUOT);
	request->answered = true;
	if (buf == request->buf)
		ref = request;
	else
		hbk_ref_drop(ctx, request);
	hbk_message_sent(ctx, op, buf, ref);
	return 0;
}
