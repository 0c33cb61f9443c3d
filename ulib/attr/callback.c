// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "attr/callback.h"
#include "base/error.h"
#include "client/explain.h"
#include "client/run.h"

/**
 * struct hbl_keyval - one keyval's callbacks; all but @params under hbl_lock
 * @link: in its pool
 * @id: the keyval
 * @params: as given
 * @copying: copy callbacks under way
 * @deleted: delete callbacks that have returned
 * @total: how many there will be, once that is known. Another thread may have
 *	fetched an event and not yet acted on it, so the last event is not enough.
 */
struct hbl_keyval {
	LIST_ENTRY(hbl_keyval) link;
	hbuf_keyval id;
	struct hbuf_keyval_params params;
	unsigned int copying;
	uint64_t deleted;
	uint64_t total;
};

/* Takes hbl_lock. */
static struct hbl_keyval *find_and_lock(struct hbuf_pool *pool, hbuf_keyval id)
{
	struct hbl_keyval *keyval;

	pthread_mutex_lock(&hbl_lock);
	LIST_FOREACH(keyval, &pool->keyvals, link)
		if (keyval->id == id)
			break;
	return keyval;
}

static void destroy(struct hbl_keyval *keyval)
{
	HBL_NO_CANCEL;

	if (keyval->params.on_destroy)
		keyval->params.on_destroy(keyval->id, keyval->params.extra);
	free(keyval);
}

static void unlock_and_destroy_if_done(struct hbl_keyval *keyval)
{
	bool over = keyval && keyval->deleted == keyval->total && !keyval->copying;

	if (over)
		LIST_REMOVE(keyval, link);
	pthread_mutex_unlock(&hbl_lock);
	if (over)
		destroy(keyval);
}

/* A positive code is a failure too, and must not pass for a count. */
static int as_error(int code)
{
	if (code)
		hbl_forget_failure();
	return code > 0 ? -code : code;
}

int hbl_run_on_delete(const struct hbuf_keyval_params *params, struct hbuf_pool *pool,
		      hbuf_keyval keyval, hbuf_handle handle, uint64_t value)
{
	HBL_NO_CANCEL;

	return params->on_delete ?
		       as_error(params->on_delete(pool, keyval, handle, value, params->extra)) :
		       0;
}

/* Returns more than 0 if the duplicate is to have *@value, which it may change; 0; or an error. */
int hbl_run_on_copy(const struct hbuf_keyval_params *params, struct hbuf_pool *pool,
		    hbuf_keyval keyval, hbuf_handle handle, uint64_t *value)
{
	HBL_NO_CANCEL;
	bool keep = false;

	if (params->on_copy) {
		int ret = params->on_copy(pool, keyval, handle, *value, value, params->extra);

		return ret < 0 ? as_error(ret) : ret;
	}
	return as_error(params->on_dup(pool, keyval, handle, *value, value, &keep, params->extra)) ?:
		       keep;
}

/* Runs the callback that an event calls for, if any, and returns its result. */
int hbl_keyval_run_event(struct hbuf_pool *pool, const struct hbuf_notice *event)
{
	struct hbl_keyval *keyval;
	int ret = 0;

	if (event->type != HBUF_NOTICE_ATTR_GONE && event->type != HBUF_NOTICE_KEYVAL_GONE)
		return 0;
	keyval = find_and_lock(pool, event->id);
	if (keyval && event->type == HBUF_NOTICE_KEYVAL_GONE) {
		keyval->total = event->value;
	} else if (keyval) {
		pthread_mutex_unlock(&hbl_lock);
		ret = hbl_run_on_delete(&keyval->params, pool, keyval->id, event->handle,
					event->value);
		pthread_mutex_lock(&hbl_lock);
		keyval->deleted++;
	}
	unlock_and_destroy_if_done(keyval);
	return ret;
}

/* Asks the copy callback about @attr, a HBUF_OP_ATTR_GET, and runs @set with its answer. */
int hbl_keyval_copy(struct hbuf_pool *pool, const struct hbuf_op *attr, struct hbuf_op *set)
{
	HBL_NO_CANCEL;
	struct hbl_keyval *keyval = find_and_lock(pool, attr->index);
	uint64_t copy = attr->value;
	int ret;

	if (keyval)
		keyval->copying++;
	pthread_mutex_unlock(&hbl_lock);
	/* The attribute has been deleted meanwhile, and its keyval with it. */
	if (!keyval)
		return 0;

	ret = hbl_run_on_copy(&keyval->params, pool, keyval->id, attr->handle, &copy);
	if (ret > 0) {
		set->value = copy;
		ret = hbl_run_one(pool, set, HBUF_NOWAIT);
		/* What the callback made has no attribute to go with. */
		if (ret)
			hbl_run_on_delete(&keyval->params, pool, keyval->id, set->handle, copy);
	}

	pthread_mutex_lock(&hbl_lock);
	keyval->copying--;
	unlock_and_destroy_if_done(keyval);
	return ret;
}

/* The client has ended, so no other thread can reach its keyvals. */
void hbl_keyvals_end(struct hbuf_pool *pool)
{
	struct hbl_keyval *keyval = LIST_FIRST(&pool->keyvals), *next;

	LIST_INIT(&pool->keyvals);
	for (; keyval; keyval = next) {
		next = LIST_NEXT(keyval, link);
		destroy(keyval);
	}
}

/* They are the parent's. Their memory stays, in case fork() was called from a callback. */
void hbl_keyvals_forked(struct hbuf_pool *pool)
{
	LIST_INIT(&pool->keyvals);
	pool->has_callbacks = false;
}

/* Under hbl_lock, so that no thread can have an event before it can find the callbacks. */
int hbl_keyval_create_with_callbacks(struct hbuf_pool *pool, struct hbuf_ioc_named *args,
				     const struct hbuf_keyval_params *params)
{
	struct hbl_keyval *keyval = malloc(sizeof(*keyval));
	int id;

	if (!keyval)
		return -ENOMEM;
	args->flags = HBUF_KEYVALF_NOTICES;
	pool->has_callbacks = true;

	pthread_mutex_lock(&hbl_lock);
	id = pool->link.backend->call(&pool->link, HBUF_IOC_KEYVAL_CREATE, args);
	*keyval = (struct hbl_keyval){ .id = id, .params = *params, .total = UINT64_MAX };
	if (id < 0)
		free(keyval);
	else
		LIST_INSERT_HEAD(&pool->keyvals, keyval, link);
	pthread_mutex_unlock(&hbl_lock);
	return id < 0 ? hbl_explain_call(pool, HBUF_IOC_KEYVAL_CREATE, args, id) : id;
}
