// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "core/buffer/droppable.h"
#include "core/buffer/ref.h"

/* For a buffer's only reference, or NULL. It carries the event itself, so this cannot fail. */
static void hbk_loan_return(struct hbk_ref *ref)
{
	if (!ref || ref->loan != HBK_LOAN_OUT || ref->client->dead)
		return;
	ref->loan = HBK_LOAN_RETURNED;
	list_move_tail(&ref->link, &ref->client->events.returned);
	hbk_wake_all(&ref->client->events.waitq);
}

/* Takes back an event that has not been read, and would no longer be true. */
static void hbk_loan_resume(struct hbk_ref *ref)
{
	if (!ref || ref->loan != HBK_LOAN_RETURNED || ref->client->dead)
		return;
	ref->loan = HBK_LOAN_OUT;
	list_move_tail(&ref->link, &ref->client->refs.list);
}

/* For hbk_buf_get(), where the buffer may be droppable or lent. */
void __hbk_buf_get(struct hbk_pool *pool, struct hbk_buf *buf)
{
	if (hbk_buf_droppable(buf))
		hbk_droppable_del(pool, buf);
	else if (buf->refs == 1)
		hbk_loan_resume(hbk_ref_of(buf->holders.rb_node));
}

/* Likewise, after hbk_buf_put() has left it some references. */
void __hbk_buf_put(struct hbk_pool *pool, struct hbk_buf *buf)
{
	if (hbk_buf_droppable(buf))
		hbk_droppable_add(pool, buf);
	else if (buf->refs == 1)
		hbk_loan_return(hbk_ref_of(buf->holders.rb_node));
}

/* The same client's next reference to the same buffer, or NULL. */
struct hbk_ref *hbk_next_ref(struct hbk_ref *ref)
{
	struct hbk_ref *next = hbk_ref_of(rb_next(&ref->node));

	return next && next->client == ref->client ? next : NULL;
}

/* For a reference from hbk_ref_find(). One loan of a buffer is all that a client needs. */
void hbk_ref_lend(struct hbk_ref *ref)
{
	struct hbk_ref *first = hbk_first_ref(ref->client, ref->buf);
	struct hbk_ref *second = hbk_next_ref(first);

	if (first->loan != HBK_LOAN_OUT && !(second && second->loan == HBK_LOAN_OUT))
		ref->loan = HBK_LOAN_OUT;
}

/* The lender could not take its buffer back after all, so it gets another event. */
void hbk_ref_rearm(struct hbk_ref *ref)
{
	if (ref->loan == HBK_LOAN_REPORTED)
		hbk_ref_lend(ref);
}

/* One must be in stock, and already count in buf->refs. */
static struct hbk_ref *hbk_ref_create(struct hbk_client *client, struct hbk_buf *buf)
{
	struct hbk_ref *ref = hbk_stock_take(&client->pool->published.spare_refs);

	*ref = (struct hbk_ref){ .buf = buf, .count = 1 };
	hbk_ref_give(client, ref);
	return ref;
}

/* Cannot fail for a buffer that was just published, if one reference is in stock. */
struct hbk_ref *hbk_ref_get(struct hbk_client *client, struct hbk_buf *buf)
{
	struct hbk_ref *ref = hbk_first_ref(client, buf);
	struct hbk_pool *pool = client->pool;
	int ret;

	if (ref && !ref->consumer) {
		if (ref->count == HBK_MAX_REFS)
			return ERR_PTR(-EMLINK);
		ref->count++;
		client->refs.count++;
		return ref;
	}

	if (!hbk_may_refer(client, hbk_buf_weight(buf)))
		return ERR_PTR(-EDQUOT);
	ret = hbk_check_budget(pool, client->writable) ?:
	      hbk_stock_reserve(&pool->published.spare_refs, 1);
	if (ret)
		return ERR_PTR(ret);
	hbk_buf_get(pool, buf);
	return hbk_ref_create(client, buf);
}

/* Puts a reference whose count is more than one. */
void hbk_ref_put_spare(struct hbk_ref *ref)
{
	ref->client->refs.count--;
	if (--ref->count == 1 && ref->buf->refs == 1)
		hbk_loan_return(ref);
}

int hbk_op_publish(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hbk_buf *buf = hbk_find_private(ctx->client, op->offset);
	int ret;

	if (IS_ERR(buf))
		return PTR_ERR(buf);
	if (op->len > hbk_buf_size(buf))
		return -EMSGSIZE;
	ret = hbk_stock_reserve(&ctx->pool->published.spare_refs, 1) ?:
	      hbk_buf_publish(ctx->client, buf, op->len);
	if (ret)
		return ret;

	hbk_ref_create(ctx->client, buf);
	op->handle = buf->handle;
	return 0;
}

/* Takes a reference, and describes the buffer in @op. */
int hbk_get(struct hbk_client *client, u64 handle, struct hbuf_op *op)
{
	struct hbk_buf *buf = hbk_buf_find(client->pool, handle);
	struct hbk_ref *ref;

	if (IS_ERR(buf))
		return PTR_ERR(buf);
	ref = hbk_ref_get(client, buf);
	if (IS_ERR(ref))
		return PTR_ERR(ref);
	op->offset = hbk_buf_offset(buf);
	op->len = hbk_buf_len(client->pool, buf);
	op->index = buf->type;
	return 0;
}

int hbk_op_get(struct hbk_context *ctx, struct hbuf_op *op)
{
	return hbk_get(ctx->client, op->handle, op);
}
