// SPDX-License-Identifier: MIT
/* What one client's calls cost the core, in instructions, whatever the others hold. */
#include "alloc/cache.h"
#include "kselftest_harness.h"
#include "helpers/fanout.h"
#include "helpers/steps.h"

static struct hbuf_pool *new_pool(size_t size)
{
	return open_pool(HBUF_CREATE | HBUF_EMBEDDED, &(struct hbuf_pool_params){ .size = size });
}

/* The clients that hold the messages take turns. */
static void get_and_put(int messages, int clients)
{
	struct hbuf_pool *pool = new_pool(MiB(1)), *holders[clients];
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL), *rx[clients];
	struct hbuf_msg msg = { .data = alloc_buf(pool, 64), .len = 64, .flags = HBUF_MSG_KEEP };
	struct hbuf_pool *other;
	size_t len;

	for (int i = 0; i < clients; i++) {
		holders[i] = dup_pool(pool, 0);
		rx[i] = open_chan(holders[i], "c", HBUF_RECV, NULL);
	}
	for (int i = 0; i < messages; i++) {
		CHECK_EQ(1, hbuf_send_msgs(tx, &msg, 1, HBUF_NOWAIT));
		CHECK_EQ(1, try_recv(rx[i % clients]));
	}
	other = dup_pool(pool, 0);
	steps_begin();
	CHECK_EQ(0, hbuf_get(other, msg.handle, &msg.data, &len));
	CHECK_EQ(0, hbuf_put(other, msg.handle));
	steps_end();
}

TEST(get_and_put_beside_many_references)
{
	long few;

	NEED_SINGLE_STEPS();
	few = COUNT_STEPS(get_and_put(10, 1));
	EXPECT_LE(COUNT_STEPS(get_and_put(10000, 1)), 2 * few);
	EXPECT_LE(COUNT_STEPS(get_and_put(10000, 500)), 2 * few);
}

/* Only history keeps the messages, which all keep one tree of @leaves buffers. */
static void replay_carriers(int messages, int leaves)
{
	struct hbuf_pool *pool = new_pool(MiB(1));
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, BROADCAST(.history = messages));
	void *root = alloc_buf(pool, 64);
	hbuf_handle tree;

	while (leaves--) {
		hbuf_handle leaf = publish_pattern(pool, 64, 1);

		CHECK(hbuf_attach(pool, root, leaf, 0) >= 0 && !hbuf_put(pool, leaf));
	}
	CHECK_EQ(0, hbuf_publish(pool, root, 64, &tree));
	for (int i = 0; i < messages; i++) {
		void *carrier = alloc_buf(pool, 64);

		CHECK_EQ(0, hbuf_attach(pool, carrier, tree, 0));
		CHECK_EQ(0, hbuf_send(tx, carrier, 64, 0, HBUF_NOWAIT));
	}
	CHECK_EQ(0, hbuf_put(pool, tree));
	steps_begin();
	subscribe(pool, "c", NULL, 0, QUEUE(.replay = messages));
	steps_end();
}

TEST(a_replay_of_messages_that_share_their_attachments)
{
	long few;

	NEED_SINGLE_STEPS();
	few = COUNT_STEPS(replay_carriers(20, 1));
	EXPECT_LE(COUNT_STEPS(replay_carriers(20, 20)), 2 * few);
}

static void stat_or_refuse(struct hbuf_pool *pool, bool stat)
{
	void *buf;

	if (stat)
		pool_stats(pool);
	else
		CHECK_EQ(-ENOSPC, hbuf_alloc(pool, MiB(8), &buf));
}

/* An idle client's cache is as good as an idle thread's. */
static void beside_idle_caches(int idle, bool stat)
{
	struct hbuf_pool *pool = new_pool(MiB(8));

	alloc_buf(pool, 64);
	while (idle--) {
		struct hbuf_pool *client = dup_pool(pool, 0);

		CHECK_EQ(0, hbuf_free(client, alloc_buf(client, 64)));
	}
	for (int i = 0; i < 8; i++)
		stat_or_refuse(pool, stat);
	steps_begin();
	stat_or_refuse(pool, stat);
	steps_end();
}

TEST(statistics_and_refusals_beside_many_idle_threads)
{
	NEED_SINGLE_STEPS();
	for (int stat = 0; stat < 2; stat++)
		EXPECT_LE(COUNT_STEPS(beside_idle_caches(30, stat)),
			  COUNT_STEPS(beside_idle_caches(1, stat)) * 2);
}

static bool is_revoked(struct hbuf_pool *pool)
{
	return __atomic_load_n(&hbl_cache_peek(pool, 0)->map->revoked, __ATOMIC_RELAXED);
}

/* Revoking another client's cache is what interrupts the CPUs. */
TEST(back_pressure_leaves_caches_alone_that_could_not_help)
{
	struct hbuf_pool *pool = new_pool(MiB(8)), *other = dup_pool(pool, 0);
	struct hbuf_alloc_params notify = { .flags = HBUF_ALLOC_NOTIFY };
	hbuf_handle frames[] = { publish_pattern(pool, MiB(3), 0),
				 publish_pattern(pool, MiB(3), 0) };
	void *buf;

	ASSERT_EQ(0, hbuf_free(other, alloc_buf(other, 64)));
	EXPECT_EQ(-ENOSPC, hbuf_alloc(pool, MiB(3), &buf));
	EXPECT_EQ(-ETIMEDOUT, hbuf_alloc_wait(pool, MiB(3), &buf, hbuf_after_ms(1)));
	EXPECT_EQ(-ENOSPC, hbuf_alloc_with(pool, MiB(3), &buf, &notify));
	EXPECT_FALSE(is_revoked(other));

	/* Nor does a refusal concern a cache that could hold enough, but does not. */
	ASSERT_EQ(0, hbuf_put(pool, frames[0]));
	alloc_buf(other, MiB(3));
	EXPECT_EQ(-ENOSPC, hbuf_alloc(pool, MiB(3), &buf));
	EXPECT_FALSE(is_revoked(other));
	hbuf_pool_close(other);
	hbuf_pool_close(pool);
}

/* A waiter has to hear of that buffer's free. A slow machine only makes fewer rounds. */
TEST(revocations_that_find_nothing_become_rare)
{
	struct hbuf_pool *pool = new_pool(MiB(8)), *other = dup_pool(pool, 0);
	uint64_t end = hbuf_after_ms(1000);
	int revocations = 0;
	void *buf;

	alloc_buf(other, MiB(6));
	while (hbuf_after_ms(0) < end) {
		ASSERT_EQ(0, hbuf_free(other, alloc_buf(other, 64)));
		revocations += !is_revoked(other);
		ASSERT_EQ(-ETIMEDOUT, hbuf_alloc_wait(pool, MiB(3), &buf, hbuf_after_ms(1)));
	}
	EXPECT_GE(revocations, 1);
	EXPECT_LE(revocations, 8);
	hbuf_pool_close(other);
	hbuf_pool_close(pool);
}

TEST_HARNESS_MAIN
