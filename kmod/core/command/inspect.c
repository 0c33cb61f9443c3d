// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * An inspection stages records under the pool's lock, and copies them out without it.
 * It also lets go after a bounded amount of work, so a small pool is seen at one
 * instant and a large one piece by piece. It resumes by id, and leaves out the
 * clients and channels that are younger than itself, so that it always ends.
 */
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "core/buffer/cache.h"
#include "core/command/inspect.h"
#include "core/command/lanes.h"
#include "core/command/lifetime.h"
#include "core/command/pin.h"
#include "core/command/release.h"
#include "core/table/table.h"

/* The lock is dropped once this many bytes are staged, or list items and entries looked at. */
#define HBK_INSPECT_BYTES	8192
#define HBK_INSPECT_STEPS	4096

/* The most that is added between two pauses: a channel and all of its queues. */
#define HBK_INSPECT_ITEM \
	(sizeof(struct hbuf_channel_record) + \
	 (HBUF_MAX_QUEUES + 2) * sizeof(struct hbuf_queue_record))

static_assert(sizeof(struct hbuf_pool_record) + sizeof(struct hbuf_path_record) +
	      HBK_INSPECT_PATH < HBK_INSPECT_BYTES);
static_assert(HBUF_MAX_PIN_RECORDS * sizeof(struct hbuf_pin_record) <= HBK_INSPECT_ITEM);

/* A channel whose progress was last noted so long ago has no rate. */
#define HBK_IDLE_MS		(3 * HBK_PROGRESS_MS)

/**
 * struct hbk_report - one call's progress
 * @pool: we have a kref on it, but are not one of its users
 * @to: the caller's memory
 * @room: its length
 * @len: of the records so far, other than those staged; it may pass @room
 * @staged: bytes in @stage
 * @steps: work done since the lock was taken
 * @stage: records that wait to be copied
 */
struct hbk_report {
	struct hbk_pool *pool;
	void __user *to;
	u32 room;
	u32 len;
	u32 staged;
	u32 steps;
	u64 stage[(HBK_INSPECT_BYTES + HBK_INSPECT_ITEM) / sizeof(u64)];
};

/* Returns a record that is zeroed, but for its head. */
static void *hbk_report_add(struct hbk_report *report, u32 type, u32 size)
{
	void *record = (void *)report->stage + report->staged;

	memset(record, 0, size);
	*(struct hbuf_record *)record = (struct hbuf_record){ .type = type, .size = size };
	report->staged += size;
	return record;
}

/* Expects no lock. */
static int hbk_report_flush(struct hbk_report *report)
{
	u32 at = report->len, size = report->staged;

	report->len += size;
	report->staged = 0;
	if (report->len > INT_MAX)
		return -EMLINK;
	if (size && report->len <= report->room &&
	    copy_to_user(report->to + at, report->stage, size))
		return -EFAULT;
	return 0;
}

/* Call before each item. Anything may change meanwhile, and the pool may end. */
static int hbk_report_pause(struct hbk_report *report)
{
	int ret;

	if (report->staged <= HBK_INSPECT_BYTES && report->steps <= HBK_INSPECT_STEPS)
		return 0;
	hbk_unlock(report->pool);
	ret = fatal_signal_pending(current) ? -EINTR : hbk_report_flush(report);
	cond_resched();
	hbk_lock(report->pool);
	report->steps = 0;
	return ret ?: report->pool->users ? 0 : -ENOENT;
}

static void hbk_describe_pool(struct hbk_pool *pool, struct hbuf_pool_record *record)
{
	record->id = pool->id;
	record->caps = pool->caps;
	record->committed = pool->heap.committed;
	record->allocated = pool->usage.bytes;
	record->high_water = pool->usage.high_water;
	record->largest_free = (u64)hbk_extents_largest(&pool->heap.extents) * HBK_UNIT;
	record->buffers = pool->usage.buffers;
	record->handles = pool->published.table.count;
	record->pins = pool->pins.count;
	record->pinned = pool->pins.bytes;
	record->flags = (pool->channels.key_removed ? HBUF_POOLF_NAMELESS : 0) |
			(list_empty(&pool->space.waiters) ? 0 : HBUF_POOLF_STARVED);
	record->config = pool->config;
	record->imports = pool->imports.count;
	record->imported = pool->imports.bytes;
}

static void hbk_report_path(struct hbk_report *report, const char *path)
{
	size_t len = strnlen(path, HBK_INSPECT_PATH - 1);
	struct hbuf_path_record *record;

	record = hbk_report_add(report, HBUF_RECORD_PATH, sizeof(*record) + ALIGN(len + 1, 8));
	memcpy(record->path, path, len);
}

static int hbk_report_ends(struct hbk_report *report, struct hbk_client *client)
{
	struct hbuf_end_record *record;
	u32 left = client->ends.count;
	struct hbk_end *end;
	unsigned long id;
	int ret = 0;

	hbk_for_each_id(&client->ends, id, end) {
		record = hbk_report_add(report, HBUF_RECORD_END, sizeof(*record));
		record->id = id;
		record->flags = end->flags;
		record->waiting = !list_empty(&end->waits.sleepers);
		record->calls = end->calls.count;
		record->channel = hbk_end_removed(end) ? 0 : end->channel->id;
		if (record->channel && end->consumer) {
			record->queue = end->consumer->queue->id;
			record->held = end->consumer->held;
		}
		ret = hbk_report_pause(report);
		if (ret || !--left)
			break;
	}
	return ret;
}

/* Its threads run on meanwhile, and it can write what it likes in its caches. */
static int hbk_report_caches(struct hbk_report *report, struct hbk_client *client,
			     struct hbk_cached *cached)
{
	u32 left = HBUF_MAX_CACHES;
	struct hbk_cache *cache;
	unsigned long id;
	int ret = 0;

	hbk_for_each_id(&client->caches, id, cache) {
		report->steps += hbk_cache_count(cache, false, cached);
		ret = hbk_report_pause(report);
		if (ret || !--left)
			break;
	}
	return ret;
}

static void hbk_describe_client(const struct hbk_client *client, const struct hbk_cached *cached,
				struct hbuf_client_record *record)
{
	record->id = client->id;
	record->cached = min(cached->bytes, client->private.bytes);
	record->cached_buffers = min(cached->buffers, client->private.count);
	record->owned = client->private.bytes - record->cached;
	record->owned_buffers = client->private.count - record->cached_buffers;
	record->held = client->refs.bytes;
	record->refs = client->refs.count;
	record->flags = (client->writable ? 0 : HBUF_CLIENTF_RDONLY) |
			(client->dead ? HBUF_CLIENTF_DEAD : 0);
	record->holds = client->nr_holds;
	if (client->nr_allocating || !list_empty(&client->events.space_link))
		record->wanted = client->wanted;
	if (client->account) {
		record->quota = client->account->quota;
		record->allocated = client->account->used - record->cached;
	}
}

/* The caller has a kref on @client. */
static int hbk_report_client(struct hbk_report *report, struct hbk_client *client)
{
	struct hbuf_client_record *record;
	struct hbk_cached cached = {};
	int ret = hbk_report_caches(report, client, &cached);

	if (ret || !client->account)
		return ret;
	record = hbk_report_add(report, HBUF_RECORD_CLIENT, sizeof(*record));
	hbk_describe_client(client, &cached, record);
	hbk_process_describe(client->process, record);
	return hbk_report_ends(report, client);
}

static struct hbk_client *hbk_client_after(struct hbk_report *report, u64 id)
{
	struct hbk_client *client;

	list_for_each_entry(client, &report->pool->clients.list, link) {
		if (client->id > id)
			return client;
		report->steps++;
	}
	return NULL;
}

static int hbk_report_clients(struct hbk_report *report)
{
	u64 id = 0, last = report->pool->clients.last_id;
	int ret;

	do {
		struct hbk_client *client = hbk_client_after(report, id);

		if (!client || client->id > last)
			return 0;
		id = client->id;
		kref_get(&client->kref);
		ret = hbk_report_client(report, client);
		hbk_client_put(client);
		ret = ret ?: hbk_report_pause(report);
	} while (!ret);
	return ret;
}

static void hbk_describe_queue(const struct hbk_queue *queue, struct hbuf_queue_record *record)
{
	record->id = queue->id;
	record->queued = queue->count;
	record->bytes = queue->bytes;
	record->held = queue->held;
	record->redelivered = queue->redelivered;
	record->abandoned = queue->abandoned;
	record->dropped = queue->dropped;
	record->kind = queue->kind;
	record->flags = queue->blocks ? HBUF_QUEUEF_BLOCK : 0;
	record->depth = queue->depth;
	record->receivers = queue->receivers;
	memcpy(record->name, queue->name, sizeof(record->name));
	record->oldest_ms = queue->count ? hbk_clock_ms() - hbk_queue_first(queue)->queued_ms : 0;
}

static void hbk_describe_channel(const struct hbk_channel *channel,
				 struct hbuf_channel_record *record)
{
	const struct hbk_progress *progress = channel->progress;
	u32 now_ms = hbk_clock_ms();

	record->id = channel->id;
	record->sent = channel->seq;
	record->crashed_senders = channel->crashed_senders;
	record->senders = channel->senders;
	record->receivers = channel->receivers;
	record->config = channel->config;
	memcpy(record->name, channel->name, sizeof(record->name));
	memcpy(record->type, channel->type, sizeof(record->type));
	record->recent = now_ms - progress[1].ms < HBK_IDLE_MS ? channel->seq - progress[0].seq : 0;
	record->recent_ms = record->recent ? now_ms - progress[0].ms : 0;
	record->callers = channel->callers;
}

static void hbk_report_channel(struct hbk_report *report, const struct hbk_channel *channel)
{
	size_t size = sizeof(struct hbuf_queue_record);
	struct hbk_queue *queue;

	hbk_describe_channel(channel, hbk_report_add(report, HBUF_RECORD_CHANNEL,
						     sizeof(struct hbuf_channel_record)));
	list_for_each_entry(queue, &channel->queues, link) {
		if (WARN_ON_ONCE(report->staged + size > sizeof(report->stage)))
			break;
		hbk_describe_queue(queue, hbk_report_add(report, HBUF_RECORD_QUEUE, size));
	}
}

static struct hbk_channel *hbk_channel_after(struct hbk_report *report, u64 id)
{
	struct hbk_channel *channel;

	list_for_each_entry(channel, &report->pool->channels.list, link) {
		if (channel->id > id)
			return channel;
		report->steps++;
	}
	return NULL;
}

static int hbk_report_channels(struct hbk_report *report)
{
	u64 id = 0, last = report->pool->channels.last_id;
	int ret;

	do {
		struct hbk_channel *channel = hbk_channel_after(report, id);

		if (!channel || channel->id > last)
			return 0;
		id = channel->id;
		hbk_report_channel(report, channel);
		ret = hbk_report_pause(report);
	} while (!ret);
	return ret;
}

static int hbk_report_tables(struct hbk_report *report)
{
	u32 left = report->pool->tables.count;
	struct hbuf_table_record *record;
	struct hbk_table *table;
	unsigned long id;
	int ret = 0;

	hbk_for_each_id(&report->pool->tables, id, table) {
		record = hbk_report_add(report, HBUF_RECORD_TABLE, sizeof(*record));
		hbk_table_describe(table, record);
		ret = hbk_report_pause(report);
		if (ret || !--left)
			break;
	}
	return ret;
}

static void hbk_describe_pin(const struct hbk_pin_origin *origin, struct hbuf_pin_record *record)
{
	const struct hbk_buf *buf = origin->buf;
	struct hbuf_client_record client = {};

	hbk_process_describe(origin->client->process, &client);
	record->client = origin->client->id;
	record->handle = buf->state == HBK_BUF_PUBLISHED ? buf->handle : 0;
	record->offset = hbk_buf_offset(buf);
	record->bytes = hbk_buf_size(buf);
	record->pid = client.pid;
	record->uid = client.uid;
	memcpy(record->comm, client.comm, sizeof(record->comm));
}

/* Pins have no ids to resume by, so they are one item. */
static void hbk_report_pins(struct hbk_report *report)
{
	u32 left = HBUF_MAX_PIN_RECORDS;
	struct hbk_pin_origin *origin;

	list_for_each_entry(origin, &report->pool->pins.origins, link) {
		hbk_describe_pin(origin, hbk_report_add(report, HBUF_RECORD_PIN,
							sizeof(struct hbuf_pin_record)));
		if (!--left)
			break;
	}
}

static int hbk_report_all(struct hbk_report *report, const char *path)
{
	struct hbk_context ctx;
	int ret;

	hbk_context_init(&ctx, report->pool, NULL, 0);
	hbk_settle_all(&ctx, NULL);
	if (!report->pool->users)
		return -ENOENT;
	hbk_describe_pool(report->pool, hbk_report_add(report, HBUF_RECORD_POOL,
						       sizeof(struct hbuf_pool_record)));
	if (path)
		hbk_report_path(report, path);
	ret = hbk_report_clients(report) ?: hbk_report_channels(report) ?:
	      hbk_report_tables(report);
	if (!ret)
		hbk_report_pins(report);
	return ret;
}

/**
 * hbk_inspect() - describe a pool to userspace
 * @pool: the caller has a kref on it, and needs no more
 * @path: for a HBUF_RECORD_PATH, or NULL
 * @args: where to
 *
 * Context: Expects no lock.
 * Return: the length of all the records, or an error: -ENOENT if the pool has ended.
 */
int hbk_inspect(struct hbk_pool *pool, const char *path, const struct hbuf_ioc_inspect *args)
{
	struct hbk_report *report = kvmalloc(sizeof(*report), HBK_GFP);
	int ret;

	if (!report)
		return -ENOMEM;
	memset(report, 0, offsetof(struct hbk_report, stage));
	report->pool = pool;
	report->to = u64_to_user_ptr(args->records);
	report->room = args->len;

	ret = rt_mutex_lock_killable(&pool->lock);
	if (!ret) {
		ret = hbk_report_all(report, path);
		hbk_unlock(pool);
	}
	ret = ret ?: hbk_report_flush(report) ?: report->len;
	kvfree(report);
	return ret;
}

/* @pool_record may be NULL. If not, the pool must have a user. */
void hbk_inspect_client(struct hbk_client *client, struct hbuf_client_record *record,
			struct hbuf_pool_record *pool_record)
{
	static const struct hbk_cached none;
	struct hbk_context ctx;

	hbk_context_lock(&ctx, client->pool, client, 0);
	hbk_settle_all(&ctx, NULL);
	hbk_describe_client(client, &none, record);
	if (pool_record)
		hbk_describe_pool(client->pool, pool_record);
	hbk_context_unlock(&ctx);
}

/* Returns one of HBK_END_ANY, or as hbk_end_find(). Only a receiver has a @queue. */
int hbk_inspect_end(struct hbk_client *client, const struct hbk_end_desc *desc,
		    struct hbuf_channel_record *channel, struct hbuf_queue_record *queue)
{
	struct hbk_context ctx;
	struct hbk_end *end;
	int ret;

	hbk_context_lock(&ctx, client->pool, client, 0);
	hbk_settle_end(&ctx, desc->id);
	end = hbk_end_find(client, desc->id, HBK_END_ANY);
	ret = PTR_ERR_OR_ZERO(end) ?: end->flags & HBK_END_ANY;
	if (ret > 0)
		hbk_describe_channel(end->channel, channel);
	if (ret == HBUF_END_RECV)
		hbk_describe_queue(end->consumer->queue, queue);
	hbk_context_unlock(&ctx);
	return ret;
}
