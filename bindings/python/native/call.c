// SPDX-License-Identifier: MIT
/* Calls and replies. */
#include "native.h"

static int attempt_start(void *chan, void *msg, uint64_t unused)
{
	return hbuf_call_start(chan, msg);
}

PyObject *end_start_call(struct resource *end, PyObject *description)
{
	struct outgoing out;
	int ret;

	if (!outgoing_prepare(&out, end, description))
		return NULL;
	ret = outgoing_hand_over(&out, attempt_start, end->object);
	outgoing_finish(&out, ret);
	return number_or_error(ret);
}

struct collection {
	int call;
	struct hbuf_msg *reply;
};

static int attempt_finish(void *chan, void *args, uint64_t deadline)
{
	struct collection *collection = args;

	return hbuf_call_finish(chan, collection->call, collection->reply, deadline);
}

/* Gives the number of the call that ended, and its reply or its error. Raises if none did. */
PyObject *end_finish_call(struct resource *end, PyObject *args)
{
	struct collection collection;
	struct buffer *buffer;
	struct hbuf_msg *msg;
	uint64_t deadline;
	PyObject *outcome;
	int call, ret;

	if (!PyArg_ParseTuple(args, "iO&", &collection.call, to_deadline, &deadline) ||
	    !(buffer = buffer_new()))
		return NULL;
	msg = collection.reply = &buffer->msg;
	ret = wait_in_turns(end, attempt_finish, &collection, deadline, TURN_MS);
	call = msg->seq;
	if (ret && call) {
		Py_DECREF(buffer);
		outcome = new_error(ret, hbuf_error_detail(ret));
	} else {
		outcome = buffer_finish(buffer, ret, end->parent, msg->data, msg->len, msg->handle);
	}
	resource_settle(end);
	return outcome ? Py_BuildValue("iN", call, outcome) : NULL;
}

/* It may have been finished, or have gone with its end. */
PyObject *end_cancel_call(struct resource *end, PyObject *args)
{
	int call;

	if (!PyArg_ParseTuple(args, "i", &call))
		return NULL;
	if (!end->closed)
		hbuf_call_cancel(end->object, call);
	Py_RETURN_NONE;
}

struct answer {
	struct hbuf_chan *chan;
	struct hbuf_msg request;
};

static int attempt_reply(void *object, void *reply, uint64_t unused)
{
	struct answer *answer = object;

	return hbuf_reply(answer->chan, &answer->request, reply);
}

/* A reply of another buffer releases the request, whose views then need a reference of their own. */
static int reply_with_another(struct outgoing *out, struct answer *answer, struct memory *request)
{
	struct hbuf_pool *pool = request->resource.parent->object;
	bool viewed = memory_is_viewed(request);
	int ret = viewed ? hbuf_get(pool, request->handle, NULL, NULL) : 0;

	if (ret)
		return ret;
	ret = outgoing_hand_over(out, attempt_reply, answer);
	if (ret && viewed)
		hbuf_put(pool, request->handle);
	else if (!ret && !viewed)
		request->owned_in = 0;
	return ret;
}

PyObject *end_reply(struct resource *end, PyObject *args)
{
	struct memory *memory;
	struct buffer *request;
	PyObject *description;
	struct answer answer;
	struct outgoing out;
	int ret;

	if (!PyArg_ParseTuple(args, "O!O", buffer_type, &request, &description) ||
	    !outgoing_prepare(&out, end, description) ||
	    !(memory = buffer_use(request, end->parent)))
		return NULL;
	answer = (struct answer){ end->object, request->msg };
	if (!request->msg.seq) {
		ret = -EDESTADDRREQ;
	} else if (out.memory->handle == memory->handle) {
		out.msg.flags = HBUF_MSG_KEEP;
		ret = outgoing_hand_over(&out, attempt_reply, &answer);
	} else {
		ret = reply_with_another(&out, &answer, memory);
	}
	outgoing_finish(&out, ret);
	return none_or_error(ret);
}
