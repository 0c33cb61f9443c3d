// SPDX-License-Identifier: MIT
/* A pool's tables, beside the kernel's IDR. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "module.h"

#define MILLION 1000000
#define IDR_PAIRS "/sys/module/hbuf_bench_idr/parameters/pairs"

static struct hbuf_pool *pool;
static struct hbuf_batch *batch;
static struct hbuf_table *large, *small;
static hbuf_handle handles[BATCH];
static int idr;

static inline void insert_batch(struct hbuf_table *table)
{
	for (int i = 0; i < BATCH; i++)
		MUST(hbuf_batch_insert(batch, table, i, 0, &handles[i]));
	MUST(hbuf_batch_run(batch, HBUF_NOWAIT));
}

static inline void batched_pairs(struct hbuf_table *table, unsigned long count)
{
	for (count /= BATCH; count--;) {
		insert_batch(table);
		for (int i = 0; i < BATCH; i++)
			MUST(hbuf_batch_remove(batch, table, handles[i], NULL));
		MUST(hbuf_batch_run(batch, HBUF_NOWAIT));
	}
}

static void large_pairs(unsigned long count)
{
	batched_pairs(large, count);
}

static void small_pairs(unsigned long count)
{
	batched_pairs(small, count);
}

static void single_pairs(unsigned long count)
{
	while (count--) {
		MUST(hbuf_table_insert(large, count, 0, handles));
		MUST(hbuf_table_remove(large, *handles, NULL));
	}
}

/* The whole turn is one system call. */
static void idr_pairs(unsigned long count)
{
	MUST_SYS(dprintf(idr, "%lu", count));
}

static struct hbuf_table *filled_table(const char *name, unsigned int count)
{
	struct hbuf_table *table;

	MUST(hbuf_table_open(&table, pool, name, HBUF_CREATE, NULL));
	for (count /= BATCH; count--;)
		insert_batch(table);
	return table;
}

void bench_shared_tables(void)
{
	if (!bench_wanted("ktable"))
		return;
	MUST(hbuf_pool_open(&pool, NULL, HBUF_CREATE, NULL));
	MUST(hbuf_batch_create(&batch, pool, BATCH, 0));
	large = filled_table("large", MILLION);
	small = filled_table("small", MILLION / 10);

	idr = open(IDR_PAIRS, O_WRONLY | O_CLOEXEC);
	if (idr >= 0) {
		BENCH("ktable", large_pairs, "idr", idr_pairs, .count = 16384);
		BENCH("ktable_unbatched", single_pairs, "idr", idr_pairs, .count = 4096);
		close(idr);
	} else {
		warn("ktable is left out: it needs root, and hbuf_bench_idr.ko loaded: " IDR_PAIRS);
	}
	BENCH("ktable_10x_entries", large_pairs, "hbuf_100k", small_pairs, .count = 16384);

	hbuf_batch_destroy(batch);
	hbuf_table_close(large);
	hbuf_table_close(small);
	hbuf_pool_close(pool);
}
