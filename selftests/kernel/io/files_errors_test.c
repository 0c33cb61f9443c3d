// SPDX-License-Identifier: MIT
/* The file layer when the disk is full, a system call is refused or an argument is bad. */
#include <fcntl.h>
#include <hbuf.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "files_fixture.h"

TEST_F(files, a_full_disk_is_reported_and_loses_nothing_in_silence)
{
	struct hbuf_file *file, *doomed, *plain;
	char record[RECORD];
	size_t taken = 0;
	int filler;
	ssize_t ret;

	if (!in_guest())
		SKIP(return, "only a guest's disk may be filled");
	file = OPEN_FILE();
	doomed = open_file(self->pool, scratch_file().path, NULL);
	plain = open_file(self->pool, scratch_file().path,
			  &(struct hbuf_file_params){ .flags = BOTH_OFF });
	filler = fill_disk();

	EXPECT_EQ(-ENOSPC, hbuf_file_write(plain, self->buf, BIG, 0));
	EXPECT_EQ(-ENOSPC, hbuf_file_write(plain, self->buf, RECORD, 0));
	EXPECT_EQ(0, hbuf_file_size(plain));
	EXPECT_EQ(0, hbuf_file_close(plain));
	EXPECT_EQ(RECORD, hbuf_file_write(doomed, self->buf, RECORD, 0));
	EXPECT_EQ(-ENOSPC, hbuf_file_close(doomed));
	EXPECT_NE(NULL, strstr(hbuf_file_strerror(-ENOSPC), "disk is full"));

	while ((ret = hbuf_file_write(file, self->buf + taken, RECORD, taken)) > 0) {
		taken += ret;
		ASSERT_LT(taken, BIG - RECORD);
	}
	EXPECT_EQ(-ENOSPC, ret);
	EXPECT_EQ(-ENOSPC, hbuf_file_flush(file, 0, 0, 0));
	EXPECT_EQ(taken, hbuf_file_size(file));
	ASSERT_EQ(RECORD, hbuf_file_read(file, record, RECORD, 0));
	EXPECT_TRUE(has_pattern(record, RECORD, 1));

	ASSERT_EQ(0, ftruncate(filler, 0));
	ASSERT_EQ(0, syncfs(filler));
	EXPECT_EQ(0, hbuf_file_close(file));
	EXPECT_EQ(taken, length_of(self->disk.fd));
	EXPECT_TRUE(file_has_pattern(self->disk.fd, taken, 0, 1));
}

static void write_past_limit(struct hbuf_pool *pool, const char *path)
{
	struct hbuf_file *file = open_file(pool, path, NULL);
	char *buf = alloc_buf(pool, BIG);

	signal(SIGXFSZ, SIG_IGN);
	CHECK_EQ(0, setrlimit(RLIMIT_FSIZE, &(struct rlimit){ BIG / 2, BIG / 2 }));
	fill_pattern(buf, BIG, 1);
	CHECK_EQ(BIG / 2 - 7, hbuf_file_write(file, buf, BIG, 7));
	CHECK_EQ(BIG / 2, hbuf_file_write(file, buf, BIG, 0));
	CHECK_EQ(-EFBIG, hbuf_file_write(file, buf + BIG / 2, BIG / 2, BIG / 2));
	CHECK_EQ(BIG / 2, hbuf_file_read(file, buf, BIG, 0));
	CHECK_EQ(0, hbuf_file_close(file));
}

TEST_F(files, a_short_write_gives_its_count_and_the_next_gives_the_reason)
{
	ASSERT_EQ(0, reap(IN_CHILD(write_past_limit(self->pool, self->disk.path))));
	EXPECT_EQ(BIG / 2, length_of(self->disk.fd));
	EXPECT_TRUE(file_has_pattern(self->disk.fd, BIG / 2, 0, 1));
}

static void work_without(int call, struct hbuf_pool *pool, const char *path)
{
	struct hbuf_file_stats stats;
	struct hbuf_file *file;

	forbid_call(call);
	file = open_file(pool, path, NULL);
	stats = round_trip(file, alloc_buf(pool, BIG), BIG, 0);
	CHECK_EQ(HBUF_FILE_USES_DIRECT, stats.uses);
	CHECK_EQ(2 * BIG, stats.zero_copy);
	CHECK_EQ(0, hbuf_file_close(file));
}

TEST_F(files, without_io_uring_transfers_are_still_direct)
{
	const char *path = self->disk.path;

	EXPECT_EQ(0, reap(IN_CHILD(work_without(SYS_io_uring_setup, self->pool, path))));
	EXPECT_EQ(0, reap(IN_CHILD(work_without(SYS_io_uring_enter, self->pool, path))));
}

static void fail_to_sync(struct hbuf_file *file)
{
	forbid_call(SYS_fdatasync);
	CHECK_EQ(0, hbuf_file_flush(file, 0, 0, 0));
	CHECK_EQ(-EPERM, hbuf_file_flush(file, 0, 0, HBUF_FILE_SYNC));
	CHECK_EQ(-EPERM, hbuf_file_flush(file, 0, 0, 0));
	CHECK_EQ(-EPERM, hbuf_file_close(file));
}

TEST_F(files, a_failed_sync_is_not_forgotten)
{
	EXPECT_EQ(0, reap(IN_CHILD(fail_to_sync(OPEN_FILE()))));
}

#define TRY_OPEN(path, oflags, ...) \
	hbuf_file_open(&file, self->pool, path, oflags, &(struct hbuf_file_params){ __VA_ARGS__ })

TEST_F(files, bad_arguments_are_refused_and_no_descriptor_leaks)
{
	int descriptors = count_entries("/proc/self/fd");
	char directory[PATH_MAX];
	struct hbuf_file *file;
	struct stat st;

	enter_scratch(directory);
	EXPECT_EQ(-EINVAL, TRY_OPEN(NULL, O_RDWR));
	EXPECT_EQ(-EINVAL, TRY_OPEN("new", O_WRONLY | O_CREAT));
	EXPECT_EQ(-EINVAL, TRY_OPEN("new", O_RDWR | O_CREAT | O_APPEND));
	EXPECT_EQ(-EINVAL, TRY_OPEN("new", O_RDONLY | O_TRUNC));
	EXPECT_EQ(-EINVAL, TRY_OPEN("new", O_RDWR | O_CREAT, .flags = 1U << 31));
	EXPECT_EQ(-EINVAL, TRY_OPEN("new", O_RDWR | O_CREAT, .align = 1000));
	EXPECT_EQ(-EINVAL, TRY_OPEN("new", O_RDWR | O_CREAT, .sieve_size = UINT32_MAX));
	EXPECT_EQ(-EINVAL, TRY_OPEN("new", O_RDWR | O_CREAT, .reserved[10] = 1));
	EXPECT_EQ(-ENOENT, TRY_OPEN("new", O_RDWR));
	EXPECT_EQ(0, mkfifo("fifo", 0600));
	EXPECT_EQ(-EBADFD, TRY_OPEN("fifo", O_RDONLY));
	EXPECT_EQ(-EBADFD, TRY_OPEN(".", O_RDWR));

	ASSERT_EQ(0, TRY_OPEN("new", O_RDONLY | O_CREAT | O_EXCL, .mode = 0400));
	EXPECT_EQ(-EEXIST, TRY_OPEN("new", O_RDWR | O_CREAT | O_EXCL));
	ASSERT_EQ(0, stat("new", &st));
	EXPECT_EQ(0400, st.st_mode & ALLPERMS);
	remove_scratch(directory);

	EXPECT_EQ(-EBADF, hbuf_file_write(file, self->buf, 1, 0));
	EXPECT_EQ(-EINVAL, hbuf_file_read(file, self->buf, 2, UINT64_MAX));
	EXPECT_EQ(-EINVAL, hbuf_file_read(file, self->buf, SIZE_MAX, 0));
	EXPECT_EQ(-EINVAL, hbuf_file_flush(file, 0, 0, 1U << 31));
	EXPECT_EQ(0, hbuf_file_close(file));
	EXPECT_EQ(0, hbuf_file_close(NULL));
	EXPECT_EQ(descriptors, count_entries("/proc/self/fd"));
}

TEST_HARNESS_MAIN
