// SPDX-License-Identifier: MIT
/* What a core dump has of a pool. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "mappings_fixture.h"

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

TEST_HARNESS_MAIN
