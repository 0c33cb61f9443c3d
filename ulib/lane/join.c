// SPDX-License-Identifier: MIT
/* Becoming a party to a lane. */
#include <stdlib.h>

#include "lane/bindings.h"

/* hbl_lock keeps other threads from joining meanwhile, which would change what @id names. */
static void *map(const struct hbl_lane *lane, uint32_t id, size_t size, bool writable)
{
	struct hbl_link *link = &lane->pool->link;
	void *part;

	return link->backend->map(link, HBUF_MMAP_LANE, id, size, writable, &part) ? NULL : part;
}

static bool set_up_sender(struct hbl_lane *lane)
{
	uint32_t nr_peers = lane->control->nr_parties - 1;
	struct hbl_bindings *bindings;

	bindings = calloc(1, sizeof(*bindings) + nr_peers * sizeof(*bindings->peers));
	if (!bindings)
		return false;
	lane->bindings = bindings;
	bindings->last_link = &bindings->oldest;
	bindings->nr_peers = nr_peers;
	for (uint32_t i = 0; i < nr_peers; i++) {
		bindings->peers[i].part = map(lane, HBUF_LANE_PART(i + 1),
					      sizeof(struct hbuf_lane_receiver), false);
		if (!bindings->peers[i].part)
			return false;
	}
	lane->pool->lanes.restock = hbl_lane_restock;
	return true;
}

static bool set_up_receiver(struct hbl_lane *lane, uint32_t party)
{
	lane->drop_depth = hbl_drops_in_lane(lane->orders) ? lane->orders->depth : 0;
	lane->dropped = 0;
	lane->nr_held = 0;
	lane->has_siblings = lane->orders->siblings;
	lane->own = map(lane, HBUF_LANE_PART(party), sizeof(*lane->own), true);
	return lane->own;
}

static bool set_up(struct hbl_lane *lane, uint32_t party)
{
	lane->control = map(lane, HBUF_LANE_CONTROL, sizeof(*lane->control), false);
	lane->sender = map(lane, HBUF_LANE_PART(0), sizeof(*lane->sender), !party);
	if (!lane->control || !lane->sender)
		return false;
	lane->orders = &lane->control->parties[party];
	lane->pos = 0;
	lane->sends = !party;
	return party ? set_up_receiver(lane, party) : set_up_sender(lane);
}

static void attach(struct hbl_lane *lane)
{
	struct hbuf_op op = { .code = HBUF_OP_LANE_JOIN, .id = lane->end };
	struct hbuf_pool *pool = lane->pool;

	if (!hbl_run_entered(pool, &op, 1, 0, HBUF_NOWAIT))
		return;
	if (!set_up(lane, op.index)) {
		hbl_lane_leave(lane);
		return;
	}
	if (!lane->joined) {
		lane->joined = true;
		lane->next_joined = pool->lanes.joined;
		pool->lanes.joined = lane;
	}
	lane->id = lane->control->id;
	lane->key = hbl_lane_key(lane->end, lane->sends);
}

/* If this fails the lane has ended, so the caller need only try its call again. */
void hbl_lane_join(struct hbl_lane *lane, uint32_t end)
{
	HBL_NO_CANCEL;

	if (hbl_lane_attached(lane))
		return;
	pthread_mutex_lock(&hbl_lock);
	hbl_lane_lock(lane);
	if (end && lane->end == end && !hbl_lane_attached(lane))
		attach(lane);
	hbl_lane_unlock(lane);
	pthread_mutex_unlock(&hbl_lock);
}
