/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A pool, and its parts. Each part names the file that changes it. */
#ifndef HBK_POOL_H
#define HBK_POOL_H

#include <linux/kref.h>

#include "core/base/ids.h"
#include "core/base/slots.h"
#include "core/base/wait.h"
#include "core/heap/heap.h"

/**
 * struct hbk_usage - buffers that are not free; see alloc.c
 * @buffers: their number
 * @bytes: their sizes, added up
 * @private_bytes: those of them that are private, cached or not
 * @high_water: the most that @bytes has been
 * @type_bytes: @bytes, by type
 */
struct hbk_usage {
	u64 buffers;
	u64 bytes;
	u64 private_bytes;
	u64 high_water;
	u64 type_bytes[HBUF_MAX_TYPES];
};

#define HBK_GATE_OPEN	U32_MAX

/**
 * struct hbk_space - who waits for memory; see command/shortage.c
 * @waiters: allocations, oldest first
 * @watchers: clients that asked for an event when memory is freed
 * @gate: the largest allocation that may overtake the first waiter
 * @epoch: marks the buffers of overtaking allocations
 * @overtaken: some have, in this @epoch
 * @mixed: the waiters may not all ask for the same
 */
struct hbk_space {
	struct list_head waiters;
	struct list_head watchers;
	u32 gate;
	u32 epoch;
	bool overtaken;
	bool mixed;
};

/* One for each power of two from a grain to the largest buffer. */
#define HBK_DROP_CLASSES	25

/**
 * struct hbk_droppable - buffers that only droppable messages refer to; see droppable.c
 * @bytes: their sizes, added up
 * @by_size: oldest first
 */
struct hbk_droppable {
	u64 bytes;
	struct list_head by_size[HBK_DROP_CLASSES];
};

/**
 * struct hbk_published_set - published buffers; see ref.c
 * @table: the buffer table; each slot's side data is a struct hbk_published
 * @spare_refs: of struct hbk_ref
 * @read_only_bytes: what read-only clients have references to or pins on, once for each
 * @droppable: those that a shortage may free
 */
struct hbk_published_set {
	struct hbk_slots table;
	struct hbk_stock spare_refs;
	u64 read_only_bytes;
	struct hbk_droppable droppable;
};

/**
 * struct hbk_cache_set - every client's caches; see cache.c
 * @active: those that their threads can use, by rising serial
 * @revoking: those that have been revoked, and are still to be emptied
 * @count: of all caches
 * @nr_active: the length of @active
 * @last_serial: the last one given to a cache
 * @revoked_until: the jiffy from which revoked caches may be used again
 * @backoff_ms: how far ahead that was last set
 * @scans: of @active since the last sweep
 * @next_sweep: the jiffy from which there may be another
 */
struct hbk_cache_set {
	struct list_head active;
	struct list_head revoking;
	u32 count;
	u32 nr_active;
	u64 last_serial;
	u64 revoked_until;
	u32 backoff_ms;
	u32 scans;
	u64 next_sweep;
};

/**
 * struct hbk_channel_set - see channel/channel.c
 * @list: in order of id
 * @count: its length
 * @last_id: the last one given to a channel
 * @key_removed: the key file has gone, so no new process can attach
 */
struct hbk_channel_set {
	struct list_head list;
	u32 count;
	u64 last_id;
	bool key_removed;
};

/**
 * struct hbk_lane_set - see channel/lane.h
 * @running: by rising serial
 * @last_serial: the last one given to a lane
 * @nr_unaware: live clients that would take a lane's handles for stale
 */
struct hbk_lane_set {
	struct list_head running;
	u64 last_serial;
	u32 nr_unaware;
};

/**
 * struct hbk_client_set - see command/client.c
 * @list: live clients, and dead ones that still have holds; in order of id
 * @nr_live: the first kind
 * @nr_dead: the second
 * @last_id: the last one given to a client
 */
struct hbk_client_set {
	struct list_head list;
	u32 nr_live;
	u32 nr_dead;
	u64 last_id;
};

/**
 * struct hbk_pin_set - the pins of dma-bufs and drivers; see command/pin.c
 * @origins: a struct hbk_pin_origin for each, oldest first
 * @count: their number
 * @bytes: their sizes, added up
 */
struct hbk_pin_set {
	struct list_head origins;
	u64 count;
	u64 bytes;
};

/**
 * struct hbk_import_totals - other drivers' files; see attach.c
 * @count: their number
 * @bytes: their sizes, added up
 */
struct hbk_import_totals {
	u32 count;
	u64 bytes;
};

/**
 * struct hbk_pool - a pool
 * @kref: keeps this struct, with the locks and @budget, for descriptors that outlive the pool
 * @id: random, for telling pools apart
 * @caps: HBUF_CAP_*
 * @config: with the defaults filled in
 * @memory: the data
 * @budget: what its records count against
 * @resize_lock: serialises growing and trimming; taken before @lock
 * @lock: guards all that follows, and every object that belongs to the pool. A waiter
 *	lends its priority to the holder, who may be preempted or throttled.
 * @users: keeps the contents: clients, live or dead with holds
 * @emptied: the contents have gone, and only @pins keep the memory
 * @heap: where the buffers lie
 * @usage: how much of it is in use
 * @space: who waits for more
 * @published: the buffers that have handles
 * @caches: free buffers that threads keep
 * @clients: who uses the pool
 * @channels: by name
 * @lanes: of those that are fast
 * @pins: memory that devices may be using
 * @imports: what its buffers keep of others' memory
 * @tables: see table/table.c
 * @keyvals: see attr.c
 * @next_id: for @tables and @keyvals
 */
struct hbk_pool {
	struct kref kref;
	u64 id;
	u64 caps;
	struct hbuf_pool_config config;
	struct hbk_memory *memory;
	struct hbk_budget budget;
	struct rt_mutex resize_lock;
	struct rt_mutex lock;
	unsigned long users;
	bool emptied;
	struct hbk_heap heap;
	struct hbk_usage usage;
	struct hbk_space space;
	struct hbk_published_set published;
	struct hbk_cache_set caches;
	struct hbk_client_set clients;
	struct hbk_channel_set channels;
	struct hbk_lane_set lanes;
	struct hbk_pin_set pins;
	struct hbk_import_totals imports;
	struct hbk_ids tables;
	struct hbk_ids keyvals;
	u32 next_id;
};

/* These two are for the core alone. */
static inline void hbk_lock(struct hbk_pool *pool)
{
	rt_mutex_lock(&pool->lock);
}

static inline void hbk_unlock(struct hbk_pool *pool)
{
	rt_mutex_unlock(&pool->lock);
}

#endif
