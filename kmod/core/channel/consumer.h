/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Messages that have been received: who holds them, their release, and their redelivery. */
#ifndef HBK_CONSUMER_H
#define HBK_CONSUMER_H

#include "core/channel/call.h"

/**
 * struct hbk_consumer - one client's use of one queue
 * @link: in the queue
 * @queue: whose struct it keeps
 * @client: who
 * @held: its references that point here
 * @ends: its ends that point here; the consumer goes when both are zero
 * @at_end: since its last message, it has asked for more and none can come
 * @avoids_lanes: its last receive was of a kind that cannot use one
 */
struct hbk_consumer {
	struct list_head link;
	struct hbk_queue *queue;
	struct hbk_client *client;
	u64 held;
	u32 ends;
	bool at_end;
	bool avoids_lanes;
};

struct hbk_consumer *hbk_consumer_open(struct hbk_queue *queue, struct hbk_client *client);
void hbk_consumer_close(struct hbk_consumer *consumer);
bool hbk_consumer_finished(struct hbk_consumer *consumer);
void hbk_deliver(struct hbk_consumer *consumer, u32 count);
void hbk_deliver_copy(struct hbk_consumer *consumer, const struct hbk_ref *message);
void hbk_redeliver_all(struct hbk_context *ctx);
void hbk_consumer_released_all(struct hbk_consumer *consumer);

/* In lane_wait.c. Call when a receiver's queue, or what it holds from there, has changed. */
void hbk_lane_update_orders(struct hbk_party *receiver);

static inline void hbk_consumer_released(struct hbk_consumer *consumer)
{
	struct hbk_queue *queue = consumer->queue;

	queue->held--;
	if (unlikely(queue->party))
		hbk_lane_update_orders(queue->party);
	if (!--consumer->held)
		hbk_consumer_released_all(consumer);
}

/* Frees any reference that a client has, but leaves its count in buf->refs to the caller. */
static __always_inline void hbk_ref_end(struct hbk_pool *pool, struct hbk_ref *ref)
{
	if (unlikely(ref->request))
		hbk_call_end(hbk_call_of(ref->consumer->queue, ref), -ENOMSG);
	if (ref->consumer)
		hbk_consumer_released(ref->consumer);
	hbk_ref_free(pool, ref);
}

/* Drops such a reference, whatever its count. */
static __always_inline void hbk_ref_drop(struct hbk_context *ctx, struct hbk_ref *ref)
{
	struct hbk_buf *buf = ref->buf;

	hbk_ref_end(ctx->pool, ref);
	hbk_buf_put(ctx, buf);
}

static __always_inline void hbk_ref_put(struct hbk_context *ctx, struct hbk_ref *ref)
{
	if (likely(ref->count == 1))
		hbk_ref_drop(ctx, ref);
	else
		hbk_ref_put_spare(ref);
}

#endif
