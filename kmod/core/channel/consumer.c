// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "core/base/trace.h"
#include "core/channel/consumer.h"

/* Returns the consumer, or an ERR_PTR(). */
struct hbk_consumer *hbk_consumer_open(struct hbk_queue *queue, struct hbk_client *client)
{
	struct hbk_consumer *consumer;

	list_for_each_entry(consumer, &queue->consumers, link) {
		if (consumer->client == client) {
			consumer->ends++;
			return consumer;
		}
	}

	consumer = hbk_record_zalloc(&client->pool->budget, sizeof(*consumer));
	if (IS_ERR(consumer))
		return consumer;
	consumer->queue = queue;
	consumer->client = client;
	consumer->ends = 1;
	list_add_tail(&consumer->link, &queue->consumers);
	return consumer;
}

/* Whether no one who holds messages is still to ask for more, or to have them redelivered. */
static bool hbk_holders_finished(const struct hbk_queue *queue)
{
	struct hbk_consumer *other;

	list_for_each_entry(other, &queue->consumers, link)
		if (other->held && (other->client->dead || (other->ends && !other->at_end)))
			return false;
	return true;
}

/* For a consumer that has released its last message, or may now hold some with no end. */
static inline void hbk_holder_changed(struct hbk_queue *queue)
{
	if (!queue->channel->senders && queue->retries && !queue->count &&
	    (!queue->held || hbk_holders_finished(queue)))
		hbk_queue_check_end(queue);
}

static inline void hbk_consumer_free_if_unused(struct hbk_consumer *consumer)
{
	struct hbk_queue *queue = consumer->queue;

	if (consumer->ends || consumer->held)
		return;
	list_del(&consumer->link);
	hbk_record_free(&consumer->client->pool->budget, consumer, sizeof(*consumer));
	hbk_queue_free_if_unused(queue);
}

/* May free a removed queue, and its channel. */
void hbk_consumer_close(struct hbk_consumer *consumer)
{
	if (!--consumer->ends && consumer->held)
		hbk_holder_changed(consumer->queue);
	hbk_consumer_free_if_unused(consumer);
}

/* May free it, with a removed queue and its channel. */
void hbk_consumer_released_all(struct hbk_consumer *consumer)
{
	hbk_holder_changed(consumer->queue);
	hbk_consumer_free_if_unused(consumer);
}

/**
 * hbk_consumer_finished() - whether a consumer has reached the end of the stream
 * @consumer: its queue is empty, and has no senders
 *
 * With redelivery, a message that another client holds may yet come back, so the
 * end waits for its release. Consumers that hold messages themselves would then
 * wait for each other for ever. So those wait only until every other holder has
 * reached this point too.
 */
bool hbk_consumer_finished(struct hbk_consumer *consumer)
{
	struct hbk_queue *queue = consumer->queue;
	bool arrived = !consumer->at_end;

	if (!queue->retries || !queue->held)
		return true;
	if (!consumer->held)
		return false;

	consumer->at_end = true;
	if (!hbk_holders_finished(queue))
		return false;
	if (arrived)
		hbk_wake_all(&queue->readable);
	return true;
}

/* Moves the queue's first @count messages to the consumer's client. */
void hbk_deliver(struct hbk_consumer *consumer, u32 count)
{
	struct hbk_queue *queue = consumer->queue;
	struct hbk_channel *channel = queue->channel;

	for (u32 i = 0; i < count; i++) {
		struct hbk_ref *message = hbk_queue_first(queue);

		hbk_queue_unlink(channel->pool, queue, message);
		message->consumer = consumer;
		message->count = 1;
		hbk_ref_give(consumer->client, message);
		trace_hbuf_receive(consumer, message);
	}
	consumer->held += count;
	consumer->at_end = false;
	queue->held += count;

	/* One sender for each place that has come free. */
	if (unlikely(hbk_waitq_active(&channel->room)) && queue->blocks)
		for (u64 i = 0; i < count && queue->count + i < queue->depth; i++)
			hbk_wake_one(&channel->room);
	if (unlikely(hbk_waitq_active(&queue->flushers)))
		hbk_wake_upto(&queue->flushers, hbk_queue_passed(queue));
	if (unlikely(queue->map || !channel->senders))
		hbk_queue_check_end(queue);
}

/* For a message that the consumer got from a lane. A reference must be in stock. */
void hbk_deliver_copy(struct hbk_consumer *consumer, const struct hbk_ref *message)
{
	struct hbk_pool *pool = consumer->client->pool;
	struct hbk_ref *copy = hbk_stock_take(&pool->published.spare_refs);

	hbk_message_init(copy, message);
	hbk_buf_get(pool, copy->buf);
	copy->consumer = consumer;
	copy->count = 1;
	hbk_ref_give(consumer->client, copy);
	consumer->held++;
	consumer->at_end = false;
	consumer->queue->held++;
}

/*
 * The queue gets a reference of its own: the dead client's stays with it until its I/O is
 * over. A death cannot be refused, and a message must not be lost to one. Without such I/O
 * the records at most double, which is what the allowance has room for.
 */
static void hbk_redeliver(struct hbk_queue *queue, struct hbk_ref *held)
{
	struct hbk_call *call = held->request ? hbk_call_of(queue, held) : NULL;
	struct hbk_ref *message;

	if (held->answered || (call && !call->end))
		return;
	if (held->redeliveries >= queue->retries ||
	    hbk_charge_upto(&queue->channel->pool->budget, hbk_record_cost(sizeof(*message)),
			    HBK_ALLOW_REDELIVERY)) {
		queue->abandoned++;
		trace_hbuf_abandon(queue, held);
		return;
	}

	message = hbk_kvmalloc(sizeof(*message), GFP_KERNEL_ACCOUNT | __GFP_NOFAIL);
	hbk_message_init(message, held);
	message->redeliveries = held->redeliveries + 1;
	message->queued_ms = hbk_clock_ms();
	hbk_queue_requeue(queue, message);
	if (call)
		hbk_call_requeued(call, message);
}

/* For a dead client with a hold, whose references nothing else can change. Drops the lock. */
void hbk_redeliver_all(struct hbk_context *ctx)
{
	struct hbk_ref *ref;

	list_for_each_entry_reverse(ref, &ctx->client->refs.list, link) {
		struct hbk_consumer *consumer = ref->consumer;

		if (consumer) {
			if (!consumer->queue->removed && consumer->queue->retries)
				hbk_redeliver(consumer->queue, ref);
			if (ref->request)
				hbk_call_end(hbk_call_of(consumer->queue, ref), -EOWNERDEAD);
			ref->consumer = NULL;
			hbk_consumer_released(consumer);
		}
		hbk_yield(ctx, 1);
	}
}
