// SPDX-License-Identifier: MIT
#include "pipeline.h"

void *carrier_of(struct hbuf_pool *pool, hbuf_handle handle, uint64_t seed)
{
	void *buf = alloc_buf(pool, 64);

	fill_pattern(buf, 64, seed);
	CHECK_EQ(0, hbuf_attach(pool, buf, handle, 0));
	CHECK_EQ(0, hbuf_put(pool, handle));
	return buf;
}

hbuf_handle publish_carrier(struct hbuf_pool *pool, hbuf_handle handle)
{
	hbuf_handle carrier;

	CHECK_EQ(0, hbuf_publish(pool, carrier_of(pool, handle, 0), 64, &carrier));
	return carrier;
}

struct hbuf_buffer_info only_attachment(struct hbuf_pool *pool, hbuf_handle handle)
{
	struct hbuf_buffer_info info;

	CHECK_EQ(1, hbuf_attachments(pool, handle, &info, 1));
	return info;
}

bool is_stale(struct hbuf_pool *pool, hbuf_handle handle)
{
	return hbuf_lookup(pool, handle, NULL, NULL) == -ESTALE;
}

hbuf_handle returned_handle(struct hbuf_pool *pool)
{
	struct hbuf_event events[2];
	int count = hbuf_events(pool, events, 2, HBUF_NOWAIT);

	if (count == -EAGAIN)
		return 0;
	CHECK_EQ(1, count);
	CHECK_EQ(HBUF_EVENT_RETURNED, events[0].type);
	return events[0].handle;
}

struct hbuf_msg tagged_msg(struct hbuf_pool *pool, size_t len, uint64_t tag)
{
	struct hbuf_msg msg = { .data = alloc_buf(pool, len), .len = len, .tag = tag };

	fill_pattern(msg.data, len, tag);
	return msg;
}

struct hbuf_msg receive_msg(struct hbuf_chan *rx)
{
	struct hbuf_msg msg;

	CHECK_EQ(1, hbuf_recv(rx, &msg, hbuf_after_ms(PATIENCE_MS)));
	return msg;
}
