// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "core/base/trace.h"
#include "core/buffer/droppable.h"
#include "core/channel/call.h"

/* Redelivery can overfill a queue by any amount. Each send then drops at most this many. */
#define HBK_TRIM_MAX	1024

/* The caller then sets what is in force. Returns the queue, or an ERR_PTR(). */
struct hbk_queue *hbk_queue_create(struct hbk_channel *channel, enum hbuf_kind_of_queue kind)
{
	struct hbk_queue *queue = hbk_record_zalloc(&channel->pool->budget, sizeof(*queue));

	if (IS_ERR(queue))
		return queue;
	queue->channel = channel;
	queue->kind = kind;
	queue->id = ++channel->last_queue;
	INIT_LIST_HEAD(&queue->messages);
	INIT_LIST_HEAD(&queue->consumers);
	hbk_waitq_init(&queue->readable);
	hbk_waitq_init(&queue->flushers);
	list_add_tail(&queue->link, &channel->queues);
	channel->nr_queues[kind]++;
	channel->refs++;
	return queue;
}

/* For a change that may end a send, a flush or a wait for receivers. */
void hbk_wake_senders(struct hbk_channel *channel)
{
	struct hbk_queue *queue;

	hbk_wake_all(&channel->room);
	hbk_wake_all(&channel->receivers_changed);
	list_for_each_entry(queue, &channel->queues, link)
		hbk_wake_all(&queue->flushers);
}

/*
 * Takes effect at once, and leaves the messages to hbk_finish(). Its ends stay open and
 * fail, and what they have received stays theirs. The caller wakes the senders.
 */
void hbk_queue_remove(struct hbk_context *ctx, struct hbk_queue *queue)
{
	struct hbk_channel *channel = queue->channel;

	queue->removed = true;
	list_move_tail(&queue->link, &ctx->removed_queues);
	channel->nr_queues[queue->kind]--;
	channel->receivers -= queue->receivers;
	if (queue->map) {
		WRITE_ONCE(queue->map->count, 0);
		WRITE_ONCE(queue->map->state, HBUF_QUEUE_GONE);
		queue->map = NULL;
	}
	hbk_wake_all(&queue->readable);
	hbk_wake_all(&queue->flushers);
}

void hbk_queue_free_if_unused(struct hbk_queue *queue)
{
	struct hbk_channel *channel = queue->channel;

	if (!list_empty(&queue->link) || !list_empty(&queue->consumers))
		return;
	hbk_record_free(&channel->pool->budget, queue, sizeof(*queue));
	hbk_channel_put(channel);
}

static void hbk_queue_discard(struct hbk_context *ctx, struct hbk_queue *queue,
			      struct hbk_ref *message)
{
	if (message->request)
		hbk_call_end(hbk_call_of(queue, message), queue->removed ? -EIDRM : -ENOMSG);
	hbk_ref_discard(ctx, message);
	hbk_queue_unlink(ctx->pool, queue, message);
	hbk_stock_put(&ctx->pool->published.spare_refs, message);
}

/* One step in the end of a removed queue. The last drops the lock, and unlinks the queue. */
void hbk_queue_drain(struct hbk_context *ctx, struct hbk_queue *queue)
{
	if (queue->count) {
		hbk_queue_discard(ctx, queue, hbk_queue_first(queue));
		return;
	}
	if (queue->region) {
		hbk_unlock(ctx->pool);
		hbk_region_destroy(queue->region);
		hbk_lock(ctx->pool);
	}
	list_del_init(&queue->link);
	hbk_queue_free_if_unused(queue);
}

void hbk_queue_update_map(struct hbk_queue *queue)
{
	struct hbk_channel *channel = queue->channel;
	u32 state;

	if (likely(!queue->map))
		return;
	state = hbk_stream_over(channel) ? HBUF_QUEUE_OVER : HBUF_QUEUE_FLOWING;
	if (channel->pool->channels.key_removed && !hbk_has_sources(channel))
		state = HBUF_QUEUE_GONE;
	else if (queue->party)
		state = HBUF_QUEUE_IN_LANE;
	WRITE_ONCE(queue->map->count, min_t(u64, queue->count, U32_MAX));
	/* A spinner that sees the end of the stream must see the messages before it. */
	smp_store_release(&queue->map->state, state);
}

struct hbk_region *hbk_queue_region(struct hbk_queue *queue, const struct hbk_client *client)
{
	struct hbk_region *region = queue->region;
	struct hbuf_queue_map *map;
	int ret;

	if (region)
		return region;
	ret = hbk_check_budget(client->pool, client->writable);
	if (ret)
		return ERR_PTR(ret);
	region = hbk_region_create(&client->pool->budget, HBK_UNIT);
	if (IS_ERR(region))
		return region;
	map = hbk_region_commit(region, 0);
	if (IS_ERR(map)) {
		hbk_region_destroy(region);
		return ERR_CAST(map);
	}
	queue->region = region;
	queue->map = map;
	hbk_queue_update_map(queue);
	return region;
}

/* Removes a message from anywhere in its queue, as if it had never been sent. */
void hbk_queue_withdraw(struct hbk_context *ctx, struct hbk_queue *queue, struct hbk_ref *message)
{
	hbk_queue_discard(ctx, queue, message);
	if (queue->removed)
		return;
	hbk_queue_update_tail(queue);
	hbk_queue_update_map(queue);
	if (queue->count < queue->depth)
		hbk_wake_one(&queue->channel->room);
	hbk_wake_upto(&queue->flushers, hbk_queue_passed(queue));
}

void hbk_queue_drop(struct hbk_context *ctx, struct hbk_queue *queue, struct hbk_ref *message)
{
	trace_hbuf_drop(queue, message);
	hbk_queue_discard(ctx, queue, message);
	queue->dropped++;
	hbk_queue_update_map(queue);
}

/* Drops the oldest messages that do not fit, unless the queue blocks. */
static void hbk_queue_trim(struct hbk_context *ctx, struct hbk_queue *queue)
{
	for (u32 i = 0; i < HBK_TRIM_MAX && !queue->blocks && queue->count > queue->depth; i++)
		hbk_queue_drop(ctx, queue, hbk_queue_first(queue));
}

/*
 * In a queue that drops, every message gives way to a shortage but the newest, while there
 * are receivers. A sender that is short of memory would take each from under them otherwise.
 */
static void hbk_message_update(struct hbk_queue *queue, struct hbk_ref *message)
{
	if (queue->blocks || (queue->receivers && list_is_last(&message->link, &queue->messages)))
		hbk_ref_forbid_drop(queue->channel->pool, message);
	else
		hbk_ref_allow_drop(queue->channel->pool, message, queue);
}

/* Call when the first receiver has come or the last has gone, or the newest message has. */
void hbk_queue_update_tail(struct hbk_queue *queue)
{
	if (queue->count)
		hbk_message_update(queue, list_last_entry(&queue->messages, struct hbk_ref, link));
}

/* Call when a channel's config has been set. Until then its depth was the default. */
void hbk_queue_apply_policy(struct hbk_context *ctx, struct hbk_queue *queue)
{
	struct hbk_ref *message;
	u32 left = HBK_TRIM_MAX;

	hbk_queue_trim(ctx, queue);
	list_for_each_entry_reverse(message, &queue->messages, link) {
		hbk_message_update(queue, message);
		if (!--left)
			break;
	}
}

/* For hbk_queue_push(), on a queue that drops. */
void __hbk_queue_pushed(struct hbk_context *ctx, struct hbk_queue *queue, struct hbk_ref *message)
{
	hbk_message_update(queue, message);
	if (queue->count > 1)
		hbk_message_update(queue, list_prev_entry(message, link));
	hbk_queue_trim(ctx, queue);
}

/* Puts a new @message, which a dead receiver held, at the front. */
void hbk_queue_requeue(struct hbk_queue *queue, struct hbk_ref *message)
{
	list_add(&message->link, &queue->messages);
	queue->requeued++;
	queue->redelivered++;
	trace_hbuf_redeliver(queue, message);
	hbk_queue_added(queue->channel->pool, queue, message);
	hbk_message_update(queue, message);
	hbk_queue_update_map(queue);
}

/* Call after anything that may have been the last obstacle to the end of the stream. */
void hbk_queue_check_end(struct hbk_queue *queue)
{
	hbk_queue_update_map(queue);
	if (!queue->count && hbk_no_more_messages(queue->channel))
		hbk_wake_all(&queue->readable);
}
