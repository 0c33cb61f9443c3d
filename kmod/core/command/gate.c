// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/hrtimer.h>

#include "core/buffer/alloc.h"
#include "core/buffer/reclaim.h"
#include "core/command/gate.h"
#include "core/command/obstacle.h"

/* The first period, which grows with the time that a search of the pool takes. */
#define HBK_GATE_MS		10
#define HBK_GATE_MS_PER_GIB	4
#define HBK_GATE_MAX_DOUBLINGS	20

/* @buf has just been allocated ahead of the first waiter. */
void hbk_gate_passed(struct hbk_pool *pool, struct hbk_buf *buf)
{
	struct hbk_space *space = &pool->space;

	buf->epoch = space->epoch;
	if (!space->overtaken)
		hbk_waiter_wake(list_first_entry(&space->waiters, struct hbk_waiter, link));
	space->overtaken = true;
}

/* Opens the gate, and forgets who has passed it. */
void hbk_gate_reset(struct hbk_pool *pool)
{
	struct hbk_space *space = &pool->space;

	space->gate = HBK_GATE_OPEN;
	space->overtaken = false;
	space->epoch++;
	hbk_space_freed(pool);
}

/*
 * The highest gate behind which the pool would come to have room for @shape. Small buffers
 * go on passing if that is enough, as the holders of large ones often need a few.
 */
static u32 hbk_choose_gate(struct hbk_context *ctx, const struct hbk_shape *shape)
{
	/* A cached buffer would look like one in use. Caches stay revoked while anyone waits. */
	hbk_caches_reclaim(ctx, NULL, 0, 0);
	switch (hbk_least_obstacle(ctx, shape, HBK_OBSTACLE_LARGE_OVERTAKER)) {
	case HBK_OBSTACLE_FIXED:
		return HBK_GATE_OPEN;
	case HBK_OBSTACLE_SMALL_OVERTAKER:
		return 0;
	default:
		return HBK_SMALL_MAX;
	}
}

static u64 hbk_gate_period(const struct hbk_pool *pool, const struct hbk_gate_timer *timer)
{
	u64 ms = HBK_GATE_MS + (pool->heap.committed >> 30) * HBK_GATE_MS_PER_GIB;

	return ms * NSEC_PER_MSEC << min_t(u32, timer->failures, HBK_GATE_MAX_DOUBLINGS);
}

/**
 * hbk_gate_update() - open or close the gate, if it is time
 * @ctx: the first waiter's; its lock may be dropped
 * @timer: that waiter's
 * @shape: what it waits for
 *
 * Return: when to call this again, if nothing wakes the waiter before.
 */
u64 hbk_gate_update(struct hbk_context *ctx, struct hbk_gate_timer *timer,
		    const struct hbk_shape *shape)
{
	struct hbk_space *space = &ctx->pool->space;
	u32 epoch = space->epoch, gate;

	if (!space->overtaken)
		return HBUF_DEADLINE_NEVER;
	if (!timer->due)
		timer->due = hbk_now() + hbk_gate_period(ctx->pool, timer);
	if (hbk_now() < timer->due)
		return timer->due;

	timer->due = 0;
	if (space->gate != HBK_GATE_OPEN) {
		timer->failures++;
		hbk_gate_reset(ctx->pool);
		return HBUF_DEADLINE_NEVER;
	}

	gate = hbk_choose_gate(ctx, shape);
	/* Another epoch means that the waiter was served during the search. */
	if (gate == HBK_GATE_OPEN || space->epoch != epoch)
		return HBUF_DEADLINE_NEVER;
	space->gate = gate;
	timer->due = hbk_now() + hbk_gate_period(ctx->pool, timer);
	return timer->due;
}
