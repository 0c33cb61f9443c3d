// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What a receiving end can do. */
#include "core/buffer/copyout.h"
#include "core/channel/lane.h"
#include "core/channel/transfer.h"

/* Messages copied to an iov_iter at a time, from the stack. */
#define HBK_STAGED	8

int hbk_receiver_poll(struct hbk_end *end)
{
	struct hbk_channel *channel = end->channel;
	bool crash = (end->flags & HBUF_END_CRASHES) && channel->stream_crashed;

	if (end->consumer->queue->count)
		return HBK_READY;
	if (!hbk_no_more_messages(channel) || !hbk_consumer_finished(end->consumer))
		return -EAGAIN;

	if (hbk_stream_over(channel) && !(end->flags & HBUF_END_STAY)) {
		channel->end_seen = true;
		return crash ? -ECONNRESET : 0;
	}
	if (crash && end->crashes_reported != channel->crashed_senders)
		return -ECONNRESET;
	return channel->pool->channels.key_removed ? -EIDRM : -EAGAIN;
}

/* For a thread that may have been woken to take a message, and will not. */
static void hbk_pass_message_on(struct hbk_client *client, u32 id)
{
	struct hbk_end *end = hbk_end_find(client, id, HBUF_END_RECV);
	struct hbk_queue *queue = IS_ERR(end) ? NULL : end->consumer->queue;

	if (queue && (queue->count || (queue->party && hbk_lane_has_message(queue->party))))
		hbk_wake_one(&queue->readable);
}

/* How many of the queue's messages, up to @most, the consumer's limits let it have. */
static u32 hbk_deliverable(const struct hbk_consumer *consumer, u32 most)
{
	struct hbk_queue *queue = consumer->queue;
	u32 max_held = queue->channel->config.max_held, count = 0;
	struct hbk_ref *ref;
	u64 bytes = 0;

	most = min_t(u64, most, queue->count);
	if (max_held)
		most = min_t(u64, most, max_held - min_t(u64, max_held, consumer->held));
	if (likely(hbk_may_refer(consumer->client, queue->bytes)))
		return most;

	list_for_each_entry(ref, &queue->messages, link) {
		bytes += hbk_buf_weight(ref->buf);
		if (count == most || !hbk_may_refer(consumer->client, bytes))
			break;
		count++;
	}
	return count;
}

static inline struct hbuf_message hbk_message_of(const struct hbk_ref *ref)
{
	return (struct hbuf_message){
		.handle = ref->buf->handle,
		.offset = hbk_buf_offset(ref->buf) + ref->start,
		.tag = ref->tag,
		.seq = ref->seq,
		.len = ref->len,
		.redeliveries = ref->redeliveries,
	};
}

/* These two copy out up to @count of the queue's first messages, and return how many arrived. */
static u32 hbk_copy_to_iter(struct hbk_queue *queue, struct iov_iter *to, u32 count)
{
	struct hbk_ref *ref = hbk_queue_first(queue);
	struct hbuf_message staged[HBK_STAGED];

	count = min_t(u32, count, HBK_STAGED);
	for (u32 i = 0; i < count; i++, ref = list_next_entry(ref, link))
		staged[i] = hbk_message_of(ref);
	return hbk_copy_out(to, staged, sizeof(*staged), count);
}

static u32 hbk_copy_to_array(struct hbk_queue *queue, struct hbuf_message __user *to, u32 count)
{
	struct hbk_ref *ref = hbk_queue_first(queue);
	u32 done = 0;

	pagefault_disable();
	if (!hbk_user_begin(to, count * sizeof(*to)))
		goto out;
	for (; done < count; done++, to++, ref = list_next_entry(ref, link)) {
		struct hbuf_message message = hbk_message_of(ref);

		unsafe_put_user(message.offset, &to->offset, end);
		unsafe_put_user(message.tag, &to->tag, end);
		unsafe_put_user(message.seq, &to->seq, end);
		unsafe_put_user(message.len, &to->len, end);
		unsafe_put_user(message.redeliveries, &to->redeliveries, end);
		unsafe_put_user(message.flags, &to->flags, end);
		unsafe_put_user(message.reserved, &to->reserved, end);
		/* Last, or a fault could leave a handle that the caller goes on to put. */
		unsafe_put_user(message.handle, &to->handle, end);
	}
end:
	user_access_end();
out:
	pagefault_enable();
	return done;
}

static int hbk_fault_in_message(struct hbk_pool *pool, struct hbuf_message __user *to)
{
	struct iov_iter iter;

	iov_iter_ubuf(&iter, ITER_DEST, to, sizeof(*to));
	return hbk_fault_in(pool, &iter, sizeof(*to));
}

/* For a fast channel. Returns whether the caller must turn to the lane, or have it settled. */
static bool hbk_receive_in_lane(struct hbk_end *end, bool uses_lanes)
{
	struct hbk_queue *queue = end->consumer->queue;
	struct hbk_party *party = queue->party;

	end->consumer->avoids_lanes = !uses_lanes;
	if (!party)
		return false;
	return !uses_lanes || (!queue->count && (!party->joined || hbk_lane_has_message(party)));
}

/* Receives up to @most messages, one at least, into @iter or else into @array. */
static int __hbk_receive(struct hbk_context *ctx, u32 id, struct iov_iter *iter,
			 struct hbuf_message __user *array, u32 most, bool uses_lanes)
{
	int done = 0, ret = 0;

	while (ret >= 0 && done < most) {
		struct hbk_end *end = hbk_end_find(ctx->client, id, HBUF_END_RECV);
		struct hbk_queue *queue;
		u32 count;

		if (IS_ERR(end))
			return done ?: PTR_ERR(end);
		if (unlikely(hbk_is_fast(end->channel)) && hbk_receive_in_lane(end, uses_lanes)) {
			/* A poller may take a short batch to mean that there is no more. */
			if (done)
				hbk_wake_all(&end->consumer->queue->readable);
			return done ?: -EINPROGRESS;
		}
		queue = end->consumer->queue;

		if (unlikely(!queue->count)) {
			if (done)
				return done;
			ret = hbk_receiver_poll(end);
			if (ret == -ECONNRESET)
				end->crashes_reported = end->channel->crashed_senders;
			if (ret != -EAGAIN)
				return ret;
			ret = hbk_wait(ctx, &end->waits, &queue->readable, 0, ctx->deadline);
			continue;
		}

		count = hbk_deliverable(end->consumer, most - done);
		if (unlikely(!count)) {
			ret = -EDQUOT;
			break;
		}
		count = iter ? hbk_copy_to_iter(queue, iter, count) :
			       hbk_copy_to_array(queue, array + done, count);
		if (likely(count)) {
			hbk_deliver(end->consumer, count);
			ctx->steps += count / 8;
			done += count;
			continue;
		}
		/* The fault may take any time. */
		hbk_pass_message_on(ctx->client, id);
		ret = iter ? hbk_fault_in(ctx->pool, iter, sizeof(*array)) :
			     hbk_fault_in_message(ctx->pool, array + done);
	}
	if (ret < 0 && ret != -EAGAIN)
		hbk_pass_message_on(ctx->client, id);
	return done ?: ret;
}

/* Returns the number received, or 0 at the end of the stream. @to has room for one at least. */
int hbk_receive(struct hbk_context *ctx, u32 id, struct iov_iter *to)
{
	u32 most = min_t(size_t, iov_iter_count(to) / sizeof(struct hbuf_message), HBUF_MAX_BATCH);

	return __hbk_receive(ctx, id, to, NULL, most, false);
}

/* Tells a lane's receiver what is left of its older messages, and where to go on. */
static noinline int hbk_received_before_lane(struct hbk_context *ctx, struct hbuf_op *op, int ret)
{
	struct hbk_end *end = hbk_end_find(ctx->client, op->id, HBUF_END_RECV);
	struct hbk_party *party = IS_ERR(end) ? NULL : end->consumer->queue->party;

	if (!party)
		return ret;
	hbk_lane_update_orders(party);
	if (end->desc && ret > 0)
		hbk_lane_notify(party);
	op->index = ret > 0 && (op->flags & HBUF_OPF_LANE);
	return ret;
}

int hbk_op_recv(struct hbk_context *ctx, struct hbuf_op *op)
{
	int ret = hbk_check_array(op, sizeof(struct hbuf_message)) ?:
		  __hbk_receive(ctx, op->id, NULL, u64_to_user_ptr(op->value), op->len,
				op->flags & HBUF_OPF_LANE);

	if (likely(list_empty(&ctx->pool->lanes.running)))
		return ret;
	return hbk_received_before_lane(ctx, op, ret);
}
