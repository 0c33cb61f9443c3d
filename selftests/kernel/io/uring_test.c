// SPDX-License-Identifier: MIT
/* The io_uring helpers, on a plain ring and on one with a polling thread. */
#include <liburing.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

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

static int init_uring(fixture *self, unsigned int flags)
{
	struct io_uring_params params = { .flags = flags, .sq_thread_idle = 1 };

	return io_uring_queue_init_params(ENTRIES, &self->uring, &params);
}

static void attach(fixture *self, struct hbuf_pool *pool)
{
	CHECK_EQ(0, hbuf_ring_attach(&self->ring, pool, &self->uring, NULL));
}

static void detach(fixture *self)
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

static struct io_uring_sqe *next_sqe(fixture *self)
{
	struct io_uring_sqe *sqe;

	AWAIT((sqe = io_uring_get_sqe(&self->uring)));
	return sqe;
}

/* Names a request that has been prepared, and adds to its flags. */
static void label(struct io_uring_sqe *sqe, int id, unsigned int flags)
{
	sqe->user_data = id;
	sqe->flags |= flags;
}

/* Returns once the kernel has taken every request. */
static void submit(fixture *self)
{
	CHECK(io_uring_submit(&self->uring) >= 0);
	AWAIT(!io_uring_sq_ready(&self->uring));
}

static int result_of(fixture *self, int id)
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

static void queue_nop(fixture *self, int id)
{
	struct io_uring_sqe *sqe = next_sqe(self);

	io_uring_prep_nop(sqe);
	label(sqe, id, 0);
}

static void queue_recv(fixture *self, struct hbuf_msg *msgs, int count, int id, unsigned int flags)
{
	struct io_uring_sqe *sqe = next_sqe(self);

	CHECK_EQ(0, hbuf_prep_recv(sqe, self->rx, msgs, count));
	label(sqe, id, flags);
}

static void queue_send(fixture *self, struct hbuf_msg *msgs, int count, int id, unsigned int flags)
{
	struct io_uring_sqe *sqe = next_sqe(self);

	CHECK_EQ(0, hbuf_prep_send(sqe, self->tx, msgs, count));
	label(sqe, id, flags);
}

static void queue_batch(fixture *self, int id, unsigned int flags)
{
	struct io_uring_sqe *sqe = next_sqe(self);

	CHECK_EQ(0, hbuf_prep_batch(self->ring, sqe, self->batch));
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

/* Takes the first LEN bytes of @buf to a file and back. Returns whether as a fixed buffer. */
static bool round_trip(fixture *self, void *buf)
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

TEST_F(uring, io_uses_fixed_buffers_and_only_the_pool_s)
{
	char *buf = alloc_buf(self->pool, SEGMENT), foreign[8];
	struct io_uring_sqe *sqe;

	attach(self, self->pool);
	EXPECT_TRUE(round_trip(self, buf + SEGMENT - LEN));
	EXPECT_EQ(0, hbuf_ring_fixed(self->ring));

	sqe = next_sqe(self);
	EXPECT_EQ(-EFAULT, hbuf_prep_read(self->ring, sqe, -1, foreign, sizeof(foreign), 0));
	EXPECT_EQ(-EFAULT, hbuf_prep_write(self->ring, sqe, -1, buf + SEGMENT - 1, 2, 0));
	label(sqe, 0, 0);
	EXPECT_EQ(0, result_of(self, 0));
}

TEST_F(uring, a_ring_with_tables_of_its_own)
{
	const struct hbuf_ring_params slots = { HBUF_RING_SLOTS, .file_slot = 2, .buffer_slot = 3 };
	hbuf_handle handle = publish_pattern(self->pool, 100, 1);

	ASSERT_EQ(0, io_uring_register_files_sparse(&self->uring, 3));
	ASSERT_EQ(0, io_uring_register_buffers_sparse(&self->uring, 5));
	EXPECT_GT(0, hbuf_ring_attach(&self->ring, self->pool, &self->uring, NULL));
	ASSERT_EQ(0, hbuf_ring_attach(&self->ring, self->pool, &self->uring, &slots));
	EXPECT_TRUE(round_trip(self, alloc_buf(self->pool, LEN)));

	ASSERT_EQ(0, hbuf_batch_put(self->batch, handle));
	queue_batch(self, 0, 0);
	EXPECT_EQ(0, hbuf_complete_batch(self->batch, result_of(self, 0)));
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

/* In a child: a ring of its own, with a receive and a fixed read that both wait. */
static void start_waiting_requests(fixture *self, unsigned int flags)
{
	static struct hbuf_msg msg;
	int never[2];

	CHECK_EQ(0, pipe(never) || init_uring(self, flags));
	attach(self, self->pool);
	self->rx = open_chan(self->pool, "c", HBUF_RECV, NULL);
	queue_recv(self, &msg, 1, 0, 0);
	CHECK_EQ(0, hbuf_prep_read(self->ring, next_sqe(self), never[0],
				   alloc_buf(self->pool, SEGMENT), LEN, 0));
	submit(self);
}

static void check_child_is_forgotten(fixture *self, unsigned int clients)
{
	await_clients(self->pool, clients);
	CHECK_EQ(0, pool_stats(self->pool).buffers);
	CHECK_EQ(1, channel_stats(self->rx).receivers);
	send_tagged(self->pool, self->tx, 100, 1);
	CHECK_EQ(1, receive_tagged(self->pool, self->rx));
}

TEST_F(uring, sigkill_with_requests_waiting)
{
	pid_t pid;

	pid = IN_CHILD({
		start_waiting_requests(self, variant->flags);
		raise(SIGKILL);
	});
	EXPECT_EQ(128 + SIGKILL, reap(pid));
	check_child_is_forgotten(self, 1);
}

TEST_F(uring, execve_with_requests_waiting)
{
	atomic_bool *started = shared_memory(sizeof(*started));
	pid_t pid;

	pid = IN_CHILD({
		start_waiting_requests(self, variant->flags);
		*started = true;
		CHECK_EQ(0, execlp("sleep", "sleep", "100", NULL));
	});
	AWAIT(*started);
	check_child_is_forgotten(self, 1);
	kill_and_reap(pid);
}

/* A copy of the ring's descriptor stands in for I/O that takes its time. */
TEST_F(uring, a_death_is_seen_at_once_but_the_memory_waits_for_the_ring)
{
	atomic_int *ring_fd = shared_memory(sizeof(*ring_fd));
	int copy;
	pid_t pid;

	pid = IN_CHILD({
		start_waiting_requests(self, variant->flags);
		*ring_fd = self->uring.ring_fd;
		wait_to_be_killed();
	});
	AWAIT(*ring_fd);
	copy = syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, pid, 0), *ring_fd, 0);
	if (copy < 0)
		SKIP(return, "cannot copy a child's descriptor: %s", strerror(errno));
	kill_and_reap(pid);

	AWAIT(channel_stats(self->rx).receivers == 1);
	EXPECT_EQ(1, pool_stats(self->pool).dead_clients);
	EXPECT_EQ(SEGMENT, pool_stats(self->pool).used);
	close(copy);
	check_child_is_forgotten(self, 1);
}

TEST_F(uring, a_forked_child_does_not_keep_its_parent_s_ring)
{
	atomic_int *child = shared_memory(sizeof(*child));
	struct io_uring_sqe sqe;
	pid_t parent;

	ASSERT_EQ(0, prctl(PR_SET_CHILD_SUBREAPER, 1));
	parent = IN_CHILD({
		start_waiting_requests(self, variant->flags);
		if (!fork()) {
			void *buf = alloc_buf(self->pool, LEN);

			alarm(60);
			CHECK_EQ(-EBADF, hbuf_prep_read(self->ring, &sqe, -1, buf, LEN, 0));
			CHECK_EQ(0, hbuf_free(self->pool, buf));
			*child = getpid();
		}
		wait_to_be_killed();
	});
	AWAIT(*child);
	kill_and_reap(parent);
	check_child_is_forgotten(self, 2);
	kill_and_reap(*child);
}

TEST_F(uring, a_ring_survives_its_process_forking)
{
	pid_t pid;

	attach(self, self->pool);
	pid = IN_CHILD(detach(self));
	ASSERT_EQ(0, reap(pid));
	EXPECT_TRUE(round_trip(self, alloc_buf(self->pool, LEN)));
}

TEST_F(uring, too_little_locked_memory_costs_only_speed)
{
	pid_t pid;

	pid = IN_CHILD({
		if (!geteuid())
			become_user(61001, 61001);
		CHECK_EQ(0, init_uring(self, variant->flags));
		CHECK_EQ(0, setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ MiB(1), MiB(1) }));
		attach(self, self->pool);
		CHECK(!round_trip(self, alloc_buf(self->pool, LEN)));
		CHECK_EQ(-ENOLCK, hbuf_ring_fixed(self->ring));
	});
	EXPECT_EQ(0, reap(pid));
	EXPECT_NE(NULL, strstr(hbuf_strerror(-ENOLCK), "RLIMIT_MEMLOCK"));
}

TEST_F(uring, a_read_only_client_writes_to_a_file)
{
	struct hbuf_pool *reader = dup_pool(self->pool, HBUF_RDONLY);
	int file = memfd_create("file", 0);
	struct io_uring_sqe *sqe;
	char copy[LEN];
	void *data;

	ASSERT_EQ(0, hbuf_get(reader, publish_pattern(self->pool, LEN, 1), &data, NULL));
	attach(self, reader);
	sqe = next_sqe(self);
	ASSERT_EQ(0, hbuf_prep_write(self->ring, sqe, file, data, LEN, 0));
	label(sqe, 0, 0);
	ASSERT_EQ(LEN, result_of(self, 0));
	ASSERT_EQ(LEN, pread(file, copy, LEN, 0));
	EXPECT_TRUE(has_pattern(copy, LEN, 1));
	EXPECT_EQ(-EROFS, hbuf_ring_fixed(self->ring));
}

TEST_F(uring, a_ring_follows_growth_and_blocks_a_trim)
{
	void *first = alloc_buf(self->pool, SEGMENT);

	/* The second time, the segment has other pages than the ring first saw. */
	for (int round = 0; round < 2; round++) {
		void *second;

		attach(self, self->pool);
		second = alloc_buf(self->pool, SEGMENT);
		EXPECT_TRUE(round_trip(self, second));
		EXPECT_TRUE(round_trip(self, first));
		ASSERT_EQ(0, hbuf_free(self->pool, second));
		EXPECT_EQ(0, hbuf_pool_trim(self->pool));

		detach(self);
		AWAIT(hbuf_pool_trim(self->pool) == 1);
		EXPECT_EQ(SEGMENT, pool_stats(self->pool).committed);
	}
}

TEST_HARNESS_MAIN
