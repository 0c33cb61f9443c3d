/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Shared memory files that userspace can map but never gets a descriptor to. */
#ifndef HBUF_SHMEM_H
#define HBUF_SHMEM_H

#include <linux/fs.h>

int hbuf_shmem_init(void);
void hbuf_shmem_exit(void);

struct file *hbuf_shmem_create(void);
struct file *hbuf_shmem_create_sparse(void);
struct file *hbuf_shmem_create_on(int node);
struct file *hbuf_shmem_reopen(struct file *memfd, bool writable);
void hbuf_shmem_destroy(struct file *file);
void hbuf_shmem_extend(struct file *file, u64 size);
struct page *hbuf_shmem_hold_page(struct file *file, u64 offset, gfp_t without);
void hbuf_shmem_punch(struct file *file, u64 offset, u64 size);
void hbuf_shmem_reset_policy(struct file *file, u64 offset, u64 size);
int hbuf_shmem_mmap(struct file *file, struct vm_area_struct *vma);
int hbuf_shmem_mmap_data(struct file *file, struct vm_area_struct *vma);

#endif
