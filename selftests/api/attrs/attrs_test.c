// SPDX-License-Identifier: MIT
/* Attributes. Each test runs on buffers, and then on table entries. */
#include "callback_log.h"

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

TEST_HARNESS_MAIN
