/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * hbuf for other modules: DMA to and from pool buffers, and providers of pool
 * memory. Documentation/guides/drivers.rst walks through both.
 */
#ifndef _LINUX_HBUF_H
#define _LINUX_HBUF_H

#include <linux/dma-direction.h>
#include <linux/types.h>
#include <uapi/linux/hbuf.h>

struct device;
struct file;
struct module;
struct page;
struct vm_area_struct;

/* One device's mappings of pool memory. */
struct hbuf_dma;

/* A device's pin on one buffer, whose memory is not reused while it lasts. */
struct hbuf_pin;

struct hbuf_dma *hbuf_dma_create(struct device *dev);
void hbuf_dma_destroy(struct hbuf_dma *dma);

struct hbuf_pin *hbuf_pin(struct hbuf_dma *dma, int fd, u64 handle, enum dma_data_direction dir);
void hbuf_unpin(struct hbuf_pin *pin);
void hbuf_unpin_async(struct hbuf_pin *pin);

size_t hbuf_pin_len(const struct hbuf_pin *pin);
size_t hbuf_pin_dma(const struct hbuf_pin *pin, size_t offset, dma_addr_t *addr);
int hbuf_sync_for_device(const struct hbuf_pin *pin, size_t offset, size_t len);
int hbuf_sync_for_cpu(const struct hbuf_pin *pin, size_t offset, size_t len);

/**
 * struct hbuf_provider - a source of pool memory
 * @name: what pools ask for it by; shorter than HBUF_MAX_PROVIDER_NAME
 * @owner: each of its pools keeps this module loaded
 * @caps: which of HBUF_PROVIDER_CAPS its memory has. hbuf refuses whatever needs
 *	another, so the operations never see such a request.
 * @max_segment_size: a multiple of HBUF_MAX_ALIGN, or 0 for no limit of its own
 * @takes_file: its pools are created with a descriptor, and no others are
 * @create: returns the state for one pool, or an ERR_PTR(). @config is checked,
 *	and neither it nor @file is kept for the provider. Optional.
 * @destroy: frees that state, once every segment has been released. Optional.
 * @commit: gives a segment pages that stay put and hold nobody else's data, and
 *	lists them in @pages. It runs with the pool's memory cgroup active.
 * @release: takes them away again; no device has them mapped any more
 * @mmap: maps the pool from its start; the size and rights have been checked. It
 *	must replace the mapping's file, which would keep the client alive. Without
 *	VM_MAYWRITE that file must not be writable: remap_file_pages() goes by it.
 *	With no @mmap hbuf maps the pages, which must then suit vm_insert_page().
 *	hbuf uses the mapping and index of pages that have no mapping, until
 *	@release. A compound page must lie whole and in order in one segment.
 *
 * All may sleep. Apart from @mmap, calls for one pool are serialised.
 */
struct hbuf_provider {
	const char *name;
	struct module *owner;
	u64 caps;
	u32 max_segment_size;
	bool takes_file;
	void *(*create)(const struct hbuf_pool_config *config, struct file *file);
	void (*destroy)(void *state);
	int (*commit)(void *state, u64 offset, u32 size, struct page **pages);
	void (*release)(void *state, u64 offset, u32 size, struct page **pages);
	int (*mmap)(void *state, struct vm_area_struct *vma);
};

#define HBUF_PROVIDER_CAPS							\
	(HBUF_CAP_PINNED | HBUF_CAP_GROW | HBUF_CAP_FIXED_IO | HBUF_CAP_EXPORT |	\
	 HBUF_CAP_DMA | HBUF_CAP_CONTIG | HBUF_CAP_NODE | HBUF_CAP_DMA32)

int hbuf_provider_register(const struct hbuf_provider *provider);
void hbuf_provider_unregister(const struct hbuf_provider *provider);

#endif
