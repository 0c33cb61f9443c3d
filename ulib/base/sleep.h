/* SPDX-License-Identifier: MIT */
/*
 * Sleeping until a deadline, with signals as in the module: a handler ends the sleep
 * unless it has SA_RESTART. Any handler ends nanosleep(), or a FUTEX_WAIT with a timeout.
 */
#ifndef HBL_SLEEP_H
#define HBL_SLEEP_H

#include <errno.h>
#include <linux/futex.h>
#include <linux/time_types.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Faults are left out: none can happen to a thread that sleeps. */
static inline bool hbl_every_handler_restarts(void)
{
	sigset_t blocked;

	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	for (int sig = 1; sig < NSIG; sig++) {
		struct sigaction action;

		if (sig == SIGSEGV || sig == SIGBUS || sig == SIGFPE || sig == SIGILL ||
		    sigismember(&blocked, sig) || sigaction(sig, NULL, &action))
			continue;
		/* One with SA_RESETHAND has left only its flags by now. */
		if (!(action.sa_flags & SA_RESTART) &&
		    ((action.sa_flags & SA_RESETHAND) ||
		     (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)))
			return false;
	}
	return true;
}

/* Without futex_waitv() there is no telling which handler ran, only which ones could have. */
static inline int hbl_sleep_by_old_futex(uint32_t *word, uint32_t value,
					 const struct __kernel_timespec *deadline)
{
	struct __kernel_old_timespec until = { deadline->tv_sec < INT32_MAX ? deadline->tv_sec :
									      INT32_MAX,
					       deadline->tv_nsec };
	int ret;

	do {
		ret = syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, value, &until, NULL,
			      FUTEX_BITSET_MATCH_ANY);
		ret = ret ? -errno : 0;
	} while (ret == -EINTR && hbl_every_handler_restarts());
	return ret;
}

/*
 * Sleeps while *@word is @value, until a FUTEX_WAKE_PRIVATE or @deadline, which is in
 * nanoseconds on CLOCK_MONOTONIC. Returns 0, -EAGAIN, -EINTR or -ETIMEDOUT.
 */
static inline int hbl_sleep_until(uint32_t *word, uint32_t value, uint64_t deadline)
{
	static bool no_waitv;
	struct __kernel_timespec until = { deadline / 1000000000, deadline % 1000000000 };
	struct futex_waitv wait = {
		.val = value,
		.uaddr = (uintptr_t)word,
		.flags = FUTEX_32 | FUTEX_PRIVATE_FLAG,
	};

	if (!__atomic_load_n(&no_waitv, __ATOMIC_RELAXED)) {
		if (syscall(SYS_futex_waitv, &wait, 1, 0, &until, CLOCK_MONOTONIC) >= 0)
			return 0;
		if (errno == EAGAIN || errno == EINTR || errno == ETIMEDOUT)
			return -errno;
		/* The kernel is older than 5.16, or a sandbox forbids the call. */
		__atomic_store_n(&no_waitv, true, __ATOMIC_RELAXED);
	}
	return hbl_sleep_by_old_futex(word, value, &until);
}

#endif
