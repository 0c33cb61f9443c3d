// SPDX-License-Identifier: MIT
/* A table. None of its calls waits, so all keep the GIL. */
#include "native.h"

struct table {
	struct resource resource;
	bool buffers;
};

static void table_destroy(struct resource *table)
{
	hbuf_table_close(table->object);
}

static PyObject *table_new(int ret, struct resource *client, struct hbuf_table *object,
			   bool buffers)
{
	struct table *table = ret ? NULL : object_new(table_type);

	if (!table) {
		hbuf_table_close(object);
		return raise_error(ret);
	}
	table->buffers = buffers;
	resource_adopt(&table->resource, client, object, table_destroy);
	return &table->resource.base;
}

/* No table has this index, and only one of buffers gets as far as finding that out. */
static bool holds_buffers(struct hbuf_table *table)
{
	return hbuf_table_get(table, UINT32_MAX, NULL, NULL, NULL) != -EINVAL;
}

/* With no size given, a table of any size will do; but it must be of the right kind. */
PyObject *client_open_table(struct resource *client, PyObject *args)
{
	struct hbuf_table_params params = {};
	struct hbuf_table *table = NULL;
	int buffers, ret = -ENOENT;
	unsigned int flags;
	const char *name;

	if (!PyArg_ParseTuple(args, "sIpO&", &name, &flags, &buffers, to_u32,
			      &params.max_entries) ||
	    !resource_use(client))
		return NULL;
	params.flags = buffers ? HBUF_TABLE_BUFFERS : 0;
	if (!params.max_entries && !(flags & HBUF_EXCL))
		ret = hbuf_table_open(&table, client->object, name, 0, NULL);
	if (ret == -ENOENT)
		ret = hbuf_table_open(&table, client->object, name, flags, &params);
	if (!ret && holds_buffers(table) != buffers)
		ret = -EEXIST;
	return table_new(ret, client, table, buffers);
}

PyObject *private_table(PyObject *module, PyObject *args)
{
	struct hbuf_table_params params = { .flags = HBUF_TABLE_SINGLE_THREAD };
	struct hbuf_table *table = NULL;
	int ret;

	if (!PyArg_ParseTuple(args, "O&", to_u32, &params.max_entries))
		return NULL;
	ret = hbuf_table_private(&table, &params);
	return table_new(ret, NULL, table, false);
}

/* Converts what is to be stored, and then checks that the table is open. */
static bool to_value(struct table *table, PyObject *arg, uint64_t *value)
{
	struct memory *memory;
	struct buffer *buffer;
	int ret;

	if (!table->buffers)
		return to_u64(arg, value) && resource_use(&table->resource);
	if (!PyArg_Parse(arg, "O!", buffer_type, &buffer) || !resource_use(&table->resource) ||
	    !(memory = buffer_use(buffer, table->resource.parent)))
		return false;
	ret = memory_publish(memory);
	if (ret)
		raise_error(ret);
	*value = memory->handle;
	return !ret;
}

static PyObject *word_or_error(int ret, const uint64_t *word)
{
	return ret ? raise_error(ret) : PyLong_FromUnsignedLongLong(*word);
}

static PyObject *table_insert(struct table *table, PyObject *args)
{
	uint64_t value, handle;
	unsigned int flags;
	PyObject *arg;

	if (!PyArg_ParseTuple(args, "OI", &arg, &flags) || !to_value(table, arg, &value))
		return NULL;
	return word_or_error(hbuf_table_insert(table->resource.object, value, flags, &handle),
			     &handle);
}

static PyObject *table_set(struct table *table, PyObject *args)
{
	uint64_t value, handle;
	unsigned int flags;
	int replace, ret;
	uint32_t index;
	PyObject *arg;

	if (!PyArg_ParseTuple(args, "O&OIp", to_u32, &index, &arg, &flags, &replace) ||
	    !to_value(table, arg, &value))
		return NULL;
	if (replace)
		ret = hbuf_table_set(table->resource.object, index, value, flags, &handle);
	else
		ret = hbuf_table_insert_at(table->resource.object, index, value, flags, &handle);
	return word_or_error(ret, &handle);
}

static PyObject *table_lookup(struct resource *table, PyObject *arg)
{
	uint64_t handle, value;

	if (!to_u64(arg, &handle) || !resource_use(table))
		return NULL;
	return word_or_error(hbuf_table_lookup(table->object, handle, &value), &value);
}

static PyObject *table_at(struct resource *table, PyObject *arg)
{
	uint32_t index;
	uint64_t value;

	if (!to_u32(arg, &index) || !resource_use(table))
		return NULL;
	return word_or_error(hbuf_table_at(table->object, index, &value, NULL), &value);
}

static PyObject *table_buffer_at(struct resource *table, PyObject *arg)
{
	hbuf_handle handle = 0;
	struct buffer *buffer;
	void *data = NULL;
	uint32_t index;
	size_t len = 0;
	int ret;

	if (!to_u32(arg, &index) || !resource_use(table) || !(buffer = buffer_new()))
		return NULL;
	ret = hbuf_table_get(table->object, index, &handle, &data, &len);
	return buffer_finish(buffer, ret, table->parent, data, len, handle);
}

/* A table of buffers drops the entry's reference, and gives 0. */
static PyObject *table_remove(struct table *table, PyObject *arg)
{
	uint64_t handle, value = 0;
	int ret = -ESTALE;

	if (!to_u64(arg, &handle) || !resource_use(&table->resource))
		return NULL;
	/* Direct keys stand for pointers, and would make any even number seem to be an entry. */
	if (!hbuf_key_is_direct(handle))
		ret = hbuf_table_remove(table->resource.object, handle,
					table->buffers ? NULL : &value);
	return word_or_error(ret, &value);
}

static PyObject *table_remove_at(struct table *table, PyObject *arg)
{
	uint64_t value = 0;
	uint32_t index;
	int ret;

	if (!to_u32(arg, &index) || !resource_use(&table->resource))
		return NULL;
	ret = hbuf_table_remove_at(table->resource.object, index, table->buffers ? NULL : &value);
	return word_or_error(ret, &value);
}

/* The handle of the first entry from an index on, or 0. */
static PyObject *table_next(struct resource *table, PyObject *arg)
{
	hbuf_handle handle = 0;
	uint32_t index;
	int ret;

	if (!to_u32(arg, &index) || !resource_use(table))
		return NULL;
	ret = hbuf_table_next(table->object, &index, NULL, &handle);
	return word_or_error(ret < 0 ? ret : 0, &handle);
}

static PyObject *table_stat(struct resource *table, PyObject *unused)
{
	struct hbuf_table_stats stats;
	int ret = resource_use(table) ? hbuf_table_stat(table->object, &stats) : -EBADF;

	return ret ? raise_error(ret) : Py_BuildValue("II", stats.count, stats.max_entries);
}

static PyMethodDef table_methods[] = {
	{ "close", (PyCFunction)resource_close, METH_NOARGS, NULL },
	{ "is_closed", (PyCFunction)resource_is_closed, METH_NOARGS, NULL },
	{ "insert", (PyCFunction)table_insert, METH_VARARGS, NULL },
	{ "set", (PyCFunction)table_set, METH_VARARGS, NULL },
	{ "lookup", (PyCFunction)table_lookup, METH_O, NULL },
	{ "at", (PyCFunction)table_at, METH_O, NULL },
	{ "buffer_at", (PyCFunction)table_buffer_at, METH_O, NULL },
	{ "remove", (PyCFunction)table_remove, METH_O, NULL },
	{ "remove_at", (PyCFunction)table_remove_at, METH_O, NULL },
	{ "next", (PyCFunction)table_next, METH_O, NULL },
	{ "stat", (PyCFunction)table_stat, METH_NOARGS, NULL },
	{},
};

static PyType_Slot table_slots[] = {
	{ Py_tp_dealloc, resource_dealloc },
	{ Py_tp_methods, table_methods },
	{},
};

PyType_Spec table_spec = { "hbuf._native.Table", sizeof(struct table), 0, SEALED_TYPE,
			   table_slots };
