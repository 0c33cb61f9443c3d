// SPDX-License-Identifier: MIT
/* The camera: the device fills a ring of buffers, and each is lent to the pipeline in a frame. */
#include <errno.h>
#include <linux/dma-buf.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>

#include "camera.h"

#define RING 8
#define NAP_MS 10

static const struct hbuf_pool_params pool_params = {
	/* After a restart, frames from the last ring may still be about. */
	.size = (BACKLOG + SUBSCRIBERS + 4 * RING) * BUFFER_SIZE,
	.reader_quota = SUBSCRIBERS * BUFFER_SIZE,
	/* The stages and the recorder are in our group. Others are read-only. */
	.key_mode = 0664,
};

static struct slot {
	hbuf_handle handle;
	int dmabuf;
	const uint8_t *pixels;
	enum {
		SPARE,
		WITH_DEVICE,
		LENT
	} state;
} ring[RING];

static volatile sig_atomic_t stopping;

static void stop(int signo)
{
	stopping = true;
}

static void use_pool_memory(struct hbuf_pool *pool, struct slot *slot)
{
	void *buf;

	check(hbuf_alloc_wait(pool, BUFFER_SIZE, &buf, HBUF_FOREVER));
	check(hbuf_publish(pool, buf, FRAME_SIZE, &slot->handle));
	slot->dmabuf = check(hbuf_export(pool, slot->handle, HBUF_EXPORT_WRITE));
	slot->pixels = buf;
}

static void use_devices_memory(struct hbuf_pool *pool, struct slot *slot, struct video video)
{
	slot->dmabuf = video_export(video, slot - ring);
	check(hbuf_import(pool, slot->dmabuf, 0, &slot->handle));
	slot->pixels = map_dmabuf(slot->dmabuf, FRAME_SIZE);
}

/* Receivers may use the pool's mapping, so the CPU's access lasts for the whole loan. */
static void lend(struct hbuf_pool *pool, struct hbuf_chan *tx, struct slot *slot, uint64_t captured)
{
	struct hbuf_frame frame = picture_description(slot->handle, captured);
	struct hbuf_msg msg;

	sync_cpu(slot->dmabuf, DMA_BUF_SYNC_START);
	printf("sending a frame with CRC %08x\n", brightness_crc(slot->pixels));
	check(hbuf_frame_write(pool, &frame, HBUF_MSG_LEND, &msg, HBUF_FOREVER));
	check(hbuf_send(tx, msg.data, msg.len, 0, HBUF_FOREVER));
	slot->state = LENT;
}

static void note_returns(struct hbuf_pool *pool, uint64_t deadline)
{
	struct hbuf_event events[RING];
	int count = hbuf_events(pool, events, RING, deadline);

	if (count != -EAGAIN && count != -ETIMEDOUT && count != -EINTR)
		check(count);
	for (int i = 0; i < count; i++) {
		for (struct slot *slot = ring; slot < ring + RING; slot++) {
			if (events[i].type != HBUF_EVENT_RETURNED ||
			    events[i].handle != slot->handle)
				continue;
			sync_cpu(slot->dmabuf, DMA_BUF_SYNC_END);
			slot->state = SPARE;
		}
	}
}

/* A receiver's GPU can still be at work on a frame that has been put, and V4L2 ignores fences. */
static bool has_fences(const struct slot *slot)
{
	struct pollfd writable = { .fd = slot->dmabuf, .events = POLLOUT };

	return poll(&writable, 1, 0) != 1;
}

/* Returns how many buffers the device then has. */
static unsigned int queue_spares(struct video video)
{
	unsigned int count = 0;

	for (struct slot *slot = ring; slot < ring + RING; slot++) {
		if (slot->state == SPARE && !has_fences(slot)) {
			video_queue(video, slot - ring, slot->dmabuf);
			slot->state = WITH_DEVICE;
		}
		count += slot->state == WITH_DEVICE;
	}
	return count;
}

/* Runs until SIGTERM. What it has sent stays in the queues, even if that is the device's memory. */
void capture(const char *key, const char *device, bool devices_memory)
{
	const struct hbuf_end_params params = { .channel = STAGE_PARAMS,
						.type = HBUF_FRAME_TYPE,
						.stay = true };
	struct video video = video_open(device, RING, devices_memory);
	struct hbuf_pool *pool;
	struct hbuf_chan *tx;

	check(hbuf_pool_open(&pool, key, HBUF_CREATE, &pool_params));
	check(hbuf_sender_open(&tx, pool, RAW, &params));
	for (struct slot *slot = ring; slot < ring + RING; slot++) {
		if (devices_memory)
			use_devices_memory(pool, slot, video);
		else
			use_pool_memory(pool, slot);
	}
	queue_spares(video);
	video_start(video);

	signal(SIGTERM, stop);
	while (!stopping) {
		bool capturing = queue_spares(video);

		if (capturing) {
			uint64_t captured;
			unsigned int index = video_dequeue(video, &captured);

			lend(pool, tx, &ring[index], captured);
		}
		note_returns(pool, capturing ? HBUF_NOWAIT : hbuf_after_ms(NAP_MS));
	}

	hbuf_chan_close(tx);
	hbuf_pool_close(pool);
}
