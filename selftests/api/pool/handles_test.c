// SPDX-License-Identifier: MIT
/* Published buffers: handles, references and lending. */
#include "kselftest_harness.h"
#include "helpers/backends.h"

BACKEND_FIXTURE(handles);

static void check_stale(struct hbuf_pool *pool, hbuf_handle handle)
{
	void *data = NULL;
	size_t len = 7;

	CHECK_EQ(-ESTALE, hbuf_lookup(pool, handle, &data, &len));
	CHECK_EQ(-ESTALE, hbuf_get(pool, handle, &data, &len));
	CHECK_EQ(-ESTALE, hbuf_put(pool, handle));
	CHECK_EQ(-ESTALE, hbuf_take(pool, handle, &data));
	CHECK(!data && len == 7);
}

TEST_F(handles, every_client_sees_the_same_memory)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_pool *reader = dup_pool(pool, HBUF_RDONLY);
	void *buf = alloc_buf(pool, 5000), *data;
	hbuf_handle handle;
	size_t len;

	ASSERT_EQ(0, hbuf_publish(pool, buf, 4321, &handle));
	EXPECT_NE(0, handle);
	ASSERT_EQ(0, hbuf_lookup(pool, handle, &data, NULL));
	EXPECT_EQ(buf, data);

	ASSERT_EQ(0, hbuf_lookup(reader, handle, &data, &len));
	EXPECT_EQ(4321, len);
	fill_pattern(buf, len, 1);
	EXPECT_TRUE(has_pattern(data, len, 1));
	EXPECT_EQ(0, pool_stats(reader).own_refs);

	ASSERT_EQ(0, hbuf_put(pool, handle));
	check_stale(pool, handle);
	EXPECT_EQ(-ESTALE, hbuf_lookup(reader, handle, NULL, NULL));
	hbuf_pool_close(reader);
}

TEST_F(handles, length_is_from_zero_to_the_usable_size)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	void *buf = alloc_buf(pool, 100);
	size_t usable = hbuf_usable_size(pool, buf), len;
	hbuf_handle handle = 0;

	EXPECT_EQ(-EMSGSIZE, hbuf_publish(pool, buf, usable + 1, &handle));
	EXPECT_EQ(-EMSGSIZE, hbuf_publish(pool, buf, SIZE_MAX / 2 + 2, &handle));
	EXPECT_EQ(0, handle);
	for (size_t want = 0; want <= usable; want += usable) {
		ASSERT_EQ(0, hbuf_publish(pool, buf, want, &handle));
		ASSERT_EQ(0, hbuf_lookup(pool, handle, NULL, &len));
		EXPECT_EQ(want, len);
		ASSERT_EQ(0, hbuf_take(pool, handle, &buf));
	}
	EXPECT_EQ(0, hbuf_free(pool, buf));
}

TEST_F(handles, references_are_counted_per_client)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_pool *peer = dup_pool(pool, 0);
	hbuf_handle handle = publish_pattern(pool, 300, 1);
	size_t len;
	void *data;

	EXPECT_EQ(-EALREADY, hbuf_put(peer, handle));
	for (int i = 0; i < 3; i++)
		CHECK_EQ(0, hbuf_get(peer, handle, &data, &len));
	EXPECT_EQ(300, len);
	EXPECT_EQ(3, pool_stats(peer).own_refs);
	EXPECT_EQ(1, pool_stats(pool).own_refs);

	EXPECT_EQ(0, hbuf_put(pool, handle));
	EXPECT_EQ(-EALREADY, hbuf_put(pool, handle));
	for (int i = 0; i < 3; i++) {
		ASSERT_EQ(0, hbuf_lookup(pool, handle, NULL, NULL));
		ASSERT_TRUE(has_pattern(data, len, 1));
		ASSERT_EQ(0, hbuf_put(peer, handle));
	}
	check_stale(peer, handle);
	hbuf_pool_close(peer);
}

TEST_F(handles, death_drops_only_the_dead_clients_references)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_pool *peer = dup_pool(pool, 0);
	hbuf_handle shared = publish_pattern(peer, 300, 1), alone = publish_pattern(peer, 300, 2);
	void *data;

	ASSERT_EQ(0, hbuf_get(peer, shared, NULL, NULL));
	ASSERT_EQ(0, hbuf_get(pool, shared, NULL, NULL));
	hbuf_pool_close(peer);
	check_stale(pool, alone);
	ASSERT_EQ(0, hbuf_take(pool, shared, &data));
	EXPECT_TRUE(has_pattern(data, 300, 1));
	EXPECT_EQ(0, hbuf_free(pool, data));
}

TEST_F(handles, take_needs_the_only_reference)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_pool *peer = dup_pool(pool, 0);
	hbuf_handle handle = publish_pattern(pool, 256, 1);
	void *buf = NULL;

	EXPECT_EQ(-EALREADY, hbuf_take(peer, handle, &buf));
	ASSERT_EQ(0, hbuf_get(peer, handle, NULL, NULL));
	EXPECT_EQ(-EBUSY, hbuf_take(peer, handle, &buf));
	ASSERT_EQ(0, hbuf_put(pool, handle));
	ASSERT_EQ(0, hbuf_get(peer, handle, NULL, NULL));
	EXPECT_EQ(-EBUSY, hbuf_take(peer, handle, &buf));
	ASSERT_EQ(0, hbuf_put(peer, handle));
	EXPECT_EQ(NULL, buf);

	ASSERT_EQ(0, hbuf_take(peer, handle, &buf));
	check_stale(peer, handle);
	EXPECT_TRUE(has_pattern(buf, 256, 1));
	EXPECT_EQ(256, hbuf_usable_size(peer, buf));
	EXPECT_EQ(0, hbuf_free(peer, buf));
	hbuf_pool_close(peer);
}

TEST_F(handles, take_moves_the_buffer_to_the_takers_quota)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1), .quota = 256);
	struct hbuf_pool *peer = dup_pool(pool, 0);
	hbuf_handle handle = publish_pattern(pool, 256, 1);
	void *held = alloc_buf(peer, 64), *buf;

	ASSERT_EQ(0, hbuf_get(peer, handle, NULL, NULL));
	ASSERT_EQ(0, hbuf_put(pool, handle));
	EXPECT_EQ(-EDQUOT, hbuf_take(peer, handle, &buf));
	ASSERT_EQ(0, hbuf_free(peer, held));
	ASSERT_EQ(0, hbuf_take(peer, handle, &buf));
	EXPECT_EQ(256, pool_stats(peer).own_used);
	EXPECT_EQ(0, pool_stats(pool).own_used);
	hbuf_pool_close(peer);
}

TEST_F(handles, reuse_never_revives_an_old_handle)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	static hbuf_handle handles[300];

	for (size_t i = 0; i < ARRAY_SIZE(handles); i++) {
		handles[i] = publish_pattern(pool, 64, i);
		for (size_t old = 0; old < i; old++)
			CHECK_EQ(-ESTALE, hbuf_lookup(pool, handles[old], NULL, NULL));
		if (i)
			check_stale(pool, handles[i - 1]);
		ASSERT_EQ(0, hbuf_put(pool, handles[i]));
	}
}

TEST_F(handles, invented_handles_are_stale)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_pool *other = open_pool(variant->flags,
					    &(struct hbuf_pool_params){ .size = MiB(1) });
	uint64_t state = random_seed();
	hbuf_handle handle;

	check_stale(pool, 0);
	check_stale(pool, 1);
	handle = publish_pattern(pool, 64, 1);
	check_stale(pool, UINT64_MAX);
	check_stale(pool, publish_pattern(other, 64, 1));
	for (uint64_t small = 0; small < 64; small++)
		check_stale(pool, small);
	for (int bit = 0; bit < 64; bit++)
		check_stale(pool, handle ^ UINT64_C(1) << bit);
	for (int i = 0; i < 200; i++)
		check_stale(pool, random_next(&state));

	EXPECT_EQ(0, hbuf_put(pool, handle));
	check_stale(pool, handle - 1);
	hbuf_pool_close(other);
}

TEST_F(handles, every_buffer_of_a_full_pool_can_have_one)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = KiB(256));
	struct hbuf_pool *reader = dup_pool(pool, HBUF_RDONLY);
	static hbuf_handle handles[KiB(256) / 64];
	size_t len;
	void *data;

	for (size_t i = 0; i < ARRAY_SIZE(handles); i++)
		handles[i] = publish_pattern(pool, 1 + i % 64, i);
	EXPECT_EQ(ARRAY_SIZE(handles), pool_stats(pool).handles);
	for (size_t i = 0; i < ARRAY_SIZE(handles); i++) {
		ASSERT_EQ(0, hbuf_lookup(reader, handles[i], &data, &len));
		ASSERT_EQ(1 + i % 64, len);
		ASSERT_TRUE(has_pattern(data, len, i));
		ASSERT_EQ(0, hbuf_put(pool, handles[i]));
	}
	hbuf_pool_close(reader);
}

/* A lender, and a borrower that has received what it lent. */
struct loan {
	struct hbuf_pool *borrower;
	struct hbuf_msg msg;
};

static struct loan lend(struct hbuf_pool *pool, unsigned int flags)
{
	struct loan loan = {
		.borrower = dup_pool(pool, HBUF_RDONLY),
		.msg = { .data = alloc_buf(pool, 64), .len = 64, .flags = flags },
	};
	struct hbuf_chan *rx = open_chan(loan.borrower, "c", HBUF_RECV, NULL);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL);
	struct hbuf_msg received;
	void *buf;

	CHECK_EQ(1, hbuf_send_msgs(tx, &loan.msg, 1, HBUF_NOWAIT));
	CHECK_EQ(-EBUSY, hbuf_take(pool, loan.msg.handle, &buf));
	CHECK_EQ(1, hbuf_recv(rx, &received, HBUF_NOWAIT));
	CHECK_EQ(loan.msg.handle, received.handle);
	hbuf_chan_close(tx);
	hbuf_chan_close(rx);
	return loan;
}

static void check_no_event(struct hbuf_pool *pool)
{
	struct hbuf_event event;

	CHECK_EQ(-EAGAIN, hbuf_events(pool, &event, 1, HBUF_NOWAIT));
}

static void check_returned(struct hbuf_pool *pool, const struct hbuf_event *event,
			   const struct loan *loan)
{
	void *buf;

	CHECK_EQ(HBUF_EVENT_RETURNED, event->type);
	CHECK_EQ(0, event->result);
	CHECK_EQ(loan->msg.handle, event->handle);
	CHECK_EQ(0, hbuf_take(pool, event->handle, &buf));
	CHECK(buf == loan->msg.data);
	CHECK_EQ(0, hbuf_free(pool, buf));
}

TEST_F(handles, kept_buffer_raises_no_event)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct loan loan = lend(pool, HBUF_MSG_KEEP);

	hbuf_pool_close(loan.borrower);
	check_no_event(pool);
	EXPECT_EQ(0, hbuf_put(pool, loan.msg.handle));
}

TEST_F(handles, lent_buffer_returns_after_its_last_borrower)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct loan loan = lend(pool, HBUF_MSG_LEND);
	struct hbuf_pool *third = dup_pool(pool, 0);
	struct hbuf_event event;

	ASSERT_EQ(0, hbuf_get(third, loan.msg.handle, NULL, NULL));
	ASSERT_EQ(0, hbuf_put(loan.borrower, loan.msg.handle));
	check_no_event(pool);
	ASSERT_EQ(0, hbuf_put(third, loan.msg.handle));
	check_no_event(third);
	ASSERT_EQ(1, hbuf_events(pool, &event, 1, HBUF_NOWAIT));
	check_no_event(pool);
	check_returned(pool, &event, &loan);
	hbuf_pool_close(third);
	hbuf_pool_close(loan.borrower);
}

static struct hbuf_event awaited;

static int await_event(void *pool)
{
	return hbuf_events(pool, &awaited, 1, HBUF_FOREVER);
}

TEST_F(handles, borrowers_death_wakes_the_lender)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct loan loan = lend(pool, HBUF_MSG_LEND);
	struct job job;

	job_start_blocked(&job, await_event, pool);
	hbuf_pool_close(loan.borrower);
	ASSERT_EQ(1, job_finish(&job));
	check_returned(pool, &awaited, &loan);
}

TEST_F(handles, events_wait_until_they_are_read)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_event events[8];
	struct loan loans[5];

	for (size_t i = 0; i < ARRAY_SIZE(loans); i++) {
		loans[i] = lend(pool, HBUF_MSG_LEND);
		hbuf_pool_close(loans[i].borrower);
	}
	/* A buffer that the lender has let go of is no longer news. */
	ASSERT_EQ(0, hbuf_put(pool, loans[4].msg.handle));
	ASSERT_EQ(3, hbuf_events(pool, events, 3, HBUF_NOWAIT));
	ASSERT_EQ(1, hbuf_events(pool, events + 3, 5, HBUF_FOREVER));
	for (int i = 0; i < 4; i++)
		check_returned(pool, &events[i], &loans[i]);
}

TEST_HARNESS_MAIN
