/* SPDX-License-Identifier: MIT */
/* Counting the instructions that some code takes in userspace, by single steps. */
#ifndef SELFTESTS_STEPS_H
#define SELFTESTS_STEPS_H

#include "procs.h"

/* Runs a statement in a child. It must call steps_begin() and then steps_end(). */
#define COUNT_STEPS(...) count_steps(IN_CHILD(__VA_ARGS__))

#define NEED_SINGLE_STEPS() \
	if (!has_ptrace())  \
	SKIP(return, "QEMU's user mode has no ptrace()")

bool has_ptrace(void);
void steps_begin(void);
void steps_end(void);
long count_steps(pid_t child);

#endif
