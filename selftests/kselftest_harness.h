/* SPDX-License-Identifier: MIT */
/*
 * The kernel's harness, with a check for leaks, and with a time limit that allows for a debug
 * kernel on an emulated CPU.
 */
#pragma GCC system_header

#if defined(__SANITIZE_ADDRESS__) && !defined(_exit)
#include <sanitizer/lsan_interface.h>
#include <string.h>
#include <unistd.h>

/*
 * The harness ends a test with _exit(), which LeakSanitizer does not see. A child that the test
 * itself forks is not checked: it has lost the other threads, but not what they allocated.
 */
static inline _Noreturn void exit_from(const char *function, int status)
{
	if (!strcmp(function, "__run_test") || !strncmp(function, "wrapper_", strlen("wrapper_")))
		__lsan_do_leak_check();
	_exit(status);
}

#define _exit(status) exit_from(__func__, status)
#endif

#include_next <kselftest_harness.h>

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 240
