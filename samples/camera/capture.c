// SPDX-License-Identifier: MIT
/* The camera: the device fills a ring of pool buffers, and each is lent to all receivers. */
#include <errno.h>
#include <linux/dma-buf.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <zlib.h>

#include "camera.h"

/* Only whole pages can be exported. */
#define BUFFER_SIZE ((FRAME_SIZE + 0xffff) & ~(size_t)0xffff)

/*
 * The queues share the last BACKLOG frames, and each receiver may have one more. With
 * a larger ring than that, the device has its buffers however many receivers stall.
 */
#define RECEIVERS 6
#define DEVICE_BUFFERS 4
#define RING (BACKLOG + RECEIVERS + DEVICE_BUFFERS)

static const struct hbuf_pool_params pool_params = {
	/* After a restart, frames from the last ring may still be about. */
	.size = 2 * RING * BUFFER_SIZE,
	.reader_quota = RECEIVERS * BUFFER_SIZE,
	/* The recorder is in our group. Others are read-only. */
	.key_mode = 0664,
};

static const struct hbuf_chan_params chan_params = {
	.flags = HBUF_CHAN_BROADCAST,
	.depth = BACKLOG,
	.max_queues = RECEIVERS,
	.max_held = 1,
	.history = 1,
};

static struct slot {
	void *data;
	int dmabuf;
	enum {
		SPARE,
		WITH_DEVICE,
		LENT
	} state;
	hbuf_handle handle;
} ring[RING];

static volatile sig_atomic_t stopping;

static void stop(int signo)
{
	stopping = true;
}

static void make_ring(struct hbuf_pool *pool)
{
	for (unsigned int i = 0; i < RING; i++) {
		hbuf_handle handle;

		check(hbuf_alloc(pool, BUFFER_SIZE, &ring[i].data));
		check(hbuf_publish(pool, ring[i].data, FRAME_SIZE, &handle));
		ring[i].dmabuf = check(hbuf_export(pool, handle, HBUF_EXPORT_WRITE));
		check(hbuf_take(pool, handle, &ring[i].data));
	}
}

/* Where DMA is not coherent, a CPU that skipped this could read an old frame from its cache. */
static void sync_cpu(const struct slot *slot, uint64_t start_or_end)
{
	struct dma_buf_sync sync = { .flags = start_or_end | DMA_BUF_SYNC_READ };

	while (ioctl(slot->dmabuf, DMA_BUF_IOCTL_SYNC, &sync))
		if (errno != EINTR && errno != EAGAIN)
			err(1, "DMA_BUF_IOCTL_SYNC");
}

/* The receivers use the pool's mapping, so the CPU's access lasts for the whole loan. */
static void lend(struct hbuf_chan *tx, struct slot *slot)
{
	struct hbuf_msg msg = { .data = slot->data, .len = FRAME_SIZE, .flags = HBUF_MSG_LEND };

	sync_cpu(slot, DMA_BUF_SYNC_START);
	check(hbuf_send_msgs(tx, &msg, 1, HBUF_FOREVER));
	slot->state = LENT;
	slot->handle = msg.handle;
	printf("sent a frame with CRC %08lx\n", crc32(0, slot->data, FRAME_SIZE));
}

static void take_back(struct hbuf_pool *pool, struct slot *slot)
{
	int ret = hbuf_take(pool, slot->handle, &slot->data);

	/* Somebody has got it again by its handle. Another event will follow. */
	if (ret == -EBUSY)
		return;
	check(ret);
	sync_cpu(slot, DMA_BUF_SYNC_END);
	slot->state = SPARE;
}

static void take_back_returned(struct hbuf_pool *pool)
{
	struct hbuf_event event;
	int ret;

	while ((ret = hbuf_events(pool, &event, 1, HBUF_NOWAIT)) != -EAGAIN) {
		check(ret);
		if (event.type != HBUF_EVENT_RETURNED)
			continue;
		for (struct slot *slot = ring; slot < ring + RING; slot++)
			if (slot->state == LENT && slot->handle == event.handle)
				take_back(pool, slot);
	}
}

/* A receiver's GPU can still be at work on a frame that has been put, and V4L2 ignores fences. */
static bool has_fences(const struct slot *slot)
{
	struct pollfd writable = { .fd = slot->dmabuf, .events = POLLOUT };

	return poll(&writable, 1, 0) != 1;
}

/* Gives the device the first spare buffer, so that few are ever used while receivers keep up. */
static struct slot *queue_spare(struct hbuf_pool *pool, int video, unsigned int index)
{
	while (!stopping) {
		take_back_returned(pool);
		for (struct slot *slot = ring; slot < ring + RING; slot++) {
			if (slot->state != SPARE || has_fences(slot))
				continue;
			video_queue(video, index, slot->dmabuf);
			slot->state = WITH_DEVICE;
			return slot;
		}
		usleep(10000);
	}
	return NULL;
}

/* Runs until SIGTERM. What it has sent stays in the queues. */
void capture(const char *key, const char *device)
{
	int video = video_open(device, DEVICE_BUFFERS);
	struct slot *queued[DEVICE_BUFFERS];
	struct hbuf_chan *tx, *recorder;
	struct hbuf_pool *pool;
	unsigned int index;

	check(hbuf_pool_open(&pool, key, HBUF_CREATE, &pool_params));
	check(hbuf_sender_open(&tx, pool, CHANNEL,
			       &(struct hbuf_end_params){ .channel = &chan_params, .stay = true }));

	/* Make the recorder's queue now, so that it can start late. */
	check(hbuf_receiver_open(&recorder, pool, CHANNEL,
				 &(struct hbuf_end_params){ .queue_name = RECORDER_QUEUE,
							    .queue = RECORDER_PARAMS }));
	hbuf_chan_close(recorder);

	make_ring(pool);
	for (index = 0; index < DEVICE_BUFFERS; index++)
		queued[index] = queue_spare(pool, video, index);
	video_start(video);

	signal(SIGTERM, stop);
	while (!stopping) {
		index = video_dequeue(video);
		lend(tx, queued[index]);
		queued[index] = queue_spare(pool, video, index);
	}

	hbuf_chan_close(tx);
	hbuf_pool_close(pool);
}
