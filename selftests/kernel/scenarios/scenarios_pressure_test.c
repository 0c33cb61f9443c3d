// SPDX-License-Identifier: MIT
/*
 * A pool that runs short of memory, descriptors or time to read.
 *
 * Again: fast
 * Heavy on debug: it fills large pools
 */
#include <sys/resource.h>
#include <sys/stat.h>

#include "scenarios_fixture.h"

static int count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	int lines = 0;

	CHECK(maps);
	for (int c; (c = getc(maps)) != EOF;)
		lines += c == '\n';
	fclose(maps);
	return lines;
}

TEST_F(scenario, a_receiver_holds_100000_buffers_with_64_descriptors)
{
	struct hbuf_pool *pool = open_pool(HBUF_CREATE,
					   &(struct hbuf_pool_params){ .size = MiB(8) });
	struct hbuf_pool *reader = dup_pool(pool, HBUF_RDONLY);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(reader, "c", HBUF_RECV, NULL);
	int descriptors = 0, mappings = 0;
	struct hbuf_msg msgs[250];

	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, 64 }));
	for (int held = 0; held < 100000; held += 250) {
		for (int i = 0; i < 250; i++)
			msgs[i] = (struct hbuf_msg){ .data = alloc_buf(pool, 64), .len = 64 };
		ASSERT_EQ(250, hbuf_send_msgs(tx, msgs, 250, HBUF_NOWAIT));
		ASSERT_EQ(250, hbuf_recv_msgs(rx, msgs, 250, HBUF_NOWAIT));
		descriptors = descriptors ?: count_entries("/proc/self/fd");
		mappings = mappings ?: count_mappings();
	}
	EXPECT_EQ(100000, pool_stats(reader).own_refs);
	EXPECT_EQ(descriptors, count_entries("/proc/self/fd"));
	EXPECT_EQ(mappings, count_mappings());
	hbuf_pool_close(reader);
	check_empty(pool);
}

static void fill_and_recover(int refusal)
{
	const struct hbuf_pool_params params = { .size = MiB(8), .max_size = MiB(32) };
	struct hbuf_pool *pool = open_pool(HBUF_CREATE, &params);
	void *buf, *last = NULL;
	int ret;

	while (!(ret = hbuf_alloc(pool, MiB(1), &buf)))
		last = memset(buf, 1, MiB(1));
	CHECK_EQ(refusal, ret);
	CHECK_EQ(pool_stats(pool).committed, pool_stats(pool).used);
	CHECK_EQ(0, hbuf_free(pool, last));
	memset(alloc_buf(pool, MiB(1)), 2, MiB(1));
}

TEST_F(scenario, a_pool_is_filled_and_touched)
{
	fill_and_recover(-ENOSPC);
}

TEST_F(scenario, a_pool_is_filled_in_a_cgroup_too_small_for_it)
{
	struct hbuf_pool *pool;
	pid_t pid;

	snprintf(self->cgroup, sizeof(self->cgroup), "/sys/fs/cgroup/hbuf-test-%d", getpid());
	if (mkdir(self->cgroup, 0700))
		self->cgroup[0] = 0;
	if (!self->cgroup[0] || chdir(self->cgroup) || !write_number("memory.max", MiB(20)))
		SKIP(return, "cannot make a memory cgroup: %s", strerror(errno));

	pid = IN_CHILD({
		CHECK(write_number("cgroup.procs", getpid()));
		CHECK_EQ(-ENOMEM, hbuf_pool_open(&pool, NULL, HBUF_CREATE, NULL));
		fill_and_recover(-ENOMEM);
	});
	EXPECT_EQ(0, reap(pid));
	EXPECT_EQ(0, read_number("memory.events", "oom_kill "));
	EXPECT_NE(NULL, strstr(hbuf_strerror(-ENOMEM), "cgroup"));
}

TEST_F(scenario, a_slow_reader_is_lapped_100_times)
{
	const struct hbuf_pool_params params = { .size = KiB(256) };
	struct hbuf_pool *pool = open_pool(HBUF_CREATE, &params);
	struct hbuf_pool *slow = dup_pool(pool, HBUF_RDONLY);
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(pool, "c", HBUF_RECV, NULL);
	struct hbuf_msg held;

	send_tagged(pool, tx, KiB(64), 0);
	ASSERT_EQ(1, hbuf_recv(open_chan(slow, "c", HBUF_RECV, NULL), &held, HBUF_NOWAIT));
	/* Each lap fills all the rest of the pool. */
	for (int lap = 1; lap <= 100; lap++) {
		for (int i = 0; i < 3; i++)
			send_tagged(pool, tx, KiB(64), lap);
		for (int i = 0; i < 3; i++)
			ASSERT_EQ(lap, receive_tagged(pool, rx));
	}
	EXPECT_EQ(0, release_tagged(slow, &held));
}

TEST_F(scenario, a_hundred_idle_caches_give_up_their_memory)
{
	struct hbuf_pool *pool = open_pool(HBUF_CREATE, &small);
	pid_t pids[100];

	for (int i = 0; i < 100; i++) {
		pids[i] = IN_CHILD({
			void *buf;

			CHECK_EQ(0, hbuf_alloc_wait(pool, 64 << i % 6, &buf, HBUF_FOREVER));
			CHECK_EQ(0, hbuf_free(pool, buf));
			board->ready++;
			raise(i % 2 ? SIGSTOP : 0);
			wait_to_be_killed();
		});
	}
	AWAIT(board->ready == 100);
	EXPECT_LT(0, pool_stats(pool).cached);
	alloc_buf(pool, small.size);
	EXPECT_EQ(101, pool_stats(pool).clients);
	for (int i = 0; i < 100; i++)
		kill(pids[i], SIGKILL);
	for (int i = 0; i < 100; i++)
		EXPECT_EQ(128 + SIGKILL, reap(pids[i]));
}

static long faults_in_copy(void *to, const void *from, size_t size)
{
	struct rusage before, after;

	CHECK_EQ(0, getrusage(RUSAGE_THREAD, &before));
	memcpy(to, from, size);
	CHECK_EQ(0, getrusage(RUSAGE_THREAD, &after));
	CHECK_EQ(before.ru_majflt, after.ru_majflt);
	return after.ru_minflt - before.ru_minflt;
}

/* The speed is for make bench to measure. What would spoil it is a fault for every page. */
TEST_F(scenario, a_copy_out_of_the_pool_seldom_faults_and_once_warm_never)
{
	struct hbuf_pool *pool = open_pool(HBUF_CREATE, &small);
	hbuf_handle handle = publish_pattern(pool, small.size, 1);
	void *copy = memset(shared_memory(small.size), 1, small.size), *data;

	ASSERT_EQ(0, hbuf_get(dup_pool(pool, HBUF_RDONLY), handle, &data, NULL));
	faults_in_copy(copy, copy + small.size / 2, small.size / 2);
	EXPECT_GE(small.size / KiB(64), faults_in_copy(copy, data, small.size));
	EXPECT_EQ(0, faults_in_copy(copy, data, small.size));
	EXPECT_TRUE(has_pattern(copy, small.size, 1));
}

TEST_HARNESS_MAIN
