/* SPDX-License-Identifier: MIT */
/* A fast channel from a test's client to a read-only one. */
#ifndef SELFTESTS_LANE_FIXTURE_H
#define SELFTESTS_LANE_FIXTURE_H

#include "helpers/lanes.h"
#include "kselftest_harness.h"

#define LEN 64

struct link {
	struct hbuf_pool *pool, *peer;
	struct hbuf_chan *tx, *rx;
	uint64_t sent, received;
};

static inline struct link link_open(struct hbuf_pool *pool, const struct hbuf_chan_params *params)
{
	struct link link = { .pool = pool, .peer = dup_pool(pool, HBUF_RDONLY) };

	link.tx = open_chan(pool, "c", HBUF_SEND, params);
	link.rx = open_chan(link.peer, "c", HBUF_RECV, NULL);
	return link;
}

static inline void link_close(struct link *link)
{
	hbuf_chan_close(link->tx);
	hbuf_chan_close(link->rx);
	CHECK_EQ(0, hbuf_pool_close_mode(link->peer, HBUF_CLOSE_REFUSE));
	CHECK_EQ(0, hbuf_chan_unlink(link->pool, "c", NULL));
}

/* A message's tag is its seq. */
static inline void link_send(struct link *link, int count, size_t len)
{
	while (count--)
		send_tagged(link->pool, link->tx, len, ++link->sent);
}

static inline struct hbuf_msg link_receive(struct link *link)
{
	struct hbuf_msg msg = receive_in_lane(link->peer, link->rx, ++link->received);

	CHECK_EQ(msg.tag, msg.seq);
	return msg;
}

/* Sends a message through the lane, and gives it as received. */
static inline struct hbuf_msg link_pass(struct link *link, size_t len)
{
	link_send(link, 1, len);
	return link_receive(link);
}

/* Receives and releases the rest, by whichever way it comes. */
static inline void link_drain(struct link *link)
{
	while (link->received < link->sent)
		CHECK_EQ(++link->received, receive_tagged(link->peer, link->rx));
	CHECK_EQ(-EAGAIN, try_recv(link->rx));
}

#endif
