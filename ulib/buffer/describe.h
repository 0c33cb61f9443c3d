/* SPDX-License-Identifier: MIT */
/* Asking what handles name, and what they keep. */
#ifndef HBL_DESCRIBE_H
#define HBL_DESCRIBE_H

#include "client/client.h"

/* @nth is 0 for the buffer itself, or the place of an attachment plus one. */
static inline struct hbuf_op hbl_describe_op(hbuf_handle handle, uint32_t nth)
{
	return (struct hbuf_op){ .code = HBUF_OP_DESCRIBE, .index = nth, .handle = handle };
}

int hbl_describe(struct hbuf_pool *pool, struct hbuf_op *ops, struct hbuf_buffer_info *infos,
		 unsigned int count);

#endif
