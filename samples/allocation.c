// SPDX-License-Identifier: MIT
/* allocation: types, alignment, realloc, growth and quotas. It needs no module. */
#include <err.h>
#include <errno.h>
#include <hbuf.h>
#include <stdio.h>
#include <string.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

#define expect(condition) ((condition) ? (void)0 : errx(1, "line %d: not %s", __LINE__, #condition))

enum {
	TYPE_DATA,
	TYPE_METADATA
};

static void check(int result)
{
	if (result < 0)
		errx(1, "%s", hbuf_error_detail(result));
}

static struct hbuf_pool_stats stats_of(struct hbuf_pool *pool)
{
	struct hbuf_pool_stats stats;

	check(hbuf_pool_stat(pool, &stats));
	return stats;
}

static void show_types(struct hbuf_pool *pool)
{
	const struct hbuf_alloc_params metadata = { .type = TYPE_METADATA };
	void *header;

	check(hbuf_alloc_with(pool, 100, &header, &metadata));
	expect(hbuf_usable_size(pool, header) == 128);
	expect(stats_of(pool).type_used[TYPE_METADATA] == 128);
	expect(stats_of(pool).type_used[TYPE_DATA] == 0);
	check(hbuf_free(pool, header));
	puts("types: 100 bytes of metadata count as 128, apart from the data");
}

static void show_alignment(struct hbuf_pool *pool)
{
	const struct hbuf_alloc_params params = { .align = 64 * KIB, .flags = HBUF_ALLOC_ZERO };
	void *buf;

	check(hbuf_alloc_with(pool, 100, &buf, &params));
	expect((uintptr_t)buf % (64 * KIB) == 0);
	check(hbuf_free(pool, buf));
	puts("alignment: a zeroed buffer starts on a 64 KiB boundary");
}

static void show_realloc(struct hbuf_pool *pool)
{
	void *buf;

	check(hbuf_alloc(pool, sizeof("kept"), &buf));
	memcpy(buf, "kept", sizeof("kept"));
	check(hbuf_realloc(pool, MIB, &buf));
	expect(hbuf_realloc(pool, 5 * MIB, &buf) == -EFBIG); /* more than a segment */
	expect(strcmp(buf, "kept") == 0);
	check(hbuf_free(pool, buf));
	puts("realloc: the contents outlast a move and a refusal");
}

static void show_growth(struct hbuf_pool *pool)
{
	void *first, *second, *third;

	check(hbuf_alloc(pool, 4 * MIB, &first));
	check(hbuf_alloc(pool, 4 * MIB, &second));
	expect(stats_of(pool).committed == 8 * MIB);
	expect(hbuf_alloc(pool, 1, &third) == -ENOSPC);

	check(hbuf_free(pool, first));
	check(hbuf_free(pool, second));
	expect(hbuf_pool_trim(pool) == 1);
	expect(stats_of(pool).committed == 4 * MIB);
	puts("growth: from 4 MiB to the maximum of 8, and back");
}

static void show_quota(struct hbuf_pool *pool)
{
	struct hbuf_pool *producer;
	void *buf;

	check(hbuf_pool_dup(&producer, pool, 0));
	check(hbuf_pool_set_quota(producer, MIB));
	check(hbuf_alloc(producer, MIB, &buf));
	expect(hbuf_alloc(producer, 1, &buf) == -EDQUOT);

	check(hbuf_alloc(pool, MIB, &buf));
	check(hbuf_free(pool, buf));

	hbuf_pool_close(producer); /* frees its buffer */
	expect(stats_of(pool).used == 0);
	puts("quotas: one client stops at 1 MiB while another goes on");
}

int main(void)
{
	const struct hbuf_pool_params params = {
		.size = 4 * MIB,
		.max_size = 8 * MIB,
		.arena_of = { [TYPE_METADATA] = 1 },
	};
	struct hbuf_pool *pool;

	check(hbuf_pool_open(&pool, NULL, HBUF_CREATE | HBUF_EMBEDDED, &params));
	show_types(pool);
	show_alignment(pool);
	show_realloc(pool);
	show_growth(pool);
	show_quota(pool);
	hbuf_pool_close(pool);
	return 0;
}
