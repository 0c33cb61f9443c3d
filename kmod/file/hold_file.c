// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A hold's descriptor. A ring that has it as a registered file lets go of it
 * only after its last request has completed, which is what the hold waits for.
 */
#include <linux/anon_inodes.h>
#include <linux/module.h>

#include "core/command/command.h"
#include "file/fdinfo.h"
#include "file/files.h"

static long hbuf_hold_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct hbuf_ioc_object args;

	if (cmd != HBUF_IOC_HOLD_SEGMENT)
		return -ENOTTY;
	return hbuf_copy_object(&args, (void __user *)arg, 0) ?:
	       hbk_hold_segment(file->private_data, args.value);
}

static int hbuf_hold_release(struct inode *inode, struct file *file)
{
	hbk_hold_destroy(file->private_data);
	return 0;
}

static void hbuf_hold_show_fdinfo(struct seq_file *m, struct file *file)
{
	hbuf_show_hold(m, file->private_data);
}

static const struct file_operations hbuf_hold_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = hbuf_hold_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.release = hbuf_hold_release,
	.show_fdinfo = hbuf_hold_show_fdinfo,
};

int hbuf_hold_fd(struct hbk_client *client)
{
	struct hbk_hold *hold = hbk_hold_create(client);
	int fd;

	if (IS_ERR(hold))
		return PTR_ERR(hold);
	fd = anon_inode_getfd("[hbuf-hold]", &hbuf_hold_fops, hold, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		hbk_hold_destroy(hold);
	return fd;
}
