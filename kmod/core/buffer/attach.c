// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/file.h>
#include <linux/fs.h>

#include "core/buffer/attach.h"
#include "core/buffer/droppable.h"

/* Attachments that a search passes in the time of one step. */
#define HBK_ATTACHMENTS_PER_STEP	16

/* Returns @buf's record, made if need be; or an ERR_PTR(). Nothing after this may fail. */
static struct hbk_attached *hbk_attached_get(struct hbk_pool *pool, struct hbk_buf *buf)
{
	struct hbk_attached *attached = buf->attached;

	if (attached)
		return attached;
	attached = hbk_record_zalloc(&pool->budget, sizeof(*attached));
	if (!IS_ERR(attached)) {
		INIT_LIST_HEAD(&attached->refs);
		buf->attached = attached;
	}
	return attached;
}

static u32 hbk_nr_kept(const struct hbk_buf *buf)
{
	return buf->attached ? buf->attached->total : 0;
}

int hbk_op_attach(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hbk_buf *carrier = hbk_find_private(ctx->client, op->offset);
	struct hbk_buf *buf = hbk_buf_find(ctx->pool, op->handle);
	struct hbk_stock *stock = &ctx->pool->published.spare_refs;
	struct hbk_ref *ref, *loan = NULL;
	struct hbk_attached *attached;
	int ret;

	if (IS_ERR(carrier) || IS_ERR(buf))
		return PTR_ERR_OR_ZERO(carrier) ?: PTR_ERR(buf);
	if (op->flags & HBUF_OPF_LEND)
		loan = hbk_ref_find(ctx->client, op->handle);
	if (IS_ERR(loan))
		return PTR_ERR(loan);
	if (hbk_nr_kept(carrier) + hbk_nr_kept(buf) >= HBUF_MAX_ATTACHMENTS ||
	    buf->refs >= HBK_MAX_REFS)
		return -EMLINK;
	ret = hbk_stock_reserve(stock, 1);
	if (ret)
		return ret;
	attached = hbk_attached_get(ctx->pool, carrier);
	if (IS_ERR(attached))
		return PTR_ERR(attached);

	ref = hbk_stock_take(stock);
	*ref = (struct hbk_ref){ .buf = buf, .carrier = carrier };
	list_add_tail(&ref->link, &attached->refs);
	hbk_buf_get(ctx->pool, buf);
	if (loan)
		hbk_ref_lend(loan);
	attached->total += 1 + hbk_nr_kept(buf);
	attached->bytes += hbk_buf_weight(buf);
	return attached->count++;
}

/* Takes a reference of its own to the file. @offset is untrusted. */
int hbk_attach_file(struct hbk_client *client, u64 offset, const struct hbk_import *import)
{
	struct hbk_buf *buf = hbk_find_private(client, offset);
	struct hbk_pool *pool = client->pool;
	struct hbk_attached *attached;
	int ret;

	if (IS_ERR(buf))
		return PTR_ERR(buf);
	if (hbk_buf_is_import(buf))
		return -EEXIST;
	/* With that, no sum of weights can overflow. */
	if (import->size > HBUF_MAX_POOL_SIZE)
		return -EFBIG;
	if (pool->imports.count == HBUF_MAX_IMPORTS)
		return -EMLINK;
	ret = hbk_charge(&pool->budget, HBK_FILE_COST);
	if (ret)
		return ret;
	attached = hbk_attached_get(pool, buf);
	if (IS_ERR(attached)) {
		hbk_uncharge(&pool->budget, HBK_FILE_COST);
		return PTR_ERR(attached);
	}

	attached->file = get_file(import->file);
	attached->file_size = import->size;
	attached->content = import->content;
	attached->readers = import->readers;
	attached->bytes += import->size;
	pool->imports.count++;
	pool->imports.bytes += import->size;
	return 0;
}

/* Returns a reference to the file that an untrusted @handle stands for, or an ERR_PTR(). */
struct file *hbk_attached_file(struct hbk_client *client, u64 handle)
{
	struct hbk_ref *ref = hbk_ref_find(client, handle);

	if (IS_ERR(ref))
		return ERR_CAST(ref);
	if (!hbk_buf_is_import(ref->buf))
		return ERR_PTR(-EMEDIUMTYPE);
	if (!client->writable && !ref->buf->attached->readers)
		return ERR_PTR(-EROFS);
	return get_file(ref->buf->attached->file);
}

void __hbk_detach(struct hbk_context *ctx, struct hbk_buf *buf)
{
	struct hbk_attached *attached = buf->attached;
	struct hbk_pool *pool = ctx->pool;
	struct hbk_ref *ref, *next;

	list_for_each_entry_safe(ref, next, &attached->refs, link) {
		hbk_ref_discard(ctx, ref);
		hbk_stock_put(&pool->published.spare_refs, ref);
	}
	if (attached->file) {
		hbk_uncharge(&pool->budget, HBK_FILE_COST);
		pool->imports.count--;
		pool->imports.bytes -= attached->file_size;
		/* This leaves the release for later. That may be our own, which takes the lock. */
		fput(attached->file);
	}
	ctx->steps += attached->count;
	buf->attached = NULL;
	hbk_record_free(&pool->budget, attached, sizeof(*attached));
}

int hbk_op_free(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hbk_buf *buf = hbk_find_private(ctx->client, op->offset);

	if (IS_ERR(buf))
		return PTR_ERR(buf);
	hbk_detach(ctx, buf);
	hbk_free_private(ctx->client, buf);
	return 0;
}

/* @buf itself for 0, and else an attachment, from 1; or an ERR_PTR(). */
static struct hbk_buf *hbk_nth_buf(struct hbk_context *ctx, struct hbk_buf *buf, u32 nth)
{
	struct hbk_ref *ref;

	if (!nth)
		return buf;
	if (!buf->attached || nth > buf->attached->count)
		return ERR_PTR(-ENOENT);
	ctx->steps += nth / HBK_ATTACHMENTS_PER_STEP;
	list_for_each_entry(ref, &buf->attached->refs, link)
		if (!--nth)
			return ref->buf;
	return ERR_PTR(-ENOENT);
}

int hbk_op_describe(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hbk_buf *buf;

	if (op->handle && op->offset)
		return -EINVAL;
	buf = op->handle ? hbk_buf_find(ctx->pool, op->handle) :
			   hbk_find_private(ctx->client, op->offset);
	if (!IS_ERR(buf))
		buf = hbk_nth_buf(ctx, buf, op->index);
	if (IS_ERR(buf))
		return PTR_ERR(buf);

	op->offset = hbk_buf_offset(buf);
	op->len = hbk_buf_size(buf);
	if (buf->state == HBK_BUF_PUBLISHED) {
		op->handle = buf->handle;
		op->len = hbk_buf_len(ctx->pool, buf);
	}
	if (hbk_buf_is_import(buf)) {
		op->len = buf->attached->file_size;
		op->value = buf->attached->content;
	}
	return buf->attached ? buf->attached->count : 0;
}
