/* SPDX-License-Identifier: MIT */
/* Sentences for hbuf_error_detail(), for the errors that a core gives as a bare number. */
#ifndef HBL_EXPLAIN_H
#define HBL_EXPLAIN_H

#include "client/client.h"

/* Each but the first returns the error that it was given. */
void hbl_explain_op(const struct hbuf_pool *pool, const struct hbuf_op *op);
int hbl_explain_call(const struct hbuf_pool *pool, unsigned int cmd, const void *args, int err);
int hbl_explain_config(const struct hbuf_pool_config *config, int err);
int hbl_explain_alloc(struct hbuf_pool *pool, uint64_t size, int err);

#endif
