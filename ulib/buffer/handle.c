// SPDX-License-Identifier: MIT
/* Published buffers. */
#include "alloc/marks.h"
#include "attr/event.h"
#include "client/lookup.h"
#include "client/run.h"

int hbuf_publish(struct hbuf_pool *pool, void *buf, size_t len, hbuf_handle *handle)
{
	struct hbuf_op op = { .code = HBUF_OP_PUBLISH,
			      .offset = hbl_offset(pool, buf),
			      .len = len };
	int mark = hbl_claim(pool, buf, len);

	if (mark < 0)
		return mark;
	if (hbl_run_one(pool, &op, HBUF_NOWAIT))
		hbl_unclaim(pool, op.offset, mark);
	else
		*handle = op.handle;
	return op.result;
}

int hbuf_lookup(const struct hbuf_pool *pool, hbuf_handle handle, void **data, size_t *len)
{
	uint64_t value;

	if (!hbl_lookup(pool->handles, handle, &value))
		return -ESTALE;
	hbl_output_range(pool, HBUF_SLOT_OFFSET(value), HBUF_SLOT_LEN(value), data, len);
	return 0;
}

int hbuf_get(struct hbuf_pool *pool, hbuf_handle handle, void **data, size_t *len)
{
	struct hbuf_op op = { .code = HBUF_OP_GET, .handle = handle };

	if (!hbl_run_one(pool, &op, HBUF_NOWAIT))
		hbl_output_range(pool, op.offset, op.len, data, len);
	return op.result;
}

int hbuf_put(struct hbuf_pool *pool, hbuf_handle handle)
{
	struct hbuf_op op = { .code = HBUF_OP_PUT, .handle = handle };

	return hbl_run_releasing(pool, &op);
}

int hbuf_take(struct hbuf_pool *pool, hbuf_handle handle, void **buf)
{
	struct hbuf_op op = { .code = HBUF_OP_TAKE, .handle = handle };
	int ret = hbl_marks_cover_handle(pool, handle);

	if (ret)
		return ret;
	ret = hbl_run_releasing(pool, &op);
	if (!op.result)
		*buf = hbl_adopt(pool, op.offset, op.len, op.index, op.value);
	return ret;
}
