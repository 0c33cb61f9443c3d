// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/bsearch.h>
#include <linux/rculist.h>

#include "dma/dma_map.h"

/* Other buffers of the segment are in use meanwhile, so only pinned ranges are ever synced. */
#define HBUF_MAP_ATTRS	DMA_ATTR_SKIP_CPU_SYNC

/*
 * Held across unmapping too: when a segment and a device go at the same time,
 * neither may be gone before the other's thread has finished with their map.
 */
static DEFINE_MUTEX(hbuf_maps_lock);

static struct hbuf_map *hbuf_map_lookup(struct hbuf_dma *dma, struct hbuf_segment *segment)
{
	struct hbuf_map *map, *found = NULL;

	rcu_read_lock();
	list_for_each_entry_rcu(map, &segment->maps, in_segment)
		if (map->dma == dma)
			found = map;
	rcu_read_unlock();
	return found;
}

static int hbuf_map_index(struct hbuf_map *map)
{
	struct scatterlist *sg;
	u32 start = 0;
	int i;

	map->nr_runs = map->sg.table.nents;
	map->runs = hbk_record_zalloc(map->sg.budget, map->nr_runs * sizeof(*map->runs));
	if (IS_ERR(map->runs))
		return PTR_ERR(map->runs);
	for_each_sgtable_dma_sg(&map->sg.table, sg, i) {
		map->runs[i] = (struct hbuf_run){ start, sg_dma_len(sg), sg_dma_address(sg) };
		map->need_sync |= dma_need_sync(map->dma->dev, sg_dma_address(sg));
		start += sg_dma_len(sg);
	}
	return 0;
}

static void hbuf_map_destroy(struct hbuf_map *map)
{
	lockdep_assert_held(&hbuf_maps_lock);
	list_del(&map->in_dma);
	list_del_rcu(&map->in_segment);
	hbuf_sg_unmap(&map->sg);
	hbk_record_free(map->sg.budget, map->runs, map->nr_runs * sizeof(*map->runs));
	hbk_uncharge(map->sg.budget, hbk_record_cost(sizeof(*map)));
	kvfree_rcu(map, rcu);
}

/* Nothing in @segment is pinned, or can be. */
static void hbuf_unmap_segment(struct hbuf_segment *segment)
{
	struct hbuf_map *map, *next;

	mutex_lock(&hbuf_maps_lock);
	list_for_each_entry_safe(map, next, &segment->maps, in_segment)
		hbuf_map_destroy(map);
	mutex_unlock(&hbuf_maps_lock);
}

static struct hbuf_map *hbuf_map_create(struct hbuf_dma *dma, struct hbuf_segment *segment,
					struct hbk_budget *budget)
{
	struct hbuf_map *map = hbk_record_zalloc(budget, sizeof(*map));
	int ret;

	if (IS_ERR(map))
		return map;
	map->dma = dma;
	map->sg = (struct hbuf_sg){
		.dev = dma->dev,
		.dir = DMA_BIDIRECTIONAL,
		.attrs = HBUF_MAP_ATTRS,
		.budget = budget,
	};
	ret = hbuf_sg_map(&map->sg, segment->pages, segment->size);
	if (ret)
		goto free;
	ret = hbuf_map_index(map);
	if (ret)
		goto unmap;

	mutex_lock(&hbuf_maps_lock);
	list_add(&map->in_dma, &dma->maps);
	list_add_rcu(&map->in_segment, &segment->maps);
	segment->unmap = hbuf_unmap_segment;
	mutex_unlock(&hbuf_maps_lock);
	return map;
unmap:
	hbuf_sg_unmap(&map->sg);
free:
	hbk_record_free(budget, map, sizeof(*map));
	return ERR_PTR(ret);
}

/*
 * The caller has a buffer of @segment pinned, and may use the map for as long.
 * @budget is the pool's, which outlasts its segments.
 */
struct hbuf_map *hbuf_map_get(struct hbuf_dma *dma, struct hbuf_segment *segment,
			      struct hbk_budget *budget)
{
	struct hbuf_map *map = hbuf_map_lookup(dma, segment);

	if (likely(map))
		return map;
	mutex_lock(&dma->map_lock);
	map = hbuf_map_lookup(dma, segment) ?: hbuf_map_create(dma, segment, budget);
	mutex_unlock(&dma->map_lock);
	return map;
}

static int hbuf_run_compare(const void *key, const void *element)
{
	const struct hbuf_run *run = element;
	u32 start = *(const u32 *)key;

	return start < run->start ? -1 : start - run->start >= run->len;
}

/* Returns how many bytes are consecutive at *@addr. @start must lie within the segment. */
u32 hbuf_map_find(const struct hbuf_map *map, u32 start, dma_addr_t *addr)
{
	const struct hbuf_run *run;

	run = bsearch(&start, map->runs, map->nr_runs, sizeof(*run), hbuf_run_compare);
	*addr = run->addr + (start - run->start);
	return run->len - (start - run->start);
}

/* @dma has no pins, and gets no more. */
void hbuf_unmap_device(struct hbuf_dma *dma)
{
	struct hbuf_map *map, *next;

	mutex_lock(&hbuf_maps_lock);
	list_for_each_entry_safe(map, next, &dma->maps, in_dma)
		hbuf_map_destroy(map);
	mutex_unlock(&hbuf_maps_lock);
}
