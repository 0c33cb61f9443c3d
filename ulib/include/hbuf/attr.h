/* SPDX-License-Identifier: MIT */
/* Attributes and keyvals. */
#ifndef HBUF_H
#error "Include <hbuf.h> instead."
#endif

/**
 * DOC: Attributes
 *
 * An attribute is a 64-bit value attached to a published buffer, or to an entry in one
 * of the pool's tables. Its key is a keyval, as in MPI. Every client sees the attribute,
 * and it is deleted when the handle goes stale.
 *
 * A keyval can have callbacks. They run only in the client that made the keyval, with
 * no lock held, and may call the library. If that client's own call deletes an
 * attribute, the call runs the delete callback and returns its error, although the call
 * has taken effect. If anything else deletes one, the callback waits until that client
 * calls hbuf_events(). A handle's attributes are deleted in the reverse of the order in
 * which they were last set.
 *
 * The entries of a private table have attributes too, under keyvals that are made with no
 * pool and no name. Those follow MPI's rules. A delete callback runs first, while the handle
 * and its attributes are still good. If it fails, the attribute stays, and so does the entry;
 * only a failed duplicate and hbuf_table_close() go on regardless. While it runs, a call that
 * would end that attribute or its entry fails with -EBUSY. Callbacks get NULL for the pool.
 */

/**
 * typedef hbuf_keyval - names a kind of attribute, in a pool or in this process
 */
typedef uint32_t hbuf_keyval;

#define HBUF_KEYVAL_COPY (1U << 0) /* a duplicate gets the same value; the default drops it */

/**
 * struct hbuf_keyval_params - how a keyval's attributes behave
 * @flags: HBUF_KEYVAL_*
 * @spare: zero
 * @on_copy: instead of HBUF_KEYVAL_COPY. Returns 1 to give the duplicate *@copy, 0 to
 *	give it nothing, or a negative errno that undoes the duplicate.
 * @on_delete: once for each attribute that is overwritten, is deleted or loses its
 *	handle, which in a pool may be stale by then. Returns 0, or an error of either sign.
 * @on_destroy: once, when the keyval has been freed and its last attribute has
 *	gone, or else when the client is closed
 * @extra: passed to every callback
 * @on_dup: instead of @on_copy, in MPI's form. Sets *@keep to give the duplicate *@copy.
 *	Returns 0, or an error of either sign that undoes the duplicate. The library's call
 *	returns a positive code negated.
 * @reserved: zero, beyond @on_dup
 */
struct hbuf_keyval_params {
	uint32_t flags;
	uint32_t spare;
	int (*on_copy)(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle,
		       uint64_t value, uint64_t *copy, void *extra);
	int (*on_delete)(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle,
			 uint64_t value, void *extra);
	void (*on_destroy)(hbuf_keyval keyval, void *extra);
	void *extra;
	union {
		int (*on_dup)(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle,
			      uint64_t value, uint64_t *copy, bool *keep, void *extra);
		uint64_t reserved[4];
	};
};

/**
 * hbuf_keyval_create() - make a keyval
 * @pool: a writable client, which becomes its maker; or NULL, for use in private tables
 * @name: NULL if @pool is. Otherwise 1 to 63 bytes; -EEXIST while another maker of it lives. A keyval outlives
 *	its maker. The next client to create it takes it over, but gets no callbacks for
 *	the attributes that were set before.
 * @params: its callbacks
 * @keyval: out; the same for every client
 */
int hbuf_keyval_create(struct hbuf_pool *pool, const char *name,
		       const struct hbuf_keyval_params *params, hbuf_keyval *keyval);

/**
 * hbuf_keyval_find() - find a keyval by name, or fail with -ENOKEY
 * @pool: a client
 * @name: its name
 * @keyval: out
 */
int hbuf_keyval_find(struct hbuf_pool *pool, const char *name, hbuf_keyval *keyval);

/**
 * hbuf_keyval_free() - give up a keyval's name, and allow no more sets
 * @pool: its maker, or any writable client if that has died; otherwise -EREMOTE.
 *	NULL for a keyval that was made with none.
 * @keyval: lasts until its last attribute has gone
 */
int hbuf_keyval_free(struct hbuf_pool *pool, hbuf_keyval keyval);

/**
 * hbuf_attr_set() - set or overwrite a buffer's attribute
 * @pool: a writable client
 * @handle: the buffer
 * @keyval: -ENOKEY if there is no such keyval
 * @value: anything
 */
int hbuf_attr_set(struct hbuf_pool *pool, hbuf_handle handle, hbuf_keyval keyval, uint64_t value);

/**
 * hbuf_attr_get() - read a buffer's attribute
 * @pool: a client
 * @handle: the buffer
 * @keyval: -ENOKEY if there is no such keyval, -ENODATA if it is not set on @handle
 * @value: out
 */
int hbuf_attr_get(struct hbuf_pool *pool, hbuf_handle handle, hbuf_keyval keyval, uint64_t *value);

/**
 * hbuf_attr_delete() - delete a buffer's attribute
 * @pool: a writable client
 * @handle: the buffer
 * @keyval: -ENOKEY if there is no such keyval, -ENODATA if it is not set on @handle
 */
int hbuf_attr_delete(struct hbuf_pool *pool, hbuf_handle handle, hbuf_keyval keyval);

/**
 * hbuf_table_attr_set() - hbuf_attr_set() on a table's entry
 * @table: any; a private one refuses a pool's keyval with -EOPNOTSUPP
 * @handle: the entry
 * @keyval: as for hbuf_attr_set()
 * @value: anything
 */
int hbuf_table_attr_set(struct hbuf_table *table, hbuf_handle handle, hbuf_keyval keyval,
			uint64_t value);

/**
 * hbuf_table_attr_get() - hbuf_attr_get() on a table's entry
 * @table: any; a private one refuses a pool's keyval with -EOPNOTSUPP
 * @handle: the entry
 * @keyval: as for hbuf_attr_get()
 * @value: out
 */
int hbuf_table_attr_get(struct hbuf_table *table, hbuf_handle handle, hbuf_keyval keyval,
			uint64_t *value);

/**
 * hbuf_table_attr_delete() - hbuf_attr_delete() on a table's entry
 * @table: any; a private one refuses a pool's keyval with -EOPNOTSUPP
 * @handle: the entry
 * @keyval: as for hbuf_attr_delete()
 */
int hbuf_table_attr_delete(struct hbuf_table *table, hbuf_handle handle, hbuf_keyval keyval);
