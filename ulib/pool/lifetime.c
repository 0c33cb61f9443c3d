// SPDX-License-Identifier: MIT
/* Setting up, copying and closing a client, with every layer's part of it. */
#include <linux/hbuf_lane.h>
#include <sys/mman.h>

#include "alloc/cache.h"
#include "alloc/depot.h"
#include "alloc/marks.h"
#include "attr/callback.h"
#include "client/explain.h"
#include "pool/pool.h"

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
	if (backend && backend->close)
		backend->close(&pool->link);
	hbl_fd_close(&pool->key_fd);
	pthread_mutex_unlock(&hbl_lock);

	hbl_keyvals_end(pool);
	hbl_caches_reap();
	hbl_pool_unref(pool);
}

/* Returns a pool that has no link yet, or NULL. Pass it to hbl_pool_start(). */
struct hbuf_pool *hbl_pool_new(void)
{
	if (hbl_watch_forks())
		return NULL;
	pthread_mutex_lock(&hbl_lock);
	hbl_fork_hooks_add(&hbl_pool_fork_hooks);
	pthread_mutex_unlock(&hbl_lock);
	return hbl_pool_alloc(end_client);
}

static int map_pool(struct hbuf_pool *pool)
{
	struct hbuf_ioc_info *info = &pool->info;
	int ret;

	info->size = sizeof(*info);
	ret = hbl_call(pool, HBUF_IOC_INFO, info);
	/* Before the buffer table is mapped. An older module refuses, and has no lanes. */
	if (!ret && !hbl_call_value(pool, HBUF_IOC_LANES, HBUF_LANE_VERSION))
		pool->lanes.op_flag = HBUF_OPF_LANE;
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
	if (ret)
		hbl_explain_call(pool, HBUF_IOC_CLONE, NULL, ret);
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
	fresh = hbl_pool_new();
	if (!fresh)
		return -ENOMEM;
	if (!hbl_enter(pool))
		return hbl_pool_start(fresh, -EBADF, copy);

	ret = clone_link(pool, flags & HBUF_RDONLY, fresh);
	hbl_leave(pool);
	return hbl_pool_start(fresh, ret, copy);
}

/* A close may follow closefrom(), and its calls must not reach a file that has our number. */
static void verify_link(struct hbuf_pool *pool)
{
	pthread_mutex_lock(&hbl_lock);
	hbl_fd_verify(&pool->link.fd);
	pthread_mutex_unlock(&hbl_lock);
}

static void disconnect_children(struct hbuf_pool *pool)
{
	struct hbl_child *child;

	pthread_mutex_lock(&hbl_lock);
	LIST_FOREACH(child, &pool->children, link)
		if (child->disconnect)
			child->disconnect(child, false);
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

	verify_link(pool);
	if (mode == HBUF_CLOSE_DEFER) {
		defer_close(pool);
	} else if (mode == HBUF_CLOSE_REFUSE &&
		   ((pool->state & HBL_CALLS) > 1 || hbl_pool_in_use(pool))) {
		ret = -EBUSY;
	} else {
		disconnect_children(pool);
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
