// SPDX-License-Identifier: MIT
/*
 * The API for drivers, through the sample driver for QEMU's edu device.
 *
 * Machines: plain iommu
 */
#include <fcntl.h>

#include "../../../samples/kernel/hbuf_edu.h"
#include "helpers/devices.h"
#include "kselftest_harness.h"

#define POOL_SIZE MiB(2)
#define TRACING "/sys/kernel/debug/tracing/"
#define DRIVER "/sys/bus/pci/drivers/hbuf_edu/"

/* The device takes 0.2 s for each piece of up to 4095 bytes. */
#define PIECE_MS 200
#define SHORT 1000
#define LONG KiB(32)

static bool has_iommu(void)
{
	return !access(EDU_SYSFS "/iommu_group", F_OK);
}

static int load_driver(const char *params)
{
	CHECK_EQ(0, load_sample("hbuf_edu", params));
	return open_device("/dev/hbuf-edu");
}

static int copy_fds(int edu, int from_fd, hbuf_handle from, int to_fd, hbuf_handle to, size_t len)
{
	return try_ioctl(edu, HBUF_EDU_COPY,
			 &(struct hbuf_edu_copy){ from_fd, to_fd, from, to, len });
}

static int copy(int edu, struct hbuf_pool *pool, hbuf_handle from, hbuf_handle to, size_t len)
{
	return copy_fds(edu, hbuf_pool_fd(pool), from, hbuf_pool_fd(pool), to, len);
}

/* Returns the driver's refusal, or 0 once the bytes, and no others, have arrived. */
static int round_trip(int edu, struct hbuf_pool *pool, size_t len)
{
	uint64_t used = pool_stats(pool).used;
	hbuf_handle handles[4];
	int ret;

	for (int i = 0; i < 4; i++)
		handles[i] = publish_pattern(pool, len, i);
	ret = copy(edu, pool, handles[0], handles[2], len);
	for (int i = 0; i < 4; i++) {
		CHECK(has_pattern(data_of(pool, handles[i]), len, i == 2 && !ret ? 0 : i));
		CHECK_EQ(0, hbuf_put(pool, handles[i]));
	}
	AWAIT(pool_stats(pool).used == used);
	return ret;
}

/* The disk is behind the IOMMU too, so only this process's calls count. */
static void trace_iommu(void)
{
	char filter[32];

	snprintf(filter, sizeof(filter), "common_pid == %d", getpid());
	write_text(TRACING "events/iommu/filter", filter);
	write_text(TRACING "events/iommu/enable", "1");
	write_text(TRACING "trace", "\n");
}

static int traced(const char *event)
{
	FILE *trace = fopen(TRACING "trace", "r");
	char line[256];
	int count = 0;

	CHECK(trace);
	while (fgets(line, sizeof(line), trace))
		count += !!strstr(line, event);
	CHECK_EQ(0, fclose(trace));
	return count;
}

FIXTURE(edu)
{
	struct hbuf_pool *pool;
};

FIXTURE_SETUP(edu)
{
	NEED_GUEST();
	self->pool = NEW_POOL(.size = POOL_SIZE);
}

FIXTURE_TEARDOWN_PARENT(edu)
{
	if (!in_guest())
		return;
	/* After a failed assertion the harness runs this in the test's own process. */
	close_range(3, ~0U, 0);
	AWAIT(unload_module("hbuf_edu") != -EWOULDBLOCK);
	AWAIT(unload_module("hbuf_scatter") != -EWOULDBLOCK);
	unload_module("hbuf_bounce");
}

TEST_F(edu, round_trip_by_handle)
{
	int edu = load_driver("dma_bits=64");

	EXPECT_TRUE(hbuf_pool_features(self->pool) & HBUF_FEATURE_DMA);
	EXPECT_EQ(0, round_trip(edu, self->pool, 1));
	EXPECT_EQ(0, round_trip(edu, self->pool, 5000));
	check_empty(self->pool);
}

TEST_F(edu, every_provider)
{
	int edu = load_driver("dma_bits=64");

	ASSERT_EQ(0, load_sample("hbuf_scatter", ""));
	EXPECT_EQ(0, round_trip(edu, NEW_POOL(.size = POOL_SIZE, .provider = "scatter"), 5000));
	EXPECT_EQ(0, round_trip(edu, NEW_POOL(.size = POOL_SIZE, .provider = "contig"), SHORT));
	EXPECT_EQ(0, round_trip(edu,
				NEW_POOL(.size = POOL_SIZE, .provider = "memfd",
					 .memory_fd = sealed_memfd(POOL_SIZE, 0)),
				SHORT));
}

TEST_F(edu, rights_and_bad_requests)
{
	struct hbuf_pool *reader = dup_pool(self->pool, HBUF_RDONLY);
	hbuf_handle from = publish_pattern(self->pool, SHORT, 1);
	hbuf_handle to = publish_pattern(self->pool, SHORT, 2);
	int rw = hbuf_pool_fd(self->pool), ro = hbuf_pool_fd(reader);
	int edu = load_driver("dma_bits=64");

	EXPECT_EQ(-EALREADY, copy_fds(edu, ro, from, rw, to, SHORT));
	ASSERT_EQ(0, hbuf_get(reader, from, NULL, NULL));
	ASSERT_EQ(0, hbuf_get(reader, to, NULL, NULL));
	EXPECT_EQ(-EROFS, copy_fds(edu, ro, from, ro, to, SHORT));
	EXPECT_EQ(-EBADF, copy_fds(edu, rw, from, -1, to, SHORT));
	EXPECT_EQ(-EBADF, copy_fds(edu, rw, from, edu, to, SHORT));
	EXPECT_EQ(-ENOTCONN, copy_fds(edu, rw, from, open_device("/dev/hbuf"), to, SHORT));
	EXPECT_EQ(-ESTALE, copy_fds(edu, rw, from, rw, to + (1ULL << 40), SHORT));
	EXPECT_EQ(-EMSGSIZE, copy_fds(edu, rw, from, rw, to, SHORT + 1));
	EXPECT_TRUE(has_pattern(data_of(reader, to), SHORT, 2));

	EXPECT_EQ(0, copy_fds(edu, ro, from, rw, to, SHORT));
	EXPECT_TRUE(has_pattern(data_of(reader, to), SHORT, 1));
	hbuf_pool_close(reader);
	ASSERT_EQ(0, hbuf_put(self->pool, from));
	ASSERT_EQ(0, hbuf_put(self->pool, to));
	AWAIT(!pool_stats(self->pool).used);
}

/* The arm64 guest's memory starts at 1 GiB, and its kernel refuses any narrower mask. */
#ifdef __aarch64__
#define NARROW_MASK "dma_bits=32"
#define NARROW_END GiB(4)
#else
#define NARROW_MASK "dma_bits=24"
#define NARROW_END MiB(16)
#endif

TEST_F(edu, narrow_mask_is_translated_or_refused)
{
	int edu = load_driver(NARROW_MASK);
	struct hbuf_segment segment;

	ASSERT_EQ(1, hbuf_pool_segments(self->pool, &segment, 1));
#ifdef __aarch64__
	if (physical_address(segment.addr) < NARROW_END)
		SKIP(return, "the guest has no free memory left above 4 GiB");
#endif
	ASSERT_LE(NARROW_END, physical_address(segment.addr));
	EXPECT_EQ(has_iommu() ? 0 : -ERANGE, round_trip(edu, self->pool, SHORT));
}

/* A round trip while the device's DMA is of a kind that selftests/modules/hbuf_bounce.c knows. */
static int round_trip_like(struct hbuf_pool *pool, const char *kind)
{
	int edu = load_driver("dma_bits=64"), ret;

	CHECK_EQ(0, load_sample("../../selftests/modules/hbuf_bounce", kind));
	ret = round_trip(edu, pool, SHORT);
	close(edu);
	CHECK_EQ(0, unload_module("hbuf_edu"));
	CHECK_EQ(0, unload_module("hbuf_bounce"));
	return ret;
}

TEST_F(edu, whatever_may_bounce_is_refused)
{
	if (has_iommu())
		SKIP(return, "the device's DMA can be replaced only where there is no IOMMU");
	EXPECT_EQ(-ERANGE, round_trip_like(self->pool, "kind=restricted"));
	if (load_sample("../../selftests/modules/hbuf_bounce", "kind=direct") == -EOPNOTSUPP)
		SKIP(return, "this kernel has no dma_map_ops");
	ASSERT_EQ(0, unload_module("hbuf_bounce"));
	EXPECT_EQ(-ERANGE, round_trip_like(self->pool, "kind=syncs"));
	EXPECT_EQ(-ERANGE, round_trip_like(self->pool, "kind=limited"));
	EXPECT_EQ(0, round_trip_like(self->pool, "kind=direct"));
}

static void copy_up_to_the_limit(int edu, struct hbuf_pool *small)
{
	/* With a run for each page, its scatter table takes 1 MiB. */
	struct hbuf_pool *large = NEW_POOL(.size = MiB(128), .segment_size = MiB(128),
					   .provider = "scatter");
	hbuf_handle near = publish_pattern(small, SHORT, 1), far = publish_pattern(large, SHORT, 2);
	long mib = 0;
	int ret;

	/* Once the segment is mapped, only the pins are left to refuse. */
	CHECK_EQ(0, copy(edu, small, near, near, SHORT));
	do {
		CHECK(write_number(RECORD_LIMIT, mib++));
		ret = copy(edu, small, near, near, SHORT);
	} while (ret == -ETOOMANYREFS);
	CHECK_EQ(0, ret);
	CHECK(mib > 1);

	CHECK_EQ(-ETOOMANYREFS, copy(edu, large, far, far, SHORT));
	CHECK(write_number(RECORD_LIMIT, mib + 1));
	CHECK_EQ(0, copy(edu, large, far, far, SHORT));
}

TEST_F(edu, pins_and_maps_count_against_the_record_limit)
{
	long limit = read_number(RECORD_LIMIT, "");
	int edu = load_driver("dma_bits=64");

	ASSERT_EQ(0, load_sample("hbuf_scatter", ""));
	EXPECT_EQ(0, reap(IN_CHILD(copy_up_to_the_limit(edu, dup_pool(self->pool, 0)))));
	ASSERT_TRUE(write_number(RECORD_LIMIT, limit));
}

TEST_F(edu, dma32_suits_a_32_bit_device)
{
	struct hbuf_pool *low = NEW_POOL(.size = POOL_SIZE, .memory_flags = HBUF_MEMORY_DMA32);

	EXPECT_EQ(0, round_trip(load_driver("dma_bits=32"), low, SHORT));
}

/* Without an IOMMU there is nothing to count, but a new segment still needs new addresses. */
TEST_F(edu, a_segment_is_mapped_once_until_it_is_trimmed)
{
	struct hbuf_pool *pool = NEW_POOL(.size = POOL_SIZE, .max_size = 2 * POOL_SIZE);
	int edu = load_driver("dma_bits=64"), each = has_iommu();

	alloc_buf(pool, POOL_SIZE);
	trace_iommu();
	for (int turn = 1; turn <= 2; turn++) {
		int maps;

		ASSERT_EQ(0, round_trip(edu, pool, SHORT));
		maps = traced(" map: ");
		EXPECT_EQ(each, !!maps);
		ASSERT_EQ(0, round_trip(edu, pool, 2 * SHORT));
		EXPECT_EQ(maps, traced(" map: "));
		EXPECT_EQ(0, traced(" unmap: "));

		ASSERT_EQ(1, hbuf_pool_trim(pool));
		EXPECT_EQ(each, traced(" unmap: "));
		write_text(TRACING "trace", "\n");
	}
	write_text(TRACING "events/iommu/enable", "0");
}

/* Returns once the first bytes of a child's long copy have landed in *@target. */
static pid_t start_long_copy(int edu, struct hbuf_pool *pool, char **target)
{
	volatile hbuf_handle *to = shared_memory(sizeof(*to));
	pid_t child = IN_CHILD({
		hbuf_handle from = publish_pattern(pool, LONG, 1);

		*to = publish_pattern(pool, LONG, 2);
		CHECK_EQ(0, copy(edu, pool, from, *to, LONG));
	});

	AWAIT(*to);
	*target = data_of(pool, *to);
	AWAIT(has_pattern(*target, 64, 1));
	return child;
}

TEST_F(edu, a_killed_process_corrupts_no_later_owner)
{
	char *target;
	void *all;

	kill_and_reap(start_long_copy(load_driver("dma_bits=64"), self->pool, &target));
	await_clients(self->pool, 1);
	EXPECT_EQ(0, pool_stats(self->pool).handles);
	EXPECT_EQ(-ENOSPC, hbuf_alloc(self->pool, POOL_SIZE, &all));
	/* Or the death was not in the middle of the transfer, and proves nothing. */
	ASSERT_FALSE(has_pattern(target, LONG, 1));

	ASSERT_EQ(0, hbuf_alloc_wait(self->pool, POOL_SIZE, &all, hbuf_after_ms(PATIENCE_MS)));
	EXPECT_TRUE(has_pattern(target, LONG, 1));
	fill_pattern(all, POOL_SIZE, 3);
	usleep(2 * PIECE_MS * 1000);
	EXPECT_TRUE(has_pattern(all, POOL_SIZE, 3));
}

TEST_F(edu, removal_waits_for_a_pool_that_only_the_device_keeps)
{
	int edu = load_driver("dma_bits=64"), memory = sealed_memfd(POOL_SIZE, 0);
	struct hbuf_pool *pool = NEW_POOL(.size = POOL_SIZE, .provider = "memfd",
					  .memory_fd = memory);
	char *file = mmap(NULL, POOL_SIZE, PROT_READ, MAP_SHARED, memory, 0), *target;
	struct hbuf_segment segment;

	ASSERT_NE(MAP_FAILED, file);
	ASSERT_EQ(1, hbuf_pool_segments(pool, &segment, 1));
	ASSERT_EQ(0, round_trip(edu, self->pool, SHORT));
	kill_and_reap(start_long_copy(edu, pool, &target));
	target = file + (target - (char *)segment.addr);
	hbuf_pool_close(pool);
	ASSERT_FALSE(has_pattern(target, LONG, 1));

	write_text(DRIVER "unbind", EDU_ADDRESS);
	EXPECT_TRUE(has_pattern(target, LONG, 1));
	EXPECT_EQ(-ENODEV, round_trip(edu, self->pool, SHORT));

	/* The other pool's mapping went with the device, and is made afresh. */
	write_text(DRIVER "bind", EDU_ADDRESS);
	EXPECT_EQ(0, round_trip(edu, self->pool, SHORT));
}

TEST_HARNESS_MAIN
