/* SPDX-License-Identifier: MIT */
#ifndef HBS_LINUX_RANDOM_H
#define HBS_LINUX_RANDOM_H

#include <linux/kernel.h>
#include <sys/random.h>

static inline u64 get_random_u64(void)
{
	u64 random = 0;

	WARN_ON_ONCE(getentropy(&random, sizeof(random)));
	return random;
}

#endif
