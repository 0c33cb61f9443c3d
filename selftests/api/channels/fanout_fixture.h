/* SPDX-License-Identifier: MIT */
/* A sender and its subscribers, for the tests of channels with several queues. */
#ifndef SELFTESTS_FANOUT_FIXTURE_H
#define SELFTESTS_FANOUT_FIXTURE_H

#include "kselftest_harness.h"
#include "helpers/fanout.h"

#define LEN KiB(4)
#define SUBSCRIBE(pool, queue, ...) subscribe(pool, "c", queue, 0, QUEUE(__VA_ARGS__))
#define BLOCKING(pool, queue, ...) SUBSCRIBE(pool, queue, .flags = HBUF_QUEUE_BLOCK, __VA_ARGS__)

/* Tags count from 1, so that each is also its message's seq. */
static inline void send_range(struct hbuf_pool *pool, struct hbuf_chan *tx, int first, int last)
{
	for (int tag = first; tag <= last; tag++)
		send_tagged(pool, tx, LEN, tag);
}

static inline struct hbuf_msg hold(struct hbuf_chan *rx, int seq)
{
	struct hbuf_msg msg;

	CHECK_EQ(1, hbuf_recv(rx, &msg, HBUF_NOWAIT));
	CHECK_EQ(seq, msg.seq);
	return msg;
}

/* The queue has these messages and no more. */
static inline void drain(struct hbuf_pool *pool, struct hbuf_chan *rx, int first, int last)
{
	for (int seq = first; seq <= last; seq++) {
		struct hbuf_msg msg = hold(rx, seq);

		CHECK_EQ(seq, release_tagged(pool, &msg));
	}
	CHECK_EQ(0, channel_stats(rx).queued);
}

static inline int try_subscribe(struct hbuf_pool *pool, const char *queue,
				const struct hbuf_queue_params *params)
{
	struct hbuf_chan *rx = NULL;
	int ret = hbuf_subscribe(&rx, pool, "c", queue, 0, params);

	CHECK_EQ(!ret, !!rx);
	hbuf_chan_close(rx);
	return ret;
}

/* Most tests have a sender on channel "c", and a read-only client. */
#define START(...)                                            \
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));   \
	struct hbuf_pool *peer = dup_pool(pool, HBUF_RDONLY); \
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, __VA_ARGS__)

#define FINISH(...) finish(pool, peer, (struct hbuf_chan *[]){ tx, __VA_ARGS__, NULL })

static inline void finish(struct hbuf_pool *pool, struct hbuf_pool *peer, struct hbuf_chan **ends)
{
	while (*ends)
		hbuf_chan_close(*ends++);
	hbuf_pool_close(peer);
	hbuf_chan_unlink(pool, "c", NULL);
}

#endif
