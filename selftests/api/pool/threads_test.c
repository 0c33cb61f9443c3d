// SPDX-License-Identifier: MIT
/* Many threads on one client, and on one pool. Also runs under TSan. */
#include <sched.h>

#include "kselftest_harness.h"
#include "helpers/procs.h"

#define THREADS 4

BACKEND_FIXTURE(threads);

struct worker {
	struct job job;
	struct hbuf_pool *pool;
	uint64_t state;
	int nr;
};

static struct worker workers[THREADS];
static atomic_bool stop;

static void start_workers(struct hbuf_pool *pool, int (*run)(void *worker))
{
	uint64_t state = random_seed();

	for (int i = 0; i < THREADS; i++) {
		workers[i] = (struct worker){ .pool = pool, .state = random_next(&state), .nr = i };
		job_start(&workers[i].job, run, &workers[i]);
	}
}

/* Returns the sum of their results. */
static int finish_workers(void)
{
	int sum = 0;

	for (int i = 0; i < THREADS; i++)
		sum += job_finish(&workers[i].job);
	return sum;
}

#define CHURN_POOL KiB(256)
#define CHURN_STEPS shortened(in_guest() ? 5000 : 20000)

/*
 * Which grains are in a buffer now. Relaxed, so that it adds no ordering of its own
 * that would hide a race on a buffer's contents from TSan.
 */
static atomic_bool taken[CHURN_POOL / 64];
static void *_Atomic shelf[48];
static void *pool_base;

static void mark(struct hbuf_pool *pool, void *buf, bool in_use)
{
	ssize_t size = hbuf_usable_size(pool, buf);
	atomic_bool *grain = &taken[(buf - pool_base) / 64];

	CHECK(size > 0);
	for (ssize_t at = 0; at < size; at += 64)
		CHECK(atomic_exchange_explicit(grain++, in_use, memory_order_relaxed) != in_use);
}

static void check_and_free(struct hbuf_pool *pool, void *buf)
{
	if (!buf)
		return;
	CHECK(has_pattern(buf + 8, 56, *(uint64_t *)buf));
	mark(pool, buf, false);
	CHECK_EQ(0, hbuf_free(pool, buf));
}

/* Swaps new buffers for those that any thread left. Returns how many it got. */
static int churn(void *arg)
{
	struct worker *w = arg;
	int count = 0;

	for (int i = 0, steps = CHURN_STEPS; i < steps; i++) {
		size_t size = (size_t)64 << random_below(&w->state, i % 16 ? 4 : 11);
		void *buf = NULL;
		int ret = hbuf_alloc(w->pool, size, &buf);

		if (ret) {
			CHECK_EQ(-ENOSPC, ret);
		} else {
			mark(w->pool, buf, true);
			*(uint64_t *)buf = w->state;
			fill_pattern(buf + 8, 56, w->state);
			count++;
		}
		buf = atomic_exchange(&shelf[random_below(&w->state, ARRAY_SIZE(shelf))], buf);
		check_and_free(w->pool, buf);
	}
	return count;
}

/* Caches stay off for a while after they are taken back, so wait for one to fill first. */
static int reclaim(void *pool)
{
	while (!stop) {
		if (pool_stats(pool).cached)
			CHECK(hbuf_pool_largest(pool) >= 0);
		sched_yield();
	}
	return 0;
}

TEST_F(threads, no_buffer_is_given_out_twice_under_reclaim)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = CHURN_POOL), *rival = dup_pool(pool, 0);
	struct hbuf_segment segment;
	struct job reclaimer;

	ASSERT_EQ(1, hbuf_pool_segments(pool, &segment, 1));
	pool_base = segment.addr;
	job_start(&reclaimer, reclaim, rival);
	start_workers(pool, churn);
	EXPECT_GT(finish_workers(), CHURN_STEPS);
	stop = true;
	job_finish(&reclaimer);

	for (size_t i = 0; i < ARRAY_SIZE(shelf); i++)
		check_and_free(pool, shelf[i]);
	hbuf_pool_close(rival);
}

#define SPIN_BUFS 8

static atomic_int reclaims;

/* Unlike a free into a cache, this fails if the books do not give us each buffer, once. */
static void publish_and_put(struct hbuf_pool *pool, void **bufs)
{
	hbuf_handle handles[SPIN_BUFS];

	for (int i = 0; i < SPIN_BUFS; i++)
		CHECK_EQ(0, hbuf_publish(pool, bufs[i], 0, &handles[i]));
	for (int i = 0; i < SPIN_BUFS; i++)
		CHECK_EQ(0, hbuf_put(pool, handles[i]));
}

/* Does little but pop and push, so that a reclaim meets it halfway through one. */
static int spin_on_cache(void *arg)
{
	struct worker *w = arg;
	void *bufs[SPIN_BUFS];
	int seen = 0;

	while (!stop) {
		for (int i = 0; i < SPIN_BUFS; i++)
			CHECK_EQ(0, hbuf_alloc(w->pool, 64, &bufs[i]));
		if (seen != reclaims) {
			seen = reclaims;
			publish_and_put(w->pool, bufs);
			continue;
		}
		for (int i = 0; i < SPIN_BUFS; i++)
			CHECK_EQ(0, hbuf_free(w->pool, bufs[i]));
	}
	return 0;
}

TEST_F(threads, reclaim_races_with_the_fast_path)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = CHURN_POOL);

	start_workers(pool, spin_on_cache);
	while (reclaims < 60) {
		/* Most workers are back on the fast path once this much is cached. */
		while (pool_stats(pool).cached < (THREADS - 1) * SPIN_BUFS * 64)
			sched_yield();
		reclaims++;
		EXPECT_GE(hbuf_pool_largest(pool), 0);
	}
	stop = true;
	EXPECT_EQ(0, finish_workers());
}

static int take_turns(void *arg)
{
	struct worker *w = arg;
	void *buf;

	for (int i = 0; i < shortened(500); i++) {
		size_t size = 1 + random_below(&w->state, KiB(16));

		CHECK_EQ(0, hbuf_alloc_wait(w->pool, size, &buf, HBUF_FOREVER));
		fill_pattern(buf, size, w->state);
		sched_yield();
		CHECK(has_pattern(buf, size, w->state));
		CHECK_EQ(0, hbuf_free(w->pool, buf));
	}
	return 1;
}

TEST_F(threads, waiters_for_space_miss_no_free)
{
	start_workers(OPEN_POOL(.size = KiB(16)), take_turns);
	EXPECT_EQ(THREADS, finish_workers());
}

TEST_F(threads, waiters_for_quota_miss_no_free)
{
	start_workers(OPEN_POOL(.size = MiB(1), .quota = KiB(16)), take_turns);
	EXPECT_EQ(THREADS, finish_workers());
}

static _Atomic hbuf_handle board[8];

/* A buffer's length follows from its place, so a lookup that mixes two entries shows. */
static size_t len_at(const void *data)
{
	return 8 + (uintptr_t)data / 64 % 53;
}

static void post(struct worker *w, _Atomic hbuf_handle *slot)
{
	void *buf = alloc_buf(w->pool, 64);
	hbuf_handle handle;

	CHECK_EQ(0, hbuf_publish(w->pool, buf, len_at(buf), &handle));
	*(hbuf_handle *)buf = handle;
	handle = atomic_exchange(slot, handle);
	if (handle)
		CHECK_EQ(0, hbuf_put(w->pool, handle));
}

/* Returns how many lookups found their buffer. */
static int post_and_look(void *arg)
{
	struct worker *w = arg;
	int found = 0;

	for (int i = 0; i < shortened(2000); i++) {
		void *data, *first = NULL;
		hbuf_handle handle;
		size_t len;
		int ret;

		post(w, &board[random_below(&w->state, ARRAY_SIZE(board))]);
		handle = board[random_below(&w->state, ARRAY_SIZE(board))];
		for (int j = 0; j < 50 && !hbuf_lookup(w->pool, handle, &data, &len); j++) {
			first = first ?: data;
			CHECK(data == first && len == len_at(data));
			found++;
		}

		ret = hbuf_get(w->pool, handle, &data, &len);
		if (ret == -ESTALE)
			continue;
		CHECK_EQ(0, ret);
		CHECK(first && data == first && *(hbuf_handle *)data == handle);
		CHECK_EQ(0, hbuf_put(w->pool, handle));
	}
	return found;
}

TEST_F(threads, lookups_race_with_publish_and_put)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));

	start_workers(pool, post_and_look);
	EXPECT_GT(finish_workers(), 0);
	for (size_t i = 0; i < ARRAY_SIZE(board); i++)
		CHECK_EQ(0, hbuf_put(pool, board[i]));
}

#define MESSAGES 1000

static const struct hbuf_chan_params queue_params = {
	.flags = HBUF_CHAN_REDELIVER,
	.depth = 4,
	.senders = THREADS,
	.retries = 1000,
};
static atomic_int deliveries[THREADS * MESSAGES];

static int produce(void *arg)
{
	struct worker *w = arg;
	struct hbuf_chan *tx = open_chan(w->pool, "c", HBUF_SEND | HBUF_STAY, &queue_params);
	void *buf;

	for (int tag = w->nr * MESSAGES; tag < (w->nr + 1) * MESSAGES; tag++) {
		size_t len = 1 + random_below(&w->state, 3000);

		CHECK_EQ(0, hbuf_alloc_wait(w->pool, len, &buf, HBUF_FOREVER));
		fill_pattern(buf, len, tag);
		CHECK_EQ(0, hbuf_send(tx, buf, len, tag, HBUF_FOREVER));
	}
	hbuf_chan_close(tx);
	return MESSAGES;
}

/* Handles @life batches and dies holding the next. Returns false at the end of the stream. */
static bool consume_and_die(struct hbuf_pool *pool, int life)
{
	struct hbuf_pool *client = dup_pool(pool, HBUF_RDONLY);
	struct hbuf_chan *rx = open_chan(client, "c", HBUF_RECV, &queue_params);
	uint64_t next[THREADS] = {};
	struct hbuf_msg msgs[3] = {};
	int count;

	while ((count = hbuf_recv_next(rx, msgs, 3, HBUF_FOREVER)) > 0 && life--) {
		for (struct hbuf_msg *msg = msgs; msg < msgs + count; msg++) {
			CHECK(msg->tag < ARRAY_SIZE(deliveries));
			CHECK(has_pattern(msg->data, msg->len, msg->tag));
			deliveries[msg->tag]++;
			if (msg->redeliveries)
				continue;
			CHECK(msg->tag >= next[msg->tag / MESSAGES]);
			next[msg->tag / MESSAGES] = msg->tag + 1;
		}
	}
	CHECK(count >= 0);
	hbuf_pool_close(client);
	hbuf_chan_close(rx);
	return count;
}

static int consume(void *pool)
{
	int deaths = 0;

	while (consume_and_die(pool, 100))
		deaths++;
	return deaths;
}

TEST_F(threads, each_message_is_handled_once_while_receivers_die)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = KiB(64));
	struct job consumers[3];
	int deaths = 0;

	start_workers(pool, produce);
	for (size_t i = 0; i < ARRAY_SIZE(consumers); i++)
		job_start(&consumers[i], consume, pool);
	EXPECT_EQ(THREADS * MESSAGES, finish_workers());
	for (size_t i = 0; i < ARRAY_SIZE(consumers); i++)
		deaths += job_finish(&consumers[i]);

	EXPECT_GT(deaths, 0);
	for (size_t i = 0; i < ARRAY_SIZE(deliveries); i++)
		CHECK_EQ(1, deliveries[i]);
}

static int fill_cache(void *pool)
{
	CHECK_EQ(0, hbuf_free(pool, alloc_buf(pool, 64)));
	return pool_stats(pool).cached > 0;
}

TEST_F(threads, exit_returns_the_threads_cache)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct job job;

	for (int i = 0; i < 20; i++) {
		job_start(&job, fill_cache, pool);
		ASSERT_TRUE(job_finish(&job));
		ASSERT_EQ(0, pool_stats(pool).cached);
	}
}

static pthread_barrier_t barrier;

static int cache_then_exit(void *arg)
{
	struct worker *w = arg;

	alloc_buf(w->pool, 64);
	fill_cache(w->pool);
	pthread_barrier_wait(&barrier);
	return 1;
}

TEST_F(threads, exit_races_with_close)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));

	ASSERT_EQ(0, pthread_barrier_init(&barrier, NULL, 2));
	for (int i = 0; i < 50; i++) {
		struct worker w = { .pool = dup_pool(pool, 0) };

		job_start(&w.job, cache_then_exit, &w);
		pthread_barrier_wait(&barrier);
		hbuf_pool_close(w.pool);
		ASSERT_EQ(1, job_finish(&w.job));
		ASSERT_EQ(0, pool_stats(pool).buffers);
	}
}

static int free_own_slot(void *arg)
{
	struct worker *w = arg;

	pthread_barrier_wait(&barrier);
	return hbuf_free(w->pool, shelf[w->nr]);
}

TEST_F(threads, last_of_racing_frees_ends_a_deferred_close)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));

	ASSERT_EQ(0, pthread_barrier_init(&barrier, NULL, THREADS));
	for (int round = 0; round < 20; round++) {
		struct hbuf_pool *client = dup_pool(pool, 0);

		for (int i = 0; i < THREADS; i++)
			shelf[i] = alloc_buf(client, 64);
		ASSERT_EQ(0, hbuf_pool_close_mode(client, HBUF_CLOSE_DEFER));
		for (int i = 0; i < THREADS; i++) {
			workers[i] = (struct worker){ .pool = client, .nr = i };
			job_start(&workers[i].job, free_own_slot, &workers[i]);
		}
		ASSERT_EQ(0, finish_workers());
		ASSERT_EQ(1, pool_stats(pool).clients);
	}
}

static atomic_bool exiting;

static int cache_and_exit(void *pool)
{
	int ret = hbuf_free(pool, alloc_buf(pool, 64));

	exiting = true;
	return ret;
}

/* An exiting thread closes its cache, which is no call of the program's. */
TEST_F(threads, an_exiting_thread_does_not_delay_a_close)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct job job;

	for (int round = 0; round < shortened(300); round++) {
		struct hbuf_pool *client = dup_pool(pool, 0);

		exiting = false;
		job_start(&job, cache_and_exit, client);
		while (!exiting)
			sched_yield();
		hbuf_pool_close(client);
		ASSERT_EQ(1, pool_stats(pool).clients);
		ASSERT_EQ(0, job_finish(&job));
	}
}

TEST_HARNESS_MAIN
