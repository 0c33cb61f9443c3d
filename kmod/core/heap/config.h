/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef HBK_CONFIG_H
#define HBK_CONFIG_H

#include "core/base/base.h"

/* Needs no lock. */
int hbk_config_resolve(struct hbuf_pool_config *config);

#endif
