// SPDX-License-Identifier: MIT
/* A client's lifetime, and calls to its back end. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "cache.h"
#include "keyval.h"
#include "marks.h"

pthread_mutex_t hbl_lock = PTHREAD_MUTEX_INITIALIZER;
struct hbl_pool_list hbl_pools;

__thread struct hbl_calls hbl_calls;

bool hbl_is_zero(const void *bytes, size_t size)
{
	for (const char *byte = bytes; size--; byte++)
		if (*byte)
			return false;
	return true;
}

/* @padded is zeroed already. */
int hbl_copy_name(char padded[HBUF_MAX_NAME], const char *name)
{
	if (!name || !*name)
		return -EINVAL;
	return memccpy(padded, name, '\0', HBUF_MAX_NAME) ? 0 : -ENAMETOOLONG;
}

void hbl_pool_new_serial(struct hbuf_pool *pool)
{
	static _Atomic uint64_t last_serial;

	pool->serial = (++last_serial * HBL_MAX_SLOTS + pool->slot) * HBL_SLOT_SIZE;
}

/* Lists the pool in the first gap. The caller holds hbl_lock. */
static bool take_slot(struct hbuf_pool *pool)
{
	struct hbuf_pool *other, *before = NULL;

	LIST_FOREACH(other, &hbl_pools, all) {
		if (other->slot != pool->slot)
			break;
		before = other;
		pool->slot++;
	}
	if (pool->slot == HBL_MAX_SLOTS)
		return false;
	if (before)
		LIST_INSERT_AFTER(before, pool, all);
	else
		LIST_INSERT_HEAD(&hbl_pools, pool, all);
	hbl_pool_new_serial(pool);
	return true;
}

/* Returns a listed pool that has no link yet. Pass it to hbl_pool_start(). */
struct hbuf_pool *hbl_pool_alloc(void)
{
	struct hbuf_pool *pool;
	bool listed;

	if (hbl_watch_forks())
		return NULL;
	pool = aligned_alloc(_Alignof(struct hbuf_pool), sizeof(*pool));
	if (!pool)
		return NULL;
	*pool = (struct hbuf_pool){
		.link.fd = -1,
		.key_fd = -1,
		.weak_fd = -1,
		.state = HBL_OPEN,
		.refs = 1,
	};

	pthread_mutex_lock(&hbl_lock);
	listed = take_slot(pool);
	pthread_mutex_unlock(&hbl_lock);
	if (listed)
		return pool;
	free(pool);
	return NULL;
}

void hbl_pool_unref(struct hbuf_pool *pool)
{
	if (--pool->refs)
		return;
	pthread_mutex_lock(&hbl_lock);
	LIST_REMOVE(pool, all);
	pthread_mutex_unlock(&hbl_lock);
	free(pool);
}

static void end_client(struct hbuf_pool *pool)
{
	HBL_NO_CANCEL;
	const struct hbl_backend *backend = pool->link.backend;

	pthread_mutex_lock(&hbl_lock);
	pool->state &= ~HBL_OPEN;
	pool->size = 0;
	pool->grains = 0;
	if (pool->base)
		backend->unmap(HBUF_MMAP_DATA, pool->base, pool->info.config.max_size);
	if (pool->handles)
		backend->unmap(HBUF_MMAP_TABLE, (void *)pool->handles,
			       hbl_table_bytes(pool->info.max_handles));
	if (pool->marks)
		munmap(pool->marks, hbl_marks_bytes(pool));
	hbl_depot_unmap(pool);
	hbl_fd_close(&pool->weak_fd);
	hbl_fd_close(&pool->link.fd);
	if (backend)
		backend->close(&pool->link);
	hbl_fd_close(&pool->key_fd);
	pthread_mutex_unlock(&hbl_lock);

	hbl_keyvals_end(pool);
	hbl_caches_reap();
	hbl_pool_unref(pool);
}

static int map_pool(struct hbuf_pool *pool)
{
	struct hbuf_ioc_info *info = &pool->info;
	int ret;

	info->size = sizeof(*info);
	ret = hbl_call(pool, HBUF_IOC_INFO, info);
	ret = ret ?: hbl_map(pool, HBUF_MMAP_DATA, 0, info->config.max_size, (void **)&pool->base);
	ret = ret   ?:
		      hbl_map(pool, HBUF_MMAP_TABLE, 0, hbl_table_bytes(info->max_handles),
			      (void **)&pool->handles);
	ret = ret ?: hbl_marks_create(pool);
	if (ret)
		return ret;

	hbl_classes_init(pool);
	/* From here on a child of fork() gets a client of its own. */
	pthread_mutex_lock(&hbl_lock);
	pool->size = info->config.max_size;
	pthread_mutex_unlock(&hbl_lock);
	return 0;
}

/* Finishes a pool whose link was made with the result @ret, or undoes it. */
int hbl_pool_start(struct hbuf_pool *pool, int ret, struct hbuf_pool **out)
{
	ret = ret ?: map_pool(pool);
	if (ret)
		end_client(pool);
	else
		*out = pool;
	return ret;
}

static int clone_link(struct hbuf_pool *pool, bool rdonly, struct hbuf_pool *fresh)
{
	HBL_MAKES_FDS;
	int ret;

	pthread_mutex_lock(&hbl_lock);
	ret = pool->link.backend->clone(&pool->link, rdonly, &fresh->link);
	if (!ret && !hbl_embedded(pool))
		ret = hbl_fd_keep(&fresh->link.fd, fresh->link.fd);
	if (!ret && hbl_fd_verify(&pool->key_fd))
		ret = hbl_fd_keep_copy(&fresh->key_fd, pool->key_fd);
	pthread_mutex_unlock(&hbl_lock);
	return ret;
}

int hbuf_pool_dup(struct hbuf_pool **copy, struct hbuf_pool *pool, unsigned int flags)
{
	struct hbuf_pool *fresh;
	int ret;

	if (flags & ~HBUF_RDONLY)
		return -EINVAL;
	fresh = hbl_pool_alloc();
	if (!fresh)
		return -ENOMEM;
	if (!hbl_enter(pool))
		return hbl_pool_start(fresh, -EBADF, copy);

	ret = clone_link(pool, flags & HBUF_RDONLY, fresh);
	hbl_leave(pool);
	return hbl_pool_start(fresh, ret, copy);
}

/* In a child of fork(), where the calls that other threads had under way will never return. */
void hbl_keep_own_calls(struct hbuf_pool *pool)
{
	uint64_t calls = 0;

	/* Those too deep to be recorded count for every pool, which at worst never ends. */
	for (unsigned int i = 0; i < hbl_calls.nesting; i++)
		calls += i >= HBL_MAX_NESTING || hbl_calls.entered[i] == pool;
	pool->state = (pool->state & ~HBL_CALLS) | calls;
}

static bool in_use(struct hbuf_pool *pool)
{
	struct hbuf_ioc_stat stat = { .size = sizeof(stat) };
	bool children;

	pthread_mutex_lock(&hbl_lock);
	children = !LIST_EMPTY(&pool->children);
	pthread_mutex_unlock(&hbl_lock);

	return children || (!pool->link.backend->call(&pool->link, HBUF_IOC_STAT, &stat) &&
			    (stat.own_buffers || stat.own_refs));
}

/* Only the last call under way can tell that nothing is in use, or about to be. */
void hbl_leave_slowly(struct hbuf_pool *pool)
{
	uint64_t state = pool->state, next;

	do {
		next = state - 1 + HBL_CALL_ENDED;
		if (unlikely(state & HBL_DEFERRED) && !(next & HBL_CALLS) && !in_use(pool))
			next &= ~HBL_OPEN;
	} while (!atomic_compare_exchange_weak(&pool->state, &state, next));

	if (unlikely(!(next & (HBL_OPEN | HBL_CALLS))))
		end_client(pool);
}

static void sever_children(struct hbuf_pool *pool)
{
	struct hbl_child *child;

	pthread_mutex_lock(&hbl_lock);
	hbl_fd_verify(&pool->link.fd);
	LIST_FOREACH(child, &pool->children, link)
		if (child->sever)
			child->sever(child, false);
	pthread_mutex_unlock(&hbl_lock);
}

/*
 * Any free may now be the last use, so each must reach hbl_leave(). The new serial
 * stops those that have not begun from using a cache, and the reclaim those that have.
 */
static void defer_close(struct hbuf_pool *pool)
{
	struct hbuf_ioc_stat stat = { .size = sizeof(stat), .flags = HBUF_STAT_RECLAIM };

	pool->state |= HBL_DEFERRED;
	hbl_pool_new_serial(pool);
	if (hbl_writable(pool))
		pool->link.backend->call(&pool->link, HBUF_IOC_STAT, &stat);
}

int hbuf_pool_close_mode(struct hbuf_pool *pool, enum hbuf_close_mode mode)
{
	int ret = 0;

	if ((unsigned int)mode > HBUF_CLOSE_DEFER)
		return -EINVAL;
	if (!pool)
		return 0;
	if (!hbl_enter(pool))
		return -EBADF;

	if (mode == HBUF_CLOSE_DEFER) {
		defer_close(pool);
	} else if (mode == HBUF_CLOSE_REFUSE && ((pool->state & HBL_CALLS) > 1 || in_use(pool))) {
		ret = -EBUSY;
	} else {
		sever_children(pool);
		hbl_call_value(pool, HBUF_IOC_SHUTDOWN, 0);
		pool->state &= ~HBL_OPEN;
	}
	hbl_leave(pool);
	return ret;
}

void hbuf_pool_close(struct hbuf_pool *pool)
{
	hbuf_pool_close_mode(pool, HBUF_CLOSE_FORCE);
}

int hbuf_pool_interrupt(struct hbuf_pool *pool, bool on)
{
	struct hbuf_ioc_object args = {
		.size = sizeof(args),
		.flags = on ? 0 : HBUF_INTERRUPTF_CLEAR,
	};

	return hbl_call(pool, HBUF_IOC_INTERRUPT, &args);
}

/* The caller holds hbl_lock. */
void hbl_child_add(struct hbuf_pool *pool, struct hbl_child *child)
{
	child->pool = pool;
	pool->refs++;
	LIST_INSERT_HEAD(&pool->children, child, link);
}

/* Severs the child, perhaps once more, and unlists it. That may end a deferred close. */
void hbl_child_remove(struct hbl_child *child)
{
	struct hbuf_pool *pool = child->pool;
	bool alive = hbl_enter(pool);

	pthread_mutex_lock(&hbl_lock);
	if (child->sever)
		child->sever(child, false);
	LIST_REMOVE(child, link);
	pthread_mutex_unlock(&hbl_lock);
	if (alive)
		hbl_leave(pool);
	hbl_pool_unref(pool);
}

int hbl_call(struct hbuf_pool *pool, unsigned int cmd, void *args)
{
	int ret;

	if (unlikely(!hbl_enter(pool)))
		return -EBADF;
	ret = pool->link.backend->call(&pool->link, cmd, args);
	hbl_leave(pool);
	return ret;
}

int hbl_call_value(struct hbuf_pool *pool, unsigned int cmd, uint64_t value)
{
	struct hbuf_ioc_object args = { .size = sizeof(args), .value = value };

	return hbl_call(pool, cmd, &args);
}

int hbl_call_named(struct hbuf_pool *pool, unsigned int cmd, const char *name, uint32_t flags,
		   uint64_t value)
{
	struct hbuf_ioc_named args = { .size = sizeof(args), .flags = flags, .value = value };

	return hbl_copy_name(args.name, name) ?: hbl_call(pool, cmd, &args);
}

int hbl_map(struct hbuf_pool *pool, enum hbuf_mmap_kind kind, uint32_t id, uint64_t size,
	    void **map)
{
	HBL_NO_CANCEL;
	bool writable = kind == HBUF_MMAP_CACHE || (kind == HBUF_MMAP_DATA && hbl_writable(pool));

	return pool->link.backend->map(&pool->link, kind, id, size, writable, map);
}
