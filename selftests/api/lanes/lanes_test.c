// SPDX-License-Identifier: MIT
/* Which channels use a lane, and what their queues do while it runs. */
#include "lane_fixture.h"

BACKEND_FIXTURE(lanes);

static bool next_is_in_lane(struct link *link)
{
	struct hbuf_msg msg;
	bool found;

	link_send(link, 1, LEN);
	CHECK_EQ(1, hbuf_recv(link->rx, &msg, HBUF_NOWAIT));
	found = in_lane(link->peer, msg.handle);
	CHECK_EQ(++link->received, msg.seq);
	CHECK_EQ(msg.seq, release_tagged(link->peer, &msg));
	return found;
}

TEST_F(lanes, one_lane_carries_mixed_sizes_that_are_released_in_any_order)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(64)), FAST(0));
	struct hbuf_msg first = link_pass(&link, LEN), held[16] = {};
	uint64_t state = random_seed();

	for (int i = 0; i < shortened(5000); i++) {
		struct hbuf_msg *msg = &held[random_below(&state, ARRAY_SIZE(held))];

		if (msg->handle)
			release_tagged(link.peer, msg);
		*msg = link_pass(&link, i % 500 ? 1 + random_below(&state, 1 << (i % 14)) : MiB(2));
	}
	EXPECT_TRUE(in_lane(link.peer, first.handle));
	release_tagged(link.peer, &first);
	for (size_t i = 0; i < ARRAY_SIZE(held); i++)
		release_tagged(link.peer, &held[i]);
	EXPECT_EQ(link.sent, channel_stats(link.tx).sent);
	link_close(&link);
}

TEST_F(lanes, the_flag_need_not_match_and_any_end_can_give_it)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), CHAN(.depth = 4));

	EXPECT_FALSE(next_is_in_lane(&link));
	hbuf_chan_close(open_chan(link.pool, "c", HBUF_RECV, FAST(0, .depth = 4)));
	EXPECT_TRUE(next_is_in_lane(&link));
	hbuf_chan_close(open_chan(link.pool, "c", HBUF_RECV, CHAN(.depth = 4)));
	EXPECT_TRUE(next_is_in_lane(&link));
	link_close(&link);
}

TEST_F(lanes, the_flag_alone_suits_any_parameters)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), CHAN(.depth = 4));

	hbuf_chan_close(open_chan(link.pool, "c", HBUF_RECV, FAST(0)));
	EXPECT_TRUE(next_is_in_lane(&link));
	link_close(&link);
}

TEST_F(lanes, a_read_only_client_cannot_overrule_a_writable_one)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), CHAN(.depth = 4));

	hbuf_chan_close(open_chan(link.peer, "c", HBUF_RECV, FAST(0, .depth = 4)));
	EXPECT_FALSE(next_is_in_lane(&link));
	link_close(&link);
}

TEST_F(lanes, a_second_sender_or_receiver_suspends_it)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), FAST(0));

	for (unsigned int flags = HBUF_SEND; flags <= HBUF_RECV; flags++) {
		struct hbuf_chan *other;

		EXPECT_TRUE(next_is_in_lane(&link));
		link_send(&link, 3, LEN);
		other = open_chan(link.pool, "c", flags, NULL);
		link_drain(&link);
		EXPECT_FALSE(next_is_in_lane(&link));
		hbuf_chan_close(other);
	}
	EXPECT_TRUE(next_is_in_lane(&link));
	link_close(&link);
}

TEST_F(lanes, a_named_queue_with_no_receiver_suspends_it_and_misses_nothing)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), FAST(0));
	struct hbuf_chan *logger;

	hbuf_chan_close(subscribe(link.pool, "c", "log", 0, NULL));
	EXPECT_FALSE(next_is_in_lane(&link));
	logger = subscribe(link.pool, "c", "log", 0, NULL);
	EXPECT_TRUE(next_is_in_lane(&link));
	for (int tag = 1; tag <= 2; tag++)
		EXPECT_EQ(tag, receive_tagged(link.pool, logger));
	hbuf_chan_close(logger);
	link_close(&link);
}

TEST_F(lanes, a_reader_quota_keeps_read_only_receivers_out)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1), .reader_quota = KiB(64)), FAST(0));

	EXPECT_FALSE(next_is_in_lane(&link));
	link_close(&link);
}

TEST_F(lanes, older_messages_come_first_and_count_against_the_depth)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), FAST(0, .depth = 8));

	link_send(&link, 5, LEN);
	EXPECT_EQ(5, channel_stats(link.rx).queued);
	link_send(&link, 3, LEN);
	EXPECT_EQ(-EAGAIN, try_send(link.pool, link.tx, HBUF_NOWAIT));
	EXPECT_EQ(8, hbuf_spin(link.rx, HBUF_NOWAIT));
	for (int i = 0; i < 5; i++)
		EXPECT_EQ(++link.received, receive_tagged(link.peer, link.rx));
	link_send(&link, 5, LEN);
	EXPECT_EQ(-EAGAIN, try_send(link.pool, link.tx, HBUF_NOWAIT));
	for (int i = 0; i < 8; i++)
		EXPECT_EQ(0, hbuf_put(link.peer, link_receive(&link).handle));
	link_close(&link);
}

TEST_F(lanes, a_batch_takes_both_older_messages_and_the_lane_s)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), FAST(0));
	struct hbuf_msg msgs[8] = {};

	link_send(&link, 2, LEN);
	EXPECT_EQ(2, channel_stats(link.rx).queued);
	link_send(&link, 3, LEN);
	EXPECT_EQ(5, hbuf_recv_next(link.rx, msgs, 8, HBUF_NOWAIT));
	EXPECT_TRUE(msgs[4].seq == 5 && in_lane(link.peer, msgs[4].handle));
	EXPECT_EQ(-EAGAIN, hbuf_recv_next(link.rx, msgs, 8, HBUF_NOWAIT));
	link_close(&link);
}

TEST_F(lanes, the_deepest_queue_that_drops_in_a_lane_keeps_its_messages_whole)
{
	for (int depth = HBUF_LANE_MAX_DROP_DEPTH; depth <= HBUF_LANE_RING; depth++) {
		struct link link = link_open(self->pool ?: OPEN_POOL(.size = MiB(1)),
					     FAST(HBUF_CHAN_DROP, .depth = depth));

		link_send(&link, 3000, LEN);
		link.received = link.sent - depth;
		link_drain(&link);
		link_close(&link);
	}
}

TEST_F(lanes, a_queue_deeper_than_the_ring_loses_nothing)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), FAST(0, .depth = 5000));

	link_send(&link, 5000, LEN);
	EXPECT_EQ(-EAGAIN, try_send(link.pool, link.tx, HBUF_NOWAIT));
	link_drain(&link);
	EXPECT_TRUE(next_is_in_lane(&link));
	link_close(&link);
}

TEST_F(lanes, a_receiver_may_hold_more_than_a_lane_has_slots)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), FAST(0));
	static struct hbuf_msg held[5000];

	for (size_t i = 0; i < ARRAY_SIZE(held); i++) {
		link_send(&link, 1, LEN);
		ASSERT_EQ(1, hbuf_recv(link.rx, &held[i], HBUF_NOWAIT));
	}
	for (size_t i = 0; i < ARRAY_SIZE(held); i++)
		ASSERT_EQ(i + 1, release_tagged(link.peer, &held[i]));
	link_close(&link);
}

TEST_F(lanes, max_held_counts_messages_from_before_the_lane)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), FAST(0, .max_held = 2));
	struct hbuf_msg older = link_pass(&link, LEN), newer[2];

	EXPECT_EQ(1, channel_stats(link.rx).held);
	newer[0] = link_pass(&link, LEN);
	EXPECT_EQ(-EAGAIN, try_recv(link.rx));
	link_send(&link, 1, LEN);
	EXPECT_EQ(-EDQUOT, try_recv(link.rx));
	release_tagged(link.peer, &older);
	newer[1] = link_receive(&link);
	release_tagged(link.peer, &newer[0]);
	release_tagged(link.peer, &newer[1]);
	link_close(&link);
}

TEST_F(lanes, an_idle_subscriber_keeps_the_newest_and_history_the_last)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct link link = link_open(pool, FAST(0, .history = 3));
	struct hbuf_chan *tap = subscribe(pool, "c", NULL, 0, QUEUE(.depth = 2)), *late;
	struct hbuf_msg kept;

	release_tagged(link.peer, (struct hbuf_msg[]){ link_pass(&link, KiB(4)) });
	kept = receive_in_lane(pool, tap, 1);
	for (int i = 1; i < 3000; i++)
		ASSERT_EQ(0, hbuf_put(link.peer, link_pass(&link, KiB(4)).handle));
	EXPECT_TRUE(in_lane(pool, kept.handle));
	release_tagged(pool, &kept);
	EXPECT_EQ(2, hbuf_spin(tap, HBUF_NOWAIT));
	EXPECT_EQ(0, hbuf_put(pool, receive_in_lane(pool, tap, 2999).handle));
	EXPECT_EQ(2997, channel_stats(tap).dropped);
	EXPECT_EQ(3000, receive_tagged(pool, tap));

	late = subscribe(pool, "c", NULL, 0, QUEUE(.replay = 10));
	for (int tag = 2998; tag <= 3000; tag++)
		EXPECT_EQ(tag, receive_tagged(pool, late));
	EXPECT_EQ(-EAGAIN, try_recv(late));
	hbuf_chan_close(late);
	hbuf_chan_close(tap);
	link_close(&link);
}

TEST_F(lanes, as_many_subscribers_as_a_channel_can_have)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND,
					 FAST(HBUF_CHAN_BROADCAST, .max_queues = 256));
	struct hbuf_chan *rx[256];

	for (size_t i = 0; i < ARRAY_SIZE(rx); i++)
		rx[i] = subscribe(pool, "c", NULL, 0, NULL);
	for (int tag = 1; tag <= 20; tag++) {
		hbuf_handle handle = 0;

		send_tagged(pool, tx, LEN, tag);
		for (size_t i = 0; i < ARRAY_SIZE(rx); i++)
			handle = receive_in_lane(pool, rx[i], tag).handle;
		for (size_t i = 0; i < ARRAY_SIZE(rx); i++)
			ASSERT_EQ(0, hbuf_put(pool, handle));
		ASSERT_TRUE(in_lane(pool, handle));
	}
	for (size_t i = 0; i < ARRAY_SIZE(rx); i++)
		hbuf_chan_close(rx[i]);
	hbuf_chan_close(tx);
}

TEST_F(lanes, sleepers_wake_and_the_lane_goes_on)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), FAST(0, .depth = 1));
	struct end_call tx = { link.pool, link.tx }, rx = { link.peer, link.rx };
	struct hbuf_msg first = link_pass(&link, LEN);
	struct job job;

	for (int round = 0; round < 3; round++) {
		job_start_blocked(&job, recv_forever, &rx);
		link_send(&link, 1, LEN);
		EXPECT_EQ(1, job_finish(&job));

		link_send(&link, 1, LEN);
		job_start_blocked(&job, send_forever, &tx);
		receive_tagged(link.peer, link.rx);
		EXPECT_EQ(0, job_finish(&job));

		job_start_blocked(&job, flush_forever, &tx);
		receive_tagged(link.peer, link.rx);
		EXPECT_EQ(0, job_finish(&job));
	}
	EXPECT_TRUE(in_lane(link.peer, first.handle));
	release_tagged(link.peer, &first);
	link_close(&link);
}

TEST_F(lanes, a_sleeper_that_may_hold_no_more_passes_its_wake_up_on)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), FAST(0, .max_held = 1));
	struct hbuf_msg held = link_pass(&link, LEN);
	struct end_call rx = { link.peer, link.rx };
	struct job jobs[2];

	for (int i = 0; i < 2; i++)
		job_start_blocked(&jobs[i], recv_forever, &rx);
	link_send(&link, 1, LEN);
	AWAIT(jobs[0].done && jobs[1].done);
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(-EDQUOT, job_finish(&jobs[i]));
	release_tagged(link.peer, &held);
	link_drain(&link);
	link_close(&link);
}

TEST_F(lanes, a_spinner_joins_a_lane_that_starts_and_sees_it_end)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), FAST(0));
	struct job job;

	job_start(&job, spin_forever, link.rx);
	link_send(&link, 1, LEN);
	EXPECT_EQ(1, job_finish(&job));
	EXPECT_EQ(0, hbuf_put(link.peer, link_receive(&link).handle));
	job_start(&job, spin_forever, link.rx);
	hbuf_chan_close(link.tx);
	link.tx = NULL;
	EXPECT_EQ(0, job_finish(&job));
	link_close(&link);
}

TEST_F(lanes, batches_stop_at_the_depth_and_at_a_bad_message)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), FAST(0, .depth = 4));
	struct hbuf_msg out[6], in[8] = {};

	for (int i = 0; i < 6; i++)
		out[i] = (struct hbuf_msg){ .data = alloc_buf(link.pool, LEN), .tag = i };
	out[5].len = LEN + 1;
	EXPECT_EQ(4, hbuf_send_msgs(link.tx, out, 6, HBUF_NOWAIT));
	EXPECT_EQ(4, hbuf_recv_next(link.rx, in, 8, HBUF_NOWAIT));
	EXPECT_EQ(out[3].handle, in[3].handle);
	EXPECT_EQ(1, hbuf_send_msgs(link.tx, out + 4, 2, HBUF_FOREVER));
	EXPECT_EQ(-EMSGSIZE, hbuf_send_msgs(link.tx, out + 5, 1, HBUF_FOREVER));
	EXPECT_EQ(0, hbuf_free(link.pool, out[5].data));
	EXPECT_EQ(1, hbuf_recv_next(link.rx, in, 8, HBUF_NOWAIT));
	EXPECT_EQ(-EAGAIN, hbuf_recv_next(link.rx, in, 8, HBUF_NOWAIT));
	EXPECT_TRUE(in_lane(link.peer, out[0].handle));
	link_close(&link);
}

TEST_HARNESS_MAIN
