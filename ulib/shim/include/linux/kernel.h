/* SPDX-License-Identifier: MIT */
/* The shim (prefix hbs): as much of the kernel as the core uses, over libc. */
#ifndef HBS_LINUX_KERNEL_H
#define HBS_LINUX_KERNEL_H

#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s64 s64;

#define U32_MAX UINT32_MAX
#define U64_MAX UINT64_MAX
#define ERESTARTSYS 512
#define PAGE_SIZE ((unsigned long)getpagesize())

#define __user
#define noinline __attribute__((__noinline__))
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)

#undef static_assert
#define static_assert(condition) _Static_assert(condition, #condition)

#define IS_ENABLED(option) HBS_##option
#ifdef __SANITIZE_ADDRESS__
#define HBS_CONFIG_KASAN 1
#else
#define HBS_CONFIG_KASAN 0
#endif

/* The library may not print or abort, so only the tests look at this count. */
extern unsigned long hbs_warnings;

static inline bool WARN_ON_ONCE(bool condition)
{
	if (condition)
		__atomic_fetch_add(&hbs_warnings, 1, __ATOMIC_RELAXED);
	return condition;
}

/* For the tests: which allocation from now should fail, and whether user copies count too. */
extern __thread unsigned long hbs_fail_nth;
extern bool hbs_fail_copies;

static inline bool hbs_fails(void)
{
	return hbs_fail_nth && !--hbs_fail_nth;
}

/* Copies are on the hot paths, so they can fail only in the sanitized build. */
#define hbs_copy_fails() (IS_ENABLED(CONFIG_KASAN) && hbs_fail_copies && hbs_fails())

#define READ_ONCE(x) __atomic_load_n(&(x), __ATOMIC_RELAXED)
#define WRITE_ONCE(x, value) __atomic_store_n(&(x), value, __ATOMIC_RELAXED)
#define smp_mb() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define smp_rmb() __atomic_thread_fence(__ATOMIC_ACQUIRE)
#define smp_load_acquire(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
#define smp_store_release(p, value) __atomic_store_n(p, value, __ATOMIC_RELEASE)

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(p, type, member) ((type *)((char *)(p)-offsetof(type, member)))
#define sizeof_field(type, member) sizeof(((type *)0)->member)
#define offsetofend(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))
#define struct_size(p, member, count) (sizeof(*(p)) + sizeof((p)->member[0]) * (count))
#define u64_to_user_ptr(address) ((void *)(uintptr_t)(address))

#define hbs_choose(a, op, b)                      \
	({                                        \
		__auto_type left_ = (a);          \
		__auto_type right_ = (b);         \
		left_ op right_ ? left_ : right_; \
	})
#define min(a, b) hbs_choose(a, <, b)
#define min3(a, b, c) min((typeof(a))min(a, b), c)
#define max(a, b) hbs_choose(a, >, b)
#define min_t(type, a, b) min((type)(a), (type)(b))
#define max_t(type, a, b) max((type)(a), (type)(b))
#define swap(a, b)                       \
	do {                             \
		__auto_type kept_ = (a); \
		(a) = (b);               \
		(b) = kept_;             \
	} while (0)
#define clamp(value, low, high) min(max(value, low), high)
#define clamp_t(type, value, low, high) clamp((type)(value), (type)(low), (type)(high))

#define DIV_ROUND_UP(n, d) (((n) + (d)-1) / (d))
#define roundup(n, d) (DIV_ROUND_UP(n, d) * (d))
#define round_down(n, power) ((n) & ~((__typeof__(n))(power)-1))
#define round_up(n, power) round_down((n) + ((__typeof__(n))(power)-1), power)
#define ALIGN(n, power) round_up(n, power)
#define IS_ALIGNED(n, power) (((n) & ((__typeof__(n))(power)-1)) == 0)

static inline const void *memchr_inv(const void *start, int byte, size_t size)
{
	for (const u8 *p = start; size--; p++)
		if (*p != byte)
			return p;
	return NULL;
}

#endif
