// SPDX-License-Identifier: MIT
/* No client can write through a read-only mapping, or punch a hole in the pool. */
#include <fcntl.h>
#include <liburing.h>
#include <linux/userfaultfd.h>
#include <sys/syscall.h>

#include "rights_fixture.h"

static bool can_supply_pages(void *addr, size_t size)
{
	struct uffdio_register range = { { (uintptr_t)addr, size },
					 .mode = UFFDIO_REGISTER_MODE_MISSING };
	int fd = syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
	bool can = fd >= 0 && !call(fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }) &&
		   !call(fd, UFFDIO_REGISTER, &range);

	close(fd);
	return can;
}

static bool can_register(struct iovec *range)
{
	struct io_uring uring;
	bool can;

	if (io_uring_queue_init(1, &uring, 0))
		return false;
	can = !io_uring_register_buffers(&uring, range, 1);
	io_uring_queue_exit(&uring);
	return can;
}

static void check_unwritable(void *addr, size_t size)
{
	int memory = MUST(open("/proc/self/mem", O_RDWR)), zero = MUST(open("/dev/zero", O_RDONLY));
	struct iovec from = { &zero, 1 }, to = { addr, 1 };
	uintptr_t start = (uintptr_t)addr;
	char path[64];

	CHECK(mprotect(addr, size, READ_WRITE) && errno == EACCES);
	CHECK(read(zero, addr, 1) < 0 && errno == EFAULT);
	CHECK_EQ(-1, pwrite(memory, "x", 1, start));
	CHECK_EQ(-1, process_vm_writev(getpid(), &from, 1, &to, 1, 0));
	CHECK_EQ(-1, madvise(addr, size, MADV_POPULATE_WRITE));
	CHECK_EQ(-1, madvise(addr, size, MADV_REMOVE));
	CHECK(!can_supply_pages(addr, size));
	CHECK(!can_register(&to));

	snprintf(path, sizeof(path), "/proc/self/map_files/%zx-%zx", (size_t)start, start + size);
	CHECK(open(path, O_RDWR) < 0 && errno == EPERM);
	close(memory);
	close(zero);
}

/* The calls that make one mapping from another may fail, or else give no more than it had. */
static void check_stays_read_only(int fd, uint64_t offset)
{
	size_t page = getpagesize();
	void *addr = map(fd, offset, page, PROT_READ), *other;
	void *before = memcpy(shared_memory(page), addr, page);

	CHECK(map_error(fd, offset, page, READ_WRITE, MAP_SHARED) < 0);
	CHECK_EQ(-EINVAL, map_error(fd, offset, page, READ_WRITE, MAP_PRIVATE));
	check_unwritable(addr, page);

	addr = mremap(addr, page, page, MREMAP_MAYMOVE | MREMAP_FIXED, shared_memory(page));
	CHECK(addr != MAP_FAILED);
	check_unwritable(addr, page);

	other = mremap(addr, 0, 2 * page, MREMAP_MAYMOVE);
	if (other != MAP_FAILED) {
		check_unwritable(other, 2 * page);
		CHECK_EQ(0, munmap(other, 2 * page));
	}
	remap_file_pages(addr, page, 0, 0, 0);
	check_unwritable(addr, page);
	CHECK_EQ(0, memcmp(before, addr, page));
	CHECK_EQ(0, munmap(addr, page));
}

TEST_F(rights, a_reader_s_mapping_stays_read_only)
{
	fill_pattern(map(self->fd, DATA, self->page, READ_WRITE), self->page, 1);
	EXPECT_EQ(-EROFS, map_error(self->reader, DATA, self->page, READ_WRITE, MAP_SHARED));
	check_stays_read_only(self->reader, DATA);
}

TEST_F(rights, a_reader_s_export_stays_read_only)
{
	uint64_t handle = publish_new(self->fd, self->page);
	int dmabuf;

	MUST_OP(self->reader, HBUF_OP_GET, .handle = handle);
	EXPECT_EQ(-EROFS, OBJECT(self->reader, HBUF_IOC_EXPORT, HBUF_EXPORTF_WRITE, handle));
	dmabuf = MUST(OBJECT(self->reader, HBUF_IOC_EXPORT, .value = handle));
	EXPECT_EQ(O_RDONLY, fcntl(dmabuf, F_GETFL) & O_ACCMODE);
	check_stays_read_only(dmabuf, 0);
}

TEST_F(rights, no_command_writes_its_results_into_a_reader_s_mapping)
{
	int tx = MUST(END_OPEN(self->fd, HBUF_END_SEND, "c"));
	int rx = MUST(END_OPEN(self->reader, HBUF_END_RECV, "c"));
	void *data = map(self->reader, DATA, self->page, PROT_READ);
	uint64_t at = (uintptr_t)data;

	MUST_OP(self->fd, HBUF_OP_SEND, .id = tx, .offset = alloc_at(self->fd, 64));
	EXPECT_EQ(-EFAULT, OP(self->reader, HBUF_OP_RECV, .id = rx, .len = 1, .value = at).result);
	EXPECT_EQ(-EFAULT, BATCH(self->reader, .batch = { .ops = at, .count = 1 }));
	EXPECT_EQ(-EFAULT, CALL(self->reader, HBUF_IOC_INSPECT, hbuf_ioc_inspect, .len = self->page,
				.records = at));
	EXPECT_EQ(0, memcmp(data, shared_memory(self->page), self->page));
}

TEST_F(rights, not_even_a_writer_can_write_the_tables)
{
	int table = MUST(NAMED(self->fd, HBUF_IOC_TABLE_OPEN, HBUF_TABLEF_CREATE, .name = "t"));
	int rx = MUST(END_OPEN(self->fd, HBUF_END_RECV, "c"));

	publish_new(self->fd, 64);
	MUST_OP(self->fd, HBUF_OP_TABLE_INSERT, .id = table);
	check_stays_read_only(self->fd, TABLE);
	check_stays_read_only(self->reader, TABLE);
	check_stays_read_only(self->fd, HBUF_MMAP_OFFSET(HBUF_MMAP_TABLE, table));
	check_stays_read_only(self->fd, HBUF_MMAP_OFFSET(HBUF_MMAP_QUEUE, rx));
}

/* A dma-buf shows the pages that the module holds, which are those that a device would see. */
TEST_F(rights, no_hole_can_be_punched)
{
	static const int advice[] = { MADV_DONTNEED, MADV_FREE, MADV_PAGEOUT, MADV_REMOVE };
	struct hbuf_cache_map *cache = map_cache(self->fd, OBJECT(self->fd, HBUF_IOC_CACHE_OPEN));
	int dmabuf = OBJECT(self->fd, HBUF_IOC_EXPORT, .value = publish_new(self->fd, POOL_SIZE));
	char *data = map(self->fd, DATA, POOL_SIZE, READ_WRITE);
	char *held = map(dmabuf, 0, POOL_SIZE, PROT_READ);

	EXPECT_TRUE(madvise(cache, sizeof(*cache), MADV_REMOVE) && errno == EPERM);
	EXPECT_EQ(-1,
		  fallocate(self->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, POOL_SIZE));
	EXPECT_EQ(-1, ftruncate(self->fd, 0));

	/* Nothing can protect the user's own memfd from MADV_REMOVE, and the manual says so. */
	for (int i = 0; i < ARRAY_SIZE(advice) - variant->own_memory; i++) {
		fill_pattern(data, KiB(128), i);
		madvise(data, self->page, advice[i]);
		madvise(data, POOL_SIZE, advice[i]);
		EXPECT_TRUE(has_pattern(data, KiB(128), i));
		fill_pattern(data, KiB(128), ~i);
		EXPECT_TRUE(has_pattern(held, KiB(128), ~i));
	}
}

TEST_HARNESS_MAIN
