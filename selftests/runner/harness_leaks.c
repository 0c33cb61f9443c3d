// SPDX-License-Identifier: MIT
/* Two of these tests leak on purpose, for harness_leaks_test.sh. */
#include "kselftest_harness.h"

/* A register or the stack may still hold one of the addresses, but not all. */
static void leak(void)
{
	for (int i = 0; i < 16; i++) {
		void *volatile lost = malloc(100);

		(void)lost; /* NOLINT(clang-analyzer-unix.Malloc) */
	}
}

FIXTURE(fixture)
{
	void *memory;
};

FIXTURE_SETUP(fixture)
{
	self->memory = malloc(100);
}

FIXTURE_TEARDOWN(fixture)
{
	free(self->memory);
}

TEST(leaks)
{
	leak();
}

TEST_F(fixture, leaks)
{
	leak();
}

TEST_F(fixture, frees_all)
{
	EXPECT_NE(NULL, self->memory);
}

TEST_HARNESS_MAIN
