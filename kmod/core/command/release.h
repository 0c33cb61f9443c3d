/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The work that follows a last release, and that the lower layers leave in a context. */
#ifndef HBK_RELEASE_H
#define HBK_RELEASE_H

#include "core/buffer/attach.h"
#include "core/buffer/attr.h"
#include "core/buffer/cache.h"

struct hbk_table;

/* For a buffer with no references left. Its handle is stale from here on. */
static __always_inline void hbk_buf_unpublish(struct hbk_context *ctx, struct hbk_buf *buf)
{
	u64 handle = buf->handle;

	hbk_attrs_clear(ctx, &hbk_published_of(ctx->pool, handle)->attrs);
	hbk_slots_clear(&ctx->pool->published.table, HBUF_HANDLE_INDEX(handle));
	hbk_detach(ctx, buf);
}

static __always_inline void hbk_free_first_released(struct hbk_context *ctx)
{
	struct hbk_buf *buf = ctx->released;

	ctx->released = buf->next_released;
	hbk_buf_unpublish(ctx, buf);
	hbk_recycle(ctx->pool, buf);
}

/* The part of hbk_finish() that is enough for an operation that removes no queue. */
static __always_inline void hbk_free_released(struct hbk_context *ctx)
{
	while (ctx->released)
		hbk_free_first_released(ctx);
}

void __hbk_finish(struct hbk_context *ctx);

/* Call after each operation. It drops the lock if that removed a queue. */
static inline void hbk_finish(struct hbk_context *ctx)
{
	if (ctx->released || !list_empty(&ctx->removed_queues))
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

#endif
