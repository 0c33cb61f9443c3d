// SPDX-License-Identifier: MIT
/* Calls, and replies. They never go through a lane. */
#include "channel/channel.h"
#include "client/explain.h"
#include "client/run.h"

/* Sends @msg by an operation with @code, and returns its result. */
static int send_as(const struct hbl_end *end, uint16_t code, uint32_t call, struct hbuf_msg *msg)
{
	struct hbuf_op op;
	int mark = hbl_message_op(end->pool, end->id, msg, 0, &op);

	if (mark < 0)
		return mark;
	op.code = code;
	op.index = call;
	if (hbl_run_one(end->pool, &op, HBUF_NOWAIT) >= 0)
		hbl_msg_sent(msg, op.handle, msg->flags);
	else if (mark)
		hbl_unclaim(end->pool, op.offset, mark);
	return op.result == -EPROTOTYPE ? hbl_explain_type(end->pool, end->id) : op.result;
}

static int finish(const struct hbl_end *end, int call, struct hbuf_msg *reply, uint64_t deadline)
{
	struct hbuf_op op = { .code = HBUF_OP_ANSWER, .id = end->id, .index = call };
	struct hbuf_ioc_batch args = {
		.batch = { .ops = (uintptr_t)&op, .count = 1 },
		.deadline = deadline,
	};
	/* If the batch itself fails, the operation still has its inputs. */
	int ret = hbl_call(end->pool, HBUF_IOC_BATCH, &args);

	if (ret < 0)
		return ret;
	reply->seq = op.index;
	if (op.result) {
		hbl_explain_op(end->pool, &op);
		return op.result;
	}
	reply->handle = op.handle;
	reply->data = end->pool->base + op.offset;
	reply->len = op.len;
	reply->tag = op.value;
	return 0;
}

static int cancel(const struct hbl_end *end, int call)
{
	struct hbuf_op op = { .code = HBUF_OP_CANCEL, .id = end->id, .index = call };

	return hbl_run_one(end->pool, &op, HBUF_NOWAIT);
}

int hbuf_call_start(struct hbuf_chan *chan, struct hbuf_msg *request)
{
	struct hbl_end end = hbl_end_of(chan);

	return HBL_ENTERED(end.pool, send_as(&end, HBUF_OP_CALL, 0, request));
}

int hbuf_call_finish(struct hbuf_chan *chan, int call, struct hbuf_msg *reply, uint64_t deadline)
{
	struct hbl_end end = hbl_end_of(chan);

	*reply = (struct hbuf_msg){};
	return HBL_ENTERED(end.pool, finish(&end, call, reply, deadline));
}

int hbuf_call_cancel(struct hbuf_chan *chan, int call)
{
	struct hbl_end end = hbl_end_of(chan);

	return cancel(&end, call);
}

/* Releases what sending @msg would have. */
static void give_up(struct hbuf_pool *pool, struct hbuf_msg *msg)
{
	if (msg->flags)
		return;
	if (!msg->handle)
		hbuf_free(pool, msg->data);
	else if (hbl_msg_needs_release(msg) && !hbuf_put(pool, msg->handle))
		hbl_msg_sent(msg, msg->handle, 0);
}

static int call_and_wait(const struct hbl_end *end, struct hbuf_msg *request,
			 struct hbuf_msg *reply, uint64_t deadline)
{
	int call = send_as(end, HBUF_OP_CALL, 0, request), ret;
	struct hbuf_msg answer = {};

	if (call < 0) {
		give_up(end->pool, request);
		return call;
	}
	ret = finish(end, call, &answer, deadline);
	if (!ret)
		*reply = answer;
	else if (!answer.seq)
		cancel(end, call);
	return ret;
}

int hbuf_call(struct hbuf_chan *chan, struct hbuf_msg *request, struct hbuf_msg *reply,
	      uint64_t deadline)
{
	struct hbl_end end = hbl_end_of(chan);

	return HBL_ENTERED(end.pool, call_and_wait(&end, request, reply, deadline));
}

int hbuf_reply(struct hbuf_chan *chan, struct hbuf_msg *request, struct hbuf_msg *reply)
{
	struct hbl_end end = hbl_end_of(chan);
	uint32_t call = HBUF_CALL_NUMBER(request->seq);
	int ret = HBL_ENTERED(end.pool, send_as(&end, HBUF_OP_REPLY, call, reply));

	if (!ret)
		hbl_msg_sent(request, request->handle,
			     reply->handle == request->handle ? reply->flags : 0);
	return ret;
}
