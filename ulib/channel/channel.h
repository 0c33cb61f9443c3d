/* SPDX-License-Identifier: MIT */
/* A channel's end, and messages on their way between the header's form and the ABI's. */
#ifndef HBL_CHANNEL_H
#define HBL_CHANNEL_H

#include "client/client.h"

struct hbuf_chan {
	struct hbl_child child;
	_Atomic uint32_t id;			  /* 0 once disconnected, which names no end */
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

/* The kernel writes its messages straight into @msgs, whose layout is the same. */
static inline struct hbuf_op hbl_recv_op(const struct hbuf_chan *chan, struct hbuf_msg *msgs,
					 unsigned int count)
{
	return (struct hbuf_op){
		.code = HBUF_OP_RECV,
		.id = hbl_end_id(chan),
		.len = count,
		.value = (uintptr_t)msgs,
	};
}

static inline int hbl_check_count(unsigned int count)
{
	return !count ? -EINVAL : count > HBUF_BATCH_MAX ? -EMLINK : 0;
}

/*
 * A send leaves a message's handle for the caller to read, so it notes in the
 * reserved field that the reference has gone. The note is made from the handle,
 * and so lapses if the caller puts another there.
 */
#define HBL_RELEASED 0xaU
#define HBL_RELEASED_SHIFT 28

static inline uint32_t hbl_released_note(hbuf_handle handle)
{
	return HBL_RELEASED << HBL_RELEASED_SHIFT |
	       handle * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HBL_RELEASED_SHIFT);
}

static inline void hbl_msg_sent(struct hbuf_msg *msg, hbuf_handle handle, uint32_t flags)
{
	msg->handle = handle;
	msg->reserved = flags ? 0 : hbl_released_note(handle);
}

static inline bool hbl_msg_needs_release(const struct hbuf_msg *msg)
{
	return msg->handle &&
	       (likely(!msg->reserved) || msg->reserved != hbl_released_note(msg->handle));
}

void hbl_chan_unref(struct hbuf_chan *chan);
int hbl_send_op(struct hbuf_chan *chan, const struct hbuf_msg *msg, struct hbuf_op *op);
int hbl_received(const struct hbuf_pool *pool, struct hbuf_msg *msgs, int count);

#endif
