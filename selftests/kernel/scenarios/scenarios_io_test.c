// SPDX-License-Identifier: MIT
/* A disk's DMA into a pool, also after the death of the process that asked for it. */
#include <fcntl.h>
#include <liburing.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "helpers/devices.h"
#include "helpers/procs.h"
#include "kselftest_harness.h"

#define POOL_SIZE MiB(2)
#define PIECES 8
#define PIECE (POOL_SIZE / PIECES)
#define READS 128
#define READ_SIZE (POOL_SIZE / READS)

#define CGROUPS "/sys/fs/cgroup/"
#define SLOW_CGROUP CGROUPS "slow-reader/"

static void limit_reads(int file, const char *per_second)
{
	struct stat st;
	char text[64];

	CHECK_EQ(0, fstat(file, &st));
	snprintf(text, sizeof(text), "%u:%u riops=%s", major(st.st_dev), minor(st.st_dev),
		 per_second);
	write_text(SLOW_CGROUP "io.max", text);
}

/* Makes a cgroup whose reads stay in flight. tools/vm/init turns the controller on if it can. */
static bool throttle(int file)
{
	if (!in_guest() || mkdir(SLOW_CGROUP, 0755))
		return false;
	if (access(SLOW_CGROUP "io.max", W_OK)) {
		CHECK_EQ(0, rmdir(SLOW_CGROUP));
		return false;
	}
	limit_reads(file, "2");
	return true;
}

FIXTURE(direct)
{
	struct hbuf_pool *pool;
	struct io_uring uring;
	struct hbuf_ring *ring;
	int file;
	bool throttled;
};

FIXTURE_SETUP(direct)
{
	char directory[PATH_MAX];

	enter_scratch(directory);
	self->file = open("file", O_RDWR | O_CREAT | O_DIRECT, 0600);
	remove_scratch(directory);
	if (self->file < 0)
		SKIP(return, "the temporary directory has no O_DIRECT");
	if (io_uring_queue_init(PIECES, &self->uring, 0))
		SKIP(return, "io_uring is not allowed");
	self->pool = open_pool(HBUF_CREATE, &(struct hbuf_pool_params){ .size = POOL_SIZE });
}

FIXTURE_TEARDOWN(direct)
{
	if (self->throttled) {
		limit_reads(self->file, "max");
		EXPECT_EQ(0, rmdir(SLOW_CGROUP));
	}
	hbuf_ring_detach(self->ring);
	io_uring_queue_exit(&self->uring);
	hbuf_pool_close(self->pool);
}

static int run_request(struct io_uring *uring)
{
	struct io_uring_cqe *cqe;
	int res;

	CHECK_EQ(1, io_uring_submit(uring));
	CHECK_EQ(0, io_uring_wait_cqe(uring, &cqe));
	res = cqe->res;
	io_uring_cqe_seen(uring, cqe);
	return res;
}

TEST_F(direct, there_and_back_by_system_call)
{
	void *out = alloc_buf(self->pool, PIECE), *in = alloc_buf(self->pool, PIECE);

	fill_pattern(out, PIECE, 1);
	ASSERT_EQ(PIECE, pwrite(self->file, out, PIECE, 0));
	ASSERT_EQ(PIECE, pread(self->file, in, PIECE, 0));
	EXPECT_TRUE(has_pattern(in, PIECE, 1));
}

TEST_F(direct, there_and_back_by_fixed_buffers)
{
	void *out = alloc_buf(self->pool, PIECE), *in = alloc_buf(self->pool, PIECE);
	struct io_uring *uring = &self->uring;

	fill_pattern(out, PIECE, 1);
	ASSERT_EQ(0, hbuf_ring_attach(&self->ring, self->pool, uring, NULL));
	ASSERT_EQ(0,
		  hbuf_prep_write(self->ring, io_uring_get_sqe(uring), self->file, out, PIECE, 0));
	ASSERT_EQ(PIECE, run_request(uring));
	ASSERT_EQ(0, hbuf_prep_read(self->ring, io_uring_get_sqe(uring), self->file, in, PIECE, 0));
	ASSERT_EQ(PIECE, run_request(uring));
	EXPECT_TRUE(has_pattern(in, PIECE, 1));
	if (hbuf_ring_fixed(self->ring) == -ENOLCK && geteuid())
		SKIP(return, "RLIMIT_MEMLOCK is too low");
	EXPECT_EQ(0, hbuf_ring_fixed(self->ring));
}

/* The reads do not overlap, which DMA debugging would report. */
static void read_and_die(struct hbuf_pool *pool, int file, bool throttled)
{
	char *buf = alloc_buf(pool, POOL_SIZE);
	struct hbuf_ring *ring;
	struct io_uring uring;

	if (throttled)
		write_text(SLOW_CGROUP "cgroup.procs", "0");
	CHECK_EQ(0, io_uring_queue_init(READS, &uring, 0));
	CHECK_EQ(0, hbuf_ring_attach(&ring, pool, &uring, NULL));
	for (int i = 0; i < READS; i++)
		CHECK_EQ(0, hbuf_prep_read(ring, io_uring_get_sqe(&uring), file,
					   buf + i * READ_SIZE, READ_SIZE, 0));
	CHECK_EQ(READS, io_uring_submit(&uring));
	raise(SIGKILL);
}

static int reads_landed(const char *buf)
{
	int count = 0;

	for (int i = 0; i < READS; i++)
		count += has_pattern(buf + i * READ_SIZE, READ_SIZE, 1);
	return count;
}

TEST_F(direct, a_dead_reader_s_data_never_reaches_the_next_owner)
{
	void *buf = alloc_buf(self->pool, POOL_SIZE);
	int landed;

	fill_pattern(buf, READ_SIZE, 1);
	ASSERT_EQ(READ_SIZE, pwrite(self->file, buf, READ_SIZE, 0));
	memset(buf, 0, POOL_SIZE);
	ASSERT_EQ(0, hbuf_free(self->pool, buf));

	/* The reader's buffer is the whole pool, so it lies where ours did. */
	self->throttled = throttle(self->file);
	ASSERT_EQ(128 + SIGKILL,
		  reap(IN_CHILD(read_and_die(self->pool, self->file, self->throttled))));
	landed = reads_landed(buf);

	/* If the death alone freed the buffer, it would come now, ahead of the reads. */
	if (hbuf_alloc_wait(self->pool, POOL_SIZE, &buf, hbuf_after_ms(200))) {
		if (self->throttled)
			limit_reads(self->file, "max");
		ASSERT_EQ(0, hbuf_alloc_wait(self->pool, POOL_SIZE, &buf, HBUF_FOREVER));
	}
	landed = reads_landed(buf) - landed;
	fill_pattern(buf, POOL_SIZE, 2);
	if (self->throttled)
		limit_reads(self->file, "max");
	await_clients(self->pool, 1);
	/* A truncation waits for the file's direct I/O. */
	ASSERT_EQ(0, ftruncate(self->file, READ_SIZE + 1));
	ASSERT_TRUE(has_pattern(buf, POOL_SIZE, 2));

	TH_LOG("%d of %d reads landed after the death", landed, READS);
	if (!landed && !self->throttled)
		SKIP(return, "no read outlived the reader, and this disk cannot be slowed");
	EXPECT_GT(landed, 0);
}

TEST_HARNESS_MAIN
