/* SPDX-License-Identifier: MIT */
#ifndef HBS_LINUX_ATOMIC_H
#define HBS_LINUX_ATOMIC_H

typedef struct {
	long counter;
} atomic_long_t;

#define atomic_long_read(v) __atomic_load_n(&(v)->counter, __ATOMIC_RELAXED)
#define atomic_long_add(n, v) __atomic_fetch_add(&(v)->counter, n, __ATOMIC_RELAXED)
#define atomic_long_sub(n, v) __atomic_fetch_sub(&(v)->counter, n, __ATOMIC_RELAXED)

#endif
