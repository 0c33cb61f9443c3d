// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The API for drivers: from a client and a handle to DMA addresses. */
#include <linux/device.h>
#include <linux/dma-map-ops.h>
#include <linux/dma-mapping.h>
#include <linux/wait_bit.h>
#include <linux/workqueue.h>

#include "core/command/pin.h"
#include "dma/dma.h"
#include "dma/dma_map.h"

/**
 * struct hbuf_pin - keeps one buffer for a device
 * @core: keeps the buffer, and so @segment
 * @segment: where the buffer lies
 * @map: that segment for the device, which counts this pin
 * @start: of the buffer within @segment
 * @dir: what the client's rights were checked for
 * @work: releases it for a caller that cannot sleep
 */
struct hbuf_pin {
	struct hbk_pin core;
	struct hbuf_segment *segment;
	struct hbuf_map *map;
	u32 start;
	enum dma_data_direction dir;
	struct work_struct work;
};

struct workqueue_struct *hbuf_unpin_queue;

int hbuf_dma_init(void)
{
	hbuf_unpin_queue = alloc_workqueue("hbuf-unpin", WQ_UNBOUND, 0);
	return hbuf_unpin_queue ? 0 : -ENOMEM;
}

void hbuf_dma_exit(void)
{
	destroy_workqueue(hbuf_unpin_queue);
}

/**
 * hbuf_dma_create() - get a device ready to pin buffers
 * @dev: its DMA mask and largest DMA segment are set, and stay as they are
 *
 * Context: may sleep; usually the driver's probe().
 * Return: what to pass to hbuf_pin(), or ERR_PTR(-ENOMEM).
 */
struct hbuf_dma *hbuf_dma_create(struct device *dev)
{
	struct hbuf_dma *dma = kzalloc(sizeof(*dma), GFP_KERNEL);

	if (!dma)
		return ERR_PTR(-ENOMEM);
	dma->dev = get_device(dev);
	mutex_init(&dma->map_lock);
	INIT_LIST_HEAD(&dma->maps);
	return dma;
}
EXPORT_SYMBOL_GPL(hbuf_dma_create);

/**
 * hbuf_dma_destroy() - wait for a device's pins to go, and unmap all that it has mapped
 * @dma: no hbuf_pin() on it is running, or will be
 *
 * Context: may sleep; no later than the driver's remove().
 */
void hbuf_dma_destroy(struct hbuf_dma *dma)
{
	wait_var_event(&dma->pins, !atomic_long_read_acquire(&dma->pins));
	hbuf_unmap_device(dma);
	mutex_destroy(&dma->map_lock);
	put_device(dma->dev);
	kfree(dma);
}
EXPORT_SYMBOL_GPL(hbuf_dma_destroy);

static int hbuf_pin_map(struct hbuf_pin *pin, struct hbuf_dma *dma)
{
	pin->segment = hbuf_memory_segment(pin->core.pool->memory, pin->core.offset);
	pin->start = pin->core.offset - pin->segment->offset;
	pin->map = hbuf_map_get(dma, pin->segment, &pin->core.pool->budget);
	if (IS_ERR(pin->map))
		return PTR_ERR(pin->map);
	/* Invalidating a shared cache line would lose a neighbour's writes. */
	if (!dev_is_dma_coherent(dma->dev) &&
	    !IS_ALIGNED(pin->start | pin->core.size, dma_get_cache_alignment()))
		return -EDOM;
	return 0;
}

/* hbuf_pin(), once the descriptor has led to a client. */
struct hbuf_pin *hbuf_pin_for(struct hbuf_dma *dma, struct hbk_client *client, u64 handle,
			      enum dma_data_direction dir)
{
	struct hbuf_pin *pin;
	struct hbk_pin core;
	int ret;

	if (!(client->pool->caps & HBUF_CAP_DMA))
		return ERR_PTR(-EOPNOTSUPP);
	ret = hbk_pin(&core, client, handle, dir != DMA_TO_DEVICE);
	if (ret)
		return ERR_PTR(ret);
	pin = hbk_record_zalloc(&core.pool->budget, sizeof(*pin));
	if (IS_ERR(pin)) {
		ret = PTR_ERR(pin);
		goto unpin;
	}
	pin->core = core;
	ret = hbuf_pin_map(pin, dma);
	if (ret)
		goto free;

	pin->dir = dir;
	atomic_long_inc(&dma->pins);
	return pin;
free:
	hbk_record_free(&core.pool->budget, pin, sizeof(*pin));
unpin:
	hbk_unpin(&core);
	return ERR_PTR(ret);
}

/**
 * hbuf_unpin() - release a pin, once the device has finished with the buffer
 * @pin: is freed
 *
 * Context: may sleep.
 */
void hbuf_unpin(struct hbuf_pin *pin)
{
	atomic_long_t *pins = &pin->map->dma->pins;
	struct hbk_pin core = pin->core;

	hbk_record_free(&core.pool->budget, pin, sizeof(*pin));
	hbk_unpin(&core);
	/* The waiter may free the counter at once; waking uses only its address. */
	if (atomic_long_dec_and_test(pins))
		wake_up_var(pins);
}
EXPORT_SYMBOL_GPL(hbuf_unpin);

static void hbuf_unpin_work(struct work_struct *work)
{
	hbuf_unpin(container_of(work, struct hbuf_pin, work));
}

/**
 * hbuf_unpin_async() - hbuf_unpin(), a moment later
 * @pin: is no longer the caller's
 *
 * Context: any, interrupt handlers included.
 */
void hbuf_unpin_async(struct hbuf_pin *pin)
{
	INIT_WORK(&pin->work, hbuf_unpin_work);
	queue_work(hbuf_unpin_queue, &pin->work);
}
EXPORT_SYMBOL_GPL(hbuf_unpin_async);

/**
 * hbuf_pin_len() - the length that a pinned buffer was published with
 * @pin: the buffer
 *
 * Context: any.
 * Return: how many bytes the device may use.
 */
size_t hbuf_pin_len(const struct hbuf_pin *pin)
{
	return pin->core.len;
}
EXPORT_SYMBOL_GPL(hbuf_pin_len);

/**
 * hbuf_pin_dma() - where the device finds a byte of a pinned buffer
 * @pin: the buffer
 * @offset: of the byte
 * @addr: out
 *
 * Context: any.
 * Return: how many of the buffer's bytes are consecutive from there; 0 at its end or beyond.
 */
size_t hbuf_pin_dma(const struct hbuf_pin *pin, size_t offset, dma_addr_t *addr)
{
	if (offset >= pin->core.len)
		return 0;
	return min_t(size_t, hbuf_map_find(pin->map, pin->start + offset, addr),
		     pin->core.len - offset);
}
EXPORT_SYMBOL_GPL(hbuf_pin_dma);

/* How many of @len bytes, from @start of @segment, are consecutive in physical memory. */
static size_t hbuf_physical_run(const struct hbuf_segment *segment, u32 start, size_t len)
{
	struct page **page = segment->pages + (start >> PAGE_SHIFT);
	size_t run = PAGE_SIZE - offset_in_page(start);

	for (; run < len && page_to_pfn(page[1]) == page_to_pfn(page[0]) + 1; page++)
		run += PAGE_SIZE;
	return min(run, len);
}

static int hbuf_sync(const struct hbuf_pin *pin, size_t offset, size_t len, bool for_cpu)
{
	struct device *dev = pin->map->dma->dev;

	if (offset > pin->core.len || len > pin->core.len - offset)
		return -EMSGSIZE;

	/* Behind an IOMMU, a sync translates only its first address. */
	while (pin->map->need_sync && len) {
		u32 start = pin->start + offset;
		dma_addr_t addr;
		size_t run;

		run = min_t(size_t, hbuf_map_find(pin->map, start, &addr), len);
		run = hbuf_physical_run(pin->segment, start, run);
		if (for_cpu)
			dma_sync_single_for_cpu(dev, addr, run, pin->dir);
		else
			dma_sync_single_for_device(dev, addr, run, pin->dir);
		offset += run;
		len -= run;
	}
	return 0;
}

/**
 * hbuf_sync_for_device() - hand a range to the device, before each transfer
 * @pin: the buffer
 * @offset: where the range starts
 * @len: its length
 *
 * Context: any.
 * Return: 0, or -EMSGSIZE if the range does not lie within the buffer.
 */
int hbuf_sync_for_device(const struct hbuf_pin *pin, size_t offset, size_t len)
{
	return hbuf_sync(pin, offset, len, false);
}
EXPORT_SYMBOL_GPL(hbuf_sync_for_device);

/**
 * hbuf_sync_for_cpu() - hand a range back to the CPU, after each transfer
 * @pin: the buffer
 * @offset: where the range starts
 * @len: its length
 *
 * Context: any.
 * Return: 0, or -EMSGSIZE if the range does not lie within the buffer.
 */
int hbuf_sync_for_cpu(const struct hbuf_pin *pin, size_t offset, size_t len)
{
	return hbuf_sync(pin, offset, len, true);
}
EXPORT_SYMBOL_GPL(hbuf_sync_for_cpu);
