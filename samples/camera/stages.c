// SPDX-License-Identifier: MIT
/*
 * The detector and the overlay. Each releases a message only when it has sent its result, so
 * after a death that result may come twice, but never not at all. Tags carry the frame's number.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "camera.h"

static struct hbuf_chan *open_sender(struct hbuf_pool *pool, const char *name, const char *type,
				     const struct hbuf_chan_params *channel)
{
	const struct hbuf_end_params params = { .channel = channel, .type = type, .stay = true };
	struct hbuf_chan *tx;

	check(hbuf_sender_open(&tx, pool, name, &params));
	return tx;
}

static struct box find_bright(const uint8_t *pixels)
{
	struct box box = { .left = WIDTH, .top = HEIGHT };

	for (uint32_t y = 0; y < HEIGHT; y++, pixels += STRIDE)
		for (uint32_t x = 0; x < WIDTH; x++)
			if (pixels[(size_t)2 * x] > BRIGHT)
				box = (struct box){ MIN(box.left, x), MIN(box.top, y),
						    MAX(box.right, x), y };
	return box;
}

void detect(const char *key)
{
	const struct hbuf_end_params frames = { .channel = STAGE_PARAMS, .type = HBUF_FRAME_TYPE };
	struct receiver in = receiver_open(key, 0, RAW, frames);
	struct hbuf_chan *tx = open_sender(in.pool, BOXES, BOX_TYPE, STAGE_PARAMS);

	while (receiver_next(&in)) {
		struct picture picture = picture_open(in.pool, &in.msg);
		struct box *box;

		printf("%" PRIu64 " detecting%s\n", in.msg.seq,
		       in.msg.redeliveries ? " again" : "");
		check(hbuf_alloc_wait(in.pool, sizeof(*box), (void **)&box, HBUF_FOREVER));
		*box = find_bright(picture.pixels);
		picture_close(&picture);
		check(hbuf_attach(in.pool, box, in.msg.handle, 0));
		check(hbuf_send(tx, box, sizeof(*box), in.msg.seq, HBUF_FOREVER));
	}
	hbuf_chan_close(tx);
}

static struct picture open_attached(struct hbuf_pool *pool, const struct hbuf_msg *msg)
{
	struct hbuf_buffer_info frame;

	if (msg->len != sizeof(struct box) ||
	    check(hbuf_attachments(pool, msg->handle, &frame, 1)) != 1)
		errx(1, "a message is not a box with its frame");
	return picture_open(pool,
			    &(struct hbuf_msg){ frame.handle, { frame.data }, .len = frame.len });
}

static void draw(uint8_t *pixels, struct box box)
{
	for (size_t y = box.top; y <= box.bottom && y < HEIGHT; y++)
		for (size_t x = box.left; x <= box.right && x < WIDTH; x++)
			if (y == box.top || y == box.bottom || x == box.left || x == box.right)
				pixels[2 * (y * WIDTH + x) + 1] = BOX_COLOUR;
}

/* It draws on a picture of its own, so that a backlog keeps none of the camera's few buffers. */
static void send_marked(const struct receiver *in, struct hbuf_chan *tx)
{
	struct picture raw = open_attached(in->pool, &in->msg);
	struct hbuf_frame frame;
	hbuf_handle handle;
	struct hbuf_msg out;
	void *pixels;

	check(hbuf_alloc_wait(in->pool, FRAME_SIZE, &pixels, HBUF_FOREVER));
	memcpy(pixels, raw.pixels, FRAME_SIZE);
	picture_close(&raw);
	draw(pixels, *(const struct box *)in->msg.data);

	check(hbuf_publish(in->pool, pixels, FRAME_SIZE, &handle));
	frame = picture_description(handle, raw.frame.captured);
	check(hbuf_frame_write(in->pool, &frame, 0, &out, HBUF_FOREVER));
	check(hbuf_put(in->pool, handle));
	check(hbuf_send(tx, out.data, out.len, in->msg.tag, HBUF_FOREVER));
}

void overlay(const char *key)
{
	const struct hbuf_end_params boxes = { .channel = STAGE_PARAMS, .type = BOX_TYPE };
	const struct hbuf_end_params backlog = { .queue_name = RECORDER_QUEUE,
						 .queue = RECORDER_PARAMS };
	const struct hbuf_chan_params marked = { .flags = HBUF_CHAN_BROADCAST,
						 .depth = BACKLOG,
						 .max_queues = SUBSCRIBERS,
						 .max_held = 1,
						 .history = 1 };
	struct receiver in = receiver_open(key, 0, BOXES, boxes);
	struct hbuf_chan *tx = open_sender(in.pool, MARKED, HBUF_FRAME_TYPE, &marked), *recorder;

	/* Make the recorder's queue now, so that it can start late. */
	check(hbuf_receiver_open(&recorder, in.pool, MARKED, &backlog));
	hbuf_chan_close(recorder);

	while (receiver_next(&in)) {
		printf("%" PRIu64 " drawing%s\n", in.msg.tag, in.msg.redeliveries ? " again" : "");
		send_marked(&in, tx);
	}
	hbuf_chan_close(tx);
}
