// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "requests.h"

/* What an operation's result is until it has run. */
#define NOT_RUN INT32_MAX

const char names[NAMES][HBUF_MAX_NAME] = { "a", "b", "c" };

unsigned int roll(struct dice *dice, unsigned int sides)
{
	if (!dice->left)
		return 0;
	dice->left--;
	return *dice->bytes++ % sides;
}

bool one_in(struct dice *dice, unsigned int sides)
{
	return roll(dice, sides) == sides - 1;
}

uint64_t wild(struct dice *dice)
{
	uint64_t power = UINT64_C(1) << roll(dice, 64);

	return ONE_OF(dice, 0, power, power - 1, power + 1, -power);
}

void remember(struct recent *recent, uint64_t value)
{
	recent->values[recent->count++ % RECENT] = value;
}

/* The newest is the likeliest. */
uint64_t recall(struct dice *dice, struct recent *recent)
{
	unsigned int age = ONE_OF(dice, 0, 0, 0, 0, 0, 1, 1, 1, 2, 2, 3, 3, 4, 5, 6, 7);
	unsigned int count = recent->count;

	return count ? recent->values[(count - 1 - age % count) % RECENT] : 0;
}

uint32_t recall_end(struct dice *dice, struct client_lore *own)
{
	struct recent *ends[] = { &own->receivers, &own->senders, &own->callers };

	return recall(dice, ends[roll(dice, 3)]);
}

static uint64_t some_of(struct dice *dice, unsigned int flags)
{
	unsigned int bits = roll(dice, 256);

	return (bits | bits << 8) & flags;
}

static uint64_t some_size(struct dice *dice)
{
	uint64_t size = (1 + roll(dice, 16)) << ONE_OF(dice, 6, 0, 6, 8, 10, 12, 12, 17);

	return size - one_in(dice, 4);
}

/* Sizes are either small or over the limits: zeroing memory finds no bugs. */
void make_config(struct dice *dice, struct hbuf_pool_config *config)
{
	*config = (struct hbuf_pool_config){};
	config->size = ONE_OF(dice, KiB(256), KiB(4), KiB(44), MiB(2));
	config->max_size = ONE_OF(dice, 0, 0, MiB(5), MiB(8));
	config->quota = ONE_OF(dice, 0, 0, 0, KiB(8), KiB(100));
	config->reader_quota = ONE_OF(dice, 0, 0, KiB(4), KiB(64));
	config->align = ONE_OF(dice, 0, 0, 0, 512, KiB(4), KiB(16), MiB(2));
	config->align_from = ONE_OF(dice, 0, KiB(4), KiB(40));
	config->arena_of[1] = roll(dice, 3);
	config->block_size[0] = ONE_OF(dice, 0, KiB(4), KiB(12), KiB(64));
	if (one_in(dice, 16)) {
		config->segment_size = wild(dice);
		config->align = wild(dice);
		config->block_size[1] = wild(dice);
	}
}

static void make_send(struct dice *dice, struct client_lore *own, struct hbuf_op *op)
{
	bool forward = one_in(dice, 2);
	/* The same roll picks a handle and its offset. */
	struct dice same = *dice;

	op->handle = forward ? recall(&same, &own->handles) : 0;
	op->offset = recall(dice, forward ? &own->handle_offsets : &own->offsets);
	op->id = recall(dice, &own->senders);
	op->len = ONE_OF(dice, 0, 1, 64, 65);
	op->flags = ONE_OF(dice, 0, HBUF_OPF_LANE, HBUF_OPF_KEEP, HBUF_OPF_LEND);
}

static void make_entry_op(struct dice *dice, struct lore *lore, struct hbuf_op *op)
{
	uint32_t index = ONE_OF(dice, 0, 1, 2, 3, 255, 256, 299, 20000);

	op->id = recall(dice, &lore->tables);
	switch (op->code) {
	case HBUF_OP_TABLE_INSERT:
		op->flags = some_of(dice, HBUF_OPF_CYCLIC | HBUF_OPF_PERSIST);
		op->value = recall(dice, &lore->handles);
		break;
	case HBUF_OP_TABLE_SET:
		op->flags = some_of(dice, HBUF_OPF_EXCL | HBUF_OPF_PERSIST);
		op->value = recall(dice, &lore->handles);
		op->index = index;
		break;
	case HBUF_OP_TABLE_LOOKUP:
	case HBUF_OP_TABLE_REMOVE:
		op->flags = ONE_OF(dice, 0, HBUF_OPF_AT, HBUF_OPF_NEXT);
		op->index = op->flags ? index : 0;
		op->handle = op->flags ? 0 : recall(dice, &lore->entries);
		op->flags |= some_of(dice, HBUF_OPF_REF);
	}
}

static void make_attr_op(struct dice *dice, struct lore *lore, struct hbuf_op *op)
{
	op->id = one_in(dice, 2) ? recall(dice, &lore->tables) : 0;
	op->handle = recall(dice, op->id ? &lore->entries : &lore->handles);
	op->index = recall(dice, &lore->keyvals);
	if (op->code != HBUF_OP_ATTR_DELETE && one_in(dice, 4))
		op->flags = op->code == HBUF_OP_ATTR_SET ? HBUF_OPF_COPY : HBUF_OPF_NEXT;
}

static void make_lane_op(struct dice *dice, struct client_lore *own, struct hbuf_op *op)
{
	bool binds = op->code == HBUF_OP_LANE_BIND;

	op->id = recall(dice, binds || one_in(dice, 2) ? &own->senders : &own->receivers);
	op->offset = binds ? recall(dice, &own->offsets) : 0;
	if (op->code == HBUF_OP_LANE_REPORT) {
		op->flags = some_of(dice, HBUF_OPF_NOTIFY);
		op->index = roll(dice, 4);
		op->handle = recall(dice, &own->handles);
	}
}

static void make_call_op(struct dice *dice, struct client_lore *own, struct hbuf_op *op)
{
	bool replies = op->code == HBUF_OP_REPLY;

	if (replies || op->code == HBUF_OP_CALL)
		make_send(dice, own, op);
	op->flags &= ~HBUF_OPF_LANE;
	op->id = recall(dice, replies ? &own->receivers : &own->callers);
	if (op->code != HBUF_OP_CALL && !one_in(dice, 4))
		op->index = recall(dice, replies ? &own->requests : &own->calls);
}

static void spoil_op(struct dice *dice, struct hbuf_op *op)
{
	__u64 *words[] = { &op->handle, &op->offset, &op->len, &op->value };
	unsigned int field = roll(dice, 7);

	if (field < 4)
		*words[field] += wild(dice);
	else if (field < 6)
		*(field == 4 ? &op->id : &op->index) += wild(dice);
	else
		op->flags ^= 1 << roll(dice, 16);
}

void make_op(struct dice *dice, struct lore *lore, int client, int code, struct hbuf_op *op)
{
	/* Now and then, try for what another client has. */
	struct client_lore *own = &lore->clients[one_in(dice, 16) ? roll(dice, CLIENTS) : client];

	*op = (struct hbuf_op){ .code = code, .result = NOT_RUN };
	switch (code) {
	case HBUF_OP_ALLOC:
		op->len = some_size(dice);
		if (one_in(dice, 4)) {
			op->flags = some_of(dice, HBUF_OPF_NOTIFY);
			op->id = recall(dice, &own->caches);
			op->index = roll(dice, 3);
			op->value = ONE_OF(dice, 0, 256, KiB(4), KiB(32), MiB(2));
		}
		break;
	case HBUF_OP_FREE:
	case HBUF_OP_EXTEND:
	case HBUF_OP_PUBLISH:
		op->offset = recall(dice, &own->offsets);
		if (code != HBUF_OP_FREE)
			op->len = code == HBUF_OP_EXTEND ? some_size(dice) : roll(dice, 66);
		break;
	case HBUF_OP_REFILL:
	case HBUF_OP_DRAIN:
		op->id = recall(dice, &own->caches);
		op->index = ONE_OF(dice, 0, 1, HBUF_CACHE_STACKS - 1);
		op->value = ONE_OF(dice, 0, 1, 4, HBUF_STACK_ENTRIES);
		if (code == HBUF_OP_REFILL)
			op->len = some_size(dice);
		else if (one_in(dice, 4))
			op->flags = HBUF_OPF_ALL;
		break;
	case HBUF_OP_GET:
	case HBUF_OP_SETTLE:
		op->handle = recall(dice, &lore->handles);
		break;
	case HBUF_OP_PUT:
	case HBUF_OP_TAKE:
		op->handle = recall(dice, &own->handles);
		break;
	case HBUF_OP_SEND:
		make_send(dice, own, op);
		break;
	case HBUF_OP_RECV:
		op->flags = one_in(dice, 2) ? HBUF_OPF_LANE : 0;
		op->id = recall(dice, &own->receivers);
		op->len = 1 + roll(dice, MAX_RECORDS);
		break;
	case HBUF_OP_NOTICES:
		op->flags = one_in(dice, 4) ? HBUF_OPF_OWN : 0;
		op->len = 1 + roll(dice, MAX_RECORDS);
		break;
	case HBUF_OP_FLUSH:
	case HBUF_OP_RECEIVERS:
		op->id = recall(dice, &own->senders);
		op->len = code == HBUF_OP_FLUSH ? 0 : roll(dice, 3);
		break;
	case HBUF_OP_TABLE_INSERT ... HBUF_OP_TABLE_STAT:
		make_entry_op(dice, lore, op);
		break;
	case HBUF_OP_ATTR_SET ... HBUF_OP_ATTR_DELETE:
		make_attr_op(dice, lore, op);
		break;
	case HBUF_OP_LANE_JOIN ... HBUF_OP_LANE_LEAVE:
		make_lane_op(dice, own, op);
		break;
	case HBUF_OP_ATTACH:
		op->flags = one_in(dice, 4) ? HBUF_OPF_LEND : 0;
		op->offset = recall(dice, &own->offsets);
		op->handle = recall(dice, &lore->handles);
		break;
	case HBUF_OP_DESCRIBE:
		op->index = roll(dice, 3);
		op->handle = one_in(dice, 4) ? 0 : recall(dice, &lore->handles);
		op->offset = op->handle ? 0 : recall(dice, &own->offsets);
		break;
	case HBUF_OP_CALL ... HBUF_OP_REPLY:
		make_call_op(dice, own, op);
	}
	if (one_in(dice, 16))
		spoil_op(dice, op);
}

static void make_batch(struct dice *dice, struct lore *lore, int client, uint64_t deadline,
		       struct request *request)
{
	struct hbuf_ioc_batch *args = &request->args.batch;

	request->cmd = HBUF_IOC_BATCH;
	args->batch.ops = (uintptr_t)request->ops;
	args->batch.count = one_in(dice, 8) ? roll(dice, MAX_OPS + 1) : 1;
	args->deadline = ONE_OF(dice, 0, 0, 0, 0, 0, 0, 1, deadline);

	for (struct hbuf_op *op = request->ops; op < request->ops + args->batch.count; op++) {
		/* The codes run to two past the last. The data path gets more than its share. */
		int code = roll(dice, 51);

		if (code > HBUF_OP_REPLY + 2)
			code = ONE_OF(dice, HBUF_OP_ALLOC, HBUF_OP_SEND, HBUF_OP_RECV);
		make_op(dice, lore, client, code, op);

		/* The kernel is right to write wherever these point. */
		if (code == HBUF_OP_RECV || code == HBUF_OP_NOTICES) {
			op->value = one_in(dice, 32) ? 0 : (uintptr_t)request->records;
			if (op->len > MAX_RECORDS && op->len <= HBUF_MAX_BATCH)
				op->len = MAX_RECORDS;
		}
	}
	if (one_in(dice, 16)) {
		args->batch.flags = roll(dice, 3);
		args->done = roll(dice, 3);
	}
}

static void make_name(struct dice *dice, char name[HBUF_MAX_NAME])
{
	memcpy(name, names[ONE_OF(dice, 0, 0, 0, 1, 2)], HBUF_MAX_NAME);
	if (one_in(dice, 64)) {
		int from = roll(dice, HBUF_MAX_NAME);

		memset(name + from, 'x', HBUF_MAX_NAME - from);
	}
}

static void make_end(struct dice *dice, struct hbuf_ioc_end_open *args)
{
	struct hbuf_chan_config *config = &args->config;
	struct hbuf_queue_config *wish = &args->queue_config;

	args->flags = ONE_OF(dice, HBUF_END_SEND, HBUF_END_RECV, HBUF_END_RECV | HBUF_END_SUBSCRIBE,
			     HBUF_END_CALL);
	args->flags |= some_of(dice, args->flags & HBUF_END_RECV ?
					     HBUF_END_STAY | HBUF_END_CRASHES :
					     HBUF_END_STAY);
	make_name(dice, args->name);
	if (one_in(dice, 4))
		make_name(dice, args->type);
	if (args->flags & HBUF_END_SUBSCRIBE) {
		if (one_in(dice, 2))
			make_name(dice, args->queue);
		args->flags |= HBUF_END_QUEUE_CONFIG;
		wish->flags = some_of(dice, HBUF_QUEUEF_BLOCK);
		wish->depth = roll(dice, 4);
		wish->retries = args->queue[0] ? roll(dice, 2) : 0;
		wish->replay = roll(dice, 4);
	} else if (one_in(dice, 2)) {
		args->flags |= HBUF_END_CONFIG;
		config->flags = some_of(dice, 2 * HBUF_CHANF_FAST - 1);
		config->depth = ONE_OF(dice, 0, 1, 2, 10);
		config->senders = roll(dice, 3);
		config->retries = config->flags & HBUF_CHANF_REDELIVER ? roll(dice, 2) : 0;
		config->max_queues = ONE_OF(dice, 0, 0, 1, 4);
		config->max_held = ONE_OF(dice, 0, 0, 1, 3);
		config->history = ONE_OF(dice, 0, 0, 1, 3);
	}
}

/* Returns the size of the call's struct. */
static size_t make_setup(struct dice *dice, struct lore *lore, int client, struct request *request)
{
	struct hbuf_ioc_object *object = &request->args.object;
	struct hbuf_ioc_named *named = &request->args.named;
	struct client_lore *own = &lore->clients[client];
	/* Numbers run to two past the last. Opening gets more than its share. */
	unsigned int nr = 1 + roll(dice, 40);

	request->cmd = _IO(HBUF_IOC_TYPE, nr);
	if (nr > _IOC_NR(HBUF_IOC_LANES) + 2)
		request->cmd = ONE_OF(dice, HBUF_IOC_END_OPEN, HBUF_IOC_END_OPEN, HBUF_IOC_END_OPEN,
				      HBUF_IOC_TABLE_OPEN, HBUF_IOC_KEYVAL_CREATE);

	switch (request->cmd) {
	case HBUF_IOC_INFO:
		return sizeof(struct hbuf_ioc_info);
	case HBUF_IOC_STAT:
		object->flags = some_of(dice, HBUF_STAT_RECLAIM);
		return sizeof(struct hbuf_ioc_stat);
	case HBUF_IOC_GROW:
	case HBUF_IOC_QUOTA:
		object->value = ONE_OF(dice, 0, 0, KiB(64), MiB(3), MiB(8));
		break;
	case HBUF_IOC_CACHE_OPEN:
	case HBUF_IOC_LANES:
		object->value = roll(dice, 3);
		break;
	case HBUF_IOC_CACHE_CLOSE:
		object->value = recall(dice, &own->caches);
		break;
	case HBUF_IOC_END_OPEN:
		make_end(dice, &request->args.end_open);
		return sizeof(struct hbuf_ioc_end_open);
	case HBUF_IOC_END_CLOSE:
		object->flags = some_of(dice, HBUF_CLOSEF_ABORT);
		object->value = recall_end(dice, own);
		break;
	case HBUF_IOC_INTERRUPT:
		object->flags = one_in(dice, 4) ? 0 : HBUF_INTERRUPTF_CLEAR;
		object->value = one_in(dice, 2) ? 0 : recall_end(dice, own);
		break;
	case HBUF_IOC_END_STAT:
		request->args.end_stat.id = recall_end(dice, own);
		return sizeof(struct hbuf_ioc_end_stat);
	case HBUF_IOC_TABLE_OPEN:
		named->flags = HBUF_TABLEF_CREATE ^ some_of(dice, one_in(dice, 4) ? 15 : 1);
		named->value = ONE_OF(dice, 300, 0, 1, 3, 70000);
		make_name(dice, named->name);
		return sizeof(*named);
	case HBUF_IOC_KEYVAL_CREATE:
		named->flags = some_of(dice, HBUF_KEYVALF_NOTICES);
		named->value = roll(dice, HBUF_ATTR_ASK_ELSEWHERE);
		/* fall through */
	case HBUF_IOC_TABLE_UNLINK:
	case HBUF_IOC_KEYVAL_FIND:
		make_name(dice, named->name);
		return sizeof(*named);
	case HBUF_IOC_KEYVAL_FREE:
		object->value = recall(dice, &lore->keyvals);
		break;
	case HBUF_IOC_CHAN_UNLINK:
		make_name(dice, request->args.chan_unlink.name);
		if (one_in(dice, 2))
			make_name(dice, request->args.chan_unlink.queue);
		return sizeof(struct hbuf_ioc_chan_unlink);
	case HBUF_IOC_INSPECT:
		request->args.inspect.flags = ONE_OF(dice, 0, 0, 0, HBUF_INSPECTF_NEXT);
		request->args.inspect.len = ONE_OF(dice, 0, 8, sizeof(request->records));
		request->args.inspect.records = (uintptr_t)request->records;
		return sizeof(struct hbuf_ioc_inspect);
	}
	return sizeof(*object);
}

/* Leaves letters alone, so that no channel or table gets a name outside names[]. */
static void spoil_setup(struct dice *dice, struct request *request)
{
	uint32_t *words = (uint32_t *)&request->args, size = *words;
	unsigned int at = roll(dice, size / sizeof(*words) + 2);
	const char *text = (const char *)&words[at];

	if (at == 0)
		*words = ONE_OF(dice, 0, size - 1, size + 8, sizeof(request->args), KiB(4) + 1);
	else if (*text < 'a' || *text > 'x')
		words[at] = wild(dice);
}

void make_request(struct dice *dice, struct lore *lore, int client, uint64_t deadline,
		  struct request *request)
{
	memset(&request->args, 0, sizeof(request->args));
	if (!one_in(dice, 4)) {
		make_batch(dice, lore, client, deadline, request);
		return;
	}
	request->args.object.size = make_setup(dice, lore, client, request);
	/* An inspection's words say where to write. */
	if (request->cmd != HBUF_IOC_INSPECT && one_in(dice, 16))
		spoil_setup(dice, request);
}

void scribble(struct dice *dice, struct lore *lore, struct hbuf_stack *stack)
{
	struct client_lore *victim = &lore->clients[roll(dice, CLIENTS)];
	uint32_t grain = recall(dice, &victim->offsets) >> HBUF_GRAIN_SHIFT;
	uint32_t top = stack->top;

	stack->entries[top % HBUF_STACK_ENTRIES] = one_in(dice, 8) ? wild(dice) : grain;
	stack->top = ONE_OF(dice, top + 1, top + 1, top - 1, wild(dice));
}

void check_result(long result)
{
	static const int listed[] = {
		EINVAL,	      E2BIG,	   ENOTTY,     EOPNOTSUPP, EFAULT,    ENOTCONN,
		EISCONN,      EBADF,	   EBADFD,     EROFS,	   ENOENT,    EEXIST,
		ESTALE,	      EALREADY,	   EBUSY,      EMSGSIZE,   EFBIG,     ERANGE,
		EIDRM,	      ENOKEY,	   ENODATA,    EREMOTE,	   ENOSPC,    EDQUOT,
		EMLINK,	      ENOBUFS,	   ENOMEM,     EAGAIN,	   ETIMEDOUT, ENXIO,
		EDOM,	      EMEDIUMTYPE, EPIPE,      ECONNRESET, EINTR,     ECANCELED,
		ETOOMANYREFS, EINPROGRESS, EPROTOTYPE, EOWNERDEAD, ENOMSG,    EDESTADDRREQ,
	};

	for (size_t i = 0; i < sizeof(listed) / sizeof(*listed); i++)
		if (result >= 0 || result == -listed[i])
			return;
	CHECK_EQ(0, result);
}

static void learn_handle(struct lore *lore, int client, uint64_t handle, uint64_t offset)
{
	remember(&lore->handles, handle);
	remember(&lore->clients[client].handles, handle);
	remember(&lore->clients[client].handle_offsets, offset);
}

void learn_messages(struct lore *lore, int client, const struct hbuf_message *messages, int count)
{
	for (int i = 0; i < count; i++) {
		learn_handle(lore, client, messages[i].handle, messages[i].offset);
		remember(&lore->clients[client].requests, messages[i].seq);
	}
}

static void learn_op(struct lore *lore, int client, const struct hbuf_op *op,
		     const struct hbuf_message *messages)
{
	check_result(op->result);
	if (op->result < 0 || op->result == NOT_RUN)
		return;
	switch (op->code) {
	case HBUF_OP_ALLOC:
	case HBUF_OP_TAKE:
		remember(&lore->clients[client].offsets, op->offset);
		break;
	case HBUF_OP_CALL:
		remember(&lore->clients[client].calls, op->result);
		/* fall through */
	case HBUF_OP_PUBLISH:
	case HBUF_OP_GET:
	case HBUF_OP_SEND:
	case HBUF_OP_ANSWER:
	case HBUF_OP_REPLY:
		learn_handle(lore, client, op->handle, op->offset);
		break;
	case HBUF_OP_RECV:
		CHECK(op->result <= op->len);
		/* A packet that was damaged on purpose may have asked for more than we kept. */
		if (op->result <= MAX_RECORDS)
			learn_messages(lore, client, messages, op->result);
		break;
	case HBUF_OP_TABLE_INSERT ... HBUF_OP_TABLE_REMOVE:
		remember(&lore->entries, op->handle);
		if (op->flags & HBUF_OPF_REF)
			learn_handle(lore, client, op->value, op->offset);
	}
}

void learn(struct lore *lore, int client, const struct request *request, long result)
{
	struct client_lore *own = &lore->clients[client];

	check_result(result);
	if (request->cmd == HBUF_IOC_BATCH)
		for (uint32_t i = 0; i < request->args.batch.batch.count; i++)
			learn_op(lore, client, &request->ops[i], request->records);
	if (result < 0)
		return;
	switch (request->cmd) {
	case HBUF_IOC_CACHE_OPEN:
		remember(&own->caches, result);
		break;
	case HBUF_IOC_END_OPEN:
		if (request->args.end_open.flags & HBUF_END_RECV)
			remember(&own->receivers, result);
		else
			remember(request->args.end_open.flags & HBUF_END_SEND ? &own->senders :
										&own->callers,
				 result);
		break;
	case HBUF_IOC_TABLE_OPEN:
		remember(&lore->tables, result);
		break;
	case HBUF_IOC_KEYVAL_CREATE:
		remember(&lore->keyvals, result);
	}
}
