/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Describing a pool, in the records of HBUF_IOC_INSPECT. Nothing here expects the lock. */
#ifndef HBK_INSPECT_H
#define HBK_INSPECT_H

#include "core/channel/end.h"

/* The longest path, with its NUL. */
#define HBK_INSPECT_PATH	4096

int hbk_inspect(struct hbk_pool *pool, const char *path, const struct hbuf_ioc_inspect *args);

/* For these two the client's struct is enough. Cached buffers count as private ones. */
void hbk_inspect_client(struct hbk_client *client, struct hbuf_client_record *record,
			struct hbuf_pool_record *pool_record);
int hbk_inspect_end(struct hbk_client *client, const struct hbk_end_desc *desc,
		    struct hbuf_channel_record *channel, struct hbuf_queue_record *queue);

#endif
