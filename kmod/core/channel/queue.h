/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A channel's queues. */
#ifndef HBK_QUEUE_H
#define HBK_QUEUE_H

#include "core/buffer/droppable.h"

struct hbk_channel;

/**
 * struct hbk_queue - messages of which each goes to one receiver
 * @link: in its channel; once @removed, in a context until hbk_queue_drain() has finished
 * @channel: where they come from; has a reference from this queue
 * @messages: references, next out first
 * @consumers: the clients that receive from it, or still hold what they did
 * @readable: woken for each message, and for the end of the stream
 * @flushers: senders that wait for a message to leave, with its number as their key
 * @region: for receivers that spin, once one has asked
 * @map: its memory
 * @party: its receiver, while the channel has a lane
 * @depth: in force
 * @retries: in force; 0 for no redelivery
 * @blocks: in force: when it is full, senders wait
 * @removed: its ends fail, and the struct goes with the last of @consumers
 * @by_writer: a writable client made it
 * @receivers: its open ends
 * @count: the length of @messages
 * @bytes: the weights of their buffers, once for each
 * @requeued: how many of them, all at the front, are being redelivered
 * @held: received and not yet released
 * @redelivered: times that a message came back
 * @abandoned: messages given up after their last retry
 * @dropped: messages that gave way to newer ones, or to a shortage
 * @id: within the channel, for people to tell it by
 * @kind: what it is for
 * @requested: what its subscriber asked for, which the channel's config may cut down
 * @name: if it is HBUF_KIND_NAMED
 */
struct hbk_queue {
	struct list_head link;
	struct hbk_channel *channel;
	struct list_head messages;
	struct list_head consumers;
	struct hbk_waitq readable;
	struct hbk_waitq flushers;
	struct hbk_region *region;
	struct hbuf_queue_map *map;
	struct hbk_party *party;
	u32 depth;
	u32 retries;
	bool blocks;
	bool removed;
	bool by_writer;
	u32 receivers;
	u64 count;
	u64 bytes;
	u64 requeued;
	u64 held;
	u64 redelivered;
	u64 abandoned;
	u64 dropped;
	u64 id;
	enum hbuf_kind_of_queue kind;
	struct hbuf_queue_config requested;
	char name[HBUF_MAX_NAME];
};

struct hbk_queue *hbk_queue_create(struct hbk_channel *channel, enum hbuf_kind_of_queue kind);
void hbk_queue_remove(struct hbk_context *ctx, struct hbk_queue *queue);
void hbk_queue_drain(struct hbk_context *ctx, struct hbk_queue *queue);
void hbk_queue_free_if_unused(struct hbk_queue *queue);

struct hbk_region *hbk_queue_region(struct hbk_queue *queue, const struct hbk_client *client);
void hbk_queue_update_map(struct hbk_queue *queue);
void hbk_queue_update_tail(struct hbk_queue *queue);
void hbk_queue_apply_policy(struct hbk_context *ctx, struct hbk_queue *queue);
void hbk_queue_check_end(struct hbk_queue *queue);
void hbk_wake_senders(struct hbk_channel *channel);

void __hbk_queue_pushed(struct hbk_context *ctx, struct hbk_queue *queue, struct hbk_ref *message);
void hbk_queue_requeue(struct hbk_queue *queue, struct hbk_ref *message);
void hbk_queue_withdraw(struct hbk_context *ctx, struct hbk_queue *queue, struct hbk_ref *message);
void hbk_queue_drop(struct hbk_context *ctx, struct hbk_queue *queue, struct hbk_ref *message);

/* Makes @copy a message like @message, that is in no queue yet. */
static inline void hbk_message_init(struct hbk_ref *copy, const struct hbk_ref *message)
{
	copy->buf = message->buf;
	copy->client = NULL;
	copy->consumer = NULL;
	copy->tag = message->tag;
	copy->seq = message->seq;
	copy->start = message->start;
	copy->len = message->len;
	copy->queued_ms = message->queued_ms;
	copy->redeliveries = 0;
	copy->loan = HBK_LOAN_NONE;
	copy->droppable = false;
	copy->request = false;
	copy->answered = false;
}

/* For a message that has just been linked in. */
static inline void hbk_queue_added(struct hbk_pool *pool, struct hbk_queue *queue,
				   struct hbk_ref *message)
{
	struct hbk_buf *buf = message->buf;

	hbk_buf_get(pool, buf);
	queue->count++;
	queue->bytes += hbk_buf_weight(buf);
	hbk_wake_one(&queue->readable);
}

/* Adds a copy of @message, for which a reference must be in stock. */
static __always_inline void hbk_queue_push(struct hbk_context *ctx, struct hbk_queue *queue,
					   const struct hbk_ref *message)
{
	struct hbk_ref *copy = hbk_stock_take(&ctx->pool->published.spare_refs);

	hbk_message_init(copy, message);
	list_add_tail(&copy->link, &queue->messages);
	hbk_queue_added(ctx->pool, queue, copy);
	if (!queue->blocks)
		__hbk_queue_pushed(ctx, queue, copy);
	if (queue->map)
		hbk_queue_update_map(queue);
}

/* Takes a message out of its queue. It keeps its count in buf->refs. */
static inline void hbk_queue_unlink(struct hbk_pool *pool, struct hbk_queue *queue,
				    struct hbk_ref *message)
{
	if (unlikely(message->droppable))
		hbk_ref_forbid_drop(pool, message);
	list_del(&message->link);
	queue->count--;
	queue->bytes -= hbk_buf_weight(message->buf);
	if (unlikely(message->redeliveries))
		queue->requeued--;
}

static inline struct hbk_ref *hbk_queue_first(const struct hbk_queue *queue)
{
	return list_first_entry(&queue->messages, struct hbk_ref, link);
}

/* Every message up to this number has left the queue. */
static inline u64 hbk_queue_passed(const struct hbk_queue *queue)
{
	if (!queue->count)
		return U64_MAX;
	return queue->requeued ? 0 : hbk_queue_first(queue)->seq - 1;
}

#endif
