// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The ioctls that need no descriptor, and so are the same in every host. */
#include <linux/hbuf_lane.h>
#include <linux/nospec.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "core/buffer/attr.h"
#include "core/buffer/cache.h"
#include "core/command/command.h"
#include "core/command/inspect.h"
#include "core/command/interrupt.h"
#include "core/command/lanes.h"
#include "core/command/ops.h"
#include "core/command/release.h"
#include "core/command/resize.h"
#include "core/table/table.h"

union hbk_args {
	struct hbuf_ioc_object object;
	struct hbuf_ioc_named named;
	struct hbuf_ioc_info info;
	struct hbuf_ioc_stat stat;
	struct hbuf_ioc_end_open end_open;
	struct hbuf_ioc_end_stat end_stat;
	struct hbuf_ioc_chan_unlink chan_unlink;
	struct hbuf_ioc_inspect inspect;
};

static int hbk_ioc_info(struct hbk_context *ctx, union hbk_args *args)
{
	struct hbk_pool *pool = ctx->pool;

	args->info.flags = ctx->client->writable ? 0 : HBUF_INFO_RDONLY;
	args->info.pool_id = pool->id;
	args->info.caps = pool->caps;
	args->info.max_handles = pool->published.table.max;
	args->info.config = pool->config;
	return 0;
}

static int hbk_ioc_stat(struct hbk_context *ctx, union hbk_args *args)
{
	return hbk_pool_stat(ctx, &args->stat);
}

static int hbk_ioc_grow(struct hbk_context *ctx, union hbk_args *args)
{
	return hbk_pool_grow(ctx->pool, args->object.value);
}

static int hbk_ioc_trim(struct hbk_context *ctx, union hbk_args *args)
{
	return args->object.value ? -EINVAL : hbk_pool_trim(ctx->client);
}

static int hbk_ioc_quota(struct hbk_context *ctx, union hbk_args *args)
{
	return hbk_set_quota(ctx, args->object.value);
}

static int hbk_ioc_cache_open(struct hbk_context *ctx, union hbk_args *args)
{
	return hbk_cache_open(ctx->client, args->object.value);
}

static int hbk_ioc_shutdown(struct hbk_context *ctx, union hbk_args *args)
{
	if (args->object.value)
		return -EINVAL;
	hbk_shut_down(ctx->client);
	return 0;
}

static int hbk_ioc_lanes(struct hbk_context *ctx, union hbk_args *args)
{
	if (args->object.value != HBUF_LANE_VERSION)
		return -EOPNOTSUPP;
	ctx->client->lanes.known = true;
	return 0;
}

/* The id in a struct hbuf_ioc_object. One too wide for an id names nothing. */
static u32 hbk_object_id(const union hbk_args *args)
{
	return min_t(u64, args->object.value, U32_MAX);
}

static int hbk_ioc_cache_close(struct hbk_context *ctx, union hbk_args *args)
{
	return hbk_cache_close(ctx->client, hbk_object_id(args));
}

static int hbk_ioc_end_open(struct hbk_context *ctx, union hbk_args *args)
{
	hbk_settle_named(ctx, args->end_open.name);
	return hbk_end_open(ctx, &args->end_open);
}

static int hbk_ioc_end_close(struct hbk_context *ctx, union hbk_args *args)
{
	if (args->object.flags & ~HBUF_CLOSEF_ABORT)
		return -EINVAL;
	return hbk_leave_and_close(ctx, hbk_object_id(args), !args->object.flags);
}

static int hbk_ioc_interrupt(struct hbk_context *ctx, union hbk_args *args)
{
	if (args->object.flags & ~HBUF_INTERRUPTF_CLEAR)
		return -EINVAL;
	return hbk_interrupt(ctx->client, hbk_object_id(args), !args->object.flags);
}

static int hbk_ioc_end_stat(struct hbk_context *ctx, union hbk_args *args)
{
	hbk_settle_end(ctx, args->end_stat.id);
	return hbk_end_stat(ctx->client, &args->end_stat);
}

static int hbk_ioc_chan_unlink(struct hbk_context *ctx, union hbk_args *args)
{
	hbk_settle_named(ctx, args->chan_unlink.name);
	return hbk_channel_unlink(ctx, &args->chan_unlink);
}

static int hbk_ioc_table_open(struct hbk_context *ctx, union hbk_args *args)
{
	return hbk_table_open(ctx->client, &args->named);
}

static int hbk_ioc_table_unlink(struct hbk_context *ctx, union hbk_args *args)
{
	struct hbk_table *table = hbk_table_named(ctx->pool, args->named.name);

	if (args->named.value)
		return -EINVAL;
	if (!table)
		return -ENOENT;
	hbk_table_remove(ctx, table);
	return 0;
}

static int hbk_ioc_keyval_create(struct hbk_context *ctx, union hbk_args *args)
{
	return hbk_keyval_create(ctx->client, &args->named);
}

static int hbk_ioc_keyval_find(struct hbk_context *ctx, union hbk_args *args)
{
	return args->named.value ? -EINVAL : hbk_keyval_find(ctx->pool, args->named.name);
}

static int hbk_ioc_keyval_free(struct hbk_context *ctx, union hbk_args *args)
{
	return hbk_keyval_free(ctx, hbk_object_id(args));
}

/* The other ways to name a pool are the host's. */
static int hbk_ioc_inspect(struct hbk_context *ctx, union hbk_args *args)
{
	if (args->inspect.key_fd || args->inspect.after)
		return -EINVAL;
	return hbk_inspect(ctx->pool, NULL, &args->inspect);
}

#define IOC_WRITER	BIT(0)	/* refused to a read-only client */
#define IOC_UNLOCKED	BIT(1)	/* takes the pool's lock itself */
#define IOC_NO_FLAGS	BIT(2)	/* the struct's second word must be zero */
#define IOC_QUERY	BIT(3)	/* all after the second word is output */
#define IOC_NAME	BIT(4)	/* the struct is a struct hbuf_ioc_named */
#define IOC_OWN_EVENTS	BIT(5)	/* the caller runs the delete callbacks that it causes */

/**
 * struct hbk_ioc_def - how to check and run one set-up call
 * @run: returns the ioctl's result
 * @cmd: its number
 * @size: of its struct
 * @min_size: of that struct in the first release that had the call
 * @flags: IOC_*
 *
 * A call that makes something returns its id and copies nothing out, so no fault
 * can leave behind an object that the caller does not know of.
 */
struct hbk_ioc_def {
	int (*run)(struct hbk_context *ctx, union hbk_args *args);
	unsigned int cmd;
	u16 size;
	u16 min_size;
	u8 flags;
};

#define IOC(_cmd, _run, _struct, _last, _flags)					\
	[_IOC_NR(_cmd)] = {							\
		_run, _cmd, sizeof(struct _struct), offsetofend(struct _struct, _last), _flags \
	}
#define IOC_OBJECT(_cmd, _run, _flags) \
	IOC(_cmd, _run, hbuf_ioc_object, value, IOC_NO_FLAGS | (_flags))
#define IOC_NAMED(_cmd, _run, _flags) IOC(_cmd, _run, hbuf_ioc_named, name, IOC_NAME | (_flags))

static const struct hbk_ioc_def hbk_ioc_defs[] = {
	IOC(HBUF_IOC_INFO, hbk_ioc_info, hbuf_ioc_info, config, IOC_QUERY),
	IOC(HBUF_IOC_STAT, hbk_ioc_stat, hbuf_ioc_stat, segments, IOC_QUERY),
	IOC_OBJECT(HBUF_IOC_GROW, hbk_ioc_grow, IOC_WRITER | IOC_UNLOCKED),
	IOC_OBJECT(HBUF_IOC_TRIM, hbk_ioc_trim, IOC_WRITER | IOC_UNLOCKED),
	IOC_OBJECT(HBUF_IOC_QUOTA, hbk_ioc_quota, IOC_WRITER),
	IOC_OBJECT(HBUF_IOC_CACHE_OPEN, hbk_ioc_cache_open, IOC_WRITER),
	IOC_OBJECT(HBUF_IOC_CACHE_CLOSE, hbk_ioc_cache_close, IOC_WRITER),
	IOC(HBUF_IOC_END_OPEN, hbk_ioc_end_open, hbuf_ioc_end_open, queue_config, 0),
	IOC(HBUF_IOC_END_CLOSE, hbk_ioc_end_close, hbuf_ioc_object, value, 0),
	IOC(HBUF_IOC_INTERRUPT, hbk_ioc_interrupt, hbuf_ioc_object, value, 0),
	IOC(HBUF_IOC_END_STAT, hbk_ioc_end_stat, hbuf_ioc_end_stat, config, IOC_QUERY),
	IOC_OBJECT(HBUF_IOC_SHUTDOWN, hbk_ioc_shutdown, 0),
	IOC_OBJECT(HBUF_IOC_LANES, hbk_ioc_lanes, 0),
	IOC_NAMED(HBUF_IOC_TABLE_OPEN, hbk_ioc_table_open, 0),
	IOC_NAMED(HBUF_IOC_TABLE_UNLINK, hbk_ioc_table_unlink,
		  IOC_WRITER | IOC_NO_FLAGS | IOC_OWN_EVENTS),
	IOC_NAMED(HBUF_IOC_KEYVAL_CREATE, hbk_ioc_keyval_create, IOC_WRITER),
	IOC_NAMED(HBUF_IOC_KEYVAL_FIND, hbk_ioc_keyval_find, IOC_NO_FLAGS),
	IOC_OBJECT(HBUF_IOC_KEYVAL_FREE, hbk_ioc_keyval_free, IOC_WRITER | IOC_OWN_EVENTS),
	IOC(HBUF_IOC_CHAN_UNLINK, hbk_ioc_chan_unlink, hbuf_ioc_chan_unlink, queue,
	    IOC_WRITER | IOC_NO_FLAGS | IOC_OWN_EVENTS),
	IOC(HBUF_IOC_INSPECT, hbk_ioc_inspect, hbuf_ioc_inspect, after,
	    IOC_NO_FLAGS | IOC_UNLOCKED),
};

/* Copies in a struct that starts with its size, and leaves that size in it. */
int hbk_copy_args(void *args, size_t size, size_t min_size, const void __user *arg)
{
	u32 user_size;
	int ret;

	if (get_user(user_size, (const u32 __user *)arg))
		return -EFAULT;
	if (user_size < min_size)
		return -EINVAL;
	if (user_size > HBK_UNIT)
		return -E2BIG;
	ret = copy_struct_from_user(args, size, arg, user_size);
	*(u32 *)args = user_size;
	return ret;
}

long hbk_control(struct hbk_client *client, unsigned int cmd, void __user *arg)
{
	size_t header = offsetof(struct hbuf_ioc_object, value);
	const struct hbk_ioc_def *def;
	struct hbk_context ctx = { .pool = client->pool, .client = client };
	union hbk_args args;
	int ret;

	if (_IOC_NR(cmd) >= ARRAY_SIZE(hbk_ioc_defs))
		return -ENOTTY;
	def = &hbk_ioc_defs[array_index_nospec(_IOC_NR(cmd), ARRAY_SIZE(hbk_ioc_defs))];
	if (!def->run || def->cmd != cmd)
		return -ENOTTY;

	ret = hbk_copy_args(&args, def->size, def->min_size, arg);
	if (ret)
		return ret;
	if ((def->flags & IOC_NO_FLAGS) && args.object.flags)
		return -EINVAL;
	if ((def->flags & IOC_NAME) && !hbk_name_valid(args.named.name))
		return -EINVAL;
	if ((def->flags & IOC_WRITER) && !client->writable)
		return -EROFS;
	if (def->flags & IOC_QUERY)
		memset((void *)&args + header, 0, def->size - header);

	if (def->flags & IOC_UNLOCKED)
		return def->run(&ctx, &args);
	hbk_context_lock(&ctx, client->pool, client, 0);
	ctx.own_events = def->flags & IOC_OWN_EVENTS;
	ret = def->run(&ctx, &args);
	hbk_context_unlock(&ctx);

	if ((ret >= 0 ? def->flags & IOC_QUERY : ret == -EPROTOTYPE) &&
	    copy_to_user(arg, &args, min_t(u32, args.object.size, def->size)))
		return -EFAULT;
	return ret;
}
