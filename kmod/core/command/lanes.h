/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Settling lanes before whatever needs the true books, and the parties' comings and goings. */
#ifndef HBK_LANES_H
#define HBK_LANES_H

#include "core/buffer/context.h"

/* These return whether they settled one, and keep the lock. */
bool hbk_settle_named(struct hbk_context *ctx, const char *channel);
bool hbk_settle_end(struct hbk_context *ctx, u32 id);
bool hbk_settle_handle(struct hbk_context *ctx, u64 handle);

/* These may drop it. */
bool hbk_settle_all(struct hbk_context *ctx, const struct hbk_account *only);
bool hbk_settle_for_retry(struct hbk_context *ctx, int error, u32 end, u64 handle);
void hbk_lanes_exclude(struct hbk_context *ctx);
int hbk_leave_and_close(struct hbk_context *ctx, u32 id, bool clean);
int hbk_op_lane_join(struct hbk_context *ctx, struct hbuf_op *op);
int hbk_op_lane_report(struct hbk_context *ctx, struct hbuf_op *op);
int hbk_op_lane_leave(struct hbk_context *ctx, struct hbuf_op *op);
int hbk_op_settle(struct hbk_context *ctx, struct hbuf_op *op);

#endif
