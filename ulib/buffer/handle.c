// SPDX-License-Identifier: MIT
/* Published buffers. */
#include "alloc/marks.h"
#include "attr/event.h"
#include "client/lookup.h"
#include "client/run.h"
#include "lane/receive.h"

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

static noinline int lookup_in_lanes(struct hbuf_pool *pool, hbuf_handle handle, void **data,
				    size_t *len)
{
	uint64_t value;
	bool found;

	/* A lane may also have been settled since the first look. */
	if (hbl_is_bound(pool->handles, handle) && hbl_enter(pool)) {
		found = hbl_lane_lookup(pool, handle, &value) ||
			hbl_lookup_settled(pool, handle, &value);
		hbl_leave(pool);
	} else {
		found = hbl_lookup(pool->handles, handle, &value);
	}
	if (!found)
		return -ESTALE;
	hbl_output_range(pool, HBUF_SLOT_OFFSET(value), HBUF_SLOT_LEN(value), data, len);
	return 0;
}

int hbuf_lookup(const struct hbuf_pool *pool, hbuf_handle handle, void **data, size_t *len)
{
	uint64_t value;

	if (!hbl_lookup(pool->handles, handle, &value))
		return lookup_in_lanes((struct hbuf_pool *)pool, handle, data, len);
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

static noinline int put_in_kernel(struct hbuf_pool *pool, hbuf_handle handle)
{
	struct hbuf_op op = { .code = HBUF_OP_PUT, .handle = handle };

	return hbl_run_releasing(pool, &op);
}

static noinline int put_any(struct hbuf_pool *pool, hbuf_handle handle)
{
	return hbl_lane_put(pool, handle) ? 0 : put_in_kernel(pool, handle);
}

static noinline int finish_put(struct hbuf_pool *pool, hbuf_handle handle, struct hbl_lane *lane,
			       uint32_t slot)
{
	return hbl_lane_finish_release(lane, slot, handle) ? 0 : put_in_kernel(pool, handle);
}

int hbuf_put(struct hbuf_pool *pool, hbuf_handle handle)
{
	uint32_t slot;
	struct hbl_lane *lane = hbl_grab_last_holder(pool, handle, &slot);

	if (!lane)
		return pool->lanes.joined ? put_any(pool, handle) : put_in_kernel(pool, handle);
	if (unlikely(!hbl_commit_release(lane, slot)))
		return finish_put(pool, handle, lane, slot);
	hbl_lane_unlock(lane);
	return 0;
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
