// SPDX-License-Identifier: MIT
/* Batches of mixed operations. */
#include <stdlib.h>

#include "alloc/marks.h"
#include "attr/event.h"
#include "base/error.h"
#include "batch/batch.h"
#include "channel/channel.h"
#include "client/lookup.h"
#include "client/run.h"
#include "table/table.h"

static void batch_disconnect(struct hbl_child *child, bool forked)
{
	struct hbuf_batch *batch = container_of(child, struct hbuf_batch, child);

	batch->disconnected = true;
}

int hbuf_batch_create(struct hbuf_batch **out, struct hbuf_pool *pool, unsigned int capacity,
		      unsigned int flags)
{
	int ret = flags & ~HBUF_BATCH_STOP ? -EINVAL : hbl_check_count(capacity);
	struct hbuf_batch *batch;

	if (ret)
		return ret;
	batch = malloc(sizeof(*batch) + capacity * (sizeof(*batch->ops) + sizeof(*batch->outputs)));
	if (!batch)
		return -ENOMEM;
	*batch = (struct hbuf_batch){
		.child.disconnect = batch_disconnect,
		.ops = (struct hbuf_op *)(batch + 1),
		.capacity = capacity,
		.flags = flags & HBUF_BATCH_STOP ? HBUF_OPS_STOP : 0,
	};
	batch->outputs = (struct hbl_op_outputs *)(batch->ops + capacity);

	pthread_mutex_lock(&hbl_lock);
	hbl_child_add(pool, &batch->child);
	pthread_mutex_unlock(&hbl_lock);
	*out = batch;
	return 0;
}

static always_inline void finish_op(struct hbuf_pool *pool, struct hbuf_op *op,
				    const struct hbl_op_outputs *outputs)
{
	switch (op->code) {
	case HBUF_OP_ALLOC:
		*(void **)outputs->out = hbl_adopt(pool, op->offset, op->len, 0, false);
		if (unlikely(!*(void **)outputs->out))
			op->result = -ENOMEM;
		break;
	case HBUF_OP_PUBLISH:
		*(hbuf_handle *)outputs->out = op->handle;
		break;
	case HBUF_OP_SEND:
		hbl_msg_sent(outputs->out, op->handle, op->flags);
		break;
	case HBUF_OP_TABLE_INSERT:
		hbl_output(outputs->out, op->handle);
		break;
	case HBUF_OP_TABLE_REMOVE:
		hbl_output(outputs->out, op->value);
		break;
	case HBUF_OP_GET:
		hbl_output_range(pool, op->offset, op->len, outputs->out, outputs->len);
		break;
	case HBUF_OP_RECV:
		hbl_received(pool, outputs->out, op->result);
		break;
	}
}

/* Every operation has a result by now. Returns the first failure. */
static int finish(struct hbuf_batch *batch)
{
	struct hbuf_op *op = batch->ops, *end = op + batch->count;
	const struct hbl_op_outputs *outputs = batch->outputs;
	struct hbuf_pool *pool = batch->child.pool;
	int ret = 0, callback_ret;

	for (; op < end; op++, outputs++) {
		if (likely(op->result >= 0))
			finish_op(pool, op, outputs);
		if (likely(op->result >= 0))
			continue;
		ret = ret ?: op->result;
		if (outputs->mark)
			hbl_unclaim(pool, op->offset, outputs->mark);
	}
	batch->state = HBL_FINISHED;
	callback_ret = hbl_run_callbacks(pool);
	return ret ?: callback_ret;
}

void hbuf_batch_destroy(struct hbuf_batch *batch)
{
	if (!batch)
		return;
	if (batch->state == HBL_FILLING && !batch->disconnected)
		finish(batch);
	hbl_child_remove(&batch->child);
	free(batch);
}

/* Whether the batch can be added to or run. One that has run starts afresh. */
int hbl_batch_ready(struct hbuf_batch *batch)
{
	if (batch->disconnected)
		return -EBADF;
	if (batch->state == HBL_IN_RING)
		return -EBUSY;
	if (batch->state == HBL_FINISHED)
		batch->count = 0;
	batch->state = HBL_FILLING;
	return 0;
}

static inline int make_room(struct hbuf_batch *batch)
{
	if (likely(batch->state == HBL_FILLING && !batch->disconnected &&
		   batch->count < batch->capacity))
		return 0;
	if (hbl_batch_ready(batch) || batch->count < batch->capacity)
		return hbl_batch_ready(batch);
	return hbl_fail(-EMLINK, "The batch has the %u operations that it was made for: run it.",
			batch->capacity);
}

/* There must be room. Passes on an error in @mark. */
static always_inline int add(struct hbuf_batch *batch, struct hbuf_op op, int mark, void *out,
			     size_t *len)
{
	if (mark < 0)
		return mark;
	op.result = -ECANCELED;
	batch->ops[batch->count] = op;
	batch->outputs[batch->count] =
		(struct hbl_op_outputs){ .out = out, .len = len, .mark = mark };
	return batch->count++;
}

static int add_private(struct hbuf_batch *batch, uint16_t code, void *buf, size_t len, void *out)
{
	struct hbuf_pool *pool = batch->child.pool;
	struct hbuf_op op = { .code = code, .offset = hbl_offset(pool, buf), .len = len };

	return make_room(batch) ?: add(batch, op, hbl_claim(pool, buf, len), out, NULL);
}

int hbuf_batch_alloc(struct hbuf_batch *batch, size_t size, void **buf)
{
	struct hbuf_op op = { .code = HBUF_OP_ALLOC, .len = size };

	return make_room(batch) ?: add(batch, op, 0, buf, NULL);
}

int hbuf_batch_free(struct hbuf_batch *batch, void *buf)
{
	struct hbuf_op nop = { .code = HBUF_OP_NOP };

	if (buf)
		return add_private(batch, HBUF_OP_FREE, buf, 0, NULL);
	return make_room(batch) ?: add(batch, nop, 0, NULL, NULL);
}

int hbuf_batch_publish(struct hbuf_batch *batch, void *buf, size_t len, hbuf_handle *handle)
{
	return add_private(batch, HBUF_OP_PUBLISH, buf, len, handle);
}

int hbuf_batch_get(struct hbuf_batch *batch, hbuf_handle handle, void **data, size_t *len)
{
	struct hbuf_op op = { .code = HBUF_OP_GET, .handle = handle };

	return make_room(batch) ?: add(batch, op, 0, data, len);
}

int hbuf_batch_put(struct hbuf_batch *batch, hbuf_handle handle)
{
	struct hbuf_op op = { .code = HBUF_OP_PUT, .handle = handle };

	return make_room(batch) ?: add(batch, op, 0, NULL, NULL);
}

/* An end's id means something else, or nothing, to another client. */
static int make_room_for_end(struct hbuf_batch *batch, const struct hbuf_chan *chan)
{
	return chan->child.pool != batch->child.pool ? -EBADF : make_room(batch);
}

int hbuf_batch_send(struct hbuf_batch *batch, struct hbuf_chan *chan, struct hbuf_msg *msg)
{
	int ret = make_room_for_end(batch, chan);
	struct hbuf_op op;

	ret = ret ?: hbl_send_op(chan, msg, &op);
	return ret < 0 ? ret : add(batch, op, ret, msg, NULL);
}

int hbuf_batch_recv(struct hbuf_batch *batch, struct hbuf_chan *chan, struct hbuf_msg *msgs,
		    unsigned int count)
{
	int ret = hbl_check_count(count) ?: make_room_for_end(batch, chan);

	return ret ?: add(batch, hbl_recv_op(hbl_end_id(chan), msgs, count, 0), 0, msgs, NULL);
}

static inline int make_room_for_table(struct hbuf_batch *batch, const struct hbuf_table *table)
{
	return table->child.pool != batch->child.pool ? -EBADF : make_room(batch);
}

int hbuf_batch_insert(struct hbuf_batch *batch, struct hbuf_table *table, uint64_t value,
		      unsigned int flags, hbuf_handle *handle)
{
	if (flags & ~(HBUF_INSERT_PERSIST | HBUF_INSERT_CYCLIC))
		return -EINVAL;
	return make_room_for_table(batch, table) ?:
		       add(batch, hbl_insert_op(table, value, flags), 0, handle, NULL);
}

int hbuf_batch_remove(struct hbuf_batch *batch, struct hbuf_table *table, hbuf_handle handle,
		      uint64_t *value)
{
	return make_room_for_table(batch, table) ?:
		       add(batch, hbl_remove_op(table, handle, value), 0, value, NULL);
}

int hbuf_batch_run(struct hbuf_batch *batch, uint64_t deadline)
{
	int ret = hbl_batch_ready(batch);

	if (ret)
		return ret;
	if (!hbl_enter(batch->child.pool))
		return -EBADF;
	hbl_run_entered(batch->child.pool, batch->ops, batch->count, batch->flags, deadline);
	ret = finish(batch);
	hbl_leave(batch->child.pool);
	return ret;
}

int hbuf_complete_batch(struct hbuf_batch *batch, int res)
{
	int ret;

	if (batch->disconnected)
		return -EBADF;
	if (batch->state != HBL_IN_RING)
		return -EINVAL;
	/* The operations that did not run still have the result that add() gave them. */
	ret = finish(batch);
	return res < 0 ? res : ret;
}

int hbuf_batch_result(const struct hbuf_batch *batch, unsigned int index)
{
	if (batch->state != HBL_FINISHED || index >= batch->count)
		return -EINVAL;
	return batch->ops[index].result;
}
