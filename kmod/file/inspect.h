/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* HBUF_IOC_INSPECT: which pool is meant, and who may see it. */
#ifndef HBUF_INSPECT_H
#define HBUF_INSPECT_H

#include "core/base/base.h"

int hbuf_inspect(struct hbk_client *client, void __user *arg);

#endif
