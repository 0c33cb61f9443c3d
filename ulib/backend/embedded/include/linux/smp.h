/* SPDX-License-Identifier: MIT */
#ifndef HBS_LINUX_SMP_H
#define HBS_LINUX_SMP_H

#include <linux/kernel.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>

/* A process that could not register for this is given no caches, and never gets here. */
static inline void kick_all_cpus_sync(void)
{
	WARN_ON_ONCE(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0));
}

#endif
