// SPDX-License-Identifier: MIT
/* The handles and the memory of messages in a lane. */
#include "lane_fixture.h"

BACKEND_FIXTURE(buffers);

TEST_F(buffers, a_second_put_is_refused_though_the_buffer_is_back_in_use)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), FAST(0));
	struct hbuf_msg old = link_pass(&link, KiB(256)), new;

	EXPECT_EQ(0, hbuf_put(link.peer, old.handle));
	new = link_pass(&link, KiB(256));
	ASSERT_EQ(old.data, new.data);
	EXPECT_EQ(-ESTALE, hbuf_put(link.peer, old.handle));
	EXPECT_EQ(-ESTALE, hbuf_lookup(link.peer, old.handle, NULL, NULL));
	EXPECT_EQ(-EALREADY, hbuf_put(link.pool, new.handle));
	release_tagged(link.peer, &new);
	link_close(&link);
}

TEST_F(buffers, a_client_s_copies_go_in_the_order_received_in_the_lane_and_after)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, FAST(HBUF_CHAN_BROADCAST)), *rx[4];
	static const int order[] = { 2, 0, 3, 1 };
	hbuf_handle handle = 0;

	for (int i = 0; i < 4; i++)
		rx[i] = subscribe(pool, "c", NULL, 0, NULL);
	send_tagged(pool, tx, LEN, 1);
	for (int i = 0; i < 4; i++)
		handle = receive_in_lane(pool, rx[order[i]], 1).handle;
	EXPECT_EQ(0, hbuf_put(pool, handle));
	EXPECT_TRUE(in_lane(pool, handle));
	for (int i = 0; i < 4; i++) {
		EXPECT_EQ(0, channel_stats(rx[order[i]]).held);
		EXPECT_EQ(i < 3 ? 0 : -ESTALE, hbuf_put(pool, handle));
		hbuf_chan_close(rx[order[i]]);
	}
	hbuf_chan_close(tx);
}

TEST_F(buffers, no_handle_comes_twice_from_one_lane_to_the_next)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), FAST(0));
	hbuf_handle seen[40];

	for (size_t i = 0; i < ARRAY_SIZE(seen); i++) {
		seen[i] = link_pass(&link, KiB(256)).handle;
		EXPECT_EQ(0, hbuf_put(link.peer, seen[i]));
		if (i % 10 == 9)
			EXPECT_EQ(0, pool_stats(link.pool).handles);
		for (size_t j = 0; j < i; j++)
			ASSERT_NE(seen[j], seen[i]);
	}
	link_close(&link);
}

TEST_F(buffers, a_holder_s_lookup_keeps_the_lane_and_another_s_ends_it)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), FAST(0));
	struct hbuf_msg msg = link_pass(&link, 100);
	size_t len;
	void *data;

	EXPECT_EQ(0, hbuf_lookup(link.peer, msg.handle, &data, &len));
	EXPECT_TRUE(data == msg.data && len == 100 && in_lane(link.peer, msg.handle));
	EXPECT_EQ(0, hbuf_lookup(link.pool, msg.handle, &data, &len));
	EXPECT_TRUE(len == 100 && has_pattern(data, len, 1));
	release_tagged(link.peer, &msg);

	msg = link_pass(&link, 100);
	release_tagged(link.peer, &msg);
	EXPECT_EQ(-ESTALE, hbuf_lookup(link.peer, msg.handle, NULL, NULL));
	link_close(&link);
}

TEST_F(buffers, a_message_can_be_got_forwarded_taken_and_put_in_a_batch)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *stage = dup_pool(pool, 0);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, FAST(0));
	struct hbuf_chan *rx = open_chan(stage, "c", HBUF_RECV, NULL);
	struct hbuf_chan *on = open_chan(stage, "d", HBUF_SEND, FAST(0));
	struct hbuf_chan *last = open_chan(pool, "d", HBUF_RECV, NULL);
	struct hbuf_batch *batch;
	struct hbuf_msg msg;
	void *data;

	send_tagged(pool, tx, LEN, 1);
	msg = receive_in_lane(stage, rx, 1);
	EXPECT_EQ(0, hbuf_get(pool, msg.handle, &data, NULL));
	release_tagged(stage, &msg);
	EXPECT_TRUE(has_pattern(data, LEN, 1));
	EXPECT_EQ(0, hbuf_put(pool, msg.handle));

	send_tagged(pool, tx, LEN, 2);
	msg = receive_in_lane(stage, rx, 2);
	EXPECT_EQ(1, hbuf_send_msgs(on, &msg, 1, HBUF_NOWAIT));
	EXPECT_EQ(2, receive_tagged(pool, last));

	send_tagged(pool, tx, LEN, 3);
	EXPECT_EQ(0, hbuf_take(stage, receive_in_lane(stage, rx, 3).handle, &data));
	EXPECT_TRUE(has_pattern(data, LEN, 3));
	EXPECT_EQ(0, hbuf_free(stage, data));

	send_tagged(pool, tx, LEN, 4);
	ASSERT_EQ(0, hbuf_batch_create(&batch, stage, 1, 0));
	EXPECT_EQ(0, hbuf_batch_put(batch, receive_in_lane(stage, rx, 4).handle));
	EXPECT_EQ(0, hbuf_batch_run(batch, HBUF_NOWAIT));
	hbuf_batch_destroy(batch);

	hbuf_chan_close(last);
	hbuf_chan_close(on);
	hbuf_chan_close(rx);
	hbuf_chan_close(tx);
	EXPECT_EQ(0, hbuf_pool_close_mode(stage, HBUF_CLOSE_REFUSE));
}

TEST_F(buffers, a_shortage_gets_all_that_has_been_released_from_an_idle_sender)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(4)), FAST(0));
	struct hbuf_pool *other = dup_pool(link.pool, 0);
	struct hbuf_msg kept = link_pass(&link, KiB(64));
	void *bufs[64];

	for (int i = 0; i < 100; i++)
		ASSERT_EQ(0, hbuf_put(link.peer, link_pass(&link, KiB(64)).handle));
	link_send(&link, 1, KiB(64));
	ASSERT_EQ(62, fill_pool(other, KiB(64), bufs, 64));
	release_tagged(link.peer, &kept);
	link_drain(&link);
	unfill_pool(other, bufs, 62);
	hbuf_pool_close(other);
	link_close(&link);
}

static int alloc_half(void *pool)
{
	void *buf;

	return hbuf_alloc_wait(pool, KiB(512), &buf, HBUF_FOREVER) ?: hbuf_free(pool, buf);
}

TEST_F(buffers, a_put_wakes_one_who_waits_for_space_or_for_quota)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(2)), FAST(0));

	for (int quota = 0; quota < 2; quota++) {
		struct hbuf_msg msg;
		struct job job;

		ASSERT_EQ(0, hbuf_pool_set_quota(link.pool, quota * MiB(1)));
		/* No lane starts for a while after a reclaim. */
		usleep(50000);
		msg = link_pass(&link, quota ? KiB(768) : KiB(1792));
		job_start_blocked(&job, alloc_half, link.pool);
		release_tagged(link.peer, &msg);
		EXPECT_EQ(0, job_finish(&job));
	}
	link_close(&link);
}

TEST_F(buffers, they_go_back_to_a_cache_of_their_own_type)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(4)), FAST(0));

	for (int i = 0; i < 200; i++) {
		struct hbuf_alloc_params params = { .type = i % 3 };
		void *buf;

		ASSERT_EQ(0, hbuf_alloc_with(link.pool, LEN, &buf, &params));
		ASSERT_EQ(0, hbuf_send(link.tx, buf, 0, ++link.sent, HBUF_NOWAIT));
		ASSERT_EQ(0, hbuf_put(link.peer, link_receive(&link).handle));
	}
	for (int type = 0; type < 3; type++) {
		void *buf;

		ASSERT_EQ(0, hbuf_alloc_with(link.pool, LEN, &buf,
					     &(struct hbuf_alloc_params){ .type = type }));
		ASSERT_EQ(0, hbuf_send(link.tx, buf, 0, ++link.sent, HBUF_NOWAIT));
	}
	for (int type = 0; type < 3; type++)
		EXPECT_EQ(LEN, pool_stats(link.pool).type_used[type]);
	link_drain(&link);
	link_close(&link);
}

TEST_F(buffers, one_that_is_bound_can_grow_be_published_and_be_freed)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(8)), FAST(0));
	hbuf_handle handle;
	void *buf;

	EXPECT_EQ(0, hbuf_put(link.peer, link_pass(&link, MiB(2)).handle));
	buf = alloc_buf(link.pool, MiB(2));
	ASSERT_EQ(0, hbuf_realloc(link.pool, MiB(3), &buf));
	fill_pattern(buf, MiB(3), ++link.sent);
	ASSERT_EQ(0, hbuf_send(link.tx, buf, MiB(3), link.sent, HBUF_NOWAIT));
	link_drain(&link);

	EXPECT_EQ(0, hbuf_put(link.peer, link_pass(&link, MiB(2)).handle));
	handle = publish_pattern(link.pool, MiB(2), 7);
	EXPECT_EQ(0, hbuf_put(link.pool, handle));
	EXPECT_EQ(0, hbuf_free(link.pool, alloc_buf(link.pool, MiB(8))));
	link_close(&link);
}

TEST_F(buffers, a_deferred_close_ends_with_the_last_put)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), FAST(0));
	struct hbuf_msg msg = link_pass(&link, LEN);

	EXPECT_EQ(0, hbuf_pool_close_mode(link.peer, HBUF_CLOSE_DEFER));
	hbuf_chan_close(link.rx);
	EXPECT_EQ(2, pool_stats(link.pool).clients);
	release_tagged(link.peer, &msg);
	hbuf_chan_close(link.tx);
}

/* The child of an embedded pool has a copy of the lane, and any other child has no part in it. */
static void use_in_child(struct link *link, struct hbuf_msg *msg, bool embedded)
{
	CHECK_EQ(embedded ? 0 : -EALREADY, hbuf_put(link->peer, msg->handle));
	CHECK_EQ(embedded ? 0 : -EBADF, try_send(link->pool, link->tx, HBUF_NOWAIT));
	CHECK_EQ(embedded ? 1 : -EBADF, try_recv(link->rx));
	hbuf_chan_close(link->tx);
	hbuf_chan_close(link->rx);
}

TEST_F(buffers, a_child_of_fork_changes_nothing_for_its_parent)
{
	struct link link = link_open(OPEN_POOL(.size = MiB(1)), FAST(0));
	struct hbuf_msg msg = link_pass(&link, LEN);

	link_send(&link, 2, LEN);
	EXPECT_EQ(0, reap(IN_CHILD(use_in_child(&link, &msg, variant->flags & HBUF_EMBEDDED))));
	release_tagged(link.peer, &msg);
	link_drain(&link);
	link_close(&link);
}

TEST_HARNESS_MAIN
