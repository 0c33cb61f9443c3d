// SPDX-License-Identifier: MIT
/* hbuf_error_detail() gives the cause and the numbers, and never those of an earlier failure. */
#include "helpers/tables.h"
#include "kselftest_harness.h"

BACKEND_FIXTURE(details);

#define SAYS(error, call, text) says(error, call, text, __LINE__)

static void says(int error, int result, const char *text, int line)
{
	const char *detail = hbuf_error_detail(result);

	if (result != error || !strstr(detail, text))
		fprintf(stderr, "# line %d: \"%s\"\n", line, detail);
	CHECK_EQ(error, result);
	CHECK(strstr(detail, text) && detail[strlen(detail) - 1] == '.');
}

TEST_F(details, an_allocation_is_told_its_size_and_the_pools)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(16), .max_size = MiB(32));
	void *held[] = { alloc_buf(pool, MiB(10)), alloc_buf(pool, MiB(10)) }, *buf = NULL;

	SAYS(-EFBIG, hbuf_alloc(pool, MiB(32), &buf), "32 MiB (33554432 bytes) is too large");
	SAYS(-EFBIG, hbuf_realloc(pool, MiB(32), held), "one segment of 16 MiB");
	SAYS(-ENOSPC, hbuf_alloc(pool, MiB(7), &buf),
	     "no room for 7 MiB: 20 MiB of the pool's 32 MiB is in use, in 2 buffers, and the "
	     "largest gap is 6 MiB");
	SAYS(-ETIMEDOUT, hbuf_alloc_wait(pool, MiB(8), &buf, hbuf_after_ms(1)),
	     "Timed out while waiting for 8 MiB: 20 MiB of");
	SAYS(-EFBIG, hbuf_pool_grow(pool, MiB(48)), "grow to 48 MiB, as its max_size is 32 MiB");

	ASSERT_EQ(0, hbuf_pool_set_quota(pool, MiB(21)));
	SAYS(-EDQUOT, hbuf_alloc(pool, MiB(2), &buf),
	     "2 MiB in this client's quota of 21 MiB, of which it has 20 MiB");
	SAYS(-ETIMEDOUT, hbuf_alloc_wait(pool, MiB(2), &buf, hbuf_after_ms(1)), "quota of 21 MiB");
	hbuf_free(pool, held[0]);
	hbuf_free(pool, held[1]);
}

TEST_F(details, a_full_table_is_not_blamed_on_the_pool)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	void *held = alloc_buf(pool, MiB(1)), *buf;

	for (int i = 0; i < 4; i++) {
		struct hbuf_table *table = open_table(i % 2 ? pool : NULL, "t", 0, 1);
		hbuf_handle handle = insert_value(table, 0, 0);

		SAYS(-ENOSPC, hbuf_alloc(pool, 100, &buf), "no room for 100 bytes");
		SAYS(-ENOSPC, hbuf_table_insert(table, 0, i / 2 * HBUF_INSERT_CYCLIC, NULL),
		     "The table is full");
		EXPECT_EQ(0, hbuf_table_remove(table, handle, NULL));
		hbuf_table_close(table);
	}
	hbuf_free(pool, held);
}

TEST_F(details, a_timeout_says_what_was_awaited)
{
	const struct hbuf_chan_params params = { .depth = 1, .max_held = 1 };
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, &params), *rx, *caller;
	void *buf = alloc_buf(pool, 1);
	struct hbuf_msg msg, more;

	SAYS(-ETIMEDOUT, hbuf_wait_receivers(tx, 1, hbuf_after_ms(1)), "receivers to come");
	rx = open_chan(pool, "c", HBUF_RECV, NULL);
	SAYS(-ETIMEDOUT, hbuf_recv(rx, &msg, hbuf_after_ms(1)), "for a message");
	ASSERT_EQ(0, hbuf_send(tx, alloc_buf(pool, 1), 1, 0, HBUF_NOWAIT));
	SAYS(-ETIMEDOUT, hbuf_send(tx, buf, 1, 0, hbuf_after_ms(1)), "a queue to have room");
	SAYS(-ETIMEDOUT, hbuf_flush(tx, hbuf_after_ms(1)), "to be received");
	ASSERT_EQ(1, hbuf_recv(rx, &msg, HBUF_NOWAIT));
	SAYS(-ETIMEDOUT, hbuf_spin(rx, hbuf_after_ms(1)), "for a message");
	ASSERT_EQ(0, hbuf_send(tx, buf, 1, 0, HBUF_NOWAIT));
	SAYS(-EDQUOT, hbuf_recv(rx, &more, HBUF_NOWAIT), "max_held");
	EXPECT_EQ(0, hbuf_put(pool, msg.handle));
	ASSERT_EQ(0, hbuf_caller_open(&caller, pool, "c", NULL));
	msg = (struct hbuf_msg){ .data = alloc_buf(pool, 1) };
	SAYS(-ETIMEDOUT, hbuf_call(caller, &msg, &more, hbuf_after_ms(1)), "for a reply");
	hbuf_chan_close(caller);
	hbuf_chan_close(tx);
	hbuf_chan_close(rx);
	EXPECT_EQ(0, hbuf_chan_unlink(pool, "c", NULL));
}

#define TRY_POOL(...) \
	hbuf_pool_open(&other, NULL, variant->flags, &(struct hbuf_pool_params){ __VA_ARGS__ })
#define TRY_CHANNEL(...) \
	hbuf_chan_open(&chan, pool, "c", HBUF_SEND, &(struct hbuf_chan_params){ __VA_ARGS__ })

TEST_F(details, a_parameter_over_its_limit_is_named)
{
	const struct hbuf_table_params huge = { .max_entries = MAX_ENTRIES + 1 };
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *other;
	struct hbuf_table *table;
	struct hbuf_chan *chan;

	SAYS(-EFBIG, TRY_POOL(.max_size = GiB(300)), "can have 256 GiB, and 300 GiB");
	SAYS(-EFBIG, TRY_POOL(.segment_size = GiB(2)), "can have 1 GiB, and 2 GiB");
	SAYS(-EMLINK, TRY_POOL(.segment_size = MiB(2), .max_size = GiB(3)), "1024 segments");
	SAYS(-EMLINK, TRY_CHANNEL(.depth = 2000000), "depth can be at most 1048576, and 2000000");
	SAYS(-EMLINK, TRY_CHANNEL(.history = 5000), "history can be at most 4096, and 5000");
	SAYS(-EMLINK, hbuf_table_private(&table, &huge), "max_entries can be at most");
	SAYS(-EMLINK, TRY_CHANNEL(.max_queues = 257), "max_queues can be at most 256");
	SAYS(-EMLINK, hbuf_table_open(&table, pool, "t", HBUF_CREATE, &huge), "max_entries can");
}

TEST_F(details, a_clash_says_what_exists)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_table *table = open_table(NULL, NULL, 0, 1);
	struct hbuf_chan *chan;

	ASSERT_EQ(0, TRY_CHANNEL(.flags = HBUF_CHAN_BROADCAST));
	hbuf_chan_close(chan);
	SAYS(-EEXIST, TRY_CHANNEL(.depth = 3), "Channel 'c' exists with other parameters");
	SAYS(-EEXIST, hbuf_receiver_open(&chan, pool, "c", NULL), "Channel 'c' is a broadcast");
	insert_value(table, 0, 0);
	SAYS(-EEXIST, hbuf_table_insert_at(table, 0, 0, 0, NULL), hbuf_strerror(EEXIST));
	hbuf_table_close(table);
}

static const char *name_of(int number)
{
	static char name[16];

	snprintf(name, sizeof(name), "%d", number);
	return name;
}

TEST_F(details, a_count_over_its_limit_is_named)
{
	static struct hbuf_chan *ends[4097];
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	hbuf_handle handle = publish_pattern(pool, 64, 0);
	void *buf = alloc_buf(pool, 1);
	hbuf_keyval keyval;
	int count, ret;

	while ((ret = hbuf_attach(pool, buf, handle, 0)) >= 0)
		;
	SAYS(-EMLINK, ret, "1024 attachments");
	for (count = 0; !(ret = hbuf_keyval_create(pool, name_of(count), NULL, &keyval)); count++)
		;
	SAYS(-EMLINK, ret, "1024 keyvals");
	for (count = 0; !(ret = hbuf_receiver_open(&ends[count], pool, name_of(count), NULL));)
		count++;
	SAYS(-EMLINK, ret, "1024 channels");
	while (!(ret = hbuf_receiver_open(&ends[count], pool, "0", NULL)))
		count++;
	SAYS(-EMLINK, ret, "4096 ends");
	while (count--)
		hbuf_chan_close(ends[count]);
	hbuf_free(pool, buf);
	hbuf_put(pool, handle);
}

TEST_HARNESS_MAIN
