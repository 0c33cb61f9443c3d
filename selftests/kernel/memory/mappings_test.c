// SPDX-License-Identifier: MIT
/* What mappings cost, and what works in them: under memory locks and limits, and in a core dump. */
#include <fcntl.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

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
#define USER 61001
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

static bool is_embedded(kind *variant)
{
	return variant->flags & HBUF_EMBEDDED;
}

static bool grows(kind *variant)
{
	return variant->max_size > SIZE;
}

static int try_create(kind *variant, struct hbuf_pool **pool)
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

static struct hbuf_pool *create(kind *variant)
{
	struct hbuf_pool *pool;

	CHECK_EQ(0, try_create(variant, &pool));
	return pool;
}

/* Fills several more segments, and gives them back. */
static struct hbuf_pool *create_trimmed(kind *variant)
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
static void use_table(struct hbuf_table *table)
{
	uint64_t value;

	CHECK_EQ(0, hbuf_table_set(table, 0, 1, 0, NULL));
	CHECK_EQ(0, hbuf_table_set(table, FAR, 2, 0, NULL));
	CHECK_EQ(0, hbuf_table_at(table, FAR, &value, NULL));
	CHECK_EQ(2, value);
	CHECK_EQ(-ENOENT, hbuf_table_at(table, FAR / 2, &value, NULL));
}

static void use_tables(struct hbuf_pool *pool)
{
	struct hbuf_table *table;

	CHECK_EQ(0, hbuf_table_private(&table, &largest_table));
	use_table(table);
	CHECK_EQ(0, hbuf_table_open(&table, pool, "t", HBUF_CREATE, &largest_table));
	use_table(table);
}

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

static void check_cost(int64_t most, int64_t cost)
{
	CHECK_EQ(most, cost > most ? cost : most);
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

#define MARKER 0x5a
#define MARKED KiB(64)

static _Noreturn void crash(kind *variant)
{
	struct hbuf_pool *pool = create_trimmed(variant);
	void *buf = memset(alloc_buf(pool, MARKED), MARKER, MARKED);
	hbuf_handle handle;

	CHECK_EQ(0, hbuf_publish(pool, buf, MARKED, &handle));
	if (!is_embedded(variant))
		CHECK_EQ(MARKER, *(char *)map(export_buf(pool, handle, 0), 0, MARKED, PROT_READ));
	use_tables(pool);
	CHECK_EQ(0, setrlimit(RLIMIT_CORE, &(struct rlimit){ MiB(64), MiB(64) }));
	abort();
}

static bool core_has_marker(struct stat *core)
{
	int fd = open("core", O_RDONLY);
	char page[4096];

	CHECK_EQ(0, fstat(fd, core));
	check_cost(MiB(64), core->st_size);
	memset(page, MARKER, sizeof(page));
	return memmem(map(fd, 0, core->st_size, PROT_READ), core->st_size, page, sizeof(page));
}

TEST_F_TIMEOUT(mappings, a_core_has_only_the_process_s_own_memory, 120)
{
	struct stat core;

	NEED_THE_MACHINE();
	enter_scratch(self->scratch);
	ASSERT_EQ(128 + SIGABRT, reap(IN_CHILD(crash(variant))));
	EXPECT_EQ(is_embedded(variant), core_has_marker(&core));
	EXPECT_GT((is_embedded(variant) ? SIZE : 0) + 2 * SLACK, core.st_size);
}

/* With no library to ask for anything. The first segment is marked, and the others trimmed. */
static _Noreturn void crash_raw(bool dump)
{
	int fd = MUST(CREATE_POOL(.size = SIZE, .max_size = GROWN));
	char *data = map(fd, DATA, GROWN, READ_WRITE);
	int reader = MUST(OBJECT(fd, HBUF_IOC_CLONE, HBUF_ATTACH_RDONLY));

	memset(data, MARKER, MARKED);
	MUST(OBJECT(fd, HBUF_IOC_GROW, .value = GROWN));
	MUST(OBJECT(fd, HBUF_IOC_TRIM));
	if (dump)
		CHECK_EQ(0, madvise(map(reader, DATA, GROWN, PROT_READ), GROWN, MADV_DODUMP));
	CHECK_EQ(0, setrlimit(RLIMIT_CORE, &(struct rlimit){ MiB(64), MiB(64) }));
	abort();
}

static void check_raw_core(bool dump)
{
	struct stat core;

	CHECK_EQ(128 + SIGABRT, reap(IN_CHILD(crash_raw(dump))));
	CHECK_EQ(dump, core_has_marker(&core));
	check_cost(SIZE + SLACK, core.st_blocks * 512);
}

TEST(a_core_has_a_pool_only_on_request_and_never_its_holes)
{
	char scratch[PATH_MAX];

	NEED_THE_MACHINE();
	enter_scratch(scratch);
	check_raw_core(false);
	check_raw_core(true);
	remove_scratch(scratch);
}

static int futex(void *word, int op, int value)
{
	int ret = syscall(SYS_futex, word, op, value, NULL, NULL, 0);

	return ret < 0 ? -errno : ret;
}

static void check_shared_futex(struct hbuf_pool *pool, struct hbuf_pool *twin)
{
	char *buf = alloc_buf(pool, MiB(2)), *elsewhere = alloc_buf(twin, MiB(2));
	int *word = memset(buf + KiB(64), 0, sizeof(*word));
	pid_t pid;

	CHECK_EQ(-EAGAIN, futex(word, FUTEX_WAIT, 1));
	pid = IN_CHILD(CHECK_EQ(0, futex(word, FUTEX_WAIT, 0)));
	/* Neither another page nor another pool is taken for the same word. */
	AWAIT(process_state(pid) == 'S');
	CHECK_EQ(0, futex(buf, FUTEX_WAKE, 1));
	CHECK_EQ(0, futex(elsewhere + KiB(64), FUTEX_WAKE, 1));
	AWAIT(futex(word, FUTEX_WAKE, 1) == 1);
	CHECK_EQ(0, reap(pid));

	CHECK_EQ(0, sem_init((sem_t *)buf, true, 0));
	pid = IN_CHILD(CHECK_EQ(0, sem_wait((sem_t *)buf)));
	AWAIT(process_state(pid) == 'S');
	CHECK_EQ(0, sem_post((sem_t *)buf));
	CHECK_EQ(0, reap(pid));
	hbuf_pool_close(twin);
	hbuf_pool_close(pool);
}

TEST_F(mappings, a_futex_is_shared)
{
	if (is_embedded(variant))
		SKIP(return, "no other process has an embedded pool");
	check_shared_futex(create(variant), create(variant));
}

TEST(a_futex_is_shared_in_another_module_s_pages)
{
	NEED_GUEST();
	ASSERT_EQ(0, load_sample("hbuf_scatter", ""));
	check_shared_futex(NEW_POOL(.size = SIZE, .provider = "scatter"),
			   NEW_POOL(.size = SIZE, .provider = "scatter"));
	AWAIT(!unload_module("hbuf_scatter"));
}

TEST_F(mappings, direct_io_reaches_a_buffer)
{
	struct hbuf_pool *pool = create(variant);
	void *from = alloc_buf(pool, KiB(64)), *to = alloc_buf(pool, KiB(64));
	int fd;

	NEED_THE_MACHINE();
	enter_scratch(self->scratch);
	fd = open("file", O_CREAT | O_RDWR | O_DIRECT, 0600);
	fill_pattern(from, KiB(64), 1);
	ASSERT_EQ(KiB(64), pwrite(fd, from, KiB(64), 0));
	ASSERT_EQ(KiB(64), pread(fd, to, KiB(64), 0));
	EXPECT_TRUE(has_pattern(to, KiB(64), 1));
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

struct scan {
	atomic_bool started, unlinked;
};

/* One truncation passes over a page twice at most, so it cannot cause this many faults. */
static void scan_until_unlinked(struct scan *scan, const volatile char *table)
{
	const long most = 8 * SIZE / getpagesize();
	struct rusage usage;

	while (!scan->unlinked) {
		for (size_t at = 0; at < SIZE; at += getpagesize())
			(void)table[at];
		scan->started = true;
		CHECK_EQ(0, getrusage(RUSAGE_SELF, &usage));
		CHECK(usage.ru_minflt < most);
	}
}

TEST(a_reader_cannot_prolong_an_unlink)
{
	const size_t slots = SIZE / sizeof(struct hbuf_slot);
	struct scan *scan = shared_memory(sizeof(*scan));
	int fd, reader, id;
	void *table;
	pid_t pid;

	fd = MUST(CREATE_POOL(.size = SIZE));
	reader = MUST(OBJECT(fd, HBUF_IOC_CLONE, HBUF_ATTACH_RDONLY));
	for (int round = 0; round < 8; round++) {
		id = MUST(NAMED(fd, HBUF_IOC_TABLE_OPEN, HBUF_TABLEF_CREATE, .name = "t"));
		MUST_OP(fd, HBUF_OP_TABLE_SET, .id = id, .index = slots - 1);
		table = map(reader, HBUF_MMAP_OFFSET(HBUF_MMAP_TABLE, id), SIZE, PROT_READ);
		*scan = (struct scan){};
		pid = IN_CHILD(scan_until_unlinked(scan, table));
		AWAIT(scan->started);
		MUST(NAMED(fd, HBUF_IOC_TABLE_UNLINK, .name = "t"));
		scan->unlinked = true;
		ASSERT_EQ(0, reap(pid));
		munmap(table, SIZE);
	}
}

TEST_HARNESS_MAIN
