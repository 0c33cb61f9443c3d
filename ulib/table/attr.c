// SPDX-License-Identifier: MIT
/* The attributes of a table's entries. */
#include "attr/attr.h"
#include "attr/private.h"
#include "table/table.h"

static int check_kind(const struct hbuf_table *table, hbuf_keyval keyval)
{
	return table->slots && !hbl_keyval_is_private(keyval) ? -EOPNOTSUPP : 0;
}

int hbuf_table_attr_set(struct hbuf_table *table, hbuf_handle handle, hbuf_keyval keyval,
			uint64_t value)
{
	if (table->slots)
		return check_kind(table, keyval) ?:
						   hbl_private_attr_set(table, handle, keyval, value);
	return hbl_attr_set(table->child.pool, table->id, handle, keyval, value);
}

int hbuf_table_attr_get(struct hbuf_table *table, hbuf_handle handle, hbuf_keyval keyval,
			uint64_t *value)
{
	if (table->slots)
		return check_kind(table, keyval) ?:
						   hbl_private_attr_get(table, handle, keyval, value);
	return hbl_attr_get(table->child.pool, table->id, handle, keyval, value);
}

int hbuf_table_attr_delete(struct hbuf_table *table, hbuf_handle handle, hbuf_keyval keyval)
{
	if (table->slots)
		return check_kind(table, keyval) ?: hbl_private_attr_delete(table, handle, keyval);
	return hbl_attr_delete(table->child.pool, table->id, handle, keyval);
}

static int can_copy(struct hbuf_table *table, hbuf_handle from)
{
	return table->slots ? 0 : hbl_attrs_can_copy(table->child.pool, table->id, from);
}

static int copy_attrs(struct hbuf_table *table, hbuf_handle from, hbuf_handle to)
{
	return table->slots ? hbl_private_attrs_copy(table, from, to) :
			      hbl_attrs_copy(table->child.pool, table->id, from, to);
}

static int dup_entry(struct hbuf_table *table, hbuf_handle handle, const uint64_t *own_value,
		     unsigned int flags, hbuf_handle *copy)
{
	hbuf_handle fresh = 0;
	uint64_t value = 0;
	int ret;

	ret = flags & HBUF_INSERT_DIRECT ? -EINVAL : hbuf_table_lookup(table, handle, &value);
	ret = ret ?: can_copy(table, handle);
	ret = ret ?: hbuf_table_insert(table, own_value ? *own_value : value, flags, &fresh);
	ret = ret ?: copy_attrs(table, handle, fresh);
	if (!ret && copy)
		*copy = fresh;
	if (!ret || !fresh)
		return ret;
	if (table->slots)
		hbl_private_attrs_drop(table, fresh);
	hbuf_table_remove(table, fresh, NULL);
	return ret;
}

static int dup_entered(struct hbuf_table *table, hbuf_handle handle, const uint64_t *own_value,
		       unsigned int flags, hbuf_handle *copy)
{
	if (table->slots)
		return dup_entry(table, handle, own_value, flags, copy);
	return HBL_ENTERED(table->child.pool, dup_entry(table, handle, own_value, flags, copy));
}

int hbuf_table_dup(struct hbuf_table *table, hbuf_handle handle, unsigned int flags,
		   hbuf_handle *copy)
{
	return dup_entered(table, handle, NULL, flags, copy);
}

int hbuf_table_dup_as(struct hbuf_table *table, hbuf_handle handle, uint64_t value,
		      unsigned int flags, hbuf_handle *copy)
{
	return dup_entered(table, handle, &value, flags, copy);
}
