/* SPDX-License-Identifier: MIT */
/* A jiffy is a nanosecond. */
#ifndef HBS_LINUX_JIFFIES_H
#define HBS_LINUX_JIFFIES_H

#include <linux/hrtimer.h>

#define msecs_to_jiffies(ms) ((ms)*1000000ULL)
#define jiffies64_to_msecs(jiffies) ((jiffies) / 1000000)
#define time_before64(a, b) ((a) < (b))

static inline u64 get_jiffies_64(void)
{
	struct timespec now;

	ktime_get_ts64(&now);
	return timespec64_to_ns(&now);
}

#endif
