// SPDX-License-Identifier: MIT
/*
 * Requests and replies.
 *
 * Again: fast
 */
#include <poll.h>

#include "service_fixture.h"

#define POOL_SIZE MiB(2)
#define REDELIVER(...) CHAN(.flags = HBUF_CHAN_REDELIVER, __VA_ARGS__)

BACKEND_FIXTURE(calls);

static int call_forever(void *arg)
{
	struct party *caller = arg;
	struct hbuf_msg msg = tagged_msg(caller->pool, LEN, 1);

	return hbuf_call(caller->end, &msg, &msg, HBUF_FOREVER) ?:
		       (int)release_tagged(caller->pool, &msg) - REPLY;
}

TEST_F(calls, neither_message_is_copied)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct party service = open_service(pool, NULL), caller = open_caller(pool, false);
	struct hbuf_msg request = tagged_msg(caller.pool, LEN, 1), seen, reply, answered;
	int call = hbuf_call_start(caller.end, &request);

	seen = receive_msg(service.end);
	EXPECT_EQ(request.handle, seen.handle);
	EXPECT_TRUE(is_pending(caller, call));
	reply = tagged_msg(service.pool, 100, 2);
	ASSERT_EQ(0, hbuf_reply(service.end, &seen, &reply));
	EXPECT_TRUE(is_stale(pool, request.handle));
	EXPECT_EQ(-EAGAIN, hbuf_recv_next(service.end, &seen, 1, HBUF_NOWAIT));

	ASSERT_EQ(0, hbuf_call_finish(caller.end, call, &answered, HBUF_NOWAIT));
	EXPECT_EQ(reply.handle, answered.handle);
	EXPECT_EQ(100, answered.len);
	EXPECT_EQ(2, release_tagged(caller.pool, &answered));
	EXPECT_EQ(-ENOENT, hbuf_call_finish(caller.end, call, &answered, HBUF_NOWAIT));
	EXPECT_EQ(0, pool_stats(pool).buffers);
	leave(caller);
	leave(service);
}

TEST_F(calls, replies_find_their_callers_in_any_order)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct party service = open_service(pool, CHAN(.depth = 1));
	struct party callers[] = { open_caller(pool, false), open_caller(pool, false) };
	struct hbuf_msg requests[6], reply;
	int calls[6];

	for (int i = 0; i < 6; i++)
		calls[i] = start(callers[i % 2], i);
	ASSERT_EQ(6, hbuf_recv_msgs(service.end, requests, 6, HBUF_NOWAIT));
	for (int i = 6; i--;)
		answer(service, &requests[i]);
	EXPECT_EQ(-ENOENT, hbuf_call_finish(callers[0].end, calls[1], &reply, HBUF_NOWAIT));
	EXPECT_EQ(-ENOENT, hbuf_call_cancel(callers[0].end, calls[1]));
	for (int i = 0; i < 3; i++) {
		EXPECT_EQ(2 * i, outcome(callers[0], calls[2 * i]));
		EXPECT_EQ(5 - 2 * i, outcome(callers[1], 0));
	}
	EXPECT_TRUE(is_pending(callers[1], 0));
	leave(callers[0]);
	leave(callers[1]);
	/* The last caller's leaving is not the end of a stream. */
	EXPECT_EQ(-EAGAIN, try_recv(service.end));
	leave(service);
}

TEST_F(calls, one_buffer_can_be_two_requests_and_their_replies)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct party service = open_service(pool, NULL), caller = open_caller(pool, false);
	struct hbuf_msg request = tagged_msg(caller.pool, LEN, 1), seen[2], reply;
	int calls[2];

	for (int i = 0; i < 2; i++) {
		request.flags = i ? 0 : HBUF_MSG_KEEP;
		calls[i] = hbuf_call_start(caller.end, &request);
		seen[i] = receive_msg(service.end);
	}
	for (int i = 2; i--;) {
		EXPECT_TRUE(is_pending(caller, calls[0]));
		seen[i].data += 64;
		seen[i].len = 10;
		ASSERT_EQ(0, hbuf_reply(service.end, &seen[i], &seen[i]));
		ASSERT_EQ(0, hbuf_call_finish(caller.end, calls[i], &reply, HBUF_NOWAIT));
		EXPECT_EQ(request.data + 64, reply.data);
		EXPECT_EQ(0, hbuf_put(caller.pool, reply.handle));
	}
	EXPECT_TRUE(is_stale(pool, request.handle));
	leave(caller);
	leave(service);
}

TEST_F(calls, a_caller_that_gives_up_or_dies_leaves_nothing)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct party service = open_service(pool, NULL), caller = open_caller(pool, false);
	struct hbuf_msg request = tagged_msg(caller.pool, LEN, 0), held;

	EXPECT_EQ(-ETIMEDOUT, hbuf_call(caller.end, &request, &held, hbuf_after_ms(1)));
	EXPECT_EQ(-EAGAIN, try_recv(service.end));
	for (int dies = 0; dies < 2; dies++) {
		/* The first has been answered, the second received, and the third only sent. */
		int calls[] = { start(caller, 1), start(caller, 2), start(caller, 3) };

		serve_one(service);
		held = receive_msg(service.end);
		for (int i = 0; i < 3 && !dies; i++)
			EXPECT_EQ(0, hbuf_call_cancel(caller.end, calls[i]));
		if (dies)
			leave(caller);
		EXPECT_EQ(1, pool_stats(pool).buffers);
		answer(service, &held);
		EXPECT_EQ(0, pool_stats(pool).buffers);
		EXPECT_EQ(-EAGAIN, try_recv(service.end));
	}
	leave(service);
}

TEST_F(calls, a_death_fails_the_call_at_once_and_says_so)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct party service = open_service(pool, NULL), caller = open_caller(pool, false);
	struct job held, queued;

	job_start_blocked(&held, call_forever, &caller);
	receive_msg(service.end);
	job_start_blocked(&queued, call_forever, &caller);
	leave(service);
	EXPECT_EQ(-EOWNERDEAD, job_finish(&held));
	EXPECT_EQ(-EPIPE, job_finish(&queued));
	EXPECT_EQ(-EPIPE, call_forever(&caller));
	EXPECT_EQ(0, pool_stats(pool).buffers);
	leave(caller);
}

TEST_F(calls, with_redelivery_it_goes_to_another_while_there_is_one)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct party caller = open_caller(pool, false), services[4];
	int call;

	for (int i = 0; i < 4; i++)
		services[i] = open_service(pool, REDELIVER(.retries = 1));
	call = start(caller, 1);
	receive_msg(services[0].end);
	leave(services[0]);
	EXPECT_EQ(1, serve_one(services[1]));
	EXPECT_EQ(1, outcome(caller, call));

	/* One that kills whoever serves it runs out of retries. */
	call = start(caller, 2);
	for (int i = 1; i < 3; i++) {
		EXPECT_EQ(i - 1, receive_msg(services[i].end).redeliveries);
		EXPECT_TRUE(is_pending(caller, call));
		leave(services[i]);
	}
	EXPECT_EQ(-EOWNERDEAD, outcome(caller, call));

	call = start(caller, 3);
	receive_msg(services[3].end);
	leave(services[3]);
	EXPECT_EQ(-EOWNERDEAD, outcome(caller, call));
	leave(caller);
}

TEST_F(calls, a_cancelled_request_is_not_redelivered)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct party first = open_service(pool, REDELIVER()), second = open_service(pool, NULL);
	struct party caller = open_caller(pool, false);
	int call = start(caller, 1);

	receive_msg(first.end);
	ASSERT_EQ(0, hbuf_call_cancel(caller.end, call));
	leave(first);
	EXPECT_EQ(-EAGAIN, try_recv(second.end));
	leave(second);
	leave(caller);
}

TEST_F(calls, one_that_stays_waits_for_a_service_to_start_or_restart)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct party caller = open_caller(pool, true), service;
	struct job job;

	job_start_blocked(&job, call_forever, &caller);
	service = open_service(pool, REDELIVER());
	receive_msg(service.end);
	leave(service);
	service = open_service(pool, NULL);
	serve_one(service);
	EXPECT_EQ(1, job_finish(&job));
	leave(service);
	leave(caller);
}

TEST_F(calls, whatever_else_becomes_of_a_request_ends_its_call)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct party service = open_service(pool, CHAN(.flags = HBUF_CHAN_DROP, .depth = 1));
	struct party caller = open_caller(pool, false);
	int dropped = start(caller, 1), released = start(caller, 2);
	struct hbuf_msg request = receive_msg(service.end), reply;
	struct job job;

	EXPECT_EQ(-ENOMSG, outcome(caller, dropped));
	release_tagged(service.pool, &request);
	EXPECT_EQ(-ENOMSG, outcome(caller, released));
	reply = tagged_msg(service.pool, LEN, 0);
	EXPECT_EQ(-EDESTADDRREQ, hbuf_reply(service.end, &request, &reply));
	EXPECT_EQ(0, hbuf_free(service.pool, reply.data));

	job_start_blocked(&job, call_forever, &caller);
	ASSERT_EQ(0, hbuf_chan_interrupt(caller.end, true));
	EXPECT_EQ(-ECANCELED, job_finish(&job));
	ASSERT_EQ(0, hbuf_chan_interrupt(caller.end, false));
	job_start_blocked(&job, call_forever, &caller);
	ASSERT_EQ(0, hbuf_chan_unlink(pool, "s", NULL));
	EXPECT_EQ(-EIDRM, job_finish(&job));
	EXPECT_EQ(0, pool_stats(pool).buffers);
	leave(caller);
	leave(service);
}

TEST_F(calls, only_the_holder_of_a_request_can_reply)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct party service = open_service(pool, NULL), other = open_service(pool, NULL);
	struct hbuf_chan *tx = open_chan(pool, "s", HBUF_SEND, NULL);
	struct hbuf_chan *tap = subscribe(pool, "s", NULL, 0, NULL);
	struct hbuf_msg forged = tagged_msg(other.pool, LEN, 0), request, plain;
	struct party caller = open_caller(pool, false);
	int call = start(caller, 1);

	send_tagged(pool, tx, LEN, 2);
	EXPECT_EQ(2, receive_tagged(pool, tap));
	EXPECT_EQ(-EDESTADDRREQ, hbuf_reply(other.end, &(struct hbuf_msg){ .seq = call }, &forged));
	request = receive_msg(service.end);
	plain = receive_msg(other.end);
	EXPECT_EQ(-EDESTADDRREQ, hbuf_reply(other.end, &request, &forged));
	EXPECT_EQ(-EDESTADDRREQ, hbuf_reply(other.end, &plain, &forged));
	EXPECT_EQ(-EBADF, hbuf_call_start(other.end, &forged));
	EXPECT_EQ(-EBADF, try_send(caller.pool, caller.end, HBUF_NOWAIT));
	EXPECT_EQ(-EBADF, try_recv(caller.end));
	answer(service, &request);
	EXPECT_EQ(1, outcome(caller, call));
	hbuf_chan_close(tap);
	hbuf_chan_close(tx);
	leave(caller);
	leave(other);
	leave(service);
}

TEST_F(calls, a_call_needs_the_shared_queue_and_the_right_to_send)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE),
			 *reader = dup_pool(pool, HBUF_RDONLY);
	struct hbuf_chan *tx = open_chan(pool, "b", HBUF_SEND, BROADCAST()), *end;
	struct party caller = open_caller(pool, true);

	EXPECT_EQ(-EEXIST, hbuf_caller_open(&end, pool, "b", NULL));
	EXPECT_EQ(-EEXIST, hbuf_sender_open(&end, pool, "s", END(.channel = BROADCAST())));
	EXPECT_EQ(-EROFS, hbuf_caller_open(&end, reader, "s", NULL));
	EXPECT_EQ(-EINVAL, hbuf_caller_open(&end, pool, "s", END(.subscribe = true)));
	hbuf_chan_close(tx);
	hbuf_pool_close(reader);
	leave(caller);
}

TEST_F(calls, an_end_has_a_limit_on_them)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct party caller = open_caller(pool, true);
	struct hbuf_msg request = tagged_msg(caller.pool, LEN, 0);

	request.flags = HBUF_MSG_KEEP;
	for (int i = 1; i <= HBUF_CALLS_MAX; i++)
		ASSERT_EQ(i, hbuf_call_start(caller.end, &request));
	EXPECT_EQ(-EMLINK, hbuf_call_start(caller.end, &request));
	leave(caller);
}

static bool readable(struct hbuf_chan *end, int ms)
{
	struct pollfd poller = { .fd = hbuf_chan_fd(end), .events = POLLIN };

	return poll(&poller, 1, ms) == 1 && poller.revents == POLLIN;
}

static int await_readable(void *end)
{
	return readable(end, PATIENCE_MS);
}

TEST_F(calls, the_descriptor_is_readable_while_one_has_ended)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct party service, caller;

	if (variant->flags & HBUF_EMBEDDED)
		SKIP(return, "an embedded pool has no descriptors");
	service = open_service(pool, NULL);
	caller = open_caller(pool, false);
	for (int round = 0; round < 4; round++) {
		int call = start(caller, round);
		struct job poller;

		EXPECT_FALSE(readable(caller.end, 0));
		job_start_blocked(&poller, await_readable, caller.end);
		if (round < 3)
			serve_one(service);
		else
			leave(service);
		EXPECT_TRUE(job_finish(&poller));
		if (round == 1)
			CHECK_EQ(0, hbuf_call_cancel(caller.end, call));
		else
			CHECK_EQ(round < 3 ? round : -EPIPE, outcome(caller, 0));
		EXPECT_FALSE(readable(caller.end, 0));
	}
	leave(caller);
}

TEST_HARNESS_MAIN
