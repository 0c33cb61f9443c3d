/* SPDX-License-Identifier: MIT */
/* The core and its caller share one address space here, so there is nothing to leak. */
#ifndef HBS_LINUX_NOSPEC_H
#define HBS_LINUX_NOSPEC_H

#include <linux/kernel.h>

/* The sanitized build gives 0 for an index out of range, as the kernel does. */
#define array_index_nospec(index, size) \
	(IS_ENABLED(CONFIG_KASAN) && (index) >= (size) ? 0 : (index))

#endif
