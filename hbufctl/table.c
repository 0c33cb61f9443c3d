// SPDX-License-Identifier: MIT
/* Reports as tables. */
#include <inttypes.h>
#include <libsmartcols/libsmartcols.h>
#include <string.h>

#include "hbufctl.h"

/* A client may have thousands. */
#define ENDS_SHOWN 4

struct row {
	struct libscols_line *line;
	size_t column;
};

/* @headings has spaces between them. One that starts with '<' is for text, and the rest numbers. */
static struct libscols_table *start_table(FILE *out, const char *headings)
{
	struct libscols_table *table = need(scols_new_table());
	autofree char *words = need(strdup(headings));

	scols_table_set_stream(table, out);
	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
	scols_table_set_column_separator(table, "  ");
	/* add_text() has escaped all that needs it. */
	scols_table_enable_noencoding(table, true);
	for (char *rest = words, *word; (word = strsep(&rest, " "));)
		need(scols_table_new_column(table, word + (*word == '<'), 0,
					    *word == '<' ? 0 : SCOLS_FL_RIGHT));
	return table;
}

static void finish_table(struct libscols_table *table)
{
	need(scols_print_table(table) ? NULL : table);
	scols_unref_table(table);
}

static struct row start_row(struct libscols_table *table)
{
	return (struct row){ need(scols_table_new_line(table, NULL)), 0 };
}

static void add_text(struct row *row, const char *bytes)
{
	scols_line_refer_data(row->line, row->column++, printable(*bytes ? bytes : "-"));
}

/* Frees @bytes. */
static void add_made(struct row *row, char *bytes)
{
	add_text(row, bytes);
	free(bytes);
}

static void add_number(struct row *row, uint64_t number)
{
	add_made(row, format("%" PRIu64, number));
}

static void add_pid(struct row *row, int32_t pid)
{
	add_made(row, pid ? format("%d", pid) : format("-"));
}

static void add_size(struct row *row, uint64_t bytes)
{
	add_made(row, size_text(bytes));
}

static char *pool_title(const struct hbuf_report *report)
{
	autofree char *target = link_target(report->path);

	return format("%s%s%s", report->path, target ? " -> " : "", target ?: "");
}

#define USE_HEADINGS "SIZE MAX USED CACHED FREE LARGEST FRAG PEAK"

static void add_use(struct row *row, const struct hbuf_report *report)
{
	add_size(row, report->committed);
	add_size(row, report->params.max_size);
	add_size(row, report->used);
	add_size(row, report->cached);
	add_size(row, free_bytes(report));
	add_size(row, report->largest_free);
	add_made(row, format("%.0f%%", 100 * report->fragmentation));
	add_size(row, report->high_water);
}

void print_summary(FILE *out, const struct hbuf_report *reports)
{
	struct libscols_table *table = start_table(out, USE_HEADINGS " CLIENTS CHANNELS <KEY");

	for (const struct hbuf_report *report = reports; report; report = report->next) {
		struct row row = start_row(table);

		add_use(&row, report);
		add_number(&row, report->nr_clients);
		add_number(&row, report->nr_channels);
		add_made(&row, pool_title(report));
	}
	finish_table(table);
}

static void print_sentence(void *out, const char *sentence)
{
	autofree char *shown = printable(sentence);

	fprintf(out, "%s\n", shown);
}

static void print_pool(FILE *out, const struct hbuf_report *report)
{
	struct libscols_table *table = start_table(out, USE_HEADINGS
						   " BUFFERS PINNED IMPORTED <PROVIDER");
	autofree char *title = pool_title(report);
	autofree char *shown = printable(title);
	struct row row = start_row(table);

	fprintf(out, "Pool %016" PRIx64 " at %s\n", report->id, shown);
	explain_waits(report, print_sentence, out);
	fputc('\n', out);

	add_use(&row, report);
	add_number(&row, report->buffers);
	add_size(&row, report->pinned);
	add_size(&row, report->imported);
	add_text(&row, report->params.provider);
	finish_table(table);
}

static char *client_state(const struct hbuf_client_report *client)
{
	const char *life = client->flags & HBUF_CLIENT_DEAD   ? ",dead" :
			   client->flags & HBUF_CLIENT_EXITED ? ",exited" :
								"";

	return format("%s%s", client->flags & HBUF_CLIENT_RDONLY ? "ro" : "rw", life);
}

static char *client_ends(const struct hbuf_report *report, const struct hbuf_client_report *client)
{
	char *text = NULL;
	size_t len, i;
	FILE *out = need(open_memstream(&text, &len));

	for (i = 0; i < client->nr_ends && i < ENDS_SHOWN; i++) {
		const struct hbuf_end_report *end = &client->ends[i];
		const struct hbuf_chan_report *channel = find_channel(report, end->channel);

		fprintf(out, "%s%s:%s", i ? " " : "", direction_name(end),
			channel ? channel->name : "(removed)");
	}
	if (i < client->nr_ends)
		fprintf(out, " +%zu", client->nr_ends - i);
	return need(fclose(out) ? NULL : text);
}

static int most_memory_first(const void *left, const void *right)
{
	const struct hbuf_client_report *a = left, *b = right;

	if (a->owned + a->held != b->owned + b->held)
		return a->owned + a->held > b->owned + b->held ? -1 : 1;
	return (a->id > b->id) - (a->id < b->id);
}

static void add_client(struct row row, const struct hbuf_report *report,
		       const struct hbuf_client_report *client)
{
	const char *user = user_name(client->uid);

	add_number(&row, client->id);
	add_pid(&row, client->pid);
	add_made(&row, user ? format("%s", user) : format("%u", client->uid));
	add_text(&row, client->comm);
	add_made(&row, client_state(client));
	add_size(&row, client->owned);
	add_size(&row, client->held);
	add_size(&row, client->cached);
	add_size(&row, client->allocated);
	add_made(&row, client->quota ? size_text(client->quota) : format("-"));
	add_made(&row, client_ends(report, client));
}

static void print_clients(FILE *out, const struct hbuf_report *report)
{
	struct libscols_table *table = start_table(
		out,
		"CLIENT PID <USER <COMMAND <STATE PRIVATE REFERENCED CACHED ALLOCATED QUOTA <ENDS");
	size_t count = report->nr_clients;
	struct hbuf_client_report *sorted = need(calloc(count, sizeof(*sorted)));

	memcpy(sorted, report->clients, count * sizeof(*sorted));
	qsort(sorted, count, sizeof(*sorted), most_memory_first);
	for (size_t i = 0; i < count; i++)
		add_client(start_row(table), report, &sorted[i]);
	free(sorted);
	finish_table(table);
}

static void print_channels(FILE *out, const struct hbuf_report *report)
{
	struct libscols_table *table = start_table(out,
						   "ID <CHANNEL SENDERS CALLERS SENT RATE <TYPE");

	for (size_t i = 0; i < report->nr_channels; i++) {
		const struct hbuf_chan_report *channel = &report->channels[i];
		struct row row = start_row(table);

		add_number(&row, channel->id);
		add_text(&row, channel->name);
		add_number(&row, channel->senders);
		add_number(&row, channel->callers);
		add_number(&row, channel->sent);
		add_made(&row,
			 format("%.*f/s", channel->rate > 0 && channel->rate < 100, channel->rate));
		add_text(&row, channel->type ?: "");
	}
	finish_table(table);
}

static void add_queue(struct row row, const struct hbuf_report *report,
		      const struct hbuf_chan_report *channel, const struct hbuf_queue_report *queue)
{
	const struct hbuf_client_report *client = find_subscriber(report, channel, queue);
	autofree char *owner = client ? process_name(client) : NULL;

	add_text(&row, channel->name);
	if (queue->name[0])
		add_text(&row, queue->name);
	else
		add_made(&row, format("(%s)", owner ?: queue_kind_name(queue->kind)));
	add_number(&row, queue->receivers);
	add_number(&row, queue->queued);
	add_number(&row, queue->depth);
	add_size(&row, queue->bytes);
	add_made(&row, queue->queued ? time_text(queue->oldest_ms) : format("-"));
	add_number(&row, queue->held);
	add_number(&row, queue->dropped);
	add_text(&row, queue->flags & HBUF_QUEUE_BLOCK ? "blocks" : "drops");
}

static void print_queues(FILE *out, const struct hbuf_report *report)
{
	struct libscols_table *table = start_table(
		out,
		"<CHANNEL <QUEUE RECEIVERS QUEUED DEPTH BYTES OLDEST UNRELEASED DROPPED <WHEN_FULL");

	for (size_t i = 0; i < report->nr_channels; i++)
		for (size_t nr = 0; nr < report->channels[i].nr_queues; nr++)
			add_queue(start_row(table), report, &report->channels[i],
				  &report->channels[i].queues[nr]);
	finish_table(table);
}

static size_t count_queues(const struct hbuf_report *report)
{
	size_t count = 0;

	for (size_t i = 0; i < report->nr_channels; i++)
		count += report->channels[i].nr_queues;
	return count;
}

static void print_pins(FILE *out, const struct hbuf_report *report)
{
	struct libscols_table *table = start_table(out, "PINNED <HANDLE CLIENT PID <COMMAND");

	for (size_t i = 0; i < report->nr_pin_reports; i++) {
		const struct hbuf_pin_report *pin = &report->pin_reports[i];
		struct row row = start_row(table);

		add_size(&row, pin->bytes);
		add_made(&row, pin->handle ? format("%016" PRIx64, pin->handle) : format("-"));
		add_number(&row, pin->client);
		add_pid(&row, pin->pid);
		add_text(&row, pin->comm);
	}
	finish_table(table);
	if (report->pins > report->nr_pin_reports)
		fprintf(out, "(and %" PRIu64 " more)\n", report->pins - report->nr_pin_reports);
}

static void print_tables(FILE *out, const struct hbuf_report *report)
{
	struct libscols_table *table = start_table(out, "<TABLE <KIND ENTRIES MAX_ENTRIES BYTES");

	for (size_t i = 0; i < report->nr_tables; i++) {
		const struct hbuf_table_report *seen = &report->tables[i];
		struct row row = start_row(table);

		add_text(&row, seen->name);
		add_text(&row, seen->flags & HBUF_TABLE_BUFFERS ? "buffers" : "values");
		add_number(&row, seen->entries);
		add_number(&row, seen->max_entries);
		add_size(&row, seen->bytes);
	}
	finish_table(table);
}

static void print_section(FILE *out, const struct hbuf_report *report, size_t count,
			  void (*print)(FILE *out, const struct hbuf_report *report))
{
	if (count) {
		fputc('\n', out);
		print(out, report);
	}
}

void print_details(FILE *out, const struct hbuf_report *reports)
{
	for (const struct hbuf_report *report = reports; report; report = report->next) {
		if (report != reports)
			fputs("\n\n", out);
		print_pool(out, report);
		print_section(out, report, report->nr_clients, print_clients);
		print_section(out, report, report->nr_channels, print_channels);
		print_section(out, report, count_queues(report), print_queues);
		print_section(out, report, report->nr_tables, print_tables);
		print_section(out, report, report->nr_pin_reports, print_pins);
	}
}
