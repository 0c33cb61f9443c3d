// SPDX-License-Identifier: MIT
/* The collector: puts the chunks back in order and combines their CRCs. */
#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#include "demo.h"

#define PROGRESS_MS 2000

static void show_progress(uint64_t bytes, uint64_t expected_bytes)
{
	static uint64_t due;

	if (hbuf_after_ms(0) < due)
		return;
	if (due && bytes <= expected_bytes)
		say("%" PRIu64 " of %" PRIu64 " MiB", bytes >> 20, expected_bytes >> 20);
	else if (due)
		say("%" PRIu64 " MiB", bytes >> 20);
	due = hbuf_after_ms(PROGRESS_MS);
}

static void send_total(struct hbuf_pool *pool, const struct total *total)
{
	struct hbuf_chan *chan;
	void *buf;

	check(hbuf_sender_open(&chan, pool, "total", NULL), "open the total channel");
	check(hbuf_alloc_wait(pool, sizeof(*total), &buf, HBUF_FOREVER), "allocate the total");
	memcpy(buf, total, sizeof(*total));
	check(hbuf_send(chan, buf, sizeof(*total), 0, HBUF_FOREVER), "send the total");
	hbuf_chan_close(chan);
}

void run_collector(const char *key, uint64_t expected_bytes)
{
	/* A chunk that comes early keeps its buffer, so no more can than the pool holds. */
	struct hbuf_msg waiting[POOL_CHUNKS] = {}, chunk;
	struct hbuf_chan *results;
	struct total total = {};
	struct hbuf_pool *pool;
	uint32_t next = 0;

	check(hbuf_pool_open(&pool, key, 0, NULL), "open the pool");
	check(hbuf_receiver_open(&results, pool, "results",
				 &(struct hbuf_end_params){ .channel = &results_params }),
	      "open the results channel");

	while (check(hbuf_recv(results, &chunk, HBUF_FOREVER), "receive a result")) {
		waiting[TAG_NUMBER(chunk.tag) % POOL_CHUNKS] = chunk;

		while (waiting[next % POOL_CHUNKS].handle) {
			struct hbuf_msg *ready = &waiting[next++ % POOL_CHUNKS];

			total.crc = crc32_combine(total.crc, TAG_CRC(ready->tag), ready->len);
			total.bytes += ready->len;
			check(hbuf_put(pool, ready->handle), "release a chunk");
			ready->handle = 0;
		}
		show_progress(total.bytes, expected_bytes);
	}
	send_total(pool, &total);

	hbuf_chan_close(results);
	hbuf_pool_close(pool);
}
