// SPDX-License-Identifier: MIT
/* Random operations by several clients, held against a simple model of the books. */
#include "kselftest_harness.h"
#include "helpers/backends.h"

#define CLIENTS 3
#define BUFFERS 128
#define STEPS 12000
#define SEGMENT MiB(2)
#define MAX_SIZE MiB(6)

/* Only this much of a buffer holds a pattern, since overlaps are checked by address. */
#define PATTERN_MAX 512

/**
 * struct buffer - what the model knows of a buffer
 * @size: its usable size, or 0 while this record is unused
 * @offset: where it lies in the pool
 * @owner: the client whose quota it is on, or -1 once that client is dead
 * @type: its allocation type
 * @seed: of its pattern
 * @handle: 0 while it is private
 * @refs: each client's references
 */
struct buffer {
	size_t size;
	size_t offset;
	int owner;
	int type;
	uint64_t seed;
	hbuf_handle handle;
	int refs[CLIENTS];
};

struct client {
	struct hbuf_pool *pool;
	char *base;
	size_t quota;
};

static struct buffer buffers[BUFFERS];
static struct client clients[CLIENTS];
static hbuf_handle stale;
static uint64_t state;

#define for_each_buffer(b) for (struct buffer *b = buffers; b < buffers + BUFFERS; b++)

static size_t pick(size_t limit)
{
	return random_below(&state, limit);
}

static size_t pick_size(void)
{
	return 1 + pick((size_t)8 << pick(19));
}

static void *address(const struct buffer *b, int c)
{
	return clients[c].base + b->offset;
}

static size_t pattern_len(const struct buffer *b)
{
	return b->size < PATTERN_MAX ? b->size : PATTERN_MAX;
}

static int total_refs(const struct buffer *b)
{
	int total = 0;

	for (int c = 0; c < CLIENTS; c++)
		total += b->refs[c];
	return total;
}

static bool within_quota(int c, size_t more)
{
	for_each_buffer(b)
	{
		if (b->owner == c)
			more += b->size;
	}
	return !clients[c].quota || more <= clients[c].quota;
}

/* No request is rounded up to more than this. */
static size_t rounded(size_t size, size_t align)
{
	size += align + 64;
	return size + size / 8;
}

static void forget(struct buffer *b)
{
	stale = b->handle ?: stale;
	*b = (struct buffer){};
}

/* Records the buffer that client @c was just given for a request of @size. */
static void place(struct buffer *b, int c, void *buf, size_t size)
{
	ssize_t usable = hbuf_usable_size(clients[c].pool, buf);

	CHECK(usable >= (ssize_t)size);
	CHECK_EQ(0, (uintptr_t)buf % 64);
	b->size = usable;
	b->offset = (char *)buf - clients[c].base;
	b->owner = c;
	CHECK(b->offset < MAX_SIZE && b->offset % SEGMENT + b->size <= SEGMENT);
	CHECK(within_quota(c, 0));
	for_each_buffer(other)
	{
		CHECK(other == b || other->offset + other->size <= b->offset ||
		      b->offset + b->size <= other->offset);
	}
	b->seed = random_next(&state);
	fill_pattern(buf, pattern_len(b), b->seed);
}

static void check_refusal(int c, int ret, size_t size, size_t align)
{
	if (ret == -EDQUOT) {
		CHECK(!within_quota(c, rounded(size, align)));
	} else {
		CHECK_EQ(-ENOSPC, ret);
		CHECK(hbuf_pool_largest(clients[c].pool) < (ssize_t)(rounded(size, align) + align));
	}
}

static void do_alloc(struct buffer *b, int c)
{
	struct hbuf_alloc_params params = {};
	size_t size = pick_size();
	void *buf;
	int ret;

	if (pick(3)) {
		ret = hbuf_alloc(clients[c].pool, size, &buf);
	} else {
		params.type = pick(4);
		params.align = pick(2) << pick(17);
		ret = hbuf_alloc_with(clients[c].pool, size, &buf, &params);
	}
	if (ret) {
		check_refusal(c, ret, size, params.align);
		return;
	}
	CHECK_EQ(0, (uintptr_t)buf % (params.align ?: 1));
	b->type = params.type;
	place(b, c, buf, size);
}

static void do_realloc(struct buffer *b, int c)
{
	void *buf = address(b, c);
	size_t size = pick_size();
	int ret = hbuf_realloc(clients[c].pool, size, &buf);

	CHECK(has_pattern(buf, pattern_len(b), b->seed));
	if (ret || size <= b->size) {
		CHECK(buf == address(b, c));
		CHECK_EQ(b->size, hbuf_usable_size(clients[c].pool, buf));
	}
	if (size <= b->size)
		CHECK_EQ(0, ret);
	else if (ret)
		check_refusal(c, ret, size, 0);
	else
		place(b, c, buf, size);
}

static void use_private(struct buffer *b, int c)
{
	struct hbuf_pool *pool = clients[b->owner].pool;
	void *buf = address(b, b->owner);

	switch (pick(6)) {
	case 0:
		do_realloc(b, b->owner);
		break;
	case 1:
		CHECK_EQ(0, hbuf_publish(pool, buf, b->size, &b->handle));
		b->refs[b->owner] = 1;
		break;
	case 2:
		/* Whether it is "not ours" or "no longer ours" depends on what was there before. */
		if (c != b->owner) {
			int ret = hbuf_free(clients[c].pool, address(b, c));

			CHECK(ret == -EFAULT || ret == -EALREADY);
		}
		break;
	default:
		CHECK_EQ(0, hbuf_free(pool, buf));
		CHECK_EQ(-EALREADY, hbuf_free(pool, buf));
		forget(b);
	}
}

static void do_take(struct buffer *b, int c)
{
	int expected = 0;
	void *buf;

	if (!b->refs[c])
		expected = -EALREADY;
	else if (total_refs(b) > 1)
		expected = -EBUSY;
	else if (b->owner != c && !within_quota(c, b->size))
		expected = -EDQUOT;
	CHECK_EQ(expected, hbuf_take(clients[c].pool, b->handle, &buf));
	if (expected)
		return;
	CHECK(buf == address(b, c));
	CHECK_EQ(b->size, hbuf_usable_size(clients[c].pool, buf));
	stale = b->handle;
	b->handle = 0;
	b->refs[c] = 0;
	b->owner = c;
}

static void use_published(struct buffer *b, int c)
{
	size_t len;
	void *data;

	switch (pick(6)) {
	case 0:
		CHECK_EQ(0, hbuf_get(clients[c].pool, b->handle, &data, &len));
		CHECK(data == address(b, c) && len == b->size);
		b->refs[c]++;
		break;
	case 1:
	case 2:
		do_take(b, c);
		break;
	default:
		CHECK_EQ(b->refs[c] ? 0 : -EALREADY, hbuf_put(clients[c].pool, b->handle));
		b->refs[c] -= !!b->refs[c];
		if (!total_refs(b))
			forget(b);
	}
}

/* Segment 0 may have been trimmed, so the base comes from a client whose base is known. */
static void open_client(int c, const struct client *known)
{
	struct client *client = &clients[c];
	struct hbuf_segment ours, theirs;

	client->pool = dup_pool(known->pool, 0);
	CHECK(hbuf_pool_segments(client->pool, &ours, 1) > 0);
	CHECK(hbuf_pool_segments(known->pool, &theirs, 1) > 0);
	client->base = (char *)ours.addr - ((char *)theirs.addr - known->base);
	client->quota = pick(2) * (KiB(64) + pick(MiB(2)));
	CHECK_EQ(0, hbuf_pool_set_quota(client->pool, client->quota));
}

static void close_client(int c)
{
	hbuf_pool_close(clients[c].pool);
	for_each_buffer(b)
	{
		b->refs[c] = 0;
		if (b->handle ? !total_refs(b) : b->owner == c)
			forget(b);
		else if (b->owner == c)
			b->owner = -1;
	}
}

static void check_books(int c)
{
	struct hbuf_pool_stats seen = pool_stats(clients[c].pool), model = {};

	for_each_buffer(b)
	{
		if (!b->size)
			continue;
		model.used += b->size;
		model.type_used[b->type] += b->size;
		model.buffers++;
		model.handles += !!b->handle;
		model.own_used += b->owner == c ? b->size : 0;
		model.own_buffers += b->owner == c && !b->handle;
		model.own_refs += b->refs[c];
	}
	CHECK_EQ(model.used, seen.used);
	CHECK_EQ(model.buffers, seen.buffers);
	CHECK_EQ(model.handles, seen.handles);
	CHECK_EQ(model.own_used, seen.own_used);
	CHECK_EQ(model.own_buffers, seen.own_buffers);
	CHECK_EQ(model.own_refs, seen.own_refs);
	for (int type = 0; type < HBUF_TYPES; type++)
		CHECK_EQ(model.type_used[type], seen.type_used[type]);
	CHECK(seen.used + seen.cached <= seen.high_water && seen.high_water <= MAX_SIZE);
	CHECK(seen.used + seen.cached <= seen.committed);
	CHECK_EQ(-ESTALE, hbuf_lookup(clients[c].pool, stale, NULL, NULL));
}

static void step(const struct client *creator)
{
	struct buffer *b = &buffers[pick(BUFFERS)];
	int c = pick(CLIENTS);

	if (b->size)
		CHECK(has_pattern(address(b, c), pattern_len(b), b->seed));

	if (!pick(400)) {
		close_client(c);
		open_client(c, creator);
	} else if (!pick(200)) {
		CHECK(hbuf_pool_trim(clients[c].pool) >= 0);
	} else if (!b->size) {
		do_alloc(b, c);
	} else if (b->handle) {
		use_published(b, c);
	} else {
		use_private(b, c);
	}
	if (!pick(16))
		check_books(pick(CLIENTS));
}

BACKEND_FIXTURE(model);

TEST_F(model, random_operations_keep_the_books)
{
	struct client creator = {
		.pool = OPEN_POOL(.size = SEGMENT, .max_size = MAX_SIZE,
				  .arena_of = { 0, 0, 1, 2 }),
	};
	struct hbuf_segment segment;

	state = random_seed();
	ASSERT_EQ(1, hbuf_pool_segments(creator.pool, &segment, 1));
	creator.base = segment.addr;

	for (int c = 0; c < CLIENTS; c++)
		open_client(c, &creator);
	for (int i = shortened(STEPS); i; i--)
		step(&creator);
	for (int c = 0; c < CLIENTS; c++) {
		check_books(c);
		close_client(c);
	}
}

TEST_HARNESS_MAIN
