// SPDX-License-Identifier: MIT
/* Waiting for a message without the kernel. */
#include <limits.h>

#include "channel/channel.h"
#include "lane/receive.h"

/* How often the queue is read for each reading of the clock. */
#define SPINS_PER_CLOCK 256
/* Likewise for each look at whether a server is still there: some milliseconds. */
#define SPINS_PER_CHECK (1 << 18)

static int map_queue(struct hbuf_chan *chan)
{
	const struct hbuf_queue_map *none = NULL;
	struct hbuf_pool *pool = chan->child.pool;
	void *map;
	int ret;

	if (!hbl_enter(pool))
		return -EBADF;
	ret = hbl_map(pool, HBUF_MMAP_QUEUE, hbl_end_id(chan), sizeof(*chan->map), &map);
	if (!ret && !atomic_compare_exchange_strong(&chan->map, &none, map))
		pool->link.backend->unmap(HBUF_MMAP_QUEUE, map, sizeof(*chan->map));
	hbl_leave(pool);
	return ret;
}

static void join_lane(const struct hbuf_chan *chan)
{
	if (!hbl_enter(chan->child.pool))
		return;
	hbl_lane_join(chan->lane, hbl_end_id(chan));
	hbl_leave(chan->child.pool);
}

/* Returns HBL_ASK_KERNEL if the queue's lane has to be joined. */
static int poll_map(const struct hbuf_chan *chan, const struct hbuf_queue_map *map)
{
	/* In this order, or the end of the stream could hide the last message. */
	uint32_t state = __atomic_load_n(&map->state, __ATOMIC_ACQUIRE);
	uint32_t count = __atomic_load_n(&map->count, __ATOMIC_RELAXED);

	if (!hbl_end_id(chan))
		return -EBADF;
	if (state == HBUF_QUEUE_IN_LANE)
		return HBL_ASK_KERNEL;
	if (count)
		return count < INT_MAX ? (int)count : INT_MAX;
	if (state == HBUF_QUEUE_FLOWING ||
	    (state == HBUF_QUEUE_OVER && chan->ignores_end_of_stream))
		return -EAGAIN;
	return 0;
}

static noinline int poll_queue(const struct hbuf_chan *chan, const struct hbuf_queue_map *map)
{
	for (int tries = 0; tries < HBL_LANE_TRIES; tries++) {
		int ret = HBL_ASK_KERNEL;

		if (hbl_lane_attached(chan->lane))
			ret = hbl_lane_waiting(chan->lane, hbl_end_id(chan));
		if (ret == HBL_ASK_KERNEL)
			ret = poll_map(chan, map);
		if (ret == HBL_ASK_KERNEL)
			join_lane(chan);
		else if (ret != HBL_AVOID_LANE)
			return ret;
	}
	return -EAGAIN;
}

static always_inline int poll_once(const struct hbuf_chan *chan, const struct hbuf_queue_map *map)
{
	struct hbl_lane *lane = chan->lane;
	int waiting = -1;

	if (hbl_lane_grab(lane, hbl_end_id(chan), false)) {
		waiting = hbl_poll_stamps(lane);
		hbl_lane_unlock(lane);
	}
	return waiting < 0 ? poll_queue(chan, map) : waiting ?: -EAGAIN;
}

static noinline int check_backend(struct hbuf_pool *pool)
{
	return pool->link.backend->check ? HBL_ENTERED(pool, hbl_check_link(&pool->link)) : 0;
}

static int spin(struct hbuf_chan *chan, uint64_t deadline)
{
	int ret = chan->map ? 0 : map_queue(chan);
	const struct hbuf_queue_map *map = chan->map;

	if (ret)
		return ret;
	for (unsigned int spins = 1; (ret = poll_once(chan, map)) == -EAGAIN && deadline; spins++) {
		if (atomic_load_explicit(&chan->interrupted, memory_order_relaxed))
			return -ECANCELED;
		if (deadline != HBUF_FOREVER && !(spins % SPINS_PER_CLOCK) &&
		    hbuf_after_ms(0) >= deadline)
			return hbl_timed_out("a message");
		if (unlikely(!(spins % SPINS_PER_CHECK)) && (ret = check_backend(chan->child.pool)))
			return ret;
		cpu_relax();
	}
	return ret;
}

int hbuf_spin(struct hbuf_chan *chan, uint64_t deadline)
{
	int ret;

	if (deadline == HBUF_NOWAIT)
		return spin(chan, deadline);
	/* Another thread may close the end meanwhile. */
	chan->refs++;
	ret = spin(chan, deadline);
	hbl_chan_unref(chan);
	return ret;
}
