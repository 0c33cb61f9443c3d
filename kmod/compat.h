/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Every difference between the kernels that hbuf builds for. Stable and vendors'
 * kernels take changes from later releases, so Kbuild sets each HBUF_HAVE_* by
 * looking in the headers, not at the version.
 */
#ifndef HBUF_COMPAT_H
#define HBUF_COMPAT_H

#include <linux/mm.h>
#include <linux/version.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)
#error "hbuf needs Linux 6.1 or later"
#endif

/* Slots are stored as single words, and held pages are used where they lie. */
#ifndef CONFIG_64BIT
#error "hbuf needs a 64-bit kernel"
#endif

#ifdef HBUF_HAVE_URING_CMD_H
#include <linux/io_uring/cmd.h>
#else
#include <linux/io_uring.h>
#endif

#ifndef HBUF_HAVE_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}

static inline void vm_flags_clear(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags &= ~flags;
}
#endif

#ifndef HBUF_HAVE_GET_FILE_ACTIVE
static inline struct file *get_file_active(struct file **file)
{
	return *file && get_file_rcu(*file) ? *file : NULL;
}
#endif

#ifdef HBUF_HAVE_FILELOCK_H
#include <linux/filelock.h>
#endif

/* The file, owner, flags or type of a struct file_lock. */
#ifdef HBUF_HAVE_FILE_LOCK_CORE
#define HBUF_FLOCK(lock, member)	((lock)->c.flc_##member)
#else
#define HBUF_FLOCK(lock, member)	((lock)->fl_##member)
#endif

#ifdef HBUF_HAVE_RECEIVE_FD_USER
#define hbuf_receive_fd(file, flags)	receive_fd(file, NULL, flags)
#else
#define hbuf_receive_fd(file, flags)	receive_fd(file, flags)
#endif

#ifndef HBUF_HAVE_VFS_MMAP
#define vfs_mmap call_mmap
#endif

#ifdef HBUF_HAVE_SHMEM_VMA_FLAGS
#define HBUF_SHMEM_NORESERVE	mk_vma_flags(VMA_NORESERVE_BIT)
#else
#define HBUF_SHMEM_NORESERVE	VM_NORESERVE
#endif

/*
 * While pin_user_pages() reported VMAs, io_uring looked at them, and registered a file's
 * pages only if the mapping had shmem's own vm_ops.
 */
#ifdef HBUF_HAVE_PIN_VMAS
#define HBUF_URING_NEEDS_SHMEM_OPS	1
#else
#define HBUF_URING_NEEDS_SHMEM_OPS	0
#endif

/* Tests the address alone. The attribute leaves out a test of encryption that is not exported. */
#ifdef HBUF_HAVE_DMA_CAPABLE_ATTRS
#define hbuf_dma_capable(dev, addr, len) dma_capable(dev, addr, len, true, DMA_ATTR_CC_SHARED)
#else
#define hbuf_dma_capable(dev, addr, len) dma_capable(dev, addr, len, true)
#endif

#ifdef CONFIG_MEMCG
#define hbuf_over_memory_high()	(current->memcg_nr_pages_over_high)
#else
#define hbuf_over_memory_high()	false
#endif

/* MODULE_IMPORT_NS() takes a bare word or a string, by release, and comes to this. */
#define HBUF_IMPORT_NS(name)	MODULE_INFO(import_ns, name)

static inline const void *hbuf_uring_payload(struct io_uring_cmd *cmd)
{
#ifdef HBUF_HAVE_URING_CMD_SQE
	return cmd->sqe->cmd;
#else
	return cmd->cmd;
#endif
}

static inline void hbuf_uring_done(struct io_uring_cmd *cmd, int result, unsigned int issue_flags)
{
#if !defined(HBUF_HAVE_URING_DONE_RES2)
	io_uring_cmd_done(cmd, result, issue_flags);
#elif defined(HBUF_HAVE_URING_DONE_FLAGS)
	io_uring_cmd_done(cmd, result, 0, issue_flags);
#else
	io_uring_cmd_done(cmd, result, 0);
#endif
}

#endif
