// SPDX-License-Identifier: MIT
/* Several queues on one channel: subscribers, drops, history, caps, removal and spinning. */
#include "kselftest_harness.h"
#include "helpers/fanout.h"

#define LEN KiB(4)
#define SUBSCRIBE(pool, queue, ...) subscribe(pool, "c", queue, 0, QUEUE(__VA_ARGS__))
#define BLOCKING(pool, queue, ...) SUBSCRIBE(pool, queue, .flags = HBUF_QUEUE_BLOCK, __VA_ARGS__)

BACKEND_FIXTURE(fanout);

/* Tags count from 1, so that each is also its message's seq. */
static void send_range(struct hbuf_pool *pool, struct hbuf_chan *tx, int first, int last)
{
	for (int tag = first; tag <= last; tag++)
		send_tagged(pool, tx, LEN, tag);
}

static struct hbuf_msg hold(struct hbuf_chan *rx, int seq)
{
	struct hbuf_msg msg;

	CHECK_EQ(1, hbuf_recv(rx, &msg, HBUF_NOWAIT));
	CHECK_EQ(seq, msg.seq);
	return msg;
}

/* The queue has these messages and no more. */
static void drain(struct hbuf_pool *pool, struct hbuf_chan *rx, int first, int last)
{
	for (int seq = first; seq <= last; seq++) {
		struct hbuf_msg msg = hold(rx, seq);

		CHECK_EQ(seq, release_tagged(pool, &msg));
	}
	CHECK_EQ(0, channel_stats(rx).queued);
}

static int try_subscribe(struct hbuf_pool *pool, const char *queue,
			 const struct hbuf_queue_params *params)
{
	struct hbuf_chan *rx = NULL;
	int ret = hbuf_subscribe(&rx, pool, "c", queue, 0, params);

	CHECK_EQ(!ret, !!rx);
	hbuf_chan_close(rx);
	return ret;
}

/* Most tests have a sender on channel "c", and a read-only client. */
#define START(...)                                            \
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));   \
	struct hbuf_pool *peer = dup_pool(pool, HBUF_RDONLY); \
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, __VA_ARGS__)

#define FINISH(...) finish(pool, peer, (struct hbuf_chan *[]){ tx, __VA_ARGS__, NULL })

static void finish(struct hbuf_pool *pool, struct hbuf_pool *peer, struct hbuf_chan **ends)
{
	while (*ends)
		hbuf_chan_close(*ends++);
	hbuf_pool_close(peer);
	hbuf_chan_unlink(pool, "c", NULL);
}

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

TEST_F(fanout, creator_caps_depth_and_who_may_block)
{
	static const struct {
		uint32_t flags;
		int writer, reader;
	} cases[] = {
		{ 0, 0, -EDQUOT },
		{ HBUF_CHAN_READERS_BLOCK, 0, 0 },
		{ HBUF_CHAN_DROP, -EDQUOT, -EDQUOT },
		{ HBUF_CHAN_DROP | HBUF_CHAN_READERS_BLOCK, -EDQUOT, -EDQUOT },
	};
	const struct hbuf_queue_params block = { .flags = HBUF_QUEUE_BLOCK };
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *peer = dup_pool(pool, HBUF_RDONLY);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND,
						 CHAN(.flags = cases[i].flags, .depth = 2));

		/* The shared queue blocks, unless every queue drops. */
		send_range(pool, tx, 1, 2);
		EXPECT_EQ(cases[i].writer ? 0 : -EAGAIN, try_send(pool, tx, HBUF_NOWAIT));
		EXPECT_EQ(0, try_subscribe(peer, NULL, QUEUE(.depth = 2)));
		EXPECT_EQ(-EDQUOT, try_subscribe(pool, NULL, QUEUE(.depth = 3)));
		EXPECT_EQ(cases[i].reader, try_subscribe(peer, NULL, &block));
		EXPECT_EQ(cases[i].writer, try_subscribe(pool, "q", &block));
		/* Nor may a reader get round that by joining a writer's queue. */
		if (!cases[i].writer)
			EXPECT_EQ(cases[i].reader, try_subscribe(peer, "q", NULL));
		hbuf_chan_close(tx);
		ASSERT_EQ(0, hbuf_chan_unlink(pool, "c", NULL));
	}
	hbuf_pool_close(peer);
}

TEST_F(fanout, last_quarter_of_the_queues_is_for_writers)
{
	START(BROADCAST(.max_queues = 4));
	struct hbuf_chan *rx = SUBSCRIBE(peer, NULL);

	EXPECT_EQ(0, try_subscribe(peer, "a", NULL) ?: try_subscribe(peer, "b", NULL));
	EXPECT_EQ(-EDQUOT, try_subscribe(peer, NULL, NULL));
	EXPECT_EQ(0, try_subscribe(pool, "c", NULL));
	EXPECT_EQ(-EDQUOT, try_subscribe(pool, "d", NULL));
	EXPECT_EQ(0, try_subscribe(peer, "a", NULL));
	ASSERT_EQ(0, hbuf_chan_unlink(pool, "c", "a"));
	EXPECT_EQ(0, try_subscribe(pool, "d", NULL));
	FINISH(rx);
}

TEST_F(fanout, max_held_counts_for_each_client_and_queue)
{
	START(BROADCAST(.max_held = 2));
	struct hbuf_chan *rx = SUBSCRIBE(peer, "q"), *twin = SUBSCRIBE(peer, "q");
	struct hbuf_chan *writer = SUBSCRIBE(pool, "q"), *own = SUBSCRIBE(peer, NULL);
	struct hbuf_msg msgs[4];

	send_range(pool, tx, 1, 5);
	ASSERT_EQ(2, hbuf_recv_msgs(rx, msgs, 4, HBUF_NOWAIT));
	EXPECT_EQ(-EDQUOT, hbuf_recv(rx, &msgs[2], HBUF_FOREVER));
	EXPECT_EQ(-EDQUOT, try_recv(twin));
	EXPECT_EQ(3, receive_tagged(pool, writer));
	ASSERT_EQ(2, hbuf_recv_next(rx, msgs, 2, HBUF_NOWAIT));
	EXPECT_EQ(4, msgs[0].seq);
	hold(own, 1);
	FINISH(rx, twin, writer, own);
}

TEST_F(fanout, reader_quota_binds_all_readers_together_and_no_writer)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1), .reader_quota = 3 * LEN);
	struct hbuf_pool *peer = dup_pool(pool, HBUF_RDONLY), *hog = dup_pool(pool, HBUF_RDONLY);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, BROADCAST());
	struct hbuf_chan *rx = SUBSCRIBE(peer, NULL), *greedy = SUBSCRIBE(hog, NULL);
	struct hbuf_chan *writer = SUBSCRIBE(pool, NULL);
	struct hbuf_msg msgs[5];

	send_range(pool, tx, 1, 5);
	ASSERT_EQ(3, hbuf_recv_msgs(greedy, msgs, 5, HBUF_NOWAIT));
	EXPECT_EQ(-EDQUOT, try_recv(rx));
	EXPECT_EQ(-EDQUOT, hbuf_get(peer, msgs[0].handle, NULL, NULL));
	drain(pool, writer, 1, 5);
	hbuf_pool_close(hog);
	drain(peer, rx, 1, 5);
	FINISH(rx, greedy, writer);
}

TEST_F(fanout, creator_cuts_down_subscribers_that_came_first)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *peer = dup_pool(pool, HBUF_RDONLY);
	struct hbuf_chan *greedy = BLOCKING(peer, "q", .depth = 1000);
	struct hbuf_chan *writer = BLOCKING(pool, NULL, .depth = 1000);
	struct hbuf_chan *shared = open_chan(peer, "c", HBUF_RECV, NULL);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, BROADCAST(.depth = 2));

	EXPECT_EQ(-EIDRM, try_recv(shared));
	send_range(pool, tx, 1, 2);
	EXPECT_EQ(-EAGAIN, try_send(pool, tx, HBUF_NOWAIT));
	drain(pool, writer, 1, 2);
	send_range(pool, tx, 3, 4);
	drain(peer, greedy, 3, 4);

	/* A restart asks for what it asked for before. */
	EXPECT_EQ(0, try_subscribe(peer, "q", QUEUE(.flags = HBUF_QUEUE_BLOCK, .depth = 1000)));
	FINISH(greedy, writer, shared);
}

TEST_F(fanout, late_parameters_drop_what_no_longer_fits)
{
	START(NULL);
	struct hbuf_chan *rx = SUBSCRIBE(peer, NULL), *creator;

	send_range(pool, tx, 1, 5);
	EXPECT_EQ(-EEXIST, hbuf_chan_open(&creator, pool, "c", HBUF_SEND, BROADCAST()));
	creator = open_chan(pool, "c", HBUF_SEND, CHAN(.flags = HBUF_CHAN_DROP, .depth = 2));
	EXPECT_EQ(2, pool_stats(pool).buffers);
	EXPECT_EQ(3, channel_stats(rx).dropped);
	drain(peer, rx, 4, 5);
	FINISH(rx, creator);
}

TEST_F(fanout, unlinking_a_queue_fails_its_ends_alone)
{
	START(BROADCAST());
	struct hbuf_chan *rx = SUBSCRIBE(peer, "q"), *other = SUBSCRIBE(peer, NULL), *fresh;
	struct hbuf_msg msg;

	send_range(pool, tx, 1, 3);
	drain(peer, other, 1, 3);
	msg = hold(rx, 1);
	EXPECT_EQ(-EROFS, hbuf_chan_unlink(peer, "c", "q"));
	ASSERT_EQ(0, hbuf_chan_unlink(pool, "c", "q"));
	EXPECT_EQ(-ENOENT, hbuf_chan_unlink(pool, "c", "q"));
	EXPECT_EQ(1, pool_stats(pool).buffers);
	EXPECT_EQ(1, release_tagged(peer, &msg));

	fresh = SUBSCRIBE(peer, "q", .depth = 1);
	send_range(pool, tx, 4, 4);
	EXPECT_EQ(-EIDRM, try_recv(rx));
	drain(peer, fresh, 4, 4);
	drain(peer, other, 4, 4);
	FINISH(rx, other, fresh);
}

TEST_F(fanout, unlinking_a_channel_ends_every_wait_and_frees_its_name)
{
	START(CHAN(.depth = 1, .history = 1));
	struct hbuf_chan *rx = SUBSCRIBE(peer, "q"), *fresh;
	struct end_call sender = { pool, tx }, receiver = { peer, rx };
	struct job jobs[3];

	send_range(pool, tx, 1, 1);
	drain(peer, rx, 1, 1);
	job_start_blocked(&jobs[0], send_forever, &sender);
	job_start_blocked(&jobs[1], flush_forever, &sender);
	job_start_blocked(&jobs[2], recv_forever, &receiver);
	ASSERT_EQ(0, hbuf_chan_unlink(pool, "c", NULL));
	for (int i = 0; i < 3; i++)
		EXPECT_EQ(-EIDRM, job_finish(&jobs[i]));
	EXPECT_EQ(0, pool_stats(pool).buffers);
	EXPECT_EQ(-ENOENT, hbuf_chan_unlink(pool, "c", NULL));

	fresh = open_chan(pool, "c", HBUF_SEND, BROADCAST());
	EXPECT_EQ(0, channel_stats(fresh).sent);
	EXPECT_EQ(-EIDRM, hbuf_chan_stat(tx, &(struct hbuf_chan_stats){}));
	EXPECT_EQ(-EIDRM, hbuf_wait_receivers(tx, 1, HBUF_FOREVER));
	FINISH(rx, fresh);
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

static int await_two(void *tx)
{
	return hbuf_wait_receivers(tx, 2, HBUF_FOREVER);
}

static int await_none(void *tx)
{
	return hbuf_wait_receivers(tx, 0, HBUF_FOREVER);
}

TEST_F(fanout, sender_waits_for_receivers_to_come_and_to_go)
{
	START(NULL);
	struct hbuf_chan *a, *b;
	struct job job;

	EXPECT_EQ(0, hbuf_wait_receivers(tx, 0, HBUF_NOWAIT));
	EXPECT_EQ(-ETIMEDOUT, hbuf_wait_receivers(tx, 1, hbuf_after_ms(1)));
	job_start_blocked(&job, await_two, tx);
	a = SUBSCRIBE(peer, "q");
	EXPECT_EQ(-EAGAIN, hbuf_wait_receivers(tx, 2, HBUF_NOWAIT));
	b = open_chan(peer, "c", HBUF_RECV, NULL);
	EXPECT_EQ(0, job_finish(&job));
	EXPECT_EQ(-EBADF, hbuf_wait_receivers(a, 1, HBUF_NOWAIT));

	job_start_blocked(&job, await_none, tx);
	hbuf_chan_close(b);
	EXPECT_EQ(-EAGAIN, hbuf_wait_receivers(tx, 0, HBUF_NOWAIT));
	hbuf_chan_close(a);
	EXPECT_EQ(0, job_finish(&job));
	FINISH(NULL);
}

TEST_F(fanout, spin_follows_the_depth_and_the_stream)
{
	START(BROADCAST());
	struct hbuf_chan *rx = SUBSCRIBE(peer, NULL, .depth = 2);
	struct hbuf_chan *stays = subscribe(peer, "c", NULL, HBUF_STAY, NULL);
	struct job job;

	EXPECT_EQ(-EBADF, hbuf_spin(tx, HBUF_NOWAIT));
	EXPECT_EQ(-EAGAIN, hbuf_spin(rx, HBUF_NOWAIT));
	EXPECT_EQ(-ETIMEDOUT, hbuf_spin(rx, hbuf_after_ms(1)));
	job_start(&job, spin_forever, rx);
	send_range(pool, tx, 1, 1);
	EXPECT_EQ(1, job_finish(&job));
	send_range(pool, tx, 2, 3);
	EXPECT_EQ(2, hbuf_spin(rx, HBUF_NOWAIT));
	EXPECT_EQ(3, hbuf_spin(stays, HBUF_NOWAIT));
	drain(peer, rx, 2, 3);
	drain(peer, stays, 1, 3);

	hbuf_chan_close(tx);
	EXPECT_EQ(0, hbuf_spin(rx, HBUF_FOREVER));
	EXPECT_EQ(-EAGAIN, hbuf_spin(stays, HBUF_NOWAIT));
	tx = open_chan(pool, "c", HBUF_SEND, NULL);
	EXPECT_EQ(-EAGAIN, hbuf_spin(rx, HBUF_NOWAIT));

	job_start(&job, spin_forever, rx);
	hbuf_pool_close(peer);
	peer = NULL;
	/* The queue goes first, so the spinner may be told to ask hbuf_recv(). */
	EXPECT_EQ(-EBADF, job_finish(&job) ?: try_recv(rx));
	FINISH(rx, stays);
}

TEST_F(fanout, spin_finds_no_messages_in_an_unlinked_queue)
{
	START(BROADCAST());
	struct hbuf_chan *rx = SUBSCRIBE(peer, "q"), *unmapped = SUBSCRIBE(peer, "q");

	send_range(pool, tx, 1, 2);
	EXPECT_EQ(2, hbuf_spin(rx, HBUF_NOWAIT));
	ASSERT_EQ(0, hbuf_chan_unlink(pool, "c", "q"));
	EXPECT_EQ(0, hbuf_spin(rx, HBUF_FOREVER));
	EXPECT_EQ(-EIDRM, hbuf_spin(unmapped, HBUF_FOREVER));
	FINISH(rx, unmapped);
}

static int try_create(struct hbuf_pool *pool, unsigned int flags, struct hbuf_chan_params *params)
{
	return hbuf_chan_open(&(struct hbuf_chan *){ NULL }, pool, "new", flags, params);
}

TEST_F(fanout, bad_requests_are_refused)
{
	START(BROADCAST());
	struct hbuf_chan *rx = SUBSCRIBE(peer, "q", .depth = 2), *none;
	char name[65] = {};

	memset(name, 'x', 64);
	EXPECT_EQ(-ENAMETOOLONG, try_subscribe(pool, name, NULL));
	EXPECT_EQ(-ENAMETOOLONG, hbuf_chan_unlink(pool, "c", name));
	EXPECT_EQ(-EINVAL, try_subscribe(pool, "", NULL));
	EXPECT_EQ(-EINVAL, hbuf_chan_unlink(pool, "c", ""));
	EXPECT_EQ(-EINVAL, hbuf_subscribe(&none, pool, "c", NULL, HBUF_SEND, NULL));
	EXPECT_EQ(-EINVAL, try_subscribe(pool, NULL, QUEUE(.flags = 2)));
	EXPECT_EQ(-EINVAL, try_subscribe(pool, NULL, QUEUE(.retries = 1)));
	EXPECT_EQ(-EINVAL, try_subscribe(pool, NULL, QUEUE(.reserved[5] = 1)));
	EXPECT_EQ(-EMLINK, try_subscribe(pool, "r", QUEUE(.depth = (1 << 20) + 1)));
	EXPECT_EQ(-EMLINK, try_subscribe(pool, "r", QUEUE(.retries = 65536)));
	EXPECT_EQ(-EMLINK, try_subscribe(pool, "r", QUEUE(.replay = 4097)));
	EXPECT_EQ(-ENOENT, hbuf_chan_unlink(pool, "c", "r"));
	EXPECT_EQ(-EEXIST, try_subscribe(pool, "q", QUEUE(.depth = 3)));
	EXPECT_EQ(-EEXIST, try_subscribe(pool, "q", QUEUE(.depth = 2, .retries = 1)));
	EXPECT_EQ(-EEXIST, hbuf_chan_open(&none, pool, "c", HBUF_RECV, NULL));

	EXPECT_EQ(-EINVAL, try_create(pool, HBUF_RECV, BROADCAST()));
	EXPECT_EQ(-EINVAL, try_create(pool, HBUF_SEND | HBUF_CRASHES, NULL));
	EXPECT_EQ(-EMLINK, try_create(pool, HBUF_SEND, CHAN(.max_queues = 257)));
	EXPECT_EQ(-EMLINK, try_create(pool, HBUF_SEND, CHAN(.history = 4097)));
	EXPECT_EQ(-EROFS, try_create(peer, HBUF_RECV, CHAN(.history = 1)));
	EXPECT_EQ(-EROFS, try_create(peer, HBUF_RECV, CHAN(.max_queues = 17)));
	EXPECT_EQ(-EROFS, try_create(peer, HBUF_RECV, CHAN(.flags = HBUF_CHAN_READERS_BLOCK)));
	EXPECT_EQ(-ENOENT, hbuf_chan_unlink(pool, "new", NULL));
	FINISH(rx);
}

TEST_HARNESS_MAIN
