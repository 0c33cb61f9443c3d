// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Tables and caches, as memory that userspace can map. The pool's lock guards a region. */
#include <linux/mm.h>

#include "core/base/budget.h"
#include "memory/memory.h"
#include "memory/shmem.h"

/* A bound on a page's share of two xarrays: the file's and ours. */
#define HBUF_REGION_INDEX_COST	1280

/**
 * struct hbk_region - memory that both the core and userspace see
 * @file: what userspace maps
 * @pages: those that the core uses, each with a reference
 * @size: how much can be mapped
 * @budget: what the file and @pages count against
 * @charged: how much @pages count for
 */
struct hbk_region {
	struct file *file;
	struct xarray pages;
	u64 size;
	struct hbk_budget *budget;
	size_t charged;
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

/* Makes the charge for the region's pages @bytes in all. */
static int hbuf_region_set_charge(struct hbk_region *region, size_t bytes)
{
	int ret = 0;

	if (bytes > region->charged)
		ret = hbk_charge(region->budget, bytes - region->charged);
	else if (bytes < region->charged)
		hbk_uncharge(region->budget, region->charged - bytes);
	if (!ret)
		region->charged = bytes;
	return ret;
}

/*
 * A reference to @page holds its whole folio, which MADV_COLLAPSE or shmem_enabled=force
 * can make a huge one on any mount. The first of its pages that we use pays for it all.
 */
static size_t hbuf_region_page_cost(struct hbk_region *region, struct page *page)
{
	struct folio *folio = page_folio(page);
	unsigned long index = folio->index;
	bool held = xa_find(&region->pages, &index, index + folio_nr_pages(folio) - 1, XA_PRESENT);

	return HBUF_REGION_INDEX_COST + (held ? 0 : folio_size(folio));
}

/* Returns the page, to which the region then has a reference; or an ERR_PTR(). */
static struct page *hbuf_region_hold_page(struct hbk_region *region, u64 offset, gfp_t without)
{
	size_t before = region->charged;
	struct page *page;
	int ret;

	ret = hbuf_region_set_charge(region, before + HBUF_REGION_INDEX_COST + PAGE_SIZE);
	if (ret)
		return ERR_PTR(ret);
	hbuf_shmem_extend(region->file, PAGE_ALIGN(offset + 1));
	page = hbuf_shmem_hold_page(region->file, offset, without);
	ret = -ENOMEM;
	if (!page)
		goto uncharge;
	ret = hbuf_region_set_charge(region, before + hbuf_region_page_cost(region, page)) ?:
	      xa_insert(&region->pages, offset >> PAGE_SHIFT, page, HBK_GFP & ~without);
	if (!ret)
		return page;

	put_page(page);
uncharge:
	hbuf_region_set_charge(region, before);
	return ERR_PTR(ret);
}

/* hbk_kvmalloc() has the reason for the first try. */
static struct page *hbuf_region_add_page(struct hbk_region *region, u64 offset)
{
	struct page *page = ERR_PTR(-ENOMEM);

	if (hbuf_over_memory_high())
		page = hbuf_region_hold_page(region, offset, __GFP_DIRECT_RECLAIM);
	return page == ERR_PTR(-ENOMEM) ? hbuf_region_hold_page(region, offset, 0) : page;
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
		cond_resched();
	}
	hbuf_region_set_charge(region, 0);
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
