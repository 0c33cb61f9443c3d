// SPDX-License-Identifier: MIT
/* A file's length, its lock and its descriptor. */
#include <sys/file.h>

#include "files_fixture.h"

TEST_F(files, truncation_cuts_what_is_on_disk_gathered_and_cached_alike)
{
	struct hbuf_file *file = OPEN_FILE(), *reader;
	char bytes[2 * RECORD], zeros[RECORD] = {};

	ASSERT_EQ(BIG, hbuf_file_write(file, self->buf, BIG, 0));
	ASSERT_EQ(RECORD, hbuf_file_read(file, bytes, RECORD, 0));
	ASSERT_EQ(RECORD, hbuf_file_write(file, self->buf, RECORD, BIG));
	EXPECT_EQ(0, hbuf_file_truncate(file, RECORD));
	EXPECT_EQ(RECORD, hbuf_file_size(file));
	EXPECT_EQ(RECORD, hbuf_file_read(file, bytes, sizeof(bytes), 0));

	ASSERT_EQ(RECORD, hbuf_file_write(file, self->buf, RECORD, RECORD / 2));
	EXPECT_EQ(0, hbuf_file_truncate(file, RECORD));
	EXPECT_EQ(0, hbuf_file_truncate(file, sizeof(bytes)));
	ASSERT_EQ(sizeof(bytes), hbuf_file_read(file, bytes, sizeof(bytes), 0));
	EXPECT_TRUE(has_pattern(bytes + RECORD / 2, RECORD / 2, 1));
	EXPECT_EQ(0, memcmp(bytes + RECORD, zeros, RECORD));
	EXPECT_EQ(-EINVAL, hbuf_file_truncate(file, UINT64_MAX));
	EXPECT_EQ(0, hbuf_file_close(file));
	EXPECT_EQ(sizeof(bytes), length_of(self->disk.fd));

	ASSERT_EQ(0, hbuf_file_open(&reader, self->pool, self->disk.path, O_CLOEXEC, NULL));
	EXPECT_EQ(-EBADF, hbuf_file_truncate(reader, 0));
	EXPECT_EQ(0, hbuf_file_close(reader));
}

TEST_F(files, a_locks_next_holder_sees_what_the_last_one_wrote)
{
	struct hbuf_file *files[] = { OPEN_FILE(), OPEN_FILE() };

	for (char turn = 0, seen; turn < 5; turn++) {
		struct hbuf_file *own = files[turn % 2];

		ASSERT_EQ(0, hbuf_file_lock(own, LOCK_EX));
		EXPECT_EQ(-EWOULDBLOCK, hbuf_file_lock(files[!(turn % 2)], LOCK_SH | LOCK_NB));
		EXPECT_EQ(-1, flock(self->disk.fd, LOCK_SH | LOCK_NB));
		EXPECT_EQ(!!turn, hbuf_file_read(own, &seen, 1, 0));
		EXPECT_TRUE(!turn || seen == turn - 1);
		ASSERT_EQ(1, hbuf_file_write(own, &turn, 1, 0));
		ASSERT_EQ(0, hbuf_file_lock(own, LOCK_UN));
		EXPECT_EQ(1, hbuf_file_read(own, &seen, 1, 0));
	}
	EXPECT_EQ(-EINVAL, hbuf_file_lock(files[0], 0));
	EXPECT_EQ(0, hbuf_file_lock(files[0], LOCK_EX));
	EXPECT_EQ(0, hbuf_file_close(files[0]));
	EXPECT_EQ(0, hbuf_file_lock(files[1], LOCK_EX | LOCK_NB));
	EXPECT_EQ(0, hbuf_file_close(files[1]));
}

TEST_F(files, a_descriptor_that_is_given_keeps_its_flags_and_stays_open)
{
	for (int direct = 0; direct <= O_DIRECT; direct += O_DIRECT) {
		int fd = open(self->disk.path, O_RDWR | O_NOATIME | direct);
		int flags = fcntl(fd, F_GETFL);
		struct hbuf_file *file;

		ASSERT_EQ(0, hbuf_file_open_fd(&file, self->pool, fd, NULL));
		EXPECT_EQ(flags, fcntl(fd, F_GETFL));
		EXPECT_EQ(2 * BIG, round_trip(file, self->buf, BIG, 0).zero_copy);
		EXPECT_EQ(flags, fcntl(fd, F_GETFL));
		EXPECT_EQ(RECORD, hbuf_file_write(file, self->buf, RECORD, BIG));
		EXPECT_EQ(0, hbuf_file_close(file));
		EXPECT_EQ(flags, fcntl(fd, F_GETFL));
		EXPECT_EQ(0, close(fd));
	}
}

TEST_F(files, a_descriptor_that_cannot_serve_is_refused)
{
	const struct {
		int flags, error;
	} cases[] = { { O_WRONLY, -EINVAL }, { O_RDWR | O_APPEND, -EINVAL }, { O_PATH, -EBADF } };
	struct hbuf_file *file;
	int pipes[2];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		EXPECT_EQ(cases[i].error,
			  hbuf_file_open_fd(&file, self->pool,
					    open(self->disk.path, cases[i].flags), NULL));
	EXPECT_EQ(-EBADF, hbuf_file_open_fd(&file, self->pool, -1, NULL));
	ASSERT_EQ(0, pipe(pipes));
	EXPECT_EQ(-EBADFD, hbuf_file_open_fd(&file, self->pool, pipes[0], NULL));
}

TEST_F(files, its_own_descriptor_suits_plain_reads_between_calls)
{
	struct hbuf_file *file = OPEN_FILE();
	int fd = hbuf_file_fd(file);

	EXPECT_EQ(2 * BIG, round_trip(file, self->buf, BIG, 3 * BIG).zero_copy);
	EXPECT_TRUE(file_has_pattern(fd, RECORD, 3 * BIG, 1));
	EXPECT_EQ(0, hbuf_file_close(file));
	EXPECT_EQ(-1, fcntl(fd, F_GETFD));
}

TEST_HARNESS_MAIN
