// SPDX-License-Identifier: MIT
/* Lookups that race with writers. */
#include <sched.h>

#include "kselftest_harness.h"
#include "helpers/procs.h"
#include "helpers/tables.h"

#define READERS 2
#define HOT 4
#define GENERATION_SHIFT 27

static struct hbuf_pool *pool;
static struct hbuf_table *table;
static atomic_int readers_ready;
static atomic_bool stop;
static int rounds;

/* Runs the writers to their end, while the readers loop until @stop. */
static void race(int (*reader)(void *arg), int (*writer)(void *arg), int writers)
{
	struct job jobs[READERS + 4];

	rounds = shortened(in_guest() ? 4000 : 30000);
	for (int i = 0; i < READERS; i++)
		job_start(&jobs[i], reader, NULL);
	while (readers_ready < READERS)
		sched_yield();
	for (int i = READERS; i < READERS + writers; i++)
		job_start(&jobs[i], writer, &jobs[i]);
	for (int i = READERS; i < READERS + writers; i++)
		CHECK_EQ(0, job_finish(&jobs[i]));
	stop = true;
	for (int i = 0; i < READERS; i++)
		CHECK_EQ(0, job_finish(&jobs[i]));
}

TABLE_FIXTURE(racing);

/* A hot entry's value counts the handles since its first, so a torn pair shows. */
static hbuf_handle first[HOT];
static atomic_uint frontier;

static int read_entries(void *arg)
{
	readers_ready++;
	for (uint32_t i = 0; !stop; i++) {
		uint32_t index = i % HOT, far = frontier;
		uint64_t value, again, handle;
		int ret = hbuf_table_at(table, index, &value, &handle);

		/* The even ones are only ever replaced. */
		CHECK(!ret || (ret == -ENOENT && (index & 1)));
		if (!ret) {
			CHECK_EQ(first[index] + (value << GENERATION_SHIFT), handle);
			ret = hbuf_table_lookup(table, handle, &again);
			CHECK(ret == -ESTALE || (!ret && again == value));
		}
		CHECK_EQ(far, value_at(table, far));
		ret = hbuf_table_at(table, far + 16, &value, NULL);
		CHECK(ret == -ENOENT || (!ret && value == far + 16));
		if (!(i % 256))
			sched_yield();
	}
	return 0;
}

static int write_entries(void *arg)
{
	for (int round = 1; round <= rounds; round++) {
		for (int index = 0; index < HOT; index++) {
			if (index & 1) {
				CHECK_EQ(0, hbuf_table_remove_at(table, index, NULL));
				CHECK_EQ(index, hbuf_handle_index(insert_value(table, round, 0)));
			} else {
				CHECK_EQ(0, hbuf_table_set(table, index, round, 0, NULL));
			}
		}
		CHECK_EQ(0, hbuf_table_insert_at(table, frontier + 16, frontier + 16, 0, NULL));
		frontier += 16;
	}
	return 0;
}

TEST_F(racing, no_entry_is_torn)
{
	table = OPEN_TABLE(1 << 26);
	for (int i = 0; i < HOT; i++)
		first[i] = insert_value(table, 0, 0);
	frontier = 16;
	ASSERT_EQ(0, hbuf_table_set(table, 16, 16, 0, NULL));
	race(read_entries, write_entries, 1);
	EXPECT_EQ(HOT + 1 + rounds, table_stats(table).count);
}

/* A value has the same number in both halves. */
static int read_halves(void *arg)
{
	readers_ready++;
	for (uint32_t i = 0; !stop; i++) {
		uint64_t value = 0;
		int ret = hbuf_table_at(table, i % 32, &value, NULL);

		CHECK(ret == -ENOENT || (!ret && value >> 32 == (uint32_t)value));
		if (!(i % 256))
			sched_yield();
	}
	return 0;
}

static int insert_and_remove(void *arg)
{
	uint64_t state = (uintptr_t)arg, values[8], value;
	hbuf_handle handles[8] = {};

	for (int i = 0; i < rounds; i++) {
		int at = i % ARRAY_SIZE(handles);

		if (handles[at]) {
			CHECK_EQ(0, hbuf_table_remove(table, handles[at], &value));
			CHECK_EQ(values[at], value);
		}
		values[at] = (uint32_t)random_next(&state) * UINT64_C(0x100000001);
		handles[at] = insert_value(table, values[at], i & HBUF_INSERT_CYCLIC);
	}
	return 0;
}

TEST_F(racing, writers_never_share_an_index)
{
	int writers = variant->table_flags & HBUF_TABLE_SINGLE_THREAD ? 1 : 4;

	table = OPEN_TABLE(32);
	race(read_halves, insert_and_remove, writers);
	EXPECT_EQ(8 * writers, table_stats(table).count);
}

BACKEND_FIXTURE(latest);

static _Atomic uint64_t newest;

static void publish_version(uint64_t version)
{
	uint64_t *words = alloc_buf(pool, 256);
	hbuf_handle buffer;

	words[0] = version;
	fill_pattern(&words[1], 248, version);
	CHECK_EQ(0, hbuf_publish(pool, words, 256, &buffer));
	CHECK_EQ(0, hbuf_table_set(table, 3, buffer, 0, NULL));
	newest = version;
	CHECK_EQ(0, hbuf_put(pool, buffer));
}

static int write_versions(void *arg)
{
	for (int version = 1; version <= rounds; version++)
		publish_version(version);
	return 0;
}

static int read_versions(void *arg)
{
	struct hbuf_pool *reader = dup_pool(pool, HBUF_RDONLY);
	struct hbuf_table *view = find_table(reader, "t");
	uint64_t last = 0;

	readers_ready++;
	do {
		uint64_t floor = newest, *words;
		hbuf_handle buffer;

		CHECK_EQ(0, hbuf_table_at(view, 3, NULL, NULL));
		CHECK_EQ(0, hbuf_table_get(view, 3, &buffer, (void **)&words, NULL));
		CHECK(words[0] >= floor && words[0] >= last);
		last = words[0];
		CHECK(has_pattern(&words[1], 248, last));
		CHECK_EQ(0, hbuf_put(reader, buffer));
	} while (!stop);
	hbuf_table_close(view);
	hbuf_pool_close(reader);
	return 0;
}

TEST_F(latest, the_slot_is_never_empty_or_stale)
{
	pool = OPEN_POOL(.size = MiB(1));
	table = open_table(pool, "t", HBUF_TABLE_BUFFERS, 4);
	publish_version(0);
	race(read_versions, write_versions, 1);
	EXPECT_EQ(1, pool_stats(pool).handles);
	EXPECT_EQ(0, hbuf_table_remove_at(table, 3, NULL));
	hbuf_table_close(table);
}

TEST_HARNESS_MAIN
