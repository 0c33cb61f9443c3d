// SPDX-License-Identifier: MIT
/* Tables in a pool: their names, their writers, and entries that refer to buffers. */
#include "kselftest_harness.h"
#include "helpers/procs.h"
#include "helpers/tables.h"

BACKEND_FIXTURE(shared);

#define TRY_OPEN(name, how, ...) \
	hbuf_table_open(&table, pool, name, how, &(struct hbuf_table_params){ __VA_ARGS__ })

TEST_F(shared, opening_checks_names_flags_and_parameters)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_table *table = NULL;
	char name[65] = {};

	hbuf_table_close(open_table(pool, "t", 0, 10));
	EXPECT_EQ(-ENOENT, hbuf_table_open(&table, pool, "u", 0, NULL));
	EXPECT_EQ(-ENOENT, hbuf_table_unlink(pool, "u"));
	EXPECT_EQ(-EINVAL, hbuf_table_open(&table, pool, "", HBUF_CREATE, NULL));
	EXPECT_EQ(-EINVAL, hbuf_table_open(&table, pool, NULL, HBUF_CREATE, NULL));
	EXPECT_EQ(-EINVAL, hbuf_table_open(&table, pool, "t", HBUF_EXCL, NULL));
	EXPECT_EQ(-EINVAL, hbuf_table_open(&table, pool, "t", HBUF_RDONLY, NULL));
	EXPECT_EQ(-EEXIST, TRY_OPEN("t", HBUF_CREATE | HBUF_EXCL, .max_entries = 10));
	EXPECT_EQ(-EEXIST, TRY_OPEN("t", 0, .max_entries = 11));
	EXPECT_EQ(-EEXIST, TRY_OPEN("t", 0, .flags = HBUF_TABLE_BUFFERS, .max_entries = 10));
	EXPECT_EQ(-EINVAL, TRY_OPEN("u", HBUF_CREATE, .flags = HBUF_TABLE_SINGLE_THREAD));
	EXPECT_EQ(-EINVAL, TRY_OPEN("u", HBUF_CREATE, .reserved[0] = 1));
	EXPECT_EQ(-EMLINK, TRY_OPEN("u", HBUF_CREATE, .max_entries = MAX_ENTRIES + 1));
	memset(name, 'n', 64);
	EXPECT_EQ(-ENAMETOOLONG, hbuf_table_open(&table, pool, name, HBUF_CREATE, NULL));
	EXPECT_EQ(NULL, table);
	hbuf_table_close(open_table(pool, name + 1, 0, 1));

	ASSERT_EQ(0, hbuf_table_open(&table, pool, "t", HBUF_CREATE, NULL));
	EXPECT_EQ(10, table_stats(table).max_entries);
	hbuf_table_close(table);
}

TEST_F(shared, a_pool_has_1024_tables)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_table *table;
	char name[16];

	for (int i = 0; i < 1024; i++) {
		snprintf(name, sizeof(name), "%d", i);
		hbuf_table_close(open_table(pool, name, 0, 1));
	}
	EXPECT_EQ(-EMLINK, hbuf_table_open(&table, pool, "more", HBUF_CREATE, NULL));
	EXPECT_EQ(0, hbuf_table_unlink(pool, "7"));
	hbuf_table_close(open_table(pool, "more", 0, 1));
}

TEST_F(shared, unlinking_ends_entries_and_frees_the_name)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_table *old = open_table(pool, "t", HBUF_TABLE_BUFFERS, 0), *new;
	hbuf_handle buffer = publish_pattern(pool, 100, 1), entry = insert_value(old, buffer, 0);
	struct hbuf_table_stats stats;
	uint32_t cursor = 0;

	EXPECT_EQ(0, hbuf_put(pool, buffer));
	ASSERT_EQ(0, hbuf_table_unlink(pool, "t"));
	EXPECT_EQ(-ESTALE, hbuf_lookup(pool, buffer, NULL, NULL));
	new = open_table(pool, "t", 0, 0);
	EXPECT_EQ(0, insert_index(new, 0));

	EXPECT_EQ(-ESTALE, hbuf_table_lookup(old, entry, NULL));
	EXPECT_EQ(-ENOENT, hbuf_table_at(old, 0, NULL, NULL));
	EXPECT_EQ(-EIDRM, hbuf_table_insert(old, buffer, 0, NULL));
	EXPECT_EQ(-EIDRM, hbuf_table_remove(old, entry, NULL));
	EXPECT_EQ(-EIDRM, hbuf_table_get(old, 0, NULL, NULL, NULL));
	EXPECT_EQ(-EIDRM, hbuf_table_next(old, &cursor, NULL, NULL));
	EXPECT_EQ(-EIDRM, hbuf_table_stat(old, &stats));
	EXPECT_EQ(-EIDRM, get_attr(pool, old, entry, 1));
	hbuf_table_close(old);
	hbuf_table_close(new);
}

TEST_F(shared, an_entry_goes_with_its_last_writer_unless_it_persists)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *peer = dup_pool(pool, 0);
	struct hbuf_table *ours = open_table(pool, "t", 0, 0), *theirs = find_table(peer, "t");

	insert_value(theirs, 10, 0);
	insert_value(theirs, 11, HBUF_INSERT_PERSIST);
	insert_value(theirs, 12, 0);
	insert_value(ours, 13, HBUF_INSERT_PERSIST);
	ASSERT_EQ(0, hbuf_table_set(ours, 2, 22, 0, NULL));
	ASSERT_EQ(0, hbuf_table_set(theirs, 3, 23, 0, NULL));
	hbuf_table_close(find_table(peer, "t"));
	EXPECT_EQ(4, table_stats(ours).count);

	EXPECT_EQ(-EBUSY, hbuf_pool_close_mode(peer, HBUF_CLOSE_REFUSE));
	hbuf_pool_close(peer);
	EXPECT_EQ(2, table_stats(ours).count);
	EXPECT_EQ(11, value_at(ours, 1));
	EXPECT_EQ(22, value_at(ours, 2));
	EXPECT_EQ(-EBADF, hbuf_table_insert(theirs, 1, 0, NULL));
	hbuf_table_close(theirs);
	hbuf_table_close(ours);
}

TEST_F(shared, entries_hold_references_to_buffers)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_table *table = open_table(pool, "t", HBUF_TABLE_BUFFERS, 2);
	hbuf_handle buffer = publish_pattern(pool, 100, 1), entry, copy, got;
	void *data;

	entry = insert_value(table, buffer, 0);
	EXPECT_EQ(-EBUSY, hbuf_take(pool, buffer, &data));
	EXPECT_EQ(0, hbuf_put(pool, buffer));
	/* The entry's is the only reference, and must not go before the new one is taken. */
	ASSERT_EQ(0, hbuf_table_set(table, 0, buffer, 0, &entry));
	ASSERT_EQ(0, hbuf_table_dup(table, entry, 0, &copy));
	EXPECT_EQ(-ENOSPC, hbuf_table_insert(table, buffer, 0, NULL));
	EXPECT_EQ(-EINVAL, hbuf_table_insert(table, 2, HBUF_INSERT_DIRECT, NULL));
	EXPECT_EQ(-ESTALE, hbuf_table_set(table, 0, 0, 0, NULL));

	EXPECT_EQ(0, hbuf_table_remove(table, entry, NULL));
	EXPECT_EQ(0, pool_stats(pool).own_refs);
	EXPECT_EQ(-ENOENT, hbuf_table_get(table, 0, &got, NULL, NULL));
	ASSERT_EQ(0, hbuf_table_remove(table, copy, &got));
	EXPECT_EQ(buffer, got);
	EXPECT_EQ(0, hbuf_put(pool, got));
	EXPECT_EQ(-ESTALE, hbuf_table_insert(table, buffer, 0, NULL));
	hbuf_table_close(table);
}

TEST_F(shared, a_read_only_client_reads_the_latest_value)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *reader = dup_pool(pool, HBUF_RDONLY);
	struct hbuf_table *table = open_table(pool, "t", HBUF_TABLE_BUFFERS, 0);
	struct hbuf_table *view = find_table(reader, "t"), *none;
	hbuf_handle got[2], entry;
	void *data[2];
	size_t len;

	for (int i = 0; i < 2; i++) {
		hbuf_handle buffer = publish_pattern(pool, 100 + i, i);

		ASSERT_EQ(0, hbuf_table_set(table, 7, buffer, 0, &entry));
		EXPECT_EQ(0, hbuf_put(pool, buffer));
		ASSERT_EQ(0, hbuf_table_get(view, 7, &got[i], &data[i], &len));
		EXPECT_TRUE(got[i] == buffer && len == 100 + i);
	}
	EXPECT_TRUE(has_pattern(data[0], 100, 0) && has_pattern(data[1], 101, 1));
	EXPECT_EQ(0, hbuf_put(reader, got[0]));
	EXPECT_EQ(1, pool_stats(pool).handles);

	EXPECT_EQ(-EROFS, hbuf_table_insert(view, got[1], 0, NULL));
	EXPECT_EQ(-EROFS, hbuf_table_set(view, 7, got[1], 0, NULL));
	EXPECT_EQ(-EROFS, hbuf_table_remove(view, entry, NULL));
	EXPECT_EQ(-EROFS, hbuf_table_dup(view, entry, 0, NULL));
	EXPECT_EQ(-EROFS, hbuf_table_unlink(reader, "t"));
	EXPECT_EQ(-EROFS, hbuf_table_open(&none, reader, "u", HBUF_CREATE, NULL));
	EXPECT_EQ(1, table_stats(view).count);
	hbuf_table_close(view);
	hbuf_pool_close(reader);
	hbuf_table_close(table);
	EXPECT_EQ(0, hbuf_table_unlink(pool, "t"));
}

TEST_F(shared, batches_insert_and_remove)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_table *table = open_table(pool, "t", 0, 1);
	hbuf_handle old = insert_value(table, 5, 0), new, none = 0;
	struct hbuf_batch *batch;
	uint64_t value;

	ASSERT_EQ(0, hbuf_batch_create(&batch, pool, 3, 0));
	EXPECT_EQ(0, hbuf_batch_remove(batch, table, old, &value));
	EXPECT_EQ(1, hbuf_batch_insert(batch, table, 6, 0, &new));
	EXPECT_EQ(2, hbuf_batch_insert(batch, table, 7, 0, &none));
	EXPECT_EQ(-ENOSPC, hbuf_batch_run(batch, HBUF_NOWAIT));
	EXPECT_TRUE(value == 5 && !none);
	EXPECT_TRUE(!hbuf_table_lookup(table, new, &value) && value == 6);
	hbuf_batch_destroy(batch);
	hbuf_table_close(table);
}

TEST_HARNESS_MAIN
