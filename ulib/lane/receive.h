/* SPDX-License-Identifier: MIT */
/*
 * The steps of a receive and of a release, inline so that the usual ones make no call. The lane
 * is locked. The sender's part may hold anything at all.
 */
#ifndef HBL_LANE_RECEIVE_H
#define HBL_LANE_RECEIVE_H

#include "client/lookup.h"
#include "lane/lane.h"

/* A receiver's copy of an entry. It fits in two registers. */
struct hbl_entry {
	uint32_t slot;
	uint32_t len;
	uint64_t tag;
};

/* A stamp shares its line with the entry, and so is quicker to read than the head. */
static inline bool hbl_is_stamped(const struct hbl_lane *lane, uint32_t pos)
{
	return hbl_load_acquire(lane->sender->ring[pos % HBUF_LANE_RING].stamp) == (uint16_t)pos &&
	       pos <= HBUF_LANE_LAST_POS;
}

static inline struct hbl_entry hbl_read_entry(const struct hbl_lane *lane, uint32_t pos)
{
	const struct hbuf_lane_entry *entry = &lane->sender->ring[pos % HBUF_LANE_RING];

	return (struct hbl_entry){ hbl_load(entry->slot) % HBUF_LANE_SLOTS, hbl_load(entry->len),
				   hbl_load(entry->tag) };
}

/* How many messages have followed one whose entry we have just read. */
static inline uint32_t hbl_sent_since(const struct hbl_lane *lane, uint32_t pos)
{
	atomic_thread_fence(memory_order_acquire);
	return hbl_load_acquire(lane->sender->head) - pos;
}

static inline bool hbl_entry_valid(const struct hbl_lane *lane, struct hbl_entry entry)
{
	uint32_t size = hbl_load_acquire(lane->control->slots[entry.slot].size);

	return size && entry.len <= size && !lane->own->held[entry.slot];
}

static inline void *hbl_slot_data(const struct hbl_lane *lane, uint32_t slot)
{
	return lane->pool->base +
	       ((size_t)hbl_load(lane->control->slots[slot].grain) << HBUF_GRAIN_SHIFT);
}

static inline bool hbl_has_backlog(const struct hbl_lane *lane)
{
	return hbl_load_acquire(lane->orders->backlog);
}

static inline bool hbl_may_hold_more(const struct hbl_lane *lane)
{
	return lane->nr_held < hbl_load(lane->orders->max_held);
}

/* The usual case: the next position has a message, and there is nothing else to see to. */
static always_inline bool hbl_peek_next(const struct hbl_lane *lane, struct hbl_entry *entry)
{
	uint32_t pos = lane->pos + 1;

	if (unlikely(!hbl_is_stamped(lane, pos) || hbl_has_backlog(lane) ||
		     !hbl_may_hold_more(lane)))
		return false;
	*entry = hbl_read_entry(lane, pos);
	if (lane->drop_depth && unlikely(hbl_sent_since(lane, pos) >= lane->drop_depth))
		return false;
	return likely(hbl_entry_valid(lane, *entry));
}

/*
 * The usual cases for a spinner: returns 0 or 1 if that many messages wait, and otherwise -1.
 * It leaves the head's line alone if it can, since the sender would have to take that back.
 */
static always_inline int hbl_poll_stamps(const struct hbl_lane *lane)
{
	/* Both at once, as they may lie in two lines. */
	bool first = hbl_is_stamped(lane, lane->pos + 1);
	bool second = hbl_is_stamped(lane, lane->pos + 2);

	if (first)
		__builtin_prefetch(hbl_slot_data(lane, hbl_read_entry(lane, lane->pos + 1).slot));
	if (unlikely(second || hbl_has_backlog(lane) || !hbl_load(lane->orders->report_from)))
		return -1;
	/* A receiver that has been lapped finds no stamp that it expects. */
	return lane->drop_depth && hbl_sent_since(lane, lane->pos) != first ? -1 : first;
}

static inline void hbl_store_progress(struct hbl_lane *lane)
{
	hbl_store_release(lane->own->progress, (uint64_t)lane->dropped << 32 | lane->pos);
}

/* Fences keep a stream's cache misses from overlapping, unless each is asked for early. */
static always_inline void hbl_prefetch_following(const struct hbl_lane *lane)
{
	const struct hbuf_lane_entry *next = &lane->sender->ring[(lane->pos + 1) % HBUF_LANE_RING];

	if (hbl_load(next->stamp) == (uint16_t)(lane->pos + 1))
		__builtin_prefetch(hbl_slot_data(lane, hbl_load(next->slot) % HBUF_LANE_SLOTS));
}

/* Takes the message at the next position. Returns the receiver's report_from. */
static always_inline uint32_t hbl_commit_receive(struct hbl_lane *lane, uint32_t slot)
{
	lane->pos++;
	hbl_prefetch_following(lane);
	lane->nr_held++;
	if (unlikely(lane->has_siblings))
		hbl_store(lane->own->tickets[slot], ++lane->pool->lanes.last_ticket);
	hbl_store(lane->own->held[slot], lane->pos);
	hbl_store_progress(lane);
	return hbl_lane_committed(lane);
}

/* Whether the sender may be reusing the buffer of the message that we have just taken. */
static inline bool hbl_is_withdrawn(const struct hbl_lane *lane)
{
	return lane->drop_depth &&
	       unlikely(hbl_load(lane->sender->withdrawn) >= lane->pos + lane->drop_depth);
}

static always_inline void hbl_fill_msg(const struct hbl_lane *lane, struct hbl_entry entry,
				       struct hbuf_msg *msg)
{
	*msg = (struct hbuf_msg){
		.handle = hbl_lane_handle(lane, entry.slot, lane->pos),
		.data_as_64_bits = (uintptr_t)hbl_slot_data(lane, entry.slot),
		.tag = entry.tag,
		.seq = lane->control->first_seq + lane->pos,
		.len = entry.len,
	};
}

/* The usual receive is these two. If this returns true, the lane is locked. */
static always_inline bool hbl_grab_next(struct hbl_lane *lane, uint32_t end,
					struct hbl_entry *entry)
{
	if (!hbl_lane_grab(lane, end, false))
		return false;
	if (likely(hbl_peek_next(lane, entry)))
		return true;
	hbl_lane_unlock(lane);
	return false;
}

/* If this returns false, hbl_lane_finish_receive() must follow. */
static always_inline bool hbl_take_and_unlock(struct hbl_lane *lane, struct hbl_entry entry,
					      struct hbuf_msg *msg)
{
	uint32_t report_from = hbl_commit_receive(lane, entry.slot);

	if (unlikely(lane->pos >= report_from) || hbl_is_withdrawn(lane))
		return false;
	hbl_fill_msg(lane, entry, msg);
	hbl_set_last_lane(&hbl_last.received, lane);
	hbl_lane_unlock(lane);
	return true;
}

/* The value at a handle's index in the buffer table. For a bound buffer it names lane and slot. */
static inline uint64_t hbl_table_value(const struct hbuf_pool *pool, hbuf_handle handle)
{
	const struct hbuf_table_map *map = pool->handles;
	uint32_t index = HBUF_HANDLE_INDEX(handle);

	return likely(index < hbl_load_acquire(map->capacity)) ? hbl_load(map->slots[index].value) :
								 0;
}

/* Whether the receiver holds @handle, and in which slot. */
static always_inline bool hbl_holds(const struct hbl_lane *lane, hbuf_handle handle, uint32_t *slot)
{
	uint32_t pos;

	*slot = HBUF_BOUND_SLOT(hbl_table_value(lane->pool, handle)) % HBUF_LANE_SLOTS;
	pos = lane->own->held[*slot];
	return likely(pos && hbl_lane_handle(lane, *slot, pos) == handle);
}

/* The usual case: the end from which this thread last received holds @handle. Locks its lane. */
static always_inline struct hbl_lane *hbl_grab_last_holder(const struct hbuf_pool *pool,
							   hbuf_handle handle, uint32_t *slot)
{
	struct hbl_lane *lane = hbl_last.received.lane;

	if (!hbl_is_last_lane(&hbl_last.received, pool) ||
	    unlikely(atomic_exchange_explicit(&lane->lock, HBL_LOCKED, memory_order_acquire) ==
		     HBL_LOCKED))
		return NULL;
	if (likely(lane->own && !lane->has_siblings && hbl_holds(lane, handle, slot)))
		return lane;
	hbl_lane_unlock(lane);
	return NULL;
}

/* Returns false if the lane has ended. */
static always_inline bool hbl_commit_release(struct hbl_lane *lane, uint32_t slot)
{
	struct hbuf_lane_receiver *own = lane->own;
	uint32_t pos = own->held[slot];

	hbl_store_release(own->held[slot], 0);
	if (!--lane->nr_held)
		hbl_store_release(own->floor, lane->pos);
	else if (pos == own->floor + 1)
		hbl_store_release(own->floor, pos);
	return likely(hbl_lane_committed(lane));
}

/* These two are for a step that was not the usual case after all. They unlock. */
bool hbl_lane_finish_receive(struct hbl_lane *lane, struct hbl_entry entry, struct hbuf_msg *msg);
bool hbl_lane_finish_release(struct hbl_lane *lane, uint32_t slot, hbuf_handle handle);

/* The rest lock the lane themselves. These return a count, -EAGAIN, or what the caller is to do. */
int hbl_lane_recv(struct hbl_lane *lane, uint32_t end, struct hbuf_msg *msgs, unsigned int count,
		  unsigned int flags);
int hbl_lane_waiting(struct hbl_lane *lane, uint32_t end);

/* These return false unless the client holds such a message in a lane. */
bool hbl_lane_put(struct hbuf_pool *pool, hbuf_handle handle);
bool hbl_lane_lookup(struct hbuf_pool *pool, hbuf_handle handle, uint64_t *value);

#endif
