// SPDX-License-Identifier: MIT
/*
 * Peers that come, go and die: the end of the stream, flushing and redelivery.
 *
 * Again: fast
 */
#include "kselftest_harness.h"
#include "helpers/backends.h"

#define PARAMS(...) (&(struct hbuf_chan_params){ __VA_ARGS__ })
#define REDELIVER(...) PARAMS(.flags = HBUF_CHAN_REDELIVER, __VA_ARGS__)

BACKEND_FIXTURE(stream);

/* A client of its own with one end, and the last message that it received. */
struct peer {
	struct hbuf_pool *pool;
	struct hbuf_chan *chan;
	struct hbuf_msg msg;
	struct job job;
};

static struct peer join(struct hbuf_pool *pool, unsigned int flags, struct hbuf_chan_params *params)
{
	struct peer peer = { .pool = dup_pool(pool, 0) };

	peer.chan = open_chan(peer.pool, "c", flags, params);
	return peer;
}

static void leave(struct peer *peer)
{
	hbuf_chan_close(peer->chan);
	CHECK_EQ(0, hbuf_pool_close_mode(peer->pool, HBUF_CLOSE_REFUSE));
}

static void die(struct peer *peer)
{
	hbuf_pool_close(peer->pool);
	hbuf_chan_close(peer->chan);
}

static int send_by(struct peer *peer, uint64_t tag, uint64_t deadline)
{
	void *buf = alloc_buf(peer->pool, 100);
	int ret;

	fill_pattern(buf, 100, tag);
	ret = hbuf_send(peer->chan, buf, 100, tag, deadline);
	CHECK_EQ(ret ? 0 : -EALREADY, hbuf_free(peer->pool, buf));
	return ret;
}

static void send_tag(struct peer *peer, uint64_t tag)
{
	CHECK_EQ(0, send_by(peer, tag, HBUF_NOWAIT));
}

static int try_recv(struct peer *peer)
{
	return hbuf_recv(peer->chan, &peer->msg, HBUF_NOWAIT);
}

static void hold(struct peer *peer, uint64_t tag, uint32_t redeliveries)
{
	CHECK_EQ(1, try_recv(peer));
	CHECK_EQ(tag, peer->msg.tag);
	CHECK_EQ(redeliveries, peer->msg.redeliveries);
	CHECK(peer->msg.len == 100 && has_pattern(peer->msg.data, 100, tag));
}

static void release(struct peer *peer)
{
	CHECK_EQ(0, hbuf_put(peer->pool, peer->msg.handle));
}

static void consume(struct peer *peer, uint64_t tag)
{
	hold(peer, tag, 0);
	release(peer);
}

static struct hbuf_chan_stats stats_of(struct peer *peer)
{
	struct hbuf_chan_stats stats;

	CHECK_EQ(0, hbuf_chan_stat(peer->chan, &stats));
	return stats;
}

static int wait_recv(void *arg)
{
	struct peer *peer = arg;

	return hbuf_recv(peer->chan, &peer->msg, HBUF_FOREVER);
}

static int wait_send(void *peer)
{
	return send_by(peer, 99, HBUF_FOREVER);
}

static int wait_flush(void *arg)
{
	struct peer *peer = arg;

	return hbuf_flush(peer->chan, HBUF_FOREVER);
}

static void block(struct peer *peer, int (*wait)(void *peer))
{
	job_start_blocked(&peer->job, wait, peer);
}

/*
 * Each digit of @order, in base 3, is the peer that moves next: one of two senders,
 * which opens, sends and closes, or the receiver, which only opens.
 */
static bool is_full_order(int order)
{
	int moves[3] = {};

	for (int i = 0; i < 7; i++, order /= 3)
		moves[order % 3]++;
	return moves[0] == 3 && moves[1] == 3;
}

static void play_order(struct hbuf_pool *pool, int order)
{
	struct peer peers[3] = { { .pool = pool }, { .pool = pool }, { .pool = pool } };
	int moves[3] = {}, sent = 0, received = 0;
	char name[16];

	snprintf(name, sizeof(name), "%d", order);
	for (int i = 0; i < 7; i++, order /= 3) {
		int who = order % 3, move = moves[who]++;

		if (move == 0)
			peers[who].chan = open_chan(pool, name, who < 2 ? HBUF_SEND : HBUF_RECV,
						    PARAMS(.senders = 2));
		else if (move == 1)
			send_tag(&peers[who], sent++);
		else
			hbuf_chan_close(peers[who].chan);

		if (!moves[2])
			continue;
		while (received < sent)
			consume(&peers[2], received++);
		CHECK_EQ(moves[0] + moves[1] == 6 ? 0 : -EAGAIN, try_recv(&peers[2]));
	}
	hbuf_chan_close(peers[2].chan);
}

TEST_F(stream, ends_in_every_order_of_starting_and_stopping)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	int played = 0;

	for (int order = 0; order < 3 * 3 * 3 * 3 * 3 * 3 * 3; order++) {
		if (is_full_order(order)) {
			play_order(pool, order);
			played++;
		}
	}
	EXPECT_EQ(140, played);
}

TEST_F(stream, end_wakes_every_receiver_and_stays)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct peer rx[3], tx, late;

	for (int i = 0; i < 3; i++) {
		rx[i] = join(pool, HBUF_RECV, NULL);
		block(&rx[i], wait_recv);
	}
	tx = join(pool, HBUF_SEND, NULL);
	leave(&tx);
	for (int i = 0; i < 3; i++) {
		EXPECT_EQ(0, job_finish(&rx[i].job));
		EXPECT_EQ(0, try_recv(&rx[i]));
		leave(&rx[i]);
	}
	late = join(pool, HBUF_RECV, NULL);
	EXPECT_EQ(0, try_recv(&late));
	leave(&late);
}

TEST_F(stream, closed_clients_messages_arrive_and_it_is_no_crash)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct peer a = join(pool, HBUF_SEND, NULL), b = join(pool, HBUF_SEND, NULL);
	struct peer rx = join(pool, HBUF_RECV, NULL);

	send_tag(&a, 1);
	die(&a);
	consume(&rx, 1);
	EXPECT_EQ(-EAGAIN, try_recv(&rx));
	leave(&b);
	EXPECT_EQ(0, try_recv(&rx));
	EXPECT_EQ(0, stats_of(&rx).crashed_senders);
	EXPECT_EQ(0, stats_of(&rx).senders);
	leave(&rx);
}

TEST_F(stream, closing_a_client_ends_its_waits)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct peer rx = join(pool, HBUF_RECV, NULL);

	block(&rx, wait_recv);
	hbuf_pool_close(rx.pool);
	EXPECT_EQ(-EBADF, job_finish(&rx.job));
	hbuf_chan_close(rx.chan);
}

TEST_F(stream, second_run_expects_its_senders_again)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));

	for (int run = 0; run < 2; run++) {
		struct peer tx = join(pool, HBUF_SEND, PARAMS(.senders = 2)), rx;

		send_tag(&tx, run);
		leave(&tx);
		rx = join(pool, HBUF_RECV, NULL);
		consume(&rx, run);
		EXPECT_EQ(-EAGAIN, try_recv(&rx));
		tx = join(pool, HBUF_SEND, NULL);
		leave(&tx);
		EXPECT_EQ(0, try_recv(&rx));
		leave(&rx);
	}
}

TEST_F(stream, send_fails_once_all_receivers_have_gone)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct peer tx = join(pool, HBUF_SEND, PARAMS(.depth = 1));
	struct peer a = join(pool, HBUF_RECV, NULL), b = join(pool, HBUF_RECV, NULL);

	leave(&a);
	send_tag(&tx, 1);
	block(&tx, wait_send);
	die(&b);
	EXPECT_EQ(-EPIPE, job_finish(&tx.job));
	EXPECT_EQ(-EPIPE, send_by(&tx, 2, HBUF_NOWAIT));
	EXPECT_EQ(-EPIPE, hbuf_flush(tx.chan, HBUF_FOREVER));

	a = join(pool, HBUF_RECV, NULL);
	consume(&a, 1);
	send_tag(&tx, 3);
	consume(&a, 3);
	leave(&a);
	leave(&tx);
}

TEST_F(stream, staying_sender_waits_for_the_next_receiver)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct peer tx = join(pool, HBUF_SEND | HBUF_STAY, PARAMS(.depth = 1));
	struct peer rx = join(pool, HBUF_RECV, NULL);

	leave(&rx);
	send_tag(&tx, 1);
	EXPECT_EQ(-EAGAIN, hbuf_flush(tx.chan, HBUF_NOWAIT));
	block(&tx, wait_send);
	rx = join(pool, HBUF_RECV, NULL);
	consume(&rx, 1);
	ASSERT_EQ(0, job_finish(&tx.job));
	consume(&rx, 99);
	leave(&rx);
	leave(&tx);
}

TEST_F(stream, staying_receiver_waits_for_the_next_sender)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct peer rx = join(pool, HBUF_RECV | HBUF_STAY, NULL);

	for (int tag = 0; tag < 3; tag++) {
		struct peer tx;

		block(&rx, wait_recv);
		tx = join(pool, HBUF_SEND, NULL);
		send_tag(&tx, tag);
		leave(&tx);
		ASSERT_EQ(1, job_finish(&rx.job));
		EXPECT_EQ(tag, rx.msg.tag);
		release(&rx);
	}
	EXPECT_EQ(-EAGAIN, try_recv(&rx));
	leave(&rx);
}

TEST_F(stream, flush_waits_for_this_ends_messages_only)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct peer a = join(pool, HBUF_SEND, NULL), b = join(pool, HBUF_SEND, NULL), rx;

	send_tag(&a, 1);
	EXPECT_EQ(0, hbuf_flush(b.chan, HBUF_NOWAIT));
	send_tag(&a, 2);
	send_tag(&b, 3);
	EXPECT_EQ(-EAGAIN, hbuf_flush(a.chan, HBUF_NOWAIT));
	EXPECT_EQ(-ETIMEDOUT, hbuf_flush(a.chan, hbuf_after_ms(10)));

	block(&a, wait_flush);
	rx = join(pool, HBUF_RECV, NULL);
	consume(&rx, 1);
	job_wait_blocked(&a.job);
	hold(&rx, 2, 0);
	EXPECT_EQ(0, job_finish(&a.job));
	release(&rx);
	EXPECT_EQ(-EAGAIN, hbuf_flush(b.chan, HBUF_NOWAIT));

	consume(&rx, 3);
	leave(&rx);
	EXPECT_EQ(0, hbuf_flush(b.chan, HBUF_NOWAIT));
	leave(&a);
	leave(&b);
}

TEST_F(stream, without_redelivery_a_held_message_dies_with_its_receiver)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct peer tx = join(pool, HBUF_SEND, NULL);
	struct peer a = join(pool, HBUF_RECV, NULL), b = join(pool, HBUF_RECV, NULL);

	send_tag(&tx, 1);
	leave(&tx);
	hold(&a, 1, 0);
	EXPECT_EQ(0, try_recv(&b));
	die(&a);
	EXPECT_EQ(0, try_recv(&b));
	EXPECT_EQ(0, stats_of(&b).redelivered);
	leave(&b);
}

TEST_F(stream, unreleased_messages_come_back_first_and_in_order)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct peer tx = join(pool, HBUF_SEND, REDELIVER());
	struct peer a = join(pool, HBUF_RECV, NULL), b = join(pool, HBUF_RECV, NULL);

	for (int tag = 1; tag <= 4; tag++)
		send_tag(&tx, tag);
	hold(&a, 1, 0);
	consume(&a, 2);
	hold(&a, 3, 0);
	die(&a);
	EXPECT_EQ(2, stats_of(&b).redelivered);
	EXPECT_EQ(0, stats_of(&b).held);

	for (int tag = 1; tag <= 3; tag += 2) {
		hold(&b, tag, 1);
		EXPECT_EQ(tag, b.msg.seq);
		release(&b);
	}
	consume(&b, 4);
	leave(&b);
	leave(&tx);
}

TEST_F(stream, message_is_given_up_after_its_retries)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct peer tx = join(pool, HBUF_SEND, REDELIVER(.retries = 2)), rx;

	send_tag(&tx, 1);
	leave(&tx);
	for (int deaths = 0; deaths <= 2; deaths++) {
		rx = join(pool, HBUF_RECV, NULL);
		hold(&rx, 1, deaths);
		die(&rx);
	}
	rx = join(pool, HBUF_RECV, NULL);
	EXPECT_EQ(0, try_recv(&rx));
	EXPECT_EQ(2, stats_of(&rx).redelivered);
	EXPECT_EQ(1, stats_of(&rx).abandoned);
	leave(&rx);
}

TEST_F(stream, end_waits_for_a_message_that_may_come_back)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct peer tx = join(pool, HBUF_SEND, REDELIVER());
	struct peer a = join(pool, HBUF_RECV, NULL), b = join(pool, HBUF_RECV, NULL);
	struct peer c = join(pool, HBUF_RECV, NULL);

	send_tag(&tx, 1);
	leave(&tx);
	hold(&a, 1, 0);
	block(&b, wait_recv);
	die(&a);
	ASSERT_EQ(1, job_finish(&b.job));
	EXPECT_EQ(1, b.msg.redeliveries);

	/* Closing the end does not release what it received. */
	hbuf_chan_close(b.chan);
	b.chan = NULL;
	block(&c, wait_recv);
	release(&b);
	EXPECT_EQ(0, job_finish(&c.job));
	leave(&b);
	leave(&c);
}

TEST_F(stream, receivers_that_all_hold_messages_reach_the_end)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct peer tx = join(pool, HBUF_SEND, REDELIVER());
	struct peer a = join(pool, HBUF_RECV, NULL), b = join(pool, HBUF_RECV, NULL);

	send_tag(&tx, 1);
	send_tag(&tx, 2);
	leave(&tx);
	hold(&a, 1, 0);
	hold(&b, 2, 0);
	block(&a, wait_recv);
	EXPECT_EQ(0, try_recv(&b));
	EXPECT_EQ(0, job_finish(&a.job));
	release(&a);
	release(&b);
	leave(&a);
	leave(&b);
}

TEST_F(stream, forwarded_message_is_not_redelivered)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct peer tx = join(pool, HBUF_SEND, REDELIVER()), worker = join(pool, HBUF_RECV, NULL);
	struct peer sink = { .pool = pool, .chan = open_chan(pool, "out", HBUF_RECV, NULL) };
	struct hbuf_chan *out = open_chan(worker.pool, "out", HBUF_SEND, NULL);

	send_tag(&tx, 1);
	hold(&worker, 1, 0);
	ASSERT_EQ(1, hbuf_send_msgs(out, &worker.msg, 1, HBUF_NOWAIT));
	die(&worker);
	EXPECT_EQ(0, stats_of(&tx).redelivered);
	consume(&sink, 1);
	hbuf_chan_close(out);
	hbuf_chan_close(sink.chan);
	leave(&tx);
}

TEST_F(stream, pool_can_go_with_messages_queued)
{
	struct peer tx = join(OPEN_POOL(.size = MiB(1)), HBUF_SEND, NULL);

	send_tag(&tx, 1);
	leave(&tx);
	EXPECT_EQ(1, pool_stats(self->pool).handles);
	ASSERT_EQ(0, hbuf_pool_close_mode(self->pool, HBUF_CLOSE_REFUSE));
	self->pool = NULL;
}

TEST_HARNESS_MAIN
