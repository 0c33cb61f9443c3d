/* SPDX-License-Identifier: MIT */
/* Running operations on a back end. */
#ifndef HBL_RUN_H
#define HBL_RUN_H

#include <sys/ioctl.h>

#include "client/client.h"

unsigned int hbl_run_incomplete(const struct hbuf_pool *pool, struct hbuf_op *ops,
				const struct hbuf_ioc_batch *args, int ret);

/*
 * Runs operations and gives each a result: if the batch itself fails, the first
 * that did not run has that error, and the rest -ECANCELED. With HBUF_OPS_STOP,
 * returns how many succeeded. The caller has entered the pool.
 */
static inline unsigned int hbl_run_entered(struct hbuf_pool *pool, struct hbuf_op *ops,
					   unsigned int count, uint32_t flags, uint64_t deadline)
{
	struct hbuf_ioc_batch args = {
		.batch = { .ops = (uintptr_t)ops, .count = count, .flags = flags },
		.deadline = deadline,
	};
	int ret;

	if (pool->link.backend != &hbl_kernel_backend) {
		ret = pool->link.backend->call(&pool->link, HBUF_IOC_BATCH, &args);
	} else {
		ret = ioctl(pool->link.fd, HBUF_IOC_BATCH, &args);
		ret = unlikely(ret < 0) ? -errno : ret;
	}
	if (unlikely(ret != count || !count || ops[count - 1].result < 0))
		return hbl_run_incomplete(pool, ops, &args, ret);
	return count;
}

/* Enters the pool itself, and returns the operation's result. */
int hbl_run_one(struct hbuf_pool *pool, struct hbuf_op *op, uint64_t deadline);

#endif
