// SPDX-License-Identifier: MIT
/* Keyvals: their names and limits, and which calls run their callbacks. */
#include "callback_log.h"

BACKEND_FIXTURE(keyvals);

#define TRY_CREATE(...) \
	hbuf_keyval_create(pool, "new", &(struct hbuf_keyval_params){ __VA_ARGS__ }, &keyval)

TEST_F(keyvals, bad_names_parameters_and_rights_are_refused)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *reader = dup_pool(pool, HBUF_RDONLY);
	hbuf_keyval taken = make_keyval(pool, "k", NULL), keyval = 0;
	hbuf_handle handle = new_object(pool, NULL);
	char name[65] = {};

	memset(name, 'n', 64);
	EXPECT_EQ(-ENAMETOOLONG, hbuf_keyval_create(pool, name, NULL, &keyval));
	EXPECT_EQ(-EINVAL, hbuf_keyval_create(pool, "", NULL, &keyval));
	EXPECT_EQ(-EINVAL, hbuf_keyval_find(pool, "", &keyval));
	EXPECT_EQ(-EEXIST, hbuf_keyval_create(pool, "k", NULL, &keyval));
	EXPECT_EQ(-EINVAL, TRY_CREATE(.flags = 2));
	EXPECT_EQ(-EINVAL, TRY_CREATE(.flags = HBUF_KEYVAL_COPY, .on_copy = log_copy));
	EXPECT_EQ(-EINVAL, TRY_CREATE(.spare = 1));
	EXPECT_EQ(-EINVAL, TRY_CREATE(.reserved[3] = 1));
	EXPECT_EQ(-EROFS, hbuf_keyval_create(reader, "new", NULL, &keyval));
	EXPECT_EQ(-ENOKEY, hbuf_keyval_find(reader, "new", &keyval));
	EXPECT_EQ(0, keyval);

	EXPECT_EQ(0, hbuf_attr_set(pool, handle, taken, 5));
	EXPECT_EQ(-EROFS, hbuf_attr_set(reader, handle, taken, 6));
	EXPECT_EQ(-EROFS, hbuf_attr_delete(reader, handle, taken));
	EXPECT_EQ(-EROFS, hbuf_keyval_free(reader, taken));
	EXPECT_EQ(5, get_attr(reader, NULL, handle, taken));
	EXPECT_EQ(0, hbuf_put(pool, handle));
	hbuf_pool_close(reader);
}

TEST_F(keyvals, a_pool_has_1024)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *maker = dup_pool(pool, 0);
	hbuf_keyval keyval, last = 0;
	char name[16];

	for (int i = 0; i < 1024; i++) {
		snprintf(name, sizeof(name), "%d", i);
		last = make_keyval(maker, name, NULL);
	}
	hbuf_pool_close(maker);
	EXPECT_EQ(-EMLINK, TRY_CREATE(.on_destroy = log_destroy));
	EXPECT_EQ(0, hbuf_keyval_free(pool, last));
	EXPECT_EQ(0, TRY_CREATE(0));
}

TEST_F(keyvals, only_the_last_release_or_a_take_ends_a_buffers_attributes)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *peer = dup_pool(pool, 0);
	hbuf_keyval keyval = logged(pool, "k", logs);
	hbuf_handle handle = new_object(pool, NULL);
	void *buf;

	ASSERT_EQ(0, hbuf_attr_set(pool, handle, keyval, 1));
	ASSERT_EQ(0, hbuf_get(peer, handle, NULL, NULL));
	EXPECT_EQ(0, hbuf_put(pool, handle));
	EXPECT_EQ(0, drain_events(pool));
	hbuf_pool_close(peer);
	EXPECT_EQ(0, logs->deletes);
	EXPECT_EQ(1, drain_events(pool));
	EXPECT_EQ(1, logs->deletes);

	handle = new_object(pool, NULL);
	ASSERT_EQ(0, hbuf_attr_set(pool, handle, keyval, 2));
	logs->delete_result = EDOM;
	EXPECT_EQ(-EDOM, hbuf_take(pool, handle, &buf));
	EXPECT_EQ(2, logs->deletes);
	EXPECT_EQ(0, hbuf_free(pool, buf));
}

TEST_F(keyvals, replacing_and_unlinking_run_callbacks)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_table *table = open_table(pool, "t", 0, 0);
	hbuf_keyval keyval = logged(pool, "k", logs);
	hbuf_handle handle = 0;

	for (int i = 0; i < 3000; i++)
		ASSERT_EQ(0, set_attr(pool, table, new_object(pool, table), keyval, i));
	logs->delete_result = -EDOM;
	EXPECT_EQ(-EDOM, hbuf_table_set(table, 9, 0, 0, &handle));
	EXPECT_TRUE(logs->deletes == 1 && logs->value == 9);
	EXPECT_EQ(-ENODATA, get_attr(pool, table, handle, keyval));
	EXPECT_EQ(-EDOM, hbuf_table_unlink(pool, "t"));
	EXPECT_EQ(3000, logs->deletes);
	hbuf_table_close(table);
}

TEST_F(keyvals, releases_in_batches_and_receives_run_callbacks)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(pool, "c", HBUF_RECV, NULL);
	hbuf_keyval keyval = logged(pool, "k", logs);
	struct hbuf_msg msg = { .handle = new_object(pool, NULL), .len = 64 };
	hbuf_handle handle = new_object(pool, NULL);
	struct hbuf_batch *batch;

	logs->delete_result = -EDOM;
	ASSERT_EQ(0, hbuf_attr_set(pool, handle, keyval, 1));
	ASSERT_EQ(0, hbuf_batch_create(&batch, pool, 1, 0));
	ASSERT_EQ(0, hbuf_batch_put(batch, handle));
	EXPECT_EQ(-EDOM, hbuf_batch_run(batch, HBUF_NOWAIT));
	EXPECT_EQ(1, logs->deletes);
	hbuf_batch_destroy(batch);

	ASSERT_EQ(0, hbuf_attr_set(pool, msg.handle, keyval, 2));
	ASSERT_EQ(0, hbuf_lookup(pool, msg.handle, &msg.data, NULL));
	ASSERT_EQ(1, hbuf_send_msgs(tx, &msg, 1, HBUF_NOWAIT));
	ASSERT_EQ(1, hbuf_recv(rx, &msg, HBUF_NOWAIT));
	EXPECT_EQ(2, get_attr(pool, NULL, msg.handle, keyval));
	EXPECT_EQ(-EDOM, hbuf_recv_next(rx, &msg, 1, HBUF_NOWAIT));
	EXPECT_EQ(2, logs->deletes);
	hbuf_chan_close(rx);
	hbuf_chan_close(tx);
}

static int release_and_fail(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle,
			    uint64_t value, void *extra)
{
	CHECK_EQ(0, hbuf_put(pool, new_object(pool, NULL)));
	logs->deletes++;
	return -(int)value;
}

TEST_F(keyvals, a_callbacks_own_calls_do_not_get_its_callers_failures)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_table *table = open_table(pool, "t", 0, 0);
	hbuf_keyval keyval = MAKE_KEYVAL(pool, "k", .on_delete = release_and_fail);

	for (int i = 1; i <= 200; i++)
		ASSERT_EQ(0, set_attr(pool, table, new_object(pool, table), keyval,
				      i == 200 ? EDOM : 0));
	hbuf_table_close(table);
	EXPECT_EQ(-EDOM, hbuf_table_unlink(pool, "t"));
	EXPECT_EQ(200, logs->deletes);
}

TEST_F(keyvals, the_next_maker_does_not_change_how_old_attributes_are_copied)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *maker = dup_pool(pool, 0);
	hbuf_keyval asked = logged(maker, "asked", logs);
	hbuf_keyval dropped = make_keyval(maker, "dropped", NULL);
	hbuf_keyval copied = MAKE_KEYVAL(maker, "copied", .flags = HBUF_KEYVAL_COPY);
	hbuf_handle handle = new_object(pool, NULL), copy;

	ASSERT_EQ(0, hbuf_attr_set(pool, handle, asked, 1));
	ASSERT_EQ(0, hbuf_attr_set(pool, handle, dropped, 2));
	ASSERT_EQ(0, hbuf_attr_set(pool, handle, copied, 3));
	hbuf_pool_close(maker);
	EXPECT_EQ(asked, MAKE_KEYVAL(pool, "asked", .flags = HBUF_KEYVAL_COPY));
	EXPECT_EQ(dropped, MAKE_KEYVAL(pool, "dropped", .flags = HBUF_KEYVAL_COPY));
	EXPECT_EQ(copied, MAKE_KEYVAL(pool, "copied", .flags = HBUF_KEYVAL_COPY));

	ASSERT_EQ(-EREMOTE, hbuf_dup(pool, handle, &copy));
	EXPECT_EQ(0, hbuf_attr_delete(pool, handle, asked));
	ASSERT_EQ(0, hbuf_dup(pool, handle, &copy));
	EXPECT_EQ(-ENODATA, get_attr(pool, NULL, copy, dropped));
	EXPECT_EQ(3, get_attr(pool, NULL, copy, copied));
	EXPECT_EQ(0, hbuf_put(pool, copy));
	EXPECT_EQ(0, hbuf_put(pool, handle));
}

TEST_HARNESS_MAIN
