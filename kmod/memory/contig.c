// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The provider whose segments are physically contiguous: one block of the page allocator each. */
#include <linux/gfp.h>
#include <linux/mm.h>

#include "memory/provider.h"

struct hbuf_contig {
	gfp_t gfp;
	int node;
};

static void *hbuf_contig_create(const struct hbuf_pool_config *config, struct file *file)
{
	struct hbuf_contig *contig = kmalloc(sizeof(*contig), HBK_GFP);

	if (!contig)
		return ERR_PTR(-ENOMEM);
	contig->gfp = HBK_GFP | __GFP_HARDWALL | __GFP_ZERO;
	contig->node = NUMA_NO_NODE;
	if (config->memory_flags & HBUF_MEMF_DMA32)
		contig->gfp |= __GFP_DMA32;
	if (config->memory_flags & HBUF_MEMF_NODE) {
		contig->gfp |= __GFP_THISNODE;
		contig->node = config->node;
	}
	return contig;
}

static void hbuf_contig_destroy(void *contig)
{
	kfree(contig);
}

static int hbuf_contig_commit(void *state, u64 offset, u32 size, struct page **pages)
{
	struct hbuf_contig *contig = state;
	unsigned int order = get_order(size);
	struct page *first = alloc_pages_node(contig->node, contig->gfp, order);

	if (!first)
		return -ENOMEM;
	/* Each page is mapped, and so counted, by itself. */
	split_page(first, order);
	for (u32 i = 0; i < 1U << order; i++) {
		if (i < size >> PAGE_SHIFT)
			pages[i] = first + i;
		else
			__free_page(first + i);
	}
	return 0;
}

static void hbuf_contig_release(void *state, u64 offset, u32 size, struct page **pages)
{
	for (u32 i = 0; i < size >> PAGE_SHIFT; i++)
		put_page(pages[i]);
}

/* Larger blocks need CMA, whose allocator is closed to modules. */
const struct hbuf_provider hbuf_contig_provider = {
	.name = "contig",
	.caps = HBUF_CAP_PINNED | HBUF_CAP_GROW | HBUF_CAP_EXPORT | HBUF_CAP_DMA |
		HBUF_CAP_CONTIG | HBUF_CAP_NODE | HBUF_CAP_DMA32,
	.max_segment_size = MAX_ORDER_NR_PAGES * PAGE_SIZE,
	.create = hbuf_contig_create,
	.destroy = hbuf_contig_destroy,
	.commit = hbuf_contig_commit,
	.release = hbuf_contig_release,
};
