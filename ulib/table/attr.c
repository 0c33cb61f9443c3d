// SPDX-License-Identifier: MIT
/* The attributes of a table's entries. */
#include "attr/attr.h"
#include "table/table.h"

int hbuf_table_attr_set(struct hbuf_table *table, hbuf_handle handle, hbuf_keyval keyval,
			uint64_t value)
{
	return hbl_attr_set(table->child.pool, table->id, handle, keyval, value);
}

int hbuf_table_attr_get(struct hbuf_table *table, hbuf_handle handle, hbuf_keyval keyval,
			uint64_t *value)
{
	return hbl_attr_get(table->child.pool, table->id, handle, keyval, value);
}

int hbuf_table_attr_delete(struct hbuf_table *table, hbuf_handle handle, hbuf_keyval keyval)
{
	return hbl_attr_delete(table->child.pool, table->id, handle, keyval);
}
