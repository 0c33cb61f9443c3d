// SPDX-License-Identifier: MIT
/* Copying from, to and between published buffers. */
#include <string.h>

#include "alloc/attach.h"
#include "attr/attr.h"
#include "client/run.h"

/* Takes a reference for the time of a copy. */
static int get_range(struct hbuf_pool *pool, hbuf_handle handle, size_t offset, size_t len,
		     void **range)
{
	size_t whole = 0;
	int ret = hbuf_get(pool, handle, range, &whole);

	if (ret)
		return ret;
	if (offset > whole || len > whole - offset) {
		hbuf_put(pool, handle);
		return -EMSGSIZE;
	}
	*range += offset;
	return 0;
}

static int read_range(struct hbuf_pool *pool, hbuf_handle handle, size_t offset, void *to,
		      size_t len)
{
	void *range = NULL;
	int ret = get_range(pool, handle, offset, len, &range);

	if (!ret && len)
		memmove(to, range, len);
	return ret ?: hbuf_put(pool, handle);
}

int hbuf_read(struct hbuf_pool *pool, hbuf_handle handle, size_t offset, void *to, size_t len)
{
	return HBL_ENTERED(pool, read_range(pool, handle, offset, to, len));
}

static int write_range(struct hbuf_pool *pool, hbuf_handle handle, size_t offset, const void *from,
		       size_t len)
{
	void *range = NULL;
	int ret = hbl_writable(pool) ? get_range(pool, handle, offset, len, &range) : -EROFS;

	if (!ret && len)
		memmove(range, from, len);
	return ret ?: hbuf_put(pool, handle);
}

int hbuf_write(struct hbuf_pool *pool, hbuf_handle handle, size_t offset, const void *from,
	       size_t len)
{
	return HBL_ENTERED(pool, write_range(pool, handle, offset, from, len));
}

/* @source is the result of a HBUF_OP_GET. */
static int publish_copy(struct hbuf_pool *pool, const struct hbuf_op *source, hbuf_handle *copy)
{
	struct hbuf_alloc_params params = { .type = source->index };
	void *buf;
	int ret = hbuf_alloc_with(pool, source->len ?: 1, &buf, &params);

	if (ret)
		return ret;
	memcpy(buf, pool->base + source->offset, source->len);
	ret = hbl_copy_attachments(pool, source->handle, NULL, buf);
	ret = ret ?: hbuf_publish(pool, buf, source->len, copy);
	if (ret)
		hbuf_free(pool, buf);
	return ret;
}

static int refuse_import(struct hbuf_pool *pool, const struct hbuf_op *source)
{
	struct hbuf_buffer_info info = {};
	int ret;

	if (source->len || !(pool->info.caps & HBUF_CAP_IMPORT))
		return 0;
	ret = hbuf_describe(pool, source->handle, &info);
	return !ret && info.kind != HBUF_BUFFER_POOL ? -EMEDIUMTYPE : ret;
}

static int dup_buffer(struct hbuf_pool *pool, hbuf_handle handle, hbuf_handle *copy)
{
	struct hbuf_op source = { .code = HBUF_OP_GET, .handle = handle };
	hbuf_handle fresh = 0;
	int ret = hbl_run_one(pool, &source, HBUF_NOWAIT);

	if (ret)
		return ret;
	ret = refuse_import(pool, &source) ?: hbl_attrs_can_copy(pool, 0, handle);
	ret = ret ?: publish_copy(pool, &source, &fresh);
	ret = ret ?: hbl_attrs_copy(pool, 0, handle, fresh);
	if (!ret)
		*copy = fresh;
	else if (fresh)
		hbuf_put(pool, fresh);
	hbuf_put(pool, handle);
	return ret;
}

int hbuf_dup(struct hbuf_pool *pool, hbuf_handle handle, hbuf_handle *copy)
{
	return HBL_ENTERED(pool, dup_buffer(pool, handle, copy));
}
