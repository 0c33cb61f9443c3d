// SPDX-License-Identifier: MIT
/* The module itself: its types, its constants and its exceptions. */
#include "native.h"

#include <sys/mman.h>

PyTypeObject *client_type, *memory_type, *buffer_type, *end_type, *table_type;

PyObject *check_array;

static PyObject *make_error;

/* The sentence may quote any bytes. */
PyObject *new_error(int err, const char *sentence)
{
	return PyObject_CallFunction(make_error, "iy", -err, sentence);
}

/* Leaves alone an exception that is on its way already, such as a signal handler's. */
PyObject *raise_error_saying(int err, const char *sentence)
{
	PyObject *error;

	if (PyErr_Occurred())
		return NULL;
	error = new_error(err, sentence);
	if (error) {
		PyErr_SetObject((PyObject *)Py_TYPE(error), error);
		Py_DECREF(error);
	}
	return NULL;
}

PyObject *raise_error(int err)
{
	char sentence[320];

	if (err != -ETIMEDOUT)
		return raise_error_saying(err, hbuf_error_detail(err));
	PyOS_snprintf(sentence, sizeof(sentence), "%s The timeout was %.3g s.",
		      hbuf_error_detail(err), last_wait);
	return raise_error_saying(err, sentence);
}

PyObject *none_or_error(int ret)
{
	return ret < 0 ? raise_error(ret) : Py_NewRef(Py_None);
}

PyObject *number_or_error(long ret)
{
	return ret < 0 ? raise_error(ret) : PyLong_FromLong(ret);
}

static PyObject *sentence(PyObject *module, PyObject *args)
{
	int err;

	return PyArg_ParseTuple(args, "i", &err) ? PyUnicode_FromString(hbuf_strerror(err)) : NULL;
}

static PyObject *is_size(PyObject *module, PyObject *arg)
{
	const char *text;
	uint64_t bytes;

	return PyArg_Parse(arg, "s", &text) ? PyBool_FromLong(parse_size(text, &bytes)) : NULL;
}

static PyObject *size(PyObject *module, PyObject *arg)
{
	uint64_t bytes;

	return to_size(arg, &bytes) ? PyLong_FromUnsignedLongLong(bytes) : NULL;
}

static PyObject *handle_index(PyObject *module, PyObject *arg)
{
	hbuf_handle handle;

	return to_u64(arg, &handle) ? PyLong_FromUnsignedLong(hbuf_handle_index(handle)) : NULL;
}

/* conda's Python has no os.memfd_create(). */
static PyObject *new_key(PyObject *module, PyObject *unused)
{
	int fd = memfd_create("hbuf-key", MFD_CLOEXEC);

	return fd < 0 ? PyErr_SetFromErrno(PyExc_OSError) : PyLong_FromLong(fd);
}

static PyMethodDef functions[] = {
	{ "open_path", open_path, METH_VARARGS, NULL },
	{ "open_fd", open_fd, METH_VARARGS, NULL },
	{ "open_text", open_text, METH_VARARGS, NULL },
	{ "private_table", private_table, METH_VARARGS, NULL },
	{ "read_frame", read_frame, METH_VARARGS, NULL },
	{ "announce_fork", announce_fork, METH_O, NULL },
	{ "set_borrowing", set_borrowing, METH_O, NULL },
	{ "new_key", new_key, METH_NOARGS, NULL },
	{ "address_of", address_of, METH_O, NULL },
	{ "announce_failure", announce_failure, METH_NOARGS, NULL },
	{ "is_size", is_size, METH_O, NULL },
	{ "size", size, METH_O, NULL },
	{ "strerror", sentence, METH_VARARGS, NULL },
	{ "handle_index", handle_index, METH_O,
	  "handle_index($module, handle, /)\n--\n\nThe index of a table's entry." },
	{},
};

static bool add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **type)
{
	*type = (PyTypeObject *)PyType_FromSpec(spec);
	return *type && !PyModule_AddType(module, *type);
}

static bool add_types(PyObject *module)
{
	return add_type(module, &client_spec, &client_type) &&
	       add_type(module, &memory_spec, &memory_type) &&
	       add_type(module, &buffer_spec, &buffer_type) &&
	       add_type(module, &end_spec, &end_type) && add_type(module, &table_spec, &table_type);
}

#define ADD(name) (!PyModule_AddIntConstant(module, #name, HBUF_##name))

#define QUOTED(text) #text
#define DOTTED(major, minor, patch) QUOTED(major) "." QUOTED(minor) "." QUOTED(patch)
#define VERSION DOTTED(HBUF_VERSION_MAJOR, HBUF_VERSION_MINOR, HBUF_VERSION_PATCH)

static bool add_constants(PyObject *module)
{
	return ADD(CREATE) && ADD(EXCL) && ADD(RDONLY) && ADD(EMBEDDED) && ADD(ALLOC_ZERO) &&
	       ADD(ALLOC_NOTIFY) && ADD(SEND) && ADD(RECV) && ADD(CALL) && ADD(STAY) &&
	       ADD(CRASHES) && ADD(CHAN_REDELIVER) && ADD(CHAN_BROADCAST) && ADD(CHAN_DROP) &&
	       ADD(CHAN_READERS_BLOCK) && ADD(CHAN_READERS_SEND) && ADD(CHAN_FAST) &&
	       ADD(QUEUE_BLOCK) && ADD(INSERT_PERSIST) && ADD(INSERT_CYCLIC) &&
	       !PyModule_AddStringConstant(module, "FRAME_TYPE", HBUF_FRAME_TYPE) &&
	       !PyModule_AddStringConstant(module, "VERSION", VERSION);
}

static bool import_from(const char *module_name, const char *name, PyObject **object)
{
	PyObject *module = PyImport_ImportModule(module_name);

	*object = module ? PyObject_GetAttrString(module, name) : NULL;
	Py_XDECREF(module);
	return *object;
}

PyMODINIT_FUNC PyInit__native(void)
{
	static PyModuleDef definition = {
		PyModuleDef_HEAD_INIT,
		.m_name = "hbuf._native",
		.m_size = -1,
		.m_methods = functions,
	};
	PyObject *module;

	if (!import_from("hbuf._errors", "make_error", &make_error) ||
	    !import_from("hbuf._plain", "check_array", &check_array))
		return NULL;
	module = PyModule_Create(&definition);
	if (module && !(add_types(module) && add_constants(module)))
		Py_CLEAR(module);
	return module;
}
