// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A dma-buf's release() comes with the end of its dentry, not of its file. An
 * O_PATH descriptor or a lookup in /proc can put that off until the file's memory
 * is somebody else's, so release() is too late to forget the file. A flock is
 * removed by the last fput() itself, and has a callback.
 *
 * Whoever has the file can remove the lock sooner, which only clears the pointer.
 */
#include "compat.h"
#include "dma/weak_file.h"

static void hbuf_weak_file_clear(struct file_lock *flock)
{
	struct hbuf_weak_file *weak = HBUF_FLOCK(flock, owner);

	spin_lock(&weak->lock);
	weak->file = NULL;
	spin_unlock(&weak->lock);
}

static const struct file_lock_operations hbuf_weak_file_ops = {
	.fl_release_private = hbuf_weak_file_clear,
};

/* @file is new, and the only one of its inode. */
int hbuf_weak_file_init(struct hbuf_weak_file *weak, struct file *file)
{
	struct file_lock flock;
	int ret;

	spin_lock_init(&weak->lock);
	weak->file = NULL;
	if (!IS_ENABLED(CONFIG_FILE_LOCKING))
		return 0;

	locks_init_lock(&flock);
	HBUF_FLOCK(&flock, file) = file;
	HBUF_FLOCK(&flock, owner) = weak;
	HBUF_FLOCK(&flock, flags) = FL_FLOCK;
	HBUF_FLOCK(&flock, type) = F_RDLCK;
	flock.fl_end = OFFSET_MAX;
	flock.fl_ops = &hbuf_weak_file_ops;
	ret = locks_lock_file_wait(file, &flock);
	if (!ret)
		weak->file = file;
	return ret;
}

/* Returns a reference, or NULL if the file has been closed. */
struct file *hbuf_weak_file_get(struct hbuf_weak_file *weak)
{
	struct file *file;

	spin_lock(&weak->lock);
	file = get_file_active(&weak->file);
	spin_unlock(&weak->lock);
	return file;
}
