/* SPDX-License-Identifier: MIT */
/* What the roles of the camera pipeline agree on. */
#ifndef CAMERA_H
#define CAMERA_H

#include <err.h>
#include <hbuf.h>

/* YUYV: two bytes a pixel, of which the first is its brightness. */
#define WIDTH 320
#define HEIGHT 180
#define FRAME_SIZE ((size_t)WIDTH * HEIGHT * 2)

#define CHANNEL "frames"
#define RECORDER_QUEUE "recorder"

/*
 * The recorder can be down or stuck for BACKLOG frames, about four seconds, and
 * lose none. Then its queue drops the oldest: one that blocked would stop the
 * camera, and so every other receiver. A frame outlasts any likely run of crashes.
 */
#define BACKLOG 128
#define RECORDER_PARAMS (&(struct hbuf_queue_params){ .depth = BACKLOG, .retries = 1000 })

static inline int check(int result)
{
	if (result < 0)
		errx(1, "%s", hbuf_strerror(result));
	return result;
}

/* The roles. */
void capture(const char *key, const char *device);
void record(const char *key, const char *path);
void detect(const char *key);
void preview(const char *key);

/* A file of raw video, which only grows. These exit on failure. */
struct recording {
	const char *path;
	int video;
	int note;
};

struct recording recording_open(const char *path);
void recording_add(const struct recording *recording, const struct hbuf_msg *frame);
void recording_close(const struct recording *recording);

/* A V4L2 camera that fills dma-bufs, which it knows by index. These exit on failure. */
int video_open(const char *device, unsigned int buffers);
void video_queue(int video, unsigned int index, int dmabuf);
void video_start(int video);
unsigned int video_dequeue(int video);

#endif
