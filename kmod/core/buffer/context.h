/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef HBK_CONTEXT_H
#define HBK_CONTEXT_H

#include "core/buffer/client.h"

/**
 * struct hbk_context - one operation on a pool
 * @pool: whose lock it holds, except where a function says that it drops it
 * @client: on whose behalf, or NULL
 * @deadline: for its waits; 0 never waits
 * @own_events: @client collects the events of the deletions that this causes
 * @steps: done since the lock was last dropped
 * @released: buffers that have lost their last reference
 * @removed_queues: queues that no name or end leads to, with their messages
 *
 * The lower layers only add to the two lists. The command layer does the work that
 * they stand for, in hbk_finish(). The lock is never dropped with any @released.
 */
struct hbk_context {
	struct hbk_pool *pool;
	struct hbk_client *client;
	u64 deadline;
	bool own_events;
	u32 steps;
	struct hbk_buf *released;
	struct list_head removed_queues;
};

static inline void hbk_context_init(struct hbk_context *ctx, struct hbk_pool *pool,
				    struct hbk_client *client, u64 deadline)
{
	ctx->pool = pool;
	ctx->client = client;
	ctx->deadline = deadline;
	ctx->own_events = false;
	ctx->steps = 0;
	ctx->released = NULL;
	INIT_LIST_HEAD(&ctx->removed_queues);
}

/* Starts an operation, and takes the lock. hbk_context_unlock() ends it. */
static inline void hbk_context_lock(struct hbk_context *ctx, struct hbk_pool *pool,
				    struct hbk_client *client, u64 deadline)
{
	hbk_context_init(ctx, pool, client, deadline);
	hbk_lock(pool);
}

/* These two drop the lock, and anything may change meanwhile. */
bool hbk_yield(struct hbk_context *ctx, u32 steps);
int hbk_wait(struct hbk_context *ctx, struct hbk_wait_group *group, struct hbk_waitq *waitq,
	     u64 key, u64 deadline);

#endif
