// SPDX-License-Identifier: MIT
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "steps.h"

bool has_ptrace(void)
{
	return !ptrace(PTRACE_CONT, getpid(), NULL, NULL) || errno != ENOSYS;
}

void steps_begin(void)
{
	CHECK_EQ(0, ptrace(PTRACE_TRACEME, 0, NULL, NULL));
	raise(SIGSTOP);
}

void steps_end(void)
{
	raise(SIGSTOP);
}

long count_steps(pid_t child)
{
	long count = 0;
	int status;

	CHECK_EQ(child, waitpid(child, &status, 0));
	do {
		CHECK_EQ(0, ptrace(PTRACE_SINGLESTEP, child, NULL, NULL));
		CHECK_EQ(child, waitpid(child, &status, 0));
		CHECK(WIFSTOPPED(status));
		count++;
	} while (WSTOPSIG(status) == SIGTRAP);
	CHECK_EQ(SIGSTOP, WSTOPSIG(status));
	kill_and_reap(child);
	return count;
}
