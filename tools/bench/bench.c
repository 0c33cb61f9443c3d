// SPDX-License-Identifier: MIT
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

#define MAX_TURNS 31

const char *bench_unit = "ns";
const char *bench_suffix = "";
unsigned int bench_turns = MAX_TURNS;

void bench_fail(const char *what, int err)
{
	errx(1, "%s: %s", what, hbuf_strerror(err));
}

void open_link(struct hbuf_pool *sender, struct hbuf_pool *receiver, const char *name,
	       unsigned int flags, struct hbuf_chan **tx, struct hbuf_chan **rx)
{
	struct hbuf_chan_params params = { .flags = flags };

	MUST(hbuf_sender_open(tx, sender, name, &(struct hbuf_end_params){ .channel = &params }));
	MUST(hbuf_receiver_open(rx, receiver, name, NULL));
}

/* The same numbers in every run. */
uint64_t bench_random(void)
{
	return (uint64_t)random() << 31 | random();
}

static const char *chosen_prefix(void)
{
	return getenv("HBUF_CASE") ?: "";
}

bool bench_chosen(const char *name)
{
	return !strncmp(name, chosen_prefix(), strlen(chosen_prefix()));
}

bool bench_wanted(const char *family)
{
	return bench_chosen(family) || !strncmp(family, chosen_prefix(), strlen(family));
}

static double time_turn(void (*before)(void), bench_work *work, unsigned long count)
{
	uint64_t start;

	if (before)
		before();
	start = hbuf_after_ms(0);
	work(count);
	return (double)(hbuf_after_ms(0) - start) / (double)count;
}

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

double bench_quantile(double *values, size_t count, double share)
{
	qsort(values, count, sizeof(*values), by_value);
	return values[(size_t)(share * (double)count)];
}

void bench_row(struct bench_case bench, double ours, double peer, const char *unit)
{
	double ratio = ours == peer ? 1 : ours / peer; /* two counts may both be 0 */

	printf("%s%s\t%.2f\t%s\t%.2f\t%.4g\t%s\n", bench.name, bench_suffix, ours, bench.peer_name,
	       peer, ratio, unit);
	fflush(stdout);
	fprintf(stderr, "%s%s: %.1f against %.1f %s for %s, ratio %.3g", bench.name, bench_suffix,
		ours, peer, unit, bench.peer_name, ratio);
	/* The targets are for the cases under their own names. */
	if (bench.target && !*bench_suffix)
		fprintf(stderr, ", %s %g", ratio <= bench.target ? "within" : "OVER", bench.target);
	fputc('\n', stderr);
}

void bench_run(struct bench_case bench)
{
	unsigned int low = bench_turns / 4, high = bench_turns - 1 - low;
	unsigned long peer_count = bench.peer_count ?: bench.count;
	double ours[MAX_TURNS + 1], peer[MAX_TURNS + 1];

	if (!bench_chosen(bench.name))
		return;
	/* The first turn warms caches, and lands past the end, where it does not count. */
	for (unsigned int turn = bench_turns + 1; turn--;) {
		ours[turn] = time_turn(bench.before_ours, bench.ours, bench.count);
		peer[turn] = time_turn(bench.before_peer, bench.peer, peer_count);
	}
	bench_row(bench, bench_quantile(ours, bench_turns, 0.5),
		  bench_quantile(peer, bench_turns, 0.5), bench_unit);
	fprintf(stderr, "    quartiles %.1f to %.1f, and %.1f to %.1f\n", ours[low], ours[high],
		peer[low], peer[high]);
}
