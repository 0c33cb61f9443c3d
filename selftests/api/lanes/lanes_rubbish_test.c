// SPDX-License-Identifier: MIT
/* One party writes rubbish to its pages. The others keep what they hold, and nothing leaks. */
#include <errno.h>

#include "lane_fixture.h"

#define ROUNDS shortened(40)
#define SIZE KiB(16)
#define POOL_BUFFERS 64
#define HELD 5

BACKEND_FIXTURE(rubbish);

/* Small numbers pass for positions and slots, and so get furthest. */
static void scribble(uint32_t *words, size_t count, uint64_t *state)
{
	uint64_t limit = (uint64_t[]){ 1, 8, 32, HBUF_LANE_SLOTS,
				       1ULL << 32 }[random_below(state, 5)];
	uint64_t sparseness = random_below(state, 4);

	for (size_t i = 0; i < count; i += 1 + random_below(state, 1 + sparseness))
		words[i] = random_below(state, limit);
}

#define SCRIBBLE(part, state) \
	scribble((uint32_t *)(part), sizeof(*(part)) / sizeof(uint32_t), state)

/* Has every free buffer written on, by a client that has no part in the lane. */
static void reuse_all(struct hbuf_pool *pool)
{
	struct hbuf_pool *other = dup_pool(pool, 0);
	void *bufs[POOL_BUFFERS];

	unfill_pool(other, bufs, fill_pool(other, SIZE, bufs, POOL_BUFFERS));
	hbuf_pool_close(other);
}

/* Each round has its own pool, as no lane starts for a while after a reclaim. */
static struct link begin_round(unsigned int backend, unsigned int flags)
{
	struct hbuf_pool *pool =
		open_pool(backend, &(struct hbuf_pool_params){ .size = POOL_BUFFERS * SIZE });

	return link_open(pool, FAST(flags, .depth = 8));
}

/* What a sender denies having sent stays its own, until it closes. */
static void end_round(struct link *link)
{
	struct hbuf_pool *witness = dup_pool(link->pool, 0);

	link_close(link);
	hbuf_pool_close(link->pool);
	check_empty(witness);
	hbuf_pool_close(witness);
}

/* What arrives may be anything, so long as it can be read and released. */
static void receive_anything(struct link *link)
{
	struct hbuf_msg msg;

	for (int i = 0; i < 20 && hbuf_spin(link->rx, HBUF_NOWAIT) != -EAGAIN &&
			hbuf_recv(link->rx, &msg, HBUF_NOWAIT) == 1;
	     i++) {
		CHECK(msg.len <= SIZE);
		if (msg.len)
			(void)((volatile char *)msg.data)[msg.len - 1];
		CHECK_EQ(0, hbuf_put(link->peer, msg.handle));
	}
}

TEST_F_TIMEOUT(rubbish, from_the_sender, 120)
{
	uint64_t state = random_seed();

	for (int round = 0; round < ROUNDS; round++) {
		struct link link = begin_round(variant->flags, round % 2 ? HBUF_CHAN_DROP : 0);
		struct hbuf_msg held[HELD];

		for (int i = 0; i < HELD; i++)
			held[i] = link_pass(&link, SIZE);
		link_send(&link, 3, SIZE);
		SCRIBBLE(sender_part(link.tx), &state);
		if (random_below(&state, 2))
			receive_anything(&link);
		hbuf_chan_close(link.tx);
		link.tx = NULL;
		receive_anything(&link);
		reuse_all(link.pool);
		for (int i = 0; i < HELD; i++)
			release_tagged(link.peer, &held[i]);
		end_round(&link);
	}
}

TEST_F_TIMEOUT(rubbish, from_a_receiver, 120)
{
	uint64_t state = random_seed();

	for (int round = 0; round < ROUNDS; round++) {
		struct link link = begin_round(variant->flags, round % 2 ? HBUF_CHAN_DROP : 0);
		struct hbuf_pool *vandal = dup_pool(link.pool, HBUF_RDONLY);
		struct hbuf_chan *rx = subscribe(vandal, "c", NULL, 0, QUEUE(.depth = 2));
		struct hbuf_msg held[HELD];

		for (int i = 0; i < HELD; i++)
			held[i] = link_pass(&link, SIZE);
		receive_in_lane(vandal, rx, link.sent - 1);
		for (int i = 0; i < 30; i++) {
			if (i % 10 == 0)
				SCRIBBLE(receiver_part(rx), &state);
			link_send(&link, 1, SIZE);
			link_drain(&link);
		}
		link_send(&link, 1, SIZE);
		reuse_all(link.pool);
		link_drain(&link);
		for (int i = 0; i < HELD; i++)
			release_tagged(link.peer, &held[i]);
		hbuf_chan_close(rx);
		hbuf_pool_close(vandal);
		end_round(&link);
	}
}

/* Or its put would release the other buffer. */
TEST_F(rubbish, a_held_handle_that_the_sender_denies_is_not_issued_again)
{
	for (int claimed = 0; claimed < 2; claimed++) {
		struct link link = begin_round(variant->flags, 0);
		struct hbuf_msg held;

		EXPECT_EQ(0, hbuf_put(link.peer, link_pass(&link, KiB(512)).handle));
		held = link_pass(&link, KiB(512));
		sender_part(link.tx)->head = claimed;
		sender_part(link.tx)->sent[0].pos = claimed;
		EXPECT_EQ(claimed, channel_stats(link.tx).sent);
		for (int i = 0; i < 4; i++) {
			hbuf_handle handle = publish_pattern(link.pool, LEN, 0);

			EXPECT_NE(held.handle, handle);
			EXPECT_EQ(0, hbuf_put(link.pool, handle));
		}
		release_tagged(link.peer, &held);
		end_round(&link);
	}
}

TEST_F(rubbish, seq_rises_although_the_sender_claims_one_position_twice)
{
	struct link link = begin_round(variant->flags, 0);
	struct hbuf_msg held = link_pass(&link, KiB(256)), msg;
	struct hbuf_lane_sent *sent = sender_part(link.tx)->sent;

	link_send(&link, 2, KiB(256));
	ASSERT_EQ(5, sent[1].pos + sent[2].pos);
	sent[1].pos = sent[2].pos = 3;
	EXPECT_EQ(1, channel_stats(link.tx).queued);
	ASSERT_EQ(1, hbuf_recv(link.rx, &msg, HBUF_NOWAIT));
	EXPECT_EQ(3, msg.seq);
	EXPECT_EQ(0, hbuf_put(link.peer, msg.handle));
	release_tagged(link.peer, &held);
	end_round(&link);
}

/* Or 128 lanes would bring old handles back to life. */
TEST_F(rubbish, a_receiver_cannot_use_up_generations)
{
	struct link link = begin_round(variant->flags, 0);
	struct hbuf_msg msg = link_pass(&link, KiB(512));
	struct hbuf_lane_receiver *part = receiver_part(link.rx);
	hbuf_handle next;

	sender_part(link.tx)->sent[0].pos = 0;
	part->progress = part->held[0] = HBUF_LANE_LAST_POS;
	hbuf_chan_close(link.rx);
	link.rx = NULL;
	hbuf_pool_close(link.peer);
	link.peer = dup_pool(link.pool, HBUF_RDONLY);

	next = publish_pattern(link.pool, LEN, 0);
	EXPECT_EQ(msg.handle + (1ULL << HBUF_HANDLE_GEN_SHIFT), next);
	EXPECT_EQ(0, hbuf_put(link.pool, next));
	end_round(&link);
}

TEST_HARNESS_MAIN
