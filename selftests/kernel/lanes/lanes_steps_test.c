// SPDX-License-Identifier: MIT
/*
 * A party is killed, or stopped, after each instruction of its work in turn. While it is
 * stopped, another client takes every buffer that it can get. Unless $HBUF_KILLS is set,
 * only one instruction in ten is tried.
 *
 * Heavy: it starts a process for each instruction
 * Server: too
 */
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "helpers/lanes.h"
#include "kselftest_harness.h"

#define BUFFERS 4
#define TRAP_FLAG 0x100
#define SIZE KiB(256)

#if defined(__x86_64__) || defined(__i386__)
#define HAS_TRAP_FLAG true
#define FLAGS_OF(context) (((ucontext_t *)(context))->uc_mcontext.gregs[REG_EFL])
#else
#define HAS_TRAP_FLAG false
#define FLAGS_OF(context) (((ucontext_t *)(context))->uc_flags)
#endif

/* How far the child has come. */
enum stage {
	STARTED,
	ALLOCATED,
	SENT,
	RECEIVED,
	RELEASING,
	RELEASED,
};

static volatile struct board {
	enum stage stage;
	long steps_left;
	bool at_end;
	int received;
} * board;

static struct hbuf_pool *pool;

FIXTURE(steps){};

FIXTURE_VARIANT(steps)
{
	bool kills;
};

FIXTURE_VARIANT_ADD(steps, killed){ true };
FIXTURE_VARIANT_ADD(steps, stopped){ false };

FIXTURE_SETUP(steps)
{
	if (!HAS_TRAP_FLAG)
		SKIP(return, "only x86 lets a process step itself");
	board = shared_memory(sizeof(*board));
}

FIXTURE_TEARDOWN(steps)
{
}

/* The child steps itself. Under emulation, ptrace() would take many times as long. */
static void on_step(int signal, siginfo_t *info, void *context)
{
	FLAGS_OF(context) |= TRAP_FLAG;
	if (board->steps_left-- && !board->at_end)
		return;
	FLAGS_OF(context) &= ~TRAP_FLAG;
	raise(SIGSTOP);
}

static void steps_begin(void)
{
	struct sigaction action = { .sa_sigaction = on_step, .sa_flags = SA_SIGINFO };

	CHECK_EQ(0, sigaction(SIGTRAP, &action, NULL));
	raise(SIGSTOP);
	raise(SIGTRAP);
}

static void await_stop(pid_t child)
{
	int status;

	CHECK_EQ(child, waitpid(child, &status, WUNTRACED));
	CHECK(WIFSTOPPED(status));
}

/* For a child that has stopped in steps_begin(). Returns whether it reached its end. */
static bool take_steps(pid_t child, long steps)
{
	board->stage = STARTED;
	board->steps_left = steps;
	board->at_end = false;
	CHECK_EQ(0, kill(child, SIGCONT));
	await_stop(child);
	return board->at_end;
}

static inline void *send_number(struct hbuf_chan *tx, uint64_t number)
{
	uint64_t *buf;

	CHECK_EQ(0, hbuf_alloc_wait(pool, SIZE, (void **)&buf, HBUF_FOREVER));
	board->stage = ALLOCATED;
	*buf = number;
	CHECK_EQ(0, hbuf_send(tx, buf, SIZE, number, HBUF_NOWAIT));
	board->stage = SENT;
	return buf;
}

static inline uint64_t release_number(const struct hbuf_msg *msg)
{
	CHECK(*(uint64_t *)msg->data == msg->tag && msg->tag == msg->seq);
	CHECK_EQ(0, hbuf_put(pool, msg->handle));
	return msg->tag;
}

static struct hbuf_msg receive(struct hbuf_chan *rx)
{
	struct hbuf_msg msg = {};

	CHECK(hbuf_recv(rx, &msg, HBUF_FOREVER) >= 0);
	return msg;
}

/* The stepped allocation has to bring the first buffer back from the lane. */
static void run_sender(bool undisturbed)
{
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, FAST(0));
	void *first = send_number(tx, 1), *third;

	send_number(tx, 2);
	steps_begin();
	third = send_number(tx, 3);
	board->at_end = true;
	CHECK(!undisturbed || first == third);
}

/* Returns whether the child had reached its end. */
static bool disturb_sender(long steps, bool kills, unsigned int flags)
{
	struct hbuf_chan *rx = open_chan(pool, "c", HBUF_RECV, NULL);
	pid_t child = IN_CHILD(run_sender(steps == LONG_MAX));
	struct hbuf_msg held, last;
	void *bufs[BUFFERS];
	bool at_end;
	int got = 0;

	await_stop(child);
	CHECK_EQ(1, release_number((struct hbuf_msg[]){ receive(rx) }));
	held = receive(rx);
	at_end = take_steps(child, steps);
	CHECK(in_lane(pool, held.handle));

	if (kills) {
		kill_and_reap(child);
		/* A server sees a death a moment later, and only a call waits for that. */
		if (with_server())
			pool_stats(pool);
	} else {
		got = fill_pool(pool, SIZE, bufs, BUFFERS);
		CHECK(got == 2 || (got == 3 && board->stage == STARTED));
		if (got == 3)
			CHECK_EQ(0, hbuf_free(pool, bufs[--got]));
		CHECK_EQ(0, kill(child, SIGCONT));
		CHECK_EQ(0, reap(child));
	}
	last = receive(rx);
	CHECK(last.handle ? board->stage >= ALLOCATED : board->stage < SENT);
	if (last.handle)
		CHECK_EQ(3, release_number(&last));
	CHECK_EQ(0, try_recv(rx));
	CHECK_EQ(2, release_number(&held));
	unfill_pool(pool, bufs, got);
	hbuf_chan_close(rx);
	return at_end;
}

static void run_receiver(void)
{
	struct hbuf_chan *rx = open_chan(pool, "c", HBUF_RECV, NULL);
	struct hbuf_msg msg = receive(rx);
	uint64_t last = release_number(&msg);

	steps_begin();
	CHECK_EQ(1, hbuf_recv(rx, &msg, HBUF_NOWAIT));
	board->stage = RECEIVED;
	CHECK(*(uint64_t *)msg.data == msg.tag && msg.tag > last);
	board->stage = RELEASING;
	CHECK_EQ(0, hbuf_put(pool, msg.handle));
	board->stage = RELEASED;
	board->at_end = true;

	for (board->received = 2, last = msg.tag; (msg = receive(rx)).handle; board->received++)
		CHECK_EQ(++last, release_number(&msg));
	CHECK_EQ(3, last);
}

/* The second message is either the dead receiver's work done, or comes again. */
static void check_redelivery(struct hbuf_chan *heir)
{
	struct hbuf_msg msg = receive(heir);

	if (msg.tag == 2) {
		CHECK(board->stage < RELEASED);
		CHECK(msg.redeliveries == 1 || (!msg.redeliveries && board->stage < RECEIVED));
		release_number(&msg);
		msg = receive(heir);
	} else {
		CHECK(board->stage >= RELEASING);
	}
	CHECK(release_number(&msg) == 3 && !msg.redeliveries);
}

static bool disturb_receiver(long steps, bool kills, unsigned int flags)
{
	pid_t child = IN_CHILD(run_receiver());
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, FAST(HBUF_CHAN_REDELIVER | flags));
	struct hbuf_chan *heir;
	void *bufs[BUFFERS];
	bool at_end;
	int got = 0;

	CHECK_EQ(0, hbuf_wait_receivers(tx, 1, HBUF_FOREVER));
	send_number(tx, 1);
	await_stop(child);
	send_number(tx, 2);
	send_number(tx, 3);
	at_end = take_steps(child, steps);
	CHECK_EQ(3, sender_part(tx)->head);

	if (kills) {
		kill_and_reap(child);
	} else {
		/* A queue that drops gives up the second message, unless that has been received. */
		got = fill_pool(pool, SIZE, bufs, BUFFERS);
		CHECK(got == 2 ? board->stage < RELEASED :
				 got == 3 && (board->stage >= RELEASING ||
					      (flags && board->stage < RECEIVED)));
		CHECK_EQ(0, kill(child, SIGCONT));
	}
	hbuf_chan_close(tx);
	if (!kills)
		CHECK_EQ(0, reap(child));

	heir = open_chan(pool, "c", HBUF_RECV, NULL);
	if (kills)
		check_redelivery(heir);
	else
		CHECK_EQ(3, board->received + channel_stats(heir).dropped);
	CHECK_EQ(0, channel_stats(heir).queued);
	unfill_pool(pool, bufs, got);
	hbuf_chan_close(heir);
	return at_end;
}

typedef bool disturb_fn(long steps, bool kills, unsigned int flags);

static bool run_trial(disturb_fn *disturb, long steps, bool kills, unsigned int flags)
{
	bool at_end;

	pool = open_pool(HBUF_CREATE, &(struct hbuf_pool_params){ .size = BUFFERS * SIZE });
	at_end = disturb(steps, kills, flags);
	await_clients(pool, 1);
	check_empty(pool);
	hbuf_pool_close(pool);
	return at_end;
}

/* Returns about how many instructions there are. */
static long run_trials(disturb_fn *disturb, bool kills, unsigned int flags)
{
	long stride = getenv("HBUF_KILLS") ? 1 : with_server() ? 300 : 10000 / shortened(1000);
	long steps = (long)(random_seed() % stride);

	run_trial(disturb, LONG_MAX, kills, flags);
	while (!run_trial(disturb, steps, kills, flags))
		steps += stride;
	return steps;
}

TEST_F_TIMEOUT(steps, alloc_and_send, 600)
{
	TH_LOG("%ld steps", run_trials(disturb_sender, variant->kills, 0));
}

TEST_F_TIMEOUT(steps, receive_and_put, 600)
{
	TH_LOG("%ld steps", run_trials(disturb_receiver, variant->kills, 0));
}

TEST_F_TIMEOUT(steps, receive_and_put_from_a_queue_that_drops, 600)
{
	TH_LOG("%ld steps", run_trials(disturb_receiver, variant->kills, HBUF_CHAN_DROP));
}

TEST_HARNESS_MAIN
