// SPDX-License-Identifier: MIT
/*
 * Calls by a thread that has a pthread_cancel() pending. Each must run to its end.
 *
 * Again: fast
 */
#include <fcntl.h>
#include <liburing.h>
#include <sys/mman.h>

#include "kselftest_harness.h"
#include "helpers/procs.h"

BACKEND_FIXTURE(cancel);

struct doomed {
	void (*run)(struct hbuf_pool *pool);
	struct hbuf_pool *pool;
	bool finished;
};

static void *doomed_thread(void *arg)
{
	struct doomed *doomed = arg;

	CHECK_EQ(0, pthread_cancel(pthread_self()));
	doomed->run(doomed->pool);
	doomed->finished = true;
	pthread_testcancel();
	return NULL;
}

/* The cancel must have been put off, and not lost. */
static void run_doomed(void (*run)(struct hbuf_pool *pool), struct hbuf_pool *pool)
{
	struct doomed doomed = { .run = run, .pool = pool };
	pthread_t thread;
	void *result;

	CHECK_EQ(0, pthread_create(&thread, NULL, doomed_thread, &doomed));
	CHECK_EQ(0, pthread_join(thread, &result));
	CHECK(doomed.finished);
	CHECK(result == PTHREAD_CANCELED);
}

static bool shared(struct hbuf_pool *pool)
{
	return hbuf_pool_features(pool) & HBUF_FEATURE_SHARED;
}

static void use_ends(struct hbuf_pool *pool)
{
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL);
	struct hbuf_chan *rx = open_chan(pool, "c", HBUF_RECV, NULL);

	CHECK_EQ(shared(pool), hbuf_chan_fd(rx) >= 0);
	CHECK_EQ(-ETIMEDOUT, hbuf_recv(rx, &(struct hbuf_msg){}, hbuf_after_ms(1)));
	send_tagged(pool, tx, 64, 1);
	CHECK_EQ(1, hbuf_spin(rx, HBUF_FOREVER));
	CHECK_EQ(1, receive_tagged(pool, rx));
	hbuf_chan_close(rx);
	hbuf_chan_close(tx);
}

TEST_F(cancel, ends)
{
	run_doomed(use_ends, OPEN_POOL(.size = MiB(1)));
}

static void use_clients(struct hbuf_pool *pool)
{
	const struct hbuf_pool_params params = { .size = MiB(2), .max_size = MiB(4) };
	struct hbuf_pool *other = open_pool(HBUF_CREATE | (shared(pool) ? 0 : HBUF_EMBEDDED),
					    &params);
	struct hbuf_chan *rx = open_chan(other, "c", HBUF_RECV, NULL);
	struct hbuf_table *table;

	CHECK_EQ(0, hbuf_pool_grow(other, MiB(4)));
	CHECK_EQ(1, hbuf_pool_trim(other));
	CHECK_EQ(0, hbuf_table_open(&table, other, "t", HBUF_CREATE, NULL));
	hbuf_table_close(table);
	CHECK_EQ(0, hbuf_table_private(&table, NULL));
	hbuf_table_close(table);
	hbuf_chan_fd(rx);
	hbuf_pool_fd(other);
	hbuf_pool_close(dup_pool(other, 0));
	hbuf_pool_close(other);
	hbuf_chan_close(rx);
}

TEST_F(cancel, clients_and_tables)
{
	run_doomed(use_clients, OPEN_POOL(.size = MiB(1)));
}

static int callbacks_run;

static int on_copy(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle, uint64_t value,
		   uint64_t *copy, void *extra)
{
	pthread_testcancel();
	callbacks_run++;
	return 1;
}

static int on_delete(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle, uint64_t value,
		     void *extra)
{
	pthread_testcancel();
	callbacks_run++;
	return 0;
}

static void on_destroy(hbuf_keyval keyval, void *extra)
{
	pthread_testcancel();
	callbacks_run++;
}

static void use_callbacks(struct hbuf_pool *pool)
{
	const struct hbuf_keyval_params params = {
		.on_copy = on_copy,
		.on_delete = on_delete,
		.on_destroy = on_destroy,
	};
	hbuf_handle handle = publish_pattern(pool, 64, 0), copy;
	hbuf_keyval keyval;

	CHECK_EQ(0, hbuf_keyval_create(pool, "k", &params, &keyval));
	CHECK_EQ(0, hbuf_attr_set(pool, handle, keyval, 1));
	CHECK_EQ(0, hbuf_dup(pool, handle, &copy));
	CHECK_EQ(0, hbuf_put(pool, handle));
	CHECK_EQ(0, hbuf_put(pool, copy));
	CHECK_EQ(0, hbuf_keyval_free(pool, keyval));
}

TEST_F(cancel, callbacks)
{
	run_doomed(use_callbacks, OPEN_POOL(.size = MiB(1)));
	EXPECT_EQ(4, callbacks_run);
}

static char path[PATH_MAX];
static struct io_uring uring;

static void use_files(struct hbuf_pool *pool)
{
	struct hbuf_report *report;
	struct hbuf_pool *named;
	struct hbuf_ring *ring;
	struct hbuf_file *file;

	CHECK_EQ(0, hbuf_file_open(&file, pool, path, O_RDWR,
				   &(struct hbuf_file_params){ .align = 4096 }));
	CHECK_EQ(4, hbuf_file_write(file, "data", 4, 0));
	CHECK_EQ(0, hbuf_file_close(file));
	if (!shared(pool))
		return;
	CHECK_EQ(0, hbuf_ring_attach(&ring, pool, &uring, NULL));
	hbuf_ring_detach(ring);
	CHECK_EQ(0, hbuf_pool_open(&named, path, HBUF_CREATE,
				   &(struct hbuf_pool_params){ .size = MiB(1) }));
	CHECK_EQ(0, hbuf_inspect(&report, path));
	hbuf_report_free(report);
	CHECK_EQ(0, hbuf_inspect_all(&report));
	hbuf_report_free(report);
	hbuf_pool_close(named);
}

TEST_F(cancel, files_rings_and_reports)
{
	OPEN_POOL(.size = MiB(1));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", memfd_create("file", MFD_CLOEXEC));
	ASSERT_EQ(0, shared(self->pool) ? io_uring_queue_init(1, &uring, 0) : 0);
	run_doomed(use_files, self->pool);
}

static pid_t child;

static void use_fork(struct hbuf_pool *pool)
{
	child = fork();
	if (!child)
		_exit(pool_stats(pool).clients + 10);
}

TEST_F(cancel, fork)
{
	run_doomed(use_fork, OPEN_POOL(.size = MiB(1)));
	EXPECT_EQ(shared(self->pool) ? 12 : 11, reap(child));
}

static int wait_for_no_pool(void *arg)
{
	return hbuf_pool_wait(&(struct hbuf_pool *){ NULL }, "/nonexistent/key", 0, HBUF_FOREVER);
}

TEST(wait_for_a_pool_can_be_cancelled_and_leaves_nothing)
{
	int fds = count_entries("/proc/self/fd");
	struct job job;

	if (!with_server() && access("/dev/hbuf", F_OK))
		SKIP(return, "there is neither a module nor a server");
	job_start_blocked(&job, wait_for_no_pool, NULL);
	AWAIT(count_entries("/proc/self/fd") > fds);
	ASSERT_EQ(0, pthread_cancel(job.thread));
	job_finish(&job);
	CHECK(!job.done);
	EXPECT_EQ(fds, count_entries("/proc/self/fd"));
}

TEST_HARNESS_MAIN
