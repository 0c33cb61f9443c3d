/* SPDX-License-Identifier: MIT */
#ifndef HBS_LINUX_KREF_H
#define HBS_LINUX_KREF_H

struct kref {
	unsigned int count;
};

static inline void kref_init(struct kref *kref)
{
	kref->count = 1;
}

static inline void kref_get(struct kref *kref)
{
	__atomic_fetch_add(&kref->count, 1, __ATOMIC_RELAXED);
}

static inline void kref_put(struct kref *kref, void (*release)(struct kref *kref))
{
	if (!__atomic_sub_fetch(&kref->count, 1, __ATOMIC_ACQ_REL))
		release(kref);
}

#endif
