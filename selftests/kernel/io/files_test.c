// SPDX-License-Identifier: MIT
/* The file layer, on a disk. */
#include <fcntl.h>
#include <hbuf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "helpers/procs.h"
#include "kselftest_harness.h"

#define POOL_SIZE MiB(4)
#define BIG MiB(1)
#define RECORD 100
#define RECORDS 10000
#define BOTH_OFF (HBUF_FILE_NO_ACCUMULATOR | HBUF_FILE_NO_SIEVE)

/* A file with no name, so that a test that fails leaves nothing behind. */
struct disk_file {
	int fd;
	char path[32];
};

static struct disk_file name_by_fd(int fd)
{
	struct disk_file file = { .fd = fd };

	CHECK(fd >= 0);
	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", fd);
	return file;
}

static struct disk_file scratch_file(void)
{
	char directory[PATH_MAX];
	int fd;

	enter_scratch(directory);
	fd = open("file", O_RDWR | O_CREAT, 0600);
	remove_scratch(directory);
	return name_by_fd(fd);
}

/* Zero if there is no direct I/O. */
static uint32_t direct_alignment(int fd)
{
	struct statx st;

	CHECK_EQ(0, statx(fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &st));
	return st.stx_mask & STATX_DIOALIGN ? st.stx_dio_offset_align : 0;
}

static off_t length_of(int fd)
{
	return lseek(fd, 0, SEEK_END);
}

static bool file_has_pattern(int fd, size_t len, off_t offset, uint64_t seed)
{
	void *bytes = malloc(len);
	bool same = pread(fd, bytes, len, offset) == len && has_pattern(bytes, len, seed);

	free(bytes);
	return same;
}

static struct hbuf_file *open_file(struct hbuf_pool *pool, const char *path,
				   const struct hbuf_file_params *params)
{
	struct hbuf_file *file;

	CHECK_EQ(0, hbuf_file_open(&file, pool, path, O_RDWR, params));
	return file;
}

#define OPEN_FILE(...) \
	open_file(self->pool, self->disk.path, &(struct hbuf_file_params){ __VA_ARGS__ })

static struct hbuf_file_stats file_stats(struct hbuf_file *file)
{
	struct hbuf_file_stats stats;

	CHECK_EQ(0, hbuf_file_stat(file, &stats));
	return stats;
}

static struct hbuf_pool *new_pool(unsigned int flags)
{
	return open_pool(HBUF_CREATE | flags, &(struct hbuf_pool_params){ .size = POOL_SIZE });
}

/* The same random calls on a file of ours, and with pread() and pwrite() on a plain one. */

#define MODEL_STEPS 600
#define MODEL_ROUNDS 6
#define MODEL_MAX_LEN (BIG + KiB(64))
#define MODEL_ROOM (MODEL_MAX_LEN + KiB(8))

FIXTURE(model)
{
	struct hbuf_file *file;
	struct disk_file disk;
	int plain;
	uint64_t random;
	uint64_t last_end;
	char *noise, *expected, *in_pool, *outside;
};

FIXTURE_VARIANT(model)
{
	struct hbuf_file_params params;
	unsigned int pool_flags;
	bool in_memory;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(model, both_on) {};
FIXTURE_VARIANT_ADD(model, accumulator_only) { .params.flags = HBUF_FILE_NO_SIEVE };
FIXTURE_VARIANT_ADD(model, sieve_only) { .params.flags = HBUF_FILE_NO_ACCUMULATOR };
FIXTURE_VARIANT_ADD(model, both_off) { .params.flags = BOTH_OFF };
FIXTURE_VARIANT_ADD(model, small_windows) {
	.params = { .accumulator_size = 5000, .sieve_size = 5000 },
};
FIXTURE_VARIANT_ADD(model, large_blocks) { .params.align = 16384, .pool_flags = HBUF_EMBEDDED };
FIXTURE_VARIANT_ADD(model, no_direct_io) { .in_memory = true };

FIXTURE_SETUP(model) {}
FIXTURE_TEARDOWN(model) {}
/* clang-format on */

typedef FIXTURE_DATA(model) model_t;

static size_t pick_length(model_t *m)
{
	uint64_t kind = random_below(&m->random, 100);

	if (kind < 70)
		return random_below(&m->random, 1200);
	if (kind < 85)
		return 512 * random_below(&m->random, 200);
	return random_below(&m->random, kind < 99 ? KiB(160) : MODEL_MAX_LEN);
}

/* Mostly near the last call or the end of the file, where the cases are. */
static uint64_t pick_offset(model_t *m)
{
	uint64_t kind = random_below(&m->random, 10), near = random_below(&m->random, 3000);
	uint64_t size = length_of(m->plain), anywhere = random_below(&m->random, size + KiB(16));

	if (kind < 4)
		return m->last_end;
	if (kind < 8)
		return MAX((kind < 6 ? m->last_end : size) + near, 2000) - 2000;
	return kind < 9 ? anywhere : anywhere & -4096;
}

static char *pick_memory(model_t *m, uint64_t offset)
{
	switch (random_below(&m->random, 4)) {
	case 0:
		return m->outside + 1;
	case 1:
		return m->in_pool + 1 + random_below(&m->random, 4096);
	default:
		return m->in_pool + 4096 + offset % 4096;
	}
}

static void model_step(model_t *m)
{
	uint64_t kind = random_below(&m->random, 100), offset = pick_offset(m);
	size_t len = pick_length(m);
	char *buf = pick_memory(m, offset);

	buf[-1] = buf[len] = 'G';
	if (kind < 50) {
		memcpy(buf, m->noise + random_below(&m->random, KiB(8)), len);
		CHECK_EQ(len, pwrite(m->plain, buf, len, offset));
		CHECK_EQ(len, hbuf_file_write(m->file, buf, len, offset));
	} else if (kind < 96) {
		ssize_t got = pread(m->plain, m->expected, len, offset);

		memset(buf, 'U', len);
		CHECK_EQ(got, hbuf_file_read(m->file, buf, len, offset));
		CHECK(!memcmp(m->expected, buf, got));
	} else if (len) {
		ssize_t got = pread(m->plain, m->expected, len, offset);
		ssize_t seen;

		CHECK_EQ(0, hbuf_file_flush(m->file, len, offset, 0));
		/* A run beyond the range may stay, and with it the hole before it. */
		memset(buf, 0, len);
		seen = pread(m->disk.fd, buf, len, offset);
		CHECK(seen >= 0 && seen <= got && !memcmp(m->expected, buf, got));
	}
	CHECK(buf[-1] == 'G' && buf[len] == 'G');
	CHECK_EQ(length_of(m->plain), hbuf_file_size(m->file));
	CHECK(length_of(m->disk.fd) <= length_of(m->plain));
	m->last_end = offset + len;
}

static void compare_files(model_t *m)
{
	ssize_t got;

	CHECK_EQ(length_of(m->plain), length_of(m->disk.fd));
	for (off_t at = 0; (got = pread(m->plain, m->expected, BIG, at)); at += got) {
		CHECK_EQ(got, pread(m->disk.fd, m->outside, BIG, at));
		CHECK(!memcmp(m->expected, m->outside, got));
	}
}

TEST_F(model, agrees_with_pread_and_pwrite)
{
	struct hbuf_pool *pool = new_pool(variant->pool_flags);
	uint64_t zero_copy = 0;
	bool direct;

	self->disk = variant->in_memory ? name_by_fd(memfd_create("file", 0)) : scratch_file();
	direct = direct_alignment(self->disk.fd);
	if (!direct && !variant->in_memory)
		SKIP(return, "the temporary directory has no direct I/O");
	self->plain = memfd_create("model", 0);
	self->random = random_seed();
	self->in_pool = alloc_buf(pool, MODEL_ROOM);
	self->outside = alloc_buf(new_pool(HBUF_EMBEDDED), 3 * MODEL_ROOM);
	self->expected = self->outside + MODEL_ROOM;
	self->noise = self->expected + MODEL_ROOM;
	fill_pattern(self->noise, MODEL_ROOM, self->random);

	for (int round = 0; round < MODEL_ROUNDS; round++) {
		ASSERT_EQ(0, ftruncate(self->plain, 0));
		ASSERT_EQ(0, hbuf_file_open(&self->file, pool, self->disk.path, O_RDWR | O_TRUNC,
					    &variant->params));
		ASSERT_EQ(direct, !!(file_stats(self->file).uses & HBUF_FILE_USES_DIRECT));
		self->last_end = 0;
		for (int step = 0; step < MODEL_STEPS / MODEL_ROUNDS; step++)
			model_step(self);
		zero_copy += file_stats(self->file).zero_copy;
		ASSERT_EQ(0, hbuf_file_close(self->file));
		compare_files(self);
	}
	EXPECT_EQ(direct, zero_copy > 0);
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

/* Returns the file's stats after one write and one read of the pattern of seed 1. */
static struct hbuf_file_stats round_trip(struct hbuf_file *file, char *buf, size_t len,
					 uint64_t offset)
{
	fill_pattern(buf, len, 1);
	CHECK_EQ(len, hbuf_file_write(file, buf, len, offset));
	memset(buf, 0, len);
	CHECK_EQ(len, hbuf_file_read(file, buf, len, offset));
	CHECK(has_pattern(buf, len, 1));
	return file_stats(file);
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

/* Returns a file that has all of the disk's free space. */
static int fill_disk(void)
{
	int fd = scratch_file().fd;

	for (off_t step = MiB(1024); step >= 1024; step /= 4) {
		while (!fallocate(fd, 0, length_of(fd), step))
			;
		CHECK_EQ(ENOSPC, errno);
	}
	return fd;
}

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

/* As a container's filter would, for this process alone. */
static void forbid(int call)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK_EQ(0, prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK_EQ(0, prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
			  &(struct sock_fprog){ sizeof(code) / sizeof(*code), code }));
}

static void work_without(int call, struct hbuf_pool *pool, const char *path)
{
	struct hbuf_file_stats stats;
	struct hbuf_file *file;

	forbid(call);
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
	forbid(SYS_fdatasync);
	CHECK_EQ(0, hbuf_file_flush(file, 0, 0, 0));
	CHECK_EQ(-EPERM, hbuf_file_flush(file, 0, 0, HBUF_FILE_SYNC));
	CHECK_EQ(-EPERM, hbuf_file_flush(file, 0, 0, 0));
	CHECK_EQ(-EPERM, hbuf_file_close(file));
}

TEST_F(files, a_failed_sync_is_not_forgotten)
{
	EXPECT_EQ(0, reap(IN_CHILD(fail_to_sync(OPEN_FILE()))));
}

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
