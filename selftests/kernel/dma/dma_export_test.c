// SPDX-License-Identifier: MIT
/* Buffers as dma-bufs: their bytes, their rights and their limits. */
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/hbuf.h>
#include <sys/file.h>
#include <sys/resource.h>

#include "export_fixture.h"

TEST_F(export, is_the_same_memory)
{
	hbuf_handle handle = publish_pattern(self->pool, SIZE, 1);
	int fd = export_buf(self->pool, handle, HBUF_EXPORT_WRITE);
	char *view = map(fd, SIZE, READ_WRITE);

	EXPECT_TRUE(hbuf_pool_features(self->pool) & HBUF_FEATURE_EXPORT);
	EXPECT_EQ(FD_CLOEXEC, fcntl(fd, F_GETFD));
	ASSERT_EQ(0, sync_cpu(fd, DMA_BUF_SYNC_START | DMA_BUF_SYNC_RW));
	EXPECT_TRUE(has_pattern(view, SIZE, 1));
	fill_pattern(view, SIZE, 2);
	ASSERT_EQ(0, sync_cpu(fd, DMA_BUF_SYNC_END | DMA_BUF_SYNC_RW));
	EXPECT_TRUE(has_pattern(data_of(self->pool, handle), SIZE, 2));
}

TEST_F(export, shows_no_neighbour)
{
	size_t page = getpagesize();
	hbuf_handle handles[3];
	char *view;
	int fd;

	for (int i = 0; i < 3; i++)
		handles[i] = publish_pattern(self->pool, SIZE, i);
	fd = export_buf(self->pool, handles[1], HBUF_EXPORT_WRITE);
	EXPECT_EQ(SIZE, lseek(fd, 0, SEEK_END));
	EXPECT_EQ(-EINVAL, map_error(fd, 0, SIZE + page, PROT_READ, MAP_SHARED));
	EXPECT_EQ(-EINVAL, map_error(fd, SIZE, page, PROT_READ, MAP_SHARED));
	EXPECT_EQ(-EINVAL, map_error(fd, 0, SIZE, READ_WRITE, MAP_PRIVATE));

	view = map(fd, SIZE, READ_WRITE);
	EXPECT_EQ(MAP_FAILED, mremap(view, SIZE, 2 * SIZE, MREMAP_MAYMOVE));
	EXPECT_TRUE(has_pattern(view, SIZE, 1));
	fill_pattern(view, SIZE, 9);
	for (int i = 0; i < 3; i++)
		EXPECT_TRUE(has_pattern(data_of(self->pool, handles[i]), SIZE, i == 1 ? 9 : i));

	view = mmap(NULL, page, PROT_READ, MAP_SHARED, fd, page);
	ASSERT_NE(MAP_FAILED, view);
	EXPECT_EQ(0, memcmp(view, data_of(self->pool, handles[1]) + page, page));
}

TEST_F(export, refuses_a_shared_page)
{
	const size_t sizes[] = { 64, KiB(2), KiB(6) };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		hbuf_handle handle = publish_pattern(self->pool, sizes[i], 1);

		EXPECT_EQ(-EDOM, hbuf_export(self->pool, handle, 0));
		ASSERT_EQ(0, hbuf_put(self->pool, handle));
	}
	check_empty(self->pool);
}

TEST_F(export, read_only_stays_so)
{
	hbuf_handle handle = publish_pattern(self->pool, SIZE, 1);
	struct hbuf_pool *reader = dup_pool(self->pool, HBUF_RDONLY);
	char *view;
	int fd;

	ASSERT_EQ(0, hbuf_get(reader, handle, NULL, NULL));
	EXPECT_EQ(-EROFS, hbuf_export(reader, handle, HBUF_EXPORT_WRITE));
	fd = export_buf(reader, handle, 0);
	EXPECT_EQ(O_RDONLY, fcntl(fd, F_GETFL) & O_ACCMODE);
	EXPECT_EQ(-EACCES, map_error(fd, 0, SIZE, READ_WRITE, MAP_SHARED));
	view = map(fd, SIZE, PROT_READ);
	EXPECT_EQ(-1, mprotect(view, SIZE, READ_WRITE));
	EXPECT_TRUE(has_pattern(view, SIZE, 1));
}

TEST_F(export, bad_requests)
{
	struct hbuf_pool *embedded = open_pool(HBUF_CREATE | HBUF_EMBEDDED, NULL);
	hbuf_handle handle = publish_pattern(self->pool, SIZE, 1);
	struct hbuf_pool *other = dup_pool(self->pool, 0);
	struct rlimit limit;

	EXPECT_EQ(-EOPNOTSUPP, hbuf_export(embedded, publish_pattern(embedded, SIZE, 1), 0));
	EXPECT_EQ(-EINVAL, hbuf_export(self->pool, handle, 2));
	EXPECT_EQ(-EALREADY, hbuf_export(other, handle, 0));
	EXPECT_EQ(-EFAULT, try_ioctl(hbuf_pool_fd(self->pool), HBUF_IOC_EXPORT, NULL));
	hbuf_pool_close(other);

	ASSERT_EQ(0, getrlimit(RLIMIT_NOFILE, &limit));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max }));
	EXPECT_EQ(-EMFILE, hbuf_export(self->pool, handle, 0));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &limit));

	ASSERT_EQ(0, hbuf_put(self->pool, handle));
	EXPECT_EQ(-ESTALE, hbuf_export(self->pool, handle, 0));
	check_empty(self->pool);
}

/* Taking the module's lock off a dma-buf makes the next export a new one. */
TEST_F(export, pins_do_not_overflow)
{
	hbuf_handle handle = publish_pattern(self->pool, SIZE, 1);
	int count = 0, fd;

	if (shortened(65535) < 65535)
		SKIP(return, "65,535 exports take minutes on this kernel");
	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 70000, 70000 }))
		SKIP(return, "it needs 70,000 descriptors");
	for (; (fd = hbuf_export(self->pool, handle, 0)) >= 0; count++)
		ASSERT_EQ(0, flock(fd, LOCK_UN));
	EXPECT_EQ(-EMLINK, fd);
	EXPECT_EQ(65535, count);
}

#define MANY 900

/* Exports buffers until that is refused, and closes them again. Returns how many. */
static int exports_within_the_limit(struct hbuf_pool *pool, const hbuf_handle *handles)
{
	int fds[MANY], count = 0;

	while ((fds[count] = hbuf_export(pool, handles[count], 0)) >= 0)
		CHECK(++count < MANY);
	CHECK_EQ(-ETOOMANYREFS, fds[count]);
	/* Another descriptor of the same dma-buf costs nothing. */
	if (count)
		close(export_buf(pool, handles[0], 0));
	for (int i = 0; i < count; i++)
		close(fds[i]);
	return count;
}

static void export_up_to_the_limit(void)
{
	struct hbuf_pool *pool = NEW_POOL(.size = MiB(16));
	hbuf_handle handles[MANY];
	int count = 0;

	for (int i = 0; i < MANY; i++)
		handles[i] = publish_pattern(pool, SIZE, i);
	for (long mib = 0; !count; mib++) {
		CHECK(write_number(RECORD_LIMIT, mib));
		count = exports_within_the_limit(pool, handles);
	}
	CHECK_EQ(count, exports_within_the_limit(pool, handles));
}

TEST(exports_count_against_the_record_limit)
{
	long limit;

	NEED_GUEST();
	limit = read_number(RECORD_LIMIT, "");
	EXPECT_EQ(0, reap(IN_CHILD(export_up_to_the_limit())));
	ASSERT_TRUE(write_number(RECORD_LIMIT, limit));
}

TEST(reader_quota_counts_the_readers_dma_buf_once)
{
	struct hbuf_pool *pool = NEW_POOL(.size = POOL_SIZE, .reader_quota = 3 * SIZE);
	struct hbuf_pool *one = dup_pool(pool, HBUF_RDONLY), *two = dup_pool(pool, HBUF_RDONLY);
	hbuf_handle handle = publish_pattern(pool, SIZE, 1);
	hbuf_handle all = publish_pattern(pool, 3 * SIZE, 2);
	int first, second;

	/* The writer's stays open throughout, and is neither counted nor a way round the count. */
	export_buf(pool, handle, 0);
	ASSERT_EQ(0, hbuf_get(one, handle, NULL, NULL));
	ASSERT_EQ(0, hbuf_get(two, handle, NULL, NULL));
	first = export_buf(one, handle, 0);
	second = export_buf(two, handle, 0);
	EXPECT_EQ(inode_of(first), inode_of(second));

	ASSERT_EQ(0, hbuf_put(one, handle));
	hbuf_pool_close(two);
	close(first);
	EXPECT_EQ(-EDQUOT, hbuf_get(one, all, NULL, NULL));
	close(second);
	ASSERT_EQ(0, hbuf_get(one, all, NULL, NULL));

	EXPECT_EQ(-EDQUOT, hbuf_export(one, all, 0));
	export_buf(pool, all, 0);
	EXPECT_EQ(-EDQUOT, hbuf_export(one, all, 0));
}

TEST_HARNESS_MAIN
