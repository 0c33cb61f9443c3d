/* SPDX-License-Identifier: MIT */
/* What the roles of the camera pipeline agree on. */
#ifndef CAMERA_H
#define CAMERA_H

#include <err.h>
#include <hbuf.h>
#include <zlib.h>

/* Two bytes a pixel: its brightness, and half of a colour that it shares with its neighbour. */
#define YUYV HBUF_FOURCC('Y', 'U', 'Y', 'V')
#define WIDTH 320
#define HEIGHT 180
#define STRIDE (2 * WIDTH)
#define FRAME_SIZE ((size_t)STRIDE * HEIGHT)

/* Only whole pages can be exported. */
#define BUFFER_SIZE ((FRAME_SIZE + 0xffff) & ~(size_t)0xffff)

#define BRIGHT 160
#define BOX_COLOUR 255

/* From the camera to the detector, to the overlay, and to the recorder and any previews. */
#define RAW "raw"
#define BOXES "boxes"
#define MARKED "marked"

/* Its one attachment is the frame that it was found in. If left > right, there is no box. */
struct box {
	uint32_t left, top, right, bottom;
};

#define BOX_TYPE "camera.Box/1"

/*
 * The recorder can be down or stuck for BACKLOG frames, about four seconds, and
 * lose none. Then its queue drops the oldest: one that blocked would stop the
 * previews too. A frame outlasts any likely run of crashes.
 */
#define BACKLOG 128
#define RETRIES 1000
#define RECORDER_QUEUE "recorder"
#define RECORDER_PARAMS (&(struct hbuf_queue_params){ .depth = BACKLOG, .retries = RETRIES })
#define SUBSCRIBERS 6

/* Of RAW and BOXES. While a stage is down, its messages wait and the device skips frames. */
#define STAGE_PARAMS \
	(&(struct hbuf_chan_params){ .flags = HBUF_CHAN_REDELIVER, .retries = RETRIES })

static inline int check(int result)
{
	if (result < 0)
		errx(1, "%s", hbuf_error_detail(result));
	return result;
}

/* The overlay changes only colours, so this follows a frame from the camera to the file. */
static inline uint32_t brightness_crc(const uint8_t *pixels)
{
	uint8_t row[WIDTH];
	uint32_t crc = 0;

	for (size_t y = 0; y < HEIGHT; y++, pixels += STRIDE) {
		for (size_t x = 0; x < WIDTH; x++)
			row[x] = pixels[2 * x];
		crc = crc32(crc, row, WIDTH);
	}
	return crc;
}

/* The roles. What follows them exits on failure. */
void capture(const char *key, const char *device, bool devices_memory);
void detect(const char *key);
void overlay(const char *key);
void record(const char *key, const char *path);
void preview(const char *key);

/* It waits for the camera, outlasts its senders, and ends when the key file is removed. */
struct receiver {
	struct hbuf_pool *pool;
	struct hbuf_chan *rx;
	struct hbuf_msg msg;
};

struct receiver receiver_open(const char *key, unsigned int flags, const char *channel,
			      struct hbuf_end_params params);
bool receiver_next(struct receiver *receiver);

/* A frame that the CPU may read. */
struct picture {
	struct hbuf_frame frame;
	const uint8_t *pixels;
	int dmabuf; /* or -1 */
};

struct hbuf_frame picture_description(hbuf_handle pixels, uint64_t captured);
struct picture picture_open(struct hbuf_pool *pool, const struct hbuf_msg *msg);
void picture_close(const struct picture *picture);
const uint8_t *map_dmabuf(int dmabuf, size_t size);
void sync_cpu(int dmabuf, uint64_t start_or_end);

/* A file of raw video, which only grows. */
struct recording {
	const char *path;
	int video;
	int note;
};

struct recording recording_open(const char *path);
void recording_add(const struct recording *recording, uint64_t number,
		   const struct picture *picture);
void recording_close(const struct recording *recording);

/* A V4L2 camera, which knows its buffers by index. They are its own, or else dma-bufs of ours. */
struct video {
	int fd;
	uint32_t memory;
};

struct video video_open(const char *device, unsigned int buffers, bool devices_memory);
int video_export(struct video video, unsigned int index);
void video_queue(struct video video, unsigned int index, int dmabuf);
void video_start(struct video video);
unsigned int video_dequeue(struct video video, uint64_t *captured);

#endif
