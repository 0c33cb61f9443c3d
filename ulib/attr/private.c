// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "attr/private.h"

static LIST_HEAD(, hbl_private_keyval) keyvals;

/* The caller holds hbl_lock. */
static struct hbl_private_keyval *find(hbuf_keyval id)
{
	struct hbl_private_keyval *keyval;

	LIST_FOREACH(keyval, &keyvals, link)
		if (keyval->id == id)
			break;
	return keyval;
}

int hbl_private_keyval_create(const struct hbuf_keyval_params *params, hbuf_keyval *id)
{
	static hbuf_keyval last_id;
	struct hbl_private_keyval *keyval = malloc(sizeof(*keyval));
	int ret = keyval ? hbl_watch_forks() : -ENOMEM;

	if (ret) {
		free(keyval);
		return ret;
	}
	pthread_mutex_lock(&hbl_lock);
	do
		last_id = (last_id + 1) | 1U << 31;
	while (find(last_id));
	*keyval = (struct hbl_private_keyval){ .id = last_id, .params = *params, .users = 1 };
	LIST_INSERT_HEAD(&keyvals, keyval, link);
	*id = last_id;
	pthread_mutex_unlock(&hbl_lock);
	return 0;
}

/* NULL if there is none. */
struct hbl_private_keyval *hbl_private_keyval_get(hbuf_keyval id, bool even_freed)
{
	struct hbl_private_keyval *keyval;

	pthread_mutex_lock(&hbl_lock);
	keyval = find(id);
	if (keyval && keyval->freed && !even_freed)
		keyval = NULL;
	if (keyval)
		keyval->users++;
	pthread_mutex_unlock(&hbl_lock);
	return keyval;
}

/* It may run a callback, and takes hbl_lock, so no table may be locked. */
void hbl_private_keyval_put(struct hbl_private_keyval *keyval)
{
	HBL_NO_CANCEL;
	bool last;

	pthread_mutex_lock(&hbl_lock);
	last = !--keyval->users;
	if (last)
		LIST_REMOVE(keyval, link);
	pthread_mutex_unlock(&hbl_lock);
	if (!last)
		return;
	if (keyval->params.on_destroy)
		keyval->params.on_destroy(keyval->id, keyval->params.extra);
	free(keyval);
}

int hbl_private_keyval_free(hbuf_keyval id)
{
	struct hbl_private_keyval *keyval;
	bool found;

	pthread_mutex_lock(&hbl_lock);
	keyval = find(id);
	found = keyval && !keyval->freed;
	if (found)
		keyval->freed = true;
	pthread_mutex_unlock(&hbl_lock);
	if (!found)
		return -ENOKEY;
	hbl_private_keyval_put(keyval);
	return 0;
}
