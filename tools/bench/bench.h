/* SPDX-License-Identifier: MIT */
/* Measuring hbuf beside a peer, in turns, within one run. */
#ifndef BENCH_H
#define BENCH_H

#include <errno.h>
#include <hbuf.h>

#define KiB(n) ((size_t)(n) << 10)
#define MiB(n) ((size_t)(n) << 20)

/* One side of a case: does its work @count times. */
typedef void bench_work(unsigned long count);

/**
 * struct bench_case - one row of the results
 * @name: of the case
 * @ours: hbuf's side
 * @peer_name: what it is compared with
 * @peer: that side
 * @count: how often each side works in one turn
 * @peer_count: for a slow peer, instead of @count
 * @target: the ratio to stay within, or 0
 * @before_ours: if set, prepares each of hbuf's turns, and is not timed
 * @before_peer: likewise
 */
struct bench_case {
	const char *name;
	bench_work *ours;
	const char *peer_name;
	bench_work *peer;
	unsigned long count;
	unsigned long peer_count;
	double target;
	void (*before_ours)(void);
	void (*before_peer)(void);
};

/* Rows go to standard output as TSV, and with their spread to standard error. */
extern const char *bench_unit;
extern const char *bench_suffix;
extern unsigned int bench_turns;

/* HBUF_CASE is a prefix of the cases' names. Whether it lets one run, or any of a family. */
bool bench_chosen(const char *name);
bool bench_wanted(const char *family);

void bench_run(struct bench_case bench);
void bench_row(struct bench_case bench, double ours, double peer, const char *unit);

#define BENCH(...) bench_run((struct bench_case){ __VA_ARGS__ })

void open_link(struct hbuf_pool *sender, struct hbuf_pool *receiver, const char *name,
	       unsigned int flags, struct hbuf_chan **tx, struct hbuf_chan **rx);

/* Sorts the values, and returns the one that this share of them are below. */
double bench_quantile(double *values, size_t count, double share);

uint64_t bench_random(void);
_Noreturn void bench_fail(const char *what, int err);

/* Checks stay on while hbuf is measured, and so do the caller's. */
#define MUST(call)                                 \
	do {                                       \
		int ret_ = (call);                 \
		if (__builtin_expect(ret_ < 0, 0)) \
			bench_fail(#call, ret_);   \
	} while (0)

#define MUST_SYS(call) MUST((call) < 0 ? -errno : 0)

/* Keeps the compiler from dropping the work that made @value. */
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

#endif
