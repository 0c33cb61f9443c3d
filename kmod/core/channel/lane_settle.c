// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The one way out of a lane, which turns it into ordinary queues and references. It cannot
 * fail, and needs no help from the parties, which may be running, stopped or dead. Each word
 * of theirs is read once, and is only a claim.
 */
#include <linux/sort.h>

#include "core/buffer/cache.h"
#include "core/channel/lane.h"

static_assert(sizeof(struct hbk_dispute) <= sizeof(struct hbk_ref));

static void hbk_dispute_free(struct hbk_context *ctx, struct hbk_dispute *dispute)
{
	struct hbk_slots *table = &ctx->pool->published.table;
	u32 index = HBUF_HANDLE_INDEX(dispute->handle);
	struct hbuf_slot *slot = hbk_slot(table, index);

	list_del(&dispute->link);
	if (dispute->guard == HBK_GUARD_COUNT) {
		hbk_buf_put(ctx, dispute->buf);
	} else if (dispute->guard == HBK_GUARD_ASIDE) {
		WRITE_ONCE(slot->value, slot->value - 1);
		if (!slot->value)
			hbk_slots_clear(table, index);
	}
	hbk_buf_unpin(ctx->pool, dispute->buf);
	hbk_record_free(&ctx->pool->budget, dispute, sizeof(*dispute));
}

/* Returns whether the client had one. Those beyond one lane's worth wait for its end. */
bool hbk_dispute_end(struct hbk_context *ctx, u64 handle)
{
	struct hbk_dispute *dispute;
	u32 left = HBUF_LANE_SLOTS;

	list_for_each_entry(dispute, &ctx->client->lanes.disputes, link) {
		if (dispute->handle == handle) {
			hbk_dispute_free(ctx, dispute);
			return true;
		}
		if (!--left)
			break;
	}
	return false;
}

void hbk_dispute_end_first(struct hbk_context *ctx)
{
	hbk_dispute_free(ctx,
			 list_first_entry(&ctx->client->lanes.disputes, struct hbk_dispute, link));
}

/* Binding has charged for it. */
static void *hbk_reserved_record(struct hbk_lane *lane, size_t size)
{
	lane->reserved -= hbk_record_cost(size);
	return hbk_kvmalloc(size, GFP_KERNEL_ACCOUNT | __GFP_NOFAIL);
}

static void hbk_stock_one_ref(struct hbk_lane *lane)
{
	struct hbk_stock *stock = &lane->pool->published.spare_refs;

	if (!stock->count)
		hbk_stock_push(stock, hbk_reserved_record(lane, sizeof(struct hbk_ref)));
}

static u64 hbk_handle_at(const struct hbk_binding *binding, u32 pos)
{
	return binding->handle + pos * HBK_GENERATION;
}

/* A party that commits after we have read its part sees this, and asks what counted. */
static void hbk_lane_revoke(struct hbk_lane *lane)
{
	for (u32 i = 0; i < lane->nr_parties; i++)
		WRITE_ONCE(lane->parties[i].orders->report_from, 0);
	/* Pairs with the fence that follows each party's commit. */
	smp_mb();
}

/* The buffers are neither in the lane nor in the cache, and the sender may have been stopped. */
static void hbk_void_restock(struct hbk_lane *lane)
{
	/* Pairs with the stores that begin and commit a restock. */
	u32 count = smp_load_acquire(hbk_sender_at(lane, restock_count));
	struct hbk_cache *cache;

	if (!count)
		return;
	WRITE_ONCE(*hbk_control_at(lane, restock_void), true);
	cache = hbk_cache_find(lane->client, READ_ONCE(*hbk_sender_at(lane, restock_cache)));
	if (cache)
		hbk_cache_void(cache, READ_ONCE(*hbk_sender_at(lane, restock_stack)), count);
}

/* A buffer with attachments does not go through a lane. */
static bool hbk_can_be_sent(const struct hbk_lane *lane, const struct hbk_buf *buf)
{
	return buf->state == HBK_BUF_PRIVATE && buf->account == lane->client->account &&
	       !buf->attached;
}

/* Gives a buffer that is in flight its handle and one count, but does not show the handle yet. */
static void hbk_read_sent(struct hbk_lane *lane, struct hbk_binding *binding, u32 head)
{
	const struct hbuf_lane_sent *claim = hbk_sender_at(lane, sent[binding->slot]);
	struct hbuf_lane_sent *sent = &binding->sent;
	struct hbk_buf *buf = binding->buf;

	binding->guards = 0;
	sent->pos = READ_ONCE(claim->pos);
	sent->len = READ_ONCE(claim->len);
	sent->tag = READ_ONCE(claim->tag);
	if (sent->pos && sent->pos <= head && hbk_can_be_sent(lane, buf) &&
	    sent->len <= hbk_buf_size(buf))
		hbk_buf_share(lane->client, buf, hbk_handle_at(binding, sent->pos));
	else
		sent->pos = 0;
}

static void hbk_dispute_begin(struct hbk_party *receiver, struct hbk_binding *binding, u32 pos,
			      u32 head)
{
	struct hbk_dispute *dispute;

	if (binding->buf->pins == HBK_MAX_PINS)
		return;
	dispute = hbk_reserved_record(receiver->lane, sizeof(*dispute));
	dispute->buf = binding->buf;
	dispute->handle = hbk_handle_at(binding, pos);
	dispute->guard = HBK_GUARD_NONE;
	if (binding->sent.pos && pos > binding->sent.pos) {
		dispute->guard = HBK_GUARD_COUNT;
		hbk_buf_get(receiver->lane->pool, binding->buf);
	} else if (pos > head) {
		dispute->guard = HBK_GUARD_ASIDE;
		binding->guards++;
	}
	binding->buf->pins++;
	list_add(&dispute->link, &hbk_party_consumer(receiver)->client->lanes.disputes);
}

static void hbk_read_receiver(struct hbk_party *receiver, u32 head)
{
	u32 cursor = HBUF_LANE_CURSOR(receiver->progress), allowed = receiver->orders->max_held;
	struct hbk_lane *lane = receiver->lane;

	if (!receiver->queue->blocks)
		receiver->queue->dropped += min(HBUF_LANE_DROPPED(receiver->progress), head);

	for (u32 slot = 0; slot < lane->nr_bound && allowed; slot++) {
		/* Pairs with a release, which follows the receiver's last use of the buffer. */
		u32 pos = smp_load_acquire(hbk_receiver_at(receiver, held[slot]));

		if (!pos || pos > min(cursor, HBUF_LANE_LAST_POS))
			continue;
		allowed--;
		if (pos == lane->bindings[slot].sent.pos) {
			receiver->held[slot / 64] |= BIT_ULL(slot % 64);
		} else {
			hbk_dispute_begin(receiver, &lane->bindings[slot], pos, head);
			receiver->queue->dropped += !receiver->queue->blocks && pos <= head;
		}
	}
}

static int hbk_compare_positions(const void *a, const void *b)
{
	const struct hbk_binding *left = a, *right = b;

	return (int)left->sent.pos - (int)right->sent.pos;
}

static struct hbk_ref hbk_lane_message(const struct hbk_lane *lane,
				       const struct hbk_binding *binding)
{
	return (struct hbk_ref){
		.buf = binding->buf,
		.tag = binding->sent.tag,
		.seq = lane->channel->seq + binding->sent.pos,
		.len = binding->sent.len,
		.queued_ms = hbk_clock_ms(),
	};
}

static int hbk_compare_holders(const void *a, const void *b)
{
	return *(const u64 *)a < *(const u64 *)b ? -1 : 1;
}

/* A put releases the client's oldest reference, so its ends get theirs in order of ticket. */
static void hbk_settle_holders(struct hbk_lane *lane, const struct hbk_binding *binding)
{
	struct hbk_ref message = hbk_lane_message(lane, binding);
	struct hbk_party *receiver;
	u32 count = 0;

	hbk_for_each_receiver(lane, receiver) {
		u32 ticket = READ_ONCE(*hbk_receiver_at(receiver, tickets[binding->slot]));

		if (hbk_party_held(receiver, binding->slot))
			lane->holders[count++] = (u64)ticket << 32 | (receiver - lane->parties);
	}
	sort(lane->holders, count, sizeof(*lane->holders), hbk_compare_holders, NULL);
	for (u32 i = 0; i < count; i++) {
		receiver = &lane->parties[(u32)lane->holders[i]];
		hbk_stock_one_ref(lane);
		hbk_deliver_copy(hbk_party_consumer(receiver), &message);
	}
}

/* Gives a queue what it has of the messages in the first @count bindings. */
static void hbk_settle_queue(struct hbk_context *ctx, struct hbk_lane *lane,
			     struct hbk_queue *queue, u32 count, u32 head)
{
	struct hbk_party *receiver = queue->party;
	u32 passed = receiver ? min(HBUF_LANE_CURSOR(receiver->progress), head) : 0;
	u32 missing = head - passed;

	if (!queue->blocks)
		passed = max(passed, head - min(head, queue->depth));
	for (u32 i = 0; i < count; i++) {
		const struct hbk_binding *binding = &lane->bindings[i];
		struct hbk_ref message = hbk_lane_message(lane, binding);

		if (binding->sent.pos > passed &&
		    !(receiver && hbk_party_held(receiver, binding->slot))) {
			hbk_stock_one_ref(lane);
			hbk_queue_push(ctx, queue, &message);
			missing -= !!missing;
			/* The sender may claim one position for several. */
			passed = binding->sent.pos;
		}
	}
	queue->dropped += missing;
	queue->party = NULL;
}

/* Shows the message's handle if anyone has it, and frees the slot's index otherwise. */
static void hbk_unbind(struct hbk_context *ctx, const struct hbk_binding *binding, u32 head)
{
	struct hbk_slots *table = &ctx->pool->published.table;
	u32 index = HBUF_HANDLE_INDEX(binding->handle), pos = binding->sent.pos;
	struct hbk_buf *buf = binding->buf;

	if (pos && buf->refs > 1) {
		hbk_slots_skip(table, index, pos - 1);
		hbk_slots_set(table, index, (u64)binding->sent.len << 32 | buf->grain);
		hbk_buf_put(ctx, buf);
	} else {
		hbk_slots_skip(table, index, head);
		if (binding->guards)
			WRITE_ONCE(hbk_slot(table, index)->value, binding->guards);
		else
			hbk_slots_clear(table, index);
		if (pos)
			hbk_free(ctx->pool, buf);
	}
	hbk_buf_unpin(ctx->pool, buf);
}

/* Puts the bindings that have messages first, in order. Returns their number. */
static u32 hbk_sort_messages(struct hbk_lane *lane)
{
	u32 count = 0;

	for (u32 i = 0; i < lane->nr_bound; i++) {
		if (lane->bindings[i].sent.pos) {
			swap(lane->bindings[count], lane->bindings[i]);
			count++;
		}
	}
	sort(lane->bindings, count, sizeof(*lane->bindings), hbk_compare_positions, NULL);
	return count;
}

static void hbk_lane_end(struct hbk_lane *lane, u32 head)
{
	struct hbk_budget *budget = &lane->pool->budget;
	struct hbk_channel *channel = lane->channel;

	WRITE_ONCE(*hbk_control_at(lane, last_pos), head);
	hbk_lane_note_end(lane, head);
	channel->seq += head;
	if (head) {
		lane->sender->last_seq = channel->seq;
		hbk_note_progress(channel, hbk_clock_ms());
	}
	channel->lane = NULL;
	hbk_channel_wake_all(channel);

	list_del(&lane->link);
	lane->channel = NULL;
	hbk_uncharge(budget, lane->reserved);
	hbk_record_free(budget, lane->bindings, lane->nr_slots * sizeof(*lane->bindings));
	lane->bindings = NULL;
	if (!--lane->refs)
		hbk_lane_destroy(lane);
}

/* Keeps the lock throughout. Older messages may be dropped, so hbk_finish() must follow. */
void hbk_lane_settle(struct hbk_context *ctx, struct hbk_lane *lane)
{
	struct hbk_party *receiver;
	struct hbk_queue *queue;
	u32 head, count;

	lockdep_assert_held(&ctx->pool->lock);
	hbk_lane_revoke(lane);
	hbk_void_restock(lane);
	/* Before the head, so that every send for which a receiver has dropped a message counts. */
	hbk_for_each_receiver(lane, receiver)
		receiver->progress = hbk_party_progress(receiver);
	head = hbk_lane_head(lane);
	for (u32 i = 0; i < lane->nr_bound; i++)
		hbk_read_sent(lane, &lane->bindings[i], head);
	hbk_for_each_receiver(lane, receiver)
		hbk_read_receiver(receiver, head);

	count = hbk_sort_messages(lane);
	for (u32 i = 0; i < count; i++)
		hbk_settle_holders(lane, &lane->bindings[i]);
	list_for_each_entry(queue, &lane->channel->queues, link)
		hbk_settle_queue(ctx, lane, queue, count, head);
	for (u32 i = 0; i < lane->nr_bound; i++)
		hbk_unbind(ctx, &lane->bindings[i], head);
	ctx->steps += lane->nr_bound + (count + HBK_PARTY_STEPS) * lane->nr_parties;
	hbk_lane_end(lane, head);
}
