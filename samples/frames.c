// SPDX-License-Identifier: MIT
/* frames: a camera, a detector and an overlay, which could be three processes. It needs no module. */
#include <err.h>
#include <hbuf.h>
#include <stdio.h>
#include <string.h>

#define expect(condition) ((condition) ? (void)0 : errx(1, "line %d: not %s", __LINE__, #condition))

static int check(int result)
{
	if (result < 0)
		errx(1, "%s", hbuf_error_detail(result));
	return result;
}

#define WIDTH 64
#define HEIGHT 48

struct box {
	uint32_t x, y;
};

static void capture(struct hbuf_pool *pool, struct hbuf_chan *frames)
{
	struct hbuf_frame frame = {
		.fourcc = HBUF_FOURCC('R', '8', ' ', ' '),
		.width = WIDTH,
		.height = HEIGHT,
		.nr_planes = 1,
		.planes[0].stride = WIDTH,
		.captured = hbuf_after_ms(0),
		.pts = HBUF_NO_TIME,
		.dts = HBUF_NO_TIME,
		.duration = HBUF_NO_TIME,
	};
	struct hbuf_msg msg;
	void *pixels;

	check(hbuf_alloc(pool, WIDTH * HEIGHT, &pixels));
	memset(pixels, 0, WIDTH * HEIGHT);
	((uint8_t *)pixels)[20 * WIDTH + 10] = 255;
	check(hbuf_publish(pool, pixels, WIDTH * HEIGHT, &frame.planes[0].handle));

	check(hbuf_frame_write(pool, &frame, 0, &msg, HBUF_FOREVER));
	check(hbuf_put(pool, frame.planes[0].handle)); /* the frame keeps the pixels now */
	check(hbuf_send(frames, msg.data, msg.len, 0, HBUF_FOREVER));
}

static struct box find_bright_pixel(const struct hbuf_frame *frame)
{
	const uint8_t *pixels = frame->planes[0].data;

	for (uint32_t y = 0; y < frame->height; y++)
		for (uint32_t x = 0; x < frame->width; x++)
			if (pixels[(size_t)y * frame->planes[0].stride + x])
				return (struct box){ x, y };
	return (struct box){ 0, 0 };
}

static void detect(struct hbuf_pool *pool, struct hbuf_chan *frames, struct hbuf_chan *boxes)
{
	struct hbuf_frame frame;
	struct hbuf_msg msg;
	void *box;

	check(hbuf_recv(frames, &msg, HBUF_FOREVER));
	check(hbuf_frame_read(pool, &msg, &frame));
	expect(frame.fourcc == HBUF_FOURCC('R', '8', ' ', ' ') && !frame.modifier);
	check(hbuf_alloc(pool, sizeof(struct box), &box));
	*(struct box *)box = find_bright_pixel(&frame);

	check(hbuf_attach(pool, box, msg.handle, 0));
	check(hbuf_put(pool, msg.handle)); /* the box keeps the frame now */
	check(hbuf_send(boxes, box, sizeof(struct box), 0, HBUF_FOREVER));
}

static void overlay(struct hbuf_pool *pool, struct hbuf_chan *boxes)
{
	struct hbuf_msg msg, attached = { 0 };
	struct hbuf_buffer_info info;
	struct hbuf_frame frame;
	const struct box *box;

	check(hbuf_recv(boxes, &msg, HBUF_FOREVER));
	expect(check(hbuf_attachments(pool, msg.handle, &info, 1)) == 1);
	attached.handle = info.handle;
	attached.data = info.data;
	attached.len = info.len;
	check(hbuf_frame_read(pool, &attached, &frame));

	box = msg.data;
	expect(box->x == 10 && box->y == 20);
	printf("a box at %u, %u in a frame of %u by %u\n", box->x, box->y, frame.width,
	       frame.height);
	check(hbuf_put(pool, msg.handle)); /* frees the box, the frame and the pixels */
}

int main(void)
{
	const struct hbuf_end_params of_frames = { .type = HBUF_FRAME_TYPE };
	const struct hbuf_end_params of_boxes = { .type = "acme.Box/1" };
	struct hbuf_chan *frames_tx, *frames_rx, *boxes_tx, *boxes_rx;
	struct hbuf_pool *pool;

	check(hbuf_pool_open(&pool, NULL, HBUF_CREATE | HBUF_EMBEDDED, NULL));
	check(hbuf_sender_open(&frames_tx, pool, "frames", &of_frames));
	check(hbuf_receiver_open(&frames_rx, pool, "frames", &of_frames));
	check(hbuf_sender_open(&boxes_tx, pool, "boxes", &of_boxes));
	check(hbuf_receiver_open(&boxes_rx, pool, "boxes", &of_boxes));

	capture(pool, frames_tx);
	detect(pool, frames_rx, boxes_tx);
	overlay(pool, boxes_rx);

	hbuf_chan_close(boxes_rx);
	hbuf_chan_close(boxes_tx);
	hbuf_chan_close(frames_rx);
	hbuf_chan_close(frames_tx);
	hbuf_pool_close(pool);
	return 0;
}
