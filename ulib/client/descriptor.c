// SPDX-License-Identifier: MIT
/* The descriptors that a client lends to the program. */
#include <fcntl.h>

#include "client/client.h"

/* A request that holds this one, unlike the client's own, does not keep the client alive. */
int hbl_make_weak_fd(struct hbuf_pool *pool)
{
	struct hbuf_ioc_object args = { .size = sizeof(args) };

	return pool->link.backend->call(&pool->link, HBUF_IOC_WEAK_FD, &args);
}

static int keep_weak_fd(struct hbuf_pool *pool)
{
	HBL_MAKES_FDS;
	int ret;

	pthread_mutex_lock(&hbl_lock);
	ret = pool->weak_fd < 0 ? hbl_fd_keep(&pool->weak_fd, hbl_make_weak_fd(pool)) : 0;
	/* An older module has only the one kind. */
	ret = ret == -ENOTTY ? pool->link.fd : ret ?: pool->weak_fd;
	pthread_mutex_unlock(&hbl_lock);
	return ret;
}

int hbuf_pool_fd(const struct hbuf_pool *pool)
{
	int fd = __atomic_load_n(&pool->weak_fd, __ATOMIC_ACQUIRE);

	if (hbl_embedded(pool))
		return -EOPNOTSUPP;
	return fd >= 0 ? fd : keep_weak_fd((struct hbuf_pool *)pool);
}

int hbuf_pool_key_fd(const struct hbuf_pool *pool)
{
	if (pool->key_fd < 0 ||
	    (!hbl_writable(pool) && (fcntl(pool->key_fd, F_GETFL) & O_ACCMODE) != O_RDONLY))
		return -EOPNOTSUPP;
	return pool->key_fd;
}
