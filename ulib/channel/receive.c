// SPDX-License-Identifier: MIT
/* What a receiving end can do. A message comes from the lane if it can, else by system call. */
#include <stdlib.h>

#include "attr/event.h"
#include "channel/channel.h"
#include "lane/receive.h"

#define SAME_PLACE(msg_field, message_field) \
	(offsetof(struct hbuf_msg, msg_field) == offsetof(struct hbuf_message, message_field))

_Static_assert(sizeof(struct hbuf_msg) == sizeof(struct hbuf_message) &&
		       SAME_PLACE(handle, handle) && SAME_PLACE(data, offset) &&
		       SAME_PLACE(tag, tag) && SAME_PLACE(seq, seq) && SAME_PLACE(len, len) &&
		       SAME_PLACE(redeliveries, redeliveries) && SAME_PLACE(flags, flags),
	       "the header and the ABI must agree");

/* Turns the offsets that the kernel wrote into pointers. Passes on an error in @count. */
int hbl_received(const struct hbuf_pool *pool, struct hbuf_msg *msgs, int count)
{
	for (int i = 0; i < count; i++)
		msgs[i].data = pool->base + msgs[i].data_as_64_bits;
	return count;
}

static inline int recv_in_lane(const struct hbl_end *end, struct hbuf_msg *msgs, unsigned int count,
			       unsigned int flags)
{
	return hbl_lane_recv(end->lane, end->id, msgs, count, flags | end->polled);
}

/* Fills up a batch whose first @done messages were older than the lane. */
static noinline int recv_rest(struct hbl_end end, struct hbuf_msg *msgs, int done, int count)
{
	int more;

	hbl_lane_join(end.lane, end.id);
	more = recv_in_lane(&end, msgs + done, count - done, HBL_REFERRED);
	return done + MAX(more, 0);
}

static inline int finish_recv(const struct hbl_end *end, struct hbuf_msg *msgs, int count,
			      const struct hbuf_op *op)
{
	int ret = hbl_received(end->pool, msgs, op->result);

	if (unlikely(ret == -EPROTOTYPE))
		return hbl_explain_type(end->pool, end->id);
	return unlikely(op->index) && ret < count ? recv_rest(*end, msgs, ret, count) : ret;
}

static inline int recv_in_kernel(const struct hbl_end *end, struct hbuf_msg *msgs,
				 unsigned int count, uint64_t deadline, uint16_t flags)
{
	struct hbuf_op op = hbl_recv_op(end->id, msgs, count, flags);

	hbl_run_entered(end->pool, &op, 1, 0, deadline);
	return finish_recv(end, msgs, count, &op);
}

/* For a receive that the kernel has referred to the lane. */
static noinline int recv_referred(struct hbl_end end, struct hbuf_msg *msgs, unsigned int count,
				  uint64_t deadline)
{
	int ret = -EINPROGRESS;

	for (unsigned int tries = 0; ret == -EINPROGRESS; tries++) {
		bool avoid;

		hbl_lane_join(end.lane, end.id);
		ret = recv_in_lane(&end, msgs, count, HBL_REFERRED);
		if (!hbl_needs_kernel(&end, ret, deadline))
			break;
		avoid = ret == HBL_AVOID_LANE || tries >= HBL_LANE_TRIES;
		ret = recv_in_kernel(&end, msgs, count, deadline, avoid ? 0 : HBUF_OPF_LANE);
	}
	return ret;
}

/* For a receive for which the lane returned @ret. */
static always_inline int recv_entered(const struct hbl_end *end, struct hbuf_msg *msgs,
				      unsigned int count, uint64_t deadline, int ret)
{
	ret = recv_in_kernel(end, msgs, count, deadline,
			     ret == HBL_AVOID_LANE ? 0 : end->pool->lanes.op_flag);
	return unlikely(ret == -EINPROGRESS) ? recv_referred(*end, msgs, count, deadline) : ret;
}

static always_inline int recv(const struct hbl_end *end, struct hbuf_msg *msgs, unsigned int count,
			      uint64_t deadline)
{
	int ret = HBL_ASK_KERNEL;

	if (hbl_lane_attached(end->lane)) {
		ret = recv_in_lane(end, msgs, count, 0);
		if (likely(ret > 0) || !hbl_needs_kernel(end, ret, deadline))
			return ret;
	}
	return HBL_ENTERED(end->pool, recv_entered(end, msgs, count, deadline, ret));
}

int hbuf_recv_msgs(struct hbuf_chan *chan, struct hbuf_msg *msgs, unsigned int count,
		   uint64_t deadline)
{
	struct hbl_end end = hbl_end_of(chan);

	return hbl_check_count(count) ?: chan->sends ? -EBADF : recv(&end, msgs, count, deadline);
}

static noinline int recv_any(struct hbuf_chan *chan, struct hbuf_msg *msg, uint64_t deadline)
{
	struct hbl_end end = hbl_end_of(chan);

	return unlikely(chan->sends) ? -EBADF : recv(&end, msg, 1, deadline);
}

/* For a usual receive that has been committed, but needs more. */
static noinline int finish_receive(struct hbl_end end, struct hbuf_msg *msg, uint64_t deadline,
				   struct hbl_entry entry)
{
	return hbl_lane_finish_receive(end.lane, entry, msg) ? 1 : recv(&end, msg, 1, deadline);
}

/* The end may be closed as soon as its lane is unlocked. */
static noinline int finish_receive_on(struct hbuf_chan *chan, struct hbuf_msg *msg,
				      uint64_t deadline, struct hbl_entry entry)
{
	return finish_receive(hbl_end_of(chan), msg, deadline, entry);
}

int hbuf_recv(struct hbuf_chan *chan, struct hbuf_msg *msg, uint64_t deadline)
{
	struct hbl_lane *lane = chan->lane;
	struct hbl_entry entry;

	if (hbl_is_polled(chan) || !hbl_grab_next(lane, hbl_end_id(chan), &entry))
		return recv_any(chan, msg, deadline);
	if (unlikely(!hbl_take_and_unlock(lane, entry, msg)))
		return finish_receive_on(chan, msg, deadline, entry);
	return 1;
}

static always_inline int recv_one(const struct hbl_end *end, struct hbuf_msg *msg,
				  uint64_t deadline)
{
	struct hbl_entry entry;

	if (end->polled || !hbl_grab_next(end->lane, end->id, &entry))
		return recv(end, msg, 1, deadline);
	if (unlikely(!hbl_take_and_unlock(end->lane, entry, msg)))
		return finish_receive(*end, msg, deadline, entry);
	return 1;
}

/* The caller released the message some other way. Say so once, and not on every call. */
static int release_failed(struct hbuf_msg *msg, int error)
{
	if (error == -EALREADY || error == -ESTALE)
		msg->reserved = hbl_released_note(msg->handle);
	return error;
}

/* Releases and receives with one system call. @ops has room for one more than @count. */
static always_inline int recv_next_in_kernel(const struct hbl_end *end, struct hbuf_msg *msgs,
					     unsigned int count, uint64_t deadline,
					     struct hbuf_op *ops)
{
	struct hbuf_pool *pool = end->pool;
	unsigned int puts = 0, good, received;

	for (unsigned int i = 0; i < count; i++)
		if (hbl_msg_needs_release(&msgs[i]))
			ops[puts++] = (struct hbuf_op){ .code = HBUF_OP_PUT,
							.handle = msgs[i].handle };
	ops[puts] = hbl_recv_op(end->id, msgs, count, pool->lanes.op_flag);
	good = hbl_run_entered(pool, ops, puts + 1, HBUF_OPS_STOP, deadline);

	received = good > puts ? ops[puts].result : 0;
	for (unsigned int i = received, left = good; i < count; i++) {
		if (unlikely(good < puts) && hbl_msg_needs_release(&msgs[i]) && !left--)
			return release_failed(&msgs[i], ops[good].result);
		msgs[i].handle = 0;
	}
	if (unlikely(ops[puts].result == -EINPROGRESS))
		return recv_referred(*end, msgs, count, deadline);
	return likely(good >= puts) ? finish_recv(end, msgs, count, &ops[puts]) : ops[good].result;
}

/* Delete callbacks must not wait behind the receive, so each release goes on its own. */
static noinline int recv_next_with_callbacks(struct hbl_end end, struct hbuf_msg *msgs,
					     unsigned int count, uint64_t deadline)
{
	for (unsigned int i = 0; i < count; i++) {
		struct hbuf_op op = { .code = HBUF_OP_PUT, .handle = msgs[i].handle };
		int ret = hbl_msg_needs_release(&msgs[i]) ? hbl_run_releasing(end.pool, &op) : 0;

		if (op.result)
			return release_failed(&msgs[i], op.result);
		msgs[i].handle = 0;
		if (ret)
			return ret;
	}
	return recv(&end, msgs, count, deadline);
}

static noinline int recv_next_many(struct hbl_end end, struct hbuf_msg *msgs, unsigned int count,
				   uint64_t deadline)
{
	struct hbuf_op stack_ops[HBL_STACK_OPS], *ops = stack_ops;
	int ret;

	if (count >= HBL_STACK_OPS)
		ops = reallocarray(NULL, count + 1, sizeof(*ops));
	if (!ops)
		return -ENOMEM;
	ret = HBL_ENTERED(end.pool, recv_next_in_kernel(&end, msgs, count, deadline, ops));
	if (ops != stack_ops)
		free(ops);
	return ret;
}

static noinline int recv_after_releases(struct hbl_end end, struct hbuf_msg *msgs,
					unsigned int count, uint64_t deadline)
{
	return count == 1 ? recv_one(&end, msgs, deadline) : recv(&end, msgs, count, deadline);
}

/* Releases messages until one is not in a lane. Returns whether all were. */
static bool release_in_lanes(struct hbuf_pool *pool, struct hbuf_msg *msgs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		if (hbl_msg_needs_release(&msgs[i]) && !hbl_lane_put(pool, msgs[i].handle))
			return false;
		msgs[i].handle = 0;
	}
	return true;
}

int hbuf_recv_next(struct hbuf_chan *chan, struct hbuf_msg *msgs, unsigned int count,
		   uint64_t deadline)
{
	struct hbl_end end = hbl_end_of(chan);
	int ret = hbl_check_count(count);
	struct hbuf_op ops[2];

	if (unlikely(ret))
		return ret;
	if (unlikely(!end.id || chan->sends))
		return -EBADF;
	if (hbl_lane_attached(end.lane) && release_in_lanes(end.pool, msgs, count))
		return recv_after_releases(end, msgs, count, deadline);
	if (unlikely(end.pool->has_callbacks))
		return HBL_ENTERED(end.pool, recv_next_with_callbacks(end, msgs, count, deadline));
	if (count > 1)
		return recv_next_many(end, msgs, count, deadline);
	return HBL_ENTERED(end.pool, recv_next_in_kernel(&end, msgs, 1, deadline, ops));
}
