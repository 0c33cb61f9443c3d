/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Sending, receiving and calling. */
#ifndef HBK_TRANSFER_H
#define HBK_TRANSFER_H

#include "core/channel/end.h"

struct iov_iter;

/*
 * What a transfer on an end would come to: HBK_READY, -EAGAIN if it would wait, 0 at
 * the end of the stream, or the error that it would fail with.
 */
#define HBK_READY	1

int hbk_sender_poll(struct hbk_end *end);
int hbk_receiver_poll(struct hbk_end *end);
int hbk_caller_poll(struct hbk_end *end);

/* These fail with -EINPROGRESS where the channel's lane has to be used, or settled. */
int hbk_send(struct hbk_context *ctx, u32 id, struct hbuf_message *message);
int hbk_receive(struct hbk_context *ctx, u32 id, struct iov_iter *to);

int hbk_op_send(struct hbk_context *ctx, struct hbuf_op *op);
int hbk_op_recv(struct hbk_context *ctx, struct hbuf_op *op);
int hbk_op_flush(struct hbk_context *ctx, struct hbuf_op *op);
int hbk_op_receivers(struct hbk_context *ctx, struct hbuf_op *op);

bool hbk_cancel_one(struct hbk_context *ctx, struct hbk_end *end);
int hbk_op_call(struct hbk_context *ctx, struct hbuf_op *op);
int hbk_op_answer(struct hbk_context *ctx, struct hbuf_op *op);
int hbk_op_cancel(struct hbk_context *ctx, struct hbuf_op *op);
int hbk_op_reply(struct hbk_context *ctx, struct hbuf_op *op);

#endif
