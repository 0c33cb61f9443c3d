/* SPDX-License-Identifier: MIT */
/* The two halves of making a client, between which its link is made. */
#ifndef HBL_POOL_H
#define HBL_POOL_H

#include "client/client.h"

extern struct hbl_fork_hooks hbl_pool_fork_hooks;

struct hbuf_pool *hbl_pool_new(void);
int hbl_pool_start(struct hbuf_pool *pool, int ret, struct hbuf_pool **out);

#endif
