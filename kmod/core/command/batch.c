// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The engine behind both HBUF_IOC_BATCH and IORING_OP_URING_CMD. */
#include <linux/nospec.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "core/buffer/cache.h"
#include "core/buffer/copyout.h"
#include "core/channel/lane.h"
#include "core/channel/transfer.h"
#include "core/command/command.h"
#include "core/command/lanes.h"
#include "core/command/ops.h"
#include "core/command/release.h"
#include "core/table/table.h"

/* Operations copied in at a time, to the stack, and run under one taking of the lock. */
#define HBK_CHUNK_OPS	16

/* The fields of struct hbuf_op that an operation reads. */
#define IN_ID		BIT(0)
#define IN_INDEX	BIT(1)
#define IN_HANDLE	BIT(2)
#define IN_OFFSET	BIT(3)
#define IN_LEN		BIT(4)
#define IN_VALUE	BIT(5)
#define IN_ENTRY	(IN_ID | IN_INDEX | IN_HANDLE)
#define IN_MESSAGE	(IN_ID | IN_HANDLE | IN_OFFSET | IN_LEN | IN_VALUE)

/**
 * struct hbk_op_def - how to check and run one kind of operation
 * @run: called with the pool's lock held; returns the result
 * @inputs: the other fields must be zero
 * @flags: those that it takes, besides HBUF_OPF_NOWAIT
 * @writer: refused to a read-only client
 * @quiet: its caller has no way to report a delete callback, so those become events
 */
struct hbk_op_def {
	int (*run)(struct hbk_context *ctx, struct hbuf_op *op);
	u8 inputs;
	u16 flags;
	bool writer;
	bool quiet;
};

static __always_inline int hbk_op_put(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hbk_ref *ref = hbk_ref_find(ctx->client, op->handle);

	if (IS_ERR(ref))
		return hbk_dispute_end(ctx, op->handle) ? 0 : PTR_ERR(ref);
	hbk_ref_put(ctx, ref);
	return 0;
}

static int hbk_op_nop(struct hbk_context *ctx, struct hbuf_op *op)
{
	return 0;
}

static const struct hbk_op_def hbk_op_defs[] = {
	[HBUF_OP_NOP] = { hbk_op_nop },
	[HBUF_OP_ALLOC] = {
		hbk_op_alloc, IN_ID | IN_INDEX | IN_LEN | IN_VALUE, HBUF_OPF_NOTIFY,
		.writer = true, .quiet = true
	},
	[HBUF_OP_FREE] = { hbk_op_free, IN_OFFSET, .writer = true, .quiet = true },
	[HBUF_OP_EXTEND] = { hbk_op_extend, IN_OFFSET | IN_LEN, .writer = true },
	[HBUF_OP_REFILL] = { hbk_op_refill, IN_ID | IN_INDEX | IN_LEN | IN_VALUE, .writer = true },
	[HBUF_OP_DRAIN] = {
		hbk_op_drain, IN_ID | IN_INDEX | IN_VALUE, HBUF_OPF_ALL, .writer = true
	},
	[HBUF_OP_PUBLISH] = { hbk_op_publish, IN_OFFSET | IN_LEN, .writer = true },
	[HBUF_OP_GET] = { hbk_op_get, IN_HANDLE },
	[HBUF_OP_PUT] = { hbk_op_put, IN_HANDLE },
	[HBUF_OP_TAKE] = { hbk_op_take, IN_HANDLE, .writer = true },
	[HBUF_OP_SEND] = {
		hbk_op_send, IN_MESSAGE, HBUF_OPF_KEEP | HBUF_OPF_LEND | HBUF_OPF_LANE,
		.quiet = true
	},
	[HBUF_OP_RECV] = { hbk_op_recv, IN_ID | IN_LEN | IN_VALUE, HBUF_OPF_LANE },
	[HBUF_OP_FLUSH] = { hbk_op_flush, IN_ID },
	[HBUF_OP_NOTICES] = { hbk_op_events, IN_LEN | IN_VALUE, HBUF_OPF_OWN },
	[HBUF_OP_TABLE_INSERT] = {
		hbk_op_table_fill, IN_ID | IN_VALUE, HBUF_OPF_CYCLIC | HBUF_OPF_PERSIST,
		.writer = true
	},
	[HBUF_OP_TABLE_SET] = {
		hbk_op_table_fill, IN_ID | IN_INDEX | IN_VALUE, HBUF_OPF_EXCL | HBUF_OPF_PERSIST,
		.writer = true
	},
	[HBUF_OP_TABLE_LOOKUP] = {
		hbk_op_table_find, IN_ENTRY, HBUF_OPF_AT | HBUF_OPF_NEXT | HBUF_OPF_REF
	},
	[HBUF_OP_TABLE_REMOVE] = {
		hbk_op_table_find, IN_ENTRY, HBUF_OPF_AT | HBUF_OPF_REF, .writer = true
	},
	[HBUF_OP_TABLE_STAT] = { hbk_op_table_stat, IN_ID },
	[HBUF_OP_ATTR_SET] = { hbk_op_attr, IN_ENTRY | IN_VALUE, HBUF_OPF_COPY, .writer = true },
	[HBUF_OP_ATTR_GET] = { hbk_op_attr, IN_ENTRY, HBUF_OPF_NEXT },
	[HBUF_OP_ATTR_DELETE] = { hbk_op_attr, IN_ENTRY, .writer = true },
	[HBUF_OP_RECEIVERS] = { hbk_op_receivers, IN_ID | IN_LEN },
	[HBUF_OP_SETTLE] = { hbk_op_settle, IN_HANDLE, .quiet = true },
	[HBUF_OP_LANE_JOIN] = { hbk_op_lane_join, IN_ID },
	[HBUF_OP_LANE_BIND] = { hbk_op_lane_bind, IN_ID | IN_OFFSET, .writer = true },
	[HBUF_OP_LANE_REPORT] = { hbk_op_lane_report, IN_ENTRY, HBUF_OPF_NOTIFY, .quiet = true },
	[HBUF_OP_LANE_LEAVE] = { hbk_op_lane_leave, IN_ID, .quiet = true },
	[HBUF_OP_ATTACH] = { hbk_op_attach, IN_HANDLE | IN_OFFSET, HBUF_OPF_LEND, .writer = true },
	[HBUF_OP_DESCRIBE] = { hbk_op_describe, IN_INDEX | IN_HANDLE | IN_OFFSET },
	[HBUF_OP_CALL] = { hbk_op_call, IN_MESSAGE, HBUF_OPF_KEEP | HBUF_OPF_LEND, .quiet = true },
	[HBUF_OP_ANSWER] = { hbk_op_answer, IN_ID | IN_INDEX, .quiet = true },
	[HBUF_OP_CANCEL] = { hbk_op_cancel, IN_ID | IN_INDEX, .quiet = true },
	[HBUF_OP_REPLY] = {
		hbk_op_reply, IN_MESSAGE | IN_INDEX, HBUF_OPF_KEEP | HBUF_OPF_LEND,
		.writer = true, .quiet = true
	},
};

/* Not zero if @op has a flag or a field that @def does not take. */
static __always_inline u64 hbk_unused_fields(const struct hbuf_op *op, const struct hbk_op_def *def)
{
	return (op->flags & ~(def->flags | HBUF_OPF_NOWAIT)) |
	       (def->inputs & IN_ID ? 0 : op->id) |
	       (def->inputs & IN_INDEX ? 0 : op->index) |
	       (def->inputs & IN_HANDLE ? 0 : op->handle) |
	       (def->inputs & IN_OFFSET ? 0 : op->offset) |
	       (def->inputs & IN_LEN ? 0 : op->len) |
	       (def->inputs & IN_VALUE ? 0 : op->value);
}

static __always_inline int hbk_run_as(u32 code, struct hbk_context *ctx, struct hbuf_op *op)
{
	const struct hbk_op_def *def = &hbk_op_defs[code];

	if (unlikely(hbk_unused_fields(op, def)))
		return -EINVAL;
	if (unlikely(def->writer && !ctx->client->writable))
		return -EROFS;
	ctx->own_events = !def->quiet;
	return def->run(ctx, op);
}

/* With a constant code the checks fold to a few tests, and the call needs no retpoline. */
static __always_inline int hbk_run_op(struct hbk_context *ctx, struct hbuf_op *op)
{
	switch (op->code) {
	case HBUF_OP_PUT:
		return hbk_run_as(HBUF_OP_PUT, ctx, op);
	case HBUF_OP_SEND:
		return hbk_run_as(HBUF_OP_SEND, ctx, op);
	case HBUF_OP_RECV:
		return hbk_run_as(HBUF_OP_RECV, ctx, op);
	case HBUF_OP_TABLE_INSERT:
		return hbk_run_as(HBUF_OP_TABLE_INSERT, ctx, op);
	case HBUF_OP_TABLE_REMOVE:
		return hbk_run_as(HBUF_OP_TABLE_REMOVE, ctx, op);
	}
	if (op->code >= ARRAY_SIZE(hbk_op_defs))
		return -EOPNOTSUPP;
	return hbk_run_as(array_index_nospec(op->code, ARRAY_SIZE(hbk_op_defs)), ctx, op);
}

/* For an operation that has failed. Settles the lanes that were the cause, and runs it again. */
static noinline int hbk_retry_op(struct hbk_context *ctx, struct hbuf_op *op)
{
	bool fills = op->code == HBUF_OP_TABLE_INSERT || op->code == HBUF_OP_TABLE_SET;
	int ret = op->result;

	while (!(ret == -EINPROGRESS && (op->flags & HBUF_OPF_LANE))) {
		/* The deletions that settling causes are not this operation's. */
		ctx->own_events = false;
		if (!hbk_settle_for_retry(ctx, ret, op->id, fills ? op->value : op->handle))
			break;
		ret = hbk_run_op(ctx, op);
		hbk_free_released(ctx);
	}
	return ret;
}

/* An operation as it is copied. */
union hbk_op_words {
	struct hbuf_op op;
	u64 words[6];
};

static_assert(sizeof(struct hbuf_op) == sizeof_field(union hbk_op_words, words));

/*
 * For one or two operations, copy_from_user() would spend more on checking the
 * kernel's array than on the copy. @count is from 1 to HBK_CHUNK_OPS.
 */
static int hbk_ops_in(union hbk_op_words *op, union hbk_op_words __user *from, u32 count)
{
	union hbk_op_words __user *user = from;
	const union hbk_op_words *first = op;

	if (!hbk_user_begin(from, count * sizeof(*from)))
		return -EFAULT;
	do {
		unsafe_get_user(op->words[0], &user->words[0], fault);
		unsafe_get_user(op->words[1], &user->words[1], fault);
		unsafe_get_user(op->words[2], &user->words[2], fault);
		unsafe_get_user(op->words[3], &user->words[3], fault);
		unsafe_get_user(op->words[4], &user->words[4], fault);
		unsafe_get_user(op->words[5], &user->words[5], fault);
		op++;
	} while (++user < from + count);
	/* Nothing may happen whose result cannot be reported, so try writing first. */
	unsafe_put_user(first->words[0], &from->words[0], fault);
	unsafe_put_user(op[-1].words[5], &user[-1].words[5], fault);
	user_access_end();
	return 0;
fault:
	user_access_end();
	return -EFAULT;
}

static int hbk_ops_out(union hbk_op_words __user *user, const union hbk_op_words *op, u32 count)
{
	if (!hbk_user_begin(user, count * sizeof(*user)))
		return -EFAULT;
	for (; count; count--, op++, user++) {
		unsafe_put_user(op->op.result, &user->op.result, fault);
		unsafe_put_user(op->op.index, &user->op.index, fault);
		unsafe_put_user(op->op.handle, &user->op.handle, fault);
		unsafe_put_user(op->op.offset, &user->op.offset, fault);
		unsafe_put_user(op->op.len, &user->op.len, fault);
		unsafe_put_user(op->op.value, &user->op.value, fault);
	}
	user_access_end();
	return 0;
fault:
	user_access_end();
	return -EFAULT;
}

/* Returns 0 to go on, 1 to stop, or an error. Advances *@done. */
static int hbk_run_chunk(struct hbk_client *client, union hbk_op_words *ops,
			 union hbk_op_words __user *user_ops, u32 count, u32 flags, u32 *done,
			 u64 deadline)
{
	struct hbk_context ctx __uninitialized;
	int ret = 0;
	u32 ran = 0;

	if (hbk_ops_in(ops, user_ops, count))
		return -EFAULT;

	hbk_context_lock(&ctx, client->pool, client, deadline);
	do {
		struct hbuf_op *op = &ops[ran].op;

		/* No other thread may get the events that the last operation caused. */
		if (unlikely(ctx.steps) &&
		    (op->code != HBUF_OP_NOTICES || ops[ran - 1].op.code == HBUF_OP_NOTICES))
			hbk_yield(&ctx, 0);
		ctx.deadline = op->flags & HBUF_OPF_NOWAIT ? 0 : deadline;
		op->result = hbk_run_op(&ctx, op);
		hbk_free_released(&ctx);
		if (likely(op->result >= 0))
			continue;
		if (!list_empty(&ctx.pool->lanes.running)) {
			op->result = hbk_retry_op(&ctx, op);
			if (op->result >= 0)
				continue;
		}
		if (op->result == -ERESTARTSYS) {
			ret = -ERESTARTSYS;
			break;
		}
		if (flags & HBUF_OPS_STOP) {
			ret = 1;
			ran++;
			break;
		}
	} while (++ran < count);
	hbk_context_unlock(&ctx);

	*done += ran;
	return hbk_ops_out(user_ops, ops, ran) ?: ret;
}

/* Runs a batch from *@done on, and leaves there the number that have run. */
int hbk_run_ops(struct hbk_client *client, const struct hbuf_ops *batch, u32 *done, u64 deadline)
{
	union hbk_op_words __user *user_ops = u64_to_user_ptr(batch->ops);
	union hbk_op_words ops[HBK_CHUNK_OPS] __uninitialized;
	int ret = 0;

	if ((batch->flags & ~HBUF_OPS_STOP) || *done > batch->count)
		return -EINVAL;
	if (batch->count > HBUF_MAX_BATCH)
		return -EMLINK;

	while (*done < batch->count) {
		u32 count = min_t(u32, batch->count - *done, HBK_CHUNK_OPS);

		ret = hbk_run_chunk(client, ops, user_ops + *done, count, batch->flags, done,
				    deadline);
		if (ret || *done == batch->count)
			break;
		if (fatal_signal_pending(current))
			return -ERESTARTSYS;
		cond_resched();
	}
	return min(ret, 0);
}

long hbk_ioc_batch(struct hbk_client *client, struct hbuf_ioc_batch __user *arg)
{
	struct hbuf_ioc_batch args __uninitialized;
	u32 done;
	int ret;

	if (!hbk_user_begin(arg, sizeof(*arg)))
		return -EFAULT;
	unsafe_get_user(args.batch.ops, &arg->batch.ops, fault);
	unsafe_get_user(args.batch.count, &arg->batch.count, fault);
	unsafe_get_user(args.batch.flags, &arg->batch.flags, fault);
	unsafe_get_user(args.deadline, &arg->deadline, fault);
	unsafe_get_user(args.done, &arg->done, fault);
	unsafe_get_user(args.reserved, &arg->reserved, fault);
	user_access_end();

	if (args.reserved)
		return -EINVAL;
	done = args.done;
	ret = hbk_run_ops(client, &args.batch, &done, args.deadline);
	if (likely(!ret))
		return done;
	/* A restart must not run anything twice. */
	if (done != args.done && put_user(done, &arg->done))
		return -EFAULT;
	return ret;
fault:
	user_access_end();
	return -EFAULT;
}
