// SPDX-License-Identifier: MIT
/*
 * Opening an end with struct hbuf_end_params, and forwarding between hbuf_recv_next() calls.
 *
 * Again: fast
 */
#include <liburing.h>

#include "kselftest_harness.h"
#include "helpers/procs.h"

#define END(...) (&(struct hbuf_end_params){ __VA_ARGS__ })

BACKEND_FIXTURE(ends);

static struct hbuf_chan *sender(struct hbuf_pool *pool, const char *name,
				const struct hbuf_end_params *params)
{
	struct hbuf_chan *chan;

	CHECK_EQ(0, hbuf_sender_open(&chan, pool, name, params));
	return chan;
}

static struct hbuf_chan *receiver(struct hbuf_pool *pool, const char *name,
				  const struct hbuf_end_params *params)
{
	struct hbuf_chan *chan;

	CHECK_EQ(0, hbuf_receiver_open(&chan, pool, name, params));
	return chan;
}

static int recv_once_and_close(struct hbuf_chan *rx)
{
	int ret = hbuf_recv(rx, &(struct hbuf_msg){}, HBUF_NOWAIT);

	hbuf_chan_close(rx);
	return ret;
}

TEST_F(ends, stay_and_crashes_take_effect)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_chan *plain = receiver(pool, "c", NULL);
	struct hbuf_chan *stays = receiver(pool, "c", END(.stay = true));
	struct hbuf_chan *crashes = receiver(pool, "c", END(.crashes = true));

	hbuf_chan_abort(sender(pool, "c", NULL));
	EXPECT_EQ(0, recv_once_and_close(plain));
	EXPECT_EQ(-EAGAIN, recv_once_and_close(stays));
	EXPECT_EQ(-ECONNRESET, recv_once_and_close(crashes));
}

TEST_F(ends, channel_and_queue_parameters_take_effect)
{
	const struct hbuf_chan_params lossy = { .flags = HBUF_CHAN_DROP, .depth = 2 };
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_chan *tx = sender(pool, "c", END(.channel = &lossy));
	struct hbuf_chan *rx[4];

	hbuf_chan_close(receiver(pool, "c", END(.queue_name = "q")));
	rx[0] = receiver(pool, "c", NULL);
	rx[1] = receiver(pool, "c", END(.subscribe = true));
	rx[2] = receiver(pool, "c", END(.queue = &(struct hbuf_queue_params){ .depth = 1 }));
	for (int tag = 1; tag <= 3; tag++)
		send_tagged(pool, tx, 64, tag);
	rx[3] = receiver(pool, "c", END(.queue_name = "q"));

	for (int i = 0; i < 4; i++) {
		EXPECT_EQ(i == 2 ? 3 : 2, receive_tagged(pool, rx[i]));
		hbuf_chan_close(rx[i]);
	}
	hbuf_chan_close(tx);
	EXPECT_EQ(0, hbuf_chan_unlink(pool, "c", NULL));
}

TEST_F(ends, choices_that_cannot_apply_are_refused)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	const struct hbuf_chan_params params = {};
	struct hbuf_chan *chan;

	EXPECT_EQ(-EINVAL, hbuf_sender_open(&chan, pool, "c", END(.crashes = true)));
	EXPECT_EQ(-EINVAL, hbuf_sender_open(&chan, pool, "c", END(.subscribe = true)));
	EXPECT_EQ(-EINVAL, hbuf_sender_open(&chan, pool, "c", END(.queue_name = "q")));
	EXPECT_EQ(-EINVAL, hbuf_sender_open(&chan, pool, "c", END(.spare = 1)));
	EXPECT_EQ(-EINVAL, hbuf_receiver_open(&chan, pool, "c", END(.reserved[6] = 1)));
	EXPECT_EQ(-EINVAL, hbuf_receiver_open(&chan, pool, NULL, NULL));
	EXPECT_EQ(-EINVAL,
		  hbuf_receiver_open(&chan, pool, "c", END(.subscribe = true, .channel = &params)));
}

#define MESSAGES 6

/* Two channels in a row, all in one client: a put too many takes the last stage's reference. */
struct relay {
	struct hbuf_pool *pool;
	struct hbuf_chan *in, *out, *last;
};

static struct relay relay_open(struct hbuf_pool *pool)
{
	struct hbuf_chan *first = sender(pool, "in", NULL);

	for (int tag = 0; tag < MESSAGES; tag++)
		send_tagged(pool, first, 64, tag);
	hbuf_chan_close(first);
	return (struct relay){ pool, receiver(pool, "in", NULL), sender(pool, "out", NULL),
			       receiver(pool, "out", NULL) };
}

static void relay_close(struct relay *relay)
{
	hbuf_chan_close(relay->in);
	hbuf_chan_close(relay->out);
	hbuf_chan_close(relay->last);
	CHECK_EQ(0, pool_stats(relay->pool).own_refs);
}

static void by_call(struct relay *relay, struct hbuf_msg *msg)
{
	CHECK_EQ(1, hbuf_send_msgs(relay->out, msg, 1, HBUF_NOWAIT));
}

static void by_call_keeping(struct relay *relay, struct hbuf_msg *msg)
{
	msg->flags = HBUF_MSG_KEEP;
	by_call(relay, msg);
}

static void by_batch(struct relay *relay, struct hbuf_msg *msg)
{
	struct hbuf_batch *batch;

	CHECK_EQ(0, hbuf_batch_create(&batch, relay->pool, 1, 0));
	CHECK_EQ(0, hbuf_batch_send(batch, relay->out, msg));
	CHECK_EQ(0, hbuf_batch_run(batch, HBUF_NOWAIT));
	hbuf_batch_destroy(batch);
}

static void by_ring(struct relay *relay, struct hbuf_msg *msg)
{
	struct io_uring_cqe *cqe;
	struct io_uring uring;

	CHECK_EQ(0, io_uring_queue_init(1, &uring, 0));
	CHECK_EQ(0, hbuf_prep_send(io_uring_get_sqe(&uring), relay->out, msg, 1));
	CHECK_EQ(1, io_uring_submit(&uring));
	CHECK_EQ(0, io_uring_wait_cqe(&uring, &cqe));
	CHECK_EQ(1, hbuf_complete_send(relay->out, msg, 1, cqe->res));
	io_uring_queue_exit(&uring);
}

/* Forwards the messages with even tags, and leaves the others to hbuf_recv_next(). */
static void run_relay(struct hbuf_pool *pool, unsigned int room,
		      void (*forward)(struct relay *relay, struct hbuf_msg *msg))
{
	struct hbuf_msg msgs[4] = {}, arrived[MESSAGES / 2];
	struct relay relay = relay_open(pool);
	int count;

	while ((count = hbuf_recv_next(relay.in, msgs, room, HBUF_NOWAIT)) > 0) {
		for (struct hbuf_msg *msg = msgs; msg < msgs + count; msg++) {
			if (msg->tag % 2)
				continue;
			forward(&relay, msg);
			CHECK_EQ(1, hbuf_recv(relay.last, &arrived[msg->tag / 2], HBUF_NOWAIT));
			CHECK_EQ(msg->handle, arrived[msg->tag / 2].handle);
		}
	}
	CHECK_EQ(0, count);
	CHECK_EQ(MESSAGES / 2, pool_stats(pool).own_refs);
	for (int i = 0; i < MESSAGES / 2; i++)
		CHECK_EQ(2 * i, release_tagged(pool, &arrived[i]));
	relay_close(&relay);
}

static void ignore_destroy(hbuf_keyval keyval, void *extra)
{
}

/* A client that has callbacks releases its messages by another path. */
static void add_callbacks(struct hbuf_pool *pool)
{
	const struct hbuf_keyval_params params = { .on_destroy = ignore_destroy };

	CHECK_EQ(0, hbuf_keyval_create(pool, "k", &params, &(hbuf_keyval){ 0 }));
}

TEST_F(ends, recv_next_passes_over_what_was_forwarded)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));

	for (unsigned int room = 1; room <= 4; room += 3) {
		run_relay(pool, room, by_call);
		run_relay(pool, room, by_call_keeping);
		run_relay(pool, room, by_batch);
		if (hbuf_pool_features(pool) & HBUF_FEATURE_URING)
			run_relay(pool, room, by_ring);
	}
	add_callbacks(pool);
	run_relay(pool, 4, by_call);
}

TEST_F(ends, forwarded_struct_can_be_used_again)
{
	struct relay relay = relay_open(OPEN_POOL(.size = MiB(1)));
	struct hbuf_msg msgs[MESSAGES] = {};

	ASSERT_EQ(MESSAGES, hbuf_recv_next(relay.in, msgs, MESSAGES, HBUF_NOWAIT));
	ASSERT_EQ(0, hbuf_get(relay.pool, msgs[0].handle, NULL, NULL));
	by_call(&relay, &msgs[0]);
	(hbuf_pool_features(relay.pool) & HBUF_FEATURE_URING ? by_ring : by_call)(&relay, &msgs[0]);
	msgs[0].handle = publish_pattern(relay.pool, 64, 0);
	EXPECT_EQ(0, hbuf_recv_next(relay.in, msgs, MESSAGES, HBUF_NOWAIT));
	relay_close(&relay);
	EXPECT_EQ(0, hbuf_chan_unlink(relay.pool, "out", NULL));
}

TEST_F(ends, recv_next_reports_a_failed_release_once)
{
	OPEN_POOL(.size = MiB(1));
	for (int round = 0; round < 2; round++) {
		struct relay relay = relay_open(self->pool);
		struct hbuf_msg msgs[MESSAGES] = {};

		if (round)
			add_callbacks(self->pool);
		ASSERT_EQ(MESSAGES, hbuf_recv_next(relay.in, msgs, MESSAGES, HBUF_NOWAIT));
		ASSERT_EQ(0, hbuf_put(relay.pool, msgs[2].handle));
		EXPECT_EQ(-ESTALE, hbuf_recv_next(relay.in, msgs, MESSAGES, HBUF_NOWAIT));
		EXPECT_EQ(0, hbuf_recv_next(relay.in, msgs, MESSAGES, HBUF_NOWAIT));
		relay_close(&relay);
	}
}

TEST_HARNESS_MAIN
