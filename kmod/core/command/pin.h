/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Pins, by which dma-bufs and drivers keep a buffer's memory. */
#ifndef HBK_PIN_H
#define HBK_PIN_H

#include "core/buffer/client.h"

/**
 * struct hbk_pin_origin - who made a pin, for inspection; the pin itself moves about
 * @link: in the pool's pins
 * @client: has a kref from this
 * @buf: the pin's
 */
struct hbk_pin_origin {
	struct list_head link;
	struct hbk_client *client;
	struct hbk_buf *buf;
};

/**
 * struct hbk_pin - keeps a buffer's memory from being reused, or freed with its pool
 * @pool: has a kref from the client in @origin
 * @origin: who made it
 * @buf: the buffer, in whatever state it has come to
 * @offset: where it starts in the pool
 * @size: its usable size when it was pinned; it may be extended later
 * @read_only: it counts against the pool's reader_quota
 * @len: the length that it was published with
 */
struct hbk_pin {
	struct hbk_pool *pool;
	struct hbk_pin_origin *origin;
	struct hbk_buf *buf;
	u64 offset;
	u32 size;
	bool read_only;
	u32 len;
};

/* All take the pool's lock themselves. */
int hbk_pin_uncounted(struct hbk_pin *pin, struct hbk_client *client, u64 handle, bool write);
int hbk_pin_count(struct hbk_pin *pin, struct hbk_client *client);
int hbk_pin(struct hbk_pin *pin, struct hbk_client *client, u64 handle, bool write);
void hbk_unpin(struct hbk_pin *pin);

#endif
