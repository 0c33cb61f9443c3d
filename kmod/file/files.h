/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The descriptors that a client gives out. */
#ifndef HBUF_FILES_H
#define HBUF_FILES_H

#include <linux/fs.h>

#include "compat.h"
#include "core/command/command.h"

int hbuf_device_register(void);
void hbuf_device_unregister(void);

struct hbk_client *hbuf_client_borrow(struct file *file);
void hbuf_client_return(struct file *file);

int hbuf_end_fd(struct hbk_client *client, u64 id);
int hbuf_hold_fd(struct hbk_client *client);

/* Copies in a struct hbuf_ioc_object that may have @flags and no others. */
static inline int hbuf_copy_object(struct hbuf_ioc_object *args, const void __user *arg, u32 flags)
{
	int ret = hbk_copy_args(args, sizeof(*args), offsetofend(typeof(*args), value), arg);

	return !ret && (args->flags & ~flags) ? -EINVAL : ret;
}

static inline u64 hbuf_iocb_deadline(const struct kiocb *iocb)
{
	bool nowait = (iocb->ki_flags & IOCB_NOWAIT) || (iocb->ki_filp->f_flags & O_NONBLOCK);

	return nowait ? 0 : HBUF_DEADLINE_NEVER;
}

/* With FMODE_NOWAIT, io_uring waits by polling rather than in a thread. */
static inline void hbuf_file_make_stream(struct file *file)
{
	stream_open(file_inode(file), file);
	file->f_mode |= FMODE_NOWAIT;
}

#endif
