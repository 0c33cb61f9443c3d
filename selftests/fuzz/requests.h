/* SPDX-License-Identifier: MIT */
/*
 * Turns bytes into requests, for both fuzzers. Most requests name what earlier ones
 * returned, so that they get past the checks; any field may instead be nonsense.
 */
#ifndef FUZZ_REQUESTS_H
#define FUZZ_REQUESTS_H

#include <linux/hbuf_lane.h>

#include "helpers/backends.h"

#define CLIENTS 4
#define RECENT 8
#define MAX_OPS 20 /* more than the engine copies in at a time */
#define MAX_RECORDS 24
#define NAMES 3

/* Rolls are zero once the bytes have run out. */
struct dice {
	const uint8_t *bytes;
	size_t left;
};

/* The last few values of one kind. Threads share these without a lock. */
struct recent {
	_Atomic uint64_t values[RECENT];
	atomic_uint count;
};

struct client_lore {
	struct recent offsets, handles, handle_offsets, senders, receivers, caches;
	struct recent callers, calls, requests;
};

/* What requests have returned so far. */
struct lore {
	struct client_lore clients[CLIENTS];
	struct recent handles, tables, entries, keyvals;
};

/* An ioctl, with all the memory that it points to. */
struct request {
	unsigned int cmd;
	union {
		struct hbuf_ioc_batch batch;
		struct hbuf_ioc_object object;
		struct hbuf_ioc_named named;
		struct hbuf_ioc_info info;
		struct hbuf_ioc_stat stat;
		struct hbuf_ioc_end_open end_open;
		struct hbuf_ioc_end_stat end_stat;
		struct hbuf_ioc_chan_unlink chan_unlink;
		struct hbuf_ioc_inspect inspect;
		uint8_t bytes[512];
	} args;
	struct hbuf_op ops[MAX_OPS];
	struct hbuf_message records[MAX_RECORDS];
};

/* Any of the client's ends. */
uint32_t recall_end(struct dice *dice, struct client_lore *own);

/* Every valid name that a request can have. */
extern const char names[NAMES][HBUF_MAX_NAME];

/* A number below @sides, which is at most 256. */
unsigned int roll(struct dice *dice, unsigned int sides);
bool one_in(struct dice *dice, unsigned int sides);

#define ONE_OF(dice, ...)                                                   \
	({                                                                  \
		const uint64_t choices_[] = { __VA_ARGS__ };                \
		choices_[roll(dice, sizeof(choices_) / sizeof(*choices_))]; \
	})

/* A value at the edge of some range. */
uint64_t wild(struct dice *dice);
void remember(struct recent *recent, uint64_t value);
uint64_t recall(struct dice *dice, struct recent *recent);

void make_config(struct dice *dice, struct hbuf_pool_config *config);
void make_op(struct dice *dice, struct lore *lore, int client, int code, struct hbuf_op *op);

/* A request that may wait gets @deadline. */
void make_request(struct dice *dice, struct lore *lore, int client, uint64_t deadline,
		  struct request *request);

/* Writes one word of a cache's stack, as a faulty or a hostile thread might. */
void scribble(struct dice *dice, struct lore *lore, struct hbuf_stack *stack);

/* Fails unless @result is a success, or an error that the ABI lists. */
void check_result(long result);
void learn_messages(struct lore *lore, int client, const struct hbuf_message *messages, int count);
void learn(struct lore *lore, int client, const struct request *request, long result);

/* lanes.c */

/**
 * struct lane_host - how a fuzzer reaches lanes
 * @call: an ioctl on a client
 * @word: in the part that a client's end writes, or NULL if it has none
 * @slot: likewise, in the kernel's part
 */
struct lane_host {
	long (*call)(int client, unsigned int cmd, void *args);
	uint32_t *(*word)(int client, uint32_t end, bool sends, size_t offset);
	const struct hbuf_lane_slot *(*slot)(int client, uint32_t end, uint32_t nr);
};

/* These two check the result. The second returns the end, or 0. */
struct hbuf_op run_lane_op(const struct lane_host *host, int client, struct hbuf_op op);
uint32_t open_end(const struct lane_host *host, int client, struct recent *ends,
		  struct hbuf_ioc_end_open args);

/* Random requests seldom come in the order that starts a lane and binds buffers to it. */
void start_lane(struct dice *dice, struct lore *lore, const struct lane_host *host, int sender);

/* Writes in the part of one of the client's ends: what a party might, or else anything. */
void scribble_on_lane(struct dice *dice, struct lore *lore, const struct lane_host *host,
		      int client);

/* pipeline.c: likewise, the first steps of a call, or of sending nested attachments. */
void start_call(struct dice *dice, struct lore *lore, const struct lane_host *host, int caller);
void send_nested(struct dice *dice, struct lore *lore, const struct lane_host *host, int sender);

#endif
