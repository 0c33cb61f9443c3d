/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The operations that need memory or quota, and what they do when there is none. */
#ifndef HBK_SHORTAGE_H
#define HBK_SHORTAGE_H

#include "core/buffer/context.h"

int hbk_set_quota(struct hbk_context *ctx, u64 quota);

int hbk_op_alloc(struct hbk_context *ctx, struct hbuf_op *op);
int hbk_op_take(struct hbk_context *ctx, struct hbuf_op *op);

#endif
