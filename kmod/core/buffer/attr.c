// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "core/buffer/attr.h"

/**
 * struct hbk_keyval - the key of some attributes
 * @deletion: for the event of its end
 * @owner: or NULL if that died; a keyval with a name then waits for the next
 * @users: its attributes, also those that are deletions now, and one until it is freed
 * @reported: how many of them @owner has been told of
 * @epoch: counts owners; an owner answers only for attributes set in its own time
 * @id: its place in pool->keyvals
 * @dup: an &enum hbuf_attr_dup
 * @events: @owner wants them
 * @name: empty once it has been freed
 */
struct hbk_keyval {
	struct hbk_deletion deletion;
	struct hbk_client *owner;
	u64 users;
	u64 reported;
	u32 epoch;
	u32 id;
	u8 dup;
	bool events;
	char name[HBUF_MAX_NAME];
};

struct hbk_attr {
	struct hbk_deletion deletion;
	struct hlist_node node;	/* in its handle's list, the newest first */
	struct hbk_keyval *keyval;
	u64 handle;
	u64 value;
	u32 epoch;
	u8 dup;			/* the keyval's, in that epoch */
};

static void hbk_tell_owner(struct hbk_context *ctx, struct hbk_client *owner,
			   struct hbk_deletion *deletion)
{
	if (ctx->own_events && ctx->client == owner)
		list_add_tail(&deletion->link, &owner->events.own_deletions);
	else
		list_add_tail(&deletion->link, &owner->events.other_deletions);
	hbk_wake_all(&owner->events.waitq);
}

static void hbk_keyval_destroy(struct hbk_pool *pool, struct hbk_keyval *keyval)
{
	if (keyval->owner)
		keyval->owner->nr_keyvals--;
	hbk_id_free(&pool->budget, &pool->keyvals, keyval->id);
	hbk_record_free(&pool->budget, keyval, sizeof(*keyval));
}

static void hbk_keyval_put(struct hbk_context *ctx, struct hbk_keyval *keyval)
{
	if (--keyval->users)
		return;
	if (keyval->owner && keyval->events)
		hbk_tell_owner(ctx, keyval->owner, &keyval->deletion);
	else
		hbk_keyval_destroy(ctx->pool, keyval);
}

static void hbk_attr_destroy(struct hbk_context *ctx, struct hbk_attr *attr)
{
	hbk_keyval_put(ctx, attr->keyval);
	hbk_record_free(&ctx->pool->budget, attr, sizeof(*attr));
}

static struct hbk_client *hbk_attr_owner(const struct hbk_attr *attr)
{
	return attr->epoch == attr->keyval->epoch ? attr->keyval->owner : NULL;
}

/* The attribute's own memory carries the event, so this cannot fail. */
static void hbk_attr_remove(struct hbk_context *ctx, struct hbk_attr *attr)
{
	struct hbk_client *owner = hbk_attr_owner(attr);

	hlist_del_init(&attr->node);
	if (owner && attr->keyval->events)
		hbk_tell_owner(ctx, owner, &attr->deletion);
	else
		hbk_attr_destroy(ctx, attr);
}

void __hbk_attrs_clear(struct hbk_context *ctx, struct hlist_head *attrs)
{
	for (; !hlist_empty(attrs); ctx->steps++)
		hbk_attr_remove(ctx, container_of(attrs->first, struct hbk_attr, node));
}

void hbk_deletion_describe(const struct hbk_deletion *deletion, struct hbuf_notice *event)
{
	event->type = deletion->type;
	if (deletion->type == HBUF_NOTICE_ATTR_GONE) {
		const struct hbk_attr *attr = container_of(deletion, struct hbk_attr, deletion);

		event->id = attr->keyval->id;
		event->handle = attr->handle;
		event->value = attr->value;
	} else {
		const struct hbk_keyval *keyval = container_of(deletion, typeof(*keyval), deletion);

		event->id = keyval->id;
		event->value = keyval->reported;
	}
}

static void hbk_deletion_free(struct hbk_context *ctx, struct hbk_deletion *deletion)
{
	list_del(&deletion->link);
	if (deletion->type == HBUF_NOTICE_ATTR_GONE)
		hbk_attr_destroy(ctx, container_of(deletion, struct hbk_attr, deletion));
	else
		hbk_keyval_destroy(ctx->pool, container_of(deletion, struct hbk_keyval, deletion));
}

void hbk_deletion_reported(struct hbk_context *ctx, struct hbk_deletion *deletion)
{
	if (deletion->type == HBUF_NOTICE_ATTR_GONE)
		container_of(deletion, struct hbk_attr, deletion)->keyval->reported++;
	hbk_deletion_free(ctx, deletion);
}

static struct hbk_keyval *hbk_keyval_named(struct hbk_pool *pool, const char *name)
{
	struct hbk_keyval *keyval;
	unsigned long id;

	hbk_for_each_id(&pool->keyvals, id, keyval)
		if (!strcmp(keyval->name, name))
			return keyval;
	return NULL;
}

static struct hbk_keyval *hbk_keyval_alloc(struct hbk_pool *pool, const char *name)
{
	struct hbk_keyval *keyval;
	int id;

	if (pool->keyvals.count == HBUF_MAX_KEYVALS)
		return ERR_PTR(-EMLINK);
	keyval = hbk_record_zalloc(&pool->budget, sizeof(*keyval));
	if (IS_ERR(keyval))
		return keyval;
	id = hbk_id_alloc(&pool->budget, &pool->keyvals, &pool->next_id, keyval);
	if (id < 0) {
		hbk_record_free(&pool->budget, keyval, sizeof(*keyval));
		return ERR_PTR(id);
	}
	keyval->deletion.type = HBUF_NOTICE_KEYVAL_GONE;
	keyval->id = id;
	keyval->users = 1;
	memcpy(keyval->name, name, sizeof(keyval->name));
	return keyval;
}

/* Returns the keyval's id. An owner that restarts gets the one that others already know. */
int hbk_keyval_create(struct hbk_client *client, const struct hbuf_ioc_named *args)
{
	struct hbk_keyval *keyval;

	if ((args->flags & ~HBUF_KEYVALF_NOTICES) || args->value > HBUF_ATTR_ASK)
		return -EINVAL;
	keyval = hbk_keyval_named(client->pool, args->name) ?:
		 hbk_keyval_alloc(client->pool, args->name);
	if (IS_ERR(keyval))
		return PTR_ERR(keyval);
	if (keyval->owner)
		return -EEXIST;

	keyval->owner = client;
	keyval->epoch++;
	keyval->reported = 0;
	keyval->dup = args->value;
	keyval->events = args->flags & HBUF_KEYVALF_NOTICES;
	client->nr_keyvals++;
	return keyval->id;
}

int hbk_keyval_find(struct hbk_pool *pool, const char *name)
{
	struct hbk_keyval *keyval = hbk_keyval_named(pool, name);

	return keyval ? keyval->id : -ENOKEY;
}

int hbk_keyval_free(struct hbk_context *ctx, u32 id)
{
	struct hbk_keyval *keyval = hbk_id_find(&ctx->pool->keyvals, id);

	if (!keyval || !keyval->name[0])
		return -ENOKEY;
	if (keyval->owner && keyval->owner != ctx->client)
		return -EREMOTE;
	keyval->name[0] = '\0';
	hbk_keyval_put(ctx, keyval);
	return 0;
}

/* For a dead client. Drops the lock now and then. */
void hbk_keyvals_leave(struct hbk_context *ctx)
{
	struct list_head *deletions = &ctx->client->events.other_deletions;
	struct hbk_keyval *keyval;
	unsigned long id;

	if (!ctx->client->nr_keyvals)
		return;
	hbk_for_each_id(&ctx->pool->keyvals, id, keyval)
		if (keyval->owner == ctx->client)
			keyval->owner = NULL;

	list_splice_init(&ctx->client->events.own_deletions, deletions);
	while (!list_empty(deletions)) {
		hbk_deletion_free(ctx, list_first_entry(deletions, struct hbk_deletion, link));
		hbk_yield(ctx, 1);
	}
}

void hbk_keyvals_destroy(struct hbk_pool *pool)
{
	struct hbk_keyval *keyval;
	unsigned long id;

	hbk_for_each_id(&pool->keyvals, id, keyval)
		hbk_keyval_destroy(pool, keyval);
	xa_destroy(&pool->keyvals.objects);
}

/* The attribute with keyval @id; or with @next, that with the lowest from @id on. */
static struct hbk_attr *hbk_attr_search(struct hlist_head *attrs, u32 id, bool next)
{
	struct hbk_attr *attr, *best = NULL;

	hlist_for_each_entry(attr, attrs, node) {
		if (attr->keyval->id == id)
			return attr;
		if (next && attr->keyval->id > id && (!best || attr->keyval->id < best->keyval->id))
			best = attr;
	}
	return best;
}

static struct hbk_attr *hbk_attr_target(struct hbk_pool *pool, struct hlist_head *attrs,
					const struct hbuf_op *op)
{
	bool next = op->flags & HBUF_OPF_NEXT;

	if (!next && !hbk_id_find(&pool->keyvals, op->index))
		return ERR_PTR(-ENOKEY);
	return hbk_attr_search(attrs, op->index, next) ?: ERR_PTR(-ENODATA);
}

int hbk_attr_set(struct hbk_context *ctx, struct hlist_head *attrs, struct hbuf_op *op)
{
	struct hbk_pool *pool = ctx->pool;
	struct hbk_keyval *keyval = hbk_id_find(&pool->keyvals, op->index);
	struct hbk_attr *attr, *old;

	if (!keyval || !keyval->users || (!keyval->name[0] && !(op->flags & HBUF_OPF_COPY)))
		return -ENOKEY;
	attr = hbk_record_alloc(&pool->budget, sizeof(*attr));
	if (IS_ERR(attr))
		return PTR_ERR(attr);

	*attr = (struct hbk_attr){
		.deletion.type = HBUF_NOTICE_ATTR_GONE,
		.keyval = keyval,
		.handle = op->handle,
		.value = op->value,
		.epoch = keyval->epoch,
		.dup = keyval->dup,
	};
	keyval->users++;
	old = hbk_attr_search(attrs, keyval->id, false);
	if (old)
		hbk_attr_remove(ctx, old);
	hlist_add_head(&attr->node, attrs);
	return 0;
}

int hbk_attr_get(struct hbk_context *ctx, struct hlist_head *attrs, struct hbuf_op *op)
{
	struct hbk_attr *attr = hbk_attr_target(ctx->pool, attrs, op);

	if (IS_ERR(attr))
		return PTR_ERR(attr);
	op->index = attr->keyval->id;
	op->value = attr->value;
	op->len = attr->dup;
	/* A copy goes to the present owner, which may expect only what its callback made. */
	if ((attr->dup == HBUF_ATTR_ASK && hbk_attr_owner(attr) != ctx->client) ||
	    (attr->dup == HBUF_ATTR_COPY && attr->keyval->dup == HBUF_ATTR_ASK))
		op->len = HBUF_ATTR_ASK_ELSEWHERE;
	return 0;
}

int hbk_attr_delete(struct hbk_context *ctx, struct hlist_head *attrs, struct hbuf_op *op)
{
	struct hbk_attr *attr = hbk_attr_target(ctx->pool, attrs, op);

	if (IS_ERR(attr))
		return PTR_ERR(attr);
	hbk_attr_remove(ctx, attr);
	return 0;
}
