// SPDX-License-Identifier: MIT
/*
 * Messages: what they carry, their order, back-pressure, the batch forms and bad input.
 *
 * Again: fast
 */
#include "kselftest_harness.h"
#include "helpers/backends.h"

#define PARAMS(...) (&(struct hbuf_chan_params){ __VA_ARGS__ })
#define REDELIVER(...) PARAMS(.flags = HBUF_CHAN_REDELIVER, __VA_ARGS__)

BACKEND_FIXTURE(channels);

/* A channel from the fixture's client to a read-only one. */
struct link {
	struct hbuf_pool *pool, *peer;
	struct hbuf_chan *tx, *rx;
};

static struct link link_open(struct hbuf_pool *pool, uint32_t depth)
{
	struct link link = { .pool = pool, .peer = dup_pool(pool, HBUF_RDONLY) };

	link.tx = open_chan(pool, "c", HBUF_SEND, PARAMS(.depth = depth));
	link.rx = open_chan(link.peer, "c", HBUF_RECV, NULL);
	return link;
}

static void link_close(struct link *link)
{
	struct hbuf_msg msg;

	hbuf_chan_close(link->tx);
	CHECK_EQ(0, hbuf_recv(link->rx, &msg, HBUF_NOWAIT));
	hbuf_chan_close(link->rx);
	CHECK_EQ(0, hbuf_pool_close_mode(link->peer, HBUF_CLOSE_REFUSE));
}

static void make_msgs(struct hbuf_pool *pool, struct hbuf_msg *msgs, int count)
{
	for (int i = 0; i < count; i++) {
		msgs[i] = (struct hbuf_msg){ .data = alloc_buf(pool, 64), .len = 64, .tag = i };
		fill_pattern(msgs[i].data, 64, i);
	}
}

static void expect_tags(struct link *link, int first, int count)
{
	struct hbuf_msg msg;

	for (int tag = first; tag < first + count; tag++) {
		CHECK_EQ(1, hbuf_recv(link->rx, &msg, HBUF_FOREVER));
		CHECK_EQ(tag, msg.tag);
		CHECK(msg.len == 64 && has_pattern(msg.data, 64, tag));
		CHECK_EQ(0, hbuf_put(link->peer, msg.handle));
	}
}

TEST_F(channels, messages_arrive_whole_and_in_order)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(4)), 0);
	struct hbuf_msg msg;
	void *bufs[40], *data;

	for (size_t i = 0; i < ARRAY_SIZE(bufs); i++) {
		bufs[i] = alloc_buf(link.pool, i * i * 50 + 1);
		fill_pattern(bufs[i], i * i * 50, i);
		ASSERT_EQ(0, hbuf_send(link.tx, bufs[i], i * i * 50, ~(uint64_t)i, HBUF_NOWAIT));
		ASSERT_EQ(-EALREADY, hbuf_free(link.pool, bufs[i]));
	}
	EXPECT_EQ(0, pool_stats(link.pool).own_refs);

	for (size_t i = 0; i < ARRAY_SIZE(bufs); i++) {
		memset(&msg, 0xff, sizeof(msg));
		ASSERT_EQ(1, hbuf_recv(link.rx, &msg, HBUF_NOWAIT));
		EXPECT_EQ(~(uint64_t)i, msg.tag);
		EXPECT_EQ(i + 1, msg.seq);
		EXPECT_EQ(0, msg.redeliveries | msg.flags | msg.reserved);
		ASSERT_EQ(i * i * 50, msg.len);
		EXPECT_TRUE(has_pattern(msg.data, msg.len, i));
		ASSERT_EQ(0, hbuf_lookup(link.pool, msg.handle, &data, NULL));
		EXPECT_EQ(bufs[i], data);
		ASSERT_EQ(0, hbuf_put(link.peer, msg.handle));
	}
	link_close(&link);
}

TEST_F(channels, names_keep_channels_apart)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_chan *tx, *rx, *other;
	struct hbuf_msg msg;
	char name[65] = {};

	EXPECT_EQ(-EINVAL, hbuf_chan_open(&tx, pool, name, HBUF_SEND, NULL));
	memset(name, 'x', 64);
	EXPECT_EQ(-ENAMETOOLONG, hbuf_chan_open(&tx, pool, name, HBUF_SEND, NULL));
	name[63] = 0;
	tx = open_chan(pool, name, HBUF_SEND, NULL);
	rx = open_chan(pool, name, HBUF_RECV, NULL);
	name[62] = 'y';
	other = open_chan(pool, name, HBUF_RECV, NULL);

	ASSERT_EQ(0, hbuf_send(tx, alloc_buf(pool, 1), 1, 0, HBUF_NOWAIT));
	EXPECT_EQ(-EAGAIN, hbuf_recv(other, &msg, HBUF_NOWAIT));
	ASSERT_EQ(1, hbuf_recv(rx, &msg, HBUF_NOWAIT));
	hbuf_chan_close(tx);
	hbuf_chan_close(rx);
	hbuf_chan_close(other);
	hbuf_chan_close(NULL);
	EXPECT_EQ(0, hbuf_put(pool, msg.handle));
}

static int try_open(struct hbuf_pool *pool, unsigned int flags, struct hbuf_chan_params *params)
{
	struct hbuf_chan *chan = NULL;
	int ret = hbuf_chan_open(&chan, pool, "c", flags, params);

	CHECK_EQ(!ret, !!chan);
	hbuf_chan_close(chan);
	return ret;
}

TEST_F(channels, bad_opens_are_refused)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));

	EXPECT_EQ(-EINVAL, try_open(pool, 0, NULL));
	EXPECT_EQ(-EINVAL, try_open(pool, HBUF_STAY, NULL));
	EXPECT_EQ(-EINVAL, try_open(pool, HBUF_SEND | HBUF_RECV, NULL));
	EXPECT_EQ(-EINVAL, try_open(pool, HBUF_SEND | HBUF_STAY << 1, NULL));
	EXPECT_EQ(-EINVAL, try_open(pool, HBUF_SEND, PARAMS(.flags = 1U << 31)));
	EXPECT_EQ(-EINVAL, try_open(pool, HBUF_SEND, PARAMS(.retries = 1)));
	EXPECT_EQ(-EINVAL, try_open(pool, HBUF_SEND, PARAMS(.reserved[7] = 1)));
	EXPECT_EQ(-EMLINK, try_open(pool, HBUF_SEND, PARAMS(.depth = (1 << 20) + 1)));
	EXPECT_EQ(-EMLINK, try_open(pool, HBUF_SEND, REDELIVER(.retries = 65536)));
	EXPECT_EQ(0, try_open(pool, HBUF_SEND, REDELIVER(.depth = 1 << 20, .retries = 65535)));
}

TEST_F(channels, first_params_given_must_be_matched)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));

	EXPECT_EQ(0, try_open(pool, HBUF_SEND, NULL));
	EXPECT_EQ(0, try_open(pool, HBUF_RECV, REDELIVER()));
	EXPECT_EQ(0, try_open(pool, HBUF_SEND, NULL));
	EXPECT_EQ(0,
		  try_open(pool, HBUF_SEND, REDELIVER(.depth = 256, .senders = 1, .retries = 3)));
	EXPECT_EQ(-EEXIST, try_open(pool, HBUF_SEND, PARAMS()));
	EXPECT_EQ(-EEXIST, try_open(pool, HBUF_SEND, REDELIVER(.depth = 255)));
	EXPECT_EQ(-EEXIST, try_open(pool, HBUF_RECV, REDELIVER(.senders = 2)));
	EXPECT_EQ(-EEXIST, try_open(pool, HBUF_RECV, REDELIVER(.retries = 4)));
}

TEST_F(channels, readers_params_stand_until_a_writer_gives_some)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct link link = { .pool = pool, .peer = dup_pool(pool, HBUF_RDONLY) };
	struct hbuf_msg msgs[3];

	link.rx = open_chan(link.peer, "c", HBUF_RECV, PARAMS(.depth = 1));
	link.tx = open_chan(pool, "c", HBUF_SEND, NULL);
	make_msgs(pool, msgs, 3);
	EXPECT_EQ(-EEXIST, try_open(link.peer, HBUF_RECV, PARAMS(.depth = 3)));
	ASSERT_EQ(1, hbuf_send_msgs(link.tx, msgs, 3, HBUF_NOWAIT));

	ASSERT_EQ(0, try_open(pool, HBUF_SEND, PARAMS(.depth = 3)));
	EXPECT_EQ(-EEXIST, try_open(link.peer, HBUF_RECV, PARAMS(.depth = 1)));
	ASSERT_EQ(2, hbuf_send_msgs(link.tx, msgs + 1, 2, HBUF_NOWAIT));
	expect_tags(&link, 0, 3);
	link_close(&link);
}

TEST_F(channels, bad_sends_leave_the_buffer_with_the_sender)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), 0);
	struct hbuf_msg msg, bad;

	make_msgs(link.pool, &msg, 1);
	EXPECT_EQ(-EMSGSIZE, hbuf_send(link.tx, msg.data, 65, 0, HBUF_NOWAIT));
	EXPECT_EQ(-EMSGSIZE, hbuf_send(link.tx, msg.data, SIZE_MAX / 2 + 2, 0, HBUF_NOWAIT));
	EXPECT_EQ(-EFAULT, hbuf_send(link.tx, NULL, 0, 0, HBUF_NOWAIT));
	bad = msg;
	bad.flags = 1U << 16;
	EXPECT_EQ(-EINVAL, hbuf_send_msgs(link.tx, &bad, 1, HBUF_NOWAIT));
	bad = msg;
	bad.reserved = 1;
	EXPECT_EQ(-EINVAL, hbuf_send_msgs(link.tx, &bad, 1, HBUF_NOWAIT));
	bad = msg;
	bad.handle = 12345;
	EXPECT_EQ(-ESTALE, hbuf_send_msgs(link.tx, &bad, 1, HBUF_NOWAIT));

	ASSERT_EQ(1, hbuf_send_msgs(link.tx, &msg, 1, HBUF_NOWAIT));
	EXPECT_EQ(-EALREADY, hbuf_send_msgs(link.tx, &msg, 1, HBUF_NOWAIT));
	expect_tags(&link, 0, 1);
	link_close(&link);
}

TEST_F(channels, an_end_works_in_one_direction)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), 0);
	struct hbuf_chan *rx = open_chan(link.pool, "c", HBUF_RECV, NULL);
	void *buf = alloc_buf(link.pool, 64);
	struct hbuf_msg msg;

	EXPECT_EQ(-EBADF, hbuf_send(rx, buf, 1, 0, HBUF_FOREVER));
	EXPECT_EQ(-EBADF, hbuf_flush(rx, HBUF_FOREVER));
	EXPECT_EQ(-EBADF, hbuf_recv(link.tx, &msg, HBUF_FOREVER));
	EXPECT_EQ(0, hbuf_free(link.pool, buf));
	hbuf_chan_close(rx);
	link_close(&link);
}

TEST_F(channels, empty_and_full_queues_honour_deadlines)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), 0);
	uint64_t deadline = hbuf_after_ms(20);
	static struct hbuf_msg msgs[257];

	EXPECT_EQ(-EAGAIN, hbuf_recv(link.rx, msgs, HBUF_NOWAIT));
	EXPECT_EQ(-ETIMEDOUT, hbuf_recv(link.rx, msgs, deadline));
	EXPECT_GE(hbuf_after_ms(0), deadline);

	/* A deadline that has passed stops only a call that must wait. */
	make_msgs(link.pool, msgs, 257);
	ASSERT_EQ(256, hbuf_send_msgs(link.tx, msgs, 257, deadline));
	deadline = hbuf_after_ms(20);
	EXPECT_EQ(-EAGAIN, hbuf_send(link.tx, msgs[256].data, 64, 256, HBUF_NOWAIT));
	EXPECT_EQ(-ETIMEDOUT, hbuf_send(link.tx, msgs[256].data, 64, 256, deadline));
	EXPECT_GE(hbuf_after_ms(0), deadline);

	expect_tags(&link, 0, 1);
	ASSERT_EQ(0, hbuf_send(link.tx, msgs[256].data, 64, 256, HBUF_NOWAIT));
	expect_tags(&link, 1, 256);
	link_close(&link);
}

static int send_ten(void *arg)
{
	struct link *link = arg;
	struct hbuf_msg msgs[10];

	make_msgs(link->pool, msgs, 10);
	return hbuf_send_msgs(link->tx, msgs, 10, HBUF_FOREVER);
}

static int expect_ten(void *link)
{
	expect_tags(link, 0, 10);
	return 0;
}

TEST_F(channels, each_side_wakes_the_other)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), 2);
	struct hbuf_chan_stats stats;
	struct job job;

	job_start_blocked(&job, send_ten, &link);
	ASSERT_EQ(0, hbuf_chan_stat(link.tx, &stats));
	EXPECT_EQ(2, stats.queued);
	expect_ten(&link);
	EXPECT_EQ(10, job_finish(&job));

	job_start_blocked(&job, expect_ten, &link);
	EXPECT_EQ(10, send_ten(&link));
	EXPECT_EQ(0, job_finish(&job));
	link_close(&link);
}

TEST_F(channels, send_of_many_stops_at_the_first_failure)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), 0);
	struct hbuf_msg msgs[6], twice[2];

	make_msgs(link.pool, msgs, 6);
	msgs[2].len = 65;
	ASSERT_EQ(2, hbuf_send_msgs(link.tx, msgs, 6, HBUF_NOWAIT));
	EXPECT_NE(0, msgs[1].handle);
	EXPECT_EQ(0, msgs[2].handle | msgs[3].handle);
	EXPECT_EQ(-EMSGSIZE, hbuf_send_msgs(link.tx, msgs + 2, 4, HBUF_NOWAIT));

	msgs[2].len = 64;
	msgs[4].data += 1;
	ASSERT_EQ(2, hbuf_send_msgs(link.tx, msgs + 2, 4, HBUF_NOWAIT));
	EXPECT_EQ(-EFAULT, hbuf_send_msgs(link.tx, msgs + 4, 2, HBUF_NOWAIT));
	EXPECT_EQ(0, hbuf_free(link.pool, msgs[5].data));

	msgs[4].data -= 1;
	twice[0] = twice[1] = msgs[4];
	ASSERT_EQ(1, hbuf_send_msgs(link.tx, twice, 2, HBUF_NOWAIT));
	EXPECT_EQ(-EALREADY, hbuf_free(link.pool, msgs[4].data));
	expect_tags(&link, 0, 5);
	link_close(&link);
}

TEST_F(channels, largest_batch_goes_in_one_call)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), HBUF_BATCH_MAX);
	static struct hbuf_msg msgs[HBUF_BATCH_MAX + 1];
	const int max = HBUF_BATCH_MAX;

	make_msgs(link.pool, msgs, max);
	EXPECT_EQ(-EMLINK, hbuf_send_msgs(link.tx, msgs, max + 1, HBUF_NOWAIT));
	ASSERT_EQ(max, hbuf_send_msgs(link.tx, msgs, max, HBUF_NOWAIT));

	memset(msgs, 0, sizeof(msgs));
	EXPECT_EQ(-EMLINK, hbuf_recv_msgs(link.rx, msgs, max + 1, HBUF_NOWAIT));
	EXPECT_EQ(-EMLINK, hbuf_recv_next(link.rx, msgs, max + 1, HBUF_NOWAIT));
	/* Zero messages must not pass for the end of the stream. */
	EXPECT_EQ(-EINVAL, hbuf_recv_msgs(link.rx, msgs, 0, HBUF_NOWAIT));
	ASSERT_EQ(3, hbuf_recv_msgs(link.rx, msgs, 3, HBUF_NOWAIT));
	ASSERT_EQ(max - 3, hbuf_recv_msgs(link.rx, msgs + 3, max - 2, HBUF_FOREVER));
	for (int i = 0; i < max; i++)
		CHECK(msgs[i].tag == i && has_pattern(msgs[i].data, 64, i));
	EXPECT_EQ(-EAGAIN, hbuf_recv_next(link.rx, msgs, max, HBUF_NOWAIT));
	link_close(&link);
}

TEST_F(channels, recv_next_releases_the_last_messages)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), 0);
	struct hbuf_msg msgs[4] = {};

	ASSERT_EQ(10, send_ten(&link));
	hbuf_chan_close(link.tx);
	link.tx = NULL;
	for (int first = 0; first < 10; first += 4) {
		int count = first < 8 ? 4 : 2;

		ASSERT_EQ(count, hbuf_recv_next(link.rx, msgs, 4, HBUF_NOWAIT));
		EXPECT_EQ(count, pool_stats(link.peer).own_refs);
		for (int i = 0; i < 4; i++)
			CHECK(i < count ? has_pattern(msgs[i].data, 64, first + i) :
					  !msgs[i].handle);
	}
	EXPECT_EQ(0, hbuf_recv_next(link.rx, msgs, 4, HBUF_NOWAIT));
	EXPECT_EQ(0, msgs[0].handle | msgs[1].handle);
	link_close(&link);
}

TEST_F(channels, recv_next_stops_at_a_failed_release)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), 0);
	struct hbuf_msg msgs[3] = {};

	ASSERT_EQ(10, send_ten(&link));
	ASSERT_EQ(3, hbuf_recv_next(link.rx, msgs, 3, HBUF_NOWAIT));
	ASSERT_EQ(0, hbuf_put(link.peer, msgs[1].handle));
	EXPECT_EQ(-ESTALE, hbuf_recv_next(link.rx, msgs, 3, HBUF_NOWAIT));
	EXPECT_EQ(0, msgs[0].handle);
	EXPECT_EQ(0, hbuf_put(link.peer, msgs[2].handle));
	expect_tags(&link, 3, 7);
	link_close(&link);
}

TEST_F(channels, received_message_is_sent_on_as_it_is)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), 0);
	struct hbuf_pool *source = dup_pool(link.pool, 0);
	struct hbuf_chan *tx = open_chan(source, "in", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(link.pool, "in", HBUF_RECV, NULL);
	struct hbuf_msg msgs[5];

	make_msgs(source, msgs, 5);
	ASSERT_EQ(5, hbuf_send_msgs(tx, msgs, 5, HBUF_NOWAIT));
	hbuf_chan_close(tx);
	hbuf_pool_close(source);

	ASSERT_EQ(5, hbuf_recv_msgs(rx, msgs, 5, HBUF_NOWAIT));
	ASSERT_EQ(5, hbuf_send_msgs(link.tx, msgs, 5, HBUF_NOWAIT));
	EXPECT_EQ(0, pool_stats(link.pool).own_refs);
	expect_tags(&link, 0, 5);
	hbuf_chan_close(rx);
	link_close(&link);
}

TEST_F(channels, parts_of_one_buffer_are_sent_apart)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), 0);
	struct hbuf_msg part = { .len = 64, .flags = HBUF_MSG_KEEP };
	void *buf = alloc_buf(link.pool, 1000);

	ASSERT_EQ(0, hbuf_publish(link.pool, buf, 264, &part.handle));
	part.data = buf + 201;
	EXPECT_EQ(-EMSGSIZE, hbuf_send_msgs(link.tx, &part, 1, HBUF_NOWAIT));
	part.data = buf + KiB(8);
	EXPECT_EQ(-EMSGSIZE, hbuf_send_msgs(link.tx, &part, 1, HBUF_NOWAIT));

	for (; part.tag < 3; part.tag++) {
		part.data = buf + part.tag * 100;
		part.flags = part.tag < 2 ? HBUF_MSG_KEEP : 0;
		fill_pattern(part.data, 64, part.tag);
		ASSERT_EQ(1, hbuf_send_msgs(link.tx, &part, 1, HBUF_NOWAIT));
	}
	EXPECT_EQ(-EALREADY, hbuf_put(link.pool, part.handle));
	EXPECT_EQ(1, pool_stats(link.pool).buffers);
	expect_tags(&link, 0, 3);
	link_close(&link);
}

TEST_F(channels, stats_follow_the_messages)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), 0);
	struct hbuf_chan *second = open_chan(link.pool, "c", HBUF_RECV, NULL);
	struct hbuf_chan_stats stats, expected = {
		.sent = 10,
		.queued = 6,
		.held = 1,
		.senders = 1,
		.receivers = 2,
	};
	struct hbuf_msg msg;

	ASSERT_EQ(10, send_ten(&link));
	expect_tags(&link, 0, 3);
	ASSERT_EQ(1, hbuf_recv(second, &msg, HBUF_NOWAIT));
	ASSERT_EQ(0, hbuf_chan_stat(link.tx, &stats));
	EXPECT_EQ(0, memcmp(&expected, &stats, sizeof(stats)));
	ASSERT_EQ(0, hbuf_chan_stat(link.rx, &stats));
	EXPECT_EQ(0, memcmp(&expected, &stats, sizeof(stats)));

	expect_tags(&link, 4, 6);
	EXPECT_EQ(0, hbuf_put(link.pool, msg.handle));
	hbuf_chan_close(second);
	link_close(&link);
}

TEST_HARNESS_MAIN
