/* SPDX-License-Identifier: MIT */
/* The attributes of a buffer, or of an entry in a table. @table is 0 for a buffer. */
#ifndef HBL_ATTR_H
#define HBL_ATTR_H

#include "client/client.h"

int hbl_attr_set(struct hbuf_pool *pool, uint32_t table, hbuf_handle handle, hbuf_keyval keyval,
		 uint64_t value);
int hbl_attr_get(struct hbuf_pool *pool, uint32_t table, hbuf_handle handle, hbuf_keyval keyval,
		 uint64_t *value);
int hbl_attr_delete(struct hbuf_pool *pool, uint32_t table, hbuf_handle handle, hbuf_keyval keyval);

/* For a duplicate. */
int hbl_attrs_can_copy(struct hbuf_pool *pool, uint32_t table, hbuf_handle from);
int hbl_attrs_copy(struct hbuf_pool *pool, uint32_t table, hbuf_handle from, hbuf_handle to);

#endif
