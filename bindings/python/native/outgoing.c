// SPDX-License-Identifier: MIT
/* Giving up a buffer of which views may remain. */
#include "native.h"

/* From a tuple: the buffer, its tag, a length or None, and whether to keep it. May raise. */
bool outgoing_prepare(struct outgoing *out, struct resource *end, PyObject *description)
{
	uint64_t len = 0;
	PyObject *length;
	int keep, ret;

	*out = (struct outgoing){};
	if (!PyArg_Parse(description, "(O!O&Op)", buffer_type, &out->buffer, to_u64, &out->msg.tag,
			 &length, &keep) ||
	    (length != Py_None && !to_size(length, &len)) || !resource_use(end) ||
	    refuse_lost_send((struct end *)end))
		return false;
	out->memory = buffer_use(out->buffer, end->parent);
	if (!out->memory)
		return false;
	out->keep = keep;
	out->msg.data = out->memory->resource.object;
	out->msg.len = length == Py_None ? out->memory->len : len;
	out->msg.flags = keep ? HBUF_MSG_KEEP : 0;

	/* A send would publish only what it sends, and a later one may want more. */
	ret = len > out->memory->len ? -EMSGSIZE : keep ? memory_publish(out->memory) : 0;
	if (ret)
		raise_error(ret);
	return !ret;
}

/* With the GIL held, so that nobody can take a view of memory that we are giving up. */
int outgoing_hand_over(struct outgoing *out, attempt_fn *attempt, void *object)
{
	struct memory *memory = out->memory;
	int ret;

	out->msg.handle = memory->handle;
	out->msg.flags |= memory_is_viewed(memory) ? HBUF_MSG_KEEP : 0;
	ret = attempt(object, &out->msg, HBUF_NOWAIT);
	if (ret < 0)
		return ret;
	memory->handle = out->msg.handle;
	if (!(out->msg.flags & HBUF_MSG_KEEP))
		memory->owned_in = 0;
	return ret;
}

void outgoing_finish(struct outgoing *out, int ret)
{
	if (ret < 0 || out->keep)
		return;
	out->buffer->sent = true;
	Py_CLEAR(out->buffer->memory);
}
