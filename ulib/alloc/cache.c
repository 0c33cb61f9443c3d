// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "alloc/cache.h"
#include "client/run.h"

_Static_assert(HBL_STACKS <= HBUF_CACHE_STACKS, "the ABI must have room for every stack");
_Static_assert(sizeof(struct hbl_shortcut) == HBL_SHORTCUT_SIZE, "a serial must hold an offset");

/* Stands in for a table, so that the fast path need not look whether there is one. */
static struct hbl_shortcut no_shortcut;

__thread struct hbl_shortcuts hbl_shortcuts = { .table = &no_shortcut };
static __thread struct hbl_cache *thread_caches __attribute__((tls_model("initial-exec")));

static pthread_key_t exit_key;
static bool have_exit_key;

void hbl_classes_init(struct hbuf_pool *pool)
{
	size_t from = 0, to;

	for (unsigned int nr = 0; nr < HBL_CLASSES; nr++, from = to) {
		uint32_t size = hbuf_class_size(nr);
		uint32_t usable = hbuf_buffer_size(&pool->info.config, size, 0);

		to = size >> HBUF_GRAIN_SHIFT;
		memset(&pool->mark_for[from], (int)hbuf_size_class(usable) + 1, to - from);
	}
}

static void set_limit(struct hbl_cache *cache, unsigned int nr, uint32_t size)
{
	uint64_t limit = cache->pool->info.config.size / HBL_STACK_SHARE / size;

	cache->map->stacks[nr].limit = limit > HBUF_STACK_ENTRIES ? HBUF_STACK_ENTRIES : limit ?: 1;
}

static size_t nr_shortcuts(void)
{
	return hbl_shortcuts.mask / HBL_SHORTCUT_SIZE + 1;
}

static void drop_table(void)
{
	if (hbl_shortcuts.table != &no_shortcut)
		free(hbl_shortcuts.table);
	hbl_shortcuts = (struct hbl_shortcuts){ .table = &no_shortcut };
}

static bool make_shortcut(uint32_t number)
{
	size_t old = nr_shortcuts(), count = old;
	struct hbl_shortcut *table = hbl_shortcuts.table;

	while (count <= number)
		count *= 2;
	if (count > old || table == &no_shortcut) {
		table = aligned_alloc(HBL_SHORTCUT_SIZE, count * HBL_SHORTCUT_SIZE);
		if (!table)
			return false;
		memset(mempcpy(table, hbl_shortcuts.table, old * HBL_SHORTCUT_SIZE), 0,
		       (count - old) * HBL_SHORTCUT_SIZE);
		drop_table();
		hbl_shortcuts = (struct hbl_shortcuts){ table, (count - 1) * HBL_SHORTCUT_SIZE };
	}
	if (!table[number].by_type)
		table[number].by_type = calloc(HBUF_TYPES, sizeof(struct hbl_cache *));
	return table[number].by_type;
}

/* A cache keeps its pool's struct, and so no other pool has had the number meanwhile. */
static void forget_cache(const struct hbl_cache *cache)
{
	struct hbl_shortcut *shortcut = &hbl_shortcuts.table[cache->pool->number];

	shortcut->by_type[cache->type] = NULL;
	if (!cache->type)
		shortcut->serial = 0;
}

/*
 * A close that the program makes meanwhile must end the client before it returns, so this does
 * not enter the pool. Under hbl_lock, a pool that has a size has its client.
 */
static void close_cache(struct hbuf_pool *pool, uint32_t id)
{
	struct hbuf_ioc_object args = { .size = sizeof(args), .value = id };

	pthread_mutex_lock(&hbl_lock);
	hbl_fd_verify(&pool->link.fd);
	if (pool->size)
		pool->link.backend->call(&pool->link, HBUF_IOC_CACHE_CLOSE, &args);
	pthread_mutex_unlock(&hbl_lock);
}

static void cache_destroy(struct hbl_cache *cache)
{
	struct hbuf_pool *pool = cache->pool;

	if (!cache->inherited)
		forget_cache(cache);
	if (cache->map && !cache->inherited) {
		close_cache(pool, cache->id);
		pool->link.backend->unmap(HBUF_MMAP_CACHE, cache->map, sizeof(*cache->map));
	}
	hbl_pool_unref(pool);
	free(cache);
}

static void thread_exit(void *unused)
{
	while (thread_caches) {
		struct hbl_cache *cache = thread_caches;

		thread_caches = cache->next;
		cache_destroy(cache);
	}
	for (size_t number = 0; number < nr_shortcuts(); number++)
		free(hbl_shortcuts.table[number].by_type);
	drop_table();
}

static void create_exit_key(void)
{
	have_exit_key = !pthread_key_create(&exit_key, thread_exit);
}

/* Frees the calling thread's caches that are of no use any more. */
void hbl_caches_reap(void)
{
	struct hbl_cache **link = &thread_caches, *cache;

	while ((cache = *link)) {
		if (cache->inherited || !hbl_is_open(cache->pool)) {
			*link = cache->next;
			cache_destroy(cache);
		} else {
			link = &cache->next;
		}
	}
}

/* In the child. The other threads' caches went with their threads. */
void hbl_caches_forked(void)
{
	for (struct hbl_cache *cache = thread_caches; cache; cache = cache->next) {
		if (cache->inherited || hbl_embedded(cache->pool))
			continue;
		cache->inherited = true;
		forget_cache(cache);
	}
}

/* Asks the back end for a cache, and maps it. Returns NULL if there is none to be had. */
struct hbuf_cache_map *hbl_cache_map(struct hbuf_pool *pool, unsigned int type, uint32_t *id)
{
	int ret = hbl_call_value(pool, HBUF_IOC_CACHE_OPEN, type);
	void *map;

	if (ret < 0)
		return NULL;
	*id = ret;
	if (!hbl_map(pool, HBUF_MMAP_CACHE, *id, sizeof(struct hbuf_cache_map), &map))
		return map;
	hbl_call_value(pool, HBUF_IOC_CACHE_CLOSE, *id);
	return NULL;
}

static struct hbl_cache *cache_create(struct hbuf_pool *pool, unsigned int type)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct hbl_cache *cache;

	hbl_caches_reap();
	pthread_once(&once, create_exit_key);
	if (!have_exit_key || pthread_setspecific(exit_key, &exit_key) ||
	    !make_shortcut(pool->number))
		return NULL;
	cache = malloc(sizeof(*cache));
	if (!cache)
		return NULL;

	*cache = (struct hbl_cache){ .next = thread_caches, .pool = pool, .type = type };
	pool->refs++;
	thread_caches = cache;
	hbl_shortcuts.table[pool->number].by_type[type] = cache;
	cache->map = hbl_cache_map(pool, type, &cache->id);
	for (unsigned int nr = 0; cache->map && nr < HBL_CLASSES; nr++)
		set_limit(cache, nr, hbuf_class_size(nr));
	return cache;
}

static struct hbl_cache *cache_find(const struct hbuf_pool *pool, unsigned int type)
{
	struct hbl_cache **by_type = pool->number < nr_shortcuts() ?
					     hbl_shortcuts.table[pool->number].by_type :
					     NULL;

	return by_type ? by_type[type] : NULL;
}

/* The calling thread's cache, if it has one that it may use. */
struct hbl_cache *hbl_cache_peek(struct hbuf_pool *pool, unsigned int type)
{
	struct hbl_cache *cache = cache_find(pool, type);

	return cache && cache->map && !hbl_deferred(pool) ? cache : NULL;
}

/* Likewise, but makes one if it can. Without one everything works, by system calls. */
struct hbl_cache *hbl_cache_get(struct hbuf_pool *pool, unsigned int type)
{
	/* Read first: a deferred close that we miss below then disowns the shortcut. */
	uint64_t serial = pool->serial;
	struct hbl_cache *cache;

	if (hbl_deferred(pool))
		return NULL;
	cache = cache_find(pool, type) ?: cache_create(pool, type);
	if (!cache || !cache->map)
		return NULL;
	if (!type) {
		hbl_shortcuts.table[pool->number].serial = serial;
		hbl_shortcuts.table[pool->number].map = cache->map;
	}
	return cache;
}

/* The stack for buffers of usable size @size, or HBL_NO_STACK. */
unsigned int hbl_cache_stack(struct hbl_cache *cache, uint32_t size)
{
	unsigned int nr = HBL_NO_STACK;

	if (size <= HBL_CLASS_MAX)
		return hbuf_class_size(hbuf_size_class(size)) == size ? hbuf_size_class(size) : nr;

	for (unsigned int i = 0; i < HBL_SIZED_STACKS; i++) {
		if (cache->sizes[i] == size)
			return HBL_CLASSES + i;
		/* The stacks that were never used come last, and are better than one that is empty. */
		if (!cache->map->stacks[HBL_CLASSES + i].top)
			nr = HBL_CLASSES + i;
		if (!cache->sizes[i])
			break;
	}
	if (nr != HBL_NO_STACK) {
		cache->sizes[nr - HBL_CLASSES] = size;
		cache->refill_count[nr] = 0;
		set_limit(cache, nr, size);
	}
	return nr;
}

/* Each refill asks for twice the last, so a thread that allocates once caches nothing. */
struct hbuf_op hbl_cache_refill_op(struct hbl_cache *cache, unsigned int nr)
{
	uint32_t most = cache->map->stacks[nr].limit - 1, wanted = cache->refill_count[nr];

	cache->refill_count[nr] = 2 * wanted + 1 < most ? 2 * wanted + 1 : most;
	return (struct hbuf_op){
		.code = HBUF_OP_REFILL,
		.id = cache->id,
		.index = nr,
		.len = hbl_stack_size(cache, nr),
		.value = wanted,
	};
}

/* Cuts a stack down to @top. This may end a deferred close, and free @cache. */
void hbl_cache_drain(struct hbl_cache *cache, unsigned int nr, uint32_t top)
{
	struct hbuf_op op = { .code = HBUF_OP_DRAIN, .id = cache->id, .index = nr, .value = top };

	hbl_run_one(cache->pool, &op, HBUF_NOWAIT);
}

/* After a push that found the cache revoked. */
void hbl_cache_drain_revoked(struct hbuf_pool *pool, unsigned int type)
{
	hbl_cache_drain(cache_find(pool, type), 0, HBUF_STACK_ENTRIES);
}
