/* SPDX-License-Identifier: MIT */
/* A client as the library keeps it, and the way from there to its back end. */
#ifndef HBL_CLIENT_H
#define HBL_CLIENT_H

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "backend/backend.h"
#include "base/args.h"
#include "base/compiler.h"
#include "base/fd.h"
#include "base/lock.h"
#include "hbuf.h"

/*
 * Threads cache buffers by the ABI's size classes, and go on with those to 1 MiB. Beyond
 * that an eighth is too many bytes to waste, and a buffer is cached by its exact size.
 */
#define HBL_CLASSES 96
#define HBL_CLASS_MAX (1U << 20)

/**
 * struct hbl_child - something opened from a pool, which counts as a use of it
 * @link: in the pool's children
 * @pool: whose struct it keeps, even once the client has been closed
 * @disconnect: if set, cuts it off from the client, because that is being closed or,
 *	with @forked, because it is the parent's. Called under hbl_lock.
 * @shared_with_parent: fork() does not copy it, even if it copies the pool
 */
struct hbl_child {
	LIST_ENTRY(hbl_child) link;
	struct hbuf_pool *pool;
	void (*disconnect)(struct hbl_child *child, bool forked);
	bool shared_with_parent;
};

/* The parts of a pool's state, which change together. */
#define HBL_CALLS UINT64_C(0x3fffffff) /* under way */
#define HBL_OPEN (UINT64_C(1) << 30)
#define HBL_DEFERRED (UINT64_C(1) << 31)   /* close it once it is not in use */
#define HBL_CALL_ENDED (UINT64_C(1) << 32) /* counts, so that no state comes round again */

/* A serial's low bits are the offset of the pool's shortcut in a thread's table. */
#define HBL_SHORTCUT_SIZE 32
#define HBL_MAX_POOLS (1U << 20)

/**
 * struct hbl_depot - stacks of free buffers of type 0, each filled and emptied in one go
 * @locked: guards the rest. Nobody waits long for it, as the kernel can serve instead.
 * @tried: the back end has been asked for @map
 * @id: the back end's name for it
 * @map: or NULL
 * @bytes: in its stacks
 * @empty: the first of the stacks that hold nothing. Lists count from 1, and end with 0.
 * @full: for each class, the first of its stacks
 * @next: for each stack, the next in its list
 */
struct hbl_depot {
	atomic_uint locked;
	bool tried;
	uint32_t id;
	struct hbuf_cache_map *map;
	uint64_t bytes;
	uint8_t empty;
	uint8_t full[HBL_CLASSES];
	uint8_t next[HBUF_CACHE_STACKS + 1];
};

struct hbl_cache;

/**
 * struct hbl_lanes - see lane/lane.h
 * @op_flag: HBUF_OPF_LANE, or 0 if the module has no lanes
 * @joined: may be walked with no lock
 * @spare: under hbl_lock
 * @last_ticket: see struct hbuf_lane_receiver
 * @restock: hbl_lane_restock(), once an end has sent through a lane. It is above alloc/.
 */
struct hbl_lanes {
	uint16_t op_flag;
	struct hbl_lane *_Atomic joined;
	struct hbl_lane *spare;
	_Atomic uint32_t last_ticket;
	bool (*_Atomic restock)(struct hbl_cache *cache, unsigned int nr);
};

/* The start of an allocation that is freed with its pool's struct. */
struct hbl_kept {
	struct hbl_kept *next;
};

/**
 * struct hbuf_pool - a client
 * @serial: never repeated; a new one disowns every thread's shortcut to its cache
 * @number: the lowest number that no other in hbl_pools had
 * @base: the pool's memory
 * @size: how much of it is mapped
 * @grains: how much of it has marks, in grains
 * @marks: see alloc/marks.h
 * @handles: the buffer table
 * @key_fd: or -1
 * @weak_fd: from hbuf_pool_fd(), or -1 until someone asks for it
 * @lanes: of its ends
 * @info: what never changes
 * @link: the back end
 * @state: HBL_OPEN and so on. The client lasts while it is open or a call is under way.
 * @refs: keeps this struct: one for the client, one for each child and thread cache
 * @all: in hbl_pools, which is in order of @number
 * @children: under hbl_lock
 * @kept: likewise
 * @keyvals: the callbacks of those that it made; under hbl_lock
 * @has_callbacks: it has had some, so a call that releases anything may have to run them
 * @end: tears the client down, once it is closed and its last call has returned. Any
 *	layer can make that call, so this is how they reach pool/, which is above them.
 * @depot: see alloc/depot.h
 * @mark_for: by size in grains, less one: the class that meets the pool's alignment, plus one
 */
struct hbuf_pool {
	_Atomic uint64_t serial;
	char *base;
	size_t size;
	size_t grains;
	uint16_t *marks;
	const struct hbuf_table_map *handles;
	int key_fd;
	int weak_fd;
	uint32_t number;
	struct hbl_lanes lanes;
	struct hbuf_ioc_info info;
	struct hbl_link link;
	_Alignas(64) _Atomic uint64_t state;
	atomic_uint refs;
	LIST_ENTRY(hbuf_pool) all;
	LIST_HEAD(, hbl_child) children;
	struct hbl_kept *kept;
	LIST_HEAD(, hbl_keyval) keyvals;
	atomic_bool has_callbacks;
	void (*end)(struct hbuf_pool *pool);
	_Alignas(64) struct hbl_depot depot;
	_Alignas(64) uint8_t mark_for[HBL_CLASS_MAX >> HBUF_GRAIN_SHIFT];
};

/* Every client of this process, under hbl_lock. */
extern LIST_HEAD(hbl_pool_list, hbuf_pool) hbl_pools;

struct hbuf_pool *hbl_pool_alloc(void (*end)(struct hbuf_pool *pool));
void hbl_pool_new_serial(struct hbuf_pool *pool);
void hbl_pool_unref(struct hbuf_pool *pool);
bool hbl_pool_in_use(struct hbuf_pool *pool);
int hbl_make_weak_fd(struct hbuf_pool *pool);

#define HBL_MAX_NESTING 16

/* The calls that this thread is in, innermost last. Callbacks nest them. */
extern __thread struct hbl_calls {
	unsigned int nesting;
	const struct hbuf_pool *entered[HBL_MAX_NESTING];
} hbl_calls __attribute__((tls_model("initial-exec"), visibility("hidden")));

void hbl_leave_slow(struct hbuf_pool *pool);
void hbl_keep_own_calls(struct hbuf_pool *pool);

/*
 * Keeps the client and its mappings until hbl_leave(), unless it has been closed.
 * A call that can wait must do so around all of its work.
 */
static inline bool hbl_enter(struct hbuf_pool *pool)
{
	uint64_t state = atomic_load_explicit(&pool->state, memory_order_relaxed);

	do {
		if (unlikely(!(state & HBL_OPEN)))
			return false;
	} while (unlikely(!atomic_compare_exchange_weak(&pool->state, &state, state + 1)));
	if (likely(hbl_calls.nesting < HBL_MAX_NESTING))
		hbl_calls.entered[hbl_calls.nesting] = pool;
	hbl_calls.nesting++;
	return true;
}

static inline void hbl_leave(struct hbuf_pool *pool)
{
	uint64_t state = atomic_load_explicit(&pool->state, memory_order_relaxed);

	hbl_calls.nesting--;
	if (unlikely((state & (HBL_OPEN | HBL_DEFERRED)) != HBL_OPEN ||
		     !atomic_compare_exchange_weak(&pool->state, &state,
						   state - 1 + HBL_CALL_ENDED)))
		hbl_leave_slow(pool);
}

/* The result of @call, made between the two; or -EBADF. */
#define HBL_ENTERED(pool, call)                      \
	({                                           \
		struct hbuf_pool *entered_ = (pool); \
		int result_ = -EBADF;                \
		if (hbl_enter(entered_)) {           \
			result_ = (call);            \
			hbl_leave(entered_);         \
		}                                    \
		result_;                             \
	})

void hbl_child_add(struct hbuf_pool *pool, struct hbl_child *child);
void hbl_child_remove(struct hbl_child *child);

int hbl_link_open(struct hbl_link *link, const char *server);
int hbl_call(struct hbuf_pool *pool, unsigned int cmd, void *args);
int hbl_call_value(struct hbuf_pool *pool, unsigned int cmd, uint64_t value);
int hbl_call_named(struct hbuf_pool *pool, unsigned int cmd, const char *name, uint32_t flags,
		   uint64_t value);
int hbl_map(struct hbuf_pool *pool, unsigned int kind, uint32_t id, uint64_t size, void **map);

void hbl_config_from_params(struct hbuf_pool_config *config, const struct hbuf_pool_params *params);
void hbl_params_from_config(struct hbuf_pool_params *params, const struct hbuf_pool_config *config);

static inline bool hbl_is_open(const struct hbuf_pool *pool)
{
	return pool->state & HBL_OPEN;
}

static inline bool hbl_deferred(const struct hbuf_pool *pool)
{
	return pool->state & HBL_DEFERRED;
}

static inline bool hbl_writable(const struct hbuf_pool *pool)
{
	return !(pool->info.flags & HBUF_INFO_RDONLY);
}

static inline bool hbl_embedded(const struct hbuf_pool *pool)
{
	return pool->link.backend == &hbl_embedded_backend;
}

/* At or beyond pool->size if @data is not in the pool. */
static inline size_t hbl_offset(const struct hbuf_pool *pool, const void *data)
{
	return (uintptr_t)data - (uintptr_t)pool->base;
}

/* At or beyond pool->grains unless @data starts a grain: a rotation keeps the low bits. */
static inline size_t hbl_grain(const struct hbuf_pool *pool, const void *data)
{
	size_t offset = hbl_offset(pool, data);

	return offset >> HBUF_GRAIN_SHIFT | offset << (8 * sizeof(offset) - HBUF_GRAIN_SHIFT);
}

/* The last segment may be short. */
static inline struct hbuf_segment hbl_segment(const struct hbuf_pool *pool, unsigned int nr)
{
	size_t size = pool->info.config.segment_size, left = pool->size - nr * size;

	return (struct hbuf_segment){ pool->base + nr * size, left < size ? left : size };
}

static inline uint64_t hbl_table_bytes(uint32_t slots)
{
	return sizeof(struct hbuf_table_map) + (uint64_t)slots * sizeof(struct hbuf_slot);
}

#endif
