// SPDX-License-Identifier: MIT
/* tables: request IDs in a private table, and a latest-value slot. It needs no module. */
#include <err.h>
#include <errno.h>
#include <hbuf.h>
#include <stdio.h>
#include <string.h>

#define expect(condition) ((condition) ? (void)0 : errx(1, "line %d: not %s", __LINE__, #condition))

static void check(int result)
{
	if (result < 0)
		errx(1, "%s", hbuf_error_detail(result));
}

static void show_request_ids(void)
{
	struct hbuf_table *requests;
	uint64_t first, second, value;

	check(hbuf_table_private(&requests, NULL));
	check(hbuf_table_insert(requests, 1000, 0, &first));
	check(hbuf_table_remove(requests, first, &value));
	expect(value == 1000);

	check(hbuf_table_insert(requests, 2000, 0, &second));
	expect(hbuf_handle_index(second) == hbuf_handle_index(first));
	expect(hbuf_table_lookup(requests, first, &value) == -ESTALE);
	hbuf_table_close(requests);
	puts("request IDs: the index is reused, and the old handle is stale");
}

static void post(struct hbuf_pool *pool, struct hbuf_table *table, const char *text)
{
	size_t len = strlen(text) + 1;
	hbuf_handle buffer;
	void *buf;

	check(hbuf_alloc(pool, len, &buf));
	memcpy(buf, text, len);
	check(hbuf_publish(pool, buf, len, &buffer));
	check(hbuf_table_set(table, 0, buffer, HBUF_INSERT_PERSIST, NULL));
	check(hbuf_put(pool, buffer));
}

static void show_latest_value(struct hbuf_pool *pool)
{
	const struct hbuf_table_params params = { .flags = HBUF_TABLE_BUFFERS };
	struct hbuf_table *table;
	hbuf_handle buffer;
	void *text;

	check(hbuf_table_open(&table, pool, "latest", HBUF_CREATE, &params));
	post(pool, table, "one");
	check(hbuf_table_get(table, 0, &buffer, &text, NULL));
	post(pool, table, "two");
	expect(!strcmp(text, "one"));
	check(hbuf_put(pool, buffer));

	check(hbuf_table_get(table, 0, &buffer, &text, NULL));
	expect(!strcmp(text, "two"));
	check(hbuf_put(pool, buffer));
	hbuf_table_close(table);
	puts("latest value: a client keeps its version while the next replaces it");
}

int main(void)
{
	struct hbuf_pool *pool;

	show_request_ids();
	check(hbuf_pool_open(&pool, NULL, HBUF_CREATE | HBUF_EMBEDDED, NULL));
	show_latest_value(pool);
	hbuf_pool_close(pool);
	return 0;
}
