// SPDX-License-Identifier: MIT
/* Questions about a pool, and the calls that resize it. */
#include <fcntl.h>
#include <string.h>

#include "pool.h"

/* The ABI's config and the header's params name these fields alike. */
#define COPY_POOL_SETTINGS(to, from)                                                    \
	do {                                                                            \
		(to)->size = (from)->size;                                              \
		(to)->max_size = (from)->max_size;                                      \
		(to)->segment_size = (from)->segment_size;                              \
		(to)->quota = (from)->quota;                                            \
		(to)->reader_quota = (from)->reader_quota;                              \
		(to)->align = (from)->align;                                            \
		(to)->align_from = (from)->align_from;                                  \
		memcpy((to)->block_size, (from)->block_size, sizeof((to)->block_size)); \
		memcpy((to)->arena_of, (from)->arena_of, sizeof((to)->arena_of));       \
		memcpy((to)->provider, (from)->provider, sizeof((to)->provider));       \
		(to)->memory_flags = (from)->memory_flags;                              \
		(to)->node = (from)->node;                                              \
	} while (0)

void hbl_config_from_params(struct hbuf_pool_config *config, const struct hbuf_pool_params *params)
{
	COPY_POOL_SETTINGS(config, params);
}

void hbl_params_from_config(struct hbuf_pool_params *params, const struct hbuf_pool_config *config)
{
	memset(params, 0, sizeof(*params));
	COPY_POOL_SETTINGS(params, config);
}

void hbuf_pool_get_params(const struct hbuf_pool *pool, struct hbuf_pool_params *params)
{
	hbl_params_from_config(params, &pool->info.config);
}

/* A request that holds this one, unlike the client's own, does not keep the client alive. */
int hbl_make_weak_fd(struct hbuf_pool *pool)
{
	struct hbuf_ioc_object args = { .size = sizeof(args) };

	return hbl_ioctl(pool->link.fd, HBUF_IOC_WEAK_FD, &args);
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

uint64_t hbuf_pool_features(const struct hbuf_pool *pool)
{
	return pool->info.caps;
}

bool hbuf_pool_same(const struct hbuf_pool *a, const struct hbuf_pool *b)
{
	return a->info.pool_id == b->info.pool_id;
}

int hbuf_pool_stat(struct hbuf_pool *pool, struct hbuf_pool_stats *stats)
{
	struct hbuf_ioc_stat stat = { .size = sizeof(stat) };
	uint64_t max_size = pool->info.config.max_size;
	int ret = hbl_call(pool, HBUF_IOC_STAT, &stat);

	if (ret)
		return ret;
	*stats = (struct hbuf_pool_stats){
		.committed = stat.committed,
		.max_size = max_size,
		.used = stat.used,
		.cached = stat.cached,
		.high_water = stat.high_water,
		.percent_free = 100.0 * (double)(max_size - stat.used) / (double)max_size,
		.buffers = stat.buffers,
		.handles = stat.handles,
		.clients = stat.clients,
		.dead_clients = stat.dead_clients,
		.own_quota = stat.own_quota,
		.own_used = stat.own_used,
		.own_buffers = stat.own_buffers,
		.own_refs = stat.own_refs,
	};
	memcpy(stats->type_used, stat.type_used, sizeof(stats->type_used));
	return 0;
}

ssize_t hbuf_pool_largest(struct hbuf_pool *pool)
{
	struct hbuf_ioc_stat stat = { .size = sizeof(stat), .flags = HBUF_STAT_RECLAIM };

	return hbl_call(pool, HBUF_IOC_STAT, &stat) ?: (ssize_t)stat.largest;
}

int hbuf_pool_segments(struct hbuf_pool *pool, struct hbuf_segment *segments, unsigned int count)
{
	struct hbuf_ioc_stat stat = { .size = sizeof(stat) };
	int found = 0, ret = hbl_call(pool, HBUF_IOC_STAT, &stat);

	if (ret)
		return ret;
	for (unsigned int nr = 0; nr < HBUF_MAX_SEGMENTS; nr++) {
		if (!(stat.segments[nr / 64] >> nr % 64 & 1))
			continue;
		if (found < count)
			segments[found] = hbl_segment(pool, nr);
		found++;
	}
	return found;
}

int hbuf_pool_grow(struct hbuf_pool *pool, uint64_t size)
{
	return hbl_call_value(pool, HBUF_IOC_GROW, size);
}

int hbuf_pool_trim(struct hbuf_pool *pool)
{
	return hbl_call_value(pool, HBUF_IOC_TRIM, 0);
}

int hbuf_pool_set_quota(struct hbuf_pool *pool, uint64_t quota)
{
	return hbl_call_value(pool, HBUF_IOC_QUOTA, quota);
}
