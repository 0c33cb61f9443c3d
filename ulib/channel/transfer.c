// SPDX-License-Identifier: MIT
/* Sending and receiving by system call. */
#include <stdlib.h>

#include "alloc/cache.h"
#include "alloc/marks.h"
#include "attr/event.h"
#include "channel/channel.h"
#include "client/run.h"

/* Longer batches borrow their operations from the heap. */
#define STACK_OPS 65

#define SAME_PLACE(msg_field, message_field) \
	(offsetof(struct hbuf_msg, msg_field) == offsetof(struct hbuf_message, message_field))

_Static_assert(sizeof(struct hbuf_msg) == sizeof(struct hbuf_message) &&
		       SAME_PLACE(handle, handle) && SAME_PLACE(data, offset) &&
		       SAME_PLACE(tag, tag) && SAME_PLACE(seq, seq) && SAME_PLACE(len, len) &&
		       SAME_PLACE(redeliveries, redeliveries) && SAME_PLACE(flags, flags),
	       "the header and the ABI must agree");

/* The id of an end that can send, or 0. */
static inline uint32_t sender_id(const struct hbuf_chan *chan)
{
	return likely(chan->sends) ? hbl_end_id(chan) : 0;
}

static always_inline int send_op(struct hbuf_pool *pool, uint32_t id, const struct hbuf_msg *msg,
				 struct hbuf_op *op)
{
	if (unlikely((msg->flags & ~(HBUF_MSG_KEEP | HBUF_MSG_LEND)) ||
		     (msg->reserved && msg->reserved >> HBL_RELEASED_SHIFT != HBL_RELEASED)))
		return -EINVAL;
	*op = (struct hbuf_op){
		.code = HBUF_OP_SEND,
		.flags = msg->flags,
		.id = id,
		.handle = msg->handle,
		.offset = hbl_offset(pool, msg->data),
		.len = msg->len,
		.value = msg->tag,
	};
	return msg->handle ? 0 : hbl_claim(pool, msg->data, msg->len);
}

/*
 * Makes the operation that sends @msg. Returns the mark of the private buffer
 * that it has claimed, 0 for a published buffer, or an error.
 */
int hbl_send_op(struct hbuf_chan *chan, const struct hbuf_msg *msg, struct hbuf_op *op)
{
	uint32_t id = sender_id(chan);

	return id ? send_op(chan->child.pool, id, msg, op) : -EBADF;
}

/*
 * A sender's buffers never come back to its stacks. If the stack that this one
 * came from cannot serve as many again, refill it in the same system call.
 */
static always_inline bool refill_op(struct hbuf_pool *pool, const void *buf, uint16_t mark,
				    unsigned int count, struct hbuf_op *op)
{
	struct hbl_cache *cache = hbl_cache_peek(pool, hbl_mark_type(mark));
	unsigned int nr = (mark & HBL_MARK_KIND) - 1;

	if (!cache)
		return false;
	if ((mark & HBL_MARK_KIND) == HBL_MARK_SIZED)
		nr = hbl_cache_stack(cache, hbl_marked_size(pool, buf, mark));
	if (nr == HBL_NO_STACK || cache->map->stacks[nr].top >= count ||
	    cache->refill_count[nr] < 2)
		return false;
	*op = hbl_cache_refill_op(cache, nr);
	return true;
}

static inline bool cache_has_enough(const struct hbuf_pool *pool, uint16_t mark, unsigned int count)
{
	struct hbuf_cache_map *map;

	return mark <= HBL_CLASSES && hbl_shortcut(pool, &map) &&
	       map->stacks[mark - 1].top >= count;
}

/* @ops has room for one more than @count. */
static always_inline int send_with(struct hbuf_chan *chan, struct hbuf_msg *msgs,
				   unsigned int count, uint64_t deadline, struct hbuf_op *ops,
				   uint16_t *marks)
{
	struct hbuf_pool *pool = chan->child.pool;
	uint32_t id = sender_id(chan);
	unsigned int ready, sent;
	bool refill;

	if (unlikely(!id))
		return -EBADF;
	for (ready = 0; ready < count; ready++) {
		int mark = send_op(pool, id, &msgs[ready], &ops[ready]);

		if (unlikely(mark < 0) && !ready)
			return mark;
		if (unlikely(mark < 0))
			break;
		marks[ready] = mark;
	}

	refill = marks[0] && !cache_has_enough(pool, marks[0], ready) &&
		 refill_op(pool, msgs[0].data, marks[0], ready, &ops[ready]);
	sent = hbl_run_entered(pool, ops, ready + refill, HBUF_OPS_STOP, deadline);
	sent = sent < ready ? sent : ready;
	for (unsigned int i = 0; i < sent; i++)
		hbl_msg_sent(&msgs[i], ops[i].handle, msgs[i].flags);
	for (unsigned int i = sent; unlikely(i < ready); i++)
		if (marks[i])
			hbl_unclaim(pool, ops[i].offset, marks[i]);
	return likely(sent) ? (int)sent : ops[0].result;
}

int hbuf_send_msgs(struct hbuf_chan *chan, struct hbuf_msg *msgs, unsigned int count,
		   uint64_t deadline)
{
	struct hbuf_op stack_ops[STACK_OPS], *ops = stack_ops;
	uint16_t marks[HBUF_BATCH_MAX];
	int ret = hbl_check_count(count);

	if (ret)
		return ret;
	if (count >= STACK_OPS)
		ops = reallocarray(NULL, count + 1, sizeof(*ops));
	if (!ops)
		return -ENOMEM;
	ret = HBL_ENTERED(chan->child.pool, send_with(chan, msgs, count, deadline, ops, marks));
	if (ops != stack_ops)
		free(ops);
	return ret;
}

int hbuf_send(struct hbuf_chan *chan, void *buf, size_t len, uint64_t tag, uint64_t deadline)
{
	struct hbuf_msg msg = { .data = buf,
				.tag = tag,
				.len = len < UINT32_MAX ? len : UINT32_MAX };
	struct hbuf_op ops[2];
	uint16_t mark;
	int ret = HBL_ENTERED(chan->child.pool, send_with(chan, &msg, 1, deadline, ops, &mark));

	return ret < 0 ? ret : 0;
}

int hbuf_flush(struct hbuf_chan *chan, uint64_t deadline)
{
	struct hbuf_op op = { .code = HBUF_OP_FLUSH, .id = hbl_end_id(chan) };

	return hbl_run_one(chan->child.pool, &op, deadline);
}

int hbuf_wait_receivers(struct hbuf_chan *chan, unsigned int count, uint64_t deadline)
{
	struct hbuf_op op = { .code = HBUF_OP_RECEIVERS, .id = hbl_end_id(chan), .len = count };

	return hbl_run_one(chan->child.pool, &op, deadline);
}

/* Turns the offsets that the kernel wrote into pointers. Passes on an error in @count. */
int hbl_received(const struct hbuf_pool *pool, struct hbuf_msg *msgs, int count)
{
	for (int i = 0; i < count; i++)
		msgs[i].data = pool->base + msgs[i].data_as_64_bits;
	return count;
}

static inline int recv_entered(struct hbuf_pool *pool, struct hbuf_op *op, struct hbuf_msg *msgs,
			       uint64_t deadline)
{
	hbl_run_entered(pool, op, 1, 0, deadline);
	return hbl_received(pool, msgs, op->result);
}

int hbuf_recv_msgs(struct hbuf_chan *chan, struct hbuf_msg *msgs, unsigned int count,
		   uint64_t deadline)
{
	struct hbuf_op op = hbl_recv_op(chan, msgs, count);
	struct hbuf_pool *pool = chan->child.pool;

	return hbl_check_count(count) ?: HBL_ENTERED(pool, recv_entered(pool, &op, msgs, deadline));
}

int hbuf_recv(struct hbuf_chan *chan, struct hbuf_msg *msg, uint64_t deadline)
{
	return hbuf_recv_msgs(chan, msg, 1, deadline);
}

/* The caller released the message some other way. Say so once, and not on every call. */
static int release_failed(struct hbuf_msg *msg, int error)
{
	if (error == -EALREADY || error == -ESTALE)
		msg->reserved = hbl_released_note(msg->handle);
	return error;
}

/* @ops has room for one more than @count. */
static always_inline int recv_next_with(struct hbuf_chan *chan, struct hbuf_msg *msgs,
					unsigned int count, uint64_t deadline, struct hbuf_op *ops)
{
	struct hbuf_pool *pool = chan->child.pool;
	unsigned int puts = 0, good, received;

	for (unsigned int i = 0; i < count; i++)
		if (hbl_msg_needs_release(&msgs[i]))
			ops[puts++] = (struct hbuf_op){ .code = HBUF_OP_PUT,
							.handle = msgs[i].handle };
	ops[puts] = hbl_recv_op(chan, msgs, count);
	good = hbl_run_entered(pool, ops, puts + 1, HBUF_OPS_STOP, deadline);

	received = good > puts ? ops[puts].result : 0;
	for (unsigned int i = received, left = good; i < count; i++) {
		if (unlikely(good < puts) && hbl_msg_needs_release(&msgs[i]) && !left--)
			return release_failed(&msgs[i], ops[good].result);
		msgs[i].handle = 0;
	}
	return good > puts ? hbl_received(pool, msgs, received) : ops[good].result;
}

/* Delete callbacks must not wait behind the receive, so each release goes on its own. */
static noinline int recv_next_with_callbacks(struct hbuf_chan *chan, struct hbuf_msg *msgs,
					     unsigned int count, uint64_t deadline)
{
	/* The end may be closed while a callback runs. */
	struct hbuf_op recv = hbl_recv_op(chan, msgs, count);
	struct hbuf_pool *pool = chan->child.pool;

	for (unsigned int i = 0; i < count; i++) {
		struct hbuf_op op = { .code = HBUF_OP_PUT, .handle = msgs[i].handle };
		int ret = hbl_msg_needs_release(&msgs[i]) ? hbl_run_releasing(pool, &op) : 0;

		if (op.result)
			return release_failed(&msgs[i], op.result);
		msgs[i].handle = 0;
		if (ret)
			return ret;
	}
	return recv_entered(pool, &recv, msgs, deadline);
}

static noinline int recv_next_many(struct hbuf_chan *chan, struct hbuf_msg *msgs,
				   unsigned int count, uint64_t deadline)
{
	struct hbuf_op stack_ops[STACK_OPS], *ops = stack_ops;
	int ret;

	if (count >= STACK_OPS)
		ops = reallocarray(NULL, count + 1, sizeof(*ops));
	if (!ops)
		return -ENOMEM;
	ret = HBL_ENTERED(chan->child.pool, recv_next_with(chan, msgs, count, deadline, ops));
	if (ops != stack_ops)
		free(ops);
	return ret;
}

int hbuf_recv_next(struct hbuf_chan *chan, struct hbuf_msg *msgs, unsigned int count,
		   uint64_t deadline)
{
	int ret = hbl_check_count(count);
	struct hbuf_op ops[2];

	if (unlikely(ret))
		return ret;
	if (unlikely(!hbl_end_id(chan) || chan->sends))
		return -EBADF;
	if (unlikely(chan->child.pool->has_callbacks))
		return HBL_ENTERED(chan->child.pool,
				   recv_next_with_callbacks(chan, msgs, count, deadline));
	if (count > 1)
		return recv_next_many(chan, msgs, count, deadline);
	return HBL_ENTERED(chan->child.pool, recv_next_with(chan, msgs, 1, deadline, ops));
}
