/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * An allocation that fits may overtake one that waits, since its caller may be the one who
 * would then free the space. A stream of them could starve the first waiter, though. So that
 * waiter closes a gate on them whenever their buffers are all that stands in its way.
 *
 * Those buffers may in turn not be freed until their holders get more. So the gate opens
 * again after a time, which doubles each time that it was closed in vain.
 */
#ifndef HBK_GATE_H
#define HBK_GATE_H

#include "core/buffer/context.h"

/**
 * struct hbk_gate_timer - the first waiter's schedule; starts as zeros
 * @due: when to look at the gate again, or 0
 * @failures: times that closing it did not help
 */
struct hbk_gate_timer {
	u64 due;
	u32 failures;
};

void hbk_gate_passed(struct hbk_pool *pool, struct hbk_buf *buf);
void hbk_gate_reset(struct hbk_pool *pool);
u64 hbk_gate_update(struct hbk_context *ctx, struct hbk_gate_timer *timer,
		    const struct hbk_shape *shape);

#endif
