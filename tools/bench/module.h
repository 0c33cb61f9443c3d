/* SPDX-License-Identifier: MIT */
/* The cases that need the module. */
#ifndef BENCH_MODULE_H
#define BENCH_MODULE_H

#include <sys/types.h>

#include "bench.h"

#define BATCH 32

/* A writer and a reader of one pool. Both run in one thread, so no one sleeps. */
struct pair {
	struct hbuf_pool *pool, *reader;
	struct hbuf_chan *tx, *rx;
	struct hbuf_msg received[BATCH];
};

void pair_open(struct pair *pair, size_t pool_size, unsigned int channel_flags);
void pair_close(struct pair *pair);

void bench_handoffs(void);
void bench_sleeping(void);
void bench_shared_tables(void);
void bench_growth(void);
void bench_copies(void);
void bench_iceoryx(bool wall_time);
_Noreturn void hoard_iceoryx_chunks(void);

/* Writes or reads a byte in every @stride, and so with @size only the first. */
static inline void write_bytes(volatile char *data, size_t size, size_t stride)
{
	for (size_t at = 0; at < size; at += stride)
		data[at] = 1;
}

static inline void read_bytes(const volatile char *data, size_t size, size_t stride)
{
	for (size_t at = 0; at < size; at += stride)
		(void)data[at];
}

/* As the tutorial does it: the put is a call of its own. */
static inline void receive_and_put(struct hbuf_pool *reader, struct hbuf_chan *rx)
{
	struct hbuf_msg msg;

	MUST(hbuf_recv(rx, &msg, HBUF_NOWAIT));
	read_bytes(msg.data, 1, 1);
	MUST(hbuf_put(reader, msg.handle));
}

static inline void alloc_and_send(struct pair *pair, size_t size, size_t stride)
{
	void *buf;

	MUST(hbuf_alloc(pair->pool, size, &buf));
	write_bytes(buf, size, stride);
	MUST(hbuf_send(pair->tx, buf, size, 0, HBUF_NOWAIT));
}

/* Each put shares a system call with the next receive. */
static inline void hand_off(struct pair *pair, unsigned long count, size_t size, size_t stride)
{
	while (count--) {
		alloc_and_send(pair, size, stride);
		MUST(hbuf_recv_next(pair->rx, pair->received, 1, HBUF_NOWAIT));
		read_bytes(pair->received->data, size, stride);
	}
}

#endif
