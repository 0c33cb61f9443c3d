/* SPDX-License-Identifier: MIT */
#ifndef HBD_KEY_H
#define HBD_KEY_H

#include "core/command/command.h"

/* A key file. A reference keeps the struct, and a use keeps the name and the pool too. */
struct hbd_key;

/*
 * Returns a client, or an ERR_PTR(). With a client, the caller has a reference and a use, and
 * its @connection has been added.
 */
struct hbk_client *hbd_key_attach(struct hbuf_ioc_attach *args, int key_fd, int connection,
				  struct hbd_key **key);
void hbd_key_get(struct hbd_key *key);
void hbd_key_put(struct hbd_key *key);
/* The caller has a use already. */
void hbd_key_use(struct hbd_key *key);
void hbd_key_unuse(struct hbd_key *key);

/*
 * With the module, a process's clients have died by the time it can be reaped. We hear of that
 * in another thread, so each call first waits for its pool's connections that have been closed.
 */
int hbd_key_add_connection(struct hbd_key *key, int fd);
void hbd_key_remove_connection(struct hbd_key *key, int fd);
void hbd_key_await_deaths(struct hbd_key *key);

/* Returns the pool with a kref, or an ERR_PTR(). */
struct hbk_pool *hbd_key_peek(int key_fd);
/* Returns the lowest pool id above @after, with a path for its key; or 0. */
u64 hbd_key_next(u64 after, char path[PATH_MAX]);

#endif
