// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The descriptor of a channel's end: read, write and poll. */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/uio.h>
#include <linux/workqueue.h>

#include "core/transfer.h"
#include "fdinfo.h"
#include "files.h"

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

static struct hbk_end *hbuf_file_end(struct hbuf_end_file *ef)
{
	return hbk_end_find(ef->client, ef->desc.id, HBK_END_ANY);
}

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
	struct hbk_end *end;

	hbk_lock(ef->client->pool);
	end = hbuf_file_end(ef);
	if (!IS_ERR(end) && hbk_end_poll(end) == HBK_READY)
		hbk_wake_all(hbk_end_waitq(end));
	hbk_unlock(ef->client->pool);
}

static __poll_t hbuf_end_events(struct hbk_end *end)
{
	__poll_t events = end->reader ? EPOLLIN | EPOLLRDNORM : EPOLLOUT | EPOLLWRNORM;
	int outcome = hbk_end_poll(end);

	if (outcome == -EAGAIN)
		return 0;
	if (outcome == HBK_READY)
		return events;
	return events | (outcome ? EPOLLERR : EPOLLHUP);
}

static __poll_t hbuf_end_poll(struct file *file, poll_table *table)
{
	struct hbuf_end_file *ef = file->private_data;
	__poll_t events = EPOLLERR | EPOLLHUP;
	struct hbk_end *end;

	poll_wait(file, &ef->pollers, table);
	hbk_lock(ef->client->pool);
	end = hbuf_file_end(ef);
	if (!IS_ERR(end)) {
		events = hbuf_end_events(end);
		hbk_watch_add(hbk_end_waitq(end), &ef->desc.watch, !events);
	}
	hbk_unlock(ef->client->pool);
	return events;
}

static ssize_t hbuf_end_read(struct kiocb *iocb, struct iov_iter *to)
{
	struct hbuf_end_file *ef = iocb->ki_filp->private_data;
	ssize_t ret;

	if (iov_iter_count(to) < sizeof(struct hbuf_message))
		return -EINVAL;
	hbk_lock(ef->client->pool);
	ret = hbk_receive(ef->client, ef->desc.id, to, hbuf_iocb_deadline(iocb));
	hbk_unlock(ef->client->pool);
	return ret < 0 ? ret : ret * sizeof(struct hbuf_message);
}

static int hbuf_end_write_one(struct hbuf_end_file *ef, struct iov_iter *from, u64 deadline)
{
	struct hbuf_message message;
	int ret;

	if (!copy_from_iter_full(&message, sizeof(message), from))
		return -EFAULT;
	/* write() has no way to say which handle the sender would keep. */
	if (message.flags && !message.handle)
		return -EINVAL;

	hbk_lock(ef->client->pool);
	ret = hbk_send(ef->client, ef->desc.id, &message, deadline);
	hbk_unlock(ef->client->pool);
	return ret;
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

	hbk_lock(ef->client->pool);
	if (ef->desc.id)
		hbk_end_close(ef->client, ef->desc.id, false);
	hbk_unlock(ef->client->pool);

	cancel_delayed_work_sync(&ef->pass_on);
	hbk_client_put(ef->client);
	kfree(ef);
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
	struct hbuf_end_file *ef = kzalloc(sizeof(*ef), HBK_GFP);
	struct file *file;

	if (!ef)
		return ERR_PTR(-ENOMEM);
	file = anon_inode_getfile("[hbuf-end]", &hbuf_end_fops, ef, O_RDWR);
	if (IS_ERR(file)) {
		kfree(ef);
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

static int hbuf_end_link(struct hbuf_end_file *ef, u32 id)
{
	struct hbk_end *end;
	int ret = 0;

	hbk_lock(ef->client->pool);
	end = hbk_end_find(ef->client, id, HBK_END_ANY);
	if (IS_ERR(end)) {
		ret = PTR_ERR(end);
	} else if (end->desc) {
		ret = -EEXIST;
	} else {
		end->desc = &ef->desc;
		ef->desc.id = id;
	}
	hbk_unlock(ef->client->pool);
	return ret;
}

int hbuf_end_fd(struct hbk_client *client, u64 id)
{
	int fd = get_unused_fd_flags(O_CLOEXEC), ret;
	struct file *file;

	if (fd < 0)
		return fd;
	file = hbuf_end_file_create(client);
	if (IS_ERR(file)) {
		ret = PTR_ERR(file);
		goto put_fd;
	}
	ret = hbuf_end_link(file->private_data, min_t(u64, id, U32_MAX));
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
