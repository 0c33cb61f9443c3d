// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Other drivers' dma-bufs and sync_files. No other kind of file is accepted, since one that
 * can keep a client's descriptor would keep the pool that keeps it.
 */
#include <linux/dma-buf.h>
#include <linux/file.h>
#include <linux/sync_file.h>

#include "compat.h"
#include "core/command/command.h"
#include "dma/dma.h"

static const struct file_operations *hbuf_sync_file_fops __ro_after_init;

/* The kernel gives out the fence of a descriptor, but has no test for the file itself. */
int __init hbuf_import_init(void)
{
	struct sync_file *sync_file;
	struct dma_fence *fence;

	if (!IS_ENABLED(CONFIG_SYNC_FILE))
		return 0;
	fence = dma_fence_get_stub();
	sync_file = sync_file_create(fence);
	dma_fence_put(fence);
	if (!sync_file)
		return -ENOMEM;
	hbuf_sync_file_fops = sync_file->file->f_op;
	fput(sync_file->file);
	return 0;
}

/* On success, @import has a reference to the file. */
static int hbuf_import_get(struct hbk_import *import, int fd)
{
	struct dma_buf *dmabuf = dma_buf_get(fd);

	if (!IS_ERR(dmabuf)) {
		import->file = dmabuf->file;
		import->size = dmabuf->size;
		import->content = HBUF_CONTENT_DMABUF;
		return 0;
	}

	import->file = fget(fd);
	if (!import->file)
		return -EBADF;
	if (import->file->f_op != hbuf_sync_file_fops) {
		fput(import->file);
		return -EMEDIUMTYPE;
	}
	import->content = HBUF_CONTENT_FENCE;
	/* No one can signal a fence through its file. */
	import->readers = true;
	return 0;
}

int hbuf_import_fd(struct hbk_client *client, u64 offset, int fd, bool readers)
{
	struct hbk_import import = { .readers = readers };
	int ret = hbuf_import_get(&import, fd);

	if (ret)
		return ret;
	ret = hbk_import(client, offset, &import);
	fput(import.file);
	return ret;
}

/* Security modules have the same say as over a file that comes through a socket. */
int hbuf_imported_fd(struct hbk_client *client, u64 handle)
{
	struct file *file = hbk_imported_file(client, handle);
	int fd;

	if (IS_ERR(file))
		return PTR_ERR(file);
	fd = hbuf_receive_fd(file, O_CLOEXEC);
	fput(file);
	return fd;
}
