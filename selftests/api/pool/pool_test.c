// SPDX-License-Identifier: MIT
/* Opening a pool, and sharing it with other clients. */
#include <limits.h>

#include "kselftest_harness.h"
#include "helpers/backends.h"

BACKEND_FIXTURE(pool);

TEST_F(pool, null_params_ask_for_the_defaults)
{
	struct hbuf_pool_params params;

	self->pool = open_pool(variant->flags, NULL);
	memset(&params, 0xff, sizeof(params));
	hbuf_pool_get_params(self->pool, &params);
	EXPECT_EQ(MiB(64), params.size);
	EXPECT_EQ(MiB(64), params.max_size);
	EXPECT_EQ(MiB(64), params.segment_size);
	EXPECT_EQ(0, params.quota);
	EXPECT_EQ(64, params.align);
	EXPECT_EQ(0, params.key_mode);
	EXPECT_EQ(0, params.key_group);
	for (int i = 0; i < HBUF_TYPES; i++) {
		EXPECT_EQ(KiB(64), params.block_size[i]);
		EXPECT_EQ(0, params.arena_of[i]);
	}
}

TEST_F(pool, params_read_back_and_make_the_same_pool)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(3), .max_size = MiB(8),
					   .segment_size = MiB(2), .quota = MiB(5), .align = 512,
					   .align_from = 2000, .block_size[1] = KiB(16),
					   .arena_of[7] = 1);
	struct hbuf_pool_params params, again;
	struct hbuf_pool *twin;

	hbuf_pool_get_params(pool, &params);
	EXPECT_EQ(MiB(4), params.size);
	EXPECT_EQ(MiB(8), params.max_size);
	EXPECT_EQ(MiB(2), params.segment_size);
	EXPECT_EQ(MiB(5), params.quota);
	EXPECT_EQ(512, params.align);
	EXPECT_EQ(2000, params.align_from);
	EXPECT_EQ(KiB(16), params.block_size[1]);
	EXPECT_EQ(1, params.arena_of[7]);

	twin = open_pool(variant->flags, &params);
	hbuf_pool_get_params(twin, &again);
	EXPECT_EQ(0, memcmp(&params, &again, sizeof(params)));
	hbuf_pool_close(twin);
}

TEST_F(pool, smallest_is_one_page)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = 1);

	EXPECT_EQ(getpagesize(), pool_stats(pool).committed);
	EXPECT_EQ(0, hbuf_free(pool, alloc_buf(pool, 1)));
}

TEST_F(pool, bad_params_are_refused)
{
	static const struct {
		int error;
		struct hbuf_pool_params params;
	} cases[] = {
		{ -EINVAL, { .size = MiB(2), .max_size = MiB(1) } },
		{ -EINVAL, { .align = 96 } },
		{ -EINVAL, { .align = MiB(4) } },
		{ -EINVAL, { .block_size[3] = MiB(1) + 1 } },
		{ -EINVAL, { .arena_of[15] = HBUF_TYPES } },
		{ -EINVAL, { .reserved[0] = 1 } },
		{ -EINVAL, { .reserved[15] = 1 } },
		{ -EFBIG, { .size = UINT64_MAX } },
		{ -EFBIG, { .max_size = (UINT64_C(256) << 30) + 1 } },
		{ -EFBIG, { .segment_size = MiB(1024) + 1 } },
		{ -EMLINK, { .max_size = UINT64_C(4) << 30, .segment_size = MiB(2) } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int ret = hbuf_pool_open(&self->pool, NULL, variant->flags, &cases[i].params);

		ASSERT_EQ(cases[i].error, ret) TH_LOG("case %zu", i);
		ASSERT_EQ(NULL, self->pool);
	}
}

TEST_F(pool, bad_flags_are_refused)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *other = NULL;

	EXPECT_EQ(-EINVAL, hbuf_pool_open(&other, NULL, variant->flags | 1U << 31, NULL));
	EXPECT_EQ(-EINVAL, hbuf_pool_open(&other, NULL, variant->flags & ~HBUF_CREATE, NULL));
	EXPECT_EQ(-EINVAL, hbuf_pool_open(&other, "", HBUF_CREATE | HBUF_EMBEDDED, NULL));
	EXPECT_EQ(-EINVAL, hbuf_pool_dup(&other, pool, HBUF_CREATE));
	EXPECT_EQ(-EINVAL, hbuf_pool_close_mode(pool, HBUF_CLOSE_DEFER + 1));
	EXPECT_EQ(NULL, other);
}

TEST_F(pool, dup_is_a_client_of_the_same_pool)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_pool *copy = dup_pool(pool, 0);
	struct hbuf_pool *other = open_pool(variant->flags,
					    &(struct hbuf_pool_params){ .size = MiB(1) });

	EXPECT_TRUE(hbuf_pool_same(pool, pool));
	EXPECT_TRUE(hbuf_pool_same(pool, copy));
	EXPECT_FALSE(hbuf_pool_same(pool, other));
	EXPECT_EQ(2, pool_stats(pool).clients);

	alloc_buf(copy, 64);
	EXPECT_EQ(1, pool_stats(pool).buffers);
	EXPECT_EQ(0, pool_stats(pool).own_buffers);
	EXPECT_EQ(0, pool_stats(other).buffers);
	hbuf_pool_close(copy);
	hbuf_pool_close(other);
}

TEST_F(pool, outlives_its_creator)
{
	struct hbuf_pool *creator = OPEN_POOL(.size = MiB(1));
	hbuf_handle handle = publish_pattern(creator, 5000, 1);
	void *data;

	self->pool = dup_pool(creator, 0);
	ASSERT_EQ(0, hbuf_get(self->pool, handle, &data, NULL));
	hbuf_pool_close(creator);
	EXPECT_TRUE(has_pattern(data, 5000, 1));
	EXPECT_EQ(0, hbuf_put(self->pool, handle));
	hbuf_pool_close(dup_pool(self->pool, 0));
}

TEST_F(pool, read_only_client_reads_and_changes_nothing)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(2), .max_size = MiB(4));
	struct hbuf_pool *reader = dup_pool(pool, HBUF_RDONLY);
	hbuf_handle handle = publish_pattern(pool, 100, 1);
	struct hbuf_chan *chan;
	void *data, *buf = NULL;

	ASSERT_EQ(0, hbuf_get(reader, handle, &data, NULL));
	ASSERT_EQ(0, hbuf_put(pool, handle));
	EXPECT_TRUE(has_pattern(data, 100, 1));
	EXPECT_EQ(1, pool_stats(reader).own_refs);

	EXPECT_EQ(-EROFS, hbuf_alloc(reader, 64, &buf));
	EXPECT_EQ(-EROFS, hbuf_alloc_wait(reader, MiB(1), &buf, HBUF_FOREVER));
	EXPECT_EQ(-EROFS, hbuf_realloc(reader, 64, &buf));
	EXPECT_EQ(-EROFS, hbuf_take(reader, handle, &buf));
	EXPECT_EQ(-EROFS, hbuf_pool_grow(reader, MiB(4)));
	EXPECT_EQ(-EROFS, hbuf_pool_trim(reader));
	EXPECT_EQ(-EROFS, hbuf_pool_largest(reader));
	EXPECT_EQ(-EROFS, hbuf_pool_set_quota(reader, KiB(4)));
	EXPECT_EQ(-EROFS, hbuf_chan_open(&chan, reader, "c", HBUF_SEND, NULL));
	EXPECT_EQ(NULL, buf);
	EXPECT_EQ(0, hbuf_put(reader, handle));
	hbuf_pool_close(reader);
}

TEST_F(pool, read_only_client_hands_on_no_more_than_it_has)
{
	struct hbuf_pool *reader = dup_pool(OPEN_POOL(.size = MiB(1)), HBUF_RDONLY);
	struct hbuf_pool *copy = dup_pool(reader, 0);
	void *buf;

	EXPECT_EQ(-EROFS, hbuf_alloc(copy, 64, &buf));
	EXPECT_EQ(-EOPNOTSUPP, hbuf_pool_key_fd(reader));
	hbuf_pool_close(copy);
	hbuf_pool_close(reader);
}

TEST_F(pool, a_reader_cannot_change_a_stream_or_use_up_the_channels)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *reader = dup_pool(pool, HBUF_RDONLY);
	struct hbuf_chan *tx = open_chan(pool, "live", HBUF_SEND, NULL), *ends[1024];
	struct hbuf_chan_params endless = { .senders = UINT32_MAX };
	int count = 0, ret;
	char name[16];

	EXPECT_EQ(-EROFS, hbuf_chan_open(ends, reader, "live", HBUF_RECV, &endless));
	do {
		snprintf(name, sizeof(name), "%d", count);
		ret = hbuf_chan_open(&ends[count], reader, name, HBUF_RECV, NULL);
	} while (!ret && ++count < 1024);
	EXPECT_EQ(-EMLINK, ret);
	hbuf_chan_close(open_chan(pool, "another", HBUF_SEND, NULL));

	while (count)
		hbuf_chan_close(ends[--count]);
	hbuf_chan_close(tx);
	hbuf_pool_close(reader);
}

TEST_HARNESS_MAIN
