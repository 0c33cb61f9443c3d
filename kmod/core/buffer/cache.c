// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/hbuf_lane.h>
#include <linux/jiffies.h>
#include <linux/nospec.h>

#include "core/buffer/cache.h"

/* The steps that looking at every stack of a cache counts as. */
#define HBK_CACHE_STEPS	16

static_assert(sizeof(struct hbuf_cache_map) % HBK_UNIT == 0);
static_assert(HBK_UNIT % sizeof(struct hbuf_stack) == 0);

static struct hbuf_stack *hbk_stack(struct hbk_cache *cache, u32 nr)
{
	size_t at = offsetof(struct hbuf_cache_map, stacks) + nr * sizeof(struct hbuf_stack);

	if (nr >= HBUF_CACHE_STACKS)
		return &cache->bins[nr - HBUF_CACHE_STACKS].stack;
	return cache->units[at / HBK_UNIT] + at % HBK_UNIT;
}

static u32 hbk_stack_top(const struct hbuf_stack *stack)
{
	/* Pairs with the thread's store, which follows the entry and the buffer's last use. */
	u32 top = smp_load_acquire(&stack->top);

	return array_index_nospec(min_t(u32, top, HBUF_STACK_ENTRIES), HBUF_STACK_ENTRIES + 1);
}

/* An entry is only a claim: one that is not the client's own bare buffer is ignored. */
static struct hbk_buf *hbk_stack_entry(const struct hbk_cache *cache,
				       const struct hbuf_stack *stack, u32 i)
{
	u64 grain = READ_ONCE(stack->entries[array_index_nospec(i, HBUF_STACK_ENTRIES)]);
	struct hbk_buf *buf = hbk_find_private(cache->client, grain << HBUF_GRAIN_SHIFT);

	return IS_ERR(buf) || grain == HBUF_STACK_VOID || buf->attached ? NULL : buf;
}

/* Frees a stack's entries from @from up, and returns its top. */
static u32 hbk_stack_free(struct hbk_cache *cache, u32 nr, u32 from)
{
	struct hbuf_stack *stack = hbk_stack(cache, nr);
	u32 top = hbk_stack_top(stack);

	for (u32 i = from; i < top; i++) {
		struct hbk_buf *buf = hbk_stack_entry(cache, stack, i);

		if (buf)
			hbk_free_private(cache->client, buf);
	}
	return top;
}

/* Frees the first @count entries of an untrusted stack, whose thread may yet raise its top. */
void hbk_cache_void(struct hbk_cache *cache, u32 nr, u32 count)
{
	struct hbuf_stack *stack;

	if (nr >= HBUF_CACHE_STACKS)
		return;
	stack = hbk_stack(cache, array_index_nospec(nr, HBUF_CACHE_STACKS));
	for (u32 i = 0; i < min_t(u32, count, HBUF_STACK_ENTRIES); i++) {
		struct hbk_buf *buf = hbk_stack_entry(cache, stack, i);

		WRITE_ONCE(stack->entries[i], HBUF_STACK_VOID);
		if (buf)
			hbk_free_private(cache->client, buf);
	}
}

static void hbk_set_revoked(struct hbk_cache *cache, bool revoked)
{
	struct hbuf_cache_map *map = cache->units[0];

	cache->revoked = revoked;
	WRITE_ONCE(map->revoked, revoked);
}

/* For an active cache. Unless it is the calling thread's, a barrier must follow. */
void hbk_cache_revoke(struct hbk_cache *cache)
{
	struct hbk_cache_set *caches = &cache->client->pool->caches;

	hbk_set_revoked(cache, true);
	list_move_tail(&cache->link, &caches->revoking);
	caches->nr_active--;
}

/*
 * Frees what a revoked cache holds, and returns the steps that it took. The thread may be
 * halfway through a push or a pop, so its tops are left alone. It enters the kernel next.
 */
u32 hbk_cache_take_back(struct hbk_cache *cache)
{
	u32 steps = HBK_CACHE_STEPS;

	for (u32 nr = 0; nr < HBK_STACKS; nr++) {
		u32 top = max_t(u32, hbk_stack_free(cache, nr, cache->floor[nr]), cache->floor[nr]);

		steps += top - cache->floor[nr];
		cache->floor[nr] = top;
	}
	list_del_init(&cache->link);
	return steps;
}

/* Only for the cache's own thread, which cannot be halfway through a push or a pop. */
void hbk_cache_empty(struct hbk_cache *cache)
{
	for (u32 nr = 0; nr < HBK_STACKS; nr++) {
		if (hbk_stack_free(cache, nr, cache->floor[nr]))
			WRITE_ONCE(hbk_stack(cache, nr)->top, 0);
		cache->floor[nr] = 0;
	}
}

/* Adds what @cache holds to @cached, and returns the steps that it took. */
u32 hbk_cache_count(struct hbk_cache *cache, bool own, struct hbk_cached *cached)
{
	u32 steps = HBK_CACHE_STEPS;

	for (u32 nr = 0; nr < HBK_STACKS; nr++) {
		struct hbuf_stack *stack = hbk_stack(cache, nr);
		u32 top = hbk_stack_top(stack);

		for (u32 i = cache->floor[nr]; i < top; i++, steps++) {
			struct hbk_buf *buf = hbk_stack_entry(cache, stack, i);

			if (!buf)
				continue;
			cached->buffers++;
			cached->bytes += hbk_buf_size(buf);
			cached->type_bytes[buf->type] += hbk_buf_size(buf);
			cached->own_buffers += own;
			cached->own_bytes += own ? hbk_buf_size(buf) : 0;
		}
	}
	return steps;
}

/* Lets the thread use an empty, revoked cache, unless its frees must reach the kernel. */
static void hbk_cache_try_activate(struct hbk_cache *cache)
{
	const struct hbk_account *account = cache->client->account;
	struct hbk_cache_set *caches = &cache->client->pool->caches;

	if (hbk_space_wanted(cache->client) || !hbk_account_has_room(account, 0) ||
	    time_before64(get_jiffies_64(), caches->revoked_until))
		return;
	hbk_set_revoked(cache, false);
	cache->serial = ++caches->last_serial;
	list_move_tail(&cache->link, &caches->active);
	caches->nr_active++;
}

/*
 * For the cache's own thread, whenever it enters the kernel. A reclaim misses what the thread
 * pushes after it, and an entry whose pop the thread then undoes.
 */
void hbk_cache_catch_up(struct hbk_cache *cache)
{
	if (cache->revoked) {
		hbk_cache_empty(cache);
		hbk_cache_try_activate(cache);
	}
}

/* The cache that an operation names, brought up to date with any reclaim; or an ERR_PTR(). */
static struct hbk_cache *hbk_op_cache(struct hbk_client *client, const struct hbuf_op *op)
{
	struct hbk_cache *cache = hbk_cache_find(client, op->id);

	if (!cache)
		return ERR_PTR(-EBADF);
	if (op->index >= HBUF_CACHE_STACKS || op->value > HBUF_STACK_ENTRIES)
		return ERR_PTR(-EINVAL);
	hbk_cache_catch_up(cache);
	return cache;
}

/* The bin for @size, which another size may have to give up. */
static struct hbk_bin *hbk_bin_get(struct hbk_cache *cache, u32 size)
{
	struct hbk_bin *bin = hbk_bin_find(cache, size);
	u32 nr = cache->next_bin % HBK_BINS;

	if (bin)
		return bin;
	cache->next_bin++;
	hbk_stack_free(cache, HBUF_CACHE_STACKS + nr, 0);
	cache->bins[nr].stack.top = 0;
	cache->bins[nr].size = size;
	return &cache->bins[nr];
}

/* Moves what a bin has to a stack whose top is @top, up to @wanted. Returns the new top. */
static u32 hbk_bin_move(struct hbuf_stack *bin, struct hbuf_stack *stack, u32 top, u32 wanted)
{
	u32 count = min(bin->top, wanted - min(top, wanted));

	count = array_index_nospec(count, HBUF_STACK_ENTRIES + 1 - top);
	bin->top -= count;
	bin->limit = wanted;
	memcpy(&stack->entries[top], &bin->entries[bin->top], count * sizeof(*bin->entries));
	return top + count;
}

int hbk_op_refill(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hbk_cache *cache = hbk_op_cache(ctx->client, op);
	struct hbuf_stack *stack;
	struct hbk_shape shape;
	u32 top;
	int ret;

	if (IS_ERR(cache))
		return PTR_ERR(cache);
	ret = hbk_heap_shape(&ctx->pool->heap, op->len, 0, cache->type, &shape);
	if (ret || cache->revoked || !list_empty(&ctx->pool->space.waiters))
		return ret;

	stack = hbk_stack(cache, array_index_nospec(op->index, HBUF_CACHE_STACKS));
	top = hbk_bin_move(&hbk_bin_get(cache, shape.size)->stack, stack, hbk_stack_top(stack),
			   op->value);
	ctx->client->account->recycler = cache;
	for (; top < op->value; top++) {
		struct hbk_buf *buf = hbk_alloc_private(ctx->client, &shape);

		if (IS_ERR(buf))
			break;
		WRITE_ONCE(stack->entries[top], buf->grain);
	}
	WRITE_ONCE(stack->top, top);
	return 0;
}

int hbk_op_drain(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hbk_cache *cache;
	u32 nr;

	if ((op->flags & HBUF_OPF_ALL) && (op->index || op->value))
		return -EINVAL;
	cache = hbk_op_cache(ctx->client, op);
	if (IS_ERR(cache))
		return PTR_ERR(cache);

	nr = array_index_nospec(op->index, HBUF_CACHE_STACKS);
	if (op->flags & HBUF_OPF_ALL)
		hbk_cache_empty(cache);
	else if (!cache->revoked && hbk_stack_free(cache, nr, op->value) > op->value)
		WRITE_ONCE(hbk_stack(cache, nr)->top, op->value);
	return 0;
}

static int hbk_cache_commit(struct hbk_cache *cache)
{
	for (u32 i = 0; i < HBK_CACHE_UNITS; i++) {
		cache->units[i] = hbk_region_commit(cache->region, (u64)i * HBK_UNIT);
		if (IS_ERR(cache->units[i]))
			return PTR_ERR(cache->units[i]);
	}
	return 0;
}

/* Returns the new cache's id. */
int hbk_cache_open(struct hbk_client *client, u64 type)
{
	struct hbk_pool *pool = client->pool;
	struct hbk_cache *cache;
	int ret;

	if (type >= HBUF_MAX_TYPES)
		return -EINVAL;
	if (pool->caches.count == HBUF_MAX_CACHES)
		return -EMLINK;

	cache = hbk_record_zalloc(&pool->budget, sizeof(*cache));
	if (IS_ERR(cache))
		return PTR_ERR(cache);
	cache->region = hbk_region_create(&pool->budget, sizeof(struct hbuf_cache_map));
	ret = PTR_ERR_OR_ZERO(cache->region);
	if (ret)
		goto free_cache;
	ret = hbk_cache_commit(cache) ?:
	      hbk_id_alloc(&pool->budget, &client->caches, &client->next_id, cache);
	if (ret < 0)
		goto free_region;

	INIT_LIST_HEAD(&cache->link);
	cache->client = client;
	cache->type = type;
	hbk_set_revoked(cache, true);
	hbk_cache_try_activate(cache);
	pool->caches.count++;
	return ret;

free_region:
	hbk_region_destroy(cache->region);
free_cache:
	hbk_record_free(&pool->budget, cache, sizeof(*cache));
	return ret;
}

/* What it holds stays its client's. */
void hbk_cache_destroy(struct hbk_cache *cache, u32 id)
{
	struct hbk_pool *pool = cache->client->pool;

	if (cache->client->account->recycler == cache)
		cache->client->account->recycler = NULL;
	hbk_id_free(&pool->budget, &cache->client->caches, id);
	list_del(&cache->link);
	pool->caches.nr_active -= !cache->revoked;
	pool->caches.count--;

	hbk_unlock(pool);
	hbk_region_destroy(cache->region);
	hbk_record_free(&pool->budget, cache, sizeof(*cache));
	hbk_lock(pool);
}

int hbk_cache_close(struct hbk_client *client, u32 id)
{
	struct hbk_cache *cache = hbk_cache_find(client, id);

	if (!cache)
		return -EBADF;
	hbk_cache_empty(cache);
	hbk_cache_destroy(cache, id);
	return 0;
}
