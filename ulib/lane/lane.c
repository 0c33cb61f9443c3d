// SPDX-License-Identifier: MIT
/* A struct hbl_lane's life, and what its party says to the kernel. */
#include <stdlib.h>
#include <time.h>

#include "lane/bindings.h"

__thread struct hbl_last_lanes hbl_last;

/* Returns one that is not attached, or NULL. */
struct hbl_lane *hbl_lane_create(struct hbuf_pool *pool, uint32_t end)
{
	struct hbl_lane *lane = pool->lanes.spare;

	if (lane) {
		pool->lanes.spare = lane->next_spare;
	} else {
		lane = aligned_alloc(_Alignof(struct hbl_lane), sizeof(*lane));
		if (!lane)
			return NULL;
		*lane = (struct hbl_lane){ .kept.next = pool->kept, .pool = pool };
		pool->kept = &lane->kept;
	}
	hbl_lane_lock(lane);
	lane->end = end;
	hbl_lane_unlock(lane);
	return lane;
}

/* It sleeps between tries, so that a holder with a lower priority can run. */
void hbl_lane_lock(struct hbl_lane *lane)
{
	HBL_NO_CANCEL;

	while (!hbl_lane_trylock(lane))
		nanosleep(&(struct timespec){ .tv_nsec = 20000 }, NULL);
}

static void unmap(const struct hbl_lane *lane, const void *part, size_t size)
{
	if (part)
		lane->pool->link.backend->unmap(HBUF_MMAP_LANE, (void *)part, size);
}

static void unmap_all(const struct hbl_lane *lane)
{
	for (uint32_t i = 0; lane->bindings && i < lane->bindings->nr_peers; i++)
		unmap(lane, lane->bindings->peers[i].part, sizeof(struct hbuf_lane_receiver));
	unmap(lane, lane->own, sizeof(*lane->own));
	unmap(lane, lane->sender, sizeof(*lane->sender));
	unmap(lane, lane->control, sizeof(*lane->control));
}

static void forget(struct hbl_lane *lane)
{
	free(lane->bindings);
	lane->id = 0;
	lane->key = 0;
	lane->bindings = NULL;
	lane->own = NULL;
	lane->sender = NULL;
	lane->control = NULL;
}

/* Before its end is closed; or in a child of fork(), which has none of the mappings. */
void hbl_lane_disconnect(struct hbl_lane *lane, bool forked)
{
	hbl_lane_lock(lane);
	if (!forked)
		unmap_all(lane);
	forget(lane);
	lane->end = 0;
	hbl_lane_unlock(lane);
	lane->next_spare = lane->pool->lanes.spare;
	lane->pool->lanes.spare = lane;
}

/* Around fork(), so that the child finds no step half taken. */
void hbl_lanes_freeze(struct hbuf_pool *pool)
{
	struct hbl_lane *lane;

	hbl_for_each_lane(pool, lane)
		hbl_lane_lock(lane);
}

void hbl_lanes_thaw(struct hbuf_pool *pool)
{
	struct hbl_lane *lane;

	hbl_for_each_lane(pool, lane)
		hbl_lane_unlock(lane);
}

/*
 * For a party that has seen its lane end. Waits until the kernel has settled it, and returns
 * whether a receiver was counted as holding the message in @slot.
 */
bool hbl_lane_counted(struct hbl_lane *lane, uint32_t slot, hbuf_handle handle)
{
	struct hbuf_op op = {
		.code = HBUF_OP_LANE_REPORT,
		.id = lane->end,
		.index = slot,
		.handle = handle,
	};

	hbl_run_entered(lane->pool, &op, 1, 0, HBUF_NOWAIT);
	return op.result > 0;
}

/* Ends the lane, if it still runs. */
void hbl_lane_leave(struct hbl_lane *lane)
{
	struct hbuf_op op = { .code = HBUF_OP_LANE_LEAVE, .id = lane->end };

	hbl_run_entered(lane->pool, &op, 1, 0, HBUF_NOWAIT);
	unmap_all(lane);
	forget(lane);
}

/* As hbl_lane_counted(), and then leaves. */
bool hbl_lane_held_at_end(struct hbl_lane *lane, uint32_t slot, hbuf_handle handle)
{
	bool counted = hbl_lane_counted(lane, slot, handle);

	hbl_lane_leave(lane);
	return counted;
}

/* The end's other threads need not wait for this system call. */
void hbl_lane_unlock_and_report(struct hbl_lane *lane, uint16_t flags)
{
	struct hbuf_op op = { .code = HBUF_OP_LANE_REPORT, .flags = flags, .id = lane->end };
	struct hbuf_pool *pool = lane->pool;
	bool open = hbl_enter(pool);

	hbl_lane_unlock(lane);
	if (!open)
		return;
	hbl_run_entered(pool, &op, 1, 0, HBUF_NOWAIT);
	hbl_leave(pool);
}
