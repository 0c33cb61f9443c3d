/* SPDX-License-Identifier: MIT */
/* The callbacks of the keyvals that a client has made. */
#ifndef HBL_CALLBACK_H
#define HBL_CALLBACK_H

#include "client/client.h"

static inline bool hbl_asks_to_copy(const struct hbuf_keyval_params *params)
{
	return params->on_copy || params->on_dup;
}

int hbl_run_on_copy(const struct hbuf_keyval_params *params, struct hbuf_pool *pool,
		    hbuf_keyval keyval, hbuf_handle handle, uint64_t *value);
int hbl_run_on_delete(const struct hbuf_keyval_params *params, struct hbuf_pool *pool,
		      hbuf_keyval keyval, hbuf_handle handle, uint64_t value);

int hbl_keyval_create_with_callbacks(struct hbuf_pool *pool, struct hbuf_ioc_named *args,
				     const struct hbuf_keyval_params *params);
int hbl_keyval_run_event(struct hbuf_pool *pool, const struct hbuf_notice *event);
int hbl_keyval_copy(struct hbuf_pool *pool, const struct hbuf_op *attr, struct hbuf_op *set);
void hbl_keyvals_end(struct hbuf_pool *pool);
void hbl_keyvals_forked(struct hbuf_pool *pool);

#endif
