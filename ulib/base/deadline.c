// SPDX-License-Identifier: MIT
/* Deadlines, which are nanoseconds on CLOCK_MONOTONIC. */
#include <time.h>

#include "hbuf.h"

#define NSEC_PER_MSEC UINT64_C(1000000)
#define NSEC_PER_SEC UINT64_C(1000000000)

uint64_t hbuf_after_ms(uint64_t ms)
{
	struct timespec now;
	uint64_t deadline;

	clock_gettime(CLOCK_MONOTONIC, &now);
	if (__builtin_mul_overflow(ms, NSEC_PER_MSEC, &deadline) ||
	    __builtin_add_overflow(deadline, now.tv_sec * NSEC_PER_SEC + now.tv_nsec, &deadline))
		return HBUF_FOREVER;
	return deadline;
}
