/* SPDX-License-Identifier: MIT */
/* Keyvals whose callbacks record their calls. */
#ifndef SELFTESTS_CALLBACK_LOG_H
#define SELFTESTS_CALLBACK_LOG_H

#include "kselftest_harness.h"
#include "helpers/tables.h"

/* What a keyval's callbacks saw, and what they are to return. */
struct log {
	int copies, deletes, destroys;
	int copy_result, delete_result;
	hbuf_keyval keyval;
	hbuf_handle handle;
	uint64_t value;
};

static inline int log_copy(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle,
			   uint64_t value, uint64_t *copy, void *extra)
{
	struct log *log = extra;

	CHECK_EQ(log->keyval, keyval);
	log->copies++;
	log->handle = handle;
	*copy = value + 100;
	return log->copy_result;
}

static inline int log_delete(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle,
			     uint64_t value, void *extra)
{
	struct log *log = extra;

	CHECK_EQ(log->keyval, keyval);
	CHECK_EQ(0, log->destroys);
	log->deletes++;
	log->handle = handle;
	log->value = value;
	return log->delete_result;
}

static inline void log_destroy(hbuf_keyval keyval, void *extra)
{
	struct log *log = extra;

	CHECK_EQ(log->keyval, keyval);
	log->destroys++;
}

/* A log must outlast its keyval, which may last until the fixture's teardown. */
static struct log logs[4];

static inline hbuf_keyval logged(struct hbuf_pool *pool, const char *name, struct log *log)
{
	*log = (struct log){ .copy_result = 1 };
	log->keyval = MAKE_KEYVAL(pool, name, .on_copy = log_copy, .on_delete = log_delete,
				  .on_destroy = log_destroy, .extra = log);
	return log->keyval;
}

#endif
