// SPDX-License-Identifier: MIT
/* An open hbuf_file across threads, a fork, a kill and the close of its pool. */
#include <hbuf.h>

#include "files_fixture.h"

static void use_inherited(struct hbuf_file *file)
{
	char byte = 0;

	CHECK_EQ(-EBADF, hbuf_file_read(file, &byte, 1, 0));
	CHECK_EQ(-EBADF, hbuf_file_write(file, &byte, 1, 0));
	CHECK_EQ(-EBADF, hbuf_file_flush(file, 0, 0, 0));
	CHECK_EQ(-EBADF, hbuf_file_size(file));
	CHECK_EQ(0, hbuf_file_close(file));
}

TEST_F(files, a_child_of_fork_can_only_close_and_that_harms_nothing)
{
	struct hbuf_pool *pools[] = { self->pool, new_pool(HBUF_EMBEDDED) };

	for (int i = 0; i < 2; i++) {
		struct disk_file disk = scratch_file();
		struct hbuf_file *file = open_file(pools[i], disk.path, NULL);

		ASSERT_EQ(RECORD, hbuf_file_write(file, self->buf, RECORD, 0));
		ASSERT_EQ(0, reap(IN_CHILD(use_inherited(file))));
		EXPECT_EQ(0, length_of(disk.fd));
		EXPECT_EQ(2 * BIG, round_trip(file, alloc_buf(pools[i], BIG), BIG, BIG).zero_copy);
		EXPECT_EQ(0, hbuf_file_close(file));
		EXPECT_TRUE(file_has_pattern(disk.fd, RECORD, 0, 1));
	}
	hbuf_pool_close(pools[1]);
}

TEST_F(files, closing_the_pool_loses_nothing_that_was_gathered)
{
	struct hbuf_file *file = OPEN_FILE();

	ASSERT_EQ(RECORD, hbuf_file_write(file, self->buf, RECORD, 0));
	ASSERT_EQ(0, hbuf_free(self->pool, self->buf));
	ASSERT_EQ(-EBUSY, hbuf_pool_close_mode(self->pool, HBUF_CLOSE_REFUSE));
	hbuf_pool_close(self->pool);
	self->pool = NULL;
	EXPECT_EQ(-EBADF, hbuf_file_write(file, "x", 1, 0));
	EXPECT_EQ(0, hbuf_file_close(file));
	EXPECT_TRUE(file_has_pattern(self->disk.fd, RECORD, 0, 1));
}

static void read_for_ever(struct hbuf_pool *pool, const char *path, atomic_int *reads)
{
	struct hbuf_file *file = open_file(pool, path, NULL);
	char *buf = alloc_buf(pool, POOL_SIZE);

	for (;; ++*reads)
		CHECK_EQ(POOL_SIZE, hbuf_file_read(file, buf, POOL_SIZE, 0));
}

TEST_F(files, a_killed_reader_s_data_never_reaches_the_next_owner)
{
	atomic_int *reads = shared_memory(sizeof(*reads));
	void *buf = self->buf;

	for (off_t at = 0; at < POOL_SIZE; at += BIG)
		ASSERT_EQ(BIG, pwrite(self->disk.fd, buf, BIG, at));
	for (int round = 0; round < 3; round++) {
		pid_t pid;

		*reads = 0;
		ASSERT_EQ(0, hbuf_free(self->pool, buf));
		pid = IN_CHILD(read_for_ever(self->pool, self->disk.path, reads));
		AWAIT(*reads);
		ASSERT_EQ(0, kill(pid, SIGKILL));

		ASSERT_EQ(0, hbuf_alloc_wait(self->pool, POOL_SIZE, &buf, HBUF_FOREVER));
		fill_pattern(buf, POOL_SIZE, 2);
		ASSERT_EQ(128 + SIGKILL, reap(pid));
		/* A truncation waits for the file's direct I/O. */
		ASSERT_EQ(0, ftruncate(self->disk.fd, POOL_SIZE + round + 1));
		ASSERT_TRUE(has_pattern(buf, POOL_SIZE, 2));
	}
}

#define WRITERS 4
#define SHARED_RECORDS 400

struct writer {
	struct job job;
	struct hbuf_file *file;
	const char *bytes;
	int first;
};

/* Neighbouring records share a block, and belong to different threads. */
static int write_own_records(void *arg)
{
	const struct writer *writer = arg;
	char record[RECORD];

	for (int i = writer->first; i < SHARED_RECORDS; i += WRITERS) {
		const char *bytes = writer->bytes + i * RECORD;

		CHECK_EQ(RECORD, hbuf_file_write(writer->file, bytes, RECORD, i * RECORD));
		CHECK_EQ(RECORD, hbuf_file_read(writer->file, record, RECORD, i * RECORD));
		CHECK(!memcmp(record, bytes, RECORD));
	}
	return 0;
}

TEST_F(files, threads_share_a_file)
{
	struct hbuf_file *file = OPEN_FILE();
	struct writer writers[WRITERS];

	for (int i = 0; i < WRITERS; i++) {
		writers[i] = (struct writer){ .file = file, .bytes = self->buf, .first = i };
		job_start(&writers[i].job, write_own_records, &writers[i]);
	}
	for (int i = 0; i < WRITERS; i++)
		EXPECT_EQ(0, job_finish(&writers[i].job));
	EXPECT_EQ(0, hbuf_file_close(file));
	EXPECT_TRUE(file_has_pattern(self->disk.fd, SHARED_RECORDS * RECORD, 0, 1));
}

TEST_HARNESS_MAIN
