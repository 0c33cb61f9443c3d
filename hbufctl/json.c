// SPDX-License-Identifier: MIT
/* Reports as JSON. Scripts rely on these keys: add to them, but never change one. */
#include <inttypes.h>
#include <jansson.h>

#include "hbufctl.h"

static void put(json_t *object, const char *key, json_t *value)
{
	need(json_object_set_new(object, key, value) ? NULL : object);
}

static void put_number(json_t *object, const char *key, uint64_t number)
{
	/* Only a quota can be too large for jansson, and it is then as good as none. */
	put(object, key, json_integer(number > INT64_MAX ? INT64_MAX : number));
}

/* For the many keys that are named after their field. */
#define PUT_FIELD(object, from, field) put_number(object, #field, (from)->field)

static void put_number_or_null(json_t *object, const char *key, uint64_t number)
{
	if (number)
		put_number(object, key, number);
	else
		put(object, key, json_null());
}

static void put_flag(json_t *object, const char *key, bool set)
{
	put(object, key, json_boolean(set));
}

/* NULL gives null. */
static void put_text(json_t *object, const char *key, const char *bytes)
{
	autofree char *text = bytes ? valid_utf8(bytes) : NULL;

	put(object, key, text ? json_string(text) : json_null());
}

static json_t *put_array(json_t *object, const char *key)
{
	json_t *array = json_array();

	put(object, key, array);
	return array;
}

static json_t *add_object(json_t *array)
{
	json_t *object = json_object();

	return need(json_array_append_new(array, object) ? NULL : object);
}

static void describe_end(json_t *object, const struct hbuf_report *report,
			 const struct hbuf_end_report *end)
{
	const struct hbuf_chan_report *channel = find_channel(report, end->channel);

	put_text(object, "direction", direction_name(end));
	put_text(object, "channel", channel ? channel->name : NULL);
	put_number_or_null(object, "channel_id", end->channel);
	put_number_or_null(object, "queue_id", end->queue);
	PUT_FIELD(object, end, held);
	PUT_FIELD(object, end, calls);
	put_flag(object, "waiting", end->waiting);
}

static void describe_client(json_t *object, const struct hbuf_report *report,
			    const struct hbuf_client_report *client)
{
	json_t *ends;

	PUT_FIELD(object, client, id);
	put_number_or_null(object, "pid", client->pid);
	PUT_FIELD(object, client, uid);
	put_text(object, "user", user_name(client->uid));
	put_text(object, "command", client->comm);
	put_flag(object, "read_only", client->flags & HBUF_CLIENT_RDONLY);
	put_flag(object, "dead", client->flags & HBUF_CLIENT_DEAD);
	put_flag(object, "exited", client->flags & HBUF_CLIENT_EXITED);
	put_number(object, "private_bytes", client->owned);
	put_number(object, "private_buffers", client->owned_buffers);
	put_number(object, "held_bytes", client->held);
	PUT_FIELD(object, client, refs);
	put_number(object, "cached_bytes", client->cached);
	put_number(object, "allocated_bytes", client->allocated);
	put_number_or_null(object, "quota", client->quota);
	PUT_FIELD(object, client, holds);
	put_number_or_null(object, "wanted_bytes", client->wanted);
	ends = put_array(object, "ends");
	for (size_t i = 0; i < client->nr_ends; i++)
		describe_end(add_object(ends), report, &client->ends[i]);
}

static void describe_queue(json_t *object, const struct hbuf_queue_report *queue,
			   const struct hbuf_client_report *owner)
{
	PUT_FIELD(object, queue, id);
	put_text(object, "kind", queue_kind_name(queue->kind));
	put_text(object, "name", queue->name[0] ? queue->name : NULL);
	put_flag(object, "blocks", queue->flags & HBUF_QUEUE_BLOCK);
	PUT_FIELD(object, queue, receivers);
	PUT_FIELD(object, queue, queued);
	PUT_FIELD(object, queue, depth);
	PUT_FIELD(object, queue, bytes);
	PUT_FIELD(object, queue, held);
	PUT_FIELD(object, queue, dropped);
	PUT_FIELD(object, queue, redelivered);
	PUT_FIELD(object, queue, abandoned);
	put(object, "oldest_ms", queue->queued ? json_integer(queue->oldest_ms) : json_null());
	put_number_or_null(object, "owner", owner ? owner->id : 0);
}

static void describe_channel(json_t *object, const struct hbuf_report *report,
			     const struct hbuf_chan_report *channel)
{
	json_t *queues;

	PUT_FIELD(object, channel, id);
	put_text(object, "name", channel->name);
	PUT_FIELD(object, channel, sent);
	PUT_FIELD(object, channel, senders);
	PUT_FIELD(object, channel, receivers);
	PUT_FIELD(object, channel, crashed_senders);
	put_flag(object, "fast", channel->params.flags & HBUF_CHAN_FAST);
	PUT_FIELD(object, channel, callers);
	put(object, "rate", json_real(channel->rate));
	put_text(object, "type", channel->type);
	queues = put_array(object, "queues");
	for (size_t i = 0; i < channel->nr_queues; i++)
		describe_queue(add_object(queues), &channel->queues[i],
			       find_subscriber(report, channel, &channel->queues[i]));
}

static void describe_table(json_t *object, const struct hbuf_table_report *table)
{
	put_text(object, "name", table->name);
	put_flag(object, "of_buffers", table->flags & HBUF_TABLE_BUFFERS);
	PUT_FIELD(object, table, entries);
	PUT_FIELD(object, table, max_entries);
	PUT_FIELD(object, table, bytes);
}

static void describe_pin(json_t *object, const struct hbuf_pin_report *pin)
{
	autofree char *handle = pin->handle ? format("%016" PRIx64, pin->handle) : NULL;

	put_text(object, "handle", handle);
	PUT_FIELD(object, pin, offset);
	PUT_FIELD(object, pin, bytes);
	PUT_FIELD(object, pin, client);
	put_number_or_null(object, "pid", pin->pid);
	PUT_FIELD(object, pin, uid);
	put_text(object, "command", pin->comm);
}

static void add_sentence(void *array, const char *sentence)
{
	autofree char *text = valid_utf8(sentence);

	need(json_array_append_new(array, json_string(text)) ? NULL : array);
}

static void describe_pool(json_t *object, const struct hbuf_report *report)
{
	autofree char *id = format("%016" PRIx64, report->id);
	autofree char *target = link_target(report->path);

	put_text(object, "id", id);
	put_text(object, "path", report->path);
	put_text(object, "target", target);
	put_text(object, "provider", report->params.provider);
	put_flag(object, "key_removed", report->flags & HBUF_REPORT_NAMELESS);
	put_flag(object, "starved", report->flags & HBUF_REPORT_STARVED);
	put_number(object, "size", report->committed);
	PUT_FIELD(object, &report->params, max_size);
	PUT_FIELD(object, &report->params, segment_size);
	PUT_FIELD(object, report, used);
	PUT_FIELD(object, report, cached);
	put_number(object, "free", free_bytes(report));
	PUT_FIELD(object, report, largest_free);
	put(object, "fragmentation", json_real(report->fragmentation));
	PUT_FIELD(object, report, high_water);
	PUT_FIELD(object, report, buffers);
	PUT_FIELD(object, report, handles);
	PUT_FIELD(object, report, pins);
	PUT_FIELD(object, report, pinned);
	PUT_FIELD(object, report, imports);
	PUT_FIELD(object, report, imported);
	PUT_FIELD(object, report, nr_clients);
	PUT_FIELD(object, report, nr_channels);
}

static void describe_contents(json_t *object, const struct hbuf_report *report)
{
	json_t *clients = put_array(object, "clients");
	json_t *channels = put_array(object, "channels");
	json_t *tables = put_array(object, "tables");
	json_t *pins = put_array(object, "pinned_buffers");

	for (size_t i = 0; i < report->nr_clients; i++)
		describe_client(add_object(clients), report, &report->clients[i]);
	for (size_t i = 0; i < report->nr_channels; i++)
		describe_channel(add_object(channels), report, &report->channels[i]);
	for (size_t i = 0; i < report->nr_tables; i++)
		describe_table(add_object(tables), &report->tables[i]);
	for (size_t i = 0; i < report->nr_pin_reports; i++)
		describe_pin(add_object(pins), &report->pin_reports[i]);
	explain_waits(report, add_sentence, put_array(object, "stuck"));
}

void print_json(FILE *out, const struct hbuf_report *reports, bool details, bool one_line)
{
	json_t *document = need(json_object()), *pools = put_array(document, "pools");
	char *text;

	for (const struct hbuf_report *report = reports; report; report = report->next) {
		json_t *pool = add_object(pools);

		describe_pool(pool, report);
		if (details)
			describe_contents(pool, report);
	}
	text = need(json_dumps(document, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(4) |
						 (one_line ? JSON_COMPACT : JSON_INDENT(2))));
	/* DEL is the one control character that JSON need not escape. */
	for (const char *c = text; *c; c++)
		if (*c == '\x7f')
			fputs("\\u007F", out);
		else
			fputc(*c, out);
	fputc('\n', out);
	free(text);
	json_decref(document);
}
