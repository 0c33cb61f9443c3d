// SPDX-License-Identifier: MIT
/* What the commands that send and those that receive have in common. */
#include <errno.h>
#include <limits.h>
#include <sys/param.h>
#include <unistd.h>

#include "channel.h"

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
		return hbuf_error_detail(error);
	}
}

int check(const struct request *request, int ret, const char *awaited)
{
	if (ret == -ETIMEDOUT)
		fail("channel '%s': timed out waiting for %s. 'hbufctl show' tells who is there.",
		     request->args[1], awaited);
	if (ret < 0)
		fail("channel '%s': %s", request->args[1], explain_channel_error(ret));
	return ret;
}

uint64_t sooner(uint64_t deadline, uint64_t ms)
{
	uint64_t other = hbuf_after_ms(ms);

	return MIN(deadline, other);
}

int poll_timeout(const struct request *request)
{
	return request->timeout_ms ? (int)MIN(request->timeout_ms, INT_MAX) : -1;
}

void note_wait(const char *awaited, const char *name)
{
	if (isatty(STDERR_FILENO))
		complain("waiting for %s '%s'", awaited, name);
}

struct hbuf_chan_stats channel_stats(const struct request *request, struct hbuf_chan *chan)
{
	struct hbuf_chan_stats stats;

	check(request, hbuf_chan_stat(chan, &stats), "the channel");
	return stats;
}
