/* SPDX-License-Identifier: MIT */
/*
 * A party's side of <linux/hbuf_lane.h>. Every end has a struct hbl_lane, which is attached
 * while the end is a party to a lane.
 *
 * The struct outlives its end, and is then used for another. So a thread that has waited, or
 * that knows only a handle, can always lock it and see whether it is still the right one.
 */
#ifndef HBL_LANE_H
#define HBL_LANE_H

#include <linux/hbuf_lane.h>
#include <sys/param.h>

#include "base/spin.h"
#include "client/run.h"

/* What a lane's calls return if the kernel is to be asked: with HBUF_OPF_LANE, or without. */
#define HBL_ASK_KERNEL (-EINPROGRESS)
#define HBL_AVOID_LANE (-EOPNOTSUPP)

#define HBL_POLLED (1U << 0)   /* the end has a descriptor */
#define HBL_REFERRED (1U << 1) /* the kernel has just told a receiver to use the lane */

/**
 * struct hbl_lane - an end's place in a lane
 * @kept: the pool frees it
 * @pool: the end's client
 * @next_joined: in the pool's list of those that have ever been attached, which only grows
 * @next_spare: in its list of those that have no end; under hbl_lock
 * @joined: it is in the first of those; under hbl_lock
 * @id: the lane's, or 0 if it is not attached. Without the lock this is a hint.
 * @sends: likewise, it is party 0
 * @lock: guards the rest. It comes after hbl_lock, and its holder never waits for a peer.
 *	The pool's mappings last for as long as it is held on one that is attached.
 * @key: what @lock is while it is free: hbl_lane_key() if the lane is attached, or else 0
 * @end: the end's id, or 0
 * @pos: the last position sent, or the last that has left the queue
 * @control: the kernel's part
 * @orders: this party's place in it
 * @sender: the sender's part, which only the sender may write
 * @bindings: a sender's own records
 * @own: a receiver's part
 * @drop_depth: its queue's depth, if the sender can drop messages in the lane; or 0
 * @dropped: as in its progress
 * @nr_held: how many of the lane's messages it holds
 * @has_siblings: as in its orders
 */
struct hbl_lane {
	struct hbl_kept kept;
	struct hbuf_pool *pool;
	struct hbl_lane *next_joined;
	struct hbl_lane *next_spare;
	bool joined;
	_Atomic uint32_t id;
	atomic_bool sends;

	_Alignas(64) atomic_uint lock;
	uint32_t key;
	uint32_t end;
	uint32_t pos;
	const struct hbuf_lane_control *control;
	const struct hbuf_lane_party *orders;
	struct hbuf_lane_sender *sender;
	struct hbl_bindings *bindings;
	struct hbuf_lane_receiver *own;
	uint32_t drop_depth;
	uint32_t dropped;
	uint32_t nr_held;
	bool has_siblings;
};

/* A lane on which a thread has worked, if @serial is still its pool's. */
struct hbl_last_lane {
	uint64_t serial;
	struct hbl_lane *lane;
};

extern __thread struct hbl_last_lanes {
	struct hbl_last_lane sent;
	struct hbl_last_lane received;
} hbl_last __attribute__((tls_model("initial-exec"), visibility("hidden")));

static inline void hbl_set_last_lane(struct hbl_last_lane *last, struct hbl_lane *lane)
{
	last->serial = atomic_load_explicit(&lane->pool->serial, memory_order_relaxed);
	last->lane = lane;
}

static inline bool hbl_is_last_lane(const struct hbl_last_lane *last, const struct hbuf_pool *pool)
{
	return last->serial == atomic_load_explicit(&pool->serial, memory_order_relaxed);
}

#define hbl_for_each_lane(pool, lane) \
	for (lane = (pool)->lanes.joined; lane; lane = lane->next_joined)

/* For the words that two parties share. */
#define hbl_load(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)
#define hbl_load_acquire(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define hbl_store(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELAXED)
#define hbl_store_release(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELEASE)

static inline bool hbl_lane_attached(const struct hbl_lane *lane)
{
	return atomic_load_explicit(&lane->id, memory_order_relaxed);
}

static inline uint32_t hbl_lane_key(uint32_t end, bool sends)
{
	return 4 * end + 2 + sends;
}

/* Locks the lane if it is free, and attached for that end in that role. It may have ended. */
static inline bool hbl_lane_grab(struct hbl_lane *lane, uint32_t end, bool sends)
{
	uint32_t key = hbl_lane_key(end, sends);

	return atomic_compare_exchange_strong_explicit(&lane->lock, &key, HBL_LOCKED,
						       memory_order_acquire, memory_order_relaxed);
}

/* If this fails the kernel can serve instead, and its lock inherits priority. */
static inline bool hbl_lane_trylock(struct hbl_lane *lane)
{
	return hbl_spin_trylock(&lane->lock);
}

static inline void hbl_lane_unlock(struct hbl_lane *lane)
{
	atomic_store_explicit(&lane->lock, lane->key, memory_order_release);
}

/* Call after the store that commits a step. Returns the party's report_from. */
static inline uint32_t hbl_lane_committed(const struct hbl_lane *lane)
{
	atomic_thread_fence(memory_order_seq_cst);
	return hbl_load(lane->orders->report_from);
}

static inline hbuf_handle hbl_lane_handle(const struct hbl_lane *lane, uint32_t slot, uint32_t pos)
{
	return lane->control->slots[slot].handle + ((uint64_t)pos << HBUF_HANDLE_GEN_SHIFT);
}

/* lane.c. The caller of these holds hbl_lock. */
struct hbl_lane *hbl_lane_create(struct hbuf_pool *pool, uint32_t end);
void hbl_lane_disconnect(struct hbl_lane *lane, bool forked);
void hbl_lanes_freeze(struct hbuf_pool *pool);
void hbl_lanes_thaw(struct hbuf_pool *pool);

/* The caller of these holds the lane's lock. */
bool hbl_lane_counted(struct hbl_lane *lane, uint32_t slot, hbuf_handle handle);
bool hbl_lane_held_at_end(struct hbl_lane *lane, uint32_t slot, hbuf_handle handle);
void hbl_lane_leave(struct hbl_lane *lane);
void hbl_lane_unlock_and_report(struct hbl_lane *lane, uint16_t flags);

/* Whether a locked lane is attached, and has not ended. */
static inline bool hbl_lane_runs(struct hbl_lane *lane)
{
	if (unlikely(!hbl_lane_attached(lane)))
		return false;
	if (likely(hbl_load(lane->orders->report_from)))
		return true;
	hbl_lane_leave(lane);
	return false;
}

/* Returns 0 with the lane locked if it runs for @end, or else what the caller is to do. */
static inline int hbl_lane_enter(struct hbl_lane *lane, uint32_t end)
{
	/* fork() does not wait for the lock of one that has never been attached. */
	if (unlikely(!hbl_lane_attached(lane)))
		return HBL_ASK_KERNEL;
	if (unlikely(!hbl_lane_trylock(lane)))
		return HBL_AVOID_LANE;
	if (likely(lane->end == end && hbl_lane_runs(lane)))
		return 0;
	hbl_lane_unlock(lane);
	return HBL_ASK_KERNEL;
}

void hbl_lane_lock(struct hbl_lane *lane);

/* join.c. The caller has entered the pool. */
void hbl_lane_join(struct hbl_lane *lane, uint32_t end);

#endif
