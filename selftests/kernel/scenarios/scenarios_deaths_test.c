// SPDX-License-Identifier: MIT
/*
 * Processes that exit or are killed while they share a pool.
 *
 * Again: fast
 * Server: too
 * Heavy on debug: it starts many processes
 */
#include <liburing.h>
#include <sys/prctl.h>

#include "scenarios_fixture.h"

/* An emulator forks slowly, so there the full counts are left to make stress. */
static int scaled(int rounds)
{
	return shortened(in_guest() && !*(getenv("HBUF_KILLS") ?: "") ? rounds / 10 : rounds);
}

static const struct hbuf_chan_params work = {
	.flags = HBUF_CHAN_REDELIVER,
	.depth = 8,
	.retries = 65535,
};

#define MESSAGES 3000

static void receive_all(struct hbuf_pool *pool)
{
	struct end_call rx = { pool, subscribe(pool, "c", NULL, HBUF_CRASHES, LOSSLESS) };

	for (int tag = 0; tag < MESSAGES; tag++)
		CHECK_EQ(tag, receive_tagged(pool, rx.chan));
	CHECK_EQ(0, recv_forever(&rx));
}

static void hold_some_and_die(struct hbuf_pool *pool)
{
	struct hbuf_chan *rx = subscribe(pool, "c", NULL, 0, LOSSLESS);
	struct hbuf_msg msg;

	for (int tag = 0; tag < MESSAGES / 3; tag++)
		CHECK_EQ(tag, receive_tagged(pool, rx));
	for (int i = 0; i < 10; i++)
		CHECK_EQ(1, hbuf_recv(rx, &msg, HBUF_FOREVER));
	AWAIT(channel_stats(rx).queued >= 10);
	raise(SIGKILL);
}

TEST_F(scenario, one_of_three_subscribers_is_killed_with_messages_queued_and_held)
{
	struct hbuf_pool *pool = open_pool(HBUF_CREATE, &small);
	pid_t a = IN_CHILD(receive_all(pool)), b = IN_CHILD(receive_all(pool));
	pid_t victim = IN_CHILD(hold_some_and_die(pool));
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, BROADCAST(.depth = 64));

	ASSERT_EQ(0, hbuf_wait_receivers(tx, 3, HBUF_FOREVER));
	for (int tag = 0; tag < MESSAGES; tag++)
		send_tagged(pool, tx, 1000, tag);
	hbuf_chan_close(tx);
	EXPECT_EQ(128 + SIGKILL, reap(victim));
	EXPECT_EQ(0, reap(a));
	EXPECT_EQ(0, reap(b));
	await_clients(pool, 1);
	check_empty(pool);
}

TEST_F(scenario, a_receiver_is_killed_with_messages_queued_and_held)
{
	struct hbuf_pool *pool = open_pool(HBUF_CREATE, &small);
	struct hbuf_chan *tx = open_chan(pool, "work", HBUF_SEND, &work);
	struct hbuf_chan *rx = open_chan(pool, "work", HBUF_RECV, &work);
	struct hbuf_msg msgs[3];
	pid_t pid;

	for (int tag = 0; tag < work.depth; tag++)
		send_tagged(pool, tx, 1000, tag);
	pid = IN_CHILD({
		rx = open_chan(pool, "work", HBUF_RECV, NULL);
		CHECK_EQ(3, hbuf_recv_msgs(rx, msgs, 3, HBUF_NOWAIT));
		raise(SIGKILL);
	});
	ASSERT_EQ(128 + SIGKILL, reap(pid));

	for (int tag = 0; tag < work.depth; tag++) {
		ASSERT_EQ(1, hbuf_recv(rx, msgs, HBUF_NOWAIT));
		EXPECT_EQ(tag < 3, msgs->redeliveries);
		EXPECT_EQ(tag, release_tagged(pool, msgs));
	}
	check_empty(pool);
}

static long shmem_kib(void)
{
	return read_number("/proc/meminfo", "Shmem:");
}

TEST_F(scenario, a_creator_is_killed)
{
	const struct hbuf_pool_params large = { .size = MiB(128) };
	struct hbuf_pool *pool;
	pid_t pid;

	/* At once, while the memory is being committed, and when it has been. */
	for (long kib = 0; kib <= KiB(192); kib = kib * 4 + KiB(2)) {
		long before = shmem_kib();

		board->done = false;
		pid = IN_CHILD({
			CHECK_EQ(0, hbuf_pool_open(&pool, "key", HBUF_CREATE, &large));
			board->done = true;
			wait_to_be_killed();
		});
		AWAIT(board->done || shmem_kib() - before >= kib);
		kill_and_reap(pid);

		ASSERT_EQ(0, hbuf_pool_open(&pool, "key", HBUF_CREATE | HBUF_EXCL, &small));
		check_empty(pool);
		hbuf_pool_close(pool);
	}
}

/* Returns when the parent closes its end for writing. */
static void pass_gate(int gate[2])
{
	char byte;

	close(gate[1]);
	board->ready++;
	CHECK_EQ(0, read(gate[0], &byte, 1));
}

TEST_F_TIMEOUT(scenario, eight_open_or_create_while_the_last_holder_exits, 1200)
{
	struct hbuf_pool *pool;
	struct hbuf_chan *tx;
	pid_t pids[9];
	int gate[2];

	for (int round = 0; round < scaled(50); round++) {
		board->ready = 0;
		ASSERT_EQ(0, pipe(gate));
		for (int i = 0; i < 9; i++) {
			pids[i] = IN_CHILD({
				bool holder = i == round * 2 % 9;

				if (!holder)
					pass_gate(gate);
				CHECK_EQ(0, hbuf_pool_open(&pool, "key", HBUF_CREATE, &small));
				if (holder) {
					pass_gate(gate);
					_exit(0);
				}
				tx = open_chan(pool, "c", HBUF_SEND, NULL);
				send_tagged(pool, tx, 100, i);
				AWAIT(channel_stats(tx).sent == 8);
			});
		}
		AWAIT(board->ready == 9);
		close(gate[0]);
		close(gate[1]);
		for (int i = 0; i < 9; i++)
			ASSERT_EQ(0, reap(pids[i]));
	}
}

/* Holds a buffer, a reference and a ring, and then waits or works in one of four ways. */
static void keep_busy(struct hbuf_pool *pool, int way)
{
	struct hbuf_chan *rx = open_chan(pool, "idle", HBUF_RECV, NULL);
	struct hbuf_ring *ring;
	struct io_uring uring;
	struct hbuf_msg msg;
	void *buf;

	alloc_buf(pool, 100);
	publish_pattern(pool, 100, 1);
	if (way == 0 && !io_uring_queue_init(1, &uring, 0)) {
		CHECK_EQ(0, hbuf_ring_attach(&ring, pool, &uring, NULL));
		CHECK_EQ(with_server() ? -EOPNOTSUPP : 0,
			 hbuf_prep_recv(io_uring_get_sqe(&uring), rx, &msg, 1));
		CHECK_EQ(1, io_uring_submit(&uring));
	}
	board->ready++;
	AWAIT(board->ready == 16);
	board->go++;

	if (way == 1)
		hbuf_recv(rx, &msg, HBUF_FOREVER);
	if (way == 2)
		hbuf_alloc_wait(pool, small.size, &buf, HBUF_FOREVER);
	if (way != 3)
		wait_to_be_killed();
	for (;;)
		CHECK(hbuf_pool_largest(pool) >= 0);
}

TEST_F(scenario, sixteen_that_share_pools_are_killed_together)
{
	struct hbuf_pool *pools[2];
	pid_t pids[16];

	for (int i = 0; i < 16; i++) {
		pids[i] = IN_CHILD({
			CHECK_EQ(0, hbuf_pool_open(&pools[0], "a", HBUF_CREATE, &small));
			CHECK_EQ(0, hbuf_pool_open(&pools[1], "b", HBUF_CREATE, &small));
			keep_busy(pools[i % 2], i / 4);
		});
		ASSERT_EQ(0, setpgid(pids[i], pids[0]));
	}
	AWAIT(board->go == 16);
	ASSERT_EQ(0, kill(-pids[0], SIGKILL));
	for (int i = 0; i < 16; i++)
		EXPECT_EQ(128 + SIGKILL, reap(pids[i]));

	EXPECT_EQ(-ENOENT, hbuf_pool_open(&pools[0], "a", 0, NULL));
	EXPECT_EQ(-ENOENT, hbuf_pool_open(&pools[1], "b", 0, NULL));
	if (in_guest())
		AWAIT(!read_number("/sys/module/hbuf/refcnt", ""));
}

TEST_F_TIMEOUT(scenario, deaths_between_allocating_and_publishing, 1200)
{
	struct hbuf_pool *pool = open_pool(HBUF_CREATE, &small);
	pid_t pid;

	for (int i = 0; i < scaled(1000); i++) {
		pid = IN_CHILD({
			alloc_buf(pool, 1 + i);
			alloc_buf(pool, MiB(1));
			raise(SIGKILL);
		});
		ASSERT_EQ(128 + SIGKILL, reap(pid));
	}
	EXPECT_EQ(0, pool_stats(pool).cached);
	check_empty(pool);
}

#define FORKED_BUFFERS 200

static void allocate_after_fork(struct hbuf_pool *pool)
{
	uint64_t seed = (uint64_t)getpid() << 32;
	void *bufs[FORKED_BUFFERS];

	for (int i = 0; i < FORKED_BUFFERS; i++) {
		bufs[i] = alloc_buf(pool, 256);
		fill_pattern(bufs[i], 256, seed + i);
	}
	board->ready++;
	for (int step = 1; step <= 2; step++) {
		AWAIT(board->go >= step);
		for (int i = 0; i < FORKED_BUFFERS; i++)
			CHECK(has_pattern(bufs[i], 256, seed + i));
		board->done++;
	}
}

TEST_F(scenario, a_parent_with_warm_caches_forks_and_is_killed)
{
	struct hbuf_pool *pool = open_pool(HBUF_CREATE, &small);
	pid_t parent;
	int status;

	ASSERT_EQ(0, prctl(PR_SET_CHILD_SUBREAPER, 1));
	parent = IN_CHILD({
		void *kept = alloc_buf(pool, 256);

		CHECK_EQ(0, hbuf_free(pool, alloc_buf(pool, 256)));
		CHECK(pool_stats(pool).cached);
		if (!fork())
			CHECK(hbuf_free(pool, kept) < 0);
		allocate_after_fork(pool);
	});
	AWAIT(board->ready == 2);
	EXPECT_EQ(2 * FORKED_BUFFERS + 1, pool_stats(pool).buffers);
	board->go = 1;
	AWAIT(board->done == 2);

	kill_and_reap(parent);
	await_clients(pool, 2);
	EXPECT_EQ(FORKED_BUFFERS, pool_stats(pool).buffers);
	for (void *buf; !hbuf_alloc(pool, 256, &buf);)
		memset(buf, 0, 256);
	board->go = 2;
	ASSERT_LT(0, wait(&status));
	EXPECT_EQ(0, status);
}

TEST_HARNESS_MAIN
