// SPDX-License-Identifier: MIT
/* Where things lie in a pool. */
#include "native.h"

#include "client/client.h"

PyObject *address_of(PyObject *module, PyObject *object)
{
	PyObject *address;
	Py_buffer view;

	if (PyObject_GetBuffer(object, &view, PyBUF_SIMPLE))
		return NULL;
	address = PyLong_FromVoidPtr(view.buf);
	PyBuffer_Release(&view);
	return address;
}

static bool contains(const void *start, size_t size, uint64_t address, uint64_t len)
{
	uint64_t offset = address - (uintptr_t)start;

	return offset <= size && len <= size - offset;
}

/* Whatever views a buffer keeps its memory, so that is among its client's children. */
static struct memory *find_memory(struct resource *client, uint64_t address, uint64_t len)
{
	const struct hbuf_pool *pool = client->object;
	struct resource *child;

	if (hbl_offset(pool, (void *)(uintptr_t)address) >= pool->size)
		return NULL;
	LIST_FOREACH(child, &client->children, sibling) {
		struct memory *memory = as_memory(child);

		if (memory && contains(child->object, memory->len, address, len) &&
		    !memory_claim(memory))
			return memory;
	}
	return NULL;
}

/* For an address and a length, gives a buffer of @client's and the offset in it; or None. */
PyObject *client_locate(struct resource *client, PyObject *args)
{
	struct memory *memory = NULL;
	struct resource *owner;
	uint64_t address, len;
	PyObject *buffer;
	void *start;
	size_t size;

	if (!PyArg_ParseTuple(args, "O&O&", to_u64, &address, to_u64, &len) ||
	    !resource_use(client))
		return NULL;
	LIST_FOREACH(owner, &parentless_resources, sibling)
		if (Py_IS_TYPE(&owner->base, client_type) &&
		    hbuf_pool_same(owner->object, client->object) &&
		    (memory = find_memory(owner, address, len)))
			break;
	/* A message may be only a part of its buffer, and a buffer only partly published. */
	if (!memory || memory_publish(memory) ||
	    hbuf_lookup(owner->object, memory->handle, &start, &size) ||
	    !contains(start, size, address, len))
		Py_RETURN_NONE;
	buffer = buffer_get(client, memory->handle);
	return buffer ? Py_BuildValue("NK", buffer, address - (uintptr_t)start) : NULL;
}

/* Both are fixed when the pool is created. */
PyObject *client_geometry(struct resource *client, PyObject *unused)
{
	const struct hbuf_pool *pool = resource_use(client);

	return pool ? Py_BuildValue("KK", pool->info.config.segment_size,
				    pool->info.config.max_size) :
		      NULL;
}
