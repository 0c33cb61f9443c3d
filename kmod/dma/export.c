// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* One buffer as a dma-buf. */
#include <linux/dma-buf.h>
#include <linux/highmem.h>
#include <linux/iosys-map.h>
#include <linux/module.h>
#include <linux/vmalloc.h>

#include "compat.h"
#include "core/command/pin.h"
#include "dma/dma.h"
#include "dma/resv.h"
#include "dma/sgmap.h"
#include "dma/weak_file.h"
#include "memory/memory.h"

/**
 * struct hbuf_export - a dma-buf's private data
 * @pin: keeps @pages, and the array that lists them
 * @resv: has this as a user
 * @file: the dma-buf's, for the next export of this kind
 * @pages: the buffer's, and no others
 * @kind: gives the rights; neither the dma-buf core nor importers check the file's mode
 * @lock: guards @mappings and @vaddr; nests inside the reservation lock
 * @mappings: those that devices have now
 * @vaddr: the kernel's mapping, or NULL
 */
struct hbuf_export {
	struct hbk_pin pin;
	struct hbuf_resv *resv;
	struct hbuf_weak_file file;
	struct page **pages;
	enum hbuf_export_kind kind;
	struct mutex lock;	/* see above */
	struct list_head mappings;
	void *vaddr;
};

struct hbuf_export_mapping {
	struct list_head link;
	struct hbuf_sg sg;
};

/* What the kernel allocates for a dma-buf, and for the weak pointer to its file. */
#define HBUF_DMA_BUF_COST							\
	(sizeof(struct dma_buf) + HBK_FILE_COST + sizeof(struct file_lock) +	\
	 sizeof(struct file_lock_context))

static struct sg_table *hbuf_export_map(struct dma_buf_attachment *attachment,
					enum dma_data_direction dir)
{
	struct hbuf_export *export = attachment->dmabuf->priv;
	struct hbk_budget *budget = &export->pin.pool->budget;
	struct hbuf_export_mapping *mapping;
	int ret;

	if (!valid_dma_direction(dir))
		return ERR_PTR(-EINVAL);
	if (export->kind != HBUF_EXPORT_WRITABLE && dir != DMA_TO_DEVICE)
		return ERR_PTR(-EROFS);
	mapping = hbk_record_zalloc(budget, sizeof(*mapping));
	if (IS_ERR(mapping))
		return ERR_CAST(mapping);
	mapping->sg = (struct hbuf_sg){ .dev = attachment->dev, .dir = dir, .budget = budget };
	ret = hbuf_sg_map(&mapping->sg, export->pages, export->pin.size);
	if (ret) {
		hbk_record_free(budget, mapping, sizeof(*mapping));
		return ERR_PTR(ret);
	}

	mutex_lock(&export->lock);
	list_add(&mapping->link, &export->mappings);
	mutex_unlock(&export->lock);
	return &mapping->sg.table;
}

static void hbuf_export_unmap(struct dma_buf_attachment *attachment, struct sg_table *sgt,
			      enum dma_data_direction dir)
{
	struct hbuf_export_mapping *mapping = container_of(sgt, typeof(*mapping), sg.table);
	struct hbuf_export *export = attachment->dmabuf->priv;

	mutex_lock(&export->lock);
	list_del(&mapping->link);
	mutex_unlock(&export->lock);
	hbuf_sg_unmap(&mapping->sg);
	hbk_record_free(mapping->sg.budget, mapping, sizeof(*mapping));
}

/* The DMA API wants each mapping synced in its own direction, whatever the CPU's is. */
static int hbuf_export_begin_cpu(struct dma_buf *dmabuf, enum dma_data_direction dir)
{
	struct hbuf_export *export = dmabuf->priv;
	struct hbuf_export_mapping *mapping;

	mutex_lock(&export->lock);
	list_for_each_entry(mapping, &export->mappings, link)
		dma_sync_sgtable_for_cpu(mapping->sg.dev, &mapping->sg.table, mapping->sg.dir);
	if (export->vaddr)
		invalidate_kernel_vmap_range(export->vaddr, export->pin.size);
	mutex_unlock(&export->lock);
	return 0;
}

static int hbuf_export_end_cpu(struct dma_buf *dmabuf, enum dma_data_direction dir)
{
	struct hbuf_export *export = dmabuf->priv;
	struct hbuf_export_mapping *mapping;

	mutex_lock(&export->lock);
	if (export->vaddr)
		flush_kernel_vmap_range(export->vaddr, export->pin.size);
	list_for_each_entry(mapping, &export->mappings, link)
		dma_sync_sgtable_for_device(mapping->sg.dev, &mapping->sg.table, mapping->sg.dir);
	mutex_unlock(&export->lock);
	return 0;
}

static vm_fault_t hbuf_export_fault(struct vm_fault *vmf)
{
	struct hbuf_export *export = vmf->vma->vm_private_data;

	if (vmf->pgoff >= export->pin.size >> PAGE_SHIFT)
		return VM_FAULT_SIGBUS;
	return vmf_insert_pfn(vmf->vma, vmf->address, page_to_pfn(export->pages[vmf->pgoff]));
}

static const struct vm_operations_struct hbuf_export_vm_ops = {
	.fault = hbuf_export_fault,
};

/*
 * The dma-buf stays the mapping's file, so the mapping keeps the pin. It maps
 * bare frames: I/O that took references to the pages could outlast the pin, and
 * land in the buffer's next owner.
 */
static int hbuf_export_mmap(struct dma_buf *dmabuf, struct vm_area_struct *vma)
{
	struct hbuf_export *export = dmabuf->priv;

	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	if (export->kind != HBUF_EXPORT_WRITABLE && hbuf_forbid_writes(vma))
		return -EROFS;
	vm_flags_set(vma, VM_PFNMAP | VM_DONTEXPAND | VM_DONTDUMP);
	vma->vm_ops = &hbuf_export_vm_ops;
	vma->vm_private_data = export;
	return 0;
}

static void hbuf_export_set_vaddr(struct hbuf_export *export, void *vaddr)
{
	mutex_lock(&export->lock);
	export->vaddr = vaddr;
	mutex_unlock(&export->lock);
}

/* The dma-buf core counts users, and asks for one mapping at a time. */
static int hbuf_export_vmap(struct dma_buf *dmabuf, struct iosys_map *map)
{
	struct hbuf_export *export = dmabuf->priv;
	void *vaddr = vmap(export->pages, export->pin.size >> PAGE_SHIFT, VM_MAP, PAGE_KERNEL);

	if (!vaddr)
		return -ENOMEM;
	hbuf_export_set_vaddr(export, vaddr);
	iosys_map_set_vaddr(map, vaddr);
	return 0;
}

static void hbuf_export_vunmap(struct dma_buf *dmabuf, struct iosys_map *map)
{
	hbuf_export_set_vaddr(dmabuf->priv, NULL);
	vunmap(map->vaddr);
}

static void hbuf_export_free(struct hbuf_export *export)
{
	struct hbk_budget *budget = &export->pin.pool->budget;

	mutex_destroy(&export->lock);
	hbk_record_free_plus(budget, export, sizeof(*export), HBUF_DMA_BUF_COST);
}

static void hbuf_export_release(struct dma_buf *dmabuf)
{
	struct hbuf_export *export = dmabuf->priv;
	struct hbuf_resv *resv = export->resv;
	struct hbk_pin pin = export->pin;

	mutex_lock(&resv->exports_lock);
	if (resv->exports[export->kind] == export)
		resv->exports[export->kind] = NULL;
	mutex_unlock(&resv->exports_lock);
	hbuf_export_free(export);
	hbuf_resv_put(resv, &pin);
}

#define HBUF_EXPORT_OPS					\
	.map_dma_buf = hbuf_export_map,			\
	.unmap_dma_buf = hbuf_export_unmap,		\
	.begin_cpu_access = hbuf_export_begin_cpu,	\
	.end_cpu_access = hbuf_export_end_cpu,		\
	.mmap = hbuf_export_mmap,			\
	.release = hbuf_export_release

/* A vmap has no direction, so it could write; and one that fails makes the core warn. */
static const struct dma_buf_ops hbuf_export_rdonly_ops = {
	HBUF_EXPORT_OPS,
};

static const struct dma_buf_ops hbuf_export_ops = {
	HBUF_EXPORT_OPS,
	.vmap = hbuf_export_vmap,
	.vunmap = hbuf_export_vunmap,
};

/*
 * Nobody can tell who has a dma-buf open. If readers shared the writers', either
 * a writer's descriptor would use up their quota, or theirs would escape it.
 */
static enum hbuf_export_kind hbuf_export_kind(const struct hbk_client *client, bool writable)
{
	if (writable)
		return HBUF_EXPORT_WRITABLE;
	if (!client->writable && client->pool->config.reader_quota)
		return HBUF_EXPORT_ON_QUOTA;
	return HBUF_EXPORT_READ_ONLY;
}

/* Returns a reference, or NULL. A dma-buf cannot grow with a buffer that is extended. */
static struct dma_buf *hbuf_export_find(struct hbuf_resv *resv, enum hbuf_export_kind kind,
					u32 size)
{
	struct hbuf_export *export = resv->exports[kind];
	struct file *file;

	if (!export || export->pin.size < size)
		return NULL;
	file = hbuf_weak_file_get(&export->file);
	return file ? file->private_data : NULL;
}

/* On success, the dma-buf owns @pin and the caller's use of @resv. */
static struct dma_buf *hbuf_export_create(struct hbuf_resv *resv, enum hbuf_export_kind kind,
					  const struct hbk_pin *pin)
{
	struct hbuf_segment *segment = hbuf_memory_segment(pin->pool->memory, pin->offset);
	bool writable = kind == HBUF_EXPORT_WRITABLE;
	DEFINE_DMA_BUF_EXPORT_INFO(info);
	struct hbuf_export *export;
	struct dma_buf *dmabuf;

	export = hbk_record_zalloc_plus(&pin->pool->budget, sizeof(*export), HBUF_DMA_BUF_COST);
	if (IS_ERR(export))
		return ERR_CAST(export);
	export->pin = *pin;
	export->resv = resv;
	export->pages = segment->pages + ((pin->offset - segment->offset) >> PAGE_SHIFT);
	export->kind = kind;
	mutex_init(&export->lock);
	INIT_LIST_HEAD(&export->mappings);

	info.ops = writable ? &hbuf_export_ops : &hbuf_export_rdonly_ops;
	info.flags = writable ? O_RDWR : O_RDONLY;
	info.size = pin->size;
	info.resv = &resv->base;
	info.priv = export;
	dmabuf = dma_buf_export(&info);
	if (IS_ERR(dmabuf))
		hbuf_export_free(export);
	return dmabuf;
}

/* Lets later exports find a new dma-buf. If that fails, drops it. */
static struct dma_buf *hbuf_export_remember(struct dma_buf *dmabuf)
{
	struct hbuf_export *export = dmabuf->priv;
	int ret = hbuf_weak_file_init(&export->file, dmabuf->file);

	if (ret) {
		/* fput() leaves the release, which takes exports_lock, for later. */
		dma_buf_put(dmabuf);
		return ERR_PTR(ret);
	}
	export->resv->exports[export->kind] = export;
	return dmabuf;
}

/* Returns a reference to the buffer's dma-buf of @kind. Uses up @pin, whatever happens. */
static struct dma_buf *hbuf_export_get(struct hbk_client *client, enum hbuf_export_kind kind,
				       struct hbk_pin *pin)
{
	struct hbuf_resv *resv = hbuf_resv_get(pin);
	struct dma_buf *dmabuf;
	bool created = false;
	int ret;

	if (IS_ERR(resv)) {
		hbk_unpin(pin);
		return ERR_CAST(resv);
	}

	mutex_lock(&resv->exports_lock);
	dmabuf = hbuf_export_find(resv, kind, pin->size);
	if (!dmabuf) {
		ret = hbk_pin_count(pin, client);
		dmabuf = ret ? ERR_PTR(ret) : hbuf_export_create(resv, kind, pin);
		created = !IS_ERR(dmabuf);
	}
	if (created)
		dmabuf = hbuf_export_remember(dmabuf);
	mutex_unlock(&resv->exports_lock);

	if (!created)
		hbuf_resv_put(resv, pin);
	return dmabuf;
}

int hbuf_export_fd(struct hbk_client *client, u64 handle, bool writable)
{
	struct dma_buf *dmabuf;
	struct hbk_pin pin;
	int ret;

	ret = hbk_pin_uncounted(&pin, client, handle, writable);
	if (ret)
		return ret == -EMEDIUMTYPE ? hbuf_imported_fd(client, handle) : ret;
	if (!(client->pool->caps & HBUF_CAP_EXPORT))
		ret = -EOPNOTSUPP;
	else if (!PAGE_ALIGNED(pin.offset | pin.size))
		ret = -EDOM;
	if (ret) {
		hbk_unpin(&pin);
		return ret;
	}

	dmabuf = hbuf_export_get(client, hbuf_export_kind(client, writable), &pin);
	if (IS_ERR(dmabuf))
		return PTR_ERR(dmabuf);
	ret = dma_buf_fd(dmabuf, O_CLOEXEC);
	if (ret < 0)
		dma_buf_put(dmabuf);
	return ret;
}

HBUF_IMPORT_NS("DMA_BUF");
