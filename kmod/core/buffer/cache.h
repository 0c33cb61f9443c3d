/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Per-thread caches of private buffers, which the pool can take back without
 * the thread's help. See struct hbuf_cache_map for the thread's side.
 */
#ifndef HBK_CACHE_H
#define HBK_CACHE_H

#include "core/buffer/alloc.h"

#define HBK_CACHE_UNITS	(sizeof(struct hbuf_cache_map) / HBK_UNIT)

/* A cache has a few more stacks than its thread sees. They are numbered after the others. */
#define HBK_BINS	4
#define HBK_STACKS	(HBUF_CACHE_STACKS + HBK_BINS)

/**
 * struct hbk_bin - released messages of one size, for the next refill of that size
 * @size: of its buffers
 * @stack: its limit is the most that the last such refill asked for
 */
struct hbk_bin {
	u32 size;
	struct hbuf_stack stack;
};

/**
 * struct hbk_cache - the trusted side of one cache
 * @link: in the pool's active or revoking caches; empty once it has been taken back
 * @client: owns every buffer that is validly in it
 * @region: what the thread maps. The client can write all of it at any time.
 * @units: the region's memory
 * @serial: its place among the active caches
 * @type: what refills allocate
 * @revoked: the thread can pop nothing. The mapped word is only a copy.
 * @floor: while @revoked, how much of each stack has been taken back
 * @next_bin: the one to give to the next new size
 * @bins: for the sizes that were refilled last
 */
struct hbk_cache {
	struct list_head link;
	struct hbk_client *client;
	struct hbk_region *region;
	void *units[HBK_CACHE_UNITS];
	u64 serial;
	u8 type;
	bool revoked;
	u8 floor[HBK_STACKS];
	u8 next_bin;
	struct hbk_bin bins[HBK_BINS];
};

/**
 * struct hbk_cached - what some caches held when each was looked at
 * @buffers: their number
 * @bytes: their sizes, added up
 * @own_buffers: those of the client that asked
 * @own_bytes: likewise
 * @type_bytes: @bytes, by type
 *
 * The threads run on meanwhile and can write what they like, so a buffer may count twice.
 */
struct hbk_cached {
	u64 buffers;
	u64 bytes;
	u64 own_buffers;
	u64 own_bytes;
	u64 type_bytes[HBUF_MAX_TYPES];
};

static inline struct hbk_cache *hbk_cache_find(struct hbk_client *client, u32 id)
{
	return hbk_id_find(&client->caches, id);
}

static inline struct hbk_bin *hbk_bin_find(struct hbk_cache *cache, u32 size)
{
	for (struct hbk_bin *bin = cache->bins; bin < cache->bins + HBK_BINS; bin++)
		if (likely(bin->size == size))
			return bin;
	return NULL;
}

/*
 * Frees a buffer that has just lost its handle. A sender would have the heap make the like
 * of it again at once, so it is cached for that sender if there is room and no one waits.
 * Only the thread may change its own stacks, hence the bins.
 */
static __always_inline void hbk_recycle(struct hbk_pool *pool, struct hbk_buf *buf)
{
	struct hbk_cache *cache = buf->account->recycler;
	struct hbk_bin *bin = cache ? hbk_bin_find(cache, hbk_buf_size(buf)) : NULL;

	if (!bin || bin->stack.top >= bin->stack.limit || cache->revoked ||
	    buf->type != cache->type || buf->pins || hbk_space_wanted(cache->client)) {
		hbk_free(pool, buf);
		return;
	}
	hbk_private_add(cache->client, buf);
	bin->stack.entries[bin->stack.top++] = buf->grain;
}

void hbk_cache_revoke(struct hbk_cache *cache);
u32 hbk_cache_take_back(struct hbk_cache *cache);
void hbk_cache_empty(struct hbk_cache *cache);
void hbk_cache_void(struct hbk_cache *cache, u32 nr, u32 count);
void hbk_cache_catch_up(struct hbk_cache *cache);
u32 hbk_cache_count(struct hbk_cache *cache, bool own, struct hbk_cached *cached);

int hbk_cache_open(struct hbk_client *client, u64 type);
/* These two drop the lock. */
void hbk_cache_destroy(struct hbk_cache *cache, u32 id);
int hbk_cache_close(struct hbk_client *client, u32 id);

int hbk_op_refill(struct hbk_context *ctx, struct hbuf_op *op);
int hbk_op_drain(struct hbk_context *ctx, struct hbuf_op *op);

#endif
