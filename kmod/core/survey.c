// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A survey stages records under the pool's lock, and copies them out without it. It
 * also lets go after a bounded amount of work, so a small pool is seen at one
 * instant and a large one piece by piece. It resumes by id, and leaves out the
 * clients and channels that are younger than itself, so that it always ends.
 */
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "alloc.h"
#include "cache.h"
#include "end.h"
#include "survey.h"
#include "table.h"

/* The lock is dropped once this many bytes are staged, or list items and entries looked at. */
#define HBK_SURVEY_BYTES	8192
#define HBK_SURVEY_STEPS	16384

/* The most that is added between two pauses: a channel and all of its queues. */
#define HBK_SURVEY_ITEM \
	(sizeof(struct hbuf_channel_record) + \
	 (HBUF_MAX_QUEUES + 2) * sizeof(struct hbuf_queue_record))

static_assert(sizeof(struct hbuf_pool_record) + sizeof(struct hbuf_path_record) +
	      HBK_SURVEY_PATH < HBK_SURVEY_BYTES);

/**
 * struct hbk_survey - one call's progress
 * @pool: we have a kref on it, but are not one of its users
 * @to: the caller's memory
 * @room: its length
 * @len: of the records so far, other than those staged; it may pass @room
 * @staged: bytes in @stage
 * @steps: work done since the lock was taken
 * @stage: records that wait to be copied
 */
struct hbk_survey {
	struct hbk_pool *pool;
	void __user *to;
	u32 room;
	u32 len;
	u32 staged;
	u32 steps;
	u64 stage[(HBK_SURVEY_BYTES + HBK_SURVEY_ITEM) / sizeof(u64)];
};

/* Returns a record that is zeroed, but for its head. */
static void *hbk_survey_add(struct hbk_survey *survey, u32 type, u32 size)
{
	void *record = (void *)survey->stage + survey->staged;

	memset(record, 0, size);
	*(struct hbuf_record *)record = (struct hbuf_record){ .type = type, .size = size };
	survey->staged += size;
	return record;
}

/* Expects no lock. */
static int hbk_survey_flush(struct hbk_survey *survey)
{
	u32 at = survey->len, size = survey->staged;

	survey->len += size;
	survey->staged = 0;
	if (survey->len > INT_MAX)
		return -EMLINK;
	if (size && survey->len <= survey->room &&
	    copy_to_user(survey->to + at, survey->stage, size))
		return -EFAULT;
	return 0;
}

/* Call before each item. Anything may change meanwhile, and the pool may end. */
static int hbk_survey_pause(struct hbk_survey *survey)
{
	int ret;

	if (survey->staged <= HBK_SURVEY_BYTES && survey->steps <= HBK_SURVEY_STEPS)
		return 0;
	hbk_unlock(survey->pool);
	ret = fatal_signal_pending(current) ? -EINTR : hbk_survey_flush(survey);
	cond_resched();
	hbk_lock(survey->pool);
	survey->steps = 0;
	return ret ?: survey->pool->users ? 0 : -ENOENT;
}

static void hbk_survey_pool(struct hbk_survey *survey)
{
	struct hbuf_pool_record *record = hbk_survey_add(survey, HBUF_RECORD_POOL, sizeof(*record));
	struct hbk_pool *pool = survey->pool;

	record->id = pool->id;
	record->caps = pool->caps;
	record->committed = pool->heap.committed;
	record->allocated = pool->used;
	record->high_water = pool->high_water;
	record->largest_free = (u64)hbk_extents_largest(&pool->heap.extents) * HBK_UNIT;
	record->buffers = pool->nr_buffers;
	record->handles = pool->handles.count;
	record->pins = pool->nr_pins;
	record->pinned = pool->pinned;
	record->flags = (pool->nameless ? HBUF_POOLF_NAMELESS : 0) |
			(list_empty(&pool->line) ? 0 : HBUF_POOLF_STARVED);
	record->config = pool->config;
}

static void hbk_survey_path(struct hbk_survey *survey, const char *path)
{
	size_t len = strnlen(path, HBK_SURVEY_PATH - 1);
	struct hbuf_path_record *record;

	record = hbk_survey_add(survey, HBUF_RECORD_PATH, sizeof(*record) + ALIGN(len + 1, 8));
	memcpy(record->path, path, len);
}

static int hbk_survey_ends(struct hbk_survey *survey, struct hbk_client *client)
{
	struct hbuf_end_record *record;
	u32 left = client->nr_ends;
	struct hbk_end *end;
	unsigned long id;
	int ret = 0;

	xa_for_each(&client->ends, id, end) {
		record = hbk_survey_add(survey, HBUF_RECORD_END, sizeof(*record));
		record->id = id;
		record->flags = end->flags;
		record->channel = end->channel ? end->channel->id : 0;
		if (end->reader) {
			record->queue = end->reader->queue->id;
			record->held = end->reader->held;
		}
		ret = hbk_survey_pause(survey);
		if (ret || !--left)
			break;
	}
	return ret;
}

/* Its threads run on meanwhile, and it can write what it likes in its caches. */
static int hbk_survey_caches(struct hbk_survey *survey, struct hbk_client *client,
			     struct hbuf_client_record *tally)
{
	u32 left = HBUF_MAX_CACHES;
	struct hbk_cache *cache;
	unsigned long id;
	int ret = 0;

	xa_for_each(&client->caches, id, cache) {
		survey->steps += hbk_cache_describe(cache, tally);
		ret = hbk_survey_pause(survey);
		if (ret || !--left)
			break;
	}
	tally->cached = min(tally->cached, client->owned);
	tally->cached_buffers = min(tally->cached_buffers, client->nr_buffers);
	return ret;
}

/* The caller has a kref on @client. */
static int hbk_survey_client(struct hbk_survey *survey, struct hbk_client *client)
{
	struct hbuf_client_record *record, tally = {};
	int ret = hbk_survey_caches(survey, client, &tally);

	if (ret || !client->account)
		return ret;

	record = hbk_survey_add(survey, HBUF_RECORD_CLIENT, sizeof(*record));
	record->id = client->id;
	record->quota = client->account->quota;
	record->allocated = client->account->used - tally.cached;
	record->owned = client->owned - tally.cached;
	record->owned_buffers = client->nr_buffers - tally.cached_buffers;
	record->cached = tally.cached;
	record->cached_buffers = tally.cached_buffers;
	record->held = client->held;
	record->refs = client->nr_refs;
	record->flags = (client->writable ? 0 : HBUF_CLIENTF_RDONLY) |
			(client->dead ? HBUF_CLIENTF_DEAD : 0);
	record->holds = client->nr_holds;
	hbk_process_describe(client->process, record);
	return hbk_survey_ends(survey, client);
}

static struct hbk_client *hbk_client_after(struct hbk_survey *survey, u64 id)
{
	struct hbk_client *client;

	list_for_each_entry(client, &survey->pool->clients, link) {
		if (client->id > id)
			return client;
		survey->steps++;
	}
	return NULL;
}

static int hbk_survey_clients(struct hbk_survey *survey)
{
	u64 id = 0, last = survey->pool->last_client;
	int ret;

	do {
		struct hbk_client *client = hbk_client_after(survey, id);

		if (!client || client->id > last)
			return 0;
		id = client->id;
		kref_get(&client->kref);
		ret = hbk_survey_client(survey, client);
		hbk_client_put(client);
		ret = ret ?: hbk_survey_pause(survey);
	} while (!ret);
	return ret;
}

static void hbk_survey_queue(struct hbk_survey *survey, const struct hbk_queue *queue)
{
	static const u8 kinds[] = {
		[HBK_QUEUE_SHARED] = HBUF_KIND_SHARED,
		[HBK_QUEUE_UNNAMED] = HBUF_KIND_UNNAMED,
		[HBK_QUEUE_NAMED] = HBUF_KIND_NAMED,
		[HBK_QUEUE_HISTORY] = HBUF_KIND_HISTORY,
	};
	struct hbuf_queue_record *record;

	record = hbk_survey_add(survey, HBUF_RECORD_QUEUE, sizeof(*record));
	record->id = queue->id;
	record->queued = queue->count;
	record->bytes = queue->bytes;
	record->held = queue->held;
	record->redelivered = queue->redelivered;
	record->abandoned = queue->abandoned;
	record->dropped = queue->dropped;
	record->kind = kinds[queue->kind];
	record->flags = queue->blocks ? HBUF_QUEUEF_BLOCK : 0;
	record->depth = queue->depth;
	record->receivers = queue->receivers;
	memcpy(record->name, queue->name, sizeof(record->name));
}

static void hbk_survey_channel(struct hbk_survey *survey, const struct hbk_channel *channel)
{
	struct hbuf_channel_record *record;
	struct hbk_queue *queue;

	record = hbk_survey_add(survey, HBUF_RECORD_CHANNEL, sizeof(*record));
	record->id = channel->id;
	record->sent = channel->seq;
	record->crashed_senders = channel->crashed_senders;
	record->senders = channel->senders;
	record->receivers = channel->receivers;
	record->config = channel->config;
	memcpy(record->name, channel->name, sizeof(record->name));

	list_for_each_entry(queue, &channel->queues, link) {
		if (WARN_ON_ONCE(survey->staged + sizeof(struct hbuf_queue_record) >
				 sizeof(survey->stage)))
			break;
		hbk_survey_queue(survey, queue);
	}
}

static struct hbk_channel *hbk_channel_after(struct hbk_survey *survey, u64 id)
{
	struct hbk_channel *channel;

	list_for_each_entry(channel, &survey->pool->channels, link) {
		if (channel->id > id)
			return channel;
		survey->steps++;
	}
	return NULL;
}

static int hbk_survey_channels(struct hbk_survey *survey)
{
	u64 id = 0, last = survey->pool->last_channel;
	int ret;

	do {
		struct hbk_channel *channel = hbk_channel_after(survey, id);

		if (!channel || channel->id > last)
			return 0;
		id = channel->id;
		hbk_survey_channel(survey, channel);
		ret = hbk_survey_pause(survey);
	} while (!ret);
	return ret;
}

static int hbk_survey_tables(struct hbk_survey *survey)
{
	u32 left = survey->pool->nr_tables;
	struct hbuf_table_record *record;
	struct hbk_table *table;
	unsigned long id;
	int ret = 0;

	xa_for_each(&survey->pool->tables, id, table) {
		record = hbk_survey_add(survey, HBUF_RECORD_TABLE, sizeof(*record));
		hbk_table_describe(table, record);
		ret = hbk_survey_pause(survey);
		if (ret || !--left)
			break;
	}
	return ret;
}

static int hbk_survey_all(struct hbk_survey *survey, const char *path)
{
	if (!survey->pool->users)
		return -ENOENT;
	hbk_survey_pool(survey);
	if (path)
		hbk_survey_path(survey, path);
	return hbk_survey_clients(survey) ?: hbk_survey_channels(survey) ?:
	       hbk_survey_tables(survey);
}

/**
 * hbk_survey() - describe a pool to userspace
 * @pool: the caller has a kref on it, and needs no more
 * @path: for a HBUF_RECORD_PATH, or NULL
 * @args: where to
 *
 * Context: Expects no lock.
 * Return: the length of all the records, or an error: -ENOENT if the pool has ended.
 */
int hbk_survey(struct hbk_pool *pool, const char *path, const struct hbuf_ioc_inspect *args)
{
	struct hbk_survey *survey = kvmalloc(sizeof(*survey), HBK_GFP);
	int ret;

	if (!survey)
		return -ENOMEM;
	memset(survey, 0, offsetof(struct hbk_survey, stage));
	survey->pool = pool;
	survey->to = u64_to_user_ptr(args->records);
	survey->room = args->len;

	ret = rt_mutex_lock_killable(&pool->lock);
	if (!ret) {
		ret = hbk_survey_all(survey, path);
		hbk_unlock(pool);
	}
	ret = ret ?: hbk_survey_flush(survey) ?: survey->len;
	kvfree(survey);
	return ret;
}
