// SPDX-License-Identifier: MIT
/* Reaching a frame's pixels, whether they are in the pool or in another driver's memory. */
#include <errno.h>
#include <linux/dma-buf.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "camera.h"

struct hbuf_frame picture_description(hbuf_handle pixels, uint64_t captured)
{
	return (struct hbuf_frame){
		.fourcc = YUYV,
		.width = WIDTH,
		.height = HEIGHT,
		.nr_planes = 1,
		.planes[0] = { .handle = pixels, .size = FRAME_SIZE, .stride = STRIDE },
		.captured = captured,
		.pts = HBUF_NO_TIME,
		.dts = HBUF_NO_TIME,
		.duration = HBUF_NO_TIME,
	};
}

/* Where DMA is not coherent, a CPU that skipped this could read an old frame from its cache. */
void sync_cpu(int dmabuf, uint64_t start_or_end)
{
	struct dma_buf_sync sync = { .flags = start_or_end | DMA_BUF_SYNC_READ };

	while (ioctl(dmabuf, DMA_BUF_IOCTL_SYNC, &sync))
		if (errno != EINTR && errno != EAGAIN)
			err(1, "DMA_BUF_IOCTL_SYNC");
}

const uint8_t *map_dmabuf(int dmabuf, size_t size)
{
	void *start = mmap(NULL, size, PROT_READ, MAP_SHARED, dmabuf, 0);

	if (start == MAP_FAILED)
		err(1, "cannot map a dma-buf");
	return start;
}

static int descriptor_of(struct hbuf_pool *pool, hbuf_handle attached)
{
	int fd;

	check(hbuf_get(pool, attached, NULL, NULL));
	fd = check(hbuf_export(pool, attached, 0));
	check(hbuf_put(pool, attached));
	return fd;
}

struct picture picture_open(struct hbuf_pool *pool, const struct hbuf_msg *msg)
{
	struct picture picture = { .dmabuf = -1 };
	const struct hbuf_frame *frame = &picture.frame;
	const struct hbuf_plane *plane = frame->planes;

	check(hbuf_frame_read(pool, msg, &picture.frame));
	if (frame->fourcc != YUYV || frame->modifier || frame->width != WIDTH ||
	    frame->height != HEIGHT || plane->stride != STRIDE)
		errx(1, "a frame is not %dx%d YUYV", WIDTH, HEIGHT);
	if (frame->fence) {
		struct pollfd fence = { descriptor_of(pool, frame->fence), POLLIN, 0 };

		while (poll(&fence, 1, -1) != 1)
			;
		close(fence.fd);
	}

	picture.pixels = plane->data;
	if (!plane->data) {
		picture.dmabuf = descriptor_of(pool, plane->handle);
		picture.pixels = map_dmabuf(picture.dmabuf, plane->offset + FRAME_SIZE);
		picture.pixels += plane->offset;
		sync_cpu(picture.dmabuf, DMA_BUF_SYNC_START);
	}
	return picture;
}

void picture_close(const struct picture *picture)
{
	size_t offset = picture->frame.planes[0].offset;

	if (picture->dmabuf < 0)
		return;
	sync_cpu(picture->dmabuf, DMA_BUF_SYNC_END);
	munmap((void *)(picture->pixels - offset), offset + FRAME_SIZE);
	close(picture->dmabuf);
}
