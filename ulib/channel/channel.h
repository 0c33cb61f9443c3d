/* SPDX-License-Identifier: MIT */
/* A channel's end, and messages on their way between the header's form and the ABI's. */
#ifndef HBL_CHANNEL_H
#define HBL_CHANNEL_H

#include "base/error.h"
#include "alloc/marks.h"
#include "client/message.h"
#include "lane/lane.h"

struct hbuf_chan {
	struct hbl_child child;
	_Atomic uint32_t id;			  /* 0 once disconnected, which names no end */
	struct hbl_lane *lane;			  /* another end's, once this is disconnected */
	int fd;					  /* -1 until someone asks for it */
	const struct hbuf_queue_map *_Atomic map; /* NULL until someone spins */
	atomic_uint refs;	 /* one until it is closed, and one for each spinner */
	atomic_bool interrupted; /* the back end's state, for spinners */
	atomic_bool aborted;
	bool sends;
	bool ignores_end_of_stream;
};

static inline uint32_t hbl_end_id(const struct hbuf_chan *chan)
{
	return atomic_load_explicit(&chan->id, memory_order_relaxed);
}

/**
 * struct hbl_end - what a call needs of an end, which another thread may close while it waits
 * @pool: its client
 * @lane: whatever that is attached to by now
 * @id: or 0
 * @polled: HBL_POLLED or 0. With that, only the kernel can say that a call would have to wait.
 */
struct hbl_end {
	struct hbuf_pool *pool;
	struct hbl_lane *lane;
	uint32_t id;
	unsigned int polled;
};

static inline bool hbl_is_polled(const struct hbuf_chan *chan)
{
	return hbl_load(chan->fd) >= 0;
}

static inline struct hbl_end hbl_end_of(const struct hbuf_chan *chan)
{
	return (struct hbl_end){ chan->child.pool, chan->lane, hbl_end_id(chan),
				 hbl_is_polled(chan) ? HBL_POLLED : 0 };
}

/* Whether the kernel is to have the next try at a call for which the lane returned @ret. */
static inline bool hbl_needs_kernel(const struct hbl_end *end, int ret, uint64_t deadline)
{
	return ret == HBL_ASK_KERNEL || ret == HBL_AVOID_LANE ||
	       (ret == -EAGAIN && (deadline || end->polled));
}

/* A call that has been sent back to the lane this many times in vain does without it. */
#define HBL_LANE_TRIES 16

/* The kernel writes its messages straight into @msgs, whose layout is the same. */
static inline struct hbuf_op hbl_recv_op(uint32_t end, struct hbuf_msg *msgs, unsigned int count,
					 uint16_t flags)
{
	return (struct hbuf_op){
		.code = HBUF_OP_RECV,
		.flags = flags,
		.id = end,
		.len = count,
		.value = (uintptr_t)msgs,
	};
}

/*
 * Makes the operation that sends @msg. Returns the mark of the private buffer
 * that it has claimed, 0 for a published buffer, or an error.
 */
static always_inline int hbl_message_op(struct hbuf_pool *pool, uint32_t id,
					const struct hbuf_msg *msg, uint16_t flags,
					struct hbuf_op *op)
{
	if (unlikely((msg->flags & ~(HBUF_MSG_KEEP | HBUF_MSG_LEND)) || !hbl_msg_reserved_ok(msg)))
		return -EINVAL;
	*op = (struct hbuf_op){
		.code = HBUF_OP_SEND,
		.flags = msg->flags | flags,
		.id = id,
		.handle = msg->handle,
		.offset = hbl_offset(pool, msg->data),
		.len = msg->len,
		.value = msg->tag,
	};
	return msg->handle ? 0 : hbl_claim(pool, msg->data, msg->len);
}

/* Longer batches borrow their operations from the heap. */
#define HBL_STACK_OPS 65

static inline int hbl_check_count(unsigned int count)
{
	return !count ? -EINVAL : count > HBUF_BATCH_MAX ? hbl_batch_too_large(count) : 0;
}

int hbl_explain_type(struct hbuf_pool *pool, uint32_t end);
void hbl_chan_unref(struct hbuf_chan *chan);
int hbl_send_op(struct hbuf_chan *chan, const struct hbuf_msg *msg, struct hbuf_op *op);
int hbl_received(const struct hbuf_pool *pool, struct hbuf_msg *msgs, int count);

#endif
