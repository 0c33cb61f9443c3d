// SPDX-License-Identifier: MIT
/*
 * Runs each step of a seeded script on Open MPI's communicators and on a private table's entries,
 * and compares the results and the callbacks.
 *
 * MPI leaves open the order in which a duplicate's attributes are copied, and so also the order in
 * which those copies are deleted. Callbacks are therefore compared in order of the step that set
 * their attribute, and within one step, of keyval.
 */
#include <mpi.h>

#include "helpers/tables.h"
#include "kselftest_harness.h"

#define COMMS 6
#define KEYVALS 8
#define STEPS 200000

enum side {
	MPI,
	HBUF
};

enum copying {
	DROPS,
	SAME,
	ASKS,
	WAYS_TO_COPY
};

struct call {
	int64_t deletes, age, keyval, comm, value;
	/* What the callback saw through its handle, of every keyval that has not been freed. */
	int64_t seen;
};

struct keyval {
	int number;
	int mpi;
	hbuf_keyval hbuf;
};

static struct {
	bool live;
	MPI_Comm mpi;
	hbuf_handle hbuf;
	/* By a keyval's number: the step that set it, and whether that was a duplication. */
	int set_at[STEPS / 20];
	bool copied[STEPS / 20];
} comms[COMMS];

static struct keyval keyvals[STEPS / 20], *current[KEYVALS];
static struct hbuf_table *table;
static struct call calls[2][ARRAY_SIZE(keyvals)];
static int nr_calls[2], nr_keyvals, step, failing, failure;
static uint64_t state;
static int seen_deletes, seen_copies, seen_refusals, seen_failed_copies;

static int64_t get(enum side side, int comm, const struct keyval *keyval)
{
	void *value;
	int found;

	if (side == HBUF)
		return get_attr(NULL, table, comms[comm].hbuf, keyval->hbuf);
	CHECK_EQ(MPI_SUCCESS, MPI_Comm_get_attr(comms[comm].mpi, keyval->mpi, &value, &found));
	return found ? (intptr_t)value : -ENODATA;
}

/* Returns the callback's result. @comm is COMMS for a duplicate that is being undone. */
static int note(enum side side, bool deletes, int comm, const struct keyval *keyval, int64_t value)
{
	struct call call = { deletes, 0, keyval->number, comm, value, 0 };

	if (comm == COMMS)
		return 0;
	call.age = deletes ? step - comms[comm].set_at[keyval->number] : 0;
	for (int i = 0; i < KEYVALS; i++)
		if (!deletes || current[i] == keyval ||
		    comms[comm].set_at[current[i]->number] != comms[comm].set_at[keyval->number])
			call.seen = (call.seen * 31 + get(side, comm, current[i])) % 1000000007;
	calls[side][nr_calls[side]++] = call;
	return keyval->number == failing ? failure : 0;
}

static int find_mpi(MPI_Comm handle)
{
	int comm = 0;

	while (comm < COMMS && !(comms[comm].live && comms[comm].mpi == handle))
		comm++;
	return comm;
}

/* An entry's value is its number, so this also shows that the handle is still good. */
static int find_hbuf(hbuf_handle handle)
{
	uint64_t comm = 0;

	CHECK_EQ(0, hbuf_table_lookup(table, handle, &comm));
	return comms[comm].live ? (int)comm : COMMS;
}

static int mpi_copy(MPI_Comm comm, int id, void *keyval, void *value, void *copy, int *keep)
{
	*(intptr_t *)copy = (intptr_t)value + 1;
	*keep = (intptr_t)value % 3 != 0;
	return note(MPI, false, find_mpi(comm), keyval, (intptr_t)value);
}

static int hbuf_copy(struct hbuf_pool *pool, hbuf_keyval id, hbuf_handle handle, uint64_t value,
		     uint64_t *copy, bool *keep, void *keyval)
{
	*copy = value + 1;
	*keep = value % 3;
	return note(HBUF, false, find_hbuf(handle), keyval, value);
}

static int mpi_delete(MPI_Comm comm, int id, void *value, void *keyval)
{
	return note(MPI, true, find_mpi(comm), keyval, (intptr_t)value);
}

static int hbuf_delete(struct hbuf_pool *pool, hbuf_keyval id, hbuf_handle handle, uint64_t value,
		       void *keyval)
{
	return note(HBUF, true, find_hbuf(handle), keyval, value);
}

/* Open MPI does not always pass a callback's own code on. */
static void check_results(int mpi, int hbuf)
{
	CHECK_EQ(mpi == MPI_SUCCESS ? 0 : -failure, hbuf);
}

static void create_keyval(int place)
{
	static MPI_Comm_copy_attr_function *const ways[] = { MPI_COMM_NULL_COPY_FN, MPI_COMM_DUP_FN,
							     mpi_copy };
	enum copying copying = random_below(&state, WAYS_TO_COPY);
	struct keyval *keyval = current[place] = &keyvals[nr_keyvals];

	keyval->number = nr_keyvals++;
	CHECK_EQ(MPI_SUCCESS,
		 MPI_Comm_create_keyval(ways[copying], mpi_delete, &keyval->mpi, keyval));
	keyval->hbuf = MAKE_KEYVAL(NULL, NULL, .flags = copying == SAME ? HBUF_KEYVAL_COPY : 0,
				   .on_dup = copying == ASKS ? hbuf_copy : NULL,
				   .on_delete = hbuf_delete, .extra = keyval);
}

static void replace_keyval(int place)
{
	int id = current[place]->mpi;

	CHECK_EQ(MPI_SUCCESS, MPI_Comm_free_keyval(&id));
	CHECK_EQ(0, hbuf_keyval_free(NULL, current[place]->hbuf));
	create_keyval(place);
}

static void set(int comm, const struct keyval *keyval)
{
	intptr_t value = random_below(&state, 1000);
	int ret = MPI_Comm_set_attr(comms[comm].mpi, keyval->mpi, (void *)value);

	check_results(ret, hbuf_table_attr_set(table, comms[comm].hbuf, keyval->hbuf, value));
	seen_refusals += !!ret;
	if (ret)
		return;
	comms[comm].set_at[keyval->number] = step;
	comms[comm].copied[keyval->number] = false;
}

static void delete_one(int comm, const struct keyval *keyval)
{
	/* What MPI then returns is not laid down. */
	if (get(MPI, comm, keyval) == -ENODATA)
		return;
	check_results(MPI_Comm_delete_attr(comms[comm].mpi, keyval->mpi),
		      hbuf_table_attr_delete(table, comms[comm].hbuf, keyval->hbuf));
}

static void create_comm(int comm)
{
	CHECK_EQ(MPI_SUCCESS, MPI_Comm_dup(MPI_COMM_SELF, &comms[comm].mpi));
	comms[comm].hbuf = insert_value(table, comm, 0);
	comms[comm].live = true;
}

static void duplicate(int from, int to)
{
	int ret = MPI_Comm_dup(comms[from].mpi, &comms[to].mpi);

	check_results(ret, hbuf_table_dup_as(table, comms[from].hbuf, to, 0, &comms[to].hbuf));
	comms[to].live = !ret;
	for (int i = 0; i < nr_keyvals; i++) {
		comms[to].set_at[i] = step;
		comms[to].copied[i] = true;
	}
	/* Which others were copied first is left open. */
	if (ret)
		nr_calls[MPI] = nr_calls[HBUF] = 0;
	seen_failed_copies += !!ret;
}

static void free_comm(int comm)
{
	MPI_Comm handle = comms[comm].mpi;
	int ret;

	if (failing >= 0 && comms[comm].copied[failing])
		failing = -1;
	ret = MPI_Comm_free(&handle);
	check_results(ret, hbuf_table_remove(table, comms[comm].hbuf, NULL));
	comms[comm].live = ret;
	seen_refusals += !!ret;
}

static int by_age_and_keyval(const void *first, const void *second)
{
	const struct call *a = first, *b = second;

	return (int)(a->age - b->age ?: a->keyval - b->keyval);
}

static void compare_calls(void)
{
	CHECK_EQ(nr_calls[MPI], nr_calls[HBUF]);
	for (int side = MPI; side <= HBUF; side++) {
		for (int i = 1; i < nr_calls[side]; i++)
			CHECK(calls[side][i - 1].age <= calls[side][i].age);
		qsort(calls[side], nr_calls[side], sizeof(struct call), by_age_and_keyval);
	}
	for (int i = 0; i < nr_calls[MPI]; i++) {
		CHECK(!memcmp(&calls[MPI][i], &calls[HBUF][i], sizeof(struct call)));
		++*(calls[MPI][i].deletes ? &seen_deletes : &seen_copies);
	}
	nr_calls[MPI] = nr_calls[HBUF] = 0;
}

static void take_step(void)
{
	int comm = random_below(&state, COMMS), other = random_below(&state, COMMS);
	int place = random_below(&state, KEYVALS), choice = random_below(&state, 100);

	/* Open MPI's MPI_ERR_BUFFER is 1, which on_copy would take for success. */
	failing = random_below(&state, 4) ? -1 : current[random_below(&state, KEYVALS)]->number;
	failure = random_below(&state, 2) ? MPI_ERR_BUFFER : MPI_ERR_OTHER;
	if (!comms[comm].live && comms[other].live)
		duplicate(other, comm);
	else if (!comms[comm].live)
		create_comm(comm);
	else if (choice < 65)
		set(comm, current[place]);
	else if (choice < 80)
		delete_one(comm, current[place]);
	else if (choice < 82 && nr_keyvals < ARRAY_SIZE(keyvals))
		replace_keyval(place);
	else
		free_comm(comm);
}

TEST(a_private_table_makes_the_callbacks_that_open_mpi_makes)
{
	state = random_seed();
	ASSERT_EQ(MPI_SUCCESS, MPI_Init(NULL, NULL));
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	table = open_table(NULL, NULL, 0, COMMS);
	for (int place = 0; place < KEYVALS; place++)
		create_keyval(place);

	for (step = 1; step <= STEPS; step++) {
		take_step();
		compare_calls();
		for (int comm = 0; comm < COMMS; comm++)
			for (int i = 0; comms[comm].live && i < KEYVALS; i++)
				ASSERT_EQ(get(MPI, comm, current[i]), get(HBUF, comm, current[i]));
	}
	TH_LOG("%d deletions, %d refused; %d copies, %d failed", seen_deletes, seen_refusals,
	       seen_copies, seen_failed_copies);
	EXPECT_TRUE(seen_deletes && seen_refusals && seen_copies && seen_failed_copies);
	MPI_Finalize();
}

TEST_HARNESS_MAIN
