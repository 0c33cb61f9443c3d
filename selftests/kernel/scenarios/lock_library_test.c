// SPDX-License-Identifier: MIT
/* A real-time thread is not left waiting for the library's global lock. */
#include <sched.h>

#include "helpers/devices.h"
#include "kselftest_harness.h"

#define PRIORITY 50

static atomic_bool hold, holding;

static void pause_in_fork(void)
{
	holding = hold;
	AWAIT(!hold);
	holding = false;
}

static int fork_once(void *unused)
{
	return reap(IN_CHILD());
}

/* Registered before the library's own handler, this runs after that has taken the lock. */
static struct hbuf_pool *open_first_pool(void)
{
	CHECK_EQ(0, pthread_atfork(pause_in_fork, NULL, NULL));
	return NEW_POOL(.size = MiB(1));
}

static void take_the_lock(struct job *holder)
{
	hold = true;
	job_start(holder, fork_once, NULL);
	AWAIT(holding);
}

static void release_the_lock(struct job *holder)
{
	hold = false;
	CHECK_EQ(0, job_finish(holder));
}

static hbuf_handle handle;

static int export(void *pool)
{
	return hbuf_export(pool, handle, 0);
}

TEST(an_export_does_not_wait_for_it)
{
	struct hbuf_pool *pool = open_first_pool();
	struct job holder, exporter;

	handle = publish_pattern(pool, KiB(64), 0);
	take_the_lock(&holder);
	job_start(&exporter, export, pool);
	AWAIT(exporter.done);
	release_the_lock(&holder);
	EXPECT_LT(2, job_finish(&exporter));
}

static int interrupt_urgently(void *chan)
{
	CHECK_EQ(0, sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ PRIORITY }));
	return hbuf_chan_interrupt(chan, true);
}

/* The real-time priority that a thread runs at, inherited or not. */
static int priority_of(int tid)
{
	char path[64];
	int priority;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", tid);
	file = fopen(path, "r");
	CHECK(file);
	for (int field = 1; field < 18; field++)
		CHECK_EQ(0, fscanf(file, "%*s"));
	CHECK_EQ(1, fscanf(file, "%d", &priority));
	fclose(file);
	return -1 - priority;
}

static void check_inheritance(struct hbuf_pool *pool)
{
	struct hbuf_chan *rx = open_chan(pool, "c", HBUF_RECV, NULL);
	struct job holder, waiter;

	take_the_lock(&holder);
	job_start_blocked(&waiter, interrupt_urgently, rx);
	AWAIT(priority_of(holder.tid) == PRIORITY);
	release_the_lock(&holder);
	CHECK_EQ(0, job_finish(&waiter));
	hbuf_chan_close(rx);
}

TEST(its_holder_inherits_a_waiter_s_priority)
{
	struct hbuf_pool *pool = open_first_pool();

	if (!in_guest())
		SKIP(return, "it needs a real-time thread");
	check_inheritance(pool);
	EXPECT_EQ(0, reap(IN_CHILD(check_inheritance(pool))));
}

TEST_HARNESS_MAIN
