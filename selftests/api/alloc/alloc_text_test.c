// SPDX-License-Identifier: MIT
/* Copies by handle, and a pool's parameters as text. */
#include "kselftest_harness.h"
#include "helpers/backends.h"

BACKEND_FIXTURE(copies);

TEST_F(copies, a_duplicate_has_the_contents_length_and_type)
{
	static const size_t lengths[] = { 0, 1, 5000, KiB(300) };
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(2)), *peer = dup_pool(pool, 0);
	const struct hbuf_alloc_params typed = { .type = 5 };

	for (int i = 0; i < ARRAY_SIZE(lengths); i++) {
		hbuf_handle handle, copy;
		void *buf, *data;
		size_t len;

		ASSERT_EQ(0, hbuf_alloc_with(pool, lengths[i] + 1, &buf, &typed));
		fill_pattern(buf, lengths[i], i);
		ASSERT_EQ(0, hbuf_publish(pool, buf, lengths[i], &handle));
		ASSERT_EQ(0, hbuf_dup(peer, handle, &copy));
		EXPECT_EQ(1, pool_stats(peer).own_refs);
		memset(buf, 0, lengths[i]);
		EXPECT_EQ(0, hbuf_put(pool, handle));
		EXPECT_EQ(-ESTALE, hbuf_dup(peer, handle, &copy));

		ASSERT_EQ(0, hbuf_lookup(peer, copy, &data, &len));
		EXPECT_TRUE(len == lengths[i] && has_pattern(data, len, i));
		EXPECT_EQ(pool_stats(pool).used, pool_stats(pool).type_used[5]);
		EXPECT_EQ(0, hbuf_put(peer, copy));
	}
	hbuf_pool_close(peer);
}

TEST_F(copies, a_refused_duplicate_leaves_nothing)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *reader = dup_pool(pool, HBUF_RDONLY);
	hbuf_handle handle = publish_pattern(pool, KiB(600), 1), copy = 0;

	EXPECT_EQ(-ENOSPC, hbuf_dup(pool, handle, &copy));
	EXPECT_EQ(-EROFS, hbuf_dup(reader, handle, &copy));
	EXPECT_EQ(0, copy);
	EXPECT_EQ(0, hbuf_put(pool, handle));
	EXPECT_EQ(0, pool_stats(pool).handles);
	hbuf_pool_close(reader);
}

TEST_F(copies, ranges_are_checked_against_the_length)
{
	static const size_t bad[][2] = { { 0, 101 },
					 { 100, 1 },
					 { 101, 0 },
					 { SIZE_MAX, 2 },
					 { 2, SIZE_MAX } };
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1)), *reader = dup_pool(pool, HBUF_RDONLY);
	hbuf_handle handle = publish_pattern(pool, 100, 1);
	char bytes[128] = {};

	for (int i = 0; i < ARRAY_SIZE(bad); i++) {
		EXPECT_EQ(-EMSGSIZE, hbuf_read(reader, handle, bad[i][0], bytes, bad[i][1]));
		EXPECT_EQ(-EMSGSIZE, hbuf_write(pool, handle, bad[i][0], bytes, bad[i][1]));
	}
	EXPECT_EQ(0, hbuf_read(reader, handle, 100, NULL, 0));
	EXPECT_EQ(-EROFS, hbuf_write(reader, handle, 0, bytes, 1));
	EXPECT_EQ(0, hbuf_write(pool, handle, 96, "end", 4));
	EXPECT_EQ(0, hbuf_read(reader, handle, 0, bytes, 100));
	EXPECT_TRUE(has_pattern(bytes, 96, 1));
	EXPECT_EQ(0, hbuf_read(reader, handle, 97, bytes, 3));
	EXPECT_STREQ("nd", bytes);

	EXPECT_EQ(0, hbuf_put(pool, handle));
	EXPECT_EQ(-ESTALE, hbuf_read(reader, handle, 0, bytes, 1));
	EXPECT_EQ(-ESTALE, hbuf_write(pool, handle, 0, bytes, 1));
	hbuf_pool_close(reader);
}

static struct hbuf_pool_params parse(const char *text)
{
	struct hbuf_pool_params params;
	char why[200] = "";

	if (hbuf_params_parse(&params, text, why, sizeof(why)))
		fprintf(stderr, "# %s: %s\n", text, why);
	CHECK(!*why);
	return params;
}

static void check_round_trip(const struct hbuf_pool_params *params)
{
	struct hbuf_pool_params again;
	char text[1024];

	CHECK_EQ(0, hbuf_params_format(params, text, sizeof(text)));
	again = parse(text);
	CHECK_EQ(0, memcmp(params, &again, sizeof(again)));
}

TEST_F(copies, a_pool_is_made_from_text_and_described_as_text)
{
	struct hbuf_pool_params params = parse("size=2M max_size=8M align=4K arenas=split");

	self->pool = open_pool(variant->flags, &params);
	hbuf_pool_get_params(self->pool, &params);
	EXPECT_TRUE(params.max_size == MiB(8) && params.align == KiB(4) && params.arena_of[9] == 1);
	check_round_trip(&params);
}

TEST(presets_fill_in_the_arenas)
{
	static const char *const texts[] = { "arenas=one", "arenas=split", "arenas = EACH" };
	struct hbuf_pool_params params = { .size = 7 };

	for (int preset = HBUF_ARENAS_EACH; preset >= HBUF_ARENAS_ONE; preset--) {
		ASSERT_EQ(0, hbuf_params_arenas(&params, preset));
		for (int type = 0; type < HBUF_TYPES; type++) {
			const int expected[] = { 0, type > 0, type };

			EXPECT_EQ(expected[preset], params.arena_of[type]);
			EXPECT_EQ(expected[preset], parse(texts[preset]).arena_of[type]);
		}
	}
	EXPECT_EQ(-EINVAL, hbuf_params_arenas(&params, HBUF_ARENAS_EACH + 1));
	EXPECT_EQ(7, params.size);
}

TEST(sizes_have_their_ordinary_spellings)
{
	static const char *const mib_64[] = {
		"size=64M",	  "size=64m",	     "size=64MB",      "size=64MiB",
		"size=64 MB",	  "size = 64 mib\n", "size=65536K",    "size=67108864",
		"SIZE=0x4000000", "size=67108864B",  "size=0.0625GiB", ", size=064M,",
	};
	struct hbuf_pool_params params;

	for (int i = 0; i < ARRAY_SIZE(mib_64); i++)
		EXPECT_EQ(MiB(64), parse(mib_64[i]).size);
	EXPECT_EQ(MiB(1536), parse("size=1.5G").size);
	EXPECT_EQ(GiB(2048), parse("quota=2T").quota);
	EXPECT_EQ(0, parse("").size);

	/* These names begin with the letters of units. */
	params = parse("size=1 max_size=2 key_mode=660 quota=3 block_size=4K:8 KiB");
	EXPECT_TRUE(params.size == 1 && params.max_size == 2 && params.quota == 3);
	EXPECT_EQ(0660, params.key_mode);
	EXPECT_TRUE(params.block_size[0] == KiB(4) && params.block_size[15] == KiB(8));
}

static void check_refused(const char *text, const char *quoted, const char *cause)
{
	struct hbuf_pool_params params = { .size = 7 };
	char why[200] = "";

	CHECK_EQ(-EINVAL, hbuf_params_parse(&params, text, NULL, 0));
	CHECK_EQ(-EINVAL, hbuf_params_parse(&params, text, why, sizeof(why)));
	CHECK_EQ(7, params.size);
	fprintf(stderr, "# %s\n", why);
	CHECK(strstr(why, quoted ?: text) && strstr(why, cause));
}

TEST(each_refusal_names_its_cause)
{
	static const char *const sizes[] = {
		"size=",	  "size=-1",	    "size=M",
		"size=64X",	  "size=64MiBs",    "size=1.5",
		"align=4G",	  "size=16777216T", "size=18446744073709551616",
		"block_size=4K:",
	};
	struct hbuf_pool_params params;
	char why[8];

	for (int i = 0; i < ARRAY_SIZE(sizes); i++)
		check_refused(sizes[i], NULL, "needs a size");
	check_refused("size=1M,sise=2M,align=4K", "'sise=2M'", "names no parameter");
	check_refused("size", NULL, "name=value");
	check_refused("arenas=two", NULL, "one, split or each");
	check_refused("key_mode=0680", NULL, "octal");
	check_refused("key_group=staff", NULL, "whole number");
	check_refused("arena_of=0:256", NULL, "whole number that fits");
	check_refused("size=\033[2J", "'size=?[2J'", "needs a size");
	EXPECT_EQ(-EINVAL, hbuf_params_parse(&params, "nonsense", why, sizeof(why)));
	EXPECT_STREQ("'nonsen", why);
}

TEST(the_text_is_short_and_must_fit)
{
	const struct hbuf_pool_params params = { .size = MiB(64), .align = KiB(4) };
	char text[18] = "untouched";

	EXPECT_EQ(-ERANGE, hbuf_params_format(&params, text, 17));
	EXPECT_STREQ("untouched", text);
	EXPECT_EQ(0, hbuf_params_format(&params, text, 18));
	EXPECT_STREQ("size=64M,align=4K", text);
	EXPECT_EQ(0, hbuf_params_format(&(struct hbuf_pool_params){}, text, 1));
	EXPECT_STREQ("", text);
}

static uint64_t random_size(uint64_t *state)
{
	uint64_t value = random_next(state);

	return random_below(state, 3) ? value << random_below(state, 64) : 0;
}

TEST(random_parameters_go_to_text_and_back)
{
	uint64_t state = random_seed();

	for (int i = 0; i < 1000; i++) {
		struct hbuf_pool_params params = {};

		params.size = random_size(&state);
		params.max_size = random_size(&state);
		params.segment_size = random_size(&state);
		params.quota = random_size(&state);
		params.align = random_size(&state);
		params.align_from = random_size(&state);
		params.key_mode = random_size(&state);
		params.key_group = random_size(&state);
		for (int type = 0; type < HBUF_TYPES; type++) {
			params.block_size[type] = random_size(&state);
			params.arena_of[type] = random_size(&state);
		}
		check_round_trip(&params);
	}
}

TEST(a_fraction_cannot_wrap_a_size_to_zero)
{
	check_refused("quota=16777215.99999999999999999999T", NULL, "needs a size that fits");
}

TEST(a_list_that_is_too_long_says_so)
{
	EXPECT_EQ(2, parse("arena_of=1:1:1:1:1:1:1:1:1:1:1:1:1:1:1:2").arena_of[15]);
	check_refused("arena_of=1:1:1:1:1:1:1:1:1:1:1:1:1:1:1:1:2", NULL, "too many numbers");
	check_refused("size=1:2", NULL, "too many numbers");
}

TEST(the_memory_goes_to_text_and_back)
{
	struct hbuf_pool_params back, params = {
		.provider = "contig",
		.memory_flags = HBUF_MEMORY_NODE,
		.node = 1,
		.reader_quota = MiB(3),
	};
	char text[1024];

	ASSERT_EQ(0, hbuf_params_format(&params, text, sizeof(text)));
	ASSERT_EQ(0, hbuf_params_parse(&back, text, NULL, 0));
	EXPECT_EQ(0, memcmp(&params, &back, sizeof(params)));
	EXPECT_EQ(-EINVAL, hbuf_params_parse(&back, "provider=sixteen_bytes_16", NULL, 0));
}

TEST_HARNESS_MAIN
