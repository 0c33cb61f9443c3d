// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backends.h"
#include "server.h"

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

void check_failed(int64_t expected, int64_t seen, const char *text, const char *file, int line)
{
	fprintf(stderr, "# %s:%d: %s is %" PRId64 ", not %" PRId64 "\n", file, line, text, seen,
		expected);
	abort();
}

struct hbuf_pool *open_pool(unsigned int flags, const struct hbuf_pool_params *params)
{
	struct hbuf_pool *pool;

	CHECK_EQ(0, hbuf_pool_open(&pool, NULL, flags, params));
	return pool;
}

struct hbuf_pool *dup_pool(struct hbuf_pool *pool, unsigned int flags)
{
	struct hbuf_pool *copy;

	CHECK_EQ(0, hbuf_pool_dup(&copy, pool, flags));
	return copy;
}

struct hbuf_chan *open_chan(struct hbuf_pool *pool, const char *name, unsigned int flags,
			    const struct hbuf_chan_params *params)
{
	struct hbuf_chan *chan;

	CHECK_EQ(0, hbuf_chan_open(&chan, pool, name, flags, params));
	return chan;
}

struct hbuf_pool_stats pool_stats(struct hbuf_pool *pool)
{
	struct hbuf_pool_stats stats;

	CHECK_EQ(0, hbuf_pool_stat(pool, &stats));
	return stats;
}

void *alloc_buf(struct hbuf_pool *pool, size_t size)
{
	void *buf;

	CHECK_EQ(0, hbuf_alloc(pool, size, &buf));
	return buf;
}

hbuf_handle publish_pattern(struct hbuf_pool *pool, size_t len, uint64_t seed)
{
	void *buf = alloc_buf(pool, len);
	hbuf_handle handle;

	fill_pattern(buf, len, seed);
	CHECK_EQ(0, hbuf_publish(pool, buf, len, &handle));
	return handle;
}

void check_empty(struct hbuf_pool *pool)
{
	struct hbuf_pool_stats stats = pool_stats(pool);
	int count = hbuf_pool_segments(pool, NULL, 0);
	struct hbuf_segment *segments;

	CHECK_EQ(0, stats.used);
	CHECK_EQ(0, stats.buffers);
	CHECK_EQ(0, stats.handles);
	CHECK_EQ(0, stats.own_used);
	CHECK_EQ(0, stats.own_buffers);
	CHECK_EQ(0, stats.own_refs);
	CHECK_EQ(1, stats.clients);
	CHECK_EQ(0, stats.dead_clients);
	for (int type = 0; type < HBUF_TYPES; type++)
		CHECK_EQ(0, stats.type_used[type]);

	CHECK(count > 0);
	segments = calloc(count, sizeof(*segments));
	CHECK(segments);
	CHECK_EQ(count, hbuf_pool_segments(pool, segments, count));
	CHECK_EQ(segments[0].size, hbuf_pool_largest(pool));

	/* A quota would refuse the proof by allocation. */
	if (!stats.own_quota) {
		for (int i = 0; i < count; i++)
			segments[i].addr = alloc_buf(pool, segments[i].size);
		CHECK_EQ(stats.committed, pool_stats(pool).committed);
		for (int i = 0; i < count; i++)
			CHECK_EQ(0, hbuf_free(pool, segments[i].addr));
	}
	free(segments);
}

void fill_pattern(void *buf, size_t len, uint64_t seed)
{
	uint64_t word = random_next(&seed);

	for (; len >= sizeof(word); len -= sizeof(word), buf += sizeof(word), word += GOLDEN_RATIO)
		memcpy(buf, &word, sizeof(word));
	memcpy(buf, &word, len);
}

bool has_pattern(const void *buf, size_t len, uint64_t seed)
{
	uint64_t word = random_next(&seed), seen;

	for (; len >= sizeof(word); len -= sizeof(word), buf += sizeof(word)) {
		memcpy(&seen, buf, sizeof(seen));
		if (seen != word)
			return false;
		word += GOLDEN_RATIO;
	}
	return !memcmp(buf, &word, len);
}

int shortened(int rounds)
{
	long slowdown = strtol(getenv("HBUF_SLOWDOWN") ?: "1", NULL, 10);

	CHECK(slowdown > 0);
	return (rounds + slowdown - 1) / slowdown;
}

uint64_t random_seed(void)
{
	const char *text = getenv("HBUF_SEED");
	uint64_t seed = text && *text ? strtoull(text, NULL, 0) : hbuf_after_ms(0);

	fprintf(stderr, "# HBUF_SEED=%" PRIu64 "\n", seed);
	return seed;
}

/* SplitMix64. */
uint64_t random_next(uint64_t *state)
{
	uint64_t x = *state += GOLDEN_RATIO;

	x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
	return x ^ (x >> 31);
}

uint64_t random_below(uint64_t *state, uint64_t limit)
{
	return random_next(state) % limit;
}

bool with_server(void)
{
	const char *server = getenv("HBUF_SERVER");

	return server && *server;
}

static void *job_thread(void *arg)
{
	struct job *job = arg;

	job->tid = gettid();
	job->result = job->run(job->arg);
	job->done = true;
	return NULL;
}

void job_start(struct job *job, int (*run)(void *arg), void *arg)
{
	*job = (struct job){ .run = run, .arg = arg };
	CHECK_EQ(0, pthread_create(&job->thread, NULL, job_thread, job));
}

void job_wait_blocked(struct job *job)
{
	while (!job->done && !(job->tid && is_blocked(job->tid)))
		sched_yield();
	CHECK(!job->done);
}

void job_start_blocked(struct job *job, int (*run)(void *arg), void *arg)
{
	job_start(job, run, arg);
	job_wait_blocked(job);
}

int job_finish(struct job *job)
{
	CHECK_EQ(0, pthread_join(job->thread, NULL));
	return job->result;
}
