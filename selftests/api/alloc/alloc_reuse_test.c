// SPDX-License-Identifier: MIT
/* Buffers that wait for reuse outside a thread's stacks: in the depot, and in a sender's bin. */
#include "kselftest_harness.h"
#include "helpers/procs.h"

#define POOL_SIZE MiB(16)
#define SIZE KiB(4)
/* Several stacks' worth, and within the depot's share of the pool. */
#define COUNT 400

BACKEND_FIXTURE(reuse);

struct heap {
	struct hbuf_pool *pool;
	void *bufs[COUNT];
};

static int alloc_all(void *arg)
{
	struct heap *heap = arg;

	for (int i = 0; i < COUNT; i++) {
		heap->bufs[i] = alloc_buf(heap->pool, SIZE);
		fill_pattern(heap->bufs[i], 64, i);
	}
	return 0;
}

static int free_all(void *arg)
{
	struct heap *heap = arg;

	for (int i = 0; i < COUNT; i++) {
		CHECK(has_pattern(heap->bufs[i], 64, i));
		CHECK_EQ(0, hbuf_free(heap->pool, heap->bufs[i]));
	}
	return 0;
}

static void free_in_another_thread(struct heap *heap)
{
	struct job job;

	job_start(&job, free_all, heap);
	CHECK_EQ(0, job_finish(&job));
}

TEST_F(reuse, the_depot_outlasts_a_thread_and_yields_to_a_shortage)
{
	struct heap heap = { .pool = OPEN_POOL(.size = POOL_SIZE) };
	struct hbuf_pool *other = dup_pool(heap.pool, 0);

	alloc_all(&heap);
	free_in_another_thread(&heap);
	EXPECT_LT(COUNT / 2 * SIZE, pool_stats(other).cached);
	EXPECT_EQ(0, pool_stats(other).used);
	EXPECT_EQ(-EALREADY, hbuf_free(heap.pool, heap.bufs[0]));

	for (int round = 0; round < 3; round++) {
		void *whole = alloc_buf(other, POOL_SIZE), *buf;

		/* What the kernel took back must not come out of the depot too. */
		EXPECT_EQ(-ENOSPC, hbuf_alloc(heap.pool, SIZE, &buf));
		ASSERT_EQ(0, hbuf_free(other, whole));
		alloc_all(&heap);
		EXPECT_EQ(COUNT * SIZE, pool_stats(other).used);
		free_in_another_thread(&heap);
	}
	hbuf_pool_close(other);
}

TEST_F(reuse, a_child_does_not_draw_on_its_parents_depot)
{
	struct heap heap = { .pool = OPEN_POOL(.size = POOL_SIZE) };
	pid_t child;

	alloc_all(&heap);
	free_all(&heap);
	child = IN_CHILD({
		alloc_all(&heap);
		CHECK_EQ(COUNT * SIZE, pool_stats(heap.pool).own_used);
		free_all(&heap);
	});
	EXPECT_EQ(0, reap(child));
	alloc_all(&heap);
	EXPECT_EQ(COUNT * SIZE, pool_stats(heap.pool).own_used);
	free_all(&heap);
}

TEST_F(reuse, a_child_has_its_parents_buffers_only_in_a_copy_of_the_pool)
{
	ssize_t expected = variant->flags & HBUF_EMBEDDED ? 64 : -EFAULT;
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(2));
	static void *bufs[MiB(2) / 64];
	pid_t child;

	for (size_t i = 0; i < ARRAY_SIZE(bufs); i++)
		bufs[i] = alloc_buf(pool, 64);
	child = IN_CHILD({
		for (size_t i = 0; i < ARRAY_SIZE(bufs); i++)
			CHECK_EQ(expected, hbuf_usable_size(pool, bufs[i]));
	});
	EXPECT_EQ(0, reap(child));
	for (size_t i = 0; i < ARRAY_SIZE(bufs); i++)
		ASSERT_EQ(0, hbuf_free(pool, bufs[i]));
}

TEST_F(reuse, released_messages_wait_for_their_sender_and_yield_to_a_shortage)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE), *other = dup_pool(pool, 0);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(other, "c", HBUF_RECV, NULL);
	struct hbuf_msg msg;
	uint64_t cached;
	void *buf;

	for (int i = 0; i < COUNT; i++) {
		buf = alloc_buf(pool, SIZE);
		ASSERT_EQ(0, hbuf_send(tx, buf, SIZE, i, HBUF_NOWAIT));
		ASSERT_EQ(1, hbuf_recv(rx, &msg, HBUF_NOWAIT));
		cached = pool_stats(other).cached;
		ASSERT_EQ(0, hbuf_put(other, msg.handle));
		ASSERT_EQ(0, pool_stats(other).used);
	}
	EXPECT_EQ(cached + SIZE, pool_stats(other).cached);
	EXPECT_EQ(-EALREADY, hbuf_free(pool, buf));

	msg.data = alloc_buf(other, POOL_SIZE);
	EXPECT_EQ(-ENOSPC, hbuf_alloc(pool, SIZE, &buf));
	EXPECT_EQ(0, hbuf_free(other, msg.data));
	hbuf_chan_close(tx);
	hbuf_chan_close(rx);
	hbuf_pool_close(other);
}

TEST_F(reuse, so_do_those_of_a_sender_that_alternates_sizes)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE), *other = dup_pool(pool, 0);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(other, "c", HBUF_RECV, NULL);

	for (int i = 0; i < 300; i++) {
		size_t size = 64 << i % 3;
		struct hbuf_msg msg;
		uint64_t cached;

		ASSERT_EQ(0, hbuf_send(tx, alloc_buf(pool, size), size, i, HBUF_NOWAIT));
		ASSERT_EQ(1, hbuf_recv(rx, &msg, HBUF_NOWAIT));
		cached = pool_stats(other).cached;
		ASSERT_EQ(0, hbuf_put(other, msg.handle));
		/* Once the refills have grown. */
		if (i >= 294)
			EXPECT_EQ(cached + size, pool_stats(other).cached);
	}
	hbuf_chan_close(tx);
	hbuf_chan_close(rx);
	hbuf_pool_close(other);
}

TEST_F(reuse, nothing_is_reused_above_a_lowered_quota)
{
	struct heap heap = { .pool = OPEN_POOL(.size = POOL_SIZE) };
	void *buf;

	alloc_all(&heap);
	ASSERT_EQ(0, hbuf_pool_set_quota(heap.pool, SIZE));
	/* For longer than a reclaim alone keeps a cache revoked. */
	usleep(50000);
	for (int i = 0; i < COUNT; i++) {
		ASSERT_EQ(0, hbuf_free(heap.pool, heap.bufs[i]));
		if (i % 10 == 5)
			ASSERT_EQ(-EDQUOT, hbuf_alloc(heap.pool, SIZE, &buf));
	}
	EXPECT_EQ(0, hbuf_free(heap.pool, alloc_buf(heap.pool, SIZE)));
}

TEST_HARNESS_MAIN
