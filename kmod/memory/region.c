// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Tables and caches, as memory that userspace can map. The pool's lock guards a region. */
#include <linux/mm.h>

#include "core/base/budget.h"
#include "memory/memory.h"
#include "memory/shmem.h"

/* A page, and a bound on its share of two xarrays: the file's and ours. */
#define HBUF_REGION_PAGE_COST	(PAGE_SIZE + 1280)

/**
 * struct hbk_region - memory that both the core and userspace see
 * @file: what userspace maps
 * @pages: those that the core uses, each with a reference
 * @size: how much can be mapped
 * @budget: what the file and @pages count against
 */
struct hbk_region {
	struct file *file;
	struct xarray pages;
	u64 size;
	struct hbk_budget *budget;
};

struct hbk_region *hbk_region_create(struct hbk_budget *budget, u64 size)
{
	struct hbk_region *region = hbk_record_zalloc_plus(budget, sizeof(*region), HBK_FILE_COST);

	if (IS_ERR(region))
		return region;
	region->file = hbuf_shmem_create_sparse();
	if (!region->file) {
		hbk_record_free_plus(budget, region, sizeof(*region), HBK_FILE_COST);
		return ERR_PTR(-ENOMEM);
	}
	xa_init_flags(&region->pages, XA_FLAGS_ACCOUNT);
	region->size = PAGE_ALIGN(size);
	region->budget = budget;
	return region;
}

static struct page *hbuf_region_add_page(struct hbk_region *region, u64 offset)
{
	int ret = hbk_charge(region->budget, HBUF_REGION_PAGE_COST);
	struct page *page;

	if (ret)
		return ERR_PTR(ret);
	hbuf_shmem_extend(region->file, PAGE_ALIGN(offset + 1));
	page = hbuf_shmem_hold_page(region->file, offset);
	if (page && !xa_insert(&region->pages, offset >> PAGE_SHIFT, page, HBK_GFP))
		return page;
	if (page)
		put_page(page);
	hbk_uncharge(region->budget, HBUF_REGION_PAGE_COST);
	return ERR_PTR(-ENOMEM);
}

void *hbk_region_commit(struct hbk_region *region, u64 offset)
{
	struct page *page = xa_load(&region->pages, offset >> PAGE_SHIFT) ?:
			    hbuf_region_add_page(region, offset);

	return IS_ERR(page) ? ERR_CAST(page) : page_address(page) + offset_in_page(offset);
}

void hbk_region_destroy(struct hbk_region *region)
{
	unsigned long index;
	struct page *page;

	xa_for_each(&region->pages, index, page) {
		put_page(page);
		hbk_uncharge(region->budget, HBUF_REGION_PAGE_COST);
		cond_resched();
	}
	xa_destroy(&region->pages);
	hbuf_shmem_destroy(region->file);
	hbk_record_free_plus(region->budget, region, sizeof(*region), HBK_FILE_COST);
}

int hbuf_region_mmap(struct hbk_region *region, struct vm_area_struct *vma)
{
	if (vma->vm_end - vma->vm_start > region->size)
		return -EINVAL;
	return hbuf_shmem_mmap(region->file, vma);
}
