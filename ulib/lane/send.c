// SPDX-License-Identifier: MIT
/* Sending through a lane, in every case. */
#include <string.h>

#include "client/message.h"
#include "lane/send.h"

/* Returns 0 if every queue has room for one more, -EAGAIN, or HBL_AVOID_LANE if the ring has none. */
static noinline int find_room(struct hbl_lane *lane)
{
	struct hbl_bindings *bindings = lane->bindings;
	uint32_t until = HBUF_LANE_LAST_POS;

	for (uint32_t i = 0; i < bindings->nr_peers; i++) {
		const struct hbuf_lane_party *queue = &lane->control->parties[i + 1];
		uint32_t room = HBUF_LANE_RING - 1, cursor;

		if (hbl_drops_in_lane(queue))
			continue;
		cursor = hbl_peer_cursor(lane, &bindings->peers[i]);
		if (queue->flags & HBUF_QUEUEF_BLOCK) {
			uint32_t backlog = hbl_load(queue->backlog);

			if (lane->pos - cursor + backlog >= queue->depth)
				return -EAGAIN;
			room = MIN(room, queue->depth - backlog);
		}
		until = MIN(until, cursor + room);
	}
	bindings->room_until = until;
	return until > lane->pos ? 0 : HBL_AVOID_LANE;
}

static struct hbuf_op bind_op(const struct hbl_lane *lane, uint64_t grain)
{
	return (struct hbuf_op){
		.code = HBUF_OP_LANE_BIND,
		.id = lane->end,
		.offset = grain << HBUF_GRAIN_SHIFT,
	};
}

static void record_binding(struct hbl_lane *lane, uint32_t slot)
{
	const struct hbuf_lane_slot *bound = &lane->control->slots[slot];
	struct hbl_bindings *bindings = lane->bindings;

	bindings->slots[slot].grain = bound->grain;
	*hbl_binding_place(bindings, bound->grain) = slot + 1;
	bindings->count++;
	bindings->bytes += bound->size;
}

/* Binds a buffer, and with it those that the thread's cache will hand out next. */
static noinline void bind(struct hbl_lane *lane, uint32_t grain, uint16_t mark)
{
	struct hbl_cache *cache = hbl_cache_peek(lane->pool, hbl_mark_type(mark));
	struct hbuf_op ops[1 + HBUF_STACK_ENTRIES];
	unsigned int nr = (mark & HBL_MARK_KIND) - 1, count = 0;

	ops[count++] = bind_op(lane, grain);
	if (cache && nr < HBL_CLASSES && lane->bindings->count < lane->control->nr_slots / 2) {
		const struct hbuf_stack *stack = &cache->map->stacks[nr];

		for (uint32_t i = 0; i < stack->top; i++)
			if (!*hbl_binding_place(lane->bindings, stack->entries[i]))
				ops[count++] = bind_op(lane, stack->entries[i]);
	}
	hbl_run_entered(lane->pool, ops, count, 0, HBUF_NOWAIT);
	for (unsigned int i = 0; i < count; i++)
		if (!ops[i].result)
			record_binding(lane, ops[i].index);

	/* The next lane would be filled by large refills of many sizes too. */
	if (cache && ops[0].result == -EMLINK)
		memset(cache->refill_count, 0, sizeof(cache->refill_count));
}

/* The slot of a buffer that has been claimed, or HBL_AVOID_LANE. */
static int find_slot(struct hbl_lane *lane, const void *buf, uint16_t mark)
{
	uint32_t grain = hbl_grain(lane->pool, buf);
	struct hbl_binding *binding;
	int slot;

	/* A lane's buffers go back to a cache, with the size that they were bound with. */
	if (mark & HBL_MARK_UNCACHED)
		return HBL_AVOID_LANE;
	if (!*hbl_binding_place(lane->bindings, grain))
		bind(lane, grain, mark);
	slot = *hbl_binding_place(lane->bindings, grain) - 1;
	if (slot < 0 || hbl_marked_size(lane->pool, buf, mark) != lane->control->slots[slot].size)
		return HBL_AVOID_LANE;
	binding = &lane->bindings->slots[slot];
	binding->mark = mark;
	binding->class_size = (mark & HBL_MARK_KIND) == HBL_MARK_SIZED ?
				      0 :
				      lane->control->slots[slot].size;
	return slot;
}

/* As hbl_claim_bound(), in every case. Fails as hbl_lane_send() does. */
static noinline int claim(struct hbl_lane *lane, const void *buf, size_t len)
{
	int mark = hbl_claim(lane->pool, buf, len), slot;

	if (mark < 0)
		return mark;
	slot = lane->pos < lane->bindings->room_until ? 0 : find_room(lane);
	slot = slot ?: find_slot(lane, buf, mark);
	if (slot < 0)
		hbl_unclaim(lane->pool, hbl_offset(lane->pool, buf), mark);
	return slot;
}

/* For a sender that has seen the lane end. It leaves, and gets back a buffer that did not count. */
static noinline bool send_counted(struct hbl_lane *lane, uint32_t slot)
{
	const struct hbl_binding *binding = &lane->bindings->slots[slot];
	bool counted;

	hbl_lane_counted(lane, 0, 0);
	counted = hbl_load(lane->control->last_pos) >= lane->pos;
	if (!counted)
		hbl_unclaim(lane->pool, (uint64_t)binding->grain << HBUF_GRAIN_SHIFT,
			    binding->mark);
	hbl_lane_leave(lane);
	return counted;
}

bool hbl_lane_finish_send(struct hbl_lane *lane, uint32_t slot)
{
	bool counted;

	if (hbl_load(lane->orders->report_from)) {
		hbl_lane_unlock_and_report(lane, 0);
		return true;
	}
	counted = send_counted(lane, slot);
	hbl_lane_unlock(lane);
	return counted;
}

/* Returns 0, 1 if the kernel must be told, or as hbl_lane_send(). It may leave the lane. */
static always_inline int send_one(struct hbl_lane *lane, struct hbuf_msg *msg)
{
	uint32_t report_from;
	hbuf_handle handle;
	int slot;

	if (unlikely(msg->handle || msg->flags || !hbl_msg_reserved_ok(msg)))
		return HBL_AVOID_LANE;
	slot = hbl_claim_bound(lane, msg->data, msg->len);
	if (unlikely(slot < 0))
		slot = claim(lane, msg->data, msg->len);
	if (unlikely(slot < 0))
		return slot;

	report_from = hbl_commit_send(lane, slot, msg->len, msg->tag);
	handle = hbl_lane_handle(lane, slot, lane->pos);
	if (unlikely(!report_from) && !send_counted(lane, slot))
		return HBL_ASK_KERNEL;
	hbl_msg_sent(msg, handle, 0);
	return lane->pos >= report_from;
}

/* Sends as many as it can. It may also fail as hbl_claim() does. */
int hbl_lane_send(struct hbl_lane *lane, uint32_t end, struct hbuf_msg *msgs, unsigned int count,
		  unsigned int flags)
{
	int ret = hbl_lane_enter(lane, end);
	unsigned int sent = 0;
	bool report = false;

	if (unlikely(ret))
		return ret;
	hbl_set_last_lane(&hbl_last.sent, lane);
	do {
		ret = send_one(lane, &msgs[sent]);
		report |= ret > 0;
	} while (ret >= 0 && ++sent < count && hbl_lane_attached(lane));

	/* A poller that has filled a queue expects an edge when there is room. */
	if (unlikely(flags & HBL_POLLED) && sent && hbl_lane_attached(lane) &&
	    (sent < count ||
	     (lane->pos >= lane->bindings->room_until && find_room(lane) == -EAGAIN)))
		hbl_lane_unlock_and_report(lane, HBUF_OPF_NOTIFY);
	else if (unlikely(report) && hbl_lane_attached(lane))
		hbl_lane_unlock_and_report(lane, 0);
	else
		hbl_lane_unlock(lane);
	return likely(sent) ? (int)sent : ret;
}
