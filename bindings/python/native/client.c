// SPDX-License-Identifier: MIT
/* A pool's client. */
#include "native.h"

#include <fcntl.h>

static void client_destroy(struct resource *client)
{
	hbuf_pool_close(client->object);
}

/* Wraps the pool that a call opened with @flags, unless that failed with @ret. */
static PyObject *client_new(int ret, struct hbuf_pool *pool, unsigned int flags)
{
	struct client *client;

	if (ret)
		return raise_error(ret);
	ret = watch_forks();
	client = ret ? NULL : object_new(client_type);
	if (!client) {
		hbuf_pool_close(pool);
		return raise_error(ret);
	}
	client->readonly = flags & HBUF_RDONLY;
	client->keeper_fd = -1;
	resource_adopt(&client->resource, NULL, pool, client_destroy);
	return &client->resource.base;
}

struct opening {
	const char *server;
	const char *path;
	unsigned int flags;
	const struct hbuf_pool_params *params;
	struct hbuf_pool *pool;
};

static int attempt_open(void *unused, void *args, uint64_t deadline)
{
	struct opening *opening = args;

	return hbuf_pool_connect(&opening->pool, opening->server, opening->path, opening->flags,
				 opening->params, deadline);
}

PyObject *open_path(PyObject *module, PyObject *args)
{
	struct hbuf_pool_params params;
	struct opening opening = {};
	const char *settings;
	uint64_t deadline;
	int memory_fd, ret;
	PyObject *server, *path;
	char why[160];

	if (!PyArg_ParseTuple(args, "OOIsiO&", &server, &path, &opening.flags, &settings,
			      &memory_fd, to_deadline, &deadline))
		return NULL;
	if (server != Py_None && !PyArg_Parse(server, "y", &opening.server))
		return NULL;
	if (path != Py_None && !PyArg_Parse(path, "y", &opening.path))
		return NULL;
	if (hbuf_params_parse(&params, settings, why, sizeof(why)))
		return PyErr_Format(PyExc_ValueError, "%s", why);
	params.memory_fd = memory_fd;
	if (*settings || memory_fd)
		opening.params = &params;

	ret = wait_in_turns(NULL, attempt_open, &opening, deadline, LONG_TURN_MS);
	return client_new(ret, opening.pool, opening.flags);
}

PyObject *open_fd(PyObject *module, PyObject *args)
{
	struct hbuf_pool *pool = NULL;
	int fd, readonly, ret;
	unsigned int flags;

	if (!PyArg_ParseTuple(args, "ip", &fd, &readonly))
		return NULL;
	/* The library would see to this by itself, but our views must know. */
	flags = readonly || (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDWR ? HBUF_RDONLY : 0;
	ret = hbuf_pool_open_fd(&pool, fd, flags, NULL);
	return client_new(ret, pool, flags);
}

/* The other half of client_text(). */
PyObject *open_text(PyObject *module, PyObject *args)
{
	struct hbuf_pool *pool = NULL;
	hbuf_handle handle;
	unsigned int flags;
	const char *text;
	int ret;

	if (!PyArg_ParseTuple(args, "yI", &text, &flags))
		return NULL;
	ret = hbuf_handle_open(&pool, &handle, text, flags);
	return client_new(ret, pool, flags);
}

/* Names this very pool, and not just its key file. */
static PyObject *client_text(struct resource *client, PyObject *unused)
{
	struct hbuf_pool *pool = resource_use(client);
	char text[PATH_MAX + 40];
	int ret = pool ? hbuf_handle_format(pool, 1, text, sizeof(text)) : -EBADF;

	return ret < 0 ? raise_error(ret) : PyBytes_FromString(text);
}

static PyObject *client_dup(struct client *client, PyObject *args)
{
	struct hbuf_pool *pool, *copy = NULL;
	unsigned int flags;
	PyObject *result;
	int ret;

	if (!PyArg_ParseTuple(args, "I", &flags) || !(pool = resource_use(&client->resource)))
		return NULL;
	ret = hbuf_pool_dup(&copy, pool, flags);
	result = client_new(ret, copy, client->readonly ? HBUF_RDONLY : flags);
	if (result)
		((struct client *)result)->copied = client->copied;
	return result;
}

struct allocation {
	uint64_t size;
	struct hbuf_alloc_params params;
	void *data;
};

static int attempt_alloc(void *pool, void *args, uint64_t deadline)
{
	struct allocation *allocation = args;
	size_t size = allocation->size > SIZE_MAX ? SIZE_MAX : allocation->size;

	allocation->params.deadline = deadline;
	return hbuf_alloc_with(pool, size ?: 1, &allocation->data, &allocation->params);
}

static PyObject *client_alloc(struct resource *client, PyObject *args)
{
	struct allocation allocation = {};
	struct buffer *buffer;
	uint64_t deadline;
	PyObject *result;
	int ret;

	if (!PyArg_ParseTuple(args, "O&IO&O&O&", to_size, &allocation.size,
			      &allocation.params.flags, to_u32, &allocation.params.type, to_size,
			      &allocation.params.align, to_deadline, &deadline) ||
	    !(buffer = buffer_new()))
		return NULL;
	ret = wait_in_turns(client, attempt_alloc, &allocation, deadline, LONG_TURN_MS);
	result = buffer_finish(buffer, ret, client, allocation.data, allocation.size, 0);
	resource_settle(client);
	return result;
}

static PyObject *client_get(struct resource *client, PyObject *arg)
{
	hbuf_handle handle;

	return to_u64(arg, &handle) && resource_use(client) ? buffer_get(client, handle) : NULL;
}

static PyObject *client_stat(struct resource *client, PyObject *unused)
{
	struct hbuf_pool *pool = resource_use(client);
	struct hbuf_pool_stats stats;
	int ret = pool ? hbuf_pool_stat(pool, &stats) : -EBADF;

	if (ret)
		return raise_error(ret);
	return Py_BuildValue("KKKKKKKIIKKKK", stats.committed, stats.max_size, stats.used,
			     stats.cached, stats.high_water, stats.buffers, stats.handles,
			     stats.clients, stats.dead_clients, stats.own_quota, stats.own_used,
			     stats.own_buffers, stats.own_refs);
}

static int attempt_grow(void *pool, void *size, uint64_t deadline)
{
	return hbuf_pool_grow(pool, *(uint64_t *)size);
}

static PyObject *client_grow(struct resource *client, PyObject *arg)
{
	uint64_t size;
	int ret;

	if (!to_size(arg, &size))
		return NULL;
	ret = wait_in_turns(client, attempt_grow, &size, HBUF_NOWAIT, 0);
	resource_settle(client);
	return none_or_error(ret);
}

static int attempt_trim(void *pool, void *unused, uint64_t deadline)
{
	return hbuf_pool_trim(pool);
}

static PyObject *client_trim(struct resource *client, PyObject *unused)
{
	int ret = wait_in_turns(client, attempt_trim, NULL, HBUF_NOWAIT, 0);

	resource_settle(client);
	return number_or_error(ret);
}

static PyObject *client_set_quota(struct resource *client, PyObject *arg)
{
	uint64_t quota;

	if (!to_size(arg, &quota) || !resource_use(client))
		return NULL;
	return none_or_error(hbuf_pool_set_quota(client->object, quota));
}

static PyObject *client_fd(struct resource *client, PyObject *unused)
{
	return resource_use(client) ? number_or_error(hbuf_pool_fd(client->object)) : NULL;
}

static PyObject *client_key_fd(struct resource *client, PyObject *unused)
{
	return resource_use(client) ? number_or_error(hbuf_pool_key_fd(client->object)) : NULL;
}

/* Nothing here lends a buffer or makes a keyval, so the only event is that of space. */
static PyObject *client_clear_event(struct resource *client, PyObject *unused)
{
	struct hbuf_pool *pool = resource_use(client);
	struct hbuf_event event;
	int ret = pool ? hbuf_events(pool, &event, 1, HBUF_NOWAIT) : -EBADF;

	return none_or_error(ret == -EAGAIN ? 0 : ret);
}

static PyObject *client_unlink_channel(struct resource *client, PyObject *args)
{
	const char *name, *queue;

	if (!PyArg_ParseTuple(args, "sz", &name, &queue) || !resource_use(client))
		return NULL;
	return none_or_error(hbuf_chan_unlink(client->object, name, queue));
}

static PyObject *client_unlink_table(struct resource *client, PyObject *args)
{
	const char *name;

	if (!PyArg_ParseTuple(args, "s", &name) || !resource_use(client))
		return NULL;
	return none_or_error(hbuf_table_unlink(client->object, name));
}

static PyObject *client_is_readonly(struct client *client, PyObject *unused)
{
	return PyBool_FromLong(client->readonly);
}

static PyMethodDef client_methods[] = {
	{ "close", (PyCFunction)resource_close, METH_NOARGS, NULL },
	{ "abort", (PyCFunction)resource_abort, METH_NOARGS, NULL },
	{ "is_closed", (PyCFunction)resource_is_closed, METH_NOARGS, NULL },
	{ "is_readonly", (PyCFunction)client_is_readonly, METH_NOARGS, NULL },
	{ "text", (PyCFunction)client_text, METH_NOARGS, NULL },
	{ "dup", (PyCFunction)client_dup, METH_VARARGS, NULL },
	{ "alloc", (PyCFunction)client_alloc, METH_VARARGS, NULL },
	{ "get", (PyCFunction)client_get, METH_O, NULL },
	{ "geometry", (PyCFunction)client_geometry, METH_NOARGS, NULL },
	{ "locate", (PyCFunction)client_locate, METH_VARARGS, NULL },
	{ "import_fd", (PyCFunction)client_import, METH_VARARGS, NULL },
	{ "write_frame", (PyCFunction)client_write_frame, METH_VARARGS, NULL },
	{ "stat", (PyCFunction)client_stat, METH_NOARGS, NULL },
	{ "grow", (PyCFunction)client_grow, METH_O, NULL },
	{ "trim", (PyCFunction)client_trim, METH_NOARGS, NULL },
	{ "set_quota", (PyCFunction)client_set_quota, METH_O, NULL },
	{ "fd", (PyCFunction)client_fd, METH_NOARGS, NULL },
	{ "key_fd", (PyCFunction)client_key_fd, METH_NOARGS, NULL },
	{ "clear_event", (PyCFunction)client_clear_event, METH_NOARGS, NULL },
	{ "open_end", (PyCFunction)client_open_end, METH_VARARGS, NULL },
	{ "subscribe", (PyCFunction)client_subscribe, METH_VARARGS, NULL },
	{ "unlink_channel", (PyCFunction)client_unlink_channel, METH_VARARGS, NULL },
	{ "open_table", (PyCFunction)client_open_table, METH_VARARGS, NULL },
	{ "unlink_table", (PyCFunction)client_unlink_table, METH_VARARGS, NULL },
	{},
};

static PyType_Slot client_slots[] = {
	{ Py_tp_dealloc, resource_dealloc },
	{ Py_tp_methods, client_methods },
	{},
};

PyType_Spec client_spec = { "hbuf._native.Client", sizeof(struct client), 0, SEALED_TYPE,
			    client_slots };
