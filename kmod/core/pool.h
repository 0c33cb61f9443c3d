/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef HBK_POOL_H
#define HBK_POOL_H

#include <linux/kref.h>
#include <linux/rtmutex.h>

#include "budget.h"
#include "heap.h"
#include "slots.h"
#include "wait.h"

/**
 * struct hbk_pool - a pool's books
 * @lock: guards everything below, and every object that belongs to the pool
 * @resize_lock: serialises growing and trimming; taken before @lock
 * @budget: what its records count against; lasts as long as this struct
 * @kref: keeps this struct, and so the lock, for descriptors that outlive the pool
 * @users: keeps the contents: clients, live or dead with holds, and pins
 * @id: random, for telling pools apart
 * @caps: HBUF_CAP_*
 * @memory: the data
 * @handles: the buffer table; each slot's side data is a struct hbk_published
 * @refs: spare references
 * @tables: the users' tables, by id
 * @recent_tables: those used last, by id modulo the length; saves a search of @tables
 * @keyvals: by id
 * @next_id: for @tables and @keyvals
 * @actor: the client whose operation @actor_task is running, or last ran
 * @actor_task: or NULL
 * @clients: live, or dead with holds; in order of id
 * @channels: all of them, in order of id
 * @caches: all of them, of every client
 * @line: allocations that wait for space, oldest first
 * @hungry: clients that asked for a notice when space is freed
 * @calm_at: the jiffy from which revoked caches may be used again
 * @nameless: the key file has been removed, so no stranger can attach any more
 * @nr_clients: live clients
 * @nr_dead: dead clients that still have holds
 * @nr_channels: the length of @channels
 * @nr_tables: the number of @tables
 * @nr_keyvals: the number of @keyvals
 * @nr_caches: the length of @caches
 * @nr_buffers: buffers that are not free
 * @used: their bytes
 * @reader_held: bytes that read-only clients have references to or pins on, once for each
 * @high_water: the most that @used has been
 * @type_used: @used, by type
 * @last_client: the last id given to one
 * @last_channel: likewise
 * @nr_pins: by dma-bufs and drivers
 * @pinned: their sizes, added up
 * @config: with the defaults filled in; never changes
 * @heap: where the buffers lie
 */
struct hbk_pool {
	struct rt_mutex lock;
	struct rt_mutex resize_lock;
	struct hbk_budget budget;
	struct kref kref;
	unsigned long users;
	u64 id;
	u64 caps;
	struct hbk_memory *memory;
	struct hbk_slots handles;
	struct hbk_stock refs;
	struct xarray tables;
	struct hbk_table *recent_tables[HBK_RECENT];
	struct xarray keyvals;
	u32 next_id;
	struct hbk_client *actor;
	struct task_struct *actor_task;
	struct list_head clients;
	struct list_head channels;
	struct list_head caches;
	struct list_head line;
	struct list_head hungry;
	u64 calm_at;
	bool nameless;
	u32 nr_clients;
	u32 nr_dead;
	u32 nr_channels;
	u32 nr_tables;
	u32 nr_keyvals;
	u32 nr_caches;
	u64 nr_buffers;
	u64 used;
	u64 reader_held;
	u64 high_water;
	u64 type_used[HBUF_MAX_TYPES];
	u64 last_client;
	u64 last_channel;
	u64 nr_pins;
	u64 pinned;
	struct hbuf_pool_config config;
	struct hbk_heap heap;
};

/* A waiter lends its priority to the holder, who may be preempted or throttled. */
static inline void hbk_lock(struct hbk_pool *pool)
{
	rt_mutex_lock(&pool->lock);
}

static inline void hbk_unlock(struct hbk_pool *pool)
{
	rt_mutex_unlock(&pool->lock);
}

/* These expect no lock held. */
int hbk_config_resolve(struct hbuf_pool_config *config);
struct hbk_client *hbk_pool_create(const struct hbuf_pool_config *config,
				   struct hbk_memory *memory, u64 caps);
void hbk_pool_use(struct hbk_pool *pool);
void hbk_pool_unuse(struct hbk_pool *pool);
void hbk_pool_put(struct hbk_pool *pool);
int hbk_pool_grow(struct hbk_pool *pool, u64 committed);
int hbk_pool_trim(struct hbk_pool *pool);

void hbk_pool_unuse_and_unlock(struct hbk_pool *pool);
void hbk_pool_yield(struct hbk_pool *pool, unsigned int *steps);
u32 hbk_pool_next_segment(const struct hbk_pool *pool);
int hbk_pool_stat(struct hbk_client *client, struct hbuf_ioc_stat *stat);

/* For an operation that has no way to report a delete callback: its losses wait as others' do. */
static inline void hbk_pool_disown_losses(struct hbk_pool *pool)
{
	pool->actor_task = NULL;
}

#endif
