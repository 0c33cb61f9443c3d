/* SPDX-License-Identifier: MIT */
/* The thread's side of struct hbuf_cache_map: a stack of free buffers for each size. */
#ifndef HBL_CACHE_H
#define HBL_CACHE_H

#include "client/client.h"

/* After the classes' stacks come these, each for whatever exact size it last held. */
#define HBL_SIZED_STACKS 16
#define HBL_STACKS (HBL_CLASSES + HBL_SIZED_STACKS)
#define HBL_NO_STACK 0xff

/* A stack, or the depot, holds at most this share of a pool's first size, or one buffer. */
#define HBL_STACK_SHARE 8

/**
 * struct hbl_cache - one thread's cache of one type, in one pool
 * @next: the thread's other caches. Only the thread itself touches any of them.
 * @pool: whose struct it keeps
 * @map: NULL if the back end had no cache to give
 * @id: the back end's name for it
 * @type: of its buffers
 * @inherited: it was the parent's, and fork() left no mapping of it
 * @sizes: what the sized stacks hold
 * @refill_count: for each stack, how many buffers its next refill asks for
 */
struct hbl_cache {
	struct hbl_cache *next;
	struct hbuf_pool *pool;
	struct hbuf_cache_map *map;
	uint32_t id;
	uint8_t type;
	bool inherited;
	uint32_t sizes[HBL_SIZED_STACKS];
	uint8_t refill_count[HBL_STACKS];
};

/**
 * struct hbl_shortcut - one thread's way to its caches in one pool
 * @serial: if this is the pool's, the fast path may use @map
 * @map: that of the cache of type 0
 * @by_type: HBUF_TYPES caches or NULLs; or NULL
 */
struct hbl_shortcut {
	_Alignas(HBL_SHORTCUT_SIZE) uint64_t serial;
	struct hbuf_cache_map *map;
	struct hbl_cache **by_type;
};

/**
 * struct hbl_shortcuts - a thread's shortcuts, by the pool's number
 * @table: grows, in powers of two, to take in every number that the thread has used
 * @mask: the offset of its last entry. A number beyond that finds another pool's serial.
 */
extern __thread struct hbl_shortcuts {
	struct hbl_shortcut *table;
	size_t mask;
} hbl_shortcuts __attribute__((tls_model("initial-exec"), visibility("hidden")));

static inline bool hbl_shortcut(const struct hbuf_pool *pool, struct hbuf_cache_map **map)
{
	uint64_t serial = atomic_load_explicit(&pool->serial, memory_order_relaxed);
	const struct hbl_shortcut *shortcut =
		(void *)((char *)hbl_shortcuts.table + (serial & hbl_shortcuts.mask));

	*map = shortcut->map;
	return shortcut->serial == serial;
}

/*
 * Stores a new top, and returns false if the kernel wants the cache back. The
 * fence that this order needs is paid for by the kernel, when it revokes.
 */
static inline bool hbl_set_top(struct hbuf_cache_map *map, struct hbuf_stack *stack, uint32_t top)
{
	__atomic_store_n(&stack->top, top, __ATOMIC_RELEASE);
	atomic_signal_fence(memory_order_seq_cst);
	return !__atomic_load_n(&map->revoked, __ATOMIC_RELAXED);
}

/* The stack for a mark that is a class plus one. */
static inline struct hbuf_stack *hbl_marked_stack(struct hbuf_cache_map *map, size_t mark)
{
	struct hbuf_stack *stack = &map->stacks[mark - 1];

	/* Or GCC works out the address again for each member. */
	__asm__("" : "+r"(stack));
	return stack;
}

static inline bool hbl_pop(struct hbuf_cache_map *map, struct hbuf_stack *stack, size_t *grain)
{
	size_t top = stack->top;

	if (unlikely(!top--))
		return false;
	/* Or GCC keeps the old value, and the new one twice. */
	__asm__("" : "+r"(top));
	if (unlikely(!hbl_set_top(map, stack, top))) {
		hbl_set_top(map, stack, top + 1);
		return false;
	}
	*grain = stack->entries[top];
	return true;
}

static inline bool hbl_has_room(const struct hbuf_stack *stack)
{
	return stack->top < stack->limit;
}

/* The stack must have room above its @top. If this returns false, call hbl_cache_drain_revoked(). */
static inline bool hbl_push(struct hbuf_cache_map *map, struct hbuf_stack *stack, size_t top,
			    uint32_t grain)
{
	__atomic_store_n(&stack->entries[top], grain, __ATOMIC_RELAXED);
	return hbl_set_top(map, stack, top + 1);
}

/* The size of the buffers in a stack. */
static inline uint32_t hbl_stack_size(const struct hbl_cache *cache, unsigned int nr)
{
	return nr < HBL_CLASSES ? hbuf_class_size(nr) : cache->sizes[nr - HBL_CLASSES];
}

void hbl_classes_init(struct hbuf_pool *pool);

struct hbuf_cache_map *hbl_cache_map(struct hbuf_pool *pool, unsigned int type, uint32_t *id);
struct hbl_cache *hbl_cache_peek(struct hbuf_pool *pool, unsigned int type);
struct hbl_cache *hbl_cache_get(struct hbuf_pool *pool, unsigned int type);
unsigned int hbl_cache_stack(struct hbl_cache *cache, uint32_t size);
struct hbuf_op hbl_cache_refill_op(struct hbl_cache *cache, unsigned int nr);
void hbl_cache_drain(struct hbl_cache *cache, unsigned int nr, uint32_t top);
void hbl_cache_drain_revoked(struct hbuf_pool *pool, unsigned int type);
void hbl_caches_reap(void);
void hbl_caches_forked(void);

#endif
