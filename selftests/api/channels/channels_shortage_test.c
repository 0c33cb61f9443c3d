// SPDX-License-Identifier: MIT
/*
 * History and queues that drop give way to a shortage of memory, and nothing else does.
 *
 * Again: fast
 */
#include "kselftest_harness.h"
#include "helpers/fanout.h"

#define FRAMES 8
#define FRAME MiB(1)
#define POOL_SIZE (FRAMES * FRAME)

BACKEND_FIXTURE(give_way);

static void send_frames(struct hbuf_pool *pool, struct hbuf_chan *tx, int from, int to)
{
	for (int tag = from; tag < to; tag++)
		CHECK_EQ(0, hbuf_send(tx, alloc_buf(pool, FRAME), FRAME, tag, HBUF_NOWAIT));
}

/* Expects the queue to hold exactly these, and releases them. */
static void expect_tags(struct hbuf_pool *pool, struct hbuf_chan *rx, int from, int to)
{
	struct hbuf_msg msg;

	for (int tag = from; tag < to; tag++) {
		CHECK_EQ(1, hbuf_recv(rx, &msg, HBUF_NOWAIT));
		CHECK_EQ(tag, msg.tag);
		CHECK_EQ(0, hbuf_put(pool, msg.handle));
	}
	CHECK_EQ(-EAGAIN, try_recv(rx));
}

static void finish(struct hbuf_pool *pool, const char *name, struct hbuf_chan *tx,
		   struct hbuf_chan *rx)
{
	hbuf_chan_close(tx);
	hbuf_chan_close(rx);
	CHECK_EQ(0, hbuf_chan_unlink(pool, name, NULL));
}

static void overflow_a_forgotten_queue(struct hbuf_pool *pool, int kept)
{
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, BROADCAST()), *rx;

	hbuf_chan_close(subscribe(pool, "c", "tap", 0, NULL));
	send_frames(pool, tx, 0, 100);
	rx = subscribe(pool, "c", "tap", 0, NULL);
	CHECK_EQ(100 - kept, channel_stats(rx).dropped);
	expect_tags(pool, rx, 100 - kept, 100);
	finish(pool, "c", tx, rx);
}

TEST_F(give_way, a_forgotten_queue_loses_its_oldest)
{
	overflow_a_forgotten_queue(OPEN_POOL(.size = POOL_SIZE), FRAMES);
}

TEST_F(give_way, likewise_for_the_sender_s_quota)
{
	overflow_a_forgotten_queue(OPEN_POOL(.size = POOL_SIZE, .quota = 3 * FRAME), 3);
}

TEST_F(give_way, the_pool_grows_first)
{
	overflow_a_forgotten_queue(OPEN_POOL(.size = POOL_SIZE, .max_size = 2 * POOL_SIZE),
				   2 * FRAMES);
}

TEST_F(give_way, history_and_several_queues_lose_the_same_buffer)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, BROADCAST(.history = 100)), *rx;

	hbuf_chan_close(subscribe(pool, "c", "a", 0, NULL));
	hbuf_chan_close(subscribe(pool, "c", "b", 0, NULL));
	send_frames(pool, tx, 0, 50);
	rx = subscribe(pool, "c", NULL, 0, QUEUE(.replay = 100));
	expect_tags(pool, rx, 50 - FRAMES, 50);
	finish(pool, "c", tx, rx);
}

TEST_F(give_way, each_queue_loses_only_what_frees_a_buffer)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, BROADCAST()), *rx[3];

	for (int i = 0; i < 3; i++)
		rx[i] = subscribe(pool, "c", NULL, 0, NULL);
	send_frames(pool, tx, 0, FRAMES + 1);
	for (int i = 0; i < 3; i++) {
		expect_tags(pool, rx[i], 1, FRAMES + 1);
		hbuf_chan_close(rx[i]);
	}
	finish(pool, "c", tx, NULL);
}

TEST_F(give_way, a_small_message_that_splits_the_free_space_is_dropped)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, BROADCAST(.history = 1));
	void *record = alloc_buf(pool, 64);
	hbuf_handle half = publish_pattern(pool, POOL_SIZE / 2, 0);

	send_tagged(pool, tx, KiB(256), 0);
	ASSERT_EQ(0, hbuf_put(pool, half));
	EXPECT_EQ(0, hbuf_free(pool, alloc_buf(pool, POOL_SIZE - FRAME)));
	ASSERT_EQ(0, hbuf_free(pool, record));
	finish(pool, "c", tx, NULL);
}

TEST_F(give_way, nothing_is_dropped_where_a_buffer_in_use_splits_it)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, BROADCAST());
	struct hbuf_chan *rx = subscribe(pool, "c", NULL, 0, NULL);
	hbuf_handle half = publish_pattern(pool, POOL_SIZE / 2, 0);
	void *middle = alloc_buf(pool, FRAME), *buf;

	ASSERT_EQ(0, hbuf_put(pool, half));
	send_frames(pool, tx, 0, 2);
	EXPECT_EQ(-ENOSPC, hbuf_alloc(pool, POOL_SIZE / 2 + FRAME, &buf));
	expect_tags(pool, rx, 0, 2);
	ASSERT_EQ(0, hbuf_free(pool, middle));
	finish(pool, "c", tx, rx);
}

TEST_F(give_way, nor_where_the_bytes_add_up_only_after_the_drops)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, BROADCAST(.history = FRAMES)), *rx;
	void *between[FRAMES / 2], *buf;

	for (int i = 0; i < FRAMES / 2; i++) {
		send_frames(pool, tx, i, i + 1);
		between[i] = alloc_buf(pool, FRAME);
	}
	EXPECT_EQ(-ENOSPC, hbuf_alloc(pool, 2 * FRAME, &buf));
	rx = subscribe(pool, "c", NULL, 0, QUEUE(.replay = FRAMES));
	expect_tags(pool, rx, 0, FRAMES / 2);
	for (int i = 0; i < FRAMES / 2; i++)
		ASSERT_EQ(0, hbuf_free(pool, between[i]));
	finish(pool, "c", tx, rx);
}

TEST_F(give_way, a_small_message_that_shares_its_page_goes_only_for_its_own_size)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = KiB(4));
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, BROADCAST(.history = 1)), *rx;
	void *others[KiB(4) / 64], *buf;
	size_t count = 0;

	send_tagged(pool, tx, 64, 7);
	while (count < ARRAY_SIZE(others) / 2)
		others[count++] = alloc_buf(pool, 64);
	EXPECT_EQ(-ENOSPC, hbuf_alloc(pool, 128, &buf));
	rx = subscribe(pool, "c", NULL, 0, QUEUE(.replay = 1));
	expect_tags(pool, rx, 7, 8);

	while (count < ARRAY_SIZE(others))
		others[count++] = alloc_buf(pool, 64);
	while (count)
		ASSERT_EQ(0, hbuf_free(pool, others[--count]));
	finish(pool, "c", tx, rx);
}

TEST_F(give_way, a_stalled_subscriber_keeps_only_its_newest)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, BROADCAST());
	struct hbuf_chan *rx = subscribe(pool, "c", NULL, 0, NULL);
	void *bufs[FRAMES];

	send_frames(pool, tx, 0, 50);
	for (int i = 0; i < FRAMES - 1; i++)
		bufs[i] = alloc_buf(pool, FRAME);
	EXPECT_EQ(-ENOSPC, hbuf_alloc(pool, FRAME, &bufs[FRAMES - 1]));
	expect_tags(pool, rx, 49, 50);
	for (int i = 0; i < FRAMES - 1; i++)
		ASSERT_EQ(0, hbuf_free(pool, bufs[i]));
	finish(pool, "c", tx, rx);
}

static int wait_for_frame(void *pool)
{
	void *buf;

	return hbuf_alloc_wait(pool, FRAME, &buf, HBUF_FOREVER) ?: hbuf_free(pool, buf);
}

TEST_F(give_way, nothing_is_dropped_that_would_not_help)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE + KiB(256));
	struct hbuf_chan *settings = open_chan(pool, "s", HBUF_SEND, BROADCAST(.history = 1));
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(pool, "c", HBUF_RECV, NULL);
	struct hbuf_chan *tap = subscribe(pool, "c", NULL, 0, NULL), *late;
	struct hbuf_msg msg;
	struct job sender;
	void *buf;

	send_tagged(pool, settings, 64, 7);
	send_frames(pool, tx, 0, FRAMES);
	EXPECT_EQ(-ENOSPC, hbuf_alloc(pool, FRAME, &buf));
	job_start_blocked(&sender, wait_for_frame, pool);
	EXPECT_EQ(0, channel_stats(tap).dropped);

	/* Now only the tap has the first frame. */
	ASSERT_EQ(1, hbuf_recv(rx, &msg, HBUF_NOWAIT));
	ASSERT_EQ(0, hbuf_put(pool, msg.handle));
	AWAIT(sender.done);
	EXPECT_EQ(0, job_finish(&sender));
	expect_tags(pool, tap, 1, FRAMES);
	expect_tags(pool, rx, 1, FRAMES);

	late = subscribe(pool, "s", NULL, 0, QUEUE(.replay = 1));
	expect_tags(pool, late, 7, 8);
	hbuf_chan_close(tap);
	finish(pool, "s", settings, late);
	finish(pool, "c", tx, rx);
}

TEST_HARNESS_MAIN
