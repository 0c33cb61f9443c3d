// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The two ways in which an operation lets others have the lock. */
#include <linux/sched/signal.h>

#include "core/buffer/context.h"

/* A step is about the work of releasing one message. */
#define HBK_YIELD_STEPS	256

/* Call between the items of a long job, with their @steps. Returns whether it dropped the lock. */
bool hbk_yield(struct hbk_context *ctx, u32 steps)
{
	lockdep_assert_held(&ctx->pool->lock);
	WARN_ON_ONCE(ctx->released);

	ctx->steps += steps;
	if (ctx->steps < HBK_YIELD_STEPS)
		return false;
	ctx->steps = 0;
	hbk_unlock(ctx->pool);
	cond_resched();
	hbk_lock(ctx->pool);
	return true;
}

/**
 * hbk_wait() - sleep on a waitq, if the client may
 * @ctx: the operation
 * @group: the client's, or one of its ends'
 * @waitq: like @group, may have been freed by the time this returns
 * @key: lower ones are woken first
 * @deadline: the operation's, or sooner
 *
 * A caller that gives up may have been the one chosen by hbk_wake_one(), and
 * must pass that on.
 *
 * Return: 0 to look again, -EAGAIN, -EBADF, -ECANCELED, -ERESTARTSYS or -ETIMEDOUT.
 */
int hbk_wait(struct hbk_context *ctx, struct hbk_wait_group *group, struct hbk_waitq *waitq,
	     u64 key, u64 deadline)
{
	lockdep_assert_held(&ctx->pool->lock);
	WARN_ON_ONCE(ctx->released);

	if (!deadline)
		return -EAGAIN;
	if (ctx->client->shut_down)
		return -EBADF;
	if (group->interrupted)
		return -ECANCELED;
	return hbk_sleep_on(&ctx->pool->lock, group, waitq, key, deadline);
}
