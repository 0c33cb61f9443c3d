/* SPDX-License-Identifier: MIT */
/*
 * The part of Linux's kselftest harness that our tests use, for a host where apt cannot
 * get Linux's source. It takes the same options, and prints the same results.
 *
 * Each test runs in a process group of its own. What it records is in shared memory, so a
 * failure counts even in a child that the test has forked.
 */
#ifndef FALLBACK_KSELFTEST_HARNESS_H
#define FALLBACK_KSELFTEST_HARNESS_H

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define KSFT_PASS 0
#define KSFT_FAIL 1
#define KSFT_SKIP 4
#define TEST_TIMEOUT_DEFAULT 30

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif

#define ksft_print_msg(...) (printf("# " __VA_ARGS__), fflush(stdout))

struct __test_metadata;
typedef void harness_step(struct __test_metadata *_metadata, void *self, const void *variant);

struct harness_variant {
	const char *name;
	const void *data;
	struct harness_variant *next;
};

struct harness_fixture {
	const char *name;
	size_t size;
	harness_step *setup, *teardown;
	bool parent_tears_down;
	struct harness_variant *variants;
};

struct harness_test {
	const char *name;
	struct harness_fixture *fixture;
	harness_step *body;
	int seconds;
	struct harness_test *next;
};

/* One run of a test. */
struct __test_metadata {
	const struct harness_test *test;
	const struct harness_variant *variant;
	void *self;
	pid_t pid;
	bool failed, skipped, needs_teardown;
	char reason[1024];
};

static struct harness_test *harness_tests;
static struct harness_fixture harness_fixture_global = { .name = "global" };
static volatile sig_atomic_t harness_group, harness_timed_out;

/* clang-format off */
#define HARNESS_APPEND(list, item)							\
	do {										\
		__typeof__(item) *link = &(list);					\
											\
		while (*link)								\
			link = &(*link)->next;						\
		*link = (item);								\
	} while (0)

#define HARNESS_AT_START(name) static void __attribute__((constructor)) name(void)

#define FIXTURE_DATA(f) struct harness_data_##f
#define FIXTURE_VARIANT(f) struct harness_variant_##f

#define FIXTURE(f)									\
	FIXTURE_VARIANT(f);								\
	static struct harness_fixture harness_fixture_##f = { .name = #f };		\
	FIXTURE_DATA(f)

#define FIXTURE_VARIANT_ADD(f, v)							\
	static const FIXTURE_VARIANT(f) harness_##f##_variant_##v;			\
	HARNESS_AT_START(harness_add_##f##_variant_##v)					\
	{										\
		static struct harness_variant entry = { #v, &harness_##f##_variant_##v }; \
											\
		HARNESS_APPEND(harness_fixture_##f.variants, &entry);			\
	}										\
	static const FIXTURE_VARIANT(f) harness_##f##_variant_##v =

/* Begins the function @name, which call_@name() calls. @enrol runs before main(). */
#define HARNESS_STEP(f, name, enrol)							\
	static void name(struct __test_metadata *, FIXTURE_DATA(f) *,			\
			 const FIXTURE_VARIANT(f) *);					\
	static void call_##name(struct __test_metadata *run, void *self, const void *variant) \
	{										\
		name(run, self, variant);						\
	}										\
	HARNESS_AT_START(enrol_##name)							\
	{										\
		struct harness_fixture *fixture = &harness_fixture_##f;			\
		harness_step *step = call_##name;					\
											\
		fixture->size = sizeof(FIXTURE_DATA(f));				\
		enrol;									\
	}										\
	static void name(struct __test_metadata *_metadata, FIXTURE_DATA(f) *self,	\
			 const FIXTURE_VARIANT(f) *variant)

#define FIXTURE_SETUP(f) HARNESS_STEP(f, f##_setup, fixture->setup = step)
#define FIXTURE_TEARDOWN(f) HARNESS_STEP(f, f##_teardown, fixture->teardown = step)
#define FIXTURE_TEARDOWN_PARENT(f)							\
	HARNESS_STEP(f, f##_teardown, (fixture->teardown = step, fixture->parent_tears_down = true))

#define TEST_F_TIMEOUT(f, t, limit)							\
	HARNESS_STEP(f, f##_##t, static struct harness_test test;			\
		     harness_add(&test, #t, fixture, step, limit))
#define TEST_F(f, t) TEST_F_TIMEOUT(f, t, TEST_TIMEOUT_DEFAULT)

#define TEST(t)										\
	static void t(struct __test_metadata *);					\
	static void call_##t(struct __test_metadata *run, void *self, const void *variant) \
	{										\
		t(run);									\
	}										\
	HARNESS_AT_START(enrol_##t)							\
	{										\
		static struct harness_test test;					\
											\
		harness_add(&test, #t, &harness_fixture_global, call_##t, TEST_TIMEOUT_DEFAULT); \
	}										\
	static void t(struct __test_metadata *_metadata)

#define TEST_HARNESS_MAIN								\
	int main(int argc, char **argv)							\
	{										\
		return harness_main(argc, argv);					\
	}

#define TH_LOG(format, ...)								\
	fprintf(stderr, "# %s:%d:%s:" format "\n", __FILE__, __LINE__,			\
		_metadata->test->name, ##__VA_ARGS__)

#define SKIP(statement, ...)								\
	do {										\
		snprintf(_metadata->reason, sizeof(_metadata->reason), __VA_ARGS__);	\
		_metadata->skipped = true;						\
		statement;								\
	} while (0)

/* The statement that follows a check runs only if the check has failed. */
#define HARNESS_CHECK(fatal, holds)							\
	for (bool harness_failed = !(holds); harness_failed;				\
	     harness_failed = harness_fail(_metadata, fatal))

#define HARNESS_COMPARE(fatal, a, op, b)						\
	HARNESS_CHECK(fatal, ({								\
		__auto_type harness_a = (a);						\
		__auto_type harness_b = (b);						\
											\
		if (!(harness_a op harness_b))						\
			TH_LOG("Expected %s (%lld) %s %s (%lld)", #a, (long long)harness_a, \
			       #op, #b, (long long)harness_b);				\
		harness_a op harness_b;							\
	}))

#define HARNESS_COMPARE_TEXT(fatal, a, op, b)						\
	HARNESS_CHECK(fatal, ({								\
		const char *harness_a = (a), *harness_b = (b);				\
											\
		if (!(strcmp(harness_a, harness_b) op 0))				\
			TH_LOG("Expected '%s' %s '%s'", harness_a, #op, harness_b);	\
		strcmp(harness_a, harness_b) op 0;					\
	}))
/* clang-format on */

#define ASSERT_EQ(a, b) HARNESS_COMPARE(true, a, ==, b)
#define ASSERT_NE(a, b) HARNESS_COMPARE(true, a, !=, b)
#define ASSERT_LT(a, b) HARNESS_COMPARE(true, a, <, b)
#define ASSERT_LE(a, b) HARNESS_COMPARE(true, a, <=, b)
#define ASSERT_GT(a, b) HARNESS_COMPARE(true, a, >, b)
#define ASSERT_GE(a, b) HARNESS_COMPARE(true, a, >=, b)
#define ASSERT_TRUE(a) ASSERT_NE(0, a)
#define ASSERT_FALSE(a) ASSERT_EQ(0, a)
#define ASSERT_NULL(a) ASSERT_EQ(NULL, a)
#define ASSERT_STREQ(a, b) HARNESS_COMPARE_TEXT(true, a, ==, b)
#define ASSERT_STRNE(a, b) HARNESS_COMPARE_TEXT(true, a, !=, b)

#define EXPECT_EQ(a, b) HARNESS_COMPARE(false, a, ==, b)
#define EXPECT_NE(a, b) HARNESS_COMPARE(false, a, !=, b)
#define EXPECT_LT(a, b) HARNESS_COMPARE(false, a, <, b)
#define EXPECT_LE(a, b) HARNESS_COMPARE(false, a, <=, b)
#define EXPECT_GT(a, b) HARNESS_COMPARE(false, a, >, b)
#define EXPECT_GE(a, b) HARNESS_COMPARE(false, a, >=, b)
#define EXPECT_TRUE(a) EXPECT_NE(0, a)
#define EXPECT_FALSE(a) EXPECT_EQ(0, a)
#define EXPECT_NULL(a) EXPECT_EQ(NULL, a)
#define EXPECT_STREQ(a, b) HARNESS_COMPARE_TEXT(false, a, ==, b)
#define EXPECT_STRNE(a, b) HARNESS_COMPARE_TEXT(false, a, !=, b)

static inline bool __test_passed(struct __test_metadata *run)
{
	return !run->failed;
}

static inline void harness_add(struct harness_test *test, const char *name,
			       struct harness_fixture *fixture, harness_step *body, int seconds)
{
	*test = (struct harness_test){ name, fixture, body, seconds };
	HARNESS_APPEND(harness_tests, test);
}

static inline void harness_tear_down(struct __test_metadata *run)
{
	if (!run->needs_teardown)
		return;
	run->needs_teardown = false;
	run->test->fixture->teardown(run, run->self, run->variant->data);
}

static inline bool harness_fail(struct __test_metadata *run, bool fatal)
{
	run->failed = true;
	if (!fatal)
		return false;
	if (getpid() == run->pid && !run->test->fixture->parent_tears_down)
		harness_tear_down(run);
	fflush(NULL);
	_exit(KSFT_FAIL);
}

/* Returns the child's exit status, or KSFT_FAIL if a signal killed it. */
static inline int harness_wait(pid_t child)
{
	int status;

	while (waitpid(child, &status, 0) != child)
		if (errno != EINTR)
			return KSFT_FAIL;
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	ksft_print_msg("Test terminated by signal %d\n", WTERMSIG(status));
	return KSFT_FAIL;
}

static inline pid_t harness_fork(void)
{
	pid_t child;

	fflush(NULL);
	child = fork();
	if (child < 0) {
		perror("fork");
		exit(KSFT_FAIL);
	}
	return child;
}

/* selftests/kselftest_harness.h knows this name, and checks for leaks at its _exit(). */
static inline _Noreturn void __run_test(struct __test_metadata *run)
{
	const struct harness_fixture *fixture = run->test->fixture;
	pid_t child = fixture->parent_tears_down ? harness_fork() : 0;

	if (child) {
		run->failed |= harness_wait(child) != KSFT_PASS;
	} else {
		run->pid = getpid();
		if (fixture->setup)
			fixture->setup(run, run->self, run->variant->data);
		if (!run->failed && !run->skipped) {
			run->needs_teardown = fixture->teardown;
			run->test->body(run, run->self, run->variant->data);
		}
	}
	if (child || !fixture->parent_tears_down)
		harness_tear_down(run);
	fflush(NULL);
	_exit(KSFT_PASS);
}

static inline void harness_on_alarm(int signal)
{
	harness_timed_out = true;
	kill(-harness_group, SIGKILL);
}

static inline void *harness_share(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED) {
		perror("mmap");
		exit(KSFT_FAIL);
	}
	return memory;
}

/* Prints the test's line of TAP, and returns KSFT_PASS, KSFT_FAIL or KSFT_SKIP. */
static inline int harness_run(const struct harness_test *test,
			      const struct harness_variant *variant, const char *name, int number)
{
	struct __test_metadata *run = harness_share(sizeof(*run));
	size_t size = test->fixture->size ?: 1;
	int result;

	run->test = test;
	run->variant = variant;
	harness_timed_out = false;
	harness_group = harness_fork();
	if (!harness_group) {
		setpgid(0, 0);
		signal(SIGALRM, SIG_DFL);
		run->self = test->fixture->parent_tears_down ? harness_share(size) :
							       memset(alloca(size), 0, size);
		__run_test(run);
	}
	signal(SIGALRM, harness_on_alarm);
	alarm(test->seconds);
	result = harness_wait(harness_group);
	alarm(0);

	if (harness_timed_out)
		ksft_print_msg("Test terminated by timeout\n");
	if (run->failed || (result != KSFT_PASS && result != KSFT_SKIP))
		result = KSFT_FAIL;
	else if (run->skipped)
		result = KSFT_SKIP;
	printf("%sok %d %s%s%s\n", result == KSFT_FAIL ? "not " : "", number, name,
	       result == KSFT_SKIP ? " # SKIP " : "", result == KSFT_SKIP ? run->reason : "");
	munmap(run, sizeof(*run));
	return result;
}

/*
 * -t, -f, -v and -r choose by the test's, fixture's, variant's or whole name, and -T, -F
 * and -V leave out. The first option that matches decides.
 */
static inline bool harness_is_chosen(char **argv, const char *const names[4])
{
	static const char letters[] = "tfvr";
	bool by_default = true;

	for (argv++; *argv; argv += 2) {
		char letter = argv[0][0] == '-' ? argv[0][1] : 0;
		const char *known = letter ? strchr(letters, tolower(letter)) : NULL;

		if (!known || !argv[1]) {
			fputs("usage: [-t|-T TEST] [-f|-F FIXTURE] [-v|-V VARIANT] [-r NAME]\n",
			      stderr);
			exit(KSFT_FAIL);
		}
		if (!strcmp(argv[1], names[known - letters]))
			return islower(letter);
		by_default &= !islower(letter);
	}
	return by_default;
}

/* Counts the chosen tests. Given @totals, it also runs them, and counts each result there. */
static inline int harness_each(char **argv, int *totals)
{
	static const struct harness_variant only = { .name = "" };
	char name[512];
	int count = 0;

	for (const struct harness_test *test = harness_tests; test; test = test->next) {
		const struct harness_variant *variant = test->fixture->variants ?: &only;

		for (; variant; variant = variant->next) {
			const char *const names[] = { test->name, test->fixture->name,
						      variant->name, name };

			snprintf(name, sizeof(name), "%s%s%s.%s", test->fixture->name,
				 variant == &only ? "" : ".", variant->name, test->name);
			if (!harness_is_chosen(argv, names))
				continue;
			count++;
			if (totals)
				totals[harness_run(test, variant, name, count)]++;
		}
	}
	return count;
}

static inline int harness_main(int argc, char **argv)
{
	int totals[KSFT_SKIP + 1] = { 0 };

	setvbuf(stdout, NULL, _IOLBF, 0);
	printf("TAP version 13\n1..%d\n", harness_each(argv, NULL));
	harness_each(argv, totals);
	ksft_print_msg("Totals: pass:%d fail:%d skip:%d\n", totals[KSFT_PASS], totals[KSFT_FAIL],
		       totals[KSFT_SKIP]);
	return totals[KSFT_FAIL] ? KSFT_FAIL : KSFT_PASS;
}

#endif
