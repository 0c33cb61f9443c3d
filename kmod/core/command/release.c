// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "core/channel/queue.h"
#include "core/command/release.h"
#include "core/table/table.h"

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
