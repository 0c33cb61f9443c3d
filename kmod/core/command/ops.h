/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The operations and set-up calls that this layer carries out itself. All may drop the lock. */
#ifndef HBK_OPS_H
#define HBK_OPS_H

#include "core/buffer/context.h"

/* event.c */
int hbk_op_events(struct hbk_context *ctx, struct hbuf_op *op);

/* shortage.c */
int hbk_op_alloc(struct hbk_context *ctx, struct hbuf_op *op);
int hbk_op_take(struct hbk_context *ctx, struct hbuf_op *op);
int hbk_set_quota(struct hbk_context *ctx, u64 quota);

/* stat.c */
int hbk_pool_stat(struct hbk_context *ctx, struct hbuf_ioc_stat *stat);

#endif
