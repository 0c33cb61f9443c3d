/* SPDX-License-Identifier: MIT */
/*
 * As much of the MCAP container (https://mcap.dev/spec) as a recording needs. What its channels
 * hold is in Documentation/reference/formats.rst. All of these exit on failure.
 */
#ifndef HBUFCTL_MCAP_H
#define HBUFCTL_MCAP_H

#include "../hbufctl.h"

#define MCAP_MAGIC "\x89MCAP0\r\n"
#define MCAP_MAGIC_SIZE 8
#define MCAP_PREFIX_SIZE 9 /* of a record: its opcode and its length */

enum mcap_opcode {
	MCAP_HEADER = 0x01,
	MCAP_FOOTER = 0x02,
	MCAP_SCHEMA = 0x03,
	MCAP_CHANNEL = 0x04,
	MCAP_MESSAGE = 0x05,
	MCAP_CHUNK = 0x06,
	MCAP_MESSAGE_INDEX = 0x07,
	MCAP_CHUNK_INDEX = 0x08,
	MCAP_STATISTICS = 0x0b,
	MCAP_DATA_END = 0x0f,
};

/* A recording's channels. The writer uses these as their ids. */
enum topic {
	TOPIC_MESSAGES = 1,
	TOPIC_INFO,
	TOPIC_ATTACHMENTS,
	NR_TOPICS
};

static const char *const topic_roles[NR_TOPICS] = { "", "messages", "info", "attachments" };

/* Keys in a channel's metadata. */
#define KEY_VERSION "hbuf.recording"
#define KEY_ROLE "hbuf.role"
#define KEY_BROADCAST "hbuf.broadcast"
#define RECORDING_VERSION "1"

/* What is known of the recorded channel. An empty type is none. */
struct stream_info {
	char type[64];
	bool broadcast;
};

struct mcap_message {
	enum topic topic;
	uint32_t sequence;
	uint64_t time;
	const void *data;
	size_t len;
};

/* write.c. Messages that are added together share a chunk, and so a checksum and a time. */
struct mcap_writer;

struct mcap_writer *mcap_create(const char *path);
void mcap_begin(struct mcap_writer *writer, const char *channel, const struct stream_info *info);
void mcap_add(struct mcap_writer *writer, const struct mcap_message *message);
void mcap_commit(struct mcap_writer *writer);
void mcap_finish(struct mcap_writer *writer);

/* read.c. A message lasts until the next is read. */
struct mcap_reader;

struct mcap_reader *mcap_open(const char *path);
bool mcap_next(struct mcap_reader *reader, struct mcap_message *message);
const struct stream_info *mcap_stream_info(const struct mcap_reader *reader);
_Noreturn void mcap_damaged(const struct mcap_reader *reader, const char *how);
void mcap_close(struct mcap_reader *reader);

#endif
