// SPDX-License-Identifier: MIT
/* Closing at any moment, and waiting without the GIL. */
#include "native.h"

struct resource_list parentless_resources;
double last_wait;

/* Zeroed. It runs no Python code, as none of our types takes part in garbage collection. */
void *object_new(PyTypeObject *type)
{
	return PyType_GenericAlloc(type, 0);
}

void object_free(void *object)
{
	PyTypeObject *type = Py_TYPE((PyObject *)object);

	PyObject_Free(object);
	Py_DECREF(type);
}

void resource_adopt(struct resource *resource, struct resource *parent, void *object,
		    void (*destroy)(struct resource *resource))
{
	resource->object = object;
	resource->destroy = destroy;
	resource->parent = parent;
	Py_XINCREF((PyObject *)parent);
	LIST_INSERT_HEAD(parent ? &parent->children : &parentless_resources, resource, sibling);
}

/* The library's object, good until Python code next runs; or NULL with an exception. */
void *resource_use(struct resource *resource)
{
	return resource->closed ? raise_error(-EBADF) : resource->object;
}

/* Destroys a closed resource if nothing uses it any more, and then likewise its client. */
void resource_settle(struct resource *resource)
{
	for (; resource; resource = resource->parent) {
		if (!resource->object || !resource->closed || resource->waits ||
		    !LIST_EMPTY(&resource->children))
			return;
		resource->destroy(resource);
		resource->object = NULL;
		LIST_REMOVE(resource, sibling);
	}
}

static void shut(struct resource *resource, bool failed)
{
	struct resource *child, *next;

	for (child = LIST_FIRST(&resource->children); child; child = next) {
		next = LIST_NEXT(child, sibling);
		if (!Py_IS_TYPE(&child->base, memory_type))
			shut(child, failed);
	}
	if (!resource->closed)
		resource->aborted = failed;
	resource->closed = true;
	resource_settle(resource);
}

PyObject *resource_close(struct resource *resource, PyObject *unused)
{
	shut(resource, false);
	Py_RETURN_NONE;
}

PyObject *resource_abort(struct resource *resource, PyObject *unused)
{
	shut(resource, true);
	Py_RETURN_NONE;
}

PyObject *resource_is_closed(struct resource *resource, PyObject *unused)
{
	return PyBool_FromLong(resource->closed);
}

/* Children and waits each have a reference, so there are none by now. */
void resource_dealloc(struct resource *resource)
{
	shut(resource, false);
	Py_XDECREF((PyObject *)resource->parent);
	object_free(resource);
}

/**
 * wait_in_turns() - make a call that may take long, without the GIL
 * @resource: whose object @attempt gets; or NULL
 * @attempt: the call
 * @args: for it
 * @deadline: when to give up
 * @turn_ms: how often to look for a close and for signals
 *
 * A signal that another thread took does not end the wait, so it must stop now
 * and then to run the handler. That is also when it finds the flag that a close set.
 *
 * The caller must then call resource_settle(), once it has adopted what it got.
 *
 * Return: the result of @attempt; -EBADF; or -EINTR with a signal handler's exception.
 */
int wait_in_turns(struct resource *resource, attempt_fn *attempt, void *args, uint64_t deadline,
		  unsigned int turn_ms)
{
	uint64_t start = hbuf_after_ms(0);
	struct resource none = {};

	resource = resource ?: &none;
	while (!resource->closed) {
		uint64_t turn = hbuf_after_ms(turn_ms);
		void *object = resource->object;
		PyThreadState *thread;
		int ret;

		if (turn > deadline)
			turn = deadline;
		resource->waits++;
		thread = PyEval_SaveThread();
		ret = attempt(object, args, turn);
		PyEval_RestoreThread(thread);
		resource->waits--;

		if (ret == -ETIMEDOUT)
			last_wait = deadline > start ? (double)(deadline - start) / 1e9 : 0;
		if (ret != -EINTR && (ret != -ETIMEDOUT || turn == deadline))
			return ret < 0 && resource->closed ? -EBADF : ret;
		if (PyErr_CheckSignals())
			return -EINTR;
	}
	return -EBADF;
}
