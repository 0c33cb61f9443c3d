// SPDX-License-Identifier: MIT
/* Calls whose buffers, quotas or channels are not theirs alone. */
#include "service_fixture.h"

#define POOL_SIZE MiB(1)

BACKEND_FIXTURE(calls);

TEST_F(calls, a_reader_s_replies_count_against_the_quota_until_collected)
{
	const struct hbuf_chan_params params = { .flags = HBUF_CHAN_READERS_SEND };
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE, .reader_quota = 3 * LEN);
	struct party service = open_service(pool, &params),
		     caller = { .pool = dup_pool(pool, HBUF_RDONLY) };
	struct hbuf_msg request = { publish_pattern(pool, LEN, 0), .len = LEN,
				    .flags = HBUF_MSG_KEEP };

	ASSERT_EQ(0, hbuf_caller_open(&caller.end, caller.pool, "s", NULL));
	ASSERT_EQ(0, hbuf_get(caller.pool, request.handle, &request.data, NULL));
	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < 4; i++) {
			ASSERT_LT(0, hbuf_call_start(caller.end, &request));
			serve_one(service);
		}
		EXPECT_EQ(3, pool_stats(pool).buffers);
		for (int i = 0; i < 4; i++)
			EXPECT_EQ(i < 2 ? 0 : -EDQUOT, outcome(caller, 0));
	}
	EXPECT_EQ(0, hbuf_put(pool, request.handle));
	leave(caller);
	leave(service);
}

TEST_F(calls, releasing_another_message_of_the_buffer_leaves_the_request)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct party service = open_service(pool, NULL), caller = open_caller(pool, false);
	struct hbuf_chan *tx = open_chan(caller.pool, "frames", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(service.pool, "frames", HBUF_RECV, NULL);
	struct hbuf_msg frame = tagged_msg(caller.pool, LEN, 1), request;

	frame.flags = HBUF_MSG_KEEP;
	ASSERT_LT(0, hbuf_call_start(caller.end, &frame));
	ASSERT_EQ(1, hbuf_send_msgs(tx, &frame, 1, HBUF_NOWAIT));
	request = receive_msg(service.end);
	EXPECT_EQ(1, receive_tagged(service.pool, rx));
	ASSERT_TRUE(is_pending(caller, 0));
	answer(service, &request);
	EXPECT_EQ(1, outcome(caller, 0));
	hbuf_chan_close(tx);
	hbuf_chan_close(rx);
	leave(caller);
	leave(service);
}

TEST_F(calls, a_request_that_became_its_reply_is_not_redelivered)
{
	const struct hbuf_chan_params params = { .flags = HBUF_CHAN_REDELIVER };
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct party first = open_service(pool, &params), second = open_service(pool, &params);
	struct party caller = open_caller(pool, false);
	struct hbuf_msg msg;

	start(caller, 1);
	msg = receive_msg(first.end);
	msg.flags = HBUF_MSG_KEEP;
	ASSERT_EQ(0, hbuf_reply(first.end, &msg, &msg));
	leave(first);
	EXPECT_EQ(-EAGAIN, hbuf_recv(second.end, &msg, HBUF_NOWAIT));
	EXPECT_EQ(1 - REPLY, outcome(caller, 0));
	leave(caller);
	leave(second);
}

TEST_F(calls, each_ends_by_its_number_after_an_unlink)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct party service = open_service(pool, NULL), caller = open_caller(pool, false);
	int answered = start(caller, 1), received = start(caller, 2), queued = start(caller, 3);
	struct hbuf_msg reply;

	serve_one(service);
	receive_msg(service.end);
	ASSERT_EQ(0, hbuf_chan_unlink(pool, "s", NULL));
	ASSERT_EQ(1, outcome(caller, answered));
	for (int i = 0; i < 2; i++) {
		EXPECT_EQ(-EIDRM, hbuf_call_finish(caller.end, 0, &reply, HBUF_FOREVER));
		EXPECT_EQ(i ? received : queued, reply.seq);
	}
	EXPECT_EQ(-EIDRM, hbuf_call_finish(caller.end, 0, &reply, HBUF_FOREVER));
	EXPECT_EQ(0, reply.seq);
	leave(caller);
	leave(service);
}

TEST_HARNESS_MAIN
