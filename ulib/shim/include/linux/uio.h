/* SPDX-License-Identifier: MIT */
#ifndef HBS_LINUX_UIO_H
#define HBS_LINUX_UIO_H

#include <linux/kernel.h>

struct iov_iter {
	char *next;
	size_t count;
};

#define iov_iter_ubuf(iter, direction, start, size) \
	(*(iter) = (struct iov_iter){ .next = (void *)(start), .count = (size) })
#define iov_iter_count(iter) ((iter)->count)
#define fault_in_iov_iter_writeable(iter, size) ((void)(iter), (void)(size), 0)

static inline size_t copy_to_iter(const void *from, size_t size, struct iov_iter *to)
{
	/* One that fails stops short, in the middle of a record. */
	size = min(hbs_copy_fails() ? size / 2 - 1 : size, to->count);
	memcpy(to->next, from, size);
	to->next += size;
	to->count -= size;
	return size;
}

static inline void iov_iter_revert(struct iov_iter *iter, size_t size)
{
	iter->next -= size;
	iter->count += size;
}

#endif
