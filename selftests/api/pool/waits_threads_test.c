// SPDX-License-Identifier: MIT
/*
 * What ends a wait from outside: an interrupt, a close, an abort or a signal.
 *
 * Again: fast
 */
#include <signal.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"
#include "helpers/procs.h"

#define POOL_SIZE MiB(1)

BACKEND_FIXTURE(waits);

/* A client in which every call that can wait has to. */
struct stuck {
	struct hbuf_pool *pool;
	struct hbuf_chan *rx, *tx;
	struct hbuf_batch *batch;
	void *small, *large;
	uint64_t deadline;
};

static struct stuck get_stuck(struct hbuf_pool *first)
{
	struct stuck s = { .pool = dup_pool(first, 0), .deadline = HBUF_FOREVER };

	s.rx = open_chan(s.pool, "empty", HBUF_RECV, NULL);
	s.tx = open_chan(s.pool, "full", HBUF_SEND, &(struct hbuf_chan_params){ .depth = 1 });
	CHECK_EQ(0, hbuf_batch_create(&s.batch, s.pool, 1, 0));
	s.large = alloc_buf(s.pool, POOL_SIZE / 2);
	s.small = alloc_buf(s.pool, 64);
	send_tagged(s.pool, s.tx, 64, 0);
	return s;
}

static void clean_up(struct stuck *s, struct hbuf_pool *first)
{
	hbuf_batch_destroy(s->batch);
	hbuf_chan_close(s->rx);
	hbuf_chan_close(s->tx);
	hbuf_pool_close(s->pool);
	CHECK_EQ(0, hbuf_chan_unlink(first, "full", NULL));
}

static int wait_recv(struct stuck *s)
{
	return hbuf_recv(s->rx, &(struct hbuf_msg){}, s->deadline);
}

static int wait_recv_next(struct stuck *s)
{
	return hbuf_recv_next(s->rx, (struct hbuf_msg[2]){}, 2, s->deadline);
}

static int wait_batch(struct stuck *s)
{
	struct hbuf_msg msg;

	CHECK_EQ(0, hbuf_batch_recv(s->batch, s->rx, &msg, 1));
	return hbuf_batch_run(s->batch, s->deadline);
}

static int wait_spin(struct stuck *s)
{
	return hbuf_spin(s->rx, s->deadline);
}

static int wait_send(struct stuck *s)
{
	return hbuf_send(s->tx, s->small, 64, 0, s->deadline);
}

static int wait_flush(struct stuck *s)
{
	return hbuf_flush(s->tx, s->deadline);
}

static int wait_receivers(struct stuck *s)
{
	return hbuf_wait_receivers(s->tx, 1, s->deadline);
}

static int wait_alloc(struct stuck *s)
{
	return hbuf_alloc_wait(s->pool, POOL_SIZE, &(void *){ NULL }, s->deadline);
}

static int wait_events(struct stuck *s)
{
	return hbuf_events(s->pool, &(struct hbuf_event){}, 1, s->deadline);
}

static const struct wait {
	int (*run)(struct stuck *s);
	enum {
		ON_RX,
		ON_TX,
		ON_POOL
	} on;
} waits[] = {
	{ wait_recv, ON_RX },	   { wait_recv_next, ON_RX },
	{ wait_batch, ON_RX },	   { wait_spin, ON_RX },
	{ wait_send, ON_TX },	   { wait_flush, ON_TX },
	{ wait_receivers, ON_TX }, { wait_alloc, ON_POOL },
	{ wait_events, ON_POOL },  {},
};

struct waiter {
	struct job job;
	const struct wait *wait;
	struct stuck stuck; /* a copy, so that the test may change its own */
};

static int run_waiter(void *arg)
{
	struct waiter *waiter = arg;

	return waiter->wait->run(&waiter->stuck);
}

static long cpu_ms(pthread_t thread)
{
	struct timespec used;
	clockid_t clock;

	CHECK_EQ(0, pthread_getcpuclockid(thread, &clock));
	CHECK_EQ(0, clock_gettime(clock, &used));
	return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

static void start_waiter(struct waiter *waiter, const struct wait *wait, const struct stuck *stuck)
{
	*waiter = (struct waiter){ .wait = wait, .stuck = *stuck };
	job_start(&waiter->job, run_waiter, waiter);
	/* A spinner never sleeps, but only its loop can use this much of a CPU. */
	if (wait->run == wait_spin)
		AWAIT(cpu_ms(waiter->job.thread) > 100);
	else
		job_wait_blocked(&waiter->job);
}

static int interrupt(const struct stuck *s, int what, bool on)
{
	if (what == ON_POOL)
		return hbuf_pool_interrupt(s->pool, on);
	return hbuf_chan_interrupt(what == ON_RX ? s->rx : s->tx, on);
}

TEST_F(waits, interrupt_ends_waits_until_it_is_turned_off)
{
	struct stuck s = get_stuck(OPEN_POOL(.size = POOL_SIZE));
	struct waiter waiter;

	for (const struct wait *wait = waits; wait->run; wait++) {
		s.deadline = HBUF_FOREVER;
		start_waiter(&waiter, wait, &s);
		ASSERT_EQ(0, interrupt(&s, wait->on, true));
		EXPECT_EQ(-ECANCELED, job_finish(&waiter.job));

		for (const struct wait *other = waits; other->run; other++) {
			s.deadline = other->on == wait->on ? HBUF_FOREVER : hbuf_after_ms(1);
			EXPECT_EQ(other->on == wait->on ? -ECANCELED : -ETIMEDOUT, other->run(&s));
		}
		ASSERT_EQ(0, interrupt(&s, wait->on, false));
		s.deadline = hbuf_after_ms(1);
		EXPECT_EQ(-ETIMEDOUT, wait->run(&s));
	}
	clean_up(&s, self->pool);
}

TEST_F(waits, interrupted_end_does_what_needs_no_wait)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(pool, "c", HBUF_RECV, NULL);

	ASSERT_EQ(0, hbuf_chan_interrupt(tx, true));
	ASSERT_EQ(0, hbuf_chan_interrupt(rx, true));
	EXPECT_EQ(-EAGAIN, hbuf_spin(rx, HBUF_NOWAIT));
	send_tagged(pool, tx, 64, 7);
	EXPECT_EQ(1, hbuf_spin(rx, HBUF_FOREVER));
	EXPECT_EQ(7, receive_tagged(pool, rx));
	hbuf_chan_close(tx);
	hbuf_chan_close(rx);
}

TEST_F(waits, closing_an_end_ends_its_waits)
{
	OPEN_POOL(.size = POOL_SIZE);
	for (const struct wait *wait = waits; wait->run; wait++) {
		struct hbuf_chan **end;
		struct waiter waiter;
		struct stuck s;

		if (wait->on == ON_POOL)
			continue;
		s = get_stuck(self->pool);
		end = wait->on == ON_RX ? &s.rx : &s.tx;
		start_waiter(&waiter, wait, &s);
		hbuf_chan_close(*end);
		*end = NULL;
		EXPECT_EQ(-EBADF, job_finish(&waiter.job));
		clean_up(&s, self->pool);
	}
}

static atomic_bool parked;

static void park(int sig)
{
	for (parked = true; parked;)
		;
}

/* Left to run, a spinner usually notices the close before the end's memory has gone. */
TEST_F(waits, spinner_that_is_held_up_outlasts_its_end)
{
	static const struct wait spin = { wait_spin, ON_RX };
	struct stuck s = get_stuck(OPEN_POOL(.size = POOL_SIZE));
	struct waiter waiter;

	signal(SIGUSR1, park);
	start_waiter(&waiter, &spin, &s);
	pthread_kill(waiter.job.thread, SIGUSR1);
	AWAIT(parked);
	clean_up(&s, self->pool);
	parked = false;
	EXPECT_EQ(-EBADF, job_finish(&waiter.job));
}

TEST_F(waits, closing_the_client_and_its_ends_ends_every_wait)
{
	OPEN_POOL(.size = POOL_SIZE);
	for (const struct wait *wait = waits; wait->run; wait++) {
		struct stuck s = get_stuck(self->pool);
		struct waiter waiter;

		start_waiter(&waiter, wait, &s);
		hbuf_pool_close(s.pool);
		EXPECT_EQ(-EBADF, hbuf_chan_interrupt(s.rx, true));
		hbuf_chan_close(s.rx);
		hbuf_chan_close(s.tx);
		EXPECT_EQ(-EBADF, job_finish(&waiter.job));
		clean_up(&(struct stuck){ .batch = s.batch }, self->pool);
	}
}

TEST_F(waits, abort_looks_like_a_crash)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = POOL_SIZE);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(pool, "c", HBUF_RECV | HBUF_CRASHES, NULL);
	struct hbuf_msg msg;

	hbuf_chan_abort(NULL);
	hbuf_chan_abort(open_chan(pool, "c", HBUF_RECV, NULL));
	EXPECT_EQ(1, channel_stats(rx).receivers);
	EXPECT_EQ(0, channel_stats(rx).crashed_senders);

	send_tagged(pool, tx, 64, 7);
	hbuf_chan_abort(tx);
	EXPECT_EQ(7, receive_tagged(pool, rx));
	EXPECT_EQ(-ECONNRESET, hbuf_recv(rx, &msg, HBUF_FOREVER));
	EXPECT_EQ(1, channel_stats(rx).crashed_senders);
	hbuf_chan_close(rx);
}

static atomic_int signals_seen;

static void count_signal(int sig)
{
	signals_seen++;
}

static void handle(int sig, int flags)
{
	CHECK_EQ(0, sigaction(sig,
			      &(struct sigaction){ .sa_handler = count_signal, .sa_flags = flags },
			      NULL));
}

static void check_signals(struct hbuf_pool *pool, bool mixed)
{
	const uint64_t deadlines[] = { HBUF_FOREVER, hbuf_after_ms(3600000) };
	struct stuck s = get_stuck(pool);
	struct waiter waiter;

	handle(SIGUSR1, SA_RESTART);
	for (const struct wait *wait = waits; wait->run; wait++) {
		for (size_t i = 0; i < ARRAY_SIZE(deadlines) && wait->run != wait_spin; i++) {
			s.deadline = deadlines[i];
			handle(SIGUSR2, mixed ? 0 : SA_RESTART);
			start_waiter(&waiter, wait, &s);
			signals_seen = 0;
			pthread_kill(waiter.job.thread, SIGUSR1);
			AWAIT(signals_seen);
			job_wait_blocked(&waiter.job);

			handle(SIGUSR2, 0);
			pthread_kill(waiter.job.thread, SIGUSR2);
			CHECK_EQ(-EINTR, job_finish(&waiter.job));
		}
	}
	clean_up(&s, pool);
}

static bool has_futex_waitv(void)
{
	return syscall(SYS_futex_waitv, NULL, 0, 0, NULL, 0) < 0 && errno == EINVAL;
}

#ifdef __SANITIZE_THREAD__
#define HANDLERS_RUN_LATE true
#else
#define HANDLERS_RUN_LATE false
#endif

TEST_F(waits, only_a_handler_without_sa_restart_ends_a_wait)
{
	if (HANDLERS_RUN_LATE)
		SKIP(return, "TSan runs no handler until the wait is over");
	check_signals(OPEN_POOL(.size = POOL_SIZE), has_futex_waitv());
}

TEST_F(waits, sa_restart_holds_where_futex_waitv_is_refused)
{
	if (HANDLERS_RUN_LATE)
		SKIP(return, "TSan runs no handler until the wait is over");
	if (has_futex_waitv())
		forbid_call(SYS_futex_waitv);
	/* The harness's own handler, if this process has inherited it. */
	signal(SIGALRM, SIG_DFL);
	check_signals(OPEN_POOL(.size = POOL_SIZE), false);
}

TEST_HARNESS_MAIN
