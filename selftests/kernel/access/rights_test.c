// SPDX-License-Identifier: MIT
/* What the module promises whatever a client does, tried by an ordinary user on its own pool. */
#include <fcntl.h>
#include <liburing.h>
#include <linux/userfaultfd.h>
#include <sys/syscall.h>

#include "helpers/devices.h"
#include "helpers/raw.h"
#include "kselftest_harness.h"

#define POOL_SIZE MiB(2)
#define USER 61001

FIXTURE(rights)
{
	char directory[PATH_MAX];
	int fd, reader;
	size_t page;
};

FIXTURE_VARIANT(rights)
{
	char provider[HBUF_MAX_PROVIDER_NAME];
	bool own_memory;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(rights, pages) { .provider = "pages" };
FIXTURE_VARIANT_ADD(rights, contig) { .provider = "contig" };
FIXTURE_VARIANT_ADD(rights, memfd) { .provider = "memfd", .own_memory = true };
/* clang-format on */

FIXTURE_SETUP(rights)
{
	struct hbuf_ioc_attach args = { sizeof(args), HBUF_ATTACH_CREATE,
					.config.size = POOL_SIZE };

	enter_scratch(self->directory);
	if (!geteuid())
		become_user(USER, USER);
	args.key_fd = MUST(open("key", O_RDWR | O_CREAT, 0600));
	memcpy(args.config.provider, variant->provider, sizeof(variant->provider));
	if (variant->own_memory) {
		args.flags |= HBUF_ATTACH_MEMORY_FD;
		args.memory_fd = sealed_memfd(POOL_SIZE, 0);
	}
	self->fd = open_device("/dev/hbuf");
	self->reader = open_device("/dev/hbuf");
	self->page = getpagesize();
	ASSERT_EQ(0, call(self->fd, HBUF_IOC_ATTACH, &args));
	ASSERT_EQ(0, ATTACH(self->reader, .key_fd = open("key", O_RDONLY)));
}

FIXTURE_TEARDOWN_PARENT(rights)
{
	remove_scratch(self->directory);
}

static uint64_t pool_id(int fd)
{
	struct hbuf_ioc_info info = { .size = sizeof(info) };

	MUST(call(fd, HBUF_IOC_INFO, &info));
	return info.pool_id;
}

static bool is_listed(uint64_t id)
{
	struct hbuf_report *first;
	bool found = false;

	MUST(hbuf_inspect_all(&first));
	for (struct hbuf_report *report = first; report; report = report->next)
		found |= report->id == id;
	hbuf_report_free(first);
	return found;
}

TEST_F(rights, no_key_file_no_pool)
{
	int fresh = open_device("/dev/hbuf");
	int useless[] = { open("key", O_PATH), open("key", O_WRONLY), open("key", O_ACCMODE) };
	uint64_t id = pool_id(self->fd);
	struct hbuf_report *report;
	struct hbuf_pool *pool;

	for (int i = 0; i < ARRAY_SIZE(useless); i++) {
		EXPECT_EQ(-EBADF, ATTACH(fresh, .key_fd = MUST(useless[i])));
		EXPECT_EQ(-EBADF, CALL(fresh, HBUF_IOC_INSPECT, hbuf_ioc_inspect, HBUF_INSPECTF_KEY,
				       useless[i]));
	}

	ASSERT_EQ(0, chmod("key", 0400));
	EXPECT_EQ(-EACCES, hbuf_pool_open(&pool, "key", 0, NULL));
	EXPECT_TRUE(is_listed(id));

	ASSERT_EQ(0, chmod("key", 0));
	EXPECT_EQ(-EACCES, hbuf_pool_open(&pool, "key", HBUF_RDONLY, NULL));
	EXPECT_EQ(-EACCES, hbuf_inspect(&report, "key"));
	EXPECT_FALSE(is_listed(id));

	ASSERT_EQ(0, unlink("key"));
	EXPECT_EQ(-ENOENT, ATTACH(fresh, .key_fd = open("key", O_RDWR | O_CREAT, 0600)));
	EXPECT_EQ(2, stat_of(self->fd, 0).clients);
}

static bool can_supply_pages(void *addr, size_t size)
{
	struct uffdio_register range = { { (uintptr_t)addr, size },
					 .mode = UFFDIO_REGISTER_MODE_MISSING };
	int fd = syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
	bool can = fd >= 0 && !call(fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }) &&
		   !call(fd, UFFDIO_REGISTER, &range);

	close(fd);
	return can;
}

static bool can_register(struct iovec *range)
{
	struct io_uring uring;
	bool can;

	if (io_uring_queue_init(1, &uring, 0))
		return false;
	can = !io_uring_register_buffers(&uring, range, 1);
	io_uring_queue_exit(&uring);
	return can;
}

static void check_unwritable(void *addr, size_t size)
{
	int memory = MUST(open("/proc/self/mem", O_RDWR)), zero = MUST(open("/dev/zero", O_RDONLY));
	struct iovec from = { &zero, 1 }, to = { addr, 1 };
	uintptr_t start = (uintptr_t)addr;
	char path[64];

	CHECK(mprotect(addr, size, READ_WRITE) && errno == EACCES);
	CHECK(read(zero, addr, 1) < 0 && errno == EFAULT);
	CHECK_EQ(-1, pwrite(memory, "x", 1, start));
	CHECK_EQ(-1, process_vm_writev(getpid(), &from, 1, &to, 1, 0));
	CHECK_EQ(-1, madvise(addr, size, MADV_POPULATE_WRITE));
	CHECK_EQ(-1, madvise(addr, size, MADV_REMOVE));
	CHECK(!can_supply_pages(addr, size));
	CHECK(!can_register(&to));

	snprintf(path, sizeof(path), "/proc/self/map_files/%zx-%zx", (size_t)start, start + size);
	CHECK(open(path, O_RDWR) < 0 && errno == EPERM);
	close(memory);
	close(zero);
}

/* The calls that make one mapping from another may fail, or else give no more than it had. */
static void check_stays_read_only(int fd, uint64_t offset)
{
	size_t page = getpagesize();
	void *addr = map(fd, offset, page, PROT_READ), *other;
	void *before = memcpy(shared_memory(page), addr, page);

	CHECK(map_error(fd, offset, page, READ_WRITE, MAP_SHARED) < 0);
	CHECK_EQ(-EINVAL, map_error(fd, offset, page, READ_WRITE, MAP_PRIVATE));
	check_unwritable(addr, page);

	addr = mremap(addr, page, page, MREMAP_MAYMOVE | MREMAP_FIXED, shared_memory(page));
	CHECK(addr != MAP_FAILED);
	check_unwritable(addr, page);

	other = mremap(addr, 0, 2 * page, MREMAP_MAYMOVE);
	if (other != MAP_FAILED) {
		check_unwritable(other, 2 * page);
		CHECK_EQ(0, munmap(other, 2 * page));
	}
	remap_file_pages(addr, page, 0, 0, 0);
	check_unwritable(addr, page);
	CHECK_EQ(0, memcmp(before, addr, page));
	CHECK_EQ(0, munmap(addr, page));
}

TEST_F(rights, a_reader_s_mapping_stays_read_only)
{
	fill_pattern(map(self->fd, DATA, self->page, READ_WRITE), self->page, 1);
	EXPECT_EQ(-EROFS, map_error(self->reader, DATA, self->page, READ_WRITE, MAP_SHARED));
	check_stays_read_only(self->reader, DATA);
}

TEST_F(rights, a_reader_s_export_stays_read_only)
{
	uint64_t handle = publish_new(self->fd, self->page);
	int dmabuf;

	MUST_OP(self->reader, HBUF_OP_GET, .handle = handle);
	EXPECT_EQ(-EROFS, OBJECT(self->reader, HBUF_IOC_EXPORT, HBUF_EXPORTF_WRITE, handle));
	dmabuf = MUST(OBJECT(self->reader, HBUF_IOC_EXPORT, .value = handle));
	EXPECT_EQ(O_RDONLY, fcntl(dmabuf, F_GETFL) & O_ACCMODE);
	check_stays_read_only(dmabuf, 0);
}

static int reopen(int fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return open(path, O_RDWR);
}

TEST_F(rights, a_reader_gets_no_better_descriptor)
{
	int clone = MUST(OBJECT(self->reader, HBUF_IOC_CLONE)), fresh = MUST(reopen(self->reader));
	uint64_t handle = publish_new(self->fd, self->page);

	EXPECT_EQ(-EROFS, OP(clone, HBUF_OP_ALLOC, .len = 1).result);
	EXPECT_EQ(-EISCONN, ATTACH(self->reader, .key_fd = open("key", O_RDWR)));
	EXPECT_EQ(-ENOTCONN, OBJECT(fresh, HBUF_IOC_CLONE));
	EXPECT_EQ(-EROFS, ATTACH(fresh, HBUF_ATTACH_CREATE, open("key", O_RDONLY)));
	EXPECT_EQ(-1, reopen(clone));
	MUST_OP(clone, HBUF_OP_GET, .handle = handle);
	EXPECT_EQ(-1, reopen(MUST(OBJECT(clone, HBUF_IOC_EXPORT, .value = handle))));
}

#define BIT(nr) (UINT64_C(1) << (nr))
#define IOC_BIT(cmd) BIT(_IOC_NR(cmd))

/* A command that is added later fails this test, until it is refused or listed here. */
TEST_F(rights, a_reader_has_only_the_commands_that_read)
{
	const uint64_t ops = BIT(HBUF_OP_NOP) | BIT(HBUF_OP_GET) | BIT(HBUF_OP_PUT) |
			     BIT(HBUF_OP_SEND) | BIT(HBUF_OP_RECV) | BIT(HBUF_OP_FLUSH) |
			     BIT(HBUF_OP_NOTICES) | BIT(HBUF_OP_TABLE_LOOKUP) |
			     BIT(HBUF_OP_TABLE_STAT) | BIT(HBUF_OP_ATTR_GET) |
			     BIT(HBUF_OP_RECEIVERS);
	const uint64_t calls = IOC_BIT(HBUF_IOC_INFO) | IOC_BIT(HBUF_IOC_STAT) |
			       IOC_BIT(HBUF_IOC_END_OPEN) | IOC_BIT(HBUF_IOC_END_CLOSE) |
			       IOC_BIT(HBUF_IOC_END_STAT) | IOC_BIT(HBUF_IOC_SHUTDOWN) |
			       IOC_BIT(HBUF_IOC_TABLE_OPEN) | IOC_BIT(HBUF_IOC_KEYVAL_FIND) |
			       IOC_BIT(HBUF_IOC_INSPECT) | IOC_BIT(HBUF_IOC_INTERRUPT);
	int fd = self->reader;

	for (int nr = 0; nr < 64; nr++) {
		struct hbuf_ioc_end_open zeros = { .size = sizeof(zeros) };
		int ret = OP(fd, nr).result;

		if (ret != -EOPNOTSUPP) {
			EXPECT_EQ(!(ops & BIT(nr)), ret == -EROFS) TH_LOG("operation %d", nr);
		}

		/* A call checks its arguments first, and some need a name. */
		ret = call(fd, _IO(HBUF_IOC_TYPE, nr), &zeros);
		if (ret == -EINVAL)
			ret = NAMED(fd, _IO(HBUF_IOC_TYPE, nr), .name = "n");
		if (ret != -ENOTTY) {
			EXPECT_EQ(!(calls & BIT(nr)), ret == -EROFS) TH_LOG("ioctl %d", nr);
		}
	}
	EXPECT_EQ(-EROFS, CALL(fd, HBUF_IOC_STAT, hbuf_ioc_stat, HBUF_STAT_RECLAIM));
	EXPECT_EQ(-EROFS, NAMED(fd, HBUF_IOC_TABLE_OPEN, HBUF_TABLEF_CREATE, .name = "t"));
	EXPECT_EQ(-EROFS, END_OPEN(fd, HBUF_END_SEND, "c"));
	EXPECT_EQ(-EROFS, END_OPEN(fd, HBUF_END_RECV | HBUF_END_CONFIG, "c",
				   .config.flags = HBUF_CHANF_READERS_SEND));
}

TEST_F(rights, no_command_writes_its_results_into_a_reader_s_mapping)
{
	int tx = MUST(END_OPEN(self->fd, HBUF_END_SEND, "c"));
	int rx = MUST(END_OPEN(self->reader, HBUF_END_RECV, "c"));
	void *data = map(self->reader, DATA, self->page, PROT_READ);
	uint64_t at = (uintptr_t)data;

	MUST_OP(self->fd, HBUF_OP_SEND, .id = tx, .offset = alloc_at(self->fd, 64));
	EXPECT_EQ(-EFAULT, OP(self->reader, HBUF_OP_RECV, .id = rx, .len = 1, .value = at).result);
	EXPECT_EQ(-EFAULT, BATCH(self->reader, .batch = { .ops = at, .count = 1 }));
	EXPECT_EQ(-EFAULT, CALL(self->reader, HBUF_IOC_INSPECT, hbuf_ioc_inspect, .len = self->page,
				.records = at));
	EXPECT_EQ(0, memcmp(data, shared_memory(self->page), self->page));
}

/* @fd has no reference to @handle, and does not own the buffer at @private. */
static void check_no_claim(int fd, bool writable, uint64_t handle, uint64_t private)
{
	int tx = MUST(END_OPEN(fd, HBUF_END_SEND, "c")), refusal = writable ? -EALREADY : -EROFS;
	uint64_t offset = MUST_OP(fd, HBUF_OP_GET, .handle = handle).offset;

	MUST_OP(fd, HBUF_OP_PUT, .handle = handle);
	CHECK_EQ(-EALREADY, OP(fd, HBUF_OP_PUT, .handle = handle).result);
	CHECK_EQ(-EALREADY,
		 OP(fd, HBUF_OP_SEND, .id = tx, .handle = handle, .offset = offset).result);
	CHECK_EQ(-EALREADY, OBJECT(fd, HBUF_IOC_EXPORT, .value = handle));
	CHECK_EQ(refusal, OP(fd, HBUF_OP_TAKE, .handle = handle).result);
	CHECK_EQ(refusal, OP(fd, HBUF_OP_FREE, .offset = offset).result);

	CHECK_EQ(-EALREADY, OP(fd, HBUF_OP_SEND, .id = tx, .offset = private).result);
	CHECK_EQ(refusal, OP(fd, HBUF_OP_FREE, .offset = private).result);
	CHECK_EQ(refusal, OP(fd, HBUF_OP_PUBLISH, .offset = private).result);
	CHECK_EQ(refusal, OP(fd, HBUF_OP_EXTEND, .offset = private, .len = KiB(64)).result);
}

TEST_F(rights, nobody_releases_what_another_holds)
{
	int fd = self->fd, other = MUST(OBJECT(fd, HBUF_IOC_CLONE));
	int tx = MUST(END_OPEN(fd, HBUF_END_SEND | HBUF_END_CONFIG, "c",
			       .config.flags = HBUF_CHANF_READERS_SEND));
	int cache = MUST(OBJECT(fd, HBUF_IOC_CACHE_OPEN));
	int keyval = MUST(NAMED(fd, HBUF_IOC_KEYVAL_CREATE, .name = "k"));
	uint64_t private = alloc_at(fd, self->page), held = publish_new(fd, self->page);
	uint64_t queued =
		MUST_OP(fd, HBUF_OP_SEND, .id = tx, .offset = alloc_at(fd, self->page)).handle;

	EXPECT_EQ(-EBADF, OBJECT(other, HBUF_IOC_END_CLOSE, .value = tx));
	EXPECT_EQ(-EBADF, OBJECT(other, HBUF_IOC_CACHE_CLOSE, .value = cache));
	EXPECT_EQ(-EREMOTE, OBJECT(other, HBUF_IOC_KEYVAL_FREE, .value = keyval));
	EXPECT_EQ(-EALREADY, OP(fd, HBUF_OP_PUT, .handle = queued).result);
	check_no_claim(other, true, held, private);
	check_no_claim(other, true, queued, private);
	check_no_claim(self->reader, false, held, private);
	check_no_claim(self->reader, false, queued, private);
	MUST_OP(other, HBUF_OP_GET, .handle = held);
	EXPECT_EQ(-EBUSY, OP(other, HBUF_OP_TAKE, .handle = held).result);

	close(other);
	close(self->reader);
	EXPECT_EQ(3, stat_of(fd, 0).buffers);
	EXPECT_EQ(1, stat_of(fd, 0).own_buffers);
	EXPECT_EQ(0, OP(fd, HBUF_OP_TAKE, .handle = held).result);
}

TEST_F(rights, not_even_a_writer_can_write_the_tables)
{
	int table = MUST(NAMED(self->fd, HBUF_IOC_TABLE_OPEN, HBUF_TABLEF_CREATE, .name = "t"));
	int rx = MUST(END_OPEN(self->fd, HBUF_END_RECV, "c"));

	publish_new(self->fd, 64);
	MUST_OP(self->fd, HBUF_OP_TABLE_INSERT, .id = table);
	check_stays_read_only(self->fd, TABLE);
	check_stays_read_only(self->reader, TABLE);
	check_stays_read_only(self->fd, HBUF_MMAP_OFFSET(HBUF_MMAP_TABLE, table));
	check_stays_read_only(self->fd, HBUF_MMAP_OFFSET(HBUF_MMAP_QUEUE, rx));
}

/* Fills a cache with nonsense, and with claims to buffers that are not its client's to free. */
static void scribble(struct hbuf_cache_map *cache, const uint64_t claims[2], uint64_t *seed)
{
	uint32_t *words = (uint32_t *)cache;

	for (size_t i = 0; i < sizeof(*cache) / sizeof(*words); i++) {
		uint64_t dice = random_next(seed);

		words[i] = dice & 1 ? claims[dice >> 1 & 1] >> HBUF_GRAIN_SHIFT :
				      (uint32_t)(dice >> 32) >> (dice >> 2 & 31);
	}
}

TEST_F(rights, a_scribbled_cache_gains_nothing)
{
	int fd = self->fd, other = OBJECT(fd, HBUF_IOC_CLONE);
	const uint64_t claims[] = { alloc_at(other, 64), alloc_at(fd, 64) };
	uint64_t handle = OP(fd, HBUF_OP_PUBLISH, .offset = claims[1], .len = 64).handle;
	uint64_t seed = random_seed();

	for (int round = 0; round < 8; round++) {
		int id = OBJECT(fd, HBUF_IOC_CACHE_OPEN),
		    stack = random_below(&seed, HBUF_CACHE_STACKS);
		struct hbuf_cache_map *cache = map_cache(fd, id);

		scribble(cache, claims, &seed);
		EXPECT_EQ(2, stat_of(other, round % 2 ? HBUF_STAT_RECLAIM : 0).buffers);
		EXPECT_EQ(0, OP(fd, HBUF_OP_DRAIN, .id = id, .index = stack).result);
		scribble(cache, claims, &seed);
		EXPECT_EQ(0, OP(fd, HBUF_OP_REFILL, .id = id, .index = stack, .len = 64,
				.value = HBUF_STACK_ENTRIES)
				     .result);
		EXPECT_EQ(0, OP(fd, HBUF_OP_DRAIN, HBUF_OPF_ALL, .id = id).result);
		scribble(cache, claims, &seed);
		EXPECT_EQ(-EINVAL,
			  OP(fd, HBUF_OP_DRAIN, .id = id, .index = HBUF_CACHE_STACKS).result);
		EXPECT_EQ(-EINVAL, OP(fd, HBUF_OP_REFILL, .id = id, .len = 64,
				      .value = HBUF_STACK_ENTRIES + 1)
					   .result);
		EXPECT_EQ(0, OBJECT(fd, HBUF_IOC_CACHE_CLOSE, .value = id));
	}

	EXPECT_EQ(0, stat_of(fd, 0).own_buffers);
	for (int i = 0; i < ARRAY_SIZE(claims); i++) {
		EXPECT_EQ(-EALREADY, OP(fd, HBUF_OP_FREE, .offset = claims[i]).result);
		EXPECT_EQ(-EALREADY, OP(fd, HBUF_OP_PUBLISH, .offset = claims[i]).result);
	}
	EXPECT_EQ(0, OP(other, HBUF_OP_FREE, .offset = claims[0]).result);
	EXPECT_EQ(0, OP(fd, HBUF_OP_PUT, .handle = handle).result);
	alloc_at(other, POOL_SIZE);
}

/* A dma-buf shows the pages that the module holds, which are those that a device would see. */
TEST_F(rights, no_hole_can_be_punched)
{
	static const int advice[] = { MADV_DONTNEED, MADV_FREE, MADV_PAGEOUT, MADV_REMOVE };
	struct hbuf_cache_map *cache = map_cache(self->fd, OBJECT(self->fd, HBUF_IOC_CACHE_OPEN));
	int dmabuf = OBJECT(self->fd, HBUF_IOC_EXPORT, .value = publish_new(self->fd, POOL_SIZE));
	char *data = map(self->fd, DATA, POOL_SIZE, READ_WRITE);
	char *held = map(dmabuf, 0, POOL_SIZE, PROT_READ);

	EXPECT_TRUE(madvise(cache, sizeof(*cache), MADV_REMOVE) && errno == EPERM);
	EXPECT_EQ(-1,
		  fallocate(self->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, POOL_SIZE));
	EXPECT_EQ(-1, ftruncate(self->fd, 0));

	/* Nothing can protect the user's own memfd from MADV_REMOVE, and the manual says so. */
	for (int i = 0; i < ARRAY_SIZE(advice) - variant->own_memory; i++) {
		fill_pattern(data, KiB(128), i);
		madvise(data, self->page, advice[i]);
		madvise(data, POOL_SIZE, advice[i]);
		EXPECT_TRUE(has_pattern(data, KiB(128), i));
		fill_pattern(data, KiB(128), ~i);
		EXPECT_TRUE(has_pattern(held, KiB(128), ~i));
	}
}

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

/* A program cannot see the clamps against speculation, only the checks in front of them. */
TEST_F(rights, every_index_is_refused_from_its_bound_up)
{
	int fd = self->fd, hold = MUST(OBJECT(fd, HBUF_IOC_HOLD));
	int table = MUST(NAMED(fd, HBUF_IOC_TABLE_OPEN, HBUF_TABLEF_CREATE, 1024, "t"));
	int cache = MUST(OBJECT(fd, HBUF_IOC_CACHE_OPEN));
	uint64_t handle = publish_new(fd, 64);

	for (int bit = 0; bit < 32; bit++) {
		uint32_t past = BIT(bit) - 1;

		EXPECT_EQ(-EINVAL,
			  OP(fd, HBUF_OP_ALLOC, .len = 1, .index = HBUF_MAX_TYPES + past).result);
		EXPECT_EQ(-EINVAL, OBJECT(fd, HBUF_IOC_CACHE_OPEN, .value = HBUF_MAX_TYPES + past));
		EXPECT_EQ(-EINVAL,
			  OP(fd, HBUF_OP_DRAIN, .id = cache, .index = HBUF_CACHE_STACKS + past)
				  .result);
		EXPECT_EQ(-EFAULT, OP(fd, HBUF_OP_FREE, .offset = POOL_SIZE + 64ULL * past).result);
		EXPECT_EQ(-ENOENT, OBJECT(hold, HBUF_IOC_HOLD_SEGMENT, .value = 1 + past));
		EXPECT_EQ(-ERANGE,
			  OP(fd, HBUF_OP_TABLE_SET, .id = table, .index = 1024 + past).result);
		EXPECT_EQ(-ENOENT,
			  OP(fd, HBUF_OP_TABLE_LOOKUP, HBUF_OPF_AT, .id = table, .index = past)
				  .result);
		EXPECT_EQ(-ENOENT,
			  OP(fd, HBUF_OP_TABLE_LOOKUP, HBUF_OPF_NEXT, .id = table, .index = past)
				  .result);
		EXPECT_EQ(-ESTALE, OP(fd, HBUF_OP_GET, .handle = handle ^ BIT(bit)).result);
		EXPECT_EQ(-EIDRM, OP(fd, HBUF_OP_TABLE_STAT, .id = table + 1 + past).result);
	}
}

TEST_HARNESS_MAIN
