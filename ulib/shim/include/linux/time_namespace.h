/* SPDX-License-Identifier: MIT */
/* Our own clock is already the caller's. */
#ifndef HBS_LINUX_TIME_NAMESPACE_H
#define HBS_LINUX_TIME_NAMESPACE_H

#define timens_add_monotonic(time) ((void)(time))

#endif
