// SPDX-License-Identifier: MIT
/* Other drivers' dma-bufs and fences: vivid's, the system heap's and vgem's. */
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/dma-heap.h>
#include <linux/hbuf.h>
#include <linux/videodev2.h>
#include <sys/eventfd.h>

#include "helpers/pipeline.h"
#include "kselftest_harness.h"
#include "vgem.h"

#define SIZE KiB(64)
#define SYSTEM_HEAP "/dev/dma_heap/system"
#define CAPTURE V4L2_BUF_TYPE_VIDEO_CAPTURE

FIXTURE(imports)
{
	struct hbuf_pool *pool, *peer;
	struct hbuf_chan *tx, *rx;
};

FIXTURE_SETUP(imports)
{
	NEED_GUEST();
	self->pool = NEW_POOL(.size = MiB(2), .reader_quota = MiB(1));
	self->peer = dup_pool(self->pool, 0);
	self->tx = open_chan(self->pool, "frames", HBUF_SEND, NULL);
	self->rx = open_chan(self->peer, "frames", HBUF_RECV, NULL);
}

FIXTURE_TEARDOWN(imports)
{
}

/* A buffer of vivid, with a picture of 320 by 180 in it. The camera is closed again. */
static int capture_one(void)
{
	struct v4l2_format format = { CAPTURE, .fmt.pix = { .width = 320,
							    .height = 180,
							    .pixelformat = V4L2_PIX_FMT_YUYV } };
	struct v4l2_requestbuffers request = { 2, CAPTURE, .memory = V4L2_MEMORY_MMAP };
	struct v4l2_buffer buffer = { .type = CAPTURE, .memory = V4L2_MEMORY_MMAP };
	struct v4l2_exportbuffer export = { CAPTURE, .flags = O_RDWR };
	int video;

	modprobe("vivid", VIVID_PARAMS);
	video = open_device("/dev/video40");
	CHECK_EQ(0, try_ioctl(video, VIDIOC_S_FMT, &format));
	CHECK_EQ(0, try_ioctl(video, VIDIOC_REQBUFS, &request));
	for (buffer.index = 0; buffer.index < request.count; buffer.index++)
		CHECK_EQ(0, try_ioctl(video, VIDIOC_QBUF, &buffer));
	CHECK_EQ(0, try_ioctl(video, VIDIOC_STREAMON, &(int){ CAPTURE }));
	CHECK_EQ(0, try_ioctl(video, VIDIOC_DQBUF, &buffer));
	export.index = buffer.index;
	CHECK_EQ(0, try_ioctl(video, VIDIOC_EXPBUF, &export));
	close(video);
	return export.fd;
}

/* A dma-buf that the pools under test did not make, on a kernel with no heaps. */
static int other_dmabuf(size_t size)
{
	struct hbuf_pool *other = NEW_POOL(.size = MiB(2));
	int fd = export_buf(other, publish_pattern(other, size, 1), HBUF_EXPORT_WRITE);

	hbuf_pool_close(other);
	return fd;
}

static hbuf_handle import(struct hbuf_pool *pool, int fd, unsigned int flags)
{
	hbuf_handle handle;

	CHECK_EQ(0, hbuf_import(pool, fd, flags, &handle));
	return handle;
}

static void send_handle(struct hbuf_chan *tx, struct hbuf_pool *pool, hbuf_handle handle,
			unsigned int flags)
{
	struct hbuf_msg msg = { handle, { data_of(pool, handle) }, .flags = flags };

	CHECK_EQ(1, hbuf_send_msgs(tx, &msg, 1, HBUF_NOWAIT));
}

/* Descriptors of one open file share its flags. */
static bool is_same_file(int a, int b)
{
	bool same;

	CHECK_EQ(0, fcntl(a, F_SETFL, O_NONBLOCK));
	same = fcntl(b, F_GETFL) & O_NONBLOCK;
	CHECK_EQ(0, fcntl(a, F_SETFL, 0));
	return same && !(fcntl(b, F_GETFL) & O_NONBLOCK);
}

/* References to a dma-buf's file. */
static long references(int dmabuf)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", dmabuf);
	return read_number(path, "count:");
}

static void check_round_trip(FIXTURE_DATA(imports) *self, int dmabuf)
{
	size_t size = lseek(dmabuf, 0, SEEK_END);
	hbuf_handle handle = import(self->pool, dmabuf, 0);
	char *ours = mmap(NULL, size, PROT_WRITE, MAP_SHARED, dmabuf, 0), *theirs;
	struct hbuf_buffer_info info;
	struct hbuf_msg msg;
	int fd;

	send_handle(self->tx, self->pool, handle, HBUF_MSG_LEND);
	msg = receive_msg(self->rx);
	CHECK_EQ(0, hbuf_describe(self->peer, msg.handle, &info));
	CHECK(!msg.len && !info.data && info.kind == HBUF_BUFFER_DMABUF && info.len == size);
	fd = export_buf(self->peer, msg.handle, 0);
	CHECK(is_same_file(dmabuf, fd) && fcntl(fd, F_GETFD) == FD_CLOEXEC);
	theirs = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
	CHECK(ours != MAP_FAILED && theirs != MAP_FAILED);
	fill_pattern(ours, size, 7);
	CHECK(has_pattern(theirs, size, 7));

	CHECK_EQ(0, returned_handle(self->pool));
	CHECK_EQ(0, hbuf_put(self->peer, msg.handle));
	CHECK_EQ(handle, returned_handle(self->pool));
	CHECK_EQ(0, hbuf_put(self->pool, handle));
	munmap(ours, size);
	munmap(theirs, size);
	close(fd);
	CHECK_EQ(1, references(dmabuf));
}

TEST_F(imports, a_buffer_of_vivid_is_lent_and_returns)
{
	check_round_trip(self, capture_one());
}

TEST_F(imports, a_buffer_of_the_system_heap_is_lent_and_returns)
{
	struct dma_heap_allocation_data request = { .len = SIZE, .fd_flags = O_RDWR };

	if (access(SYSTEM_HEAP, F_OK))
		SKIP(return, "this kernel has no dma-buf heaps");
	ASSERT_EQ(0, try_ioctl(open_device(SYSTEM_HEAP), DMA_HEAP_IOCTL_ALLOC, &request));
	check_round_trip(self, request.fd);
}

TEST_F(imports, a_frame_arrives_while_its_fence_is_pending)
{
	struct hbuf_pool *reader = dup_pool(self->pool, HBUF_RDONLY);
	struct hbuf_chan *rx = open_chan(reader, "frames", HBUF_RECV, NULL);
	struct dma_buf_export_sync_file sync = { .flags = DMA_BUF_SYNC_READ };
	struct hbuf_frame frame = { HBUF_FOURCC('R', '8', ' ', ' '), 256, 256, .nr_planes = 1 };
	int gpu = open_gpu(), dmabuf = other_dmabuf(SIZE), fence;
	uint32_t job = start_job(gpu, dmabuf, WRITES);
	struct hbuf_msg msg;

	ASSERT_EQ(0, try_ioctl(dmabuf, DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &sync));
	frame.planes[0] = (struct hbuf_plane){ import(self->pool, dmabuf, 0), .stride = 257 };
	frame.fence = import(self->pool, sync.fd, 0);
	close(sync.fd);
	ASSERT_EQ(-EBADMSG, hbuf_frame_write(self->pool, &frame, 0, &msg, HBUF_NOWAIT));
	frame.planes[0].stride = 256;
	ASSERT_EQ(0, hbuf_frame_write(self->pool, &frame, 0, &msg, HBUF_NOWAIT));
	ASSERT_EQ(0, hbuf_send(self->tx, msg.data, msg.len, 0, HBUF_NOWAIT));
	hbuf_pool_close(self->pool);

	msg = receive_msg(rx);
	ASSERT_EQ(0, hbuf_frame_read(reader, &msg, &frame));
	EXPECT_EQ(NULL, frame.planes[0].data);
	EXPECT_EQ(SIZE, frame.planes[0].size);
	ASSERT_EQ(0, hbuf_get(reader, frame.fence, NULL, NULL));
	fence = export_buf(reader, frame.fence, 0);
	EXPECT_EQ(0, ready(fence));
	finish_job(gpu, job);
	EXPECT_EQ(POLLIN, ready(fence));
}

TEST_F(imports, a_reader_gets_a_dma_buf_only_if_that_is_allowed)
{
	struct hbuf_pool *reader = dup_pool(self->pool, HBUF_RDONLY);
	int dmabuf = other_dmabuf(SIZE);
	hbuf_handle closed = import(self->pool, dmabuf, 0), none;
	hbuf_handle open = import(self->pool, dmabuf, HBUF_IMPORT_READERS);

	EXPECT_EQ(-EALREADY, hbuf_export(reader, open, 0));
	ASSERT_EQ(0, hbuf_get(reader, closed, NULL, NULL));
	ASSERT_EQ(0, hbuf_get(reader, open, NULL, NULL));
	EXPECT_EQ(-EROFS, hbuf_export(reader, closed, 0));
	EXPECT_TRUE(is_same_file(dmabuf, export_buf(reader, open, 0)));
	EXPECT_EQ(-EROFS, hbuf_import(reader, dmabuf, 0, &none));

	/* Its size counts against the readers' quota. */
	EXPECT_EQ(-EDQUOT,
		  hbuf_get(reader, import(self->pool, other_dmabuf(MiB(1)), 0), NULL, NULL));
}

TEST_F(imports, no_other_kind_of_file_is_accepted)
{
	int files[] = { eventfd(0, 0), sealed_memfd(SIZE, 0), hbuf_pool_fd(self->pool),
			hbuf_chan_fd(self->rx), open_device("/dev/hbuf") };
	int dmabuf = other_dmabuf(SIZE);
	hbuf_handle handle, copy;
	void *buf;

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		EXPECT_EQ(-EMEDIUMTYPE, hbuf_import(self->pool, files[i], 0, &handle));
	EXPECT_EQ(-EBADF, hbuf_import(self->pool, -1, 0, &handle));
	EXPECT_EQ(-EINVAL, hbuf_import(self->pool, dmabuf, 2, &handle));
	EXPECT_EQ(0, pool_stats(self->pool).buffers);

	handle = import(self->pool, dmabuf, 0);
	EXPECT_EQ(-EMEDIUMTYPE, hbuf_take(self->pool, handle, &buf));
	EXPECT_EQ(-EMEDIUMTYPE, hbuf_dup(self->pool, handle, &copy));
}

TEST_F(imports, a_death_gives_it_back)
{
	int dmabuf = other_dmabuf(SIZE);
	hbuf_handle lent = import(self->pool, dmabuf, 0);
	long before = references(dmabuf);
	pid_t child;

	send_handle(self->tx, self->pool, lent, HBUF_MSG_LEND);
	child = IN_CHILD({
		receive_msg(open_chan(self->pool, "frames", HBUF_RECV, NULL));
		import(self->pool, dmabuf, 0);
		wait_to_be_killed();
	});
	AWAIT(pool_stats(self->pool).handles == 2);
	EXPECT_EQ(0, returned_handle(self->pool));
	kill_and_reap(child);
	AWAIT(returned_handle(self->pool) == lent);
	AWAIT(references(dmabuf) == before);
}

TEST_F(imports, a_table_keeps_it)
{
	const struct hbuf_table_params params = { .flags = HBUF_TABLE_BUFFERS };
	int dmabuf = other_dmabuf(SIZE);
	hbuf_handle handle = import(self->peer, dmabuf, 0), key;
	struct hbuf_table *table;

	ASSERT_EQ(0, hbuf_table_open(&table, self->peer, "textures", HBUF_CREATE, &params));
	ASSERT_EQ(0, hbuf_table_insert(table, handle, HBUF_INSERT_PERSIST, &key));
	hbuf_pool_close(self->peer);
	EXPECT_EQ(2, references(dmabuf));
	ASSERT_EQ(0, hbuf_table_unlink(self->pool, "textures"));
	EXPECT_EQ(1, references(dmabuf));
}

TEST_F(imports, are_counted_against_a_limit)
{
	int dmabuf = other_dmabuf(SIZE);
	struct hbuf_report *report;
	hbuf_handle handle;

	for (int i = 0; i < HBUF_MAX_IMPORTS; i++)
		handle = import(self->peer, dmabuf, 0);
	ASSERT_EQ(0, hbuf_pool_inspect(self->pool, &report));
	EXPECT_EQ(HBUF_MAX_IMPORTS, report->imports);
	EXPECT_EQ(HBUF_MAX_IMPORTS * SIZE, report->imported);
	hbuf_report_free(report);
	EXPECT_EQ(-EMLINK, hbuf_import(self->pool, dmabuf, 0, &(hbuf_handle){ 0 }));
	ASSERT_EQ(0, hbuf_put(self->peer, handle));
	import(self->pool, dmabuf, 0);
}

/* Leaves in a queue of @pool an import of a buffer of @owner, which is attached to that buffer. */
static void tie(struct hbuf_pool *pool, struct hbuf_pool *owner)
{
	hbuf_handle own = publish_pattern(owner, SIZE, 1), handle;
	int dmabuf = export_buf(owner, own, 0);
	void *buf;

	handle = import(pool, dmabuf, 0);
	close(dmabuf);
	if (pool == owner) {
		CHECK_EQ(0, hbuf_take(pool, own, &buf));
		CHECK_EQ(0, hbuf_attach(pool, buf, handle, 0));
		CHECK_EQ(0, hbuf_publish(pool, buf, SIZE, &handle));
	}
	send_handle(open_chan(pool, "left", HBUF_SEND, NULL), pool, handle, 0);
}

TEST(pools_do_not_keep_themselves_or_each_other)
{
	struct hbuf_pool *a, *b;

	NEED_GUEST();
	a = NEW_POOL(.size = MiB(2));
	b = NEW_POOL(.size = MiB(2));
	tie(a, a);
	tie(a, b);
	tie(b, a);
	hbuf_pool_close(a);
	hbuf_pool_close(b);
	AWAIT(!read_number("/sys/module/hbuf/refcnt", ""));
}

TEST_HARNESS_MAIN
