// SPDX-License-Identifier: MIT
/*
 * Running one request. The core takes our own memory for the user's, and so no address
 * that came from a client may reach it.
 */
#include <linux/sched/signal.h>

#include "call.h"
#include "core/command/inspect.h"
#include "limit.h"
#include "memory.h"
#include "task.h"

/* An operation or an ioctl that came after these may have an address in it: see to that first. */
#define LAST_KNOWN_OP HBUF_OP_REPLY
#define LAST_KNOWN_IOCTL HBUF_IOC_LANES

static int alloc_output(struct hbd_call *call, size_t size)
{
	int ret = hbd_charge_call(size);

	if (ret)
		return ret;
	call->output_room = size;
	call->output = kzalloc(size, HBK_GFP);
	return call->output ? 0 : -ENOMEM;
}

void hbd_call_finish(struct hbd_call *call)
{
	if (call->key_fd >= 0)
		close(call->key_fd);
	if (call->reply_fd >= 0)
		close(call->reply_fd);
	kfree(call->output);
	if (call->output_room)
		hbd_uncharge_call(call->output_room);
}

static u64 to_deadline(u64 time_left)
{
	u64 deadline;

	if (!time_left)
		return 0;
	return __builtin_add_overflow(hbk_now(), time_left, &deadline) ? HBUF_DEADLINE_NEVER :
									 deadline;
}

static int check_ops(const struct hbuf_op *ops, u32 count)
{
	for (u32 i = 0; i < count; i++) {
		if (ops[i].code > LAST_KNOWN_OP)
			return -EOPNOTSUPP;
		if (hbp_item_size(&ops[i]) && i != count - 1)
			return -EPROTO;
	}
	return 0;
}

static void refresh_used(struct hbd_pollables *pollables, const struct hbuf_op *ops, u32 count)
{
	u32 last = U32_MAX;

	for (const struct hbuf_op *op = ops; op < ops + count; op++) {
		if (op->id != last &&
		    (op->code == HBUF_OP_SEND || op->code == HBUF_OP_RECV ||
		     op->code == HBUF_OP_NOTICES || op->code == HBUF_OP_LANE_REPORT ||
		     op->code == HBUF_OP_ANSWER || op->code == HBUF_OP_CANCEL)) {
			hbd_pollable_refresh(pollables, op->id);
			last = op->id;
		}
	}
}

static int run_batch(const struct hbd_object *object, struct hbd_call *call)
{
	struct hbuf_ioc_batch *args = &call->args.batch;
	struct hbuf_op *ops = (void *)(args + 1), *last;
	struct hbuf_ops batch = args->batch;
	size_t item;
	u64 address;
	int ret;

	if (call->args_len < sizeof(*args) || !batch.count || batch.count > HBP_MAX_OPS ||
	    call->args_len != sizeof(*args) + batch.count * sizeof(*ops) || args->done ||
	    args->reserved)
		return -EPROTO;
	last = &ops[batch.count - 1];
	item = hbp_item_size(last);
	address = last->value;
	ret = check_ops(ops, batch.count);
	/* The core refuses any other array. */
	if (!ret && item && address && last->len && last->len <= HBUF_MAX_BATCH)
		ret = alloc_output(call, item * last->len);
	if (ret)
		return ret;

	if (item)
		last->value = (uintptr_t)call->output;
	batch.ops = (uintptr_t)ops;
	ret = hbk_run_ops(object->client, &batch, &args->done, to_deadline(args->deadline));
	if (item)
		last->value = address;
	if (item && args->done == batch.count && last->result > 0)
		call->output_len = item * last->result;
	refresh_used(object->pollables, ops, batch.count);
	return ret ?: (int)args->done;
}

/* We cannot tell what the caller may open, so it gets only the path to try. */
static int list_next(struct hbd_call *call, u64 after)
{
	struct {
		struct hbuf_pool_record pool;
		struct hbuf_record head;
		char path[PATH_MAX];
	} records = { .pool.head = { HBUF_RECORD_POOL, sizeof(records.pool) } };
	size_t len;

	records.pool.id = hbd_key_next(after, records.path);
	if (!records.pool.id)
		return -ENOENT;
	records.head.type = HBUF_RECORD_PATH;
	records.head.size = sizeof(records.head) + round_up(strlen(records.path) + 1, 8);
	len = sizeof(records.pool) + records.head.size;
	memcpy(call->output, &records, min(len, call->output_room));
	return (int)len;
}

static int inspect_key(int key_fd, const struct hbuf_ioc_inspect *args)
{
	struct hbk_pool *pool = hbd_key_peek(key_fd);
	int ret;

	if (IS_ERR(pool))
		return PTR_ERR(pool);
	ret = hbk_inspect(pool, NULL, args);
	hbk_pool_put(pool);
	return ret;
}

static int inspect(const struct hbd_object *object, struct hbd_call *call)
{
	struct hbuf_ioc_inspect args;
	int ret;

	ret = hbk_copy_args(&args, sizeof(args), offsetofend(typeof(args), after), &call->args);
	ret = ret ?: alloc_output(call, args.len ?: 1);
	if (ret)
		return ret;
	args.records = (uintptr_t)call->output;

	if (args.flags == HBUF_INSPECTF_NEXT)
		ret = list_next(call, args.after);
	else if (args.flags == HBUF_INSPECTF_KEY)
		ret = inspect_key(call->key_fd, &args);
	else if (args.flags)
		ret = -EINVAL;
	else
		ret = object->client ? hbk_inspect(object->client->pool, NULL, &args) : -ENOTCONN;
	if (ret > 0 && ret <= args.len)
		call->output_len = ret;
	return ret;
}

static int attach(struct hbd_file *file, struct hbd_call *call)
{
	struct hbuf_ioc_attach args;
	int ret;

	ret = hbk_copy_args(&args, sizeof(args), offsetofend(typeof(args), config), &call->args);
	if (ret)
		return ret;
	args.deadline = to_deadline(args.deadline);
	return hbd_file_attach(file, &args, call->key_fd);
}

static int copy_object(struct hbuf_ioc_object *args, const struct hbd_call *call, u32 flags)
{
	int ret = hbk_copy_args(args, sizeof(*args), offsetofend(typeof(*args), value),
				&call->args);

	return !ret && (args->flags & ~flags) ? -EINVAL : ret;
}

static int return_fd(struct hbd_call *call, int fd)
{
	if (fd < 0)
		return fd;
	call->reply_fd = fd;
	return 0;
}

/* If this fails, the new file is left to end as any other does whose connection is closed. */
static int new_file(const struct hbd_object *parent, struct hbd_call *call, bool rdonly)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return hbd_shortage();
	call->reply_fd = ends[1];
	call->new_file = hbd_file_create(ends[0]);
	if (!call->new_file) {
		close(ends[0]);
		return -ENOMEM;
	}
	return call->request.cmd == HBUF_IOC_HOLD ? hbd_file_hold(call->new_file, parent) :
						    hbd_file_clone(call->new_file, parent, rdonly);
}

static int new_fd(const struct hbd_object *object, struct hbd_call *call)
{
	struct hbuf_ioc_object args;
	u32 cmd = call->request.cmd;
	int ret = copy_object(&args, call, cmd == HBUF_IOC_CLONE ? HBUF_ATTACH_RDONLY : 0);

	if (ret)
		return ret;
	if (cmd == HBUF_IOC_END_FD && (!args.value || args.value > U32_MAX))
		return -EBADF;
	if (cmd != HBUF_IOC_END_FD && args.value)
		return -EINVAL;
	if (cmd == HBUF_IOC_END_FD || cmd == HBUF_IOC_WEAK_FD)
		return return_fd(call, hbd_pollable_open(object->pollables, args.value));
	return new_file(object, call, args.flags);
}

static int open_region(struct hbk_region *region, bool writable, void *wants_write)
{
	bool write = *(bool *)wants_write;

	return write && !writable ? -EROFS : hbd_region_open(region, write);
}

static int map(struct hbk_client *client, struct hbd_call *call)
{
	struct hbuf_ioc_object args;
	int ret = copy_object(&args, call, HBP_MAPF_WRITE);
	bool write;

	if (ret)
		return ret;
	write = args.flags;
	if (!IS_ALIGNED(args.value, BIT(HBUF_MMAP_ID_SHIFT)))
		return -EINVAL;
	if (args.value != HBUF_MMAP_OFFSET(HBUF_MMAP_DATA, 0))
		ret = hbk_map_region(client, args.value >> HBUF_MMAP_KIND_SHIFT,
				     args.value >> HBUF_MMAP_ID_SHIFT & HBK_MAX_ID, open_region,
				     &write);
	else if (write && !client->writable)
		ret = -EROFS;
	else
		ret = hbd_memory_open(client->pool->memory, write);
	return return_fd(call, ret);
}

static int run_on_hold(struct hbk_hold *hold, const struct hbd_call *call)
{
	struct hbuf_ioc_object args;

	if (call->request.cmd != HBUF_IOC_HOLD_SEGMENT)
		return -ENOTTY;
	return copy_object(&args, call, 0) ?: hbk_hold_segment(hold, args.value);
}

static int run_on_client(const struct hbd_object *object, struct hbd_call *call)
{
	u32 cmd = call->request.cmd;

	if (call->request.type == HBP_MAP)
		return map(object->client, call);

	switch (cmd) {
	case HBUF_IOC_BATCH:
		return run_batch(object, call);
	case HBUF_IOC_CLONE:
	case HBUF_IOC_END_FD:
	case HBUF_IOC_HOLD:
	case HBUF_IOC_WEAK_FD:
		return new_fd(object, call);
	case HBUF_IOC_EXPORT:
	case HBUF_IOC_IMPORT:
		return -EOPNOTSUPP;
	}
	if (cmd == HBUF_IOC_CACHE_OPEN && !hbd_can_fence_clients())
		return -EOPNOTSUPP;
	if (_IOC_NR(cmd) > _IOC_NR(LAST_KNOWN_IOCTL))
		return -ENOTTY;
	return (int)hbk_control(object->client, cmd, &call->args);
}

static int run_entered(struct hbd_file *file, const struct hbd_object *object,
		       struct hbd_call *call)
{
	if (object->hold)
		return run_on_hold(object->hold, call);
	if (call->request.cmd == HBUF_IOC_ATTACH)
		return attach(file, call);
	if (call->request.cmd == HBUF_IOC_INSPECT)
		return inspect(object, call);
	return object->client ? run_on_client(object, call) : -ENOTCONN;
}

static bool is_well_formed(const struct hbd_call *call)
{
	u32 type = call->request.type, cmd = call->request.cmd;

	if (type != HBP_IOCTL && (type != HBP_MAP || cmd))
		return false;
	/* Every other struct starts with its size, which the core believes. */
	return cmd == HBUF_IOC_BATCH ||
	       (call->args_len >= sizeof(u32) && call->args.size == call->args_len);
}

int hbd_call_run(struct hbd_file *file, struct hbd_call *call)
{
	struct hbd_object object;
	int ret;

	if (call->request.type == HBP_SYNC) {
		hbd_file_sync(file);
		return 0;
	}
	if (!is_well_formed(call))
		return -EPROTO;
	if (!hbd_file_enter(file, &object))
		return -EBADF;
	current->interrupted = false;
	ret = run_entered(file, &object, call);
	hbd_file_leave(file);
	hbd_refresh_woken();
	return ret == -ERESTARTSYS ? -EINTR : ret;
}
