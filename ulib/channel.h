/* SPDX-License-Identifier: MIT */
/* A channel's end, and messages on their way between the header's form and the ABI's. */
#ifndef HBL_CHANNEL_H
#define HBL_CHANNEL_H

#include "pool.h"

struct hbuf_chan {
	struct hbl_child child;
	_Atomic uint32_t id;			  /* 0 once severed, which names no end */
	atomic_int fd;				  /* -1 until someone asks for it */
	const struct hbuf_queue_map *_Atomic map; /* NULL until someone spins */
	atomic_uint refs;	 /* one until it is closed, and one for each spinner */
	atomic_bool interrupted; /* the back end's state, for spinners */
	atomic_bool aborted;
	bool sends;
	bool waits_out_the_end;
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

void hbl_chan_unref(struct hbuf_chan *chan);
int hbl_send_op(struct hbuf_chan *chan, const struct hbuf_msg *msg, struct hbuf_op *op);
int hbl_received(const struct hbuf_pool *pool, struct hbuf_msg *msgs, int count);

#endif
