// SPDX-License-Identifier: MIT
/* What an inspection shows of who waits for what, and of rates and ages. */
#include "service_fixture.h"

BACKEND_FIXTURE(stuck);

static struct hbuf_report *inspect(struct hbuf_pool *pool)
{
	static struct hbuf_report *last;

	hbuf_report_free(last);
	CHECK_EQ(0, hbuf_pool_inspect(pool, &last));
	return last;
}

static int allocate_forever(void *pool)
{
	void *buf;

	return hbuf_alloc_wait(pool, KiB(768), &buf, HBUF_FOREVER) ?: hbuf_free(pool, buf);
}

static void wait_for_memory(struct hbuf_pool *pool)
{
	struct hbuf_alloc_params notify = { .flags = HBUF_ALLOC_NOTIFY };
	void *hog = alloc_buf(pool, KiB(512)), *buf;
	struct job job;

	CHECK(hbuf_alloc(pool, KiB(640), &buf));
	CHECK_EQ(0, inspect(pool)->clients[0].wanted);
	CHECK(hbuf_alloc_with(pool, KiB(640), &buf, &notify));
	CHECK_EQ(KiB(640), inspect(pool)->clients[0].wanted);
	job_start_blocked(&job, allocate_forever, pool);
	CHECK_EQ(KiB(768), inspect(pool)->clients[0].wanted);
	CHECK_EQ(0, hbuf_free(pool, hog));
	CHECK_EQ(0, job_finish(&job));
	CHECK_EQ(0, inspect(pool)->clients[0].wanted);
}

TEST_F(stuck, a_client_shows_the_bytes_that_it_waits_for)
{
	wait_for_memory(OPEN_POOL(.size = MiB(1)));
}

TEST_F(stuck, likewise_of_its_quota)
{
	wait_for_memory(OPEN_POOL(.size = MiB(4), .quota = MiB(1)));
}

TEST_F(stuck, a_full_queue_shows_its_waiter_its_age_and_what_it_keeps)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct end_call call = { .pool = pool };
	struct hbuf_chan_report *channel;
	uint64_t start = hbuf_after_ms(0);
	struct hbuf_chan *rx;
	struct job sender;

	ASSERT_EQ(0, hbuf_sender_open(&call.chan, pool, "c",
				      END(.type = "t/1", .channel = CHAN(.depth = 1))));
	rx = open_chan(pool, "c", HBUF_RECV, NULL);
	ASSERT_EQ(0, hbuf_send(call.chan, carrier_of(pool, publish_pattern(pool, LEN, 0), 0), 64, 0,
			       HBUF_NOWAIT));
	EXPECT_EQ(0, inspect(pool)->clients[0].ends[0].waiting);
	job_start_blocked(&sender, send_forever, &call);
	EXPECT_EQ(1, inspect(pool)->clients[0].ends[0].waiting);
	EXPECT_EQ(0, inspect(pool)->clients[0].ends[1].waiting);

	AWAIT(inspect(pool)->channels[0].queues[0].oldest_ms >= 30);
	channel = inspect(pool)->channels;
	/* The kernel's clock for this is up to 10 ms behind. */
	EXPECT_LE(channel->queues[0].oldest_ms, (hbuf_after_ms(20) - start) / 1000000);
	EXPECT_EQ(64 + LEN, channel->queues[0].bytes);
	EXPECT_STREQ("t/1", channel->type);
	EXPECT_TRUE(channel->rate <= 1000.0 / 30);
	EXPECT_TRUE(channel->rate >= 1e9 / (double)(hbuf_after_ms(20) - start) ||
		    channel->queues[0].oldest_ms > 2000);

	receive_tagged(pool, rx);
	EXPECT_EQ(0, job_finish(&sender));
	hbuf_chan_close(rx);
	hbuf_chan_close(call.chan);
	EXPECT_EQ(0, hbuf_chan_unlink(pool, "c", NULL));
}

TEST_F(stuck, callers_are_shown_and_leave_no_channel_behind)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct party caller = open_caller(pool, true);
	struct hbuf_report *report;

	start(caller, 1);
	report = inspect(pool);
	EXPECT_EQ(HBUF_CALL | HBUF_STAY, report->clients[1].ends[0].flags);
	EXPECT_EQ(1, report->clients[1].ends[0].calls);
	EXPECT_EQ(1, report->channels[0].callers);
	EXPECT_EQ(0, report->channels[0].senders);
	EXPECT_EQ(NULL, report->channels[0].type);
	leave(caller);
	EXPECT_EQ(0, inspect(pool)->nr_channels);
}

TEST_HARNESS_MAIN
