// SPDX-License-Identifier: MIT
/* Buffers as dma-bufs. */
#include "client/client.h"

int hbuf_export(struct hbuf_pool *pool, hbuf_handle handle, unsigned int flags)
{
	HBL_MAKES_FDS;
	struct hbuf_ioc_object args = { .size = sizeof(args), .flags = flags, .value = handle };

	if (!(pool->info.caps & HBUF_CAP_EXPORT))
		return -EOPNOTSUPP;
	return hbl_call(pool, HBUF_IOC_EXPORT, &args);
}
