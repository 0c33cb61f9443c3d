// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Waiting on a running lane. Before a thread sleeps, or a poll says no, the party that it
 * waits for is ordered to report. We store that order, fence and look again; the party
 * commits, fences and loads the order. So either we see its step, or it reports.
 */
#include "core/channel/lane.h"

static void hbk_order_report(struct hbk_party *party, u32 from)
{
	WRITE_ONCE(party->orders->report_from, min(party->orders->report_from, from));
	/* See above. */
	smp_mb();
}

void hbk_lane_update_orders(struct hbk_party *receiver)
{
	struct hbk_queue *queue = receiver->queue;
	u32 max_held = queue->channel->config.max_held ?: U32_MAX;

	WRITE_ONCE(receiver->orders->max_held, max_held - min_t(u64, max_held, queue->held));
	/* A receiver that sees its backlog gone must see the limit that is left. */
	smp_store_release(&receiver->orders->backlog, queue->count);
}

/* How many of the lane's messages have yet to leave a receiver's queue. */
static u32 hbk_lane_pending(const struct hbk_party *receiver)
{
	u32 cursor = HBUF_LANE_CURSOR(hbk_party_progress(receiver));
	u32 head = hbk_lane_head(receiver->lane);

	return head - min(head, cursor);
}

/* If there is none, the queue's waiters are woken after the next. */
bool hbk_lane_has_message(struct hbk_party *receiver)
{
	if (hbk_lane_pending(receiver))
		return true;
	hbk_order_report(&receiver->lane->parties[0], 1);
	return hbk_lane_pending(receiver);
}

static bool hbk_lane_blocks(const struct hbk_party *receiver)
{
	const struct hbk_queue *queue = receiver->queue;

	return queue->blocks && queue->count + hbk_lane_pending(receiver) >= queue->depth;
}

/* If there is none, the channel's senders are woken when there may be. */
bool hbk_lane_has_room(struct hbk_lane *lane)
{
	struct hbk_party *receiver;

	hbk_for_each_receiver(lane, receiver) {
		if (!hbk_lane_blocks(receiver))
			continue;
		hbk_order_report(receiver, 1);
		if (hbk_lane_blocks(receiver))
			return false;
	}
	return true;
}

/* A queue that blocks and has a message in the lane, or NULL. Its flushers will be woken. */
struct hbk_queue *hbk_lane_unflushed(struct hbk_lane *lane)
{
	u32 head = hbk_lane_head(lane);
	struct hbk_party *receiver;

	hbk_for_each_receiver(lane, receiver) {
		if (!receiver->queue->blocks ||
		    HBUF_LANE_CURSOR(hbk_party_progress(receiver)) >= head)
			continue;
		hbk_order_report(receiver, head);
		if (HBUF_LANE_CURSOR(hbk_party_progress(receiver)) < head)
			return receiver->queue;
	}
	return NULL;
}

/*
 * Drops the older messages that the lane's have pushed out of a queue. Returns the position
 * that will push out the next.
 */
static u32 hbk_drop_backlog(struct hbk_context *ctx, struct hbk_queue *queue, u32 head)
{
	if (queue->blocks)
		return HBUF_LANE_NEVER;
	for (; queue->count && queue->count + head > queue->depth; ctx->steps++)
		hbk_queue_drop(ctx, queue, hbk_queue_first(queue));
	if (queue->party)
		hbk_lane_update_orders(queue->party);
	return queue->count ? queue->depth - queue->count + 1 : HBUF_LANE_NEVER;
}

/* Wakes a thread for each message. Returns the position from which the others need a report. */
static u32 hbk_wake_receivers(struct hbk_queue *queue)
{
	struct hbk_waitq *readable = &queue->readable;
	u32 pending = queue->party ? hbk_lane_pending(queue->party) : 0;

	for (; pending && !list_empty(&readable->sleepers); pending--)
		hbk_wake_one(readable);
	if (!list_empty(&readable->sleepers))
		return 1;
	/* A poller that finds nothing orders another. */
	hbk_wake_all(readable);
	return HBUF_LANE_NEVER;
}

/* Withdraws the party's order, and so wakes those who may have relied on it. */
void hbk_lane_report(struct hbk_context *ctx, struct hbk_party *party)
{
	struct hbk_channel *channel = party->lane->channel;
	u32 head = hbk_lane_head(party->lane), next = HBUF_LANE_NEVER;
	struct hbk_queue *queue;

	if (party->queue) {
		hbk_wake_all(&channel->room);
		hbk_wake_all(&party->queue->flushers);
	} else {
		list_for_each_entry(queue, &channel->queues, link) {
			u32 drops = hbk_drop_backlog(ctx, queue, head);
			u32 wakes = hbk_wake_receivers(queue);

			next = min3(next, drops, wakes);
		}
	}
	WRITE_ONCE(party->orders->report_from, next);
}

/* For a party that has emptied or filled a queue. Its pollers get an edge when that changes. */
void hbk_lane_notify(struct hbk_party *party)
{
	if (party->queue && hbk_lane_has_message(party))
		hbk_wake_one(&party->queue->readable);
	else if (!party->queue && hbk_lane_has_room(party->lane))
		hbk_wake_one(&party->lane->channel->room);
}
