/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Counting and taking back all of a pool's caches. Both may drop the lock. */
#ifndef HBK_RECLAIM_H
#define HBK_RECLAIM_H

#include "core/buffer/cache.h"

void hbk_caches_count(struct hbk_context *ctx, struct hbk_cached *cached);
void hbk_caches_reclaim(struct hbk_context *ctx, struct hbk_client *only, u32 own_cache,
			u64 needed);

#endif
