// SPDX-License-Identifier: MIT
/* What a port of MPI needs, beyond what ports/mpi_keyvals.c compares with Open MPI. */
#include "callback_log.h"
#include "helpers/procs.h"

TABLE_FIXTURE(mpi);

/* A private table's keyvals have no name. */
#define KEYVAL(name, ...) MAKE_KEYVAL(self->pool, self->pool ? name : NULL, __VA_ARGS__)

#define PRIVATE_ONLY()                                                 \
	do {                                                           \
		if (self->pool)                                        \
			SKIP(return, "others can end a pool's entry"); \
	} while (0)

static uint64_t order;

static int note_order(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle,
		      uint64_t value, void *extra)
{
	order = order * 10 + value;
	return 0;
}

static int dup_with_result(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle,
			   uint64_t value, uint64_t *copy, bool *keep, void *result)
{
	*copy = value + 1;
	*keep = value;
	return *(int *)result;
}

TEST_F(mpi, the_last_set_is_the_first_deleted)
{
	struct hbuf_table *table = OPEN_TABLE(4);
	hbuf_keyval keyvals[] = { KEYVAL("a", .on_delete = note_order),
				  KEYVAL("b", .on_delete = note_order),
				  KEYVAL("c", .on_delete = note_order) };
	hbuf_handle handle = new_object(NULL, table);

	EXPECT_EQ(0, set_attr(NULL, table, handle, keyvals[1], 1));
	EXPECT_EQ(0, set_attr(NULL, table, handle, keyvals[2], 2));
	EXPECT_EQ(0, set_attr(NULL, table, handle, keyvals[0], 3));
	EXPECT_EQ(0, set_attr(NULL, table, handle, keyvals[2], 4));
	EXPECT_EQ(0, end_object(NULL, table, handle));
	EXPECT_EQ(2431, order);
	for (int i = 0; i < 3; i++)
		EXPECT_EQ(0, hbuf_keyval_free(self->pool, keyvals[i]));
}

TEST_F(mpi, a_duplicate_has_its_own_value_and_any_code_but_zero_undoes_it)
{
	static int result;
	struct hbuf_table *table = OPEN_TABLE(4);
	hbuf_keyval keyval = KEYVAL("k", .on_dup = dup_with_result, .extra = &result);
	hbuf_handle handle = insert_value(table, 7, 0), copy = 0;

	EXPECT_EQ(0, set_attr(NULL, table, handle, keyval, 5));
	for (result = -1; result <= 2; result += result < 0 ? 2 : 1)
		EXPECT_EQ(-abs(result), hbuf_table_dup_as(table, handle, 8, 0, &copy));
	EXPECT_EQ(1, table_stats(table).count);

	result = 0;
	ASSERT_EQ(0, hbuf_table_dup_as(table, handle, 8, 0, &copy));
	EXPECT_EQ(8, value_at(table, hbuf_handle_index(copy)));
	EXPECT_EQ(6, get_attr(NULL, table, copy, keyval));
	EXPECT_EQ(0, set_attr(NULL, table, handle, keyval, 0));
	ASSERT_EQ(0, hbuf_table_dup(table, handle, 0, &copy));
	EXPECT_EQ(-ENODATA, get_attr(NULL, table, copy, keyval));
	EXPECT_EQ(0, hbuf_keyval_free(self->pool, keyval));
}

TEST_F(mpi, every_way_to_end_an_entry_asks_first_but_a_close_does_not_listen)
{
	struct hbuf_table *table = OPEN_TABLE(4);
	hbuf_handle handle = new_object(NULL, table);

	PRIVATE_ONLY();
	EXPECT_EQ(0, set_attr(NULL, table, handle, logged(NULL, NULL, logs), 5));
	EXPECT_EQ(0, hbuf_keyval_free(NULL, logs->keyval));
	EXPECT_EQ(-ENOKEY, hbuf_keyval_free(NULL, logs->keyval));
	EXPECT_EQ(-ENOKEY, set_attr(NULL, table, handle, logs->keyval, 6));
	logs->delete_result = 3;
	EXPECT_EQ(-3, hbuf_table_remove(table, handle, NULL));
	EXPECT_EQ(-3, hbuf_table_remove_at(table, 0, NULL));
	EXPECT_EQ(-3, hbuf_table_set(table, 0, 1, 0, NULL));
	EXPECT_EQ(-3, delete_attr(NULL, table, handle, logs->keyval));
	EXPECT_EQ(-EEXIST, hbuf_table_insert_at(table, 0, 1, 0, NULL));
	EXPECT_EQ(-ESTALE, hbuf_table_remove(table, handle + (1ULL << 40), NULL));
	EXPECT_EQ(5, get_attr(NULL, table, handle, logs->keyval));
	EXPECT_EQ(4, logs->deletes);
	EXPECT_EQ(0, logs->destroys);

	hbuf_table_close(table);
	self->table = NULL;
	EXPECT_EQ(5, logs->deletes);
	EXPECT_EQ(1, logs->destroys);
}

TEST_F(mpi, a_failed_duplicate_goes_even_if_its_copies_refuse)
{
	struct hbuf_table *table = OPEN_TABLE(4);
	hbuf_handle handle = new_object(NULL, table), copy = 0;

	PRIVATE_ONLY();
	for (int i = 0; i < 2; i++) {
		EXPECT_EQ(0, set_attr(NULL, table, handle, logged(NULL, NULL, &logs[i]), 5));
		EXPECT_EQ(0, hbuf_keyval_free(NULL, logs[i].keyval));
	}
	logs[0].delete_result = -EIO;
	logs[1].copy_result = -EMLINK;
	hbuf_table_private(&table, &(struct hbuf_table_params){ .max_entries = -1 });
	EXPECT_EQ(-EMLINK, hbuf_table_dup(table, handle, 0, &copy));
	EXPECT_STREQ(hbuf_strerror(EMLINK), hbuf_error_detail(EMLINK));
	EXPECT_EQ(105, logs[0].value);
	EXPECT_EQ(1, table_stats(table).count);
}

static int meddle(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle, uint64_t child,
		  void *table)
{
	CHECK_EQ(child, get_attr(NULL, table, handle, keyval));
	CHECK_EQ(-EBUSY, set_attr(NULL, table, handle, keyval, 1));
	CHECK_EQ(-EBUSY, delete_attr(NULL, table, handle, keyval));
	CHECK_EQ(-EBUSY, end_object(NULL, table, handle));
	return child ? end_object(NULL, table, child) : 0;
}

TEST_F(mpi, a_delete_callback_can_end_other_entries_but_not_its_own)
{
	struct hbuf_table *table = OPEN_TABLE(4);
	hbuf_handle last = 0;
	hbuf_keyval keyval;

	PRIVATE_ONLY();
	keyval = KEYVAL(NULL, .on_delete = meddle, .extra = table);
	for (int i = 0; i < 3; i++) {
		hbuf_handle child = last;

		last = new_object(NULL, table);
		EXPECT_EQ(0, set_attr(NULL, table, last, keyval, child));
	}
	EXPECT_EQ(0, end_object(NULL, table, last));
	EXPECT_EQ(0, table_stats(table).count);
	EXPECT_EQ(-ESTALE, get_attr(NULL, table, last, keyval));
	EXPECT_EQ(-ENODATA, get_attr(NULL, table, new_object(NULL, table), keyval));
	EXPECT_EQ(0, hbuf_keyval_free(NULL, keyval));
	EXPECT_EQ(-ENOKEY, get_attr(NULL, table, new_object(NULL, table), keyval));
}

static pid_t parent;
static int gate[2];

static int wait_in_parent(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle,
			  uint64_t value, void *extra)
{
	return getpid() == parent && read(gate[0], &value, 1) != 1;
}

static int remove_first(void *table)
{
	return hbuf_table_remove_at(table, 0, NULL);
}

TEST_F(mpi, a_child_is_not_held_up_by_a_callback_in_a_thread_that_it_lacks)
{
	struct hbuf_table *table = OPEN_TABLE(4);
	hbuf_keyval keyval;
	struct job job;

	PRIVATE_ONLY();
	parent = getpid();
	ASSERT_EQ(0, pipe(gate));
	keyval = KEYVAL(NULL, .on_delete = wait_in_parent);
	EXPECT_EQ(0, set_attr(NULL, table, new_object(NULL, table), keyval, 1));
	job_start_blocked(&job, remove_first, table);
	EXPECT_EQ(0, reap(IN_CHILD(CHECK_EQ(0, remove_first(table)))));
	EXPECT_EQ(1, write(gate[1], "", 1));
	EXPECT_EQ(0, job_finish(&job));
	EXPECT_EQ(0, hbuf_keyval_free(NULL, keyval));
}

TEST_F(mpi, the_two_kinds_of_keyval_do_not_mix)
{
	struct hbuf_keyval_params both = { .on_copy = log_copy, .on_dup = dup_with_result };
	hbuf_keyval keyval = make_keyval(NULL, NULL, NULL), other;
	struct hbuf_table *table = OPEN_TABLE(4);

	EXPECT_EQ(self->pool ? -ENOKEY : 0,
		  set_attr(NULL, table, new_object(NULL, table), keyval, 1));
	EXPECT_EQ(-EINVAL, hbuf_keyval_create(NULL, "name", NULL, &other));
	EXPECT_EQ(-EINVAL, hbuf_keyval_create(NULL, NULL, &both, &other));
	EXPECT_EQ(-ENOKEY, hbuf_keyval_find(NULL, "name", &other));
	EXPECT_EQ(0, hbuf_keyval_free(NULL, keyval));
}

TEST_HARNESS_MAIN
