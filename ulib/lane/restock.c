// SPDX-License-Identifier: MIT
/* Bringing the buffers that every receiver has released back to a sender's cache. */
#include "alloc/marks.h"
#include "lane/bindings.h"

/*
 * A restock reads every receiver's part, and so should serve many sends. If it finds less than
 * half a stack, and less than this, more buffers are brought into use.
 */
#define RESTOCK_BYTES (256 * 1024)

/* That stops once this share of the pool's first size is bound to the lane. */
#define BOUND_SHARE 4

static uint16_t *idle_list(struct hbl_bindings *bindings, unsigned int nr)
{
	return &bindings->idle[MIN(nr, HBL_CLASSES)];
}

/* The last position that no queue, and no history, still has. Reads the receivers' floors too. */
static uint32_t last_passed(struct hbl_lane *lane, uint32_t *lowest_floor)
{
	uint32_t head = lane->pos, passed = head - MIN(head, lane->control->history);
	struct hbl_bindings *bindings = lane->bindings;
	bool withdraws = false;

	for (uint32_t i = 0; i < bindings->nr_peers; i++) {
		const struct hbuf_lane_party *queue = &lane->control->parties[i + 1];
		struct hbl_peer *peer = &bindings->peers[i];
		uint32_t cursor = hbl_peer_cursor(lane, peer);

		if (hbl_drops_in_lane(queue) && head - cursor > queue->depth) {
			cursor = head - queue->depth;
			withdraws = true;
		}
		passed = MIN(passed, cursor);
		peer->floor = hbl_load_acquire(peer->part->floor);
		*lowest_floor = MIN(*lowest_floor, peer->floor);
	}
	if (withdraws) {
		/* A receiver does the reverse, so it sees this or we see what it holds. */
		hbl_store(lane->sender->withdrawn, head);
		atomic_thread_fence(memory_order_seq_cst);
	}
	return passed;
}

static bool is_held(const struct hbl_bindings *bindings, uint32_t slot)
{
	for (const struct hbl_peer *peer = bindings->peers;
	     peer < bindings->peers + bindings->nr_peers; peer++)
		if (bindings->slots[slot].pos > peer->floor &&
		    hbl_load_acquire(peer->part->held[slot]))
			return true;
	return false;
}

/* Makes idle the buffers in flight that no one has any more. */
static void collect_released(struct hbl_lane *lane)
{
	struct hbl_bindings *bindings = lane->bindings;
	uint32_t floor = UINT32_MAX, passed = last_passed(lane, &floor);
	uint16_t *link = &bindings->oldest, *idle;
	size_t found = *link, next;

	for (; found && bindings->slots[found - 1].pos <= passed; found = next) {
		struct hbl_binding *binding = &bindings->slots[found - 1];

		next = binding->next;
		if (unlikely(binding->pos > floor) && is_held(bindings, found - 1)) {
			*link = found;
			link = &binding->next;
			continue;
		}
		idle = idle_list(bindings, (binding->mark & HBL_MARK_KIND) - 1);
		binding->next = *idle;
		*idle = found;
	}
	*link = found;
	if (!found)
		bindings->last_link = link;
}

/*
 * Writes idle buffers that suit the cache's empty stack @nr to its entries, up to its limit.
 * Returns their number, and in *@taken their list.
 */
static uint32_t take_idle(struct hbl_lane *lane, const struct hbl_cache *cache, unsigned int nr,
			  size_t *taken)
{
	unsigned int mark = cache->type << HBL_MARK_TYPE_SHIFT |
			    (nr < HBL_CLASSES ? nr + 1 : HBL_MARK_SIZED);
	struct hbuf_stack *stack = &cache->map->stacks[nr];
	struct hbl_bindings *bindings = lane->bindings;
	uint32_t size = hbl_stack_size(cache, nr), limit = stack->limit;
	uint16_t *link = idle_list(bindings, nr);
	size_t found = *link, next, count = 0;

	for (*taken = 0; found && count < limit; found = next) {
		struct hbl_binding *binding = &bindings->slots[found - 1];

		next = binding->next;
		if (unlikely(binding->mark != mark ||
			     (nr >= HBL_CLASSES && lane->control->slots[found - 1].size != size))) {
			*link = found;
			link = &binding->next;
			continue;
		}
		hbl_store(stack->entries[count++], binding->grain);
		binding->next = *taken;
		*taken = found;
	}
	*link = found;
	return count;
}

/*
 * Moves buffers to an empty stack. Between the two commits they are in both places or in
 * neither, so a settlement then voids the stack's entries and frees them itself.
 */
static bool commit_restock(struct hbl_lane *lane, struct hbl_cache *cache, unsigned int nr,
			   size_t taken, uint32_t count)
{
	struct hbuf_stack *stack = &cache->map->stacks[nr];
	struct hbuf_lane_sender *sender = lane->sender;
	const struct hbl_binding *slots = lane->bindings->slots;
	bool counted = false;

	hbl_store(sender->restock_cache, cache->id);
	hbl_store(sender->restock_stack, nr);
	hbl_store_release(sender->restock_count, count);

	if (hbl_lane_committed(lane)) {
		for (; taken; taken = slots[taken - 1].next)
			hbl_store(sender->sent[taken - 1].pos, 0);
		/* A reclaim may have missed them, and then only a settlement can free them. */
		if (hbl_set_top(cache->map, stack, count)) {
			hbl_store_release(sender->restock_count, 0);
			if (hbl_lane_committed(lane))
				return true;
			hbl_lane_counted(lane, 0, 0);
			counted = !hbl_load(lane->control->restock_void);
		}
	}
	hbl_lane_leave(lane);
	if (!counted)
		hbl_set_top(cache->map, stack, 0);
	return counted;
}

/* For a stack that a restock has left with @count buffers. */
static void top_up(struct hbl_lane *lane, struct hbl_cache *cache, unsigned int nr, uint32_t count)
{
	struct hbuf_stack *stack = &cache->map->stacks[nr];
	uint32_t enough = MIN(stack->limit / 2, RESTOCK_BYTES / hbl_stack_size(cache, nr));
	struct hbl_bindings *bindings = lane->bindings;
	struct hbuf_op op;

	if (count >= enough || bindings->pool_is_tight ||
	    bindings->count >= lane->control->nr_slots / 2 ||
	    bindings->bytes >= lane->pool->info.config.size / BOUND_SHARE)
		return;
	op = hbl_cache_refill_op(cache, nr);
	op.value = MIN(op.value + count + 1, 2 * enough);
	hbl_run_entered(lane->pool, &op, 1, 0, HBUF_NOWAIT);
	bindings->pool_is_tight = stack->top <= count;
}

static bool restock_locked(struct hbl_lane *lane, struct hbl_cache *cache, unsigned int nr)
{
	uint32_t count;
	size_t taken;

	if (!hbl_lane_runs(lane) || !lane->sends)
		return false;
	collect_released(lane);
	count = take_idle(lane, cache, nr, &taken);
	if (!count || !commit_restock(lane, cache, nr, taken, count))
		return false;
	if (hbl_lane_attached(lane))
		top_up(lane, cache, nr, count);
	return true;
}

static bool restock_from(struct hbl_lane *lane, struct hbl_cache *cache, unsigned int nr)
{
	bool moved;

	if (!hbl_lane_attached(lane) || !lane->sends || !hbl_lane_trylock(lane))
		return false;
	moved = restock_locked(lane, cache, nr);
	hbl_lane_unlock(lane);
	return moved;
}

/* Fills the thread's empty stack @nr from one of its client's lanes. The pool is entered. */
bool hbl_lane_restock(struct hbl_cache *cache, unsigned int nr)
{
	struct hbl_lane *last = hbl_last.sent.lane, *lane;

	if (hbl_load(cache->map->revoked))
		return false;
	if (!hbl_is_last_lane(&hbl_last.sent, cache->pool))
		last = NULL;
	else if (restock_from(last, cache, nr))
		return true;
	hbl_for_each_lane(cache->pool, lane)
		if (lane != last && restock_from(lane, cache, nr))
			return true;
	return false;
}
