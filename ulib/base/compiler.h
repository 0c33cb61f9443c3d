/* SPDX-License-Identifier: MIT */
/* The kernel's shorthand for the compiler's extensions. */
#ifndef HBL_COMPILER_H
#define HBL_COMPILER_H

#include <stddef.h>

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define noinline __attribute__((__noinline__))
#define always_inline inline __attribute__((__always_inline__))
#define container_of(p, type, member) ((type *)((char *)(p)-offsetof(type, member)))

/* The compiler leaves this instruction out unless it is built for a particular CPU. */
#ifdef __x86_64__
#define prefetchw(p) __asm__("prefetchw %0" : : "m"(*(const char *)(p)))
#else
#define prefetchw(p) __builtin_prefetch(p, 1)
#endif

#endif
