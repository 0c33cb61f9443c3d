// SPDX-License-Identifier: MIT
/* Calls that only report: a pool's statistics, segments and features, errors and deadlines. */
#include <limits.h>
#include <time.h>

#include "kselftest_harness.h"
#include "helpers/backends.h"

BACKEND_FIXTURE(pool);

TEST_F(pool, stats_follow_use)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(2), .max_size = MiB(4));
	struct hbuf_pool *copy = dup_pool(pool, 0);
	struct hbuf_pool_stats stats = pool_stats(pool);
	void *buf;

	EXPECT_EQ(MiB(2), stats.committed);
	EXPECT_EQ(MiB(4), stats.max_size);
	EXPECT_EQ(0, stats.high_water);
	EXPECT_TRUE(stats.percent_free == 100);

	buf = alloc_buf(pool, KiB(768));
	publish_pattern(copy, KiB(256), 1);
	stats = pool_stats(pool);
	EXPECT_EQ(MiB(1), stats.used);
	EXPECT_EQ(MiB(1), stats.type_used[0]);
	EXPECT_TRUE(stats.percent_free == 75);
	EXPECT_EQ(2, stats.buffers);
	EXPECT_EQ(1, stats.handles);
	EXPECT_EQ(KiB(768), stats.own_used);
	EXPECT_EQ(1, stats.own_buffers);
	EXPECT_EQ(0, stats.own_refs);

	stats = pool_stats(copy);
	EXPECT_EQ(KiB(256), stats.own_used);
	EXPECT_EQ(0, stats.own_buffers);
	EXPECT_EQ(1, stats.own_refs);

	hbuf_pool_close(copy);
	ASSERT_EQ(0, hbuf_free(pool, buf));
	EXPECT_GE(pool_stats(pool).high_water, MiB(1));
	EXPECT_LE(pool_stats(pool).high_water, MiB(2));
}

TEST_F(pool, cached_memory_is_not_counted_as_used)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(2));
	struct hbuf_pool_stats stats;

	ASSERT_EQ(0, hbuf_free(pool, alloc_buf(pool, 256)));
	stats = pool_stats(pool);
	EXPECT_EQ(0, stats.used);
	EXPECT_GE(stats.cached, 256);
	EXPECT_GE(stats.high_water, stats.cached);
	EXPECT_EQ(MiB(2), hbuf_pool_largest(pool));
	EXPECT_EQ(0, pool_stats(pool).cached);
}

TEST_F(pool, segments_hold_the_buffers)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(4), .max_size = MiB(8),
					   .segment_size = MiB(2));
	void *a = alloc_buf(pool, MiB(2)), *b = alloc_buf(pool, MiB(2));
	struct hbuf_segment segments[3] = {};

	EXPECT_EQ(2, hbuf_pool_segments(pool, segments, 1));
	EXPECT_EQ(NULL, segments[1].addr);
	EXPECT_EQ(2, hbuf_pool_segments(pool, segments, 3));
	EXPECT_EQ(NULL, segments[2].addr);
	EXPECT_EQ(a < b ? a : b, segments[0].addr);
	EXPECT_EQ(a < b ? b : a, segments[1].addr);
	EXPECT_EQ(MiB(2), segments[0].size);
	EXPECT_EQ(MiB(2), segments[1].size);
	EXPECT_EQ(0, hbuf_free(pool, a));
	EXPECT_EQ(0, hbuf_free(pool, b));
}

TEST_F(pool, features_say_which_calls_work)
{
	const uint64_t module = HBUF_FEATURE_SHARED | HBUF_FEATURE_POLL | HBUF_FEATURE_URING;
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(2), .max_size = MiB(4));
	struct hbuf_chan *chan = open_chan(pool, "c", HBUF_RECV, NULL);
	int fds[] = { hbuf_pool_fd(pool), hbuf_pool_key_fd(pool), hbuf_chan_fd(chan) };
	bool embedded = variant->flags & HBUF_EMBEDDED;
	uint64_t shared = with_server() ? module & ~HBUF_FEATURE_URING : module;

	EXPECT_EQ(embedded ? 0 : shared, hbuf_pool_features(pool) & module);
	EXPECT_TRUE(hbuf_pool_features(pool) & HBUF_FEATURE_GROW);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		EXPECT_TRUE(embedded ? fds[i] == -EOPNOTSUPP : fds[i] >= 0);
	}
	hbuf_chan_close(chan);
}

TEST(strerror_has_a_sentence_for_each_error)
{
	static const int errors[] = {
		EACCES,	      EBADFD,	     ENAMETOOLONG, EAGAIN,    EALREADY, EBADF,	    EBUSY,
		ECANCELED,    EDQUOT,	     EEXIST,	   EFAULT,    EFBIG,	EINTR,	    EINVAL,
		ETOOMANYREFS, EADDRNOTAVAIL, EMLINK,	   EMSGSIZE,  ENOBUFS,	ENODEV,	    ENOENT,
		ENOLCK,	      ENOMEM,	     ENOSPC,	   EPERM,     EPIPE,	EOPNOTSUPP, EROFS,
		ESTALE,	      ETIMEDOUT,     ECONNREFUSED, ESHUTDOWN, EPROTO,	ENFILE,
	};
	static const int others[] = { 0, EDOM, -EDOM, 100000, INT_MAX, INT_MIN };

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
		const char *text = hbuf_strerror(-errors[i]);

		EXPECT_STREQ(text, hbuf_strerror(errors[i]));
		EXPECT_STRNE(text, strerror(errors[i]));
		EXPECT_STRNE(text, hbuf_strerror(100000));
		for (size_t j = 0; j < i; j++) {
			EXPECT_STRNE(text, hbuf_strerror(-errors[j]));
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		EXPECT_STRNE("", hbuf_strerror(others[i]));
	}
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

TEST(deadlines_are_monotonic_and_do_not_wrap)
{
	uint64_t before = now_ns(), deadline = hbuf_after_ms(1500), after = now_ns();

	EXPECT_GE(deadline, before + 1500000000);
	EXPECT_LE(deadline, after + 1500000000);
	EXPECT_EQ(HBUF_FOREVER, hbuf_after_ms(UINT64_MAX));
	EXPECT_EQ(HBUF_FOREVER, hbuf_after_ms(UINT64_MAX / 1000000));
}

TEST_HARNESS_MAIN
