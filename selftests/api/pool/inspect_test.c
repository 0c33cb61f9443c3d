// SPDX-License-Identifier: MIT
/*
 * What a report says of a pool, in both back ends.
 *
 * Again: fast
 */
#include <errno.h>

#include "kselftest_harness.h"
#include "helpers/tables.h"

#define BIG KiB(256)

BACKEND_FIXTURE(inspect);

/* Lasts until the next call. */
static const struct hbuf_report *look(struct hbuf_pool *pool)
{
	static struct hbuf_report *report;

	hbuf_report_free(report);
	CHECK_EQ(0, hbuf_pool_inspect(pool, &report));
	return report;
}

/* Takes back the caches first, so that the figures do not depend on what they hold. */
static const struct hbuf_report *look_uncached(struct hbuf_pool *pool)
{
	CHECK(hbuf_pool_largest(pool) >= 0);
	return look(pool);
}

static void send_big(struct hbuf_pool *pool, struct hbuf_chan *tx, int count)
{
	while (count--)
		CHECK_EQ(0, hbuf_send(tx, alloc_buf(pool, BIG), 1, 0, HBUF_NOWAIT));
}

TEST_F(inspect, a_new_pool)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(4), .segment_size = MiB(2), .quota = MiB(1));
	const struct hbuf_report *report = look(pool);
	struct hbuf_pool_params params;

	hbuf_pool_get_params(pool, &params);
	EXPECT_EQ(0, memcmp(&params, &report->params, sizeof(params)));
	EXPECT_EQ(hbuf_pool_features(pool), report->features);
	EXPECT_EQ(MiB(4), report->committed);
	EXPECT_EQ(MiB(2), report->largest_free);
	EXPECT_TRUE(report->fragmentation == 0);
	EXPECT_EQ(0, report->used + report->nr_channels + report->nr_tables + report->flags);
	EXPECT_TRUE(!report->path && !report->next);
	ASSERT_EQ(1, report->nr_clients);
	EXPECT_EQ(1, report->clients[0].id);
	EXPECT_EQ(MiB(1), report->clients[0].quota);
	EXPECT_EQ(getpid(), report->clients[0].pid);
	EXPECT_EQ(geteuid(), report->clients[0].uid);
	EXPECT_STREQ("inspect_test", report->clients[0].comm);
}

TEST_F(inspect, a_buffer_is_followed_from_holder_to_holder)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(4)), *reader = dup_pool(pool, HBUF_RDONLY);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND | HBUF_STAY, NULL);
	struct hbuf_chan *rx = open_chan(reader, "c", HBUF_RECV, NULL);
	void *buf = alloc_buf(pool, BIG);
	const struct hbuf_report *report = look_uncached(pool);
	struct hbuf_msg msg;

	ASSERT_EQ(2, report->nr_clients);
	EXPECT_EQ(BIG, report->clients[0].owned);
	EXPECT_EQ(1, report->clients[0].owned_buffers);
	EXPECT_EQ(HBUF_CLIENT_RDONLY, report->clients[1].flags);

	ASSERT_EQ(0, hbuf_send(tx, buf, 1, 0, HBUF_NOWAIT));
	report = look(reader);
	EXPECT_EQ(0, report->clients[0].owned);
	EXPECT_EQ(BIG, report->clients[0].allocated);
	EXPECT_EQ(BIG, report->channels[0].queues[0].bytes);
	EXPECT_EQ(1, report->channels[0].queues[0].queued);
	EXPECT_EQ(HBUF_SEND | HBUF_STAY, report->clients[0].ends[0].flags);

	ASSERT_EQ(1, hbuf_recv(rx, &msg, HBUF_NOWAIT));
	report = look(pool);
	EXPECT_EQ(0, report->channels[0].queues[0].bytes);
	EXPECT_EQ(1, report->channels[0].queues[0].held);
	EXPECT_EQ(BIG, report->clients[1].held);
	EXPECT_EQ(1, report->clients[1].refs);
	ASSERT_EQ(1, report->clients[1].nr_ends);
	EXPECT_EQ(report->channels[0].id, report->clients[1].ends[0].channel);
	EXPECT_EQ(report->channels[0].queues[0].id, report->clients[1].ends[0].queue);
	EXPECT_EQ(1, report->clients[1].ends[0].held);

	ASSERT_EQ(0, hbuf_get(pool, msg.handle, NULL, NULL));
	ASSERT_EQ(0, hbuf_put(reader, msg.handle));
	report = look(pool);
	EXPECT_EQ(BIG, report->clients[0].held);
	EXPECT_EQ(0, report->clients[1].held);

	ASSERT_EQ(0, hbuf_take(pool, msg.handle, &buf));
	ASSERT_EQ(0, hbuf_realloc(pool, 2 * BIG, &buf));
	report = look_uncached(pool);
	EXPECT_EQ(0, report->clients[0].held);
	EXPECT_EQ(2 * BIG, report->clients[0].owned);
	EXPECT_EQ(2 * BIG, report->used);

	ASSERT_EQ(0, hbuf_free(pool, buf));
	ASSERT_EQ(0, hbuf_chan_unlink(pool, "c", NULL));
	report = look_uncached(pool);
	EXPECT_EQ(0, report->clients[0].owned + report->clients[0].allocated + report->used);
	EXPECT_EQ(0, report->clients[1].ends[0].channel);
	hbuf_chan_close(tx);
	hbuf_chan_close(rx);
	hbuf_pool_close(reader);
}

TEST_F(inspect, caches_are_counted_apart_and_left_alone)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(4));
	void *kept = alloc_buf(pool, 64);
	const struct hbuf_report *report;
	struct hbuf_pool_stats stats;

	ASSERT_EQ(0, hbuf_free(pool, alloc_buf(pool, 4096)));
	report = look(pool);
	stats = pool_stats(pool);
	EXPECT_GE(stats.cached, 4096);
	EXPECT_EQ(stats.cached, report->cached);
	EXPECT_EQ(stats.cached, report->clients[0].cached);
	EXPECT_EQ(64, report->used);
	EXPECT_EQ(1, report->buffers);
	EXPECT_EQ(64, report->clients[0].owned);
	EXPECT_EQ(64, report->clients[0].allocated);
	ASSERT_EQ(0, hbuf_free(pool, kept));
}

TEST_F(inspect, fragmentation)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(16));
	const struct hbuf_report *report;
	void *bufs[8];

	for (int i = 0; i < 8; i++)
		bufs[i] = alloc_buf(pool, MiB(2));
	EXPECT_TRUE(look_uncached(pool)->fragmentation == 0);
	for (int i = 0; i < 8; i += 2)
		ASSERT_EQ(0, hbuf_free(pool, bufs[i]));
	report = look_uncached(pool);
	EXPECT_EQ(MiB(2), report->largest_free);
	EXPECT_EQ(MiB(16), report->high_water);
	EXPECT_TRUE(report->fragmentation == 0.75);
	for (int i = 1; i < 8; i += 2)
		ASSERT_EQ(0, hbuf_free(pool, bufs[i]));
}

TEST_F(inspect, each_kind_of_queue)
{
	const struct hbuf_chan_params params = { .depth = 8, .history = 1 };
	const struct hbuf_queue_params shallow = { .depth = 2 };
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(4)), *worker = dup_pool(pool, 0);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, &params), *own, *named;
	const struct hbuf_chan_report *channel;
	const struct hbuf_queue_report *queues;
	struct hbuf_msg msg;

	ASSERT_EQ(0, hbuf_subscribe(&own, pool, "c", NULL, 0, &shallow));
	ASSERT_EQ(0, hbuf_subscribe(&named, worker, "c", "q", 0, NULL));
	send_big(pool, tx, 5);
	ASSERT_EQ(1, hbuf_recv(named, &msg, HBUF_NOWAIT));
	hbuf_chan_close(named);
	hbuf_pool_close(worker);

	channel = look(pool)->channels;
	queues = channel->queues;
	EXPECT_STREQ("c", channel->name);
	EXPECT_TRUE(channel->sent == 5 && channel->senders == 1 && channel->receivers == 1);
	EXPECT_TRUE(channel->params.depth == 8 && channel->params.history == 1);
	ASSERT_EQ(4, channel->nr_queues);
	EXPECT_TRUE(queues[0].kind == HBUF_QUEUE_SHARED && queues[0].flags == HBUF_QUEUE_BLOCK);
	EXPECT_TRUE(queues[0].queued == 5 && queues[0].depth == 8 && queues[0].bytes == 5 * BIG);
	EXPECT_TRUE(queues[1].kind == HBUF_QUEUE_HISTORY && queues[1].bytes == BIG);
	EXPECT_TRUE(queues[2].kind == HBUF_QUEUE_UNNAMED && !queues[2].flags);
	EXPECT_TRUE(queues[2].queued == 2 && queues[2].dropped == 3 && queues[2].bytes == 2 * BIG);
	EXPECT_TRUE(queues[3].kind == HBUF_QUEUE_NAMED && !strcmp(queues[3].name, "q"));
	EXPECT_TRUE(queues[3].redelivered == 1 && queues[3].bytes == 5 * BIG);

	hbuf_chan_close(own);
	hbuf_chan_close(tx);
	ASSERT_EQ(0, hbuf_chan_unlink(pool, "c", NULL));
}

TEST_F(inspect, a_table_holds_what_no_client_does)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(4));
	struct hbuf_table *table = open_table(pool, "t", HBUF_TABLE_BUFFERS, 10);
	const struct hbuf_table_report *seen;

	for (size_t size = BIG; size <= 2 * BIG; size += BIG) {
		hbuf_handle handle = publish_pattern(pool, size, 0);

		ASSERT_EQ(0, hbuf_table_set(table, 3, handle, HBUF_INSERT_PERSIST, NULL));
		ASSERT_EQ(0, hbuf_put(pool, handle));
		seen = look(pool)->tables;
		EXPECT_EQ(size, seen->bytes);
	}
	EXPECT_STREQ("t", seen->name);
	EXPECT_TRUE(seen->flags == HBUF_TABLE_BUFFERS && seen->entries == 1);
	EXPECT_EQ(10, seen->max_entries);
	ASSERT_EQ(0, hbuf_table_remove_at(table, 3, NULL));
	EXPECT_EQ(0, look(pool)->tables->bytes);
	hbuf_table_close(table);
}

static int alloc_all(void *pool)
{
	void *buf;

	return hbuf_alloc_wait(pool, MiB(2), &buf, HBUF_FOREVER) ?: hbuf_free(pool, buf);
}

TEST_F(inspect, a_starved_pool_says_so)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(2));
	void *buf = alloc_buf(pool, MiB(2));
	struct job job;

	job_start_blocked(&job, alloc_all, pool);
	EXPECT_EQ(HBUF_REPORT_STARVED, look(pool)->flags);
	ASSERT_EQ(0, hbuf_free(pool, buf));
	ASSERT_EQ(0, job_finish(&job));
	EXPECT_EQ(0, look(pool)->flags);
}

/* The core drops its lock many times for this, and the library's first guess is too small. */
TEST_F(inspect, a_large_report_has_everything_once)
{
	enum {
		CHANNELS = 300,
		QUEUES = 256
	};
	const struct hbuf_chan_params wide = { .max_queues = QUEUES, .history = 1 };
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(2));
	struct hbuf_chan *ends[CHANNELS + QUEUES];
	const struct hbuf_report *report;
	char name[16];

	for (int i = 0; i < CHANNELS; i++) {
		sprintf(name, "%d", i);
		ends[i] = open_chan(pool, name, HBUF_SEND, &wide);
	}
	for (int i = 0; i < QUEUES; i++)
		ASSERT_EQ(0, hbuf_subscribe(&ends[CHANNELS + i], pool, "150", NULL, 0, NULL));

	report = look(pool);
	ASSERT_EQ(CHANNELS, report->nr_channels);
	ASSERT_EQ(CHANNELS + QUEUES, report->clients[0].nr_ends);
	for (int i = 0; i < CHANNELS; i++) {
		ASSERT_EQ(i, atoi(report->channels[i].name));
		ASSERT_EQ(i == 150 ? QUEUES + 2 : 2, report->channels[i].nr_queues);
		ASSERT_EQ(report->channels[i].id, report->clients[0].ends[i].channel);
	}
	for (int i = 0; i < CHANNELS + QUEUES; i++)
		hbuf_chan_close(ends[i]);
}

TEST_HARNESS_MAIN
