// SPDX-License-Identifier: MIT
/* Lanes beside what only the module has: descriptors, mappings, and clients with no library. */
#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>

#include "api/lanes/lane_fixture.h"
#include "client/client.h"
#include "helpers/devices.h"
#include "helpers/raw.h"

FIXTURE(module)
{
	struct link link;
	struct hbuf_msg first;
};

FIXTURE_SETUP(module)
{
	struct hbuf_pool *pool = open_pool(HBUF_CREATE,
					   &(struct hbuf_pool_params){ .size = MiB(1) });

	self->link = link_open(pool, FAST(0, .depth = 4));
	self->first = link_pass(&self->link, LEN);
}

FIXTURE_TEARDOWN(module)
{
	if (!__test_passed(_metadata))
		return;
	release_tagged(self->link.peer, &self->first);
	link_close(&self->link);
	check_empty(self->link.pool);
	hbuf_pool_close(self->link.pool);
}

static int watch_edges(struct hbuf_chan *chan, uint32_t events)
{
	int epoll = MUST(epoll_create1(EPOLL_CLOEXEC));

	MUST(epoll_ctl(epoll, EPOLL_CTL_ADD, hbuf_chan_fd(chan),
		       &(struct epoll_event){ .events = events | EPOLLET }));
	return epoll;
}

static bool has_edge(int epoll)
{
	return MUST(epoll_wait(epoll, &(struct epoll_event){}, 1, 0));
}

TEST_F(module, an_edge_follows_eagain_and_a_short_batch)
{
	struct link *link = &self->link;
	int epoll = watch_edges(link->rx, EPOLLIN);
	struct hbuf_msg msgs[8] = {};

	for (int round = 0; round < 4; round++) {
		EXPECT_FALSE(has_edge(epoll));
		link_send(link, 2, LEN);
		EXPECT_TRUE(has_edge(epoll));
		EXPECT_EQ(2, hbuf_recv_next(link->rx, msgs, round % 2 ? 2 : 8, HBUF_NOWAIT));
		if (round % 2)
			EXPECT_EQ(-EAGAIN, hbuf_recv_next(link->rx, msgs, 2, HBUF_NOWAIT));
	}
	EXPECT_TRUE(in_lane(link->peer, self->first.handle));
}

TEST_F(module, a_poller_s_short_batch_wakes_the_sender)
{
	struct link *link = &self->link;
	int epoll = watch_edges(link->tx, EPOLLOUT);
	struct hbuf_msg msgs[8] = {};

	MUST(hbuf_chan_fd(link->rx));
	link_send(link, 4, LEN);
	EXPECT_EQ(-EAGAIN, try_send(link->pool, link->tx, HBUF_NOWAIT));
	EXPECT_FALSE(has_edge(epoll));
	EXPECT_EQ(4, hbuf_recv_next(link->rx, msgs, 8, HBUF_NOWAIT));
	EXPECT_TRUE(has_edge(epoll));
	EXPECT_EQ(-EAGAIN, hbuf_recv_next(link->rx, msgs, 8, HBUF_NOWAIT));
	EXPECT_TRUE(in_lane(link->peer, self->first.handle));
}

TEST_F(module, a_read_gets_what_was_in_the_lane)
{
	struct link *link = &self->link;
	struct hbuf_message message;

	link_send(link, 2, LEN);
	ASSERT_EQ(sizeof(message), read(hbuf_chan_fd(link->rx), &message, sizeof(message)));
	EXPECT_EQ(++link->received, message.seq);
	EXPECT_EQ(0, hbuf_put(link->peer, message.handle));
	link_drain(link);
}

TEST_F(module, a_receiver_can_write_only_its_own_part_and_see_no_other_receiver_s)
{
	struct link *link = &self->link;
	int fd = MUST(OBJECT(link->peer->link.fd, HBUF_IOC_CLONE));
	int end = MUST(END_OPEN(fd, HBUF_END_RECV | HBUF_END_SUBSCRIBE, "c"));
	uint32_t own;

#define MAP_PART(id, prot) \
	map_error(fd, HBUF_MMAP_OFFSET(HBUF_MMAP_LANE, id), KiB(4), prot, MAP_SHARED)
	EXPECT_EQ(0, hbuf_put(link->peer, link_pass(link, LEN).handle));
	EXPECT_EQ(-EBADF, MAP_PART(HBUF_LANE_CONTROL, PROT_READ));
	own = MUST_OP(fd, HBUF_OP_LANE_JOIN, .id = end).index;
	EXPECT_EQ(-EEXIST, OP(fd, HBUF_OP_LANE_JOIN, .id = end).result);

	EXPECT_EQ(0, MAP_PART(HBUF_LANE_PART(own), READ_WRITE));
	EXPECT_EQ(0, MAP_PART(HBUF_LANE_CONTROL, PROT_READ));
	EXPECT_EQ(0, MAP_PART(HBUF_LANE_PART(0), PROT_READ));
	EXPECT_EQ(-EROFS, MAP_PART(HBUF_LANE_CONTROL, READ_WRITE));
	EXPECT_EQ(-EROFS, MAP_PART(HBUF_LANE_PART(0), READ_WRITE));
	EXPECT_EQ(-EBADF, MAP_PART(HBUF_LANE_PART(3 - own), PROT_READ));
	EXPECT_EQ(-EINVAL, MAP_PART(HBUF_LANE_PART(3), PROT_READ));
	close(fd);
}

TEST_F(module, a_raw_send_that_may_not_wait_starts_a_lane)
{
	int fd = MUST(OBJECT(self->link.pool->link.fd, HBUF_IOC_CLONE));
	int tx = MUST(END_OPEN(fd, HBUF_END_SEND, "raw", .config.flags = HBUF_CHANF_FAST));

	MUST(END_OPEN(fd, HBUF_END_RECV, "raw"));
	EXPECT_EQ(-EINPROGRESS, OP(fd, HBUF_OP_SEND, HBUF_OPF_LANE | HBUF_OPF_NOWAIT, .id = tx,
				   .offset = alloc_at(fd, LEN))
					.result);
	close(fd);
}

/* As the first release's library is: it would call a lane's handles stale. */
TEST(no_lane_runs_while_a_client_that_does_not_know_them_reads_the_buffer_table)
{
	int key = MUST(memfd_create("key", MFD_CLOEXEC)), old = open_device("/dev/hbuf");
	struct hbuf_pool *pool;
	struct hbuf_msg msg;
	struct link link;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", key);
	ASSERT_EQ(0, hbuf_pool_open(&pool, path, HBUF_CREATE, NULL));
	link = link_open(pool, FAST(0));
	msg = link_pass(&link, LEN);
	MUST(ATTACH(old, HBUF_ATTACH_RDONLY, key));
	EXPECT_TRUE(in_lane(pool, msg.handle));

	EXPECT_EQ(0, map_error(old, TABLE, KiB(4), PROT_READ, MAP_SHARED));
	EXPECT_FALSE(in_lane(pool, msg.handle));
	release_tagged(link.peer, &msg);
	link_send(&link, 1, LEN);
	ASSERT_EQ(1, hbuf_recv(link.rx, &msg, HBUF_NOWAIT));
	EXPECT_FALSE(in_lane(pool, msg.handle));
	link.received = release_tagged(link.peer, &msg);

	close(old);
	EXPECT_EQ(0, hbuf_put(link.peer, link_pass(&link, LEN).handle));
	link_close(&link);
	hbuf_pool_close(pool);
}

TEST_HARNESS_MAIN
