/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Copying records to userspace under the pool's lock, so that a record leaves
 * the books only once it has arrived, without ever faulting under that lock.
 */
#ifndef HBK_COPYOUT_H
#define HBK_COPYOUT_H

#include <linux/sched/signal.h>
#include <linux/uaccess.h>
#include <linux/uio.h>

#include "core/buffer/pool.h"

/* user_access_begin(), with the debugging hooks that copy_from_user() has. */
static __always_inline bool hbk_user_begin(const void __user *address, size_t size)
{
	might_fault();
	return !should_fail_usercopy() && user_access_begin(address, size);
}

/* Returns how many whole records arrived. If too few, call hbk_fault_in(). */
static inline u32 hbk_copy_out(struct iov_iter *to, const void *records, size_t size, u32 count)
{
	size_t copied;

	pagefault_disable();
	copied = copy_to_iter(records, size * count, to);
	pagefault_enable();
	if (likely(copied == size * count))
		return count;
	iov_iter_revert(to, copied % size);
	return copied / size;
}

/* Drops the lock to make room for one record writable. */
static inline int hbk_fault_in(struct hbk_pool *pool, struct iov_iter *to, size_t size)
{
	size_t missing;

	hbk_unlock(pool);
	missing = fault_in_iov_iter_writeable(to, size);
	cond_resched();
	hbk_lock(pool);
	if (fatal_signal_pending(current))
		return -EINTR;
	return missing ? -EFAULT : 0;
}

/* Checks the array that an operation's value and len describe. */
static inline int hbk_check_array(const struct hbuf_op *op, size_t size)
{
	if (!op->len)
		return -EINVAL;
	if (op->len > HBUF_MAX_BATCH)
		return -EMLINK;
	return access_ok(u64_to_user_ptr(op->value), op->len * size) ? 0 : -EFAULT;
}

#endif
