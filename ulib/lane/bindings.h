/* SPDX-License-Identifier: MIT */
/*
 * A sender's own records of its lane. A bound buffer is the program's or in a cache, then in
 * flight, then idle once everyone has released it. It stays idle until a thread runs out of
 * that size, so that the kernel can take it back from a sender that has stopped.
 */
#ifndef HBL_BINDINGS_H
#define HBL_BINDINGS_H

#include "alloc/cache.h"
#include "lane/lane.h"

#define HBL_BINDING_HASH_BITS 12

/**
 * struct hbl_binding - a slot
 * @grain: of its buffer
 * @pos: of its last message
 * @class_size: its size, if @mark shows that; or else 0
 * @mark: that the buffer had then
 * @next: in flight, among the idle, or in the order in which a cache will hand them out.
 *	Lists count slots from 1, and end with 0.
 */
struct hbl_binding {
	uint32_t grain;
	uint32_t pos;
	uint32_t class_size;
	uint16_t mark;
	uint16_t next;
};

/**
 * struct hbl_peer - a receiver
 * @part: what it writes, which is only a claim
 * @floor: as last read from there
 */
struct hbl_peer {
	const struct hbuf_lane_receiver *part;
	uint32_t floor;
};

/**
 * struct hbl_bindings - all of them
 * @room_until: the last position that every queue is known to have room for
 * @count: of bound slots
 * @bytes: in their buffers
 * @oldest: the first in flight
 * @last_link: the end of that list
 * @pool_is_tight: an attempt to bring more buffers into use has got none
 * @idle: for each class, and for all other sizes
 * @by_grain: a hash table of the slots, which is never more than half full
 * @slots: by number
 * @nr_peers: the length of @peers
 * @peers: party 1 and up
 */
struct hbl_bindings {
	uint32_t room_until;
	uint32_t count;
	uint64_t bytes;
	uint16_t oldest;
	uint16_t *last_link;
	bool pool_is_tight;
	uint16_t idle[HBL_CLASSES + 1];
	uint16_t by_grain[1 << HBL_BINDING_HASH_BITS];
	struct hbl_binding slots[HBUF_LANE_SLOTS];
	uint32_t nr_peers;
	struct hbl_peer peers[];
};

/* The place in by_grain that has the buffer's slot, or that would. */
static inline uint16_t *hbl_binding_place(struct hbl_bindings *bindings, uint32_t grain)
{
	uint32_t at = grain * 0x9e3779b1U >> (32 - HBL_BINDING_HASH_BITS);

	while (bindings->by_grain[at] && bindings->slots[bindings->by_grain[at] - 1].grain != grain)
		at = (at + 1) % (1 << HBL_BINDING_HASH_BITS);
	return &bindings->by_grain[at];
}

/* Whether the sender may push a message out of this queue without the kernel. */
static inline bool hbl_drops_in_lane(const struct hbuf_lane_party *receiver)
{
	return !(receiver->flags & HBUF_QUEUEF_BLOCK) &&
	       receiver->depth <= HBUF_LANE_MAX_DROP_DEPTH;
}

static inline uint32_t hbl_peer_cursor(const struct hbl_lane *lane, const struct hbl_peer *peer)
{
	uint32_t cursor = HBUF_LANE_CURSOR(hbl_load_acquire(peer->part->progress));

	return cursor < lane->pos ? cursor : lane->pos;
}

bool hbl_lane_restock(struct hbl_cache *cache, unsigned int nr);

#endif
