// SPDX-License-Identifier: MIT
/*
 * A lender always learns when it can take its buffer back.
 *
 * Again: fast
 */
#include "kselftest_harness.h"
#include "helpers/fanout.h"

BACKEND_FIXTURE(loan);

/* Lends a buffer to @borrower, which releases it. */
static hbuf_handle lend_and_return(struct hbuf_pool *pool, struct hbuf_pool *borrower)
{
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(borrower, "c", HBUF_RECV, NULL);
	struct hbuf_msg msg = { .data = alloc_buf(pool, 64), .len = 64, .flags = HBUF_MSG_LEND };

	CHECK_EQ(1, hbuf_send_msgs(tx, &msg, 1, HBUF_NOWAIT));
	CHECK_EQ(1, hbuf_recv(rx, &msg, HBUF_NOWAIT));
	CHECK_EQ(0, hbuf_put(borrower, msg.handle));
	hbuf_chan_close(tx);
	hbuf_chan_close(rx);
	return msg.handle;
}

static int returns(struct hbuf_pool *pool, hbuf_handle handle)
{
	struct hbuf_event events[2];
	int count = hbuf_events(pool, events, 2, HBUF_NOWAIT);

	if (count == -EAGAIN)
		return 0;
	CHECK_EQ(HBUF_EVENT_RETURNED, events[0].type);
	CHECK_EQ(handle, events[0].handle);
	return count;
}

static void get(struct hbuf_pool *pool, hbuf_handle handle)
{
	size_t len;
	void *data;

	CHECK_EQ(0, hbuf_get(pool, handle, &data, &len));
}

static void take_and_free(struct hbuf_pool *pool, hbuf_handle handle)
{
	void *buf;

	CHECK_EQ(0, hbuf_take(pool, handle, &buf));
	CHECK_EQ(0, hbuf_free(pool, buf));
	CHECK_EQ(0, returns(pool, handle));
}

TEST_F(loan, an_unread_event_waits_while_the_buffer_is_held_again)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *viewer = dup_pool(pool, HBUF_RDONLY);
	hbuf_handle handle = lend_and_return(pool, viewer);

	get(viewer, handle);
	EXPECT_EQ(0, returns(pool, handle));
	ASSERT_EQ(0, hbuf_put(viewer, handle));
	EXPECT_EQ(1, returns(pool, handle));
	take_and_free(pool, handle);
	hbuf_pool_close(viewer);
}

TEST_F(loan, a_take_that_fails_is_followed_by_another_event)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *viewer = dup_pool(pool, HBUF_RDONLY);
	struct hbuf_pool *holders[] = { viewer, pool, viewer };
	hbuf_handle handle = lend_and_return(pool, viewer);
	void *buf;

	for (size_t i = 0; i < ARRAY_SIZE(holders); i++) {
		ASSERT_EQ(1, returns(pool, handle));
		get(holders[i], handle);
		ASSERT_EQ(-EBUSY, hbuf_take(pool, handle, &buf));
		EXPECT_EQ(0, returns(pool, handle));
		ASSERT_EQ(0, hbuf_put(holders[i], handle));
	}
	EXPECT_EQ(1, returns(pool, handle));
	take_and_free(pool, handle);
	hbuf_pool_close(viewer);
}

TEST_F(loan, a_lender_that_does_not_take_gets_one_event)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *viewer = dup_pool(pool, HBUF_RDONLY);
	hbuf_handle handle = lend_and_return(pool, viewer);

	ASSERT_EQ(1, returns(pool, handle));
	get(viewer, handle);
	ASSERT_EQ(0, hbuf_put(viewer, handle));
	EXPECT_EQ(0, returns(pool, handle));
	take_and_free(pool, handle);
	hbuf_pool_close(viewer);
}

TEST_HARNESS_MAIN
