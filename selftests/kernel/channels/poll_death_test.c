// SPDX-License-Identifier: MIT
/*
 * Requests that hold one of a client's descriptors must not keep the client alive.
 *
 * Again: fast
 */
#include <fcntl.h>
#include <liburing.h>
#include <poll.h>

#include "kselftest_harness.h"
#include "helpers/raw.h"

FIXTURE(death)
{
	struct hbuf_pool *pool;
	struct hbuf_chan *tx, *rx;
};

FIXTURE_VARIANT(death)
{
	unsigned int ring_flags;
};

FIXTURE_VARIANT_ADD(death, plain){ 0 };
FIXTURE_VARIANT_ADD(death,
		    defer_taskrun){ IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN };

FIXTURE_SETUP(death)
{
	self->pool = open_pool(HBUF_CREATE, &(struct hbuf_pool_params){ .size = MiB(1) });
	self->tx = open_chan(self->pool, "c", HBUF_SEND,
			     &(struct hbuf_chan_params){ .flags = HBUF_CHAN_REDELIVER });
	self->rx = open_chan(self->pool, "c", HBUF_RECV, NULL);
	send_tagged(self->pool, self->tx, 64, 7);
}

FIXTURE_TEARDOWN(death)
{
	hbuf_chan_close(self->tx);
	hbuf_chan_close(self->rx);
	hbuf_pool_close(self->pool);
}

static struct hbuf_chan *hold_the_message(struct hbuf_pool *victim)
{
	struct hbuf_chan *rx = open_chan(victim, "c", HBUF_RECV, NULL);

	CHECK_EQ(1, hbuf_recv(rx, &(struct hbuf_msg){}, HBUF_NOWAIT));
	alloc_buf(victim, 64);
	return rx;
}

static void expect_all_back(struct hbuf_pool *pool, struct hbuf_chan *rx)
{
	AWAIT(channel_stats(rx).redelivered == 1);
	CHECK_EQ(7, receive_tagged(pool, rx));
	AWAIT(!pool_stats(pool).used);
}

/* Polls, a receive and registered files: every way for a ring to hold them. */
static void pin_in_ring(struct io_uring *uring, unsigned int flags, struct hbuf_pool *victim,
			struct hbuf_chan *rx)
{
	int fds[] = { hbuf_pool_fd(victim), hbuf_chan_fd(rx) };
	static struct hbuf_msg msg;

	CHECK_EQ(0, io_uring_queue_init(4, uring, flags));
	CHECK_EQ(0, io_uring_register_files(uring, fds, 2));
	io_uring_prep_poll_add(io_uring_get_sqe(uring), fds[0], POLLIN);
	io_uring_prep_poll_add(io_uring_get_sqe(uring), fds[1], POLLIN);
	CHECK_EQ(0, hbuf_prep_recv(io_uring_get_sqe(uring), rx, &msg, 1));
	CHECK_EQ(3, io_uring_submit(uring));
	CHECK_EQ(0, io_uring_cq_ready(uring));
}

static int poll_for_ever(void *fd)
{
	return poll(fd, 1, -1);
}

TEST_F(death, close_under_poll)
{
	struct hbuf_pool *victim = dup_pool(self->pool, 0);
	struct hbuf_chan *rx = hold_the_message(victim);
	struct pollfd fd = { .fd = hbuf_pool_fd(victim), .events = POLLIN };
	struct job job;

	job_start_blocked(&job, poll_for_ever, &fd);
	hbuf_pool_close(victim);
	expect_all_back(self->pool, self->rx);
	EXPECT_EQ(1, job_finish(&job));
	hbuf_chan_close(rx);
}

TEST_F(death, close_under_a_ring)
{
	struct hbuf_pool *victim = dup_pool(self->pool, 0);
	struct hbuf_chan *rx = hold_the_message(victim);
	struct io_uring_cqe *cqe;
	struct io_uring uring;

	pin_in_ring(&uring, variant->ring_flags, victim, rx);
	hbuf_pool_close(victim);
	expect_all_back(self->pool, self->rx);
	for (int i = 0; i < 3; i++) {
		ASSERT_EQ(0, io_uring_wait_cqe(&uring, &cqe));
		io_uring_cqe_seen(&uring, cqe);
	}
	io_uring_queue_exit(&uring);
	hbuf_chan_close(rx);
}

TEST_F(death, close_before_a_batch_has_been_reaped)
{
	struct hbuf_pool *victim = dup_pool(self->pool, 0);
	struct hbuf_chan *rx = hold_the_message(victim);
	uint64_t used = pool_stats(self->pool).used;
	struct io_uring_sqe *sqe;
	struct hbuf_batch *batch;
	struct hbuf_ring *ring;
	struct io_uring uring;
	void *buf;

	ASSERT_EQ(0, io_uring_queue_init(1, &uring, variant->ring_flags));
	ASSERT_EQ(0, hbuf_ring_attach(&ring, victim, &uring, NULL));
	ASSERT_EQ(0, hbuf_batch_create(&batch, victim, 1, 0));
	ASSERT_EQ(0, hbuf_batch_alloc(batch, 64, &buf));
	sqe = io_uring_get_sqe(&uring);
	ASSERT_EQ(0, hbuf_prep_batch(ring, sqe, batch));
	sqe->flags |= IOSQE_ASYNC;
	ASSERT_EQ(1, io_uring_submit(&uring));
	AWAIT(pool_stats(self->pool).used > used);

	hbuf_pool_close(victim);
	AWAIT(channel_stats(self->rx).redelivered == 1);
	ASSERT_EQ(0, io_uring_wait_cqe(&uring, &(struct io_uring_cqe *){ NULL }));
	hbuf_ring_detach(ring);
	io_uring_queue_exit(&uring);
	expect_all_back(self->pool, self->rx);
	hbuf_batch_destroy(batch);
	hbuf_chan_close(rx);
}

TEST_F(death, kill_while_a_child_has_the_ring)
{
	int ready[2], release[2];
	struct io_uring uring;
	pid_t victim;

	ASSERT_EQ(0, pipe(ready) || pipe(release));
	victim = IN_CHILD({
		close(release[1]);
		pin_in_ring(&uring, variant->ring_flags, self->pool, hold_the_message(self->pool));
		/* Not fork_child(): this one is to outlive its parent. */
		if (!fork())
			_exit(write(ready[1], "", 1) != 1 || read(release[0], &(char){ 0 }, 1));
		wait_to_be_killed();
	});
	close(ready[1]);
	ASSERT_EQ(1, read(ready[0], &(char){ 0 }, 1));
	kill_and_reap(victim);
	expect_all_back(self->pool, self->rx);
	close(release[1]);
	await_clients(self->pool, 1);
}

static long shared_kib(void)
{
	return read_number("/proc/meminfo", "Shmem:");
}

/* All that can be done with a descriptor that has outlived its pool. */
static void check_dead(int fd)
{
	struct pollfd polled = { .fd = fd };
	char text[256];
	int info;

	CHECK_EQ(1, poll(&polled, 1, 0));
	CHECK_EQ(POLLHUP, polled.revents);
	CHECK_EQ(-EBADF, OBJECT(fd, HBUF_IOC_CLONE));
	CHECK(mmap(NULL, KiB(64), PROT_READ, MAP_SHARED, fd, DATA) == MAP_FAILED);
	CHECK_EQ(EBADF, errno);
	snprintf(text, sizeof(text), "/proc/self/fdinfo/%d", fd);
	info = open(text, O_RDONLY);
	CHECK(read(info, text, sizeof(text)) > 0);
	close(info);
}

TEST_F(death, a_multishot_poll_keeps_neither_name_nor_memory)
{
	const struct hbuf_pool_params params = { .size = MiB(32) };
	char scratch[PATH_MAX];
	struct hbuf_pool *pool;
	struct io_uring uring;
	struct hbuf_chan *rx;
	long while_open;
	int fd;

	enter_scratch(scratch);
	ASSERT_EQ(0, hbuf_pool_open(&pool, "key", HBUF_CREATE | HBUF_EXCL, &params));
	rx = open_chan(pool, "c", HBUF_RECV, NULL);
	fd = dup(hbuf_pool_fd(pool));
	ASSERT_EQ(0, io_uring_queue_init(2, &uring, variant->ring_flags));
	io_uring_prep_poll_multishot(io_uring_get_sqe(&uring), fd, POLLIN);
	io_uring_prep_poll_multishot(io_uring_get_sqe(&uring), hbuf_chan_fd(rx), POLLIN);
	ASSERT_EQ(2, io_uring_submit(&uring));
	while_open = shared_kib();
	hbuf_pool_close(pool);
	hbuf_chan_close(rx);

	if (in_guest())
		EXPECT_GT(while_open - 16 * 1024, shared_kib());
	ASSERT_EQ(0, hbuf_pool_open(&pool, "key", HBUF_CREATE | HBUF_EXCL, &params));
	check_dead(fd);
	hbuf_pool_close(pool);
	io_uring_queue_exit(&uring);
	remove_scratch(scratch);
}

static pid_t dying_parent;

static void await_the_parent_s_death(void)
{
	AWAIT(getppid() != dying_parent);
}

/* The child's handlers run in the order of their registration, so the library's comes last. */
static void fork_and_die(atomic_int *clients)
{
	struct hbuf_pool *pool;

	dying_parent = getpid();
	CHECK_EQ(0, pthread_atfork(NULL, NULL, await_the_parent_s_death));
	pool = open_pool(HBUF_CREATE, &(struct hbuf_pool_params){ .size = MiB(1) });
	MUST(hbuf_pool_fd(pool));
	if (fork())
		return;
	alloc_buf(pool, 64);
	*clients = stat_of(hbuf_pool_fd(pool), 0).clients;
}

TEST(a_child_gets_a_client_after_the_last_one_s_process_has_died)
{
	atomic_int *clients = shared_memory(sizeof(*clients));

	ASSERT_EQ(0, reap(IN_CHILD(fork_and_die(clients))));
	AWAIT(*clients);
	EXPECT_EQ(1, (int)*clients);
}

static bool has_events(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0);
}

TEST_F(death, number_names_the_childs_client_after_fork)
{
	const struct hbuf_alloc_params notify = { .flags = HBUF_ALLOC_NOTIFY };
	int fd = hbuf_pool_fd(self->pool);

	EXPECT_EQ(0, reap(IN_CHILD({
			  void *buf = alloc_buf(self->pool, KiB(600));

			  CHECK_EQ(fd, hbuf_pool_fd(self->pool));
			  CHECK_EQ(-ENOSPC, hbuf_alloc_with(self->pool, KiB(600), &(void *){ NULL },
							    &notify));
			  CHECK(!has_events(fd));
			  CHECK_EQ(0, hbuf_free(self->pool, buf));
			  AWAIT(has_events(fd));
		  })));
	EXPECT_FALSE(has_events(fd));
	EXPECT_EQ(7, receive_tagged(self->pool, self->rx));
}

TEST_HARNESS_MAIN
