/* SPDX-License-Identifier: MIT */
/*
 * Processes, users and files, for the tests of shared pools. All of these
 * fail the test rather than return an error.
 *
 * A child checks with CHECK() and CHECK_EQ(), not with the harness's assertions.
 */
#ifndef SELFTESTS_PROCS_H
#define SELFTESTS_PROCS_H

#include <limits.h>
#include <unistd.h>

#include "backends.h"

#define PATIENCE_MS 20000

/* Polls until a condition holds. */
#define AWAIT(condition)                                       \
	do {                                                   \
		uint64_t give_up = hbuf_after_ms(PATIENCE_MS); \
		while (!(condition))                           \
			CHECK(nap_until(give_up, #condition)); \
	} while (0)

bool nap_until(uint64_t deadline, const char *awaited);

/* Runs a statement in a child, which then exits with 0. Gives the child's pid. */
#define IN_CHILD(...)                        \
	({                                   \
		pid_t child_ = fork_child(); \
		if (!child_) {               \
			__VA_ARGS__;         \
			_exit(0);            \
		}                            \
		child_;                      \
	})

/* The child is killed when its parent ends. */
pid_t fork_child(void);

/* Returns the exit status, or 128 plus the signal. */
int reap(pid_t pid);

/* The child must not have ended by itself. */
void kill_and_reap(pid_t pid);
_Noreturn void wait_to_be_killed(void);

/* As in ps: 'S' is asleep, 'T' stopped. One that a server is about to answer is 'R'. */
char process_state(pid_t pid);

/* Zeroed, and shared with children. */
void *shared_memory(size_t size);

/* For root only. The user is also in the group of /dev/hbuf or of the server's socket. */
void become_user(uid_t uid, gid_t gid);

/* From now on this system call fails with EPERM, as under a container's filter. */
void forbid_call(int call);

/* In the project's guest a test has the module to itself, but the CPU may be emulated. */
bool in_guest(void);

/* Waits until the pool has this many clients, and no dead ones. */
void await_clients(struct hbuf_pool *pool, unsigned int clients);
struct hbuf_chan_stats channel_stats(struct hbuf_chan *chan);

/* Sends a new buffer that holds the pattern of @tag. */
void send_tagged(struct hbuf_pool *pool, struct hbuf_chan *tx, size_t len, uint64_t tag);

/* Checks such a message and releases it. Returns its tag. */
uint64_t release_tagged(struct hbuf_pool *pool, const struct hbuf_msg *msg);
uint64_t receive_tagged(struct hbuf_pool *pool, struct hbuf_chan *rx);

/* Makes a directory on a disk, open to all, and changes to it. */
void enter_scratch(char path[PATH_MAX]);
void remove_scratch(const char *path);

/* The number that follows @label in a file. */
long read_number(const char *path, const char *label);
bool write_number(const char *path, long value);
int count_entries(const char *directory);

#endif
