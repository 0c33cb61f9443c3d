// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/namei.h>
#include <linux/sched/signal.h>

#include "core/command/command.h"
#include "core/command/inspect.h"
#include "file/inspect.h"
#include "file/key.h"

static int hbuf_inspect_key(const struct hbuf_ioc_inspect *args)
{
	struct file *file = fget(args->key_fd);
	struct hbk_pool *pool = NULL;
	int ret;

	if (!file)
		return -EBADF;
	ret = hbuf_key_check(file);
	if (!ret)
		pool = hbuf_key_peek(d_inode(file->f_path.dentry));
	fput(file);
	if (!pool)
		return ret ?: -ENOENT;

	ret = hbk_inspect(pool, NULL, args);
	hbk_pool_put(pool);
	return ret;
}

/*
 * Does what open() would, so that directories, ACLs and security modules all have
 * their say. A path from another mount namespace can lead to any file here, so
 * nothing is opened until it has proved to be the key.
 */
static bool hbuf_can_open(const char *name, const struct inode *key)
{
	struct file *file = ERR_PTR(-EACCES);
	struct path path;

	if (kern_path(name, LOOKUP_NO_SYMLINKS, &path))
		return false;
	if (d_inode(path.dentry) == key && !path_permission(&path, MAY_READ | MAY_OPEN))
		file = dentry_open(&path, O_RDONLY | O_NONBLOCK | O_LARGEFILE, current_cred());
	path_put(&path);
	if (IS_ERR(file))
		return false;
	fput(file);
	return true;
}

/* The name by which the caller can open @key, somewhere in @room; or NULL. */
static const char *hbuf_key_name(const struct path *key, char *room)
{
	const char *name;

	if (d_unlinked(key->dentry) || !READ_ONCE(d_inode(key->dentry)->i_nlink))
		return NULL;
	name = d_path(key, room, HBK_INSPECT_PATH);
	return !IS_ERR(name) && hbuf_can_open(name, d_inode(key->dentry)) ? name : NULL;
}

static int hbuf_inspect_next(const struct hbuf_ioc_inspect *args)
{
	char *room = kmalloc(HBK_INSPECT_PATH, HBK_GFP);
	int ret = room ? -ENOENT : -ENOMEM;
	u64 after = args->after;

	while (ret == -ENOENT) {
		struct path key;
		struct hbk_pool *pool = hbuf_key_peek_next(after, &key);
		const char *name;

		if (!pool)
			break;
		after = pool->id;
		name = hbuf_key_name(&key, room);
		path_put(&key);
		if (name)
			ret = hbk_inspect(pool, name, args);
		hbk_pool_put(pool);

		if (fatal_signal_pending(current))
			ret = -EINTR;
		cond_resched();
	}
	kfree(room);
	return ret;
}

/* @client is NULL if the descriptor is not attached. */
int hbuf_inspect(struct hbk_client *client, void __user *arg)
{
	struct hbuf_ioc_inspect args;
	int ret;

	ret = hbk_copy_args(&args, sizeof(args), offsetofend(typeof(args), after), arg);
	if (ret)
		return ret;
	if ((args.key_fd && args.flags != HBUF_INSPECTF_KEY) ||
	    (args.after && args.flags != HBUF_INSPECTF_NEXT))
		return -EINVAL;

	switch (args.flags) {
	case 0:
		return client ? hbk_inspect(client->pool, NULL, &args) : -ENOTCONN;
	case HBUF_INSPECTF_KEY:
		return hbuf_inspect_key(&args);
	case HBUF_INSPECTF_NEXT:
		return hbuf_inspect_next(&args);
	default:
		return -EINVAL;
	}
}
