// SPDX-License-Identifier: MIT
/* Opening, sharing, closing and querying a pool. */
#include <limits.h>
#include <time.h>

#include "kselftest_harness.h"
#include "helpers/backends.h"

BACKEND_FIXTURE(pool);

TEST_F(pool, null_params_ask_for_the_defaults)
{
	struct hbuf_pool_params params;

	self->pool = open_pool(variant->flags, NULL);
	memset(&params, 0xff, sizeof(params));
	hbuf_pool_get_params(self->pool, &params);
	EXPECT_EQ(MiB(64), params.size);
	EXPECT_EQ(MiB(64), params.max_size);
	EXPECT_EQ(MiB(64), params.segment_size);
	EXPECT_EQ(0, params.quota);
	EXPECT_EQ(64, params.align);
	EXPECT_EQ(0, params.key_mode);
	EXPECT_EQ(0, params.key_group);
	for (int i = 0; i < HBUF_TYPES; i++) {
		EXPECT_EQ(KiB(64), params.block_size[i]);
		EXPECT_EQ(0, params.arena_of[i]);
	}
}

TEST_F(pool, params_read_back_and_make_the_same_pool)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(3), .max_size = MiB(8),
					   .segment_size = MiB(2), .quota = MiB(5), .align = 512,
					   .align_from = 2000, .block_size[1] = KiB(16),
					   .arena_of[7] = 1);
	struct hbuf_pool_params params, again;
	struct hbuf_pool *twin;

	hbuf_pool_get_params(pool, &params);
	EXPECT_EQ(MiB(4), params.size);
	EXPECT_EQ(MiB(8), params.max_size);
	EXPECT_EQ(MiB(2), params.segment_size);
	EXPECT_EQ(MiB(5), params.quota);
	EXPECT_EQ(512, params.align);
	EXPECT_EQ(2000, params.align_from);
	EXPECT_EQ(KiB(16), params.block_size[1]);
	EXPECT_EQ(1, params.arena_of[7]);

	twin = open_pool(variant->flags, &params);
	hbuf_pool_get_params(twin, &again);
	EXPECT_EQ(0, memcmp(&params, &again, sizeof(params)));
	hbuf_pool_close(twin);
}

TEST_F(pool, smallest_is_one_page)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = 1);

	EXPECT_EQ(getpagesize(), pool_stats(pool).committed);
	EXPECT_EQ(0, hbuf_free(pool, alloc_buf(pool, 1)));
}

TEST_F(pool, bad_params_are_refused)
{
	static const struct {
		int error;
		struct hbuf_pool_params params;
	} cases[] = {
		{ -EINVAL, { .size = MiB(2), .max_size = MiB(1) } },
		{ -EINVAL, { .align = 96 } },
		{ -EINVAL, { .align = MiB(4) } },
		{ -EINVAL, { .block_size[3] = MiB(1) + 1 } },
		{ -EINVAL, { .arena_of[15] = HBUF_TYPES } },
		{ -EINVAL, { .reserved[0] = 1 } },
		{ -EINVAL, { .reserved[15] = 1 } },
		{ -EFBIG, { .size = UINT64_MAX } },
		{ -EFBIG, { .max_size = (UINT64_C(256) << 30) + 1 } },
		{ -EFBIG, { .segment_size = MiB(1024) + 1 } },
		{ -EMLINK, { .max_size = UINT64_C(4) << 30, .segment_size = MiB(2) } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int ret = hbuf_pool_open(&self->pool, NULL, variant->flags, &cases[i].params);

		ASSERT_EQ(cases[i].error, ret) TH_LOG("case %zu", i);
		ASSERT_EQ(NULL, self->pool);
	}
}

TEST_F(pool, bad_flags_are_refused)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *other = NULL;

	EXPECT_EQ(-EINVAL, hbuf_pool_open(&other, NULL, variant->flags | 1U << 31, NULL));
	EXPECT_EQ(-EINVAL, hbuf_pool_open(&other, NULL, variant->flags & ~HBUF_CREATE, NULL));
	EXPECT_EQ(-EINVAL, hbuf_pool_open(&other, "", HBUF_CREATE | HBUF_EMBEDDED, NULL));
	EXPECT_EQ(-EINVAL, hbuf_pool_dup(&other, pool, HBUF_CREATE));
	EXPECT_EQ(-EINVAL, hbuf_pool_close_mode(pool, HBUF_CLOSE_DEFER + 1));
	EXPECT_EQ(NULL, other);
}

TEST_F(pool, dup_is_a_client_of_the_same_pool)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_pool *copy = dup_pool(pool, 0);
	struct hbuf_pool *other = open_pool(variant->flags,
					    &(struct hbuf_pool_params){ .size = MiB(1) });

	EXPECT_TRUE(hbuf_pool_same(pool, pool));
	EXPECT_TRUE(hbuf_pool_same(pool, copy));
	EXPECT_FALSE(hbuf_pool_same(pool, other));
	EXPECT_EQ(2, pool_stats(pool).clients);

	alloc_buf(copy, 64);
	EXPECT_EQ(1, pool_stats(pool).buffers);
	EXPECT_EQ(0, pool_stats(pool).own_buffers);
	EXPECT_EQ(0, pool_stats(other).buffers);
	hbuf_pool_close(copy);
	hbuf_pool_close(other);
}

TEST_F(pool, outlives_its_creator)
{
	struct hbuf_pool *creator = OPEN_POOL(.size = MiB(1));
	hbuf_handle handle = publish_pattern(creator, 5000, 1);
	void *data;

	self->pool = dup_pool(creator, 0);
	ASSERT_EQ(0, hbuf_get(self->pool, handle, &data, NULL));
	hbuf_pool_close(creator);
	EXPECT_TRUE(has_pattern(data, 5000, 1));
	EXPECT_EQ(0, hbuf_put(self->pool, handle));
	hbuf_pool_close(dup_pool(self->pool, 0));
}

TEST_F(pool, read_only_client_reads_and_changes_nothing)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(2), .max_size = MiB(4));
	struct hbuf_pool *reader = dup_pool(pool, HBUF_RDONLY);
	hbuf_handle handle = publish_pattern(pool, 100, 1);
	struct hbuf_chan *chan;
	void *data, *buf = NULL;

	ASSERT_EQ(0, hbuf_get(reader, handle, &data, NULL));
	ASSERT_EQ(0, hbuf_put(pool, handle));
	EXPECT_TRUE(has_pattern(data, 100, 1));
	EXPECT_EQ(1, pool_stats(reader).own_refs);

	EXPECT_EQ(-EROFS, hbuf_alloc(reader, 64, &buf));
	EXPECT_EQ(-EROFS, hbuf_alloc_wait(reader, MiB(1), &buf, HBUF_FOREVER));
	EXPECT_EQ(-EROFS, hbuf_realloc(reader, 64, &buf));
	EXPECT_EQ(-EROFS, hbuf_take(reader, handle, &buf));
	EXPECT_EQ(-EROFS, hbuf_pool_grow(reader, MiB(4)));
	EXPECT_EQ(-EROFS, hbuf_pool_trim(reader));
	EXPECT_EQ(-EROFS, hbuf_pool_largest(reader));
	EXPECT_EQ(-EROFS, hbuf_pool_set_quota(reader, KiB(4)));
	EXPECT_EQ(-EROFS, hbuf_chan_open(&chan, reader, "c", HBUF_SEND, NULL));
	EXPECT_EQ(NULL, buf);
	EXPECT_EQ(0, hbuf_put(reader, handle));
	hbuf_pool_close(reader);
}

TEST_F(pool, read_only_client_hands_on_no_more_than_it_has)
{
	struct hbuf_pool *reader = dup_pool(OPEN_POOL(.size = MiB(1)), HBUF_RDONLY);
	struct hbuf_pool *copy = dup_pool(reader, 0);
	void *buf;

	EXPECT_EQ(-EROFS, hbuf_alloc(copy, 64, &buf));
	EXPECT_EQ(-EOPNOTSUPP, hbuf_pool_key_fd(reader));
	hbuf_pool_close(copy);
	hbuf_pool_close(reader);
}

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

TEST_F(pool, a_reader_cannot_change_a_stream_or_use_up_the_channels)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *reader = dup_pool(pool, HBUF_RDONLY);
	struct hbuf_chan *tx = open_chan(pool, "live", HBUF_SEND, NULL), *ends[1024];
	struct hbuf_chan_params endless = { .senders = UINT32_MAX };
	int count = 0, ret;
	char name[16];

	EXPECT_EQ(-EROFS, hbuf_chan_open(ends, reader, "live", HBUF_RECV, &endless));
	do {
		snprintf(name, sizeof(name), "%d", count);
		ret = hbuf_chan_open(&ends[count], reader, name, HBUF_RECV, NULL);
	} while (!ret && ++count < 1024);
	EXPECT_EQ(-EMLINK, ret);
	hbuf_chan_close(open_chan(pool, "another", HBUF_SEND, NULL));

	while (count)
		hbuf_chan_close(ends[--count]);
	hbuf_chan_close(tx);
	hbuf_pool_close(reader);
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

	EXPECT_EQ(embedded ? 0 : module, hbuf_pool_features(pool) & module);
	EXPECT_TRUE(hbuf_pool_features(pool) & HBUF_FEATURE_GROW);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		EXPECT_TRUE(embedded ? fds[i] == -EOPNOTSUPP : fds[i] >= 0);
	}
	hbuf_chan_close(chan);
}

TEST(strerror_has_a_sentence_for_each_error)
{
	static const int errors[] = {
		EACCES,	 EBADFD,    ENAMETOOLONG, EAGAIN,	 EALREADY, EBADF,
		EBUSY,	 ECANCELED, EDQUOT,	  EEXIST,	 EFAULT,   EFBIG,
		EINTR,	 EINVAL,    ETOOMANYREFS, EADDRNOTAVAIL, EMLINK,   EMSGSIZE,
		ENOBUFS, ENODEV,    ENOENT,	  ENOLCK,	 ENOMEM,   ENOSPC,
		EPERM,	 EPIPE,	    EOPNOTSUPP,	  EROFS,	 ESTALE,   ETIMEDOUT,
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
