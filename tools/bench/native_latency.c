// SPDX-License-Identifier: MIT
/*
 * Two threads, each on its own CPU, pass a message back and forth and poll for the answer.
 * Each side writes one line of each buffer that it sends, and reads one of each that it gets.
 * While its message travels, it releases the last buffer and allocates the next. The server's
 * rows have two processes instead.
 */
#include <rte_pause.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "iceoryx.h"
#include "native.h"

#define TAIL_TRIPS 200000
#define BARE_BUFFERS 64

/**
 * struct transport - one way of passing a message; side 0 starts each round trip
 * @send: a buffer that holds @value, to the other side; then prepares for the next
 * @receive: waits for one, and checks it
 */
struct transport {
	void (*send)(int side, uint64_t value);
	void (*receive)(int side, uint64_t value);
};

static struct hbuf_pool *pools[2];
static struct hbuf_chan *senders[2], *receivers[2];
static iox_pub_t publishers[2];
static iox_sub_t subscribers[2];

/* What each side has between two calls. */
static struct {
	_Alignas(128) struct hbuf_msg msg;
	void *buf;
	const void *chunk_received;
	void *chunk;
} kept[2];

/* Bare shared memory: buffers that are used in turn, and a word that says which is ready. */
static struct {
	_Alignas(KiB(4)) char buffers[BARE_BUFFERS][KiB(4)];
	_Atomic uint64_t ready;
} * bare;

/* Both processes see this. */
static struct {
	struct transport transport;
	uint64_t trips_made;
} * run;

static void (*run_both)(void *(*first)(void *count), void *(*second)(void *count),
			unsigned long count);
static const char *const names[] = { "questions", "answers" };
static double *trip_times;

static void our_send(int side, uint64_t value)
{
	write_line(kept[side].buf, value);
	MUST(hbuf_send(senders[side], kept[side].buf, KiB(4), 0, HBUF_FOREVER));
	if (kept[side].msg.handle)
		MUST(hbuf_put(pools[side], kept[side].msg.handle));
	kept[side].buf = our_alloc(pools[side], KiB(4));
}

static void our_receive(int side, uint64_t value)
{
	MUST(hbuf_spin(receivers[side], HBUF_FOREVER));
	MUST(hbuf_recv(receivers[side], &kept[side].msg, HBUF_FOREVER));
	read_line(kept[side].msg.data, value);
}

static void bare_send(int side, uint64_t value)
{
	uint64_t nr = value % BARE_BUFFERS;

	write_line(bare[side].buffers[nr], value);
	atomic_store_explicit(&bare[side].ready, value << 8 | nr, memory_order_release);
	/* As hbuf does. */
	__builtin_prefetch(bare[side].buffers[(nr + 1) % BARE_BUFFERS], 1);
}

static void bare_receive(int side, uint64_t value)
{
	uint64_t word;

	while ((word = atomic_load_explicit(&bare[!side].ready, memory_order_acquire)) >> 8 !=
	       value)
		rte_pause();
	read_line(bare[!side].buffers[(uint8_t)word], value);
}

/* With only one buffer, the CPU fetches its line without waiting to be told where that is. */
static void mailbox_send(int side, uint64_t value)
{
	write_line(bare[side].buffers[0], value);
	atomic_store_explicit(&bare[side].ready, value << 8, memory_order_release);
}

static void mailbox_receive(int side, uint64_t value)
{
	while (atomic_load_explicit(&bare[!side].ready, memory_order_acquire) != value << 8)
		rte_pause();
	read_line(bare[!side].buffers[0], value);
}

static void iceoryx_send(int side, uint64_t value)
{
	write_line(kept[side].chunk, value);
	iox_pub_publish_chunk(publishers[side], kept[side].chunk);
	if (kept[side].chunk_received)
		iox_sub_release_chunk(subscribers[side], kept[side].chunk_received);
	MUST(loan(publishers[side], &kept[side].chunk, KiB(4)) ? 0 : -ENOSPC);
}

static void iceoryx_receive(int side, uint64_t value)
{
	while (!take(subscribers[side], &kept[side].chunk_received))
		rte_pause();
	read_line(kept[side].chunk_received, value);
}

static void *ask(void *trips)
{
	const struct transport with = run->transport;
	uint64_t first = run->trips_made + 1, count = *(unsigned long *)trips;
	double *times = trip_times;

	for (uint64_t i = 0; i < count; i++) {
		uint64_t start = times ? hbuf_after_ms(0) : 0;

		with.send(0, first + i);
		with.receive(0, first + i);
		if (times)
			times[i] = (double)(hbuf_after_ms(0) - start);
	}
	return NULL;
}

static void *answer(void *trips)
{
	const struct transport with = run->transport;
	uint64_t first = run->trips_made + 1, count = *(unsigned long *)trips;

	for (uint64_t i = 0; i < count; i++) {
		with.receive(1, first + i);
		with.send(1, first + i);
	}
	return NULL;
}

static void pass_messages(struct transport with, unsigned long count)
{
	run->transport = with;
	run_both(ask, answer, count / 2);
	run->trips_made += count / 2;
}

static void ours(unsigned long count)
{
	pass_messages((struct transport){ our_send, our_receive }, count);
}

static void bare_memory(unsigned long count)
{
	pass_messages((struct transport){ bare_send, bare_receive }, count);
}

static void mailbox(unsigned long count)
{
	pass_messages((struct transport){ mailbox_send, mailbox_receive }, count);
}

static void iceoryx(unsigned long count)
{
	pass_messages((struct transport){ iceoryx_send, iceoryx_receive }, count);
}

/* Half of a round trip that only one in a thousand exceeds, with a reading of the clock. */
static double tail(bench_work *work)
{
	static double times[TAIL_TRIPS];

	trip_times = times;
	work(2UL * TAIL_TRIPS);
	trip_times = NULL;
	return bench_quantile(times, TAIL_TRIPS, 0.999) / 2;
}

static void bench_tail(void)
{
	double our_tails[9], bare_tails[9];

	for (int turn = 0; turn < 9; turn++) {
		our_tails[turn] = tail(ours);
		bare_tails[turn] = tail(bare_memory);
	}
	bench_row((struct bench_case){ "fast_latency_p999", .peer_name = "shared_memory" },
		  bench_quantile(our_tails, 9, 0.5), bench_quantile(bare_tails, 9, 0.5), "ns");
}

static void *shared_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	MUST(memory == MAP_FAILED ? -errno : 0);
	return memory;
}

static void set_up(typeof(run_both) how)
{
	bare = shared_memory(2 * sizeof(*bare));
	run = shared_memory(sizeof(*run));
	run_both = how;
	memset(kept, 0, sizeof(kept));
}

static void open_side(int side)
{
	const struct hbuf_chan_params fast = { .flags = HBUF_CHAN_FAST };

	MUST(hbuf_chan_open(&senders[side], pools[side], names[side], HBUF_SEND, &fast));
	MUST(hbuf_chan_open(&receivers[side], pools[side], names[!side], HBUF_RECV, &fast));
	kept[side].buf = our_alloc(pools[side], KiB(4));
}

static void close_side(int side)
{
	hbuf_chan_close(senders[side]);
	hbuf_chan_close(receivers[side]);
	hbuf_pool_close(pools[side]);
}

static void publish_side(int side)
{
	publishers[side] = iceoryx_publisher(names[side]);
	MUST(loan(publishers[side], &kept[side].chunk, KiB(4)) ? 0 : -ENOSPC);
}

void bench_latency(void)
{
	if (!bench_wanted("fast") || !has_two_cpus("latency"))
		return;
	set_up(run_on_two_cpus);
	MUST(hbuf_pool_open(&pools[0], NULL, HBUF_CREATE | HBUF_EMBEDDED, NULL));
	MUST(hbuf_pool_dup(&pools[1], pools[0], 0));
	open_side(0);
	open_side(1);

	BENCH("fast_latency", ours, "shared_memory", bare_memory, 1 << 15, .target = 1.5);
	BENCH("fast_latency_mailbox", ours, "one_buffer", mailbox, .count = 1 << 15);
	if (bench_chosen("fast_latency_p999"))
		bench_tail();
	if (bench_chosen("fast_iceoryx")) {
		start_iceoryx();
		for (int side = 0; side < 2; side++) {
			publish_side(side);
			subscribers[!side] = iceoryx_subscriber(names[side]);
		}
		BENCH("fast_iceoryx", ours, "iceoryx", iceoryx, 1 << 15, .target = 0.25);
	}
	close_side(0);
	close_side(1);
}

static void *open_far_side(void *unused)
{
	/* fork() has made it a client of the partner's own. */
	pools[1] = pools[0];
	open_side(1);
	return NULL;
}

static void *join_far_side(void *unused)
{
	join_iceoryx();
	publish_side(1);
	subscribers[1] = iceoryx_subscriber(names[0]);
	return NULL;
}

void bench_server_latency(void)
{
	if (!bench_wanted("server_fast") || !has_two_cpus("latency"))
		return;
	set_up(run_in_two_processes);
	MUST(hbuf_pool_open(&pools[0], NULL, HBUF_CREATE, NULL));
	start_partner();
	open_side(0);
	run_in_two_processes(NULL, open_far_side, 0);

	BENCH("server_fast_latency", ours, "shared_memory", bare_memory, 1 << 15, .target = 1.5);
	if (bench_chosen("server_fast_iceoryx")) {
		start_iceoryx();
		publish_side(0);
		run_in_two_processes(NULL, join_far_side, 0);
		subscribers[0] = iceoryx_subscriber(names[1]);
		BENCH("server_fast_iceoryx", ours, "iceoryx", iceoryx, 1 << 15, .target = 0.25);
	}
	stop_partner();
	close_side(0);
}
