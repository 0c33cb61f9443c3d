// SPDX-License-Identifier: MIT
/*
 * A child of fork() inherits arrays, but its client starts with nothing. So it takes
 * a reference to all the memory that it inherits. The parent may drop its own, or
 * die, before the child first runs: until then a third client, the keeper, has them.
 *
 * Python's own hooks can let other threads run between them and the fork. They only
 * tell us that this one is made with the GIL held, and the work is in libc's hooks.
 */
#include "native.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "pool/keeper.h"

unsigned long fork_depth = 1;

static __thread bool python_is_forking;

/* This thread's children are workers that may start late, and would pin all that we have. */
static __thread bool borrowing;

PyObject *announce_fork(PyObject *module, PyObject *coming)
{
	python_is_forking = coming == Py_True;
	Py_RETURN_NONE;
}

PyObject *set_borrowing(PyObject *module, PyObject *on)
{
	borrowing = on == Py_True;
	Py_RETURN_NONE;
}

/* An embedded pool is copied, with all that its clients have. */
static bool is_shared(const struct resource *client)
{
	return hbuf_pool_features(client->object) & HBUF_FEATURE_SHARED;
}

static bool receives_here(const struct resource *client, const char *name)
{
	struct resource *child;

	LIST_FOREACH(child, &client->children, sibling) {
		const struct end *end = (struct end *)child;

		if (Py_IS_TYPE(&child->base, end_type) && end->received_in == fork_depth &&
		    !strcmp(end->name, name))
			return true;
	}
	return false;
}

/*
 * A child of fork() has only a copy of an embedded pool, which serves its own threads. Raises,
 * and returns true, if none of them receives from the channel: the message would reach nobody.
 */
bool refuse_lost_send(struct end *sender)
{
	struct resource *own = sender->resource.parent, *client;

	if (!((const struct client *)own)->copied || sender->received_in == fork_depth)
		return false;
	LIST_FOREACH(client, &parentless_resources, sibling) {
		if (Py_IS_TYPE(&client->base, client_type) &&
		    hbuf_pool_same(client->object, own->object) &&
		    receives_here(client, sender->name)) {
			sender->received_in = fork_depth;
			return false;
		}
	}
	raise_error_saying(
		-EBADF, "An embedded pool serves one process, and this child of a fork has only "
			"a copy: share a pool from Pool.create(), or open a receiver here first.");
	return true;
}

static void for_each_client(void (*visit)(struct client *client))
{
	struct resource *resource;

	LIST_FOREACH(resource, &parentless_resources, sibling)
		if (Py_IS_TYPE(&resource->base, client_type))
			visit((struct client *)resource);
}

static void keep(struct client *client, const hbuf_handle *handles, size_t count)
{
	if (count && client->keeper_fd < 0)
		client->keeper_fd = hbl_keeper_open(client->resource.object);
	if (count && client->keeper_fd >= 0)
		hbl_keeper_get(client->resource.object, client->keeper_fd, handles, count);
}

/* A fork cannot be refused. Without a keeper the child gets what is still there when it runs. */
static void start_keeper(struct client *client)
{
	hbuf_handle handles[HBL_KEEPER_GETS];
	struct resource *child;
	size_t count = 0;

	if (!is_shared(&client->resource))
		return;
	LIST_FOREACH(child, &client->resource.children, sibling) {
		struct memory *memory = as_memory(child);

		if (memory && !memory_publish(memory) && !borrowing)
			handles[count++] = memory->handle;
		if (count == HBL_KEEPER_GETS) {
			keep(client, handles, count);
			count = 0;
		}
	}
	keep(client, handles, count);
}

static void stop_keeper(struct client *client)
{
	if (client->keeper_fd >= 0)
		close(client->keeper_fd);
	client->keeper_fd = -1;
}

static void inherit(struct client *client)
{
	bool shared = is_shared(&client->resource);
	struct resource *child;

	client->copied = !shared;
	/* The threads that were waiting do not exist here. */
	client->resource.waits = 0;
	LIST_FOREACH(child, &client->resource.children, sibling) {
		struct memory *memory = as_memory(child);

		child->waits = 0;
		if (!memory || memory->owned_in != fork_depth - 1)
			continue;
		if (shared && borrowing)
			memory->borrowed = memory->handle;
		else if (!shared || !hbuf_get(client->resource.object, memory->handle, NULL, NULL))
			memory->owned_in = fork_depth;
	}
	stop_keeper(client);
}

static void around_fork(void (*visit)(struct client *client))
{
	int saved_errno = errno;

	if (python_is_forking)
		for_each_client(visit);
	errno = saved_errno;
}

static void before_fork(void)
{
	around_fork(start_keeper);
}

static void in_parent(void)
{
	around_fork(stop_keeper);
}

static void in_child(void)
{
	fork_depth++;
	around_fork(inherit);
	python_is_forking = false;
	borrowing = false;
}

/*
 * Call this once a pool is open. The library has set its own hooks by then, so ours
 * run outside them, where it can be called.
 */
int watch_forks(void)
{
	static bool watching;
	int ret = watching ? 0 : -pthread_atfork(before_fork, in_parent, in_child);

	watching = !ret;
	return ret;
}
