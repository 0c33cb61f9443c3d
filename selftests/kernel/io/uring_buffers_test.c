// SPDX-License-Identifier: MIT
/* File I/O through io_uring, with the pool's segments as fixed buffers. */
#include <liburing.h>
#include <sys/resource.h>

#include "uring_fixture.h"

TEST_F(uring, io_uses_fixed_buffers_and_only_the_pool_s)
{
	char *buf = alloc_buf(self->pool, SEGMENT), foreign[8];
	struct io_uring_sqe *sqe;

	attach(self, self->pool);
	EXPECT_TRUE(round_trip(self, buf + SEGMENT - LEN));
	EXPECT_EQ(0, hbuf_ring_fixed(self->ring));

	sqe = next_sqe(self);
	EXPECT_EQ(-EFAULT, hbuf_prep_read(self->ring, sqe, -1, foreign, sizeof(foreign), 0));
	EXPECT_EQ(-EFAULT, hbuf_prep_write(self->ring, sqe, -1, buf + SEGMENT - 1, 2, 0));
	label(sqe, 0, 0);
	EXPECT_EQ(0, result_of(self, 0));
}

TEST_F(uring, a_ring_with_tables_of_its_own)
{
	const struct hbuf_ring_params slots = { HBUF_RING_SLOTS, .file_slot = 2, .buffer_slot = 3 };
	hbuf_handle handle = publish_pattern(self->pool, 100, 1);

	ASSERT_EQ(0, io_uring_register_files_sparse(&self->uring, 3));
	ASSERT_EQ(0, io_uring_register_buffers_sparse(&self->uring, 5));
	EXPECT_GT(0, hbuf_ring_attach(&self->ring, self->pool, &self->uring, NULL));
	ASSERT_EQ(0, hbuf_ring_attach(&self->ring, self->pool, &self->uring, &slots));
	EXPECT_TRUE(round_trip(self, alloc_buf(self->pool, LEN)));

	ASSERT_EQ(0, hbuf_batch_put(self->batch, handle));
	queue_batch(self, 0, 0);
	EXPECT_EQ(0, hbuf_complete_batch(self->batch, result_of(self, 0)));
}

TEST_F(uring, too_little_locked_memory_costs_only_speed)
{
	pid_t pid;

	pid = IN_CHILD({
		if (!geteuid())
			become_user(61001, 61001);
		CHECK_EQ(0, init_uring(self, variant->flags));
		CHECK_EQ(0, setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ MiB(1), MiB(1) }));
		attach(self, self->pool);
		CHECK(!round_trip(self, alloc_buf(self->pool, LEN)));
		CHECK_EQ(-ENOLCK, hbuf_ring_fixed(self->ring));
	});
	EXPECT_EQ(0, reap(pid));
	EXPECT_NE(NULL, strstr(hbuf_strerror(-ENOLCK), "RLIMIT_MEMLOCK"));
}

TEST_F(uring, a_read_only_client_writes_to_a_file)
{
	struct hbuf_pool *reader = dup_pool(self->pool, HBUF_RDONLY);
	int file = memfd_create("file", 0);
	struct io_uring_sqe *sqe;
	char copy[LEN];
	void *data;

	ASSERT_EQ(0, hbuf_get(reader, publish_pattern(self->pool, LEN, 1), &data, NULL));
	attach(self, reader);
	sqe = next_sqe(self);
	ASSERT_EQ(0, hbuf_prep_write(self->ring, sqe, file, data, LEN, 0));
	label(sqe, 0, 0);
	ASSERT_EQ(LEN, result_of(self, 0));
	ASSERT_EQ(LEN, pread(file, copy, LEN, 0));
	EXPECT_TRUE(has_pattern(copy, LEN, 1));
	EXPECT_EQ(-EROFS, hbuf_ring_fixed(self->ring));
}

TEST_F(uring, a_ring_follows_growth_and_blocks_a_trim)
{
	void *first = alloc_buf(self->pool, SEGMENT);

	/* The second time, the segment has other pages than the ring first saw. */
	for (int round = 0; round < 2; round++) {
		void *second;

		attach(self, self->pool);
		second = alloc_buf(self->pool, SEGMENT);
		EXPECT_TRUE(round_trip(self, second));
		EXPECT_TRUE(round_trip(self, first));
		ASSERT_EQ(0, hbuf_free(self->pool, second));
		EXPECT_EQ(0, hbuf_pool_trim(self->pool));

		detach(self);
		AWAIT(hbuf_pool_trim(self->pool) == 1);
		EXPECT_EQ(SEGMENT, pool_stats(self->pool).committed);
	}
}

TEST_HARNESS_MAIN
