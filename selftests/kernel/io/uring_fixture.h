/* SPDX-License-Identifier: MIT */
/* A pool, a channel and a ring, which is plain or has a polling thread. */
#ifndef SELFTESTS_URING_FIXTURE_H
#define SELFTESTS_URING_FIXTURE_H

#include <liburing.h>
#include <sys/resource.h>

#include "helpers/procs.h"
#include "kselftest_harness.h"

#define ENTRIES 4
#define DEPTH 2
#define SEGMENT MiB(2)
#define LEN 5000

FIXTURE(uring)
{
	struct hbuf_pool *pool;
	struct hbuf_chan *tx, *rx;
	struct hbuf_batch *batch;
	struct hbuf_ring *ring;
	struct io_uring uring;
	int results[ENTRIES];
	bool completed[ENTRIES];
};

FIXTURE_VARIANT(uring)
{
	unsigned int flags;
};

FIXTURE_VARIANT_ADD(uring, plain){ 0 };
FIXTURE_VARIANT_ADD(uring, sqpoll){ IORING_SETUP_SQPOLL };

typedef FIXTURE_DATA(uring) fixture;

static inline int init_uring(fixture *self, unsigned int flags)
{
	struct io_uring_params params = { .flags = flags, .sq_thread_idle = 1 };

	return io_uring_queue_init_params(ENTRIES, &self->uring, &params);
}

static inline void attach(fixture *self, struct hbuf_pool *pool)
{
	CHECK_EQ(0, hbuf_ring_attach(&self->ring, pool, &self->uring, NULL));
}

static inline void detach(fixture *self)
{
	hbuf_ring_detach(self->ring);
	self->ring = NULL;
}

FIXTURE_SETUP(uring)
{
	const struct hbuf_pool_params params = { .size = SEGMENT, .max_size = 2 * SEGMENT };
	struct rlimit limit;

	ASSERT_EQ(0, getrlimit(RLIMIT_MEMLOCK, &limit));
	if (geteuid() && limit.rlim_cur < MiB(8))
		SKIP(return, "RLIMIT_MEMLOCK is below 8 MiB");
	if (init_uring(self, variant->flags))
		SKIP(return, "this kind of ring is not allowed");
	self->pool = open_pool(HBUF_CREATE, &params);
	self->tx = open_chan(self->pool, "c", HBUF_SEND,
			     &(struct hbuf_chan_params){ .depth = DEPTH });
	self->rx = open_chan(self->pool, "c", HBUF_RECV, NULL);
	ASSERT_EQ(0, hbuf_batch_create(&self->batch, self->pool, 8, 0));
}

FIXTURE_TEARDOWN(uring)
{
	detach(self);
	io_uring_queue_exit(&self->uring);
	hbuf_pool_close(self->pool);
}

static inline struct io_uring_sqe *next_sqe(fixture *self)
{
	struct io_uring_sqe *sqe;

	AWAIT((sqe = io_uring_get_sqe(&self->uring)));
	return sqe;
}

/* Names a request that has been prepared, and adds to its flags. */
static inline void label(struct io_uring_sqe *sqe, int id, unsigned int flags)
{
	sqe->user_data = id;
	sqe->flags |= flags;
}

/* Returns once the kernel has taken every request. */
static inline void submit(fixture *self)
{
	CHECK(io_uring_submit(&self->uring) >= 0);
	AWAIT(!io_uring_sq_ready(&self->uring));
}

static inline int result_of(fixture *self, int id)
{
	struct io_uring_cqe *cqe;

	submit(self);
	while (!self->completed[id]) {
		CHECK_EQ(0, io_uring_wait_cqe(&self->uring, &cqe));
		self->results[cqe->user_data] = cqe->res;
		self->completed[cqe->user_data] = true;
		io_uring_cqe_seen(&self->uring, cqe);
	}
	self->completed[id] = false;
	return self->results[id];
}

static inline void queue_recv(fixture *self, struct hbuf_msg *msgs, int count, int id,
			      unsigned int flags)
{
	struct io_uring_sqe *sqe = next_sqe(self);

	CHECK_EQ(0, hbuf_prep_recv(sqe, self->rx, msgs, count));
	label(sqe, id, flags);
}

static inline void queue_batch(fixture *self, int id, unsigned int flags)
{
	struct io_uring_sqe *sqe = next_sqe(self);

	CHECK_EQ(0, hbuf_prep_batch(self->ring, sqe, self->batch));
	label(sqe, id, flags);
}

/* Takes the first LEN bytes of @buf to a file and back. Returns whether as a fixed buffer. */
static inline bool round_trip(fixture *self, void *buf)
{
	int file = memfd_create("file", 0);
	struct io_uring_sqe *sqe = next_sqe(self);
	bool fixed;

	fill_pattern(buf, LEN, 1);
	CHECK_EQ(0, hbuf_prep_write(self->ring, sqe, file, buf, LEN, 7));
	fixed = sqe->opcode == IORING_OP_WRITE_FIXED;
	label(sqe, 0, 0);
	CHECK_EQ(LEN, result_of(self, 0));

	memset(buf, 0, LEN);
	sqe = next_sqe(self);
	CHECK_EQ(0, hbuf_prep_read(self->ring, sqe, file, buf, LEN, 7));
	CHECK_EQ(fixed, sqe->opcode == IORING_OP_READ_FIXED);
	label(sqe, 0, 0);
	CHECK_EQ(LEN, result_of(self, 0));
	CHECK(has_pattern(buf, LEN, 1));
	close(file);
	return fixed;
}

#endif
