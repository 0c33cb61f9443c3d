// SPDX-License-Identifier: MIT
/* Frames, between struct hbuf_frame and the tuples that _native.pyi describes. */
#include "native.h"

/* A plane's buffer starts where its message did, and a frame's offsets at the buffer's start. */
static bool parse_plane(struct resource *client, PyObject *item, struct hbuf_plane *plane)
{
	struct buffer *buffer;
	struct memory *memory;
	void *start;

	if (!item ||
	    !PyArg_Parse(item, "(O!O&O&O&)", buffer_type, &buffer, to_size, &plane->offset, to_size,
			 &plane->size, to_u32, &plane->stride) ||
	    !resource_use(client) || !(plane->handle = buffer_handle_in(buffer, client)))
		return false;
	memory = buffer->memory;
	if (!plane->size && plane->offset < memory->len)
		plane->size = memory->len - plane->offset;
	if (!hbuf_lookup(memory->resource.parent->object, plane->handle, &start, NULL) &&
	    plane->offset <= memory->len)
		plane->offset += (char *)memory->resource.object - (char *)start;
	return true;
}

struct writing {
	struct hbuf_frame frame;
	struct hbuf_msg msg;
};

static int attempt_write(void *pool, void *args, uint64_t deadline)
{
	struct writing *writing = args;

	return hbuf_frame_write(pool, &writing->frame, 0, &writing->msg, deadline);
}

PyObject *client_write_frame(struct resource *client, PyObject *args)
{
	struct writing writing = {};
	struct hbuf_frame *frame = &writing.frame;
	PyObject *planes, *fence, *result;
	struct buffer *buffer;
	Py_ssize_t user_len;
	uint64_t deadline;
	int ret;

	if (!PyArg_ParseTuple(args, "(O&O&O&O&O&O&O&O&O&)O!Oy#O&", to_u32, &frame->fourcc, to_u32,
			      &frame->width, to_u32, &frame->height, to_u64, &frame->modifier,
			      to_u64, &frame->captured, to_u64, &frame->pts, to_u64, &frame->dts,
			      to_u64, &frame->duration, to_u32, &frame->user_type, &PyList_Type,
			      &planes, &fence, &frame->user, &user_len, to_deadline, &deadline))
		return NULL;
	frame->user_len = Py_MIN((size_t)user_len, UINT32_MAX);
	frame->nr_planes = PyList_Size(planes);
	for (uint32_t nr = 0; nr < frame->nr_planes && nr < HBUF_FRAME_PLANES; nr++)
		if (!parse_plane(client, PyList_GetItem(planes, nr), &frame->planes[nr]))
			return NULL;
	if (fence != Py_None &&
	    (!PyArg_Parse(fence, "O!", buffer_type, &buffer) || !resource_use(client) ||
	     !(frame->fence = buffer_handle_in(buffer, client))))
		return NULL;

	buffer = buffer_new();
	if (!buffer)
		return NULL;
	ret = wait_in_turns(client, attempt_write, &writing, deadline, LONG_TURN_MS);
	result = buffer_finish(buffer, ret, client, writing.msg.data, writing.msg.len, 0);
	resource_settle(client);
	return result;
}

static PyObject *describe_planes(struct resource *client, const struct hbuf_frame *frame)
{
	PyObject *list = PyList_New(frame->nr_planes);

	for (uint32_t nr = 0; list && nr < frame->nr_planes; nr++) {
		const struct hbuf_plane *plane = &frame->planes[nr];
		PyObject *item = Py_BuildValue("NKKI", buffer_get(client, plane->handle),
					       plane->offset, plane->size, plane->stride);

		if (!item || PyList_SetItem(list, nr, item))
			Py_CLEAR(list);
	}
	return list;
}

static PyObject *describe_frame(struct resource *client, const struct hbuf_frame *frame)
{
	PyObject *planes = describe_planes(client, frame);

	if (!planes)
		return NULL;
	return Py_BuildValue("(IIIKKKKKI)NNy#", frame->fourcc, frame->width, frame->height,
			     frame->modifier, frame->captured, frame->pts, frame->dts,
			     frame->duration, frame->user_type, planes,
			     frame->fence ? buffer_get(client, frame->fence) : Py_NewRef(Py_None),
			     frame->user ?: "", (Py_ssize_t)frame->user_len);
}

PyObject *read_frame(PyObject *module, PyObject *args)
{
	struct hbuf_frame frame;
	struct memory *memory;
	struct buffer *buffer;
	struct hbuf_msg msg;
	PyObject *result;
	int ret;

	if (!PyArg_ParseTuple(args, "O!", buffer_type, &buffer) ||
	    !(memory = buffer_use(buffer, NULL)))
		return NULL;
	ret = memory_publish(memory);
	msg = (struct hbuf_msg){ .handle = memory->handle,
				 .data = memory->resource.object,
				 .len = memory->len };
	ret = ret ?: hbuf_frame_read(memory->resource.parent->object, &msg, &frame);
	if (ret)
		return raise_error(ret);
	/* Making a list can run a finaliser, which might close the buffer. */
	Py_INCREF(&memory->resource.base);
	result = describe_frame(memory->resource.parent, &frame);
	Py_DECREF(&memory->resource.base);
	return result;
}
