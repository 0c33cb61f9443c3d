/* SPDX-License-Identifier: MIT */
/* Tables. */
#ifndef HBUF_H
#error "Include <hbuf.h> instead."
#endif

/**
 * DOC: Tables
 *
 * A table stores 64-bit values. Each entry has an index, which is reused once the entry
 * is removed, and a handle, which then goes stale. A table in a pool is shared by the
 * pool's clients. In a table of buffers, each value is a buffer's handle, and the entry
 * has a reference to that buffer. A private table needs no pool and no module.
 *
 * Lookups take no lock and make no system call. If there is no such entry, a lookup by
 * handle fails with -ESTALE, and one by index with -ENOENT. Any output may be NULL.
 */
#define HBUF_TABLE_BUFFERS (1U << 0)	   /* in a pool: each entry has a reference to a buffer */
#define HBUF_TABLE_SINGLE_THREAD (1U << 1) /* private: the caller serialises all but lookups */

/**
 * struct hbuf_table_params - what a table is created with
 * @flags: HBUF_TABLE_*
 * @max_entries: its indexes lie below this (2^20), at most 2^26. Memory follows use.
 * @reserved: zero
 */
struct hbuf_table_params {
	uint32_t flags;
	uint32_t max_entries;
	uint64_t reserved[4];
};

/**
 * hbuf_table_open() - open a table in a pool, which keeps it until it is unlinked
 * @table: out; a child of fork() can go on using it
 * @pool: a client
 * @name: 1 to 63 bytes
 * @flags: HBUF_CREATE, HBUF_EXCL
 * @params: if not NULL, a table that exists must have been created with the same
 */
int hbuf_table_open(struct hbuf_table **table, struct hbuf_pool *pool, const char *name,
		    unsigned int flags, const struct hbuf_table_params *params);

/**
 * hbuf_table_private() - make a table for this process alone
 * @table: out
 * @params: its size, and whether it needs a lock
 */
int hbuf_table_private(struct hbuf_table **table, const struct hbuf_table_params *params);

/**
 * hbuf_table_close() - close a table; only a private one loses its entries by this
 * @table: may be NULL
 */
void hbuf_table_close(struct hbuf_table *table);

/**
 * hbuf_table_unlink() - remove a table and its entries from a pool
 * @pool: a writable client
 * @name: the table. Where it is still open, lookups find nothing and other calls
 *	fail with -EIDRM.
 */
int hbuf_table_unlink(struct hbuf_pool *pool, const char *name);

#define HBUF_INSERT_PERSIST (1U << 0) /* the entry outlives this client */
#define HBUF_INSERT_CYCLIC (1U << 1)  /* the next free index after the last cyclic insert */
#define HBUF_INSERT_DIRECT (1U << 2)  /* no entry: the value, even and not zero, is its own key */

/**
 * hbuf_table_insert() - add an entry at the lowest free index
 * @table: the table; -ENOSPC if it is full
 * @value: anything, or a buffer's handle; the caller keeps its own reference
 * @flags: HBUF_INSERT_*
 * @key: out: a handle, or a direct key
 */
HBUF_HOT int hbuf_table_insert(struct hbuf_table *table, uint64_t value, unsigned int flags,
			       uint64_t *key);

/**
 * hbuf_table_insert_at() - add an entry at an index, or fail with -EEXIST if that is in use
 * @table: the table
 * @index: -ERANGE if the table has no such index
 * @value: as for hbuf_table_insert()
 * @flags: HBUF_INSERT_PERSIST
 * @handle: out
 */
int hbuf_table_insert_at(struct hbuf_table *table, uint32_t index, uint64_t value,
			 unsigned int flags, hbuf_handle *handle);

/**
 * hbuf_table_set() - add an entry at an index, or replace the one that is there
 * @table: the table
 * @index: -ERANGE if the table has no such index
 * @value: as for hbuf_table_insert()
 * @flags: HBUF_INSERT_PERSIST
 * @handle: out
 *
 * The old entry's handle goes stale, and no lookup finds the index empty meanwhile.
 */
int hbuf_table_set(struct hbuf_table *table, uint32_t index, uint64_t value, unsigned int flags,
		   hbuf_handle *handle);

/**
 * hbuf_table_lookup() - find a value by handle
 * @table: the table
 * @handle: the entry
 * @value: out
 */
int hbuf_table_lookup(const struct hbuf_table *table, hbuf_handle handle, uint64_t *value);

/**
 * hbuf_table_resolve() - find a value by handle or direct key
 * @table: the table
 * @key: from hbuf_table_insert()
 * @value: out
 */
int hbuf_table_resolve(const struct hbuf_table *table, uint64_t key, uint64_t *value);

/**
 * hbuf_table_at() - find a value, and its handle, by index
 * @table: the table
 * @index: where
 * @value: out
 * @handle: out
 */
int hbuf_table_at(struct hbuf_table *table, uint32_t index, uint64_t *value, hbuf_handle *handle);

/**
 * hbuf_key_is_direct() - whether a key came from HBUF_INSERT_DIRECT, and so is not a handle
 * @key: from hbuf_table_insert()
 */
bool hbuf_key_is_direct(uint64_t key);

/**
 * hbuf_handle_index() - the index that a handle has in its table
 * @handle: any handle
 */
uint32_t hbuf_handle_index(hbuf_handle handle);

/**
 * hbuf_table_get() - take a reference to the buffer that is at an index now
 * @table: a table of buffers. With hbuf_table_set() this makes a latest-value slot.
 * @index: where
 * @buffer: out: its handle, for hbuf_put()
 * @data: out
 * @len: out
 */
int hbuf_table_get(struct hbuf_table *table, uint32_t index, hbuf_handle *buffer, void **data,
		   size_t *len);

/**
 * hbuf_table_remove() - remove an entry, and in the same step look it up
 * @table: the table
 * @key: a handle; a direct key has nothing to remove, and just gives its value
 * @value: out, or NULL. In a table of buffers the entry's reference comes with it.
 */
HBUF_HOT int hbuf_table_remove(struct hbuf_table *table, uint64_t key, uint64_t *value);

/**
 * hbuf_table_remove_at() - hbuf_table_remove() by index
 * @table: the table
 * @index: where
 * @value: as for hbuf_table_remove()
 */
int hbuf_table_remove_at(struct hbuf_table *table, uint32_t index, uint64_t *value);

/**
 * hbuf_table_next() - iterate in order of index, while the table may change
 * @table: the table
 * @cursor: in and out; start with 0
 * @value: out
 * @handle: out
 *
 * Return: 1, or 0 after the last entry, or an error.
 */
int hbuf_table_next(struct hbuf_table *table, uint32_t *cursor, uint64_t *value,
		    hbuf_handle *handle);

/**
 * struct hbuf_table_stats - how full a table is
 * @count: entries
 * @free: indexes without one
 * @lowest_free: the lowest of those, or @max_entries
 * @max_entries: @count and @free together
 * @reserved: zero
 */
struct hbuf_table_stats {
	uint32_t count;
	uint32_t free;
	uint32_t lowest_free;
	uint32_t max_entries;
	uint64_t reserved[4];
};

/**
 * hbuf_table_stat() - how full a table is now
 * @table: the table
 * @stats: out
 */
int hbuf_table_stat(struct hbuf_table *table, struct hbuf_table_stats *stats);

/**
 * hbuf_table_dup() - insert an entry's value again, with attributes as for hbuf_dup()
 * @table: the table
 * @handle: the entry
 * @flags: HBUF_INSERT_PERSIST, HBUF_INSERT_CYCLIC
 * @copy: out
 */
int hbuf_table_dup(struct hbuf_table *table, hbuf_handle handle, unsigned int flags,
		   hbuf_handle *copy);

/**
 * hbuf_table_dup_as() - hbuf_table_dup(), for a duplicate that has a value of its own
 * @table: the table
 * @handle: the entry whose attributes it gets
 * @value: as for hbuf_table_insert()
 * @flags: HBUF_INSERT_PERSIST, HBUF_INSERT_CYCLIC
 * @copy: out
 */
int hbuf_table_dup_as(struct hbuf_table *table, hbuf_handle handle, uint64_t value,
		      unsigned int flags, hbuf_handle *copy);

/*
 * A call would cost as much as this lookup does, so the compiler may use a copy.
 * That fixes one fact about a table for good: it starts with the address of its
 * struct hbuf_table_map, whose layout is part of the kernel's ABI.
 */
#if defined(__GNUC__) && __SIZEOF_POINTER__ == 8
extern __inline__ __attribute__((__gnu_inline__)) int hbuf_table_lookup(
	const struct hbuf_table *table, hbuf_handle handle, uint64_t *value)
{
	uint32_t index = (uint32_t)handle >> 1 & 0x3ffffff;
	const uint64_t *slot;
	const uint32_t *map;
	uint64_t found;

	__builtin_memcpy(&map, table, sizeof(map));
	if (__builtin_expect(!(handle & 1) || index >= __atomic_load_n(map, __ATOMIC_ACQUIRE), 0))
		return -ESTALE;
	slot = (const uint64_t *)(const void *)map + 512 + 2 * (size_t)index;
	if (__builtin_expect(__atomic_load_n(&slot[0], __ATOMIC_ACQUIRE) != handle, 0))
		return -ESTALE;
	found = __atomic_load_n(&slot[1], __ATOMIC_ACQUIRE);
	if (__builtin_expect(__atomic_load_n(&slot[0], __ATOMIC_RELAXED) != handle, 0))
		return -ESTALE;
	if (value)
		*value = found;
	return 0;
}
#endif
