// SPDX-License-Identifier: MIT
/* What a sending end can do. A message goes through the lane if it can, else by system call. */
#include <stdlib.h>

#include "alloc/cache.h"
#include "alloc/marks.h"
#include "channel/channel.h"
#include "lane/send.h"

/* As hbl_message_op(), for an end that has not been checked. */
int hbl_send_op(struct hbuf_chan *chan, const struct hbuf_msg *msg, struct hbuf_op *op)
{
	uint32_t id = hbl_end_id(chan);

	return id && chan->sends ? hbl_message_op(chan->child.pool, id, msg, 0, op) : -EBADF;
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

/* Returns how many were sent, and if not all, sets *@error. @ops has room for one more. */
static always_inline unsigned int send_in_kernel(const struct hbl_end *end, struct hbuf_msg *msgs,
						 unsigned int count, uint64_t deadline,
						 uint16_t flags, struct hbuf_op *ops,
						 uint16_t *marks, int *error)
{
	struct hbuf_pool *pool = end->pool;
	unsigned int ready, sent;
	bool refill;

	for (ready = 0; ready < count; ready++) {
		int mark = hbl_message_op(pool, end->id, &msgs[ready], flags, &ops[ready]);

		if (unlikely(mark < 0)) {
			*error = mark;
			if (!ready)
				return 0;
			break;
		}
		marks[ready] = mark;
	}

	refill = marks[0] && !cache_has_enough(pool, marks[0], ready) &&
		 refill_op(pool, msgs[0].data, marks[0], ready, &ops[ready]);
	sent = hbl_run_entered(pool, ops, ready + refill, HBUF_OPS_STOP, deadline);
	sent = MIN(sent, ready);
	for (unsigned int i = 0; i < sent; i++)
		hbl_msg_sent(&msgs[i], ops[i].handle, msgs[i].flags);
	if (likely(sent == ready))
		return sent;

	*error = ops[sent].result;
	for (unsigned int i = sent; i < ready; i++)
		if (marks[i])
			hbl_unclaim(pool, ops[i].offset, marks[i]);
	return sent;
}

/* Goes back and forth between the lane and the kernel, with @done messages sent so far. */
static noinline int send_rest(struct hbl_end end, struct hbuf_msg *msgs, unsigned int done,
			      unsigned int count, uint64_t deadline, struct hbuf_op *ops,
			      uint16_t *marks, int ret)
{
	for (unsigned int tries = 0, sent; done < count;
	     done += sent, tries = sent ? 0 : tries + 1) {
		bool avoid;

		if (ret == -EINPROGRESS)
			hbl_lane_join(end.lane, end.id);
		ret = hbl_lane_send(end.lane, end.id, msgs + done, count - done, end.polled);
		sent = MAX(ret, 0);
		if (sent)
			continue;
		if (!hbl_needs_kernel(&end, ret, deadline))
			break;
		avoid = ret == HBL_AVOID_LANE || tries >= HBL_LANE_TRIES;
		sent = send_in_kernel(&end, msgs + done, count - done, deadline,
				      avoid ? 0 : HBUF_OPF_LANE, ops, marks, &ret);
		if (done + sent < count && ret != -EINPROGRESS)
			return done + sent ? (int)(done + sent) : ret;
	}
	return done ? (int)done : ret;
}

/* @ops has room for one more than @count. */
static always_inline int send_entered(const struct hbl_end *end, struct hbuf_msg *msgs,
				      unsigned int done, unsigned int count, uint64_t deadline,
				      struct hbuf_op *ops, uint16_t *marks)
{
	int ret = 0;

	if (likely(!done && !hbl_lane_attached(end->lane))) {
		done = send_in_kernel(end, msgs, count, deadline, end->pool->lanes.op_flag, ops,
				      marks, &ret);
		if (likely(done == count || ret != -EINPROGRESS))
			return likely(done) ? (int)done : ret;
	}
	return send_rest(*end, msgs, done, count, deadline, ops, marks, ret);
}

static noinline int send_many(struct hbl_end end, struct hbuf_msg *msgs, unsigned int done,
			      unsigned int count, uint64_t deadline)
{
	struct hbuf_op stack_ops[HBL_STACK_OPS], *ops = stack_ops;
	uint16_t marks[HBUF_BATCH_MAX];
	int ret = -ENOMEM;

	if (count >= HBL_STACK_OPS)
		ops = reallocarray(NULL, count + 1, sizeof(*ops));
	if (ops)
		ret = HBL_ENTERED(end.pool,
				  send_entered(&end, msgs, done, count, deadline, ops, marks));
	if (ops != stack_ops)
		free(ops);
	return ret < 0 && done ? (int)done : ret;
}

int hbuf_send_msgs(struct hbuf_chan *chan, struct hbuf_msg *msgs, unsigned int count,
		   uint64_t deadline)
{
	struct hbl_end end = hbl_end_of(chan);
	int ret = hbl_check_count(count);

	if (ret)
		return ret;
	if (unlikely(!end.id || !chan->sends))
		return -EBADF;
	if (hbl_lane_attached(end.lane))
		ret = hbl_lane_send(end.lane, end.id, msgs, count, end.polled);
	if (ret == count || (ret < 0 && !hbl_needs_kernel(&end, ret, deadline)))
		return ret;
	return send_many(end, msgs, MAX(ret, 0), count, deadline);
}

static noinline int send_by_kernel(struct hbuf_chan *chan, void *buf, size_t len, uint64_t tag,
				   uint64_t deadline)
{
	struct hbuf_msg msg = { .data = buf, .tag = tag, .len = MIN(len, UINT32_MAX) };
	struct hbl_end end = hbl_end_of(chan);
	struct hbuf_op ops[2];
	uint16_t mark;
	int ret;

	if (unlikely(!end.id || !chan->sends))
		return -EBADF;
	ret = HBL_ENTERED(end.pool, send_entered(&end, &msg, 0, 1, deadline, ops, &mark));
	return MIN(ret, 0);
}

static noinline int send_any(struct hbuf_chan *chan, void *buf, size_t len, uint64_t tag,
			     uint64_t deadline)
{
	struct hbuf_msg msg = { .data = buf, .tag = tag, .len = MIN(len, UINT32_MAX) };
	int ret = hbuf_send_msgs(chan, &msg, 1, deadline);

	return MIN(ret, 0);
}

static noinline int finish_send(struct hbuf_chan *chan, void *buf, size_t len, uint64_t tag,
				uint64_t deadline, uint32_t slot)
{
	struct hbuf_msg msg = { .data = buf, .tag = tag, .len = len };
	/* The end may be closed as soon as its lane is unlocked. */
	struct hbl_end end = hbl_end_of(chan);
	int ret = hbl_lane_finish_send(end.lane, slot) ? 0 : send_many(end, &msg, 0, 1, deadline);

	return MIN(ret, 0);
}

static noinline int send_by_lane(struct hbuf_chan *chan, void *buf, size_t len, uint64_t tag,
				 uint64_t deadline)
{
	struct hbl_lane *lane = chan->lane;
	uint32_t report_from;
	int slot;

	if (hbl_is_polled(chan) || !hbl_lane_grab(lane, hbl_end_id(chan), true))
		return send_any(chan, buf, len, tag, deadline);
	slot = hbl_claim_bound(lane, buf, len);
	if (unlikely(slot < 0)) {
		hbl_lane_unlock(lane);
		return send_any(chan, buf, len, tag, deadline);
	}
	report_from = hbl_commit_send(lane, slot, len, tag);
	if (unlikely(lane->pos >= report_from))
		return finish_send(chan, buf, len, tag, deadline, slot);
	hbl_set_last_lane(&hbl_last.sent, lane);
	hbl_lane_unlock(lane);
	return 0;
}

int hbuf_send(struct hbuf_chan *chan, void *buf, size_t len, uint64_t tag, uint64_t deadline)
{
	return hbl_lane_attached(chan->lane) ? send_by_lane(chan, buf, len, tag, deadline) :
					       send_by_kernel(chan, buf, len, tag, deadline);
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
