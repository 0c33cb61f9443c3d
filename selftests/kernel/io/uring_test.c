// SPDX-License-Identifier: MIT
/*
 * Sends, receives and batches through io_uring.
 *
 * Again: fast
 */
#include <liburing.h>

#include "uring_fixture.h"

static void queue_nop(fixture *self, int id)
{
	struct io_uring_sqe *sqe = next_sqe(self);

	io_uring_prep_nop(sqe);
	label(sqe, id, 0);
}

static void queue_send(fixture *self, struct hbuf_msg *msgs, int count, int id, unsigned int flags)
{
	struct io_uring_sqe *sqe = next_sqe(self);

	CHECK_EQ(0, hbuf_prep_send(sqe, self->tx, msgs, count));
	label(sqe, id, flags);
}

static void queue_timeout(fixture *self, int id)
{
	static struct __kernel_timespec soon = { .tv_nsec = 5000000 };
	struct io_uring_sqe *sqe = next_sqe(self);

	io_uring_prep_link_timeout(sqe, &soon, 0);
	label(sqe, id, 0);
}

static void cancel(fixture *self, int id)
{
	struct io_uring_sqe *sqe = next_sqe(self);

	io_uring_prep_cancel64(sqe, id, 0);
	label(sqe, ENTRIES - 1, 0);
	CHECK_EQ(0, result_of(self, ENTRIES - 1));
}

static struct hbuf_msg tagged(struct hbuf_pool *pool, uint64_t tag)
{
	struct hbuf_msg msg = { .data = alloc_buf(pool, 100), .len = 100, .tag = tag };

	fill_pattern(msg.data, msg.len, tag);
	return msg;
}

TEST_F(uring, a_receive_waits_without_a_thread)
{
	int threads = count_entries("/proc/self/task");
	struct hbuf_msg msgs[4];

	queue_recv(self, msgs, 4, 0, 0);
	submit(self);
	EXPECT_EQ(0, io_uring_cq_ready(&self->uring));
	send_tagged(self->pool, self->tx, 100, 1);
	ASSERT_EQ(1, hbuf_complete_recv(self->rx, msgs, result_of(self, 0)));
	EXPECT_EQ(1, release_tagged(self->pool, msgs));
	EXPECT_EQ(threads, count_entries("/proc/self/task"));

	queue_recv(self, msgs, 4, 0, 0);
	submit(self);
	hbuf_chan_close(self->tx);
	EXPECT_EQ(0, hbuf_complete_recv(self->rx, msgs, result_of(self, 0)));
}

TEST_F(uring, a_receive_that_is_cancelled_or_times_out_takes_nothing)
{
	struct hbuf_msg msg;

	queue_recv(self, &msg, 1, 0, 0);
	submit(self);
	cancel(self, 0);
	EXPECT_EQ(-ECANCELED, hbuf_complete_recv(self->rx, &msg, result_of(self, 0)));

	queue_recv(self, &msg, 1, 0, IOSQE_IO_LINK);
	queue_timeout(self, 1);
	EXPECT_EQ(-ECANCELED, hbuf_complete_recv(self->rx, &msg, result_of(self, 0)));
	EXPECT_EQ(-ETIME, result_of(self, 1));

	send_tagged(self->pool, self->tx, 100, 1);
	EXPECT_EQ(1, receive_tagged(self->pool, self->rx));
}

TEST_F(uring, a_send_stops_short_times_out_or_waits_for_room)
{
	struct hbuf_msg msgs[DEPTH + 1], *extra = &msgs[DEPTH];

	for (int i = 0; i <= DEPTH; i++)
		msgs[i] = tagged(self->pool, i);
	queue_send(self, msgs, DEPTH + 1, 0, 0);
	ASSERT_EQ(DEPTH, hbuf_complete_send(self->tx, msgs, DEPTH + 1, result_of(self, 0)));
	EXPECT_EQ(-EALREADY, hbuf_free(self->pool, msgs[0].data));

	queue_send(self, extra, 1, 0, IOSQE_IO_LINK);
	queue_timeout(self, 1);
	EXPECT_EQ(-ECANCELED, hbuf_complete_send(self->tx, extra, 1, result_of(self, 0)));
	EXPECT_EQ(-ETIME, result_of(self, 1));

	queue_send(self, extra, 1, 0, 0);
	submit(self);
	EXPECT_EQ(0, receive_tagged(self->pool, self->rx));
	EXPECT_EQ(1, hbuf_complete_send(self->tx, extra, 1, result_of(self, 0)));
	for (int tag = 1; tag <= DEPTH; tag++)
		EXPECT_EQ(tag, receive_tagged(self->pool, self->rx));
	check_empty(self->pool);
}

TEST_F(uring, a_batch_never_waits)
{
	struct hbuf_msg msg;
	void *buf;

	attach(self, self->pool);
	ASSERT_EQ(0, hbuf_batch_recv(self->batch, self->rx, &msg, 1));
	ASSERT_EQ(1, hbuf_batch_alloc(self->batch, 100, &buf));
	queue_batch(self, 0, 0);
	EXPECT_EQ(-EAGAIN, hbuf_complete_batch(self->batch, result_of(self, 0)));
	ASSERT_EQ(0, hbuf_batch_result(self->batch, 1));
	EXPECT_EQ(0, hbuf_free(self->pool, buf));
}

/* Linux 6.1 takes a command's positive return for a failure, and from a worker drops it. */
TEST_F(uring, a_batch_completes_and_keeps_its_link)
{
	attach(self, self->pool);
	for (int async = 0; async <= 1; async++) {
		struct hbuf_msg msg = tagged(self->pool, async);

		ASSERT_EQ(0, hbuf_batch_send(self->batch, self->tx, &msg));
		queue_batch(self, 0, IOSQE_IO_LINK | (async ? IOSQE_ASYNC : 0));
		queue_nop(self, 1);
		EXPECT_EQ(0, hbuf_complete_batch(self->batch, result_of(self, 0)));
		EXPECT_EQ(0, result_of(self, 1));
		EXPECT_EQ(async, receive_tagged(self->pool, self->rx));
	}
}

/* Linux 6.12 may read a waiting command's payload from a slot that has been reused. */
TEST_F(uring, a_batch_behind_a_waiting_request_keeps_its_arguments)
{
	struct hbuf_msg in, out = tagged(self->pool, 2);

	attach(self, self->pool);
	ASSERT_EQ(0, hbuf_batch_send(self->batch, self->tx, &out));
	queue_recv(self, &in, 1, 0, IOSQE_IO_LINK);
	queue_batch(self, 1, 0);
	submit(self);
	for (int i = 0; i < 2 * ENTRIES; i++) {
		queue_nop(self, 2);
		ASSERT_EQ(0, result_of(self, 2));
	}
	EXPECT_EQ(0, channel_stats(self->rx).sent);

	send_tagged(self->pool, self->tx, 100, 1);
	ASSERT_EQ(1, hbuf_complete_recv(self->rx, &in, result_of(self, 0)));
	ASSERT_EQ(0, hbuf_complete_batch(self->batch, result_of(self, 1)));
	EXPECT_EQ(1, release_tagged(self->pool, &in));
	EXPECT_EQ(2, receive_tagged(self->pool, self->rx));
}

TEST_F(uring, a_cancelled_batch_gives_its_buffers_back)
{
	struct hbuf_msg in, out = tagged(self->pool, 1);

	attach(self, self->pool);
	ASSERT_EQ(0, hbuf_batch_send(self->batch, self->tx, &out));
	queue_recv(self, &in, 1, 0, IOSQE_IO_LINK);
	queue_batch(self, 1, 0);
	submit(self);
	cancel(self, 0);
	EXPECT_EQ(-ECANCELED, hbuf_complete_recv(self->rx, &in, result_of(self, 0)));
	EXPECT_EQ(-ECANCELED, hbuf_complete_batch(self->batch, result_of(self, 1)));
	EXPECT_EQ(0, hbuf_free(self->pool, out.data));
	EXPECT_EQ(0, channel_stats(self->rx).sent);
}

TEST_HARNESS_MAIN
