// SPDX-License-Identifier: MIT
/* record: a subscriber that writes each message, with all that it keeps, to a file. */
#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <linux/dma-buf.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "../channel.h"
#include "mcap.h"

/* @parts has a message's attachments, each after its own, and then the message. */
struct recorder {
	struct receiver in;
	struct mcap_writer *file;
	bool begun;
	int stop;
	uint64_t clock_offset;
	struct hbuf_buffer_info parts[HBUF_ATTACHMENTS_MAX + 1];
	size_t nr_parts;
};

static uint64_t now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

/* A channel gets its type and its parameters from its sender, which may come after us. */
static void begin(struct recorder *recorder)
{
	const struct request *request = recorder->in.request;
	struct stream_info info = {};
	struct hbuf_report *report;

	if (recorder->begun)
		return;
	check(request, hbuf_pool_inspect(recorder->in.pool, &report), "the pool");
	for (size_t i = 0; i < report->nr_channels; i++) {
		const struct hbuf_chan_report *channel = &report->channels[i];

		if (strcmp(channel->name, request->args[1]) != 0)
			continue;
		snprintf(info.type, sizeof(info.type), "%s", channel->type ?: "");
		info.broadcast = channel->params.flags & HBUF_CHAN_BROADCAST;
	}
	hbuf_report_free(report);
	mcap_begin(recorder->file, request->args[1], &info);
	recorder->begun = true;
}

/* The pool limits the depth, and the total. */
static void list_parts(struct recorder *recorder,
		       const struct hbuf_buffer_info *buffer) // NOLINT(misc-no-recursion)
{
	if (buffer->attachments) {
		autofree struct hbuf_buffer_info *own =
			need(calloc(buffer->attachments, sizeof(*own)));

		check(recorder->in.request,
		      hbuf_attachments(recorder->in.pool, buffer->handle, own, buffer->attachments),
		      "the pool");
		for (uint32_t i = 0; i < buffer->attachments; i++)
			list_parts(recorder, &own[i]);
	}
	recorder->parts[recorder->nr_parts++] = *buffer;
}

static int descriptor_of(const struct recorder *recorder, hbuf_handle import)
{
	const struct receiver *in = &recorder->in;
	int fd;

	check(in->request, hbuf_get(in->pool, import, NULL, NULL), "the pool");
	fd = hbuf_export(in->pool, import, 0);
	if (fd == -EROFS)
		fail("channel '%s': its dma-bufs are not for read-only clients. Record as a user who can write the key file.",
		     in->request->args[1]);
	check(in->request, fd, "the pool");
	hbuf_put(in->pool, import);
	return fd;
}

/* Returns false if we are told to stop while a device is still at work. */
static bool await_devices(const struct recorder *recorder)
{
	for (size_t i = 0; i < recorder->nr_parts; i++) {
		struct pollfd fds[] = { { .events = POLLIN }, { recorder->stop, POLLIN, 0 } };

		if (recorder->parts[i].kind == HBUF_BUFFER_POOL)
			continue;
		fds[0].fd = descriptor_of(recorder, recorder->parts[i].handle);
		if (!poll(fds, 2, poll_timeout(recorder->in.request)))
			check(recorder->in.request, -ETIMEDOUT, "a fence");
		close(fds[0].fd);
		if (!fds[0].revents)
			return false;
	}
	return true;
}

static void add_dmabuf(struct recorder *recorder, hbuf_handle handle, struct mcap_message message)
{
	struct dma_buf_sync sync = { DMA_BUF_SYNC_START | DMA_BUF_SYNC_READ };
	int fd = descriptor_of(recorder, handle);
	void *data = mmap(NULL, message.len, PROT_READ, MAP_SHARED, fd, 0);

	if (data == MAP_FAILED || TEMP_FAILURE_RETRY(ioctl(fd, DMA_BUF_IOCTL_SYNC, &sync)))
		fail("channel '%s': a dma-buf cannot be read by the CPU: %s",
		     recorder->in.request->args[1], strerror(errno));
	message.data = data;
	mcap_add(recorder->file, &message);
	sync.flags = DMA_BUF_SYNC_END | DMA_BUF_SYNC_READ;
	ioctl(fd, DMA_BUF_IOCTL_SYNC, &sync);
	munmap(data, message.len);
	close(fd);
}

/* The tag is text, as JSON's numbers do not have 64 bits. */
static void add_info(struct recorder *recorder, uint64_t tag, struct mcap_message message)
{
	autofree char *digits = format("%" PRIu64, tag), *text = NULL;
	json_t *counts = need(json_array()), *info;

	for (size_t i = 0; i + 1 < recorder->nr_parts; i++)
		need(json_array_append_new(counts, json_integer(recorder->parts[i].attachments)) ?
			     NULL :
			     counts);
	info = need(json_pack("{ss so}", "tag", digits, "attachments", counts));
	text = need(json_dumps(info, JSON_COMPACT));
	json_decref(info);
	message.topic = TOPIC_INFO;
	message.data = text;
	message.len = strlen(text);
	mcap_add(recorder->file, &message);
}

static void record(struct recorder *recorder, const struct hbuf_msg *msg)
{
	struct mcap_message message = { .sequence = msg->seq,
					.time = now(CLOCK_MONOTONIC) + recorder->clock_offset };
	struct hbuf_buffer_info own;

	check(recorder->in.request, hbuf_describe(recorder->in.pool, msg->handle, &own),
	      "the pool");
	if (own.kind == HBUF_BUFFER_POOL) {
		own.data = msg->data;
		own.len = msg->len;
	}
	recorder->nr_parts = 0;
	list_parts(recorder, &own);
	if (!await_devices(recorder))
		return;

	begin(recorder);
	if (msg->tag || own.attachments)
		add_info(recorder, msg->tag, message);
	for (size_t i = 0; i < recorder->nr_parts; i++) {
		const struct hbuf_buffer_info *part = &recorder->parts[i];

		message.topic = i + 1 < recorder->nr_parts ? TOPIC_ATTACHMENTS : TOPIC_MESSAGES;
		message.data = part->data;
		message.len = part->len;
		if (part->kind == HBUF_BUFFER_DMABUF)
			add_dmabuf(recorder, part->handle, message);
		else
			mcap_add(recorder->file, &message);
	}
	/* The sender need not wait for the disk. */
	check(recorder->in.request, hbuf_put(recorder->in.pool, msg->handle), "the pool");
	mcap_commit(recorder->file);
}

/* Returns 0 at the end of the stream, or after a signal and what was queued then; or an error. */
static int record_stream(struct recorder *recorder)
{
	const struct receiver *in = &recorder->in;
	struct pollfd fds[] = { { check(in->request, hbuf_chan_fd(in->chan), "the channel"), POLLIN,
				  0 },
				{ recorder->stop, POLLIN, 0 } };
	uint64_t left = UINT64_MAX;

	for (; left; left -= !!fds[1].revents) {
		struct hbuf_msg msg;
		int ret;

		if (!fds[1].revents) {
			if (!poll(fds, 2, poll_timeout(in->request)))
				return -ETIMEDOUT;
			if (fds[1].revents)
				left = channel_stats(in->request, in->chan).queued + 1;
		}
		ret = hbuf_recv(in->chan, &msg, HBUF_NOWAIT);
		if (ret == 1)
			record(recorder, &msg);
		else if (ret != -EAGAIN)
			return ret;
	}
	return 0;
}

int run_record(const struct request *request)
{
	autofree struct recorder *recorder = need(calloc(1, sizeof(*recorder)));
	int ret;

	recorder->file = mcap_create(request->args[2]);
	recorder->in = receiver_open(request, 0);
	recorder->stop = catch_stop_signals();
	/* Times are of the day, but a step of that clock must not change the intervals. */
	recorder->clock_offset = now(CLOCK_REALTIME) - now(CLOCK_MONOTONIC);

	ret = record_stream(recorder);
	if (!recorder->begun && ret >= 0)
		complain("no message came, so the recording is empty. Check the channel's name.");
	begin(recorder);
	mcap_finish(recorder->file);
	check(request, ret, "a message");
	receiver_close(&recorder->in);
	return EXIT_SUCCESS;
}
