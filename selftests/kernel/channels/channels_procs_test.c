// SPDX-License-Identifier: MIT
/*
 * Channels whose peers are killed or lose their key file, and waits in an event loop.
 *
 * Again: fast
 * Server: too
 */
#include <liburing.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "helpers/fanout.h"
#include "helpers/server.h"
#include "kselftest_harness.h"

#define POOL_SIZE MiB(2)
#define LEN 1000

#define RECEIVER_ERROR (with_server() ? EPOLLHUP : EPOLLERR)

FIXTURE(procs)
{
	char scratch[PATH_MAX];
	struct hbuf_pool *pool;
};

FIXTURE_SETUP(procs)
{
	enter_scratch(self->scratch);
	ASSERT_EQ(0, hbuf_pool_open(&self->pool, "key", HBUF_CREATE,
				    &(struct hbuf_pool_params){ .size = POOL_SIZE }));
}

FIXTURE_TEARDOWN(procs)
{
	hbuf_pool_close(self->pool);
	remove_scratch(self->scratch);
}

static int epoll_for(int fd, int ms)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLOUT };
	int epoll = epoll_create1(EPOLL_CLOEXEC), count;

	CHECK_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
	count = epoll_wait(epoll, &event, 1, ms);
	CHECK(count >= 0);
	close(epoll);
	return count ? event.events : 0;
}

static int epoll_forever(void *chan)
{
	return epoll_for(hbuf_chan_fd(chan), -1);
}

static int await_receiver(void *tx)
{
	return hbuf_wait_receivers(tx, 1, HBUF_FOREVER);
}

static pid_t start_sender(struct hbuf_pool *pool, uint64_t tag)
{
	return IN_CHILD({
		send_tagged(pool, open_chan(pool, "c", HBUF_SEND, BROADCAST()), LEN, tag);
		wait_to_be_killed();
	});
}

TEST_F(procs, a_crash_comes_after_the_messages_and_only_to_those_who_ask)
{
	struct hbuf_chan *asks = subscribe(self->pool, "c", NULL, HBUF_CRASHES, NULL);
	struct hbuf_chan *plain = subscribe(self->pool, "c", NULL, 0, NULL);
	pid_t pid = start_sender(self->pool, 1);

	EXPECT_EQ(1, receive_tagged(self->pool, plain));
	kill_and_reap(pid);
	await_clients(self->pool, 1);
	EXPECT_EQ(0, try_recv(plain));
	EXPECT_EQ(1, receive_tagged(self->pool, asks));
	EXPECT_EQ(EPOLLIN | RECEIVER_ERROR, epoll_forever(asks));
	EXPECT_EQ(-ECONNRESET, try_recv(asks));
	EXPECT_EQ(-ECONNRESET, try_recv(asks));

	/* The next stream is judged on its own. */
	hbuf_chan_close(open_chan(self->pool, "c", HBUF_SEND, NULL));
	EXPECT_EQ(0, try_recv(asks));
}

TEST_F(procs, a_receiver_that_stays_hears_of_each_crash_once)
{
	struct end_call rx = { self->pool,
			       subscribe(self->pool, "c", NULL, HBUF_STAY | HBUF_CRASHES, NULL) };
	struct job job;

	for (int round = 1; round <= 3; round++) {
		pid_t pid = start_sender(self->pool, round);

		EXPECT_EQ(round, receive_tagged(self->pool, rx.chan));
		job_start_blocked(&job, recv_forever, &rx);
		kill_and_reap(pid);
		EXPECT_EQ(-ECONNRESET, job_finish(&job));
		EXPECT_EQ(-EAGAIN, try_recv(rx.chan));
		EXPECT_EQ(0, epoll_for(hbuf_chan_fd(rx.chan), 0));
		EXPECT_EQ(round, channel_stats(rx.chan).crashed_senders);
	}
	hbuf_chan_close(open_chan(self->pool, "c", HBUF_SEND, NULL));
	EXPECT_EQ(-EAGAIN, try_recv(rx.chan));
}

/* Each of these waits is for a peer that has yet to start. */
static void check_waits_end(struct hbuf_pool *pool, void (*lose_key)(void))
{
	struct end_call rx = { pool, subscribe(pool, "in", NULL, HBUF_STAY, NULL) };
	struct end_call tx = { pool, open_chan(pool, "out", HBUF_SEND, CHAN(.depth = 1)) };
	struct job calls[4], in, out, spinner;

	send_tagged(pool, tx.chan, LEN, 1);
	job_start_blocked(&calls[0], recv_forever, &rx);
	job_start_blocked(&calls[1], send_forever, &tx);
	job_start_blocked(&calls[2], flush_forever, &tx);
	job_start_blocked(&calls[3], await_receiver, tx.chan);
	job_start_blocked(&in, epoll_forever, rx.chan);
	job_start_blocked(&out, epoll_forever, tx.chan);
	job_start(&spinner, spin_forever, rx.chan);

	lose_key();
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		CHECK_EQ(-EIDRM, job_finish(&calls[i]));
	CHECK_EQ(EPOLLIN | RECEIVER_ERROR,
		 with_late_events(hbuf_chan_fd(rx.chan), job_finish(&in)));
	CHECK_EQ(EPOLLOUT | EPOLLERR, with_late_events(hbuf_chan_fd(tx.chan), job_finish(&out)));
	CHECK_EQ(0, job_finish(&spinner));
}

static void remove_key(void)
{
	CHECK_EQ(0, unlink("key"));
}

static void replace_key(void)
{
	CHECK_EQ(0, close(creat("new", 0600)));
	CHECK_EQ(0, rename("new", "key"));
}

TEST_F(procs, waits_end_when_the_key_file_is_removed)
{
	check_waits_end(self->pool, remove_key);
}

TEST_F(procs, waits_end_when_the_key_file_is_replaced)
{
	check_waits_end(self->pool, replace_key);
}

/* Removes the key file, and returns once the module has noticed. */
static void await_nameless(struct hbuf_pool *pool)
{
	struct end_call probe = { pool, open_chan(pool, "probe", HBUF_RECV, NULL) };

	remove_key();
	CHECK_EQ(-EIDRM, recv_forever(&probe));
}

TEST_F(procs, peers_that_are_there_need_no_key_file)
{
	struct hbuf_chan *tx = open_chan(self->pool, "c", HBUF_SEND, CHAN(.depth = 1));
	struct hbuf_chan *rx = open_chan(self->pool, "c", HBUF_RECV, NULL);

	await_nameless(self->pool);
	EXPECT_EQ(-EAGAIN, try_recv(rx));
	send_tagged(self->pool, tx, LEN, 1);
	EXPECT_EQ(-EAGAIN, try_send(self->pool, tx, HBUF_NOWAIT));
	hbuf_chan_close(tx);
	EXPECT_EQ(1, receive_tagged(self->pool, rx));
	EXPECT_EQ(0, try_recv(rx));
}

TEST_F(procs, without_a_key_file_a_sender_does_not_wait_for_a_deserted_queue)
{
	const struct hbuf_queue_params one = { .flags = HBUF_QUEUE_BLOCK, .depth = 1 };
	struct hbuf_chan *tx = open_chan(self->pool, "c", HBUF_SEND, BROADCAST());
	struct hbuf_chan *other = subscribe(self->pool, "c", NULL, 0, &one);
	struct hbuf_chan *recorder = subscribe(self->pool, "c", "recorder", 0, &one);

	send_tagged(self->pool, tx, LEN, 1);
	await_nameless(self->pool);
	EXPECT_EQ(-EAGAIN, try_send(self->pool, tx, HBUF_NOWAIT));
	hbuf_chan_close(recorder);
	EXPECT_EQ(-EIDRM, try_send(self->pool, tx, HBUF_NOWAIT));
	EXPECT_EQ(-EIDRM, hbuf_flush(tx, HBUF_NOWAIT));
	EXPECT_EQ(1, receive_tagged(self->pool, other));
}

static long times_asleep(const struct job *job)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/task/%d/status", job->tid);
	return read_number(path, "\nvoluntary_ctxt_switches:");
}

/* A worker that was woken in vain would go to sleep a second time. */
TEST_F(procs, one_message_wakes_one_worker)
{
	struct hbuf_chan *tx = open_chan(self->pool, "c", HBUF_SEND, BROADCAST());
	struct end_call rx = { self->pool, subscribe(self->pool, "c", "workers", 0, NULL) };
	struct job jobs[4];
	long sleeps[4];

	for (int i = 0; i < 4; i++)
		job_start_blocked(&jobs[i], recv_forever, &rx);
	for (int i = 0; i < 4; i++)
		sleeps[i] = times_asleep(&jobs[i]);
	for (int i = 0; i < 4; i++) {
		send_tagged(self->pool, tx, LEN, i);
		ASSERT_EQ(1, job_finish(&jobs[i]));
		for (int j = i + 1; j < 4; j++) {
			job_wait_blocked(&jobs[j]);
			EXPECT_EQ(sleeps[j], times_asleep(&jobs[j]));
		}
	}
}

/* In strict mode, any system call but read(), write() and exit() is fatal. */
static void spin_confined(struct hbuf_pool *pool, atomic_bool *spinning)
{
	struct hbuf_chan *rx = subscribe(pool, "c", NULL, 0, NULL);
	int empty = 0;

	CHECK_EQ(-EAGAIN, hbuf_spin(rx, HBUF_NOWAIT));
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT))
		_exit(KSFT_SKIP);
	while (empty < 100000 && hbuf_spin(rx, HBUF_NOWAIT) == -EAGAIN)
		empty++;
	*spinning = true;
	syscall(SYS_exit, empty != 100000 || hbuf_spin(rx, HBUF_FOREVER) != 1);
}

TEST_F(procs, spinning_makes_no_system_call)
{
	NEEDS_MODULE("way to tell a spinner of its own death");
	atomic_bool *spinning = shared_memory(sizeof(*spinning));
	pid_t pid = IN_CHILD(spin_confined(self->pool, spinning));
	int status;

	AWAIT(*spinning || process_state(pid) == 'Z');
	send_tagged(self->pool, open_chan(self->pool, "c", HBUF_SEND, NULL), LEN, 1);
	status = reap(pid);
	if (status == KSFT_SKIP)
		SKIP(return, "seccomp's strict mode is not allowed");
	EXPECT_EQ(0, status);
}

static struct io_uring_sqe *request(struct io_uring *ring)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(ring);

	CHECK(sqe);
	return sqe;
}

/* The request under test is number 1. Any other is there to end it. */
static int outcome(struct io_uring *ring, int requests)
{
	struct io_uring_cqe *cqe;
	int result = INT_MIN;

	CHECK(io_uring_submit(ring) >= 0);
	while (requests--) {
		CHECK_EQ(0, io_uring_wait_cqe(ring, &cqe));
		if (cqe->user_data == 1)
			result = cqe->res;
		io_uring_cqe_seen(ring, cqe);
	}
	return result;
}

static int time_out(struct io_uring *ring, struct io_uring_sqe *sqe)
{
	struct __kernel_timespec soon = { .tv_nsec = 1000000 };
	struct io_uring_sqe *timeout = request(ring);

	sqe->user_data = 1;
	sqe->flags |= IOSQE_IO_LINK;
	io_uring_prep_link_timeout(timeout, &soon, 0);
	timeout->user_data = 2;
	return outcome(ring, 2);
}

static void leave_waiting(struct io_uring *ring, struct io_uring_sqe *sqe)
{
	sqe->user_data = 1;
	CHECK_EQ(1, io_uring_submit(ring));
	CHECK_EQ(0, io_uring_cq_ready(ring));
}

static int cancel(struct io_uring *ring, struct io_uring_sqe *sqe)
{
	leave_waiting(ring, sqe);
	sqe = request(ring);
	io_uring_prep_cancel64(sqe, 1, 0);
	sqe->user_data = 2;
	return outcome(ring, 2);
}

static struct io_uring_sqe *poll_pool(struct io_uring *ring, struct hbuf_pool *pool)
{
	struct io_uring_sqe *sqe = request(ring);

	io_uring_prep_poll_add(sqe, hbuf_pool_fd(pool), POLLIN);
	return sqe;
}

/* Leaves a poll request waiting, after one that timed out and one that was cancelled. */
static void await_event(struct io_uring *ring, struct hbuf_pool *pool)
{
	CHECK_EQ(-EAGAIN, hbuf_events(pool, &(struct hbuf_event){}, 1, HBUF_NOWAIT));
	CHECK_EQ(0, epoll_for(hbuf_pool_fd(pool), 0));
	CHECK_EQ(-ECANCELED, time_out(ring, poll_pool(ring, pool)));
	CHECK_EQ(-ECANCELED, cancel(ring, poll_pool(ring, pool)));
	leave_waiting(ring, poll_pool(ring, pool));
}

static int event_type(struct io_uring *ring, struct hbuf_pool *pool)
{
	struct hbuf_event event;

	CHECK_EQ(POLLIN, outcome(ring, 1) & ~POLLRDNORM);
	CHECK_EQ(EPOLLIN, epoll_for(hbuf_pool_fd(pool), 0));
	CHECK_EQ(1, hbuf_events(pool, &event, 1, HBUF_NOWAIT));
	return event.type;
}

#define NEED_RING(ring)                      \
	if (io_uring_queue_init(4, ring, 0)) \
	SKIP(return, "io_uring is not allowed")

TEST_F(procs, a_ring_waits_for_space)
{
	const struct hbuf_alloc_params notify = { .flags = HBUF_ALLOC_NOTIFY };
	struct hbuf_pool *other = dup_pool(self->pool, 0);
	void *all = alloc_buf(other, POOL_SIZE), *buf;
	struct io_uring ring;

	NEEDS_MODULE("transfers through io_uring");
	NEED_RING(&ring);
	ASSERT_EQ(-ENOSPC, hbuf_alloc_with(self->pool, LEN, &buf, &notify));
	await_event(&ring, self->pool);
	ASSERT_EQ(0, hbuf_free(other, all));
	EXPECT_EQ(HBUF_EVENT_SPACE, event_type(&ring, self->pool));
	EXPECT_EQ(0, hbuf_alloc(self->pool, LEN, &buf));
	io_uring_queue_exit(&ring);
}

TEST_F(procs, a_ring_waits_for_a_loan)
{
	struct hbuf_msg lent = { .data = alloc_buf(self->pool, LEN), .flags = HBUF_MSG_LEND };
	struct hbuf_chan *tx = open_chan(self->pool, "c", HBUF_SEND, BROADCAST());
	struct hbuf_chan *rx = subscribe(self->pool, "c", NULL, 0, NULL);
	struct io_uring ring;

	NEEDS_MODULE("transfers through io_uring");
	NEED_RING(&ring);
	ASSERT_EQ(1, hbuf_send_msgs(tx, &lent, 1, HBUF_NOWAIT));
	await_event(&ring, self->pool);
	receive_tagged(self->pool, rx);
	EXPECT_EQ(HBUF_EVENT_RETURNED, event_type(&ring, self->pool));
	io_uring_queue_exit(&ring);
}

TEST_F(procs, a_cancelled_send_reaches_no_queue)
{
	struct hbuf_chan *tx = open_chan(self->pool, "c", HBUF_SEND, BROADCAST(.depth = 1));
	struct hbuf_chan *rx = subscribe(self->pool, "c", NULL, 0, LOSSLESS);
	struct hbuf_msg msg = { .data = alloc_buf(self->pool, LEN) };
	struct io_uring_sqe *sqe;
	struct io_uring ring;
	void *buf = msg.data;

	NEEDS_MODULE("transfers through io_uring");
	NEED_RING(&ring);
	send_tagged(self->pool, tx, LEN, 1);
	sqe = request(&ring);
	ASSERT_EQ(0, hbuf_prep_send(sqe, tx, &msg, 1));
	EXPECT_EQ(-ECANCELED, hbuf_complete_send(tx, &msg, 1, cancel(&ring, sqe)));
	EXPECT_EQ(1, receive_tagged(self->pool, rx));
	EXPECT_EQ(-EAGAIN, try_recv(rx));
	EXPECT_EQ(0, hbuf_free(self->pool, buf));
	io_uring_queue_exit(&ring);
}

TEST_F(procs, a_receive_in_a_ring_ends_when_the_key_file_is_removed)
{
	struct hbuf_chan *rx = subscribe(self->pool, "c", NULL, HBUF_STAY, NULL);
	struct io_uring_sqe *sqe;
	struct io_uring ring;
	struct hbuf_msg msg;

	NEEDS_MODULE("transfers through io_uring");
	NEED_RING(&ring);
	sqe = request(&ring);
	ASSERT_EQ(0, hbuf_prep_recv(sqe, rx, &msg, 1));
	leave_waiting(&ring, sqe);
	remove_key();
	EXPECT_EQ(-EIDRM, hbuf_complete_recv(rx, &msg, outcome(&ring, 1)));
	io_uring_queue_exit(&ring);
}

TEST_HARNESS_MAIN
