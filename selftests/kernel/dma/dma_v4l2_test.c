// SPDX-License-Identifier: MIT
/* The kernel's vivid camera captures into a ring of exported buffers, which are lent on. */
#include <linux/videodev2.h>

#include "helpers/devices.h"
#include "kselftest_harness.h"

#define RING 4
#define FRAMES 16
#define FRAME_RATE 30
#define CAPTURE V4L2_BUF_TYPE_VIDEO_CAPTURE

struct slot {
	int dmabuf;
	void *data;
	hbuf_handle lent;
};

struct camera {
	int fd;
	size_t size;
	void *picture;
	struct slot ring[RING];
};

static void request_buffers(struct camera *camera, uint32_t memory, uint32_t count)
{
	struct v4l2_requestbuffers request = { .count = count, .type = CAPTURE, .memory = memory };

	CHECK_EQ(0, try_ioctl(camera->fd, VIDIOC_REQBUFS, &request));
	CHECK_EQ(count, request.count);
}

static void stream(struct camera *camera, bool on)
{
	CHECK_EQ(0,
		 try_ioctl(camera->fd, on ? VIDIOC_STREAMON : VIDIOC_STREAMOFF, &(int){ CAPTURE }));
}

static uint32_t dequeue(struct camera *camera, uint32_t memory)
{
	struct v4l2_buffer buffer = { .type = CAPTURE, .memory = memory };

	CHECK_EQ(0, try_ioctl(camera->fd, VIDIOC_DQBUF, &buffer));
	CHECK_EQ(0, buffer.flags & V4L2_BUF_FLAG_ERROR);
	CHECK_EQ(camera->size, buffer.bytesused);
	return buffer.index;
}

static int queue(struct camera *camera, uint32_t index, int dmabuf)
{
	struct v4l2_buffer buffer = {
		.index = index,
		.type = CAPTURE,
		.memory = V4L2_MEMORY_DMABUF,
		.m.fd = dmabuf,
	};

	return try_ioctl(camera->fd, VIDIOC_QBUF, &buffer);
}

/* What every frame must be: one captured into the driver's own memory. */
static void take_reference_picture(struct camera *camera)
{
	struct v4l2_buffer buffer = { .type = CAPTURE, .memory = V4L2_MEMORY_MMAP };
	char *frame;

	request_buffers(camera, V4L2_MEMORY_MMAP, RING);
	for (buffer.index = 0; buffer.index < RING; buffer.index++)
		CHECK_EQ(0, try_ioctl(camera->fd, VIDIOC_QBUF, &buffer));
	stream(camera, true);
	buffer.index = dequeue(camera, V4L2_MEMORY_MMAP);
	CHECK_EQ(0, try_ioctl(camera->fd, VIDIOC_QUERYBUF, &buffer));
	frame = mmap(NULL, camera->size, PROT_READ, MAP_SHARED, camera->fd, buffer.m.offset);
	CHECK(frame != MAP_FAILED);
	CHECK(memcmp(frame, frame + 4, camera->size - 4) != 0);
	camera->picture = memcpy(shared_memory(camera->size), frame, camera->size);
	munmap(frame, camera->size);
	stream(camera, false);
	request_buffers(camera, V4L2_MEMORY_MMAP, 0);
}

static void open_camera(struct camera *camera, const char *path)
{
	struct v4l2_format format = {
		.type = CAPTURE,
		.fmt.pix = { .width = 320, .height = 180, .pixelformat = V4L2_PIX_FMT_YUYV },
	};
	struct v4l2_streamparm rate = { CAPTURE, .parm.capture.timeperframe = { 1, FRAME_RATE } };

	vivid_show_text(path, false);
	camera->fd = open_device(path);
	CHECK_EQ(0, try_ioctl(camera->fd, VIDIOC_S_FMT, &format));
	CHECK_EQ(0, try_ioctl(camera->fd, VIDIOC_S_PARM, &rate));
	camera->size = format.fmt.pix.sizeimage;
}

/* Spoils the buffer first, so that only a fresh capture can make it the picture again. */
static void requeue(struct camera *camera, struct hbuf_pool *pool, hbuf_handle handle)
{
	struct slot *slot = camera->ring;
	void *data;

	while (slot->lent != handle)
		CHECK(++slot < camera->ring + RING);
	CHECK_EQ(0, hbuf_take(pool, handle, &data));
	CHECK(data == slot->data);
	CHECK_EQ(-ESTALE, hbuf_lookup(pool, handle, NULL, NULL));
	memset(data, 0x5a, camera->size);
	CHECK_EQ(0, queue(camera, slot - camera->ring, slot->dmabuf));
}

static void lend_frame(struct camera *camera, struct hbuf_chan *tx, uint64_t number)
{
	struct slot *slot = &camera->ring[dequeue(camera, V4L2_MEMORY_DMABUF)];
	struct hbuf_msg msg = {
		.data = slot->data,
		.len = camera->size,
		.tag = number,
		.flags = HBUF_MSG_LEND,
	};

	CHECK_EQ(1, hbuf_send_msgs(tx, &msg, 1, HBUF_FOREVER));
	slot->lent = msg.handle;
}

/* Slower than the camera, so a buffer that went back early would be spoiled under it. */
static void check_frames(struct camera *camera, struct hbuf_pool *inherited)
{
	struct hbuf_pool *pool = dup_pool(inherited, HBUF_RDONLY);
	struct hbuf_chan *rx = open_chan(pool, "frames", HBUF_RECV, NULL);
	uint64_t frames = 0;
	struct hbuf_msg msg;

	while (hbuf_recv(rx, &msg, HBUF_FOREVER) > 0) {
		uint64_t until = hbuf_after_ms(2 * 1000 / FRAME_RATE);

		CHECK_EQ(frames++, msg.tag);
		CHECK_EQ(camera->size, msg.len);
		do
			CHECK_EQ(0, memcmp(msg.data, camera->picture, msg.len));
		while (hbuf_after_ms(0) < until);
		CHECK_EQ(0, hbuf_put(pool, msg.handle));
	}
	CHECK_EQ(FRAMES, frames);
}

FIXTURE(vivid)
{
	struct camera camera;
	struct hbuf_pool *pool;
};

FIXTURE_VARIANT(vivid)
{
	const char *path;
	struct hbuf_pool_params params;
};

FIXTURE_VARIANT_ADD(vivid, vmalloc){ "/dev/video40", { .size = MiB(2) } };

/* vivid's device has 32 address bits and no IOMMU. */
FIXTURE_VARIANT_ADD(vivid, dma_contig){
	"/dev/video41",
	{ .size = MiB(2), .provider = "contig", .memory_flags = HBUF_MEMORY_DMA32 },
};

FIXTURE_SETUP(vivid)
{
	NEED_GUEST();
	self->pool = open_pool(HBUF_CREATE, &variant->params);
	modprobe("vivid", VIVID_PARAMS);
	open_camera(&self->camera, variant->path);
}

FIXTURE_TEARDOWN(vivid)
{
	hbuf_pool_close(self->pool);
}

TEST_F_TIMEOUT(vivid, captures_into_a_lent_ring, 120)
{
	struct hbuf_chan *tx = open_chan(self->pool, "frames", HBUF_SEND, NULL);
	struct camera *camera = &self->camera;
	struct hbuf_event event;
	pid_t reader;

	take_reference_picture(camera);
	reader = IN_CHILD(check_frames(camera, self->pool));
	request_buffers(camera, V4L2_MEMORY_DMABUF, RING);
	for (struct slot *slot = camera->ring; slot < camera->ring + RING; slot++) {
		slot->lent = publish_pattern(self->pool, camera->size, 0);
		slot->data = data_of(self->pool, slot->lent);
		slot->dmabuf = export_buf(self->pool, slot->lent, HBUF_EXPORT_WRITE);
		requeue(camera, self->pool, slot->lent);
	}

	stream(camera, true);
	for (int sent = 0, returned = 0; returned < FRAMES; returned++) {
		while (sent < FRAMES && sent - returned < RING)
			lend_frame(camera, tx, sent++);
		ASSERT_EQ(1, hbuf_events(self->pool, &event, 1, hbuf_after_ms(PATIENCE_MS)));
		ASSERT_EQ(HBUF_EVENT_RETURNED, event.type);
		requeue(camera, self->pool, event.handle);
	}
	hbuf_chan_close(tx);
	ASSERT_EQ(0, reap(reader));

	/* The driver still has the buffers, and alone keeps them. */
	for (int i = 0; i < RING; i++) {
		close(camera->ring[i].dmabuf);
		ASSERT_EQ(0, hbuf_free(self->pool, camera->ring[i].data));
	}
	EXPECT_EQ(RING, pool_stats(self->pool).buffers);
	stream(camera, false);
	request_buffers(camera, V4L2_MEMORY_DMABUF, 0);
	check_empty(self->pool);
}

TEST_F_TIMEOUT(vivid, cannot_capture_into_a_read_only_export, 120)
{
	hbuf_handle handle = publish_pattern(self->pool, self->camera.size, 1);

	request_buffers(&self->camera, V4L2_MEMORY_DMABUF, RING);
	EXPECT_GT(0, queue(&self->camera, 0, export_buf(self->pool, handle, 0)));
	EXPECT_EQ(0, queue(&self->camera, 0, export_buf(self->pool, handle, HBUF_EXPORT_WRITE)));
}

TEST_F_TIMEOUT(vivid, high_memory_is_not_bounced, 120)
{
	struct hbuf_pool *pool = NEW_POOL(.size = MiB(2), .provider = "contig");
	hbuf_handle handle = publish_pattern(pool, self->camera.size, 1);
	bool does_dma = variant->params.memory_flags & HBUF_MEMORY_DMA32;

	if (physical_address(data_of(pool, handle)) < GiB(4))
		SKIP(return, "the pool got no memory above 4 GiB");
	request_buffers(&self->camera, V4L2_MEMORY_DMABUF, RING);
	EXPECT_EQ(does_dma ? -EINVAL : 0,
		  queue(&self->camera, 0, export_buf(pool, handle, HBUF_EXPORT_WRITE)));
}

TEST_HARNESS_MAIN
