/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A lane carries a fast channel's messages through shared pages; see <linux/hbuf_lane.h>.
 * While it runs the books lag behind: its buffers count as the sender's private ones, and
 * its messages are in no queue. Whatever needs the true state first *settles* the lane,
 * which ends it. The channel starts another when it can.
 *
 * A bound buffer has a pin, so nothing that its sender does can have it reused meanwhile.
 */
#ifndef HBK_LANE_H
#define HBK_LANE_H

#include <linux/hbuf_lane.h>

#include "core/channel/end.h"

#define HBK_LANE_UNITS	DIV_ROUND_UP(sizeof(struct hbuf_lane_sender), HBK_UNIT)

/* For hbk_yield(): what it takes to make or destroy one party's pages. */
#define HBK_PARTY_STEPS	64

/**
 * struct hbk_lane_part - the pages that one writer has
 * @region: what is mapped
 * @units: its memory
 */
struct hbk_lane_part {
	struct hbk_region *region;
	void *units[HBK_LANE_UNITS];
};

/* The address of a part's @member, which never crosses a unit. */
#define hbk_part_member(part, type, member) ({						\
	size_t at_ = offsetof(type, member);						\
	(typeof(((type *)0)->member) *)((part)->units[at_ / HBK_UNIT] + at_ % HBK_UNIT);	\
})

#define hbk_control_at(lane, member) \
	hbk_part_member(&(lane)->control, struct hbuf_lane_control, member)
#define hbk_sender_at(lane, member) \
	hbk_part_member(&(lane)->parties[0].part, struct hbuf_lane_sender, member)
#define hbk_receiver_at(party, member) \
	hbk_part_member(&(party)->part, struct hbuf_lane_receiver, member)

/**
 * struct hbk_party - the sender, or one receiver
 * @lane: which it is a part of
 * @queue: for a receiver, while the lane runs
 * @orders: its place in the kernel's part, which no client can write
 * @part: its own, which it can write at any time
 * @joined: its end has joined, and may have left since
 * @progress: as the settlement read it
 * @held: likewise, a bit for each slot whose message it was counted as holding
 */
struct hbk_party {
	struct hbk_lane *lane;
	struct hbk_queue *queue;
	struct hbuf_lane_party *orders;
	struct hbk_lane_part part;
	bool joined;
	u64 progress;
	u64 held[HBUF_LANE_SLOTS / 64];
};

/**
 * struct hbk_binding - a bound buffer
 * @buf: has a pin from this
 * @handle: that of position 0, at an index of the buffer table that is reserved
 * @slot: its number in the lane
 * @guards: from the settlement: how many disputes keep its index set aside
 * @sent: likewise, its message, with position 0 if it has none
 */
struct hbk_binding {
	struct hbk_buf *buf;
	u64 handle;
	u32 slot;
	u32 guards;
	struct hbuf_lane_sent sent;
};

/**
 * struct hbk_lane - one run of a fast channel
 * @link: in the pool's lanes while it runs
 * @pool: whose budget it counts against
 * @channel: NULL once it has been settled
 * @client: the sender's, while it runs
 * @sender: likewise, its end
 * @serial: its place among the pool's lanes; the low half is its id
 * @started: in jiffies
 * @refs: one while it runs, and one for each end that has joined and not left
 * @reserved: bytes charged for the records that settling it may need
 * @bindings: while it runs
 * @nr_bound: how many of those are in use
 * @nr_slots: their length
 * @control: the kernel's part
 * @holders: room for the settlement to sort those of one message
 * @nr_parties: the length of @parties
 * @parties: the sender, then the receivers
 */
struct hbk_lane {
	struct list_head link;
	struct hbk_pool *pool;
	struct hbk_channel *channel;
	struct hbk_client *client;
	struct hbk_end *sender;
	u64 serial;
	u64 started;
	u32 refs;
	size_t reserved;
	struct hbk_binding *bindings;
	u32 nr_bound;
	u32 nr_slots;
	struct hbk_lane_part control;
	u64 holders[HBUF_LANE_PARTIES];
	u32 nr_parties;
	struct hbk_party parties[];
};

enum hbk_guard {
	HBK_GUARD_NONE,		/* the index has passed that generation */
	HBK_GUARD_COUNT,	/* the buffer is published under an older one, and has a count */
	HBK_GUARD_ASIDE,	/* the index stays set aside, and its value counts such disputes */
};

/**
 * struct hbk_dispute - a receiver claims a message that the sender's part does not show
 * @link: in the receiver's client, the newest first
 * @buf: has a pin from this, so that no one else gets it
 * @handle: as the receiver knows it
 * @guard: how the handle's index is kept in use, so that @handle is not issued again
 *
 * An honest receiver has then lost a race, and is about to find that out. Otherwise one of
 * the two has written rubbish.
 */
struct hbk_dispute {
	struct list_head link;
	struct hbk_buf *buf;
	u64 handle;
	enum hbk_guard guard;
};

#define hbk_for_each_receiver(lane, party) \
	for (party = (lane)->parties + 1; party < (lane)->parties + (lane)->nr_parties; party++)

static inline struct hbk_consumer *hbk_party_consumer(const struct hbk_party *receiver)
{
	return list_first_entry(&receiver->queue->consumers, struct hbk_consumer, link);
}

static inline bool hbk_party_held(const struct hbk_party *party, u32 slot)
{
	return party->held[slot / 64] & BIT_ULL(slot % 64);
}

static inline bool hbk_is_fast(const struct hbk_channel *channel)
{
	return channel->config.flags & HBUF_CHANF_FAST;
}

/* The lane that an end's messages go through now, or NULL. */
static inline struct hbk_lane *hbk_end_lane(const struct hbk_end *end)
{
	return hbk_end_removed(end) ? NULL : end->channel->lane;
}

/* These two are what the parties claim, within the lane's limits. */
static inline u32 hbk_lane_head(const struct hbk_lane *lane)
{
	/* Pairs with the sender's commit, which follows the message's record. */
	return min(smp_load_acquire(hbk_sender_at(lane, head)), HBUF_LANE_LAST_POS);
}

static inline u64 hbk_party_progress(const struct hbk_party *party)
{
	u64 progress = READ_ONCE(*hbk_receiver_at(party, progress));

	/* Pairs with the receiver's commit, which follows its record of what it holds. */
	smp_rmb();
	return progress;
}

/* lane.c */
bool hbk_lane_try_start(struct hbk_context *ctx, struct hbk_end *sender);
void hbk_lane_note_end(struct hbk_lane *lane, u32 last_pos);
void hbk_lane_destroy(struct hbk_lane *lane);
int hbk_op_lane_bind(struct hbk_context *ctx, struct hbuf_op *op);
struct hbk_region *hbk_lane_region(struct hbk_client *client, u32 id, bool *writable);
struct hbk_lane *hbk_lane_of_handle(struct hbk_pool *pool, u64 handle);

/* lane_wait.c */
bool hbk_lane_has_message(struct hbk_party *receiver);
bool hbk_lane_has_room(struct hbk_lane *lane);
struct hbk_queue *hbk_lane_unflushed(struct hbk_lane *lane);
void hbk_lane_report(struct hbk_context *ctx, struct hbk_party *party);
void hbk_lane_notify(struct hbk_party *party);

/* lane_settle.c */
void hbk_lane_settle(struct hbk_context *ctx, struct hbk_lane *lane);
bool hbk_dispute_end(struct hbk_context *ctx, u64 handle);
void hbk_dispute_end_first(struct hbk_context *ctx);

#endif
