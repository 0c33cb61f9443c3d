/* SPDX-License-Identifier: MIT */
/*
 * Fast channels. With HBUF_TEST_FAST in the environment, every channel that a test opens is
 * one. The runner sets it for a second run of each test that has "Again: fast" in a comment.
 */
#ifndef SELFTESTS_LANES_H
#define SELFTESTS_LANES_H

#include <linux/hbuf_lane.h>

#include "fanout.h"

#define FAST(more_flags, ...) \
	(&(struct hbuf_chan_params){ .flags = HBUF_CHAN_FAST | (more_flags), __VA_ARGS__ })

/* Whether a message is in a lane that has not been settled. Asking does not settle it. */
bool in_lane(struct hbuf_pool *pool, hbuf_handle handle);

/* Receives a message that is waiting, which must be in a lane and hold the pattern of @tag. */
struct hbuf_msg receive_in_lane(struct hbuf_pool *pool, struct hbuf_chan *rx, uint64_t tag);

/* The pages that an end writes. It must have used its lane. */
struct hbuf_lane_sender *sender_part(struct hbuf_chan *tx);
struct hbuf_lane_receiver *receiver_part(struct hbuf_chan *rx);

/* Allocates until that fails, and writes on each buffer. Returns how many it got. */
int fill_pool(struct hbuf_pool *pool, size_t size, void **bufs, int room);

/* Checks that no one else has written on those, and frees them. */
void unfill_pool(struct hbuf_pool *pool, void **bufs, int count);

#endif
