// SPDX-License-Identifier: MIT
/*
 * Closing a client: at once, only if it is unused, or when its last use ends.
 *
 * Again: fast
 */
#include "kselftest_harness.h"
#include "helpers/backends.h"

BACKEND_FIXTURE(pool);

TEST_F(pool, close_gives_everything_back)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(2));
	struct hbuf_pool *copy = dup_pool(pool, 0);
	hbuf_handle handle = publish_pattern(copy, 100, 1);

	for (size_t size = 1; size < KiB(256); size *= 3)
		alloc_buf(copy, size);
	ASSERT_EQ(0, hbuf_free(copy, alloc_buf(copy, 500)));
	ASSERT_EQ(0, hbuf_get(copy, handle, NULL, NULL));

	EXPECT_EQ(0, hbuf_pool_close_mode(copy, HBUF_CLOSE_FORCE));
	EXPECT_EQ(-ESTALE, hbuf_lookup(pool, handle, NULL, NULL));
	EXPECT_EQ(0, pool_stats(pool).cached);
	hbuf_pool_close(NULL);
}

static int wait_for_event(void *client)
{
	struct hbuf_event event;

	return hbuf_events(client, &event, 1, HBUF_FOREVER);
}

static int wait_for_space(void *client)
{
	void *buf;

	return hbuf_alloc_wait(client, MiB(1), &buf, HBUF_FOREVER);
}

TEST_F(pool, close_ends_the_waits_of_other_threads)
{
	struct hbuf_pool *copy = dup_pool(OPEN_POOL(.size = MiB(1)), 0);
	struct job event, space;

	alloc_buf(copy, 1);
	job_start_blocked(&event, wait_for_event, copy);
	job_start_blocked(&space, wait_for_space, copy);
	hbuf_pool_close(copy);
	EXPECT_EQ(-EBADF, job_finish(&event));
	EXPECT_EQ(-EBADF, job_finish(&space));
}

TEST_F(pool, a_waiting_allocation_is_a_use)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *copy = dup_pool(pool, 0);
	void *buf = alloc_buf(pool, 1);
	struct job space;

	job_start_blocked(&space, wait_for_space, copy);
	EXPECT_EQ(-EBUSY, hbuf_pool_close_mode(copy, HBUF_CLOSE_REFUSE));
	EXPECT_EQ(0, hbuf_pool_close_mode(copy, HBUF_CLOSE_DEFER));
	EXPECT_EQ(0, hbuf_free(pool, buf));
	EXPECT_EQ(0, job_finish(&space));
	EXPECT_EQ(MiB(1), pool_stats(pool).used);
	hbuf_pool_close(copy);
}

TEST_F(pool, what_outlives_a_close_fails_and_can_be_closed)
{
	struct hbuf_pool *copy = dup_pool(OPEN_POOL(.size = MiB(1)), 0);
	struct hbuf_chan *tx = open_chan(copy, "c", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(copy, "c", HBUF_RECV, NULL);
	void *buf = alloc_buf(copy, 64);
	struct hbuf_chan_stats stats;
	struct hbuf_msg msg = {};
	struct hbuf_batch *batch;

	ASSERT_EQ(0, hbuf_batch_create(&batch, copy, 2, 0));
	ASSERT_EQ(0, hbuf_batch_free(batch, alloc_buf(copy, 64)));
	hbuf_pool_close(copy);
	check_empty(self->pool);

	EXPECT_EQ(-EBADF, hbuf_send(tx, buf, 1, 0, HBUF_NOWAIT));
	EXPECT_EQ(-EBADF, hbuf_flush(tx, HBUF_NOWAIT));
	EXPECT_EQ(-EBADF, hbuf_recv(rx, &msg, HBUF_FOREVER));
	EXPECT_EQ(-EBADF, hbuf_recv_next(rx, &msg, 1, HBUF_FOREVER));
	EXPECT_EQ(-EBADF, hbuf_chan_stat(rx, &stats));
	EXPECT_EQ(-EBADF, hbuf_batch_free(batch, buf));
	EXPECT_EQ(-EBADF, hbuf_batch_run(batch, HBUF_NOWAIT));
	hbuf_chan_close(tx);
	hbuf_batch_destroy(batch);
	hbuf_chan_close(rx);
}

enum use {
	USE_SMALL,
	USE_LARGE,
	USE_REFERENCE,
	USE_END,
	USE_BATCH,
	NR_USES
};

/* One of each thing that keeps a client in use. */
struct uses {
	struct hbuf_pool *client;
	void *small, *large;
	hbuf_handle handle;
	struct hbuf_chan *chan;
	struct hbuf_batch *batch;
};

static struct uses use_new_client(struct hbuf_pool *pool)
{
	struct uses uses = { .client = dup_pool(pool, 0) };

	uses.small = alloc_buf(uses.client, 64);
	uses.large = alloc_buf(uses.client, KiB(512));
	uses.handle = publish_pattern(uses.client, 64, 1);
	uses.chan = open_chan(uses.client, "c", HBUF_RECV, NULL);
	CHECK_EQ(0, hbuf_batch_create(&uses.batch, uses.client, 1, 0));
	return uses;
}

static void end_use(struct uses *uses, enum use use)
{
	if (use == USE_SMALL)
		CHECK_EQ(0, hbuf_free(uses->client, uses->small));
	else if (use == USE_LARGE)
		CHECK_EQ(0, hbuf_free(uses->client, uses->large));
	else if (use == USE_REFERENCE)
		CHECK_EQ(0, hbuf_put(uses->client, uses->handle));
	else if (use == USE_END)
		hbuf_chan_close(uses->chan);
	else
		hbuf_batch_destroy(uses->batch);
}

TEST_F(pool, close_is_refused_until_the_last_use_ends)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(2));

	for (int first = 0; first < NR_USES; first++) {
		struct uses uses = use_new_client(pool);

		for (int i = 0; i < NR_USES; i++) {
			ASSERT_EQ(-EBUSY, hbuf_pool_close_mode(uses.client, HBUF_CLOSE_REFUSE));
			end_use(&uses, (first + i) % NR_USES);
		}
		ASSERT_EQ(0, hbuf_pool_close_mode(uses.client, HBUF_CLOSE_REFUSE));
		check_empty(pool);
	}
}

TEST_F(pool, deferred_close_happens_when_the_last_use_ends)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(2));

	ASSERT_EQ(0, hbuf_pool_close_mode(dup_pool(pool, 0), HBUF_CLOSE_DEFER));
	ASSERT_EQ(1, pool_stats(pool).clients);

	for (int first = 0; first < NR_USES; first++) {
		struct uses uses = use_new_client(pool);

		ASSERT_EQ(0, hbuf_pool_close_mode(uses.client, HBUF_CLOSE_DEFER));
		for (int i = 0; i < NR_USES; i++) {
			ASSERT_EQ(2, pool_stats(pool).clients);
			end_use(&uses, (first + i) % NR_USES);
		}
		check_empty(pool);
	}
}

TEST_HARNESS_MAIN
