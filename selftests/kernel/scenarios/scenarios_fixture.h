/* SPDX-License-Identifier: MIT */
/* A scratch directory and shared counters, for scenarios with many processes. */
#ifndef SELFTESTS_SCENARIOS_FIXTURE_H
#define SELFTESTS_SCENARIOS_FIXTURE_H

#include "helpers/fanout.h"
#include "kselftest_harness.h"

/* What a test and its children tell each other. */
struct board {
	atomic_int ready;
	atomic_int go;
	atomic_int done;
};

static const struct hbuf_pool_params small = { .size = MiB(2) };
static struct board *board;

FIXTURE(scenario)
{
	char directory[PATH_MAX];
	char cgroup[64];
};

FIXTURE_SETUP(scenario)
{
	enter_scratch(self->directory);
	board = shared_memory(sizeof(*board));
}

FIXTURE_TEARDOWN_PARENT(scenario)
{
	remove_scratch(self->directory);
	if (self->cgroup[0])
		AWAIT(!rmdir(self->cgroup) || errno == ENOENT);
}

#endif
