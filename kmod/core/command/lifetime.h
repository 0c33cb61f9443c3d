/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What keeps a pool: a kref keeps its struct, and a use keeps its contents too. */
#ifndef HBK_LIFETIME_H
#define HBK_LIFETIME_H

#include "core/buffer/context.h"

/* The struct, and a bound on what the host keeps for the pool and for each of its segments. */
static inline size_t hbk_pool_cost(const struct hbuf_pool_config *config)
{
	return hbk_record_cost(sizeof(struct hbk_pool)) + 2 * HBK_FILE_COST +
	       DIV_ROUND_UP(config->max_size, config->segment_size) * 128;
}

/* These two need no lock, and never take it. */
void hbk_pool_put(struct hbk_pool *pool);
void hbk_client_put(struct hbk_client *client);

void hbk_pool_unlock_and_reap(struct hbk_pool *pool);
void hbk_pool_unuse_and_unlock(struct hbk_context *ctx);

#endif
