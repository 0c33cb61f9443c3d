// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "inspect/report.h"

#define FIRST_ROOM (64 << 10)

/* Adds a zeroed element to an array that doubles as it grows. Gives it, or NULL. */
#define APPEND(array, count)                                                     \
	({                                                                       \
		__typeof__(array) grown_ = grow(array, count, sizeof(*(array))); \
		grown_ ? &((array) = grown_)[(count)++] : NULL;                  \
	})

static void *grow(void *array, size_t count, size_t size)
{
	if (powerof2(count))
		array = reallocarray(array, count ? 2 * count : 1, size);
	if (array)
		memset(array + count * size, 0, size);
	return array;
}

static void read_pool(struct hbuf_report *report, const struct hbuf_pool_record *record)
{
	report->id = record->id;
	report->features = record->caps;
	report->committed = record->committed;
	report->used = record->allocated;
	report->high_water = record->high_water;
	report->largest_free = record->largest_free;
	report->buffers = record->buffers;
	report->handles = record->handles;
	report->pins = record->pins;
	report->pinned = record->pinned;
	report->flags = record->flags;
	report->imports = record->imports;
	report->imported = record->imported;
	hbl_params_from_config(&report->params, &record->config);

	uint64_t best = MIN(record->committed - record->allocated, record->config.segment_size);

	report->fragmentation = best ? 1 - (double)record->largest_free / (double)best : 0;
}

static bool read_client(struct hbuf_report *report, const struct hbuf_client_record *record)
{
	struct hbuf_client_report *client = APPEND(report->clients, report->nr_clients);
	/* In a busy pool, the caches may have filled since its own record was made. */
	uint64_t cached = MIN(record->cached, report->used);

	if (!client)
		return false;
	client->id = record->id;
	client->quota = record->quota;
	client->allocated = record->allocated;
	client->owned = record->owned;
	client->owned_buffers = record->owned_buffers;
	client->cached = record->cached;
	client->held = record->held;
	client->refs = record->refs;
	client->flags = record->flags;
	client->holds = record->holds;
	client->pid = record->pid;
	client->uid = record->uid;
	client->wanted = record->wanted;
	memcpy(client->comm, record->comm, sizeof(client->comm));

	report->used -= cached;
	report->cached += cached;
	report->buffers -= MIN(record->cached_buffers, report->buffers);
	return true;
}

static bool read_end(struct hbuf_client_report *client, const struct hbuf_end_record *record)
{
	struct hbuf_end_report *end = APPEND(client->ends, client->nr_ends);

	if (!end)
		return false;
	end->channel = record->channel;
	end->queue = record->queue;
	end->held = record->held;
	end->waiting = record->waiting;
	end->calls = record->calls;
	end->flags = (record->flags & HBUF_END_SEND ? HBUF_SEND : 0) |
		     (record->flags & HBUF_END_RECV ? HBUF_RECV : 0) |
		     (record->flags & HBUF_END_CALL ? HBUF_CALL : 0) |
		     (record->flags & HBUF_END_STAY ? HBUF_STAY : 0) |
		     (record->flags & HBUF_END_CRASHES ? HBUF_CRASHES : 0);
	return true;
}

static bool read_channel(struct hbuf_report *report, const struct hbuf_channel_record *record)
{
	struct hbuf_chan_report *channel = APPEND(report->channels, report->nr_channels);

	if (!channel)
		return false;
	channel->id = record->id;
	channel->sent = record->sent;
	channel->crashed_senders = record->crashed_senders;
	channel->senders = record->senders;
	channel->receivers = record->receivers;
	channel->params = (struct hbuf_chan_params){
		.flags = record->config.flags,
		.depth = record->config.depth,
		.senders = record->config.senders,
		.retries = record->config.retries,
		.max_queues = record->config.max_queues,
		.max_held = record->config.max_held,
		.history = record->config.history,
	};
	memcpy(channel->name, record->name, sizeof(channel->name));
	channel->rate = record->recent_ms ? 1000.0 * (double)record->recent / record->recent_ms : 0;
	channel->callers = record->callers;
	if (record->type[0])
		channel->type = strndup(record->type, sizeof(record->type));
	return channel->type || !record->type[0];
}

static bool read_queue(struct hbuf_chan_report *channel, const struct hbuf_queue_record *record)
{
	struct hbuf_queue_report *queue = APPEND(channel->queues, channel->nr_queues);

	if (!queue)
		return false;
	queue->id = record->id;
	queue->queued = record->queued;
	queue->bytes = record->bytes;
	queue->held = record->held;
	queue->redelivered = record->redelivered;
	queue->abandoned = record->abandoned;
	queue->dropped = record->dropped;
	queue->kind = record->kind;
	queue->flags = record->flags;
	queue->depth = record->depth;
	queue->receivers = record->receivers;
	queue->oldest_ms = record->oldest_ms;
	memcpy(queue->name, record->name, sizeof(queue->name));
	return true;
}

static bool read_table(struct hbuf_report *report, const struct hbuf_table_record *record)
{
	struct hbuf_table_report *table = APPEND(report->tables, report->nr_tables);

	if (!table)
		return false;
	table->bytes = record->bytes;
	table->flags = record->flags;
	table->entries = record->entries;
	table->max_entries = record->max_entries;
	memcpy(table->name, record->name, sizeof(table->name));
	return true;
}

static bool read_pin(struct hbuf_report *report, const struct hbuf_pin_record *record)
{
	struct hbuf_pin_report *pin = APPEND(report->pin_reports, report->nr_pin_reports);

	if (!pin)
		return false;
	pin->client = record->client;
	pin->handle = record->handle;
	pin->offset = record->offset;
	pin->bytes = record->bytes;
	pin->pid = record->pid;
	pin->uid = record->uid;
	memcpy(pin->comm, record->comm, sizeof(pin->comm));
	return true;
}

/* Returns false if there is no memory. */
static bool read_record(struct hbuf_report *report, const struct hbuf_record *head)
{
	union {
		struct hbuf_pool_record pool;
		struct hbuf_client_record client;
		struct hbuf_end_record end;
		struct hbuf_channel_record channel;
		struct hbuf_queue_record queue;
		struct hbuf_table_record table;
		struct hbuf_pin_record pin;
	} record;

	/* An older module's records are shorter. */
	memset(&record, 0, sizeof(record));
	memcpy(&record, head, MIN(head->size, sizeof(record)));
	switch (head->type) {
	case HBUF_RECORD_POOL:
		read_pool(report, &record.pool);
		return true;
	case HBUF_RECORD_PATH:
		free(report->path);
		report->path = strdup(((const struct hbuf_path_record *)head)->path);
		return report->path;
	case HBUF_RECORD_CLIENT:
		return read_client(report, &record.client);
	case HBUF_RECORD_END:
		return !report->nr_clients ||
		       read_end(&report->clients[report->nr_clients - 1], &record.end);
	case HBUF_RECORD_CHANNEL:
		return read_channel(report, &record.channel);
	case HBUF_RECORD_QUEUE:
		return !report->nr_channels ||
		       read_queue(&report->channels[report->nr_channels - 1], &record.queue);
	case HBUF_RECORD_TABLE:
		return read_table(report, &record.table);
	case HBUF_RECORD_PIN:
		return read_pin(report, &record.pin);
	default:
		return true;
	}
}

static int read_records(const void *records, size_t len, struct hbuf_report **out)
{
	struct hbuf_report *report = calloc(1, sizeof(*report));

	if (!report)
		return -ENOMEM;
	for (size_t at = 0; at < len; at += ((const struct hbuf_record *)(records + at))->size) {
		if (!read_record(report, records + at)) {
			hbuf_report_free(report);
			return -ENOMEM;
		}
	}
	*out = report;
	return 0;
}

int hbl_inspect_link(struct hbl_link *link, struct hbuf_ioc_inspect args,
		     struct hbuf_report **report)
{
	args.size = sizeof(args);
	args.len = FIRST_ROOM;
	for (;;) {
		void *records = calloc(1, args.len);
		int len;

		if (!records)
			return -ENOMEM;
		args.records = (uintptr_t)records;
		len = link->backend->call(link, HBUF_IOC_INSPECT, &args);
		if (len < 0 || len <= args.len) {
			int ret = len < 0 ? len : read_records(records, len, report);

			free(records);
			return ret;
		}
		free(records);
		/* The pool may be growing. */
		args.len = (uint32_t)len + len / 4;
	}
}

int hbuf_pool_inspect(struct hbuf_pool *pool, struct hbuf_report **report)
{
	return HBL_ENTERED(pool,
			   hbl_inspect_link(&pool->link, (struct hbuf_ioc_inspect){}, report));
}

void hbuf_report_free(struct hbuf_report *report)
{
	while (report) {
		struct hbuf_report *next = report->next;

		for (size_t i = 0; i < report->nr_clients; i++)
			free(report->clients[i].ends);
		for (size_t i = 0; i < report->nr_channels; i++) {
			free(report->channels[i].queues);
			free(report->channels[i].type);
		}
		free(report->pin_reports);
		free(report->clients);
		free(report->channels);
		free(report->tables);
		free(report->path);
		free(report);
		report = next;
	}
}
