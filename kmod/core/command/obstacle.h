/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Searching a pool for what keeps an allocation from fitting. */
#ifndef HBK_OBSTACLE_H
#define HBK_OBSTACLE_H

#include "core/buffer/context.h"

/* What lies in a range of memory, from the easiest to remove. Each includes those before it. */
enum hbk_obstacle {
	HBK_OBSTACLE_DROPPABLE,		/* messages that a shortage may drop, if anything */
	HBK_OBSTACLE_LARGE_OVERTAKER,	/* large buffers that overtook the first waiter */
	HBK_OBSTACLE_SMALL_OVERTAKER,
	HBK_OBSTACLE_FIXED,
};

enum hbk_obstacle hbk_least_obstacle(struct hbk_context *ctx, const struct hbk_shape *shape,
				     enum hbk_obstacle good_enough);

#endif
