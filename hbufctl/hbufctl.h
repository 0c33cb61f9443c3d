/* SPDX-License-Identifier: MIT */
#ifndef HBUFCTL_H
#define HBUFCTL_H

#include <hbuf.h>
#include <stdio.h>
#include <stdlib.h>

#define EXIT_USAGE 2

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))

/* Frees a variable's memory at the end of its block. */
#define autofree __attribute__((cleanup(free_indirect)))

/**
 * struct request - the command line
 * @args: what follows the command, other than options
 * @nr_args: how many
 * @json: print JSON rather than tables
 * @interval_ms: between two inspections, or 0 to inspect once
 * @count: of inspections, or 0 for no end
 * @params: for a pool that is created, if @has_params; or a socket's mode and group
 * @has_params: a pool that exists must match them
 * @timeout_ms: for each wait, or 0 for no limit
 * @chunk: the most bytes in a message, or 0 to choose
 * @wait: stay until everything that was sent has been received
 * @broadcast: the channel has only its subscribers' queues
 * @fast: it is a fast one
 * @follow: go on from one stream to the next
 * @subscribe: receive from a subscriber's queue
 * @queue: its name, or NULL
 * @block: it makes the sender wait when it is full
 * @type: the channel's, or NULL for any
 * @table: one to unlink, or NULL
 * @memory_limit: a server's limit, or 0 to let it choose
 */
struct request {
	char **args;
	int nr_args;
	bool json;
	uint64_t interval_ms;
	uint64_t count;
	struct hbuf_pool_params params;
	bool has_params;
	uint64_t timeout_ms;
	uint64_t chunk;
	bool wait;
	bool broadcast;
	bool fast;
	bool follow;
	bool subscribe;
	const char *queue;
	bool block;
	const char *type;
	const char *table;
	uint64_t memory_limit;
};

/* The commands. Each returns the exit status. */
typedef int command_fn(const struct request *request);

int run_show(const struct request *request);
int run_list(const struct request *request);
int run_hold(const struct request *request);
int run_send(const struct request *request);
int run_recv(const struct request *request);
int run_unlink(const struct request *request);
int run_record(const struct request *request);
int run_replay(const struct request *request);
int run_serve(const struct request *request);
int run_run(const struct request *request);

/* options.c. Returns the command to run, or exits. */
command_fn *parse_request(int argc, char **argv, struct request *request);

/* table.c and json.c */
void print_summary(FILE *out, const struct hbuf_report *reports);
void print_details(FILE *out, const struct hbuf_report *reports);
void print_json(FILE *out, const struct hbuf_report *reports, bool details, bool one_line);

/* waits.c. Gives @say a sentence for each thing that is stuck. */
void explain_waits(const struct hbuf_report *report, void (*say)(void *to, const char *sentence),
		   void *to);

/* lookup.c */
const struct hbuf_chan_report *find_channel(const struct hbuf_report *report, uint64_t id);
const struct hbuf_client_report *find_subscriber(const struct hbuf_report *report,
						 const struct hbuf_chan_report *channel,
						 const struct hbuf_queue_report *queue);
const char *direction_name(const struct hbuf_end_report *end);
char *process_name(const struct hbuf_client_report *client);
const char *queue_kind_name(uint32_t kind);
const char *user_name(uint32_t uid);
char *link_target(const char *path);
uint64_t free_bytes(const struct hbuf_report *report);

/* pool.c */
struct hbuf_pool *open_or_create(const struct request *request, bool *created);
const char *explain_pool_error(const char *path, int error);
uint64_t next_deadline(const struct request *request);
int catch_stop_signals(void);

/* text.c. What these return is the caller's to free. They exit if there is no memory. */
void *need(void *memory);
void free_indirect(void *variable);
char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
char *printable(const char *bytes);
char *valid_utf8(const char *bytes);
char *size_text(uint64_t bytes);
char *time_text(uint64_t ms);

/* One line on standard error, made printable as a whole. */
void complain(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
void finish_output(void);

#define fail(...) (complain(__VA_ARGS__), exit(EXIT_FAILURE))

#endif
