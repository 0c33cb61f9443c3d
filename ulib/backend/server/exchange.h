/* SPDX-License-Identifier: MIT */
#ifndef HBL_EXCHANGE_H
#define HBL_EXCHANGE_H

#include "backend/backend.h"
#include "protocol.h"

/**
 * struct hbl_exchange - one request to the server, and its reply
 * @request: its header
 * @args: the arguments, in up to two parts, which the reply overwrites
 * @output: room for the output
 * @key_fd: a descriptor to send, or NULL
 * @returns_fd: on success, the result is a new descriptor
 */
struct hbl_exchange {
	struct hbp_request request;
	struct iovec args[2];
	struct iovec output;
	const int *key_fd;
	bool returns_fd;
};

/* These never take hbl_lock, and may be called with it or without, or in a hook of fork(). */
int hbl_exchange(struct hbl_link *link, const struct hbl_exchange *exchange);
void hbl_close_call_sockets(struct hbl_link *link);

#endif
