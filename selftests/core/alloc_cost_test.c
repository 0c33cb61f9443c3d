// SPDX-License-Identifier: MIT
/*
 * What an allocation costs, in instructions, however many pools and types a thread uses.
 * The caches are the same on every back end, and single steps are too slow in a guest.
 */
#include "kselftest_harness.h"
#include "helpers/steps.h"

#define PAIRS 16

static const unsigned int flags = HBUF_CREATE | HBUF_EMBEDDED;

struct load {
	unsigned int pools, types;
	unsigned int first_type;
	unsigned int idle; /* clients opened after each that is used */
	size_t size;
};

static void run_pairs(struct hbuf_pool **pools, const struct load *load)
{
	for (unsigned int i = 0; i < PAIRS; i++) {
		struct hbuf_alloc_params params = { .type = load->first_type + i % load->types };
		struct hbuf_pool *pool = pools[i % load->pools];
		void *buf;

		CHECK_EQ(0, params.type ? hbuf_alloc_with(pool, load->size, &buf, &params) :
					  hbuf_alloc(pool, load->size, &buf));
		CHECK_EQ(0, hbuf_free(pool, buf));
	}
}

static void run_traced(const struct load *load)
{
	struct hbuf_pool *pools[PAIRS];

	for (unsigned int i = 0; i < load->pools; i++) {
		pools[i] = open_pool(flags, &(struct hbuf_pool_params){ .size = MiB(2) });
		for (unsigned int j = 0; j < load->idle; j++)
			dup_pool(pools[i], 0);
	}
	run_pairs(pools, load);
	steps_begin();
	run_pairs(pools, load);
	steps_end();
}

#define COST(...) COUNT_STEPS(run_traced(&(struct load){ __VA_ARGS__ }))

/* Less than one instruction for each pair. */
#define SLACK (PAIRS - 1)

TEST(cost_is_flat_in_the_number_of_pools)
{
	long small, large;

	NEED_SINGLE_STEPS();
	small = COST(.pools = 1, .types = 1, .size = 64);
	large = COST(.pools = 1, .types = 1, .size = MiB(1) + 1);
	EXPECT_GE(small + SLACK, COST(.pools = 16, .types = 1, .size = 64));
	EXPECT_GE(small + SLACK, COST(.pools = 2, .types = 1, .size = 64, .idle = 7));
	EXPECT_GE(large + SLACK, COST(.pools = 16, .types = 1, .size = MiB(1) + 1));
}

TEST(cost_is_flat_in_the_number_of_types)
{
	long one;

	NEED_SINGLE_STEPS();
	one = COST(.pools = 1, .types = 1, .first_type = 1, .size = 64);
	EXPECT_GE(one + SLACK, COST(.pools = 4, .types = 15, .first_type = 1, .size = 64));
}

TEST_HARNESS_MAIN
