// SPDX-License-Identifier: MIT
/* The death of a server, and of its clients. */
#include <liburing.h>
#include <poll.h>

#include "helpers/fanout.h"
#include "server_fixture.h"

static struct hbuf_pool *pool;

static int wait_for_message(void *rx)
{
	return hbuf_recv(rx, &(struct hbuf_msg){}, HBUF_FOREVER);
}

static int wait_for_room(void *tx)
{
	return hbuf_send(tx, alloc_buf(pool, 64), 64, 0, HBUF_FOREVER);
}

static int wait_for_space(void *unused)
{
	return hbuf_alloc_wait(pool, MiB(1), &unused, HBUF_FOREVER);
}

static int wait_for_event(void *unused)
{
	return hbuf_events(pool, &(struct hbuf_event){}, 1, HBUF_FOREVER);
}

static int wait_for_pool(void *path)
{
	return hbuf_pool_wait(&(struct hbuf_pool *){ NULL }, path, 0, HBUF_FOREVER);
}

static int spin(void *rx)
{
	return hbuf_spin(rx, HBUF_FOREVER);
}

static int poll_forever(void *fd)
{
	struct pollfd one = { .fd = *(int *)fd, .events = POLLIN | POLLOUT };

	CHECK_EQ(1, poll(&one, 1, -1));
	return one.revents;
}

static void check_death(FIXTURE_DATA(server) *self, int sig, unsigned int flags)
{
	struct hbuf_chan *rx, *tx, *peers[2];
	struct job calls[7], polls[3];
	struct hbuf_msg msg;
	int fds[3];

	pool = POOL(.size = MiB(1));
	peers[0] = open_chan(pool, "in", HBUF_SEND, CHAN(.flags = flags));
	rx = open_chan(pool, "in", HBUF_RECV, NULL);
	tx = open_chan(pool, "out", HBUF_SEND, CHAN(.flags = flags, .depth = 1));
	peers[1] = open_chan(pool, "out", HBUF_RECV, NULL);
	send_tagged(pool, tx, 64, 0);
	send_tagged(pool, peers[0], KiB(8), 7);
	CHECK_EQ(1, hbuf_recv(rx, &msg, HBUF_NOWAIT));
	CHECK_EQ(0, close(creat("unused", 0600)));

	fds[0] = hbuf_chan_fd(rx);
	fds[1] = hbuf_chan_fd(tx);
	fds[2] = hbuf_pool_fd(pool);
	for (int i = 0; i < 3; i++)
		job_start_blocked(&polls[i], poll_forever, &fds[i]);
	CHECK_EQ(-EAGAIN, hbuf_spin(rx, HBUF_NOWAIT));
	job_start_blocked(&calls[0], wait_for_room, tx);
	job_start_blocked(&calls[1], wait_for_message, rx);
	job_start_blocked(&calls[2], wait_for_event, NULL);
	job_start_blocked(&calls[3], wait_for_space, NULL);
	job_start_blocked(&calls[4], wait_for_pool, "unused");
	job_start_blocked(&calls[5], wait_for_pool, "absent");
	job_start(&calls[6], spin, rx);

	kill_server(self, sig);
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		CHECK_EQ(-ESHUTDOWN, job_finish(&calls[i]));
	for (int i = 0; i < 3; i++)
		CHECK(job_finish(&polls[i]) & (POLLHUP | POLLERR));
	CHECK(has_pattern(msg.data, msg.len, 7));
	CHECK_EQ(-ESHUTDOWN, hbuf_recv(rx, &(struct hbuf_msg){}, HBUF_NOWAIT));
	CHECK_EQ(-ESHUTDOWN, hbuf_pool_largest(pool));
	CHECK_EQ(-ESHUTDOWN, hbuf_pool_dup(&(struct hbuf_pool *){ NULL }, pool, 0));
	CHECK_EQ(0, reap(IN_CHILD(CHECK_EQ(-ESHUTDOWN, hbuf_pool_largest(pool)))));

	hbuf_chan_close(rx);
	hbuf_chan_close(tx);
	hbuf_chan_close(peers[0]);
	hbuf_chan_close(peers[1]);
	hbuf_pool_close(pool);
}

TEST_F(server, a_kill_ends_every_wait_and_leaves_the_data)
{
	check_death(self, SIGKILL, 0);
}

TEST_F(server, so_does_a_stop_on_request)
{
	check_death(self, SIGTERM, 0);
	EXPECT_EQ(-1, access("socket", F_OK));
}

TEST_F(server, and_on_fast_channels)
{
	check_death(self, SIGKILL, HBUF_CHAN_FAST);
}

static int stream(void *tx)
{
	void *buf;
	int ret;

	do
		ret = hbuf_alloc_wait(pool, 64, &buf, HBUF_FOREVER) ?:
			      hbuf_send(tx, buf, 64, 0, HBUF_FOREVER);
	while (!ret);
	return ret;
}

TEST_F(server, a_stream_in_a_lane_ends_at_its_next_wait)
{
	struct hbuf_pool *other = dup_pool(pool = POOL(.size = MiB(1)), 0);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, CHAN(.flags = HBUF_CHAN_FAST));
	struct hbuf_chan *rx = open_chan(other, "c", HBUF_RECV, NULL);
	struct hbuf_msg msg = {};
	struct job sender;
	uint64_t seq = 0;
	int ret;

	job_start(&sender, stream, tx);
	while ((ret = hbuf_recv_next(rx, &msg, 1, HBUF_FOREVER)) == 1) {
		ASSERT_EQ(++seq, msg.seq);
		if (seq == 5000)
			kill_server(self, SIGKILL);
	}
	EXPECT_EQ(-ESHUTDOWN, ret);
	EXPECT_EQ(-ESHUTDOWN, job_finish(&sender));
	hbuf_chan_close(rx);
	hbuf_chan_close(tx);
	hbuf_pool_close(other);
	hbuf_pool_close(pool);
}

TEST_F(server, a_death_is_seen_as_soon_as_it_is_reaped)
{
	atomic_bool *full = shared_memory(sizeof(*full));

	pool = POOL(.size = MiB(1));
	for (int round = 0; round < 50; round++) {
		pid_t pid;

		*full = false;
		pid = IN_CHILD(alloc_buf(pool, MiB(1)); *full = true; wait_to_be_killed());
		AWAIT(*full);
		kill_and_reap(pid);
		ASSERT_EQ(MiB(1), hbuf_pool_largest(pool));
	}
	hbuf_pool_close(pool);
}

/* The test has made the ring, and so keeps it open as I/O in progress would. */
TEST_F(server, a_ring_keeps_a_dead_client_s_memory)
{
	struct hbuf_pool_stats stats;
	struct hbuf_ring *ring;
	struct io_uring uring;

	if (io_uring_queue_init(1, &uring, 0))
		SKIP(return, "io_uring is not allowed");
	pool = POOL(.size = MiB(1));
	ASSERT_EQ(0, reap(IN_CHILD({
			  alloc_buf(pool, MiB(1));
			  CHECK_EQ(0, hbuf_ring_attach(&ring, pool, &uring, NULL));
		  })));
	stats = pool_stats(pool);
	EXPECT_EQ(1, stats.dead_clients);
	EXPECT_EQ(MiB(1), stats.used);
	io_uring_queue_exit(&uring);
	await_clients(pool, 1);
	check_empty(pool);
	hbuf_pool_close(pool);
}

TEST_HARNESS_MAIN
