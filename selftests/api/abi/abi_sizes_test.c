// SPDX-License-Identifier: MIT
/*
 * Pins the rounding of sizes. The figures came from the core and the library of 1.0.0,
 * each of which had its own code for it, and they must never change.
 */
#include <linux/hbuf.h>

#include "helpers/backends.h"
#include "kselftest_harness.h"

#define DIGEST_START UINT64_C(0xcbf29ce484222325)

static const struct hbuf_pool_config pools[] = {
	{ .align = 64 },
	{ .align = 512 },
	{ .align = 4096, .align_from = 1000 },
	{ .align = 65536, .align_from = 5000 },
	{ .align = HBUF_MAX_ALIGN, .align_from = 100000 },
};

static uint64_t add_to_digest(uint64_t digest, uint32_t value)
{
	return (digest ^ value) * UINT64_C(0x100000001b3);
}

/* Every size to well past the small ones, and then steps of about 1%. */
static uint32_t next_size(uint32_t size)
{
	return size + (size < 40000 ? 1 : size / 101);
}

TEST(examples)
{
	CHECK_EQ(64, hbuf_buffer_size(&pools[0], 1, 0));
	CHECK_EQ(128, hbuf_buffer_size(&pools[0], 65, 0));
	CHECK_EQ(1152, hbuf_buffer_size(&pools[0], 1025, 0));
	CHECK_EQ(1280, hbuf_buffer_size(&pools[0], 1025, 256));
	CHECK_EQ(4096, hbuf_buffer_size(&pools[0], 1, 8192));
	CHECK_EQ(30720, hbuf_buffer_size(&pools[0], 30000, 0));
	CHECK_EQ(36864, hbuf_buffer_size(&pools[0], 32769, 0));
	CHECK_EQ(GiB(1), hbuf_buffer_size(&pools[0], GiB(1) - 1, 0));
	/* 961 bytes are below align_from, but the 1024 that they round to are not. */
	CHECK_EQ(960, hbuf_buffer_size(&pools[2], 960, 0));
	CHECK_EQ(4096, hbuf_buffer_size(&pools[2], 961, 0));
}

TEST(classes_are_those_of_the_first_release)
{
	uint64_t digest = DIGEST_START;

	for (uint32_t size = 1; size <= MiB(1); size++) {
		digest = add_to_digest(digest, hbuf_size_class(size));
		digest = add_to_digest(digest, hbuf_class_size(hbuf_size_class(size)));
	}
	CHECK_EQ(UINT64_C(0xf7de2cc3d1281325), digest);
}

TEST(sizes_are_those_of_the_first_release)
{
	uint64_t digest = DIGEST_START;

	for (const struct hbuf_pool_config *pool = pools; pool < pools + ARRAY_SIZE(pools); pool++)
		for (uint32_t align = 0; align <= HBUF_MAX_ALIGN; align = 2 * align ?: 1)
			for (uint32_t size = 1; size <= GiB(1); size = next_size(size))
				digest = add_to_digest(digest, hbuf_buffer_size(pool, size, align));
	CHECK_EQ(UINT64_C(0xa1ed85b51c79611f), digest);
}

BACKEND_FIXTURE(sizes);

/* A batch's allocation goes to the core as it is, past the library's caches. */
TEST_F(sizes, the_core_gives_what_the_header_says)
{
	const struct hbuf_pool_config *config = &pools[2];
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(16), .align = config->align,
					   .align_from = config->align_from);
	struct hbuf_batch *batch;
	void *buf = NULL;

	ASSERT_EQ(0, hbuf_batch_create(&batch, pool, 1, 0));
	for (uint32_t size = 1; size <= MiB(2); size += size / 16 + 1) {
		ASSERT_EQ(0, hbuf_batch_alloc(batch, size, &buf));
		ASSERT_EQ(0, hbuf_batch_run(batch, HBUF_NOWAIT));
		CHECK_EQ(hbuf_buffer_size(config, size, 0), hbuf_usable_size(pool, buf));
		ASSERT_EQ(0, hbuf_free(pool, buf));
	}
	hbuf_batch_destroy(batch);
}

TEST_HARNESS_MAIN
