// SPDX-License-Identifier: MIT
/*
 * Waiting for receivers, spinning, and the unlinks that end a wait.
 *
 * Again: fast
 */
#include "fanout_fixture.h"

BACKEND_FIXTURE(fanout);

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

TEST_HARNESS_MAIN
