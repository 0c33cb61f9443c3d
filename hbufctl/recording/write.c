// SPDX-License-Identifier: MIT
/* Writes MCAP. Each chunk goes out whole as soon as it is committed, and the index at the end. */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "mcap.h"

struct bytes {
	uint8_t *data;
	size_t len, room;
};

/**
 * struct mcap_writer - a file that is being written
 * @path: for messages
 * @fd: the file
 * @offset: bytes written to it
 * @crc: of those in the current section
 * @pending: records that have not been written
 * @definitions: the schema and the channels, which the summary repeats
 * @chunk: the messages that have not been committed
 * @places: for each topic, their times and offsets in @chunk
 * @index: a record for each chunk, for the summary
 * @chunks: how many those are
 * @counts: messages of each topic
 * @first: the time of the first
 * @last: and of the last
 * @typed: there is a schema
 */
struct mcap_writer {
	const char *path;
	int fd;
	uint64_t offset;
	uint32_t crc;
	struct bytes pending, definitions, chunk, places[NR_TOPICS], index;
	uint32_t chunks;
	uint64_t counts[NR_TOPICS];
	uint64_t first, last;
	bool typed;
};

static void put(struct bytes *to, const void *data, size_t len)
{
	if (!len)
		return;
	if (len > to->room - to->len) {
		to->room = MAX(2 * to->room, to->len + len);
		to->data = need(realloc(to->data, to->room));
	}
	memcpy(to->data + to->len, data, len);
	to->len += len;
}

static void put_number(struct bytes *to, uint64_t number, size_t size)
{
	put(to, &(uint64_t){ htole64(number) }, size);
}

static void put_text(struct bytes *to, const char *text)
{
	put_number(to, strlen(text), 4);
	put(to, text, strlen(text));
}

/* Leaves room for a length of @size bytes, which end_length() fills in. Returns its place. */
static size_t begin_length(struct bytes *to, size_t size)
{
	put_number(to, 0, size);
	return to->len - size;
}

static void end_length(struct bytes *to, size_t place, size_t size)
{
	memcpy(to->data + place, &(uint64_t){ htole64(to->len - place - size) }, size);
}

static size_t begin_record(struct bytes *to, enum mcap_opcode opcode)
{
	put_number(to, opcode, 1);
	return begin_length(to, 8);
}

static void end_record(struct bytes *to, size_t place)
{
	end_length(to, place, 8);
}

static uint32_t checksum(const struct bytes *bytes)
{
	return crc32_z(0, bytes->data, bytes->len);
}

/* Empties @bytes, whose checksum is @crc. */
static void write_summed(struct mcap_writer *writer, struct bytes *bytes, uint32_t crc)
{
	for (size_t done = 0; done < bytes->len;) {
		ssize_t ret = write(writer->fd, bytes->data + done, bytes->len - done);

		if (ret < 0)
			fail("%s: %s", writer->path, strerror(errno));
		done += ret;
	}
	writer->crc = crc32_combine(writer->crc, crc, bytes->len);
	writer->offset += bytes->len;
	bytes->len = 0;
}

static void write_out(struct mcap_writer *writer, struct bytes *bytes)
{
	write_summed(writer, bytes, checksum(bytes));
}

struct mcap_writer *mcap_create(const char *path)
{
	struct mcap_writer *writer = need(calloc(1, sizeof(*writer)));
	bool standard = !strcmp(path, "-");
	struct stat file;

	writer->path = standard ? "standard output" : path;
	writer->fd = standard ? STDOUT_FILENO : open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	if (writer->fd < 0 || fstat(writer->fd, &file))
		fail("%s: %s", writer->path, strerror(errno));
	if (S_ISREG(file.st_mode) && file.st_size)
		fail("%s: the file exists. Remove it, or choose another name.", writer->path);
	return writer;
}

static void define_channel(struct bytes *to, enum topic topic, const char *channel,
			   const struct stream_info *info)
{
	bool main = topic == TOPIC_MESSAGES;
	autofree char *name = format("%s%s%s", channel, main ? "" : "/",
				     main ? "" : topic_roles[topic]);
	autofree char *text = valid_utf8(name);
	size_t record = begin_record(to, MCAP_CHANNEL), map;

	put_number(to, topic, 2);
	put_number(to, main && *info->type, 2);
	put_text(to, text);
	put_text(to, topic == TOPIC_INFO ? "json" : "");
	map = begin_length(to, 4);
	put_text(to, KEY_VERSION);
	put_text(to, RECORDING_VERSION);
	put_text(to, KEY_ROLE);
	put_text(to, topic_roles[topic]);
	if (main && info->broadcast) {
		put_text(to, KEY_BROADCAST);
		put_text(to, "1");
	}
	end_length(to, map, 4);
	end_record(to, record);
}

/* A chunk's record, up to the records that it holds. */
static void write_chunk(struct mcap_writer *writer, struct bytes *records, uint64_t time)
{
	struct bytes *to = &writer->pending;
	uint32_t crc = checksum(records);

	put_number(to, MCAP_CHUNK, 1);
	put_number(to, 40 + records->len, 8);
	put_number(to, time, 8);
	put_number(to, time, 8);
	put_number(to, records->len, 8);
	put_number(to, crc, 4);
	put_text(to, "");
	put_number(to, records->len, 8);
	write_out(writer, to);
	write_summed(writer, records, crc);
}

void mcap_begin(struct mcap_writer *writer, const char *channel, const struct stream_info *info)
{
	struct bytes *to = &writer->pending;
	size_t record;

	put(to, MCAP_MAGIC, MCAP_MAGIC_SIZE);
	record = begin_record(to, MCAP_HEADER);
	put_text(to, "");
	put_text(to, "hbufctl");
	end_record(to, record);
	write_out(writer, to);

	to = &writer->definitions;
	writer->typed = *info->type;
	if (writer->typed) {
		record = begin_record(to, MCAP_SCHEMA);
		put_number(to, 1, 2);
		put_text(to, info->type);
		put_text(to, "");
		put_text(to, "");
		end_record(to, record);
	}
	for (enum topic topic = TOPIC_MESSAGES; topic < NR_TOPICS; topic++)
		define_channel(to, topic, channel, info);
	/* The first chunk's checksum covers them. */
	put(&writer->chunk, to->data, to->len);
}

void mcap_add(struct mcap_writer *writer, const struct mcap_message *message)
{
	struct bytes *to = &writer->chunk;
	size_t record;

	put_number(&writer->places[message->topic], message->time, 8);
	put_number(&writer->places[message->topic], to->len, 8);
	record = begin_record(to, MCAP_MESSAGE);
	put_number(to, message->topic, 2);
	put_number(to, message->sequence, 4);
	put_number(to, message->time, 8);
	put_number(to, message->time, 8);
	put(to, message->data, message->len);
	end_record(to, record);

	writer->counts[message->topic]++;
	writer->first = writer->first ?: message->time;
	writer->last = message->time;
}

/* Makes the records that follow a chunk, and lists them in its record in the index. */
static void index_messages(struct mcap_writer *writer)
{
	struct bytes *to = &writer->pending;
	size_t map = begin_length(&writer->index, 4), record;

	for (enum topic topic = TOPIC_MESSAGES; topic < NR_TOPICS; topic++) {
		struct bytes *places = &writer->places[topic];

		if (!places->len)
			continue;
		put_number(&writer->index, topic, 2);
		put_number(&writer->index, writer->offset + to->len, 8);
		record = begin_record(to, MCAP_MESSAGE_INDEX);
		put_number(to, topic, 2);
		put_number(to, places->len, 4);
		put(to, places->data, places->len);
		end_record(to, record);
		places->len = 0;
	}
	end_length(&writer->index, map, 4);
	put_number(&writer->index, to->len, 8);
	write_out(writer, to);
}

void mcap_commit(struct mcap_writer *writer)
{
	uint64_t start = writer->offset, size = writer->chunk.len;
	struct bytes *to = &writer->index;
	size_t record;

	write_chunk(writer, &writer->chunk, writer->last);
	record = begin_record(to, MCAP_CHUNK_INDEX);
	put_number(to, writer->last, 8);
	put_number(to, writer->last, 8);
	put_number(to, start, 8);
	put_number(to, writer->offset - start, 8);
	index_messages(writer);
	put_text(to, "");
	put_number(to, size, 8);
	put_number(to, size, 8);
	end_record(to, record);
	writer->chunks++;
}

static void put_statistics(struct bytes *to, const struct mcap_writer *writer)
{
	size_t record = begin_record(to, MCAP_STATISTICS), map;
	const uint64_t *counts = writer->counts;

	put_number(to, counts[TOPIC_MESSAGES] + counts[TOPIC_INFO] + counts[TOPIC_ATTACHMENTS], 8);
	put_number(to, writer->typed, 2);
	put_number(to, NR_TOPICS - 1, 4);
	/* MCAP's own attachments and metadata. */
	put_number(to, 0, 4);
	put_number(to, 0, 4);
	put_number(to, writer->chunks, 4);
	put_number(to, writer->first, 8);
	put_number(to, writer->last, 8);
	map = begin_length(to, 4);
	for (enum topic topic = TOPIC_MESSAGES; topic < NR_TOPICS; topic++) {
		put_number(to, topic, 2);
		put_number(to, counts[topic], 8);
	}
	end_length(to, map, 4);
	end_record(to, record);
}

static void write_summary(struct mcap_writer *writer)
{
	struct bytes *to = &writer->pending;
	uint64_t start = writer->offset;

	writer->crc = 0;
	write_out(writer, &writer->definitions);
	write_out(writer, &writer->index);
	put_statistics(to, writer);
	put_number(to, MCAP_FOOTER, 1);
	put_number(to, 20, 8);
	put_number(to, start, 8);
	put_number(to, 0, 8);
	write_out(writer, to);
	put_number(to, writer->crc, 4);
	put(to, MCAP_MAGIC, MCAP_MAGIC_SIZE);
	write_out(writer, to);
}

void mcap_finish(struct mcap_writer *writer)
{
	if (writer->chunk.len)
		mcap_commit(writer);
	put_number(&writer->pending, MCAP_DATA_END, 1);
	put_number(&writer->pending, 4, 8);
	put_number(&writer->pending, writer->crc, 4);
	write_out(writer, &writer->pending);
	write_summary(writer);
	if (writer->fd != STDOUT_FILENO && close(writer->fd))
		fail("%s: %s", writer->path, strerror(errno));

	for (enum topic topic = TOPIC_MESSAGES; topic < NR_TOPICS; topic++)
		free(writer->places[topic].data);
	free(writer->pending.data);
	free(writer->definitions.data);
	free(writer->chunk.data);
	free(writer->index.data);
	free(writer);
}
