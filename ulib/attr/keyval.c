// SPDX-License-Identifier: MIT
/* Creating, finding and freeing keyvals. */
#include "attr/callback.h"
#include "attr/event.h"
#include "attr/private.h"

static int output_id(int id, hbuf_keyval *keyval)
{
	if (id < 0)
		return id;
	*keyval = id;
	return 0;
}

static bool params_ok(struct hbuf_keyval_params params)
{
	bool one_way_to_copy = !!params.flags + !!params.on_copy + !!params.on_dup <= 1;

	params.on_dup = NULL;
	return one_way_to_copy && !(params.flags & ~HBUF_KEYVAL_COPY) && !params.spare &&
	       hbl_reserved_ok(&params);
}

int hbuf_keyval_create(struct hbuf_pool *pool, const char *name,
		       const struct hbuf_keyval_params *params, hbuf_keyval *keyval)
{
	static const struct hbuf_keyval_params defaults;
	struct hbuf_ioc_named args = { .size = sizeof(args) };
	int ret;

	params = params ?: &defaults;
	if (!params_ok(*params))
		return -EINVAL;
	if (!pool)
		return name ? -EINVAL : hbl_private_keyval_create(params, keyval);
	ret = hbl_copy_name(args.name, name);
	if (ret)
		return ret;
	args.value = hbl_asks_to_copy(params) ? HBUF_ATTR_ASK :
		     params->flags	      ? HBUF_ATTR_COPY :
						HBUF_ATTR_DROP;

	if (hbl_asks_to_copy(params) || params->on_delete || params->on_destroy)
		return output_id(HBL_ENTERED(pool,
					     hbl_keyval_create_with_callbacks(pool, &args, params)),
				 keyval);
	return output_id(hbl_call(pool, HBUF_IOC_KEYVAL_CREATE, &args), keyval);
}

int hbuf_keyval_find(struct hbuf_pool *pool, const char *name, hbuf_keyval *keyval)
{
	if (!pool)
		return -ENOKEY;
	return output_id(hbl_call_named(pool, HBUF_IOC_KEYVAL_FIND, name, 0, 0), keyval);
}

int hbuf_keyval_free(struct hbuf_pool *pool, hbuf_keyval keyval)
{
	if (!pool)
		return hbl_private_keyval_free(keyval);
	return HBL_ENTERED(pool, hbl_call_value(pool, HBUF_IOC_KEYVAL_FREE, keyval) ?:
					 hbl_run_callbacks(pool));
}
