// SPDX-License-Identifier: MIT
/* The module checks each handle, offset, index and cache entry that a client gives it. */
#include "rights_fixture.h"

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
