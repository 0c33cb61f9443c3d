// SPDX-License-Identifier: MIT
/* Reads MCAP from its start, so that it needs no index. Nothing in the file is trusted. */
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "mcap.h"

struct span {
	const uint8_t *data;
	size_t len;
};

/**
 * struct mcap_reader - a file that is being read
 * @path: for messages
 * @file: the file
 * @size: its length
 * @closed: it ends as a finished file does, and so has not been cut short
 * @start: of the last record that was read from it
 * @offset: of the next
 * @crc: of what has been read of the current section
 * @in_summary: the data section has ended
 * @record: the last record's content
 * @chunk: what is left of that, if it is a chunk
 * @topics: of each channel, by its id; 0 for one that is not ours
 * @schema: the id of the last schema
 * @schema_name: its name, if that could be a type
 * @recorded: a channel of ours has been seen
 * @info: what it said
 */
struct mcap_reader {
	const char *path;
	FILE *file;
	uint64_t size;
	bool closed;
	uint64_t start, offset;
	uint32_t crc;
	bool in_summary;
	uint8_t *record;
	struct span chunk;
	uint8_t topics[UINT16_MAX + 1];
	uint16_t schema;
	char schema_name[64];
	bool recorded;
	struct stream_info info;
};

void mcap_damaged(const struct mcap_reader *reader, const char *how)
{
	fail("%s: the file is damaged: the record at byte %" PRIu64 " %s.", reader->path,
	     reader->start, how);
}

static struct span take(const struct mcap_reader *reader, struct span *from, uint64_t len)
{
	struct span taken = { from->data, len };

	if (len > from->len)
		mcap_damaged(reader, "is too short for what it holds");
	from->data += len;
	from->len -= len;
	return taken;
}

static uint64_t take_number(const struct mcap_reader *reader, struct span *from, size_t size)
{
	uint64_t number = 0;

	memcpy(&number, take(reader, from, size).data, size);
	return le64toh(number);
}

/* What follows a length of @size bytes. */
static struct span take_sized(const struct mcap_reader *reader, struct span *from, size_t size)
{
	return take(reader, from, take_number(reader, from, size));
}

static bool equals(struct span span, const char *text)
{
	return span.len == strlen(text) && !memcmp(span.data, text, span.len);
}

static void read_bytes(struct mcap_reader *reader, void *to, size_t len)
{
	if (fread(to, 1, len, reader->file) != len)
		fail("%s: %s", reader->path,
		     ferror(reader->file) ? strerror(errno) : "it has shrunk");
	reader->offset += len;
}

static bool has_magic_at(struct mcap_reader *reader, uint64_t offset)
{
	char magic[MCAP_MAGIC_SIZE];

	reader->offset = offset;
	fseeko(reader->file, offset, SEEK_SET);
	read_bytes(reader, magic, sizeof(magic));
	return !memcmp(magic, MCAP_MAGIC, sizeof(magic));
}

struct mcap_reader *mcap_open(const char *path)
{
	struct mcap_reader *reader = need(calloc(1, sizeof(*reader)));
	struct stat file;

	reader->path = path;
	if (stat(path, &file))
		fail("%s: %s", path, strerror(errno));
	if (!S_ISREG(file.st_mode))
		fail("%s: a recording must be an ordinary file.", path);
	reader->file = fopen(path, "re");
	if (!reader->file)
		fail("%s: %s", path, strerror(errno));
	reader->size = file.st_size;
	if (!reader->size)
		fail("%s: the file is empty.", path);
	reader->closed = reader->size >= 2 * MCAP_MAGIC_SIZE &&
			 has_magic_at(reader, reader->size - MCAP_MAGIC_SIZE);
	if (reader->size < MCAP_MAGIC_SIZE || !has_magic_at(reader, 0))
		fail("%s: this is not an MCAP file, or its start is damaged.", path);
	reader->crc = crc32(0, (const uint8_t *)MCAP_MAGIC, MCAP_MAGIC_SIZE);
	return reader;
}

static int cut_short(const struct mcap_reader *reader)
{
	if (reader->closed)
		mcap_damaged(reader, "has an impossible type or length");
	complain("%s: the file was cut short, so the stream ends at byte %" PRIu64 ".",
		 reader->path, reader->start);
	return 0;
}

static void check_crc(const struct mcap_reader *reader, uint32_t stored, uint32_t actual,
		      const char *how)
{
	if (stored && stored != actual)
		mcap_damaged(reader, how);
}

/* Checks the section that @content closes, of which @crc covers all before this record. */
static void end_section(struct mcap_reader *reader, const uint8_t *prefix, struct span content,
			uint32_t crc)
{
	if ((*prefix == MCAP_FOOTER) != reader->in_summary)
		mcap_damaged(reader, "is out of place");
	if (reader->in_summary) {
		crc = crc32(crc, prefix, MCAP_PREFIX_SIZE);
		crc = crc32(crc, take(reader, &content, 16).data, 16);
	}
	check_crc(reader, take_number(reader, &content, 4), crc,
		  "has a checksum that differs from that of the data before it");
	if (reader->in_summary && !reader->closed &&
	    reader->size - reader->offset >= MCAP_MAGIC_SIZE)
		mcap_damaged(reader, "is not followed by the end of the file");
	reader->in_summary = true;
	reader->crc = 0;
}

/* Returns the opcode of the file's next record, or 0 at its end. */
static int read_record(struct mcap_reader *reader, struct span *content)
{
	uint8_t prefix[MCAP_PREFIX_SIZE];
	uint32_t crc = reader->crc;
	uint64_t len;

	reader->start = reader->offset;
	if (reader->size - reader->offset < sizeof(prefix))
		return cut_short(reader);
	read_bytes(reader, prefix, sizeof(prefix));
	len = take_number(reader, &(struct span){ prefix + 1, 8 }, 8);
	/* After a power cut, a file may end in zeros. */
	if (!*prefix || len > reader->size - reader->offset)
		return cut_short(reader);

	reader->record = need(realloc(reader->record, len ?: 1));
	read_bytes(reader, reader->record, len);
	*content = (struct span){ reader->record, len };
	reader->crc = crc32_z(crc32(crc, prefix, sizeof(prefix)), reader->record, len);
	if (*prefix == MCAP_DATA_END || *prefix == MCAP_FOOTER)
		end_section(reader, prefix, *content, crc);
	return *prefix == MCAP_FOOTER ? 0 : *prefix;
}

static void enter_chunk(struct mcap_reader *reader, struct span content)
{
	struct span compression;
	uint32_t crc;

	take(reader, &content, 24);
	crc = take_number(reader, &content, 4);
	compression = take_sized(reader, &content, 4);
	if (equals(compression, "zstd") || equals(compression, "lz4"))
		fail("%s: the file is compressed, unlike those of 'hbufctl record'.", reader->path);
	reader->chunk = take_sized(reader, &content, 8);
	check_crc(reader, crc, crc32_z(0, reader->chunk.data, reader->chunk.len),
		  "does not match its checksum");
}

static void read_schema(struct mcap_reader *reader, struct span content)
{
	struct span name;

	reader->schema = take_number(reader, &content, 2);
	name = take_sized(reader, &content, 4);
	memset(reader->schema_name, 0, sizeof(reader->schema_name));
	if (name.len < sizeof(reader->schema_name))
		memcpy(reader->schema_name, name.data, name.len);
}

static void read_channel(struct mcap_reader *reader, struct span content)
{
	uint16_t id = take_number(reader, &content, 2), schema = take_number(reader, &content, 2);
	struct span metadata;

	take_sized(reader, &content, 4);
	take_sized(reader, &content, 4);
	for (metadata = take_sized(reader, &content, 4); metadata.len;) {
		struct span key = take_sized(reader, &metadata, 4),
			    value = take_sized(reader, &metadata, 4);

		if (equals(key, KEY_VERSION) && !equals(value, RECORDING_VERSION))
			fail("%s: the recording is of a later version. Use a newer hbufctl.",
			     reader->path);
		reader->recorded |= equals(key, KEY_VERSION);
		reader->info.broadcast |= equals(key, KEY_BROADCAST);
		for (enum topic topic = TOPIC_MESSAGES; topic < NR_TOPICS; topic++)
			if (equals(key, KEY_ROLE) && equals(value, topic_roles[topic]))
				reader->topics[id] = topic;
	}
	if (reader->topics[id] == TOPIC_MESSAGES && schema && schema == reader->schema)
		memcpy(reader->info.type, reader->schema_name, sizeof(reader->info.type));
}

static void read_message(struct mcap_reader *reader, struct span content,
			 struct mcap_message *message)
{
	message->topic = reader->topics[take_number(reader, &content, 2)];
	message->sequence = take_number(reader, &content, 4);
	message->time = take_number(reader, &content, 8);
	take(reader, &content, 8);
	message->data = content.data;
	message->len = content.len;
}

static int next_record(struct mcap_reader *reader, struct span *content)
{
	int opcode;

	if (!reader->chunk.len)
		return read_record(reader, content);
	opcode = take_number(reader, &reader->chunk, 1);
	*content = take_sized(reader, &reader->chunk, 8);
	if (!opcode || opcode == MCAP_CHUNK)
		mcap_damaged(reader, "holds another that cannot be there");
	return opcode;
}

/* Returns false at the end. */
bool mcap_next(struct mcap_reader *reader, struct mcap_message *message)
{
	struct span content;
	int opcode;

	while ((opcode = next_record(reader, &content))) {
		if (reader->in_summary)
			continue;
		if (opcode == MCAP_CHUNK) {
			enter_chunk(reader, content);
		} else if (opcode == MCAP_SCHEMA) {
			read_schema(reader, content);
		} else if (opcode == MCAP_CHANNEL) {
			read_channel(reader, content);
		} else if (opcode == MCAP_MESSAGE) {
			read_message(reader, content, message);
			if (message->topic)
				return true;
		}
	}
	if (!reader->recorded && reader->closed)
		fail("%s: this MCAP file was not made by 'hbufctl record'.", reader->path);
	return false;
}

/* It is complete once mcap_next() has been called. */
const struct stream_info *mcap_stream_info(const struct mcap_reader *reader)
{
	return &reader->info;
}

void mcap_close(struct mcap_reader *reader)
{
	fclose(reader->file);
	free(reader->record);
	free(reader);
}
