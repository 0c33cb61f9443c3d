// SPDX-License-Identifier: MIT
/* What keeps a client: its references, its calls under way and its children. */
#include <stdlib.h>

#include "client/client.h"

struct hbl_pool_list hbl_pools;

__thread struct hbl_calls hbl_calls;

void hbl_pool_new_serial(struct hbuf_pool *pool)
{
	static _Atomic uint64_t last_serial;

	pool->serial = (++last_serial * HBL_MAX_POOLS + pool->number) * HBL_SHORTCUT_SIZE;
}

/* Lists the pool in the first gap. The caller holds hbl_lock. */
static bool take_number(struct hbuf_pool *pool)
{
	struct hbuf_pool *other, *before = NULL;

	LIST_FOREACH(other, &hbl_pools, all) {
		if (other->number != pool->number)
			break;
		before = other;
		pool->number++;
	}
	if (pool->number == HBL_MAX_POOLS)
		return false;
	if (before)
		LIST_INSERT_AFTER(before, pool, all);
	else
		LIST_INSERT_HEAD(&hbl_pools, pool, all);
	hbl_pool_new_serial(pool);
	return true;
}

/* Returns a listed pool that has no link yet. */
struct hbuf_pool *hbl_pool_alloc(void (*end)(struct hbuf_pool *pool))
{
	struct hbuf_pool *pool;
	bool listed;

	pool = aligned_alloc(_Alignof(struct hbuf_pool), sizeof(*pool));
	if (!pool)
		return NULL;
	*pool = (struct hbuf_pool){
		.link.fd = -1,
		.key_fd = -1,
		.weak_fd = -1,
		.state = HBL_OPEN,
		.refs = 1,
		.end = end,
	};

	pthread_mutex_lock(&hbl_lock);
	listed = take_number(pool);
	pthread_mutex_unlock(&hbl_lock);
	if (listed)
		return pool;
	free(pool);
	return NULL;
}

void hbl_pool_unref(struct hbuf_pool *pool)
{
	if (--pool->refs)
		return;
	pthread_mutex_lock(&hbl_lock);
	LIST_REMOVE(pool, all);
	pthread_mutex_unlock(&hbl_lock);
	while (pool->kept) {
		struct hbl_kept *kept = pool->kept;

		pool->kept = kept->next;
		free(kept);
	}
	free(pool);
}

/* In a child of fork(), where the calls that other threads had under way will never return. */
void hbl_keep_own_calls(struct hbuf_pool *pool)
{
	uint64_t calls = 0;

	/* Those too deep to be recorded count for every pool, which at worst never ends. */
	for (unsigned int i = 0; i < hbl_calls.nesting; i++)
		calls += i >= HBL_MAX_NESTING || hbl_calls.entered[i] == pool;
	pool->state = (pool->state & ~HBL_CALLS) | calls;
}

bool hbl_pool_in_use(struct hbuf_pool *pool)
{
	struct hbuf_ioc_stat stat = { .size = sizeof(stat) };
	bool children;

	pthread_mutex_lock(&hbl_lock);
	children = !LIST_EMPTY(&pool->children);
	pthread_mutex_unlock(&hbl_lock);

	return children || (!pool->link.backend->call(&pool->link, HBUF_IOC_STAT, &stat) &&
			    (stat.own_buffers || stat.own_refs));
}

/* Only the last call under way can tell that nothing is in use, or about to be. */
void hbl_leave_slow(struct hbuf_pool *pool)
{
	uint64_t state = pool->state, next;

	do {
		next = state - 1 + HBL_CALL_ENDED;
		if (unlikely(state & HBL_DEFERRED) && !(next & HBL_CALLS) && !hbl_pool_in_use(pool))
			next &= ~HBL_OPEN;
	} while (!atomic_compare_exchange_weak(&pool->state, &state, next));

	if (unlikely(!(next & (HBL_OPEN | HBL_CALLS))))
		pool->end(pool);
}

/* The caller holds hbl_lock. */
void hbl_child_add(struct hbuf_pool *pool, struct hbl_child *child)
{
	child->pool = pool;
	pool->refs++;
	LIST_INSERT_HEAD(&pool->children, child, link);
}

/* Disconnects the child, perhaps once more, and unlists it. That may end a deferred close. */
void hbl_child_remove(struct hbl_child *child)
{
	struct hbuf_pool *pool = child->pool;
	bool alive = hbl_enter(pool);

	pthread_mutex_lock(&hbl_lock);
	hbl_fd_verify(&pool->link.fd);
	if (child->disconnect)
		child->disconnect(child, false);
	LIST_REMOVE(child, link);
	pthread_mutex_unlock(&hbl_lock);
	if (alive)
		hbl_leave(pool);
	hbl_pool_unref(pool);
}
