// SPDX-License-Identifier: MIT
/* The parts of the shim that are too large, or have too much state, for its headers. */
#include <linux/jiffies.h>
#include <linux/rtmutex.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/xarray.h>
#include <sched.h>
#include <stdlib.h>

#include "base/spin.h"

#define LOCK_SPIN_NS 50000
#define LOCK_PAUSES 8

unsigned long hbs_warnings;
long hbs_live_allocations;
bool hbs_fail_copies;
__thread unsigned long hbs_fail_nth;
__thread struct task_struct hbs_task;

void *hbs_alloc(size_t count, size_t size, gfp_t gfp)
{
	void *object;

	if (!(gfp & __GFP_NOFAIL) && hbs_fails())
		return NULL;

	for (;;) {
		object = gfp & __GFP_ZERO ? calloc(count, size) : reallocarray(NULL, count, size);
		if (object || !(gfp & __GFP_NOFAIL))
			break;
		sched_yield();
	}
	if (object)
		__atomic_fetch_add(&hbs_live_allocations, 1, __ATOMIC_RELAXED);
	return object;
}

void hbs_free(void *object)
{
	if (object)
		__atomic_fetch_sub(&hbs_live_allocations, 1, __ATOMIC_RELAXED);
	free(object);
}

/* Where @id is, or would go. */
static u32 xa_position(const struct xarray *xa, unsigned long id)
{
	u32 low = 0, high = xa->count;

	while (low < high) {
		u32 middle = (low + high) / 2;

		if (xa->entries[middle].id < id)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void *hbs_xa_next(const struct xarray *xa, unsigned long *id)
{
	u32 at = xa_position(xa, *id);

	if (at == xa->count)
		return NULL;
	*id = xa->entries[at].id;
	return xa->entries[at].object;
}

void *xa_load(const struct xarray *xa, unsigned long id)
{
	unsigned long found = id;
	void *object = hbs_xa_next(xa, &found);

	return found == id ? object : NULL;
}

void *xa_erase(struct xarray *xa, unsigned long id)
{
	void *object = xa_load(xa, id);
	u32 at = xa_position(xa, id);

	if (object)
		memmove(&xa->entries[at], &xa->entries[at + 1],
			(--xa->count - at) * sizeof(*xa->entries));
	return object;
}

static int xa_make_room(struct xarray *xa, gfp_t gfp)
{
	struct hbs_xa_entry *entries;

	if (xa->count < xa->room)
		return 0;
	entries = kvcalloc(2 * xa->room + 4, sizeof(*entries), gfp);
	if (!entries)
		return -ENOMEM;
	if (xa->count)
		memcpy(entries, xa->entries, xa->count * sizeof(*entries));
	kfree(xa->entries);
	xa->entries = entries;
	xa->room = 2 * xa->room + 4;
	return 0;
}

int xa_alloc_cyclic(struct xarray *xa, u32 *id, void *object, struct xa_limit limit, u32 *next,
		    gfp_t gfp)
{
	u32 at;

	if (xa->count > limit.max - limit.min)
		return -EBUSY;
	if (xa_make_room(xa, gfp))
		return -ENOMEM;

	do {
		*id = *next < limit.min || *next > limit.max ? limit.min : *next;
		*next = *id + 1;
	} while (xa_load(xa, *id));

	at = xa_position(xa, *id);
	memmove(&xa->entries[at + 1], &xa->entries[at], (xa->count++ - at) * sizeof(*xa->entries));
	xa->entries[at] = (struct hbs_xa_entry){ .id = *id, .object = object };
	return 0;
}

/*
 * Linux hands a lock that inherits priority to its sleeper, so once one thread has slept, each
 * sleeps at every turn. Spinning for longer than a wake-up takes prevents that, as in the kernel.
 */
void hbs_lock_contended(pthread_mutex_t *mutex)
{
	u64 until = get_jiffies_64() + LOCK_SPIN_NS;

	while (get_jiffies_64() < until) {
		for (int pauses = 0; pauses < LOCK_PAUSES; pauses++)
			cpu_relax();
		if (!pthread_mutex_trylock(mutex))
			return;
	}
	pthread_mutex_lock(mutex);
}
