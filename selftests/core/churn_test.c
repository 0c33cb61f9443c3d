// SPDX-License-Identifier: MIT
/*
 * Fragmentation under random workloads. After a shortage, caches stay off for a time, so where
 * buffers go depends on the clock. Here that advances only with the requests.
 */
#include <time.h>

#include "helpers/backends.h"
#include "kselftest_harness.h"

#define POOL_SIZE MiB(64)
#define SEEDS 7
#define RECORDS 200
#define MAX_LIVE 1024

static uint64_t now_ns = 1000000000, ns_per_request;

int clock_gettime(clockid_t clock, struct timespec *time)
{
	*time = (struct timespec){ now_ns / 1000000000, now_ns % 1000000000 };
	return 0;
}

FIXTURE(churn){};

FIXTURE_VARIANT(churn)
{
	uint64_t ns_per_request;
	int most_refused;
};

/* Caches that are on most of the time cost a camera a few of its thousands of frames. */
FIXTURE_VARIANT_ADD(churn, busy){ 1000, 0 };
FIXTURE_VARIANT_ADD(churn, slow){ 30000000, 3 };

FIXTURE_SETUP(churn)
{
	ns_per_request = variant->ns_per_request;
}

FIXTURE_TEARDOWN(churn)
{
}

static int timed_alloc(struct hbuf_pool *pool, size_t size, void **buf)
{
	now_ns += ns_per_request;
	return hbuf_alloc(pool, size, buf);
}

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
		if (!timed_alloc(pool, size, &bufs[live])) {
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
		refused += !!timed_alloc(pool, size, &frames[i % ring]);
	}
	free_all(pool, frames, ring);
	return refused;
}

static int by_value(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static int median_of(int (*run)(struct hbuf_pool *pool, uint64_t seed, void **records),
		     size_t first_size)
{
	struct hbuf_pool_params params = { .size = first_size, .max_size = POOL_SIZE };
	int results[SEEDS];

	for (int i = 0; i < SEEDS; i++) {
		struct hbuf_pool *pool = open_pool(HBUF_CREATE | HBUF_EMBEDDED, &params);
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

TEST_F(churn, records_from_mixed_use_leave_the_pool_in_one_piece)
{
	EXPECT_LE(56, median_of(largest_mib, POOL_SIZE));
}

static int mib_after_trim(struct hbuf_pool *pool, uint64_t seed, void **records)
{
	scatter_records(pool, seed, POOL_SIZE / 2, records);
	CHECK(pool_stats(pool).committed >= MiB(48));
	CHECK(hbuf_pool_trim(pool) >= 0);
	return (int)(pool_stats(pool).committed >> 20);
}

TEST_F(churn, records_from_mixed_use_let_a_grown_pool_shrink)
{
	EXPECT_GE(32, median_of(mib_after_trim, MiB(16)));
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

TEST_F(churn, a_camera_changes_its_frame_size_at_three_quarters_full)
{
	EXPECT_GE(variant->most_refused, median_of(camera_refusals, POOL_SIZE));
}

TEST_HARNESS_MAIN
