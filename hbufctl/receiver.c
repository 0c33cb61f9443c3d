// SPDX-License-Identifier: MIT
/* A receiving end, and recv. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>

#include "channel.h"

/* Makes do with reading, if that is all that the key file allows. */
static struct hbuf_pool *await_pool(const struct request *request, unsigned int flags)
{
	uint64_t deadline = next_deadline(request), soon = sooner(deadline, NOTE_MS);
	const char *path = request->args[0];
	struct hbuf_pool *pool;
	int ret = hbuf_pool_wait(&pool, path, flags, soon);

	if (ret == -ETIMEDOUT && soon < deadline) {
		note_wait("a pool at", path);
		ret = hbuf_pool_wait(&pool, path, flags, deadline);
	}
	if ((ret == -EACCES || ret == -EROFS) && !flags)
		ret = hbuf_pool_wait(&pool, path, HBUF_RDONLY, deadline);
	if (ret == -ETIMEDOUT)
		fail("%s: timed out waiting for a pool. Check the path, and start its creator.",
		     path);
	if (ret)
		fail("%s: %s", path, explain_pool_error(path, ret));
	return pool;
}

static struct hbuf_chan *open_end(const struct request *request, struct hbuf_pool *pool, bool stay)
{
	const struct hbuf_queue_params blocking = { .flags = HBUF_QUEUE_BLOCK };
	const struct hbuf_end_params params = {
		.subscribe = request->subscribe,
		.queue_name = request->queue,
		.queue = request->block ? &blocking : NULL,
		.type = request->type,
		.stay = stay,
		.crashes = !stay,
	};
	struct hbuf_chan *chan;
	int ret = hbuf_receiver_open(&chan, pool, request->args[1], &params);

	if (ret == -EEXIST && request->queue)
		fail("queue '%s': it exists with other parameters, such as --block. Give the same, "
		     "or remove it with 'hbufctl unlink'.",
		     request->queue);
	check(request, ret, "the channel");
	return chan;
}

/* An end that stays is not told that the last stream is over, so it can wait for the next. */
static void await_next_stream(const struct request *request, struct hbuf_pool *pool,
			      struct hbuf_chan *chan, uint64_t sent)
{
	struct hbuf_chan *stayer = open_end(request, pool, true);
	struct pollfd next = { check(request, hbuf_chan_fd(stayer), "the channel"), POLLIN, 0 };

	if (channel_stats(request, chan).sent == sent && !poll(&next, 1, poll_timeout(request)))
		check(request, -ETIMEDOUT, "a sender");
	if (next.revents & POLLERR)
		check(request, -EIDRM, "a sender");
	hbuf_chan_close(stayer);
}

struct receiver receiver_open(const struct request *request, unsigned int pool_flags)
{
	struct hbuf_pool *pool = await_pool(request, pool_flags);
	struct hbuf_chan *chan = open_end(request, pool, request->follow);
	struct hbuf_chan_stats before = channel_stats(request, chan);

	if (!before.senders && !before.queued)
		note_wait("a sender on", request->args[1]);
	/* As with a FIFO, a stream that others have read to its end is not ours. */
	if (!request->follow && before.sent && !before.senders && !before.queued && !before.held)
		await_next_stream(request, pool, chan, before.sent);
	/* A queue of our own may have dropped some already, but not before we came. */
	if (request->subscribe && !request->queue)
		before.dropped = 0;
	return (struct receiver){ request, pool, chan, before.dropped };
}

void receiver_close(struct receiver *receiver)
{
	const struct request *request = receiver->request;
	uint64_t dropped = channel_stats(request, receiver->chan).dropped -
			   receiver->dropped_before;

	if (dropped)
		fail("channel '%s': the queue was full and dropped %" PRIu64 " messages, so the "
		     "output has gaps. With --block, a subscriber makes the sender wait instead.",
		     request->args[1], dropped);
	hbuf_chan_close(receiver->chan);
	hbuf_pool_close(receiver->pool);
}

int run_recv(const struct request *request)
{
	struct receiver receiver = receiver_open(request, request->block ? 0 : HBUF_RDONLY);
	struct hbuf_msg msg;

	while (check(request, hbuf_recv(receiver.chan, &msg, next_deadline(request)),
		     "a message")) {
		fwrite(msg.data, 1, msg.len, stdout);
		finish_output();
		check(request, hbuf_put(receiver.pool, msg.handle), "the pool");
	}
	receiver_close(&receiver);
	return EXIT_SUCCESS;
}
