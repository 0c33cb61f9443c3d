/* SPDX-License-Identifier: MIT */
/* The embedded back end's side of core/base/host.h: anonymous memory, private to the process. */
#ifndef HBS_MEMORY_H
#define HBS_MEMORY_H

#include "core/base/host.h"

struct hbk_memory {
	void *base;
	size_t size;
};

struct hbk_memory *hbs_memory_create(u64 size);

/* A mapping keeps its region's addresses valid, as it does in the kernel. */
void *hbs_region_map(struct hbk_region *region);
void hbs_region_unmap(void *map);

#endif
