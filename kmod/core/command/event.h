/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef HBK_EVENT_H
#define HBK_EVENT_H

#include "core/buffer/context.h"

int hbk_op_events(struct hbk_context *ctx, struct hbuf_op *op);

#endif
