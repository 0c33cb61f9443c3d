// SPDX-License-Identifier: MIT
/* Finding, by its handle, a message that one of a client's ends holds in a lane. */
#include "lane/receive.h"

/* Returns false if the release is for the kernel to make after all. */
bool hbl_lane_finish_release(struct hbl_lane *lane, uint32_t slot, hbuf_handle handle)
{
	bool held = hbl_lane_held_at_end(lane, slot, handle);

	hbl_lane_unlock(lane);
	return !held;
}

static bool holds(struct hbl_lane *lane, hbuf_handle handle, uint32_t *slot)
{
	return hbl_lane_runs(lane) && lane->own && hbl_holds(lane, handle, slot);
}

/* Of the client's ends that hold @handle, the one that got it first; or NULL, if in doubt too. */
static struct hbl_lane *first_holder(struct hbuf_pool *pool, hbuf_handle handle)
{
	uint32_t id = HBUF_BOUND_LANE(hbl_table_value(pool, handle)), lowest = 0, slot;
	struct hbl_lane *lane, *first = NULL;

	hbl_for_each_lane(pool, lane) {
		if (!id || lane->id != id || lane->sends)
			continue;
		if (!hbl_lane_trylock(lane))
			return NULL;
		if (holds(lane, handle, &slot) &&
		    (!first || (int32_t)(lane->own->tickets[slot] - lowest) < 0)) {
			lowest = lane->own->tickets[slot];
			first = lane;
		}
		hbl_lane_unlock(lane);
	}
	return first;
}

/* Returns that lane locked. The caller has entered the pool. */
static struct hbl_lane *lock_first_holder(struct hbuf_pool *pool, hbuf_handle handle,
					  uint32_t *slot)
{
	struct hbl_lane *lane;

	while (hbl_is_bound(pool->handles, handle) && (lane = first_holder(pool, handle)) &&
	       hbl_lane_trylock(lane)) {
		if (holds(lane, handle, slot))
			return lane;
		/* Another thread has released that one meanwhile. */
		hbl_lane_unlock(lane);
	}
	return NULL;
}

static always_inline bool release_and_unlock(struct hbl_lane *lane, uint32_t slot,
					     hbuf_handle handle)
{
	if (!hbl_commit_release(lane, slot))
		return hbl_lane_finish_release(lane, slot, handle);
	hbl_lane_unlock(lane);
	return true;
}

static noinline bool put_in_any_lane(struct hbuf_pool *pool, hbuf_handle handle)
{
	struct hbl_lane *lane;
	bool released;
	uint32_t slot;

	if (!hbl_enter(pool))
		return false;
	lane = lock_first_holder(pool, handle, &slot);
	released = lane && release_and_unlock(lane, slot, handle);
	hbl_leave(pool);
	return released;
}

bool hbl_lane_put(struct hbuf_pool *pool, hbuf_handle handle)
{
	uint32_t slot;
	struct hbl_lane *lane = hbl_grab_last_holder(pool, handle, &slot);

	return likely(lane) ? release_and_unlock(lane, slot, handle) :
			      put_in_any_lane(pool, handle);
}

/* *@value is as the buffer table would have it. The caller has entered the pool. */
bool hbl_lane_lookup(struct hbuf_pool *pool, hbuf_handle handle, uint64_t *value)
{
	uint32_t slot, len;
	struct hbl_lane *lane = lock_first_holder(pool, handle, &slot);

	if (!lane)
		return false;
	len = hbl_load(lane->sender->sent[slot].len);
	len = MIN(len, lane->control->slots[slot].size);
	*value = (uint64_t)len << 32 | lane->control->slots[slot].grain;
	hbl_lane_unlock(lane);
	return true;
}
