// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include "buffer/describe.h"
#include "client/lookup.h"
#include "lane/receive.h"

#define OPS_AT_ONCE 64

/* Runs one or more operations from hbl_describe_op(). Returns 0, or the first error. */
int hbl_describe(struct hbuf_pool *pool, struct hbuf_op *ops, struct hbuf_buffer_info *infos,
		 unsigned int count)
{
	unsigned int good;

	/* To the kernel, no handle means a private buffer. */
	for (unsigned int i = 0; i < count; i++)
		if (!ops[i].handle)
			return -ESTALE;
	if (!hbl_enter(pool))
		return -EBADF;
	good = hbl_run_entered(pool, ops, count, HBUF_OPS_STOP, HBUF_NOWAIT);
	for (unsigned int i = 0; i < good; i++) {
		infos[i] = (struct hbuf_buffer_info){
			.handle = ops[i].handle,
			.len = ops[i].len,
			.kind = ops[i].value,
			.attachments = ops[i].result,
		};
		if (infos[i].kind == HBUF_BUFFER_POOL)
			infos[i].data = pool->base + ops[i].offset;
	}
	hbl_leave(pool);
	return good < count ? ops[good].result : 0;
}

/* A message in a lane keeps nothing, and asking the kernel would end the lane. */
static int describe_in_lane(struct hbuf_pool *pool, hbuf_handle handle,
			    struct hbuf_buffer_info *info)
{
	uint64_t value;

	if (!hbl_is_bound(pool->handles, handle) || !hbl_lane_lookup(pool, handle, &value))
		return -ENOENT;
	*info = (struct hbuf_buffer_info){ .handle = handle, .len = HBUF_SLOT_LEN(value) };
	info->data = pool->base + HBUF_SLOT_OFFSET(value);
	return 0;
}

int hbuf_describe(struct hbuf_pool *pool, hbuf_handle handle, struct hbuf_buffer_info *info)
{
	struct hbuf_op op = hbl_describe_op(handle, 0);
	int ret = HBL_ENTERED(pool, describe_in_lane(pool, handle, info));

	return ret == -ENOENT ? hbl_describe(pool, &op, info, 1) : ret;
}

int hbuf_attachments(struct hbuf_pool *pool, hbuf_handle handle, struct hbuf_buffer_info *infos,
		     unsigned int room)
{
	struct hbuf_buffer_info own = {};
	int ret = hbuf_describe(pool, handle, &own);
	unsigned int wanted = MIN(own.attachments, room);

	for (unsigned int done = 0; !ret && done < wanted; done += OPS_AT_ONCE) {
		unsigned int count = MIN(wanted - done, OPS_AT_ONCE);
		struct hbuf_op ops[OPS_AT_ONCE];

		for (unsigned int i = 0; i < count; i++)
			ops[i] = hbl_describe_op(handle, done + i + 1);
		ret = hbl_describe(pool, ops, infos + done, count);
	}
	return ret ?: (int)own.attachments;
}
