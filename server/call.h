/* SPDX-License-Identifier: MIT */
#ifndef HBD_CALL_H
#define HBD_CALL_H

#include "backend/server/protocol.h"
#include "file.h"

/**
 * struct hbd_call - one request, and its reply
 * @request: its header
 * @args: its arguments, which the reply has too
 * @args_len: how many bytes of those came
 * @key_fd: what came with it, as in struct hbp_packet
 * @output: or NULL
 * @output_room: its size, which has been charged
 * @output_len: how much of it to send
 * @reply_fd: to send and then close, or -1
 * @new_file: whose connection that is, for the caller to start serving; or NULL
 */
struct hbd_call {
	struct hbp_request request;
	union {
		struct hbuf_ioc_batch batch;
		u32 size;
		char bytes[HBP_MAX_ARGS];
	} args;
	size_t args_len;
	int key_fd;
	void *output;
	size_t output_room;
	size_t output_len;
	int reply_fd;
	struct hbd_file *new_file;
};

/* Returns the call's result, or -EPROTO. */
int hbd_call_run(struct hbd_file *file, struct hbd_call *call);
/* Lets go of the descriptors and the output. */
void hbd_call_finish(struct hbd_call *call);

#endif
