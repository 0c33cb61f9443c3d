// SPDX-License-Identifier: MIT
/*
 * Two threads of one client against one. Each does the same work on a CPU of its
 * own, so a ratio of 1 is perfect scaling, and 2 is none.
 */
#include "native.h"

struct worker {
	_Alignas(128) struct hbuf_chan *tx;
	struct hbuf_chan *rx;
	hbuf_handle handle;
	unsigned long count;
};

static struct hbuf_pool *pool;
static struct worker workers[2];
static void *(*job)(void *worker);

static void *alloc_and_free(void *arg)
{
	for (unsigned long left = ((struct worker *)arg)->count; left--;)
		MUST(hbuf_free(pool, our_alloc(pool, KiB(4))));
	return NULL;
}

static void *look_up(void *arg)
{
	struct worker *worker = arg;

	for (unsigned long left = worker->count; left--;)
		MUST(hbuf_lookup(pool, worker->handle, NULL, NULL));
	return NULL;
}

static void *hand_off(void *arg)
{
	struct worker *worker = arg;
	struct hbuf_msg msg = {};

	for (unsigned long left = worker->count; left--;) {
		void *buf = our_alloc(pool, KiB(4));

		write_line(buf, left);
		MUST(hbuf_send(worker->tx, buf, KiB(4), 0, HBUF_NOWAIT));
		MUST(hbuf_recv_next(worker->rx, &msg, 1, HBUF_NOWAIT));
		read_line(msg.data, left);
	}
	MUST(hbuf_put(pool, msg.handle));
	return NULL;
}

static void run_workers(int nr_workers, unsigned long count)
{
	pthread_t threads[2];

	for (int i = 0; i < nr_workers; i++) {
		workers[i].count = count;
		threads[i] = start_on_cpu(i, job, &workers[i]);
	}
	for (int i = 0; i < nr_workers; i++)
		pthread_join(threads[i], NULL);
}

static void one(unsigned long count)
{
	run_workers(1, count);
}

static void two(unsigned long count)
{
	run_workers(2, count);
}

static void open_channels(const char *const *names, unsigned int flags)
{
	for (int i = 0; i < 2; i++) {
		hbuf_chan_close(workers[i].tx);
		hbuf_chan_close(workers[i].rx);
		open_link(pool, pool, names[i], flags, &workers[i].tx, &workers[i].rx);
	}
}

void bench_threads(void)
{
	if (!has_two_cpus("threads"))
		return;
	MUST(hbuf_pool_open(&pool, NULL, HBUF_CREATE | HBUF_EMBEDDED, NULL));
	for (int i = 0; i < 2; i++)
		MUST(hbuf_publish(pool, our_alloc(pool, KiB(4)), KiB(4), &workers[i].handle));

	job = alloc_and_free;
	BENCH("threads_alloc", two, "one_thread", one, .count = 1 << 21);
	job = look_up;
	BENCH("threads_lookup", two, "one_thread", one, .count = 1 << 22);
	job = hand_off;
	open_channels((const char *[]){ "first", "second" }, 0);
	BENCH("threads_handoff", two, "one_thread", one, .count = 1 << 16);
	open_channels((const char *[]){ "first fast", "second fast" }, HBUF_CHAN_FAST);
	BENCH("fast_threads", two, "one_thread", one, 1 << 19, .target = 1.2);
	hbuf_pool_close(pool);
}
