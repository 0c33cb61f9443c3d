/* SPDX-License-Identifier: MIT */
#ifndef HBS_LINUX_BITOPS_H
#define HBS_LINUX_BITOPS_H

#include <linux/kernel.h>

#define BIT(nr) (1UL << (nr))
#define BIT_ULL(nr) (1ULL << (nr))

#define __ffs(word) ((u32)__builtin_ctzl(word))
#define __ffs64(word) ((u32)__builtin_ctzll(word))

static inline int fls(u32 word)
{
	return word ? 32 - __builtin_clz(word) : 0;
}

#endif
