/* SPDX-License-Identifier: MIT */
/* A pool, for the tests of exported buffers. */
#ifndef SELFTESTS_EXPORT_FIXTURE_H
#define SELFTESTS_EXPORT_FIXTURE_H

#include <linux/dma-buf.h>
#include <linux/hbuf.h>
#include <sys/stat.h>

#include "helpers/devices.h"
#include "kselftest_harness.h"

#define POOL_SIZE MiB(2)
#define SIZE KiB(8)
#define READ_WRITE (PROT_READ | PROT_WRITE)

static inline char *map(int fd, size_t size, int prot)
{
	void *addr = mmap(NULL, size, prot, MAP_SHARED, fd, 0);

	CHECK(addr != MAP_FAILED);
	return addr;
}

static inline int map_error(int fd, size_t offset, size_t size, int prot, int flags)
{
	return mmap(NULL, size, prot, flags, fd, offset) == MAP_FAILED ? -errno : 0;
}

static inline int sync_cpu(int fd, uint64_t flags)
{
	return try_ioctl(fd, DMA_BUF_IOCTL_SYNC, &(struct dma_buf_sync){ flags });
}

FIXTURE(export)
{
	struct hbuf_pool *pool;
};

FIXTURE_SETUP(export)
{
	self->pool = NEW_POOL(.size = POOL_SIZE, .max_size = 2 * POOL_SIZE);
}

FIXTURE_TEARDOWN(export)
{
	hbuf_pool_close(self->pool);
}

static inline ino_t inode_of(int fd)
{
	struct stat st;

	CHECK_EQ(0, fstat(fd, &st));
	return st.st_ino;
}

#endif
