// SPDX-License-Identifier: MIT
/* Questions about a pool, and the calls that resize it. */
#include <string.h>

#include "client/client.h"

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
