/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * The pages of a lane, through which a fast channel's messages pass with no system call.
 * Documentation/lanes.rst has the protocol; most programs want <hbuf.h> instead.
 *
 * A lane's parties are its sender, which is party 0, and one receiver for each queue. Each
 * part of a lane has one writer. A message has a position, counted from 1, and its buffer
 * has a slot, which the kernel has bound it to.
 *
 * A party commits each step with one store, runs a full fence, and loads its report_from.
 * If its position has reached that, it follows with HBUF_OP_LANE_REPORT.
 */
#ifndef _UAPI_LINUX_HBUF_LANE_H
#define _UAPI_LINUX_HBUF_LANE_H

#include <linux/hbuf.h>

/* For HBUF_IOC_LANES: the version of these layouts, and of the protocol. */
#define HBUF_LANE_VERSION	1

#define HBUF_LANE_RING		1024
#define HBUF_LANE_SLOTS		2048
#define HBUF_LANE_PARTIES	(1 + 1 + HBUF_MAX_QUEUES)
#define HBUF_LANE_LAST_POS	(1U << 30)
/* A queue that is deeper drops only in the kernel, since the sender would overwrite its entries. */
#define HBUF_LANE_MAX_DROP_DEPTH (HBUF_LANE_RING - 1)

/*
 * Ids for HBUF_MMAP_LANE. They name parts of the lane that the client joined last, so its
 * threads must take turns to join and map. A party's own part is writable. The sender can
 * read every part, and everyone the sender's.
 */
#define HBUF_LANE_CONTROL	0	/* struct hbuf_lane_control, read-only */
#define HBUF_LANE_PART(party)	(1 + (party))

/* A bound slot's entry in the buffer table has HBUF_SLOT_REPLACING, and this value. */
#define HBUF_BOUND_LANE(value)	((__u32)((value) >> 32))
#define HBUF_BOUND_SLOT(value)	((__u32)(value))

/* Whether such an entry, whose stamp is @stamp, can stand for a message with @handle. */
static inline int hbuf_bound_covers(__u64 stamp, __u64 handle)
{
	__u64 generation = ~0ULL << HBUF_HANDLE_GEN_SHIFT;
	__u64 pos = ((handle & generation) - (stamp & generation)) >> HBUF_HANDLE_GEN_SHIFT;

	return (handle & HBUF_HANDLE_LIVE) && pos && pos <= HBUF_LANE_LAST_POS;
}

/**
 * struct hbuf_lane_slot - a bound buffer
 * @handle: add a position, shifted by HBUF_HANDLE_GEN_SHIFT, for that message's handle
 * @grain: its offset in the pool
 * @size: its usable size, or 0 if the slot is not bound; written last
 */
struct hbuf_lane_slot {
	__aligned_u64 handle;
	__u32 grain;
	__u32 size;
};

#define HBUF_LANE_NEVER		0xffffffffU

/**
 * struct hbuf_lane_party - what the kernel tells one party
 * @report_from: the position from which it must report, or HBUF_LANE_NEVER. Once the
 *	lane has ended this is 0, and the report says whether the party's last step counted.
 * @backlog: older messages of its queue, which it must first get from the kernel
 * @max_held: how many of the lane's messages it may hold
 * @depth: of its queue
 * @flags: HBUF_QUEUEF_*
 * @siblings: 1 if its client has another receiver in the lane, so it must write tickets
 * @reserved: for later use
 */
struct hbuf_lane_party {
	__u32 report_from;
	__u32 backlog;
	__u32 max_held;
	__u32 depth;
	__u32 flags;
	__u32 siblings;
	__u32 reserved[2];
};

/**
 * struct hbuf_lane_control - the kernel's part
 * @slots: filled from the start
 * @first_seq: add a position for that message's number in the channel
 * @id: within the pool; never 0
 * @nr_parties: the length of @parties
 * @nr_slots: how many of @slots can be bound
 * @history: the sender may not reuse the buffers of this many newest messages
 * @last_pos: once the lane has ended, the last send that counted
 * @restock_void: likewise, the sender's restock did not count
 * @parties: the sender has only a report_from
 */
struct hbuf_lane_control {
	struct hbuf_lane_slot slots[HBUF_LANE_SLOTS];
	__aligned_u64 first_seq;
	__u32 id;
	__u32 nr_parties;
	__u32 nr_slots;
	__u32 history;
	__u32 last_pos;
	__u32 restock_void;
	struct hbuf_lane_party parties[HBUF_LANE_PARTIES];
};

/**
 * struct hbuf_lane_entry - a message, as its receivers read it
 * @stamp: the low bits of its position. It is stored after the sender's head.
 * @slot: its buffer
 * @len: the length of its data
 * @tag: the sender's own word
 */
struct hbuf_lane_entry {
	__u16 stamp;
	__u16 slot;
	__u32 len;
	__aligned_u64 tag;
};

/**
 * struct hbuf_lane_sent - a slot's last message, as the kernel reads it
 * @pos: its position; or 0 if the buffer is the sender's own again
 * @len: the length of its data
 * @tag: the sender's own word
 */
struct hbuf_lane_sent {
	__u32 pos;
	__u32 len;
	__aligned_u64 tag;
};

/* What the kernel leaves in the entries of a restock that did not count. */
#define HBUF_STACK_VOID		0xffffffffU

/**
 * struct hbuf_lane_sender - the sender's part
 * @ring: by position, modulo the length
 * @sent: by slot
 * @head: the last position sent. Storing it commits a send.
 * @reserved1: keeps @head in a line of its own
 * @withdrawn: the head when the sender last looked for released buffers. A message that
 *	had been dropped by then may have been reused.
 * @restock_count: if not 0, it is moving this many released buffers to the first entries
 *	of a stack. Storing 0 commits that.
 * @restock_cache: the id of that stack's cache
 * @restock_stack: its index
 */
struct hbuf_lane_sender {
	struct hbuf_lane_entry ring[HBUF_LANE_RING];
	struct hbuf_lane_sent sent[HBUF_LANE_SLOTS];
	__u32 head;
	__u32 reserved1[31];
	__u32 withdrawn;
	__u32 restock_count;
	__u32 restock_cache;
	__u32 restock_stack;
};

/* A receiver's progress is the last position that has left its queue, and how many it dropped. */
#define HBUF_LANE_CURSOR(progress)	((__u32)(progress))
#define HBUF_LANE_DROPPED(progress)	((__u32)((progress) >> 32))

/**
 * struct hbuf_lane_receiver - a receiver's part
 * @held: by slot, the position of the message that it holds. Storing 0 commits a release.
 * @tickets: by slot, a count of its client's receives, which says which sibling came first
 * @progress: storing it commits a receive
 * @floor: it holds no message up to this position. This saves the sender reading @held.
 * @reserved: for later use
 */
struct hbuf_lane_receiver {
	__u32 held[HBUF_LANE_SLOTS];
	__u32 tickets[HBUF_LANE_SLOTS];
	__aligned_u64 progress;
	__u32 floor;
	__u32 reserved;
};

#endif /* _UAPI_LINUX_HBUF_LANE_H */
