// SPDX-License-Identifier: MIT
/* Fetching a client's notices: all of them as events, or those that its own call raised. */
#include <stdlib.h>

#include "attr/callback.h"
#include "attr/event.h"
#include "client/run.h"

/* Notices fetched with one system call. */
#define HBL_NOTICES 32

static struct hbuf_op notices_op(struct hbuf_notice *notices, unsigned int count, uint16_t flags)
{
	return (struct hbuf_op){
		.code = HBUF_OP_NOTICES,
		.flags = flags,
		.len = count < HBL_NOTICES ? count : HBL_NOTICES,
		.value = (uintptr_t)notices,
	};
}

int hbuf_events(struct hbuf_pool *pool, struct hbuf_event *events, unsigned int count,
		uint64_t deadline)
{
	struct hbuf_notice notices[HBL_NOTICES];
	struct hbuf_op op = notices_op(notices, count, 0);

	if (!hbl_enter(pool))
		return -EBADF;
	hbl_run_one(pool, &op, deadline);
	for (int i = 0; i < op.result; i++)
		events[i] = (struct hbuf_event){
			.type = notices[i].type,
			.result = hbl_keyval_notice(pool, &notices[i]),
			.handle = notices[i].handle,
			.keyval = notices[i].id,
		};
	hbl_leave(pool);
	return op.result;
}

struct notice_run {
	struct notice_run *next;
	int count;
	struct hbuf_notice notices[HBL_NOTICES];
};

/*
 * Fetches the rest of a call's notices before its first callback, whose own calls
 * would otherwise get them. Returns false if memory ran out first.
 */
static bool fetch_rest(struct hbuf_pool *pool, struct notice_run **tail)
{
	struct notice_run *run;

	do {
		struct hbuf_op op;

		run = *tail = calloc(1, sizeof(*run));
		if (!run)
			return false;
		op = notices_op(run->notices, HBL_NOTICES, HBUF_OPF_OWN);
		run->count = hbl_run_one(pool, &op, HBUF_NOWAIT);
		tail = &run->next;
	} while (run->count == HBL_NOTICES);
	return true;
}

/* Keeps the first failure in *@ret. */
static void run_notices(struct hbuf_pool *pool, const struct hbuf_notice *notices, int count,
			int *ret)
{
	for (int i = 0; i < count; i++) {
		int failure = hbl_keyval_notice(pool, &notices[i]);

		*ret = *ret ?: failure;
	}
}

/* In one batch with @op, so that no other thread gets its notices, and its failures. */
static noinline int run_with_callbacks(struct hbuf_pool *pool, struct hbuf_op *op)
{
	struct hbuf_notice notices[HBL_NOTICES] = {};
	struct hbuf_op ops[2] = { *op, notices_op(notices, HBL_NOTICES, HBUF_OPF_OWN) };
	int ret;

	if (!hbl_enter(pool))
		return op->result = -EBADF;
	hbl_run_entered(pool, ops, 2, HBUF_OPS_STOP, HBUF_NOWAIT);
	*op = ops[0];

	for (ret = op->result;; hbl_run_one(pool, &ops[1], HBUF_NOWAIT)) {
		struct notice_run *rest = NULL;
		bool more = ops[1].result == HBL_NOTICES && !fetch_rest(pool, &rest);

		run_notices(pool, notices, ops[1].result, &ret);
		while (rest) {
			struct notice_run *run = rest;

			run_notices(pool, run->notices, run->count, &ret);
			rest = run->next;
			free(run);
		}
		if (!more)
			break;
	}
	hbl_leave(pool);
	return ret;
}

/* Runs an operation that may end attributes. Returns its result, or a callback's failure. */
int hbl_run_releasing(struct hbuf_pool *pool, struct hbuf_op *op)
{
	if (unlikely(pool->has_callbacks))
		return run_with_callbacks(pool, op);
	return hbl_run_one(pool, op, HBUF_NOWAIT);
}

/* After anything else that may have. Returns the first failure. */
int hbl_run_callbacks(struct hbuf_pool *pool)
{
	struct hbuf_op nop = { .code = HBUF_OP_NOP };

	return pool->has_callbacks && hbl_is_open(pool) ? run_with_callbacks(pool, &nop) : 0;
}
