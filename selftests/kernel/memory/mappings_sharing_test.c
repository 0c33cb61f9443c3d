// SPDX-License-Identifier: MIT
/* Mappings that others use too: futexes, direct I/O, and a table that is being unlinked. */
#include <fcntl.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "mappings_fixture.h"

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
