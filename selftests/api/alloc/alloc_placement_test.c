// SPDX-License-Identifier: MIT
/* Where buffers are placed: a few that live long must not split the free space. */
#include "kselftest_harness.h"
#include "helpers/backends.h"

#define POOL_SIZE MiB(64)
#define SEEDS 7
#define RECORDS 200
#define MAX_LIVE 1024

BACKEND_FIXTURE(placement);

/* From @low to twice that @doublings times, with each doubling as likely as another. */
static size_t random_size(uint64_t *state, size_t low, int doublings)
{
	low <<= random_below(state, doublings);
	return low + random_below(state, low);
}

static void free_all(struct hbuf_pool *pool, void **bufs, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		CHECK_EQ(0, hbuf_free(pool, bufs[i]));
		bufs[i] = NULL;
	}
}

/* Churns buffers of 64 bytes to 4 MiB within @budget, and leaves only @records, of about 80 KB. */
static void scatter_records(struct hbuf_pool *pool, uint64_t state, size_t budget, void **records)
{
	size_t sizes[MAX_LIVE], used = 0, live = 0;
	void *bufs[MAX_LIVE];

	for (int step = 1; step <= RECORDS * 20; step++) {
		size_t size = random_size(&state, 64, 16);

		while (live == MAX_LIVE || (live && used + size > budget)) {
			size_t victim = random_below(&state, live--);

			CHECK_EQ(0, hbuf_free(pool, bufs[victim]));
			used -= sizes[victim];
			bufs[victim] = bufs[live];
			sizes[victim] = sizes[live];
		}
		if (!hbuf_alloc(pool, size, &bufs[live])) {
			sizes[live++] = size;
			used += size;
		}
		if (step % 20 == 0)
			*records++ = alloc_buf(pool, random_size(&state, 64, 4));
	}
	free_all(pool, bufs, live);
}

/* Frees and replaces each frame of a ring twice, and now and then a record. */
static int refused_frames(struct hbuf_pool *pool, uint64_t *state, size_t size, void **records)
{
	size_t ring = POOL_SIZE * 3 / 4 / size;
	void *frames[MAX_LIVE] = {};
	int refused = 0;

	for (size_t i = 0; i < 3 * ring; i++) {
		free_all(pool, &frames[i % ring], 1);
		if (!random_below(state, 8)) {
			void **record = &records[random_below(state, RECORDS)];

			free_all(pool, record, 1);
			*record = alloc_buf(pool, random_size(state, 64, 6));
		}
		refused += !!hbuf_alloc(pool, size, &frames[i % ring]);
	}
	free_all(pool, frames, ring);
	return refused;
}

/* Frees a buffer all the way, past the thread's cache. */
static void make_hole(struct hbuf_pool *pool, void **buf)
{
	free_all(pool, buf, 1);
	CHECK(hbuf_pool_largest(pool) > 0);
}

static int by_value(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/*
 * A seed fixes the requests, but not quite their places: after a shortage, caches
 * stay revoked for a time. So random workloads are judged by their median.
 */
static int median_of(int (*run)(struct hbuf_pool *pool, uint64_t seed, void **records),
		     unsigned int flags, size_t first_size)
{
	struct hbuf_pool_params params = { .size = first_size, .max_size = POOL_SIZE };
	int results[SEEDS];

	for (int i = 0; i < SEEDS; i++) {
		struct hbuf_pool *pool = open_pool(flags, &params);
		void *records[RECORDS] = {};

		results[i] = run(pool, i + 1, records);
		free_all(pool, records, RECORDS);
		check_empty(pool);
		hbuf_pool_close(pool);
	}
	qsort(results, SEEDS, sizeof(*results), by_value);
	return results[SEEDS / 2];
}

static int largest_mib(struct hbuf_pool *pool, uint64_t seed, void **records)
{
	scatter_records(pool, seed, POOL_SIZE * 3 / 4, records);
	return (int)(hbuf_pool_largest(pool) >> 20);
}

TEST_F(placement, records_from_mixed_use_leave_the_pool_in_one_piece)
{
	EXPECT_LE(56, median_of(largest_mib, variant->flags, POOL_SIZE));
}

static int mib_after_trim(struct hbuf_pool *pool, uint64_t seed, void **records)
{
	scatter_records(pool, seed, POOL_SIZE / 2, records);
	CHECK(pool_stats(pool).committed >= MiB(48));
	CHECK(hbuf_pool_trim(pool) >= 0);
	return (int)(pool_stats(pool).committed >> 20);
}

TEST_F(placement, records_from_mixed_use_let_a_grown_pool_shrink)
{
	EXPECT_GE(32, median_of(mib_after_trim, variant->flags, MiB(16)));
}

static int camera_refusals(struct hbuf_pool *pool, uint64_t seed, void **records)
{
	int refused = 0;

	for (int round = 0; round < 5; round++) {
		refused += refused_frames(pool, &seed, random_size(&seed, KiB(128), 4), records);
		refused += refused_frames(pool, &seed, random_size(&seed, MiB(8), 1), records);
	}
	return refused;
}

TEST_F(placement, a_camera_changes_its_frame_size_at_three_quarters_full)
{
	EXPECT_EQ(0, median_of(camera_refusals, variant->flags, POOL_SIZE));
}

TEST_F(placement, a_hole_between_frames_does_not_catch_a_record)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	void *frames[24], *record;

	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		frames[i] = alloc_buf(pool, MiB(2));
	make_hole(pool, &frames[15]);
	record = alloc_buf(pool, 64);
	free_all(pool, frames, ARRAY_SIZE(frames));
	EXPECT_LE(POOL_SIZE - KiB(64), hbuf_pool_largest(pool));
	free_all(pool, &record, 1);
}

TEST_F(placement, a_block_among_frames_gets_no_more_buffers_once_there_is_room)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	void *frames[32], *stray, *record;

	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		frames[i] = alloc_buf(pool, MiB(2));
	make_hole(pool, &frames[15]);
	stray = alloc_buf(pool, 64);
	make_hole(pool, &frames[31]);
	record = alloc_buf(pool, 64);
	free_all(pool, &stray, 1);
	free_all(pool, frames, ARRAY_SIZE(frames));
	EXPECT_LE(POOL_SIZE - KiB(64), hbuf_pool_largest(pool));
	free_all(pool, &record, 1);
}

TEST_F(placement, a_medium_buffer_takes_the_lowest_hole_rather_than_the_tightest)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	void *frames[24], *medium;

	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		frames[i] = alloc_buf(pool, i ? MiB(2) : MiB(4));
	make_hole(pool, &frames[0]);
	make_hole(pool, &frames[15]);
	medium = alloc_buf(pool, KiB(128));
	free_all(pool, frames, ARRAY_SIZE(frames));
	EXPECT_EQ(POOL_SIZE - KiB(128), hbuf_pool_largest(pool));
	free_all(pool, &medium, 1);
}

TEST_F(placement, buffers_of_every_size_keep_to_one_segment_while_it_has_room)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(16), .max_size = MiB(40));
	void *bufs[3];

	/* The last segment is short, and so the tightest fit. */
	ASSERT_EQ(0, hbuf_pool_grow(pool, MiB(40)));
	bufs[0] = alloc_buf(pool, 64);
	bufs[1] = alloc_buf(pool, KiB(128));
	bufs[2] = alloc_buf(pool, MiB(4));
	ASSERT_LE(0, hbuf_pool_trim(pool));
	EXPECT_EQ(MiB(16), pool_stats(pool).committed);
	free_all(pool, bufs, ARRAY_SIZE(bufs));
}

TEST_F(placement, a_record_does_not_stop_a_buffer_from_growing_in_place)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	void *bufs[] = { alloc_buf(pool, MiB(2)), NULL }, *was = bufs[0];

	bufs[1] = alloc_buf(pool, 64);
	EXPECT_EQ(0, hbuf_realloc(pool, MiB(60), &bufs[0]));
	EXPECT_EQ(was, bufs[0]);
	free_all(pool, bufs, ARRAY_SIZE(bufs));
}

TEST_F(placement, an_aligned_buffer_finds_its_hole_beyond_misaligned_ones)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct hbuf_alloc_params params = { .align = MiB(2) };
	void *bufs[64], *hole;

	for (size_t i = 0; i < ARRAY_SIZE(bufs); i++)
		bufs[i] = alloc_buf(pool, MiB(1));
	hole = bufs[60];
	make_hole(pool, &bufs[60]);
	for (int i = 1; i < 58; i += 2)
		make_hole(pool, &bufs[i]);
	EXPECT_EQ(0, hbuf_alloc_with(pool, MiB(1), &bufs[60], &params));
	EXPECT_EQ(hole, bufs[60]);
	free_all(pool, bufs, ARRAY_SIZE(bufs));
}

TEST_HARNESS_MAIN
