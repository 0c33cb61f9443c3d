// SPDX-License-Identifier: MIT
/* A worker: computes the CRC of each chunk that it gets, where the chunk lies. */
#include <signal.h>
#include <zlib.h>

#include "demo.h"

/* Stopping tells main that we hold a chunk. It answers with SIGKILL. */
static void await_death(const struct hbuf_msg *chunk)
{
	say("holding chunk %u", TAG_NUMBER(chunk->tag));
	for (;;)
		raise(SIGSTOP);
}

void run_worker(const char *key, bool victim)
{
	struct hbuf_chan *chunks, *results;
	struct hbuf_pool *pool;
	struct hbuf_msg chunk;
	unsigned int done = 0;

	check(hbuf_pool_open(&pool, key, 0, NULL), "open the pool");
	check(hbuf_receiver_open(&chunks, pool, "chunks",
				 &(struct hbuf_end_params){ .channel = &chunks_params }),
	      "open the chunks channel");
	check(hbuf_sender_open(&results, pool, "results",
			       &(struct hbuf_end_params){ .channel = &results_params }),
	      "open the results channel");

	while (check(hbuf_recv(chunks, &chunk, HBUF_FOREVER), "receive a chunk")) {
		if (victim)
			await_death(&chunk);
		if (chunk.redeliveries)
			say("took over chunk %u from a dead worker", TAG_NUMBER(chunk.tag));

		/*
		 * Sending on the very message that we received releases it and reports
		 * its CRC in one step. Whenever we die, the chunk is counted exactly once.
		 */
		chunk.tag = TAG(TAG_NUMBER(chunk.tag), crc32(0, chunk.data, chunk.len));
		check(hbuf_send_msgs(results, &chunk, 1, HBUF_FOREVER), "send a result");
		done++;
	}
	say("finished %u chunk%s", done, done == 1 ? "" : "s");

	hbuf_chan_close(results);
	hbuf_chan_close(chunks);
	hbuf_pool_close(pool);
}
