// SPDX-License-Identifier: MIT
/*
 * Reading a client's events: all of them, or those that its own call raised.
 * struct hbuf_notice is the ABI's form of an event.
 */
#include <stdlib.h>

#include "attr/callback.h"
#include "attr/event.h"
#include "client/run.h"

/* Events fetched with one system call. */
#define EVENTS_PER_CALL 32

static struct hbuf_op events_op(struct hbuf_notice *events, unsigned int count, uint16_t flags)
{
	return (struct hbuf_op){
		.code = HBUF_OP_NOTICES,
		.flags = flags,
		.len = count < EVENTS_PER_CALL ? count : EVENTS_PER_CALL,
		.value = (uintptr_t)events,
	};
}

int hbuf_events(struct hbuf_pool *pool, struct hbuf_event *events, unsigned int count,
		uint64_t deadline)
{
	struct hbuf_notice raw[EVENTS_PER_CALL];
	struct hbuf_op op = events_op(raw, count, 0);

	if (!hbl_enter(pool))
		return -EBADF;
	hbl_run_one(pool, &op, deadline);
	for (int i = 0; i < op.result; i++)
		events[i] = (struct hbuf_event){
			.type = raw[i].type,
			.result = hbl_keyval_run_event(pool, &raw[i]),
			.handle = raw[i].handle,
			.keyval = raw[i].id,
		};
	hbl_leave(pool);
	return op.result;
}

struct event_chunk {
	struct event_chunk *next;
	int count;
	struct hbuf_notice events[EVENTS_PER_CALL];
};

/*
 * Fetches the rest of a call's events before its first callback, whose own calls
 * would otherwise get them. Returns false if memory ran out first.
 */
static bool fetch_rest(struct hbuf_pool *pool, struct event_chunk **tail)
{
	struct event_chunk *chunk;

	do {
		struct hbuf_op op;

		chunk = *tail = calloc(1, sizeof(*chunk));
		if (!chunk)
			return false;
		op = events_op(chunk->events, EVENTS_PER_CALL, HBUF_OPF_OWN);
		chunk->count = hbl_run_one(pool, &op, HBUF_NOWAIT);
		tail = &chunk->next;
	} while (chunk->count == EVENTS_PER_CALL);
	return true;
}

/* Keeps the first failure in *@ret. */
static void run_callbacks(struct hbuf_pool *pool, const struct hbuf_notice *events, int count,
			  int *ret)
{
	for (int i = 0; i < count; i++) {
		int failure = hbl_keyval_run_event(pool, &events[i]);

		*ret = *ret ?: failure;
	}
}

/* In one batch with @op, so that no other thread gets its events, and its failures. */
static noinline int run_with_callbacks(struct hbuf_pool *pool, struct hbuf_op *op)
{
	struct hbuf_notice events[EVENTS_PER_CALL] = {};
	struct hbuf_op ops[2] = { *op, events_op(events, EVENTS_PER_CALL, HBUF_OPF_OWN) };
	int ret;

	if (!hbl_enter(pool))
		return op->result = -EBADF;
	hbl_run_entered(pool, ops, 2, HBUF_OPS_STOP, HBUF_NOWAIT);
	*op = ops[0];

	for (ret = op->result;; hbl_run_one(pool, &ops[1], HBUF_NOWAIT)) {
		struct event_chunk *rest = NULL;
		bool more = ops[1].result == EVENTS_PER_CALL && !fetch_rest(pool, &rest);

		run_callbacks(pool, events, ops[1].result, &ret);
		while (rest) {
			struct event_chunk *chunk = rest;

			run_callbacks(pool, chunk->events, chunk->count, &ret);
			rest = chunk->next;
			free(chunk);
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
