// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * While this is loaded, QEMU's edu device looks as devices do on systems that a
 * guest cannot be. Nothing is really bounced, so a mapping that should have been
 * refused works. Unbind the device's driver before unloading this.
 */
#include <linux/dma-map-ops.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/swiotlb.h>

static char *kind = "";
module_param(kind, charp, 0444);
MODULE_PARM_DESC(kind, "restricted (a pool), syncs (Xen), limited (VDUSE) or direct (GART)");

static struct pci_dev *edu;
static struct io_tlb_mem *real_pool, restricted_pool;

static int bounce_map_sg(struct device *dev, struct scatterlist *list, int nents,
			 enum dma_data_direction dir, unsigned long attrs)
{
	struct scatterlist *sg;
	int i;

	for_each_sg(list, sg, nents, i) {
		sg_dma_address(sg) = sg_phys(sg);
		sg_dma_len(sg) = sg->length;
	}
	return nents;
}

static void bounce_sync(struct device *dev, dma_addr_t addr, size_t size,
			enum dma_data_direction dir)
{
}

static size_t bounce_max_mapping_size(struct device *dev)
{
	return SZ_64M;
}

static const struct dma_map_ops direct_ops = {
	.map_sg = bounce_map_sg,
};

static const struct dma_map_ops syncing_ops = {
	.map_sg = bounce_map_sg,
	.sync_single_for_cpu = bounce_sync,
	.sync_single_for_device = bounce_sync,
};

static const struct dma_map_ops limited_ops = {
	.map_sg = bounce_map_sg,
	.max_mapping_size = bounce_max_mapping_size,
};

static int bounce_disguise(struct device *dev)
{
	if (!strcmp(kind, "restricted")) {
		restricted_pool.force_bounce = true;
		dev->dma_io_tlb_mem = &restricted_pool;
		return 0;
	}

	if (!strcmp(kind, "direct"))
		set_dma_ops(dev, &direct_ops);
	else if (!strcmp(kind, "syncs"))
		set_dma_ops(dev, &syncing_ops);
	else if (!strcmp(kind, "limited"))
		set_dma_ops(dev, &limited_ops);
	else
		return -EINVAL;
	return get_dma_ops(dev) ? 0 : -EOPNOTSUPP;
}

static int __init bounce_init(void)
{
	int ret;

	edu = pci_get_device(0x1234, 0x11e8, NULL);
	if (!edu)
		return -ENODEV;
	real_pool = edu->dev.dma_io_tlb_mem;
	ret = get_dma_ops(&edu->dev) ? -EBUSY : bounce_disguise(&edu->dev);
	if (ret)
		pci_dev_put(edu);
	return ret;
}
module_init(bounce_init);

static void __exit bounce_exit(void)
{
	set_dma_ops(&edu->dev, NULL);
	edu->dev.dma_io_tlb_mem = real_pool;
	pci_dev_put(edu);
}
module_exit(bounce_exit);

MODULE_DESCRIPTION("Test: makes QEMU's edu device look like one that bounces");
MODULE_LICENSE("Dual MIT/GPL");
