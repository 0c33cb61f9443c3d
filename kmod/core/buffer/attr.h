/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Keyvals and attributes. Callbacks run in userspace, in the client that owns the
 * keyval; all that the core does is to tell that client, exactly once, of each
 * attribute that goes, and then of the keyval itself.
 */
#ifndef HBK_ATTR_H
#define HBK_ATTR_H

#include "core/buffer/context.h"

/* An attribute or a keyval that has gone, kept until its owner has been told. */
struct hbk_deletion {
	struct list_head link;	/* in one of the owner's lists of deletions */
	enum hbuf_notice_type type;
};

void hbk_deletion_describe(const struct hbk_deletion *deletion, struct hbuf_notice *event);
void hbk_deletion_reported(struct hbk_context *ctx, struct hbk_deletion *deletion);

void __hbk_attrs_clear(struct hbk_context *ctx, struct hlist_head *attrs);

static inline void hbk_attrs_clear(struct hbk_context *ctx, struct hlist_head *attrs)
{
	if (unlikely(!hlist_empty(attrs)))
		__hbk_attrs_clear(ctx, attrs);
}

int hbk_keyval_create(struct hbk_client *client, const struct hbuf_ioc_named *args);
int hbk_keyval_find(struct hbk_pool *pool, const char *name);
int hbk_keyval_free(struct hbk_context *ctx, u32 id);
void hbk_keyvals_leave(struct hbk_context *ctx);
void hbk_keyvals_destroy(struct hbk_pool *pool);

/* @attrs are those of the handle that @op names. */
int hbk_attr_set(struct hbk_context *ctx, struct hlist_head *attrs, struct hbuf_op *op);
int hbk_attr_get(struct hbk_context *ctx, struct hlist_head *attrs, struct hbuf_op *op);
int hbk_attr_delete(struct hbk_context *ctx, struct hlist_head *attrs, struct hbuf_op *op);

#endif
