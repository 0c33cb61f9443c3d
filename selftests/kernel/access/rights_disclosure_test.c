// SPDX-License-Identifier: MIT
/* No result or mapping shows a kernel address, or what kernel memory held before. */
#include <fcntl.h>

#include "rights_fixture.h"

#define POISON 0xa5
#define OUTPUT_MAX 4096

/* Leaves POISON where the module's next call will work: on the stack, and in freed memory. */
static void poison_kernel(void)
{
	struct hbuf_ioc_end_open end = { .size = sizeof(end), .flags = HBUF_END_RECV };
	int fd = MUST(CREATE_POOL(.size = KiB(64)));
	char junk[OUTPUT_MAX];

	memset(map(fd, DATA, KiB(64), READ_WRITE), POISON, KiB(64));
	memset(map_cache(fd, OBJECT(fd, HBUF_IOC_CACHE_OPEN)), POISON,
	       sizeof(struct hbuf_cache_map));
	memset(end.name, POISON, sizeof(end.name) - 1);
	for (end.name[0] = 1; end.name[0] < 16; end.name[0]++)
		MUST(call(fd, HBUF_IOC_END_OPEN, &end));
	MUST(CALL(fd, HBUF_IOC_INSPECT, hbuf_ioc_inspect));

	memset(junk, POISON, sizeof(junk));
	BATCH(fd,
	      .batch = { .ops = (uintptr_t)junk, .count = sizeof(junk) / sizeof(struct hbuf_op) });
	*(uint32_t *)junk = sizeof(struct hbuf_ioc_stat);
	CHECK_EQ(-EINVAL, call(fd, HBUF_IOC_STAT, junk));
	close(fd);
}

struct scene {
	int fd, tx, rx, keyval;
	uint64_t id, handle, offset;
};

/* Each of these fills the start of @out, and returns how much that is. */
static size_t query(int fd, unsigned int cmd, uint32_t *out, uint32_t size, uint32_t second)
{
	out[0] = size;
	out[1] = second;
	MUST(call(fd, cmd, out));
	return size;
}

static size_t read_info(const struct scene *s, void *out)
{
	return query(s->fd, HBUF_IOC_INFO, out, sizeof(struct hbuf_ioc_info), 0);
}

static size_t read_stat(const struct scene *s, void *out)
{
	return query(s->fd, HBUF_IOC_STAT, out, sizeof(struct hbuf_ioc_stat), 0);
}

static size_t read_end_stat(const struct scene *s, void *out)
{
	return query(s->fd, HBUF_IOC_END_STAT, out, sizeof(struct hbuf_ioc_end_stat), s->rx);
}

static size_t read_records(const struct scene *s, void *out)
{
	return MUST(CALL(s->fd, HBUF_IOC_INSPECT, hbuf_ioc_inspect, .len = OUTPUT_MAX,
			 .records = (uintptr_t)out));
}

static size_t read_results(const struct scene *s, void *out)
{
	const struct hbuf_op ops[] = {
		{ HBUF_OP_GET, .handle = s->handle },
		{ HBUF_OP_PUT, .handle = s->handle },
		{ HBUF_OP_ATTR_SET, .handle = s->handle, .index = s->keyval },
		{ HBUF_OP_ATTR_GET, .handle = s->handle, .index = s->keyval },
		{ HBUF_OP_ATTR_DELETE, .handle = s->handle, .index = s->keyval },
	};

	memcpy(out, ops, sizeof(ops));
	CHECK_EQ(ARRAY_SIZE(ops),
		 BATCH(s->fd, .batch = { (uintptr_t)out, ARRAY_SIZE(ops), HBUF_OPS_STOP }));
	return sizeof(ops);
}

/* Those that read_results() has raised. */
static size_t read_notice(const struct scene *s, void *out)
{
	MUST_OP(s->fd, HBUF_OP_NOTICES, .len = 1, .value = (uintptr_t)out);
	return sizeof(struct hbuf_notice);
}

static size_t read_message(const struct scene *s, void *out)
{
	struct hbuf_message *message = out;

	MUST_OP(s->fd, HBUF_OP_SEND, HBUF_OPF_KEEP, .id = s->tx, .handle = s->handle,
		.offset = s->offset);
	MUST_OP(s->fd, HBUF_OP_RECV, .id = s->rx, .len = 1, .value = (uintptr_t)out);
	CHECK(message->seq == 1 || message->seq == 2);
	message->seq = 0;
	return sizeof(*message);
}

/* The kernel has the upper half of the address space. Only ids and handles may look like it. */
static void check_plain(const struct scene *s, const uint64_t *words, size_t size)
{
	CHECK(!memmem(words, size, (uint8_t[]){ POISON, POISON, POISON, POISON }, 4));
	for (size_t i = 0; i < size / sizeof(*words); i++)
		CHECK(words[i] >> 56 != 0xff || words[i] == s->id || words[i] == s->handle);
}

static void check_fdinfo(const struct scene *s, int fd)
{
	char text[OUTPUT_MAX] = {}, id[17];

	snprintf(text, sizeof(text), "/proc/self/fdinfo/%d", fd);
	CHECK(read(open(text, O_RDONLY), text, sizeof(text) - 1) > 0 && strstr(text, "hbuf-"));
	snprintf(id, sizeof(id), "%016llx", (unsigned long long)s->id);
	/* No other number is as long as an address, in any base. */
	for (char *word = strtok(text, " \t\n"); word; word = strtok(NULL, " \t\n"))
		CHECK(strspn(word, "0123456789abcdefx") < 16 || !strcmp(word, id));
}

/* Every byte is written, is the same each time, and is neither left over nor an address. */
TEST_F(rights, results_hold_nothing_of_the_kernel_s)
{
	static size_t (*const readers[])(const struct scene *s, void *out) = {
		read_info,    read_stat,   read_end_stat, read_records,
		read_results, read_notice, read_message,
	};
	struct scene s = { .fd = self->fd, .id = pool_id(self->fd) };

	poison_kernel();
	s.tx = MUST(END_OPEN(s.fd, HBUF_END_SEND, "c"));
	s.rx = MUST(END_OPEN(s.fd, HBUF_END_RECV, "c"));
	s.keyval = MUST(NAMED(s.fd, HBUF_IOC_KEYVAL_CREATE, HBUF_KEYVALF_NOTICES, .name = "k"));
	s.offset = alloc_at(s.fd, 64);
	s.handle = MUST_OP(s.fd, HBUF_OP_PUBLISH, .offset = s.offset).handle;
	MUST(NAMED(s.fd, HBUF_IOC_TABLE_OPEN, HBUF_TABLEF_CREATE, .name = "t"));

	for (int i = 0; i < ARRAY_SIZE(readers); i++) {
		uint64_t out[2][OUTPUT_MAX / sizeof(uint64_t)];
		size_t size;

		for (int pass = 0; pass < 2; pass++) {
			memset(out[pass], -pass, OUTPUT_MAX);
			poison_kernel();
			size = readers[i](&s, out[pass]);
			ASSERT_GE(OUTPUT_MAX, size);
			check_plain(&s, out[pass], size);
		}
		EXPECT_EQ(0, memcmp(out[0], out[1], size)) TH_LOG("reader %d", i);
	}
	check_fdinfo(&s, s.fd);
	check_fdinfo(&s, MUST(OBJECT(s.fd, HBUF_IOC_END_FD, .value = s.rx)));
	check_fdinfo(&s, MUST(OBJECT(s.fd, HBUF_IOC_HOLD)));
}

static bool is_zero(const char *bytes, size_t size)
{
	return !bytes[0] && !memcmp(bytes, bytes + 1, size - 1);
}

TEST_F(rights, mappings_hold_nothing_of_the_kernel_s)
{
	const struct hbuf_table_map *table;
	const struct hbuf_queue_map *queue;
	int fd = self->fd;
	uint64_t handle;

	poison_kernel();
	EXPECT_TRUE(is_zero(map(fd, DATA, POOL_SIZE, PROT_READ), POOL_SIZE));
	EXPECT_TRUE(is_zero(map(CREATE_POOL(.size = KiB(64)), DATA, KiB(64), PROT_READ), KiB(64)));
	EXPECT_TRUE(is_zero((char *)map_cache(fd, OBJECT(fd, HBUF_IOC_CACHE_OPEN)),
			    sizeof(struct hbuf_cache_map)));

	poison_kernel();
	queue = map(fd, HBUF_MMAP_OFFSET(HBUF_MMAP_QUEUE, END_OPEN(fd, HBUF_END_RECV, "c")),
		    self->page, PROT_READ);
	EXPECT_TRUE(is_zero((char *)(queue + 1), self->page - sizeof(*queue)));

	handle = publish_new(fd, 64);
	table = map(fd, TABLE, 2 * sizeof(*table), PROT_READ);
	EXPECT_TRUE(is_zero((char *)table->reserved, sizeof(table->reserved)));
	EXPECT_EQ(handle, table->slots[0].stamp);
	EXPECT_EQ(64, HBUF_SLOT_LEN(table->slots[0].value));
	for (uint32_t i = 1; i < sizeof(*table) / sizeof(*table->slots); i++) {
		EXPECT_EQ(0, table->slots[i].stamp % BIT(HBUF_HANDLE_GEN_SHIFT));
		EXPECT_EQ(0, table->slots[i].value);
	}
}

TEST_HARNESS_MAIN
