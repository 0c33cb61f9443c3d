// SPDX-License-Identifier: MIT
/*
 * Buffers that keep other buffers.
 *
 * Again: fast
 */
#include "helpers/pipeline.h"
#include "kselftest_harness.h"

#define FRAMES 8
#define FRAME KiB(256)
#define POOL_SIZE (FRAMES * FRAME + KiB(64))

BACKEND_FIXTURE(attach);

static void send_frame(struct hbuf_pool *pool, struct hbuf_chan *tx, uint64_t tag)
{
	void *carrier = carrier_of(pool, publish_pattern(pool, FRAME, tag), tag);

	CHECK_EQ(0, hbuf_send(tx, carrier, 64, tag, HBUF_NOWAIT));
}

static void expect_frame(struct hbuf_pool *pool, struct hbuf_chan *rx, uint64_t tag)
{
	struct hbuf_msg msg = receive_msg(rx);

	CHECK(has_pattern(only_attachment(pool, msg.handle).data, FRAME, tag));
	CHECK_EQ(tag, release_tagged(pool, &msg));
}

static void finish(struct hbuf_pool *pool, const char *name, struct hbuf_chan *tx,
		   struct hbuf_chan *rx)
{
	hbuf_chan_close(tx);
	hbuf_chan_close(rx);
	CHECK_EQ(0, hbuf_chan_unlink(pool, name, NULL));
}

TEST_F(attach, boxes_keep_their_frame_after_all_its_holders_have_gone)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE), *camera = dup_pool(pool, 0);
	struct hbuf_pool *detector = dup_pool(pool, 0), *overlay = dup_pool(pool, HBUF_RDONLY);
	struct hbuf_chan *tx = open_chan(detector, "c", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(overlay, "c", HBUF_RECV, NULL);
	hbuf_handle frame = publish_pattern(camera, FRAME, 5);
	struct hbuf_buffer_info info;
	struct hbuf_msg boxes;

	ASSERT_EQ(0, hbuf_get(detector, frame, NULL, NULL));
	ASSERT_EQ(0, hbuf_send(tx, carrier_of(detector, frame, 1), 64, 1, HBUF_NOWAIT));
	hbuf_chan_close(tx);
	hbuf_pool_close(detector);
	hbuf_pool_close(camera);

	boxes = receive_msg(rx);
	info = only_attachment(overlay, boxes.handle);
	EXPECT_EQ(frame, info.handle);
	EXPECT_EQ(FRAME, info.len);
	EXPECT_EQ(HBUF_BUFFER_POOL, info.kind);
	EXPECT_TRUE(has_pattern(info.data, FRAME, 5));
	release_tagged(overlay, &boxes);
	EXPECT_TRUE(is_stale(pool, frame));
	finish(pool, "c", NULL, rx);
	hbuf_pool_close(overlay);
}

TEST_F(attach, they_are_listed_in_order_up_to_the_limit)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	static struct hbuf_buffer_info infos[HBUF_ATTACHMENTS_MAX + 1];
	hbuf_handle handles[3], carrier;
	void *buf = alloc_buf(pool, 64);

	for (int i = 0; i < 3; i++)
		handles[i] = publish_pattern(pool, 100 + i, i);
	for (int i = 0; i < HBUF_ATTACHMENTS_MAX; i++)
		ASSERT_EQ(i, hbuf_attach(pool, buf, handles[i % 3], 0));
	EXPECT_EQ(-EMLINK, hbuf_attach(pool, buf, handles[0], 0));
	ASSERT_EQ(0, hbuf_publish(pool, buf, 0, &carrier));

	EXPECT_EQ(HBUF_ATTACHMENTS_MAX, hbuf_attachments(pool, carrier, NULL, 0));
	EXPECT_EQ(HBUF_ATTACHMENTS_MAX, hbuf_attachments(pool, carrier, infos, 70));
	EXPECT_EQ(0, infos[70].handle);
	EXPECT_EQ(HBUF_ATTACHMENTS_MAX, hbuf_attachments(pool, carrier, infos, ARRAY_SIZE(infos)));
	for (int i = 0; i < HBUF_ATTACHMENTS_MAX; i++)
		ASSERT_TRUE(infos[i].handle == handles[i % 3] && infos[i].len == 100 + i % 3);
	EXPECT_EQ(0, hbuf_attachments(pool, handles[0], infos, 1));
	for (int i = 0; i < 3; i++)
		ASSERT_EQ(0, hbuf_put(pool, handles[i]));
	EXPECT_EQ(0, hbuf_put(pool, carrier));
	EXPECT_EQ(-ESTALE, hbuf_attachments(pool, carrier, infos, 1));
}

TEST_F(attach, a_chain_ends_at_the_same_limit_and_goes_with_one_put)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	hbuf_handle first = publish_pattern(pool, 64, 0), last = first;
	void *buf = alloc_buf(pool, 64);

	for (int i = 0; i < HBUF_ATTACHMENTS_MAX; i++)
		last = publish_carrier(pool, last);
	EXPECT_EQ(-EMLINK, hbuf_attach(pool, buf, last, 0));
	EXPECT_EQ(1, only_attachment(pool, last).attachments);
	EXPECT_EQ(0, hbuf_free(pool, buf));
	EXPECT_EQ(0, hbuf_put(pool, last));
	EXPECT_TRUE(is_stale(pool, first));
}

TEST_F(attach, they_go_at_once_with_a_free_a_take_or_a_close)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE), *other = dup_pool(pool, 0);
	hbuf_handle handle = publish_pattern(pool, FRAME, 0), carrier;
	void *buf;

	ASSERT_EQ(0, hbuf_free(pool, carrier_of(pool, handle, 0)));
	EXPECT_TRUE(is_stale(pool, handle));

	handle = publish_pattern(pool, FRAME, 0);
	ASSERT_EQ(0, hbuf_take(pool, publish_carrier(pool, handle), &buf));
	EXPECT_TRUE(is_stale(pool, handle));
	ASSERT_EQ(0, hbuf_publish(pool, buf, 0, &carrier));
	EXPECT_EQ(0, hbuf_attachments(pool, carrier, NULL, 0));
	ASSERT_EQ(0, hbuf_put(pool, carrier));

	handle = publish_pattern(other, FRAME, 0);
	carrier_of(other, handle, 0);
	hbuf_pool_close(other);
	await_clients(pool, 1);
	EXPECT_TRUE(is_stale(pool, handle));
}

TEST_F(attach, bad_arguments_are_refused)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE),
			 *reader = dup_pool(pool, HBUF_RDONLY);
	hbuf_handle handle = publish_pattern(pool, 64, 0), carrier;
	void *buf = alloc_buf(pool, 64), *published;
	struct hbuf_buffer_info info;

	ASSERT_EQ(0, hbuf_lookup(pool, handle, &published, NULL));
	EXPECT_EQ(-EALREADY, hbuf_attach(pool, published, handle, 0));
	EXPECT_EQ(-EFAULT, hbuf_attach(pool, NULL, handle, 0));
	EXPECT_EQ(-ESTALE, hbuf_attach(pool, buf, 0, 0));
	EXPECT_EQ(-EINVAL, hbuf_attach(pool, buf, handle, HBUF_MSG_KEEP));
	EXPECT_EQ(-EROFS, hbuf_attach(reader, buf, handle, 0));
	EXPECT_EQ(-ESTALE, hbuf_describe(pool, 0, &info));

	/* Only a holder can lend, and an attached buffer is not one's own to take. */
	carrier = publish_carrier(pool, handle);
	EXPECT_EQ(-EALREADY, hbuf_attach(pool, buf, handle, HBUF_MSG_LEND));
	ASSERT_EQ(0, hbuf_get(pool, handle, NULL, NULL));
	EXPECT_EQ(-EBUSY, hbuf_take(pool, handle, &published));
	EXPECT_EQ(0, hbuf_put(pool, handle));
	EXPECT_EQ(0, hbuf_put(pool, carrier));
	EXPECT_EQ(0, hbuf_free(pool, buf));
	hbuf_pool_close(reader);
}

TEST_F(attach, a_move_and_a_duplicate_keep_them)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	hbuf_handle handle = publish_pattern(pool, FRAME, 0), carrier, copy;
	void *buf = carrier_of(pool, handle, 0);

	ASSERT_EQ(0, hbuf_realloc(pool, KiB(8), &buf));
	ASSERT_EQ(0, hbuf_publish(pool, buf, 64, &carrier));
	ASSERT_EQ(0, hbuf_dup(pool, carrier, &copy));
	ASSERT_EQ(0, hbuf_put(pool, carrier));
	EXPECT_EQ(handle, only_attachment(pool, copy).handle);
	EXPECT_EQ(0, hbuf_put(pool, copy));
}

TEST_F(attach, a_lent_one_returns_when_its_last_carrier_goes)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	hbuf_handle handle = publish_pattern(pool, FRAME, 0);

	for (int round = 0; round < 2; round++) {
		void *bufs[] = { alloc_buf(pool, 64), alloc_buf(pool, 64) };

		for (int i = 0; i < 2; i++)
			ASSERT_EQ(0, hbuf_attach(pool, bufs[i], handle, HBUF_MSG_LEND));
		for (int i = 0; i < 2; i++) {
			EXPECT_EQ(0, returned_handle(pool));
			ASSERT_EQ(0, hbuf_free(pool, bufs[i]));
		}
		EXPECT_EQ(handle, returned_handle(pool));
	}
	EXPECT_EQ(0, hbuf_put(pool, handle));
}

TEST_F(attach, they_count_against_the_reader_quota)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE, .reader_quota = FRAME + KiB(4));
	struct hbuf_pool *reader = dup_pool(pool, HBUF_RDONLY);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(reader, "c", HBUF_RECV, NULL);
	hbuf_handle nested =
		publish_carrier(pool, publish_carrier(pool, publish_pattern(pool, FRAME, 0)));
	struct hbuf_msg msgs[2];

	send_frame(pool, tx, 1);
	send_frame(pool, tx, 2);
	ASSERT_EQ(1, hbuf_recv_msgs(rx, msgs, 2, HBUF_NOWAIT));
	EXPECT_EQ(-EDQUOT, try_recv(rx));
	EXPECT_EQ(-EDQUOT, hbuf_get(reader, nested, NULL, NULL));
	release_tagged(reader, &msgs[0]);
	expect_frame(reader, rx, 2);
	EXPECT_EQ(0, hbuf_put(pool, nested));
	finish(pool, "c", tx, rx);
	hbuf_pool_close(reader);
}

TEST_F(attach, messages_with_and_without_keep_their_order)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(pool, "c", HBUF_RECV, NULL);

	for (int tag = 0; tag < 40; tag += 2) {
		struct hbuf_msg msg;

		send_tagged(pool, tx, 64, tag);
		msg = receive_msg(rx);
		EXPECT_EQ(0, hbuf_attachments(pool, msg.handle, NULL, 0));
		EXPECT_EQ(tag, release_tagged(pool, &msg));
		send_frame(pool, tx, tag + 1);
		expect_frame(pool, rx, tag + 1);
	}
	finish(pool, "c", tx, rx);
}

/* The boxes are another client's, in two forgotten queues, and two deep. */
static void overflow_forgotten_queues(struct hbuf_pool *pool, int kept)
{
	struct hbuf_pool *detector = dup_pool(pool, 0);
	const char *const names[] = { "a", "b" };
	struct hbuf_chan *tx[2];

	for (int i = 0; i < 2; i++) {
		tx[i] = open_chan(detector, names[i], HBUF_SEND, BROADCAST());
		hbuf_chan_close(subscribe(pool, names[i], "tap", 0, NULL));
	}
	for (int tag = 0; tag < 30; tag++) {
		hbuf_handle frame = publish_carrier(pool, publish_pattern(pool, FRAME, tag));

		for (int i = 0; i < 2; i++) {
			CHECK_EQ(0, hbuf_get(detector, frame, NULL, NULL));
			CHECK_EQ(0, hbuf_send(tx[i], carrier_of(detector, frame, tag), 64, tag,
					      HBUF_NOWAIT));
		}
		CHECK_EQ(0, hbuf_put(pool, frame));
	}
	for (int i = 0; i < 2; i++) {
		struct hbuf_chan *rx = subscribe(pool, names[i], "tap", 0, NULL);

		for (int tag = 30 - kept; tag < 30; tag++)
			CHECK_EQ(tag, receive_tagged(pool, rx));
		finish(pool, names[i], tx[i], rx);
	}
	hbuf_pool_close(detector);
}

TEST_F(attach, a_shortage_drops_the_oldest_messages_that_keep_a_frame)
{
	overflow_forgotten_queues(OPEN_POOL(.size = POOL_SIZE + KiB(128)), FRAMES);
}

TEST_F(attach, likewise_for_the_frame_s_quota)
{
	overflow_forgotten_queues(OPEN_POOL(.size = POOL_SIZE, .quota = 3 * FRAME + KiB(64)), 3);
}

TEST_F(attach, but_none_whose_frame_is_in_use)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, BROADCAST(.history = FRAMES)), *rx;
	hbuf_handle frames[FRAMES];
	void *buf;

	for (int tag = 0; tag < FRAMES; tag++) {
		frames[tag] = publish_pattern(pool, FRAME, tag);
		ASSERT_EQ(0, hbuf_get(pool, frames[tag], NULL, NULL));
		ASSERT_EQ(0,
			  hbuf_send(tx, carrier_of(pool, frames[tag], tag), 64, tag, HBUF_NOWAIT));
	}
	EXPECT_EQ(-ENOSPC, hbuf_alloc(pool, FRAME, &buf));
	ASSERT_EQ(0, hbuf_put(pool, frames[3]));
	EXPECT_EQ(0, hbuf_free(pool, alloc_buf(pool, FRAME)));

	rx = subscribe(pool, "c", NULL, 0, QUEUE(.replay = FRAMES));
	for (int tag = 0; tag < FRAMES; tag += 1 + (tag == 2)) {
		expect_frame(pool, rx, tag);
		EXPECT_EQ(0, hbuf_put(pool, frames[tag]));
	}
	finish(pool, "c", tx, rx);
}

TEST_HARNESS_MAIN
