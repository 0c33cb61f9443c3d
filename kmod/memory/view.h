/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Maps a pool for a provider that has pages but no file. */
#ifndef HBUF_VIEW_H
#define HBUF_VIEW_H

#include "core/base/base.h"

struct file *hbuf_view_create(const struct hbuf_pool_config *config);
void hbuf_view_show(struct file *file, u64 offset, u32 size, struct page **pages);
void hbuf_view_hide(struct file *file, u64 offset, u32 size);
int hbuf_view_mmap(struct file *file, struct vm_area_struct *vma);

#endif
