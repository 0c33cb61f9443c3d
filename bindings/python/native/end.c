// SPDX-License-Identifier: MIT
/* One end of a channel. */
#include "native.h"

#include <stdio.h>

static bool program_failed;

/* The interpreter is about to close what an uncaught exception left open. */
PyObject *announce_failure(PyObject *module, PyObject *unused)
{
	program_failed = true;
	Py_RETURN_NONE;
}

static void end_destroy(struct resource *end)
{
	if (end->aborted || program_failed)
		hbuf_chan_abort(end->object);
	else
		hbuf_chan_close(end->object);
}

/* The object is made before the end: a sender that came and went would end the stream. */
static PyObject *end_finish(struct resource *end, int ret, struct resource *client,
			    struct hbuf_chan *chan, const char *name, bool receives)
{
	if (ret) {
		Py_DECREF(end);
		return raise_error(ret);
	}
	snprintf(((struct end *)end)->name, sizeof(((struct end *)end)->name), "%s", name);
	((struct end *)end)->received_in = receives ? fork_depth : 0;
	resource_adopt(end, client, chan, end_destroy);
	return &end->base;
}

static int open_end(struct hbuf_chan **chan, struct hbuf_pool *pool, const char *name,
		    unsigned int flags, struct hbuf_end_params *options)
{
	options->stay = flags & HBUF_STAY;
	options->crashes = flags & HBUF_CRASHES;
	if (flags & HBUF_CALL)
		return hbuf_caller_open(chan, pool, name, options);
	return (flags & HBUF_SEND ? hbuf_sender_open : hbuf_receiver_open)(chan, pool, name,
									   options);
}

PyObject *client_open_end(struct resource *client, PyObject *args)
{
	struct hbuf_chan_params params = {};
	struct hbuf_end_params options = {};
	struct hbuf_chan *chan = NULL;
	struct resource *end;
	unsigned int flags;
	const char *name;
	int given, ret;

	if (!PyArg_ParseTuple(args, "szIp(IO&O&O&O&O&O&)", &name, &options.type, &flags, &given,
			      &params.flags, to_u32, &params.depth, to_u32, &params.senders, to_u32,
			      &params.retries, to_u32, &params.max_queues, to_u32, &params.max_held,
			      to_u32, &params.history) ||
	    !resource_use(client) || !(end = object_new(end_type)))
		return NULL;
	options.channel = given ? &params : NULL;
	ret = open_end(&chan, client->object, name, flags, &options);
	return end_finish(end, ret, client, chan, name, flags & HBUF_RECV);
}

PyObject *client_subscribe(struct resource *client, PyObject *args)
{
	struct hbuf_queue_params params = {};
	struct hbuf_end_params options = { .subscribe = true };
	struct hbuf_chan *chan = NULL;
	struct resource *end;
	unsigned int flags;
	const char *name;
	int given, ret;

	if (!PyArg_ParseTuple(args, "szzIp(IO&O&O&)", &name, &options.type, &options.queue_name,
			      &flags, &given, &params.flags, to_u32, &params.depth, to_u32,
			      &params.retries, to_u32, &params.replay) ||
	    !resource_use(client) || !(end = object_new(end_type)))
		return NULL;
	options.queue = given ? &params : NULL;
	ret = open_end(&chan, client->object, name, flags, &options);
	return end_finish(end, ret, client, chan, name, true);
}

static int attempt_send(void *chan, void *msg, uint64_t deadline)
{
	return hbuf_send_msgs(chan, msg, 1, deadline);
}

/* Other threads may view, send or close the buffer meanwhile, or fork: so it stays ours. */
static int send_waiting(struct resource *end, struct memory *memory, struct hbuf_msg *msg,
			uint64_t deadline)
{
	int ret = memory_publish(memory);

	if (ret)
		return ret;
	msg->handle = memory->handle;
	msg->flags = HBUF_MSG_KEEP;
	Py_INCREF(&memory->resource.base);
	ret = wait_in_turns(end, attempt_send, msg, deadline, TURN_MS);
	Py_DECREF(&memory->resource.base);
	resource_settle(end);
	return ret;
}

static PyObject *end_send(struct resource *end, PyObject *args)
{
	PyObject *description;
	struct outgoing out;
	uint64_t deadline;
	int ret;

	if (!PyArg_ParseTuple(args, "OO&", &description, to_deadline, &deadline) ||
	    !outgoing_prepare(&out, end, description))
		return NULL;
	ret = outgoing_hand_over(&out, attempt_send, end->object);
	if (ret == -EAGAIN && deadline != HBUF_NOWAIT)
		ret = send_waiting(end, out.memory, &out.msg, deadline);
	outgoing_finish(&out, ret);
	return none_or_error(ret);
}

static int attempt_recv(void *chan, void *msg, uint64_t deadline)
{
	return hbuf_recv(chan, msg, deadline);
}

/* None at the end of the stream. */
static PyObject *end_recv(struct resource *end, PyObject *timeout)
{
	struct buffer *buffer;
	struct hbuf_msg *msg;
	uint64_t deadline;
	PyObject *result;
	int ret;

	if (!to_deadline(timeout, &deadline) || !(buffer = buffer_new()))
		return NULL;
	((struct end *)end)->received_in = fork_depth;
	msg = &buffer->msg;
	ret = wait_in_turns(end, attempt_recv, msg, deadline, TURN_MS);
	/* Closing the pool closes its senders too, but that is not how the stream was to end. */
	if (!ret && end->closed)
		ret = -EBADF;
	if (ret) {
		result = buffer_finish(buffer, ret, end->parent, msg->data, msg->len, msg->handle);
	} else {
		Py_DECREF(buffer);
		result = Py_NewRef(Py_None);
	}
	resource_settle(end);
	return result;
}

static PyObject *end_wait(struct resource *end, attempt_fn *attempt, void *args, uint64_t deadline)
{
	int ret;

	ret = wait_in_turns(end, attempt, args, deadline, TURN_MS);
	resource_settle(end);
	return none_or_error(ret);
}

static int attempt_flush(void *chan, void *unused, uint64_t deadline)
{
	return hbuf_flush(chan, deadline);
}

static PyObject *end_flush(struct resource *end, PyObject *timeout)
{
	uint64_t deadline;

	if (!to_deadline(timeout, &deadline))
		return NULL;
	return end_wait(end, attempt_flush, NULL, deadline);
}

static int attempt_wait_receivers(void *chan, void *count, uint64_t deadline)
{
	return hbuf_wait_receivers(chan, *(uint32_t *)count, deadline);
}

static PyObject *end_wait_receivers(struct resource *end, PyObject *args)
{
	uint64_t deadline;
	uint32_t count;

	if (!PyArg_ParseTuple(args, "O&O&", to_u32, &count, to_deadline, &deadline))
		return NULL;
	return end_wait(end, attempt_wait_receivers, &count, deadline);
}

static PyObject *end_fd(struct resource *end, PyObject *unused)
{
	int fd = resource_use(end) ? hbuf_chan_fd(end->object) : -EBADF;

	return fd < 0 ? raise_error(fd) : PyLong_FromLong(fd);
}

static PyObject *end_stat(struct resource *end, PyObject *unused)
{
	struct hbuf_chan_stats stats;
	int ret = resource_use(end) ? hbuf_chan_stat(end->object, &stats) : -EBADF;

	if (ret)
		return raise_error(ret);
	return Py_BuildValue("KKKKKKKII", stats.sent, stats.redelivered, stats.abandoned,
			     stats.dropped, stats.queued, stats.held, stats.crashed_senders,
			     stats.senders, stats.receivers);
}

static PyObject *end_type_name(struct resource *end, PyObject *unused)
{
	struct hbuf_chan_stats stats;
	int ret = resource_use(end) ? hbuf_chan_stat(end->object, &stats) : -EBADF;

	return ret ? raise_error(ret) : PyBytes_FromString(stats.type);
}

static PyObject *end_client(struct resource *end, PyObject *unused)
{
	return resource_use(end) ? Py_NewRef(&end->parent->base) : NULL;
}

static PyMethodDef end_methods[] = {
	{ "client", (PyCFunction)end_client, METH_NOARGS, NULL },
	{ "close", (PyCFunction)resource_close, METH_NOARGS, NULL },
	{ "abort", (PyCFunction)resource_abort, METH_NOARGS, NULL },
	{ "is_closed", (PyCFunction)resource_is_closed, METH_NOARGS, NULL },
	{ "send", (PyCFunction)end_send, METH_VARARGS, NULL },
	{ "recv", (PyCFunction)end_recv, METH_O, NULL },
	{ "start_call", (PyCFunction)end_start_call, METH_O, NULL },
	{ "finish_call", (PyCFunction)end_finish_call, METH_VARARGS, NULL },
	{ "cancel_call", (PyCFunction)end_cancel_call, METH_VARARGS, NULL },
	{ "reply", (PyCFunction)end_reply, METH_VARARGS, NULL },
	{ "type_name", (PyCFunction)end_type_name, METH_NOARGS, NULL },
	{ "flush", (PyCFunction)end_flush, METH_O, NULL },
	{ "wait_receivers", (PyCFunction)end_wait_receivers, METH_VARARGS, NULL },
	{ "fd", (PyCFunction)end_fd, METH_NOARGS, NULL },
	{ "stat", (PyCFunction)end_stat, METH_NOARGS, NULL },
	{},
};

static PyType_Slot end_slots[] = {
	{ Py_tp_dealloc, resource_dealloc },
	{ Py_tp_methods, end_methods },
	{},
};

PyType_Spec end_spec = { "hbuf._native.End", sizeof(struct end), 0, SEALED_TYPE, end_slots };
