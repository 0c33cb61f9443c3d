// SPDX-License-Identifier: MIT
/* A table's entries. */
#include "attr/event.h"
#include "client/lookup.h"
#include "client/run.h"
#include "table/table.h"

/* How often a lookup by index looks again before it asks for the writer's lock. */
#define LOOKUP_TRIES 64

/* The entry that @op would end, or anything stale. */
static hbuf_handle victim(const struct hbuf_table *table, const struct hbuf_op *op)
{
	bool replaces = op->code == HBUF_OP_TABLE_SET && !(op->flags & HBUF_OPF_EXCL);
	const struct hbuf_slot *slot = hbl_slot(table->map, op->index);

	if (!replaces && op->code != HBUF_OP_TABLE_REMOVE)
		return 0;
	if (!replaces && !(op->flags & HBUF_OPF_AT))
		return op->handle;
	return slot ? slot->stamp : 0;
}

/* For a private table, which is locked again on return. */
static noinline int delete_attrs(struct hbuf_table *table, const struct hbuf_op *op)
{
	int ret;

	do
		ret = hbl_private_attr_pop(table, victim(table, op), false);
	while (ret > 0);
	return ret;
}

/* Returns the operation's result, or if that is 0, a delete callback's. */
static inline int run(struct hbuf_table *table, struct hbuf_op *op)
{
	if (!table->slots)
		return hbl_run_releasing(table->child.pool, op);
	hbl_table_lock(table);
	op->result = table->attrs ? delete_attrs(table, op) : 0;
	if (!op->result)
		hbl_slots_run(table->slots, op);
	hbl_table_unlock(table);
	return op->result;
}

static inline int run_with_outputs(struct hbuf_table *table, struct hbuf_op op, uint64_t *value,
				   hbuf_handle *handle)
{
	int ret = run(table, &op);

	if (!op.result) {
		hbl_output(value, op.value);
		hbl_output(handle, op.handle);
	}
	return ret;
}

bool hbuf_key_is_direct(uint64_t key)
{
	return key && !(key & HBUF_HANDLE_LIVE);
}

uint32_t hbuf_handle_index(hbuf_handle handle)
{
	return HBUF_HANDLE_INDEX(handle);
}

static inline bool is_single_threaded(const struct hbuf_table *table)
{
	return table->slots && !table->locked;
}

static noinline int insert(struct hbuf_table *table, uint64_t value, unsigned int flags,
			   uint64_t *key)
{
	if (flags & ~(HBUF_INSERT_PERSIST | HBUF_INSERT_CYCLIC | HBUF_INSERT_DIRECT))
		return -EINVAL;
	if (!(flags & HBUF_INSERT_DIRECT))
		return run_with_outputs(table, hbl_insert_op(table, value, flags), NULL, key);
	if (table->buffers || !hbuf_key_is_direct(value))
		return -EINVAL;
	hbl_output(key, value);
	return 0;
}

static noinline int insert_locked(struct hbuf_table *table, uint64_t value, uint64_t *key)
{
	int ret;

	pthread_mutex_lock(&table->lock);
	ret = hbl_slots_insert(table->slots, value, key);
	pthread_mutex_unlock(&table->lock);
	return ret;
}

int hbuf_table_insert(struct hbuf_table *table, uint64_t value, unsigned int flags, uint64_t *key)
{
	if (is_single_threaded(table) && !flags)
		return hbl_slots_insert(table->slots, value, key);
	return table->locked && !flags ? insert_locked(table, value, key) :
					 insert(table, value, flags, key);
}

static int fill_index(struct hbuf_table *table, uint32_t index, uint64_t value, unsigned int flags,
		      uint16_t op_flags, hbuf_handle *handle)
{
	struct hbuf_op op = hbl_insert_op(table, value, flags);

	op.code = HBUF_OP_TABLE_SET;
	op.flags |= op_flags;
	op.index = index;
	return flags & ~HBUF_INSERT_PERSIST ? -EINVAL : run_with_outputs(table, op, NULL, handle);
}

int hbuf_table_insert_at(struct hbuf_table *table, uint32_t index, uint64_t value,
			 unsigned int flags, hbuf_handle *handle)
{
	return fill_index(table, index, value, flags, HBUF_OPF_EXCL, handle);
}

int hbuf_table_set(struct hbuf_table *table, uint32_t index, uint64_t value, unsigned int flags,
		   hbuf_handle *handle)
{
	return fill_index(table, index, value, flags, 0, handle);
}

int hbuf_table_lookup(const struct hbuf_table *table, hbuf_handle handle, uint64_t *value)
{
	uint64_t found;

	if (!hbl_lookup(table->map, handle, &found))
		return -ESTALE;
	hbl_output(value, found);
	return 0;
}

int hbuf_table_resolve(const struct hbuf_table *table, uint64_t key, uint64_t *value)
{
	if (!hbuf_key_is_direct(key))
		return hbuf_table_lookup(table, key, value);
	hbl_output(value, key);
	return 0;
}

static struct hbuf_op lookup_op(const struct hbuf_table *table, uint32_t index, uint16_t flags)
{
	return (struct hbuf_op){
		.code = HBUF_OP_TABLE_LOOKUP,
		.flags = flags,
		.id = table->id,
		.index = index,
	};
}

int hbuf_table_at(struct hbuf_table *table, uint32_t index, uint64_t *value, hbuf_handle *handle)
{
	const struct hbuf_slot *slot = hbl_slot(table->map, index);
	uint64_t stamp, found;

	if (!slot)
		return -ENOENT;
	/* A single-threaded table has no lock to ask for. */
	for (unsigned int i = 0; i < LOOKUP_TRIES || is_single_threaded(table); i++) {
		stamp = __atomic_load_n(&slot->stamp, __ATOMIC_RELAXED);
		if (!(stamp & (HBUF_HANDLE_LIVE | HBUF_SLOT_REPLACING)))
			return -ENOENT;
		if ((stamp & HBUF_HANDLE_LIVE) && hbl_slot_read(slot, stamp, &found)) {
			hbl_output(value, found);
			hbl_output(handle, stamp);
			return 0;
		}
	}
	/* The writer was preempted in the middle of a replace. */
	return run_with_outputs(table, lookup_op(table, index, HBUF_OPF_AT), value, handle);
}

int hbuf_table_get(struct hbuf_table *table, uint32_t index, hbuf_handle *buffer, void **data,
		   size_t *len)
{
	struct hbuf_op op = lookup_op(table, index, HBUF_OPF_AT | HBUF_OPF_REF);

	if (!table->buffers)
		return -EINVAL;
	if (!hbl_run_one(table->child.pool, &op, HBUF_NOWAIT)) {
		hbl_output(buffer, op.value);
		hbl_output_range(table->child.pool, op.offset, op.len, data, len);
	}
	return op.result;
}

static noinline int remove_key(struct hbuf_table *table, uint64_t key, uint64_t *value)
{
	if (!hbuf_key_is_direct(key) || table->buffers)
		return run_with_outputs(table, hbl_remove_op(table, key, value), value, NULL);
	hbl_output(value, key);
	return 0;
}

static noinline int remove_locked(struct hbuf_table *table, uint64_t key, uint64_t *value)
{
	int ret;

	/* No load may pass the lock, but this can. */
	prefetchw(&table->map->slots[HBUF_HANDLE_INDEX(key)]);
	pthread_mutex_lock(&table->lock);
	if (unlikely(table->attrs)) {
		pthread_mutex_unlock(&table->lock);
		return remove_key(table, key, value);
	}
	ret = hbl_slots_remove(table->slots, key, value);
	pthread_mutex_unlock(&table->lock);
	return ret;
}

int hbuf_table_remove(struct hbuf_table *table, uint64_t key, uint64_t *value)
{
	if (!table->slots || !(key & HBUF_HANDLE_LIVE))
		return remove_key(table, key, value);
	if (table->locked)
		return remove_locked(table, key, value);
	return unlikely(table->attrs) ? remove_key(table, key, value) :
					hbl_slots_remove(table->slots, key, value);
}

int hbuf_table_remove_at(struct hbuf_table *table, uint32_t index, uint64_t *value)
{
	struct hbuf_op op = hbl_remove_op(table, 0, value);

	op.flags |= HBUF_OPF_AT;
	op.index = index;
	return run_with_outputs(table, op, value, NULL);
}

int hbuf_table_next(struct hbuf_table *table, uint32_t *cursor, uint64_t *value,
		    hbuf_handle *handle)
{
	hbuf_handle found = 0;
	int ret;

	/* Only a gap needs the kernel, which can skip it without touching its pages. */
	ret = hbuf_table_at(table, *cursor, value, &found);
	if (ret == -ENOENT)
		ret = run_with_outputs(table, lookup_op(table, *cursor, HBUF_OPF_NEXT), value,
				       &found);
	if (ret)
		return ret == -ENOENT ? 0 : ret;
	*cursor = HBUF_HANDLE_INDEX(found) + 1;
	hbl_output(handle, found);
	return 1;
}

int hbuf_table_stat(struct hbuf_table *table, struct hbuf_table_stats *stats)
{
	struct hbuf_op op = { .code = HBUF_OP_TABLE_STAT, .id = table->id };
	int ret = run(table, &op);

	if (!ret)
		*stats = (struct hbuf_table_stats){
			.count = op.len,
			.free = op.offset - op.len,
			.lowest_free = op.index,
			.max_entries = op.offset,
		};
	return ret;
}
