// SPDX-License-Identifier: MIT
/* The fences of a buffer's dma-bufs, with vgem for the GPU. */
#include <linux/dma-buf.h>

#include "kselftest_harness.h"
#include "vgem.h"

#define SIZE KiB(256)

FIXTURE(fences)
{
	struct hbuf_pool *pool;
	hbuf_handle handle;
	int gpu;
};

FIXTURE_SETUP(fences)
{
	NEED_GUEST();
	self->gpu = open_gpu();
	self->pool = NEW_POOL(.size = MiB(2), .reader_quota = 2 * SIZE);
	self->handle = publish_pattern(self->pool, SIZE, 1);
}

FIXTURE_TEARDOWN(fences)
{
}

static uint32_t start_job_and_close(int gpu, struct hbuf_pool *pool, hbuf_handle handle,
				    enum job_kind job)
{
	int fd = export_buf(pool, handle, HBUF_EXPORT_WRITE);
	uint32_t fence = start_job(gpu, fd, job);

	close(fd);
	return fence;
}

/* Unlike poll(), this leaves no reference to the dma-buf behind. */
static bool must_wait(int dmabuf, uint32_t access)
{
	struct dma_buf_export_sync_file sync = { .flags = access };
	bool pending;

	CHECK_EQ(0, try_ioctl(dmabuf, DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &sync));
	pending = !(ready(sync.fd) & POLLIN);
	close(sync.fd);
	return pending;
}

TEST_F(fences, a_receiver_sees_that_the_gpu_still_writes)
{
	struct hbuf_pool *reader = dup_pool(self->pool, HBUF_RDONLY);
	struct hbuf_chan *tx = open_chan(self->pool, "frames", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(reader, "frames", HBUF_RECV, NULL);
	int fds[4] = { export_buf(self->pool, self->handle, HBUF_EXPORT_WRITE) };
	uint32_t fence = start_job(self->gpu, fds[0], WRITES);
	struct hbuf_msg msg = { .handle = self->handle, .len = SIZE };

	fds[1] = export_buf(self->pool, self->handle, HBUF_EXPORT_WRITE);
	fds[2] = export_buf(self->pool, self->handle, 0);
	msg.data = data_of(self->pool, self->handle);
	ASSERT_EQ(1, hbuf_send_msgs(tx, &msg, 1, HBUF_NOWAIT));
	ASSERT_EQ(1, hbuf_recv(rx, &msg, HBUF_NOWAIT));
	fds[3] = export_buf(reader, msg.handle, 0);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		EXPECT_EQ(0, ready(fds[i]));
		EXPECT_TRUE(must_wait(fds[i], DMA_BUF_SYNC_READ));
	}
	EXPECT_EQ(POLLIN | POLLOUT,
		  ready(export_buf(self->pool, publish_pattern(self->pool, SIZE, 2), 0)));

	finish_job(self->gpu, fence);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		EXPECT_EQ(POLLIN | POLLOUT, ready(fds[i]));
		EXPECT_FALSE(must_wait(fds[i], DMA_BUF_SYNC_RW));
	}
}

TEST_F(fences, a_lender_sees_that_a_reader_still_reads)
{
	struct hbuf_pool *reader = dup_pool(self->pool, HBUF_RDONLY);
	int other = export_buf(self->pool, publish_pattern(self->pool, SIZE, 2), HBUF_EXPORT_WRITE);
	int lender = export_buf(self->pool, self->handle, HBUF_EXPORT_WRITE), fd;
	uint32_t fence = start_job(self->gpu, other, WRITES);
	struct dma_buf_export_sync_file job = { .flags = DMA_BUF_SYNC_READ };
	void *buf;

	/* The reader's GPU reads the frame, and writes to another buffer. */
	ASSERT_EQ(0, hbuf_get(reader, self->handle, NULL, NULL));
	fd = export_buf(reader, self->handle, 0);
	ASSERT_EQ(0, try_ioctl(other, DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &job));
	ASSERT_EQ(0, try_ioctl(fd, DMA_BUF_IOCTL_IMPORT_SYNC_FILE,
			       &(struct dma_buf_import_sync_file){ DMA_BUF_SYNC_READ, job.fd }));
	close(fd);
	hbuf_pool_close(reader);

	ASSERT_EQ(0, hbuf_take(self->pool, self->handle, &buf));
	EXPECT_EQ(POLLIN, ready(lender));
	finish_job(self->gpu, fence);
	EXPECT_EQ(POLLIN | POLLOUT, ready(lender));
}

TEST_F(fences, an_extended_buffer_gets_a_larger_dma_buf_with_the_same_fences)
{
	int small = export_buf(self->pool, self->handle, HBUF_EXPORT_WRITE), large;
	uint32_t fence = start_job(self->gpu, small, WRITES);
	void *buf, *was;

	ASSERT_EQ(0, hbuf_take(self->pool, self->handle, &buf));
	was = buf;
	ASSERT_EQ(0, hbuf_realloc(self->pool, 2 * SIZE, &buf));
	ASSERT_EQ(was, buf);
	ASSERT_EQ(0, hbuf_publish(self->pool, buf, 2 * SIZE, &self->handle));
	large = export_buf(self->pool, self->handle, HBUF_EXPORT_WRITE);
	EXPECT_EQ(SIZE, lseek(small, 0, SEEK_END));
	EXPECT_EQ(2 * SIZE, lseek(large, 0, SEEK_END));
	EXPECT_TRUE(must_wait(large, DMA_BUF_SYNC_READ));
	finish_job(self->gpu, fence);

	fence = start_job(self->gpu, large, WRITES);
	EXPECT_TRUE(must_wait(small, DMA_BUF_SYNC_READ));
	finish_job(self->gpu, fence);
	close(small);
	close(large);
	ASSERT_EQ(0, hbuf_put(self->pool, self->handle));
	check_empty(self->pool);
}

TEST_F(fences, outlast_the_last_descriptor)
{
	uint32_t fence = start_job_and_close(self->gpu, self->pool, self->handle, WRITES);
	int fd;

	for (int i = 0; i < 3; i++) {
		fd = export_buf(self->pool, self->handle, i % 2);
		EXPECT_TRUE(must_wait(fd, DMA_BUF_SYNC_READ));
		close(fd);
	}
	fd = export_buf(self->pool, self->handle, 0);
	finish_job(self->gpu, fence);
	EXPECT_FALSE(must_wait(fd, DMA_BUF_SYNC_RW));
	close(fd);
	ASSERT_EQ(0, hbuf_put(self->pool, self->handle));
	AWAIT(!pool_stats(self->pool).used);
}

TEST_F(fences, keep_the_memory_from_its_next_owner)
{
	uint32_t first = start_job_and_close(self->gpu, self->pool, self->handle, READS);
	uint32_t second = start_job_and_close(self->gpu, self->pool, self->handle, READS);
	void *all;

	ASSERT_EQ(0, hbuf_put(self->pool, self->handle));
	EXPECT_EQ(-ENOSPC, hbuf_alloc(self->pool, MiB(2), &all));
	finish_job(self->gpu, first);
	EXPECT_EQ(-ETIMEDOUT, hbuf_alloc_wait(self->pool, MiB(2), &all, hbuf_after_ms(200)));
	finish_job(self->gpu, second);
	EXPECT_EQ(0, hbuf_alloc_wait(self->pool, MiB(2), &all, hbuf_after_ms(PATIENCE_MS)));
}

TEST_F(fences, stay_on_the_quota_of_a_reader_that_closed_last)
{
	struct hbuf_pool *reader = dup_pool(self->pool, HBUF_RDONLY);
	hbuf_handle all = publish_pattern(self->pool, 2 * SIZE, 2);
	uint32_t fence = start_job_and_close(self->gpu, self->pool, self->handle, WRITES);

	ASSERT_EQ(0, hbuf_get(reader, self->handle, NULL, NULL));
	for (int i = 0; i < 3; i++)
		close(export_buf(reader, self->handle, 0));
	ASSERT_EQ(0, hbuf_put(reader, self->handle));
	ASSERT_EQ(-EDQUOT, hbuf_get(reader, all, NULL, NULL));
	finish_job(self->gpu, fence);
	AWAIT(!hbuf_get(reader, all, NULL, NULL));
}

TEST_F(fences, outlast_the_pool_and_keep_the_module)
{
	uint32_t fence = start_job_and_close(self->gpu, self->pool, self->handle, WRITES);

	hbuf_pool_close(self->pool);
	EXPECT_LT(0, read_number("/sys/module/hbuf/refcnt", ""));
	finish_job(self->gpu, fence);
	AWAIT(!read_number("/sys/module/hbuf/refcnt", ""));
}

TEST_HARNESS_MAIN
