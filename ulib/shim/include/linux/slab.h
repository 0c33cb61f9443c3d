/* SPDX-License-Identifier: MIT */
#ifndef HBS_LINUX_SLAB_H
#define HBS_LINUX_SLAB_H

#include <linux/kernel.h>

typedef unsigned int gfp_t;

#define GFP_KERNEL_ACCOUNT 0
#define __GFP_RETRY_MAYFAIL 0
#define __GFP_NOWARN 0
#define __GFP_ZERO 1
#define __GFP_NOFAIL 2

/* For the tests: allocations not yet freed. */
extern long hbs_live_allocations;

void *hbs_alloc(size_t count, size_t size, gfp_t gfp);
void hbs_free(void *object);

#define kmalloc(size, gfp) hbs_alloc(1, size, gfp)
#define kzalloc(size, gfp) hbs_alloc(1, size, (gfp) | __GFP_ZERO)
#define kvcalloc(count, size, gfp) hbs_alloc(count, size, (gfp) | __GFP_ZERO)
#define kmalloc_size_roundup(size) (size)
#define kvmalloc kmalloc
#define kvzalloc kzalloc
#define kfree hbs_free
#define kvfree hbs_free

#endif
