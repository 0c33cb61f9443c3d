// SPDX-License-Identifier: MIT
#include <errno.h>

#include "camera.h"

struct receiver receiver_open(const char *key, unsigned int flags, const char *channel,
			      struct hbuf_end_params params)
{
	struct receiver receiver = {};

	params.stay = true;
	params.crashes = true;
	check(hbuf_pool_wait(&receiver.pool, key, flags, HBUF_FOREVER));
	check(hbuf_receiver_open(&receiver.rx, receiver.pool, channel, &params));
	return receiver;
}

/* Releases the last message and waits for another. If none can come, closes the receiver. */
bool receiver_next(struct receiver *receiver)
{
	int ret;

	while ((ret = hbuf_recv_next(receiver->rx, &receiver->msg, 1, HBUF_FOREVER)) == -ECONNRESET)
		warnx("the sender died; waiting for the next");
	if (ret != -EIDRM)
		return check(ret);

	hbuf_chan_close(receiver->rx);
	hbuf_pool_close(receiver->pool);
	return false;
}
