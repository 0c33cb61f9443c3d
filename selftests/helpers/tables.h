/* SPDX-License-Identifier: MIT */
/*
 * For the tests of tables and attributes. TABLE_FIXTURE() is BACKEND_FIXTURE() with
 * both kinds of private table as further variants, in which self->pool is NULL.
 */
#ifndef SELFTESTS_TABLES_H
#define SELFTESTS_TABLES_H

#include <errno.h>

#include "backends.h"

#define MAX_ENTRIES (1U << 26)

/* clang-format off */
#define TABLE_FIXTURE(name)							\
	FIXTURE(name) { struct hbuf_pool *pool; struct hbuf_table *table; };	\
	FIXTURE_VARIANT(name) { unsigned int flags, table_flags; };		\
	FIXTURE_SETUP(name)							\
	{									\
		if (variant->flags)						\
			OPEN_POOL(.size = MiB(1));				\
	}									\
	FIXTURE_TEARDOWN(name)							\
	{									\
		hbuf_table_close(self->table);					\
		if (self->pool && __test_passed(_metadata))			\
			check_empty(self->pool);				\
		hbuf_pool_close(self->pool);					\
	}									\
	FIXTURE_VARIANT_ADD(name, private) { 0, 0 };				\
	FIXTURE_VARIANT_ADD(name, single) { 0, HBUF_TABLE_SINGLE_THREAD };	\
	FIXTURE_VARIANT_ADD(name, embedded) { HBUF_CREATE | HBUF_EMBEDDED, 0 };	\
	FIXTURE_VARIANT_ADD(name, shared) { HBUF_CREATE, 0 }
/* clang-format on */

#define OPEN_TABLE(max) (self->table = open_table(self->pool, "t", variant->table_flags, max))

/* Opens or creates a table, which is private if @pool is NULL. */
static inline struct hbuf_table *open_table(struct hbuf_pool *pool, const char *name,
					    uint32_t flags, uint32_t max)
{
	const struct hbuf_table_params params = { .flags = flags, .max_entries = max };
	struct hbuf_table *table = NULL;

	CHECK_EQ(0, pool ? hbuf_table_open(&table, pool, name, HBUF_CREATE, &params) :
			   hbuf_table_private(&table, &params));
	return table;
}

static inline struct hbuf_table *find_table(struct hbuf_pool *pool, const char *name)
{
	struct hbuf_table *table = NULL;

	CHECK_EQ(0, hbuf_table_open(&table, pool, name, 0, NULL));
	return table;
}

static inline hbuf_handle insert_value(struct hbuf_table *table, uint64_t value, unsigned int flags)
{
	hbuf_handle handle = 0;

	CHECK_EQ(0, hbuf_table_insert(table, value, flags, &handle));
	return handle;
}

static inline uint32_t insert_index(struct hbuf_table *table, unsigned int flags)
{
	return hbuf_handle_index(insert_value(table, 0, flags));
}

static inline uint64_t value_at(struct hbuf_table *table, uint32_t index)
{
	uint64_t value = 0;

	CHECK_EQ(0, hbuf_table_at(table, index, &value, NULL));
	return value;
}

static inline struct hbuf_table_stats table_stats(struct hbuf_table *table)
{
	struct hbuf_table_stats stats;

	CHECK_EQ(0, hbuf_table_stat(table, &stats));
	CHECK_EQ(stats.max_entries, stats.count + stats.free);
	return stats;
}

/* Makes a keyval from the initialisers of a struct hbuf_keyval_params. */
#define MAKE_KEYVAL(pool, name, ...) \
	make_keyval(pool, name, &(struct hbuf_keyval_params){ __VA_ARGS__ })

static inline hbuf_keyval make_keyval(struct hbuf_pool *pool, const char *name,
				      const struct hbuf_keyval_params *params)
{
	hbuf_keyval keyval = 0;

	CHECK_EQ(0, hbuf_keyval_create(pool, name, params, &keyval));
	return keyval;
}

/* These act on an entry of @table, or on a buffer if that is NULL. */
static inline int set_attr(struct hbuf_pool *pool, struct hbuf_table *table, hbuf_handle handle,
			   hbuf_keyval keyval, uint64_t value)
{
	return table ? hbuf_table_attr_set(table, handle, keyval, value) :
		       hbuf_attr_set(pool, handle, keyval, value);
}

static inline int delete_attr(struct hbuf_pool *pool, struct hbuf_table *table, hbuf_handle handle,
			      hbuf_keyval keyval)
{
	return table ? hbuf_table_attr_delete(table, handle, keyval) :
		       hbuf_attr_delete(pool, handle, keyval);
}

/* Returns the value, which must be below 2^63, or the error. */
static inline int64_t get_attr(struct hbuf_pool *pool, struct hbuf_table *table, hbuf_handle handle,
			       hbuf_keyval keyval)
{
	uint64_t value = 0;
	int ret = table ? hbuf_table_attr_get(table, handle, keyval, &value) :
			  hbuf_attr_get(pool, handle, keyval, &value);

	return ret ?: (int64_t)value;
}

static inline hbuf_handle new_object(struct hbuf_pool *pool, struct hbuf_table *table)
{
	return table ? insert_value(table, 0, 0) : publish_pattern(pool, 64, 0);
}

static inline int dup_object(struct hbuf_pool *pool, struct hbuf_table *table, hbuf_handle handle,
			     hbuf_handle *copy)
{
	return table ? hbuf_table_dup(table, handle, 0, copy) : hbuf_dup(pool, handle, copy);
}

static inline int end_object(struct hbuf_pool *pool, struct hbuf_table *table, hbuf_handle handle)
{
	return table ? hbuf_table_remove(table, handle, NULL) : hbuf_put(pool, handle);
}

/* Dispatches the events that wait, and returns how many there were. */
static inline int drain_events(struct hbuf_pool *pool)
{
	struct hbuf_event events[7];
	int ret, total = 0;

	while ((ret = hbuf_events(pool, events, 7, HBUF_NOWAIT)) > 0)
		total += ret;
	CHECK_EQ(-EAGAIN, ret);
	return total;
}

#endif
