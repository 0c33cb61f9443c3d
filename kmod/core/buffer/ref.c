// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A buffer's holders are a tree, by client. Of one client's references, the one that it
 * took by handle comes first, and messages follow, oldest first. So a message counts as
 * released only once its receiver has put the references that it took on top of it.
 */
#include "core/buffer/droppable.h"
#include "core/buffer/ref.h"

static struct hbk_ref *hbk_ref_of(struct rb_node *node)
{
	return node ? rb_entry(node, struct hbk_ref, node) : NULL;
}

/* Gives a private buffer a handle and one count in buf->refs, which the caller must put. */
int hbk_buf_publish(struct hbk_client *client, struct hbk_buf *buf, u32 len)
{
	struct hbk_slots *table = &client->pool->published.table;
	int index = hbk_slots_reserve_lowest(table);

	lockdep_assert_held(&client->pool->lock);
	if (unlikely(index < 0))
		return index;

	((struct hbk_published *)hbk_slot_side(table, index))->buf = buf;
	buf->handle = hbk_slots_set(table, index, (u64)len << 32 | buf->grain);
	hbk_private_del(client, buf);
	buf->holders = RB_ROOT;
	buf->state = HBK_BUF_PUBLISHED;
	buf->refs = 1;
	buf->droppable_refs = 0;
	return 0;
}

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

/* Adds one count to buf->refs. */
void hbk_buf_get(struct hbk_pool *pool, struct hbk_buf *buf)
{
	if (unlikely(hbk_buf_droppable(buf)))
		hbk_droppable_del(pool, buf);
	if (buf->refs++ == 1)
		hbk_loan_resume(hbk_ref_of(buf->holders.rb_node));
}

/* Drops one count from buf->refs. After the last, hbk_finish() frees the buffer. */
void hbk_buf_put(struct hbk_context *ctx, struct hbk_buf *buf)
{
	lockdep_assert_held(&ctx->pool->lock);
	if (!--buf->refs) {
		list_add_tail(&buf->released, &ctx->released);
		return;
	}
	if (unlikely(hbk_buf_droppable(buf)))
		hbk_droppable_add(ctx->pool, buf);
	else if (buf->refs == 1)
		hbk_loan_return(hbk_ref_of(buf->holders.rb_node));
}

static struct hbk_ref *hbk_first_ref(const struct hbk_client *client, struct hbk_buf *buf)
{
	struct hbk_ref *first = NULL;

	for (struct rb_node *node = buf->holders.rb_node; node;) {
		struct hbk_ref *ref = hbk_ref_of(node);

		if (ref->client == client)
			first = ref;
		node = client->id <= ref->client->id ? node->rb_left : node->rb_right;
	}
	return first;
}

static struct hbk_ref *hbk_next_ref(struct hbk_ref *ref)
{
	struct hbk_ref *next = hbk_ref_of(rb_next(&ref->node));

	return next && next->client == ref->client ? next : NULL;
}

/*
 * The reference that @client would put next, or an ERR_PTR(). A loan goes last, so
 * that a client can lend to its own threads.
 */
struct hbk_ref *hbk_ref_find(struct hbk_client *client, u64 handle)
{
	struct hbk_buf *buf = hbk_buf_find(client->pool, handle);
	struct hbk_ref *ref;

	if (IS_ERR(buf))
		return ERR_CAST(buf);
	ref = hbk_first_ref(client, buf);
	if (!ref)
		return ERR_PTR(-EALREADY);
	if (unlikely(ref->loan == HBK_LOAN_OUT) && ref->count == 1)
		return hbk_next_ref(ref) ?: ref;
	return ref;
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

/* Gives @client a reference that is on no list, and that already counts in buf->refs. */
void hbk_ref_give(struct hbk_client *client, struct hbk_ref *ref)
{
	struct rb_node **link = &ref->buf->holders.rb_node, *parent = NULL;
	u32 size = hbk_buf_size(ref->buf);

	while (*link) {
		u64 id = hbk_ref_of(*link)->client->id;

		parent = *link;
		if (client->id < id || (client->id == id && !ref->consumer))
			link = &parent->rb_left;
		else
			link = &parent->rb_right;
	}
	rb_link_node(&ref->node, parent, link);
	rb_insert_color(&ref->node, &ref->buf->holders);

	ref->client = client;
	list_add_tail(&ref->link, &client->refs.list);
	client->refs.count++;
	client->refs.bytes += size;
	if (!client->writable)
		client->pool->published.read_only_bytes += size;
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

	if (!hbk_may_refer(client, hbk_buf_size(buf)))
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

/* Frees a client's reference, but leaves its count in buf->refs to the caller. */
void hbk_ref_free(struct hbk_pool *pool, struct hbk_ref *ref)
{
	struct hbk_client *client = ref->client;
	u32 size = hbk_buf_size(ref->buf);

	list_del(&ref->link);
	rb_erase(&ref->node, &ref->buf->holders);
	client->refs.count -= ref->count;
	client->refs.bytes -= size;
	if (!client->writable)
		pool->published.read_only_bytes -= size;
	hbk_stock_put(&pool->published.spare_refs, ref);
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
