// SPDX-License-Identifier: MIT
/*
 * What subscribers are refused: depth, blocking, held messages and quota.
 *
 * Again: fast
 */
#include "fanout_fixture.h"

BACKEND_FIXTURE(fanout);

TEST_F(fanout, creator_caps_depth_and_who_may_block)
{
	static const struct {
		uint32_t flags;
		int writer, reader;
	} cases[] = {
		{ 0, 0, -EDQUOT },
		{ HBUF_CHAN_READERS_BLOCK, 0, 0 },
		{ HBUF_CHAN_DROP, -EDQUOT, -EDQUOT },
		{ HBUF_CHAN_DROP | HBUF_CHAN_READERS_BLOCK, -EDQUOT, -EDQUOT },
	};
	const struct hbuf_queue_params block = { .flags = HBUF_QUEUE_BLOCK };
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *peer = dup_pool(pool, HBUF_RDONLY);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND,
						 CHAN(.flags = cases[i].flags, .depth = 2));

		/* The shared queue blocks, unless every queue drops. */
		send_range(pool, tx, 1, 2);
		EXPECT_EQ(cases[i].writer ? 0 : -EAGAIN, try_send(pool, tx, HBUF_NOWAIT));
		EXPECT_EQ(0, try_subscribe(peer, NULL, QUEUE(.depth = 2)));
		EXPECT_EQ(-EDQUOT, try_subscribe(pool, NULL, QUEUE(.depth = 3)));
		EXPECT_EQ(cases[i].reader, try_subscribe(peer, NULL, &block));
		EXPECT_EQ(cases[i].writer, try_subscribe(pool, "q", &block));
		/* Nor may a reader get round that by joining a writer's queue. */
		if (!cases[i].writer)
			EXPECT_EQ(cases[i].reader, try_subscribe(peer, "q", NULL));
		hbuf_chan_close(tx);
		ASSERT_EQ(0, hbuf_chan_unlink(pool, "c", NULL));
	}
	hbuf_pool_close(peer);
}

TEST_F(fanout, last_quarter_of_the_queues_is_for_writers)
{
	START(BROADCAST(.max_queues = 4));
	struct hbuf_chan *rx = SUBSCRIBE(peer, NULL);

	EXPECT_EQ(0, try_subscribe(peer, "a", NULL) ?: try_subscribe(peer, "b", NULL));
	EXPECT_EQ(-EDQUOT, try_subscribe(peer, NULL, NULL));
	EXPECT_EQ(0, try_subscribe(pool, "c", NULL));
	EXPECT_EQ(-EDQUOT, try_subscribe(pool, "d", NULL));
	EXPECT_EQ(0, try_subscribe(peer, "a", NULL));
	ASSERT_EQ(0, hbuf_chan_unlink(pool, "c", "a"));
	EXPECT_EQ(0, try_subscribe(pool, "d", NULL));
	FINISH(rx);
}

TEST_F(fanout, max_held_counts_for_each_client_and_queue)
{
	START(BROADCAST(.max_held = 2));
	struct hbuf_chan *rx = SUBSCRIBE(peer, "q"), *twin = SUBSCRIBE(peer, "q");
	struct hbuf_chan *writer = SUBSCRIBE(pool, "q"), *own = SUBSCRIBE(peer, NULL);
	struct hbuf_msg msgs[4];

	send_range(pool, tx, 1, 5);
	ASSERT_EQ(2, hbuf_recv_msgs(rx, msgs, 4, HBUF_NOWAIT));
	EXPECT_EQ(-EDQUOT, hbuf_recv(rx, &msgs[2], HBUF_FOREVER));
	EXPECT_EQ(-EDQUOT, try_recv(twin));
	EXPECT_EQ(3, receive_tagged(pool, writer));
	ASSERT_EQ(2, hbuf_recv_next(rx, msgs, 2, HBUF_NOWAIT));
	EXPECT_EQ(4, msgs[0].seq);
	hold(own, 1);
	FINISH(rx, twin, writer, own);
}

TEST_F(fanout, reader_quota_binds_all_readers_together_and_no_writer)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1), .reader_quota = 3 * LEN);
	struct hbuf_pool *peer = dup_pool(pool, HBUF_RDONLY), *hog = dup_pool(pool, HBUF_RDONLY);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, BROADCAST());
	struct hbuf_chan *rx = SUBSCRIBE(peer, NULL), *greedy = SUBSCRIBE(hog, NULL);
	struct hbuf_chan *writer = SUBSCRIBE(pool, NULL);
	struct hbuf_msg msgs[5];

	send_range(pool, tx, 1, 5);
	ASSERT_EQ(3, hbuf_recv_msgs(greedy, msgs, 5, HBUF_NOWAIT));
	EXPECT_EQ(-EDQUOT, try_recv(rx));
	EXPECT_EQ(-EDQUOT, hbuf_get(peer, msgs[0].handle, NULL, NULL));
	drain(pool, writer, 1, 5);
	hbuf_pool_close(hog);
	drain(peer, rx, 1, 5);
	FINISH(rx, greedy, writer);
}

TEST_F(fanout, creator_cuts_down_subscribers_that_came_first)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *peer = dup_pool(pool, HBUF_RDONLY);
	struct hbuf_chan *greedy = BLOCKING(peer, "q", .depth = 1000);
	struct hbuf_chan *writer = BLOCKING(pool, NULL, .depth = 1000);
	struct hbuf_chan *shared = open_chan(peer, "c", HBUF_RECV, NULL);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, BROADCAST(.depth = 2));

	EXPECT_EQ(-EIDRM, try_recv(shared));
	send_range(pool, tx, 1, 2);
	EXPECT_EQ(-EAGAIN, try_send(pool, tx, HBUF_NOWAIT));
	drain(pool, writer, 1, 2);
	send_range(pool, tx, 3, 4);
	drain(peer, greedy, 3, 4);

	/* A restart asks for what it asked for before. */
	EXPECT_EQ(0, try_subscribe(peer, "q", QUEUE(.flags = HBUF_QUEUE_BLOCK, .depth = 1000)));
	FINISH(greedy, writer, shared);
}

TEST_F(fanout, late_parameters_drop_what_no_longer_fits)
{
	START(NULL);
	struct hbuf_chan *rx = SUBSCRIBE(peer, NULL), *creator;

	send_range(pool, tx, 1, 5);
	EXPECT_EQ(-EEXIST, hbuf_chan_open(&creator, pool, "c", HBUF_SEND, BROADCAST()));
	creator = open_chan(pool, "c", HBUF_SEND, CHAN(.flags = HBUF_CHAN_DROP, .depth = 2));
	EXPECT_EQ(2, pool_stats(pool).buffers);
	EXPECT_EQ(3, channel_stats(rx).dropped);
	drain(peer, rx, 4, 5);
	FINISH(rx, creator);
}

static int try_create(struct hbuf_pool *pool, unsigned int flags, struct hbuf_chan_params *params)
{
	return hbuf_chan_open(&(struct hbuf_chan *){ NULL }, pool, "new", flags, params);
}

TEST_F(fanout, bad_requests_are_refused)
{
	START(BROADCAST());
	struct hbuf_chan *rx = SUBSCRIBE(peer, "q", .depth = 2), *none;
	char name[65] = {};

	memset(name, 'x', 64);
	EXPECT_EQ(-ENAMETOOLONG, try_subscribe(pool, name, NULL));
	EXPECT_EQ(-ENAMETOOLONG, hbuf_chan_unlink(pool, "c", name));
	EXPECT_EQ(-EINVAL, try_subscribe(pool, "", NULL));
	EXPECT_EQ(-EINVAL, hbuf_chan_unlink(pool, "c", ""));
	EXPECT_EQ(-EINVAL, hbuf_subscribe(&none, pool, "c", NULL, HBUF_SEND, NULL));
	EXPECT_EQ(-EINVAL, try_subscribe(pool, NULL, QUEUE(.flags = 2)));
	EXPECT_EQ(-EINVAL, try_subscribe(pool, NULL, QUEUE(.retries = 1)));
	EXPECT_EQ(-EINVAL, try_subscribe(pool, NULL, QUEUE(.reserved[5] = 1)));
	EXPECT_EQ(-EMLINK, try_subscribe(pool, "r", QUEUE(.depth = (1 << 20) + 1)));
	EXPECT_EQ(-EMLINK, try_subscribe(pool, "r", QUEUE(.retries = 65536)));
	EXPECT_EQ(-EMLINK, try_subscribe(pool, "r", QUEUE(.replay = 4097)));
	EXPECT_EQ(-ENOENT, hbuf_chan_unlink(pool, "c", "r"));
	EXPECT_EQ(-EEXIST, try_subscribe(pool, "q", QUEUE(.depth = 3)));
	EXPECT_EQ(-EEXIST, try_subscribe(pool, "q", QUEUE(.depth = 2, .retries = 1)));
	EXPECT_EQ(-EEXIST, hbuf_chan_open(&none, pool, "c", HBUF_RECV, NULL));

	EXPECT_EQ(-EINVAL, try_create(pool, HBUF_RECV, BROADCAST()));
	EXPECT_EQ(-EINVAL, try_create(pool, HBUF_SEND | HBUF_CRASHES, NULL));
	EXPECT_EQ(-EMLINK, try_create(pool, HBUF_SEND, CHAN(.max_queues = 257)));
	EXPECT_EQ(-EMLINK, try_create(pool, HBUF_SEND, CHAN(.history = 4097)));
	EXPECT_EQ(-EROFS, try_create(peer, HBUF_RECV, CHAN(.history = 1)));
	EXPECT_EQ(-EROFS, try_create(peer, HBUF_RECV, CHAN(.max_queues = 17)));
	EXPECT_EQ(-EROFS, try_create(peer, HBUF_RECV, CHAN(.flags = HBUF_CHAN_READERS_BLOCK)));
	EXPECT_EQ(-ENOENT, hbuf_chan_unlink(pool, "new", NULL));
	FINISH(rx);
}

TEST_HARNESS_MAIN
