// SPDX-License-Identifier: MIT
/*
 * A reclaim against a thread that pushes and pops on another CPU. The thread uses no fence, so
 * these fail unless the reclaim's barrier stands in for one.
 *
 * The pool is full but for one buffer, which the racer allocates and frees through its cache
 * until that is revoked. It then stops dead, so that nothing mends what its last step did.
 */
#include <sched.h>
#include <string.h>

#include "alloc/cache.h"
#include "client/run.h"

#include "helpers/procs.h"
#include "kselftest_harness.h"

#define POOL_SIZE KiB(16)
#define SIZE 64
#define SPIN_MS 2
#define LOOKS (1 << 17)

/* After a reclaim a pool's caches are of no use for a while, so the pools take turns. */
#define POOLS 32

/* A busy machine runs fewer, and with too few the test has shown nothing. */
#define RACES 2000
#define FEWEST_RACES 100
#define FEWEST_EMULATED_RACES 1000 /* few of these hit the window */
#define BUDGET_MS 3000

/* More than a CPU's own caches hold, and nearly as many stores as its store buffer does. */
#define COLD_SIZE MiB(8)
#define COLD_STRIDE KiB(4)
#define COLD_STORES 40

/* One pool, full but for one buffer. */
struct track {
	struct hbuf_pool *pool;
	void *buf; /* the racer's, or NULL */
};

enum stage {
	STOPPED,
	CALLED,
	RACING,
	ANSWERED
};

struct race {
	int cpus[2];
	bool waits;
	struct track *track; /* NULL ends the racer */
	_Atomic enum stage stage;
	_Alignas(128) atomic_uint laps;
};

static char cold[COLD_SIZE];

BACKEND_FIXTURE(race);

static bool find_two_cpus(int cpus[2])
{
	int found = 0;
	cpu_set_t set;

	CHECK_EQ(0, sched_getaffinity(0, sizeof(set), &set));
	for (int cpu = 0; cpu < CPU_SETSIZE && found < 2; cpu++)
		if (CPU_ISSET(cpu, &set))
			cpus[found++] = cpu;
	return found == 2;
}

static void move_to(int cpu)
{
	cpu_set_t set = {};

	CPU_SET(cpu, &set);
	CHECK_EQ(0, sched_setaffinity(0, sizeof(set), &set));
}

/* Stores that miss the CPU's caches keep the next one waiting in its store buffer. */
__attribute__((no_sanitize("address", "undefined"))) static void delay_next_store(void)
{
	static size_t next;
	size_t at = next;

	next = (at + COLD_STORES * COLD_STRIDE + 64) % (COLD_SIZE - COLD_STORES * COLD_STRIDE);
#pragma GCC unroll 64
	for (int i = 0; i < COLD_STORES; i++)
		*(volatile char *)&cold[at + i * COLD_STRIDE] = 1;
}

static bool is_revoked(const struct hbuf_cache_map *map)
{
	atomic_thread_fence(memory_order_seq_cst);
	return __atomic_load_n(&map->revoked, __ATOMIC_RELAXED);
}

/* Frees the buffer if the racer has it, and otherwise allocates it. */
static void step(struct track *track)
{
	void *buf = track->buf;

	track->buf = NULL;
	delay_next_store();
	if (buf)
		CHECK_EQ(0, hbuf_free(track->pool, buf));
	else if (!hbuf_alloc(track->pool, SIZE, &buf))
		track->buf = buf;
}

/* A cache stays revoked for a while, and learns that this is over when it is next used. */
static bool cache_is_back(struct track *track, const struct hbuf_cache_map *map)
{
	step(track);
	step(track);
	return !is_revoked(map);
}

/* Sleeping would part the threads again whenever a busy machine ran them together. */
static void spin_until(struct race *race, enum stage stage, const char *awaited)
{
	uint64_t nap_from = hbuf_after_ms(SPIN_MS), deadline = hbuf_after_ms(PATIENCE_MS);

	while (race->stage != stage)
		if (hbuf_after_ms(0) > nap_from)
			CHECK(nap_until(deadline, awaited));
}

static int run_racer(void *arg)
{
	struct race *race = arg;

	move_to(race->cpus[1]);
	for (;;) {
		const struct hbuf_cache_map *map;
		struct track *track;

		spin_until(race, CALLED, "the next race");
		track = race->track;
		if (!track)
			return 0;
		map = hbl_cache_get(track->pool, 0)->map;
		AWAIT(cache_is_back(track, map));

		race->stage = RACING;
		do {
			race->laps++;
			step(track);
		} while (!is_revoked(map) && race->stage == RACING);

		if (race->waits && track->buf)
			step(track);
		spin_until(race, ANSWERED, "the other thread to get the buffer");
		race->stage = STOPPED;
	}
}

/* Whether the racer is on a CPU at this moment. */
static bool racer_runs(struct race *race)
{
	unsigned int last = race->laps, changes = 0;

	for (int looks = 0; looks < LOOKS && changes < 4; looks++) {
		unsigned int laps = race->laps;

		changes += laps != last;
		last = laps;
	}
	return changes == 4;
}

/*
 * Returns whether the two threads really ran side by side. This thread makes bare requests, as a
 * cache of its own could lie in the reclaim's way and give the racer's store time to arrive.
 */
static bool run_race(struct race *race, struct track *track)
{
	struct hbuf_op op = { .code = HBUF_OP_ALLOC, .len = SIZE };
	bool parallel;
	int ret;

	race->track = track;
	race->stage = CALLED;
	spin_until(race, RACING, "the racer to start");
	parallel = racer_runs(race);
	ret = hbl_run_one(track->pool, &op, race->waits ? HBUF_FOREVER : HBUF_NOWAIT);
	race->stage = ANSWERED;
	spin_until(race, STOPPED, "the racer to stop");

	if (ret == -ENOSPC && !race->waits)
		return parallel;
	CHECK_EQ(0, ret);
	/* Or the one free buffer has two owners. */
	CHECK(!track->buf);
	op = (struct hbuf_op){ .code = HBUF_OP_FREE, .offset = op.offset };
	CHECK_EQ(0, hbl_run_one(track->pool, &op, HBUF_NOWAIT));
	return parallel;
}

static void open_track(struct track *track, unsigned int flags)
{
	struct hbuf_op op = { .code = HBUF_OP_ALLOC, .len = SIZE };
	uint64_t last = 0;

	track->pool = open_pool(flags, &(struct hbuf_pool_params){ .size = POOL_SIZE });
	track->buf = NULL;
	for (struct hbuf_op next = op; !hbl_run_one(track->pool, &next, HBUF_NOWAIT); next = op)
		last = next.offset;
	op = (struct hbuf_op){ .code = HBUF_OP_FREE, .offset = last };
	CHECK_EQ(0, hbl_run_one(track->pool, &op, HBUF_NOWAIT));
}

static void run_races(struct __test_metadata *_metadata, unsigned int flags, bool waits)
{
	struct race race = { .waits = waits };
	struct track tracks[POOLS];
	struct job racer;
	uint64_t deadline;
	int races = 0;

	if (!find_two_cpus(race.cpus))
		SKIP(return, "it takes two CPUs");
	memset(cold, 1, sizeof(cold));
	for (int i = 0; i < POOLS; i++)
		open_track(&tracks[i], flags);

	job_start(&racer, run_racer, &race);
	move_to(race.cpus[0]);
	deadline = hbuf_after_ms(BUDGET_MS);
	for (int i = 0; races < RACES && hbuf_after_ms(0) < deadline; i++)
		races += run_race(&race, &tracks[i % POOLS]);
	race.track = NULL;
	race.stage = CALLED;
	job_finish(&racer);

	for (int i = 0; i < POOLS; i++)
		hbuf_pool_close(tracks[i].pool);
	ksft_print_msg("%d races\n", races);
	fflush(stdout);
	if (races < (in_guest() ? FEWEST_EMULATED_RACES : FEWEST_RACES))
		SKIP(return, "too few races ran in parallel to show anything");
}

TEST_F(race, a_pop_and_a_reclaim_never_both_get_the_buffer)
{
	run_races(_metadata, variant->flags, false);
}

TEST_F(race, a_push_always_reaches_a_waiter)
{
	run_races(_metadata, variant->flags, true);
}

static int wait_for_buffer(void *pool)
{
	struct hbuf_op op = { .code = HBUF_OP_ALLOC, .len = SIZE };

	return hbl_run_one(pool, &op, HBUF_FOREVER);
}

/* The reclaim sees the lowered top of a pop, which then finds the flag and puts the top back. */
TEST_F(race, a_revoked_pop_gives_its_buffer_to_the_waiter)
{
	struct hbuf_cache_map *map;
	struct track track;
	struct job waiter;
	void *buf;

	open_track(&track, variant->flags);
	map = hbl_cache_get(track.pool, 0)->map;
	AWAIT(cache_is_back(&track, map));
	ASSERT_EQ(1, map->stacks[hbuf_size_class(SIZE)].top);

	map->stacks[hbuf_size_class(SIZE)].top = 0;
	job_start_blocked(&waiter, wait_for_buffer, track.pool);
	map->stacks[hbuf_size_class(SIZE)].top = 1;
	ASSERT_EQ(-ENOSPC, hbuf_alloc(track.pool, SIZE, &buf));
	AWAIT(waiter.done);
	EXPECT_EQ(0, job_finish(&waiter));
	hbuf_pool_close(track.pool);
}

TEST_HARNESS_MAIN
