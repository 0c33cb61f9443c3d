/* SPDX-License-Identifier: MIT */
#ifndef HBS_LINUX_SORT_H
#define HBS_LINUX_SORT_H

#include <stdlib.h>

#define sort(base, count, size, compare, swap_function) qsort(base, count, size, compare)

#endif
