/* SPDX-License-Identifier: MIT */
#ifndef HBD_FILE_H
#define HBD_FILE_H

#include "key.h"
#include "pollable.h"

/**
 * struct hbd_object - what a file stands for. It is empty until attached, and then never changes.
 * @key: we have a reference, and for a client also a use until it dies
 * @client: or NULL
 * @pollables: with @client
 * @hold: or NULL
 */
struct hbd_object {
	struct hbd_key *key;
	struct hbk_client *client;
	struct hbd_pollables *pollables;
	struct hbk_hold *hold;
};

/**
 * struct hbd_file - our side of a connection
 * @kref: one for its own thread, and one for each of its call sockets
 * @connection: open until @state is HBD_FILE_CLOSED
 * @lock: guards the rest. No other lock is taken under it.
 * @changed: @state has, or @calls has reached 0
 * @state: how far its close has come
 * @calls: under way, which keep @object alive
 * @attaching: one of those is an attach
 * @object: each call works on a copy
 */
struct hbd_file {
	struct kref kref;
	int connection;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	enum {
		HBD_FILE_OPEN,
		HBD_FILE_CLOSING,
		HBD_FILE_CLOSED
	} state;
	unsigned int calls;
	bool attaching;
	struct hbd_object object;
};

/* Returns a file that owns @connection, or NULL. */
struct hbd_file *hbd_file_create(int connection);
/* Ends the object, and closes the connection. */
void hbd_file_close(struct hbd_file *file);
void hbd_file_put(struct hbd_file *file);

/* Around each call. Returns false if the file has been closed. */
bool hbd_file_enter(struct hbd_file *file, struct hbd_object *object);
void hbd_file_leave(struct hbd_file *file);
void hbd_file_sync(struct hbd_file *file);

/* These give an empty file its object. If they fail, it is left empty. */
int hbd_file_attach(struct hbd_file *file, struct hbuf_ioc_attach *args, int key_fd);
int hbd_file_clone(struct hbd_file *file, const struct hbd_object *parent, bool rdonly);
int hbd_file_hold(struct hbd_file *file, const struct hbd_object *parent);

#endif
