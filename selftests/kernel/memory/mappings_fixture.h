/* SPDX-License-Identifier: MIT */
/* A pool from each provider, for the tests of its mappings. */
#ifndef SELFTESTS_MAPPINGS_FIXTURE_H
#define SELFTESTS_MAPPINGS_FIXTURE_H

#include "helpers/devices.h"
#include "helpers/raw.h"
#include "kselftest_harness.h"

#define SIZE MiB(4)
#define GROWN MiB(36)
/* What a client may cost beyond the pool's memory. */
#define SLACK MiB(3)
#define LARGE (sizeof(void *) == 8 ? GiB(4) : MiB(256))
#define ENTRIES (sizeof(void *) == 8 ? HBUF_MAX_SLOTS : HBUF_MAX_SLOTS / 16)
#define FAR (HBUF_MAX_SLOTS / 32)
#define OVERCOMMIT "/proc/sys/vm/overcommit_memory"
#define RATIO "/proc/sys/vm/overcommit_ratio"

#define NEED_THE_MACHINE() \
	if (!in_guest())   \
	SKIP(return, "it needs root, or changes the settings of the whole machine")

FIXTURE(mappings)
{
	long overcommit, ratio;
	char scratch[PATH_MAX];
};

FIXTURE_VARIANT(mappings)
{
	const char *provider;
	unsigned int flags;
	uint64_t max_size;
};

FIXTURE_VARIANT_ADD(mappings, pages){ "pages", HBUF_CREATE, LARGE };
FIXTURE_VARIANT_ADD(mappings, contig){ "contig", HBUF_CREATE, LARGE };
FIXTURE_VARIANT_ADD(mappings, memfd){ "memfd", HBUF_CREATE, SIZE };
FIXTURE_VARIANT_ADD(mappings, embedded){ "pages", HBUF_CREATE | HBUF_EMBEDDED, LARGE };

typedef const FIXTURE_VARIANT(mappings) kind;

FIXTURE_SETUP(mappings)
{
	self->overcommit = read_number(OVERCOMMIT, "");
	self->ratio = read_number(RATIO, "");
}

FIXTURE_TEARDOWN_PARENT(mappings)
{
	if (in_guest())
		EXPECT_TRUE(write_number(OVERCOMMIT, self->overcommit) &&
			    write_number(RATIO, self->ratio));
	if (self->scratch[0])
		remove_scratch(self->scratch);
}

static inline bool is_embedded(kind *variant)
{
	return variant->flags & HBUF_EMBEDDED;
}

static inline bool grows(kind *variant)
{
	return variant->max_size > SIZE;
}

static inline int try_create(kind *variant, struct hbuf_pool **pool)
{
	struct hbuf_pool_params params = {
		.size = SIZE,
		.max_size = variant->max_size,
		.segment_size = SIZE,
		.memory_fd = grows(variant) ? 0 : sealed_memfd(SIZE, 0),
	};

	snprintf(params.provider, sizeof(params.provider), "%s", variant->provider);
	return hbuf_pool_open(pool, NULL, variant->flags, &params);
}

static inline struct hbuf_pool *create(kind *variant)
{
	struct hbuf_pool *pool;

	CHECK_EQ(0, try_create(variant, &pool));
	return pool;
}

/* Fills several more segments, and gives them back. */
static inline struct hbuf_pool *create_trimmed(kind *variant)
{
	struct hbuf_pool *pool = create(variant);
	void *bufs[GROWN / SIZE];

	if (!grows(variant))
		return pool;
	for (size_t i = 0; i < GROWN / SIZE; i++)
		bufs[i] = memset(alloc_buf(pool, SIZE), 1, 1);
	for (size_t i = 0; i < GROWN / SIZE; i++)
		CHECK_EQ(0, hbuf_free(pool, bufs[i]));
	CHECK_EQ(GROWN / SIZE - 1, hbuf_pool_trim(pool));
	return pool;
}

static const struct hbuf_table_params largest_table = { .max_entries = ENTRIES };

/* Two entries far apart, and nothing but holes in between. */
static inline void use_table(struct hbuf_table *table)
{
	uint64_t value;

	CHECK_EQ(0, hbuf_table_set(table, 0, 1, 0, NULL));
	CHECK_EQ(0, hbuf_table_set(table, FAR, 2, 0, NULL));
	CHECK_EQ(0, hbuf_table_at(table, FAR, &value, NULL));
	CHECK_EQ(2, value);
	CHECK_EQ(-ENOENT, hbuf_table_at(table, FAR / 2, &value, NULL));
}

static inline void use_tables(struct hbuf_pool *pool)
{
	struct hbuf_table *table;

	CHECK_EQ(0, hbuf_table_private(&table, &largest_table));
	use_table(table);
	CHECK_EQ(0, hbuf_table_open(&table, pool, "t", HBUF_CREATE, &largest_table));
	use_table(table);
}

static inline void check_cost(int64_t most, int64_t cost)
{
	CHECK_EQ(most, cost > most ? cost : most);
}

#endif
