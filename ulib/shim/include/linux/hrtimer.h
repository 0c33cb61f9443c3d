/* SPDX-License-Identifier: MIT */
#ifndef HBS_LINUX_HRTIMER_H
#define HBS_LINUX_HRTIMER_H

#include <linux/kernel.h>
#include <time.h>

typedef s64 ktime_t;

#define NSEC_PER_MSEC 1000000LL
#define NSEC_PER_SEC 1000000000LL
#define KTIME_MAX INT64_MAX

#define timespec64 timespec
#define ktime_get_ts64(now) clock_gettime(CLOCK_MONOTONIC, now)
#define timespec64_to_ns(time) ((time)->tv_sec * NSEC_PER_SEC + (time)->tv_nsec)

#define schedule_hrtimeout(left, mode) hbs_schedule(left)

#endif
