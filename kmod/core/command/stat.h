/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef HBK_STAT_H
#define HBK_STAT_H

#include "core/buffer/context.h"

int hbk_pool_stat(struct hbk_context *ctx, struct hbuf_ioc_stat *stat);

#endif
