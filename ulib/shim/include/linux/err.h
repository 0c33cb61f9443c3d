/* SPDX-License-Identifier: MIT */
#ifndef HBS_LINUX_ERR_H
#define HBS_LINUX_ERR_H

#include <linux/kernel.h>

#define MAX_ERRNO 4095

#define ERR_PTR(error) ((void *)(long)(error))
#define PTR_ERR(p) ((long)(p))
#define ERR_CAST(p) ((void *)(p))
#define IS_ERR(p) unlikely((unsigned long)(p) >= (unsigned long)-MAX_ERRNO)

static inline bool IS_ERR_OR_NULL(const void *p)
{
	return !p || IS_ERR(p);
}

static inline int PTR_ERR_OR_ZERO(const void *p)
{
	return IS_ERR(p) ? PTR_ERR(p) : 0;
}

#endif
