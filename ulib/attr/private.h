/* SPDX-License-Identifier: MIT */
/* Keyvals that belong to the process, for the entries of private tables. */
#ifndef HBL_PRIVATE_KEYVAL_H
#define HBL_PRIVATE_KEYVAL_H

#include "client/client.h"

/**
 * struct hbl_private_keyval - one of them
 * @link: in the list of all, under hbl_lock
 * @id: has the top bit, which no pool's keyval has
 * @params: as given
 * @users: its attributes and the calls that use it, and one until it is freed
 * @freed: under hbl_lock
 */
struct hbl_private_keyval {
	LIST_ENTRY(hbl_private_keyval) link;
	hbuf_keyval id;
	struct hbuf_keyval_params params;
	atomic_ulong users;
	bool freed;
};

static inline bool hbl_keyval_is_private(hbuf_keyval id)
{
	return id > INT32_MAX;
}

int hbl_private_keyval_create(const struct hbuf_keyval_params *params, hbuf_keyval *id);
int hbl_private_keyval_free(hbuf_keyval id);
struct hbl_private_keyval *hbl_private_keyval_get(hbuf_keyval id, bool even_freed);
void hbl_private_keyval_put(struct hbl_private_keyval *keyval);

#endif
