// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/hrtimer.h>

#include "core/buffer/alloc.h"
#include "core/command/gate.h"

/* The first period, which grows with the time that a search of the pool takes. */
#define HBK_GATE_MS		10
#define HBK_GATE_MS_PER_GIB	4
#define HBK_GATE_MAX_DOUBLINGS	20

/* Units that a search passes in the time of one step. */
#define HBK_UNITS_PER_STEP	32

/* @buf has just been allocated ahead of the first waiter. */
void hbk_gate_passed(struct hbk_pool *pool, struct hbk_buf *buf)
{
	struct hbk_space *space = &pool->space;

	buf->block->epoch = space->epoch;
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

/* Whether units @from to @to of a segment have room for @shape. */
static bool hbk_run_fits(u32 from, u32 to, const struct hbk_shape *shape)
{
	return ALIGN((u64)from * HBK_UNIT, shape->align) + shape->size <= (u64)to * HBK_UNIT;
}

/*
 * The highest gate behind which a segment would come to have room for @shape. Small buffers
 * go on passing if that is enough, as the holders of large ones often need a few.
 *
 * It drops the lock now and then, and may then take the rest of a block for free space.
 * That only closes the gate in vain.
 */
static u32 hbk_segment_gate(struct hbk_context *ctx, u32 nr, const struct hbk_shape *shape)
{
	struct hbk_heap *heap = &ctx->pool->heap;
	u32 nr_units = hbk_segment_size(heap, nr) / HBK_UNIT, gate = HBK_GATE_OPEN;
	u32 after_old = 0, after_small = 0, steps = 0;

	for (u32 unit = 0; unit < nr_units && heap->segments[nr].blocks;) {
		struct hbk_block *block = heap->segments[nr].blocks[unit];

		if (!block) {
			unit++;
		} else {
			unit = block->extent->start % heap->segment_units + block->extent->units;
			if (block->epoch != ctx->pool->space.epoch)
				after_old = unit;
			if (block->epoch != ctx->pool->space.epoch || block->size <= HBK_SMALL_MAX)
				after_small = unit;
		}
		if (hbk_run_fits(after_small, unit, shape))
			return HBK_SMALL_MAX;
		if (hbk_run_fits(after_old, unit, shape))
			gate = 0;
		if (++steps % HBK_UNITS_PER_STEP == 0)
			hbk_yield(ctx, 1);
	}
	return gate;
}

static u32 hbk_choose_gate(struct hbk_context *ctx, const struct hbk_shape *shape)
{
	u32 gate = HBK_GATE_OPEN;

	for (u32 nr = 0; nr < ctx->pool->heap.nr_segments && gate != HBK_SMALL_MAX; nr++) {
		u32 here = hbk_segment_gate(ctx, nr, shape);

		if (here != HBK_GATE_OPEN)
			gate = here;
	}
	return gate;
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
