// SPDX-License-Identifier: MIT
/*
 * The attributes of a private table's entries. No other process can end such an entry, so a
 * delete callback can run before its attribute goes, and refuse, as in MPI.
 *
 * The table's lock guards them, and is dropped around every callback. Meanwhile the attribute is
 * marked, which keeps it and its entry in place.
 */
#include <stdlib.h>

#include "attr/callback.h"
#include "attr/private.h"
#include "client/lookup.h"
#include "table/table.h"

struct hbl_attr {
	LIST_ENTRY(hbl_attr) link; /* in its entry's list, the newest first */
	struct hbl_private_keyval *keyval;
	uint64_t value;
	unsigned long deleting_in; /* this process's number, while its callback runs */
	struct hbl_attr *outer;	   /* then, the one whose callback the thread was already in */
};

LIST_HEAD(hbl_attrs, hbl_attr);

/* A child of fork() has another number, so the marks of the threads that it lacks mean nothing. */
static unsigned long this_process = 1;
static __thread struct hbl_attr *innermost;

static void renew_marks(void)
{
	this_process++;
	for (struct hbl_attr *attr = innermost; attr; attr = attr->outer)
		attr->deleting_in = this_process;
}

static void do_nothing(void)
{
}

static struct hbl_fork_hooks fork_hooks = {
	.before = do_nothing,
	.in_parent = do_nothing,
	.in_child = renew_marks,
};

static bool is_live(const struct hbuf_table *table, hbuf_handle handle)
{
	uint64_t value;

	return hbl_lookup(table->map, handle, &value);
}

/* These two need the lock. NULL if @handle is stale, or has none. */
static struct hbl_attr *newest(struct hbuf_table *table, hbuf_handle handle)
{
	if (!table->attrs || !is_live(table, handle))
		return NULL;
	// NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not follow LIST_REMOVE()
	return LIST_FIRST(&table->attrs[HBUF_HANDLE_INDEX(handle)]);
}

static struct hbl_attr *find(struct hbuf_table *table, hbuf_handle handle, hbuf_keyval id)
{
	struct hbl_attr *attr = newest(table, handle);

	while (attr && attr->keyval->id != id)
		attr = LIST_NEXT(attr, link);
	return attr;
}

/* Drops the lock meanwhile. If it returns 0, @attr is off its list and the caller's to discard. */
static int detach(struct hbuf_table *table, hbuf_handle handle, struct hbl_attr *attr, bool force)
{
	int ret;

	if (attr->deleting_in == this_process)
		return -EBUSY;
	attr->deleting_in = this_process;
	attr->outer = innermost;
	innermost = attr;
	hbl_table_unlock(table);
	ret = hbl_run_on_delete(&attr->keyval->params, NULL, attr->keyval->id, handle, attr->value);
	hbl_table_lock(table);
	innermost = attr->outer;
	attr->deleting_in = 0;
	if (ret && !force)
		return ret;
	LIST_REMOVE(attr, link);
	return 0;
}

/* Without the lock. */
static void discard(struct hbl_attr *attr)
{
	if (attr)
		hbl_private_keyval_put(attr->keyval);
	free(attr);
}

/**
 * hbl_private_attr_pop() - delete an entry's newest attribute
 * @table: locked, though not throughout if there is one
 * @handle: the entry, or anything stale
 * @force: ignore the callback's failure
 *
 * Return: 1; 0 if it has none; or the callback's error.
 */
int hbl_private_attr_pop(struct hbuf_table *table, hbuf_handle handle, bool force)
{
	struct hbl_attr *attr = newest(table, handle);
	int ret = attr ? detach(table, handle, attr, force) : 0;

	if (ret || !attr)
		return ret;
	hbl_table_unlock(table);
	discard(attr);
	hbl_table_lock(table);
	return 1;
}

/* For an entry that must go, whatever the callbacks say. */
void hbl_private_attrs_drop(struct hbuf_table *table, hbuf_handle handle)
{
	hbl_table_lock(table);
	while (hbl_private_attr_pop(table, handle, true) > 0)
		;
	hbl_table_unlock(table);
}

/* A callback may set attributes on entries that have been passed. */
void hbl_private_attrs_destroy(struct hbuf_table *table)
{
	for (bool again = table->attrs; again;) {
		again = false;
		for (uint32_t index = 0; index < table->attrs_end; index++) {
			if (LIST_EMPTY(&table->attrs[index]))
				continue;
			hbl_private_attrs_drop(table, table->map->slots[index].stamp);
			again = true;
		}
	}
	free(table->attrs);
}

/* The caller holds the lock. Most of the lists are never touched, and so take no memory. */
static int make_room(struct hbuf_table *table, hbuf_handle handle)
{
	if (!is_live(table, handle))
		return -ESTALE;
	if (!table->attrs)
		table->attrs = calloc(table->max, sizeof(*table->attrs));
	if (!table->attrs)
		return -ENOMEM;
	if (table->attrs_end <= HBUF_HANDLE_INDEX(handle))
		table->attrs_end = HBUF_HANDLE_INDEX(handle) + 1;
	return 0;
}

/* The caller has a reference to @keyval. */
static int set(struct hbuf_table *table, hbuf_handle handle, struct hbl_private_keyval *keyval,
	       uint64_t value)
{
	struct hbl_attr *attr = malloc(sizeof(*attr)), *old;
	int ret;

	if (!attr)
		return -ENOMEM;
	*attr = (struct hbl_attr){ .keyval = keyval, .value = value };
	keyval->users++;

	hbl_table_lock(table);
	old = find(table, handle, keyval->id);
	ret = old ? detach(table, handle, old, false) : make_room(table, handle);
	if (!ret)
		LIST_INSERT_HEAD(&table->attrs[HBUF_HANDLE_INDEX(handle)], attr, link);
	hbl_table_unlock(table);
	discard(ret ? attr : old);
	return ret;
}

int hbl_private_attr_set(struct hbuf_table *table, hbuf_handle handle, hbuf_keyval id,
			 uint64_t value)
{
	struct hbl_private_keyval *keyval = hbl_private_keyval_get(id, false);
	int ret;

	if (!keyval)
		return -ENOKEY;
	pthread_mutex_lock(&hbl_lock);
	hbl_fork_hooks_add(&fork_hooks);
	pthread_mutex_unlock(&hbl_lock);
	ret = set(table, handle, keyval, value);
	hbl_private_keyval_put(keyval);
	return ret;
}

static int why_missing(struct hbuf_table *table, hbuf_handle handle, hbuf_keyval id)
{
	struct hbl_private_keyval *keyval;

	if (!is_live(table, handle))
		return -ESTALE;
	keyval = hbl_private_keyval_get(id, true);
	if (!keyval)
		return -ENOKEY;
	hbl_private_keyval_put(keyval);
	return -ENODATA;
}

int hbl_private_attr_get(struct hbuf_table *table, hbuf_handle handle, hbuf_keyval id,
			 uint64_t *value)
{
	struct hbl_attr *attr;

	hbl_table_lock(table);
	attr = find(table, handle, id);
	if (attr && value)
		*value = attr->value;
	hbl_table_unlock(table);
	return attr ? 0 : why_missing(table, handle, id);
}

int hbl_private_attr_delete(struct hbuf_table *table, hbuf_handle handle, hbuf_keyval id)
{
	struct hbl_attr *attr;
	int ret;

	hbl_table_lock(table);
	attr = find(table, handle, id);
	ret = attr ? detach(table, handle, attr, false) : 0;
	hbl_table_unlock(table);
	if (!attr)
		return why_missing(table, handle, id);
	if (!ret)
		discard(attr);
	return ret;
}

/* Returns their number, with a reference to the keyval of each; or an error. */
static int list_keyvals(struct hbuf_table *table, hbuf_handle handle,
			struct hbl_private_keyval ***keyvals)
{
	struct hbl_attr *attr;
	int count = 0;

	hbl_table_lock(table);
	for (attr = newest(table, handle); attr; attr = LIST_NEXT(attr, link))
		count++;
	// NOLINTNEXTLINE(bugprone-sizeof-expression): they are pointers
	*keyvals = count ? calloc(count, sizeof(**keyvals)) : NULL;
	if (count && !*keyvals) {
		hbl_table_unlock(table);
		return -ENOMEM;
	}
	attr = newest(table, handle);
	for (count = 0; *keyvals && attr; attr = LIST_NEXT(attr, link)) {
		(*keyvals)[count++] = attr->keyval;
		attr->keyval->users++;
	}
	hbl_table_unlock(table);
	return count;
}

static int copy_one(struct hbuf_table *table, hbuf_handle from, hbuf_handle to,
		    struct hbl_private_keyval *keyval)
{
	const struct hbuf_keyval_params *params = &keyval->params;
	uint64_t value = 0;
	int ret;

	/* An earlier callback may have changed it, or deleted it. */
	if (hbl_private_attr_get(table, from, keyval->id, &value))
		return 0;
	if (!hbl_asks_to_copy(params))
		return params->flags & HBUF_KEYVAL_COPY ? set(table, to, keyval, value) : 0;
	ret = hbl_run_on_copy(params, NULL, keyval->id, from, &value);
	if (ret <= 0)
		return ret;
	ret = set(table, to, keyval, value);
	/* What the callback made has no attribute to go with. */
	if (ret)
		hbl_run_on_delete(params, NULL, keyval->id, to, value);
	return ret;
}

/* The oldest first, so that the copies are deleted in the same order as the originals. */
int hbl_private_attrs_copy(struct hbuf_table *table, hbuf_handle from, hbuf_handle to)
{
	struct hbl_private_keyval **keyvals;
	int count = list_keyvals(table, from, &keyvals), ret = count < 0 ? count : 0;

	while (count-- > 0) {
		ret = ret ?: copy_one(table, from, to, keyvals[count]);
		hbl_private_keyval_put(keyvals[count]);
	}
	free(keyvals);
	return ret;
}
