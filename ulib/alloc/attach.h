/* SPDX-License-Identifier: MIT */
/* Giving a private buffer something to keep. */
#ifndef HBL_ATTACH_H
#define HBL_ATTACH_H

#include "client/client.h"

int hbl_forbid_caching(struct hbuf_pool *pool, const void *buf);
int hbl_copy_attachments(struct hbuf_pool *pool, hbuf_handle handle, const void *from, void *to);

#endif
