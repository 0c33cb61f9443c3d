/* SPDX-License-Identifier: MIT */
/*
 * A file, in layers. Each calls only those below it:
 *
 *	open.c, file.c	the API: lifetime, checks and the lock
 *	accumulator.c	bytes that are newer than the file's
 *	sieve.c		a copy of some of the file's bytes
 *	align.c		any range, as aligned transfers
 *	io.c		one aligned transfer
 */
#ifndef HBL_FILE_H
#define HBL_FILE_H

#include <liburing.h>
#include <sys/param.h>

#include "client/client.h"

/* The most that one request moves, and so the largest window. */
#define HBL_FILE_MAX_IO (1U << 30)

enum hbl_memory {
	HBL_MEM_POOL,
	HBL_MEM_STAGING,
	/* Never given to a device: a fork() during direct I/O on it can lose the data. */
	HBL_MEM_OTHER,
};

/*
 * What is left of a transfer. A function that takes one advances it by what it
 * moved, and returns 0 or an error. A read that leaves some and returns 0 has
 * met the end of the file.
 */
struct hbl_span {
	char *buf;
	size_t len;
	uint64_t offset;
	enum hbl_memory memory;
};

/**
 * struct hbl_window - staging memory that stands for a range of the file
 * @data: the byte at @base
 * @size: a multiple of the alignment, or 0 if it is turned off
 * @base: an aligned offset
 * @start: the first offset that it holds
 * @end: the one after the last, or @start if it is empty
 */
struct hbl_window {
	char *data;
	size_t size;
	uint64_t base;
	uint64_t start;
	uint64_t end;
};

/**
 * struct hbuf_file - an open file
 * @child: its link to the pool
 * @lock: guards all that changes between open and close
 * @cancel_state: what the holder of @lock had before
 * @fd: its own descriptor
 * @status_flags: those of @fd, but for O_DIRECT
 * @lent: the program can use @fd or a copy, so O_DIRECT is put back after each call
 * @lent_direct: to this
 * @writable: opened with O_RDWR
 * @direct: aligned transfers use O_DIRECT
 * @fd_direct: @fd has O_DIRECT now
 * @sync_error: kept because the kernel reports a failed writeback only once
 * @stats: the counters, and the alignments, which are 1 unless @direct
 * @staging: private memory, which a child of fork() finds zeroed
 * @staging_size: its length
 * @ours: in @staging, and so false in such a child
 * @bounce: in @staging, for what cannot go straight
 * @bounce_size: a multiple of the alignment
 * @accumulator: see accumulator.c
 * @sieve: see sieve.c
 * @uring: has at most one request, and none between calls
 * @has_uring: @uring is set up; changes under hbl_lock
 * @ring: the pool's place in @uring, or NULL
 * @ring_failed: @uring may hold a stale request, and must not be entered again
 */
struct hbuf_file {
	struct hbl_child child;
	pthread_mutex_t lock;
	int cancel_state;
	int fd;
	int status_flags;
	bool lent;
	bool lent_direct;
	bool writable;
	bool direct;
	bool fd_direct;
	int sync_error;
	struct hbuf_file_stats stats;
	char *staging;
	size_t staging_size;
	bool *ours;
	char *bounce;
	size_t bounce_size;
	struct hbl_window accumulator;
	struct hbl_window sieve;
	struct io_uring uring;
	bool has_uring;
	struct hbuf_ring *ring;
	bool ring_failed;
};

int hbl_accumulator_write(struct hbuf_file *file, struct hbl_span *span);
int hbl_accumulator_read(struct hbuf_file *file, struct hbl_span *span);
int hbl_accumulator_drain(struct hbuf_file *file);

int hbl_sieve_read(struct hbuf_file *file, struct hbl_span *span);
int hbl_sieve_write(struct hbuf_file *file, struct hbl_span *span);
void hbl_sieve_forget(struct hbuf_file *file, uint64_t start, uint64_t end);

int hbl_align_read(struct hbuf_file *file, struct hbl_span *span);
int hbl_align_write(struct hbuf_file *file, struct hbl_span *span);

int hbl_io_set_direct(struct hbuf_file *file, bool direct);
int hbl_io_read(struct hbuf_file *file, struct hbl_span *span);
int hbl_io_write(struct hbuf_file *file, struct hbl_span *span);
int hbl_io_write_cached(struct hbuf_file *file, struct hbl_span *span);
int64_t hbl_io_size(const struct hbuf_file *file);

static inline void hbl_span_advance(struct hbl_span *span, size_t len)
{
	span->buf += len;
	span->len -= len;
	span->offset += len;
}

static inline uint64_t hbl_block_start(const struct hbuf_file *file, uint64_t offset)
{
	return offset - offset % file->stats.align;
}

static inline uint64_t hbl_block_end(const struct hbuf_file *file, uint64_t offset)
{
	return hbl_block_start(file, offset + file->stats.align - 1);
}

/* With fewer than four to a window, the copy costs more than the requests that it saves. */
static inline bool hbl_window_takes(const struct hbl_window *window, size_t len)
{
	return len < window->size / 4;
}

static inline bool hbl_window_overlaps(const struct hbl_window *window, uint64_t start,
				       uint64_t end)
{
	return MAX(start, window->start) < MIN(end, window->end);
}

static inline char *hbl_window_at(const struct hbl_window *window, uint64_t offset)
{
	return window->data + (offset - window->base);
}

static inline bool hbl_file_has_ring(const struct hbuf_file *file)
{
	return file->ring && !file->ring_failed;
}

#endif
