// SPDX-License-Identifier: MIT
/* Why a pipeline is stuck: who waits for what, and who has it. */
#include <inttypes.h>
#include <string.h>

#include "hbufctl.h"

#define NAMED_AT_MOST 3

/* A message that has waited so long is worth a sentence, even if no sender waits for it. */
#define OLD_MS 2000

struct holder {
	uint64_t bytes;
	char *name;
};

static bool is_stopped(int32_t pid)
{
	autofree char *path = format("/proc/%d/stat", pid);
	FILE *file = pid ? fopen(path, "re") : NULL;
	char line[128] = "";
	const char *name_end;

	if (!file)
		return false;
	name_end = fread(line, 1, sizeof(line) - 1, file) ? strrchr(line, ')') : NULL;
	fclose(file);
	return name_end && (!strncmp(name_end, ") T", 3) || !strncmp(name_end, ") t", 3));
}

static char *culprit_name(const struct hbuf_client_report *client)
{
	autofree char *name = process_name(client);

	return format("%s%s", is_stopped(client->pid) ? "the stopped " : "", name);
}

static char *queue_name(const struct hbuf_chan_report *channel,
			const struct hbuf_queue_report *queue)
{
	static const char *const kinds[] = { [HBUF_QUEUE_SHARED] = "the shared queue",
					     [HBUF_QUEUE_UNNAMED] = "a subscriber's queue",
					     [HBUF_QUEUE_NAMED] = "a queue",
					     [HBUF_QUEUE_HISTORY] = "the history" };

	if (queue->name[0] || queue->kind >= ARRAY_SIZE(kinds))
		return format("queue '%s' of channel '%s'", queue->name, channel->name);
	return format("%s of channel '%s'", kinds[queue->kind], channel->name);
}

/* Keeps the largest few in order, and takes over @name. */
static void rank(struct holder top[NAMED_AT_MOST], uint64_t bytes, char *name)
{
	struct holder next = { bytes, name };

	for (int i = 0; i < NAMED_AT_MOST; i++) {
		struct holder was = top[i];

		if (next.bytes > was.bytes) {
			top[i] = next;
			next = was;
		}
	}
	free(next.name);
}

static void rank_holders(struct holder top[NAMED_AT_MOST], const struct hbuf_report *report)
{
	for (size_t i = 0; i < report->nr_clients; i++) {
		const struct hbuf_client_report *client = &report->clients[i];

		if (client->owned + client->held)
			rank(top, client->owned + client->held, culprit_name(client));
	}
	for (size_t i = 0; i < report->nr_channels; i++) {
		const struct hbuf_chan_report *channel = &report->channels[i];

		for (size_t nr = 0; nr < channel->nr_queues; nr++)
			rank(top, channel->queues[nr].bytes,
			     queue_name(channel, &channel->queues[nr]));
	}
	for (size_t i = 0; i < report->nr_tables; i++)
		rank(top, report->tables[i].bytes, format("table '%s'", report->tables[i].name));
	if (report->nr_pin_reports)
		rank(top, report->pinned,
		     format("pinned memory (first exported by %s[%d])", report->pin_reports->comm,
			    report->pin_reports->pid));
}

/* Such as ", while detect[812] holds 12M and table 'maps' holds 3M". */
static char *memory_holders(const struct hbuf_report *report)
{
	struct holder top[NAMED_AT_MOST] = {};
	char *text = need(strdup(""));

	rank_holders(top, report);
	for (int i = 0; i < NAMED_AT_MOST && top[i].name; i++) {
		bool last = i + 1 == NAMED_AT_MOST || !top[i + 1].name;
		autofree char *before = text, *name = top[i].name, *size = size_text(top[i].bytes);

		text = format("%s%s%s holds %s", before,
			      !i   ? ", while " :
			      last ? " and " :
				     ", ",
			      name, size);
	}
	return text;
}

static char *memory_wait(const struct hbuf_report *report, const struct hbuf_client_report *client,
			 const char *holders)
{
	autofree char *who = process_name(client), *size = size_text(client->wanted);
	autofree char *quota = size_text(client->quota), *spare = size_text(free_bytes(report));
	autofree char *largest = size_text(report->largest_free);

	if (client->quota && client->allocated + client->wanted > client->quota)
		return format("%s waits for %s of memory within its quota of %s%s.", who, size,
			      quota, holders);
	if (free_bytes(report) >= client->wanted && report->largest_free < client->wanted)
		return format(
			"%s waits for %s of memory, and the %s that is free is in pieces of %s at most%s.",
			who, size, spare, largest, holders);
	return format("%s waits for %s of memory%s.", who, size, holders);
}

/* Such as "is read by detect[812] (holding 2)". */
static char *readers(const struct hbuf_report *report, const struct hbuf_chan_report *channel,
		     const struct hbuf_queue_report *queue)
{
	char *text = NULL;
	size_t len, count = 0;
	FILE *out = need(open_memstream(&text, &len));

	for (size_t i = 0; i < report->nr_clients; i++) {
		for (size_t nr = 0; nr < report->clients[i].nr_ends; nr++) {
			const struct hbuf_end_report *end = &report->clients[i].ends[nr];
			autofree char *name = NULL;

			if (end->channel != channel->id || end->queue != queue->id ||
			    count++ >= NAMED_AT_MOST)
				continue;
			name = culprit_name(&report->clients[i]);
			fprintf(out, "%s%s", count > 1 ? " and " : "is read by ", name);
			if (end->held)
				fprintf(out, " (holding %" PRIu64 ")", end->held);
		}
	}
	if (count > NAMED_AT_MOST)
		fprintf(out, " and %zu more", count - NAMED_AT_MOST);
	if (!count)
		fputs("has no receiver", out);
	return need(fclose(out) ? NULL : text);
}

/* The queue that blocks and is nearest to full, if any has messages. */
static const struct hbuf_queue_report *slowest_queue(const struct hbuf_chan_report *channel)
{
	const struct hbuf_queue_report *slowest = NULL;

	for (size_t nr = 0; nr < channel->nr_queues; nr++) {
		const struct hbuf_queue_report *queue = &channel->queues[nr];

		if (queue->flags & HBUF_QUEUE_BLOCK && queue->queued &&
		    (!slowest || queue->queued * slowest->depth > slowest->queued * queue->depth))
			slowest = queue;
	}
	return slowest;
}

/* One that polls does not show as waiting, so a full queue or an old message is enough. */
static char *sender_wait(const struct hbuf_report *report, const struct hbuf_chan_report *channel,
			 const struct hbuf_end_report *end, const char *who)
{
	const struct hbuf_queue_report *queue = slowest_queue(channel);
	autofree char *name = queue ? queue_name(channel, queue) : NULL;
	autofree char *read = queue ? readers(report, channel, queue) : NULL;
	autofree char *age = queue ? time_text(queue->oldest_ms) : NULL;

	if (queue && queue->queued >= queue->depth)
		return format("%s %s room in %s, which is full and %s.", who,
			      end->waiting ? "waits for" : "has no", name, read);
	if (queue && (end->waiting || queue->oldest_ms >= OLD_MS))
		return format("A message from %s has waited %s in %s, which %s.", who, age, name,
			      read);
	if (end->waiting)
		return format("%s waits for receivers on channel '%s', which has %u.", who,
			      channel->name, channel->receivers);
	return NULL;
}

static char *caller_wait(const struct hbuf_report *report, const struct hbuf_chan_report *channel,
			 const char *who)
{
	for (size_t nr = 0; nr < channel->nr_queues; nr++) {
		if (channel->queues[nr].kind == HBUF_QUEUE_SHARED) {
			autofree char *read = readers(report, channel, &channel->queues[nr]);

			return format("%s waits for a reply on channel '%s', which %s.", who,
				      channel->name, read);
		}
	}
	return NULL;
}

/* NULL if it is not stuck. A receiver whose sender is there is merely idle. */
static char *end_wait(const struct hbuf_report *report, const struct hbuf_client_report *client,
		      const struct hbuf_end_report *end)
{
	const struct hbuf_chan_report *channel = find_channel(report, end->channel);
	autofree char *who = process_name(client);

	if (!channel)
		return NULL;
	if (end->flags & HBUF_SEND)
		return sender_wait(report, channel, end, who);
	if (end->flags & HBUF_CALL)
		return end->calls && end->waiting ? caller_wait(report, channel, who) : NULL;
	if (end->waiting && !channel->senders && !channel->callers)
		return format("%s waits for a message on channel '%s', which has no sender.", who,
			      channel->name);
	return NULL;
}

void explain_waits(const struct hbuf_report *report, void (*say)(void *to, const char *sentence),
		   void *to)
{
	autofree char *holders = NULL;

	for (size_t i = 0; i < report->nr_clients; i++) {
		const struct hbuf_client_report *client = &report->clients[i];

		if (client->wanted) {
			autofree char *sentence = NULL;

			holders = holders ?: memory_holders(report);
			sentence = memory_wait(report, client, holders);
			say(to, sentence);
		}
		for (size_t nr = 0; nr < client->nr_ends; nr++) {
			autofree char *sentence = end_wait(report, client, &client->ends[nr]);

			if (sentence)
				say(to, sentence);
		}
	}
}
