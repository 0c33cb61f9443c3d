/* SPDX-License-Identifier: MIT */
#ifndef HBL_TABLE_H
#define HBL_TABLE_H

#include "client/client.h"

/**
 * struct hbuf_table - a table, in a pool or private
 * @map: its slots, for lookups
 * @slots: if it is private
 * @attrs: if it is private and has had an attribute, a list of them for each index
 * @attrs_end: those from here on are empty
 * @id: if it is not private
 * @max: its number of indexes
 * @buffers: it holds references
 * @locked: it is private and thread-safe
 * @lock: if @locked, guards @slots and @attrs
 * @locked_link: if @locked, in the list of those that fork() must wait for
 * @child: its link to the pool, if it has one
 */
struct hbuf_table {
	const struct hbuf_table_map *map;
	struct hbl_slots *slots;
	struct hbl_attrs *attrs;
	uint32_t attrs_end;
	uint32_t id;
	uint32_t max;
	bool buffers;
	bool locked;
	_Alignas(64) pthread_mutex_t lock;
	LIST_ENTRY(hbuf_table) locked_link;
	struct hbl_child child;
};

static inline void hbl_table_lock(struct hbuf_table *table)
{
	if (table->locked)
		pthread_mutex_lock(&table->lock);
}

static inline void hbl_table_unlock(struct hbuf_table *table)
{
	if (table->locked)
		pthread_mutex_unlock(&table->lock);
}

/* private_attr.c */
int hbl_private_attr_set(struct hbuf_table *table, hbuf_handle handle, hbuf_keyval id,
			 uint64_t value);
int hbl_private_attr_get(struct hbuf_table *table, hbuf_handle handle, hbuf_keyval id,
			 uint64_t *value);
int hbl_private_attr_delete(struct hbuf_table *table, hbuf_handle handle, hbuf_keyval id);
int hbl_private_attr_pop(struct hbuf_table *table, hbuf_handle handle, bool force);
int hbl_private_attrs_copy(struct hbuf_table *table, hbuf_handle from, hbuf_handle to);
void hbl_private_attrs_drop(struct hbuf_table *table, hbuf_handle handle);
void hbl_private_attrs_destroy(struct hbuf_table *table);

static inline struct hbuf_op hbl_insert_op(const struct hbuf_table *table, uint64_t value,
					   unsigned int flags)
{
	return (struct hbuf_op){
		.code = HBUF_OP_TABLE_INSERT,
		.flags = (flags & HBUF_INSERT_PERSIST ? HBUF_OPF_PERSIST : 0) |
			 (flags & HBUF_INSERT_CYCLIC ? HBUF_OPF_CYCLIC : 0),
		.id = table->id,
		.value = value,
	};
}

/* A buffer's handle would be of no use to a caller without the reference. */
static inline struct hbuf_op hbl_remove_op(const struct hbuf_table *table, hbuf_handle handle,
					   bool wants_value)
{
	return (struct hbuf_op){
		.code = HBUF_OP_TABLE_REMOVE,
		.flags = table->buffers && wants_value ? HBUF_OPF_REF : 0,
		.id = table->id,
		.handle = handle,
	};
}

#endif
