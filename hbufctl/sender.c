// SPDX-License-Identifier: MIT
/*
 * A sending end. A command that fails exits with its end open, which its receivers
 * see as a crash: they never take part of the input for all of it.
 */
#include <errno.h>

#include "channel.h"

/* How often a sender that waits for memory looks whether anyone is left to free it. */
#define RECHECK_MS 250

/* The pool is open. @broadcast is a wish, unless the command line has asked for one. */
void sender_open(struct sender *sender, const char *type, bool broadcast)
{
	const struct request *request = sender->request;
	const struct hbuf_chan_params channel = {
		.flags = (broadcast ? HBUF_CHAN_BROADCAST : 0) |
			 (request->fast ? HBUF_CHAN_FAST : 0),
	};
	struct hbuf_end_params params = { .channel = channel.flags ? &channel : NULL,
					  .type = type };
	int ret = hbuf_sender_open(&sender->chan, sender->pool, request->args[1], &params);

	if (ret == -EEXIST && request->broadcast)
		fail("channel '%s': it exists with other parameters. Leave out --broadcast.",
		     request->args[1]);
	params.channel = NULL;
	if (ret == -EEXIST)
		ret = hbuf_sender_open(&sender->chan, sender->pool, request->args[1], &params);
	check(request, ret, "the channel");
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
void *sender_alloc(struct sender *sender, size_t size)
{
	uint64_t deadline = next_deadline(sender->request), turn;
	void *buf = NULL;
	int ret;

	do {
		turn = sooner(deadline, RECHECK_MS);
		ret = hbuf_alloc_wait(sender->pool, size, &buf, turn);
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

void sender_send(struct sender *sender, void *buf, size_t len, uint64_t tag)
{
	uint64_t deadline = next_deadline(sender->request), soon = sooner(deadline, NOTE_MS);
	int ret = hbuf_send(sender->chan, buf, len, tag, soon);

	if (ret == -ETIMEDOUT && soon < deadline) {
		note_missing_receiver(sender);
		ret = hbuf_send(sender->chan, buf, len, tag, deadline);
	}
	check(sender->request, ret, "room in the queue");
}

static int has_receiver(struct hbuf_chan *chan, uint64_t deadline)
{
	return hbuf_wait_receivers(chan, 1, deadline);
}

static void await(struct sender *sender, int (*wait)(struct hbuf_chan *chan, uint64_t deadline))
{
	uint64_t deadline = next_deadline(sender->request), soon = sooner(deadline, NOTE_MS);
	int ret = wait(sender->chan, soon);

	if (ret == -ETIMEDOUT && soon < deadline) {
		note_missing_receiver(sender);
		ret = wait(sender->chan, deadline);
	}
	check(sender->request, ret, "a receiver");
}

void sender_await_receiver(struct sender *sender)
{
	await(sender, has_receiver);
}

static bool is_last_client(struct hbuf_pool *pool)
{
	struct hbuf_pool_stats stats;

	return hbuf_pool_stat(pool, &stats) || stats.clients == 1;
}

void sender_close(struct sender *sender)
{
	/* A pool goes with its last client, and takes what is queued with it. */
	if (sender->request->wait || sender->created || is_last_client(sender->pool))
		await(sender, hbuf_flush);
	hbuf_chan_close(sender->chan);
	hbuf_pool_close(sender->pool);
}
