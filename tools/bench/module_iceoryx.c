// SPDX-License-Identifier: MIT
/* Hand-offs and clean-up after a kill, beside iceoryx. */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "iceoryx.h"
#include "module.h"

/* All of the large chunks in roudi.toml, and all of hbuf's pool. */
#define HOARD 8
#define HOARD_SIZE MiB(1)

#define FAN 4

static struct pair pair;
static struct hbuf_pool *hoarded, *readers[FAN];
static struct hbuf_chan *subscribers[FAN];
static iox_pub_t publisher;
static iox_sub_t iceoryx_subscribers[FAN];
static int nr_iceoryx_subscribers;
static pid_t victim;

static void our_handoff(unsigned long count)
{
	hand_off(&pair, count, KiB(4), KiB(4));
}

static void our_plain_handoff(unsigned long count)
{
	while (count--) {
		alloc_and_send(&pair, KiB(4), KiB(4));
		receive_and_put(pair.reader, pair.rx);
	}
}

static void our_fanout(unsigned long count)
{
	while (count--) {
		alloc_and_send(&pair, KiB(4), KiB(4));
		for (int i = 0; i < FAN; i++)
			receive_and_put(readers[i], subscribers[i]);
	}
}

static void iceoryx_handoff(unsigned long count)
{
	while (count--) {
		const void *received;
		void *chunk;

		MUST(loan(publisher, &chunk, KiB(4)) ? 0 : -ENOSPC);
		write_bytes(chunk, 1, 1);
		iox_pub_publish_chunk(publisher, chunk);
		for (int i = 0; i < nr_iceoryx_subscribers; i++) {
			MUST(take(iceoryx_subscribers[i], &received) ? 0 : -EAGAIN);
			read_bytes(received, 1, 1);
			iox_sub_release_chunk(iceoryx_subscribers[i], received);
		}
	}
}

static void add_iceoryx_subscribers(int total)
{
	while (nr_iceoryx_subscribers < total)
		iceoryx_subscribers[nr_iceoryx_subscribers++] = iceoryx_subscriber("frames");
}

static void bench_one_receiver(void)
{
	add_iceoryx_subscribers(1);
	pair_open(&pair, MiB(64), 0);
	BENCH("handoff", our_handoff, "iceoryx", iceoryx_handoff, .count = 8192);
	BENCH("handoff_plain", our_plain_handoff, "iceoryx", iceoryx_handoff, .count = 8192);
	pair_close(&pair);
	pair_open(&pair, MiB(64), HBUF_CHAN_FAST);
	BENCH("fast_handoff", our_plain_handoff, "iceoryx", iceoryx_handoff, 8192, .target = 0.07);
	pair_close(&pair);
}

/* The subscribers' queues drop when they are full, as iceoryx's do. */
static void bench_fanout(void)
{
	struct hbuf_chan_params params = { .flags = HBUF_CHAN_FAST | HBUF_CHAN_BROADCAST };

	add_iceoryx_subscribers(FAN);
	pair = (struct pair){};
	MUST(hbuf_pool_open(&pair.pool, NULL, HBUF_CREATE, NULL));
	MUST(hbuf_sender_open(&pair.tx, pair.pool, "fan",
			      &(struct hbuf_end_params){ .channel = &params }));
	for (int i = 0; i < FAN; i++) {
		MUST(hbuf_pool_dup(&readers[i], pair.pool, HBUF_RDONLY));
		MUST(hbuf_receiver_open(&subscribers[i], readers[i], "fan",
					&(struct hbuf_end_params){ .subscribe = true }));
	}
	BENCH("fast_fanout", our_fanout, "iceoryx", iceoryx_handoff, 4096, .target = 0.1);
	for (int i = 0; i < FAN; i++) {
		hbuf_chan_close(subscribers[i]);
		hbuf_pool_close(readers[i]);
	}
	pair_close(&pair);
}

static _Noreturn void await_kill(void)
{
	raise(SIGSTOP);
	abort();
}

_Noreturn void hoard_iceoryx_chunks(void)
{
	void *chunk;

	join_iceoryx();
	publisher = iceoryx_publisher("hoard");
	for (int i = 0; i < HOARD; i++)
		MUST(loan(publisher, &chunk, HOARD_SIZE) ? 0 : -ENOSPC);
	await_kill();
}

static void start_victim(void (*hoard)(void))
{
	int status;

	if (victim)
		waitpid(victim, NULL, 0);
	victim = fork_child(SIGKILL);
	if (!victim)
		hoard();
	if (waitpid(victim, &status, WUNTRACED) < 0 || !WIFSTOPPED(status))
		errx(1, "the process to be killed did not get its buffers");
}

static void hoard_ours(void)
{
	void *buf;

	for (int i = 0; i < HOARD; i++)
		MUST(hbuf_alloc(hoarded, HOARD_SIZE, &buf));
	await_kill();
}

/* iceoryx's runtime does not survive fork(). */
static void hoard_iceoryx(void)
{
	execl("/proc/self/exe", "module", "hoard", NULL);
	err(1, "/proc/self/exe");
}

static void our_victim(void)
{
	start_victim(hoard_ours);
}

static void iceoryx_victim(void)
{
	start_victim(hoard_iceoryx);
}

static void our_reclaim(unsigned long count)
{
	void *bufs[HOARD];

	kill(victim, SIGKILL);
	for (int i = 0; i < HOARD; i++)
		MUST(hbuf_alloc_wait(hoarded, HOARD_SIZE, &bufs[i], HBUF_FOREVER));
	for (int i = 0; i < HOARD; i++)
		MUST(hbuf_free(hoarded, bufs[i]));
}

/* A loan cannot wait, so this polls. Each refusal is written to standard error. */
static void iceoryx_reclaim(unsigned long count)
{
	int saved_stderr = dup(STDERR_FILENO), null = open("/dev/null", O_WRONLY);
	void *chunks[HOARD];

	dup2(null, STDERR_FILENO);
	kill(victim, SIGKILL);
	for (int i = 0; i < HOARD; i++)
		while (!loan(publisher, &chunks[i], HOARD_SIZE))
			usleep(5000);
	for (int i = 0; i < HOARD; i++)
		iox_pub_release_chunk(publisher, chunks[i]);
	dup2(saved_stderr, STDERR_FILENO);
	close(saved_stderr);
	close(null);
}

static void bench_reclaim(void)
{
	MUST(hbuf_pool_open(&hoarded, NULL, HBUF_CREATE,
			    &(struct hbuf_pool_params){ .size = HOARD * HOARD_SIZE }));
	/* This case is in wall time under its own name, and each turn takes seconds. */
	bench_suffix = "";
	bench_turns = 5;
	BENCH("reclaim", our_reclaim, "iceoryx", iceoryx_reclaim, 1, .before_ours = our_victim,
	      .before_peer = iceoryx_victim);
	waitpid(victim, NULL, 0);
	hbuf_pool_close(hoarded);
}

void bench_iceoryx(bool wall_time)
{
	if (!bench_wanted("handoff") && !bench_wanted("fast") && !bench_chosen("reclaim"))
		return;
	start_iceoryx();
	publisher = iceoryx_publisher("frames");
	bench_one_receiver();
	bench_fanout();
	if (wall_time && bench_chosen("reclaim"))
		bench_reclaim();
}
