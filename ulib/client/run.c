// SPDX-License-Identifier: MIT
#include "client/explain.h"
#include "client/run.h"

/* @ret is what the ioctl returned. */
unsigned int hbl_run_incomplete(const struct hbuf_pool *pool, struct hbuf_op *ops,
				const struct hbuf_ioc_batch *args, int ret)
{
	unsigned int count = args->batch.count, done = ret < 0 ? args->done : ret, good = 0;

	if (ret < 0 && done < count)
		ops[done++].result = ret;
	while (done < count)
		ops[done++].result = -ECANCELED;
	while (good < count && ops[good].result >= 0)
		good++;
	if (good < count && ops[good].result != -EAGAIN)
		hbl_explain_op(pool, &ops[good]);
	return good;
}

int hbl_run_one(struct hbuf_pool *pool, struct hbuf_op *op, uint64_t deadline)
{
	if (unlikely(!hbl_enter(pool))) {
		op->result = -EBADF;
	} else {
		hbl_run_entered(pool, op, 1, 0, deadline);
		hbl_leave(pool);
	}
	return op->result;
}
