// SPDX-License-Identifier: MIT
/* The ABI without the library: what it refuses, and what its mappings allow. */
#include <fcntl.h>
#include <sys/ioctl.h>

#include "helpers/raw.h"
#include "kselftest_harness.h"

#define POOL_SIZE MiB(2)
#define TOP_BIT (1U << 31)

FIXTURE(abi)
{
	int key, fd, reader, fresh;
	size_t page;
	char *edge; /* a writable page ends here, and a read-only one starts */
	char *hole;
};

FIXTURE_SETUP(abi)
{
	self->key = memfd_create("key", 0);
	self->fd = open("/dev/hbuf", O_RDWR);
	self->fresh = open("/dev/hbuf", O_RDWR);
	ASSERT_EQ(0, ATTACH(self->fd, HBUF_ATTACH_CREATE, self->key, .config.size = POOL_SIZE));
	self->reader = OBJECT(self->fd, HBUF_IOC_CLONE, HBUF_ATTACH_RDONLY);
	ASSERT_LE(0, self->reader);

	self->page = getpagesize();
	self->edge = (char *)shared_memory(3 * self->page) + self->page;
	self->hole = self->edge + self->page;
	ASSERT_EQ(0, mprotect(self->edge, self->page, PROT_READ));
	ASSERT_EQ(0, mprotect(self->hole, self->page, PROT_NONE));
}

FIXTURE_TEARDOWN(abi)
{
}

TEST_F(abi, unknown_ioctls)
{
	struct hbuf_ioc_object object = { .size = sizeof(object) };
	int hold = OBJECT(self->fd, HBUF_IOC_HOLD);

	EXPECT_EQ(-ENOTTY, call(self->fd, _IO(HBUF_IOC_TYPE, 0xfe), &object));
	EXPECT_EQ(-ENOTTY, call(self->fd, _IO(HBUF_IOC_TYPE + 1, _IOC_NR(HBUF_IOC_TRIM)), &object));
	EXPECT_EQ(-ENOTTY,
		  call(self->fd, _IOW(HBUF_IOC_TYPE, _IOC_NR(HBUF_IOC_TRIM), int), &object));
	EXPECT_EQ(-ENOTTY, call(self->fd, HBUF_IOC_HOLD_SEGMENT, &object));
	EXPECT_EQ(-ENOTTY, call(hold, HBUF_IOC_TRIM, &object));
	EXPECT_EQ(-ENOENT, OBJECT(hold, HBUF_IOC_HOLD_SEGMENT, .value = 1ULL << 32));
}

TEST_F(abi, a_client_attaches_once_and_first)
{
	struct hbuf_notice notice;

	EXPECT_EQ(-ENOTCONN, OBJECT(self->fresh, HBUF_IOC_CLONE));
	EXPECT_EQ(-ENOTCONN, BATCH(self->fresh));
	EXPECT_EQ(-ENOTCONN, map_error(self->fresh, DATA, self->page, PROT_READ, MAP_SHARED));
	EXPECT_TRUE(read(self->fresh, &notice, sizeof(notice)) < 0 && errno == ENOTCONN);
	EXPECT_EQ(0, ATTACH(self->fresh, .key_fd = self->key));
	EXPECT_EQ(-EISCONN, ATTACH(self->fresh, .key_fd = self->key));
}

TEST_F(abi, attach_checks_its_arguments)
{
	const uint32_t create = HBUF_ATTACH_CREATE;
	int fd = self->fresh, key = memfd_create("other", 0);
	char path[32];

	EXPECT_EQ(-EINVAL, ATTACH(fd, TOP_BIT, self->key));
	EXPECT_EQ(-EINVAL, ATTACH(fd, HBUF_ATTACH_EXCL, self->key));
	EXPECT_EQ(-EINVAL, ATTACH(fd, 0, self->key, .memory_fd = self->key));
	EXPECT_EQ(-EINVAL, ATTACH(fd, 0, self->key, .config.size = POOL_SIZE));
	EXPECT_EQ(-EINVAL, ATTACH(fd, create, key, .config.align = 96));
	EXPECT_EQ(-EINVAL, ATTACH(fd, create, key, .config.arena_of[1] = HBUF_MAX_TYPES));
	EXPECT_EQ(-EFBIG, ATTACH(fd, create, key, .config.size = UINT64_MAX));
	EXPECT_EQ(-EROFS, ATTACH(fd, create | HBUF_ATTACH_RDONLY, key));
	EXPECT_EQ(-ENOENT, ATTACH(fd, 0, key));
	EXPECT_EQ(-ETIMEDOUT, ATTACH(fd, 0, key, .deadline = 1));
	EXPECT_EQ(-EBADF, ATTACH(fd, 0, -1));
	EXPECT_EQ(-EBADFD, ATTACH(fd, create, fd));

	/* Neither shows that its holder may read the key. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", self->key);
	EXPECT_EQ(-EBADF, ATTACH(fd, 0, open(path, O_PATH)));
	EXPECT_EQ(-EBADF, ATTACH(fd, 0, open(path, O_WRONLY)));
	EXPECT_EQ(2, stat_of(self->fd, 0).clients);
}

static const unsigned int setup_calls[] = {
	HBUF_IOC_INFO,	    HBUF_IOC_STAT,	 HBUF_IOC_GROW,	       HBUF_IOC_TRIM,
	HBUF_IOC_QUOTA,	    HBUF_IOC_CACHE_OPEN, HBUF_IOC_CACHE_CLOSE, HBUF_IOC_END_OPEN,
	HBUF_IOC_END_CLOSE, HBUF_IOC_END_STAT,	 HBUF_IOC_ATTACH,      HBUF_IOC_CLONE,
	HBUF_IOC_END_FD,    HBUF_IOC_HOLD,	 HBUF_IOC_INTERRUPT,   HBUF_IOC_WEAK_FD,
	HBUF_IOC_LANES,
};

TEST_F(abi, every_setup_call_checks_its_size_flags_and_address)
{
	for (int i = 0; i < ARRAY_SIZE(setup_calls); i++) {
		unsigned int cmd = setup_calls[i];
		int fd = cmd == HBUF_IOC_ATTACH ? self->fresh : self->fd;
		uint32_t words[512] = {};

		EXPECT_EQ(-EFAULT, call(fd, cmd, NULL));
		EXPECT_EQ(-EFAULT, call(fd, cmd, self->hole - 2));
		EXPECT_EQ(-EINVAL, call(fd, cmd, words));
		words[0] = sizeof(struct hbuf_ioc_object) - 1;
		EXPECT_EQ(-EINVAL, call(fd, cmd, words));
		words[0] = UINT32_MAX;
		EXPECT_EQ(-E2BIG, call(fd, cmd, words));

		words[0] = sizeof(words);
		words[511] = 1;
		EXPECT_EQ(-E2BIG, call(fd, cmd, words));
		words[511] = 0;
		words[1] = TOP_BIT;
		if (cmd != HBUF_IOC_INFO)
			EXPECT_EQ(cmd == HBUF_IOC_END_STAT ? -EBADF : -EINVAL,
				  call(fd, cmd, words));
	}
	EXPECT_EQ(2, stat_of(self->fd, 0).clients);
}

TEST_F(abi, a_longer_struct_with_a_zero_tail_is_accepted)
{
	struct {
		struct hbuf_ioc_info info;
		char tail[1024];
	} longer = { .info.size = sizeof(longer) };
	struct hbuf_ioc_info *unwritable = (struct hbuf_ioc_info *)(self->edge - 8);

	ASSERT_EQ(0, call(self->reader, HBUF_IOC_INFO, &longer));
	EXPECT_EQ(POOL_SIZE, longer.info.config.size);
	EXPECT_EQ(HBUF_INFO_RDONLY, longer.info.flags);

	unwritable->size = sizeof(*unwritable);
	EXPECT_EQ(-EFAULT, call(self->fd, HBUF_IOC_INFO, unwritable));
}

TEST_F(abi, values_and_ids_are_checked_in_full)
{
	int fd = self->fd, end = END_OPEN(fd, HBUF_END_RECV, "c");
	int cache = OBJECT(fd, HBUF_IOC_CACHE_OPEN);

	ASSERT_TRUE(end > 0 && cache > 0);
	EXPECT_EQ(-EINVAL, OBJECT(fd, HBUF_IOC_TRIM, .value = 1ULL << 63));
	EXPECT_EQ(-EINVAL, OBJECT(fd, HBUF_IOC_CLONE, .value = 1ULL << 63));
	EXPECT_EQ(-EINVAL, OBJECT(fd, HBUF_IOC_HOLD, .value = 1ULL << 63));
	EXPECT_EQ(-EINVAL, OBJECT(fd, HBUF_IOC_CACHE_OPEN, .value = 1ULL << 32));
	EXPECT_EQ(-EBADF, OBJECT(fd, HBUF_IOC_CACHE_CLOSE, .value = 1ULL << 32 | cache));
	EXPECT_EQ(-EBADF, OBJECT(fd, HBUF_IOC_END_CLOSE, .value = 1ULL << 32 | end));
	EXPECT_EQ(-EBADF, OBJECT(fd, HBUF_IOC_END_FD, .value = 1ULL << 32 | end));
	EXPECT_EQ(-EBADF, OBJECT(self->reader, HBUF_IOC_END_CLOSE, .value = end));

	EXPECT_EQ(FD_CLOEXEC, fcntl(OBJECT(fd, HBUF_IOC_END_FD, .value = end), F_GETFD));
	EXPECT_EQ(-EEXIST, OBJECT(fd, HBUF_IOC_END_FD, .value = end));
}

TEST_F(abi, an_end_s_name_and_config_are_checked)
{
	struct hbuf_ioc_end_open unterminated = { .size = sizeof(unterminated), HBUF_END_RECV };
	const uint32_t configure = HBUF_END_RECV | HBUF_END_CONFIG;
	int fd = self->fd;

	memset(unterminated.name, 'x', sizeof(unterminated.name));
	EXPECT_EQ(-EINVAL, call(fd, HBUF_IOC_END_OPEN, &unterminated));
	EXPECT_EQ(-EINVAL, END_OPEN(fd, HBUF_END_RECV, ""));
	EXPECT_EQ(-EINVAL, END_OPEN(fd, HBUF_END_RECV, "a\0b"));
	EXPECT_EQ(-EINVAL, END_OPEN(fd, 0, "c"));
	EXPECT_EQ(-EINVAL, END_OPEN(fd, HBUF_END_RECV | HBUF_END_SEND, "c"));
	EXPECT_EQ(-EINVAL, END_OPEN(fd, HBUF_END_RECV | TOP_BIT, "c"));
	EXPECT_EQ(-EINVAL, END_OPEN(fd, HBUF_END_RECV, "c", .config.depth = 1));
	EXPECT_EQ(-EINVAL, END_OPEN(fd, configure, "c", .config.flags = TOP_BIT));
	EXPECT_EQ(-EMLINK, END_OPEN(fd, configure, "c", .config.depth = HBUF_MAX_DEPTH + 1));
}

TEST_F(abi, a_refused_batch_runs_nothing)
{
	const struct hbuf_op alloc = { HBUF_OP_ALLOC, .len = 64 };
	struct hbuf_op op = alloc, *last = (struct hbuf_op *)self->edge - 1;
	uint64_t ops = (uintptr_t)&op;
	int fd = self->fd;

	EXPECT_EQ(-EINVAL, BATCH(fd, .batch = { ops, 1, TOP_BIT }));
	EXPECT_EQ(-EINVAL, BATCH(fd, .batch = { .ops = ops, .count = 1 }, .reserved = TOP_BIT));
	EXPECT_EQ(-EINVAL, BATCH(fd, .batch = { .ops = ops, .count = 1 }, .done = 2));
	EXPECT_EQ(-EMLINK, BATCH(fd, .batch = { .ops = ops, .count = HBUF_MAX_BATCH + 1 }));
	EXPECT_EQ(1, BATCH(fd, .batch = { .ops = ops, .count = 1 }, .done = 1));
	EXPECT_EQ(-EFAULT, call(fd, HBUF_IOC_BATCH, self->hole));
	EXPECT_EQ(-EFAULT, BATCH(fd, .batch = { .ops = (uintptr_t)self->hole, .count = 1 }));
	EXPECT_EQ(-EFAULT, BATCH(fd, .batch = { .ops = UINT64_MAX - 8, .count = 1 }));

	/* The second result could not be written. */
	*last = alloc;
	EXPECT_EQ(-EFAULT, BATCH(fd, .batch = { .ops = (uintptr_t)last, .count = 2 }));
	EXPECT_EQ(0, stat_of(fd, 0).buffers);
}

TEST_F(abi, each_operation_has_its_own_result)
{
	struct hbuf_op ops[] = { { .code = 0xfff0 }, { .code = HBUF_OP_NOP, .result = 77 } };

	EXPECT_EQ(1, BATCH(self->fd, .batch = { (uintptr_t)ops, 2, HBUF_OPS_STOP }));
	EXPECT_TRUE(ops[0].result == -EOPNOTSUPP && ops[1].result == 77);
	EXPECT_EQ(2, BATCH(self->fd, .batch = { .ops = (uintptr_t)ops, .count = 2 }));
	EXPECT_TRUE(ops[0].result == -EOPNOTSUPP && ops[1].result == 0);
}

TEST_F(abi, operations_refuse_unknown_flags_and_unused_fields)
{
	int fd = self->fd;
	uint64_t offset = alloc_at(fd, 64);

	for (int code = HBUF_OP_NOP; code <= HBUF_OP_NOTICES; code++)
		EXPECT_EQ(-EINVAL, OP(fd, code, .flags = 1 << 15).result);
	EXPECT_EQ(-EINVAL, OP(fd, HBUF_OP_FREE, HBUF_OPF_KEEP, .offset = offset).result);
	EXPECT_EQ(-EINVAL, OP(fd, HBUF_OP_FREE, .offset = offset, .id = 1).result);
	EXPECT_EQ(-EINVAL, OP(fd, HBUF_OP_FREE, .offset = offset, .index = 1).result);
	EXPECT_EQ(-EINVAL, OP(fd, HBUF_OP_FREE, .offset = offset, .handle = 1).result);
	EXPECT_EQ(-EINVAL, OP(fd, HBUF_OP_FREE, .offset = offset, .len = 1).result);
	EXPECT_EQ(-EINVAL, OP(fd, HBUF_OP_FREE, .offset = offset, .value = 1).result);
	EXPECT_EQ(-EINVAL, OP(fd, HBUF_OP_ALLOC, .len = 1, .offset = 64).result);
	EXPECT_EQ(0, OP(fd, HBUF_OP_FREE, .offset = offset).result);
}

TEST_F(abi, offsets_and_lengths_do_not_wrap)
{
	int fd = self->fd, tx = END_OPEN(fd, HBUF_END_SEND, "c");
	int rx = END_OPEN(fd, HBUF_END_RECV, "c");
	uint64_t at = alloc_at(fd, 64), wide = (1ULL << 32) + 1, handle;

	EXPECT_EQ(-EFBIG, OP(fd, HBUF_OP_ALLOC, .len = wide).result);
	EXPECT_EQ(-EFBIG, OP(fd, HBUF_OP_EXTEND, .offset = at, .len = UINT64_MAX).result);
	EXPECT_EQ(-EFAULT, OP(fd, HBUF_OP_FREE, .offset = at + 1).result);
	for (int bit = 21; bit < 64; bit++)
		EXPECT_EQ(-EFAULT, OP(fd, HBUF_OP_FREE, .offset = at + (1ULL << bit)).result);
	EXPECT_EQ(-EMSGSIZE, OP(fd, HBUF_OP_PUBLISH, .offset = at, .len = wide).result);
	EXPECT_EQ(-EMSGSIZE, OP(fd, HBUF_OP_SEND, .id = tx, .offset = at, .len = wide).result);

	handle = OP(fd, HBUF_OP_PUBLISH, .offset = at, .len = 64).handle;
	EXPECT_EQ(-EMSGSIZE,
		  OP(fd, HBUF_OP_SEND, .id = tx, .handle = handle, .offset = at - 1, .len = 1)
			  .result);
	EXPECT_EQ(
		-EMSGSIZE,
		OP(fd, HBUF_OP_SEND, .id = tx, .handle = handle, .offset = at, .len = wide).result);
	EXPECT_EQ(-EMSGSIZE,
		  OP(fd, HBUF_OP_SEND, .id = tx, .handle = handle, .offset = at + 8, .len = -8ULL)
			  .result);
	EXPECT_EQ(0, OP(fd, HBUF_OP_SEND, .id = tx, .handle = handle, .offset = at).result);
	EXPECT_EQ(-EMLINK, OP(fd, HBUF_OP_RECV, .id = rx, .len = wide).result);
	EXPECT_EQ(-EFAULT,
		  OP(fd, HBUF_OP_RECV, .id = rx, .len = 1, .value = UINT64_MAX - 8).result);
	EXPECT_EQ(-EFAULT, OP(fd, HBUF_OP_RECV, .id = rx, .len = 1, .value = 0).result);
	EXPECT_EQ(1, OP(fd, HBUF_OP_RECV, .id = rx, .len = 1, .value = (uintptr_t)self->edge - 64)
			     .result);
}

TEST_F(abi, a_message_that_arrives_in_part_leaves_no_handle)
{
	int fd = self->fd, tx = END_OPEN(fd, HBUF_END_SEND, "c");
	int rx = END_OPEN(fd, HBUF_END_RECV, "c");

	ASSERT_EQ(0, OP(fd, HBUF_OP_SEND, .id = tx, .offset = alloc_at(fd, 64)).result);
	for (size_t room = 8; room < sizeof(struct hbuf_message); room += 8) {
		uint64_t *handle = memset(self->edge - room, 0, room);

		EXPECT_EQ(-EFAULT,
			  OP(fd, HBUF_OP_RECV, .id = rx, .len = 1, .value = (uintptr_t)handle)
				  .result);
		EXPECT_EQ(0, *handle);
	}
}

TEST_F(abi, a_written_message_has_no_unknown_flags_or_padding)
{
	int end = END_OPEN(self->fd, HBUF_END_SEND, "c");
	int fd = OBJECT(self->fd, HBUF_IOC_END_FD, .value = end);
	uint64_t at = alloc_at(self->fd, 64);
	uint64_t handle = OP(self->fd, HBUF_OP_PUBLISH, .offset = at, .len = 64).handle;
	const struct hbuf_message messages[] = {
		{ .handle = handle, .offset = at, .flags = TOP_BIT },
		{ .handle = handle, .offset = at, .reserved = TOP_BIT },
		{ .handle = handle, .offset = at },
	};

	EXPECT_TRUE(write(fd, &messages[0], sizeof(*messages)) < 0 && errno == EINVAL);
	EXPECT_TRUE(write(fd, &messages[1], sizeof(*messages)) < 0 && errno == EINVAL);
	EXPECT_TRUE(write(fd, self->hole, sizeof(*messages)) < 0 && errno == EFAULT);
	EXPECT_EQ(sizeof(*messages), write(fd, &messages[2], sizeof(*messages)));
}

TEST_F(abi, mmap_checks_its_arguments)
{
	int fd = self->fd, cache = OBJECT(fd, HBUF_IOC_CACHE_OPEN);
	size_t page = self->page;

	EXPECT_EQ(-EINVAL, map_error(fd, DATA, page, PROT_READ, MAP_PRIVATE));
	EXPECT_EQ(-EINVAL, map_error(fd, DATA + page, page, PROT_READ, MAP_SHARED));
	EXPECT_EQ(-EINVAL, map_error(fd, DATA, POOL_SIZE + page, PROT_READ, MAP_SHARED));
	EXPECT_EQ(-EINVAL, map_error(fd, HBUF_MMAP_OFFSET(200, 0), page, PROT_READ, MAP_SHARED));
	EXPECT_EQ(-EIDRM, map_error(fd, HBUF_MMAP_OFFSET(HBUF_MMAP_TABLE, 60000), page, PROT_READ,
				    MAP_SHARED));
	EXPECT_EQ(-EBADF, map_error(self->reader, HBUF_MMAP_OFFSET(HBUF_MMAP_CACHE, cache), page,
				    PROT_READ, MAP_SHARED));
}

TEST_F(abi, no_mapping_or_end_keeps_a_client_alive)
{
	int end = END_OPEN(self->fd, HBUF_END_RECV, "c");
	int fd = OBJECT(self->fd, HBUF_IOC_END_FD, .value = end);
	struct hbuf_message message;

	map(self->fd, DATA, POOL_SIZE, READ_WRITE);
	map(self->fd, TABLE, self->page, PROT_READ);
	map_cache(self->fd, OBJECT(self->fd, HBUF_IOC_CACHE_OPEN));
	alloc_at(self->fd, 64);
	close(self->fd);

	EXPECT_EQ(1, stat_of(self->reader, 0).clients);
	EXPECT_EQ(0, stat_of(self->reader, 0).buffers);
	EXPECT_TRUE(read(fd, &message, sizeof(message)) < 0 && errno == EBADF);
}

TEST_HARNESS_MAIN
