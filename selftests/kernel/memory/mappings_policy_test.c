// SPDX-License-Identifier: MIT
/*
 * One client's memory policy is its own affair.
 *
 * Machines: iommu
 */
#include <linux/mempolicy.h>
#include <sys/syscall.h>

#include "helpers/devices.h"
#include "helpers/raw.h"
#include "kselftest_harness.h"

#define SIZE MiB(2)
#define MAX_SIZE MiB(8)
#define HOME 0
#define AWAY 1

#define NEED_TWO_NODES()                                    \
	if (access("/sys/devices/system/node/node1", F_OK)) \
	SKIP(return, "the machine has one NUMA node")

static void bind_to(void *addr, size_t size, int node)
{
	unsigned long nodes = 1UL << node;

	CHECK_EQ(0, syscall(SYS_mbind, addr, size, MPOL_BIND, &nodes, 8 * sizeof(nodes), 0));
}

static void prefer(int node)
{
	unsigned long nodes = 1UL << node;

	CHECK_EQ(0, syscall(SYS_set_mempolicy, MPOL_PREFERRED, &nodes, 8 * sizeof(nodes)));
}

static int node_of(void *addr)
{
	int node = -1;

	CHECK_EQ(0, syscall(SYS_get_mempolicy, &node, NULL, 0, addr, MPOL_F_NODE | MPOL_F_ADDR));
	return node;
}

static int policy_of(void *addr)
{
	int mode = -1;

	CHECK_EQ(0, syscall(SYS_get_mempolicy, &mode, NULL, 0, addr, MPOL_F_ADDR));
	return mode;
}

static int reader_of(int fd)
{
	return MUST(OBJECT(fd, HBUF_IOC_CLONE, HBUF_ATTACH_RDONLY));
}

/* The pool must grow at HOME, although @client has bound its mapping elsewhere. */
static void check_growth(int fd, int client)
{
	char *data = map(fd, DATA, MAX_SIZE, PROT_READ);

	bind_to(map(client, DATA, MAX_SIZE, PROT_READ), MAX_SIZE, AWAY);
	CHECK_EQ(0, OBJECT(fd, HBUF_IOC_GROW, .value = MAX_SIZE));
	for (size_t at = SIZE; at < MAX_SIZE; at += SIZE)
		CHECK_EQ(HOME, node_of(data + at));
}

#define GROWING(...) MUST(CREATE_POOL(.size = SIZE, .max_size = MAX_SIZE, __VA_ARGS__))
#define AT_HOME(name) GROWING(.provider = name, .memory_flags = HBUF_MEMF_NODE, .node = HOME)

TEST(a_reader_does_not_move_a_pool)
{
	int pages = AT_HOME("pages"), contig = AT_HOME("contig"), unbound = GROWING();

	NEED_TWO_NODES();
	prefer(AWAY);
	check_growth(pages, reader_of(pages));
	check_growth(contig, reader_of(contig));
	prefer(HOME);
	check_growth(unbound, reader_of(unbound));
}

TEST(a_writer_does_not_move_a_pool)
{
	int pages = AT_HOME("pages"), contig = AT_HOME("contig"), unbound = GROWING();

	NEED_TWO_NODES();
	prefer(AWAY);
	check_growth(pages, pages);
	check_growth(contig, contig);
	prefer(HOME);
	check_growth(unbound, unbound);
}

TEST(a_reader_does_not_bind_the_creator_s_memfd)
{
	int memfd = sealed_memfd(SIZE, 0);
	struct hbuf_pool *pool = NEW_POOL(.size = SIZE, .provider = "memfd", .memory_fd = memfd);
	struct hbuf_segment segment;

	NEED_TWO_NODES();
	ASSERT_EQ(1, hbuf_pool_segments(dup_pool(pool, HBUF_RDONLY), &segment, 1));
	bind_to(segment.addr, SIZE, AWAY);
	EXPECT_EQ(MPOL_DEFAULT, policy_of(map(memfd, 0, SIZE, PROT_READ)));
}

TEST(a_reader_does_not_move_a_table)
{
	int fd = GROWING(),
	    id = MUST(NAMED(fd, HBUF_IOC_TABLE_OPEN, HBUF_TABLEF_CREATE, .name = "t"));
	uint64_t offset = HBUF_MMAP_OFFSET(HBUF_MMAP_TABLE, id);
	struct hbuf_table_map *table = map(fd, offset, SIZE, PROT_READ);

	NEED_TWO_NODES();
	prefer(HOME);
	bind_to(map(reader_of(fd), offset, SIZE, PROT_READ), SIZE, AWAY);
	MUST_OP(fd, HBUF_OP_TABLE_SET, .id = id, .index = 65536);
	EXPECT_EQ(HOME, node_of(&table->slots[65536]));
}

TEST(a_cache_keeps_no_policy)
{
	int fd = GROWING(), id = MUST(OBJECT(fd, HBUF_IOC_CACHE_OPEN));

	NEED_TWO_NODES();
	bind_to(map_cache(fd, id), sizeof(struct hbuf_cache_map), AWAY);
	EXPECT_EQ(MPOL_DEFAULT, policy_of(map_cache(fd, id)));
}

TEST_HARNESS_MAIN
