// SPDX-License-Identifier: MIT
/* Opening and closing tables. */
#include <stdlib.h>

#include "attr/event.h"
#include "base/address.h"
#include "client/run.h"
#include "table/table.h"

/* What the core makes of a max_entries of 0. */
#define DEFAULT_ENTRIES (1U << 20)

static LIST_HEAD(, hbuf_table) locked_tables;

static void lock_all(void)
{
	struct hbuf_table *table;

	LIST_FOREACH(table, &locked_tables, locked_link)
		pthread_mutex_lock(&table->lock);
}

static void unlock_all(void)
{
	struct hbuf_table *table;

	LIST_FOREACH(table, &locked_tables, locked_link)
		pthread_mutex_unlock(&table->lock);
}

/* A child of fork() must not inherit a table in the middle of another thread's change. */
static struct hbl_fork_hooks fork_hooks = {
	.before = lock_all,
	.in_parent = unlock_all,
	.in_child = unlock_all,
};

static struct hbuf_table *table_alloc(void)
{
	struct hbuf_table *table = aligned_alloc(_Alignof(struct hbuf_table), sizeof(*table));

	if (table)
		*table = (struct hbuf_table){ .lock = PTHREAD_MUTEX_INITIALIZER };
	return table;
}

/* The core in this process says -ENOMEM for a table that has no room in the address space too. */
static int creation_error(int error, const struct hbuf_table_params *params)
{
	uint32_t max = params && params->max_entries ? params->max_entries : DEFAULT_ENTRIES;

	return error == -ENOMEM ? hbl_address_error(hbl_table_bytes(max)) : error;
}

int hbuf_table_private(struct hbuf_table **out, const struct hbuf_table_params *params)
{
	static const struct hbuf_table_params defaults;
	struct hbuf_table *table;
	int ret;

	params = params ?: &defaults;
	if ((params->flags & ~HBUF_TABLE_SINGLE_THREAD) || !hbl_reserved_ok(params))
		return -EINVAL;
	table = table_alloc();
	if (!table)
		return -ENOMEM;
	ret = hbl_watch_forks() ?:
				  hbl_slots_create(&table->slots, params->max_entries, &table->map);
	if (ret) {
		free(table);
		return creation_error(ret, params);
	}

	table->max = params->max_entries ?: DEFAULT_ENTRIES;
	table->locked = !(params->flags & HBUF_TABLE_SINGLE_THREAD);
	if (table->locked) {
		pthread_mutex_lock(&hbl_lock);
		hbl_fork_hooks_add(&fork_hooks);
		LIST_INSERT_HEAD(&locked_tables, table, locked_link);
		pthread_mutex_unlock(&hbl_lock);
	}
	*out = table;
	return 0;
}

static int map_table(struct hbuf_table *table, struct hbuf_pool *pool, uint32_t id)
{
	struct hbuf_op stat = { .code = HBUF_OP_TABLE_STAT, .id = id };
	int ret = hbl_run_one(pool, &stat, HBUF_NOWAIT);

	if (ret)
		return ret;
	table->id = id;
	table->max = stat.offset;
	table->buffers = stat.value & HBUF_TABLEF_BUFFERS;
	return hbl_map(pool, HBUF_MMAP_TABLE, id, hbl_table_bytes(table->max),
		       (void **)&table->map);
}

static int open_table(struct hbuf_table **out, struct hbuf_pool *pool, const char *name,
		      unsigned int flags, const struct hbuf_table_params *params)
{
	uint32_t how = (flags & HBUF_CREATE ? HBUF_TABLEF_CREATE : 0) |
		       (flags & HBUF_EXCL ? HBUF_TABLEF_EXCL : 0);
	struct hbuf_table *table;
	int ret;

	if ((flags & ~(HBUF_CREATE | HBUF_EXCL)) ||
	    (params && ((params->flags & ~HBUF_TABLE_BUFFERS) || !hbl_reserved_ok(params))))
		return -EINVAL;
	if (params)
		how |= HBUF_TABLEF_MATCH | (params->flags ? HBUF_TABLEF_BUFFERS : 0);
	table = table_alloc();
	if (!table)
		return -ENOMEM;

	ret = hbl_call_named(pool, HBUF_IOC_TABLE_OPEN, name, how,
			     params ? params->max_entries : 0);
	if (ret >= 0)
		ret = map_table(table, pool, ret);
	else if (hbl_embedded(pool))
		ret = creation_error(ret, params);
	if (ret) {
		free(table);
		return ret;
	}
	pthread_mutex_lock(&hbl_lock);
	hbl_child_add(pool, &table->child);
	pthread_mutex_unlock(&hbl_lock);
	*out = table;
	return 0;
}

int hbuf_table_open(struct hbuf_table **out, struct hbuf_pool *pool, const char *name,
		    unsigned int flags, const struct hbuf_table_params *params)
{
	return HBL_ENTERED(pool, open_table(out, pool, name, flags, params));
}

void hbuf_table_close(struct hbuf_table *table)
{
	if (!table)
		return;
	hbl_private_attrs_destroy(table);
	if (table->locked) {
		pthread_mutex_lock(&hbl_lock);
		LIST_REMOVE(table, locked_link);
		pthread_mutex_unlock(&hbl_lock);
	}
	if (table->slots) {
		hbl_slots_destroy(table->slots);
	} else {
		table->child.pool->link.backend->unmap(HBUF_MMAP_TABLE, (void *)table->map,
						       hbl_table_bytes(table->max));
		hbl_child_remove(&table->child);
	}
	free(table);
}

int hbuf_table_unlink(struct hbuf_pool *pool, const char *name)
{
	return HBL_ENTERED(pool, hbl_call_named(pool, HBUF_IOC_TABLE_UNLINK, name, 0, 0) ?:
					 hbl_run_callbacks(pool));
}
