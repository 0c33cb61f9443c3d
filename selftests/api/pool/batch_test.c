// SPDX-License-Identifier: MIT
/*
 * Mixed operations through hbuf_batch_run().
 *
 * Again: fast
 */
#include "kselftest_harness.h"
#include "helpers/backends.h"

#define NO_SUCH_HANDLE 12345

BACKEND_FIXTURE(batch);

static struct hbuf_batch *new_batch(struct hbuf_pool *pool, unsigned int capacity,
				    unsigned int flags)
{
	struct hbuf_batch *batch;

	CHECK_EQ(0, hbuf_batch_create(&batch, pool, capacity, flags));
	return batch;
}

TEST_F(batch, bad_creation_is_refused)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_batch *batch = NULL;

	EXPECT_EQ(-EINVAL, hbuf_batch_create(&batch, pool, 0, 0));
	EXPECT_EQ(-EMLINK, hbuf_batch_create(&batch, pool, HBUF_BATCH_MAX + 1, 0));
	EXPECT_EQ(-EINVAL, hbuf_batch_create(&batch, pool, 1, HBUF_BATCH_STOP << 1));
	EXPECT_EQ(NULL, batch);
	hbuf_batch_destroy(NULL);
}

TEST_F(batch, every_operation_runs_in_order)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(pool, "c", HBUF_RECV, NULL);
	struct hbuf_msg out = { .data = alloc_buf(pool, 64), .len = 50, .tag = 7 }, in[2];
	void *shown = alloc_buf(pool, 64), *buf = NULL, *data;
	hbuf_handle old = publish_pattern(pool, 90, 1), handle;
	struct hbuf_batch *batch = new_batch(pool, 7, 0);
	size_t len;

	/* The allocation has room only after the free. */
	ASSERT_EQ(0, hbuf_batch_free(batch, alloc_buf(pool, KiB(600))));
	ASSERT_EQ(1, hbuf_batch_alloc(batch, KiB(700), &buf));
	ASSERT_EQ(2, hbuf_batch_publish(batch, shown, 10, &handle));
	ASSERT_EQ(3, hbuf_batch_get(batch, old, &data, &len));
	ASSERT_EQ(4, hbuf_batch_put(batch, old));
	ASSERT_EQ(5, hbuf_batch_send(batch, tx, &out));
	ASSERT_EQ(6, hbuf_batch_recv(batch, rx, in, 2));
	EXPECT_EQ(NULL, buf);
	ASSERT_EQ(0, hbuf_batch_run(batch, HBUF_NOWAIT));

	for (int i = 0; i < 7; i++)
		CHECK_EQ(i == 6, hbuf_batch_result(batch, i));
	EXPECT_EQ(-EINVAL, hbuf_batch_result(batch, 7));
	EXPECT_EQ(KiB(700), hbuf_usable_size(pool, buf));
	EXPECT_TRUE(len == 90 && has_pattern(data, len, 1));
	ASSERT_EQ(0, hbuf_lookup(pool, handle, &data, &len));
	EXPECT_TRUE(data == shown && len == 10);
	EXPECT_EQ(out.handle, in[0].handle);
	EXPECT_TRUE(in[0].data == out.data && in[0].len == 50 && in[0].tag == 7);

	ASSERT_EQ(0, hbuf_batch_free(batch, buf));
	ASSERT_EQ(1, hbuf_batch_put(batch, handle));
	ASSERT_EQ(2, hbuf_batch_put(batch, old));
	ASSERT_EQ(3, hbuf_batch_put(batch, in[0].handle));
	EXPECT_EQ(0, hbuf_batch_run(batch, HBUF_NOWAIT));
	hbuf_batch_destroy(batch);
	hbuf_chan_close(tx);
	hbuf_chan_close(rx);
}

TEST_F(batch, each_operation_has_its_own_result)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_batch *batch = new_batch(pool, 4, 0);
	void *bufs[2] = {}, *data = NULL;

	EXPECT_EQ(0, hbuf_batch_run(batch, HBUF_NOWAIT));
	ASSERT_EQ(0, hbuf_batch_get(batch, NO_SUCH_HANDLE, &data, NULL));
	ASSERT_EQ(1, hbuf_batch_alloc(batch, MiB(1), &bufs[0]));
	ASSERT_EQ(2, hbuf_batch_alloc(batch, 1, &bufs[1]));
	EXPECT_EQ(-ESTALE, hbuf_batch_run(batch, HBUF_NOWAIT));
	EXPECT_EQ(-ESTALE, hbuf_batch_result(batch, 0));
	EXPECT_EQ(0, hbuf_batch_result(batch, 1));
	EXPECT_EQ(-ENOSPC, hbuf_batch_result(batch, 2));
	EXPECT_TRUE(!data && bufs[0] && !bufs[1]);

	/* A second run repeats nothing. */
	ASSERT_EQ(0, hbuf_free(pool, bufs[0]));
	EXPECT_EQ(0, hbuf_batch_run(batch, HBUF_NOWAIT));
	hbuf_batch_destroy(batch);
}

TEST_F(batch, stop_cancels_the_rest_and_returns_their_buffers)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_batch *batch = new_batch(pool, 40, HBUF_BATCH_STOP);
	void *bufs[40];

	for (int bad = 0; bad < 40; bad++) {
		for (int i = 0; i < 40; i++) {
			bufs[i] = i == bad ? NULL : alloc_buf(pool, 64);
			ASSERT_EQ(i, bufs[i] ? hbuf_batch_free(batch, bufs[i]) :
					       hbuf_batch_put(batch, NO_SUCH_HANDLE));
		}
		ASSERT_EQ(-ESTALE, hbuf_batch_run(batch, HBUF_NOWAIT));
		ASSERT_EQ(-ESTALE, hbuf_batch_result(batch, bad));
		for (int i = 0; i < 40; i++) {
			if (i == bad)
				continue;
			ASSERT_EQ(i < bad ? 0 : -ECANCELED, hbuf_batch_result(batch, i));
			ASSERT_EQ(i < bad ? -EALREADY : 0, hbuf_free(pool, bufs[i]));
		}
	}
	hbuf_batch_destroy(batch);
}

TEST_F(batch, private_buffer_is_the_batchs_until_it_comes_back)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL);
	struct hbuf_msg msg = { .data = alloc_buf(pool, 64), .len = 64 };
	struct hbuf_batch *batch = new_batch(pool, 3, 0);
	void *bufs[2] = { alloc_buf(pool, 64), alloc_buf(pool, KiB(512)) };
	hbuf_handle handle = 0;

	hbuf_chan_close(open_chan(pool, "c", HBUF_RECV, NULL));
	ASSERT_EQ(0, hbuf_batch_send(batch, tx, &msg));
	EXPECT_EQ(-EALREADY, hbuf_free(pool, msg.data));
	EXPECT_EQ(-EALREADY, hbuf_batch_free(batch, msg.data));
	EXPECT_EQ(-EPIPE, hbuf_batch_run(batch, HBUF_NOWAIT));
	EXPECT_EQ(0, msg.handle);

	ASSERT_EQ(0, hbuf_batch_send(batch, tx, &msg));
	ASSERT_EQ(1, hbuf_batch_publish(batch, bufs[0], 1, &handle));
	ASSERT_EQ(2, hbuf_batch_free(batch, bufs[1]));
	hbuf_batch_destroy(batch);
	EXPECT_EQ(0, handle);
	EXPECT_EQ(0, hbuf_free(pool, msg.data));
	EXPECT_EQ(0, hbuf_free(pool, bufs[0]));
	EXPECT_EQ(0, hbuf_free(pool, bufs[1]));
	hbuf_chan_close(tx);
}

TEST_F(batch, refused_operation_takes_no_place)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *copy = dup_pool(pool, 0);
	struct hbuf_chan *tx = open_chan(copy, "c", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(copy, "c", HBUF_RECV, NULL);
	struct hbuf_msg msg = { .data = alloc_buf(pool, 128), .len = 64 };
	struct hbuf_batch *batch = new_batch(pool, 1, 0);

	EXPECT_EQ(-EFAULT, hbuf_batch_free(batch, &msg));
	EXPECT_EQ(-EFAULT, hbuf_batch_free(batch, msg.data + 64));
	/* Another client's end. */
	EXPECT_EQ(-EBADF, hbuf_batch_send(batch, tx, &msg));
	EXPECT_EQ(-EBADF, hbuf_batch_recv(batch, rx, &msg, 1));

	ASSERT_EQ(0, hbuf_batch_free(batch, alloc_buf(pool, 64)));
	EXPECT_EQ(-EMLINK, hbuf_batch_free(batch, msg.data));
	EXPECT_EQ(0, hbuf_free(pool, msg.data));
	EXPECT_EQ(0, hbuf_batch_run(batch, HBUF_NOWAIT));
	hbuf_batch_destroy(batch);
	hbuf_chan_close(tx);
	hbuf_chan_close(rx);
	hbuf_pool_close(copy);
}

TEST_F(batch, largest_runs_whole)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(2));
	struct hbuf_batch *batch = new_batch(pool, HBUF_BATCH_MAX, 0);
	static void *bufs[HBUF_BATCH_MAX];

	for (int i = 0; i < HBUF_BATCH_MAX; i++)
		CHECK_EQ(i, hbuf_batch_alloc(batch, 1 + i % 500, &bufs[i]));
	ASSERT_EQ(0, hbuf_batch_run(batch, HBUF_NOWAIT));
	EXPECT_EQ(HBUF_BATCH_MAX, pool_stats(pool).own_buffers);

	for (int i = 0; i < HBUF_BATCH_MAX; i++)
		fill_pattern(bufs[i], 1 + i % 500, i);
	for (int i = 0; i < HBUF_BATCH_MAX; i++) {
		ASSERT_TRUE(has_pattern(bufs[i], 1 + i % 500, i));
		ASSERT_EQ(i, hbuf_batch_free(batch, bufs[i]));
	}
	EXPECT_EQ(0, hbuf_batch_run(batch, HBUF_NOWAIT));
	hbuf_batch_destroy(batch);
}

static int run_to_the_end(void *batch)
{
	return hbuf_batch_run(batch, HBUF_FOREVER);
}

TEST_F(batch, one_deadline_covers_every_wait)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(pool, "c", HBUF_RECV, NULL);
	struct hbuf_batch *batch = new_batch(pool, 2, 0);
	void *all = alloc_buf(pool, MiB(1)), *buf;
	struct hbuf_msg msg;
	struct job job;

	ASSERT_EQ(0, hbuf_batch_alloc(batch, 64, &buf));
	ASSERT_EQ(1, hbuf_batch_recv(batch, rx, &msg, 1));
	EXPECT_EQ(-ETIMEDOUT, hbuf_batch_run(batch, hbuf_after_ms(10)));
	EXPECT_EQ(-ETIMEDOUT, hbuf_batch_result(batch, 1));

	ASSERT_EQ(0, hbuf_batch_alloc(batch, 64, &buf));
	ASSERT_EQ(1, hbuf_batch_recv(batch, rx, &msg, 1));
	job_start_blocked(&job, run_to_the_end, batch);
	ASSERT_EQ(0, hbuf_free(pool, all));
	job_wait_blocked(&job);
	hbuf_chan_close(tx);
	ASSERT_EQ(0, job_finish(&job));
	EXPECT_EQ(0, hbuf_batch_result(batch, 1));
	EXPECT_EQ(0, hbuf_free(pool, buf));
	hbuf_batch_destroy(batch);
	hbuf_chan_close(rx);
}

TEST_F(batch, read_only_client_can_get_and_put_but_not_allocate)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *reader = dup_pool(pool, HBUF_RDONLY);
	hbuf_handle handle = publish_pattern(pool, 64, 1);
	struct hbuf_batch *batch = new_batch(reader, 2, 0);
	void *data;

	ASSERT_EQ(0, hbuf_batch_get(batch, handle, &data, NULL));
	ASSERT_EQ(1, hbuf_batch_put(batch, handle));
	ASSERT_EQ(0, hbuf_batch_run(batch, HBUF_NOWAIT));
	EXPECT_TRUE(has_pattern(data, 64, 1));

	ASSERT_EQ(0, hbuf_batch_alloc(batch, 64, &data));
	EXPECT_EQ(-EROFS, hbuf_batch_run(batch, HBUF_NOWAIT));
	hbuf_batch_destroy(batch);
	hbuf_pool_close(reader);
	EXPECT_EQ(0, hbuf_put(pool, handle));
}

TEST_HARNESS_MAIN
