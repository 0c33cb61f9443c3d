/* SPDX-License-Identifier: MIT */
/* A pool and an empty file on a disk, for the tests of the file layer. */
#ifndef SELFTESTS_FILES_FIXTURE_H
#define SELFTESTS_FILES_FIXTURE_H

#include <fcntl.h>
#include <hbuf.h>
#include <sys/stat.h>

#include "helpers/procs.h"
#include "kselftest_harness.h"

#define POOL_SIZE MiB(4)
#define BIG MiB(1)
#define RECORD 100
#define BOTH_OFF (HBUF_FILE_NO_ACCUMULATOR | HBUF_FILE_NO_SIEVE)

/* A file with no name, so that a test that fails leaves nothing behind. */
struct disk_file {
	int fd;
	char path[32];
};

static inline struct disk_file name_by_fd(int fd)
{
	struct disk_file file = { .fd = fd };

	CHECK(fd >= 0);
	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", fd);
	return file;
}

static inline struct disk_file scratch_file(void)
{
	char directory[PATH_MAX];
	int fd;

	enter_scratch(directory);
	fd = open("file", O_RDWR | O_CREAT, 0600);
	remove_scratch(directory);
	return name_by_fd(fd);
}

/* Zero if there is no direct I/O. */
static inline uint32_t direct_alignment(int fd)
{
	struct statx st;

	CHECK_EQ(0, statx(fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &st));
	return st.stx_mask & STATX_DIOALIGN ? st.stx_dio_offset_align : 0;
}

static inline off_t length_of(int fd)
{
	return lseek(fd, 0, SEEK_END);
}

/* Returns a file that has all of the disk's free space. */
static inline int fill_disk(void)
{
	int fd = scratch_file().fd;

	for (off_t step = MiB(1024); step >= 1024; step /= 4) {
		while (!fallocate(fd, 0, length_of(fd), step))
			;
		CHECK_EQ(ENOSPC, errno);
	}
	return fd;
}

static inline bool file_has_pattern(int fd, size_t len, off_t offset, uint64_t seed)
{
	void *bytes = malloc(len);
	bool same = pread(fd, bytes, len, offset) == len && has_pattern(bytes, len, seed);

	free(bytes);
	return same;
}

static inline struct hbuf_file *open_file(struct hbuf_pool *pool, const char *path,
					  const struct hbuf_file_params *params)
{
	struct hbuf_file *file;

	CHECK_EQ(0, hbuf_file_open(&file, pool, path, O_RDWR, params));
	return file;
}

#define OPEN_FILE(...) \
	open_file(self->pool, self->disk.path, &(struct hbuf_file_params){ __VA_ARGS__ })

static inline struct hbuf_file_stats file_stats(struct hbuf_file *file)
{
	struct hbuf_file_stats stats;

	CHECK_EQ(0, hbuf_file_stat(file, &stats));
	return stats;
}

static inline struct hbuf_pool *new_pool(unsigned int flags)
{
	return open_pool(HBUF_CREATE | flags, &(struct hbuf_pool_params){ .size = POOL_SIZE });
}

FIXTURE(files)
{
	struct hbuf_pool *pool;
	struct disk_file disk;
	char *buf;
};

FIXTURE_SETUP(files)
{
	self->disk = scratch_file();
	if (!direct_alignment(self->disk.fd))
		SKIP(return, "the temporary directory has no direct I/O");
	self->pool = new_pool(0);
	self->buf = alloc_buf(self->pool, BIG);
	fill_pattern(self->buf, BIG, 1);
}

FIXTURE_TEARDOWN(files)
{
	hbuf_pool_close(self->pool);
}

/* Returns the file's stats after one write and one read of the pattern of seed 1. */
static inline struct hbuf_file_stats round_trip(struct hbuf_file *file, char *buf, size_t len,
						uint64_t offset)
{
	fill_pattern(buf, len, 1);
	CHECK_EQ(len, hbuf_file_write(file, buf, len, offset));
	memset(buf, 0, len);
	CHECK_EQ(len, hbuf_file_read(file, buf, len, offset));
	CHECK(has_pattern(buf, len, 1));
	return file_stats(file);
}

#endif
