// SPDX-License-Identifier: MIT
/* Private tables, beside the khash under UCX's pointer map and Open MPI's pointer array. */
#include <err.h>
#include <math.h>
#include <opal/class/opal_pointer_array.h>
#include <stdio.h>
#include <ucs/datastruct/khash.h>
#include <unistd.h>

#include "native.h"

#define MILLION 1000000
#define PICKS (1 << 20)
#define RUN 64
#define SIZES 8 /* spread evenly, on a logarithmic scale, over one doubling */

/* NOLINTNEXTLINE(clang-analyzer-*, bugprone-*) */
KHASH_MAP_INIT_INT64(keys, uint64_t)

static struct hbuf_table *table;
static khash_t(keys) * hash;
static opal_pointer_array_t *array;
static uint64_t handles[MILLION], keys[MILLION], last_key;

static struct bare_slot {
	uint64_t handle;
	uint64_t value;
} * bare;

/* Which entries to use, and their keys, so that finding a key costs neither side a miss. */
static uint32_t picks[PICKS];
static uint64_t picked_handles[PICKS], picked_keys[PICKS], picked_bare[PICKS];

/* As UCX's pointer map makes them: a counter with its low bit set. */
static uint64_t khash_insert(uint64_t value)
{
	uint64_t key = (last_key += 2) | 1;
	int ret;
	khiter_t at = kh_put(keys, hash, key, &ret);

	MUST(ret);
	kh_value(hash, at) = value;
	return key;
}

static void our_lookup(unsigned long count)
{
	for (unsigned long i = 0; i < count; i++) {
		uint64_t value;

		MUST(hbuf_table_lookup(table, picked_handles[i % PICKS], &value));
		USE(value);
	}
}

static void khash_lookup(unsigned long count)
{
	for (unsigned long i = 0; i < count; i++) {
		khiter_t at = kh_get(keys, hash, picked_keys[i % PICKS]);

		MUST(at == kh_end(hash) ? -1 : 0);
		USE(kh_value(hash, at));
	}
}

/* The least that can tell a stale handle: an array, with no bounds check and no second look. */
static void array_lookup(unsigned long count)
{
	for (unsigned long i = 0; i < count; i++) {
		uint64_t handle = picked_bare[i % PICKS];
		const struct bare_slot *slot = &bare[(uint32_t)handle];

		MUST(slot->handle == handle ? 0 : -ESTALE);
		USE(slot->value);
	}
}

/* An index has no generation, so this lookup cannot tell a stale one. */
static void opal_lookup(unsigned long count)
{
	for (unsigned long i = 0; i < count; i++)
		MUST(opal_pointer_array_get_item(array, (int)picks[i % PICKS]) ? 0 : -1);
}

/* A run's entries are random, and all differ. */
static inline uint32_t run_pick(unsigned long first, unsigned int i)
{
	return picks[(first + i) % PICKS] / RUN * RUN + i;
}

static void our_churn(unsigned long count)
{
	for (unsigned long first = 0; first < count; first += RUN) {
		for (unsigned int i = 0; i < RUN; i++)
			MUST(hbuf_table_remove(table, handles[run_pick(first, i)], NULL));
		for (unsigned int i = 0; i < RUN; i++)
			MUST(hbuf_table_insert(table, i, 0, &handles[run_pick(first, i)]));
	}
}

static void khash_churn(unsigned long count)
{
	for (unsigned long first = 0; first < count; first += RUN) {
		for (unsigned int i = 0; i < RUN; i++) {
			khiter_t at = kh_get(keys, hash, keys[run_pick(first, i)]);

			MUST(at == kh_end(hash) ? -1 : 0);
			kh_del(keys, hash, at);
		}
		for (unsigned int i = 0; i < RUN; i++)
			keys[run_pick(first, i)] = khash_insert(i);
	}
}

static void opal_churn(unsigned long count)
{
	for (unsigned long first = 0; first < count; first += RUN) {
		for (unsigned int i = 0; i < RUN; i++)
			MUST(opal_pointer_array_set_item(array, (int)run_pick(first, i), NULL));
		for (unsigned int i = 0; i < RUN; i++)
			MUST(opal_pointer_array_add(array, picks));
	}
}

static double resident_bytes(void)
{
	FILE *statm = fopen("/proc/self/statm", "re");
	unsigned long pages;

	if (!statm || fscanf(statm, "%*u %lu", &pages) != 1)
		errx(1, "cannot read /proc/self/statm");
	fclose(statm);
	return (double)pages * getpagesize();
}

static void fill(unsigned int count, unsigned int flags)
{
	hbuf_table_close(table);
	kh_destroy(keys, hash);
	MUST(hbuf_table_private(&table, &(struct hbuf_table_params){ .flags = flags }));
	for (unsigned int i = 0; i < count; i++) {
		MUST(hbuf_table_insert(table, i, 0, &handles[i]));
		bare[i] = (struct bare_slot){ 1ULL << 32 | i, i };
	}

	hash = kh_init(keys);
	for (unsigned int i = 0; i < count; i++)
		keys[i] = khash_insert(i);
	opal_pointer_array_remove_all(array);
	for (unsigned int i = 0; i < count; i++)
		MUST(opal_pointer_array_add(array, picks));
	for (unsigned int i = 0; i < PICKS; i++) {
		picks[i] = bench_random() % count;
		picked_handles[i] = handles[picks[i]];
		picked_keys[i] = keys[picks[i]];
		picked_bare[i] = bare[picks[i]].handle;
	}
}

static unsigned int entries_of_size(int nr)
{
	return MILLION / 2.0 * exp2((nr + 0.5) / SIZES);
}

/* A key, a value and two bits for each bucket. */
static double khash_bytes(void)
{
	double sum = 0;

	kh_destroy(keys, hash);
	hash = kh_init(keys);
	for (int nr = 0; nr < SIZES; nr++) {
		while (kh_size(hash) < entries_of_size(nr))
			khash_insert(0);
		sum += kh_n_buckets(hash) * (2 * sizeof(uint64_t) + 0.25) / kh_size(hash);
	}
	return sum / SIZES;
}

/* What the table adds to the process, which for an embedded pool includes the core's records. */
static double our_bytes(struct hbuf_pool *pool)
{
	double before = resident_bytes(), sum = 0;
	struct hbuf_table *measured;
	unsigned int count = 0;
	hbuf_handle handle;

	MUST(pool ? hbuf_table_open(&measured, pool, "measured", HBUF_CREATE, NULL) :
		    hbuf_table_private(&measured, NULL));
	for (int nr = 0; nr < SIZES; nr++) {
		for (; count < entries_of_size(nr); count++)
			MUST(hbuf_table_insert(measured, count, 0, &handle));
		sum += (resident_bytes() - before) / count;
	}
	return sum / SIZES;
}

/* The tables stay open, so that nothing reuses memory that is resident already. */
static void bench_table_bytes(void)
{
	struct bench_case private = { "table_bytes", .peer_name = "khash" };
	struct bench_case shared = { "table_bytes_shared", .peer_name = "khash", .target = 1 };
	double private_bytes = our_bytes(NULL), shared_bytes;
	struct hbuf_pool *pool;

	MUST(hbuf_pool_open(&pool, NULL, HBUF_CREATE | HBUF_EMBEDDED, NULL));
	shared_bytes = our_bytes(pool);
	bench_row(private, private_bytes, khash_bytes(), "B");
	bench_row(shared, shared_bytes, khash_bytes(), "B");
}

void bench_tables(void)
{
	if (bench_wanted("table_bytes"))
		bench_table_bytes();
	if (!bench_wanted("lookup") && !bench_wanted("churn"))
		return;
	array = OBJ_NEW(opal_pointer_array_t);
	MUST(opal_pointer_array_init(array, MILLION, MILLION, 1));
	bare = calloc(MILLION, sizeof(*bare));
	MUST(bare ? 0 : -ENOMEM);

	fill(1000, HBUF_TABLE_SINGLE_THREAD);
	BENCH("lookup_1k", our_lookup, "khash", khash_lookup, PICKS, .target = 0.6);
	BENCH("lookup_1k_opal", our_lookup, "opal_pointer_array", opal_lookup, .count = PICKS);

	fill(MILLION, HBUF_TABLE_SINGLE_THREAD);
	BENCH("lookup_1m", our_lookup, "khash", khash_lookup, .count = PICKS);
	BENCH("lookup_1m_floor", our_lookup, "bare_array", array_lookup, PICKS, .target = 1.15);
	BENCH("lookup_1m_opal", our_lookup, "opal_pointer_array", opal_lookup, .count = PICKS);
	BENCH("churn_1m", our_churn, "khash", khash_churn, .count = PICKS / 4);
	BENCH("churn_1m_opal", our_churn, "opal_pointer_array", opal_churn, PICKS / 4,
	      .peer_count = 1 << 12);

	fill(1000, 0);
	BENCH("lookup_1k_threadsafe", our_lookup, "khash", khash_lookup, .count = PICKS);
	fill(MILLION, 0);
	BENCH("lookup_1m_threadsafe", our_lookup, "khash", khash_lookup, .count = PICKS);
	BENCH("churn_1m_threadsafe", our_churn, "khash", khash_churn, PICKS / 4, .target = 1);
}
