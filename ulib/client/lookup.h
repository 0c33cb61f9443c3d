/* SPDX-License-Identifier: MIT */
/* Reading a mapped table, with no lock, while the kernel changes it. */
#ifndef HBL_LOOKUP_H
#define HBL_LOOKUP_H

#include <linux/hbuf_lane.h>

#include "client/run.h"

static inline const struct hbuf_slot *hbl_slot(const struct hbuf_table_map *map, uint32_t index)
{
	return index < __atomic_load_n(&map->capacity, __ATOMIC_ACQUIRE) ? &map->slots[index] :
									   NULL;
}

/* The stamp is checked on both sides of the value, so the two belong together. */
static inline bool hbl_slot_read(const struct hbuf_slot *slot, hbuf_handle handle, uint64_t *value)
{
	if (__atomic_load_n(&slot->stamp, __ATOMIC_ACQUIRE) != handle)
		return false;
	*value = __atomic_load_n(&slot->value, __ATOMIC_ACQUIRE);
	return __atomic_load_n(&slot->stamp, __ATOMIC_RELAXED) == handle;
}

static inline bool hbl_lookup(const struct hbuf_table_map *map, hbuf_handle handle, uint64_t *value)
{
	const struct hbuf_slot *slot = hbl_slot(map, HBUF_HANDLE_INDEX(handle));

	return likely((handle & HBUF_HANDLE_LIVE) && slot && hbl_slot_read(slot, handle, value));
}

/* Whether @handle may name a message in a lane, which the buffer table does not show. */
static inline bool hbl_is_bound(const struct hbuf_table_map *map, hbuf_handle handle)
{
	const struct hbuf_slot *slot = hbl_slot(map, HBUF_HANDLE_INDEX(handle));
	uint64_t stamp = slot ? __atomic_load_n(&slot->stamp, __ATOMIC_ACQUIRE) : 0;

	return (stamp & (HBUF_SLOT_REPLACING | HBUF_HANDLE_LIVE)) == HBUF_SLOT_REPLACING &&
	       hbuf_bound_covers(stamp, handle);
}

/* Looks in the buffer table, once any lane that hides @handle has been settled. */
static inline bool hbl_lookup_settled(struct hbuf_pool *pool, hbuf_handle handle, uint64_t *value)
{
	if (hbl_is_bound(pool->handles, handle))
		hbl_run_one(pool, &(struct hbuf_op){ .code = HBUF_OP_SETTLE, .handle = handle },
			    HBUF_NOWAIT);
	return hbl_lookup(pool->handles, handle, value);
}

/* These fill in a caller's optional outputs. */
static inline void hbl_output(uint64_t *out, uint64_t value)
{
	if (out)
		*out = value;
}

static inline void hbl_output_range(const struct hbuf_pool *pool, uint64_t offset, size_t size,
				    void **data, size_t *len)
{
	if (data)
		*data = pool->base + offset;
	if (len)
		*len = size;
}

#endif
