// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* /dev/hbuf: each open is one client. */
#include <linux/anon_inodes.h>
#include <linux/completion.h>
#include <linux/file.h>
#include <linux/hbuf_lane.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/uio.h>

#include "compat.h"
#include "core/command/command.h"
#include "dma/dma.h"
#include "file/fdinfo.h"
#include "file/files.h"
#include "file/inspect.h"
#include "file/key.h"
#include "memory/memory.h"

/**
 * struct hbuf_client_file - what a client's descriptor shares with its weak ones
 * @kref: one for each of those files
 * @users: keeps the client alive: one for its own file, and one for each call
 *	that is under way on a weak one
 * @borrowers: delays its death: one for all of @users, and one for each hbuf_client_borrow()
 * @returned: completed by the last of those
 * @client: NULL until attached, and then never changed; we have a kref on it
 * @key: the name of its pool. We have a reference until the client dies.
 * @attach_lock: serialises attempts to attach
 * @watch: for the client's events; under the pool's lock
 * @pollers: those who poll for them
 */
struct hbuf_client_file {
	struct kref kref;
	refcount_t users;
	refcount_t borrowers;
	struct completion returned;
	struct hbk_client *client;
	struct hbuf_key *key;
	struct mutex attach_lock;	/* see above */
	struct hbk_watch watch;
	wait_queue_head_t pollers;
};

static const struct file_operations hbuf_fops, hbuf_weak_fops;

static struct hbk_client *hbuf_file_client(struct file *file)
{
	struct hbuf_client_file *cf = file->private_data;

	/* Pairs with hbuf_attach(). */
	return smp_load_acquire(&cf->client);
}

static struct hbk_client *hbuf_client_of(struct file *file)
{
	return hbuf_file_client(file) ?: ERR_PTR(-ENOTCONN);
}

/*
 * The client behind any file, or an ERR_PTR(). It lives until hbuf_client_return(). This is
 * for a caller with locks under which no client may be closed: the closer waits instead.
 */
struct hbk_client *hbuf_client_borrow(struct file *file)
{
	struct hbuf_client_file *cf = file->private_data;
	struct hbk_client *client;

	if (file->f_op != &hbuf_fops && file->f_op != &hbuf_weak_fops)
		return ERR_PTR(-EBADF);
	client = hbuf_client_of(file);
	if (IS_ERR(client))
		return client;
	if (!refcount_read(&cf->users) || !refcount_inc_not_zero(&cf->borrowers))
		return ERR_PTR(-EBADF);
	return client;
}

void hbuf_client_return(struct file *file)
{
	struct hbuf_client_file *cf = file->private_data;

	if (refcount_dec_and_test(&cf->borrowers))
		complete(&cf->returned);
}

static bool hbuf_client_wake(struct hbk_watch *watch, bool chosen)
{
	struct hbuf_client_file *cf = container_of(watch, struct hbuf_client_file, watch);

	wake_up_interruptible_all(&cf->pollers);
	return true;
}

static struct hbuf_client_file *hbuf_client_file_create(void)
{
	struct hbuf_client_file *cf = kzalloc(sizeof(*cf), HBK_GFP);

	if (cf) {
		kref_init(&cf->kref);
		refcount_set(&cf->users, 1);
		refcount_set(&cf->borrowers, 1);
		init_completion(&cf->returned);
		mutex_init(&cf->attach_lock);
		INIT_LIST_HEAD(&cf->watch.link);
		cf->watch.wake = hbuf_client_wake;
		init_waitqueue_head(&cf->pollers);
	}
	return cf;
}

static void hbuf_client_file_free(struct kref *kref)
{
	struct hbuf_client_file *cf = container_of(kref, struct hbuf_client_file, kref);

	if (cf->client)
		hbk_client_put(cf->client);
	mutex_destroy(&cf->attach_lock);
	kfree(cf);
}

static void hbuf_client_unuse(struct hbuf_client_file *cf)
{
	if (!refcount_dec_and_test(&cf->users))
		return;
	if (!refcount_dec_and_test(&cf->borrowers))
		wait_for_completion(&cf->returned);
	/* The name goes first: whoever sees this death may want it for a new pool. */
	hbuf_key_put(cf->key);
	kref_get(&cf->client->kref);
	hbk_client_close(cf->client);
}

static void hbuf_client_file_close(struct hbuf_client_file *cf)
{
	if (cf->client) {
		hbk_client_shut_down(cf->client);
		hbuf_client_unuse(cf);
	}
	kref_put(&cf->kref, hbuf_client_file_free);
}

static int hbuf_open(struct inode *inode, struct file *file)
{
	file->private_data = hbuf_client_file_create();
	if (!file->private_data)
		return -ENOMEM;
	hbuf_file_make_stream(file);
	return 0;
}

static int hbuf_release(struct inode *inode, struct file *file)
{
	hbuf_client_file_close(file->private_data);
	return 0;
}

/*
 * A ring's pending poll holds the file, even if its process has died and only a child
 * has the ring. Woken, it finds that its task is exiting, and lets go.
 */
static int hbuf_flush(struct file *file, fl_owner_t owner)
{
	struct hbuf_client_file *cf = file->private_data;

	if (current->flags & PF_EXITING)
		wake_up_interruptible_all(&cf->pollers);
	return 0;
}

static noinline int hbuf_attach(struct hbuf_client_file *cf, void __user *arg)
{
	struct hbuf_ioc_attach args;
	struct hbk_client *client;
	int ret;

	ret = hbk_copy_args(&args, sizeof(args), offsetofend(typeof(args), config), arg);
	if (ret)
		return ret;

	if (mutex_lock_interruptible(&cf->attach_lock))
		return -ERESTARTSYS;
	client = cf->client ? ERR_PTR(-EISCONN) : hbuf_key_attach(&args, &cf->key);
	if (!IS_ERR(client))
		/* Pairs with hbuf_file_client(). */
		smp_store_release(&cf->client, client);
	mutex_unlock(&cf->attach_lock);
	return PTR_ERR_OR_ZERO(client);
}

/* On success the new file has taken over the caller's references to @cf. */
static int hbuf_client_fd(const struct file_operations *fops, struct hbuf_client_file *cf)
{
	int fd = get_unused_fd_flags(O_CLOEXEC);
	struct file *file;

	if (fd < 0)
		return fd;
	file = anon_inode_getfile("[hbuf]", fops, cf, O_RDWR);
	if (IS_ERR(file)) {
		put_unused_fd(fd);
		return PTR_ERR(file);
	}
	hbuf_file_make_stream(file);
	fd_install(fd, file);
	return fd;
}

static int hbuf_clone(struct hbuf_client_file *parent, bool rdonly)
{
	struct hbuf_client_file *cf = hbuf_client_file_create();
	struct hbk_client *client;
	int ret;

	if (!cf)
		return -ENOMEM;
	client = hbk_client_clone(parent->client, rdonly);
	ret = PTR_ERR_OR_ZERO(client);
	if (!ret) {
		hbuf_key_get(parent->key);
		cf->key = parent->key;
		cf->client = client;
		ret = hbuf_client_fd(&hbuf_fops, cf);
	}
	if (ret < 0)
		hbuf_client_file_close(cf);
	return ret;
}

static void hbuf_weak_put(struct hbuf_client_file *cf)
{
	hbk_uncharge(&cf->client->pool->budget, HBK_FILE_COST);
	kref_put(&cf->kref, hbuf_client_file_free);
}

static int hbuf_weak_fd(struct hbuf_client_file *cf)
{
	struct hbk_pool *pool = cf->client->pool;
	int ret;

	ret = hbk_check_budget(pool, cf->client->writable) ?:
	      hbk_charge(&pool->budget, HBK_FILE_COST);
	if (ret)
		return ret;
	kref_get(&cf->kref);
	ret = hbuf_client_fd(&hbuf_weak_fops, cf);
	if (ret < 0)
		hbuf_weak_put(cf);
	return ret;
}

static noinline int hbuf_new_fd(struct hbuf_client_file *cf, unsigned int cmd, void __user *arg)
{
	struct hbuf_ioc_object args;
	int ret;

	ret = hbuf_copy_object(&args, arg, cmd == HBUF_IOC_CLONE ? HBUF_ATTACH_RDONLY : 0);
	if (ret)
		return ret;
	if (cmd == HBUF_IOC_END_FD)
		return hbuf_end_fd(cf->client, args.value);
	if (args.value)
		return -EINVAL;
	if (cmd == HBUF_IOC_WEAK_FD)
		return hbuf_weak_fd(cf);
	return cmd == HBUF_IOC_CLONE ? hbuf_clone(cf, args.flags) : hbuf_hold_fd(cf->client);
}

static noinline int hbuf_export(struct hbk_client *client, void __user *arg)
{
	struct hbuf_ioc_object args;

	return hbuf_copy_object(&args, arg, HBUF_EXPORTF_WRITE) ?:
	       hbuf_export_fd(client, args.value, args.flags & HBUF_EXPORTF_WRITE);
}

static noinline int hbuf_import(struct hbk_client *client, void __user *arg)
{
	struct hbuf_ioc_import args;
	int ret = hbk_copy_args(&args, sizeof(args), offsetofend(typeof(args), offset), arg);

	if (ret)
		return ret;
	if ((args.flags & ~HBUF_IMPORTF_READERS) || args.reserved)
		return -EINVAL;
	return hbuf_import_fd(client, args.offset, args.fd, args.flags & HBUF_IMPORTF_READERS);
}

static long hbuf_ioctl(struct file *file, unsigned int cmd, unsigned long address)
{
	struct hbk_client *client = hbuf_file_client(file);
	void __user *arg = (void __user *)address;

	if (likely(cmd == HBUF_IOC_BATCH && client))
		return hbk_ioc_batch(client, arg);
	if (cmd == HBUF_IOC_ATTACH)
		return hbuf_attach(file->private_data, arg);
	if (cmd == HBUF_IOC_INSPECT)
		return hbuf_inspect(client, arg);
	if (unlikely(!client))
		return _IOC_TYPE(cmd) == HBUF_IOC_TYPE ? -ENOTCONN : -ENOTTY;

	switch (cmd) {
	case HBUF_IOC_CLONE:
	case HBUF_IOC_END_FD:
	case HBUF_IOC_HOLD:
	case HBUF_IOC_WEAK_FD:
		return hbuf_new_fd(file->private_data, cmd, arg);
	case HBUF_IOC_EXPORT:
		return hbuf_export(client, arg);
	case HBUF_IOC_IMPORT:
		return hbuf_import(client, arg);
	default:
		return hbk_ioctl(client, cmd, arg);
	}
}

/* A command never waits: io_uring cannot cancel one that does. */
static int hbuf_uring_run(struct io_uring_cmd *cmd)
{
	const struct hbuf_ops *payload = hbuf_uring_payload(cmd);
	struct hbk_client *client = hbuf_file_client(cmd->file);
	/* The payload may still lie in the ring, where userspace can change it. */
	struct hbuf_ops batch = {
		.ops = READ_ONCE(payload->ops),
		.count = READ_ONCE(payload->count),
		.flags = READ_ONCE(payload->flags),
	};
	u32 done = 0;
	int ret;

	if (cmd->cmd_op != HBUF_IOC_BATCH)
		return -ENOTTY;
	if (cmd->flags & IORING_URING_CMD_FIXED)
		return -EINVAL;
	if (!client)
		return -ENOTCONN;

	ret = hbk_run_ops(client, &batch, &done, 0);
	if (ret == -ERESTARTSYS)
		ret = -EINTR;
	return done ?: ret;
}

/* It completes itself because Linux 6.1 takes a positive return for a failure. */
static int hbuf_uring_finish(struct io_uring_cmd *cmd, int ret, unsigned int issue_flags)
{
	if (ret < 0)
		return ret;
	hbuf_uring_done(cmd, ret, issue_flags);
	return -EIOCBQUEUED;
}

static int hbuf_uring_cmd(struct io_uring_cmd *cmd, unsigned int issue_flags)
{
	return hbuf_uring_finish(cmd, hbuf_uring_run(cmd), issue_flags);
}

static int hbuf_mmap_shared(struct hbk_region *region, bool writable, void *vma)
{
	return (writable ? 0 : hbuf_forbid_writes(vma)) ?: hbuf_region_mmap(region, vma);
}

static int hbuf_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct hbk_client *client = hbuf_client_of(file);
	u64 offset = (u64)vma->vm_pgoff << PAGE_SHIFT;
	u64 kind = offset >> HBUF_MMAP_KIND_SHIFT;

	if (IS_ERR(client))
		return PTR_ERR(client);
	if (!(vma->vm_flags & VM_MAYSHARE) || !IS_ALIGNED(offset, BIT(HBUF_MMAP_ID_SHIFT)))
		return -EINVAL;

	vma->vm_pgoff = 0;
	/* A core would be as large as the pool may grow, and hold other clients' data. */
	vm_flags_set(vma, VM_DONTDUMP);
	/* Without the lock: a provider may wait for a file that its user keeps busy. */
	if (offset == HBUF_MMAP_OFFSET(HBUF_MMAP_DATA, 0)) {
		if (!client->writable && hbuf_forbid_writes(vma))
			return -EROFS;
		return hbuf_memory_mmap(client->pool->memory, vma);
	}

	/* A child of fork() becomes another client, which has no part in these. */
	if (kind == HBUF_MMAP_CACHE || kind == HBUF_MMAP_LANE)
		vm_flags_set(vma, VM_DONTCOPY);
	return hbk_map_region(client, kind, offset >> HBUF_MMAP_ID_SHIFT & HBK_MAX_ID,
			      hbuf_mmap_shared, vma);
}

static ssize_t hbuf_read(struct kiocb *iocb, struct iov_iter *to)
{
	struct hbk_client *client = hbuf_file_client(iocb->ki_filp);
	ssize_t ret;

	if (!client)
		return -ENOTCONN;
	if (iov_iter_count(to) < sizeof(struct hbuf_notice))
		return -EINVAL;
	ret = hbk_client_read(client, to, hbuf_iocb_deadline(iocb));
	return ret < 0 ? ret : ret * sizeof(struct hbuf_notice);
}

static __poll_t hbuf_poll(struct file *file, poll_table *table)
{
	struct hbk_client *client = hbuf_file_client(file);
	struct hbuf_client_file *cf = file->private_data;
	bool due, shut_down;

	if (!client)
		return EPOLLERR;
	poll_wait(file, &cf->pollers, table);
	due = hbk_client_poll(client, &cf->watch, &shut_down);
	return (due ? EPOLLIN | EPOLLRDNORM : 0) | (shut_down ? EPOLLHUP : 0);
}

static void hbuf_show_fdinfo(struct seq_file *m, struct file *file)
{
	struct hbk_client *client = hbuf_client_borrow(file);
	struct hbuf_client_file *cf = file->private_data;

	if (IS_ERR(client))
		return;
	hbuf_show_client(m, client, hbuf_key_inode(cf->key));
	hbuf_client_return(file);
}

static const struct file_operations hbuf_fops = {
	.owner = THIS_MODULE,
	.open = hbuf_open,
	.flush = hbuf_flush,
	.release = hbuf_release,
	.unlocked_ioctl = hbuf_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.uring_cmd = hbuf_uring_cmd,
	.mmap = hbuf_mmap,
	.read_iter = hbuf_read,
	.poll = hbuf_poll,
	.show_fdinfo = hbuf_show_fdinfo,
};

/* The result of @call, during which the client of a weak file cannot die. */
#define HBUF_WHILE_ALIVE(file, call)					\
	({								\
		struct hbuf_client_file *cf_ = (file)->private_data;	\
		long ret_ = -EBADF;					\
									\
		if (refcount_inc_not_zero(&cf_->users)) {		\
			ret_ = (call);					\
			hbuf_client_unuse(cf_);				\
		}							\
		ret_;							\
	})

static long hbuf_weak_ioctl(struct file *file, unsigned int cmd, unsigned long address)
{
	return HBUF_WHILE_ALIVE(file, hbuf_ioctl(file, cmd, address));
}

static int hbuf_weak_uring_cmd(struct io_uring_cmd *cmd, unsigned int issue_flags)
{
	return hbuf_uring_finish(cmd, HBUF_WHILE_ALIVE(cmd->file, hbuf_uring_run(cmd)),
				 issue_flags);
}

static ssize_t hbuf_weak_read(struct kiocb *iocb, struct iov_iter *to)
{
	return HBUF_WHILE_ALIVE(iocb->ki_filp, hbuf_read(iocb, to));
}

static int hbuf_weak_mmap(struct file *file, struct vm_area_struct *vma)
{
	int ret = PTR_ERR_OR_ZERO(hbuf_client_borrow(file));

	if (ret)
		return ret;
	ret = hbuf_mmap(file, vma);
	hbuf_client_return(file);
	return ret;
}

static int hbuf_weak_release(struct inode *inode, struct file *file)
{
	hbuf_weak_put(file->private_data);
	return 0;
}

static const struct file_operations hbuf_weak_fops = {
	.owner = THIS_MODULE,
	.release = hbuf_weak_release,
	.unlocked_ioctl = hbuf_weak_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.uring_cmd = hbuf_weak_uring_cmd,
	.mmap = hbuf_weak_mmap,
	.read_iter = hbuf_weak_read,
	.poll = hbuf_poll,
	.show_fdinfo = hbuf_show_fdinfo,
};

static struct miscdevice hbuf_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "hbuf",
	.fops = &hbuf_fops,
	.mode = 0660,
};

int hbuf_device_register(void)
{
	return misc_register(&hbuf_device);
}

void hbuf_device_unregister(void)
{
	misc_deregister(&hbuf_device);
}
