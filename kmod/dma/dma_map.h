/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Segments as devices see them. */
#ifndef HBUF_DMA_MAP_H
#define HBUF_DMA_MAP_H

#include "dma/sgmap.h"
#include "memory/memory.h"

/**
 * struct hbuf_dma - one device's mappings
 * @dev: has a reference from us
 * @map_lock: held while a segment is mapped, so that it is mapped once
 * @maps: all of them; under hbuf_maps_lock
 * @pins: those not yet released
 */
struct hbuf_dma {
	struct device *dev;
	struct mutex map_lock;	/* see above */
	struct list_head maps;
	atomic_long_t pins;
};

/* Bytes from @start of a segment that are consecutive for the device. */
struct hbuf_run {
	u32 start;
	u32 len;
	dma_addr_t addr;
};

/**
 * struct hbuf_map - one segment, mapped for one device in both directions
 * @in_segment: written under hbuf_maps_lock, and read under RCU
 * @in_dma: under hbuf_maps_lock
 * @rcu: for those who walk past it in @in_segment
 * @dma: the device
 * @sg: the mapping; its budget pays for all of this
 * @need_sync: the DMA API may have work to do when a buffer changes hands
 * @nr_runs: the length of @runs
 * @runs: @sg again, in a form that can be searched
 *
 * It keeps neither the segment nor the device, and goes with the first of them.
 */
struct hbuf_map {
	struct list_head in_segment;
	struct list_head in_dma;
	struct rcu_head rcu;
	struct hbuf_dma *dma;
	struct hbuf_sg sg;
	bool need_sync;
	u32 nr_runs;
	struct hbuf_run *runs;
};

struct hbuf_map *hbuf_map_get(struct hbuf_dma *dma, struct hbuf_segment *segment,
			      struct hbk_budget *budget);
u32 hbuf_map_find(const struct hbuf_map *map, u32 start, dma_addr_t *addr);
void hbuf_unmap_device(struct hbuf_dma *dma);

#endif
