// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The provider that takes the user's own memfd, of ordinary or of huge pages. */
#include <linux/file.h>
#include <linux/hugetlb.h>
#include <linux/magic.h>
#include <linux/mman.h>
#include <linux/sched/signal.h>
#include <linux/shmem_fs.h>

#include "memory/provider.h"
#include "memory/shmem.h"

#define HBUF_WRITE_SEALS	(F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)

/* None for a file that is no memfd. Seals are only ever added. */
static unsigned int hbuf_memfd_seals(struct file *file)
{
	struct inode *inode = file_inode(file);

	if (!S_ISREG(inode->i_mode))
		return 0;
#ifdef CONFIG_HUGETLBFS
	if (inode->i_sb->s_magic == HUGETLBFS_MAGIC)
		return READ_ONCE(HUGETLBFS_I(inode)->seals);
#endif
	return shmem_mapping(inode->i_mapping) ? READ_ONCE(SHMEM_I(inode)->seals) : 0;
}

static unsigned long hbuf_memfd_page_size(struct file *file)
{
	return file_inode(file)->i_sb->s_blocksize;
}

static void *hbuf_memfd_create(const struct hbuf_pool_config *config, struct file *file)
{
	if ((hbuf_memfd_seals(file) & (F_SEAL_SHRINK | HBUF_WRITE_SEALS)) != F_SEAL_SHRINK)
		return ERR_PTR(-EMEDIUMTYPE);
	if (!(file->f_mode & FMODE_READ) || !(file->f_mode & FMODE_WRITE))
		return ERR_PTR(-EBADF);
	/* Segments and mappings are aligned no further. */
	if (hbuf_memfd_page_size(file) > HBUF_MAX_ALIGN)
		return ERR_PTR(-EOPNOTSUPP);
	if (!IS_ALIGNED(config->max_size, hbuf_memfd_page_size(file)))
		return ERR_PTR(-EINVAL);
	if (config->max_size > i_size_read(file_inode(file)))
		return ERR_PTR(-EFBIG);
	return get_file(file);
}

static void hbuf_memfd_destroy(void *file)
{
	fput(file);
}

static void hbuf_memfd_release(void *file, u64 offset, u32 size, struct page **pages)
{
	/* A device may have written, and the file outlives the pool. */
	unpin_user_pages_dirty_lock(pages, size >> PAGE_SHIFT, true);
}

static bool hbuf_memfd_owns(struct file *file, struct page **pages, u32 count)
{
	for (u32 i = 0; i < count; i++)
		if (READ_ONCE(page_folio(pages[i])->mapping) != file->f_mapping)
			return false;
	return true;
}

/*
 * Pinning through a mapping is the one way that serves both kinds of memfd on
 * every kernel, and it moves the pages out of movable zones. These pools do not
 * grow, so the address space borrowed is always the creator's.
 */
static int hbuf_memfd_pin(struct file *file, u64 offset, u32 size, struct page **pages)
{
	unsigned long address = vm_mmap(file, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, offset);
	int count = size >> PAGE_SHIFT, pinned;

	if (address == -ENOMEM &&
	    READ_ONCE(current->mm->total_vm) + count > rlimit(RLIMIT_AS) >> PAGE_SHIFT)
		return -EADDRNOTAVAIL;
	if (IS_ERR_VALUE(address))
		return (long)address;
	pinned = pin_user_pages_fast(address, count, FOLL_WRITE | FOLL_LONGTERM, pages);
	vm_munmap(address, size);

	/* Another thread could have put something else at that address. */
	if (pinned == count && hbuf_memfd_owns(file, pages, count))
		return 0;
	if (pinned > 0)
		unpin_user_pages(pages, pinned);
	if (fatal_signal_pending(current))
		return -EINTR;
	return pinned == count ? -EFAULT : -ENOMEM;
}

/* Under mlockall(MCL_FUTURE) each mapping must fit RLIMIT_MEMLOCK, so it may take several. */
static int hbuf_memfd_commit(void *file, u64 offset, u32 size, struct page **pages)
{
	u32 least = hbuf_memfd_page_size(file), step = size, done = 0;
	int ret = 0;

	while (done < size && !ret) {
		step = min(step, size - done);
		ret = hbuf_memfd_pin(file, offset + done, step, pages + (done >> PAGE_SHIFT));
		if (!ret) {
			done += step;
		} else if (ret == -EAGAIN && step > least) {
			step = round_up(step / 2, least);
			ret = 0;
		}
	}
	if (ret)
		unpin_user_pages(pages, done >> PAGE_SHIFT);
	return ret == -EAGAIN ? -ENOLCK : ret;
}

/* mmap() made these checks for the device's file, not for this one. */
static int hbuf_memfd_mmap(void *state, struct vm_area_struct *vma)
{
	bool writable = vma->vm_flags & VM_MAYWRITE;
	struct file *file = state;
	int ret;

	if (!IS_ALIGNED(vma->vm_start | vma->vm_end, hbuf_memfd_page_size(file)))
		return -EINVAL;
	if (writable && (hbuf_memfd_seals(file) & HBUF_WRITE_SEALS))
		return -EROFS;

	/* remap_file_pages() would give a mapping all the rights that its file has. */
	file = hbuf_shmem_reopen(file, writable);
	if (IS_ERR(file))
		return PTR_ERR(file);
	ret = hbuf_shmem_mmap_data(file, vma);
	fput(file);
	return ret;
}

const struct hbuf_provider hbuf_memfd_provider = {
	.name = "memfd",
	.caps = HBUF_CAP_PINNED | HBUF_CAP_FIXED_IO | HBUF_CAP_EXPORT | HBUF_CAP_DMA,
	.takes_file = true,
	.create = hbuf_memfd_create,
	.destroy = hbuf_memfd_destroy,
	.commit = hbuf_memfd_commit,
	.release = hbuf_memfd_release,
	.mmap = hbuf_memfd_mmap,
};
