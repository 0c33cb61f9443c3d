// SPDX-License-Identifier: MIT
/* Attributes and keyvals. The "objects" tests run on buffers and then on table entries. */
#include "kselftest_harness.h"
#include "helpers/tables.h"

/* What a keyval's callbacks saw, and what they are to return. */
struct log {
	int copies, deletes, destroys;
	int copy_result, delete_result;
	hbuf_keyval keyval;
	hbuf_handle handle;
	uint64_t value;
};

static int log_copy(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle, uint64_t value,
		    uint64_t *copy, void *extra)
{
	struct log *log = extra;

	CHECK_EQ(log->keyval, keyval);
	log->copies++;
	log->handle = handle;
	*copy = value + 100;
	return log->copy_result;
}

static int log_delete(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle,
		      uint64_t value, void *extra)
{
	struct log *log = extra;

	CHECK_EQ(log->keyval, keyval);
	CHECK_EQ(0, log->destroys);
	log->deletes++;
	log->handle = handle;
	log->value = value;
	return log->delete_result;
}

static void log_destroy(hbuf_keyval keyval, void *extra)
{
	struct log *log = extra;

	CHECK_EQ(log->keyval, keyval);
	log->destroys++;
}

/* A log must outlast its keyval, which may last until the fixture's teardown. */
static struct log logs[4];

static hbuf_keyval logged(struct hbuf_pool *pool, const char *name, struct log *log)
{
	*log = (struct log){ .copy_result = 1 };
	log->keyval = MAKE_KEYVAL(pool, name, .on_copy = log_copy, .on_delete = log_delete,
				  .on_destroy = log_destroy, .extra = log);
	return log->keyval;
}

BACKEND_FIXTURE(objects);

/* The body gets two clients and their views of a table, or NULL for buffers. */
#define OBJECT_TEST(name)                                                                          \
	static void name(struct hbuf_pool *pool, struct hbuf_table *table, struct hbuf_pool *peer, \
			 struct hbuf_table *view);                                                 \
	TEST_F(objects, name##_on_buffers)                                                         \
	{                                                                                          \
		run_on(OPEN_POOL(.size = MiB(1)), false, name);                                    \
	}                                                                                          \
	TEST_F(objects, name##_on_entries)                                                         \
	{                                                                                          \
		run_on(OPEN_POOL(.size = MiB(1)), true, name);                                     \
	}                                                                                          \
	static void name(struct hbuf_pool *pool, struct hbuf_table *table, struct hbuf_pool *peer, \
			 struct hbuf_table *view)

static void run_on(struct hbuf_pool *pool, bool entries,
		   void (*body)(struct hbuf_pool *pool, struct hbuf_table *table,
				struct hbuf_pool *peer, struct hbuf_table *view))
{
	struct hbuf_pool *peer = dup_pool(pool, 0);
	struct hbuf_table *table = entries ? open_table(pool, "t", 0, 0) : NULL;
	struct hbuf_table *view = entries ? find_table(peer, "t") : NULL;

	body(pool, table, peer, view);
	if (entries)
		CHECK_EQ(0, table_stats(table).count);
	hbuf_table_close(view);
	hbuf_table_close(table);
	hbuf_pool_close(peer);
}

OBJECT_TEST(every_client_sees_them)
{
	hbuf_keyval keyval = make_keyval(pool, "k", NULL), found;
	hbuf_handle handle = new_object(pool, table);

	CHECK_EQ(0, hbuf_keyval_find(peer, "k", &found));
	CHECK_EQ(keyval, found);
	CHECK_EQ(-ENODATA, get_attr(pool, table, handle, keyval));
	CHECK_EQ(0, set_attr(pool, table, handle, keyval, 0));
	CHECK_EQ(0, get_attr(peer, view, handle, keyval));
	CHECK_EQ(0, set_attr(peer, view, handle, keyval, INT64_MAX));
	CHECK_EQ(INT64_MAX, get_attr(pool, table, handle, keyval));
	CHECK_EQ(0, delete_attr(peer, view, handle, keyval));
	CHECK_EQ(-ENODATA, delete_attr(pool, table, handle, keyval));

	for (hbuf_keyval bad = 0; bad <= keyval + 1; bad += keyval + 1) {
		CHECK_EQ(-ENOKEY, set_attr(pool, table, handle, bad, 1));
		CHECK_EQ(-ENOKEY, get_attr(pool, table, handle, bad));
		CHECK_EQ(-ENOKEY, delete_attr(pool, table, handle, bad));
	}
	CHECK_EQ(0, set_attr(pool, table, handle, keyval, 1));
	CHECK_EQ(0, end_object(pool, table, handle));
	CHECK_EQ(-ESTALE, set_attr(pool, table, handle, keyval, 1));
	CHECK_EQ(-ESTALE, get_attr(pool, table, handle, keyval));
	CHECK_EQ(-ESTALE, delete_attr(pool, table, handle, keyval));

	handle = new_object(pool, table);
	CHECK_EQ(-ENODATA, get_attr(pool, table, handle, keyval));
	CHECK_EQ(0, end_object(pool, table, handle));
}

OBJECT_TEST(each_end_runs_the_callback_and_returns_its_failure)
{
	hbuf_keyval keyval = logged(pool, "k", logs);
	hbuf_handle handle = new_object(pool, table);

	for (int fails = 0; fails < 2; fails++) {
		const int result = fails ? -EDOM : 0;

		*logs = (struct log){ .keyval = keyval, .delete_result = result };
		CHECK_EQ(0, set_attr(pool, table, handle, keyval, 1));
		CHECK_EQ(result, set_attr(pool, table, handle, keyval, 2));
		CHECK(logs->deletes == 1 && logs->value == 1 && logs->handle == handle);
		CHECK_EQ(result, delete_attr(pool, table, handle, keyval));
		CHECK(logs->deletes == 2 && logs->value == 2);
		CHECK_EQ(0, set_attr(pool, table, handle, keyval, 3));
		CHECK_EQ(result, end_object(pool, table, handle));
		CHECK(logs->deletes == 3 && logs->value == 3 && logs->handle == handle);
		CHECK_EQ(-ESTALE, get_attr(pool, table, handle, keyval));
		handle = new_object(pool, table);
	}
	CHECK_EQ(0, end_object(pool, table, handle));
	CHECK_EQ(0, drain_events(pool));
}

OBJECT_TEST(what_others_end_waits_as_events)
{
	hbuf_keyval keyval = logged(pool, "k", logs);
	hbuf_handle handle = new_object(peer, view), own = new_object(pool, table);
	struct hbuf_event event;

	logs->delete_result = -EDOM;
	for (int i = 0; i < 1000; i++)
		CHECK_EQ(0, set_attr(peer, view, handle, keyval, i));
	CHECK_EQ(0, end_object(peer, view, handle));
	CHECK_EQ(0, end_object(pool, table, own));
	CHECK_EQ(0, hbuf_keyval_free(pool, keyval));
	CHECK_EQ(0, drain_events(peer));
	for (int i = 0; i < 1000; i++) {
		CHECK_EQ(i, logs->deletes);
		CHECK_EQ(1, hbuf_events(pool, &event, 1, HBUF_NOWAIT));
		CHECK_EQ(HBUF_EVENT_ATTR_DELETED, event.type);
		CHECK(event.handle == handle && event.keyval == keyval && event.result == -EDOM);
		CHECK_EQ(i, logs->value);
	}
	CHECK_EQ(1, hbuf_events(pool, &event, 1, HBUF_NOWAIT));
	CHECK(event.type == HBUF_EVENT_KEYVAL_DESTROYED && event.keyval == keyval);
	CHECK_EQ(1, logs->destroys);
	CHECK_EQ(0, drain_events(pool));
}

OBJECT_TEST(a_duplicate_drops_copies_or_asks)
{
	const hbuf_keyval keyvals[] = { make_keyval(pool, "drop", NULL),
					MAKE_KEYVAL(pool, "copy", .flags = HBUF_KEYVAL_COPY),
					logged(pool, "accept", &logs[0]),
					logged(pool, "decline", &logs[1]) };
	const int64_t expected[] = { -ENODATA, 1, 102, -ENODATA };
	hbuf_handle handle = new_object(pool, table), copy;

	logs[1].copy_result = 0;
	for (int i = 0; i < 4; i++)
		CHECK_EQ(0, set_attr(pool, table, handle, keyvals[i], i));
	CHECK_EQ(0, dup_object(pool, table, handle, &copy));
	CHECK(logs[0].copies == 1 && logs[1].copies == 1 && logs[0].handle == handle);
	for (int i = 0; i < 4; i++) {
		CHECK_EQ(i, get_attr(pool, table, handle, keyvals[i]));
		CHECK_EQ(expected[i], get_attr(pool, table, copy, keyvals[i]));
	}
	CHECK_EQ(0, end_object(pool, table, copy));
	CHECK(logs[0].deletes == 1 && logs[0].value == 102 && !logs[1].deletes);

	copy = 0;
	CHECK_EQ(-EREMOTE, dup_object(peer, view, handle, &copy));
	CHECK(!copy && logs[0].copies == 1);
	CHECK_EQ(0, delete_attr(pool, table, handle, keyvals[2]));
	CHECK_EQ(0, delete_attr(pool, table, handle, keyvals[3]));
	CHECK_EQ(0, dup_object(peer, view, handle, &copy));
	CHECK_EQ(1, get_attr(peer, view, copy, keyvals[1]));
	CHECK_EQ(0, end_object(peer, view, copy));
	CHECK_EQ(0, end_object(pool, table, handle));
}

OBJECT_TEST(a_failed_copy_undoes_the_duplicate)
{
	hbuf_handle handle = new_object(pool, table), copy = 0;

	CHECK_EQ(0, set_attr(pool, table, handle, logged(pool, "a", &logs[0]), 1));
	CHECK_EQ(0, set_attr(pool, table, handle, logged(pool, "b", &logs[1]), 2));
	CHECK_EQ(0, set_attr(pool, table, handle, logged(pool, "c", &logs[2]), 3));
	logs[1].copy_result = -EDOM;
	CHECK_EQ(-EDOM, dup_object(pool, table, handle, &copy));
	CHECK_EQ(0, copy);
	CHECK(logs[0].copies == 1 && logs[0].deletes == 1 && logs[0].value == 101);
	CHECK(!logs[1].deletes && !logs[2].copies && !logs[2].deletes);
	CHECK_EQ(0, end_object(pool, table, handle));
}

OBJECT_TEST(a_freed_keyval_lasts_until_its_last_attribute)
{
	hbuf_keyval keyval = logged(pool, "k", logs), other;
	hbuf_handle handle = new_object(pool, table), copy;

	CHECK_EQ(0, set_attr(pool, table, handle, keyval, 1));
	CHECK_EQ(-EREMOTE, hbuf_keyval_free(peer, keyval));
	CHECK_EQ(0, hbuf_keyval_free(pool, keyval));
	CHECK_EQ(-ENOKEY, hbuf_keyval_free(pool, keyval));
	CHECK_EQ(-ENOKEY, hbuf_keyval_find(pool, "k", &other));
	CHECK_EQ(-ENOKEY, set_attr(pool, table, handle, keyval, 2));
	CHECK(make_keyval(peer, "k", NULL) != keyval);

	CHECK_EQ(0, dup_object(pool, table, handle, &copy));
	CHECK_EQ(0, end_object(pool, table, handle));
	CHECK_EQ(101, get_attr(peer, view, copy, keyval));
	CHECK_EQ(0, logs->destroys);
	CHECK_EQ(0, delete_attr(pool, table, copy, keyval));
	CHECK(logs->deletes == 2 && logs->destroys == 1);
	CHECK_EQ(-ENOKEY, get_attr(pool, table, copy, keyval));
	CHECK_EQ(0, end_object(pool, table, copy));
}

OBJECT_TEST(the_next_maker_answers_only_for_its_own)
{
	struct hbuf_pool *maker = dup_pool(pool, 0);
	hbuf_keyval keyval = logged(maker, "k", &logs[0]);
	hbuf_handle handle = new_object(pool, table), copy;

	CHECK_EQ(0, set_attr(pool, table, handle, keyval, 1));
	hbuf_pool_close(maker);
	CHECK(logs[0].destroys == 1 && !logs[0].deletes);
	CHECK_EQ(-EREMOTE, dup_object(pool, table, handle, &copy));

	CHECK_EQ(keyval, logged(pool, "k", &logs[1]));
	CHECK_EQ(1, get_attr(pool, table, handle, keyval));
	CHECK_EQ(-EREMOTE, dup_object(pool, table, handle, &copy));
	CHECK_EQ(0, set_attr(pool, table, handle, keyval, 2));
	CHECK_EQ(0, logs[1].deletes);
	CHECK_EQ(0, end_object(pool, table, handle));
	CHECK_EQ(0, hbuf_keyval_free(pool, keyval));
	CHECK(logs[1].deletes == 1 && logs[1].destroys == 1);
}

/* The value is another object to end, or 0; @extra is the table. */
static int end_next(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle, uint64_t value,
		    void *extra)
{
	logs->deletes++;
	return value ? end_object(pool, extra, value) : hbuf_keyval_free(pool, keyval);
}

OBJECT_TEST(callbacks_may_call_the_library)
{
	hbuf_handle head = 0;

	logs->keyval = MAKE_KEYVAL(pool, "next", .on_delete = end_next, .extra = table);
	for (int i = 0; i < 50; i++) {
		hbuf_handle handle = new_object(pool, table);

		CHECK_EQ(0, set_attr(pool, table, handle, logs->keyval, head));
		head = handle;
	}
	CHECK_EQ(0, end_object(pool, table, head));
	CHECK_EQ(50, logs->deletes);
	CHECK_EQ(-ENOKEY, hbuf_keyval_free(pool, logs->keyval));
}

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
