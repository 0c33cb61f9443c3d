// SPDX-License-Identifier: MIT
/* A lane's parties run at full speed, while it is settled under them. Also runs under TSan. */
#include "lane_fixture.h"

#define MESSAGES shortened(5000)

BACKEND_FIXTURE(threads);

struct stream {
	struct link link;
	atomic_uint_fast64_t next_tag, tag_sum, in_lanes;
	int count;
};

static int send_all(void *arg)
{
	struct stream *stream = arg;
	uint64_t tag;

	while ((tag = ++stream->next_tag) <= stream->count)
		send_tagged(stream->link.pool, stream->link.tx, LEN << tag % 3, tag);
	return 0;
}

/* Holds each message until it has the next, and checks it only then. Returns how many came. */
static int receive_all(void *arg)
{
	struct stream *stream = arg;
	struct hbuf_pool *peer = stream->link.peer;
	struct hbuf_msg msg, last = {};
	int count = 0, ret;

	while ((ret = hbuf_recv(stream->link.rx, &msg, HBUF_FOREVER)) == 1) {
		CHECK(msg.seq > last.seq);
		stream->in_lanes += in_lane(peer, msg.handle);
		if (count++)
			stream->tag_sum += release_tagged(peer, &last);
		last = msg;
	}
	CHECK_EQ(0, ret);
	if (count)
		stream->tag_sum += release_tagged(peer, &last);
	return count;
}

/*
 * Returns how many messages came through a lane. Each stream is a new channel, since one whose
 * lanes keep ending early waits before it starts another.
 */
static int run_stream(struct hbuf_pool *pool, const struct hbuf_chan_params *params, int threads,
		      int count)
{
	struct stream stream = { link_open(pool, params), .count = count };
	struct job senders[2], receivers[2];
	uint64_t dropped;
	int received = 0;

	for (int i = 0; i < threads; i++) {
		job_start(&receivers[i], receive_all, &stream);
		job_start(&senders[i], send_all, &stream);
	}
	for (uint64_t due = count / 8; due < count; due += count / 8) {
		while (stream.next_tag < due)
			usleep(20);
		pool_stats(pool);
	}
	for (int i = 0; i < threads; i++)
		job_finish(&senders[i]);
	hbuf_chan_close(stream.link.tx);
	stream.link.tx = NULL;
	for (int i = 0; i < threads; i++)
		received += job_finish(&receivers[i]);

	dropped = channel_stats(stream.link.rx).dropped;
	CHECK_EQ(count, received + dropped);
	CHECK(dropped || stream.tag_sum == (uint64_t)count * (count + 1) / 2);
	link_close(&stream.link);
	return stream.in_lanes;
}

static int run_streams(struct hbuf_pool *pool, const struct hbuf_chan_params *params, int threads)
{
	int in_lanes = 0;

	for (int i = 0; i < 10; i++)
		in_lanes += run_stream(pool, params, threads, MESSAGES / 10);
	return in_lanes;
}

TEST_F_TIMEOUT(threads, every_message_arrives_once, 120)
{
	EXPECT_LT(0, run_streams(OPEN_POOL(.size = MiB(4)), FAST(0, .depth = 16), 1));
}

TEST_F_TIMEOUT(threads, two_threads_share_each_end, 120)
{
	EXPECT_LT(0, run_streams(OPEN_POOL(.size = MiB(4)), FAST(0, .depth = 16), 2));
}

TEST_F_TIMEOUT(threads, every_message_arrives_whole_or_is_counted_as_dropped, 120)
{
	EXPECT_LT(0, run_streams(OPEN_POOL(.size = MiB(4)), FAST(HBUF_CHAN_DROP, .depth = 1), 1));
}

static int pass_some(void *link)
{
	for (int i = 0; i < 100; i++) {
		link_send(link, 1, KiB(4));
		link_drain(link);
	}
	return 0;
}

/* An exiting thread frees its cache, and what was bound is out of use until the lane ends. */
TEST_F(threads, those_that_come_and_go_do_not_fill_the_lane)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(64)), FAST(0));
	struct hbuf_msg first = link_pass(&link, LEN);
	struct job job;

	for (int i = 0; i < 30; i++) {
		job_start(&job, pass_some, &link);
		job_finish(&job);
	}
	EXPECT_FALSE(in_lane(link.peer, first.handle));
	release_tagged(link.peer, &first);
	link_close(&link);
}

static hbuf_handle handle;

static int put_handle(void *pool)
{
	return hbuf_put(pool, handle);
}

TEST_F(threads, another_thread_can_release)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), FAST(0));
	struct job job;

	handle = link_pass(&link, LEN).handle;
	job_start(&job, put_handle, link.peer);
	EXPECT_EQ(0, job_finish(&job));
	EXPECT_TRUE(in_lane(link.peer, handle));
	link_close(&link);
}

TEST_HARNESS_MAIN
