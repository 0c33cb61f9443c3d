// SPDX-License-Identifier: MIT
/* Attachments, imports and exports. */
#include "native.h"

/* It may be another client's of the same pool, since that has the same handles. */
hbuf_handle buffer_handle_in(struct buffer *buffer, struct resource *client)
{
	struct memory *memory = buffer_use(buffer, NULL);
	int ret;

	if (!memory)
		return 0;
	if (!hbuf_pool_same(memory->resource.parent->object, client->object)) {
		raise_error_saying(-EBADF,
				   "The buffer belongs to another pool: copy it to this one.");
		return 0;
	}
	ret = memory_publish(memory);
	if (ret)
		raise_error(ret);
	return memory->handle;
}

PyObject *buffer_attach(struct buffer *buffer, PyObject *args)
{
	struct memory *memory;
	struct buffer *other;
	hbuf_handle handle;

	if (!PyArg_ParseTuple(args, "O!", buffer_type, &other) ||
	    !(memory = buffer_use(buffer, NULL)) ||
	    !(handle = buffer_handle_in(other, memory->resource.parent)))
		return NULL;
	if (memory->handle)
		return raise_error_saying(
			-EALREADY,
			"Only a new buffer can gain an attachment, and this one was published, sent, "
			"received or attached, or was open during a fork: attach to one from alloc().");
	return number_or_error(
		hbuf_attach(memory->resource.parent->object, memory->resource.object, handle, 0));
}

/* Publishes it if need be. Returns false with an exception. */
static bool describe(struct buffer *buffer, struct hbuf_buffer_info *info)
{
	struct memory *memory = buffer_use(buffer, NULL);
	int ret;

	if (!memory)
		return false;
	ret = memory_publish(memory) ?:
		      hbuf_describe(memory->resource.parent->object, memory->handle, info);
	if (ret)
		raise_error(ret);
	return !ret;
}

static PyObject *get_each(struct resource *client, const struct hbuf_buffer_info *infos, int count)
{
	PyObject *list = count < 0 ? raise_error(count) : PyList_New(count);

	for (int i = 0; list && i < count; i++) {
		PyObject *item = buffer_get(client, infos[i].handle);

		if (!item || PyList_SetItem(list, i, item))
			Py_CLEAR(list);
	}
	return list;
}

PyObject *buffer_attachments(struct buffer *buffer, PyObject *unused)
{
	struct hbuf_buffer_info own, *infos;
	struct memory *memory;
	struct resource *client;
	PyObject *list;

	if (!describe(buffer, &own))
		return NULL;
	infos = PyMem_Calloc(own.attachments, sizeof(*infos));
	if (!infos)
		return PyErr_NoMemory();
	/* Making a list can run a finaliser, which might close the buffer. */
	memory = (struct memory *)Py_NewRef(&buffer->memory->resource.base);
	client = memory->resource.parent;
	list = get_each(client, infos,
			hbuf_attachments(client->object, own.handle, infos, own.attachments));
	Py_DECREF(&memory->resource.base);
	PyMem_Free(infos);
	return list;
}

PyObject *buffer_kind(struct buffer *buffer, void *unused)
{
	struct hbuf_buffer_info info = { .kind = HBUF_BUFFER_POOL };
	struct memory *memory = buffer_use(buffer, NULL);

	if (!memory || (memory->handle && !describe(buffer, &info)))
		return NULL;
	return PyUnicode_FromString(info.kind == HBUF_BUFFER_POOL   ? "pool" :
				    info.kind == HBUF_BUFFER_DMABUF ? "dmabuf" :
								      "fence");
}

PyObject *buffer_export(struct buffer *buffer, PyObject *args, PyObject *keywords)
{
	static char *names[] = { "write", NULL };
	struct memory *memory;
	int write = false;

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "|$p:export", names, &write) ||
	    !(memory = buffer_use(buffer, NULL)))
		return NULL;
	return number_or_error(memory_publish(memory) ?:
				       hbuf_export(memory->resource.parent->object, memory->handle,
						   write ? HBUF_EXPORT_WRITE : 0));
}

PyObject *client_import(struct resource *client, PyObject *args)
{
	hbuf_handle handle = 0;
	struct buffer *buffer;
	int fd, readers, ret;
	void *data = NULL;

	if (!PyArg_ParseTuple(args, "ip", &fd, &readers) || !resource_use(client) ||
	    !(buffer = buffer_new()))
		return NULL;
	ret = hbuf_import(client->object, fd, readers ? HBUF_IMPORT_READERS : 0, &handle) ?:
		      hbuf_lookup(client->object, handle, &data, NULL);
	return buffer_finish(buffer, ret, client, data, 0, handle);
}
