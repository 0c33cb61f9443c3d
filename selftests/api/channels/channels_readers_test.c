// SPDX-License-Identifier: MIT
/*
 * What a read-only client's named queue cannot do to others.
 *
 * Again: fast
 */
#include "kselftest_harness.h"
#include "helpers/backends.h"

BACKEND_FIXTURE(readers);

TEST_F(readers, a_queue_left_behind_does_not_hide_that_receivers_have_gone)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *reader = dup_pool(pool, HBUF_RDONLY);
	struct hbuf_chan *rx, *tx = open_chan(pool, "frames", HBUF_SEND, NULL);
	void *buf = alloc_buf(pool, 1);

	ASSERT_EQ(0, hbuf_subscribe(&rx, reader, "frames", "left", 0, NULL));
	hbuf_chan_close(rx);
	hbuf_pool_close(reader);
	EXPECT_EQ(-EPIPE, hbuf_send(tx, buf, 1, 0, HBUF_NOWAIT));
	EXPECT_EQ(0, hbuf_free(pool, buf));
	hbuf_chan_close(tx);
}

TEST_F(readers, a_queue_made_first_does_not_make_a_writer_lose_messages)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *reader = dup_pool(pool, HBUF_RDONLY);
	struct hbuf_queue_params lossless = { .flags = HBUF_QUEUE_BLOCK };
	struct hbuf_chan *early, *recorder;

	ASSERT_EQ(0, hbuf_subscribe(&early, reader, "frames", "recorder", 0, &lossless));
	EXPECT_EQ(-EEXIST, hbuf_subscribe(&recorder, pool, "frames", "recorder", 0, &lossless));
	hbuf_chan_close(early);
	hbuf_pool_close(reader);
}

TEST_HARNESS_MAIN
