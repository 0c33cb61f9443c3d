// SPDX-License-Identifier: MIT
/* The share of requests that fragmentation refuses, beside rte_malloc in an arena as large. */
#include <err.h>
#include <math.h>
#include <rte_malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "native.h"

#define ARENA MiB(64)
#define SEEDS 16
#define RECORDS 200
#define MAX_LIVE 4096
#define MIXED_STEPS 12000
#define CAMERA_ROUNDS 10

/* Both sides get every request. One that is refused keeps its slot, so they never diverge. */
struct slot {
	void *ours;
	void *peers;
	size_t size;
};

static struct hbuf_pool *pool;
static int peer_heap;
static struct slot records[RECORDS], slots[MAX_LIVE];
static unsigned long requests, our_refusals, peer_refusals;

static size_t random_size(size_t low, size_t high)
{
	double share = (double)(bench_random() % 100000) / 100000;

	return (size_t)((double)low * pow((double)high / (double)low, share));
}

static void release(struct slot *from, size_t count)
{
	for (struct slot *slot = from; slot < from + count; slot++) {
		MUST(hbuf_free(pool, slot->ours));
		rte_free(slot->peers);
		*slot = (struct slot){};
	}
}

static void request(struct slot *slot, size_t size)
{
	int ret = hbuf_alloc(pool, size, &slot->ours);

	MUST(ret == -ENOSPC ? 0 : ret);
	slot->peers = rte_malloc_socket(NULL, size, 0, peer_heap);
	slot->size = size;
	requests++;
	our_refusals += ret == -ENOSPC;
	peer_refusals += !slot->peers;
}

static void replace_record(void)
{
	struct slot *record = &records[bench_random() % RECORDS];

	release(record, 1);
	request(record, random_size(64, KiB(4)));
}

static void mixed(size_t budget)
{
	size_t used = 0, live = 0;

	for (int step = 1; step <= MIXED_STEPS; step++) {
		size_t size = random_size(64, MiB(4));

		while (live == MAX_LIVE || (live && used + size > budget)) {
			struct slot *victim = &slots[bench_random() % live--];

			used -= victim->size;
			release(victim, 1);
			*victim = slots[live];
			slots[live] = (struct slot){};
		}
		request(&slots[live++], size);
		used += size;
		if (step % 60 == 0)
			replace_record();
	}
	release(slots, live);
}

static void stream_frames(size_t budget, size_t size)
{
	size_t ring = budget / size;

	for (size_t i = 0; i < 3 * ring; i++) {
		release(&slots[i % ring], 1);
		if (bench_random() % 8 == 0)
			replace_record();
		request(&slots[i % ring], size);
	}
	release(slots, ring);
}

static void camera(size_t budget)
{
	for (int round = 0; round < CAMERA_ROUNDS; round++) {
		stream_frames(budget, random_size(KiB(100), MiB(2)));
		stream_frames(budget, random_size(MiB(6), MiB(16)));
	}
}

/* An external heap never grows, and nothing else of DPDK's is in it. */
static void start_peer(void)
{
	void *arena;

	if (peer_heap)
		return;
	start_dpdk();
	arena = mmap(NULL, ARENA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (arena == MAP_FAILED || rte_malloc_heap_create("arena") ||
	    rte_malloc_heap_memory_add("arena", arena, ARENA, NULL, 0, getpagesize()))
		errx(1, "DPDK has no memory for its heap");
	peer_heap = rte_malloc_heap_get_socket("arena");
}

static void count_refusals(const char *workload, void (*work)(size_t budget), int percent)
{
	struct hbuf_pool_params params = { .size = ARENA };
	char name[32];

	snprintf(name, sizeof(name), "refused_%s_%d", workload, percent);
	if (!bench_chosen(name))
		return;
	start_peer();
	requests = our_refusals = peer_refusals = 0;
	for (int seed = 1; seed <= SEEDS; seed++) {
		srandom(seed);
		MUST(hbuf_pool_open(&pool, NULL, HBUF_CREATE | HBUF_EMBEDDED, &params));
		work(ARENA * percent / 100);
		release(records, RECORDS);
		hbuf_pool_close(pool);
	}
	bench_row((struct bench_case){ .name = name, .peer_name = "rte_malloc" },
		  100 * (double)our_refusals / (double)requests,
		  100 * (double)peer_refusals / (double)requests, "%");
	fprintf(stderr, "    %lu and %lu of %lu requests\n", our_refusals, peer_refusals, requests);
}

void bench_refusals(void)
{
	for (int percent = 50; percent <= 80; percent += 15)
		count_refusals("mixed", mixed, percent);
	for (int percent = 50; percent <= 80; percent += 15)
		count_refusals("camera", camera, percent);
}
