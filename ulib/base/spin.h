/* SPDX-License-Identifier: MIT */
/* Busy-waiting, and locks that no one waits long for because the kernel can serve instead. */
#ifndef HBL_SPIN_H
#define HBL_SPIN_H

#include <stdatomic.h>
#include <stdbool.h>

/* Whoever has such a lock drops it within this many tries, unless it has been preempted. */
#define HBL_LOCK_TRIES 1024

static inline void cpu_relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}

/* Any other value of a lock's word means that it is free. */
#define HBL_LOCKED 1U

static inline bool hbl_spin_trylock(atomic_uint *lock)
{
	for (int i = 0; i < HBL_LOCK_TRIES; i++) {
		if (atomic_load_explicit(lock, memory_order_relaxed) != HBL_LOCKED &&
		    atomic_exchange_explicit(lock, HBL_LOCKED, memory_order_acquire) != HBL_LOCKED)
			return true;
		cpu_relax();
	}
	return false;
}

#endif
