// SPDX-License-Identifier: MIT
/* Choosing a server, and what it does when it runs short. */
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "helpers/lanes.h"
#include "server_fixture.h"

static int try_pool(const char *server, const struct hbuf_pool_params *params)
{
	struct hbuf_pool *pool;
	int ret = hbuf_pool_connect(&pool, server, NULL, HBUF_CREATE, params, HBUF_NOWAIT);

	if (!ret)
		hbuf_pool_close(pool);
	return ret;
}

#define TRY_POOL(...) try_pool(NULL, &(struct hbuf_pool_params){ __VA_ARGS__ })

TEST_F(server, an_argument_overrides_the_environment)
{
	const struct hbuf_pool_params small = { .size = MiB(1) };
	struct hbuf_pool *pool, *waiter;

	ASSERT_EQ(0, setenv("HBUF_SERVER", "absent", true));
	EXPECT_EQ(-ECONNREFUSED, try_pool(NULL, &small));
	EXPECT_EQ(access("/dev/hbuf", F_OK) ? -ENODEV : 0, try_pool("", &small));
	ASSERT_EQ(0, hbuf_pool_connect(&pool, "socket", "key", HBUF_CREATE, &small, HBUF_NOWAIT));
	ASSERT_EQ(0, hbuf_pool_connect(&waiter, "socket", "key", 0, NULL, HBUF_FOREVER));
	EXPECT_TRUE(hbuf_pool_same(pool, waiter));
	EXPECT_EQ(HBUF_FEATURE_SHARED | HBUF_FEATURE_POLL | HBUF_FEATURE_GROW |
			  HBUF_FEATURE_FIXED_IO,
		  hbuf_pool_features(pool));
	hbuf_pool_close(waiter);
	hbuf_pool_close(pool);

	EXPECT_EQ(-EINVAL, hbuf_pool_connect(&pool, "socket", "key", 0, &small, HBUF_FOREVER));
	EXPECT_EQ(-EINVAL, hbuf_pool_connect(&pool, "socket", NULL, HBUF_CREATE | HBUF_EMBEDDED,
					     NULL, HBUF_NOWAIT));
}

TEST_F(server, a_wrong_socket_is_refused_and_leaves_no_key_file)
{
	struct hbuf_pool *pool;
	char name[200] = "";

	ASSERT_EQ(0, close(creat("plain", 0600)));
	EXPECT_EQ(-ECONNREFUSED, try_pool("plain", NULL));
	EXPECT_EQ(-ECONNREFUSED, try_pool("plain/below", NULL));
	EXPECT_EQ(-ENAMETOOLONG, try_pool(memset(name, 'x', sizeof(name) - 1), NULL));
	EXPECT_EQ(-ECONNREFUSED,
		  hbuf_pool_connect(&pool, "absent", "key", HBUF_CREATE, NULL, HBUF_NOWAIT));
	EXPECT_EQ(-1, access("key", F_OK));
}

TEST_F(server, what_needs_the_module_is_refused)
{
	struct hbuf_pool *pool = POOL(.size = MiB(1));

	EXPECT_EQ(-EOPNOTSUPP, hbuf_export(pool, publish_pattern(pool, KiB(64), 1), 0));
	EXPECT_EQ(-EOPNOTSUPP, TRY_POOL(.size = MiB(1), .provider = "contig"));
	EXPECT_EQ(-EOPNOTSUPP, TRY_POOL(.size = MiB(1), .memory_flags = HBUF_MEMORY_DMA32));
	hbuf_pool_close(pool);
}

TEST_F(server, memory_beyond_the_limit_is_an_error_and_comes_back)
{
	struct hbuf_pool *pool = POOL(.size = MiB(8), .max_size = 2 * LIMIT);
	void *bufs[LIMIT / MiB(8)], *buf;

	for (size_t i = 0; i < ARRAY_SIZE(bufs); i++)
		memset(bufs[i] = alloc_buf(pool, MiB(8)), 1, MiB(8));
	EXPECT_EQ(-ENOBUFS, hbuf_alloc(pool, MiB(8), &buf));
	EXPECT_EQ(-ENOBUFS, hbuf_pool_grow(pool, 2 * LIMIT));
	EXPECT_EQ(-ENOBUFS, TRY_POOL(.size = MiB(1)));

	for (size_t i = 0; i < ARRAY_SIZE(bufs); i++)
		ASSERT_EQ(0, hbuf_free(pool, bufs[i]));
	EXPECT_EQ(ARRAY_SIZE(bufs) - 1, hbuf_pool_trim(pool));
	EXPECT_EQ(0, TRY_POOL(.size = LIMIT - MiB(8)));
	hbuf_pool_close(pool);
	/* Each close must have given all of it back by the time that it returns. */
	for (int i = 0; i < 20; i++)
		ASSERT_EQ(0, TRY_POOL(.size = LIMIT));
}

TEST_F(server, a_segment_starts_as_zeros_whatever_was_written_there)
{
	struct hbuf_pool *pool = POOL(.size = MiB(2), .max_size = MiB(4));
	char *first = alloc_buf(pool, MiB(2));

	first[MiB(2)] = 1;
	ASSERT_EQ(first + MiB(2), alloc_buf(pool, MiB(2)));
	EXPECT_EQ(0, first[MiB(2)]);
	hbuf_pool_close(pool);
}

TEST_F(server, records_have_a_limit_and_can_be_released_at_it)
{
	struct hbuf_pool *pool = POOL(.size = MiB(1));
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, CHAN(.depth = 1 << 20));
	struct hbuf_chan *rx = open_chan(pool, "c", HBUF_RECV, NULL);
	static struct hbuf_msg msgs[HBUF_BATCH_MAX];
	struct hbuf_msg kept = { .handle = publish_pattern(pool, 64, 1), .flags = HBUF_MSG_KEEP };
	int ret;

	ASSERT_EQ(0, hbuf_lookup(pool, kept.handle, &kept.data, NULL));
	do {
		for (size_t i = 0; i < ARRAY_SIZE(msgs); i++)
			msgs[i] = kept;
		ret = hbuf_send_msgs(tx, msgs, ARRAY_SIZE(msgs), HBUF_NOWAIT);
	} while (ret > 0);
	EXPECT_EQ(-ETOOMANYREFS, ret);

	/* Each of these replies takes several packets. */
	ASSERT_EQ(ARRAY_SIZE(msgs), hbuf_recv_msgs(rx, msgs, ARRAY_SIZE(msgs), HBUF_NOWAIT));
	for (size_t i = 0; i < ARRAY_SIZE(msgs); i++)
		ASSERT_TRUE(msgs[i].seq == i + 1 && msgs[i].data == kept.data);
	ASSERT_EQ(ARRAY_SIZE(msgs), hbuf_recv_next(rx, msgs, ARRAY_SIZE(msgs), HBUF_NOWAIT));
	EXPECT_EQ(1, hbuf_send_msgs(tx, &kept, 1, HBUF_NOWAIT));
	hbuf_chan_close(tx);
	hbuf_chan_close(rx);
	hbuf_pool_close(pool);
}

TEST_F(server, with_no_descriptors_left_it_refuses_and_recovers)
{
	struct hbuf_pool *pool = POOL(.size = MiB(1)), *copy;
	struct rlimit plenty, few;
	int ret = -ENFILE;

	ASSERT_EQ(0, prlimit(self->pid, RLIMIT_NOFILE, NULL, &plenty));
	few = (struct rlimit){ server_fds(self->pid), plenty.rlim_max };
	/* Each step lets an open get a little further. */
	for (; ret; few.rlim_cur++) {
		ASSERT_EQ(-ENFILE, ret);
		ASSERT_EQ(0, prlimit(self->pid, RLIMIT_NOFILE, &few, NULL));
		ret = TRY_POOL(.size = MiB(1)) ?: hbuf_pool_dup(&copy, pool, 0);
		EXPECT_EQ(0, hbuf_put(pool, publish_pattern(pool, 64, 1)));
	}
	hbuf_pool_close(copy);
	hbuf_pool_close(pool);
}

TEST_F(server, a_client_with_no_descriptors_left_can_ask_again)
{
	struct hbuf_pool *pool = POOL(.size = MiB(1));
	struct hbuf_chan *rx = open_chan(pool, "c", HBUF_RECV, NULL);
	struct rlimit plenty, none = {};
	struct hbuf_pool *copy;

	ASSERT_EQ(0, getrlimit(RLIMIT_NOFILE, &plenty));
	none.rlim_max = plenty.rlim_max;
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &none));
	CHECK_EQ(-EMFILE, hbuf_chan_fd(rx));
	CHECK_EQ(-EMFILE, hbuf_pool_dup(&copy, pool, 0));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &plenty));

	EXPECT_LE(0, hbuf_chan_fd(rx));
	await_clients(pool, 1);
	hbuf_chan_close(rx);
	hbuf_pool_close(pool);
}

static int wait_for_message(void *rx)
{
	return hbuf_recv(rx, &(struct hbuf_msg){}, HBUF_FOREVER);
}

TEST_F(server, a_close_with_no_descriptors_left_still_ends_the_waits)
{
	struct hbuf_pool *pool = POOL(.size = MiB(1)), *copy = dup_pool(pool, 0);
	struct hbuf_chan *rx = open_chan(copy, "c", HBUF_RECV, NULL);
	struct rlimit plenty, none = {};
	struct job waiter;

	ASSERT_EQ(0, getrlimit(RLIMIT_NOFILE, &plenty));
	none.rlim_max = plenty.rlim_max;
	job_start_blocked(&waiter, wait_for_message, rx);
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &none));
	hbuf_pool_close(copy);
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &plenty));
	EXPECT_EQ(-EBADF, job_finish(&waiter));
	hbuf_chan_close(rx);
	await_clients(pool, 1);
	hbuf_pool_close(pool);
}

TEST_F(server, clients_threads_leave_room_for_records)
{
	struct hbuf_pool *pool = POOL(.size = MiB(1)), *copies[100];

	for (size_t i = 0; i < ARRAY_SIZE(copies); i++)
		copies[i] = dup_pool(pool, 0);
	EXPECT_EQ(0, hbuf_put(pool, publish_pattern(pool, 64, 1)));
	for (size_t i = 0; i < ARRAY_SIZE(copies); i++)
		hbuf_pool_close(copies[i]);
	hbuf_pool_close(pool);
}

static _Noreturn void serve_without_membarrier(void)
{
	forbid_call(SYS_membarrier);
	exec_server("confined");
}

TEST_F(server, without_membarrier_it_works_with_no_caches)
{
	pid_t confined = IN_CHILD(serve_without_membarrier());
	struct hbuf_chan *tx, *rx;
	struct hbuf_pool *pool;

	AWAIT(!try_pool("confined", &(struct hbuf_pool_params){ .size = MiB(1) }));
	ASSERT_EQ(0, setenv("HBUF_SERVER", "confined", true));
	pool = POOL(.size = MiB(1));
	for (int i = 0; i < 100; i++)
		ASSERT_EQ(0, hbuf_free(pool, alloc_buf(pool, KiB(4))));
	EXPECT_EQ(0, pool_stats(pool).cached);

	tx = open_chan(pool, "c", HBUF_SEND, FAST(0));
	rx = open_chan(pool, "c", HBUF_RECV, NULL);
	for (uint64_t tag = 1; tag <= 100; tag++) {
		send_tagged(pool, tx, KiB(4), tag);
		ASSERT_EQ(tag, receive_tagged(pool, rx));
	}
	EXPECT_EQ(0, hbuf_free(pool, alloc_buf(pool, MiB(1))));
	hbuf_chan_close(tx);
	hbuf_chan_close(rx);
	hbuf_pool_close(pool);
	ASSERT_EQ(0, kill(confined, SIGTERM));
	EXPECT_EQ(0, reap(confined));
}

TEST_HARNESS_MAIN
