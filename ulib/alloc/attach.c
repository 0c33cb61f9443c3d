// SPDX-License-Identifier: MIT
#include "alloc/attach.h"
#include "alloc/marks.h"
#include "client/run.h"

/* For a private buffer that the program has. Returns 0 or an error. */
int hbl_forbid_caching(struct hbuf_pool *pool, const void *buf)
{
	int mark = hbl_mark_of(pool, buf);

	if (mark < 0)
		return mark;
	hbl_mark_store(pool, hbl_grain(pool, buf), mark | HBL_MARK_UNCACHED);
	return 0;
}

static int attach(struct hbuf_pool *pool, void *buf, hbuf_handle handle, unsigned int flags)
{
	struct hbuf_op op = {
		.code = HBUF_OP_ATTACH,
		.flags = flags,
		.handle = handle,
		.offset = hbl_offset(pool, buf),
	};

	return hbl_forbid_caching(pool, buf) ?: hbl_run_one(pool, &op, HBUF_NOWAIT);
}

int hbuf_attach(struct hbuf_pool *pool, void *buf, hbuf_handle handle, unsigned int flags)
{
	if (flags & ~HBUF_MSG_LEND)
		return -EINVAL;
	return hbl_writable(pool) ? HBL_ENTERED(pool, attach(pool, buf, handle, flags)) : -EROFS;
}

/* Gives @to those of the buffer with @handle; or, if that is 0, of the private buffer @from. */
int hbl_copy_attachments(struct hbuf_pool *pool, hbuf_handle handle, const void *from, void *to)
{
	for (uint32_t nth = 1;; nth++) {
		struct hbuf_op op = {
			.code = HBUF_OP_DESCRIBE,
			.index = nth,
			.handle = handle,
			.offset = handle ? 0 : hbl_offset(pool, from),
		};
		int ret = hbl_run_one(pool, &op, HBUF_NOWAIT);

		/* An older module has no attachments. */
		if (ret == -ENOENT || ret == -EOPNOTSUPP)
			return 0;
		if (ret >= 0)
			ret = hbuf_attach(pool, to, op.handle, 0);
		if (ret < 0)
			return ret;
	}
}
