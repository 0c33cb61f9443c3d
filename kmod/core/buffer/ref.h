/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Published buffers, and the references to them. What every message needs is inline.
 *
 * A buffer's holders are a tree, by client. Of one client's references, the one that it
 * took by handle comes first, and messages follow, oldest first. So a message counts as
 * released only once its receiver has put the references that it took on top of it.
 * Requests come last, as releasing one ends its call.
 */
#ifndef HBK_REF_H
#define HBK_REF_H

#include "core/buffer/alloc.h"

/* Leaves room in buf->refs for one send to reach every queue. */
#define HBK_MAX_REFS	BIT(31)

/* Where a client's reference is in lending its buffer. */
enum hbk_loan {
	HBK_LOAN_NONE,
	HBK_LOAN_OUT,		/* the client wants an event when no other reference remains */
	HBK_LOAN_RETURNED,	/* none does, and the event is due */
	HBK_LOAN_REPORTED,	/* the client has had the event */
};

/**
 * struct hbk_ref - one reference: a client's, a message or an attachment
 * @link: in its queue, its client or its @carrier
 * @node: while a client has it, among the buffer's holders
 * @drop_link: while it is @droppable, in the buffer's list of such
 * @queue: while it is @droppable, where it waits; NULL for an attachment
 * @buf: the buffer
 * @client: who has it, or NULL while it is queued
 * @consumer: how the client received it, or NULL if it did not
 * @tag: the sender's word
 * @carrier: for an attachment, the buffer that has it
 * @seq: its number in the channel
 * @start: where its data starts within the buffer
 * @len: the length of its data
 * @count: how many puts it takes; more than one only without @consumer
 * @queued_ms: in place of that while it is queued: since when, by hbk_clock_ms()
 * @redeliveries: how many receivers died holding it
 * @loan: an &enum hbk_loan
 * @droppable: it gives way to a shortage of memory; see droppable.h
 * @request: it is a call's, and has had no reply
 * @answered: it has had one, and so is not redelivered
 */
struct hbk_ref {
	struct list_head link;
	union {
		struct rb_node node;
		struct {
			struct hlist_node drop_link;
			struct hbk_queue *queue;
		};
	};
	struct hbk_buf *buf;
	struct hbk_client *client;
	struct hbk_consumer *consumer;
	union {
		u64 tag;
		struct hbk_buf *carrier;
	};
	u64 seq;
	u32 start;
	u32 len;
	union {
		u32 count;
		u32 queued_ms;
	};
	u16 redeliveries;
	u8 loan;
	bool droppable : 1;
	bool request : 1;
	bool answered : 1;
};

/**
 * struct hbk_attached - what a buffer keeps; see attach.c. It changes only while that is private.
 * @refs: its attachments, in order
 * @count: the length of @refs
 * @total: that, with their own attachments to any depth
 * @bytes: the weights of @refs, and @file_size
 * @file: another driver's, for which the buffer stands; or NULL
 * @file_size: for a dma-buf
 * @content: an &enum hbuf_content
 * @readers: read-only clients may have @file
 * @next: for a walk over a buffer's attachments and theirs
 */
struct hbk_attached {
	struct list_head refs;
	u32 count;
	u32 total;
	u64 bytes;
	struct file *file;
	u64 file_size;
	u8 content;
	bool readers;
	struct hbk_attached *next;
};

/* The bytes that a reference to @buf keeps. An attachment counts each time that it is met. */
static inline u64 hbk_buf_weight(const struct hbk_buf *buf)
{
	return hbk_buf_size(buf) + (unlikely(buf->attached) ? buf->attached->bytes : 0);
}

static inline bool hbk_buf_is_import(const struct hbk_buf *buf)
{
	return buf->attached && buf->attached->file;
}

/**
 * struct hbk_published - the side data of a slot in the buffer table
 * @buf: the buffer
 * @attrs: its attributes
 * @droppable_refs: the messages that buf->droppable_refs counts
 * @in_pool: while it has no other references, in the pool's droppable buffers
 * @in_account: and in its account's
 */
struct hbk_published {
	struct hbk_buf *buf;
	struct hlist_head attrs;
	struct hlist_head droppable_refs;
	struct list_head in_pool;
	struct list_head in_account;
};

static inline struct hbk_published *hbk_published_at(const struct hbk_pool *pool, u32 index)
{
	struct hbk_published *chunk = hbk_chunk_side(&pool->published.table, index);

	return &chunk[index % HBK_CHUNK_SLOTS];
}

static inline struct hbk_published *hbk_published_of(const struct hbk_pool *pool, u64 handle)
{
	return hbk_published_at(pool, HBUF_HANDLE_INDEX(handle));
}

/* The length that it was published with. */
static inline u32 hbk_buf_len(const struct hbk_pool *pool, const struct hbk_buf *buf)
{
	const struct hbk_slots *table = &pool->published.table;

	return HBUF_SLOT_LEN(hbk_slot(table, HBUF_HANDLE_INDEX(buf->handle))->value);
}

/* Whether @client may have references to @size bytes more. */
static inline bool hbk_may_refer(const struct hbk_client *client, u64 size)
{
	const struct hbk_pool *pool = client->pool;

	return client->writable || !pool->config.reader_quota ||
	       pool->published.read_only_bytes + size <= pool->config.reader_quota;
}

static __always_inline struct hbk_buf *hbk_buf_find(struct hbk_pool *pool, u64 handle)
{
	int index = hbk_slots_find(&pool->published.table, handle);

	if (unlikely(index < 0))
		return ERR_PTR(index);
	return hbk_published_at(pool, index)->buf;
}

void __hbk_buf_get(struct hbk_pool *pool, struct hbk_buf *buf);
void __hbk_buf_put(struct hbk_pool *pool, struct hbk_buf *buf);

struct hbk_ref *hbk_next_ref(struct hbk_ref *ref);
struct hbk_ref *hbk_ref_get(struct hbk_client *client, struct hbk_buf *buf);
void hbk_ref_lend(struct hbk_ref *ref);
void hbk_ref_rearm(struct hbk_ref *ref);
void hbk_ref_put_spare(struct hbk_ref *ref);

int hbk_get(struct hbk_client *client, u64 handle, struct hbuf_op *op);

int hbk_op_publish(struct hbk_context *ctx, struct hbuf_op *op);
int hbk_op_get(struct hbk_context *ctx, struct hbuf_op *op);

static inline struct hbk_ref *hbk_ref_of(struct rb_node *node)
{
	return node ? rb_entry(node, struct hbk_ref, node) : NULL;
}

/* Gives a private buffer @handle and one count in buf->refs, which the caller must put. */
static __always_inline void hbk_buf_share(struct hbk_client *client, struct hbk_buf *buf,
					  u64 handle)
{
	hbk_published_of(client->pool, handle)->buf = buf;
	hbk_private_del(client, buf);
	buf->handle = handle;
	buf->holders = RB_ROOT;
	buf->state = HBK_BUF_PUBLISHED;
	buf->refs = 1;
	buf->droppable_refs = 0;
}

/* Likewise with a new handle, which the buffer table shows. */
static __always_inline int hbk_buf_publish(struct hbk_client *client, struct hbk_buf *buf, u32 len)
{
	struct hbk_slots *table = &client->pool->published.table;
	int index = hbk_slots_reserve_lowest(table);

	lockdep_assert_held(&client->pool->lock);
	if (unlikely(index < 0))
		return index;

	hbk_buf_share(client, buf, hbk_slots_set(table, index, (u64)len << 32 | buf->grain));
	return 0;
}

/* Adds one count to buf->refs. */
static inline void hbk_buf_get(struct hbk_pool *pool, struct hbk_buf *buf)
{
	if (buf->droppable_refs || buf->holders.rb_node)
		__hbk_buf_get(pool, buf);
	buf->refs++;
}

/* Drops one count from buf->refs. After the last, hbk_finish() frees the buffer. */
static inline void hbk_buf_put(struct hbk_context *ctx, struct hbk_buf *buf)
{
	lockdep_assert_held(&ctx->pool->lock);
	if (!--buf->refs) {
		buf->next_released = ctx->released;
		ctx->released = buf;
	} else if (buf->droppable_refs || buf->holders.rb_node) {
		__hbk_buf_put(ctx->pool, buf);
	}
}

static inline struct hbk_ref *hbk_first_ref(const struct hbk_client *client, struct hbk_buf *buf)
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

/*
 * The reference that @client would put next, or an ERR_PTR(). A loan goes last, so
 * that a client can lend to its own threads.
 */
static __always_inline struct hbk_ref *hbk_ref_find(struct hbk_client *client, u64 handle)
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

/* Gives @client a reference that is on no list, and that already counts in buf->refs. */
static __always_inline void hbk_ref_give(struct hbk_client *client, struct hbk_ref *ref)
{
	struct rb_node **link = &ref->buf->holders.rb_node, *parent = NULL;
	u64 size = hbk_buf_weight(ref->buf);

	while (*link) {
		const struct hbk_ref *other = hbk_ref_of(*link);
		u64 id = other->client->id;

		parent = *link;
		if (client->id < id ||
		    (client->id == id && (!ref->consumer || (other->request && !ref->request))))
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

/* Frees a client's reference, but leaves its count in buf->refs to the caller. */
static __always_inline void hbk_ref_free(struct hbk_pool *pool, struct hbk_ref *ref)
{
	struct hbk_client *client = ref->client;
	u64 size = hbk_buf_weight(ref->buf);

	list_del(&ref->link);
	rb_erase(&ref->node, &ref->buf->holders);
	client->refs.count -= ref->count;
	client->refs.bytes -= size;
	if (!client->writable)
		pool->published.read_only_bytes -= size;
	hbk_stock_put(&pool->published.spare_refs, ref);
}

#endif
