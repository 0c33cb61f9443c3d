// SPDX-License-Identifier: MIT
/*
 * The same random calls on an hbuf_file, and with pread() and pwrite() on a plain file.
 *
 * Heavy: it makes thousands of calls to the disk
 */
#include <fcntl.h>
#include <hbuf.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "files_fixture.h"

#define MODEL_STEPS 600
#define MODEL_ROUNDS 6
#define MODEL_MAX_LEN (BIG + KiB(64))
#define MODEL_ROOM (MODEL_MAX_LEN + KiB(8))

FIXTURE(model)
{
	struct hbuf_file *file;
	struct disk_file disk;
	int plain;
	uint64_t random;
	uint64_t last_end;
	char *noise, *expected, *in_pool, *outside;
};

FIXTURE_VARIANT(model)
{
	struct hbuf_file_params params;
	unsigned int pool_flags;
	bool in_memory;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(model, both_on) {};
FIXTURE_VARIANT_ADD(model, accumulator_only) { .params.flags = HBUF_FILE_NO_SIEVE };
FIXTURE_VARIANT_ADD(model, sieve_only) { .params.flags = HBUF_FILE_NO_ACCUMULATOR };
FIXTURE_VARIANT_ADD(model, both_off) { .params.flags = BOTH_OFF };
FIXTURE_VARIANT_ADD(model, small_windows) {
	.params = { .accumulator_size = 5000, .sieve_size = 5000 },
};
FIXTURE_VARIANT_ADD(model, large_blocks) { .params.align = 16384, .pool_flags = HBUF_EMBEDDED };
FIXTURE_VARIANT_ADD(model, no_direct_io) { .in_memory = true };

FIXTURE_SETUP(model) {}
FIXTURE_TEARDOWN(model) {}
/* clang-format on */

typedef FIXTURE_DATA(model) model_t;

static size_t pick_length(model_t *m)
{
	uint64_t kind = random_below(&m->random, 100);

	if (kind < 70)
		return random_below(&m->random, 1200);
	if (kind < 85)
		return 512 * random_below(&m->random, 200);
	return random_below(&m->random, kind < 99 ? KiB(160) : MODEL_MAX_LEN);
}

/* Mostly near the last call or the end of the file, where the cases are. */
static uint64_t pick_offset(model_t *m)
{
	uint64_t kind = random_below(&m->random, 10), near = random_below(&m->random, 3000);
	uint64_t size = length_of(m->plain), anywhere = random_below(&m->random, size + KiB(16));

	if (kind < 4)
		return m->last_end;
	if (kind < 8)
		return MAX((kind < 6 ? m->last_end : size) + near, 2000) - 2000;
	return kind < 9 ? anywhere : anywhere & -4096;
}

static char *pick_memory(model_t *m, uint64_t offset)
{
	switch (random_below(&m->random, 4)) {
	case 0:
		return m->outside + 1;
	case 1:
		return m->in_pool + 1 + random_below(&m->random, 4096);
	default:
		return m->in_pool + 4096 + offset % 4096;
	}
}

static void model_step(model_t *m)
{
	uint64_t kind = random_below(&m->random, 100), offset = pick_offset(m);
	size_t len = pick_length(m);
	char *buf = pick_memory(m, offset);

	buf[-1] = buf[len] = 'G';
	if (kind < 50) {
		memcpy(buf, m->noise + random_below(&m->random, KiB(8)), len);
		CHECK_EQ(len, pwrite(m->plain, buf, len, offset));
		CHECK_EQ(len, hbuf_file_write(m->file, buf, len, offset));
	} else if (kind < 96) {
		ssize_t got = pread(m->plain, m->expected, len, offset);

		memset(buf, 'U', len);
		CHECK_EQ(got, hbuf_file_read(m->file, buf, len, offset));
		CHECK(!memcmp(m->expected, buf, got));
	} else if (len) {
		ssize_t got = pread(m->plain, m->expected, len, offset);
		ssize_t seen;

		CHECK_EQ(0, hbuf_file_flush(m->file, len, offset, 0));
		/* A run beyond the range may stay, and with it the hole before it. */
		memset(buf, 0, len);
		seen = pread(m->disk.fd, buf, len, offset);
		CHECK(seen >= 0 && seen <= got && !memcmp(m->expected, buf, got));
	}
	CHECK(buf[-1] == 'G' && buf[len] == 'G');
	CHECK_EQ(length_of(m->plain), hbuf_file_size(m->file));
	CHECK(length_of(m->disk.fd) <= length_of(m->plain));
	m->last_end = offset + len;
}

static void compare_files(model_t *m)
{
	ssize_t got;

	CHECK_EQ(length_of(m->plain), length_of(m->disk.fd));
	for (off_t at = 0; (got = pread(m->plain, m->expected, BIG, at)); at += got) {
		CHECK_EQ(got, pread(m->disk.fd, m->outside, BIG, at));
		CHECK(!memcmp(m->expected, m->outside, got));
	}
}

TEST_F(model, agrees_with_pread_and_pwrite)
{
	struct hbuf_pool *pool = new_pool(variant->pool_flags);
	uint64_t zero_copy = 0;
	bool direct;

	self->disk = variant->in_memory ? name_by_fd(memfd_create("file", 0)) : scratch_file();
	direct = direct_alignment(self->disk.fd);
	if (!direct && !variant->in_memory)
		SKIP(return, "the temporary directory has no direct I/O");
	self->plain = memfd_create("model", 0);
	self->random = random_seed();
	self->in_pool = alloc_buf(pool, MODEL_ROOM);
	self->outside = alloc_buf(new_pool(HBUF_EMBEDDED), 3 * MODEL_ROOM);
	self->expected = self->outside + MODEL_ROOM;
	self->noise = self->expected + MODEL_ROOM;
	fill_pattern(self->noise, MODEL_ROOM, self->random);

	for (int round = 0; round < MODEL_ROUNDS; round++) {
		ASSERT_EQ(0, ftruncate(self->plain, 0));
		ASSERT_EQ(0, hbuf_file_open(&self->file, pool, self->disk.path, O_RDWR | O_TRUNC,
					    &variant->params));
		ASSERT_EQ(direct, !!(file_stats(self->file).uses & HBUF_FILE_USES_DIRECT));
		self->last_end = 0;
		for (int step = 0; step < MODEL_STEPS / MODEL_ROUNDS; step++)
			model_step(self);
		zero_copy += file_stats(self->file).zero_copy;
		ASSERT_EQ(0, hbuf_file_close(self->file));
		compare_files(self);
	}
	EXPECT_EQ(direct, zero_copy > 0);
}

TEST_HARNESS_MAIN
