// SPDX-License-Identifier: MIT
/* Tables: first what every kind does, and then what needs a pool. */
#include "kselftest_harness.h"
#include "helpers/procs.h"
#include "helpers/tables.h"

#define MAX_ENTRIES (1U << 26)

TABLE_FIXTURE(tables);

static uint32_t insert_index(struct hbuf_table *table, unsigned int flags)
{
	return hbuf_handle_index(insert_value(table, 0, flags));
}

TEST_F(tables, inserts_take_the_lowest_free_index)
{
	struct hbuf_table *table = OPEN_TABLE(5);
	hbuf_handle handle = 0;

	for (int i = 0; i < 5; i++) {
		EXPECT_EQ(i, table_stats(table).lowest_free);
		EXPECT_EQ(i, insert_index(table, 0));
	}
	EXPECT_EQ(-ENOSPC, hbuf_table_insert(table, 1, 0, &handle));
	EXPECT_EQ(-ENOSPC, hbuf_table_insert(table, 1, HBUF_INSERT_CYCLIC, &handle));
	EXPECT_EQ(0, handle);
	EXPECT_EQ(5, table_stats(table).lowest_free);
	EXPECT_EQ(0, hbuf_table_remove_at(table, 1, NULL));
	EXPECT_EQ(0, hbuf_table_remove_at(table, 3, NULL));
	EXPECT_EQ(2, table_stats(table).free);
	EXPECT_EQ(1, insert_index(table, 0));
	EXPECT_EQ(3, insert_index(table, 0));
}

TEST_F(tables, cyclic_inserts_go_on_and_wrap)
{
	struct hbuf_table *table = OPEN_TABLE(4);

	EXPECT_EQ(0, insert_index(table, HBUF_INSERT_CYCLIC));
	EXPECT_EQ(0, hbuf_table_remove_at(table, 0, NULL));
	EXPECT_EQ(1, insert_index(table, HBUF_INSERT_CYCLIC));
	EXPECT_EQ(0, hbuf_table_insert_at(table, 2, 0, 0, NULL));
	EXPECT_EQ(3, insert_index(table, HBUF_INSERT_CYCLIC));
	EXPECT_EQ(0, insert_index(table, HBUF_INSERT_CYCLIC));
}

TEST_F(tables, the_headers_lookup_agrees_with_the_librarys)
{
	typeof(hbuf_table_lookup) *volatile called = hbuf_table_lookup;
	struct hbuf_table *table = OPEN_TABLE(4);
	hbuf_handle gone = insert_value(table, 5, 0), live = insert_value(table, 7, 0);
	uint64_t ours = 0, theirs = 0;

	ASSERT_EQ(0, hbuf_table_remove(table, gone, NULL));
	for (int bit = 0; bit < 64; bit++) {
		const hbuf_handle wrong[] = { live ^ 1ULL << bit, gone ^ 1ULL << bit, gone, 0 };

		for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
			EXPECT_EQ(-ESTALE, hbuf_table_lookup(table, wrong[i], &ours));
			EXPECT_EQ(-ESTALE, called(table, wrong[i], &theirs));
		}
	}
	EXPECT_EQ(0, ours | theirs);
	EXPECT_EQ(0, hbuf_table_lookup(table, live, &ours) | called(table, live, &theirs));
	EXPECT_EQ(7, ours);
	EXPECT_EQ(7, theirs);
}

TEST_F(tables, any_value_can_be_stored)
{
	static const uint64_t values[] = { 0, 1, 2, UINT64_C(1) << 63, UINT64_MAX };
	struct hbuf_table *table = OPEN_TABLE(0);

	EXPECT_EQ(1 << 20, table_stats(table).max_entries);
	for (int i = 0; i < ARRAY_SIZE(values); i++) {
		hbuf_handle handle = insert_value(table, values[i], 0);
		uint64_t found = 7, removed = 7;

		EXPECT_EQ(0, hbuf_table_lookup(table, handle, &found));
		EXPECT_EQ(values[i], value_at(table, 0));
		EXPECT_EQ(0, hbuf_table_remove(table, handle, &removed));
		EXPECT_TRUE(found == values[i] && removed == values[i]);
		EXPECT_EQ(-ESTALE, hbuf_table_remove(table, handle, NULL));
		EXPECT_EQ(-ENOENT, hbuf_table_remove_at(table, 0, NULL));
	}
}

TEST_F(tables, set_replaces_and_insert_at_does_not)
{
	struct hbuf_table *table = OPEN_TABLE(100000);
	hbuf_handle old, new, seen;

	ASSERT_EQ(0, hbuf_table_insert_at(table, 99999, 1, 0, &old));
	EXPECT_EQ(-EEXIST, hbuf_table_insert_at(table, 99999, 2, 0, NULL));
	EXPECT_EQ(1, value_at(table, 99999));
	ASSERT_EQ(0, hbuf_table_set(table, 99999, 3, 0, &new));
	EXPECT_EQ(-ESTALE, hbuf_table_lookup(table, old, NULL));
	EXPECT_EQ(-ESTALE, hbuf_table_remove(table, old, NULL));
	ASSERT_EQ(0, hbuf_table_at(table, 99999, NULL, &seen));
	EXPECT_EQ(new, seen);
	EXPECT_EQ(3, value_at(table, 99999));
	EXPECT_EQ(1, table_stats(table).count);
	EXPECT_EQ(0, table_stats(table).lowest_free);

	/* One step of a generation that has the handle's upper 37 bits. */
	EXPECT_EQ(UINT64_C(1) << (64 - 37), new - old);
}

TEST_F(tables, bad_indexes_handles_and_flags_are_refused)
{
	static const uint32_t beyond[] = { 10, 256, MAX_ENTRIES, MAX_ENTRIES + 1, UINT32_MAX };
	struct hbuf_table *table = OPEN_TABLE(10);
	hbuf_handle handle = insert_value(table, 5, 0), out = 7;

	for (int i = 0; i < ARRAY_SIZE(beyond); i++) {
		uint32_t cursor = beyond[i];

		EXPECT_EQ(-ERANGE, hbuf_table_set(table, cursor, 1, 0, &out));
		EXPECT_EQ(-ERANGE, hbuf_table_insert_at(table, cursor, 1, 0, &out));
		EXPECT_EQ(-ENOENT, hbuf_table_at(table, cursor, &out, &out));
		EXPECT_EQ(-ENOENT, hbuf_table_remove_at(table, cursor, &out));
		EXPECT_EQ(0, hbuf_table_next(table, &cursor, &out, &out));
	}
	for (int bit = 0; bit < 64; bit++)
		EXPECT_EQ(-ESTALE, hbuf_table_lookup(table, handle ^ (UINT64_C(1) << bit), &out));
	EXPECT_EQ(-ESTALE, hbuf_table_resolve(table, 0, &out));
	EXPECT_EQ(-ESTALE, hbuf_table_remove(table, 0, &out));
	EXPECT_EQ(-ESTALE, hbuf_table_dup(table, handle + 2, 0, &out));
	EXPECT_EQ(-EINVAL, hbuf_table_insert(table, 2, 1U << 3, &out));
	EXPECT_EQ(-EINVAL, hbuf_table_set(table, 1, 2, HBUF_INSERT_CYCLIC, &out));
	EXPECT_EQ(-EINVAL, hbuf_table_insert_at(table, 1, 2, HBUF_INSERT_DIRECT, &out));
	EXPECT_EQ(-EINVAL, hbuf_table_dup(table, handle, HBUF_INSERT_DIRECT, &out));
	EXPECT_EQ(-EINVAL, hbuf_table_get(table, 0, &out, NULL, NULL));
	EXPECT_EQ(7, out);
	EXPECT_EQ(1, table_stats(table).count);
}

TEST_F(tables, direct_keys_stand_for_themselves)
{
	struct hbuf_table *table = OPEN_TABLE(1);
	uint64_t indirect = insert_value(table, 40, 0), value;
	uint64_t direct = insert_value(table, 42, HBUF_INSERT_DIRECT);

	EXPECT_TRUE(hbuf_key_is_direct(direct));
	EXPECT_FALSE(hbuf_key_is_direct(indirect) || hbuf_key_is_direct(0));
	EXPECT_TRUE(!hbuf_table_resolve(table, direct, &value) && value == 42);
	EXPECT_TRUE(!hbuf_table_resolve(table, indirect, &value) && value == 40);
	EXPECT_TRUE(!hbuf_table_remove(table, direct, &value) && value == 42);
	EXPECT_EQ(-ESTALE, hbuf_table_lookup(table, direct, NULL));
	EXPECT_EQ(-EINVAL, hbuf_table_insert(table, 0, HBUF_INSERT_DIRECT, &value));
	EXPECT_EQ(-EINVAL, hbuf_table_insert(table, 43, HBUF_INSERT_DIRECT, &value));
	EXPECT_EQ(1, table_stats(table).count);
}

TEST_F(tables, iteration_is_in_order_and_survives_removal)
{
	static const uint32_t used[] = { 0, 1, 63, 64, 255, 256, 70000, MAX_ENTRIES - 1 };
	struct hbuf_table *table = OPEN_TABLE(MAX_ENTRIES);
	uint32_t cursor = 0;
	uint64_t value, handle;

	for (int i = ARRAY_SIZE(used); i--;)
		ASSERT_EQ(0, hbuf_table_set(table, used[i], i, 0, NULL));
	for (int i = 0; i < ARRAY_SIZE(used); i++) {
		ASSERT_EQ(1, hbuf_table_next(table, &cursor, &value, &handle));
		EXPECT_EQ(i, value);
		EXPECT_EQ(used[i], hbuf_handle_index(handle));
		EXPECT_EQ(0, hbuf_table_remove(table, handle, NULL));
	}
	EXPECT_EQ(0, hbuf_table_next(table, &cursor, NULL, NULL));
	EXPECT_EQ(0, table_stats(table).count);
}

/* The module's share can be told apart only where nothing else runs. */
static long kib_in_use(void)
{
	long kib = read_number("/proc/self/status", "RssAnon:");

	if (in_guest())
		kib += read_number("/proc/meminfo", "Shmem:") +
		       read_number("/proc/meminfo", "SUnreclaim:");
	return kib;
}

TEST_F(tables, memory_follows_use)
{
	long before = kib_in_use();
	struct hbuf_table *table;

	if (variant->flags == HBUF_CREATE && !in_guest())
		SKIP(return, "other programs disturb the kernel's figures");
	if (getenv("QEMU_PAGESIZE"))
		SKIP(return, "the figures include the emulator's own tables of pages");
	/* Its slots alone would take 1 GiB. */
	table = OPEN_TABLE(MAX_ENTRIES);
	for (int i = 0; i < 1000; i++)
		insert_value(table, i, 0);
	EXPECT_GT(4096, kib_in_use() - before);

	for (uint32_t i = 64; i; i--) {
		ASSERT_EQ(0, hbuf_table_set(table, (i << 20) - 1, i, 0, NULL));
		EXPECT_EQ(i, value_at(table, (i << 20) - 1));
	}
	EXPECT_GT(16384, kib_in_use() - before);
	EXPECT_EQ(MAX_ENTRIES - 1064, table_stats(table).free);
}

/* A word of the bitmap's levels covers 2^6, 2^14, 2^20 and 2^26 entries. */
TEST_F(tables, lowest_free_is_found_across_the_levels)
{
	const uint32_t count = (in_guest() && self->pool ? 1 << 15 : 1 << 20) + 20000;
	const uint32_t holes[] = {
		0, 63, 64, 255, 256, 16383, 16384, count - 20001, count - 20000, count - 1
	};
	struct hbuf_table *table = OPEN_TABLE(MAX_ENTRIES);

	for (uint32_t i = 0; i < count; i++)
		CHECK_EQ(i, insert_index(table, 0));
	for (int low = 0; low < ARRAY_SIZE(holes); low++) {
		for (int high = low + 1; high < ARRAY_SIZE(holes); high++) {
			ASSERT_EQ(0, hbuf_table_remove_at(table, holes[low], NULL));
			ASSERT_EQ(0, hbuf_table_remove_at(table, holes[high], NULL));
			ASSERT_EQ(holes[low], insert_index(table, 0));
			ASSERT_EQ(holes[high], insert_index(table, 0));
			ASSERT_EQ(count, table_stats(table).lowest_free);
		}
	}
	EXPECT_EQ(count, insert_index(table, HBUF_INSERT_CYCLIC));
}

TEST(private_tables_refuse_what_needs_a_pool)
{
	struct hbuf_table_params params = { .flags = HBUF_TABLE_BUFFERS };
	struct hbuf_table *table;
	hbuf_handle handle;

	EXPECT_EQ(-EINVAL, hbuf_table_private(&table, &params));
	params = (struct hbuf_table_params){ .reserved[3] = 1 };
	EXPECT_EQ(-EINVAL, hbuf_table_private(&table, &params));
	params = (struct hbuf_table_params){ .max_entries = MAX_ENTRIES + 1 };
	EXPECT_EQ(-EMLINK, hbuf_table_private(&table, &params));

	ASSERT_EQ(0, hbuf_table_private(&table, NULL));
	handle = insert_value(table, 1, 0);
	EXPECT_EQ(-EOPNOTSUPP, set_attr(NULL, table, handle, 1, 1));
	EXPECT_EQ(-EOPNOTSUPP, get_attr(NULL, table, handle, 1));
	EXPECT_EQ(-EOPNOTSUPP, delete_attr(NULL, table, handle, 1));
	hbuf_table_close(table);
	hbuf_table_close(NULL);
}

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
