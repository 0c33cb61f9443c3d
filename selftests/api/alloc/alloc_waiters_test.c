// SPDX-License-Identifier: MIT
/* A waiter for space blocks no one who would free it, and is not starved by them. */
#include "kselftest_harness.h"
#include "helpers/fanout.h"

#define POOL_SIZE MiB(16)
#define FRAME MiB(3)

BACKEND_FIXTURE(waiters);

struct waiter {
	struct job job;
	struct hbuf_pool *pool;
	size_t size;
};

static int wait_and_free(void *arg)
{
	struct waiter *waiter = arg;
	void *buf;
	int ret = hbuf_alloc_wait(waiter->pool, waiter->size, &buf, HBUF_FOREVER);

	return ret ?: hbuf_free(waiter->pool, buf);
}

static void start_waiter(struct waiter *waiter, struct hbuf_pool *pool, size_t size)
{
	*waiter = (struct waiter){ .pool = pool, .size = size };
	job_start_blocked(&waiter->job, wait_and_free, waiter);
}

static void *await_buf(struct hbuf_pool *pool, size_t size)
{
	void *buf;

	CHECK_EQ(0, hbuf_alloc_wait(pool, size, &buf, hbuf_after_ms(PATIENCE_MS)));
	return buf;
}

TEST_F(waiters, a_stage_that_holds_a_frame_gets_what_fits)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE), *stage = dup_pool(pool, 0);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(stage, "c", HBUF_RECV, NULL);
	struct waiter source;
	struct hbuf_msg msg;

	for (int i = 0; i < POOL_SIZE / FRAME; i++)
		ASSERT_EQ(0, hbuf_send(tx, alloc_buf(pool, FRAME), FRAME, i, HBUF_NOWAIT));
	start_waiter(&source, pool, FRAME);
	ASSERT_EQ(1, hbuf_recv(rx, &msg, HBUF_NOWAIT));

	EXPECT_EQ(0, hbuf_free(stage, await_buf(stage, 64)));
	EXPECT_EQ(0, hbuf_free(stage, alloc_buf(stage, 64)));
	EXPECT_EQ(0, hbuf_free(stage, await_buf(stage, KiB(512))));
	EXPECT_FALSE((bool)source.job.done);

	ASSERT_EQ(0, hbuf_put(stage, msg.handle));
	EXPECT_EQ(0, hbuf_free(stage, alloc_buf(stage, 64)));
	EXPECT_EQ(0, job_finish(&source.job));
	hbuf_chan_close(tx);
	hbuf_chan_close(rx);
	hbuf_pool_close(stage);
	EXPECT_EQ(0, hbuf_chan_unlink(pool, "c", NULL));
}

TEST_F(waiters, a_later_waiter_is_served_when_only_it_fits)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	void *most = alloc_buf(pool, POOL_SIZE - MiB(2)), *rest = alloc_buf(pool, MiB(2));
	struct waiter large[2], small;

	start_waiter(&large[0], pool, FRAME);
	start_waiter(&large[1], pool, FRAME);
	start_waiter(&small, pool, 64);
	ASSERT_EQ(0, hbuf_free(pool, rest));
	AWAIT(small.job.done);
	EXPECT_EQ(0, job_finish(&small.job));

	ASSERT_EQ(0, hbuf_free(pool, most));
	EXPECT_EQ(0, job_finish(&large[0].job));
	EXPECT_EQ(0, job_finish(&large[1].job));
}

/*
 * Keeps the pool as full of buffers of @size as it is allowed to, until a waiter for @wanted
 * has been served. It frees its oldest only when refused, and needs @scratch bytes to do so.
 */
static void outlast_a_stream(struct hbuf_pool *pool, size_t size, size_t scratch, size_t wanted)
{
	enum {
		MOST = 1024
	};
	uint64_t give_up = hbuf_after_ms(PATIENCE_MS);
	struct hbuf_pool *stream = dup_pool(pool, 0);
	unsigned int oldest = 0, next = 0;
	struct waiter large;
	void *bufs[MOST];

	for (; next < POOL_SIZE / size - 2; next++)
		bufs[next] = alloc_buf(stream, size);
	start_waiter(&large, pool, wanted);

	while (!large.job.done) {
		CHECK(hbuf_after_ms(0) < give_up);
		if (next - oldest < POOL_SIZE / size - 2 &&
		    !hbuf_alloc(stream, size, &bufs[next % MOST])) {
			next++;
		} else if (oldest < next) {
			if (scratch)
				CHECK_EQ(0, hbuf_free(stream, await_buf(stream, scratch)));
			CHECK_EQ(0, hbuf_free(stream, bufs[oldest++ % MOST]));
		}
	}
	CHECK_EQ(0, job_finish(&large.job));
	hbuf_pool_close(stream);
}

TEST_F(waiters, a_stream_of_small_buffers_does_not_starve_a_large_one)
{
	outlast_a_stream(OPEN_POOL(.size = POOL_SIZE), KiB(32), 0, POOL_SIZE);
}

TEST_F(waiters, nor_does_a_stream_of_medium_ones)
{
	outlast_a_stream(OPEN_POOL(.size = POOL_SIZE), KiB(512), 0, POOL_SIZE / 2);
}

TEST_F(waiters, nor_one_whose_consumer_needs_small_buffers_to_go_on)
{
	outlast_a_stream(OPEN_POOL(.size = POOL_SIZE), KiB(512), 64, POOL_SIZE / 2);
}

/* Has @leave put a buffer in the middle of the pool, and then streams past a waiter. */
static void outlast_a_stream_around(struct hbuf_pool *pool, void (*leave)(struct hbuf_pool *pool))
{
	hbuf_handle half = publish_pattern(pool, POOL_SIZE / 2, 0), stream[14];
	struct hbuf_pool *idle = dup_pool(pool, 0);
	uint64_t give_up = hbuf_after_ms(PATIENCE_MS);
	struct waiter large;
	void *buf;

	leave(idle);
	CHECK_EQ(0, hbuf_put(pool, half));
	for (size_t i = 0; i < ARRAY_SIZE(stream); i++)
		stream[i] = publish_pattern(pool, KiB(512), 0);
	start_waiter(&large, pool, POOL_SIZE / 4 * 3);

	for (size_t i = 0; !large.job.done; i = (i + 1) % ARRAY_SIZE(stream)) {
		CHECK(hbuf_after_ms(0) < give_up);
		if (stream[i])
			CHECK_EQ(0, hbuf_put(pool, stream[i]));
		stream[i] = 0;
		if (!hbuf_alloc(pool, KiB(512), &buf))
			CHECK_EQ(0, hbuf_publish(pool, buf, 0, &stream[i]));
	}
	CHECK_EQ(0, job_finish(&large.job));
	for (size_t i = 0; i < ARRAY_SIZE(stream); i++)
		CHECK(!stream[i] || !hbuf_put(pool, stream[i]));
	hbuf_pool_close(idle);
}

static void leave_cached(struct hbuf_pool *pool)
{
	CHECK_EQ(0, hbuf_free(pool, alloc_buf(pool, KiB(64))));
}

TEST_F(waiters, nor_one_that_flows_around_a_cached_buffer)
{
	outlast_a_stream_around(OPEN_POOL(.size = POOL_SIZE), leave_cached);
}

static void leave_in_history(struct hbuf_pool *pool)
{
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, BROADCAST(.history = 1));

	send_tagged(pool, tx, KiB(256), 0);
	hbuf_chan_close(tx);
}

TEST_F(waiters, nor_one_that_flows_around_a_message_in_history)
{
	outlast_a_stream_around(OPEN_POOL(.size = POOL_SIZE), leave_in_history);
}

TEST_F(waiters, no_one_is_held_back_where_that_could_not_help)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE), *other = dup_pool(pool, 0);
	void *record = alloc_buf(other, 64);
	struct waiter whole;

	start_waiter(&whole, pool, POOL_SIZE);
	for (int i = 0; i < 200; i++) {
		ASSERT_EQ(0, hbuf_free(other, alloc_buf(other, 64)));
		usleep(500);
	}
	ASSERT_EQ(0, hbuf_free(other, record));
	EXPECT_EQ(0, job_finish(&whole.job));
	hbuf_pool_close(other);
}

/* The one who has overtaken is all that stands in the waiter's way, and needs more to finish. */
TEST_F(waiters, one_who_is_held_back_for_a_waiter_is_let_through_again)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE), *stage = dup_pool(pool, 0);
	void *old = alloc_buf(stage, FRAME), *input, *output;
	struct waiter whole;

	start_waiter(&whole, pool, POOL_SIZE);
	input = alloc_buf(stage, FRAME);
	ASSERT_EQ(0, hbuf_free(stage, old));
	AWAIT(hbuf_alloc(stage, FRAME, &output) || hbuf_free(stage, output));

	output = await_buf(stage, FRAME);
	ASSERT_EQ(0, hbuf_free(stage, input));
	ASSERT_EQ(0, hbuf_free(stage, output));
	EXPECT_EQ(0, job_finish(&whole.job));
	hbuf_pool_close(stage);
}

TEST_F(waiters, a_large_request_over_the_quota_does_not_block_a_small_one)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE, .quota = MiB(4));
	void *frame = alloc_buf(pool, FRAME), *rest = alloc_buf(pool, MiB(1));
	struct waiter large, small;

	start_waiter(&large, pool, FRAME);
	start_waiter(&small, pool, 64);
	ASSERT_EQ(0, hbuf_free(pool, rest));
	AWAIT(small.job.done);
	EXPECT_EQ(0, job_finish(&small.job));
	ASSERT_EQ(0, hbuf_free(pool, frame));
	EXPECT_EQ(0, job_finish(&large.job));
}

TEST_HARNESS_MAIN
