// SPDX-License-Identifier: MIT
/* The receivers. Each waits for the camera, outlasts it, and ends when the key file is removed. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "camera.h"

#define PREVIEW_COLUMNS 64

struct receiver {
	struct hbuf_pool *pool;
	struct hbuf_chan *rx;
	struct hbuf_msg frame;
};

static struct receiver join(const char *key, unsigned int flags, const char *queue,
			    const struct hbuf_queue_params *params)
{
	const struct hbuf_end_params end = { .subscribe = true,
					     .queue_name = queue,
					     .queue = params,
					     .stay = true,
					     .crashes = true };
	struct receiver receiver = {};

	check(hbuf_pool_wait(&receiver.pool, key, flags, HBUF_FOREVER));
	check(hbuf_receiver_open(&receiver.rx, receiver.pool, CHANNEL, &end));
	return receiver;
}

/* Releases the last frame and waits for another. If none can come, closes the receiver. */
static bool next_frame(struct receiver *receiver)
{
	int ret;

	while ((ret = hbuf_recv_next(receiver->rx, &receiver->frame, 1, HBUF_FOREVER)) ==
	       -ECONNRESET)
		warnx("the camera died; waiting for the next");
	if (ret != -EIDRM)
		return check(ret);

	hbuf_chan_close(receiver->rx);
	hbuf_pool_close(receiver->pool);
	return false;
}

static unsigned int brightness(const struct hbuf_msg *frame, size_t x, size_t y)
{
	return ((const uint8_t *)frame->data)[2 * (y * WIDTH + x)];
}

/* A frame is released only once it is in the file, so if we die it goes to the next recorder. */
void record(const char *key, const char *path)
{
	struct recording recording = recording_open(path);
	struct receiver receiver = join(key, 0, RECORDER_QUEUE, RECORDER_PARAMS);
	const struct hbuf_msg *frame = &receiver.frame;
	struct hbuf_chan_stats stats;
	uint64_t dropped = 0;

	while (next_frame(&receiver)) {
		check(hbuf_chan_stat(receiver.rx, &stats));
		if (stats.dropped != dropped)
			warnx("%" PRIu64 " frames were lost so far", stats.dropped);
		dropped = stats.dropped;

		printf("%" PRIu64 " recording%s\n", frame->seq,
		       frame->redeliveries ? " again" : "");
		recording_add(&recording, frame);
	}
	recording_close(&recording);
}

/* Counts bright pixels. If it falls behind, it loses the oldest frames. */
void detect(const char *key)
{
	const struct hbuf_queue_params recent = { .depth = 4 };
	struct receiver receiver = join(key, HBUF_RDONLY, NULL, &recent);

	while (next_frame(&receiver)) {
		unsigned int bright = 0;

		for (size_t y = 0; y < HEIGHT; y++)
			for (size_t x = 0; x < WIDTH; x++)
				bright += brightness(&receiver.frame, x, y) > 200;
		printf("%" PRIu64 " has %u bright pixels\n", receiver.frame.seq, bright);
	}
}

/* Draws the middle row of the newest frame, starting with the last that was sent. */
void preview(const char *key)
{
	const struct hbuf_queue_params newest = { .depth = 1, .replay = 1 };
	struct receiver receiver = join(key, HBUF_RDONLY, NULL, &newest);
	char row[PREVIEW_COLUMNS + 1] = {};

	while (next_frame(&receiver)) {
		for (size_t i = 0; i < PREVIEW_COLUMNS; i++) {
			size_t x = i * WIDTH / PREVIEW_COLUMNS;

			row[i] = " .:-=+#@"[brightness(&receiver.frame, x, HEIGHT / 2) / 32];
		}
		printf("%" PRIu64 " |%s|\n", receiver.frame.seq, row);
	}
}
