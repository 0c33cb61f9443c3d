/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Growing and trimming a pool. */
#ifndef HBK_RESIZE_H
#define HBK_RESIZE_H

#include "core/buffer/client.h"

/* These expect no lock. */
int hbk_pool_grow(struct hbk_pool *pool, u64 committed);
int hbk_pool_trim(struct hbk_client *client);
void hbk_pool_release_segments(struct hbk_pool *pool);

/* The size of the segment that growth would commit, or 0. Either lock will do. */
u32 hbk_pool_growth(const struct hbk_pool *pool);

#endif
