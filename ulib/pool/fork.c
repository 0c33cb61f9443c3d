// SPDX-License-Identifier: MIT
/*
 * A descriptor that a child of fork() kept would keep its parent's client alive,
 * and hide the parent's death. So the child trades each for a client of its own.
 */
#include <sys/mman.h>

#include "alloc/cache.h"
#include "alloc/depot.h"
#include "alloc/marks.h"
#include "attr/callback.h"
#include "lane/lane.h"
#include "pool/pool.h"

/* Several clients can share an embedded pool, whose locks must be taken once. */
static bool first_of_embedded_pool(const struct hbuf_pool *pool)
{
	const struct hbuf_pool *other;

	if (!pool->size || !hbl_embedded(pool))
		return false;
	for (other = LIST_FIRST(&hbl_pools); other != pool; other = LIST_NEXT(other, all))
		if (other->size && hbuf_pool_same(other, pool))
			return false;
	return true;
}

static void before_fork(void)
{
	struct hbuf_pool *pool;

	LIST_FOREACH(pool, &hbl_pools, all)
		hbl_lanes_freeze(pool);
	LIST_FOREACH(pool, &hbl_pools, all)
		if (first_of_embedded_pool(pool))
			hbl_embedded_freeze(&pool->link);
}

static void in_parent(void)
{
	struct hbuf_pool *pool;

	LIST_FOREACH(pool, &hbl_pools, all) {
		if (first_of_embedded_pool(pool))
			hbl_embedded_thaw(&pool->link, false);
		hbl_lanes_thaw(pool);
	}
}

/* The numbers stay, since the program may have them in a poll set. */
static void replace_descriptors(struct hbuf_pool *pool)
{
	struct hbl_link fresh;
	int weak, ret = -EBADF;

	hbl_link_forget(&pool->link);
	/* With no size it was still being opened, by a thread that the child lacks. */
	if (hbl_fd_verify(&pool->link.fd) && pool->size && hbl_is_open(pool))
		ret = hbl_clone_file(&pool->link, false, &fresh);
	/* A dead server's connection is kept, since it gives each call the right error. */
	if (!ret)
		hbl_fd_replace(pool->link.fd, fresh.fd);
	else if (ret != -ESHUTDOWN)
		hbl_fd_close(&pool->link.fd);
	hbl_link_forget(&pool->link);

	weak = hbl_fd_verify(&pool->weak_fd) ? hbl_make_weak_fd(pool) : -EBADF;
	if (weak >= 0)
		hbl_fd_replace(pool->weak_fd, weak);
	else
		hbl_fd_close(&pool->weak_fd);
}

/* If there is no new client to be had, calls on the pool fail with -EBADF. */
static void become_new_client(struct hbuf_pool *pool)
{
	replace_descriptors(pool);
	if (pool->size)
		madvise(pool->marks, hbl_marks_bytes(pool), MADV_DONTNEED);
	hbl_keyvals_forked(pool);
	hbl_pool_new_serial(pool);
}

/*
 * A ring can outlast its client, so this goes for pools that have been closed too.
 * An embedded pool is the child's own copy, but its rings are still the parent's.
 */
static void disconnect_from_parent(struct hbuf_pool *pool)
{
	struct hbl_child *child;

	LIST_FOREACH(child, &pool->children, link)
		if (child->disconnect && (child->shared_with_parent || !hbl_embedded(pool)))
			child->disconnect(child, true);
}

static void in_child(void)
{
	struct hbuf_pool *pool;

	hbl_caches_forked();
	LIST_FOREACH(pool, &hbl_pools, all) {
		hbl_lanes_thaw(pool);
		disconnect_from_parent(pool);
		if (!hbl_embedded(pool))
			become_new_client(pool);
		else if (first_of_embedded_pool(pool))
			hbl_embedded_thaw(&pool->link, true);
		hbl_depot_forked(pool);
		hbl_keep_own_calls(pool);
	}
}

struct hbl_fork_hooks hbl_pool_fork_hooks = {
	.before = before_fork,
	.in_parent = in_parent,
	.in_child = in_child,
};
