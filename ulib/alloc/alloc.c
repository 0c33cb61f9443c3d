// SPDX-License-Identifier: MIT
/* Private buffers. */
#include <string.h>

#include "alloc/attach.h"
#include "alloc/cache.h"
#include "alloc/depot.h"
#include "alloc/marks.h"
#include "client/explain.h"
#include "client/run.h"

/* Asks the kernel for one buffer, and in the same call for more to cache. */
static int alloc_and_refill(struct hbuf_pool *pool, struct hbl_cache *cache, unsigned int nr,
			    uint32_t size, const struct hbuf_alloc_params *params, void **buf)
{
	struct hbuf_op ops[2] = { {
		.code = HBUF_OP_ALLOC,
		.flags = params->flags & HBUF_ALLOC_NOTIFY ? HBUF_OPF_NOTIFY : 0,
		.id = cache ? cache->id : 0,
		.index = params->type,
		.len = size,
		.value = params->align,
	} };
	unsigned int count = 1;

	if (nr != HBL_NO_STACK)
		ops[count++] = hbl_cache_refill_op(cache, nr);
	if (!hbl_run_entered(pool, ops, count, HBUF_OPS_STOP, params->deadline))
		return ops[0].result;
	*buf = hbl_adopt(pool, ops[0].offset, ops[0].len, params->type, false);
	return *buf ? 0 : -ENOMEM;
}

/* Fills an empty stack with what the client has elsewhere, if it can. */
static void restock(struct hbl_cache *cache, unsigned int nr)
{
	bool (*from_lanes)(struct hbl_cache * cache, unsigned int nr) = cache->pool->lanes.restock;

	if (!from_lanes || !from_lanes(cache, nr))
		hbl_depot_get(cache, nr);
}

static int alloc_checked(struct hbuf_pool *pool, uint32_t size,
			 const struct hbuf_alloc_params *params, void **buf)
{
	struct hbl_cache *cache = hbl_cache_get(pool, params->type);
	uint32_t exact, cached;
	unsigned int nr;
	size_t grain;

	/* Up to a unit, a buffer is aligned to any power of two that divides its size. */
	if (!cache || params->align > HBUF_UNIT_SIZE)
		return alloc_and_refill(pool, cache, HBL_NO_STACK, size, params, buf);
	exact = hbuf_buffer_size(&pool->info.config, size, params->align);
	cached = exact <= HBL_CLASS_MAX ? hbuf_class_size(hbuf_size_class(exact)) : exact;

	nr = hbl_cache_stack(cache, cached);
	if (nr != HBL_NO_STACK && !cache->map->stacks[nr].top)
		restock(cache, nr);
	if (nr != HBL_NO_STACK && hbl_pop(cache->map, &cache->map->stacks[nr], &grain)) {
		*buf = hbl_adopt(pool, (uint64_t)grain << HBUF_GRAIN_SHIFT, cached, params->type,
				 false);
		return *buf ? 0 : -ENOMEM;
	}

	/* Rounding up to a class must never be the reason for a refusal or a wait. */
	if (cached != exact) {
		struct hbuf_alloc_params at_once = { .type = params->type };

		if (!alloc_and_refill(pool, cache, nr, cached, &at_once, buf))
			return 0;
		nr = HBL_NO_STACK;
	}
	return alloc_and_refill(pool, cache, nr, exact, params, buf);
}

int hbuf_alloc_with(struct hbuf_pool *pool, size_t size, void **buf,
		    const struct hbuf_alloc_params *params)
{
	static const struct hbuf_alloc_params defaults;
	int ret;

	params = params ?: &defaults;
	if (!size || (params->flags & ~(HBUF_ALLOC_ZERO | HBUF_ALLOC_NOTIFY)) ||
	    params->type >= HBUF_TYPES || (params->align & (params->align - 1)) ||
	    params->reserved[0] || params->reserved[1] || params->reserved[2])
		return -EINVAL;
	if (!hbl_writable(pool))
		return -EROFS;
	if (size > pool->info.config.segment_size)
		return hbl_explain_alloc(pool, size, -EFBIG);

	if (!hbl_enter(pool))
		return -EBADF;
	ret = alloc_checked(pool, size, params, buf);
	if (ret)
		hbl_explain_alloc(pool, size, ret);
	else if (params->flags & HBUF_ALLOC_ZERO)
		memset(*buf, 0, size);
	if (!hbl_is_open(pool))
		ret = -EBADF;
	hbl_leave(pool);
	return ret;
}

/* The fast path for a buffer beyond the classes, whose exact size is whole units. */
static bool alloc_sized(struct hbuf_pool *pool, uint32_t size, void **buf)
{
	struct hbl_cache *cache = hbl_cache_peek(pool, 0);
	uint32_t exact = (size + HBUF_UNIT_SIZE - 1) & -HBUF_UNIT_SIZE;
	unsigned int nr = cache ? hbl_cache_stack(cache, exact) : HBL_NO_STACK;
	size_t grain;

	if (nr == HBL_NO_STACK || !hbl_pop(cache->map, &cache->map->stacks[nr], &grain))
		return false;
	*buf = hbl_adopt(pool, (uint64_t)grain << HBUF_GRAIN_SHIFT, exact, 0, false);
	return *buf;
}

static noinline int alloc_slow(struct hbuf_pool *pool, size_t size, void **buf, uint64_t deadline)
{
	if (size > HBL_CLASS_MAX && size <= pool->info.config.segment_size && hbl_is_open(pool) &&
	    alloc_sized(pool, size, buf))
		return 0;
	return hbuf_alloc_with(pool, size, buf,
			       &(struct hbuf_alloc_params){ .deadline = deadline });
}

static noinline int alloc_unmarked(struct hbuf_pool *pool, size_t grain, void **buf,
				   unsigned int mark)
{
	*buf = hbl_adopt(pool, (uint64_t)grain << HBUF_GRAIN_SHIFT, hbuf_class_size(mark - 1), 0,
			 false);
	return *buf ? 0 : -ENOMEM;
}

static always_inline int alloc_fast(struct hbuf_pool *pool, size_t size, void **buf,
				    uint64_t deadline)
{
	struct hbuf_cache_map *map;
	size_t mark, grain;

	if (unlikely(size - 1 >= HBL_CLASS_MAX || !hbl_shortcut(pool, &map)))
		return alloc_slow(pool, size, buf, deadline);
	mark = pool->mark_for[(size - 1) >> HBUF_GRAIN_SHIFT];
	if (unlikely(!hbl_pop(map, hbl_marked_stack(map, mark), &grain)))
		return alloc_slow(pool, size, buf, deadline);
	if (unlikely(!hbl_has_mark(pool, grain)))
		return alloc_unmarked(pool, grain, buf, mark);

	hbl_mark_store(pool, grain, mark);
	*buf = pool->base + (grain << HBUF_GRAIN_SHIFT);
	return 0;
}

int hbuf_alloc(struct hbuf_pool *pool, size_t size, void **buf)
{
	return alloc_fast(pool, size, buf, HBUF_NOWAIT);
}

int hbuf_alloc_wait(struct hbuf_pool *pool, size_t size, void **buf, uint64_t deadline)
{
	return alloc_fast(pool, size, buf, deadline);
}

static int free_entered(struct hbuf_pool *pool, void *buf)
{
	struct hbuf_op op = { .code = HBUF_OP_FREE, .offset = hbl_offset(pool, buf) };
	int mark = hbl_claim(pool, buf, 0);
	struct hbuf_stack *stack;
	struct hbl_cache *cache;
	unsigned int nr;

	if (mark < 0)
		return mark;
	cache = mark & HBL_MARK_UNCACHED ? NULL : hbl_cache_get(pool, hbl_mark_type(mark));
	nr = cache ? hbl_cache_stack(cache, hbl_marked_size(pool, buf, mark)) : HBL_NO_STACK;
	if (nr == HBL_NO_STACK)
		return hbl_run_one(pool, &op, HBUF_NOWAIT);

	stack = &cache->map->stacks[nr];
	if (!hbl_has_room(stack) && !hbl_depot_put(cache, nr))
		hbl_cache_drain(cache, nr, stack->limit / 2);
	if (!hbl_has_room(stack))
		return hbl_run_one(pool, &op, HBUF_NOWAIT);
	if (!hbl_push(cache->map, stack, stack->top, op.offset >> HBUF_GRAIN_SHIFT))
		hbl_cache_drain_revoked(pool, hbl_mark_type(mark));
	return 0;
}

static noinline int free_slow(struct hbuf_pool *pool, void *buf)
{
	return buf ? HBL_ENTERED(pool, free_entered(pool, buf)) : 0;
}

static noinline int free_revoked(struct hbuf_pool *pool)
{
	hbl_cache_drain_revoked(pool, 0);
	return 0;
}

int hbuf_free(struct hbuf_pool *pool, void *buf)
{
	size_t grain = hbl_grain(pool, buf), mark;
	struct hbuf_cache_map *map;
	struct hbuf_stack *stack;
	uint16_t *mark_at;
	size_t top;

	if (unlikely(!hbl_has_mark(pool, grain)))
		return free_slow(pool, buf);
	mark_at = hbl_mark_at(pool, grain);
	mark = __atomic_load_n(mark_at, __ATOMIC_RELAXED);
	if (unlikely(mark - 1 >= HBL_CLASSES || !hbl_shortcut(pool, &map)))
		return free_slow(pool, buf);
	stack = hbl_marked_stack(map, mark);
	top = stack->top;
	if (unlikely(top >= stack->limit))
		return free_slow(pool, buf);

	__atomic_store_n(mark_at, HBL_MARK_GONE, __ATOMIC_RELAXED);
	return likely(hbl_push(map, stack, top, grain)) ? 0 : free_revoked(pool);
}

ssize_t hbuf_usable_size(const struct hbuf_pool *pool, const void *buf)
{
	int mark = hbl_mark_of(pool, buf);

	return mark < 0 ? mark : (ssize_t)hbl_marked_size(pool, buf, mark);
}

int hbuf_realloc(struct hbuf_pool *pool, size_t size, void **buf)
{
	struct hbuf_op op = { .code = HBUF_OP_EXTEND,
			      .offset = hbl_offset(pool, *buf),
			      .len = size };
	struct hbuf_alloc_params params = {};
	uint32_t old_size;
	void *moved = NULL;
	int mark, ret;

	if (!*buf)
		return hbuf_alloc(pool, size, buf);
	mark = hbl_mark_of(pool, *buf);
	if (mark < 0)
		return mark;
	old_size = hbl_marked_size(pool, *buf, mark);
	if (size <= old_size)
		return 0;

	/* A small buffer's neighbours are in its own block, and never give way. */
	params.type = hbl_mark_type(mark);
	if (old_size > HBUF_MAX_SMALL_SIZE && !hbl_run_one(pool, &op, HBUF_NOWAIT)) {
		hbl_adopt(pool, op.offset, op.len, params.type, mark & HBL_MARK_UNCACHED);
		return 0;
	}

	ret = hbuf_alloc_with(pool, size, &moved, &params);
	if (moved && !ret) {
		ret = mark & HBL_MARK_UNCACHED ? hbl_copy_attachments(pool, 0, *buf, moved) : 0;
		if (ret) {
			hbuf_free(pool, moved);
			return ret;
		}
		memcpy(moved, *buf, old_size);
		hbuf_free(pool, *buf);
		*buf = moved;
		return 0;
	}

	/* That failure emptied the caches, which may have held the space after the buffer. */
	if (old_size <= HBUF_MAX_SMALL_SIZE || hbl_run_one(pool, &op, HBUF_NOWAIT))
		return ret;
	hbl_adopt(pool, op.offset, op.len, params.type, mark & HBL_MARK_UNCACHED);
	return 0;
}
