/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The work that follows a last release, and that the lower layers leave in a context. */
#ifndef HBK_RELEASE_H
#define HBK_RELEASE_H

#include "core/buffer/context.h"

struct hbk_table;

void __hbk_finish(struct hbk_context *ctx);

/* Call after each operation. It drops the lock if that removed a queue. */
static inline void hbk_finish(struct hbk_context *ctx)
{
	if (!list_empty(&ctx->released) || !list_empty(&ctx->removed_queues))
		__hbk_finish(ctx);
}

/* Call after each item of a long job. It drops the lock now and then. */
static inline void hbk_step(struct hbk_context *ctx)
{
	hbk_finish(ctx);
	hbk_yield(ctx, 1);
}

static inline void hbk_context_unlock(struct hbk_context *ctx)
{
	hbk_finish(ctx);
	hbk_unlock(ctx->pool);
}

void hbk_table_remove(struct hbk_context *ctx, struct hbk_table *table);

int hbk_op_put(struct hbk_context *ctx, struct hbuf_op *op);
void hbk_buf_unpublish(struct hbk_context *ctx, struct hbk_buf *buf);

#endif
