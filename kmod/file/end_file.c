// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The descriptor of a channel's end: read, write and poll. */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/uio.h>
#include <linux/workqueue.h>

#include "core/channel/transfer.h"
#include "core/command/command.h"
#include "file/fdinfo.h"
#include "file/files.h"

/* How long a poller that was chosen to act has before the others are woken too. */
#define HBUF_PASS_ON_MS	10

/**
 * struct hbuf_end_file - an end's descriptor
 * @client: we keep its struct, but do not keep it alive
 * @desc: the link to the end; under the pool's lock
 * @pollers: those who poll this descriptor alone
 * @pass_on: see HBUF_PASS_ON_MS
 */
struct hbuf_end_file {
	struct hbk_client *client;
	struct hbk_end_desc desc;
	wait_queue_head_t pollers;
	struct delayed_work pass_on;
};

static bool hbuf_end_wake(struct hbk_watch *watch, bool chosen)
{
	struct hbuf_end_file *ef = container_of(watch, struct hbuf_end_file, desc.watch);

	if (!wq_has_sleeper(&ef->pollers))
		return false;
	wake_up_interruptible_all(&ef->pollers);
	if (chosen)
		schedule_delayed_work(&ef->pass_on, msecs_to_jiffies(HBUF_PASS_ON_MS));
	return true;
}

static void hbuf_end_pass_on(struct work_struct *work)
{
	struct hbuf_end_file *ef = container_of(work, struct hbuf_end_file, pass_on.work);

	hbk_desc_wake_others(ef->client, &ef->desc);
}

static __poll_t hbuf_end_poll(struct file *file, poll_table *table)
{
	struct hbuf_end_file *ef = file->private_data;
	__poll_t events;
	u32 direction;
	int outcome;

	poll_wait(file, &ef->pollers, table);
	outcome = hbk_desc_poll(ef->client, &ef->desc, &direction);
	if (!direction)
		return EPOLLERR | EPOLLHUP;
	if (outcome == -EAGAIN)
		return 0;

	events = direction == HBUF_END_SEND ? EPOLLOUT | EPOLLWRNORM : EPOLLIN | EPOLLRDNORM;
	if (outcome == HBK_READY)
		return events;
	return events | (outcome ? EPOLLERR : EPOLLHUP);
}

static ssize_t hbuf_end_read(struct kiocb *iocb, struct iov_iter *to)
{
	struct hbuf_end_file *ef = iocb->ki_filp->private_data;
	ssize_t ret;

	if (iov_iter_count(to) < sizeof(struct hbuf_message))
		return -EINVAL;
	ret = hbk_desc_read(ef->client, &ef->desc, to, hbuf_iocb_deadline(iocb));
	return ret < 0 ? ret : ret * sizeof(struct hbuf_message);
}

static int hbuf_end_write_one(struct hbuf_end_file *ef, struct iov_iter *from, u64 deadline)
{
	struct hbuf_message message;

	if (!copy_from_iter_full(&message, sizeof(message), from))
		return -EFAULT;
	/* write() has no way to say which handle the sender would keep. */
	if (message.flags && !message.handle)
		return -EINVAL;
	return hbk_desc_write(ef->client, &ef->desc, &message, deadline);
}

static ssize_t hbuf_end_write(struct kiocb *iocb, struct iov_iter *from)
{
	size_t size = sizeof(struct hbuf_message), done = 0;
	int ret = 0;

	if (iov_iter_count(from) % size)
		return -EINVAL;
	while (iov_iter_count(from) && done < HBUF_MAX_BATCH) {
		ret = hbuf_end_write_one(iocb->ki_filp->private_data, from,
					 hbuf_iocb_deadline(iocb));
		if (ret)
			break;
		done++;
		if (fatal_signal_pending(current))
			break;
		cond_resched();
	}
	return done ? done * size : ret;
}

static int hbuf_end_release(struct inode *inode, struct file *file)
{
	struct hbuf_end_file *ef = file->private_data;
	struct hbk_client *client = ef->client;

	hbk_desc_close(client, &ef->desc);
	cancel_delayed_work_sync(&ef->pass_on);
	hbk_record_free_plus(&client->pool->budget, ef, sizeof(*ef), HBK_FILE_COST);
	hbk_client_put(client);
	return 0;
}

static void hbuf_end_show_fdinfo(struct seq_file *m, struct file *file)
{
	struct hbuf_end_file *ef = file->private_data;

	hbuf_show_end(m, ef->client, &ef->desc);
}

static const struct file_operations hbuf_end_fops = {
	.owner = THIS_MODULE,
	.read_iter = hbuf_end_read,
	.write_iter = hbuf_end_write,
	.poll = hbuf_end_poll,
	.release = hbuf_end_release,
	.show_fdinfo = hbuf_end_show_fdinfo,
};

static struct file *hbuf_end_file_create(struct hbk_client *client)
{
	struct hbk_budget *budget = &client->pool->budget;
	int ret = hbk_check_budget(client->pool, client->writable);
	struct hbuf_end_file *ef;
	struct file *file;

	if (ret)
		return ERR_PTR(ret);
	ef = hbk_record_zalloc_plus(budget, sizeof(*ef), HBK_FILE_COST);
	if (IS_ERR(ef))
		return ERR_CAST(ef);
	file = anon_inode_getfile("[hbuf-end]", &hbuf_end_fops, ef, O_RDWR);
	if (IS_ERR(file)) {
		hbk_record_free_plus(budget, ef, sizeof(*ef), HBK_FILE_COST);
		return file;
	}

	kref_get(&client->kref);
	ef->client = client;
	INIT_LIST_HEAD(&ef->desc.watch.link);
	ef->desc.watch.wake = hbuf_end_wake;
	init_waitqueue_head(&ef->pollers);
	INIT_DELAYED_WORK(&ef->pass_on, hbuf_end_pass_on);
	hbuf_file_make_stream(file);
	return file;
}

int hbuf_end_fd(struct hbk_client *client, u64 id)
{
	int fd = get_unused_fd_flags(O_CLOEXEC), ret;
	struct hbuf_end_file *ef;
	struct file *file;

	if (fd < 0)
		return fd;
	file = hbuf_end_file_create(client);
	if (IS_ERR(file)) {
		ret = PTR_ERR(file);
		goto put_fd;
	}
	ef = file->private_data;
	ret = hbk_desc_attach(client, &ef->desc, min_t(u64, id, U32_MAX));
	if (ret)
		goto put_file;
	fd_install(fd, file);
	return fd;

put_file:
	fput(file);
put_fd:
	put_unused_fd(fd);
	return ret;
}
