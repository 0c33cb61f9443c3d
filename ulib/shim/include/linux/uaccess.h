/* SPDX-License-Identifier: MIT */
/* The only bad address that can be told from a good one here is NULL. */
#ifndef HBS_LINUX_UACCESS_H
#define HBS_LINUX_UACCESS_H

#include <linux/kernel.h>

#define access_ok(address, size) ((address) != NULL)
#define get_user(value, p) ((p) && !hbs_copy_fails() ? ((value) = *(p), 0) : -EFAULT)
#define put_user(value, p) (hbs_copy_fails() ? -EFAULT : (*(p) = (value), 0))
#define might_fault() ((void)0)
#define should_fail_usercopy() hbs_copy_fails()
#define user_access_begin access_ok
#define user_access_end() ((void)0)
#define unsafe_get_user(value, p, label) hbs_unsafe((value) = *(p), label)
#define unsafe_put_user(value, p, label) hbs_unsafe(*(p) = (value), label)
#define hbs_unsafe(access, label)   \
	do {                        \
		if (0)              \
			goto label; \
		access;             \
	} while (0)
#define pagefault_disable() ((void)0)
#define pagefault_enable() ((void)0)
#define copy_to_user copy_from_user

static inline size_t copy_from_user(void *to, const void *from, size_t size)
{
	if (!to || !from || hbs_copy_fails())
		return size;
	memcpy(to, from, size);
	return 0;
}

static inline int copy_struct_from_user(void *to, size_t size, const void *from, size_t from_size)
{
	if (hbs_copy_fails())
		return -EFAULT;
	if (from_size > size && memchr_inv(from + size, 0, from_size - size))
		return -E2BIG;
	memset(to, 0, size);
	memcpy(to, from, min(size, from_size));
	return 0;
}

#endif
