// SPDX-License-Identifier: MIT
/*
 * What concerns one waiting thread wakes that one, however many others wait.
 *
 * Again: fast
 */
#include <sys/resource.h>

#include "kselftest_harness.h"
#include "helpers/fanout.h"

#define THREADS 64

/* A thread may also sleep for the pool's lock, or in libc. Waking all would average 32. */
#define SLEEPS_EACH 8

BACKEND_FIXTURE(wakeups);

static struct sleeper {
	struct job job;
	struct end_call call;
	int (*wait)(void *call);
	long sleeps;
} sleepers[THREADS];

static long own_sleeps(void)
{
	struct rusage usage;

	CHECK_EQ(0, getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nvcsw;
}

static int count_sleeps(void *arg)
{
	struct sleeper *sleeper = arg;
	long before = own_sleeps();
	int ret = sleeper->wait(&sleeper->call);

	sleeper->sleeps = own_sleeps() - before;
	return ret;
}

static void start(int nr, int (*wait)(void *call), struct hbuf_pool *pool, struct hbuf_chan *chan)
{
	sleepers[nr] = (struct sleeper){ .call = { pool, chan }, .wait = wait };
	job_start_blocked(&sleepers[nr].job, count_sleeps, &sleepers[nr]);
}

/* Also lets any that were woken in vain go back to sleep, so that they count again. */
static void finish(int nr, int result)
{
	CHECK_EQ(result, job_finish(&sleepers[nr].job));
	for (int i = nr + 1; i < THREADS; i++)
		job_wait_blocked(&sleepers[i].job);
}

static long sleeps_each(void)
{
	long total = 0;

	for (int i = 0; i < THREADS; i++)
		total += sleepers[i].sleeps;
	return total / THREADS;
}

TEST_F(wakeups, closing_a_receiver)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));

	for (int i = 0; i < THREADS; i++)
		start(i, recv_forever, pool, open_chan(pool, "c", HBUF_RECV, NULL));
	for (int i = 0; i < THREADS; i++) {
		hbuf_chan_close(sleepers[i].call.chan);
		finish(i, -EBADF);
	}
	EXPECT_LE(sleeps_each(), SLEEPS_EACH);
}

TEST_F(wakeups, closing_one_that_stays_after_the_end_of_the_stream)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));

	hbuf_chan_close(open_chan(pool, "c", HBUF_SEND, CHAN(.flags = HBUF_CHAN_REDELIVER)));
	for (int i = 0; i < THREADS; i++)
		start(i, recv_forever, pool, open_chan(pool, "c", HBUF_RECV | HBUF_STAY, NULL));
	for (int i = 0; i < THREADS; i++) {
		hbuf_chan_close(sleepers[i].call.chan);
		finish(i, -EBADF);
	}
	EXPECT_LE(sleeps_each(), SLEEPS_EACH);
}

TEST_F(wakeups, receiving_a_flushed_message)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_chan *rx = open_chan(pool, "c", HBUF_RECV, NULL);

	for (int i = 0; i < THREADS; i++) {
		struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL);

		send_tagged(pool, tx, 64, i);
		start(i, flush_forever, pool, tx);
	}
	for (int i = 0; i < THREADS; i++) {
		ASSERT_EQ(i, receive_tagged(pool, rx));
		finish(i, 0);
		hbuf_chan_close(sleepers[i].call.chan);
	}
	EXPECT_LE(sleeps_each(), SLEEPS_EACH);
	hbuf_chan_close(rx);
}

static void *granted;

static int alloc_forever(void *arg)
{
	struct end_call *call = arg;

	return hbuf_alloc_wait(call->pool, KiB(64), &granted, HBUF_FOREVER);
}

static struct sleeper *newly_done(void)
{
	for (int i = 0; i < THREADS; i++)
		if (sleepers[i].wait && sleepers[i].job.done)
			return &sleepers[i];
	return NULL;
}

TEST_F(wakeups, freeing_within_a_quota)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1), .quota = KiB(64));
	int left = THREADS;

	granted = alloc_buf(pool, KiB(64));
	for (int i = 0; i < THREADS; i++)
		start(i, alloc_forever, pool, NULL);

	/* No order is promised here. */
	while (left--) {
		struct sleeper *served;

		ASSERT_EQ(0, hbuf_free(pool, granted));
		AWAIT((served = newly_done()));
		ASSERT_EQ(0, job_finish(&served->job));
		served->wait = NULL;
		for (int i = 0; i < THREADS; i++)
			if (sleepers[i].wait)
				job_wait_blocked(&sleepers[i].job);
	}
	EXPECT_LE(sleeps_each(), SLEEPS_EACH);
	EXPECT_EQ(0, hbuf_free(pool, granted));
}

TEST_HARNESS_MAIN
