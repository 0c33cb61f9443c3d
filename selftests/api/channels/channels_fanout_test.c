// SPDX-License-Identifier: MIT
/*
 * Delivery to several queues on one channel: subscribers, drops, history and loans.
 *
 * Again: fast
 */
#include "fanout_fixture.h"

BACKEND_FIXTURE(fanout);

TEST_F(fanout, every_queue_gets_the_same_buffer_and_the_last_release_frees_it)
{
	START(NULL);
	struct hbuf_chan *shared = open_chan(peer, "c", HBUF_RECV, NULL);
	struct hbuf_chan *unnamed = SUBSCRIBE(peer, NULL), *named = SUBSCRIBE(peer, "q");
	struct hbuf_msg msgs[3];

	send_range(pool, tx, 1, 1);
	msgs[0] = hold(shared, 1);
	msgs[1] = hold(unnamed, 1);
	msgs[2] = hold(named, 1);
	EXPECT_EQ(3, channel_stats(tx).held);
	for (int i = 0; i < 3; i++) {
		EXPECT_TRUE(msgs[i].handle == msgs[0].handle && msgs[i].data == msgs[0].data);
		EXPECT_EQ(1, pool_stats(pool).buffers);
		release_tagged(peer, &msgs[i]);
	}
	EXPECT_EQ(0, pool_stats(pool).buffers);
	FINISH(shared, unnamed, named);
}

TEST_F(fanout, a_put_releases_the_copy_that_was_received_first)
{
	START(NULL);
	struct hbuf_chan *shared = open_chan(peer, "c", HBUF_RECV, NULL);
	struct hbuf_chan *unnamed = SUBSCRIBE(peer, NULL);
	struct hbuf_msg second;

	send_range(pool, tx, 1, 1);
	hold(shared, 1);
	second = hold(unnamed, 1);
	ASSERT_EQ(0, hbuf_put(peer, second.handle));
	EXPECT_EQ(0, channel_stats(shared).held);
	EXPECT_EQ(1, channel_stats(unnamed).held);
	FINISH(shared, unnamed);
}

TEST_F(fanout, unnamed_queue_lasts_from_its_open_to_its_close)
{
	START(BROADCAST());
	struct hbuf_chan *rx;
	struct hbuf_msg msg;

	send_range(pool, tx, 1, 2);
	EXPECT_EQ(0, pool_stats(pool).buffers);
	rx = SUBSCRIBE(peer, NULL);
	send_range(pool, tx, 3, 5);
	msg = hold(rx, 3);
	hbuf_chan_close(rx);
	EXPECT_EQ(1, pool_stats(pool).buffers);
	EXPECT_EQ(3, release_tagged(peer, &msg));
	EXPECT_EQ(-EPIPE, try_send(pool, tx, HBUF_NOWAIT));
	FINISH(NULL);
}

TEST_F(fanout, restarted_receiver_goes_on_where_it_died)
{
	START(BROADCAST());
	struct hbuf_pool *doomed = dup_pool(pool, 0);
	struct hbuf_chan *rx = SUBSCRIBE(doomed, "q"), *other = SUBSCRIBE(peer, NULL);
	struct hbuf_msg msg;

	send_range(pool, tx, 1, 4);
	EXPECT_EQ(1, receive_tagged(doomed, rx));
	hold(rx, 2);
	hold(rx, 3);
	hbuf_pool_close(doomed);
	hbuf_chan_close(rx);
	drain(peer, other, 1, 4);
	hbuf_chan_close(other);

	/* No receiver is left, but the named queue stands in for one. */
	send_range(pool, tx, 5, 6);
	rx = subscribe(peer, "c", "q", 0, NULL);
	msg = hold(rx, 2);
	EXPECT_EQ(1, msg.redeliveries);
	release_tagged(peer, &msg);
	drain(peer, rx, 3, 6);
	EXPECT_EQ(2, channel_stats(rx).redelivered);
	FINISH(rx);
}

TEST_F(fanout, named_queue_is_shared_and_gives_up_after_its_retries)
{
	START(BROADCAST());
	struct hbuf_chan *rx = SUBSCRIBE(peer, "q", .retries = 2);

	send_range(pool, tx, 1, 2);
	for (int deaths = 0; deaths <= 2; deaths++) {
		struct hbuf_pool *doomed = dup_pool(pool, 0);
		struct hbuf_chan *end = SUBSCRIBE(doomed, "q", .retries = 2);

		EXPECT_EQ(deaths, hold(end, 1).redeliveries);
		hbuf_chan_close(end);
		hbuf_pool_close(doomed);
	}
	EXPECT_EQ(1, channel_stats(rx).abandoned);
	drain(peer, rx, 2, 2);
	FINISH(rx);
}

TEST_F(fanout, drops_are_counted_and_show_as_gaps)
{
	START(BROADCAST(.depth = 8));
	struct hbuf_chan *slow = SUBSCRIBE(peer, NULL, .depth = 2), *deep = SUBSCRIBE(peer, NULL);

	send_range(pool, tx, 1, 1);
	drain(peer, slow, 1, 1);
	send_range(pool, tx, 2, 10);
	EXPECT_EQ(7, channel_stats(slow).dropped);
	EXPECT_EQ(2, channel_stats(deep).dropped);
	EXPECT_EQ(9, channel_stats(tx).dropped);
	EXPECT_EQ(8, channel_stats(tx).queued);
	EXPECT_EQ(8, pool_stats(pool).buffers);
	EXPECT_EQ(0, hbuf_flush(tx, HBUF_NOWAIT));
	drain(peer, slow, 9, 10);
	drain(peer, deep, 3, 10);
	FINISH(slow, deep);
}

TEST_F(fanout, send_waits_for_every_blocking_queue_and_reaches_all_or_none)
{
	START(BROADCAST());
	struct hbuf_chan *a = BLOCKING(pool, NULL, .depth = 1),
			 *b = BLOCKING(pool, "b", .depth = 1);
	struct hbuf_chan *lossy = SUBSCRIBE(peer, NULL, .depth = 1);
	struct end_call call = { pool, tx };
	struct job job;

	send_range(pool, tx, 1, 1);
	EXPECT_EQ(-EAGAIN, hbuf_flush(tx, HBUF_NOWAIT));
	drain(pool, b, 1, 1);
	EXPECT_EQ(-EAGAIN, try_send(pool, tx, HBUF_NOWAIT));
	EXPECT_EQ(-ETIMEDOUT, try_send(pool, tx, hbuf_after_ms(1)));
	EXPECT_EQ(0, channel_stats(b).queued + channel_stats(lossy).dropped);

	job_start_blocked(&job, send_forever, &call);
	EXPECT_EQ(1, receive_tagged(pool, a));
	EXPECT_EQ(0, job_finish(&job));

	/* A queue that goes away frees the sender too. */
	job_start_blocked(&job, send_forever, &call);
	receive_tagged(pool, b);
	hbuf_chan_close(a);
	EXPECT_EQ(0, job_finish(&job));
	job_start_blocked(&job, send_forever, &call);
	ASSERT_EQ(0, hbuf_chan_unlink(pool, "c", "b"));
	EXPECT_EQ(0, job_finish(&job));
	FINISH(b, lossy);
}

TEST_F(fanout, late_subscriber_replays_the_history)
{
	static const struct {
		int replay, depth, first;
	} cases[] = { { 0, 0, 7 }, { 2, 0, 5 }, { 4, 0, 3 }, { 4096, 0, 3 }, { 4, 1, 6 } };
	START(BROADCAST(.history = 4));
	struct hbuf_chan *rx, *again;

	send_range(pool, tx, 1, 6);
	EXPECT_EQ(4, pool_stats(pool).buffers);
	EXPECT_EQ(0, channel_stats(tx).dropped + channel_stats(tx).queued);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		rx = SUBSCRIBE(peer, NULL, .replay = cases[i].replay, .depth = cases[i].depth);
		EXPECT_EQ(0, channel_stats(rx).dropped);
		drain(peer, rx, cases[i].first, 6);
		hbuf_chan_close(rx);
	}

	/* Only a new queue replays. */
	rx = SUBSCRIBE(peer, "q", .replay = 1);
	again = SUBSCRIBE(peer, "q", .replay = 3);
	send_range(pool, tx, 7, 7);
	drain(peer, again, 6, 7);
	FINISH(rx, again);
}

TEST_F(fanout, reader_forwards_a_part_where_the_creator_allows_it)
{
	START(BROADCAST());
	struct hbuf_chan *rx = SUBSCRIBE(peer, NULL), *out, *next;
	struct hbuf_msg msg, part;

	EXPECT_EQ(-EROFS, hbuf_chan_open(&out, peer, "c", HBUF_SEND, NULL));
	EXPECT_EQ(-EROFS, hbuf_chan_open(&out, peer, "next", HBUF_SEND, NULL));
	EXPECT_EQ(-EROFS, hbuf_chan_open(&out, peer, "next", HBUF_RECV,
					 CHAN(.flags = HBUF_CHAN_READERS_SEND)));
	next = open_chan(pool, "next", HBUF_RECV, CHAN(.flags = HBUF_CHAN_READERS_SEND));
	out = open_chan(peer, "next", HBUF_SEND, NULL);

	send_range(pool, tx, 1, 1);
	msg = hold(rx, 1);
	msg.data += 100;
	EXPECT_EQ(-EMSGSIZE, hbuf_send_msgs(out, &msg, 1, HBUF_NOWAIT));
	msg.len = 50;
	ASSERT_EQ(1, hbuf_send_msgs(out, &msg, 1, HBUF_NOWAIT));
	EXPECT_EQ(-EALREADY, hbuf_send_msgs(out, &msg, 1, HBUF_NOWAIT));
	part = hold(next, 1);
	EXPECT_TRUE(part.handle == msg.handle && part.len == 50);
	EXPECT_TRUE(has_pattern(part.data - 100, LEN, 1));
	EXPECT_EQ(0, hbuf_put(pool, part.handle));
	FINISH(rx, out, next);
}

static int try_event(struct hbuf_pool *pool, struct hbuf_event *event)
{
	return hbuf_events(pool, event, 1, HBUF_NOWAIT);
}

TEST_F(fanout, loan_returns_once_every_queue_has_let_go)
{
	START(BROADCAST(.history = 2));
	struct hbuf_chan *fast = SUBSCRIBE(peer, NULL), *lossy = SUBSCRIBE(peer, NULL, .depth = 1);
	struct hbuf_chan *closed = SUBSCRIBE(peer, NULL);
	struct hbuf_msg lent = { .data = alloc_buf(pool, LEN), .flags = HBUF_MSG_LEND };
	struct hbuf_event event;
	void *buf;

	ASSERT_EQ(0, try_subscribe(peer, "q", NULL));
	ASSERT_EQ(1, hbuf_send_msgs(tx, &lent, 1, HBUF_NOWAIT));
	receive_tagged(peer, fast);
	EXPECT_EQ(-EAGAIN, try_event(pool, &event));
	send_range(pool, tx, 2, 2);
	hbuf_chan_close(closed);
	ASSERT_EQ(0, hbuf_chan_unlink(pool, "c", "q"));
	EXPECT_EQ(-EAGAIN, try_event(pool, &event));
	EXPECT_EQ(-EBUSY, hbuf_take(pool, lent.handle, &buf));

	/* The history is the last to have it. */
	send_range(pool, tx, 3, 3);
	ASSERT_EQ(1, try_event(pool, &event));
	EXPECT_TRUE(event.type == HBUF_EVENT_RETURNED && event.handle == lent.handle);
	EXPECT_EQ(-EAGAIN, try_event(pool, &event));
	ASSERT_EQ(0, hbuf_take(pool, lent.handle, &buf));
	EXPECT_EQ(lent.data, buf);
	EXPECT_EQ(0, hbuf_free(pool, buf));
	FINISH(fast, lossy);
}

TEST_F(fanout, loan_to_nobody_returns_at_once)
{
	START(BROADCAST());
	struct hbuf_msg lent = { .data = alloc_buf(pool, LEN), .flags = HBUF_MSG_LEND };
	struct hbuf_event event;

	ASSERT_EQ(1, hbuf_send_msgs(tx, &lent, 1, HBUF_NOWAIT));
	ASSERT_EQ(1, try_event(pool, &event));
	EXPECT_EQ(0, hbuf_put(pool, event.handle));
	FINISH(NULL);
}

TEST_HARNESS_MAIN
