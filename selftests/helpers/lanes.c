// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "channel/channel.h"
#include "client/lookup.h"
#include "lanes.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names */
int __real_hbl_call(struct hbuf_pool *pool, unsigned int cmd, void *args);

int __wrap_hbl_call(struct hbuf_pool *pool, unsigned int cmd, void *args)
{
	if (cmd == HBUF_IOC_END_OPEN && getenv("HBUF_TEST_FAST"))
		((struct hbuf_ioc_end_open *)args)->config.flags |= HBUF_CHANF_FAST;
	return __real_hbl_call(pool, cmd, args);
}

/* NOLINTEND(bugprone-reserved-identifier) */

bool in_lane(struct hbuf_pool *pool, hbuf_handle handle)
{
	return hbl_is_bound(pool->handles, handle);
}

struct hbuf_msg receive_in_lane(struct hbuf_pool *pool, struct hbuf_chan *rx, uint64_t tag)
{
	struct hbuf_msg msg;

	CHECK_EQ(1, hbuf_recv(rx, &msg, HBUF_NOWAIT));
	CHECK_EQ(tag, msg.tag);
	CHECK(has_pattern(msg.data, msg.len, tag));
	CHECK(in_lane(pool, msg.handle));
	return msg;
}

struct hbuf_lane_sender *sender_part(struct hbuf_chan *tx)
{
	CHECK(hbl_lane_attached(tx->lane));
	return tx->lane->sender;
}

struct hbuf_lane_receiver *receiver_part(struct hbuf_chan *rx)
{
	CHECK(hbl_lane_attached(rx->lane));
	return rx->lane->own;
}

int fill_pool(struct hbuf_pool *pool, size_t size, void **bufs, int room)
{
	int count;

	for (count = 0; count < room && !hbuf_alloc(pool, size, &bufs[count]); count++)
		fill_pattern(bufs[count], 64, (uintptr_t)&bufs[count] + getpid());
	return count;
}

void unfill_pool(struct hbuf_pool *pool, void **bufs, int count)
{
	for (int i = 0; i < count; i++) {
		CHECK(has_pattern(bufs[i], 64, (uintptr_t)&bufs[i] + getpid()));
		CHECK_EQ(0, hbuf_free(pool, bufs[i]));
	}
}
