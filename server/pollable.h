/* SPDX-License-Identifier: MIT */
#ifndef HBD_POLLABLE_H
#define HBD_POLLABLE_H

#include <pthread.h>

#include "core/command/command.h"

/**
 * struct hbd_pollables - the descriptors that one client polls
 * @kref: one for its connection, and one for each of them
 * @client: we have a kref on it
 * @lock: guards @list. No other lock is taken under it.
 * @list: those that are open
 */
struct hbd_pollables {
	struct kref kref;
	struct hbk_client *client;
	pthread_mutex_t lock;
	struct list_head list;
};

/* Returns NULL if there is no memory. */
struct hbd_pollables *hbd_pollables_create(struct hbk_client *client);
void hbd_pollables_put(struct hbd_pollables *set);

/* In these two, an @end of 0 means the client itself, which must be alive. */
int hbd_pollable_open(struct hbd_pollables *set, u32 end);
/* For after the client's own calls, which can make it unready. */
void hbd_pollable_refresh(struct hbd_pollables *set, u32 end);

/* Whoever has called the core must call this before it blocks, with no pool's lock held. */
void hbd_refresh_woken(void);

#endif
