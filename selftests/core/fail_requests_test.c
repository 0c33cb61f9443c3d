// SPDX-License-Identifier: MIT
/* Each request of the ABI, on the core, while its allocations and copies fail or it is killed. */
#include <linux/sched/signal.h>

#include "backend/backend.h"
#include "core/command/command.h"

/* The harness has its own. */
#undef ARRAY_SIZE

#include "helpers/faults.h"
#include "kselftest_harness.h"

/* A descriptor is an index. */
static struct hbl_link links[2];

static int core_call(int fd, unsigned long cmd, void *arg)
{
	return hbl_embedded_backend.call(&links[fd], cmd, arg);
}

static int core_create(struct hbuf_pool_config config)
{
	call = core_call;
	return hbl_embedded_create(&links[0], &config);
}

static int core_clone(int fd)
{
	return hbl_embedded_backend.clone(&links[fd], false, &links[1]) ?: 1;
}

static void core_close(int fd)
{
	hbl_embedded_backend.close(&links[fd]);
}

static void arm(int nth)
{
	hbs_fail_copies = true;
	hbs_fail_nth = nth;
}

static bool disarm(void)
{
	bool reached = !hbs_fail_nth;

	hbs_fail_nth = 0;
	return reached;
}

static long resources(void)
{
	CHECK_EQ(0, hbs_warnings);
	return hbs_live_allocations;
}

#define NEED_SANITIZED_BUILD()         \
	if (!IS_ENABLED(CONFIG_KASAN)) \
	SKIP(return, "the shim fails copies and kills only when built with ASan")

TEST(each_allocation_and_copy_fails_in_turn)
{
	const struct fault_host host = {
		core_create, core_clone, core_close, arm, disarm, resources, .wanders = false,
	};

	NEED_SANITIZED_BUILD();
	for (const struct fault_case *test = core_fault_cases; test->name; test++)
		fail_each(&host, test);
}

TEST(a_kill_ends_a_batch_a_growth_and_a_trim)
{
	static struct hbuf_op ops[HBUF_MAX_BATCH];
	struct hbuf_ioc_batch args = { .batch = { .ops = (uintptr_t)ops,
						  .count = HBUF_MAX_BATCH } };
	int fd;

	NEED_SANITIZED_BUILD();
	fd = core_create((struct hbuf_pool_config){ .size = MiB(2), .max_size = MiB(8) });
	ASSERT_EQ(0, OBJECT(fd, HBUF_IOC_GROW, .value = MiB(4)));
	current->killed = true;
	EXPECT_EQ(-EINTR, call(fd, HBUF_IOC_BATCH, &args));
	EXPECT_EQ(16, args.done);
	EXPECT_EQ(-EINTR, OBJECT(fd, HBUF_IOC_GROW, .value = MiB(8)));
	EXPECT_EQ(0, OBJECT(fd, HBUF_IOC_TRIM));
	EXPECT_EQ(MiB(4), stat_of(fd, 0).committed);
}

TEST_HARNESS_MAIN
