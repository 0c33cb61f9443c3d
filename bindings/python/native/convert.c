// SPDX-License-Identifier: MIT
/* Arguments. Python's own formats for unsigned numbers would wrap around in silence. */
#include "native.h"

#include <stdio.h>
#include <string.h>

#define NSEC_PER_SEC 1e9
/* A deadline further off than this, some 30 years, is none. */
#define LONGEST_TIMEOUT 1e9

int to_u64(PyObject *arg, void *out)
{
	PyObject *number = PyNumber_Index(arg);

	if (!number)
		return 0;
	*(uint64_t *)out = PyLong_AsUnsignedLongLong(number);
	Py_DECREF(number);
	return !PyErr_Occurred();
}

int to_u32(PyObject *arg, void *out)
{
	uint64_t value;

	if (!to_u64(arg, &value))
		return 0;
	*(uint32_t *)out = value;
	if (value > UINT32_MAX)
		PyErr_Format(PyExc_OverflowError, "%llu does not fit in 32 bits",
			     (unsigned long long)value);
	return value <= UINT32_MAX;
}

bool parse_size(const char *text, uint64_t *size)
{
	struct hbuf_pool_params params;
	char setting[64];

	if (strchr(text, '=') ||
	    snprintf(setting, sizeof(setting), "size=%s", text) >= (int)sizeof(setting) ||
	    hbuf_params_parse(&params, setting, NULL, 0))
		return false;
	*size = params.size;
	return true;
}

/* A uint64_t, from a number or from text such as "64M". */
int to_size(PyObject *arg, void *out)
{
	const char *text;

	if (!PyUnicode_Check(arg))
		return to_u64(arg, out);
	if (!PyArg_Parse(arg, "s", &text))
		return 0;
	if (!parse_size(text, out)) {
		PyErr_Format(PyExc_ValueError, "%R is not a size such as 4096, 64M or 1.5GiB", arg);
		return 0;
	}
	return 1;
}

/* From a timeout in seconds, or None. */
int to_deadline(PyObject *arg, void *out)
{
	double seconds = arg == Py_None ? LONGEST_TIMEOUT : PyFloat_AsDouble(arg);
	uint64_t *deadline = out;

	if (PyErr_Occurred())
		return 0;
	if (!(seconds >= 0)) {
		PyErr_Format(PyExc_ValueError, "a timeout is None or at least 0, not %R", arg);
		return 0;
	}
	if (seconds >= LONGEST_TIMEOUT)
		*deadline = HBUF_FOREVER;
	else if (seconds > 0)
		*deadline = hbuf_after_ms(0) + (uint64_t)(seconds * NSEC_PER_SEC);
	else
		*deadline = HBUF_NOWAIT;
	return 1;
}
