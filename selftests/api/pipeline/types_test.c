// SPDX-License-Identifier: MIT
/*
 * A channel's type, and the ends that expect another.
 *
 * Again: fast
 */
#include <string.h>

#include "helpers/pipeline.h"
#include "kselftest_harness.h"

#define OLD "acme.Frame/1"
#define NEW "acme.Frame/2"
#define BOTH "The channel carries '" NEW "', but this end expects '" OLD "'."

BACKEND_FIXTURE(types);

TEST_F(types, an_end_that_expects_another_is_told_both)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *reader = dup_pool(pool, HBUF_RDONLY);
	struct hbuf_chan *tx, *same, *any, *other;

	ASSERT_EQ(0, hbuf_sender_open(&tx, pool, "c", END(.type = NEW)));
	EXPECT_EQ(-EPROTOTYPE,
		  hbuf_receiver_open(&other, reader, "c", END(.type = OLD, .subscribe = true)));
	EXPECT_STREQ(BOTH, hbuf_error_detail(-EPROTOTYPE));
	EXPECT_STREQ(hbuf_strerror(-ENOSPC), hbuf_error_detail(-ENOSPC));
	EXPECT_EQ(-EPROTOTYPE, hbuf_sender_open(&other, pool, "c", END(.type = OLD)));
	EXPECT_EQ(-EPROTOTYPE, hbuf_caller_open(&other, pool, "c", END(.type = "acme.Frame/")));
	EXPECT_EQ(0, channel_stats(tx).receivers);

	ASSERT_EQ(0, hbuf_receiver_open(&same, reader, "c", END(.type = NEW, .subscribe = true)));
	ASSERT_EQ(0, hbuf_receiver_open(&any, reader, "c", NULL));
	EXPECT_EQ(0, strcmp(NEW, channel_stats(any).type));
	send_tagged(pool, tx, 64, 1);
	EXPECT_EQ(1, receive_tagged(reader, same));
	EXPECT_EQ(1, receive_tagged(reader, any));

	/* Unlinking is how a type changes. */
	ASSERT_EQ(0, hbuf_chan_unlink(pool, "c", NULL));
	ASSERT_EQ(0, hbuf_sender_open(&other, pool, "c", END(.type = OLD)));
	hbuf_chan_close(other);
	hbuf_chan_close(any);
	hbuf_chan_close(same);
	hbuf_chan_close(tx);
	hbuf_pool_close(reader);
}

static int receive_and_explain(void *rx)
{
	struct hbuf_msg msg = {};
	int ret = hbuf_recv_next(rx, &msg, 1, HBUF_FOREVER);

	CHECK_EQ(0, strcmp(BOTH, hbuf_error_detail(ret)));
	return ret;
}

TEST_F(types, a_reader_that_came_first_shuts_no_writer_out_and_reads_no_rubbish)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *reader = dup_pool(pool, HBUF_RDONLY);
	struct hbuf_chan *tx, *wrong, *right;
	struct job waiter;

	ASSERT_EQ(0, hbuf_receiver_open(&wrong, reader, "c", END(.type = OLD, .subscribe = true)));
	ASSERT_EQ(0, hbuf_receiver_open(&right, reader, "c", END(.type = NEW)));
	job_start_blocked(&waiter, receive_and_explain, wrong);
	ASSERT_EQ(0, hbuf_sender_open(&tx, pool, "c", END(.type = NEW)));
	EXPECT_EQ(-EPROTOTYPE, job_finish(&waiter));

	for (int tag = 0; tag < 3; tag++) {
		send_tagged(pool, tx, 64, tag);
		EXPECT_NE(-EAGAIN, hbuf_spin(wrong, HBUF_NOWAIT));
		EXPECT_EQ(-EPROTOTYPE, try_recv(wrong));
		EXPECT_STREQ(BOTH, hbuf_error_detail(-EPROTOTYPE));
		EXPECT_EQ(tag, receive_tagged(reader, right));
	}
	hbuf_chan_close(wrong);
	hbuf_chan_close(right);
	hbuf_chan_close(tx);
	hbuf_pool_close(reader);
}

TEST_F(types, have_the_limits_of_a_name)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_chan *tx, *rx;
	char type[65] = {};

	EXPECT_EQ(-EINVAL, hbuf_sender_open(&tx, pool, "c", END(.type = type)));
	memset(type, 'x', 64);
	EXPECT_EQ(-ENAMETOOLONG, hbuf_sender_open(&tx, pool, "c", END(.type = type)));
	ASSERT_EQ(0, hbuf_sender_open(&tx, pool, "c", END(.type = type + 1)));
	type[1] = 'y';
	EXPECT_EQ(-EPROTOTYPE, hbuf_receiver_open(&rx, pool, "c", END(.type = type + 1)));
	EXPECT_NE(NULL, strstr(hbuf_error_detail(-EPROTOTYPE), type + 1));
	hbuf_chan_close(tx);
}

TEST_HARNESS_MAIN
