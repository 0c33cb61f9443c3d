// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/nospec.h>
#include <linux/random.h>
#include <linux/sched/signal.h>

#include "core/base/slots.h"

/* Spreads the slots' first generations, so that no handle is its neighbour plus two. */
#define HBK_SEED_STEP		0x9e3779b97f4a7c15ULL

static_assert(sizeof(struct hbuf_table_map) == HBK_UNIT);
static_assert(HBUF_MAX_SLOTS / HBK_CHUNK_SLOTS <= 1U << (6 * HBK_FULL_LEVELS));

static u32 hbk_full_words(u32 nr_chunks, int level)
{
	return DIV_ROUND_UP(nr_chunks, 64U << (6 * level));
}

/* The directory and the bitmaps over it are one allocation. */
static size_t hbk_directory_size(u32 nr_chunks)
{
	size_t nr_words = 0;

	for (int level = 0; level < HBK_FULL_LEVELS; level++)
		nr_words += hbk_full_words(nr_chunks, level);
	return nr_words * sizeof(u64) + nr_chunks * sizeof(struct hbk_chunk *);
}

static size_t hbk_chunk_size(const struct hbk_slots *slots)
{
	return sizeof(struct hbk_chunk) + slots->side_size;
}

int hbk_slots_init(struct hbk_slots *slots, struct hbk_budget *budget, u32 max, size_t side_size)
{
	u64 size = (u64)round_up(max, HBK_CHUNK_SLOTS) * sizeof(struct hbuf_slot);

	*slots = (struct hbk_slots){
		.budget = budget,
		.max = max,
		.side_size = side_size,
		.seed = get_random_u64(),
		.region = hbk_region_create(budget, sizeof(*slots->map) + size),
	};
	if (IS_ERR(slots->region))
		return PTR_ERR(slots->region);

	slots->map = hbk_region_commit(slots->region, 0);
	if (IS_ERR(slots->map))
		hbk_region_destroy(slots->region);
	return PTR_ERR_OR_ZERO(slots->map);
}

void hbk_slots_destroy(struct hbk_slots *slots)
{
	WRITE_ONCE(slots->map->capacity, 0);
	for (u32 i = 0; i < slots->nr_chunks; i++) {
		hbk_record_free(slots->budget, slots->chunks[i], hbk_chunk_size(slots));
		cond_resched();
	}
	hbk_record_free(slots->budget, slots->full[0], hbk_directory_size(slots->nr_chunks));
	hbk_region_destroy(slots->region);
}

/* The first bit at or after @from that is set in (chunk->used ^ @invert). */
static u32 hbk_chunk_search(const struct hbk_chunk *chunk, u32 from, u64 invert)
{
	u64 mask = ~0ULL << (from % 64);

	for (u32 word = from / 64; word < HBK_CHUNK_WORDS; word++, mask = ~0ULL) {
		u64 bits = (chunk->used[word] ^ invert) & mask;

		if (bits)
			return word * 64 + __ffs64(bits);
	}
	return HBK_CHUNK_SLOTS;
}

/* Climb until a word has a clear bit to the right, then follow clear bits down. */
static u32 hbk_next_unfilled_chunk(const struct hbk_slots *slots, u32 pos)
{
	int level;

	for (level = 0; level < HBK_FULL_LEVELS; level++, pos = pos / 64 + 1) {
		u64 room;

		if (pos / 64 >= hbk_full_words(slots->nr_chunks, level))
			return slots->nr_chunks;
		room = ~slots->full[level][pos / 64] & (~0ULL << (pos % 64));
		if (room) {
			pos = round_down(pos, 64) + __ffs64(room);
			break;
		}
	}
	if (level == HBK_FULL_LEVELS)
		return slots->nr_chunks;

	while (level--) {
		if (pos >= hbk_full_words(slots->nr_chunks, level))
			return slots->nr_chunks;
		pos = pos * 64 + __ffs64(~slots->full[level][pos]);
	}
	return pos;
}

u32 hbk_slots_next_free(const struct hbk_slots *slots, u32 from)
{
	u32 nr = from / HBK_CHUNK_SLOTS, bit = from % HBK_CHUNK_SLOTS;

	while (nr < slots->nr_chunks && slots->chunks[nr]) {
		bit = hbk_chunk_search(slots->chunks[nr], bit, ~0ULL);
		if (bit < HBK_CHUNK_SLOTS)
			break;
		nr = hbk_next_unfilled_chunk(slots, nr + 1);
		bit = 0;
	}
	return min(nr * HBK_CHUNK_SLOTS + bit, slots->max);
}

u32 hbk_slots_next_used(const struct hbk_slots *slots, u32 from)
{
	u32 bit = from % HBK_CHUNK_SLOTS;

	for (u32 nr = from / HBK_CHUNK_SLOTS; nr < slots->nr_chunks; nr++, bit = 0) {
		struct hbk_chunk *chunk = slots->chunks[array_index_nospec(nr, slots->nr_chunks)];

		if (!chunk)
			continue;
		bit = hbk_chunk_search(chunk, bit, 0);
		if (bit < HBK_CHUNK_SLOTS)
			return nr * HBK_CHUNK_SLOTS + bit;
	}
	return slots->max;
}

static int hbk_grow_directory(struct hbk_slots *slots, u32 nr_chunks)
{
	u64 *words = hbk_record_zalloc(slots->budget, hbk_directory_size(nr_chunks));
	u64 *old = slots->full[0];
	struct hbk_chunk **chunks;

	if (IS_ERR(words))
		return PTR_ERR(words);
	for (int level = 0; level < HBK_FULL_LEVELS; level++) {
		for (u32 i = 0; i < hbk_full_words(slots->nr_chunks, level); i++)
			words[i] = slots->full[level][i];
		slots->full[level] = words;
		words += hbk_full_words(nr_chunks, level);
	}
	chunks = (struct hbk_chunk **)words;
	for (u32 i = 0; i < slots->nr_chunks; i++)
		chunks[i] = slots->chunks[i];

	hbk_record_free(slots->budget, old, hbk_directory_size(slots->nr_chunks));
	slots->chunks = chunks;
	slots->nr_chunks = nr_chunks;
	return 0;
}

static int hbk_add_chunk(struct hbk_slots *slots, u32 nr)
{
	u32 first = nr * HBK_CHUNK_SLOTS, capacity;
	struct hbk_chunk *chunk;
	int ret;

	ret = nr < slots->nr_chunks ? 0 : hbk_grow_directory(slots, 1U << fls(nr));
	if (ret)
		return ret;

	chunk = hbk_record_zalloc(slots->budget, hbk_chunk_size(slots));
	if (IS_ERR(chunk))
		return PTR_ERR(chunk);
	chunk->slots = hbk_region_commit(slots->region, sizeof(*slots->map) + (u64)nr * HBK_UNIT);
	ret = PTR_ERR_OR_ZERO(chunk->slots);
	if (ret) {
		hbk_record_free(slots->budget, chunk, hbk_chunk_size(slots));
		return ret;
	}

	for (u32 i = 0; i < HBK_CHUNK_SLOTS; i++)
		WRITE_ONCE(chunk->slots[i].stamp,
			   (slots->seed + (first + i) * HBK_SEED_STEP) & HBK_GENERATION_MASK);
	slots->chunks[nr] = chunk;

	capacity = clamp(first + HBK_CHUNK_SLOTS, slots->map->capacity, slots->max);
	/* A reader that sees the new capacity may touch the new unit. */
	smp_store_release(&slots->map->capacity, capacity);
	return 0;
}

/* Makes sure that hbk_slots_set() has somewhere to write. */
int hbk_slots_reserve(struct hbk_slots *slots, u32 index)
{
	u32 nr = index / HBK_CHUNK_SLOTS;

	if (unlikely(index >= slots->max))
		return -ENOSPC;
	if (likely(nr < slots->nr_chunks &&
		   slots->chunks[array_index_nospec(nr, slots->nr_chunks)]))
		return 0;
	return hbk_add_chunk(slots, nr);
}

/* A word of chunk @nr has become full, and so perhaps the chunk. */
void hbk_slots_word_filled(struct hbk_slots *slots, u32 nr)
{
	const u64 *used = slots->chunks[nr]->used;
	u64 all = used[0] & used[1] & used[2] & used[3];

	static_assert(HBK_CHUNK_WORDS == 4);
	for (int level = 0; level < HBK_FULL_LEVELS && all == ~0ULL; level++, nr /= 64) {
		slots->full[level][nr / 64] |= BIT_ULL(nr % 64);
		all = slots->full[level][nr / 64];
	}
}

void hbk_slots_word_opened(struct hbk_slots *slots, u32 nr)
{
	for (int level = 0; level < HBK_FULL_LEVELS; level++, nr /= 64) {
		u64 *word = &slots->full[level][nr / 64];

		if (!(*word & BIT_ULL(nr % 64)))
			break;
		*word &= ~BIT_ULL(nr % 64);
	}
}

/* For a free slot that has been reserved. Returns the handle of its last generation. */
u64 hbk_slots_set_aside(struct hbk_slots *slots, u32 index, u64 value)
{
	struct hbuf_slot *slot = hbk_slot(slots, index);
	u64 generation = slot->stamp & HBK_GENERATION_MASK;

	hbk_slots_mark_used(slots, hbk_used_word(slots, index), index);
	/* As in hbk_slot_fill(). */
	smp_store_release(&slot->value, value);
	/* Likewise. */
	smp_store_release(&slot->stamp, generation | HBUF_SLOT_REPLACING);
	return generation | index << 1 | HBUF_HANDLE_LIVE;
}

/* The slot at an untrusted handle's index, if that is set aside; or NULL. */
const struct hbuf_slot *hbk_slots_aside(const struct hbk_slots *slots, u64 handle)
{
	u32 index = HBUF_HANDLE_INDEX(handle);

	if (index >= slots->nr_chunks * HBK_CHUNK_SLOTS || hbk_slots_at(slots, &index) ||
	    !slots->chunks[index / HBK_CHUNK_SLOTS])
		return NULL;
	return hbk_slot(slots, index)->stamp & HBUF_SLOT_REPLACING ? hbk_slot(slots, index) : NULL;
}

/* For a slot that is set aside, and whose next @generations have been handed out. */
void hbk_slots_skip(struct hbk_slots *slots, u32 index, u32 generations)
{
	struct hbuf_slot *slot = hbk_slot(slots, index);

	WRITE_ONCE(slot->stamp, slot->stamp + generations * HBK_GENERATION);
}

/* For a set, or a cyclic insert. */
int hbk_slots_place_as_asked(struct hbk_slots *slots, const struct hbuf_op *op)
{
	u32 index = op->index, probe = index;
	int ret;

	if (op->code == HBUF_OP_TABLE_SET) {
		if (index >= slots->max)
			return -ERANGE;
		if ((op->flags & HBUF_OPF_EXCL) && hbk_slots_at(slots, &probe))
			return -EEXIST;
	} else {
		index = hbk_slots_next_free(slots, slots->cursor);
		if (index == slots->max)
			index = hbk_slots_next_free(slots, slots->low);
	}

	ret = hbk_slots_reserve(slots, index);
	if (ret)
		return ret;
	if (op->flags & HBUF_OPF_CYCLIC)
		slots->cursor = index + 1;
	/* To the directory, which may be far shorter than the maximum. */
	return array_index_nospec(index, slots->nr_chunks * HBK_CHUNK_SLOTS);
}

int hbk_slots_target_index(const struct hbk_slots *slots, struct hbuf_op *op)
{
	struct hbuf_slot *slot;
	u32 index = op->index;

	if (op->handle)
		return -EINVAL;
	if (op->flags & HBUF_OPF_NEXT)
		index = hbk_slots_next_used(slots, index);

	slot = hbk_slots_at(slots, &index);
	if (!slot)
		return -ENOENT;
	op->handle = slot->stamp;
	op->value = slot->value;
	return index;
}

void hbk_slots_stat(struct hbk_slots *slots, struct hbuf_op *op)
{
	op->len = slots->count;
	op->index = hbk_slots_next_free(slots, slots->low);
	op->offset = slots->max;
}
