// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Bounce buffering is refused. Processes use a buffer through the pool's mapping
 * and tell nobody when, so a device that worked on a copy would miss their
 * writes, and they would miss the device's.
 */
#include <linux/cc_platform.h>
#include <linux/dma-direct.h>
#include <linux/dma-map-ops.h>
#include <linux/swiotlb.h>

#include "compat.h"
#include "core/base/base.h"
#include "dma/sgmap.h"

/*
 * A platform's own operations bounce by rules that a module cannot see: Xen's, for
 * one, by where the hypervisor put each page. But they need a sync at which to
 * copy, or have a limit that comes from the size of their buffer.
 */
static bool hbuf_ops_may_bounce(const struct dma_map_ops *ops)
{
	return ops && (ops->sync_single_for_cpu || ops->sync_sg_for_cpu || ops->max_mapping_size);
}

/*
 * Says why @sgt might be bounced, or returns NULL. The DMA API does not tell, and
 * trying it could use up the bounce buffers of other devices.
 */
static const char *hbuf_bounce_reason(struct device *dev, struct sg_table *sgt)
{
	struct scatterlist *sg;
	int i;

	if (!dev->dma_mask)
		return "it does no DMA";
	/*
	 * Only the IOMMU layer has a merge boundary, and it bounces only parts of
	 * pages. Having a domain is not enough: other operations can take its place.
	 */
	if (dma_get_merge_boundary(dev))
		return NULL;
	if (hbuf_ops_may_bounce(get_dma_ops(dev)))
		return "the platform may bounce its DMA";
	/* That covers a restricted pool, too. */
	if (is_swiotlb_force_bounce(dev) || cc_platform_has(CC_ATTR_GUEST_MEM_ENCRYPT))
		return "all its DMA is bounced";
	for_each_sgtable_sg(sgt, sg, i)
		if (!hbuf_dma_capable(dev, phys_to_dma(dev, sg_phys(sg)), sg->length))
			return "use HBUF_MEMORY_DMA32 or an IOMMU";
	return NULL;
}

static size_t hbuf_sg_cost(const struct hbuf_sg *sg)
{
	return sg->table.orig_nents * sizeof(struct scatterlist);
}

/* Maps @size bytes of whole pages. Fails with -ERANGE rather than bounce. */
int hbuf_sg_map(struct hbuf_sg *sg, struct page **pages, u32 size)
{
	u32 max_entry = max_t(u32, dma_get_max_seg_size(sg->dev), PAGE_SIZE);
	const char *reason;
	int ret;

	ret = sg_alloc_table_from_pages_segment(&sg->table, pages, size >> PAGE_SHIFT, 0, size,
						max_entry, HBK_GFP);
	if (ret)
		return ret;
	reason = hbuf_bounce_reason(sg->dev, &sg->table);
	if (reason) {
		dev_notice_ratelimited(sg->dev, "hbuf: cannot reach the pool's memory: %s\n",
				       reason);
		ret = -ERANGE;
		goto free;
	}

	/* Only now is the table's length known. */
	ret = hbk_charge(sg->budget, hbuf_sg_cost(sg));
	if (ret)
		goto free;
	ret = dma_map_sgtable(sg->dev, &sg->table, sg->dir, sg->attrs | DMA_ATTR_NO_WARN);
	if (!ret)
		return 0;

	hbk_uncharge(sg->budget, hbuf_sg_cost(sg));
free:
	sg_free_table(&sg->table);
	return ret;
}

void hbuf_sg_unmap(struct hbuf_sg *sg)
{
	dma_unmap_sgtable(sg->dev, &sg->table, sg->dir, sg->attrs);
	hbk_uncharge(sg->budget, hbuf_sg_cost(sg));
	sg_free_table(&sg->table);
}
