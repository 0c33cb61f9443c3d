// SPDX-License-Identifier: MIT
/*
 * Where a pool's memory comes from, and what each provider refuses.
 *
 * Machines: plain iommu
 */
#include <fcntl.h>
#include <liburing.h>
#include <linux/hbuf.h>
#include <linux/mempolicy.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "helpers/devices.h"
#include "kselftest_harness.h"

#define SIZE MiB(4)
#define COMMON                                                                                \
	(HBUF_FEATURE_SHARED | HBUF_FEATURE_POLL | HBUF_FEATURE_URING | HBUF_FEATURE_PINNED | \
	 HBUF_FEATURE_IMPORT)
#define DEVICES (HBUF_FEATURE_EXPORT | HBUF_FEATURE_DMA)
#define PLACED (HBUF_FEATURE_GROW | HBUF_FEATURE_NODE | HBUF_FEATURE_DMA32)
#define CGROUP "/sys/fs/cgroup/providers"
#define NOBODY 65534
#define HUGE_PAGES "/proc/sys/vm/nr_hugepages"

static int try_open(unsigned int flags, const struct hbuf_pool_params *params)
{
	struct hbuf_pool *pool;
	int ret = hbuf_pool_open(&pool, NULL, HBUF_CREATE | flags, params);

	if (!ret)
		hbuf_pool_close(pool);
	return ret;
}

#define TRY(...) try_open(0, &(struct hbuf_pool_params){ .size = SIZE, __VA_ARGS__ })
#define TRY_MEMFD(...) TRY(.provider = "memfd", .memory_fd = __VA_ARGS__)
#define TRY_EMBEDDED(...) try_open(HBUF_EMBEDDED, &(struct hbuf_pool_params){ __VA_ARGS__ })

static int node_of(void *addr)
{
	int node = -1;

	CHECK_EQ(0, syscall(SYS_get_mempolicy, &node, NULL, 0, addr, MPOL_F_NODE | MPOL_F_ADDR));
	return node;
}

static bool has_node(int node)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/devices/system/node/node%d", node);
	return !access(path, F_OK);
}

FIXTURE(provider)
{
	struct hbuf_pool_params params;
	struct hbuf_pool *pool;
};

FIXTURE_VARIANT(provider)
{
	const char *name;
	uint64_t features;
	unsigned int memfd_flags;
};

FIXTURE_VARIANT_ADD(provider, pages){ "pages", DEVICES | PLACED | HBUF_FEATURE_FIXED_IO, 0 };
FIXTURE_VARIANT_ADD(provider, contig){ "contig", DEVICES | PLACED | HBUF_FEATURE_CONTIG, 0 };
FIXTURE_VARIANT_ADD(provider, memfd){ "memfd", DEVICES | HBUF_FEATURE_FIXED_IO, 0 };
FIXTURE_VARIANT_ADD(provider, hugetlb){ "memfd", DEVICES | HBUF_FEATURE_FIXED_IO, MFD_HUGETLB };
FIXTURE_VARIANT_ADD(provider, scatter){ "scatter", HBUF_FEATURE_DMA, 0 };

FIXTURE_SETUP(provider)
{
	NEED_GUEST();
	self->params = (struct hbuf_pool_params){ .size = SIZE };
	snprintf(self->params.provider, sizeof(self->params.provider), "%s", variant->name);
	if (variant->memfd_flags)
		ASSERT_TRUE(write_number(HUGE_PAGES, SIZE / MiB(2)));
	if (!strcmp(variant->name, "memfd"))
		self->params.memory_fd = sealed_memfd(SIZE, variant->memfd_flags);
	if (!strcmp(variant->name, "scatter"))
		ASSERT_EQ(0, load_sample("hbuf_scatter", ""));
	self->pool = open_pool(HBUF_CREATE, &self->params);
}

/* Once the test's process has gone, nothing may keep a huge page or the provider's module. */
FIXTURE_TEARDOWN_PARENT(provider)
{
	if (!in_guest())
		return;
	AWAIT(unload_module("hbuf_scatter") != -EWOULDBLOCK);
	AWAIT(write_number(HUGE_PAGES, 0) && !read_number("/proc/meminfo", "HugePages_Total:"));
}

TEST_F(provider, is_zeroed_and_shared_with_rights)
{
	char *buf = alloc_buf(self->pool, SIZE);
	hbuf_handle handle;

	EXPECT_EQ(COMMON | variant->features, hbuf_pool_features(self->pool));
	EXPECT_TRUE(!buf[0] && !memcmp(buf, buf + 1, SIZE - 1));
	fill_pattern(buf, SIZE, 1);
	ASSERT_EQ(0, hbuf_publish(self->pool, buf, SIZE, &handle));
	ASSERT_EQ(0, reap(IN_CHILD({
			  void *seen = data_of(dup_pool(self->pool, HBUF_RDONLY), handle);

			  CHECK(has_pattern(seen, SIZE, 1));
			  CHECK_EQ(-1, mprotect(seen, SIZE, PROT_READ | PROT_WRITE));
			  /* This maps the file afresh, if it is allowed at all. */
			  if (!remap_file_pages(seen, SIZE, 0, 0, 0))
				  CHECK_EQ(-1, mprotect(seen, SIZE, PROT_READ | PROT_WRITE));
			  fill_pattern(data_of(self->pool, handle), SIZE, 2);
		  })));
	EXPECT_TRUE(has_pattern(buf, SIZE, 2));
	ASSERT_EQ(0, hbuf_put(self->pool, handle));
	check_empty(self->pool);
}

TEST_F(provider, export_is_as_its_features_say)
{
	hbuf_handle handle;
	void *view;
	int fd;

	alloc_buf(self->pool, KiB(100));
	handle = publish_pattern(self->pool, MiB(3), 1);
	fd = hbuf_export(self->pool, handle, 0);
	if (!(variant->features & HBUF_FEATURE_EXPORT)) {
		EXPECT_EQ(-EOPNOTSUPP, fd);
		EXPECT_EQ(-EOPNOTSUPP, try_ioctl(hbuf_pool_fd(self->pool), HBUF_IOC_EXPORT,
						 &(struct hbuf_ioc_object){ 16, 0, handle }));
		return;
	}
	hbuf_pool_close(self->pool);
	view = mmap(NULL, MiB(3), PROT_READ, MAP_SHARED, fd, 0);
	ASSERT_NE(MAP_FAILED, view);
	EXPECT_TRUE(has_pattern(view, MiB(3), 1));
}

TEST_F(provider, direct_and_fixed_io)
{
	struct iovec all = { alloc_buf(self->pool, SIZE), SIZE };
	int fd = open(getenv("HBUF_SCRATCH") ?: "/var/tmp", O_TMPFILE | O_RDWR | O_DIRECT, 0600);
	struct io_uring ring;

	ASSERT_LE(0, fd);
	fill_pattern(all.iov_base, KiB(64), 1);
	ASSERT_EQ(KiB(64), pwrite(fd, all.iov_base, KiB(64), 0));
	ASSERT_EQ(KiB(64), pread(fd, all.iov_base + MiB(1), KiB(64), 0));
	EXPECT_TRUE(has_pattern(all.iov_base + MiB(1), KiB(64), 1));

	if (variant->features & HBUF_FEATURE_FIXED_IO) {
		ASSERT_EQ(0, io_uring_queue_init(1, &ring, 0));
		EXPECT_EQ(0, io_uring_register_buffers(&ring, &all, 1));
	}
}

TEST_F(provider, growth_is_as_its_features_say)
{
	struct hbuf_pool *pool;

	self->params.max_size = 2 * SIZE;
	if (!(variant->features & HBUF_FEATURE_GROW)) {
		EXPECT_EQ(-EOPNOTSUPP, try_open(0, &self->params));
		return;
	}
	pool = open_pool(HBUF_CREATE, &self->params);
	alloc_buf(pool, SIZE);
	for (int turn = 0; turn < 2; turn++) {
		char *buf = alloc_buf(pool, SIZE);

		/* A mapping that kept a trimmed segment's pages would show the last turn's. */
		EXPECT_TRUE(!buf[0] && !memcmp(buf, buf + 1, SIZE - 1));
		memset(buf, 0xff, SIZE);
		ASSERT_EQ(0, hbuf_free(pool, buf));
		ASSERT_EQ(1, hbuf_pool_trim(pool));
	}
}

TEST_F(provider, dma32_is_as_its_features_say)
{
	char *buf;

	self->params.memory_flags = HBUF_MEMORY_DMA32;
	if (!(variant->features & HBUF_FEATURE_DMA32)) {
		EXPECT_EQ(-EOPNOTSUPP, try_open(0, &self->params));
		return;
	}
	buf = alloc_buf(open_pool(HBUF_CREATE, &self->params), SIZE);
	for (size_t at = 0; at < SIZE; at += KiB(64))
		ASSERT_GT(GiB(4), physical_address(buf + at));
}

TEST_F(provider, node_is_as_its_features_say)
{
	struct hbuf_pool_params *params = &self->params;

	params->memory_flags = HBUF_MEMORY_NODE;
	if (!(variant->features & HBUF_FEATURE_NODE)) {
		EXPECT_EQ(-EOPNOTSUPP, try_open(0, params));
		return;
	}
	/* Binding to a node takes a mount, which must need no privilege. */
	become_user(NOBODY, NOBODY);
	params->max_size = 2 * SIZE;
	for (; has_node(params->node); params->node++) {
		struct hbuf_pool *pool = open_pool(HBUF_CREATE, params);

		for (int segment = 0; segment < 2; segment++) {
			char *buf = alloc_buf(pool, SIZE);

			for (size_t at = 0; at < SIZE; at += KiB(64))
				ASSERT_EQ(params->node, node_of(buf + at));
		}
		hbuf_pool_close(pool);
	}
	EXPECT_LT(0, params->node);
	EXPECT_EQ(-EINVAL, try_open(0, params));
	params->node = UINT32_MAX;
	EXPECT_EQ(-EINVAL, try_open(0, params));
}

TEST(bad_parameters)
{
	struct hbuf_pool_params params;

	hbuf_pool_get_params(NEW_POOL(.size = SIZE), &params);
	EXPECT_STREQ("pages", params.provider);
	EXPECT_EQ(-ENXIO, TRY(.provider = "none"));
	EXPECT_EQ(-EINVAL, TRY(.provider = "pages\0x"));
	EXPECT_EQ(-EINVAL, TRY(.memory_flags = 4));
	EXPECT_EQ(-EINVAL, TRY(.node = 1));
	EXPECT_EQ(-EINVAL, TRY(.spare = 1));
	EXPECT_EQ(-EINVAL, TRY(.memory_fd = sealed_memfd(SIZE, 0)));
	memset(params.provider, 'x', sizeof(params.provider));
	EXPECT_EQ(-EINVAL, try_open(0, &params));
}

TEST(a_memory_descriptor_needs_its_flag_and_a_creator)
{
	struct hbuf_ioc_attach args = { sizeof(args), .key_fd = memfd_create("key", 0) };
	int fd = open_device("/dev/hbuf");

	args.memory_fd = sealed_memfd(SIZE, 0);
	args.flags = HBUF_ATTACH_MEMORY_FD;
	EXPECT_EQ(-EINVAL, try_ioctl(fd, HBUF_IOC_ATTACH, &args));
	args.config = (struct hbuf_pool_config){ .size = SIZE, .provider = "memfd" };
	args.flags = HBUF_ATTACH_CREATE;
	EXPECT_EQ(-EINVAL, try_ioctl(fd, HBUF_IOC_ATTACH, &args));
	args.flags |= HBUF_ATTACH_MEMORY_FD;
	EXPECT_EQ(0, try_ioctl(fd, HBUF_IOC_ATTACH, &args));
}

TEST(embedded_has_only_plain_pages)
{
	EXPECT_EQ(0, TRY_EMBEDDED(.provider = "pages"));
	EXPECT_EQ(-EOPNOTSUPP, TRY_EMBEDDED(.provider = "contig"));
	EXPECT_EQ(-EOPNOTSUPP, TRY_EMBEDDED(.memory_fd = sealed_memfd(SIZE, 0)));
	EXPECT_EQ(-EOPNOTSUPP, TRY_EMBEDDED(.memory_flags = HBUF_MEMORY_NODE));
	EXPECT_EQ(-EOPNOTSUPP, TRY_EMBEDDED(.memory_flags = HBUF_MEMORY_DMA32));
}

TEST(contig_is_contiguous_up_to_its_limit)
{
	const size_t sizes[] = { MiB(4), MiB(4), KiB(100) };
	struct hbuf_pool_params params = { .size = MiB(8) + KiB(100), .provider = "contig" };
	struct hbuf_pool *pool;
	void *buf;

	NEED_GUEST();
	pool = open_pool(HBUF_CREATE, &params);
	EXPECT_EQ(-EFBIG, hbuf_alloc(pool, MiB(4) + 1, &buf));
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		uint64_t start;

		buf = alloc_buf(pool, sizes[i]);
		start = physical_address(buf);
		for (size_t at = 0; at < sizes[i]; at += KiB(20))
			ASSERT_EQ(start + at, physical_address(buf + at));
	}
	params.segment_size = MiB(6);
	EXPECT_EQ(-EFBIG, try_open(0, &params));
}

TEST(contig_stops_at_the_cgroups_limit)
{
	NEED_GUEST();
	ASSERT_EQ(0, mkdir(CGROUP, 0755));
	ASSERT_TRUE(write_number(CGROUP "/memory.max", 4 * SIZE));
	EXPECT_EQ(0, reap(IN_CHILD({
			  struct hbuf_pool *pool;

			  CHECK(write_number(CGROUP "/cgroup.procs", 0));
			  pool = NEW_POOL(.size = SIZE, .max_size = 8 * SIZE, .provider = "contig");
			  CHECK_EQ(-ENOMEM, hbuf_pool_grow(pool, 8 * SIZE));
			  hbuf_pool_close(pool);
			  CHECK(read_number(CGROUP "/memory.current", "") < SIZE);
		  })));
	EXPECT_EQ(0, rmdir(CGROUP));
}

TEST(memfd_is_the_users_own_memory)
{
	int fd = sealed_memfd(SIZE, 0);
	struct hbuf_pool *pool;
	char text[8], *buf;

	ASSERT_EQ(7, pwrite(fd, "before", 7, MiB(3)));
	pool = NEW_POOL(.size = SIZE, .provider = "memfd", .memory_fd = fd);
	buf = alloc_buf(pool, SIZE);
	EXPECT_STREQ("before", buf + MiB(3));
	memcpy(buf, "after", 6);
	hbuf_pool_close(pool);
	ASSERT_EQ(6, pread(fd, text, 6, 0));
	EXPECT_STREQ("after", text);
	/* This fails while any page is pinned or mapped. */
	EXPECT_EQ(0, fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE));
}

TEST(memfd_refusals)
{
	int unsealed = memfd_create("pool", MFD_ALLOW_SEALING), fd = sealed_memfd(SIZE, 0);
	struct hbuf_pool *pool, *other;
	char path[32];

	ASSERT_EQ(0, ftruncate(unsealed, SIZE));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	EXPECT_EQ(-EINVAL, TRY_MEMFD(0));
	EXPECT_EQ(-EBADF, TRY_MEMFD(-1));
	EXPECT_EQ(-EBADF, TRY_MEMFD(open(path, O_RDONLY)));
	EXPECT_EQ(-EMEDIUMTYPE, TRY_MEMFD(unsealed));
	EXPECT_EQ(-EMEDIUMTYPE, TRY_MEMFD(open_device("/dev/null")));
	EXPECT_EQ(-EFBIG, TRY_MEMFD(sealed_memfd(SIZE / 2, 0)));

	pool = NEW_POOL(.size = SIZE, .provider = "memfd", .memory_fd = fd);
	ASSERT_EQ(0, fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE));
	EXPECT_EQ(-EROFS, hbuf_pool_dup(&other, pool, 0));
	EXPECT_EQ(0, hbuf_pool_dup(&other, pool, HBUF_RDONLY));
	EXPECT_EQ(-EMEDIUMTYPE, TRY_MEMFD(fd));
}

TEST(hugetlb_refusals)
{
	struct hbuf_pool_params odd = { .size = MiB(3), .provider = "memfd" };

	NEED_GUEST();
	odd.memory_fd = sealed_memfd(SIZE, MFD_HUGETLB);
	EXPECT_EQ(-EINVAL, try_open(0, &odd));
	/* None has been reserved. */
	EXPECT_EQ(-ENOMEM, TRY_MEMFD(odd.memory_fd));
}

TEST(another_module_registers_and_unregisters)
{
	struct hbuf_pool *pool;
	volatile char *stray;

	NEED_GUEST();
	EXPECT_EQ(-EBUSY, load_sample("hbuf_scatter", "name=pages"));
	EXPECT_EQ(-EINVAL, load_sample("hbuf_scatter", "name=sixteen-letters-"));
	EXPECT_EQ(-ENXIO, TRY(.provider = "mine"));
	ASSERT_EQ(0, load_sample("hbuf_scatter", "name=mine"));
	pool = NEW_POOL(.size = SIZE, .provider = "mine");
	stray = mmap(NULL, SIZE, PROT_READ, MAP_SHARED, hbuf_pool_fd(pool), 0);
	ASSERT_NE(MAP_FAILED, (void *)stray);
	EXPECT_EQ(0, *stray);
	EXPECT_EQ(-EWOULDBLOCK, unload_module("hbuf_scatter"));

	/* A mapping keeps neither the client nor the pages. */
	hbuf_pool_close(pool);
	EXPECT_EQ(0, unload_module("hbuf_scatter"));
	EXPECT_EQ(128 + SIGBUS, reap(IN_CHILD(_exit(*stray))));
	EXPECT_EQ(-ENXIO, TRY(.provider = "mine"));
}

TEST_HARNESS_MAIN
