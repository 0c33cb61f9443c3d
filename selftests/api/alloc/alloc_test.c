// SPDX-License-Identifier: MIT
/* Private buffers: sizes, alignment, bad input, realloc, arenas and growth. */
#include "kselftest_harness.h"
#include "helpers/backends.h"

#define ALLOC_WITH(pool, size, buf, ...) \
	hbuf_alloc_with(pool, size, buf, &(struct hbuf_alloc_params){ __VA_ARGS__ })

BACKEND_FIXTURE(alloc);

static bool aligned(const void *buf, size_t align)
{
	return (uintptr_t)buf % align == 0;
}

static void free_all(struct hbuf_pool *pool, void **bufs, size_t count)
{
	for (size_t i = 0; i < count; i++)
		CHECK_EQ(0, hbuf_free(pool, bufs[i]));
}

/* Several at once, since the first buffer of a block is aligned by luck. */
static void check_size(struct hbuf_pool *pool, size_t size)
{
	void *bufs[3];

	for (size_t i = 0; i < ARRAY_SIZE(bufs); i++) {
		ssize_t usable;

		bufs[i] = alloc_buf(pool, size);
		usable = hbuf_usable_size(pool, bufs[i]);
		CHECK(usable >= (ssize_t)size);
		CHECK(size > KiB(1) ? usable - size <= size / 8 : usable - size < 64);
		CHECK(aligned(bufs[i], size % getpagesize() ? 64 : getpagesize()));
		((char *)bufs[i])[usable - 1] = 1;
		for (size_t j = 0; j < i; j++)
			CHECK(bufs[j] + size <= bufs[i] || bufs[i] + usable <= bufs[j]);
	}
	free_all(pool, bufs, ARRAY_SIZE(bufs));
}

TEST_F(alloc, every_size_is_aligned_and_wastes_little)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(8));

	for (size_t size = 1; size <= KiB(1); size++)
		check_size(pool, size);
	/* The worst waste is one byte past a step. */
	for (size_t size = KiB(1); size <= MiB(1); size += size < KiB(40) ? 128 : KiB(12)) {
		check_size(pool, size);
		check_size(pool, size + 1);
	}
}

TEST_F(alloc, explicit_alignment)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(8));
	static const size_t sizes[] = { 1, 192, 1100, 5000, 40000 };
	void *bufs[2];

	for (size_t align = 1; align <= MiB(2); align *= 2) {
		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
			ASSERT_EQ(0, hbuf_free(pool, alloc_buf(pool, sizes[i])));
			for (size_t j = 0; j < ARRAY_SIZE(bufs); j++) {
				ASSERT_EQ(0, ALLOC_WITH(pool, sizes[i], &bufs[j], .align = align));
				ASSERT_TRUE(aligned(bufs[j], align) && aligned(bufs[j], 64));
				ASSERT_LE((ssize_t)sizes[i], hbuf_usable_size(pool, bufs[j]));
			}
			free_all(pool, bufs, ARRAY_SIZE(bufs));
		}
	}
}

TEST_F(alloc, pool_alignment_applies_from_its_threshold)
{
	static const size_t aligns[] = { 512, KiB(4), KiB(64) };
	static const size_t sizes[] = { 1000, 1100, 5000, 70000 };
	void *bufs[3];

	for (size_t i = 0; i < ARRAY_SIZE(aligns); i++) {
		struct hbuf_pool *pool;

		hbuf_pool_close(self->pool);
		pool = OPEN_POOL(.size = MiB(4), .align = aligns[i], .align_from = 1000);
		check_size(pool, 100);
		check_size(pool, 900);
		for (size_t j = 0; j < ARRAY_SIZE(sizes); j++) {
			for (size_t k = 0; k < ARRAY_SIZE(bufs); k++) {
				bufs[k] = alloc_buf(pool, sizes[j]);
				ASSERT_TRUE(aligned(bufs[k], aligns[i]));
			}
			free_all(pool, bufs, ARRAY_SIZE(bufs));
		}
		check_empty(pool);
	}
}

TEST_F(alloc, zeroing_clears_used_memory)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = KiB(256));
	char *buf = alloc_buf(pool, KiB(256));

	memset(buf, 0xff, KiB(256));
	ASSERT_EQ(0, hbuf_free(pool, buf));
	for (size_t size = 1; size < KiB(256); size *= 7) {
		ASSERT_EQ(0, ALLOC_WITH(pool, size, (void **)&buf, .flags = HBUF_ALLOC_ZERO));
		EXPECT_TRUE(!buf[0] && !memcmp(buf, buf + 1, size - 1));
		memset(buf, 0xff, size);
		ASSERT_EQ(0, hbuf_free(pool, buf));
	}
}

TEST_F(alloc, bad_requests_change_nothing)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(2), .max_size = MiB(4));
	void *buf = &buf;

	EXPECT_EQ(-EINVAL, hbuf_alloc(pool, 0, &buf));
	EXPECT_EQ(-EFBIG, hbuf_alloc(pool, MiB(2) + 1, &buf));
	EXPECT_EQ(-EFBIG, hbuf_alloc(pool, SIZE_MAX, &buf));
	EXPECT_EQ(-EFBIG, hbuf_alloc(pool, SIZE_MAX / 2 + 65, &buf));
	EXPECT_EQ(-EFBIG, hbuf_alloc_wait(pool, MiB(3), &buf, HBUF_FOREVER));
	EXPECT_EQ(-EINVAL, ALLOC_WITH(pool, 64, &buf, .flags = 1U << 31));
	EXPECT_EQ(-EINVAL, ALLOC_WITH(pool, 64, &buf, .type = HBUF_TYPES));
	EXPECT_EQ(-EINVAL, ALLOC_WITH(pool, 64, &buf, .align = 3));
	EXPECT_EQ(-EINVAL, ALLOC_WITH(pool, 64, &buf, .align = 192));
	EXPECT_EQ(-EINVAL, ALLOC_WITH(pool, 64, &buf, .align = MiB(4)));
	EXPECT_EQ(-EINVAL, ALLOC_WITH(pool, 64, &buf, .align = UINT64_C(1) << 32));
	EXPECT_EQ(-EINVAL, ALLOC_WITH(pool, 64, &buf, .reserved[2] = 1));
	EXPECT_EQ((void *)&buf, buf);
	EXPECT_EQ(MiB(2), pool_stats(pool).committed);

	EXPECT_EQ(0, hbuf_free(pool, NULL));
	ASSERT_EQ(0, hbuf_alloc_with(pool, 64, &buf, NULL));
	EXPECT_EQ(0, hbuf_free(pool, buf));
}

/* Every call that takes a private buffer refuses @buf, and the books do not move. */
static void check_refused(struct hbuf_pool *pool, void *buf, int error)
{
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL);
	struct hbuf_pool_stats before = pool_stats(pool), after;
	hbuf_handle handle = 0;
	void *moved = buf;

	CHECK_EQ(error, hbuf_free(pool, buf));
	CHECK_EQ(error, hbuf_usable_size(pool, buf));
	CHECK_EQ(error, hbuf_realloc(pool, 1, &moved));
	CHECK_EQ(error, hbuf_realloc(pool, MiB(1), &moved));
	CHECK_EQ(error, hbuf_publish(pool, buf, 1, &handle));
	CHECK_EQ(error, hbuf_send(tx, buf, 1, 0, HBUF_NOWAIT));
	CHECK(moved == buf && !handle);
	after = pool_stats(pool);
	CHECK_EQ(before.used, after.used);
	CHECK_EQ(before.cached, after.cached);
	CHECK_EQ(before.handles, after.handles);
	hbuf_chan_close(tx);
}

/* From a shared block, with a block to itself, and too large for a cache. */
static const size_t kinds[] = { 256, KiB(40), MiB(1) };

TEST_F(alloc, buffer_that_is_gone_is_refused)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(4));
	hbuf_handle handle;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		void *bufs[2] = { alloc_buf(pool, kinds[i]), alloc_buf(pool, kinds[i]) };

		ASSERT_EQ(0, hbuf_free(pool, bufs[0]));
		check_refused(pool, bufs[0], -EALREADY);
		ASSERT_EQ(0, hbuf_publish(pool, bufs[1], 1, &handle));
		check_refused(pool, bufs[1], -EALREADY);
		ASSERT_EQ(0, hbuf_put(pool, handle));
		check_refused(pool, bufs[1], -EALREADY);

		bufs[0] = alloc_buf(pool, kinds[i]);
		bufs[1] = alloc_buf(pool, kinds[i]);
		EXPECT_NE(bufs[0], bufs[1]);
		free_all(pool, bufs, 2);
	}
}

TEST_F(alloc, interior_pointer_is_refused)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(4));

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		void *buf = alloc_buf(pool, kinds[i]);

		check_refused(pool, buf + 1, -EFAULT);
		check_refused(pool, buf + 64, -EFAULT);
		check_refused(pool, buf + kinds[i] / 2, -EFAULT);
		EXPECT_EQ(0, hbuf_free(pool, buf));
	}
}

TEST_F(alloc, foreign_pointer_is_refused)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(2), .max_size = MiB(4));
	struct hbuf_pool *other = open_pool(variant->flags,
					    &(struct hbuf_pool_params){ .size = MiB(1) });
	struct hbuf_pool *copy = dup_pool(pool, 0);
	struct hbuf_segment segment;

	ASSERT_EQ(1, hbuf_pool_segments(pool, &segment, 1));
	check_refused(pool, &segment, -EFAULT);
	check_refused(pool, segment.addr - 64, -EFAULT);
	check_refused(pool, segment.addr + MiB(3), -EFAULT);
	check_refused(pool, segment.addr + MiB(4), -EFAULT);
	check_refused(pool, alloc_buf(other, 64), -EFAULT);
	check_refused(pool, alloc_buf(copy, 64), -EFAULT);
	EXPECT_EQ(1, pool_stats(copy).own_buffers);
	hbuf_pool_close(copy);
	hbuf_pool_close(other);
}

TEST_F(alloc, pool_fills_to_the_last_byte)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = KiB(256));
	static void *bufs[KiB(256) / 64];

	for (size_t size = 64; size <= KiB(256); size *= 4) {
		size_t count = KiB(256) / size;
		void *more = NULL;

		/* Until they are taken back, cached buffers split the free space. */
		ASSERT_EQ(KiB(256), hbuf_pool_largest(pool));
		for (size_t i = 0; i < count; i++) {
			bufs[i] = alloc_buf(pool, size);
			fill_pattern(bufs[i], size, i);
		}
		EXPECT_EQ(-ENOSPC, hbuf_alloc(pool, 1, &more));
		EXPECT_EQ(-ENOSPC, hbuf_alloc_wait(pool, size, &more, HBUF_NOWAIT));
		EXPECT_EQ(NULL, more);
		EXPECT_EQ(0, hbuf_pool_largest(pool));
		EXPECT_EQ(KiB(256), pool_stats(pool).used);
		for (size_t i = 0; i < count; i++)
			CHECK(has_pattern(bufs[i], size, i));
		free_all(pool, bufs, count);
	}
}

static int by_address(const void *a, const void *b)
{
	const void *x = *(void *const *)a, *y = *(void *const *)b;

	return (x > y) - (x < y);
}

TEST_F(alloc, free_neighbours_coalesce)
{
	static const struct {
		int freed, run;
	} steps[] = {
		{ 1, 1 }, { 3, 1 }, { 5, 1 }, { 2, 3 }, { 6, 3 }, { 0, 4 }, { 4, 7 }, { 7, 8 }
	};
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	void *bufs[8], *buf;

	for (size_t i = 0; i < ARRAY_SIZE(bufs); i++)
		bufs[i] = alloc_buf(pool, KiB(128));
	qsort(bufs, ARRAY_SIZE(bufs), sizeof(*bufs), by_address);

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		size_t largest = steps[i].run * KiB(128);

		ASSERT_EQ(0, hbuf_free(pool, bufs[steps[i].freed]));
		ASSERT_EQ(largest, hbuf_pool_largest(pool));
		ASSERT_EQ(largest < MiB(1) ? -ENOSPC : -EFBIG, hbuf_alloc(pool, largest + 1, &buf));
		ASSERT_EQ(0, hbuf_free(pool, alloc_buf(pool, largest)));
	}
}

TEST_F(alloc, realloc_keeps_contents_and_type)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(4), .arena_of[5] = 1);
	size_t filled = 0;
	void *buf;

	ASSERT_EQ(0, ALLOC_WITH(pool, 1, &buf, .type = 5));
	for (size_t size = 1; size < MiB(1); size = size * 3 / 2 + 1) {
		ASSERT_EQ(0, hbuf_realloc(pool, size, &buf));
		ASSERT_TRUE(has_pattern(buf, filled, filled));
		filled = hbuf_usable_size(pool, buf);
		ASSERT_GE(filled, size);
		ASSERT_EQ(filled, pool_stats(pool).used);
		ASSERT_EQ(filled, pool_stats(pool).type_used[5]);
		fill_pattern(buf, filled, filled);
	}
	EXPECT_EQ(0, hbuf_free(pool, buf));
}

TEST_F(alloc, realloc_of_null_allocates_and_a_shrink_does_nothing)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	void *buf = NULL, *first;

	ASSERT_EQ(0, hbuf_realloc(pool, KiB(64), &buf));
	first = buf;
	EXPECT_EQ(0, hbuf_realloc(pool, 1, &buf));
	EXPECT_EQ(first, buf);
	EXPECT_EQ(KiB(64), hbuf_usable_size(pool, buf));
	EXPECT_EQ(0, hbuf_free(pool, buf));
}

TEST_F(alloc, realloc_grows_in_place_when_no_copy_would_fit)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	void *first = alloc_buf(pool, KiB(600)), *buf = first;

	/* The room after it is in a cache. */
	ASSERT_EQ(0, hbuf_free(pool, alloc_buf(pool, 64)));
	EXPECT_EQ(0, hbuf_realloc(pool, MiB(1), &buf));
	EXPECT_EQ(first, buf);
	EXPECT_EQ(MiB(1), hbuf_usable_size(pool, buf));
	EXPECT_EQ(0, hbuf_free(pool, buf));
}

TEST_F(alloc, failed_realloc_leaves_the_buffer_whole)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	void *first = alloc_buf(pool, KiB(256)), *buf = first;
	void *rest = alloc_buf(pool, KiB(512));

	fill_pattern(buf, KiB(256), 1);
	EXPECT_EQ(-ENOSPC, hbuf_realloc(pool, KiB(600), &buf));
	EXPECT_EQ(-EFBIG, hbuf_realloc(pool, MiB(1) + 1, &buf));
	EXPECT_EQ(-EFBIG, hbuf_realloc(pool, SIZE_MAX, &buf));
	ASSERT_EQ(0, hbuf_free(pool, rest));
	ASSERT_EQ(0, hbuf_pool_set_quota(pool, KiB(300)));
	EXPECT_EQ(-EDQUOT, hbuf_realloc(pool, KiB(400), &buf));

	EXPECT_EQ(first, buf);
	EXPECT_EQ(KiB(256), hbuf_usable_size(pool, buf));
	EXPECT_TRUE(has_pattern(buf, KiB(256), 1));
	EXPECT_EQ(0, hbuf_free(pool, buf));
}

TEST_F(alloc, each_type_has_its_own_figure)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(2));
	void *bufs[HBUF_TYPES];

	/* What one type has freed must not count as that type's when another reuses it. */
	for (int type = 0; type < HBUF_TYPES; type++) {
		ASSERT_EQ(0, ALLOC_WITH(pool, 128, &bufs[type], .type = HBUF_TYPES - 1 - type));
		ASSERT_EQ(0, hbuf_free(pool, bufs[type]));
		ASSERT_EQ(0, ALLOC_WITH(pool, 128, &bufs[type], .type = type));
		ASSERT_EQ(128, pool_stats(pool).type_used[type]);
	}
	EXPECT_EQ(128 * HBUF_TYPES, pool_stats(pool).used);
	free_all(pool, bufs, HBUF_TYPES);
}

TEST_F(alloc, arenas_keep_types_apart)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1), .arena_of = { 0, 0, 1 },
					   .block_size = { KiB(16), KiB(64) });
	void *bufs[3];

	ASSERT_EQ(0, ALLOC_WITH(pool, 64, &bufs[0], .type = 0));
	EXPECT_EQ(MiB(1) - KiB(16), hbuf_pool_largest(pool));
	ASSERT_EQ(0, ALLOC_WITH(pool, 64, &bufs[1], .type = 1));
	EXPECT_EQ(MiB(1) - KiB(16), hbuf_pool_largest(pool));
	ASSERT_EQ(0, ALLOC_WITH(pool, 64, &bufs[2], .type = 2));
	EXPECT_EQ(MiB(1) - KiB(16) - KiB(64), hbuf_pool_largest(pool));

	ASSERT_EQ(0, hbuf_free(pool, bufs[2]));
	EXPECT_EQ(MiB(1) - KiB(16), hbuf_pool_largest(pool));
	free_all(pool, bufs, 2);
}

TEST_F(alloc, pool_grows_on_demand_for_every_client)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(2), .max_size = MiB(7));
	struct hbuf_pool *reader = dup_pool(pool, HBUF_RDONLY);
	hbuf_handle handle;
	void *bufs[3], *buf;

	for (size_t i = 0; i < ARRAY_SIZE(bufs); i++) {
		EXPECT_EQ(MiB(2), hbuf_pool_largest(pool));
		bufs[i] = alloc_buf(pool, MiB(2));
		fill_pattern(bufs[i], KiB(8), i);
		EXPECT_EQ((i + 1) * MiB(2), pool_stats(reader).committed);
	}

	/* The last segment is short, and is not committed for a buffer that it cannot hold. */
	EXPECT_EQ(MiB(1), hbuf_pool_largest(pool));
	EXPECT_EQ(-ENOSPC, hbuf_alloc(pool, MiB(2), &buf));
	EXPECT_EQ(MiB(6), pool_stats(pool).committed);
	handle = publish_pattern(pool, KiB(8), 9);
	ASSERT_EQ(0, hbuf_lookup(reader, handle, &buf, NULL));
	EXPECT_TRUE(has_pattern(buf, KiB(8), 9));
	EXPECT_EQ(4, hbuf_pool_segments(reader, NULL, 0));

	for (size_t i = 0; i < ARRAY_SIZE(bufs); i++)
		CHECK(has_pattern(bufs[i], KiB(8), i));
	free_all(pool, bufs, ARRAY_SIZE(bufs));
	EXPECT_EQ(0, hbuf_put(pool, handle));
	hbuf_pool_close(reader);
}

TEST_F(alloc, pool_grows_on_request)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(2), .max_size = MiB(8));

	EXPECT_EQ(-EFBIG, hbuf_pool_grow(pool, MiB(8) + 1));
	EXPECT_EQ(0, hbuf_pool_grow(pool, MiB(1)));
	EXPECT_EQ(MiB(2), pool_stats(pool).committed);
	EXPECT_EQ(0, hbuf_pool_grow(pool, MiB(4) + 1));
	EXPECT_EQ(MiB(6), pool_stats(pool).committed);
	EXPECT_EQ(2, hbuf_pool_trim(pool));
	EXPECT_EQ(0, hbuf_pool_trim(pool));
	EXPECT_EQ(MiB(2), pool_stats(pool).committed);
}

TEST_F(alloc, trim_keeps_segments_in_use)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(2), .max_size = MiB(8));
	struct hbuf_segment segment;
	void *bufs[3], *kept;

	bufs[0] = alloc_buf(pool, MiB(2));
	bufs[1] = alloc_buf(pool, MiB(2));
	kept = alloc_buf(pool, MiB(2));
	bufs[2] = alloc_buf(pool, 64);
	fill_pattern(kept, MiB(2), 1);
	EXPECT_EQ(0, hbuf_pool_trim(pool));

	free_all(pool, bufs, 3);
	EXPECT_EQ(3, hbuf_pool_trim(pool));
	ASSERT_EQ(1, hbuf_pool_segments(pool, &segment, 1));
	EXPECT_EQ(kept, segment.addr);

	for (size_t i = 0; i < ARRAY_SIZE(bufs); i++) {
		bufs[i] = alloc_buf(pool, MiB(2));
		memset(bufs[i], 1, MiB(2));
	}
	EXPECT_TRUE(has_pattern(kept, MiB(2), 1));
	free_all(pool, bufs, 3);
	EXPECT_EQ(0, hbuf_free(pool, kept));
}

TEST_HARNESS_MAIN
