// SPDX-License-Identifier: MIT
/* What every kind of table does, whether it is private or in a pool. */
#include "kselftest_harness.h"
#include "helpers/procs.h"
#include "helpers/tables.h"

TABLE_FIXTURE(tables);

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

TEST_HARNESS_MAIN
