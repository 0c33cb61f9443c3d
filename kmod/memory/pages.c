// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The default provider: shmem pages, huge where the kernel has them. */
#include <linux/pagemap.h>
#include <linux/sched/signal.h>

#include "memory/provider.h"
#include "memory/shmem.h"

static void *hbuf_pages_create(const struct hbuf_pool_config *config, struct file *unused)
{
	bool on_node = config->memory_flags & HBUF_MEMF_NODE;
	struct file *file = on_node ? hbuf_shmem_create_on(config->node) : hbuf_shmem_create();

	if (!file)
		return ERR_PTR(-ENOMEM);
	if (config->memory_flags & HBUF_MEMF_DMA32)
		mapping_set_gfp_mask(file->f_mapping, GFP_USER | __GFP_DMA32);
	return file;
}

static void hbuf_pages_destroy(void *file)
{
	hbuf_shmem_destroy(file);
}

/* How many of @left pages, from @page on, are in its folio. One reference holds them all. */
static u32 hbuf_folio_run(struct page *page, u32 left)
{
	struct folio *folio = page_folio(page);

	return min_t(u32, folio_nr_pages(folio) - folio_page_idx(folio, page), left);
}

static void hbuf_pages_put(struct page **pages, u32 count)
{
	for (u32 i = 0, run; i < count; i += run) {
		run = hbuf_folio_run(pages[i], count - i);
		put_page(pages[i]);
		cond_resched();
	}
}

static int hbuf_pages_commit(void *file, u64 offset, u32 size, struct page **pages)
{
	u32 count = size >> PAGE_SHIFT, done = 0;

	hbuf_shmem_extend(file, offset + size);
	/* A stray write may have brought pages back into a trimmed segment. */
	hbuf_shmem_punch(file, offset, size);
	hbuf_shmem_reset_policy(file, offset, size);

	while (done < count && !fatal_signal_pending(current)) {
		u64 at = offset + ((u64)done << PAGE_SHIFT);
		struct page *page = hbuf_shmem_hold_page(file, at, 0);

		if (!page)
			break;
		for (u32 i = 0, run = hbuf_folio_run(page, count - done); i < run; i++)
			pages[done++] = pfn_to_page(page_to_pfn(page) + i);
		cond_resched();
	}
	if (done == count)
		return 0;

	hbuf_pages_put(pages, done);
	hbuf_shmem_punch(file, offset, size);
	return fatal_signal_pending(current) ? -EINTR : -ENOMEM;
}

static void hbuf_pages_release(void *file, u64 offset, u32 size, struct page **pages)
{
	hbuf_pages_put(pages, size >> PAGE_SHIFT);
	hbuf_shmem_punch(file, offset, size);
}

static int hbuf_pages_mmap(void *file, struct vm_area_struct *vma)
{
	return hbuf_shmem_mmap_data(file, vma);
}

const struct hbuf_provider hbuf_pages_provider = {
	.name = "pages",
	.caps = HBUF_CAP_PINNED | HBUF_CAP_GROW | HBUF_CAP_FIXED_IO | HBUF_CAP_EXPORT |
		HBUF_CAP_DMA | HBUF_CAP_NODE | HBUF_CAP_DMA32,
	.create = hbuf_pages_create,
	.destroy = hbuf_pages_destroy,
	.commit = hbuf_pages_commit,
	.release = hbuf_pages_release,
	.mmap = hbuf_pages_mmap,
};
