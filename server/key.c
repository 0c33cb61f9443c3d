// SPDX-License-Identifier: MIT
/* From key files to pools. */
#include <fcntl.h>
#include <linux/hrtimer.h>
#include <linux/sched/signal.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "key.h"
#include "memory.h"
#include "pollable.h"
#include "thread.h"

#define ATTACH_FLAGS                                                                      \
	(HBUF_ATTACH_CREATE | HBUF_ATTACH_EXCL | HBUF_ATTACH_RDONLY | HBUF_ATTACH_MATCH | \
	 HBUF_ATTACH_MEMORY_FD)
#define CAPS (HBUF_CAP_SHARED | HBUF_CAP_POLL | HBUF_CAP_GROW | HBUF_CAP_FIXED_IO)

/* How often to look whether a key file has been removed. */
#define WATCH_MS 250
/* No client may decide how long others wait, as one that dies with many buffers would. */
#define CALL_PATIENCE_MS 100
/* Whether there is a pool at all may depend on it, as when its creator was killed. */
#define ATTACH_PATIENCE_MS 10000

/**
 * struct hbd_key - a key file that is in use; under keys_lock, unless it never changes
 * @link: in keys, while it has @users
 * @kref: keeps this struct
 * @users: live clients, and attaches in progress
 * @fd: keeps the inode, but not the client's own open file with its locks
 * @identity: as it was at first
 * @connections: an epoll of those that are its clients' and their holds'
 * @create_lock: held while the pool is created; taken before keys_lock
 * @pool: set once, and then kept in use while there are @users
 * @waiters: for @pool
 * @changed: @users has reached 0, or a connection has been removed
 */
struct hbd_key {
	struct list_head link;
	struct kref kref;
	unsigned int users;
	int fd;
	struct stat identity;
	int connections;
	pthread_mutex_t create_lock;
	struct hbk_pool *pool;
	struct list_head waiters;
	pthread_cond_t changed;
};

struct waiter {
	struct list_head link;
	struct task_struct *task;
};

static struct list_head keys = { &keys, &keys };
/* No pool's lock is taken under it, so that no pool can delay the others. */
static pthread_mutex_t keys_lock = PTHREAD_MUTEX_INITIALIZER;

static void free_key(struct kref *kref)
{
	struct hbd_key *key = container_of(kref, struct hbd_key, kref);

	if (key->pool)
		hbk_pool_put(key->pool);
	if (key->fd >= 0)
		close(key->fd);
	if (key->connections >= 0)
		close(key->connections);
	pthread_cond_destroy(&key->changed);
	kfree(key);
}

void hbd_key_get(struct hbd_key *key)
{
	kref_get(&key->kref);
}

void hbd_key_put(struct hbd_key *key)
{
	kref_put(&key->kref, free_key);
}

void hbd_key_use(struct hbd_key *key)
{
	pthread_mutex_lock(&keys_lock);
	key->users++;
	pthread_mutex_unlock(&keys_lock);
}

void hbd_key_unuse(struct hbd_key *key)
{
	struct hbk_pool *pool = NULL;

	pthread_mutex_lock(&keys_lock);
	if (!--key->users) {
		list_del(&key->link);
		pthread_cond_broadcast(&key->changed);
		pool = key->pool;
	}
	pthread_mutex_unlock(&keys_lock);
	if (pool)
		hbk_pool_unuse(pool);
}

static struct timespec after_ms(unsigned int ms)
{
	u64 then = hbk_now() + ms * NSEC_PER_MSEC;

	return (struct timespec){ then / NSEC_PER_SEC, then % NSEC_PER_SEC };
}

/* Returns false at the deadline. */
static bool await_change(struct hbd_key *key, const struct timespec *deadline)
{
	return !pthread_cond_clockwait(&key->changed, &keys_lock, CLOCK_MONOTONIC, deadline);
}

int hbd_key_add_connection(struct hbd_key *key, int fd)
{
	struct epoll_event event = { .events = EPOLLRDHUP, .data.fd = fd };

	return epoll_ctl(key->connections, EPOLL_CTL_ADD, fd, &event) ? -ENOMEM : 0;
}

void hbd_key_remove_connection(struct hbd_key *key, int fd)
{
	pthread_mutex_lock(&keys_lock);
	epoll_ctl(key->connections, EPOLL_CTL_DEL, fd, NULL);
	pthread_cond_broadcast(&key->changed);
	pthread_mutex_unlock(&keys_lock);
}

static void await_deaths(struct hbd_key *key, unsigned int patience_ms)
{
	struct epoll_event closed;
	struct timespec deadline;
	bool patient = true;

	if (epoll_wait(key->connections, &closed, 1, 0) <= 0)
		return;
	deadline = after_ms(patience_ms);
	pthread_mutex_lock(&keys_lock);
	while (epoll_wait(key->connections, &closed, 1, 0) > 0) {
		if (patient)
			patient = await_change(key, &deadline);
		else
			epoll_ctl(key->connections, EPOLL_CTL_DEL, closed.data.fd, NULL);
	}
	pthread_mutex_unlock(&keys_lock);
}

void hbd_key_await_deaths(struct hbd_key *key)
{
	await_deaths(key, CALL_PATIENCE_MS);
}

/* Returns whether the key is still in use after a pause. */
static bool pause_watch(struct hbd_key *key)
{
	struct timespec deadline = after_ms(WATCH_MS);
	bool used;

	pthread_mutex_lock(&keys_lock);
	while (key->users && await_change(key, &deadline))
		;
	used = key->users;
	pthread_mutex_unlock(&keys_lock);
	return used;
}

static void watch_for_removal(void *arg)
{
	struct hbd_key *key = arg;
	struct stat now;

	while (pause_watch(key)) {
		struct hbk_pool *pool = __atomic_load_n(&key->pool, __ATOMIC_ACQUIRE);

		if (pool && !fstat(key->fd, &now) && !now.st_nlink) {
			hbk_pool_key_removed(pool);
			hbd_refresh_woken();
			break;
		}
	}
	hbd_key_put(key);
}

/* Returns the access mode of a descriptor that a client has sent, or an error. */
static int check_key(int fd, struct stat *identity)
{
	int flags = fcntl(fd, F_GETFL), access = flags & O_ACCMODE;

	if (fd == -EMFILE)
		return -ENFILE;
	/* Anyone who can reach a file can open it with O_PATH. */
	if (flags < 0 || (flags & O_PATH) || fstat(fd, identity))
		return -EBADF;
	if (!S_ISREG(identity->st_mode))
		return -EBADFD;
	return access == O_RDONLY || access == O_RDWR ? access : -EBADF;
}

/* Returns the key with a reference, or NULL. The caller holds keys_lock. */
static struct hbd_key *find_locked(const struct stat *identity)
{
	struct hbd_key *key;

	list_for_each_entry(key, &keys, link) {
		if (key->identity.st_dev == identity->st_dev &&
		    key->identity.st_ino == identity->st_ino) {
			hbd_key_get(key);
			return key;
		}
	}
	return NULL;
}

/* The last client of the key's pool may just have died, which frees the name. */
static void await_deaths_of(const struct stat *identity)
{
	struct hbd_key *key;

	pthread_mutex_lock(&keys_lock);
	key = find_locked(identity);
	pthread_mutex_unlock(&keys_lock);
	if (key) {
		await_deaths(key, ATTACH_PATIENCE_MS);
		hbd_key_put(key);
	}
}

static struct hbd_key *alloc_key(int fd, const struct stat *identity)
{
	struct hbd_key *key = kmalloc(sizeof(*key), HBK_GFP);

	if (!key)
		return ERR_PTR(-ENOMEM);
	*key = (struct hbd_key){
		.users = 1,
		.fd = hbd_reopen(fd, O_PATH),
		.identity = *identity,
		.connections = epoll_create1(EPOLL_CLOEXEC),
		.create_lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	kref_init(&key->kref);
	INIT_LIST_HEAD(&key->waiters);
	if (key->fd >= 0 && key->connections >= 0)
		return key;
	hbd_key_put(key);
	return ERR_PTR(-ENFILE);
}

/* Returns the key with a reference and a use, or an ERR_PTR(). */
static struct hbd_key *open_key(int fd, const struct stat *identity)
{
	struct hbd_key *key, *fresh = alloc_key(fd, identity);

	if (IS_ERR(fresh))
		return fresh;
	await_deaths_of(identity);
	pthread_mutex_lock(&keys_lock);
	key = find_locked(identity);
	if (key)
		key->users++;
	else
		list_add(&fresh->link, &keys);
	pthread_mutex_unlock(&keys_lock);
	if (key)
		hbd_key_put(fresh);
	return key ?: fresh;
}

static int start_watch(struct hbd_key *key)
{
	int ret;

	/* A memfd has no name to lose. */
	if (!key->identity.st_nlink)
		return 0;
	hbd_key_get(key);
	ret = hbd_thread_start(watch_for_removal, key);
	if (ret)
		hbd_key_put(key);
	return ret;
}

static struct hbk_client *create_pool(struct hbd_key *key, const struct hbuf_pool_config *config)
{
	struct hbk_memory *memory = hbd_memory_create(config->max_size);
	struct hbk_client *client;
	struct waiter *waiter;
	int ret;

	if (IS_ERR(memory))
		return ERR_CAST(memory);
	client = hbk_pool_create(config, memory, CAPS);
	if (IS_ERR(client))
		return client;
	ret = start_watch(key);
	if (ret) {
		hbk_client_close(client);
		return ERR_PTR(ret);
	}

	hbk_pool_use(client->pool);
	kref_get(&client->pool->kref);
	pthread_mutex_lock(&keys_lock);
	__atomic_store_n(&key->pool, client->pool, __ATOMIC_RELEASE);
	list_for_each_entry(waiter, &key->waiters, link)
		wake_up_process(waiter->task);
	pthread_mutex_unlock(&keys_lock);
	return client;
}

static int await_pool(struct hbd_key *key, u64 deadline)
{
	struct waiter waiter = { .task = current };
	int ret = 0;

	pthread_mutex_lock(&keys_lock);
	list_add(&waiter.link, &key->waiters);
	while (!key->pool && !ret) {
		pthread_mutex_unlock(&keys_lock);
		ret = deadline ? hbk_sleep(deadline) : -ENOENT;
		pthread_mutex_lock(&keys_lock);
	}
	list_del(&waiter.link);
	pthread_mutex_unlock(&keys_lock);
	return ret;
}

static struct hbk_client *join(struct hbd_key *key, const struct hbuf_ioc_attach *args,
			       bool writable)
{
	struct hbk_client *client = NULL;
	int ret;

	if (args->flags & HBUF_ATTACH_CREATE) {
		if (!writable)
			return ERR_PTR(-EROFS);
		pthread_mutex_lock(&key->create_lock);
		if (!key->pool)
			client = create_pool(key, &args->config);
		pthread_mutex_unlock(&key->create_lock);
		if (client)
			return client;
	}

	ret = await_pool(key, args->deadline);
	if (ret)
		return ERR_PTR(ret);
	if ((args->flags & HBUF_ATTACH_EXCL) ||
	    ((args->flags & HBUF_ATTACH_MATCH) &&
	     memcmp(&key->pool->config, &args->config, sizeof(args->config)) != 0))
		return ERR_PTR(-EEXIST);
	return hbk_client_create(key->pool, writable);
}

static int check_attach(struct hbuf_ioc_attach *args)
{
	struct hbuf_pool_config *config = &args->config;
	int ret;

	if ((args->flags & ~ATTACH_FLAGS) ||
	    (args->flags & (HBUF_ATTACH_CREATE | HBUF_ATTACH_EXCL)) == HBUF_ATTACH_EXCL)
		return -EINVAL;
	if (!(args->flags & (HBUF_ATTACH_CREATE | HBUF_ATTACH_MATCH)))
		return memchr_inv(config, 0, sizeof(*config)) ? -EINVAL : 0;
	ret = hbk_config_resolve(config);
	if (!ret && (strcmp(config->provider, "pages") != 0 || config->memory_flags ||
		     (args->flags & HBUF_ATTACH_MEMORY_FD)))
		return -EOPNOTSUPP;
	return ret;
}

/* From here on, others wait for this attach if its process dies. If it has, it must do nothing. */
static int add_live_connection(struct hbd_key *key, int fd)
{
	struct pollfd connection = { .fd = fd, .events = POLLRDHUP };

	return hbd_key_add_connection(key, fd) ?: poll(&connection, 1, 0) ? -EBADF : 0;
}

struct hbk_client *hbd_key_attach(struct hbuf_ioc_attach *args, int key_fd, int connection,
				  struct hbd_key **key)
{
	struct hbk_client *client;
	struct stat identity;
	int access = check_attach(args) ?: check_key(key_fd, &identity), ret;
	bool writable;

	if (access < 0)
		return ERR_PTR(access);
	*key = open_key(key_fd, &identity);
	if (IS_ERR(*key))
		return ERR_CAST(*key);

	writable = access == O_RDWR && !(args->flags & HBUF_ATTACH_RDONLY);
	ret = add_live_connection(*key, connection);
	client = ret ? ERR_PTR(ret) : join(*key, args, writable);
	if (IS_ERR(client)) {
		hbd_key_unuse(*key);
		hbd_key_remove_connection(*key, connection);
		hbd_key_put(*key);
	}
	return client;
}

struct hbk_pool *hbd_key_peek(int key_fd)
{
	struct hbk_pool *pool = NULL;
	struct stat identity;
	struct hbd_key *key;
	int ret = check_key(key_fd, &identity);

	if (ret < 0)
		return ERR_PTR(ret);
	await_deaths_of(&identity);
	pthread_mutex_lock(&keys_lock);
	key = find_locked(&identity);
	if (key)
		pool = key->pool;
	pthread_mutex_unlock(&keys_lock);
	if (pool)
		kref_get(&pool->kref);
	if (key)
		hbd_key_put(key);
	return pool ?: ERR_PTR(-ENOENT);
}

/* A key with no name can be opened through our own descriptor, by our own user. */
static void describe_key(const struct hbd_key *key, char path[PATH_MAX])
{
	char link[HBD_FD_PATH_SIZE];
	struct stat now;
	ssize_t len = readlink(hbd_fd_path(link, key->fd), path, PATH_MAX - 1);

	if (len > 0 && !fstat(key->fd, &now) && now.st_nlink)
		path[len] = '\0';
	else
		snprintf(path, PATH_MAX, "/proc/%d/fd/%d", getpid(), key->fd);
}

u64 hbd_key_next(u64 after, char path[PATH_MAX])
{
	struct hbd_key *key, *next = NULL;
	u64 id = 0;

	pthread_mutex_lock(&keys_lock);
	list_for_each_entry(key, &keys, link) {
		if (key->pool && key->pool->id > after && (!next || key->pool->id < id)) {
			next = key;
			id = key->pool->id;
		}
	}
	if (next)
		hbd_key_get(next);
	pthread_mutex_unlock(&keys_lock);
	if (next) {
		describe_key(next, path);
		hbd_key_put(next);
	}
	return id;
}
