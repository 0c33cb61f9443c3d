// SPDX-License-Identifier: MIT
/* The core's slots on their own, for a private table. */
#include "backend/backend.h"
#include "base/error.h"
#include "core/table/table.h"
#include "memory.h"

#define NO_GAP U32_MAX

/**
 * struct hbl_slots - a private table's storage
 * @core: the same as a pool's table has
 * @budget: for @core, which needs one although it has no limit here
 * @gap: the index removed last, which lookups see as free but @core still counts as
 *	used. An insert that follows a remove usually wants it back, and then neither
 *	has to touch the bitmaps.
 */
struct hbl_slots {
	struct hbk_slots core;
	u32 gap;
	struct hbk_budget budget;
};

int hbl_slots_create(struct hbl_slots **out, uint32_t max, const struct hbuf_table_map **map)
{
	struct hbl_slots *slots;

	if (max > HBUF_MAX_SLOTS)
		return hbl_table_too_large(max);
	slots = kmalloc(sizeof(*slots), HBK_GFP);
	if (!slots || hbk_budget_init(&slots->budget) ||
	    hbk_slots_init(&slots->core, &slots->budget, max ?: HBK_DEFAULT_TABLE_MAX, 0)) {
		kfree(slots);
		return -ENOMEM;
	}
	slots->gap = NO_GAP;
	*map = slots->core.map;
	*out = slots;
	return 0;
}

void hbl_slots_destroy(struct hbl_slots *slots)
{
	hbk_slots_destroy(&slots->core);
	kfree(slots);
}

/* Returns the core's slots, with nothing left for them to learn. */
static struct hbk_slots *settled(struct hbl_slots *slots)
{
	if (slots->gap != NO_GAP)
		hbk_slots_clear(&slots->core, slots->gap);
	slots->gap = NO_GAP;
	return &slots->core;
}

static noinline int insert_lowest(struct hbl_slots *slots, uint64_t value, uint64_t *handle)
{
	int index = hbk_slots_reserve_lowest(settled(slots));
	u64 fresh;

	if (unlikely(index < 0))
		return index == -ENOSPC ? hbl_table_full() : index;
	fresh = hbk_slots_set(&slots->core, index, value);
	if (handle)
		*handle = fresh;
	return 0;
}

/* These two are hbl_slots_run() for the hottest operations. Their outputs may be NULL. */
int hbl_slots_insert(struct hbl_slots *slots, uint64_t value, uint64_t *handle)
{
	u32 index = slots->gap;

	if (index > slots->core.low || !handle)
		return insert_lowest(slots, value, handle);
	slots->gap = NO_GAP;
	*handle = hbk_slot_fill(&slots->core.map->slots[index], index, value);
	return 0;
}

static noinline int move_gap(struct hbl_slots *slots, u32 index)
{
	settled(slots);
	slots->gap = index;
	return 0;
}

/* @handle has HBUF_HANDLE_LIVE set. Here a slot that was never used is there to read, as zero. */
int hbl_slots_remove(struct hbl_slots *slots, uint64_t handle, uint64_t *value)
{
	struct hbuf_table_map *map = slots->core.map;
	u32 index = HBUF_HANDLE_INDEX(handle);

	if (unlikely(index >= map->capacity || map->slots[index].stamp != handle))
		return -ESTALE;
	if (value)
		*value = map->slots[index].value;
	WRITE_ONCE(map->slots[index].stamp, handle & HBK_GENERATION_MASK);
	if (slots->gap != NO_GAP)
		return move_gap(slots, index);
	slots->gap = index;
	return 0;
}

int hbl_slots_run(struct hbl_slots *private, struct hbuf_op *op)
{
	struct hbk_slots *slots = settled(private);
	int index = 0;

	switch (op->code) {
	case HBUF_OP_TABLE_INSERT:
	case HBUF_OP_TABLE_SET:
		index = hbk_slots_place(slots, op);
		if (index >= 0)
			op->handle = hbk_slots_set(slots, index, op->value);
		break;
	case HBUF_OP_TABLE_LOOKUP:
	case HBUF_OP_TABLE_REMOVE:
		index = hbk_slots_target(slots, op);
		if (index >= 0 && op->code == HBUF_OP_TABLE_REMOVE)
			hbk_slots_clear(slots, index);
		break;
	case HBUF_OP_TABLE_STAT:
		hbk_slots_stat(slots, op);
		break;
	default:
		index = -EOPNOTSUPP;
	}
	if (index == -EEXIST)
		hbl_forget_failure();
	op->result = index == -ENOSPC ? hbl_table_full() : min(index, 0);
	return op->result;
}
