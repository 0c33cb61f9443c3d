/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The module's side of core/host.h. */
#ifndef HBUF_MEMORY_H
#define HBUF_MEMORY_H

#include <linux/mm_types.h>

#include "compat.h"
#include "core/base/host.h"

/**
 * struct hbuf_segment - the memory of one segment; stable while a buffer in it is pinned
 * @offset: where it starts in the pool
 * @size: its length
 * @pages: all of them, or NULL while it has no memory
 * @maps: the devices that have it mapped; see dma/dma_map.h
 * @unmap: set along with the first of those, to end them all
 */
struct hbuf_segment {
	u64 offset;
	u32 size;
	struct page **pages;
	struct list_head maps;
	void (*unmap)(struct hbuf_segment *segment);
};

struct hbk_memory *hbuf_memory_create(const struct hbuf_pool_config *config, struct file *file,
				      u64 *caps);
struct hbuf_segment *hbuf_memory_segment(struct hbk_memory *memory, u64 offset);
int hbuf_memory_mmap(struct hbk_memory *memory, struct vm_area_struct *vma);

int hbuf_region_mmap(struct hbk_region *region, struct vm_area_struct *vma);

static inline int hbuf_forbid_writes(struct vm_area_struct *vma)
{
	if (vma->vm_flags & VM_WRITE)
		return -EROFS;
	vm_flags_clear(vma, VM_MAYWRITE);
	return 0;
}

#endif
