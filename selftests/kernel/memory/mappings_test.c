// SPDX-License-Identifier: MIT
/* What mappings cost under memory locks, resource limits and strict overcommit. */
#include <sys/resource.h>
#include <sys/utsname.h>

#include "mappings_fixture.h"

#define USER 61001

static void use_pool(struct hbuf_pool *pool)
{
	hbuf_handle handle = publish_pattern(pool, KiB(64), 1);

	CHECK(has_pattern(data_of(pool, handle), KiB(64), 1));
	CHECK_EQ(0, hbuf_free(pool, alloc_buf(pool, 64)));
}

static int64_t status_of(const char *label)
{
	return read_number("/proc/self/status", label) * 1024LL;
}

static int64_t footprint(void)
{
	return status_of("RssAnon:") + status_of("RssShmem:") + status_of("VmPTE:");
}

/* The footprint, once it includes all that a lock would bring in of the program itself. */
static int64_t settled_footprint(void)
{
	CHECK_EQ(0, mlockall(MCL_CURRENT));
	CHECK_EQ(0, munlockall());
	return footprint();
}

static const struct locking {
	int before, after;
} lockings[] = {
	{ .before = MCL_FUTURE },
	{ .before = MCL_FUTURE | MCL_ONFAULT },
	{ .after = MCL_CURRENT },
	{ .after = MCL_CURRENT | MCL_FUTURE },
	{ .after = MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT },
};

#define FOR_EACH_LOCKING(how) \
	for (const struct locking *how = lockings; how < lockings + ARRAY_SIZE(lockings); how++)

static void lock_all(int flags)
{
	CHECK_EQ(0, flags ? mlockall(flags) : 0);
}

static void open_locked(kind *variant, const struct locking *how)
{
	int64_t before = settled_footprint();
	struct hbuf_pool *pool;

	lock_all(how->before);
	pool = create(variant);
	use_pool(pool);
	use_tables(pool);
	lock_all(how->after);
	use_pool(pool);
	check_cost(SIZE + SLACK, footprint() - before);
}

TEST_F_TIMEOUT(mappings, a_lock_costs_what_is_in_use, 120)
{
	NEED_THE_MACHINE();
	FOR_EACH_LOCKING(how)
	{
		ASSERT_EQ(0, reap(IN_CHILD(open_locked(variant, how))))
		TH_LOG("flags %d before the open, %d after it", how->before, how->after);
	}
}

static void join_locked(kind *variant, const struct locking *how, unsigned int flags)
{
	int64_t before = settled_footprint();
	struct hbuf_pool *pool = create_trimmed(variant);

	lock_all(how->before);
	dup_pool(pool, flags);
	hbuf_pool_close(pool);
	lock_all(how->after);
	check_cost(SIZE + 2 * SLACK, footprint() - before);
}

TEST_F_TIMEOUT(mappings, a_reader_s_lock_refills_no_trimmed_segment, 120)
{
	NEED_THE_MACHINE();
	FOR_EACH_LOCKING(how)
	{
		ASSERT_EQ(0, reap(IN_CHILD(join_locked(variant, how, HBUF_RDONLY))))
		TH_LOG("flags %d before the open, %d after it", how->before, how->after);
	}
}

TEST_F(mappings, a_locked_writer_that_joins_refills_no_trimmed_segment)
{
	NEED_THE_MACHINE();
	join_locked(variant, &(struct locking){ .before = MCL_FUTURE }, 0);
}

TEST_F(mappings, a_writer_s_later_lock_refills_no_trimmed_segment)
{
	struct utsname system;

	NEED_THE_MACHINE();
	ASSERT_EQ(0, uname(&system));
	if (!strcmp(variant->provider, "pages") && !is_embedded(variant) &&
	    strverscmp(system.release, "6.5") < 0)
		SKIP(return, "this kernel's io_uring needs shmem's own fault handler");
	join_locked(variant, &(struct locking){ .after = MCL_CURRENT }, 0);
}

TEST_F(mappings, a_locked_process_takes_no_fault_in_a_buffer)
{
	struct rusage before, after;
	void *buf;

	NEED_THE_MACHINE();
	lock_all(MCL_CURRENT | MCL_FUTURE);
	buf = alloc_buf(create(variant), SIZE);
	ASSERT_EQ(0, getrusage(RUSAGE_SELF, &before));
	memset(buf, 1, SIZE);
	ASSERT_EQ(0, getrusage(RUSAGE_SELF, &after));
	EXPECT_EQ(before.ru_minflt, after.ru_minflt);
}

static void open_with_little_to_lock(kind *variant, int flags)
{
	struct hbuf_pool *pool;

	CHECK_EQ(0, setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ MiB(2), MiB(2) }));
	become_user(USER, USER);
	lock_all(flags);
	pool = create_trimmed(variant);
	use_pool(pool);
	use_tables(pool);
	use_pool(dup_pool(pool, 0));
	dup_pool(pool, HBUF_RDONLY);
	/* The limit is for the program's own memory. */
	CHECK(malloc(KiB(256)));
}

TEST_F(mappings, a_small_limit_on_locked_memory_is_enough)
{
	NEED_THE_MACHINE();
	EXPECT_EQ(0, reap(IN_CHILD(open_with_little_to_lock(variant, MCL_FUTURE))));
	EXPECT_EQ(0, reap(IN_CHILD(open_with_little_to_lock(variant, MCL_FUTURE | MCL_ONFAULT))));
}

static void leave_room(int resource, const char *label, uint64_t room)
{
	struct rlimit limit = { status_of(label) + room, RLIM_INFINITY };

	CHECK_EQ(0, setrlimit(resource, &limit));
}

TEST_F(mappings, too_little_address_space_is_named)
{
	struct hbuf_pool *pool = create(variant), *other;
	struct hbuf_table *table;

	leave_room(RLIMIT_AS, "VmSize:", MiB(1));
	EXPECT_EQ(-EADDRNOTAVAIL, try_create(variant, &other));
	EXPECT_EQ(-EADDRNOTAVAIL, hbuf_table_private(&table, NULL));
	EXPECT_EQ(-EADDRNOTAVAIL, hbuf_table_open(&table, pool, "t", HBUF_CREATE, NULL));
	EXPECT_EQ(-EADDRNOTAVAIL, hbuf_table_private(&table, &largest_table));
	if (grows(variant))
		EXPECT_EQ(-EADDRNOTAVAIL, hbuf_pool_dup(&other, pool, 0));

	/* There is room for the data, but not for the buffer table. */
	leave_room(RLIMIT_AS, "VmSize:", variant->max_size + variant->max_size / 8);
	EXPECT_EQ(-EADDRNOTAVAIL, try_create(variant, &other));
	leave_room(RLIMIT_AS, "VmSize:", variant->max_size / 16 * 21 + MiB(4));
	use_pool(create(variant));
}

TEST_F(mappings, strict_overcommit_counts_what_is_in_use)
{
	int64_t total = read_number("/proc/meminfo", "MemTotal:"), committed;
	struct hbuf_pool *pool;

	NEED_THE_MACHINE();
	committed = read_number("/proc/meminfo", "Committed_AS:");
	/* This leaves about 100 MiB, and the 128 that the kernel keeps from a large process. */
	ASSERT_TRUE(write_number(RATIO, (committed + 208 * 1024) * 100 / total + 1));
	ASSERT_TRUE(write_number(OVERCOMMIT, 2));
	pool = create(variant);
	use_pool(pool);
	use_tables(pool);
}

/* Writable private memory is what strict overcommit counts too, but this limit is exact. */
TEST_F(mappings, a_buffer_that_cannot_be_recorded_is_not_lost)
{
	struct hbuf_pool *pool = create(variant), *other = dup_pool(pool, 0);
	hbuf_handle handle = publish_pattern(pool, KiB(64), 1);
	struct hbuf_batch *batch;
	void *buf = NULL;

	ASSERT_EQ(0, hbuf_get(other, handle, NULL, NULL));
	ASSERT_EQ(0, hbuf_put(pool, handle));
	ASSERT_EQ(0, hbuf_batch_create(&batch, other, 1, 0));
	ASSERT_EQ(0, hbuf_batch_alloc(batch, 64, &buf));
	free(malloc(KiB(64)));

	leave_room(RLIMIT_DATA, "VmData:", 0);
	EXPECT_EQ(-ENOMEM, hbuf_alloc(other, 64, &buf));
	EXPECT_EQ(-ENOMEM, hbuf_batch_run(batch, HBUF_NOWAIT));
	EXPECT_EQ(-ENOMEM, hbuf_take(other, handle, &buf));
	leave_room(RLIMIT_DATA, "VmData:", MiB(64));

	ASSERT_EQ(0, hbuf_take(other, handle, &buf));
	EXPECT_TRUE(has_pattern(buf, KiB(64), 1));
	EXPECT_EQ(0, hbuf_free(other, buf));
	hbuf_batch_destroy(batch);
	EXPECT_EQ(0, hbuf_pool_close_mode(other, HBUF_CLOSE_REFUSE));
	check_empty(pool);
}

TEST(huge_mappings_survive_a_small_limit_on_locked_memory)
{
	struct hbuf_pool *pool;
	void *buf;

	NEED_THE_MACHINE();
	if (access("/sys/kernel/mm/transparent_hugepage", F_OK))
		SKIP(return, "this kernel has no huge pages");
	ASSERT_EQ(0, setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ MiB(2), MiB(2) }));
	become_user(USER, USER);
	lock_all(MCL_FUTURE);
	pool = NEW_POOL(.size = SIZE, .max_size = LARGE, .segment_size = SIZE);
	buf = memset(alloc_buf(pool, SIZE), 1, SIZE);
	EXPECT_EQ(SIZE / 1024, read_number("/proc/self/smaps_rollup", "ShmemPmdMapped:"));
	EXPECT_EQ(0, hbuf_free(pool, buf));
}

TEST_HARNESS_MAIN
