// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * shmem is the one backing that io_uring can register, O_DIRECT can use, futexes
 * can live in and the MMU can map in 2 MiB pieces, on every kernel.
 */
#include <linux/file.h>
#include <linux/module.h>
#include <linux/mount.h>
#include <linux/pagemap.h>
#include <linux/shmem_fs.h>

#include "compat.h"
#include "memory/shmem.h"

static struct vfsmount *hbuf_mount, *hbuf_sparse_mount;
static struct file_operations hbuf_shmem_fops __ro_after_init;

/* A mount of our own gets huge pages, or none, whatever shmem_enabled says. */
static struct vfsmount *hbuf_shmem_mount(const char *huge, const char *policy)
{
	struct file_system_type *tmpfs = get_fs_type("tmpfs");
	struct vfsmount *mount;
	char options[48];

	if (!tmpfs)
		return ERR_PTR(-ENODEV);
	snprintf(options, sizeof(options), "huge=%s,%s", huge, policy);
	mount = vfs_kern_mount(tmpfs, SB_KERNMOUNT, tmpfs->name, options);
	if (mount != ERR_PTR(-EINVAL))
		return mount;

	/* The kernel or the CPU has no huge pages. */
	strscpy(options, policy, sizeof(options));
	return vfs_kern_mount(tmpfs, SB_KERNMOUNT, tmpfs->name, options);
}

/* shmem does not export its operations, but any of its files has them. */
static int __init hbuf_shmem_copy_fops(void)
{
	struct file *file = shmem_file_setup_with_mnt(hbuf_mount, "hbuf", 0, HBUF_SHMEM_NORESERVE);

	if (IS_ERR(file))
		return PTR_ERR(file);
	hbuf_shmem_fops = *file->f_op;
	hbuf_shmem_fops.owner = THIS_MODULE;
	/* This one asserts that the file has shmem's own. */
	hbuf_shmem_fops.get_unmapped_area = NULL;
	fput(file);
	return 0;
}

int __init hbuf_shmem_init(void)
{
	int ret;

	hbuf_mount = hbuf_shmem_mount("within_size", "");
	if (IS_ERR(hbuf_mount))
		return PTR_ERR(hbuf_mount);
	ret = hbuf_shmem_copy_fops();
	if (!ret) {
		hbuf_sparse_mount = hbuf_shmem_mount("never", "");
		ret = PTR_ERR_OR_ZERO(hbuf_sparse_mount);
	}
	if (ret)
		kern_unmount(hbuf_mount);
	return ret;
}

void hbuf_shmem_exit(void)
{
	kern_unmount(hbuf_sparse_mount);
	kern_unmount(hbuf_mount);
}

/*
 * Makes a new shmem file, which no one else has, keep the module and so our fault handler.
 * A mapping cannot do that for itself: Linux never merges those that have a ->close.
 */
static void hbuf_shmem_keep_module(struct file *file)
{
	__module_get(THIS_MODULE);
	replace_fops(file, &hbuf_shmem_fops);
}

/* Opens a user's memfd anew, for hbuf_shmem_mmap_data(). Returns the file or an ERR_PTR(). */
struct file *hbuf_shmem_reopen(struct file *memfd, bool writable)
{
	int flags = (writable ? O_RDWR : O_RDONLY) | O_LARGEFILE | O_NONBLOCK;
	struct file *file = dentry_open(&memfd->f_path, flags, memfd->f_cred);

	if (!IS_ERR(file) && shmem_mapping(file->f_mapping))
		hbuf_shmem_keep_module(file);
	return file;
}

static struct file *hbuf_shmem_create_in(struct vfsmount *mount)
{
	struct file *file = shmem_file_setup_with_mnt(mount, "hbuf", 0, HBUF_SHMEM_NORESERVE);

	if (IS_ERR(file))
		return NULL;

	hbuf_shmem_keep_module(file);
	/* Held pages cannot move, so keep them out of the movable zone. */
	mapping_set_gfp_mask(file->f_mapping, GFP_HIGHUSER);
	mapping_set_unevictable(file->f_mapping);
	/*
	 * Holding a page does not stop MADV_REMOVE from taking it out of the file,
	 * after which we and userspace would see different memory. S_APPEND does.
	 * It also stops remap_file_pages() from making a read-only mapping writable.
	 */
	inode_set_flags(file_inode(file), S_APPEND, S_APPEND);
	SHMEM_I(file_inode(file))->seals = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW;
	return file;
}

/* Returns an empty file, or NULL. */
struct file *hbuf_shmem_create(void)
{
	return hbuf_shmem_create_in(hbuf_mount);
}

/*
 * Likewise, for a file that will have holes, in which a huge page would be wasted.
 * Any reader can fill the holes by touching them, so its pages stay evictable:
 * only those that we hold are then pinned.
 */
struct file *hbuf_shmem_create_sparse(void)
{
	struct file *file = hbuf_shmem_create_in(hbuf_sparse_mount);

	if (file)
		mapping_clear_unevictable(file->f_mapping);
	return file;
}

/* Likewise, bound to a NUMA node. A mount option is a module's only way to set a policy. */
struct file *hbuf_shmem_create_on(int node)
{
	struct vfsmount *mount;
	struct file *file;
	char policy[24];

	if (!IS_ENABLED(CONFIG_NUMA))
		return hbuf_shmem_create();
	snprintf(policy, sizeof(policy), "mpol=bind:%d", node);
	mount = hbuf_shmem_mount("within_size", policy);
	if (IS_ERR(mount))
		return NULL;
	file = hbuf_shmem_create_in(mount);
	/* The file keeps it from here on. */
	kern_unmount(mount);
	return file;
}

/*
 * Always give shmem an end. Without one it starts over until it finds the file
 * empty, which anyone who keeps touching a mapping can put off for ever.
 */
void hbuf_shmem_punch(struct file *file, u64 offset, u64 size)
{
	if (size)
		shmem_truncate_range(file_inode(file), offset, offset + size - 1);
}

/* Mappings that remain see zeros, and pin nothing. */
void hbuf_shmem_destroy(struct file *file)
{
	mapping_clear_unevictable(file->f_mapping);
	hbuf_shmem_punch(file, 0, i_size_read(file_inode(file)));
	fput(file);
}

/* The caller serialises. Past its size a file gives SIGBUS rather than memory. */
void hbuf_shmem_extend(struct file *file, u64 size)
{
	if (size > i_size_read(file_inode(file)))
		i_size_write(file_inode(file), size);
}

/*
 * Returns a reference to the page at @offset, or NULL; never calls the OOM killer.
 * The allocation goes without the flags in @without.
 */
struct page *hbuf_shmem_hold_page(struct file *file, u64 offset, gfp_t without)
{
	gfp_t gfp = mapping_gfp_mask(file->f_mapping) | __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	struct page *page;

	page = shmem_read_mapping_page_gfp(file->f_mapping, offset >> PAGE_SHIFT, gfp & ~without);
	return IS_ERR(page) ? NULL : page;
}

/* Undoes any mbind() that reached the file through a mapping with shmem's own vm_ops. */
void hbuf_shmem_reset_policy(struct file *file, u64 offset, u64 size)
{
#if defined(CONFIG_NUMA) && HBUF_URING_NEEDS_SHMEM_OPS
	struct shmem_sb_info *mount = file_inode(file)->i_sb->s_fs_info;
	struct vm_area_struct range;

	/* As in shmem itself, a VMA that maps nothing stands for a range of the file. */
	vma_init(&range, NULL);
	range.vm_file = file;
	range.vm_pgoff = offset >> PAGE_SHIFT;
	range.vm_end = size;
	if (!vfs_mmap(file, &range))
		range.vm_ops->set_policy(&range, mount->mpol);
#endif
}

/*
 * mlock() and a core dump visit every page, wanted or not. At a hole they get an
 * error, after which the first moves on to the next mapping and the second skips the page.
 */
static vm_fault_t hbuf_shmem_fault(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;
	const struct vm_operations_struct *shmem_ops = vma->vm_private_data;
	bool sweeping = !(vmf->flags & FAULT_FLAG_USER) &&
			((vma->vm_flags & VM_LOCKED) || (current->flags & PF_DUMPCORE));

	if (sweeping && !xa_load(&vma->vm_file->f_mapping->i_pages, vmf->pgoff))
		return VM_FAULT_SIGBUS;
	return shmem_ops->fault(vmf);
}

/* There is no ->set_policy: shmem's would apply one client's mbind() to all. */
static const struct vm_operations_struct hbuf_shmem_vm_ops = {
	.fault = hbuf_shmem_fault,
	.map_pages = filemap_map_pages,
};

/* The mapping becomes the file's own, and so keeps no client. */
static int hbuf_shmem_hand_over(struct file *file, struct vm_area_struct *vma)
{
	int ret = vfs_mmap(file, vma);

	if (!ret)
		vma_set_file(vma, file);
	return ret;
}

/* @file must have been opened here, so that the mapping keeps the module. */
int hbuf_shmem_mmap(struct file *file, struct vm_area_struct *vma)
{
	int ret = hbuf_shmem_hand_over(file, vma);

	if (ret)
		return ret;
	vma->vm_private_data = (void *)vma->vm_ops;
	vma->vm_ops = &hbuf_shmem_vm_ops;
	return 0;
}

/* Likewise for a pool's data, which io_uring may register, and which may be in hugetlbfs. */
int hbuf_shmem_mmap_data(struct file *file, struct vm_area_struct *vma)
{
	struct address_space *mapping = file->f_mapping;

	if (!shmem_mapping(mapping))
		return hbuf_shmem_hand_over(file, vma);
	if (!HBUF_URING_NEEDS_SHMEM_OPS || !(vma->vm_flags & VM_MAYWRITE))
		return hbuf_shmem_mmap(file, vma);

	/* Without our fault handler, this is what keeps MCL_FUTURE out of trimmed segments. */
	if ((vma->vm_flags & VM_LOCKED) &&
	    READ_ONCE(mapping->nrpages) < i_size_read(mapping->host) >> PAGE_SHIFT)
		vm_flags_set(vma, VM_LOCKONFAULT);
	return hbuf_shmem_hand_over(file, vma);
}
