/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A client, and its parts. command/client.c makes and ends it. */
#ifndef HBK_CLIENT_H
#define HBK_CLIENT_H

#include "core/buffer/pool.h"

/**
 * struct hbk_private_set - a client's private buffers, cached or not; see alloc.c
 * @list: all of them
 * @count: its length
 * @bytes: their sizes, added up
 */
struct hbk_private_set {
	struct hlist_head list;
	u64 count;
	u64 bytes;
};

/**
 * struct hbk_ref_set - a client's references; see ref.c
 * @list: oldest first, other than those in its events' @returned
 * @count: how many times it can put a handle
 * @bytes: the weights of the buffers, once for each reference
 */
struct hbk_ref_set {
	struct list_head list;
	u64 count;
	u64 bytes;
};

/**
 * struct hbk_events - what a client is yet to be told; see command/event.c
 * @waitq: woken when there is something
 * @space: memory has been freed
 * @space_link: in the pool's space watchers, or empty
 * @returned: its references to buffers that it lent, and that have come back
 * @own_deletions: attributes and keyvals that its own operations deleted
 * @other_deletions: and those that anything else did
 */
struct hbk_events {
	struct hbk_waitq waitq;
	bool space;
	struct list_head space_link;
	struct list_head returned;
	struct list_head own_deletions;
	struct list_head other_deletions;
};

/**
 * struct hbk_client_lanes - a client's part in fast channels; see channel/lane.h
 * @known: it has said that it knows them
 * @unaware: it reads the buffer table and does not
 * @joined: the end that joined a lane last. An mmap offset has no room for it and a party.
 * @disputes: buffers that it claims to hold, although their senders' parts deny it
 */
struct hbk_client_lanes {
	bool known;
	bool unaware;
	u32 joined;
	struct list_head disputes;
};

/**
 * struct hbk_client - one user of a pool
 * @pool: has a kref from this client
 * @kref: keeps this struct for the descriptors of its ends and holds
 * @id: for people to tell it by
 * @process: who made it
 * @link: in the pool's clients, until its memory has been given back
 * @writable: never changes
 * @dead: its descriptor has been closed
 * @shut_down: it is about to be closed, and may not wait
 * @nr_holds: while there are any, death leaves @private and @refs alone
 * @nr_keyvals: how many it owns
 * @nr_allocating: its threads that wait for space or for quota
 * @wanted: the size that was last waited for, or refused with an event to follow
 * @account: its quota
 * @private: the buffers that are its alone
 * @refs: the published buffers that it has
 * @entries: the table entries that go when it dies, as a struct hbk_owned for each chunk
 * @events: what it is yet to be told
 * @waits: its threads that wait for space or for an event
 * @ends: of channels
 * @caches: of its threads
 * @next_id: for @ends and @caches
 * @lanes: its part in them
 */
struct hbk_client {
	struct hbk_pool *pool;
	struct kref kref;
	u64 id;
	struct hbk_process *process;
	struct list_head link;
	bool writable;
	bool dead;
	bool shut_down;
	u32 nr_holds;
	u32 nr_keyvals;
	u32 nr_allocating;
	u32 wanted;
	struct hbk_account *account;
	struct hbk_private_set private;
	struct hbk_ref_set refs;
	struct hlist_head entries;
	struct hbk_events events;
	struct hbk_wait_group waits;
	struct hbk_ids ends;
	struct hbk_ids caches;
	u32 next_id;
	struct hbk_client_lanes lanes;
};

/* The last quarter of anything that a pool has a limited number of is kept for writers. */
static inline u32 hbk_limit(bool writable, u32 max)
{
	return writable ? max : max - max / 4;
}

/* Likewise for records. Call it before making one for a client. */
static inline int hbk_check_budget(struct hbk_pool *pool, bool writable)
{
	return writable ? 0 : hbk_charge_upto(&pool->budget, 0, HBK_ALLOW_READ_ONLY);
}

#endif
