// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* When a lane may start, its pages, and the binding of its buffers. */
#include <linux/jiffies.h>

#include "core/channel/lane.h"

/* Settling takes a step for each slot and queue, under the lock. This bounds their product. */
#define HBK_LANE_STEPS		65536

#define HBK_LANE_REVIEW_SLOTS	256

/*
 * A lane costs as much to start as some hundreds of messages through the kernel. Once
 * several in a row have ended before they were of use, the next waits, twice as long each time.
 */
#define HBK_LANE_USEFUL_MS	10
#define HBK_LANE_USEFUL_FEW	4	/* messages, if it lasted that long */
#define HBK_LANE_USEFUL_MANY	4096	/* however long it lasted */
#define HBK_LANE_FREE_FAILURES	8
#define HBK_LANE_DELAY_MS	4
#define HBK_LANE_MAX_DOUBLINGS	10

static_assert(sizeof(struct hbuf_lane_control) <= HBK_LANE_UNITS * HBK_UNIT);
static_assert(offsetof(struct hbuf_lane_control, parties) % sizeof(struct hbuf_lane_party) == 0);

static void hbk_lane_failed(struct hbk_channel *channel)
{
	u32 doublings = channel->lane_failures - HBK_LANE_FREE_FAILURES;

	if (channel->lane_failures >= HBK_LANE_FREE_FAILURES)
		channel->next_lane = get_jiffies_64() +
				     msecs_to_jiffies(HBK_LANE_DELAY_MS << doublings);
	if (channel->lane_failures < HBK_LANE_FREE_FAILURES + HBK_LANE_MAX_DOUBLINGS)
		channel->lane_failures++;
}

/* Decides when the channel may have its next lane. */
void hbk_lane_note_end(struct hbk_lane *lane, u32 last_pos)
{
	u64 useful_from = lane->started + msecs_to_jiffies(HBK_LANE_USEFUL_MS);

	if (last_pos >= (time_before64(get_jiffies_64(), useful_from) ? HBK_LANE_USEFUL_MANY :
									HBK_LANE_USEFUL_FEW))
		lane->channel->lane_failures = 0;
	else
		hbk_lane_failed(lane->channel);
}

static u32 hbk_lane_slots(const struct hbk_channel *channel)
{
	return min(HBK_LANE_STEPS / channel->receivers, (u32)HBUF_LANE_SLOTS);
}

static bool hbk_queue_suits_lane(const struct hbk_queue *queue)
{
	const struct hbk_consumer *consumer;

	if (queue->kind == HBUF_KIND_HISTORY)
		return true;
	/* An earlier receiver that still holds messages may die, and have them redelivered. */
	if (queue->receivers != 1 || !list_is_singular(&queue->consumers) ||
	    queue->count > hbk_lane_slots(queue->channel))
		return false;
	/* Redelivered messages are not dropped as others are. */
	if (!queue->blocks && (queue->requeued || queue->count > queue->depth))
		return false;
	consumer = list_first_entry(&queue->consumers, struct hbk_consumer, link);
	return consumer->client->lanes.known && !consumer->avoids_lanes &&
	       (consumer->client->writable || !queue->channel->pool->config.reader_quota);
}

static bool hbk_lane_may_start(struct hbk_client *client, const struct hbk_channel *channel)
{
	struct hbk_pool *pool = client->pool;
	struct hbk_queue *queue;
	u64 now;

	if (channel->senders != 1 || channel->callers || !channel->receivers ||
	    pool->lanes.nr_unaware || !client->lanes.known || !client->writable)
		return false;
	/* As with a cache, no one would hear of a release. */
	now = get_jiffies_64();
	if (hbk_space_wanted(client) || !hbk_account_has_room(client->account, 0) ||
	    time_before64(now, pool->caches.revoked_until) ||
	    time_before64(now, channel->next_lane))
		return false;
	list_for_each_entry(queue, &channel->queues, link)
		if (!hbk_queue_suits_lane(queue))
			return false;
	return true;
}

static int hbk_part_create(struct hbk_lane_part *part, struct hbk_budget *budget, size_t size)
{
	struct hbk_region *region;
	int ret;

	ret = hbk_charge_upto(budget, 0, HBK_ALLOW_LANE);
	if (ret)
		return ret;
	region = hbk_region_create(budget, round_up(size, HBK_UNIT));
	if (IS_ERR(region))
		return PTR_ERR(region);
	part->region = region;
	for (u32 i = 0; i < DIV_ROUND_UP(size, HBK_UNIT); i++) {
		part->units[i] = hbk_region_commit(region, (u64)i * HBK_UNIT);
		if (IS_ERR(part->units[i]))
			return PTR_ERR(part->units[i]);
	}
	return 0;
}

/* Unless no one has joined it, and so mapped it, this expects the pool's lock not to be held. */
void hbk_lane_destroy(struct hbk_lane *lane)
{
	struct hbk_budget *budget = &lane->pool->budget;

	for (u32 i = 0; i < lane->nr_parties && lane->parties[i].part.region; i++)
		hbk_region_destroy(lane->parties[i].part.region);
	if (lane->control.region)
		hbk_region_destroy(lane->control.region);
	hbk_record_free(budget, lane->bindings, lane->nr_slots * sizeof(*lane->bindings));
	hbk_record_free(budget, lane, struct_size(lane, parties, lane->nr_parties));
}

static struct hbk_lane *hbk_lane_alloc(struct hbk_pool *pool, const struct hbk_channel *channel)
{
	u32 nr_parties = 1 + channel->receivers;
	struct hbk_lane *lane;
	int ret;

	lane = hbk_record_zalloc(&pool->budget, struct_size(lane, parties, nr_parties));
	if (IS_ERR(lane))
		return NULL;
	lane->pool = pool;
	lane->nr_parties = nr_parties;
	lane->nr_slots = hbk_lane_slots(channel);

	ret = hbk_part_create(&lane->control, &pool->budget, sizeof(struct hbuf_lane_control));
	for (u32 i = 0; !ret && i < nr_parties; i++)
		ret = hbk_part_create(&lane->parties[i].part, &pool->budget,
				      i ? sizeof(struct hbuf_lane_receiver) :
					  sizeof(struct hbuf_lane_sender));
	if (!ret)
		lane->bindings = hbk_record_alloc(&pool->budget,
						  lane->nr_slots * sizeof(*lane->bindings));
	if (!IS_ERR_OR_NULL(lane->bindings))
		return lane;
	hbk_lane_destroy(lane);
	return NULL;
}

static void hbk_find_sibling(struct hbk_party *receiver)
{
	struct hbk_client *client = hbk_party_consumer(receiver)->client;

	for (struct hbk_party *other = receiver - 1; other->queue; other--) {
		if (hbk_party_consumer(other)->client == client) {
			other->orders->siblings = true;
			receiver->orders->siblings = true;
			return;
		}
	}
}

static void hbk_lane_enlist(struct hbk_lane *lane, u32 nr, struct hbk_queue *queue)
{
	struct hbk_party *party = &lane->parties[nr];

	party->lane = lane;
	party->queue = queue;
	party->orders = hbk_control_at(lane, parties[nr]);
	/* Receivers may be asleep already. */
	party->orders->report_from = queue ? HBUF_LANE_NEVER : 1;
	if (!queue)
		return;
	party->orders->depth = queue->depth;
	party->orders->flags = queue->blocks ? HBUF_QUEUEF_BLOCK : 0;
	hbk_find_sibling(party);
	hbk_lane_update_orders(party);
	queue->party = party;
	hbk_queue_update_map(queue);
}

/* For a fast channel with no lane. Returns whether it now has one. */
bool hbk_lane_try_start(struct hbk_context *ctx, struct hbk_end *sender)
{
	struct hbk_client *client = ctx->client;
	struct hbk_channel *channel = sender->channel;
	struct hbk_lane_set *lanes = &client->pool->lanes;
	struct hbk_queue *queue;
	struct hbk_lane *lane;
	u32 nr = 0;

	if (!hbk_lane_may_start(client, channel))
		return false;
	ctx->steps += (1 + channel->receivers) * HBK_PARTY_STEPS;
	lane = hbk_lane_alloc(client->pool, channel);
	if (!lane) {
		hbk_lane_failed(channel);
		return false;
	}

	do {
		lane->serial = ++lanes->last_serial;
	} while (!(u32)lane->serial);
	lane->channel = channel;
	lane->client = client;
	lane->sender = sender;
	lane->started = get_jiffies_64();
	lane->refs = 1;
	*hbk_control_at(lane, first_seq) = channel->seq;
	*hbk_control_at(lane, id) = lane->serial;
	*hbk_control_at(lane, nr_parties) = lane->nr_parties;
	*hbk_control_at(lane, nr_slots) = lane->nr_slots;
	*hbk_control_at(lane, history) = channel->config.history;

	hbk_lane_enlist(lane, nr++, NULL);
	list_for_each_entry(queue, &channel->queues, link)
		if (queue->kind != HBUF_KIND_HISTORY)
			hbk_lane_enlist(lane, nr++, queue);
	list_add_tail(&lane->link, &lanes->running);
	channel->lane = lane;
	/* Those who wait for room or for a flush must ask the receivers to report. */
	hbk_wake_senders(channel);
	return true;
}

/* For each queue, history too, settling a slot may take a message and a dispute. */
static size_t hbk_binding_cost(const struct hbk_lane *lane)
{
	return (size_t)2 * lane->nr_parties * hbk_record_cost(sizeof(struct hbk_ref));
}

/*
 * A bound buffer that its sender frees, as an exiting thread does, stays out of use until the
 * lane ends. Every so often this looks whether it is time for that.
 */
static bool hbk_lane_mostly_freed(struct hbk_context *ctx, const struct hbk_lane *lane)
{
	u32 freed = 0;

	if (lane->nr_bound % HBK_LANE_REVIEW_SLOTS)
		return false;
	for (u32 i = 0; i < lane->nr_bound; i++)
		freed += lane->bindings[i].buf->state == HBK_BUF_PINNED;
	ctx->steps += lane->nr_bound / 16;
	return freed > lane->nr_bound / 2;
}

int hbk_op_lane_bind(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hbk_end *end = hbk_end_find(ctx->client, op->id, HBUF_END_SEND);
	struct hbk_buf *buf = hbk_find_private(ctx->client, op->offset);
	struct hbk_slots *table = &ctx->pool->published.table;
	struct hbuf_lane_slot *slot;
	struct hbk_binding *binding;
	struct hbk_lane *lane;
	int index, ret;

	if (IS_ERR(end))
		return PTR_ERR(end);
	if (!end->party || !end->party->lane->channel)
		return -ENOENT;
	if (IS_ERR(buf))
		return PTR_ERR(buf);
	lane = end->party->lane;
	if (lane->nr_bound == lane->nr_slots || buf->pins == HBK_MAX_PINS ||
	    hbk_lane_mostly_freed(ctx, lane))
		return -EMLINK;
	index = hbk_slots_reserve_lowest(table);
	if (index < 0)
		return index;
	ret = hbk_charge_upto(&ctx->pool->budget, hbk_binding_cost(lane), HBK_ALLOW_LANE);
	if (ret)
		return ret;

	lane->reserved += hbk_binding_cost(lane);
	buf->pins++;
	binding = &lane->bindings[lane->nr_bound];
	binding->buf = buf;
	binding->slot = lane->nr_bound++;
	binding->handle = hbk_slots_set_aside(table, index, lane->serial << 32 | binding->slot);

	slot = hbk_control_at(lane, slots[binding->slot]);
	WRITE_ONCE(slot->handle, binding->handle);
	WRITE_ONCE(slot->grain, buf->grain);
	/* A receiver that sees the size may use the rest. */
	smp_store_release(&slot->size, hbk_buf_size(buf));
	op->index = binding->slot;
	return 0;
}

/* The part that an untrusted mmap offset names, or an ERR_PTR(). */
struct hbk_region *hbk_lane_region(struct hbk_client *client, u32 id, bool *writable)
{
	struct hbk_end *end = hbk_id_find(&client->ends, client->lanes.joined);
	u32 nr = id - HBUF_LANE_PART(0);
	struct hbk_party *party;
	struct hbk_lane *lane;

	if (!end || !end->party)
		return ERR_PTR(-EBADF);
	lane = end->party->lane;
	if (id == HBUF_LANE_CONTROL)
		return lane->control.region;
	if (nr >= lane->nr_parties)
		return ERR_PTR(-EINVAL);
	party = &lane->parties[array_index_nospec(nr, lane->nr_parties)];
	*writable = party == end->party;
	return *writable || !nr || !end->consumer ? party->part.region : ERR_PTR(-EBADF);
}

/* The running lane in which an untrusted @handle may name a message, or NULL. */
struct hbk_lane *hbk_lane_of_handle(struct hbk_pool *pool, u64 handle)
{
	const struct hbuf_slot *slot = hbk_slots_aside(&pool->published.table, handle);
	struct hbk_lane *lane;

	if (!slot || !hbuf_bound_covers(slot->stamp, handle))
		return NULL;
	list_for_each_entry(lane, &pool->lanes.running, link)
		if ((u32)lane->serial == HBUF_BOUND_LANE(slot->value))
			return lane;
	return NULL;
}
