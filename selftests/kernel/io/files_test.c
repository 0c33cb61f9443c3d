// SPDX-License-Identifier: MIT
/*
 * The file layer on a disk: what it gathers, what it copies, and what a flush covers.
 *
 * Server: too
 */
#include <hbuf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "files_fixture.h"

#define RECORDS 10000

struct requests {
	long reads, writes;
};

/* What the disk under @fd has completed, by the block layer's count. */
static struct requests disk_requests(int fd)
{
	struct requests done;
	char path[64];
	struct stat st;
	FILE *counters;

	CHECK_EQ(0, fstat(fd, &st));
	snprintf(path, sizeof(path), "/sys/dev/block/%u:%u/stat", major(st.st_dev),
		 minor(st.st_dev));
	counters = fopen(path, "r");
	CHECK(counters);
	CHECK_EQ(2, fscanf(counters, "%ld %*d %*d %*d %ld", &done.reads, &done.writes));
	fclose(counters);
	return done;
}

/* Returns the disk's writes, with those of the journal and the final sync. */
static long write_records(struct hbuf_file *file, int fd, const char *bytes, int count)
{
	long before;

	CHECK_EQ(0, syncfs(fd));
	before = disk_requests(fd).writes;
	for (int i = 0; i < count; i++)
		CHECK_EQ(RECORD, hbuf_file_write(file, bytes + i * RECORD, RECORD, i * RECORD));
	CHECK_EQ(0, hbuf_file_flush(file, 0, 0, HBUF_FILE_SYNC));
	CHECK_EQ(0, hbuf_file_close(file));
	return disk_requests(fd).writes - before;
}

TEST_F(files, ten_thousand_small_writes_reach_the_disk_as_fewer_than_twenty)
{
	int fd = self->disk.fd;
	long with, without;

	if (!in_guest())
		SKIP(return, "others may be using the disk");
	with = write_records(OPEN_FILE(), fd, self->buf, RECORDS);
	EXPECT_EQ(RECORDS * RECORD, length_of(fd));
	EXPECT_TRUE(file_has_pattern(fd, RECORDS * RECORD, 0, 1));
	without = write_records(OPEN_FILE(.flags = HBUF_FILE_NO_ACCUMULATOR), fd, self->buf, 200);
	TH_LOG("%d writes took %ld; with no accumulator, 200 took %ld", RECORDS, with, without);
	EXPECT_GT(with, 0);
	EXPECT_LT(with, 20);
	EXPECT_GE(without, 200);
}

/* Returns the disk's reads. */
static long read_strided(struct hbuf_file *file, int fd, const char *bytes, int count)
{
	long before = disk_requests(fd).reads;
	char field[16];

	for (int i = 0; i < count; i++) {
		CHECK_EQ(sizeof(field), hbuf_file_read(file, field, sizeof(field), i * RECORD));
		CHECK(!memcmp(field, bytes + i * RECORD, sizeof(field)));
	}
	CHECK_EQ(0, hbuf_file_close(file));
	return disk_requests(fd).reads - before;
}

TEST_F(files, ten_thousand_strided_reads_reach_the_disk_as_fewer_than_twenty)
{
	int fd = self->disk.fd;
	long with, without;

	if (!in_guest())
		SKIP(return, "others may be using the disk");
	ASSERT_EQ(BIG, pwrite(fd, self->buf, BIG, 0));
	ASSERT_EQ(0, syncfs(fd));
	with = read_strided(OPEN_FILE(), fd, self->buf, RECORDS);
	without = read_strided(OPEN_FILE(.flags = HBUF_FILE_NO_SIEVE), fd, self->buf, 200);
	TH_LOG("%d reads took %ld; with no sieve, 200 took %ld", RECORDS, with, without);
	EXPECT_GT(with, 0);
	EXPECT_LT(with, 20);
	EXPECT_GE(without, 200);
}

static int cached_pages(int fd, size_t len)
{
	void *map = mmap(NULL, len, PROT_READ, MAP_SHARED, fd, 0);
	unsigned char resident[BIG / 4096] = {};
	int count = 0;

	CHECK(len <= BIG && map != MAP_FAILED);
	CHECK_EQ(0, mincore(map, len, resident));
	for (size_t i = 0; i < sizeof(resident); i++)
		count += resident[i] & 1;
	munmap(map, len);
	return count;
}

TEST_F(files, aligned_transfers_are_not_copied)
{
	struct hbuf_file *file = OPEN_FILE();
	struct hbuf_file_stats stats = round_trip(file, self->buf, BIG, 0);

	EXPECT_EQ(direct_alignment(self->disk.fd), stats.align);
	EXPECT_EQ(2 * BIG, stats.zero_copy);
	EXPECT_EQ(1, stats.writes);
	EXPECT_EQ(1, stats.reads);
	EXPECT_EQ(0, cached_pages(self->disk.fd, BIG));
	if (in_guest())
		EXPECT_EQ(HBUF_FILE_USES_DIRECT | HBUF_FILE_USES_URING | HBUF_FILE_USES_FIXED,
			  stats.uses);

	/* Of a ragged range only the edges are. */
	stats = round_trip(file, self->buf + 1, BIG - 2, 1);
	EXPECT_EQ(4 * BIG - 4 * stats.align, stats.zero_copy);
	EXPECT_EQ(0, hbuf_file_close(file));
}

TEST_F(files, an_address_needs_only_the_alignment_that_statx_gives)
{
	struct hbuf_file *file = OPEN_FILE();
	char *buf = self->buf + file_stats(file).mem_align;

	EXPECT_EQ(BIG, round_trip(file, buf, BIG / 2, 0).zero_copy);
	EXPECT_TRUE(file_has_pattern(self->disk.fd, BIG / 2, 0, 1));
	EXPECT_EQ(0, hbuf_file_close(file));
}

TEST_F(files, a_segment_that_the_pool_grows_later_is_not_copied_either)
{
	struct hbuf_pool *pool =
		open_pool(HBUF_CREATE,
			  &(struct hbuf_pool_params){ .size = MiB(2), .max_size = MiB(4) });
	struct hbuf_file *file = open_file(pool, self->disk.path, NULL);
	char *first = alloc_buf(pool, MiB(2)), *second = alloc_buf(pool, MiB(2));

	EXPECT_EQ(2 * BIG, round_trip(file, second, BIG, 0).zero_copy);
	if (file_stats(file).uses & HBUF_FILE_USES_URING)
		EXPECT_EQ(-EFAULT, hbuf_file_read(file, first + MiB(2) - 1, 2, 0));
	EXPECT_EQ(0, hbuf_file_close(file));
	hbuf_pool_close(pool);
}

TEST_F(files, offsets_beyond_four_gibibytes)
{
	struct hbuf_file *file = OPEN_FILE();
	uint64_t far = (UINT64_C(5) << 30) + 1;

	round_trip(file, self->buf + 1, BIG / 2, far);
	round_trip(file, self->buf, RECORD, far + BIG);
	EXPECT_EQ(0, hbuf_file_close(file));
	EXPECT_EQ(far + BIG + RECORD, length_of(self->disk.fd));
	EXPECT_TRUE(file_has_pattern(self->disk.fd, BIG / 2, far, 1));
}

TEST_F(files, a_flush_covers_its_range_in_both_directions)
{
	struct hbuf_file *file = OPEN_FILE();
	char byte;

	ASSERT_EQ(RECORD, hbuf_file_write(file, self->buf, RECORD, 1000));
	ASSERT_EQ(0, hbuf_file_flush(file, 1000, 0, 0));
	ASSERT_EQ(0, hbuf_file_flush(file, 0, 1000 + RECORD, 0));
	EXPECT_EQ(RECORD, file_stats(file).gathered);
	ASSERT_EQ(0, hbuf_file_flush(file, 1, 1050, 0));
	EXPECT_TRUE(file_has_pattern(self->disk.fd, RECORD, 1000, 1));

	ASSERT_EQ(1, hbuf_file_read(file, &byte, 1, 0));
	ASSERT_EQ(1, pwrite(self->disk.fd, "x", 1, 0));
	ASSERT_EQ(0, hbuf_file_flush(file, 1, 0, 0));
	ASSERT_EQ(1, hbuf_file_read(file, &byte, 1, 0));
	EXPECT_EQ('x', byte);

	/* Growth needs no flush. */
	ASSERT_EQ(0, hbuf_file_read(file, &byte, 1, 1000 + RECORD));
	ASSERT_EQ(1, pwrite(self->disk.fd, "y", 1, 1000 + RECORD));
	ASSERT_EQ(1, hbuf_file_read(file, &byte, 1, 1000 + RECORD));
	EXPECT_EQ('y', byte);
	EXPECT_EQ(0, hbuf_file_close(file));
}

TEST_F(files, a_read_only_client_records_with_no_copy_but_cannot_read_into_the_pool)
{
	struct hbuf_pool *reader = dup_pool(self->pool, HBUF_RDONLY);
	struct hbuf_file *file = open_file(reader, self->disk.path, NULL);
	char record[RECORD];
	void *data;

	ASSERT_EQ(0, hbuf_get(reader, publish_pattern(self->pool, BIG, 2), &data, NULL));
	ASSERT_EQ(BIG, hbuf_file_write(file, data, BIG, 0));
	EXPECT_EQ(BIG, file_stats(file).zero_copy);
	EXPECT_FALSE(file_stats(file).uses & HBUF_FILE_USES_FIXED);
	EXPECT_TRUE(file_has_pattern(self->disk.fd, BIG, 0, 2));

	EXPECT_EQ(-EROFS, hbuf_file_read(file, data, BIG, 0));
	EXPECT_EQ(-EROFS, hbuf_file_read(file, data, 1, 0));
	ASSERT_EQ(RECORD, hbuf_file_read(file, record, RECORD, 0));
	EXPECT_TRUE(has_pattern(record, RECORD, 2));
	EXPECT_EQ(0, hbuf_file_close(file));
	hbuf_pool_close(reader);
}

TEST_HARNESS_MAIN
