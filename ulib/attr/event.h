/* SPDX-License-Identifier: MIT */
/* Running the callbacks that a call has made due. */
#ifndef HBL_EVENT_H
#define HBL_EVENT_H

#include "client/client.h"

int hbl_run_releasing(struct hbuf_pool *pool, struct hbuf_op *op);
int hbl_run_callbacks(struct hbuf_pool *pool);

#endif
