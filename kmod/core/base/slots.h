/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * An array of generation-checked slots that userspace reads without a lock.
 * The caller serialises changes; nothing here knows of pools.
 */
#ifndef HBK_SLOTS_H
#define HBK_SLOTS_H

#include <linux/nospec.h>

#include "core/base/budget.h"

#define HBK_GENERATION		BIT_ULL(HBUF_HANDLE_GEN_SHIFT)
#define HBK_GENERATION_MASK	(~(HBK_GENERATION - 1))

#define HBK_CHUNK_SLOTS		((u32)(HBK_UNIT / sizeof(struct hbuf_slot)))
#define HBK_CHUNK_WORDS		(HBK_CHUNK_SLOTS / 64)
#define HBK_FULL_LEVELS		3

/* One unit's worth of slots. Chunks appear on first use, and stay. */
struct hbk_chunk {
	struct hbuf_slot *slots;
	u64 used[HBK_CHUNK_WORDS];
	u64 side[];	/* the owner's data for this chunk, which userspace never sees */
};

/**
 * struct hbk_slots - a table's storage
 * @budget: what its memory counts against
 * @region: what userspace maps
 * @map: the region's first unit
 * @chunks: the directory; NULL where no slot was ever used
 * @full: a bit for each full chunk, then for each full word of the level below
 * @nr_chunks: the length of @chunks
 * @max: the number of indexes
 * @count: the number in use
 * @low: no index below this one is free
 * @cursor: where a cyclic search starts
 * @side_size: the size of one chunk's side data
 * @seed: where generations start
 */
struct hbk_slots {
	struct hbk_budget *budget;
	struct hbk_region *region;
	struct hbuf_table_map *map;
	struct hbk_chunk **chunks;
	u64 *full[HBK_FULL_LEVELS];
	u32 nr_chunks;
	u32 max;
	u32 count;
	u32 low;
	u32 cursor;
	u32 side_size;
	u64 seed;
};

int hbk_slots_init(struct hbk_slots *slots, struct hbk_budget *budget, u32 max, size_t side_size);
/* Expects the pool's lock not to be held. */
void hbk_slots_destroy(struct hbk_slots *slots);

/* The searches return slots->max if there is no such index. */
u32 hbk_slots_next_free(const struct hbk_slots *slots, u32 from);
u32 hbk_slots_next_used(const struct hbk_slots *slots, u32 from);

int hbk_slots_reserve(struct hbk_slots *slots, u32 index);
void hbk_slots_word_filled(struct hbk_slots *slots, u32 nr);
void hbk_slots_word_opened(struct hbk_slots *slots, u32 nr);

/* A slot that is set aside is in use but has no entry, until it is set or cleared. */
u64 hbk_slots_set_aside(struct hbk_slots *slots, u32 index, u64 value);
const struct hbuf_slot *hbk_slots_aside(const struct hbk_slots *slots, u64 handle);
void hbk_slots_skip(struct hbk_slots *slots, u32 index, u32 generations);

/* What a table operation means for the slots; the same for a pool's table and a private one. */
int hbk_slots_place_as_asked(struct hbk_slots *slots, const struct hbuf_op *op);
int hbk_slots_target_index(const struct hbk_slots *slots, struct hbuf_op *op);
void hbk_slots_stat(struct hbk_slots *slots, struct hbuf_op *op);

/* These three need an index that has been reserved. */
static inline struct hbuf_slot *hbk_slot(const struct hbk_slots *slots, u32 index)
{
	return &slots->chunks[index / HBK_CHUNK_SLOTS]->slots[index % HBK_CHUNK_SLOTS];
}

static inline void *hbk_chunk_side(const struct hbk_slots *slots, u32 index)
{
	return slots->chunks[index / HBK_CHUNK_SLOTS]->side;
}

static inline u64 *hbk_used_word(const struct hbk_slots *slots, u32 index)
{
	return &slots->chunks[index / HBK_CHUNK_SLOTS]->used[index % HBK_CHUNK_SLOTS / 64];
}

/* Returns the lowest free index, with somewhere for hbk_slots_set() to write; or an error. */
static __always_inline int hbk_slots_reserve_lowest(struct hbk_slots *slots)
{
	u32 index = slots->low, nr = index / HBK_CHUNK_SLOTS;

	/* It is usually in the same word as the last. */
	if (likely(nr < slots->nr_chunks && slots->chunks[nr] && ~*hbk_used_word(slots, index))) {
		index = round_down(index, 64) + __ffs64(~*hbk_used_word(slots, index));
		slots->low = index;
		return likely(index < slots->max) ? index : -ENOSPC;
	}
	slots->low = hbk_slots_next_free(slots, index);
	return hbk_slots_reserve(slots, slots->low) ?: slots->low;
}

/* Starts the next generation of @slot, which readers take for free by now. Returns its handle. */
static __always_inline u64 hbk_slot_fill(struct hbuf_slot *slot, u32 index, u64 value)
{
	u64 generation = (slot->stamp & HBK_GENERATION_MASK) + HBK_GENERATION;
	u64 handle = generation | index << 1 | HBUF_HANDLE_LIVE;

	/* A reader that sees the new value must then see that the old stamp has gone. */
	smp_store_release(&slot->value, value);
	/* A reader that sees the new stamp must then see the new value. */
	smp_store_release(&slot->stamp, handle);
	return handle;
}

static __always_inline void hbk_slots_mark_used(struct hbk_slots *slots, u64 *used, u32 index)
{
	slots->count++;
	*used |= BIT_ULL(index % 64);
	if (unlikely(!~*used))
		hbk_slots_word_filled(slots, index / HBK_CHUNK_SLOTS);
}

/* Fills or replaces a reserved slot, and returns its new handle. */
static __always_inline u64 hbk_slots_set(struct hbk_slots *slots, u32 index, u64 value)
{
	struct hbuf_slot *slot = hbk_slot(slots, index);
	u64 *used = hbk_used_word(slots, index);

	if (unlikely(*used & BIT_ULL(index % 64)))
		WRITE_ONCE(slot->stamp, (slot->stamp & HBK_GENERATION_MASK) | HBUF_SLOT_REPLACING);
	else
		hbk_slots_mark_used(slots, used, index);
	return hbk_slot_fill(slot, index, value);
}

static __always_inline void hbk_slots_clear(struct hbk_slots *slots, u32 index)
{
	struct hbuf_slot *slot = hbk_slot(slots, index);
	u64 *used = hbk_used_word(slots, index), before = *used;

	WRITE_ONCE(slot->stamp, slot->stamp & HBK_GENERATION_MASK);
	*used = before & ~BIT_ULL(index % 64);
	slots->count--;
	slots->low = min(slots->low, index);
	if (unlikely(!~before))
		hbk_slots_word_opened(slots, index / HBK_CHUNK_SLOTS);
}

/*
 * Returns the entry at an untrusted index, or NULL if there is none. Clamps *@index
 * either way, as the caller's own test of the result can be mispredicted too.
 */
static __always_inline struct hbuf_slot *hbk_slots_at(const struct hbk_slots *slots, u32 *index)
{
	u32 limit = slots->nr_chunks * HBK_CHUNK_SLOTS;
	bool beyond = *index >= limit;
	struct hbuf_slot *slot;

	*index = array_index_nospec(*index, limit);
	if (unlikely(beyond || !slots->chunks[*index / HBK_CHUNK_SLOTS]))
		return NULL;
	slot = hbk_slot(slots, *index);
	return slot->stamp & HBUF_HANDLE_LIVE ? slot : NULL;
}

/* Returns the index that @handle names, or -ESTALE. */
static __always_inline int hbk_slots_find(const struct hbk_slots *slots, u64 handle)
{
	u32 index = HBUF_HANDLE_INDEX(handle);
	struct hbuf_slot *slot = hbk_slots_at(slots, &index);

	return likely(slot && slot->stamp == handle) ? index : -ESTALE;
}

/* Returns the index, reserved, that an insert or a set is to fill; or an error. */
static __always_inline int hbk_slots_place(struct hbk_slots *slots, const struct hbuf_op *op)
{
	if (likely(op->code == HBUF_OP_TABLE_INSERT && !(op->flags & HBUF_OPF_CYCLIC)))
		return hbk_slots_reserve_lowest(slots);
	return hbk_slots_place_as_asked(slots, op);
}

/* Returns the index that a lookup or a remove means, and sets its outputs; or an error. */
static __always_inline int hbk_slots_target(const struct hbk_slots *slots, struct hbuf_op *op)
{
	int index;

	if (op->flags & (HBUF_OPF_AT | HBUF_OPF_NEXT))
		return hbk_slots_target_index(slots, op);
	index = unlikely(op->index) ? -EINVAL : hbk_slots_find(slots, op->handle);
	if (likely(index >= 0))
		op->value = hbk_slot(slots, index)->value;
	return index;
}

#endif
