/* SPDX-License-Identifier: MIT */
/* The cases that need no module. */
#ifndef BENCH_NATIVE_H
#define BENCH_NATIVE_H

#include "bench.h"

void bench_allocators(void);
void bench_refusals(void);
void bench_tables(void);
void bench_threads(void);

/* Only the first call does anything. */
void start_dpdk(void);

static inline void *our_alloc(struct hbuf_pool *pool, size_t size)
{
	void *buf;

	MUST(hbuf_alloc(pool, size, &buf));
	return buf;
}

#endif
