// SPDX-License-Identifier: MIT
/*
 * Ends and clients as descriptors, and what signals do to those who wait on them.
 *
 * Again: fast
 * Server: too
 */
#include <fcntl.h>
#include <linux/hbuf.h>
#include <poll.h>
#include <sys/epoll.h>

#include "helpers/procs.h"
#include "helpers/server.h"
#include "kselftest_harness.h"

#define DEPTH 4
#define MESSAGE ((ssize_t)sizeof(struct hbuf_message))
#define POOL_SIZE MiB(2)

FIXTURE(ends)
{
	struct hbuf_pool *pool;
	struct hbuf_chan *tx, *rx;
	int tx_fd, rx_fd;
};

FIXTURE_SETUP(ends)
{
	self->pool = open_pool(HBUF_CREATE, &(struct hbuf_pool_params){ .size = POOL_SIZE });
	self->tx = open_chan(self->pool, "c", HBUF_SEND,
			     &(struct hbuf_chan_params){ .depth = DEPTH });
	self->rx = open_chan(self->pool, "c", HBUF_RECV, NULL);
	self->tx_fd = hbuf_chan_fd(self->tx);
	self->rx_fd = hbuf_chan_fd(self->rx);
	ASSERT_TRUE(self->tx_fd >= 0 && self->rx_fd >= 0);
}

FIXTURE_TEARDOWN(ends)
{
	hbuf_pool_close(self->pool);
}

#define OR_ERRNO(call)                    \
	({                                \
		long ret_ = (call);       \
		ret_ < 0 ? -errno : ret_; \
	})

static int events_within(int fd, int ms)
{
	struct pollfd pollfd = { .fd = fd, .events = POLLIN | POLLOUT };

	CHECK(poll(&pollfd, 1, ms) >= 0);
	return pollfd.revents;
}

static int events_now(int fd)
{
	return events_within(fd, 0);
}

static int await_events(void *fd)
{
	return events_within(*(int *)fd, -1);
}

static int watch(int fd, uint32_t events)
{
	int epoll = epoll_create1(EPOLL_CLOEXEC);

	CHECK_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = events }));
	return epoll;
}

static int next_edge(int epoll)
{
	struct epoll_event event = {};

	CHECK(epoll_wait(epoll, &event, 1, 0) >= 0);
	return event.events;
}

static void fill_queue(FIXTURE_DATA(ends) *self)
{
	for (int tag = 0; tag < DEPTH; tag++)
		send_tagged(self->pool, self->tx, 100, tag);
}

TEST_F(ends, read_and_write_carry_whole_messages)
{
	struct hbuf_message messages[DEPTH + 1];

	NEEDS_MODULE("read() or write() on an end");
	fill_queue(self);
	EXPECT_EQ(-EINVAL, OR_ERRNO(read(self->rx_fd, messages, MESSAGE - 1)));
	EXPECT_EQ(-EBADF, OR_ERRNO(read(self->tx_fd, messages, MESSAGE)));
	ASSERT_EQ(MESSAGE, read(self->rx_fd, messages, 2 * MESSAGE - 1));
	ASSERT_EQ((DEPTH - 1) * MESSAGE, read(self->rx_fd, messages + 1, DEPTH * MESSAGE));
	for (int i = 0; i < DEPTH; i++)
		EXPECT_TRUE(messages[i].tag == i && messages[i].seq == i + 1 &&
			    messages[i].len == 100);

	EXPECT_EQ(-EINVAL, OR_ERRNO(write(self->tx_fd, messages, MESSAGE + 1)));
	EXPECT_EQ(-EBADF, OR_ERRNO(write(self->rx_fd, messages, MESSAGE)));
	ASSERT_EQ(DEPTH * MESSAGE, write(self->tx_fd, messages, DEPTH * MESSAGE));
	for (int tag = 0; tag < DEPTH; tag++)
		EXPECT_EQ(tag, receive_tagged(self->pool, self->rx));

	hbuf_chan_close(self->tx);
	EXPECT_EQ(0, read(self->rx_fd, messages, MESSAGE));
	check_empty(self->pool);
}

TEST_F(ends, o_nonblock_never_waits)
{
	struct hbuf_message messages[2];

	NEEDS_MODULE("read() or write() on an end");
	ASSERT_EQ(0, fcntl(self->rx_fd, F_SETFL, O_NONBLOCK) ||
			     fcntl(self->tx_fd, F_SETFL, O_NONBLOCK));
	EXPECT_EQ(-EAGAIN, OR_ERRNO(read(self->rx_fd, messages, MESSAGE)));
	fill_queue(self);
	ASSERT_EQ(2 * MESSAGE, read(self->rx_fd, messages, 2 * MESSAGE));
	send_tagged(self->pool, self->tx, 100, 9);
	EXPECT_EQ(MESSAGE, write(self->tx_fd, messages, 2 * MESSAGE));
	EXPECT_EQ(-EAGAIN, OR_ERRNO(write(self->tx_fd, messages + 1, MESSAGE)));
	hbuf_chan_close(self->rx);
	EXPECT_EQ(-EPIPE, OR_ERRNO(write(self->tx_fd, messages + 1, MESSAGE)));
	EXPECT_EQ(0, hbuf_put(self->pool, messages[1].handle));
}

TEST_F(ends, a_receiver_polls_readable_and_then_hung_up)
{
	struct job job;

	EXPECT_EQ(0, events_now(self->rx_fd));
	job_start_blocked(&job, await_events, &self->rx_fd);
	send_tagged(self->pool, self->tx, 100, 1);
	EXPECT_EQ(POLLIN, job_finish(&job));

	hbuf_chan_close(self->tx);
	EXPECT_EQ(POLLIN, events_now(self->rx_fd));
	receive_tagged(self->pool, self->rx);
	EXPECT_EQ(POLLIN | POLLHUP, events_now(self->rx_fd));
}

TEST_F(ends, a_sender_polls_writable_and_then_in_error)
{
	struct job job;

	EXPECT_EQ(POLLOUT, events_now(self->tx_fd));
	fill_queue(self);
	job_start_blocked(&job, await_events, &self->tx_fd);
	receive_tagged(self->pool, self->rx);
	EXPECT_EQ(POLLOUT, job_finish(&job));

	send_tagged(self->pool, self->tx, 100, 1);
	job_start_blocked(&job, await_events, &self->tx_fd);
	hbuf_chan_close(self->rx);
	EXPECT_EQ(POLLOUT | POLLERR, with_late_events(self->tx_fd, job_finish(&job)));
}

TEST_F(ends, a_sender_s_death_wakes_a_poller)
{
	struct job job;
	pid_t pid;

	pid = IN_CHILD({
		open_chan(self->pool, "c", HBUF_SEND, NULL);
		wait_to_be_killed();
	});
	AWAIT(channel_stats(self->rx).senders == 2);
	hbuf_chan_close(self->tx);
	job_start_blocked(&job, await_events, &self->rx_fd);
	kill_and_reap(pid);
	EXPECT_EQ(POLLIN | POLLHUP, with_late_events(self->rx_fd, job_finish(&job)));
	EXPECT_EQ(1, channel_stats(self->rx).crashed_senders);
}

TEST_F(ends, epoll_gets_an_edge_for_each_change)
{
	int in = watch(self->rx_fd, EPOLLIN | EPOLLET),
	    out = watch(self->tx_fd, EPOLLOUT | EPOLLET);

	EXPECT_EQ(EPOLLOUT, next_edge(out));
	for (int round = 0; round < 3; round++) {
		EXPECT_EQ(0, next_edge(in));
		fill_queue(self);
		EXPECT_EQ(EPOLLIN, next_edge(in));
		EXPECT_EQ(0, next_edge(out));
		for (int i = 0; i < DEPTH; i++)
			receive_tagged(self->pool, self->rx);
		EXPECT_EQ(EPOLLOUT, next_edge(out));
	}
	hbuf_chan_close(self->tx);
	EXPECT_EQ(EPOLLIN | EPOLLHUP, next_edge(in));
}

TEST_F(ends, an_end_of_the_wrong_type_swallows_no_edge)
{
	const struct hbuf_end_params old = { .type = "a/1" }, new = { .type = "a/2" };
	struct hbuf_pool *reader = dup_pool(self->pool, HBUF_RDONLY);
	struct hbuf_chan *wrong, *rx, *tx;
	struct epoll_event event;
	int in;

	ASSERT_EQ(0, hbuf_receiver_open(&wrong, reader, "typed", &old));
	EXPECT_EQ(0, next_edge(watch(hbuf_chan_fd(wrong), EPOLLIN | EPOLLET)));
	ASSERT_EQ(0, hbuf_sender_open(&tx, self->pool, "typed", &new));
	ASSERT_EQ(0, hbuf_receiver_open(&rx, self->pool, "typed", &new));
	in = watch(hbuf_chan_fd(rx), EPOLLIN | EPOLLET);
	for (int round = 0; round < 3; round++) {
		send_tagged(self->pool, tx, 64, 1);
		ASSERT_EQ(1, epoll_wait(in, &event, 1, PATIENCE_MS));
		receive_tagged(self->pool, rx);
		/* Until this wake-up's own passing on is over. */
		usleep(50000);
	}
	hbuf_chan_close(tx);
	hbuf_chan_close(rx);
	hbuf_chan_close(wrong);
	hbuf_pool_close(reader);
}

TEST_F(ends, the_client_reports_space)
{
	const struct hbuf_alloc_params notify = { .flags = HBUF_ALLOC_NOTIFY };
	struct hbuf_pool *other = dup_pool(self->pool, 0);
	void *all = alloc_buf(other, POOL_SIZE), *buf;
	int fd = hbuf_pool_fd(self->pool);
	struct hbuf_notice notice;
	struct hbuf_event event;
	struct job job;

	ASSERT_EQ(-ENOSPC, hbuf_alloc_with(self->pool, 100, &buf, &notify));
	job_start_blocked(&job, await_events, &fd);
	ASSERT_EQ(0, hbuf_free(other, all));
	EXPECT_EQ(POLLIN, job_finish(&job));

	if (with_server()) {
		ASSERT_EQ(1, hbuf_events(self->pool, &event, 1, HBUF_NOWAIT));
		EXPECT_EQ(HBUF_EVENT_SPACE, event.type);
	} else {
		EXPECT_EQ(-EINVAL, OR_ERRNO(read(fd, &notice, sizeof(notice) - 1)));
		ASSERT_EQ(sizeof(notice), read(fd, &notice, sizeof(notice)));
		EXPECT_EQ(HBUF_NOTICE_SPACE, notice.type);
	}
	EXPECT_EQ(0, events_now(fd));
	alloc_buf(self->pool, 100);
}

TEST_F(ends, the_client_reports_a_returned_buffer)
{
	struct hbuf_msg lent = { .data = alloc_buf(self->pool, 1), .flags = HBUF_MSG_LEND };
	int fd = hbuf_pool_fd(self->pool), epoll = watch(fd, EPOLLIN);
	void *bad = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct hbuf_event event;

	ASSERT_EQ(1, hbuf_send_msgs(self->tx, &lent, 1, HBUF_NOWAIT));
	EXPECT_EQ(0, next_edge(epoll));
	receive_tagged(self->pool, self->rx);
	EXPECT_EQ(EPOLLIN, next_edge(epoll));

	if (!with_server())
		CHECK_EQ(-EFAULT, OR_ERRNO(read(fd, bad, sizeof(struct hbuf_notice))));
	ASSERT_EQ(1, hbuf_events(self->pool, &event, 1, HBUF_NOWAIT));
	EXPECT_TRUE(event.type == HBUF_EVENT_RETURNED && event.handle == lent.handle);
	EXPECT_EQ(0, next_edge(epoll));
}

/* The last to start polling is woken first, and these never act. */
static void add_idle_pollers(struct hbuf_pool *pool, unsigned int direction)
{
	for (int i = 0; i < 3; i++)
		watch(hbuf_chan_fd(open_chan(pool, "c", direction, NULL)), EPOLLIN | EPOLLOUT);
}

TEST_F(ends, idle_pollers_do_not_swallow_a_message)
{
	struct job job;

	job_start_blocked(&job, await_events, &self->rx_fd);
	add_idle_pollers(self->pool, HBUF_RECV);
	send_tagged(self->pool, self->tx, 100, 1);
	EXPECT_EQ(POLLIN, job_finish(&job));
}

TEST_F(ends, idle_pollers_do_not_swallow_room)
{
	struct job job;

	fill_queue(self);
	job_start_blocked(&job, await_events, &self->tx_fd);
	add_idle_pollers(self->pool, HBUF_SEND);
	receive_tagged(self->pool, self->rx);
	EXPECT_EQ(POLLOUT, job_finish(&job));
}

static int read_into_bad_memory(void *fd)
{
	void *bad = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return OR_ERRNO(read(*(int *)fd, bad, MESSAGE));
}

TEST_F(ends, a_sleeper_that_faults_passes_its_wake_up_on)
{
	struct job faulty, poller;

	NEEDS_MODULE("read() or write() on an end");
	job_start_blocked(&faulty, read_into_bad_memory, &self->rx_fd);
	job_start_blocked(&poller, await_events, &self->rx_fd);
	send_tagged(self->pool, self->tx, 100, 1);
	EXPECT_EQ(-EFAULT, job_finish(&faulty));
	EXPECT_EQ(POLLIN, job_finish(&poller));
	EXPECT_EQ(1, receive_tagged(self->pool, self->rx));
}

TEST_F(ends, a_sleeper_that_is_stopped_or_killed_passes_its_wake_up_on)
{
	struct hbuf_msg msg;
	struct job poller;
	pid_t pid;

	NEEDS_MODULE("word of a stop");
	for (int round = 0; round < 10; round++) {
		pid = IN_CHILD({
			hbuf_recv(open_chan(self->pool, "c", HBUF_RECV, NULL), &msg, HBUF_FOREVER);
			wait_to_be_killed();
		});
		AWAIT(channel_stats(self->rx).receivers == 2 && process_state(pid) == 'S');
		job_start_blocked(&poller, await_events, &self->rx_fd);

		/* The signal wakes it, but it may still be first in line when the message comes. */
		ASSERT_EQ(0, kill(pid, round % 2 ? SIGSTOP : SIGKILL));
		send_tagged(self->pool, self->tx, 100, round);
		EXPECT_EQ(POLLIN, job_finish(&poller));
		EXPECT_EQ(round, receive_tagged(self->pool, self->rx));
		kill_and_reap(pid);
	}
}

TEST_F(ends, bad_memory_loses_no_message)
{
	const size_t page = getpagesize();
	char *good = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			  0);
	char *bad = good + page;

	NEEDS_MODULE("read() or write() on an end");
	ASSERT_EQ(0, mprotect(bad, page, PROT_READ));
	fill_queue(self);
	EXPECT_EQ(-EFAULT, OR_ERRNO(read(self->rx_fd, bad, MESSAGE)));
	EXPECT_EQ(-EFAULT, OR_ERRNO(read(self->rx_fd, bad - 8, MESSAGE)));
	EXPECT_EQ(-EFAULT, hbuf_recv(self->rx, (struct hbuf_msg *)bad, HBUF_FOREVER));
	EXPECT_EQ(DEPTH, channel_stats(self->rx).queued);

	/* There is room for one and a half. */
	EXPECT_EQ(MESSAGE, read(self->rx_fd, bad - MESSAGE * 3 / 2, DEPTH * MESSAGE));
	for (int tag = 1; tag < DEPTH; tag++)
		EXPECT_EQ(tag, receive_tagged(self->pool, self->rx));
}

static atomic_int *handled;

static void count_signal(int signo)
{
	++*handled;
}

/* Sends to "out", waits for a message, and sends again. A repeated send would succeed. */
static void run_waiting_batch(struct hbuf_pool *pool, int sa_flags, int expected)
{
	struct sigaction action = { .sa_handler = count_signal, .sa_flags = sa_flags };
	struct hbuf_msg first = { .handle = publish_pattern(pool, 8, 1), .flags = HBUF_MSG_KEEP };
	struct hbuf_msg last = { .data = alloc_buf(pool, 8) }, received;
	struct hbuf_chan *out = open_chan(pool, "out", HBUF_SEND, NULL);
	struct hbuf_batch *batch;

	CHECK_EQ(0, sigaction(SIGUSR1, &action, NULL));
	CHECK_EQ(0, hbuf_lookup(pool, first.handle, &first.data, NULL));
	CHECK_EQ(0, hbuf_batch_create(&batch, pool, 3, 0));
	CHECK_EQ(0, hbuf_batch_send(batch, out, &first));
	CHECK_EQ(1, hbuf_batch_recv(batch, open_chan(pool, "c", HBUF_RECV, NULL), &received, 1));
	CHECK_EQ(2, hbuf_batch_send(batch, out, &last));

	CHECK_EQ(expected, hbuf_batch_run(batch, HBUF_FOREVER));
	CHECK_EQ(0, hbuf_batch_result(batch, 0));
	CHECK_EQ(expected ?: 1, hbuf_batch_result(batch, 1));
	CHECK_EQ(!expected, !hbuf_batch_result(batch, 2));
	/* A send that never ran leaves its buffer with us. */
	CHECK_EQ(expected ? 0 : -EALREADY, hbuf_free(pool, last.data));
}

TEST_F(ends, a_restarted_batch_runs_nothing_twice)
{
	struct hbuf_chan *out = open_chan(self->pool, "out", HBUF_RECV, NULL);
	pid_t pid;

	handled = shared_memory(sizeof(*handled));
	pid = IN_CHILD(run_waiting_batch(self->pool, SA_RESTART, 0));
	AWAIT(channel_stats(out).sent && process_state(pid) == 'S');

	for (int round = 1; round <= 3; round++) {
		ASSERT_EQ(0, kill(pid, SIGSTOP));
		AWAIT(process_state(pid) == 'T');
		ASSERT_EQ(0, kill(pid, SIGCONT));
		AWAIT(process_state(pid) == 'S');
		ASSERT_EQ(0, kill(pid, SIGUSR1));
		AWAIT(*handled == round && process_state(pid) == 'S');
		EXPECT_EQ(1, channel_stats(out).sent);
	}
	send_tagged(self->pool, self->tx, 100, 1);
	EXPECT_EQ(0, reap(pid));
	EXPECT_EQ(2, channel_stats(out).sent);
}

TEST_F(ends, an_interrupted_batch_says_how_far_it_got)
{
	struct hbuf_chan *out = open_chan(self->pool, "out", HBUF_RECV, NULL);
	pid_t pid;

	handled = shared_memory(sizeof(*handled));
	pid = IN_CHILD(run_waiting_batch(self->pool, 0, -EINTR));
	AWAIT(channel_stats(out).sent && process_state(pid) == 'S');
	ASSERT_EQ(0, kill(pid, SIGUSR1));
	EXPECT_EQ(0, reap(pid));
	EXPECT_EQ(1, channel_stats(out).sent);
}

TEST_HARNESS_MAIN
