// SPDX-License-Identifier: MIT
/* Each request of the ABI, on the module, while the kernel fails its allocations and copies. */
#include <fcntl.h>

#include "helpers/devices.h"
#include "helpers/faults.h"
#include "kselftest_harness.h"

#define DEBUGFS "/sys/kernel/debug/"

static int fail_nth;

static int clone_client(int fd)
{
	return OBJECT(fd, HBUF_IOC_CLONE);
}

static void close_fd(int fd)
{
	CHECK_EQ(0, close(fd));
}

static void arm(int nth)
{
	char text[16];
	int len = snprintf(text, sizeof(text), "%d", nth);

	CHECK_EQ(len, pwrite(fail_nth, text, len, 0));
}

/* The failure can also strike these two calls, which uses it up. */
static bool disarm(void)
{
	char left = 0;

	if (pread(fail_nth, &left, 1, 0) == 1 && left == '0')
		return true;
	CHECK(pwrite(fail_nth, "0", 1, 0) == 1 || errno == EFAULT);
	return false;
}

/* Each of the module's files holds it. Leaked memory is for kmemleak to find. */
static long resources(void)
{
	return read_number("/sys/module/hbuf/refcnt", "");
}

/* The kernel's caches of objects and pages refill when they happen to be empty. */
static const struct fault_host host = {
	create_pool, clone_client, close_fd, arm, disarm, resources, .wanders = true,
};

static int error_of(long ret)
{
	return ret < 0 ? -errno : ret;
}

static int do_open(struct fault_world *w)
{
	return error_of(open("/dev/hbuf", O_RDWR));
}

static void open_fresh(struct fault_world *w)
{
	w->spare_fds[0] = open_device("/dev/hbuf");
	w->spare_fds[1] = sealed_memfd(KiB(16), 0);
}

/* The key is the memory too, if the provider takes any. */
#define CREATE(w, flags, ...)                                                               \
	ATTACH((w)->spare_fds[0], HBUF_ATTACH_CREATE | HBUF_ATTACH_EXCL | (flags),          \
	       (w)->spare_fds[1], (flags) == HBUF_ATTACH_MEMORY_FD ? (w)->spare_fds[1] : 0, \
	       .config = { .size = KiB(16), __VA_ARGS__ })

static int do_create_pages(struct fault_world *w)
{
	return CREATE(w, 0);
}

static int do_create_on_node(struct fault_world *w)
{
	return CREATE(w, 0, .memory_flags = HBUF_MEMF_NODE);
}

static int do_create_contig(struct fault_world *w)
{
	return CREATE(w, 0, .provider = "contig");
}

static int do_create_memfd(struct fault_world *w)
{
	return CREATE(w, HBUF_ATTACH_MEMORY_FD, .provider = "memfd");
}

static void create_other(struct fault_world *w)
{
	open_fresh(w);
	MUST(do_create_pages(w));
}

static int do_inspect_key(struct fault_world *w)
{
	return CALL(w->fd, HBUF_IOC_INSPECT, hbuf_ioc_inspect, HBUF_INSPECTF_KEY, w->spare_fds[1]);
}

static int do_clone(struct fault_world *w)
{
	return clone_client(w->fd);
}

static int do_end_fd(struct fault_world *w)
{
	return OBJECT(w->fd, HBUF_IOC_END_FD, .value = w->rx);
}

static int do_hold(struct fault_world *w)
{
	return OBJECT(w->fd, HBUF_IOC_HOLD);
}

static int do_export(struct fault_world *w)
{
	return OBJECT(w->fd, HBUF_IOC_EXPORT, .value = w->handle);
}

static void open_dmabuf(struct fault_world *w)
{
	populate(w);
	w->spare_fds[0] = MUST(do_export(w));
}

static int do_import(struct fault_world *w)
{
	return CALL(w->fd, HBUF_IOC_IMPORT, hbuf_ioc_import, .fd = w->spare_fds[0],
		    .offset = w->private);
}

static void open_hold(struct fault_world *w)
{
	w->spare_fds[0] = MUST(do_hold(w));
}

static int do_hold_segment(struct fault_world *w)
{
	return OBJECT(w->spare_fds[0], HBUF_IOC_HOLD_SEGMENT);
}

static void open_ends(struct fault_world *w)
{
	populate(w);
	w->spare_fds[0] = MUST(do_end_fd(w));
	w->spare_fds[1] = MUST(OBJECT(w->fd, HBUF_IOC_END_FD, .value = w->tx));
}

static int do_read_messages(struct fault_world *w)
{
	struct hbuf_message messages[2];

	return error_of(read(w->spare_fds[0], messages, sizeof(messages)));
}

static int do_read_notices(struct fault_world *w)
{
	struct hbuf_notice notice;

	return error_of(read(w->fd, &notice, sizeof(notice)));
}

static int do_write(struct fault_world *w)
{
	struct hbuf_message message = { .offset = w->private };

	return error_of(write(w->spare_fds[1], &message, sizeof(message)));
}

/* A mapping keeps the module loaded. The failure may strike munmap() instead, but only once. */
static int map_and_unmap(int fd, uint64_t offset, int prot)
{
	void *addr = mmap(NULL, KiB(4), prot, MAP_SHARED, fd, offset);

	if (addr == MAP_FAILED)
		return -errno;
	CHECK(!munmap(addr, KiB(4)) || !munmap(addr, KiB(4)));
	return 0;
}

static int do_map_data(struct fault_world *w)
{
	return map_and_unmap(w->fd, DATA, READ_WRITE);
}

static int do_map_queue(struct fault_world *w)
{
	return map_and_unmap(w->fd, HBUF_MMAP_OFFSET(HBUF_MMAP_QUEUE, w->rx), PROT_READ);
}

#define CASE(request, ...)                                  \
	{                                                   \
		.name = #request, do_##request, __VA_ARGS__ \
	}

static const struct fault_case module_cases[] = {
	CASE(open, .allocates = true, .gives_fd = true),
	CASE(create_pages, open_fresh, .allocates = true),
	CASE(create_on_node, open_fresh, .allocates = true),
	CASE(create_contig, open_fresh, .allocates = true),
	CASE(create_memfd, open_fresh, .allocates = true),
	CASE(inspect_key, create_other),
	CASE(clone, .allocates = true, .gives_fd = true),
	CASE(end_fd, .allocates = true, .gives_fd = true),
	CASE(hold, .allocates = true, .gives_fd = true),
	CASE(hold_segment, open_hold),
	CASE(export, populate, .allocates = true, .gives_fd = true),
	CASE(import, open_dmabuf, .allocates = true),
	CASE(read_messages, open_ends),
	CASE(read_notices, populate),
	CASE(write, open_ends),
	CASE(map_data, .allocates = true),
	CASE(map_queue, .allocates = true),
	{},
};

FIXTURE(faults){};

FIXTURE_SETUP(faults)
{
	static const char *const settings[] = {
		DEBUGFS "failslab/ignore-gfp-wait",
		DEBUGFS "failslab/verbose",
		DEBUGFS "fail_page_alloc/ignore-gfp-wait",
		DEBUGFS "fail_page_alloc/ignore-gfp-highmem",
		DEBUGFS "fail_page_alloc/min-order",
		DEBUGFS "fail_page_alloc/verbose",
		DEBUGFS "fail_usercopy/verbose",
	};

	if (!in_guest())
		SKIP(return, "it would change this machine's settings for fault injection");
	fail_nth = open("/proc/self/fail-nth", O_RDWR);
	if (fail_nth < 0)
		SKIP(return, "this kernel has no fault injection: use KERNEL=debug");
	for (int i = 0; i < ARRAY_SIZE(settings); i++)
		ASSERT_TRUE(write_number(settings[i], 0));
	/* An earlier test's ring may hold the module a little longer. */
	AWAIT(!resources());
}

FIXTURE_TEARDOWN(faults)
{
}

TEST_F_TIMEOUT(faults, in_the_core, 280)
{
	for (const struct fault_case *test = core_fault_cases; test->name; test++)
		fail_each(&host, test);
}

TEST_F_TIMEOUT(faults, in_descriptors_providers_and_mappings, 280)
{
	for (const struct fault_case *test = module_cases; test->name; test++)
		fail_each(&host, test);
}

TEST_HARNESS_MAIN
