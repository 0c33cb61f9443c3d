// SPDX-License-Identifier: MIT
/*
 * send and recv. A sender that fails exits with its end open, which its receivers
 * see as a crash: they never take part of the input for all of it.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hbufctl.h"

#define DEFAULT_CHUNK (1 << 20)

/* A message goes out part full once its input has been quiet for this long. */
#define QUIET_MS 10

/* How often a sender that waits for memory looks whether anyone is left to free it. */
#define RECHECK_MS 250

/* How long a wait lasts before a person at the terminal is told what it is for. */
#define NOTE_MS 1000

static const char *explain_channel_error(int error)
{
	switch (error) {
	case -EPIPE:
		return "every receiver has gone, so not all of the input was received.";
	case -ECONNRESET:
		return "a sender died or failed, so the output may be cut short.";
	case -EEXIST:
		return "it is a broadcast, with no shared queue. Receive with --subscribe.";
	case -EIDRM:
		return "it was removed, or the key file was. Start again.";
	default:
		return hbuf_strerror(error);
	}
}

/* @awaited completes "timed out waiting for". */
static int check(const struct request *request, int ret, const char *awaited)
{
	if (ret == -ETIMEDOUT)
		fail("channel '%s': timed out waiting for %s. 'hbufctl show' tells who is there.",
		     request->args[1], awaited);
	if (ret < 0)
		fail("channel '%s': %s", request->args[1], explain_channel_error(ret));
	return ret;
}

static uint64_t sooner(uint64_t deadline, uint64_t ms)
{
	uint64_t other = hbuf_after_ms(ms);

	return MIN(deadline, other);
}

static void note_wait(const char *awaited, const char *name)
{
	if (isatty(STDERR_FILENO))
		complain("waiting for %s '%s'", awaited, name);
}

static struct hbuf_chan_stats channel_stats(const struct request *request, struct hbuf_chan *chan)
{
	struct hbuf_chan_stats stats;

	check(request, hbuf_chan_stat(chan, &stats), "the channel");
	return stats;
}

struct sender {
	const struct request *request;
	struct hbuf_pool *pool;
	struct hbuf_chan *chan;
	const char *input_name;
	int input;
	bool input_ended;
	bool noted;
	size_t chunk;
};

static void open_input(struct sender *sender, const char *path)
{
	bool standard = !path || !strcmp(path, "-");
	struct stat file;

	sender->input_name = standard ? "standard input" : path;
	sender->input = standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
	if (sender->input < 0 || fstat(sender->input, &file))
		fail("%s: %s", sender->input_name, strerror(errno));
	if (S_ISDIR(file.st_mode))
		fail("%s: is a directory. Send one file, or pipe tar into hbufctl.",
		     sender->input_name);
}

static void open_sender(struct sender *sender)
{
	const struct request *request = sender->request;
	const struct hbuf_chan_params channel = {
		.flags = (request->broadcast ? HBUF_CHAN_BROADCAST : 0) |
			 (request->fast ? HBUF_CHAN_FAST : 0),
	};
	const struct hbuf_end_params params = { .channel = channel.flags ? &channel : NULL };
	int ret = hbuf_sender_open(&sender->chan, sender->pool, request->args[1], &params);

	if (ret == -EEXIST)
		fail("channel '%s': it exists with other parameters. Leave out --broadcast.",
		     request->args[1]);
	check(request, ret, "the channel");
}

/* By default several fit at once, so that both sides can work. */
static size_t choose_chunk(const struct sender *sender)
{
	struct hbuf_pool_params params;
	uint64_t most;

	hbuf_pool_get_params(sender->pool, &params);
	most = MIN(params.segment_size, params.quota ?: UINT64_MAX);
	if (sender->request->chunk > most)
		fail("--chunk: this pool's buffers have at most %" PRIu64 " bytes", most);
	most = MIN(most, params.reader_quota ?: UINT64_MAX);
	return sender->request->chunk ?: MIN(DEFAULT_CHUNK, MAX(most / 4, 1));
}

/* After a slip in the channel's name, the wait would be both silent and endless. */
static void note_missing_receiver(struct sender *sender)
{
	if (sender->noted || channel_stats(sender->request, sender->chan).receivers)
		return;
	note_wait("a receiver on", sender->request->args[1]);
	sender->noted = true;
}

/* A full pool stays full if the receivers go, and only the channel can tell us of that. */
static void *alloc_chunk(struct sender *sender)
{
	uint64_t deadline = next_deadline(sender->request), turn;
	void *buf = NULL;
	int ret;

	do {
		turn = sooner(deadline, RECHECK_MS);
		ret = hbuf_alloc_wait(sender->pool, sender->chunk, &buf, turn);
		if (ret == -ETIMEDOUT) {
			int flushed = hbuf_flush(sender->chan, HBUF_NOWAIT);

			ret = flushed && flushed != -EAGAIN ? flushed : ret;
		}
		if (ret == -ETIMEDOUT)
			note_missing_receiver(sender);
	} while (ret == -ETIMEDOUT && turn < deadline);
	check(sender->request, ret, "space in the pool");
	return buf;
}

static size_t fill_chunk(struct sender *sender, char *buf)
{
	struct pollfd input = { .fd = sender->input, .events = POLLIN };
	size_t len = 0;

	while (len < sender->chunk && !sender->input_ended &&
	       poll(&input, 1, len ? QUIET_MS : -1)) {
		ssize_t got = read(sender->input, buf + len, sender->chunk - len);

		if (got < 0 && errno != EAGAIN)
			fail("%s: %s", sender->input_name, strerror(errno));
		sender->input_ended = !got;
		len += MAX(got, 0);
	}
	return len;
}

/* Or a few slow lines of input would fill the pool. */
static void *shrink_chunk(struct sender *sender, void *buf, size_t len)
{
	void *small;

	if (len > sender->chunk / 2 || hbuf_alloc(sender->pool, len ?: 1, &small))
		return buf;
	memcpy(small, buf, len);
	hbuf_free(sender->pool, buf);
	return small;
}

static void send_chunk(struct sender *sender, void *buf, size_t len)
{
	uint64_t deadline = next_deadline(sender->request), soon = sooner(deadline, NOTE_MS);
	int ret = hbuf_send(sender->chan, buf, len, 0, soon);

	if (ret == -ETIMEDOUT && soon < deadline) {
		note_missing_receiver(sender);
		ret = hbuf_send(sender->chan, buf, len, 0, deadline);
	}
	check(sender->request, ret, "room in the queue");
}

/* Empty input is one empty message, so that there is something to wait for. */
static void send_input(struct sender *sender)
{
	for (bool first = true; !sender->input_ended; first = false) {
		void *buf = alloc_chunk(sender);
		size_t len = fill_chunk(sender, buf);

		if (!len && !first) {
			hbuf_free(sender->pool, buf);
			break;
		}
		send_chunk(sender, shrink_chunk(sender, buf, len), len);
	}
}

static void await_delivery(struct sender *sender)
{
	uint64_t deadline = next_deadline(sender->request), soon = sooner(deadline, NOTE_MS);
	int ret = hbuf_flush(sender->chan, soon);

	if (ret == -ETIMEDOUT && soon < deadline) {
		note_missing_receiver(sender);
		ret = hbuf_flush(sender->chan, deadline);
	}
	check(sender->request, ret, "a receiver");
}

static bool is_last_client(struct hbuf_pool *pool)
{
	struct hbuf_pool_stats stats;

	return hbuf_pool_stat(pool, &stats) || stats.clients == 1;
}

int run_send(const struct request *request)
{
	struct sender sender = { .request = request };
	bool created;

	open_input(&sender, request->nr_args > 2 ? request->args[2] : NULL);
	sender.pool = open_or_create(request, &created);
	sender.chunk = choose_chunk(&sender);
	open_sender(&sender);

	send_input(&sender);
	/* A pool goes with its last client, and takes what is queued with it. */
	if (request->wait || created || is_last_client(sender.pool))
		await_delivery(&sender);
	hbuf_chan_close(sender.chan);
	hbuf_pool_close(sender.pool);
	return EXIT_SUCCESS;
}

static struct hbuf_pool *await_pool(const struct request *request)
{
	uint64_t deadline = next_deadline(request), soon = sooner(deadline, NOTE_MS);
	const char *path = request->args[0];
	struct hbuf_pool *pool;
	int ret = hbuf_pool_wait(&pool, path, HBUF_RDONLY, soon);

	if (ret == -ETIMEDOUT && soon < deadline) {
		note_wait("a pool at", path);
		ret = hbuf_pool_wait(&pool, path, HBUF_RDONLY, deadline);
	}
	if (ret == -ETIMEDOUT)
		fail("%s: timed out waiting for a pool. Check the path, and start its creator.",
		     path);
	if (ret)
		fail("%s: %s", path, explain_pool_error(path, ret));
	return pool;
}

static struct hbuf_chan *open_receiver(const struct request *request, struct hbuf_pool *pool,
				       bool stay)
{
	const struct hbuf_end_params params = {
		.subscribe = request->subscribe,
		.queue_name = request->queue,
		.stay = stay,
		.crashes = !stay,
	};
	struct hbuf_chan *chan;

	check(request, hbuf_receiver_open(&chan, pool, request->args[1], &params), "the channel");
	return chan;
}

/* An end that stays is not told that the last stream is over, so it can wait for the next. */
static void await_next_stream(const struct request *request, struct hbuf_pool *pool,
			      struct hbuf_chan *chan, uint64_t sent)
{
	struct hbuf_chan *stayer = open_receiver(request, pool, true);
	struct pollfd next = { check(request, hbuf_chan_fd(stayer), "the channel"), POLLIN, 0 };
	int timeout = request->timeout_ms ? (int)MIN(request->timeout_ms, INT_MAX) : -1;

	if (channel_stats(request, chan).sent == sent && !poll(&next, 1, timeout))
		check(request, -ETIMEDOUT, "a sender");
	if (next.revents & POLLERR)
		check(request, -EIDRM, "a sender");
	hbuf_chan_close(stayer);
}

int run_recv(const struct request *request)
{
	struct hbuf_pool *pool = await_pool(request);
	struct hbuf_chan *chan;
	struct hbuf_chan_stats before;
	struct hbuf_msg msg;
	uint64_t dropped;

	chan = open_receiver(request, pool, request->follow);
	before = channel_stats(request, chan);
	if (!before.senders && !before.queued)
		note_wait("a sender on", request->args[1]);
	/* As with a FIFO, a stream that others have read to its end is not ours. */
	if (!request->follow && before.sent && !before.senders && !before.queued && !before.held)
		await_next_stream(request, pool, chan, before.sent);

	while (check(request, hbuf_recv(chan, &msg, next_deadline(request)), "a message")) {
		fwrite(msg.data, 1, msg.len, stdout);
		finish_output();
		check(request, hbuf_put(pool, msg.handle), "the pool");
	}

	dropped = channel_stats(request, chan).dropped - before.dropped;
	if (dropped)
		fail("channel '%s': the queue was full and dropped %" PRIu64 " messages, so the "
		     "output has gaps.",
		     request->args[1], dropped);
	hbuf_chan_close(chan);
	hbuf_pool_close(pool);
	return EXIT_SUCCESS;
}
