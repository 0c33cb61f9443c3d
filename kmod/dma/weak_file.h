/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A pointer to a file that does not keep it open. */
#ifndef HBUF_WEAK_FILE_H
#define HBUF_WEAK_FILE_H

#include <linux/fs.h>

/**
 * struct hbuf_weak_file - must last as long as the file's dentry
 * @lock: keeps @file from being freed
 * @file: NULL from some point in its last fput()
 */
struct hbuf_weak_file {
	spinlock_t lock;	/* see above */
	struct file *file;
};

int hbuf_weak_file_init(struct hbuf_weak_file *weak, struct file *file);
struct file *hbuf_weak_file_get(struct hbuf_weak_file *weak);

#endif
