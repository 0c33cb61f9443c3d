// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "core/buffer/attr.h"
#include "core/buffer/ref.h"
#include "core/table/table.h"

#define HBK_TABLE_FLAGS \
	(HBUF_TABLEF_BUFFERS | HBUF_TABLEF_CREATE | HBUF_TABLEF_EXCL | HBUF_TABLEF_MATCH)

struct hbk_table {
	struct hbk_slots slots;
	u64 bytes;	/* in the buffers that it refers to, once for each entry */
	u32 id;
	bool buffers;	/* each value is a handle, with a count in its buffer's refs */
	char name[HBUF_MAX_NAME];
};

/**
 * struct hbk_table_chunk - a chunk's side data. Most entries need nothing of their own.
 * @owners: a struct hbk_owned for each client that has entries here
 * @attrs: a list for each slot, once any has had an attribute
 */
struct hbk_table_chunk {
	struct hlist_head owners;
	struct hlist_head *attrs;
};

#define HBK_CHUNK_ATTRS_SIZE	(HBK_CHUNK_SLOTS * sizeof(struct hlist_head))

/**
 * struct hbk_owned - the entries of one chunk that go when one client dies
 * @in_chunk: among its owners, who are never more than its slots
 * @in_client: in the client's entries
 * @client: that client
 * @table: the chunk's
 * @first: the chunk's first index
 * @count: how many there are; the struct goes with the last
 * @bits: which they are
 */
struct hbk_owned {
	struct hlist_node in_chunk;
	struct hlist_node in_client;
	struct hbk_client *client;
	struct hbk_table *table;
	u32 first;
	u32 count;
	u64 bits[HBK_CHUNK_WORDS];
};

static inline struct hbk_table *hbk_table_find(struct hbk_pool *pool, u32 id)
{
	return hbk_id_find(&pool->tables, id);
}

struct hbk_slots *hbk_table_slots(struct hbk_pool *pool, u32 id)
{
	struct hbk_table *table = hbk_table_find(pool, id);

	if (!id)
		return &pool->published.table;
	return table ? &table->slots : NULL;
}

/* The attributes of an untrusted handle; an ERR_PTR(); or NULL if it has no list yet. */
struct hlist_head *hbk_attrs_of(struct hbk_pool *pool, u32 id, u64 handle, bool create)
{
	struct hbk_table_chunk *chunk;
	struct hlist_head *attrs;
	struct hbk_table *table;
	int index;

	/* Each branch clamps the index to its own table. */
	if (!id) {
		index = hbk_slots_find(&pool->published.table, handle);
		return index < 0 ? ERR_PTR(index) : &hbk_published_at(pool, index)->attrs;
	}
	table = hbk_table_find(pool, id);
	index = table ? hbk_slots_find(&table->slots, handle) : -EIDRM;
	if (index < 0)
		return ERR_PTR(index);
	chunk = hbk_chunk_side(&table->slots, index);
	if (!chunk->attrs && create) {
		attrs = hbk_record_zalloc(&pool->budget, HBK_CHUNK_ATTRS_SIZE);
		if (IS_ERR(attrs))
			return attrs;
		chunk->attrs = attrs;
	}
	return chunk->attrs ? &chunk->attrs[index % HBK_CHUNK_SLOTS] : NULL;
}

int hbk_op_attr(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hlist_head none = {}, *attrs;

	attrs = hbk_attrs_of(ctx->pool, op->id, op->handle, op->code == HBUF_OP_ATTR_SET) ?: &none;
	if (IS_ERR(attrs))
		return PTR_ERR(attrs);
	if (op->code == HBUF_OP_ATTR_SET)
		return hbk_attr_set(ctx, attrs, op);
	if (op->code == HBUF_OP_ATTR_GET)
		return hbk_attr_get(ctx, attrs, op);
	return hbk_attr_delete(ctx, attrs, op);
}

/* The caller's record for the chunk of a reserved index, or an ERR_PTR(). Adds one to its count. */
static inline struct hbk_owned *hbk_owned_get(struct hbk_context *ctx, struct hbk_table *table,
					      u32 index)
{
	struct hbk_table_chunk *chunk = hbk_chunk_side(&table->slots, index);
	struct hbk_owned *owned;

	hlist_for_each_entry(owned, &chunk->owners, in_chunk) {
		if (likely(owned->client == ctx->client)) {
			owned->count++;
			return owned;
		}
	}
	owned = hbk_record_alloc(&ctx->pool->budget, sizeof(*owned));
	if (IS_ERR(owned))
		return owned;
	*owned = (struct hbk_owned){
		.client = ctx->client,
		.table = table,
		.first = round_down(index, HBK_CHUNK_SLOTS),
		.count = 1,
	};
	hlist_add_head(&owned->in_chunk, &chunk->owners);
	hlist_add_head(&owned->in_client, &ctx->client->entries);
	return owned;
}

static inline void hbk_disown(struct hbk_pool *pool, struct hbk_table_chunk *chunk, u32 slot)
{
	struct hbk_owned *owned;

	hlist_for_each_entry(owned, &chunk->owners, in_chunk) {
		if (!(owned->bits[slot / 64] & BIT_ULL(slot % 64)))
			continue;
		owned->bits[slot / 64] &= ~BIT_ULL(slot % 64);
		if (!--owned->count) {
			hlist_del(&owned->in_chunk);
			hlist_del(&owned->in_client);
			hbk_record_free(&pool->budget, owned, sizeof(*owned));
		}
		return;
	}
}

/*
 * Ends an entry that has just left its slot. In that order, a lookup never finds
 * a stale buffer in a table.
 */
static __always_inline void hbk_entry_end(struct hbk_context *ctx, struct hbk_table *table,
					  u32 index, u64 value)
{
	struct hbk_table_chunk *chunk = hbk_chunk_side(&table->slots, index);

	hbk_disown(ctx->pool, chunk, index % HBK_CHUNK_SLOTS);
	if (chunk->attrs)
		hbk_attrs_clear(ctx, &chunk->attrs[index % HBK_CHUNK_SLOTS]);
	if (table->buffers) {
		/* This cannot fail, but it clamps: in any other table @value is the user's. */
		struct hbk_buf *buf = hbk_buf_find(ctx->pool, value);

		table->bytes -= hbk_buf_weight(buf);
		hbk_buf_put(ctx, buf);
	}
}

static __always_inline void hbk_entry_remove(struct hbk_context *ctx, struct hbk_table *table,
					     u32 index)
{
	u64 value = hbk_slot(&table->slots, index)->value;

	hbk_slots_clear(&table->slots, index);
	hbk_entry_end(ctx, table, index, value);
}

int hbk_op_table_fill(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hbk_pool *pool = ctx->pool;
	struct hbk_table *table = hbk_table_find(pool, op->id);
	struct hbk_buf *buf = NULL;
	struct hbk_owned *owned = NULL;
	struct hbuf_slot old;
	int index;

	if (!table)
		return -EIDRM;
	if (table->buffers) {
		buf = hbk_buf_find(pool, op->value);
		if (IS_ERR(buf))
			return PTR_ERR(buf);
		if (buf->refs >= HBK_MAX_REFS)
			return -EMLINK;
	}
	index = hbk_slots_place(&table->slots, op);
	if (index < 0)
		return index;
	if (!(op->flags & HBUF_OPF_PERSIST))
		owned = hbk_owned_get(ctx, table, index);
	if (IS_ERR(owned))
		return PTR_ERR(owned);

	if (buf) {
		hbk_buf_get(pool, buf);
		table->bytes += hbk_buf_weight(buf);
	}
	old = *hbk_slot(&table->slots, index);
	op->handle = hbk_slots_set(&table->slots, index, op->value);
	if (old.stamp & HBUF_HANDLE_LIVE)
		hbk_entry_end(ctx, table, index, old.value);
	if (owned)
		owned->bits[index % HBK_CHUNK_SLOTS / 64] |= BIT_ULL(index % 64);
	return 0;
}

int hbk_op_table_find(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hbk_table *table = hbk_table_find(ctx->pool, op->id);
	int index, ret;

	if (!table)
		return -EIDRM;
	if ((op->flags & HBUF_OPF_REF) && !table->buffers)
		return -EINVAL;
	/* The search may pass the whole directory. */
	if (op->flags & HBUF_OPF_NEXT)
		ctx->steps += table->slots.nr_chunks / 32;
	index = hbk_slots_target(&table->slots, op);
	if (index < 0)
		return index;

	ret = op->flags & HBUF_OPF_REF ? hbk_get(ctx->client, op->value, op) : 0;
	if (!ret && op->code == HBUF_OP_TABLE_REMOVE)
		hbk_entry_remove(ctx, table, index);
	return ret;
}

int hbk_op_table_stat(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hbk_table *table = hbk_table_find(ctx->pool, op->id);

	if (!table)
		return -EIDRM;
	hbk_slots_stat(&table->slots, op);
	op->value = table->buffers ? HBUF_TABLEF_BUFFERS : 0;
	return 0;
}

void hbk_table_describe(const struct hbk_table *table, struct hbuf_table_record *record)
{
	record->bytes = table->bytes;
	record->id = table->id;
	record->flags = table->buffers ? HBUF_TABLEF_BUFFERS : 0;
	record->entries = table->slots.count;
	record->max_entries = table->slots.max;
	memcpy(record->name, table->name, sizeof(record->name));
}

struct hbk_table *hbk_table_named(struct hbk_pool *pool, const char *name)
{
	struct hbk_table *table;
	unsigned long id;

	hbk_for_each_id(&pool->tables, id, table)
		if (!strcmp(table->name, name))
			return table;
	return NULL;
}

static int hbk_table_create(struct hbk_pool *pool, const char *name, u32 max, bool buffers)
{
	struct hbk_table *table;
	int ret;

	if (pool->tables.count == HBUF_MAX_TABLES)
		return -EMLINK;
	table = hbk_record_zalloc(&pool->budget, sizeof(*table));
	if (IS_ERR(table))
		return PTR_ERR(table);
	ret = hbk_slots_init(&table->slots, &pool->budget, max, sizeof(struct hbk_table_chunk));
	if (ret)
		goto free_table;
	ret = hbk_id_alloc(&pool->budget, &pool->tables, &pool->next_id, table);
	if (ret < 0)
		goto free_slots;

	table->id = ret;
	table->buffers = buffers;
	memcpy(table->name, name, sizeof(table->name));
	return ret;

free_slots:
	hbk_slots_destroy(&table->slots);
free_table:
	hbk_record_free(&pool->budget, table, sizeof(*table));
	return ret;
}

/* Returns the table's id. */
int hbk_table_open(struct hbk_client *client, const struct hbuf_ioc_named *args)
{
	struct hbk_table *table = hbk_table_named(client->pool, args->name);
	bool buffers = args->flags & HBUF_TABLEF_BUFFERS;
	bool create = args->flags & HBUF_TABLEF_CREATE;
	u64 max = args->value ?: HBK_DEFAULT_TABLE_MAX;

	if ((args->flags & ~HBK_TABLE_FLAGS) || ((args->flags & HBUF_TABLEF_EXCL) && !create) ||
	    ((buffers || args->value) && !create && !(args->flags & HBUF_TABLEF_MATCH)))
		return -EINVAL;
	if (max > HBUF_MAX_SLOTS)
		return -EMLINK;
	if (create && !client->writable)
		return -EROFS;

	if (!table)
		return create ? hbk_table_create(client->pool, args->name, max, buffers) : -ENOENT;
	if ((args->flags & HBUF_TABLEF_EXCL) ||
	    ((args->flags & HBUF_TABLEF_MATCH) &&
	     (table->buffers != buffers || table->slots.max != max)))
		return -EEXIST;
	return table->id;
}

/* From here on only a client's death can reach the table. */
void hbk_table_unlink(struct hbk_pool *pool, struct hbk_table *table)
{
	hbk_id_free(&pool->budget, &pool->tables, table->id);
}

/* Removes the first entry from *@index on, which starts at 0. Returns false if there was none. */
bool hbk_table_remove_next(struct hbk_context *ctx, struct hbk_table *table, u32 *index)
{
	if (!table->slots.count)
		return false;
	*index = hbk_slots_next_used(&table->slots, *index);
	hbk_entry_remove(ctx, table, *index);
	return true;
}

/* For an empty table that has been unlinked. Drops the lock. */
void hbk_table_destroy(struct hbk_pool *pool, struct hbk_table *table)
{
	hbk_unlock(pool);
	for (u32 nr = 0; nr < table->slots.nr_chunks; nr++) {
		struct hbk_table_chunk *chunk;

		if (!table->slots.chunks[nr])
			continue;
		chunk = hbk_chunk_side(&table->slots, nr * HBK_CHUNK_SLOTS);
		hbk_record_free(&pool->budget, chunk->attrs, HBK_CHUNK_ATTRS_SIZE);
		cond_resched();
	}
	hbk_slots_destroy(&table->slots);
	hbk_record_free(&pool->budget, table, sizeof(*table));
	hbk_lock(pool);
}

/* Removes one of a dead client's entries. Returns false if there was none. */
bool hbk_client_remove_entry(struct hbk_context *ctx)
{
	struct hbk_owned *owned;
	u32 word = 0;

	if (hlist_empty(&ctx->client->entries))
		return false;
	owned = hlist_entry(ctx->client->entries.first, struct hbk_owned, in_client);
	while (!owned->bits[word])
		word++;
	hbk_entry_remove(ctx, owned->table, owned->first + word * 64 + __ffs64(owned->bits[word]));
	return true;
}
