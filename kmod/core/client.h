/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef HBK_CLIENT_H
#define HBK_CLIENT_H

#include "pool.h"

/**
 * struct hbk_client - one user of a pool
 * @pool: has a kref from this client
 * @kref: keeps this struct for the descriptors of its ends and holds
 * @writable: never changes
 * @dead: its descriptor has been closed
 * @shut_down: it is about to be closed, and may not wait
 * @space_freed: a HBUF_NOTICE_SPACE is due
 * @account: its quota
 * @buffers: its private buffers, cached or not
 * @refs: its references, oldest first, other than those in @returned
 * @returned: its references for which a HBUF_NOTICE_RETURNED is due
 * @entries: the table entries that go when it dies
 * @own_losses: attributes and keyvals that its own operations ended, to tell it of
 * @other_losses: and those that anything else did
 * @hungry: in pool->hungry, or empty
 * @notices: woken when one is due
 * @waits: its threads that wait for space or for a notice
 * @ends: by id
 * @recent_ends: those that it used last, by id modulo the length; saves a search of @ends
 * @caches: by id
 * @next_id: for @ends and @caches
 * @nr_ends: the number of @ends
 * @nr_keyvals: how many it is the maker of
 * @nr_holds: while there are any, death leaves @buffers and @refs alone
 * @nr_buffers: the length of @buffers
 * @nr_refs: how many times it can put a handle
 * @owned: the bytes of @buffers
 * @held: the bytes that @refs and @returned refer to, once for each
 * @link: in pool->clients, until its memory has been given back
 * @id: for people to tell it by
 * @process: who made it
 */
struct hbk_client {
	struct hbk_pool *pool;
	struct kref kref;
	bool writable;
	bool dead;
	bool shut_down;
	bool space_freed;
	struct hbk_account *account;
	struct hlist_head buffers;
	struct list_head refs;
	struct list_head returned;
	struct hlist_head entries;
	struct list_head own_losses;
	struct list_head other_losses;
	struct list_head hungry;
	struct hbk_waitq notices;
	struct hbk_wait_group waits;
	struct xarray ends;
	struct hbk_end *recent_ends[HBK_RECENT];
	struct xarray caches;
	u32 next_id;
	u32 nr_ends;
	u32 nr_keyvals;
	u32 nr_holds;
	u64 nr_buffers;
	u64 nr_refs;
	u64 owned;
	u64 held;
	struct list_head link;
	u64 id;
	struct hbk_process *process;
};

struct hbk_hold {
	struct hbk_client *client;
	u64 segments[HBUF_MAX_SEGMENTS / 64];
};

/* The last quarter of anything that a pool has a limited number of is kept for writers. */
static inline u32 hbk_limit(bool writable, u32 max)
{
	return writable ? max : max - max / 4;
}

/* All of these take the pool's lock themselves. */
struct hbk_client *hbk_client_create(struct hbk_pool *pool, bool writable);
void hbk_client_close(struct hbk_client *client);
void hbk_client_put(struct hbk_client *client);

struct hbk_hold *hbk_hold_create(struct hbk_client *client);
int hbk_hold_segment(struct hbk_hold *hold, u64 nr);
void hbk_hold_destroy(struct hbk_hold *hold);

#endif
