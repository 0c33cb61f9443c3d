// SPDX-License-Identifier: MIT
/* Threads that race over the attributes of a private table's few entries. */
#include "helpers/tables.h"
#include "kselftest_harness.h"

#define ENTRIES 3
#define THREADS 3

static struct hbuf_table *table;
static atomic_long values, keyvals;
static _Atomic hbuf_keyval current;

static int on_dup(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle, uint64_t value,
		  uint64_t *copy, bool *keep, void *extra)
{
	values++;
	*keep = true;
	return 0;
}

static int on_delete(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle, uint64_t value,
		     void *extra)
{
	if (value % 8 == 0)
		sched_yield();
	values--;
	return 0;
}

static void on_destroy(hbuf_keyval keyval, void *extra)
{
	keyvals--;
}

static hbuf_keyval new_keyval(void)
{
	keyvals++;
	return MAKE_KEYVAL(NULL, NULL, .on_dup = on_dup, .on_delete = on_delete,
			   .on_destroy = on_destroy);
}

static int churn(void *state)
{
	for (int round = shortened(100000); round; round--) {
		int choice = random_below(state, 20);
		hbuf_handle handle = 0;

		if (hbuf_table_at(table, random_below(state, ENTRIES), NULL, &handle))
			hbuf_table_insert(table, 0, 0, &handle);
		else if (choice < 10)
			values += !set_attr(NULL, table, handle, current, round);
		else if (choice < 12)
			delete_attr(NULL, table, handle, current);
		else if (choice < 15)
			hbuf_table_dup(table, handle, 0, &handle);
		else if (choice < 18)
			end_object(NULL, table, handle);
		else if (choice < 19)
			hbuf_table_set(table, hbuf_handle_index(handle), 0, 0, NULL);
		else
			CHECK_EQ(0,
				 hbuf_keyval_free(NULL, atomic_exchange(&current, new_keyval())));
	}
	return 0;
}

TEST(each_value_is_deleted_once_and_each_keyval_destroyed_once)
{
	uint64_t seed = random_seed(), states[THREADS];
	struct job jobs[THREADS];

	table = open_table(NULL, NULL, 0, ENTRIES);
	current = new_keyval();
	for (int i = 0; i < THREADS; i++) {
		states[i] = random_next(&seed);
		job_start(&jobs[i], churn, &states[i]);
	}
	for (int i = 0; i < THREADS; i++)
		job_finish(&jobs[i]);
	EXPECT_EQ(0, hbuf_keyval_free(NULL, current));
	hbuf_table_close(table);
	EXPECT_EQ(0, atomic_load(&values));
	EXPECT_EQ(0, atomic_load(&keyvals));
}

TEST_HARNESS_MAIN
