// SPDX-License-Identifier: MIT
/* Callbacks that call the library, from many threads at once. */
#include "kselftest_harness.h"
#include "helpers/procs.h"
#include "helpers/tables.h"

#define THREADS 4

/* Each attribute's value is a buffer of the maker's, which its callbacks copy and release. */
struct counts {
	atomic_int made, deleted, destroyed;
};

static struct hbuf_pool *maker, *peer;
static struct hbuf_table *table;
static struct counts counts;
static hbuf_handle shared;
static hbuf_keyval keyval;
static atomic_bool stop;

static int rounds(void)
{
	return shortened(in_guest() ? 400 : 2000);
}

static uint64_t new_value(struct counts *of)
{
	of->made++;
	return publish_pattern(maker, 64, 1);
}

static int on_copy(struct hbuf_pool *pool, hbuf_keyval id, hbuf_handle handle, uint64_t value,
		   uint64_t *copy, void *extra)
{
	*copy = new_value(extra);
	return 1;
}

/* A second callback for one value would find its handle stale. */
static int on_delete(struct hbuf_pool *pool, hbuf_keyval id, hbuf_handle handle, uint64_t value,
		     void *extra)
{
	struct counts *of = extra;

	CHECK_EQ(0, hbuf_put(pool, value));
	CHECK_EQ(0, of->destroyed);
	of->deleted++;
	return 0;
}

static void on_destroy(hbuf_keyval id, void *extra)
{
	struct counts *of = extra;

	CHECK_EQ(of->made, of->deleted);
	CHECK_EQ(0, of->destroyed++);
}

static hbuf_keyval counted(const char *name, struct counts *of)
{
	return MAKE_KEYVAL(maker, name, .on_copy = on_copy, .on_delete = on_delete,
			   .on_destroy = on_destroy, .extra = of);
}

static int dispatch(void *arg)
{
	struct hbuf_event events[4];

	while (!stop) {
		int ret = hbuf_events(maker, events, ARRAY_SIZE(events), hbuf_after_ms(10));

		CHECK(ret > 0 || ret == -ETIMEDOUT);
	}
	return 0;
}

static void run_threads(int (*work)(void *arg))
{
	static int numbers[THREADS];
	struct job workers[THREADS], dispatchers[2];

	for (int i = 0; i < ARRAY_SIZE(dispatchers); i++)
		job_start(&dispatchers[i], dispatch, NULL);
	for (int i = 0; i < THREADS; i++) {
		numbers[i] = i;
		job_start(&workers[i], work, &numbers[i]);
	}
	for (int i = 0; i < THREADS; i++)
		CHECK_EQ(0, job_finish(&workers[i]));
	stop = true;
	for (int i = 0; i < ARRAY_SIZE(dispatchers); i++)
		CHECK_EQ(0, job_finish(&dispatchers[i]));
	drain_events(maker);
}

BACKEND_FIXTURE(attrs);

static int churn(void *arg)
{
	struct hbuf_pool *client = *(int *)arg & 1 ? peer : maker;

	for (int i = rounds(); i; i--) {
		struct hbuf_table *in = i & 1 ? table : NULL;
		hbuf_handle handle = new_object(maker, in), copy;
		int ret;

		CHECK_EQ(0, hbuf_attr_set(client, shared, keyval, new_value(&counts)));
		CHECK_EQ(0, set_attr(maker, in, handle, keyval, new_value(&counts)));
		CHECK_EQ(0, dup_object(maker, in, in ? handle : shared, &copy));
		CHECK_EQ(0, end_object(maker, in, handle));
		CHECK_EQ(0, end_object(maker, in, copy));
		ret = hbuf_attr_delete(client, shared, keyval);
		CHECK(!ret || ret == -ENODATA);
	}
	return 0;
}

TEST_F(attrs, each_value_is_deleted_once)
{
	maker = OPEN_POOL(.size = MiB(4));
	peer = dup_pool(maker, 0);
	table = open_table(maker, "t", 0, 0);
	keyval = counted("k", &counts);
	shared = new_object(maker, NULL);
	run_threads(churn);

	EXPECT_EQ(0, hbuf_put(maker, shared));
	EXPECT_EQ(0, hbuf_keyval_free(maker, keyval));
	CHECK(counts.deleted >= 2 * THREADS * rounds());
	CHECK_EQ(1, counts.destroyed);
	hbuf_table_close(table);
	hbuf_pool_close(peer);
}

static struct counts lives[THREADS][2000];

static int make_and_free(void *arg)
{
	const int number = *(int *)arg;
	char name[] = { (char)('a' + number), 0 };

	for (int i = 0; i < rounds(); i++) {
		struct counts *of = &lives[number][i];
		hbuf_keyval own = counted(name, of);

		for (int j = 0; j < 3; j++)
			CHECK_EQ(0, hbuf_attr_set(peer, shared, own, new_value(of)));
		CHECK_EQ(0, hbuf_keyval_free(maker, own));
		CHECK_EQ(0, hbuf_attr_delete(i & 1 ? peer : maker, shared, own));
		/* Keyvals whose events wait still count against the pool's limit. */
		if (!(i % 64))
			drain_events(maker);
	}
	return 0;
}

TEST_F(attrs, a_destructor_runs_once_after_the_last_delete)
{
	maker = OPEN_POOL(.size = MiB(4));
	peer = dup_pool(maker, 0);
	shared = new_object(maker, NULL);
	run_threads(make_and_free);
	for (int i = 0; i < THREADS * rounds(); i++)
		CHECK_EQ(1, lives[i % THREADS][i / THREADS].destroyed);
	EXPECT_EQ(0, hbuf_put(maker, shared));
	hbuf_pool_close(peer);
}

static int fail_with_value(struct hbuf_pool *pool, hbuf_keyval id, hbuf_handle handle,
			   uint64_t value, void *extra)
{
	return -(int)value;
}

static int expect_own_failure(void *arg)
{
	const int error = 1000 + *(int *)arg;

	for (int i = rounds(); i; i--) {
		hbuf_handle handle = new_object(maker, NULL);

		CHECK_EQ(0, hbuf_attr_set(maker, handle, keyval, error));
		CHECK_EQ(-error, hbuf_put(maker, handle));
	}
	return 0;
}

TEST_F(attrs, a_failure_reaches_the_thread_that_caused_it)
{
	maker = OPEN_POOL(.size = MiB(4));
	keyval = MAKE_KEYVAL(maker, "k", .on_delete = fail_with_value);
	run_threads(expect_own_failure);
}

static int keep_busy(void *arg)
{
	while (!stop)
		CHECK_EQ(-ESTALE, hbuf_put(peer, 1));
	return 0;
}

/* A long unlink lets other clients have the pool's lock now and then. */
TEST_F(attrs, an_unlink_runs_every_callback_while_others_work)
{
	struct job jobs[2];

	maker = OPEN_POOL(.size = MiB(4));
	peer = dup_pool(maker, 0);
	keyval = MAKE_KEYVAL(maker, "k", .on_delete = fail_with_value);
	for (int i = 0; i < ARRAY_SIZE(jobs); i++)
		job_start(&jobs[i], keep_busy, NULL);
	for (int round = 0; round < shortened(in_guest() ? 1 : 20); round++) {
		table = open_table(maker, "t", 0, 0);
		for (int i = 0; i < 5000; i++)
			CHECK_EQ(0, set_attr(maker, table, new_object(maker, table), keyval,
					     i == 4999 ? EDOM : 0));
		hbuf_table_close(table);
		CHECK_EQ(-EDOM, hbuf_table_unlink(maker, "t"));
		CHECK_EQ(0, drain_events(maker));
	}
	stop = true;
	for (int i = 0; i < ARRAY_SIZE(jobs); i++)
		EXPECT_EQ(0, job_finish(&jobs[i]));
	hbuf_pool_close(peer);
}

TEST_HARNESS_MAIN
