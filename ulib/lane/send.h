/* SPDX-License-Identifier: MIT */
/* The steps of a send, inline so that the usual one makes no call. The lane is locked. */
#ifndef HBL_LANE_SEND_H
#define HBL_LANE_SEND_H

#include "alloc/marks.h"
#include "lane/bindings.h"

/*
 * The usual case: there is room, and the buffer is of a class and has been sent in this lane
 * before. Takes it from the program and returns its slot; or returns -1.
 */
static always_inline int hbl_claim_bound(struct hbl_lane *lane, const void *buf, size_t len)
{
	struct hbl_bindings *bindings = lane->bindings;
	size_t grain = hbl_grain(lane->pool, buf);
	const struct hbl_binding *binding;
	size_t place;
	uint16_t *mark;

	if (unlikely(lane->pos >= bindings->room_until))
		return -1;
	place = *hbl_binding_place(bindings, grain);
	if (unlikely(!place))
		return -1;
	binding = &bindings->slots[place - 1];
	mark = hbl_mark_at(lane->pool, grain);
	if (unlikely(binding->grain != grain || hbl_load(*mark) != binding->mark ||
		     len - 1 >= binding->class_size))
		return -1;
	hbl_store(*mark, HBL_MARK_GONE);
	return (int)place - 1;
}

/* Receivers were the last to read these lines, and a later send's fence would wait for them. */
static always_inline void hbl_prefetch_for_sends(const struct hbl_lane *lane,
						 const struct hbuf_lane_entry *entry,
						 const struct hbl_binding *binding)
{
	const struct hbl_binding *slots = lane->bindings->slots;
	size_t after_next = likely(binding->next) ? slots[binding->next - 1].next : 0;

	prefetchw(entry + 8);
	if (likely(after_next))
		prefetchw(lane->pool->base +
			  ((size_t)slots[after_next - 1].grain << HBUF_GRAIN_SHIFT));
}

/* Returns the sender's report_from. */
static always_inline uint32_t hbl_commit_send(struct hbl_lane *lane, size_t slot, uint32_t len,
					      uint64_t tag)
{
	struct hbl_bindings *bindings = lane->bindings;
	struct hbl_binding *binding = &bindings->slots[slot];
	struct hbuf_lane_sender *sender = lane->sender;
	struct hbuf_lane_sent *sent = &sender->sent[slot];
	uint32_t pos = ++lane->pos;
	struct hbuf_lane_entry *entry = &sender->ring[pos % HBUF_LANE_RING];

	hbl_store(sent->len, len);
	hbl_store(sent->tag, tag);
	hbl_store(sent->pos, pos);
	hbl_store(entry->slot, slot);
	hbl_store(entry->len, len);
	hbl_store(entry->tag, tag);
	hbl_store_release(sender->head, pos);
	hbl_store_release(entry->stamp, pos);

	hbl_prefetch_for_sends(lane, entry, binding);
	binding->pos = pos;
	binding->next = 0;
	*bindings->last_link = slot + 1;
	bindings->last_link = &binding->next;
	return hbl_lane_committed(lane);
}

/* For a send that has reached its report_from. Unlocks, and returns whether the send counted. */
bool hbl_lane_finish_send(struct hbl_lane *lane, uint32_t slot);

/* This one locks the lane itself. It returns a count, -EAGAIN, or what the caller is to do. */
int hbl_lane_send(struct hbl_lane *lane, uint32_t end, struct hbuf_msg *msgs, unsigned int count,
		  unsigned int flags);

#endif
