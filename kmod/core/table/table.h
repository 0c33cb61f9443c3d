/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The tables that users make in a pool. */
#ifndef HBK_TABLE_H
#define HBK_TABLE_H

#include "core/buffer/context.h"

#define HBK_DEFAULT_TABLE_MAX	BIT(20)

struct hbk_table;

/* These two take id 0 for the buffer table. */
struct hbk_slots *hbk_table_slots(struct hbk_pool *pool, u32 id);
struct hlist_head *hbk_attrs_of(struct hbk_pool *pool, u32 id, u64 handle, bool create);

int hbk_table_open(struct hbk_client *client, const struct hbuf_ioc_named *args);
void hbk_table_describe(const struct hbk_table *table, struct hbuf_table_record *record);

/* To end a table: unlink it, remove its entries one by one, and destroy it. */
struct hbk_table *hbk_table_named(struct hbk_pool *pool, const char *name);
void hbk_table_unlink(struct hbk_pool *pool, struct hbk_table *table);
bool hbk_table_remove_next(struct hbk_context *ctx, struct hbk_table *table, u32 *index);
void hbk_table_destroy(struct hbk_pool *pool, struct hbk_table *table);

bool hbk_client_remove_entry(struct hbk_context *ctx);

int hbk_op_table_fill(struct hbk_context *ctx, struct hbuf_op *op);
int hbk_op_table_find(struct hbk_context *ctx, struct hbuf_op *op);
int hbk_op_table_stat(struct hbk_context *ctx, struct hbuf_op *op);
int hbk_op_attr(struct hbk_context *ctx, struct hbuf_op *op);

#endif
