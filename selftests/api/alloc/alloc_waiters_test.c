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
	EXPECT_FALSE(source.job.done);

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
