// SPDX-License-Identifier: MIT
/*
 * The fast paths' system calls, counted by tracing a child and its children.
 *
 * Heavy on debug: it traces long loops
 */
#include <errno.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "helpers/lanes.h"
#include "kselftest_harness.h"

#define MILLION 1000000
#define BATCHES 20
#define BATCH 64

/* The child sets this around the calls that are to be counted. */
static volatile bool *counting;

/* Runs @body on a new pool. Returns its count, or -1 if it may not be traced. */
static long count_calls(void (*body)(struct hbuf_pool *pool, size_t arg), size_t arg)
{
	long stops = 0, signo = 0;
	int status;
	pid_t pid;

	counting = shared_memory(sizeof(*counting));
	pid = IN_CHILD({
		struct hbuf_pool *pool = open_pool(HBUF_CREATE,
						   &(struct hbuf_pool_params){ .size = MiB(32) });

		if (ptrace(PTRACE_TRACEME, 0, NULL, NULL))
			_exit(KSFT_SKIP);
		raise(SIGSTOP);
		body(pool, arg);
	});
	CHECK_EQ(pid, waitpid(pid, &status, 0));
	if (WIFEXITED(status))
		return -1;
	CHECK_EQ(0, ptrace(PTRACE_SETOPTIONS, pid, NULL,
			   PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_EXITKILL));

	/* A million traced calls would take minutes to fail. */
	for (pid_t last = pid; (last != pid || WIFSTOPPED(status)) && stops < 10000;) {
		if (WIFSTOPPED(status))
			CHECK_EQ(0, ptrace(PTRACE_SYSCALL, last, NULL, signo));
		last = wait(&status);
		CHECK(last > 0);
		signo = WSTOPSIG(status);
		stops += WIFSTOPPED(status) && signo == (SIGTRAP | 0x80) && *counting;
		/* These are the tracer's own. */
		if ((signo & ~0x80) == SIGTRAP || signo == SIGSTOP)
			signo = 0;
	}
	if (WIFSTOPPED(status))
		kill_and_reap(pid);
	else
		CHECK_EQ(0, status);
	/* Each call stops on its way in and on its way out. */
	return stops / 2;
}

#define COUNT(body, arg)                                         \
	({                                                       \
		long calls = count_calls(body, arg);             \
		if (calls < 0)                                   \
			SKIP(return, "ptrace() is not allowed"); \
		TH_LOG("%ld system calls", calls);               \
		calls;                                           \
	})

static void plain_calls(struct hbuf_pool *pool, size_t count)
{
	syscall(SYS_getppid);
	*counting = true;
	while (count--)
		syscall(SYS_getppid);
	*counting = false;
	syscall(SYS_getppid);
}

TEST(the_counter_counts)
{
	EXPECT_EQ(0, COUNT(plain_calls, 0));
	EXPECT_EQ(123, COUNT(plain_calls, 123));
}

/* The cache starts cold, so making it counts too. */
static void pairs_and_lookups(struct hbuf_pool *pool, size_t size)
{
	hbuf_handle handle;
	size_t len;
	void *data;

	*counting = true;
	handle = publish_pattern(pool, 100, 1);
	for (int i = 0; i < MILLION; i++)
		CHECK_EQ(0, hbuf_free(pool, alloc_buf(pool, size)));
	for (int i = 0; i < MILLION; i++)
		CHECK_EQ(0, hbuf_lookup(pool, handle, &data, &len));
	CHECK(len == 100 && has_pattern(data, len, 1));
	*counting = false;
}

TEST(a_million_pairs_of_64_bytes_and_a_million_lookups)
{
	EXPECT_GT(100, COUNT(pairs_and_lookups, 64));
}

TEST(a_million_pairs_of_4_mib_and_a_million_lookups)
{
	EXPECT_GT(100, COUNT(pairs_and_lookups, MiB(4)));
}

static void mixed_pairs(struct hbuf_pool *pool, size_t unused)
{
	static const size_t sizes[] = { 1, 1500, KiB(4), KiB(100) };
	void *held[16] = {};

	*counting = true;
	for (int i = 0; i < MILLION; i++) {
		void **buf = &held[i % ARRAY_SIZE(held)];

		CHECK_EQ(0, hbuf_free(pool, *buf));
		*buf = alloc_buf(pool, sizes[i % ARRAY_SIZE(sizes)]);
	}
	*counting = false;
}

TEST(a_million_pairs_of_mixed_sizes)
{
	EXPECT_GT(100, COUNT(mixed_pairs, 0));
}

static void long_bursts(struct hbuf_pool *pool, size_t unused)
{
	static void *held[1000];

	*counting = true;
	for (size_t done = 0; done < MILLION; done += ARRAY_SIZE(held)) {
		for (size_t i = 0; i < ARRAY_SIZE(held); i++)
			held[i] = alloc_buf(pool, KiB(1));
		for (size_t i = 0; i < ARRAY_SIZE(held); i++)
			CHECK_EQ(0, hbuf_free(pool, held[i]));
	}
	*counting = false;
}

TEST(a_million_pairs_in_bursts_that_overflow_a_cache)
{
	EXPECT_GT(100, COUNT(long_bursts, 0));
}

enum step {
	SEND,
	RECEIVE,
	RECEIVE_NEXT
};

static void transfers(struct hbuf_pool *pool, size_t step)
{
	const struct hbuf_chan_params params = { .depth = BATCHES * BATCH };
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, &params);
	struct hbuf_chan *rx = open_chan(pool, "c", HBUF_RECV, NULL);
	static struct hbuf_msg out[BATCHES][BATCH], in[BATCH];

	for (int i = 0; i < BATCHES; i++)
		for (int j = 0; j < BATCH; j++)
			out[i][j] = (struct hbuf_msg){ .data = alloc_buf(pool, 256), .len = 256 };

	*counting = step == SEND;
	for (int i = 0; i < BATCHES; i++)
		CHECK_EQ(BATCH, hbuf_send_msgs(tx, out[i], BATCH, HBUF_FOREVER));
	*counting = step != SEND;
	for (int i = 0; i < BATCHES; i++)
		CHECK_EQ(BATCH, step == RECEIVE ? hbuf_recv_msgs(rx, in, BATCH, HBUF_FOREVER) :
						  hbuf_recv_next(rx, in, BATCH, HBUF_FOREVER));
	*counting = false;
	CHECK_EQ(step == RECEIVE ? BATCHES * BATCH : BATCH, pool_stats(pool).own_refs);
}

TEST(one_for_each_batch_sent)
{
	EXPECT_EQ(BATCHES, COUNT(transfers, SEND));
}

TEST(one_for_each_batch_received)
{
	EXPECT_EQ(BATCHES, COUNT(transfers, RECEIVE));
}

TEST(one_for_each_batch_released_and_received)
{
	EXPECT_EQ(BATCHES, COUNT(transfers, RECEIVE_NEXT));
}

static void move_to_cpu(int nr)
{
	cpu_set_t allowed, own = {};
	int cpu = 0;

	CHECK_EQ(0, sched_getaffinity(0, sizeof(allowed), &allowed));
	while (!CPU_ISSET(cpu, &allowed) || nr--)
		cpu++;
	CPU_SET(cpu, &own);
	CHECK_EQ(0, sched_setaffinity(0, sizeof(own), &own));
}

static void spin_and_receive(struct hbuf_pool *pool, uint64_t count)
{
	struct hbuf_pool *reader = dup_pool(pool, HBUF_RDONLY);
	struct hbuf_chan *rx = open_chan(reader, "c", HBUF_RECV, NULL);
	struct hbuf_msg msg;

	move_to_cpu(1);
	for (uint64_t seq = 1; seq <= count; seq++) {
		CHECK(hbuf_spin(rx, HBUF_FOREVER) > 0);
		CHECK_EQ(1, hbuf_recv(rx, &msg, HBUF_FOREVER));
		CHECK(msg.seq == seq && *(uint64_t *)msg.data == seq);
		CHECK_EQ(0, hbuf_put(reader, msg.handle));
	}
	*counting = false;
}

/* The count takes in both processes, and the setting up of the lane. */
static void fast_stream(struct hbuf_pool *pool, size_t count)
{
	pid_t receiver = IN_CHILD(spin_and_receive(pool, count));
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, FAST(0));
	int ret;

	move_to_cpu(0);
	CHECK_EQ(0, hbuf_wait_receivers(tx, 1, HBUF_FOREVER));
	*counting = true;
	for (uint64_t seq = 1; seq <= count; seq++) {
		uint64_t *buf = alloc_buf(pool, KiB(4));

		*buf = seq;
		while ((ret = hbuf_send(tx, buf, KiB(4), 0, HBUF_NOWAIT)) == -EAGAIN)
			;
		CHECK_EQ(0, ret);
	}
	CHECK_EQ(0, reap(receiver));
}

FIXTURE(fast){};
FIXTURE_SETUP(fast)
{
}
FIXTURE_TEARDOWN(fast)
{
}

TEST_F_TIMEOUT(fast, fewer_than_100_for_a_million_messages_between_two_processes, 240)
{
	cpu_set_t cpus;

	ASSERT_EQ(0, sched_getaffinity(0, sizeof(cpus), &cpus));
	if (CPU_COUNT(&cpus) < 2)
		SKIP(return, "both processes spin, which takes two CPUs");
	EXPECT_GT(100, COUNT(fast_stream, shortened(MILLION)));
}

static void mixed_batches(struct hbuf_pool *pool, size_t unused)
{
	hbuf_handle handle = publish_pattern(pool, 100, 1);
	struct hbuf_batch *batch;

	CHECK_EQ(0, hbuf_batch_create(&batch, pool, BATCH, 0));
	*counting = true;
	for (int i = 0; i < BATCHES; i++) {
		for (int j = 0; j < BATCH; j += 2) {
			CHECK_EQ(j, hbuf_batch_get(batch, handle, NULL, NULL));
			CHECK_EQ(j + 1, hbuf_batch_put(batch, handle));
		}
		CHECK_EQ(0, hbuf_batch_run(batch, HBUF_FOREVER));
	}
	*counting = false;
}

TEST(one_for_each_batch_of_operations)
{
	EXPECT_EQ(BATCHES, COUNT(mixed_batches, 0));
}

TEST_HARNESS_MAIN
