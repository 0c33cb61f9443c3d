/* SPDX-License-Identifier: MIT */
/*
 * A server of the test's own, from the same build, which HBUF_SERVER then names. Unless the
 * test has killed it, it must end with nothing left over and its sanitizer content.
 */
#ifndef SELFTESTS_SERVER_FIXTURE_H
#define SELFTESTS_SERVER_FIXTURE_H

#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <sys/resource.h>

#include "helpers/procs.h"
#include "helpers/server.h"
#include "kselftest_harness.h"

#ifdef __SANITIZE_THREAD__
#define WITH_TSAN 1
#else
#define WITH_TSAN 0
#endif

#define LIMIT MiB(32)
#define LIMIT_TEXT "32M"

#define POOL(...) open_pool(HBUF_CREATE, &(struct hbuf_pool_params){ __VA_ARGS__ })

FIXTURE(server)
{
	char directory[PATH_MAX];
	pid_t pid;
	int idle_fds;
};

static inline int server_fds(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	return count_entries(path);
}

static inline _Noreturn void exec_server(const char *socket)
{
	char program[PATH_MAX] = "";

	CHECK(readlink("/proc/self/exe", program, sizeof(program) - 32) > 0);
	strcat(dirname(program), "/../../bin/hbufctl");
	CHECK_EQ(STDOUT_FILENO, dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO));
	execl(program, "hbufctl", "serve", "--memory-limit", LIMIT_TEXT, "--mode", "666", socket,
	      NULL);
	abort();
}

FIXTURE_SETUP(server)
{
	char socket[PATH_MAX + 8], status[32];

	enter_scratch(self->directory);
	snprintf(socket, sizeof(socket), "%s/socket", self->directory);
	self->pid = IN_CHILD(exec_server(socket));
	CHECK_EQ(0, setenv("HBUF_SERVER", socket, true));
	AWAIT(!hbuf_inspect_all(&(struct hbuf_report *){ NULL }));

	snprintf(status, sizeof(status), "/proc/%d/status", self->pid);
	/* TSan starts a thread of its own along with the first. */
	AWAIT(read_number(status, "Threads:") <= 1 + WITH_TSAN);
	self->idle_fds = server_fds(self->pid);
}

FIXTURE_TEARDOWN(server)
{
	if (self->pid && __test_passed(_metadata)) {
		/* Whatever the test left open. */
		CHECK_EQ(0, close_range(STDERR_FILENO + 1, ~0U, 0));
		AWAIT(server_fds(self->pid) == self->idle_fds);
		CHECK_EQ(0, kill(self->pid, SIGTERM));
		CHECK_EQ(0, reap(self->pid));
	}
	remove_scratch(self->directory);
}

static inline void kill_server(FIXTURE_DATA(server) *self, int sig)
{
	CHECK_EQ(0, kill(self->pid, sig));
	CHECK_EQ(sig == SIGKILL ? 128 + SIGKILL : 0, reap(self->pid));
	self->pid = 0;
}

#endif
