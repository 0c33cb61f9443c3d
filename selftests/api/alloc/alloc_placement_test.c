// SPDX-License-Identifier: MIT
/* Where buffers are placed: a few that live long must not split the free space. */
#include "kselftest_harness.h"
#include "helpers/backends.h"

#define POOL_SIZE MiB(64)

BACKEND_FIXTURE(placement);

static void free_all(struct hbuf_pool *pool, void **bufs, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		CHECK_EQ(0, hbuf_free(pool, bufs[i]));
		bufs[i] = NULL;
	}
}

/* Frees a buffer all the way, past the thread's cache. */
static void make_hole(struct hbuf_pool *pool, void **buf)
{
	free_all(pool, buf, 1);
	CHECK(hbuf_pool_largest(pool) > 0);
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
