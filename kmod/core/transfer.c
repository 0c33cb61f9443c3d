// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "alloc.h"
#include "copyout.h"
#include "trace.h"
#include "transfer.h"

/* Messages copied to an iov_iter at a time, from the stack. */
#define HBK_STAGED	8

#define HBK_SEND_KEEPS	(HBUF_OPF_KEEP | HBUF_OPF_LEND)

/*
 * As with a pipe, once there have been receivers. A named queue stands in for its
 * own, unless it is a reader's that was never allowed to hold the sender up.
 */
static __always_inline bool hbk_receivers_gone(const struct hbk_end *end)
{
	const struct hbk_channel *channel = end->channel;
	struct hbk_queue *queue;

	if (likely(channel->receivers) || channel->receivers_seen == end->receivers_before ||
	    (end->flags & HBUF_END_STAY))
		return false;
	list_for_each_entry(queue, &channel->queues, link)
		if (queue->kind == HBK_QUEUE_NAMED && (queue->by_writer || queue->blocks))
			return false;
	return true;
}

/* Without a key file no receiver can come back, so a wait on this queue would never end. */
static bool hbk_queue_deserted(const struct hbk_queue *queue)
{
	return queue->channel->pool->nameless && !queue->receivers;
}

static __always_inline int hbk_sender_poll(struct hbk_end *end)
{
	struct hbk_queue *queue;
	int ret = HBK_READY;

	if (unlikely(hbk_receivers_gone(end)))
		return -EPIPE;
	list_for_each_entry(queue, &end->channel->queues, link) {
		if (!queue->blocks || queue->count < queue->depth)
			continue;
		if (hbk_queue_deserted(queue))
			return -EIDRM;
		ret = -EAGAIN;
	}
	return ret;
}

static int hbk_receiver_poll(struct hbk_end *end)
{
	struct hbk_channel *channel = end->channel;
	bool crash = (end->flags & HBUF_END_CRASHES) && channel->stream_crashed;

	if (end->reader->queue->count)
		return HBK_READY;
	if (!hbk_no_more_messages(channel) || !hbk_reader_finished(end->reader))
		return -EAGAIN;

	if (hbk_stream_over(channel) && !(end->flags & HBUF_END_STAY)) {
		channel->end_seen = true;
		return crash ? -ECONNRESET : 0;
	}
	if (crash && end->crashes_told != channel->crashed_senders)
		return -ECONNRESET;
	return channel->pool->nameless ? -EIDRM : -EAGAIN;
}

int hbk_end_poll(struct hbk_end *end)
{
	return end->reader ? hbk_receiver_poll(end) : hbk_sender_poll(end);
}

struct hbk_waitq *hbk_end_waitq(struct hbk_end *end)
{
	return end->reader ? &end->reader->queue->readable : &end->channel->room;
}

/* For a thread that may have been woken to act, and will not. */
static void hbk_pass_on(struct hbk_client *client, u32 id)
{
	struct hbk_end *end = hbk_end_find(client, id, HBK_END_ANY);

	if (!IS_ERR(end) && hbk_end_poll(end) == HBK_READY)
		hbk_wake_one(hbk_end_waitq(end));
}

/* The buffer that @message sends; and in *@ref, for a published one, the sender's reference. */
static __always_inline struct hbk_buf *
hbk_message_buf(struct hbk_client *client, const struct hbuf_message *message, struct hbk_ref **ref)
{
	struct hbk_buf *buf;
	u64 start;

	if (!message->handle) {
		*ref = NULL;
		buf = hbk_find_private(client, message->offset);
		return !IS_ERR(buf) && message->len > hbk_buf_size(buf) ? ERR_PTR(-EMSGSIZE) : buf;
	}

	*ref = hbk_ref_find(client, message->handle);
	if (IS_ERR(*ref))
		return ERR_CAST(*ref);
	buf = (*ref)->buf;
	start = message->offset - hbk_buf_offset(buf);
	if (start > hbk_buf_size(buf) || start + message->len > hbk_buf_len(client->pool, buf))
		return ERR_PTR(-EMSGSIZE);
	return buf->refs < HBK_MAX_REFS ? buf : ERR_PTR(-EMLINK);
}

static __always_inline int hbk_enqueue(struct hbk_client *client, struct hbk_end *end,
				       struct hbk_buf *buf, struct hbk_ref *ref,
				       struct hbuf_message *message)
{
	struct hbk_channel *channel = end->channel;
	struct hbk_pool *pool = client->pool;
	struct hbk_ref queued = {
		.buf = buf,
		.tag = message->tag,
		.seq = channel->seq + 1,
		.start = message->offset - hbk_buf_offset(buf),
		.len = message->len,
	};
	struct hbk_queue *queue;
	int ret;

	/* One for each subscriber, the shared queue, the history and the sender. */
	ret = hbk_stock_reserve(&pool->refs, hbk_nr_subscribed(channel) + 3);
	if (!ret && !ref)
		ret = hbk_buf_publish(client, buf, message->len);
	if (ret)
		return ret;
	/* Either way we now have a count of our own, whose end may raise the lender's notice. */
	if (ref)
		buf->refs++;

	hbk_pool_disown_losses(pool);
	message->handle = buf->handle;
	end->last_seq = ++channel->seq;
	trace_hbuf_send(client, channel, message->offset, message->len, message->tag);
	list_for_each_entry(queue, &channel->queues, link)
		hbk_queue_push(pool, queue, &queued);

	if (message->flags & HBK_SEND_KEEPS) {
		ref = ref ?: hbk_ref_get(client, buf);
		ref->lent |= !!(message->flags & HBUF_OPF_LEND);
	} else if (ref) {
		hbk_ref_put(pool, ref);
	} else if (likely(buf->refs > 1)) {
		/* Only queues have it, so there is no lender to tell. */
		buf->refs--;
		return 0;
	}
	hbk_buf_put(pool, buf);
	return 0;
}

/* Returns -EAGAIN if a queue has no room. */
static __always_inline int hbk_try_send(struct hbk_client *client, u32 id,
					struct hbuf_message *message)
{
	struct hbk_end *end = hbk_end_find(client, id, HBUF_END_SEND);
	struct hbk_buf *buf;
	struct hbk_ref *ref;
	int ret;

	if (IS_ERR(end))
		return PTR_ERR(end);
	buf = hbk_message_buf(client, message, &ref);
	if (IS_ERR(buf))
		return PTR_ERR(buf);
	ret = hbk_sender_poll(end);
	return ret < 0 ? ret : hbk_enqueue(client, end, buf, ref, message);
}

/* On success, sets the message's handle. On failure the sender still has the buffer. */
int hbk_send(struct hbk_client *client, u32 id, struct hbuf_message *message, u64 deadline)
{
	bool waited = false;
	int ret;

	if ((message->flags & ~HBK_SEND_KEEPS) || message->reserved)
		return -EINVAL;
	while ((ret = hbk_try_send(client, id, message)) == -EAGAIN) {
		struct hbk_end *end = hbk_end_find(client, id, HBUF_END_SEND);

		waited = true;
		ret = hbk_wait(client, &end->waits, &end->channel->room, deadline);
		if (ret)
			break;
	}
	if (ret && waited)
		hbk_pass_on(client, id);
	return ret;
}

/* How many of the queue's messages, up to @most, the reader's limits let it have. */
static __always_inline u32 hbk_deliverable(const struct hbk_reader *reader, u32 most)
{
	struct hbk_queue *queue = reader->queue;
	u32 max_held = queue->channel->config.max_held, count = 0;
	struct hbk_ref *ref;
	u64 bytes = 0;

	most = min_t(u64, most, queue->count);
	if (max_held)
		most = min_t(u64, most, max_held - min_t(u64, max_held, reader->held));
	if (likely(hbk_may_hold(reader->client, queue->bytes)))
		return most;

	list_for_each_entry(ref, &queue->messages, link) {
		bytes += hbk_buf_size(ref->buf);
		if (count == most || !hbk_may_hold(reader->client, bytes))
			break;
		count++;
	}
	return count;
}

static __always_inline struct hbuf_message hbk_message_of(const struct hbk_ref *ref)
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
	struct hbk_ref *ref = list_first_entry(&queue->messages, struct hbk_ref, link);
	struct hbuf_message staged[HBK_STAGED];

	count = min_t(u32, count, HBK_STAGED);
	for (u32 i = 0; i < count; i++, ref = list_next_entry(ref, link))
		staged[i] = hbk_message_of(ref);
	return hbk_copy_out(to, staged, sizeof(*staged), count);
}

static __always_inline u32 hbk_copy_to_array(struct hbk_queue *queue,
					     struct hbuf_message __user *to, u32 count)
{
	struct hbk_ref *ref = list_first_entry(&queue->messages, struct hbk_ref, link);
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

/* Receives up to @most messages, one at least, into @iter or else into @array. */
static __always_inline int __hbk_receive(struct hbk_client *client, u32 id, struct iov_iter *iter,
					 struct hbuf_message __user *array, u32 most, u64 deadline)
{
	int done = 0, ret = 0;

	while (ret >= 0 && done < most) {
		struct hbk_end *end = hbk_end_find(client, id, HBUF_END_RECV);
		struct hbk_queue *queue;
		u32 count;

		if (IS_ERR(end))
			return done ?: PTR_ERR(end);
		queue = end->reader->queue;

		if (unlikely(!queue->count)) {
			if (done)
				return done;
			ret = hbk_receiver_poll(end);
			if (ret == -ECONNRESET)
				end->crashes_told = end->channel->crashed_senders;
			if (ret != -EAGAIN)
				return ret;
			ret = hbk_wait(client, &end->waits, &queue->readable, deadline);
			continue;
		}

		count = hbk_deliverable(end->reader, most - done);
		if (unlikely(!count)) {
			ret = -EDQUOT;
			break;
		}
		count = iter ? hbk_copy_to_iter(queue, iter, count) :
			       hbk_copy_to_array(queue, array + done, count);
		if (likely(count)) {
			hbk_queue_deliver(end->reader, count);
			done += count;
			continue;
		}
		/* The fault may take any time. */
		hbk_pass_on(client, id);
		ret = iter ? hbk_fault_in(client->pool, iter, sizeof(*array)) :
			     hbk_fault_in_message(client->pool, array + done);
	}
	if (ret < 0 && ret != -EAGAIN)
		hbk_pass_on(client, id);
	return done ?: ret;
}

/* Returns the number received, or 0 at the end of the stream. @to has room for one at least. */
int hbk_receive(struct hbk_client *client, u32 id, struct iov_iter *to, u64 deadline)
{
	u32 most = min_t(size_t, iov_iter_count(to) / sizeof(struct hbuf_message), HBUF_MAX_BATCH);

	return __hbk_receive(client, id, to, NULL, most, deadline);
}

static __always_inline struct hbuf_message hbk_message_in(const struct hbuf_op *op)
{
	return (struct hbuf_message){
		.handle = op->handle,
		.offset = op->offset,
		.tag = op->value,
		.len = min_t(u64, op->len, U32_MAX),
		.flags = op->flags & HBK_SEND_KEEPS,
	};
}

static noinline int hbk_op_send_any(struct hbk_client *client, struct hbuf_op *op, u64 deadline)
{
	struct hbuf_message message = hbk_message_in(op);
	int ret = hbk_send(client, op->id, &message, deadline);

	op->handle = message.handle;
	return ret;
}

/* The usual send gives away a private buffer, and finds room. The compiler drops the rest. */
int hbk_op_send(struct hbk_client *client, struct hbuf_op *op, u64 deadline)
{
	struct hbuf_message message = hbk_message_in(op);
	int ret;

	if (unlikely(message.handle || message.flags))
		return hbk_op_send_any(client, op, deadline);
	ret = hbk_try_send(client, op->id, &message);
	if (unlikely(ret == -EAGAIN))
		return hbk_op_send_any(client, op, deadline);
	op->handle = message.handle;
	return ret;
}

int hbk_op_recv(struct hbk_client *client, struct hbuf_op *op, u64 deadline)
{
	return hbk_check_array(op, sizeof(struct hbuf_message)) ?:
	       __hbk_receive(client, op->id, NULL, u64_to_user_ptr(op->value), op->len, deadline);
}

/* A queue that may not stall a send may not stall a flush either. */
static int hbk_flush_poll(const struct hbk_end *end, const struct hbuf_op *op)
{
	struct hbk_queue *queue;
	int ret = 0;

	list_for_each_entry(queue, &end->channel->queues, link) {
		if (!queue->blocks || !end->last_seq || hbk_queue_has_passed(queue, end->last_seq))
			continue;
		if (hbk_receivers_gone(end))
			return -EPIPE;
		if (hbk_queue_deserted(queue))
			return -EIDRM;
		ret = -EAGAIN;
	}
	return ret;
}

static int hbk_receivers_poll(const struct hbk_end *end, const struct hbuf_op *op)
{
	const struct hbk_channel *channel = end->channel;

	if (!op->len)
		return channel->receivers ? -EAGAIN : 0;
	if (channel->receivers >= op->len)
		return 0;
	return channel->pool->nameless ? -EIDRM : -EAGAIN;
}

static int hbk_await_progress(struct hbk_client *client, const struct hbuf_op *op, u64 deadline,
			      int (*poll)(const struct hbk_end *end, const struct hbuf_op *op))
{
	int ret;

	do {
		struct hbk_end *end = hbk_end_find(client, op->id, HBUF_END_SEND);

		ret = IS_ERR(end) ? PTR_ERR(end) : poll(end, op);
		if (ret != -EAGAIN)
			break;
		ret = hbk_wait(client, &end->waits, &end->channel->progress, deadline);
	} while (!ret);
	return ret;
}

int hbk_op_flush(struct hbk_client *client, struct hbuf_op *op, u64 deadline)
{
	return hbk_await_progress(client, op, deadline, hbk_flush_poll);
}

int hbk_op_receivers(struct hbk_client *client, struct hbuf_op *op, u64 deadline)
{
	return hbk_await_progress(client, op, deadline, hbk_receivers_poll);
}
