/* SPDX-License-Identifier: MIT */
/* The cases that need no module. */
#ifndef BENCH_NATIVE_H
#define BENCH_NATIVE_H

#include <pthread.h>

#include "bench.h"

void bench_allocators(void);
void bench_latency(void);
void bench_server_call(void);
void bench_server_latency(void);
void bench_stream(void);
void bench_refusals(void);
void bench_tables(void);
void bench_threads(void);

/* Of the CPUs that the program started with. If there is only one, says what is left out. */
bool has_two_cpus(const char *cases);
pthread_t start_on_cpu(int nr, void *(*job)(void *arg), void *arg);

/* Runs each job on a CPU of its own, with @count as its argument, until both have returned. */
void run_on_two_cpus(void *(*first)(void *count), void *(*second)(void *count),
		     unsigned long count);

/* Likewise, but the second job runs in the partner, a child of fork(). The first may be NULL. */
void start_partner(void);
void run_in_two_processes(void *(*first)(void *count), void *(*second)(void *count),
			  unsigned long count);
void stop_partner(void);

/* Only the first call does anything. */
void start_dpdk(void);
struct rte_mempool *make_mempool(const char *name, unsigned int count, unsigned int size);

static inline void *our_alloc(struct hbuf_pool *pool, size_t size)
{
	void *buf;

	MUST(hbuf_alloc(pool, size, &buf));
	return buf;
}

static inline void write_line(void *buf, uint64_t value)
{
	*(volatile uint64_t *)buf = value;
}

static inline void read_line(const void *buf, uint64_t expected)
{
	MUST(*(const volatile uint64_t *)buf == expected ? 0 : -EBADMSG);
}

#endif
