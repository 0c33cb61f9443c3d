// SPDX-License-Identifier: MIT
/* When memory is short: quotas, waiting, taking caches back and the space event. */
#include <signal.h>

#include "kselftest_harness.h"
#include "helpers/backends.h"

BACKEND_FIXTURE(shortage);

struct waiter {
	struct job job;
	struct hbuf_pool *pool;
	size_t size;
	void *buf;
};

static int wait_for_buffer(void *arg)
{
	struct waiter *waiter = arg;

	return hbuf_alloc_wait(waiter->pool, waiter->size, &waiter->buf, HBUF_FOREVER);
}

static void start_waiter(struct waiter *waiter, struct hbuf_pool *pool, size_t size)
{
	*waiter = (struct waiter){ .pool = pool, .size = size };
	job_start_blocked(&waiter->job, wait_for_buffer, waiter);
}

static void *finish_waiter(struct waiter *waiter)
{
	CHECK_EQ(0, job_finish(&waiter->job));
	return waiter->buf;
}

TEST_F(shortage, quota_is_exact_and_per_client)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1), .quota = KiB(64));
	void *buf;

	for (size_t size = 64; size <= KiB(64); size *= 4) {
		struct hbuf_pool *copy = dup_pool(pool, 0);

		/* What a cache holds must not use the quota up. */
		ASSERT_EQ(0, hbuf_free(copy, alloc_buf(copy, 700)));
		for (size_t used = 0; used < KiB(64); used += size)
			alloc_buf(copy, size);
		EXPECT_EQ(-EDQUOT, hbuf_alloc(copy, 1, &buf));
		EXPECT_EQ(KiB(64), pool_stats(copy).own_used);
		EXPECT_EQ(0, hbuf_free(pool, alloc_buf(pool, KiB(64))));
		hbuf_pool_close(copy);
	}
}

TEST_F(shortage, client_can_lower_its_quota_but_not_raise_it)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1), .quota = KiB(64));
	void *held = alloc_buf(pool, 256), *buf;

	EXPECT_EQ(-EDQUOT, hbuf_pool_set_quota(pool, KiB(64) + 1));
	EXPECT_EQ(KiB(64), pool_stats(pool).own_quota);

	ASSERT_EQ(0, hbuf_free(pool, alloc_buf(pool, 256)));
	ASSERT_EQ(0, hbuf_pool_set_quota(pool, 128));
	EXPECT_EQ(128, pool_stats(pool).own_quota);
	EXPECT_EQ(-EDQUOT, hbuf_alloc(pool, 256, &buf));
	ASSERT_EQ(0, hbuf_free(pool, held));
	EXPECT_EQ(-EDQUOT, hbuf_alloc(pool, 256, &buf));
	EXPECT_EQ(-EDQUOT, hbuf_alloc_wait(pool, 256, &buf, HBUF_FOREVER));

	ASSERT_EQ(0, hbuf_pool_set_quota(pool, 0));
	EXPECT_EQ(KiB(64), pool_stats(pool).own_quota);
	EXPECT_EQ(0, hbuf_free(pool, alloc_buf(pool, KiB(64))));
}

TEST_F(shortage, sent_buffer_stays_on_its_senders_quota)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1), .quota = KiB(64));
	struct hbuf_pool *peer = dup_pool(pool, 0);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(peer, "c", HBUF_RECV, NULL);
	struct waiter waiter;
	struct hbuf_msg msg;
	void *buf;

	ASSERT_EQ(0, hbuf_send(tx, alloc_buf(pool, KiB(64)), 1, 0, HBUF_NOWAIT));
	EXPECT_EQ(-EDQUOT, hbuf_alloc(pool, 1, &buf));
	ASSERT_EQ(1, hbuf_recv(rx, &msg, HBUF_NOWAIT));
	EXPECT_EQ(-EDQUOT, hbuf_alloc(pool, 1, &buf));
	EXPECT_EQ(KiB(64), pool_stats(pool).own_used);
	EXPECT_EQ(0, pool_stats(peer).own_used);

	/* One who waits for its own quota holds no one else up. */
	start_waiter(&waiter, pool, KiB(64));
	alloc_buf(peer, KiB(64));
	ASSERT_EQ(0, hbuf_put(peer, msg.handle));
	EXPECT_EQ(0, hbuf_free(pool, finish_waiter(&waiter)));
	hbuf_chan_close(tx);
	hbuf_chan_close(rx);
	hbuf_pool_close(peer);
}

TEST_F(shortage, wait_ends_at_its_deadline)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = KiB(64));
	void *all = alloc_buf(pool, KiB(64)), *buf = NULL;
	uint64_t deadline = hbuf_after_ms(20);

	EXPECT_EQ(-ETIMEDOUT, hbuf_alloc_wait(pool, 1, &buf, deadline));
	EXPECT_GE(hbuf_after_ms(0), deadline);
	EXPECT_EQ(NULL, buf);
	ASSERT_EQ(0, hbuf_free(pool, all));
	ASSERT_EQ(0, hbuf_alloc_wait(pool, 1, &buf, deadline));
	EXPECT_EQ(0, hbuf_free(pool, buf));
}

TEST_F(shortage, waiters_are_served_in_order)
{
	const size_t page = getpagesize();
	struct hbuf_pool *pool = OPEN_POOL(.size = page);
	void *buf = alloc_buf(pool, page);
	struct waiter waiters[5];

	for (size_t i = 0; i < ARRAY_SIZE(waiters); i++)
		start_waiter(&waiters[i], pool, page);
	for (size_t i = 0; i < ARRAY_SIZE(waiters); i++) {
		ASSERT_EQ(0, hbuf_free(pool, buf));
		ASSERT_EQ(-ENOSPC, hbuf_alloc(pool, page, &buf));
		buf = finish_waiter(&waiters[i]);
	}
	EXPECT_EQ(0, hbuf_free(pool, buf));
}

static void on_signal(int signal)
{
}

TEST_F(shortage, interrupted_waiter_lets_the_next_one_in)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct sigaction action = { .sa_handler = on_signal };
	void *held = alloc_buf(pool, MiB(1));
	struct waiter large, small;

	ASSERT_EQ(0, sigaction(SIGUSR1, &action, NULL));
	start_waiter(&large, pool, MiB(1));
	start_waiter(&small, pool, 64);
	ASSERT_EQ(0, pthread_kill(large.job.thread, SIGUSR1));
	EXPECT_EQ(-EINTR, job_finish(&large.job));
	ASSERT_EQ(0, hbuf_free(pool, held));
	EXPECT_EQ(0, hbuf_free(pool, finish_waiter(&small)));
}

TEST_F(shortage, death_wakes_a_waiter)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_pool *hog = dup_pool(pool, 0);
	struct waiter waiter;

	alloc_buf(hog, MiB(1));
	start_waiter(&waiter, pool, KiB(8));
	hbuf_pool_close(hog);
	EXPECT_EQ(0, hbuf_free(pool, finish_waiter(&waiter)));
}

static void fill_cache(struct hbuf_pool *pool)
{
	for (size_t size = 64; size <= KiB(16); size *= 2)
		CHECK_EQ(0, hbuf_free(pool, alloc_buf(pool, size)));
}

TEST_F(shortage, idle_clients_cache_is_taken_back)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(4));
	struct hbuf_pool *idle = dup_pool(pool, 0);
	void *all, *buf;

	fill_cache(idle);
	ASSERT_GT(pool_stats(pool).cached, 0);
	all = alloc_buf(pool, MiB(4));
	for (size_t size = 64; size <= KiB(16); size *= 2)
		CHECK_EQ(-ENOSPC, hbuf_alloc(idle, size, &buf));
	ASSERT_EQ(0, hbuf_free(pool, all));
	fill_cache(idle);
	hbuf_pool_close(idle);
}

static pthread_barrier_t barrier;

static int cache_then_idle(void *pool)
{
	void *buf;

	fill_cache(pool);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return hbuf_alloc(pool, 64, &buf);
}

TEST_F(shortage, idle_threads_cache_is_taken_back)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(4));
	struct job job;
	void *all;

	ASSERT_EQ(0, pthread_barrier_init(&barrier, NULL, 2));
	job_start(&job, cache_then_idle, pool);
	pthread_barrier_wait(&barrier);
	EXPECT_GT(pool_stats(pool).cached, 0);
	all = alloc_buf(pool, MiB(4));
	pthread_barrier_wait(&barrier);
	EXPECT_EQ(-ENOSPC, job_finish(&job));
	EXPECT_EQ(0, hbuf_free(pool, all));
}

TEST_F(shortage, caches_are_taken_back_before_the_pool_grows)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(2), .max_size = MiB(4));
	struct hbuf_pool *idle = dup_pool(pool, 0);

	fill_cache(idle);
	ASSERT_EQ(0, hbuf_free(pool, alloc_buf(pool, MiB(2))));
	EXPECT_EQ(MiB(2), pool_stats(pool).committed);
	hbuf_pool_close(idle);
}

static int alloc_or_notify(struct hbuf_pool *pool, size_t size, void **buf)
{
	struct hbuf_alloc_params params = { .flags = HBUF_ALLOC_NOTIFY };

	return hbuf_alloc_with(pool, size, buf, &params);
}

static int wait_for_space(void *pool)
{
	struct hbuf_event events[2];

	CHECK_EQ(1, hbuf_events(pool, events, 2, HBUF_FOREVER));
	return events[0].type;
}

TEST_F(shortage, space_event_comes_once_and_only_on_request)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_pool *hog = dup_pool(pool, 0);
	void *held = alloc_buf(hog, 64), *buf;
	struct hbuf_event event;
	struct job job;

	ASSERT_EQ(-ENOSPC, hbuf_alloc(pool, MiB(1), &buf));
	ASSERT_EQ(0, hbuf_free(hog, held));
	EXPECT_EQ(-EAGAIN, hbuf_events(pool, &event, 1, HBUF_NOWAIT));

	held = alloc_buf(hog, 64);
	ASSERT_EQ(-ENOSPC, alloc_or_notify(pool, MiB(1), &buf));
	EXPECT_EQ(-ETIMEDOUT, hbuf_events(pool, &event, 1, hbuf_after_ms(20)));
	job_start_blocked(&job, wait_for_space, pool);
	ASSERT_EQ(0, hbuf_free(hog, held));
	EXPECT_EQ(HBUF_EVENT_SPACE, job_finish(&job));
	EXPECT_EQ(-EAGAIN, hbuf_events(hog, &event, 1, HBUF_NOWAIT));

	ASSERT_EQ(0, alloc_or_notify(pool, MiB(1), &buf));
	ASSERT_EQ(0, hbuf_free(pool, buf));
	EXPECT_EQ(-EAGAIN, hbuf_events(pool, &event, 1, HBUF_NOWAIT));
	hbuf_pool_close(hog);
}

TEST_F(shortage, space_event_follows_a_used_up_quota)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1), .quota = 256);
	void *held = alloc_buf(pool, 256), *buf;
	struct hbuf_event event;

	ASSERT_EQ(-EDQUOT, alloc_or_notify(pool, 256, &buf));
	EXPECT_EQ(-EAGAIN, hbuf_events(pool, &event, 1, HBUF_NOWAIT));
	ASSERT_EQ(0, hbuf_free(pool, held));
	ASSERT_EQ(1, hbuf_events(pool, &event, 1, HBUF_NOWAIT));
	EXPECT_EQ(HBUF_EVENT_SPACE, event.type);
	EXPECT_EQ(0, event.handle);
}

TEST_HARNESS_MAIN
