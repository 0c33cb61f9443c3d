// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/error.h"
#include "client/explain.h"

#define SIZE(bytes) (size_text(bytes).text)

/* What read-only clients may have of a limit that they share with the others. */
#define READERS_SHARE(limit) ((limit) / 4 * 3)

struct size_text {
	char text[24];
};

static struct size_text size_text(uint64_t bytes)
{
	unsigned int shift = bytes >> 30 ? 30 : bytes >> 20 ? 20 : bytes >> 10 ? 10 : 0;
	struct size_text size;

	if (!shift)
		snprintf(size.text, sizeof(size.text), "%u bytes", (unsigned int)bytes);
	else
		snprintf(size.text, sizeof(size.text), "%.4g %ciB", (double)bytes / (1U << shift),
			 "KMG"[shift / 10 - 1]);
	return size;
}

/* No sentence may be left over from an earlier failure with the same number. */
static int fail_plainly(int err)
{
	hbl_forget_failure();
	return err;
}

static int too_large(const struct hbuf_pool_config *config, uint64_t size)
{
	return hbl_fail(-EFBIG,
			"%s (%" PRIu64
			" bytes) is too large for this pool, where a buffer must fit "
			"one segment of %s: %s.",
			SIZE(size), size, SIZE(config->segment_size),
			size > HBUF_MAX_SEGMENT_SIZE ?
				"split the data, as no segment can exceed 1 GiB" :
				"create the pool with a larger size or segment_size");
}

static int over_quota(const struct hbuf_ioc_stat *stat, uint64_t size, int err)
{
	return hbl_fail(err,
			"%s for %s in this client's quota of %s, of which it has %s: "
			"release some buffers, ask for less, or raise the quota.",
			err == -ETIMEDOUT ? "Timed out while waiting" : "There is no room",
			SIZE(size), SIZE(stat->own_quota), SIZE(stat->own_used));
}

/* The pool is entered. The figures are those of a moment later. */
int hbl_explain_alloc(struct hbuf_pool *pool, uint64_t size, int err)
{
	struct hbuf_ioc_stat stat = { .size = sizeof(stat) };

	if (err == -EFBIG)
		return too_large(&pool->info.config, size);
	if ((err != -ENOSPC && err != -EDQUOT && err != -ETIMEDOUT) ||
	    pool->link.backend->call(&pool->link, HBUF_IOC_STAT, &stat))
		return err;
	if (stat.own_quota &&
	    (err == -EDQUOT || (err == -ETIMEDOUT && stat.own_used + size > stat.own_quota)))
		return over_quota(&stat, size, err);
	return hbl_fail(err,
			"%s for %s: %s of the pool's %s is in use, in %" PRIu64
			" buffers, and the largest gap is %s. Release something, %s, or create the "
			"pool larger.",
			err == -ETIMEDOUT ? "Timed out while waiting" : "There is no room",
			SIZE(size), SIZE(stat.used), SIZE(pool->info.config.max_size),
			(uint64_t)stat.buffers, SIZE(stat.largest),
			err == -ETIMEDOUT ? "wait longer" : "wait for space");
}

static const char *what_was_awaited(const struct hbuf_op *op)
{
	switch (op->code) {
	case HBUF_OP_SEND:
		return "a queue to have room: check that its receivers are running";
	case HBUF_OP_RECV:
		return "a message: check that a sender is running, on this channel of this pool";
	case HBUF_OP_FLUSH:
		return "the messages to be received: check that the receivers are running";
	case HBUF_OP_RECEIVERS:
		return op->len ? "receivers to come: check their pool and their channel's name" :
				 "the receivers to leave";
	case HBUF_OP_ANSWER:
		return "a reply: check that a receiver is running, and answers";
	case HBUF_OP_NOTICES:
		return "an event";
	default:
		return "space in the pool";
	}
}

static int too_many_in_op(const struct hbuf_op *op)
{
	switch (op->code) {
	case HBUF_OP_CALL:
		return hbl_fail(-EMLINK,
				"An end can have %u calls under way: finish or cancel some.",
				HBUF_MAX_CALLS);
	case HBUF_OP_ATTACH:
		return hbl_fail(-EMLINK,
				"A buffer can have %u attachments, counting their own: put small "
				"data together in one buffer.",
				HBUF_MAX_ATTACHMENTS);
	default:
		return hbl_fail(-EMLINK, "A buffer can have 2^31 references: release some.");
	}
}

void hbl_explain_op(const struct hbuf_pool *pool, const struct hbuf_op *op)
{
	bool in_table = op->code == HBUF_OP_TABLE_INSERT || op->code == HBUF_OP_TABLE_SET;

	if (op->result == -ETIMEDOUT)
		hbl_timed_out(what_was_awaited(op));
	else if (op->result == -EMLINK)
		too_many_in_op(op);
	else if (op->result == -ENOSPC && in_table)
		hbl_table_full();
	else if (op->result == -EFBIG && (op->code == HBUF_OP_ALLOC || op->code == HBUF_OP_EXTEND))
		too_large(&pool->info.config, op->len);
	else if (op->result == -EDQUOT && !hbl_writable(pool) && pool->info.config.reader_quota)
		hbl_fail(-EDQUOT,
			 "A read-only client of this pool may keep %s, its reader_quota, and a "
			 "receiver its channel's max_held: release something first.",
			 SIZE(pool->info.config.reader_quota));
	else if (op->result == -EDQUOT && op->code == HBUF_OP_RECV)
		hbl_holds_too_many();
	else
		fail_plainly(op->result);
}

static bool has_too_many_segments(const struct hbuf_pool_config *config)
{
	return config->segment_size &&
	       MAX(config->size, config->max_size) >
		       roundup(config->segment_size, HBUF_MAX_ALIGN) * HBUF_MAX_SEGMENTS;
}

int hbl_explain_config(const struct hbuf_pool_config *config, int err)
{
	uint64_t largest = MAX(config->size, config->max_size);

	if (err == -EFBIG && largest > HBUF_MAX_POOL_SIZE)
		return hbl_fail(err, "A pool can have %s, and %s was asked for.",
				SIZE(HBUF_MAX_POOL_SIZE), SIZE(largest));
	if (err == -EFBIG && config->segment_size > HBUF_MAX_SEGMENT_SIZE)
		return hbl_fail(err, "A segment can have %s, and %s was asked for.",
				SIZE(HBUF_MAX_SEGMENT_SIZE), SIZE(config->segment_size));
	if (err == -EFBIG)
		return hbl_fail(err,
				"That kind of memory cannot give a pool or a segment so large: "
				"lower segment_size, or keep max_size within the memfd.");
	if (err == -EMLINK && has_too_many_segments(config))
		return hbl_fail(err,
				"A pool can have %u segments, and %s takes more than that of %s: "
				"raise segment_size.",
				HBUF_MAX_SEGMENTS, SIZE(largest), SIZE(config->segment_size));
	return fail_plainly(err);
}

static int too_many_clients(void)
{
	return hbl_fail(-EMLINK,
			"A pool can have %u clients, or %u for one that is read-only to join: "
			"close some.",
			HBUF_MAX_CLIENTS, READERS_SHARE(HBUF_MAX_CLIENTS));
}

static int explain_attach(const struct hbuf_ioc_attach *args, int err)
{
	const struct hbuf_pool_config *config = &args->config;

	if (err == -EEXIST && (args->flags & HBUF_ATTACH_EXCL))
		return hbl_fail(err,
				"That key file has a pool already: join it, or use another path.");
	if (err == -EEXIST)
		return hbl_fail(
			err,
			"That key file has a pool with other parameters: give the same, or none.");
	if (err != -EMLINK || has_too_many_segments(config))
		return hbl_explain_config(config, err);
	if (!(args->flags & HBUF_ATTACH_CREATE))
		return too_many_clients();
	return hbl_fail(err,
			"This user has as many pools as /sys/module/hbuf/parameters/max_user_pools "
			"allows; or, if this pool exists, it has %u clients, which is the most.",
			HBUF_MAX_CLIENTS);
}

static int explain_clash(const struct hbuf_ioc_end_open *args)
{
	if (args->queue[0])
		return hbl_fail(
			-EEXIST,
			"Queue '%.63s' exists with other parameters: give the same or none, or unlink it.",
			args->queue);
	if (args->flags & HBUF_END_CONFIG)
		return hbl_fail(
			-EEXIST,
			"Channel '%.63s' exists with other parameters: give the same or none, or unlink it.",
			args->name);
	return hbl_fail(-EEXIST,
			"Channel '%.63s' is a broadcast, with no shared queue: subscribe to it.",
			args->name);
}

static int explain_end(const struct hbuf_ioc_end_open *args, int err)
{
	const struct {
		const char *name;
		uint32_t given, most;
	} settings[] = {
		{ "depth", args->config.depth ?: args->queue_config.depth, HBUF_MAX_DEPTH },
		{ "retries", args->config.retries ?: args->queue_config.retries, HBUF_MAX_RETRIES },
		{ "max_queues", args->config.max_queues, HBUF_MAX_QUEUES },
		{ "history", args->config.history, HBUF_MAX_HISTORY },
		{ "replay", args->queue_config.replay, HBUF_MAX_HISTORY },
	};

	if (err != -EMLINK)
		return err == -EEXIST ? explain_clash(args) : fail_plainly(err);
	for (size_t i = 0; i < sizeof(settings) / sizeof(*settings); i++)
		if (settings[i].given > settings[i].most)
			return hbl_fail(err, "%s can be at most %u, and %u was given.",
					settings[i].name, settings[i].most, settings[i].given);
	return hbl_fail(err,
			"A pool can have %u channels, or %u for a read-only client to add one: "
			"unlink some.",
			HBUF_MAX_CHANNELS, READERS_SHARE(HBUF_MAX_CHANNELS));
}

static int too_many_in_call(unsigned int cmd, const void *args)
{
	const struct hbuf_ioc_named *named = args;

	switch (cmd) {
	case HBUF_IOC_CLONE:
		return too_many_clients();
	case HBUF_IOC_TABLE_OPEN:
		if (named->value > HBUF_MAX_SLOTS)
			return hbl_table_too_large(named->value);
		return hbl_fail(-EMLINK, "A pool can have %u tables: unlink some.",
				HBUF_MAX_TABLES);
	case HBUF_IOC_KEYVAL_CREATE:
		return hbl_fail(-EMLINK, "A pool can have %u keyvals: free some.",
				HBUF_MAX_KEYVALS);
	case HBUF_IOC_HOLD:
		return hbl_fail(-EMLINK, "A client can have %u rings attached: detach some.",
				HBUF_MAX_HOLDS);
	case HBUF_IOC_IMPORT:
		return hbl_fail(-EMLINK, "A pool can have %u imports: release some.",
				HBUF_MAX_IMPORTS);
	case HBUF_IOC_EXPORT:
		return hbl_fail(-EMLINK, "A buffer can be pinned 65535 times: release some.");
	default:
		return fail_plainly(-EMLINK);
	}
}

int hbl_explain_call(const struct hbuf_pool *pool, unsigned int cmd, const void *args, int err)
{
	if (cmd == HBUF_IOC_ATTACH)
		return explain_attach(args, err);
	if (cmd == HBUF_IOC_END_OPEN)
		return explain_end(args, err);
	if (cmd == HBUF_IOC_GROW && err == -EFBIG)
		return hbl_fail(err, "The pool cannot grow to %s, as its max_size is %s.",
				SIZE(((const struct hbuf_ioc_object *)args)->value),
				SIZE(pool->info.config.max_size));
	return err == -EMLINK ? too_many_in_call(cmd, args) : fail_plainly(err);
}
