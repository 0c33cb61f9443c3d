/* SPDX-License-Identifier: MIT */
/* A sorted array is enough for a client's few ids. */
#ifndef HBS_LINUX_XARRAY_H
#define HBS_LINUX_XARRAY_H

#include <linux/slab.h>

#define XA_FLAGS_ALLOC1 0
#define XA_FLAGS_ACCOUNT 0

struct hbs_xa_entry {
	u32 id;
	void *object;
};

struct xarray {
	struct hbs_xa_entry *entries;
	u32 count;
	u32 room;
};

struct xa_limit {
	u32 min;
	u32 max;
};

#define XA_LIMIT(low, high) ((struct xa_limit){ .min = (low), .max = (high) })

#define xa_init_flags(xa, flags) (*(xa) = (struct xarray){})
#define xa_destroy(xa) kfree((xa)->entries)

#define xa_load hbs_xa_load
#define xa_erase hbs_xa_erase
#define xa_alloc_cyclic hbs_xa_alloc_cyclic

void *xa_load(const struct xarray *xa, unsigned long id);
void *xa_erase(struct xarray *xa, unsigned long id);
int xa_alloc_cyclic(struct xarray *xa, u32 *id, void *object, struct xa_limit limit, u32 *next,
		    gfp_t gfp);
void *hbs_xa_next(const struct xarray *xa, unsigned long *id);

#define xa_for_each(xa, id, object) for ((id) = 0; ((object) = hbs_xa_next(xa, &(id))); (id)++)

#endif
