// SPDX-License-Identifier: MIT
/* Attributes. */
#include "attr/attr.h"
#include "attr/callback.h"
#include "attr/event.h"
#include "client/lookup.h"
#include "client/run.h"

static struct hbuf_op attr_op(uint16_t code, uint32_t table, hbuf_handle handle, hbuf_keyval keyval,
			      uint64_t value)
{
	return (struct hbuf_op){
		.code = code,
		.id = table,
		.index = keyval,
		.handle = handle,
		.value = value,
	};
}

static int change(struct hbuf_pool *pool, struct hbuf_op op)
{
	return hbl_run_releasing(pool, &op);
}

int hbl_attr_set(struct hbuf_pool *pool, uint32_t table, hbuf_handle handle, hbuf_keyval keyval,
		 uint64_t value)
{
	return change(pool, attr_op(HBUF_OP_ATTR_SET, table, handle, keyval, value));
}

int hbl_attr_get(struct hbuf_pool *pool, uint32_t table, hbuf_handle handle, hbuf_keyval keyval,
		 uint64_t *value)
{
	struct hbuf_op op = attr_op(HBUF_OP_ATTR_GET, table, handle, keyval, 0);
	int ret = hbl_run_one(pool, &op, HBUF_NOWAIT);

	if (!ret)
		hbl_output(value, op.value);
	return ret;
}

int hbl_attr_delete(struct hbuf_pool *pool, uint32_t table, hbuf_handle handle, hbuf_keyval keyval)
{
	return change(pool, attr_op(HBUF_OP_ATTR_DELETE, table, handle, keyval, 0));
}

int hbuf_attr_set(struct hbuf_pool *pool, hbuf_handle handle, hbuf_keyval keyval, uint64_t value)
{
	return hbl_attr_set(pool, 0, handle, keyval, value);
}

int hbuf_attr_get(struct hbuf_pool *pool, hbuf_handle handle, hbuf_keyval keyval, uint64_t *value)
{
	return hbl_attr_get(pool, 0, handle, keyval, value);
}

int hbuf_attr_delete(struct hbuf_pool *pool, hbuf_handle handle, hbuf_keyval keyval)
{
	return hbl_attr_delete(pool, 0, handle, keyval);
}

/* Steps @attr on to the handle's next attribute. Returns 1, or 0 after the last, or an error. */
static int next_attr(struct hbuf_pool *pool, struct hbuf_op *attr)
{
	*attr = attr_op(HBUF_OP_ATTR_GET, attr->id, attr->handle, attr->index + 1, 0);
	attr->flags = HBUF_OPF_NEXT;
	if (!hbl_run_one(pool, attr, HBUF_NOWAIT))
		return attr->len == HBUF_ATTR_ASK_ELSEWHERE ? -EREMOTE : 1;
	return attr->result == -ENODATA ? 0 : attr->result;
}

/* Refuses a duplicate that cannot be finished before any callback has run for it. */
int hbl_attrs_can_copy(struct hbuf_pool *pool, uint32_t table, hbuf_handle from)
{
	struct hbuf_op attr = { .id = table, .handle = from };
	int ret;

	do
		ret = next_attr(pool, &attr);
	while (ret > 0);
	return ret;
}

int hbl_attrs_copy(struct hbuf_pool *pool, uint32_t table, hbuf_handle from, hbuf_handle to)
{
	struct hbuf_op attr = { .id = table, .handle = from };
	int ret;

	while ((ret = next_attr(pool, &attr)) > 0) {
		struct hbuf_op set = attr_op(HBUF_OP_ATTR_SET, table, to, attr.index, attr.value);

		set.flags = HBUF_OPF_COPY;
		if (attr.len == HBUF_ATTR_COPY)
			ret = hbl_run_one(pool, &set, HBUF_NOWAIT);
		else if (attr.len == HBUF_ATTR_ASK)
			ret = hbl_keyval_copy(pool, &attr, &set);
		if (ret < 0)
			break;
	}
	return ret;
}
