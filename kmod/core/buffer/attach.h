/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Buffers that keep other buffers, or another driver's file. Only a private buffer gains
 * either, and nothing refers to a private buffer, so there can be no cycle.
 *
 * HBUF_MAX_ATTACHMENTS counts to any depth. That bounds the work of a last release, which can
 * therefore be done without dropping the lock.
 */
#ifndef HBK_ATTACH_H
#define HBK_ATTACH_H

#include "core/buffer/ref.h"

/**
 * struct hbk_import - a file that the host has checked
 * @file: can keep no file of any other kind
 * @size: for a dma-buf
 * @content: an &enum hbuf_content
 * @readers: read-only clients may have it
 */
struct hbk_import {
	struct file *file;
	u64 size;
	u8 content;
	bool readers;
};

int hbk_attach_file(struct hbk_client *client, u64 offset, const struct hbk_import *import);
struct file *hbk_attached_file(struct hbk_client *client, u64 handle);
void __hbk_detach(struct hbk_context *ctx, struct hbk_buf *buf);

/* For a buffer that has no references. Those that it kept may join the context's @released. */
static inline void hbk_detach(struct hbk_context *ctx, struct hbk_buf *buf)
{
	if (unlikely(buf->attached))
		__hbk_detach(ctx, buf);
}

int hbk_op_attach(struct hbk_context *ctx, struct hbuf_op *op);
int hbk_op_describe(struct hbk_context *ctx, struct hbuf_op *op);
int hbk_op_free(struct hbk_context *ctx, struct hbuf_op *op);

#endif
