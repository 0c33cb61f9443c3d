// SPDX-License-Identifier: MIT
/* The recorder and the preview, which subscribe to the overlay's frames. */
#include <inttypes.h>
#include <stdio.h>

#include "camera.h"

#define PREVIEW_COLUMNS 64

/* A frame is released only once it is in the file, so if we die it goes to the next recorder. */
void record(const char *key, const char *path)
{
	const struct hbuf_end_params backlog = { .queue_name = RECORDER_QUEUE,
						 .queue = RECORDER_PARAMS,
						 .type = HBUF_FRAME_TYPE };
	struct recording recording = recording_open(path);
	struct receiver in = receiver_open(key, 0, MARKED, backlog);
	struct hbuf_chan_stats stats;
	uint64_t dropped = 0;

	while (receiver_next(&in)) {
		struct picture picture = picture_open(in.pool, &in.msg);

		check(hbuf_chan_stat(in.rx, &stats));
		if (stats.dropped != dropped)
			warnx("%" PRIu64 " frames were lost so far", stats.dropped);
		dropped = stats.dropped;

		printf("%" PRIu64 " recording%s\n", in.msg.tag,
		       in.msg.redeliveries ? " again" : "");
		recording_add(&recording, in.msg.tag, &picture);
		picture_close(&picture);
	}
	recording_close(&recording);
}

/* Draws the middle row of the newest frame, starting with the last that was sent. */
void preview(const char *key)
{
	const struct hbuf_queue_params one = { .depth = 1, .replay = 1 };
	const struct hbuf_end_params newest = { .queue = &one, .type = HBUF_FRAME_TYPE };
	struct receiver in = receiver_open(key, HBUF_RDONLY, MARKED, newest);
	char shown[PREVIEW_COLUMNS + 1] = {};

	while (receiver_next(&in)) {
		struct picture picture = picture_open(in.pool, &in.msg);
		const uint8_t *row = picture.pixels + FRAME_SIZE / 2;

		for (size_t i = 0; i < PREVIEW_COLUMNS; i++)
			shown[i] = " .:-=+#@"[row[2 * (i * WIDTH / PREVIEW_COLUMNS)] / 32];
		picture_close(&picture);
		printf("%" PRIu64 " |%s|\n", in.msg.tag, shown);
	}
}
