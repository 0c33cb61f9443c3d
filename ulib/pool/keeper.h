/* SPDX-License-Identifier: MIT */
/*
 * For the Python package, which has the library linked in. A keeper is a client that only
 * has references. It is a bare descriptor, so fork() shares it rather than replacing it.
 */
#ifndef HBL_KEEPER_H
#define HBL_KEEPER_H

#include "hbuf.h"

#define HBL_KEEPER_GETS 64

/* Returns the descriptor, or a negative errno. @pool is not embedded. */
int hbl_keeper_open(struct hbuf_pool *pool);
/* Takes a reference to each handle that is still good. @count is at most HBL_KEEPER_GETS. */
void hbl_keeper_get(struct hbuf_pool *pool, int keeper, const hbuf_handle *handles, size_t count);

#endif
