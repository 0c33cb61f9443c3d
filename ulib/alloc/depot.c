// SPDX-License-Identifier: MIT
#include <string.h>

#include "alloc/cache.h"
#include "alloc/depot.h"
#include "base/spin.h"
#include "client/run.h"

static bool lock(struct hbl_depot *depot)
{
	return hbl_spin_trylock(&depot->locked);
}

static void unlock(struct hbl_depot *depot)
{
	atomic_store_explicit(&depot->locked, false, memory_order_release);
}

static void relist(struct hbl_depot *depot, uint8_t *from, uint8_t *to)
{
	uint8_t moved = *from;

	*from = depot->next[moved];
	depot->next[moved] = *to;
	*to = moved;
}

static void list_all_as_empty(struct hbl_depot *depot)
{
	memset(depot->full, 0, sizeof(depot->full));
	for (int i = 1; i <= HBUF_CACHE_STACKS; i++)
		depot->next[i] = i - 1;
	depot->empty = HBUF_CACHE_STACKS;
	depot->bytes = 0;
}

/* After a shortage. The kernel ends the revocation too, if it can. */
static void drain_revoked(struct hbuf_pool *pool)
{
	struct hbuf_op op = { .code = HBUF_OP_DRAIN, .flags = HBUF_OPF_ALL, .id = pool->depot.id };

	if (hbl_run_entered(pool, &op, 1, 0, HBUF_NOWAIT))
		list_all_as_empty(&pool->depot);
}

/* Moves the top @count buffers of one stack to another, unless the first has been revoked. */
static bool pop_many(struct hbuf_cache_map *map, struct hbuf_stack *from, struct hbuf_stack *to,
		     uint32_t count)
{
	uint32_t top = from->top;

	if (!hbl_set_top(map, from, top - count)) {
		hbl_set_top(map, from, top);
		return false;
	}
	/* The core may be reading @to meanwhile, to count what is cached. */
	for (uint32_t i = 0; i < count; i++)
		__atomic_store_n(&to->entries[i], from->entries[top - count + i], __ATOMIC_RELAXED);
	return true;
}

static bool usable(const struct hbl_cache *cache, unsigned int nr)
{
	return !cache->type && nr < HBL_CLASSES &&
	       !__atomic_load_n(&cache->map->revoked, __ATOMIC_RELAXED);
}

static bool put_locked(struct hbl_cache *cache, unsigned int nr)
{
	struct hbuf_stack *own = &cache->map->stacks[nr], *stack;
	uint32_t count = own->top - own->top / 2;
	uint64_t bytes = (uint64_t)count * hbuf_class_size(nr);
	struct hbuf_pool *pool = cache->pool;
	struct hbl_depot *depot = &pool->depot;

	if (!depot->tried) {
		depot->tried = true;
		depot->map = hbl_cache_map(pool, 0, &depot->id);
		if (depot->map)
			list_all_as_empty(depot);
	}
	if (!depot->map)
		return false;
	if (__atomic_load_n(&depot->map->revoked, __ATOMIC_RELAXED)) {
		drain_revoked(pool);
		return false;
	}
	if (!depot->empty || depot->bytes + bytes > pool->info.config.size / HBL_STACK_SHARE)
		return false;

	stack = &depot->map->stacks[depot->empty - 1];
	if (!pop_many(cache->map, own, stack, count))
		return false;
	relist(depot, &depot->empty, &depot->full[nr]);
	depot->bytes += bytes;
	if (!hbl_set_top(depot->map, stack, count))
		drain_revoked(pool);
	return true;
}

/* Takes half of the thread's full stack @nr. */
bool hbl_depot_put(struct hbl_cache *cache, unsigned int nr)
{
	bool moved;

	if (!usable(cache, nr) || !lock(&cache->pool->depot))
		return false;
	moved = put_locked(cache, nr);
	unlock(&cache->pool->depot);
	return moved;
}

/* Returns how many buffers it wrote to the thread's stack, whose top is still zero. */
static uint32_t get_locked(struct hbl_cache *cache, unsigned int nr)
{
	struct hbl_depot *depot = &cache->pool->depot;
	struct hbuf_stack *stack;
	uint32_t count;

	if (!depot->full[nr])
		return 0;
	stack = &depot->map->stacks[depot->full[nr] - 1];
	count = stack->top;
	if (!pop_many(depot->map, stack, &cache->map->stacks[nr], count)) {
		drain_revoked(cache->pool);
		return 0;
	}
	relist(depot, &depot->full[nr], &depot->empty);
	depot->bytes -= (uint64_t)count * hbuf_class_size(nr);
	return count;
}

/* Fills the thread's stack @nr, if that is empty. */
bool hbl_depot_get(struct hbl_cache *cache, unsigned int nr)
{
	uint32_t count;

	if (!usable(cache, nr) || cache->map->stacks[nr].top || !lock(&cache->pool->depot))
		return false;
	count = get_locked(cache, nr);
	unlock(&cache->pool->depot);
	if (count && !hbl_set_top(cache->map, &cache->map->stacks[nr], count))
		hbl_cache_drain_revoked(cache->pool, 0);
	return count;
}

/*
 * In the child. The module's caches are not inherited. An embedded depot is, but
 * if another thread had it locked, it is left for a shortage to empty.
 */
void hbl_depot_forked(struct hbuf_pool *pool)
{
	if (!hbl_embedded(pool) || pool->depot.locked)
		pool->depot = (struct hbl_depot){};
}

/* When the client ends, which frees what the depot held. */
void hbl_depot_unmap(struct hbuf_pool *pool)
{
	if (pool->depot.map)
		pool->link.backend->unmap(HBUF_MMAP_CACHE, pool->depot.map,
					  sizeof(*pool->depot.map));
}
