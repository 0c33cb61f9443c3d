// SPDX-License-Identifier: MIT
/* A ring whose process forks, calls execve() or is killed. */
#include <liburing.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "uring_fixture.h"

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

TEST_HARNESS_MAIN
