/* SPDX-License-Identifier: MIT */
/*
 * Where a client's threads leave the buffers that overflow their caches, and look
 * before they ask the kernel. So a thread that only frees can feed one that only
 * allocates with no system call.
 *
 * To the kernel the depot is one more cache, which a shortage takes back like any
 * other. Whoever has it locked is that cache's thread.
 */
#ifndef HBL_DEPOT_H
#define HBL_DEPOT_H

#include "client/client.h"

struct hbl_cache;

/* The caller has entered the pool. They return false if nothing moved. */
bool hbl_depot_put(struct hbl_cache *cache, unsigned int nr);
bool hbl_depot_get(struct hbl_cache *cache, unsigned int nr);

void hbl_depot_forked(struct hbuf_pool *pool);
void hbl_depot_unmap(struct hbuf_pool *pool);

#endif
