/* SPDX-License-Identifier: MIT */
/*
 * hbuf._native: the library's objects, with lifetimes that Python code cannot get
 * wrong. The package around it adds keywords and conveniences.
 *
 * The GIL guards every field here. Converting an argument can run Python code, so
 * a method converts first and only then looks whether its object is open.
 */
#ifndef HBUF_NATIVE_H
#define HBUF_NATIVE_H

#define Py_LIMITED_API 0x030b0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <errno.h>
#include <hbuf.h>
#include <linux/hbuf.h>
#include <sys/queue.h>

LIST_HEAD(resource_list, resource);

/**
 * struct resource - something of the library's, destroyed once it is closed and unused
 * @base: the Python object
 * @object: NULL until adopted, and once destroyed
 * @destroy: gives @object back to the library
 * @parent: the client that it came from, if any; a strong reference
 * @children: those that have an @object
 * @sibling: in the parent's @children, or in parentless_resources
 * @waits: calls that are using @object without the GIL
 * @closed: no call may begin
 * @aborted: it was closed because of a failure, which a sender passes on
 */
struct resource {
	PyObject base;
	void *object;
	void (*destroy)(struct resource *resource);
	struct resource *parent;
	struct resource_list children;
	LIST_ENTRY(resource) sibling;
	unsigned int waits;
	bool closed;
	bool aborted;
};

/**
 * struct client - a struct hbuf_pool
 * @resource: its children are ends, tables and memory
 * @readonly: its memory cannot be written
 * @copied: its pool is embedded, and this process has only the copy that fork() made
 * @keeper_fd: during a fork, the client that stands in for the child; or -1
 */
struct client {
	struct resource resource;
	bool readonly;
	bool copied;
	int keeper_fd;
};

/**
 * struct end - a struct hbuf_chan
 * @resource: its parent is the client
 * @received_in: the fork_depth at which it, or an end of its channel, was last known to receive
 * @name: its channel's
 */
struct end {
	struct resource resource;
	unsigned long received_in;
	char name[HBUF_MAX_NAME];
};

/**
 * struct memory - a private buffer or one reference, for as long as anything points to it
 * @resource: its object is the data. Nothing closes it, not even its client's close.
 * @len: the length of the data
 * @handle: 0 while it is private
 * @owned_in: the fork_depth of the process whose client has it; 0 for none
 * @borrowed: this process inherited it with no reference, and may still take one
 */
struct memory {
	struct resource resource;
	size_t len;
	hbuf_handle handle;
	unsigned long owned_in;
	bool borrowed;
};

/**
 * struct buffer - the user's claim on some memory; each view has a claim of its own
 * @base: the Python object
 * @memory: NULL once closed
 * @lent: the same, kept until the end for a view that takes no claim
 * @msg: how it was received, or zeros
 * @sent: that is what closed it
 */
struct buffer {
	PyObject base;
	struct memory *memory;
	struct memory *lent;
	struct hbuf_msg msg;
	bool sent;
};

#define SEALED_TYPE \
	(Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION)

extern PyType_Spec client_spec, memory_spec, buffer_spec, end_spec, table_spec;
extern PyTypeObject *client_type, *memory_type, *buffer_type, *end_type, *table_type;

/* module.c */
extern PyObject *check_array;

PyObject *new_error(int err, const char *sentence);
PyObject *raise_error_saying(int err, const char *sentence);
PyObject *raise_error(int err);
PyObject *none_or_error(int ret);
PyObject *number_or_error(long ret);

/* convert.c: all but the first are for the "O&" format. */
bool parse_size(const char *text, uint64_t *size);
int to_u32(PyObject *arg, void *out);
int to_u64(PyObject *arg, void *out);
int to_size(PyObject *arg, void *out);
int to_deadline(PyObject *arg, void *out);

/* resource.c */
extern struct resource_list parentless_resources;

void *object_new(PyTypeObject *type);
void object_free(void *object);
void resource_adopt(struct resource *resource, struct resource *parent, void *object,
		    void (*destroy)(struct resource *resource));
void *resource_use(struct resource *resource);
void resource_settle(struct resource *resource);
PyObject *resource_close(struct resource *resource, PyObject *unused);
PyObject *resource_abort(struct resource *resource, PyObject *unused);
PyObject *resource_is_closed(struct resource *resource, PyObject *unused);
void resource_dealloc(struct resource *resource);

/* How long a wait may take to notice a close, or a signal that another thread took. */
#define TURN_MS 100
/* For the waits that lose something by starting again, such as their place in a line. */
#define LONG_TURN_MS 1000

/* The seconds that wait_in_turns() was given, when it last timed out. */
extern double last_wait;

typedef int attempt_fn(void *object, void *args, uint64_t deadline);
int wait_in_turns(struct resource *resource, attempt_fn *attempt, void *args, uint64_t deadline,
		  unsigned int turn_ms);

/* client.c */
PyObject *open_path(PyObject *module, PyObject *args);
PyObject *open_fd(PyObject *module, PyObject *args);
PyObject *open_text(PyObject *module, PyObject *args);

/* buffer.c */
static inline bool memory_is_viewed(struct memory *memory)
{
	return Py_REFCNT(&memory->resource.base) > 1;
}

static inline struct memory *as_memory(struct resource *resource)
{
	return Py_IS_TYPE(&resource->base, memory_type) ? (struct memory *)resource : NULL;
}

struct buffer *buffer_new(void);
PyObject *buffer_finish(struct buffer *buffer, int ret, struct resource *client, void *data,
			size_t len, hbuf_handle handle);
struct memory *buffer_use(struct buffer *buffer, const struct resource *client);
int memory_claim(struct memory *memory);
int memory_publish(struct memory *memory);
PyObject *buffer_get(struct resource *client, hbuf_handle handle);

/* attach.c */
hbuf_handle buffer_handle_in(struct buffer *buffer, struct resource *client);
PyObject *buffer_attach(struct buffer *buffer, PyObject *args);
PyObject *buffer_attachments(struct buffer *buffer, PyObject *unused);
PyObject *buffer_kind(struct buffer *buffer, void *unused);
PyObject *buffer_export(struct buffer *buffer, PyObject *args, PyObject *keywords);
PyObject *client_import(struct resource *client, PyObject *args);

/* locate.c */
PyObject *address_of(PyObject *module, PyObject *object);
PyObject *client_geometry(struct resource *client, PyObject *unused);
PyObject *client_locate(struct resource *client, PyObject *args);

/* frame.c */
PyObject *client_write_frame(struct resource *client, PyObject *args);
PyObject *read_frame(PyObject *module, PyObject *args);

/**
 * struct outgoing - a buffer that is being sent, as a message, a request or a reply
 * @buffer: the user's
 * @memory: what it had when the send began
 * @msg: for the library
 * @keep: leave @buffer open
 */
struct outgoing {
	struct buffer *buffer;
	struct memory *memory;
	struct hbuf_msg msg;
	bool keep;
};

/* outgoing.c. The attempts get the struct hbuf_msg, and must not wait. */
bool outgoing_prepare(struct outgoing *out, struct resource *end, PyObject *description);
int outgoing_hand_over(struct outgoing *out, attempt_fn *attempt, void *object);
void outgoing_finish(struct outgoing *out, int ret);

/* call.c */
PyObject *end_start_call(struct resource *end, PyObject *description);
PyObject *end_finish_call(struct resource *end, PyObject *args);
PyObject *end_cancel_call(struct resource *end, PyObject *args);
PyObject *end_reply(struct resource *end, PyObject *args);

/* end.c */
PyObject *announce_failure(PyObject *module, PyObject *unused);
PyObject *client_open_end(struct resource *client, PyObject *args);
PyObject *client_subscribe(struct resource *client, PyObject *args);

/* table.c */
PyObject *client_open_table(struct resource *client, PyObject *args);
PyObject *private_table(PyObject *module, PyObject *args);

/* fork.c */
extern unsigned long fork_depth;

int watch_forks(void);
bool refuse_lost_send(struct end *sender);
PyObject *announce_fork(PyObject *module, PyObject *coming);
PyObject *set_borrowing(PyObject *module, PyObject *on);

#endif
