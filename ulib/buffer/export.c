// SPDX-License-Identifier: MIT
/* Buffers as dma-bufs, and other drivers' files as buffers. */
#include "alloc/attach.h"
#include "client/client.h"

int hbuf_export(struct hbuf_pool *pool, hbuf_handle handle, unsigned int flags)
{
	HBL_MAKES_FDS;
	struct hbuf_ioc_object args = { .size = sizeof(args), .flags = flags, .value = handle };

	if (!(pool->info.caps & (HBUF_CAP_EXPORT | HBUF_CAP_IMPORT)))
		return -EOPNOTSUPP;
	return hbl_call(pool, HBUF_IOC_EXPORT, &args);
}

static int import(struct hbuf_pool *pool, int fd, unsigned int flags, hbuf_handle *handle)
{
	struct hbuf_ioc_import args = { .size = sizeof(args), .flags = flags, .fd = fd };
	void *buf;
	int ret = hbuf_alloc(pool, 1, &buf);

	if (ret)
		return ret;
	args.offset = hbl_offset(pool, buf);
	ret = hbl_forbid_caching(pool, buf);
	ret = ret ?: hbl_call(pool, HBUF_IOC_IMPORT, &args);
	ret = ret ?: hbuf_publish(pool, buf, 0, handle);
	if (ret)
		hbuf_free(pool, buf);
	return ret;
}

int hbuf_import(struct hbuf_pool *pool, int fd, unsigned int flags, hbuf_handle *handle)
{
	if (!(pool->info.caps & HBUF_CAP_IMPORT))
		return -EOPNOTSUPP;
	return HBL_ENTERED(pool, import(pool, fd, flags, handle));
}
