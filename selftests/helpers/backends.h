/* SPDX-License-Identifier: MIT */
/*
 * Runs one body of tests against an embedded pool and a shared one, which is the module's
 * or, with HBUF_SERVER, a server's. Include kselftest_harness.h too:
 *
 *	BACKEND_FIXTURE(area);
 *
 *	TEST_F(area, name)
 *	{
 *		struct hbuf_pool *pool = OPEN_POOL(.size = MiB(4));
 *		...
 *	}
 *
 * A test must leave self->pool empty and with no other client, or set it to NULL.
 */
#ifndef SELFTESTS_BACKENDS_H
#define SELFTESTS_BACKENDS_H

#include <hbuf.h>
#include <pthread.h>
#include <stdatomic.h>

#define KiB(n) ((size_t)(n) << 10)
#define MiB(n) ((size_t)(n) << 20)
#define GiB(n) ((uint64_t)(n) << 30)

/* clang-format off */
#define BACKEND_FIXTURE(name)							\
	FIXTURE(name) { struct hbuf_pool *pool; };				\
	FIXTURE_VARIANT(name) { unsigned int flags; };				\
	FIXTURE_SETUP(name) {}							\
	FIXTURE_TEARDOWN(name)							\
	{									\
		if (self->pool && __test_passed(_metadata))			\
			check_empty(self->pool);				\
		hbuf_pool_close(self->pool);					\
	}									\
	FIXTURE_VARIANT_ADD(name, embedded) { HBUF_CREATE | HBUF_EMBEDDED };	\
	FIXTURE_VARIANT_ADD(name, shared) { HBUF_CREATE }
/* clang-format on */

/* Makes self->pool, from the initialisers of a struct hbuf_pool_params. */
#define OPEN_POOL(...) \
	(self->pool = open_pool(variant->flags, &(struct hbuf_pool_params){ __VA_ARGS__ }))

/* Unlike the harness's assertions, these work in any function and any thread. */
#define CHECK_EQ(expected, seen) check_eq(expected, seen, #seen, __FILE__, __LINE__)
#define CHECK(condition) CHECK_EQ(true, !!(condition))

_Noreturn void check_failed(int64_t expected, int64_t seen, const char *text, const char *file,
			    int line);

static inline void check_eq(int64_t expected, int64_t seen, const char *text, const char *file,
			    int line)
{
	if (expected != seen)
		check_failed(expected, seen, text, file, line);
}

/* These fail the test rather than return an error. */
struct hbuf_pool *open_pool(unsigned int flags, const struct hbuf_pool_params *params);
struct hbuf_pool *dup_pool(struct hbuf_pool *pool, unsigned int flags);
struct hbuf_chan *open_chan(struct hbuf_pool *pool, const char *name, unsigned int flags,
			    const struct hbuf_chan_params *params);
struct hbuf_pool_stats pool_stats(struct hbuf_pool *pool);
void *alloc_buf(struct hbuf_pool *pool, size_t size);

/* Publishes a new buffer that holds the pattern of @seed. */
hbuf_handle publish_pattern(struct hbuf_pool *pool, size_t len, uint64_t seed);

/* The books show nothing in use, and all of the committed memory can be allocated. */
void check_empty(struct hbuf_pool *pool);

void fill_pattern(void *buf, size_t len, uint64_t seed);
bool has_pattern(const void *buf, size_t len, uint64_t seed);

/* Prints and returns $HBUF_SEED, or else a fresh seed. Any value is a valid state. */
uint64_t random_seed(void);
uint64_t random_next(uint64_t *state);
uint64_t random_below(uint64_t *state, uint64_t limit);

/* Divides the length of a long loop by $HBUF_SLOWDOWN, which the runner sets in slow places. */
int shortened(int rounds);

/* Whether shared pools are a server's. */
bool with_server(void);

/* For the start of a test. */
#define NEEDS_MODULE(what)                                     \
	do {                                                   \
		if (with_server())                             \
			SKIP(return, "a server has no " what); \
	} while (0)

/* A call that runs in a thread of its own. */
struct job {
	int (*run)(void *arg);
	void *arg;
	int result;
	pthread_t thread;
	atomic_int tid;
	atomic_bool done;
};

void job_start(struct job *job, int (*run)(void *arg), void *arg);

/* Returns once the job sleeps, and fails the test if it ends instead. */
void job_wait_blocked(struct job *job);
void job_start_blocked(struct job *job, int (*run)(void *arg), void *arg);

/* Waits for the job, and returns its result. */
int job_finish(struct job *job);

#endif
