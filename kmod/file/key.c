// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/hashtable.h>
#include <linux/path.h>
#include <linux/rbtree.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "core/command/command.h"
#include "file/key.h"
#include "memory/memory.h"
#include "memory/provider.h"

#define HBUF_ATTACH_FLAGS \
	(HBUF_ATTACH_CREATE | HBUF_ATTACH_EXCL | HBUF_ATTACH_RDONLY | HBUF_ATTACH_MATCH | \
	 HBUF_ATTACH_MEMORY_FD)

/* How often to look whether a key file has been removed. */
#define HBUF_KEY_WATCH_MS	250

/**
 * struct hbuf_key - a key file that is in use
 * @node: in hbuf_keys
 * @by_id: in hbuf_keys_by_id, once it has a pool
 * @kref: one for each live client and each attach in progress. Dead clients have
 *	none, so a name is free for a new pool while the old one's I/O drains.
 * @path: keeps the inode, and its file system mounted
 * @create_lock: held while the pool is created; taken before the pool's locks
 * @pool: set once, and then kept in use. A waiter therefore gets the pool even
 *	if its creator leaves at once.
 * @created: woken when @pool is set
 * @watch: runs from then on, for as long as the file has a name
 * @had_name: it had one to lose, unlike a memfd
 */
struct hbuf_key {
	struct hlist_node node;
	struct rb_node by_id;
	struct kref kref;
	struct path path;
	struct mutex create_lock;	/* see above */
	struct hbk_pool *pool;
	wait_queue_head_t created;
	struct delayed_work watch;
	bool had_name;
};

static DEFINE_HASHTABLE(hbuf_keys, 8);
static struct rb_root hbuf_keys_by_id = RB_ROOT;
static DEFINE_MUTEX(hbuf_keys_lock);

static void hbuf_key_watch_later(struct hbuf_key *key)
{
	queue_delayed_work(system_power_efficient_wq, &key->watch,
			   msecs_to_jiffies(HBUF_KEY_WATCH_MS));
}

static void hbuf_key_watch(struct work_struct *work)
{
	struct hbuf_key *key = container_of(work, struct hbuf_key, watch.work);

	if (READ_ONCE(d_inode(key->path.dentry)->i_nlink))
		hbuf_key_watch_later(key);
	else
		hbk_pool_key_removed(key->pool);
}

static struct hbuf_key *hbuf_key_of(const struct rb_node *node)
{
	return rb_entry(node, struct hbuf_key, by_id);
}

static bool hbuf_key_less(struct rb_node *a, const struct rb_node *b)
{
	return hbuf_key_of(a)->pool->id < hbuf_key_of(b)->pool->id;
}

static struct hbuf_key *hbuf_key_open(struct file *file)
{
	struct hbuf_key *key, *fresh = kzalloc(sizeof(*fresh), HBK_GFP);
	struct inode *inode = d_inode(file->f_path.dentry);

	if (!fresh)
		return NULL;

	mutex_lock(&hbuf_keys_lock);
	hash_for_each_possible(hbuf_keys, key, node, (unsigned long)inode)
		if (d_inode(key->path.dentry) == inode && kref_get_unless_zero(&key->kref))
			break;
	if (!key) {
		swap(key, fresh);
		kref_init(&key->kref);
		key->path = file->f_path;
		key->had_name = READ_ONCE(inode->i_nlink);
		path_get(&key->path);
		mutex_init(&key->create_lock);
		init_waitqueue_head(&key->created);
		INIT_DELAYED_WORK(&key->watch, hbuf_key_watch);
		hash_add(hbuf_keys, &key->node, (unsigned long)inode);
	}
	mutex_unlock(&hbuf_keys_lock);
	kfree(fresh);
	return key;
}

static void hbuf_key_free(struct kref *kref)
{
	struct hbuf_key *key = container_of(kref, struct hbuf_key, kref);

	mutex_lock(&hbuf_keys_lock);
	hash_del(&key->node);
	if (key->pool)
		rb_erase(&key->by_id, &hbuf_keys_by_id);
	mutex_unlock(&hbuf_keys_lock);

	cancel_delayed_work_sync(&key->watch);
	if (key->pool)
		hbk_pool_unuse(key->pool);
	path_put(&key->path);
	mutex_destroy(&key->create_lock);
	kfree(key);
}

void hbuf_key_get(struct hbuf_key *key)
{
	kref_get(&key->kref);
}

void hbuf_key_put(struct hbuf_key *key)
{
	kref_put(&key->kref, hbuf_key_free);
}

const struct inode *hbuf_key_inode(const struct hbuf_key *key)
{
	return d_inode(key->path.dentry);
}

/*
 * These two return a pool with a kref, or NULL. They take no reference to the key,
 * which would keep the name from a new pool and the old one's memory in use.
 */
struct hbk_pool *hbuf_key_peek(const struct inode *inode)
{
	struct hbk_pool *pool = NULL;
	struct hbuf_key *key;

	mutex_lock(&hbuf_keys_lock);
	hash_for_each_possible(hbuf_keys, key, node, (unsigned long)inode)
		if (hbuf_key_inode(key) == inode && kref_read(&key->kref))
			pool = key->pool;
	if (pool)
		kref_get(&pool->kref);
	mutex_unlock(&hbuf_keys_lock);
	return pool;
}

/* The pool with the lowest id above @after. The caller must put *@path too. */
struct hbk_pool *hbuf_key_peek_next(u64 after, struct path *path)
{
	struct hbuf_key *next = NULL;
	struct hbk_pool *pool = NULL;

	mutex_lock(&hbuf_keys_lock);
	for (struct rb_node *node = hbuf_keys_by_id.rb_node; node;) {
		if (hbuf_key_of(node)->pool->id > after) {
			next = hbuf_key_of(node);
			node = node->rb_left;
		} else {
			node = node->rb_right;
		}
	}
	if (next) {
		pool = next->pool;
		kref_get(&pool->kref);
		*path = next->path;
		path_get(path);
	}
	mutex_unlock(&hbuf_keys_lock);
	return pool;
}

static struct hbk_client *hbuf_create_pool(const struct hbuf_ioc_attach *args)
{
	struct hbk_memory *memory;
	struct file *file = NULL;
	u64 caps;

	if (args->flags & HBUF_ATTACH_MEMORY_FD) {
		file = fget(args->memory_fd);
		if (!file)
			return ERR_PTR(-EBADF);
	}
	memory = hbuf_memory_create(&args->config, file, &caps);
	if (file)
		fput(file);
	if (IS_ERR(memory))
		return ERR_CAST(memory);
	return hbk_pool_create(&args->config, memory,
			       caps | HBUF_CAP_SHARED | HBUF_CAP_POLL | HBUF_CAP_URING |
			       HBUF_CAP_IMPORT);
}

/* Returns the new pool's first client, or NULL if the key has a pool already. */
static struct hbk_client *hbuf_key_create(struct hbuf_key *key, const struct hbuf_ioc_attach *args)
{
	struct hbk_client *client = NULL;

	if (mutex_lock_interruptible(&key->create_lock))
		return ERR_PTR(-ERESTARTSYS);
	if (!key->pool)
		client = hbuf_create_pool(args);
	if (!IS_ERR_OR_NULL(client)) {
		hbk_pool_use(client->pool);
		mutex_lock(&hbuf_keys_lock);
		/* Pairs with hbuf_key_wait(). */
		smp_store_release(&key->pool, client->pool);
		rb_add(&key->by_id, &hbuf_keys_by_id, hbuf_key_less);
		mutex_unlock(&hbuf_keys_lock);
		wake_up_all(&key->created);
		if (key->had_name)
			hbuf_key_watch_later(key);
	}
	mutex_unlock(&key->create_lock);
	return client;
}

static int hbuf_key_wait(struct hbuf_key *key, u64 deadline)
{
	DEFINE_WAIT(wait);
	int ret;

	do {
		prepare_to_wait(&key->created, &wait, TASK_INTERRUPTIBLE);
		ret = 0;
		/* Pairs with hbuf_key_create(). */
		if (smp_load_acquire(&key->pool))
			break;
		ret = deadline ? hbk_sleep(deadline) : -ENOENT;
	} while (!ret);
	finish_wait(&key->created, &wait);
	return ret;
}

static struct hbk_client *hbuf_key_join(struct hbuf_key *key, const struct hbuf_ioc_attach *args,
					bool writable)
{
	struct hbk_client *client;
	int ret;

	if (args->flags & HBUF_ATTACH_CREATE) {
		client = writable ? hbuf_key_create(key, args) : ERR_PTR(-EROFS);
		if (client)
			return client;
	}

	ret = hbuf_key_wait(key, args->deadline);
	if (ret)
		return ERR_PTR(ret);
	if ((args->flags & HBUF_ATTACH_EXCL) ||
	    ((args->flags & HBUF_ATTACH_MATCH) &&
	     memcmp(&key->pool->config, &args->config, sizeof(args->config))))
		return ERR_PTR(-EEXIST);
	return hbk_client_create(key->pool, writable);
}

static int hbuf_attach_check(struct hbuf_ioc_attach *args)
{
	if ((args->flags & ~HBUF_ATTACH_FLAGS) ||
	    (args->memory_fd && !(args->flags & HBUF_ATTACH_MEMORY_FD)))
		return -EINVAL;
	if ((args->flags & (HBUF_ATTACH_EXCL | HBUF_ATTACH_MEMORY_FD)) &&
	    !(args->flags & HBUF_ATTACH_CREATE))
		return -EINVAL;
	if (args->flags & (HBUF_ATTACH_CREATE | HBUF_ATTACH_MATCH))
		return hbuf_provider_resolve(&args->config);
	return memchr_inv(&args->config, 0, sizeof(args->config)) ? -EINVAL : 0;
}

int hbuf_key_check(struct file *file)
{
	if (!S_ISREG(file_inode(file)->i_mode))
		return -EBADFD;
	return file->f_mode & FMODE_READ ? 0 : -EBADF;
}

/* On success the caller also owns a reference to *@key, to put before the client dies. */
struct hbk_client *hbuf_key_attach(struct hbuf_ioc_attach *args, struct hbuf_key **key)
{
	struct hbk_client *client;
	struct file *file;
	bool writable;
	int ret;

	ret = hbuf_attach_check(args);
	if (ret)
		return ERR_PTR(ret);
	file = fget(args->key_fd);
	if (!file)
		return ERR_PTR(-EBADF);

	writable = (file->f_mode & FMODE_WRITE) && !(args->flags & HBUF_ATTACH_RDONLY);
	ret = hbuf_key_check(file);
	if (!ret) {
		*key = hbuf_key_open(file);
		ret = *key ? 0 : -ENOMEM;
	}
	fput(file);
	if (ret)
		return ERR_PTR(ret);

	client = hbuf_key_join(*key, args, writable);
	if (IS_ERR(client))
		hbuf_key_put(*key);
	return client;
}
