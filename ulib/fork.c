// SPDX-License-Identifier: MIT
/*
 * A descriptor that a child of fork() kept would keep its parent's client alive,
 * and hide the parent's death. So the child trades each for a client of its own.
 */
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include "cache.h"
#include "keyval.h"
#include "marks.h"
#include "table.h"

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

	pthread_mutex_lock(&hbl_lock);
	LIST_FOREACH(pool, &hbl_pools, all)
		if (first_of_embedded_pool(pool))
			hbl_embedded_freeze(&pool->link);
	hbl_private_tables_freeze();
}

static void in_parent(void)
{
	struct hbuf_pool *pool;

	LIST_FOREACH(pool, &hbl_pools, all)
		if (first_of_embedded_pool(pool))
			hbl_embedded_thaw(&pool->link, false);
	hbl_private_tables_thaw();
	pthread_mutex_unlock(&hbl_lock);
}

/* The numbers stay, since the program may have them in a poll set. */
static void trade_descriptors(struct hbuf_pool *pool)
{
	struct hbl_link fresh;
	int weak;

	/* With no size it was still being opened, by a thread that the child lacks. */
	if (hbl_fd_verify(&pool->link.fd) && pool->size && hbl_is_open(pool) &&
	    !hbl_kernel_backend.clone(&pool->link, false, &fresh))
		hbl_fd_replace(pool->link.fd, fresh.fd);
	else
		hbl_fd_close(&pool->link.fd);

	weak = hbl_fd_verify(&pool->weak_fd) ? hbl_make_weak_fd(pool) : -EBADF;
	if (weak >= 0)
		hbl_fd_replace(pool->weak_fd, weak);
	else
		hbl_fd_close(&pool->weak_fd);
}

/* If there is no new client to be had, calls on the pool fail with -EBADF. */
static void become_new_client(struct hbuf_pool *pool)
{
	trade_descriptors(pool);
	if (pool->size)
		madvise(pool->marks, hbl_marks_bytes(pool), MADV_DONTNEED);
	hbl_keyvals_forked(pool);
	hbl_pool_new_serial(pool);
}

/*
 * A ring can outlast its client, so this goes for pools that have been closed too.
 * An embedded pool is the child's own copy, but its rings are still the parent's.
 */
static void sever_from_parent(struct hbuf_pool *pool)
{
	struct hbl_child *child;

	LIST_FOREACH(child, &pool->children, link)
		if (child->sever && (child->shared_with_parent || !hbl_embedded(pool)))
			child->sever(child, true);
}

static void in_child(void)
{
	HBL_NO_CANCEL;
	int saved_errno = errno;
	struct hbuf_pool *pool;

	hbl_fds_forked();
	hbl_caches_forked();
	hbl_private_tables_thaw();
	LIST_FOREACH(pool, &hbl_pools, all) {
		sever_from_parent(pool);
		if (!hbl_embedded(pool))
			become_new_client(pool);
		else if (first_of_embedded_pool(pool))
			hbl_embedded_thaw(&pool->link, true);
		hbl_depot_forked(pool);
		hbl_keep_own_calls(pool);
	}
	pthread_mutex_unlock(&hbl_lock);
	errno = saved_errno;
}

/*
 * Threads call back into the library as they exit, and so does fork(). libhbuf.so is
 * linked so that dlclose() leaves it loaded; this does as much for a plugin that has
 * libhbuf.a in it. Any later, it would have to wait for the loader's lock.
 */
static __attribute__((__constructor__)) void stay_loaded(void)
{
	struct link_map *object;
	Dl_info info;

	if (dladdr1(&hbl_pools, &info, (void **)&object, RTLD_DL_LINKMAP) && object->l_name[0]) {
		/* By name, dlopen() would draw a warning from the linker in a static program. */
		void *(*load)(const char *name, int flags) = dlsym(RTLD_DEFAULT, "dlopen");

		if (load)
			load(object->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
	}
}

static int watch_error;

static void start_watching(void)
{
	watch_error = -pthread_atfork(before_fork, in_parent, in_child);
}

int hbl_watch_forks(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start_watching);
	return watch_error;
}
