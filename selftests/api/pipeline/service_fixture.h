/* SPDX-License-Identifier: MIT */
/* A caller and a service, each with a client of its own. */
#ifndef SELFTESTS_SERVICE_FIXTURE_H
#define SELFTESTS_SERVICE_FIXTURE_H

#include "helpers/pipeline.h"
#include "kselftest_harness.h"

#define LEN KiB(4)
/* A reply's tag is its request's, plus this. */
#define REPLY 1000

struct party {
	struct hbuf_pool *pool;
	struct hbuf_chan *end;
};

static inline struct party open_service(struct hbuf_pool *pool,
					const struct hbuf_chan_params *params)
{
	struct party service = { .pool = dup_pool(pool, 0) };

	service.end = open_chan(service.pool, "s", HBUF_RECV, params);
	return service;
}

static inline struct party open_caller(struct hbuf_pool *pool, bool stay)
{
	struct party caller = { .pool = dup_pool(pool, 0) };

	CHECK_EQ(0, hbuf_caller_open(&caller.end, caller.pool, "s", END(.stay = stay)));
	return caller;
}

/* To the others, this is a death. */
static inline void leave(struct party party)
{
	hbuf_pool_close(party.pool);
	hbuf_chan_close(party.end);
}

static inline int start(struct party caller, uint64_t tag)
{
	struct hbuf_msg request = tagged_msg(caller.pool, LEN, tag);
	int call = hbuf_call_start(caller.end, &request);

	CHECK(call > 0);
	return call;
}

static inline void answer(struct party service, struct hbuf_msg *request)
{
	struct hbuf_msg reply = tagged_msg(service.pool, LEN, request->tag + REPLY);

	CHECK(has_pattern(request->data, LEN, request->tag));
	CHECK_EQ(0, hbuf_reply(service.end, request, &reply));
}

static inline uint64_t serve_one(struct party service)
{
	struct hbuf_msg request = receive_msg(service.end);

	answer(service, &request);
	return request.tag;
}

/* Returns the tag of the request, or the error with which that very call ended. */
static inline int outcome(struct party caller, int call)
{
	struct hbuf_msg reply;
	int ret = hbuf_call_finish(caller.end, call, &reply, hbuf_after_ms(PATIENCE_MS));

	CHECK(reply.seq && (!call || reply.seq == call));
	return ret ?: (int)release_tagged(caller.pool, &reply) - REPLY;
}

static inline bool is_pending(struct party caller, int call)
{
	struct hbuf_msg reply;

	return hbuf_call_finish(caller.end, call, &reply, HBUF_NOWAIT) == -EAGAIN && !reply.seq;
}

#endif
