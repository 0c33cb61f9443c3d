/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Mapping pool pages for a device, where they lie. */
#ifndef HBUF_SGMAP_H
#define HBUF_SGMAP_H

#include <linux/dma-mapping.h>
#include <linux/scatterlist.h>

#include "core/base/budget.h"

/**
 * struct hbuf_sg - pages as one device has them mapped
 * @dev: the device
 * @dir: the direction
 * @attrs: DMA_ATTR_*
 * @budget: pays for @table
 * @table: filled in by hbuf_sg_map(); its caller sets the rest
 */
struct hbuf_sg {
	struct device *dev;
	enum dma_data_direction dir;
	unsigned long attrs;
	struct hbk_budget *budget;
	struct sg_table table;
};

int hbuf_sg_map(struct hbuf_sg *sg, struct page **pages, u32 size);
void hbuf_sg_unmap(struct hbuf_sg *sg);

#endif
