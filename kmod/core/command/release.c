// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "core/buffer/attr.h"
#include "core/channel/consumer.h"
#include "core/command/release.h"
#include "core/table/table.h"

/* For a buffer with no references left. Its handle is stale from here on. */
void hbk_buf_unpublish(struct hbk_context *ctx, struct hbk_buf *buf)
{
	hbk_attrs_clear(ctx, &hbk_published_of(ctx->pool, buf->handle)->attrs);
	hbk_slots_clear(&ctx->pool->published.table, HBUF_HANDLE_INDEX(buf->handle));
}

static void hbk_free_released(struct hbk_context *ctx)
{
	while (!list_empty(&ctx->released)) {
		struct hbk_buf *buf = list_first_entry(&ctx->released, struct hbk_buf, released);

		list_del(&buf->released);
		hbk_buf_unpublish(ctx, buf);
		hbk_free(ctx->pool, buf);
	}
}

void __hbk_finish(struct hbk_context *ctx)
{
	hbk_free_released(ctx);
	while (unlikely(!list_empty(&ctx->removed_queues))) {
		hbk_queue_drain(ctx,
				list_first_entry(&ctx->removed_queues, struct hbk_queue, link));
		hbk_free_released(ctx);
		hbk_yield(ctx, 1);
	}
}

/* Drops the lock. */
void hbk_table_remove(struct hbk_context *ctx, struct hbk_table *table)
{
	u32 index = 0;

	hbk_table_unlink(ctx->pool, table);
	while (hbk_table_remove_next(ctx, table, &index))
		hbk_step(ctx);
	hbk_table_destroy(ctx->pool, table);
}

int hbk_op_put(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hbk_ref *ref = hbk_ref_find(ctx->client, op->handle);

	if (IS_ERR(ref))
		return PTR_ERR(ref);
	hbk_ref_put(ctx, ref);
	return 0;
}
