// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A view is a file that no descriptor names. The pool and each mapping have a
 * reference to it, so a mapping keeps the module but no client and no memory.
 */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/pagemap.h>

#include "compat.h"
#include "memory/view.h"

struct hbuf_view_segment {
	struct page **pages;
	u32 nr_pages;
};

/**
 * struct hbuf_view - what a pool's mappings fault on
 * @inode: lists them, and names the pool to futexes; anonymous files all share another
 * @lock: guards @segments; nests inside mmap_lock
 * @segment_pages: the step from one segment to the next
 * @nr_segments: the length of @segments
 * @segments: empty where the pool has no memory. The pages are the pool's.
 */
struct hbuf_view {
	struct inode *inode;
	struct rw_semaphore lock;
	u32 segment_pages;
	u32 nr_segments;
	struct hbuf_view_segment segments[];
};

static vm_fault_t hbuf_view_fault(struct vm_fault *vmf)
{
	struct hbuf_view *view = vmf->vma->vm_file->private_data;
	pgoff_t nr = vmf->pgoff / view->segment_pages, index = vmf->pgoff % view->segment_pages;
	vm_fault_t ret = VM_FAULT_SIGBUS;

	/* The page goes in under the lock, so that hbuf_view_hide() cannot miss it. */
	down_read(&view->lock);
	if (nr < view->nr_segments && index < view->segments[nr].nr_pages)
		ret = vmf_insert_page(vmf->vma, vmf->address, view->segments[nr].pages[index]);
	up_read(&view->lock);
	return ret;
}

static const struct vm_operations_struct hbuf_view_vm_ops = {
	.fault = hbuf_view_fault,
};

static const struct address_space_operations hbuf_view_aops = {
	.dirty_folio = noop_dirty_folio,
};

static int hbuf_view_release(struct inode *inode, struct file *file)
{
	struct hbuf_view *view = file->private_data;

	iput(view->inode);
	kvfree(view);
	return 0;
}

static const struct file_operations hbuf_view_fops = {
	.owner = THIS_MODULE,
	.release = hbuf_view_release,
};

/* Returns a file for the caller to put, or an ERR_PTR(). */
struct file *hbuf_view_create(const struct hbuf_pool_config *config)
{
	u32 nr_segments = DIV_ROUND_UP(config->max_size, config->segment_size);
	struct hbuf_view *view = kvzalloc(struct_size(view, segments, nr_segments), HBK_GFP);
	struct inode *inode;
	struct file *file;

	if (!view)
		return ERR_PTR(-ENOMEM);
	file = anon_inode_getfile("[hbuf-memory]", &hbuf_view_fops, view, O_RDWR);
	if (IS_ERR(file)) {
		kvfree(view);
		return file;
	}
	inode = alloc_anon_inode(file_inode(file)->i_sb);
	if (IS_ERR(inode)) {
		fput(file);
		return ERR_CAST(inode);
	}

	view->inode = inode;
	init_rwsem(&view->lock);
	view->segment_pages = config->segment_size >> PAGE_SHIFT;
	view->nr_segments = nr_segments;
	inode->i_mapping->a_ops = &hbuf_view_aops;
	file->f_mapping = inode->i_mapping;
	return file;
}

/*
 * A shared futex is known by its page's mapping and index, so a page that has no
 * mapping gets the view's, as in device DAX. It is in no page cache and on no LRU.
 */
static void hbuf_view_claim(struct address_space *mapping, struct page *page, pgoff_t index)
{
	struct folio *folio = page_folio(page);

	if (folio->mapping)
		return;
	folio->index = index - folio_page_idx(folio, page);
	WRITE_ONCE(folio->mapping, mapping);
}

/* I/O may still have the page, and takes its lock to mark it dirty through the mapping. */
static void hbuf_view_disclaim(struct address_space *mapping, struct page *page)
{
	struct folio *folio = page_folio(page);

	if (folio->mapping != mapping)
		return;
	folio_lock(folio);
	WRITE_ONCE(folio->mapping, NULL);
	folio_unlock(folio);
}

/* Returns what the segment had before. */
static struct page **hbuf_view_set(struct hbuf_view *view, u64 offset, u32 size,
				   struct page **pages)
{
	u32 nr = (offset >> PAGE_SHIFT) / view->segment_pages;

	down_write(&view->lock);
	swap(view->segments[nr].pages, pages);
	view->segments[nr].nr_pages = size >> PAGE_SHIFT;
	up_write(&view->lock);
	return pages;
}

/* @pages stays the caller's, who keeps it until hbuf_view_hide(). */
void hbuf_view_show(struct file *file, u64 offset, u32 size, struct page **pages)
{
	for (u32 i = 0; i < size >> PAGE_SHIFT; i++) {
		hbuf_view_claim(file->f_mapping, pages[i], (offset >> PAGE_SHIFT) + i);
		cond_resched();
	}
	hbuf_view_set(file->private_data, offset, size, pages);
}

void hbuf_view_hide(struct file *file, u64 offset, u32 size)
{
	struct page **pages = hbuf_view_set(file->private_data, offset, 0, NULL);

	unmap_mapping_range(file->f_mapping, offset, size, 1);
	for (u32 i = 0; i < size >> PAGE_SHIFT; i++) {
		hbuf_view_disclaim(file->f_mapping, pages[i]);
		cond_resched();
	}
}

int hbuf_view_mmap(struct file *file, struct vm_area_struct *vma)
{
	vm_flags_set(vma, VM_MIXEDMAP);
	vma->vm_ops = &hbuf_view_vm_ops;
	vma_set_file(vma, file);
	return 0;
}
