// SPDX-License-Identifier: MIT
/* A mapping that is split joins up again, and each piece of it keeps the module loaded. */
#include "helpers/devices.h"
#include "helpers/raw.h"
#include "kselftest_harness.h"

#define SIZE MiB(2)
#define PAGES 32

FIXTURE(pieces)
{
	struct hbuf_pool *pool;
	char *map;
};

FIXTURE_VARIANT(pieces)
{
	bool memfd;
	uint64_t offset;
	int prot;
};

FIXTURE_VARIANT_ADD(pieces, writer){ false, DATA, READ_WRITE };
FIXTURE_VARIANT_ADD(pieces, reader){ false, DATA, PROT_READ };
FIXTURE_VARIANT_ADD(pieces, memfd_writer){ true, DATA, READ_WRITE };
FIXTURE_VARIANT_ADD(pieces, memfd_reader){ true, DATA, PROT_READ };
FIXTURE_VARIANT_ADD(pieces, table){ false, TABLE, PROT_READ };

FIXTURE_SETUP(pieces)
{
	struct hbuf_pool *creator = variant->memfd ? NEW_POOL(.size = SIZE, .provider = "memfd",
							      .memory_fd = sealed_memfd(SIZE, 0)) :
						     NEW_POOL(.size = SIZE);

	self->pool = dup_pool(creator, variant->prot == PROT_READ ? HBUF_RDONLY : 0);
	hbuf_pool_close(creator);
	self->map = map(hbuf_pool_fd(self->pool), variant->offset, PAGES * 4096, variant->prot);
}

FIXTURE_TEARDOWN(pieces)
{
	hbuf_pool_close(self->pool);
}

static int count_pieces(const char *map)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[PATH_MAX];
	int count = 0;

	CHECK(maps);
	while (fgets(line, sizeof(line), maps))
		count += strtoul(line, NULL, 16) - (uintptr_t)map < PAGES * 4096;
	fclose(maps);
	return count;
}

TEST_F(pieces, join_after_mprotect)
{
	for (int at = 0; at < PAGES * 4096; at += getpagesize()) {
		ASSERT_EQ(0, mprotect(self->map + at, getpagesize(), PROT_NONE));
		ASSERT_EQ(0, mprotect(self->map + at, getpagesize(), variant->prot));
	}
	EXPECT_EQ(1, count_pieces(self->map));
}

TEST_F(pieces, join_after_mlock)
{
	for (int at = 0; at < PAGES * 4096; at += getpagesize()) {
		ASSERT_EQ(0, mlock2(self->map + at, getpagesize(), MLOCK_ONFAULT));
		ASSERT_EQ(0, munlock(self->map + at, getpagesize()));
	}
	EXPECT_EQ(1, count_pieces(self->map));
}

static long module_users(void)
{
	return read_number("/sys/module/hbuf/refcnt", "");
}

TEST_F(pieces, the_last_keeps_the_module)
{
	if (!in_guest())
		SKIP(return, "it needs the module to itself");

	hbuf_pool_close(self->pool);
	self->pool = NULL;
	ASSERT_EQ(0, munmap(self->map + getpagesize(), PAGES * 4096 - getpagesize()));
	EXPECT_LT(0, module_users());
	EXPECT_EQ(0, ((volatile char *)self->map)[4095]);
	ASSERT_EQ(0, munmap(self->map, getpagesize()));
	AWAIT(!module_users());
}

TEST_HARNESS_MAIN
