/* SPDX-License-Identifier: MIT */
/*
 * A file's CRC-32, computed by five processes that never copy its bytes:
 *
 *	                      +-> worker -+
 *	reader -- "chunks" ---+-> worker -+--- "results" --> collector -- "total" --> main
 *	                      +-> worker -+
 *
 * Each stage opens the pool by its path, as an unrelated program would.
 */
#ifndef DEMO_H
#define DEMO_H

#include <hbuf.h>

#define WORKERS 3

/* 4 MiB in all, which io_uring can register under the usual RLIMIT_MEMLOCK of 8 MiB. */
#define CHUNK_SIZE (256U << 10)
#define POOL_CHUNKS 16

/* A chunk's tag has its number in the file, and from the worker on also its CRC. */
#define TAG(number, crc) ((uint64_t)(crc) << 32 | (number))
#define TAG_NUMBER(tag) ((uint32_t)(tag))
#define TAG_CRC(tag) ((uint32_t)((tag) >> 32))

/* A chunk whose worker dies goes to another. With one worker, chunks come through a lane. */
static const struct hbuf_chan_params chunks_params = {
	.flags = HBUF_CHAN_REDELIVER | HBUF_CHAN_FAST,
};

/* The results cannot end before every worker has come. */
static const struct hbuf_chan_params results_params = { .senders = WORKERS };

struct total {
	uint64_t bytes;
	uint32_t crc;
};

void run_reader(const char *key, int file);
void run_worker(const char *key, bool victim);
void run_collector(const char *key, uint64_t expected_bytes);

/* log.c */
void set_role(const char *name);
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
void die(const char *format, ...) __attribute__((format(printf, 1, 2), noreturn));
int check(int result, const char *action);
char *printable(const char *name);

#endif
