// SPDX-License-Identifier: MIT
/* Buffers, and the memory that their views keep. */
#include "native.h"

#include <structmember.h>

static bool memory_owned(const struct memory *memory)
{
	return memory->owned_in == fork_depth;
}

static void memory_destroy(struct resource *resource)
{
	struct memory *memory = (struct memory *)resource;

	if (!memory_owned(memory))
		return;
	if (memory->handle)
		hbuf_put(resource->parent->object, memory->handle);
	else
		hbuf_free(resource->parent->object, resource->object);
}

/* Makes sure that this process has it, or returns why it cannot. */
int memory_claim(struct memory *memory)
{
	int ret;

	if (memory_owned(memory) || !memory->borrowed)
		return memory_owned(memory) ? 0 : -EBADF;
	ret = hbuf_get(memory->resource.parent->object, memory->handle, NULL, NULL);
	if (ret)
		return ret;
	memory->borrowed = false;
	memory->owned_in = fork_depth;
	return 0;
}

int memory_publish(struct memory *memory)
{
	if (!memory_owned(memory))
		return -EBADF;
	if (memory->handle)
		return 0;
	return hbuf_publish(memory->resource.parent->object, memory->resource.object, memory->len,
			    &memory->handle);
}

static int memory_view(struct memory *memory, Py_buffer *view, int flags)
{
	const struct client *client = (struct client *)memory->resource.parent;

	return PyBuffer_FillInfo(view, &memory->resource.base, memory->resource.object, memory->len,
				 client->readonly, flags);
}

static PyType_Slot memory_slots[] = {
	{ Py_tp_dealloc, resource_dealloc },
	{ Py_bf_getbuffer, memory_view },
	{},
};

PyType_Spec memory_spec = { "hbuf._native.Memory", sizeof(struct memory), 0, SEALED_TYPE,
			    memory_slots };

/* It is made before the call that fills it, so that a lack of memory loses no message. */
struct buffer *buffer_new(void)
{
	struct buffer *buffer = object_new(buffer_type);

	if (!buffer)
		return NULL;
	buffer->memory = object_new(memory_type);
	if (!buffer->memory)
		Py_CLEAR(buffer);
	return buffer;
}

/* Gives a new buffer what a call got; or, if that failed with @ret, drops it and raises. */
PyObject *buffer_finish(struct buffer *buffer, int ret, struct resource *client, void *data,
			size_t len, hbuf_handle handle)
{
	struct memory *memory = buffer->memory;

	if (ret < 0) {
		Py_DECREF(buffer);
		return raise_error(ret);
	}
	memory->len = len;
	memory->handle = handle;
	memory->owned_in = fork_depth;
	resource_adopt(&memory->resource, client, data, memory_destroy);
	return &buffer->base;
}

/* A new buffer, with a reference of its own. */
PyObject *buffer_get(struct resource *client, hbuf_handle handle)
{
	struct buffer *buffer = buffer_new();
	void *data = NULL;
	size_t len = 0;
	int ret;

	if (!buffer)
		return NULL;
	ret = hbuf_get(client->object, handle, &data, &len);
	return buffer_finish(buffer, ret, client, data, len, handle);
}

/* The memory of an open buffer, which must be @client's if that is given; or an exception. */
struct memory *buffer_use(struct buffer *buffer, const struct resource *client)
{
	struct memory *memory = buffer->memory;
	int ret = memory ? memory_claim(memory) : -EBADF;

	if (!ret && (!client || memory->resource.parent == client))
		return memory;
	if (!ret)
		raise_error_saying(-EBADF,
				   "The buffer belongs to another Pool object than this end "
				   "or table: pass pool.get(buffer.publish()) instead.");
	else if (ret == -ESTALE)
		raise_error_saying(ret,
				   "The buffer was inherited, and the parent process has since "
				   "released it: pass it to the worker as an argument.");
	else if (buffer->sent)
		raise_error_saying(ret, "The buffer was sent, which closed it: send it with "
					"keep=True to go on using it.");
	else if (!memory)
		raise_error_saying(ret,
				   "The buffer was closed, by close() or at the end of its with "
				   "block.");
	else
		raise_error(ret);
	return NULL;
}

/*
 * The view belongs to the memory, and so outlasts the buffer's close.
 *
 * numpy.ndarray(buffer=...) releases its view at once, and counts on the object
 * that it was given to keep the memory. It is known by what it asks for. Nothing
 * tells us when its array goes: the array's reference to us is like any other.
 * Given a memoryview it refers to the memory instead, so the warning asks for that.
 */
static int buffer_view(struct buffer *buffer, Py_buffer *view, int flags)
{
	bool takes_no_claim = (flags & PyBUF_ANY_CONTIGUOUS) == PyBUF_ANY_CONTIGUOUS;
	struct memory *memory;

	view->obj = NULL;
	if (takes_no_claim && buffer->memory &&
	    PyErr_WarnEx(PyExc_RuntimeWarning,
			 "numpy.ndarray(buffer=m) keeps the memory until m itself is deleted, "
			 "even if m is closed or sent: write buffer=m.data",
			 1))
		return -1;
	memory = buffer_use(buffer, NULL);
	if (!memory || memory_view(memory, view, flags))
		return -1;
	if (takes_no_claim && !buffer->lent) {
		Py_INCREF(&memory->resource.base);
		buffer->lent = memory;
	}
	return 0;
}

/* Without this slot, numpy.frombuffer() would not keep its view either. */
static void buffer_unview(PyObject *buffer, Py_buffer *view)
{
}

static PyObject *buffer_data(PyObject *buffer, void *unused)
{
	return PyMemoryView_FromObject(buffer);
}

static PyObject *buffer_bytes(PyObject *buffer, PyObject *unused)
{
	return PyBytes_FromObject(buffer);
}

static Py_ssize_t buffer_length(struct buffer *buffer)
{
	struct memory *memory = buffer_use(buffer, NULL);

	return memory ? (Py_ssize_t)memory->len : -1;
}

/* An empty message is still a message. */
static int buffer_is_true(PyObject *buffer)
{
	return 1;
}

static PyObject *buffer_get_item(PyObject *buffer, PyObject *key)
{
	PyObject *view = PyMemoryView_FromObject(buffer);
	PyObject *item = view ? PyObject_GetItem(view, key) : NULL;

	Py_XDECREF(view);
	return item;
}

/* A memoryview refuses all formats but bytes, but would take those of a masked array. */
static bool is_plain(PyObject *value)
{
	PyObject *result;

	if (PyBytes_Check(value) || PyMemoryView_Check(value) || !PyObject_CheckBuffer(value))
		return true;
	result = PyObject_CallFunctionObjArgs(check_array, value, NULL);
	Py_XDECREF(result);
	return result;
}

static int buffer_set_item(PyObject *buffer, PyObject *key, PyObject *value)
{
	PyObject *view;
	int ret = -1;

	if (value && !is_plain(value))
		return -1;
	view = PyMemoryView_FromObject(buffer);
	if (view)
		ret = value ? PyObject_SetItem(view, key, value) : PyObject_DelItem(view, key);
	Py_XDECREF(view);
	return ret;
}

static PyObject *buffer_publish(struct buffer *buffer, PyObject *unused)
{
	struct memory *memory = buffer_use(buffer, NULL);
	int ret;

	if (!memory)
		return NULL;
	ret = memory_publish(memory);
	return ret ? raise_error(ret) : PyLong_FromUnsignedLongLong(memory->handle);
}

static PyObject *buffer_close(struct buffer *buffer, PyObject *unused)
{
	Py_CLEAR(buffer->memory);
	Py_RETURN_NONE;
}

static PyObject *buffer_enter(struct buffer *buffer, PyObject *unused)
{
	return buffer_use(buffer, NULL) ? Py_NewRef(&buffer->base) : NULL;
}

static PyObject *buffer_closed(struct buffer *buffer, void *unused)
{
	const struct memory *memory = buffer->memory;

	return PyBool_FromLong(!memory || !(memory_owned(memory) || memory->borrowed));
}

static PyObject *buffer_reduce(PyObject *buffer, PyObject *unused)
{
	return PyErr_Format(
		PyExc_TypeError,
		"cannot pickle a Buffer or a Batch, as a pickle could not keep it alive: "
		"use hbuf.Executor for workers' results, or Sender.send_object()");
}

static PyObject *buffer_repr(struct buffer *buffer)
{
	if (!buffer->memory)
		return PyUnicode_FromString("<hbuf.Buffer, closed>");
	return PyUnicode_FromFormat("<hbuf.Buffer of %zu bytes>", buffer->memory->len);
}

static void buffer_dealloc(struct buffer *buffer)
{
	Py_XDECREF((PyObject *)buffer->memory);
	Py_XDECREF((PyObject *)buffer->lent);
	object_free(buffer);
}

static PyMethodDef buffer_methods[] = {
	{ "publish", (PyCFunction)buffer_publish, METH_NOARGS,
	  "publish($self, /)\n--\n\nThe handle by which any client can get this buffer." },
	{ "attach", (PyCFunction)buffer_attach, METH_VARARGS,
	  "attach($self, buffer, /)\n--\n\nKeep another buffer for as long as this one lasts. Do so "
	  "before sending this one." },
	{ "attachments", (PyCFunction)buffer_attachments, METH_NOARGS,
	  "attachments($self, /)\n--\n\nThe buffers that it keeps. Each can outlast this one." },
	{ "export", (PyCFunction)(void (*)(void))buffer_export, METH_VARARGS | METH_KEYWORDS,
	  "export($self, /, *, write=False)\n--\n\nA descriptor for the caller to close: a dma-buf of "
	  "the buffer, or the file that was imported." },
	{ "close", (PyCFunction)buffer_close, METH_NOARGS,
	  "close($self, /)\n--\n\nGive the memory back, as soon as no view of it is left." },
	{ "__reduce__", buffer_reduce, METH_NOARGS, NULL },
	{ "__enter__", (PyCFunction)buffer_enter, METH_NOARGS, NULL },
	{ "__exit__", (PyCFunction)buffer_close, METH_VARARGS, NULL },
	/* bytes() works without it, but type checkers for Python 3.11 do not know that. */
	{ "__bytes__", buffer_bytes, METH_NOARGS, NULL },
	/* From Python 3.12 on, the interpreter's own takes its place. */
	{ "__buffer__", (PyCFunction)buffer_data, METH_O, NULL },
	{},
};

static PyMemberDef buffer_members[] = {
	{ "tag", T_ULONGLONG, offsetof(struct buffer, msg.tag), READONLY, "The sender's word." },
	{ "seq", T_ULONGLONG, offsetof(struct buffer, msg.seq), READONLY,
	  "Its number in the channel, from 1; or 0 if it was not received." },
	{ "redeliveries", T_UINT, offsetof(struct buffer, msg.redeliveries), READONLY,
	  "How many receivers died holding it." },
	{},
};

static PyGetSetDef buffer_properties[] = {
	{ "data", buffer_data, NULL, "A memoryview of the bytes.", NULL },
	{ "kind", (getter)buffer_kind, NULL, "'pool'; or 'dmabuf' or 'fence' for an import.",
	  NULL },
	{ "closed", (getter)buffer_closed, NULL, "Whether it has been closed or sent.", NULL },
	{},
};

static PyType_Slot buffer_slots[] = {
	{ Py_tp_doc, "Bytes in a pool. Each view or array of them keeps them from being reused." },
	{ Py_tp_dealloc, buffer_dealloc },
	{ Py_tp_repr, buffer_repr },
	{ Py_tp_methods, buffer_methods },
	{ Py_tp_members, buffer_members },
	{ Py_tp_getset, buffer_properties },
	{ Py_bf_getbuffer, buffer_view },
	{ Py_bf_releasebuffer, buffer_unview },
	{ Py_nb_bool, buffer_is_true },
	{ Py_mp_length, buffer_length },
	{ Py_mp_subscript, buffer_get_item },
	{ Py_mp_ass_subscript, buffer_set_item },
	{},
};

PyType_Spec buffer_spec = { "hbuf.Buffer", sizeof(struct buffer), 0, SEALED_TYPE, buffer_slots };
