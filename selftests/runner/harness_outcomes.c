// SPDX-License-Identifier: MIT
/* A test for each way to end, for harness_fallback_test.sh. Most of them fail on purpose. */
#include "kselftest_harness.h"

FIXTURE(child){};
FIXTURE(parent){};

FIXTURE_VARIANT(child)
{
	int number;
};

FIXTURE_VARIANT_ADD(child, one){ 1 };
FIXTURE_VARIANT_ADD(child, two){ 2 };

FIXTURE_SETUP(child)
{
}

FIXTURE_SETUP(parent)
{
}

FIXTURE_TEARDOWN(child)
{
	TH_LOG("torn down");
}

FIXTURE_TEARDOWN_PARENT(parent)
{
	TH_LOG("torn down");
}

TEST_F(child, expects)
{
	EXPECT_EQ(1, variant->number);
	TH_LOG("went on");
}

TEST_F(child, asserts)
{
	ASSERT_STREQ("a", "b");
	TH_LOG("went on");
}

TEST_F_TIMEOUT(child, hangs, 1)
{
	pause();
}

TEST_F(parent, is_killed)
{
	raise(SIGKILL);
}

TEST(exits)
{
	_exit(1);
}

TEST(skips)
{
	SKIP(return, "reason %d", 1);
}

TEST_HARNESS_MAIN
