// SPDX-License-Identifier: MIT
/* How long a dma-buf lasts, and how long it keeps its buffer. */
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/hbuf.h>
#include <sys/socket.h>

#include "export_fixture.h"
#include "helpers/fanout.h"

/* Sends @fd, or with -1 returns one that it receives. */
static int pass_fd(int socket, int fd)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(int))];
	} control = { .header = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr msg = { .msg_control = &control, .msg_controllen = sizeof(control) };

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	CHECK_EQ(0, fd < 0 ? recvmsg(socket, &msg, 0) : sendmsg(socket, &msg, 0));
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

TEST_F(export, the_same_rights_give_one_dma_buf)
{
	hbuf_handle handle = publish_pattern(self->pool, SIZE, 1);
	struct hbuf_pool *reader = dup_pool(self->pool, HBUF_RDONLY);
	struct hbuf_pool *writer = dup_pool(self->pool, 0);
	ino_t rw = inode_of(export_buf(self->pool, handle, HBUF_EXPORT_WRITE));
	ino_t ro = inode_of(export_buf(self->pool, handle, 0));

	ASSERT_EQ(0, hbuf_get(reader, handle, NULL, NULL));
	ASSERT_EQ(0, hbuf_get(writer, handle, NULL, NULL));
	EXPECT_NE(rw, ro);
	EXPECT_EQ(rw, inode_of(export_buf(writer, handle, HBUF_EXPORT_WRITE)));
	EXPECT_EQ(ro, inode_of(export_buf(writer, handle, 0)));
	EXPECT_EQ(ro, inode_of(export_buf(reader, handle, 0)));
	EXPECT_EQ(FD_CLOEXEC, fcntl(export_buf(reader, handle, 0), F_GETFD));
	EXPECT_NE(ro, inode_of(export_buf(self->pool, publish_pattern(self->pool, SIZE, 2), 0)));

	/* A dma-buf that exists is no way round the checks. */
	EXPECT_EQ(-EROFS, hbuf_export(reader, handle, HBUF_EXPORT_WRITE));
	ASSERT_EQ(0, hbuf_put(reader, handle));
	EXPECT_EQ(-EALREADY, hbuf_export(reader, handle, 0));
}

TEST_F(export, stays_one_dma_buf_through_a_take)
{
	hbuf_handle handle = publish_pattern(self->pool, SIZE, 1);
	int fd = export_buf(self->pool, handle, 0);
	ino_t first = inode_of(fd);
	void *buf;

	map(fd, SIZE, PROT_READ);
	close(fd);
	ASSERT_EQ(0, hbuf_take(self->pool, handle, &buf));
	ASSERT_EQ(0, hbuf_publish(self->pool, buf, 1, &handle));
	EXPECT_EQ(first, inode_of(export_buf(self->pool, handle, 0)));
}

TEST_F(export, a_shortage_drops_a_message_only_once_its_dma_buf_has_gone)
{
	struct hbuf_chan *tx = open_chan(self->pool, "c", HBUF_SEND, BROADCAST(.history = 1)), *rx;
	hbuf_handle handle = publish_pattern(self->pool, POOL_SIZE, 1);
	int fd = export_buf(self->pool, handle, 0);
	struct hbuf_msg msg = { .handle = handle };
	void *buf;

	ASSERT_EQ(0, hbuf_lookup(self->pool, handle, &msg.data, NULL));
	ASSERT_EQ(1, hbuf_send_msgs(tx, &msg, 1, HBUF_NOWAIT));
	alloc_buf(self->pool, POOL_SIZE);
	EXPECT_EQ(-ENOSPC, hbuf_alloc(self->pool, POOL_SIZE, &buf));
	rx = subscribe(self->pool, "c", NULL, 0, QUEUE(.replay = 1));
	ASSERT_EQ(1, hbuf_recv(rx, &msg, HBUF_NOWAIT));
	ASSERT_EQ(0, hbuf_put(self->pool, msg.handle));
	close(fd);
	EXPECT_EQ(0, hbuf_alloc(self->pool, POOL_SIZE, &buf));
	hbuf_chan_close(rx);
	hbuf_chan_close(tx);
}

/* The kernel tells the exporter of the last close only once the path has gone too. */
TEST_F(export, a_path_that_outlives_the_file_is_not_followed)
{
	hbuf_handle handle = publish_pattern(self->pool, SIZE, 1);
	int fd = export_buf(self->pool, handle, 0), path, others[64];
	struct hbuf_pool *other = NEW_POOL(.size = POOL_SIZE);
	hbuf_handle handles[ARRAY_SIZE(others)];
	char name[32];

	/* A pool's first allocation makes files too, so get that over with. */
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		handles[i] = publish_pattern(other, 2 * SIZE, 2);
	snprintf(name, sizeof(name), "/proc/self/fd/%d", fd);
	path = open(name, O_PATH);
	ASSERT_LE(0, path);
	close(fd);
	/* One of these is likely to get the closed file's memory, and must not be given out. */
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		others[i] = export_buf(other, handles[i], 0);

	fd = export_buf(self->pool, handle, 0);
	ASSERT_EQ(SIZE, lseek(fd, 0, SEEK_END));
	EXPECT_NE(inode_of(path), inode_of(fd));
	close(path);
	others[0] = export_buf(self->pool, handle, 0);
	EXPECT_EQ(inode_of(fd), inode_of(others[0]));
	close(others[0]);
	close(fd);
	ASSERT_EQ(0, hbuf_put(self->pool, handle));
	check_empty(self->pool);
}

static void export_and_close(struct hbuf_pool *inherited, hbuf_handle handle)
{
	struct hbuf_pool *pool = dup_pool(inherited, 0);

	CHECK_EQ(0, hbuf_get(pool, handle, NULL, NULL));
	for (unsigned int i = 0; i < shortened(2000); i++) {
		int first = export_buf(pool, handle, i % 2),
		    second = export_buf(pool, handle, i % 2);

		CHECK_EQ(inode_of(first), inode_of(second));
		close(first);
		close(second);
	}
}

TEST_F(export, races_with_the_last_close)
{
	hbuf_handle handle = publish_pattern(self->pool, SIZE, 1);
	pid_t racers[3];

	for (size_t i = 0; i < ARRAY_SIZE(racers); i++)
		racers[i] = IN_CHILD(export_and_close(self->pool, handle));
	for (size_t i = 0; i < ARRAY_SIZE(racers); i++)
		EXPECT_EQ(0, reap(racers[i]));
	await_clients(self->pool, 1);
	ASSERT_EQ(0, hbuf_put(self->pool, handle));
	check_empty(self->pool);
}

TEST_F(export, a_mapping_alone_stops_reuse_and_trimming)
{
	void *first = alloc_buf(self->pool, POOL_SIZE), *buf;
	hbuf_handle handle = publish_pattern(self->pool, POOL_SIZE, 1);
	int fd = export_buf(self->pool, handle, 0);
	char *view = map(fd, POOL_SIZE, PROT_READ);

	close(fd);
	ASSERT_EQ(0, hbuf_put(self->pool, handle));
	EXPECT_EQ(-ESTALE, hbuf_lookup(self->pool, handle, NULL, NULL));
	EXPECT_EQ(-ENOSPC, hbuf_alloc(self->pool, 1, &buf));
	EXPECT_EQ(0, hbuf_pool_trim(self->pool));
	EXPECT_TRUE(has_pattern(view, POOL_SIZE, 1));

	ASSERT_EQ(0, munmap(view, POOL_SIZE));
	EXPECT_EQ(1, hbuf_pool_trim(self->pool));
	ASSERT_EQ(0, hbuf_free(self->pool, first));
	check_empty(self->pool);
}

TEST_F(export, a_freed_buffer_is_not_cached)
{
	hbuf_handle handle = publish_pattern(self->pool, SIZE, 1);
	char *view = map(export_buf(self->pool, handle, 0), SIZE, PROT_READ);
	void *buf;

	ASSERT_EQ(0, hbuf_take(self->pool, handle, &buf));
	fill_pattern(buf, SIZE, 2);
	ASSERT_EQ(0, hbuf_free(self->pool, buf));
	while (!hbuf_alloc(self->pool, SIZE, &buf))
		memset(buf, 0, SIZE);
	EXPECT_TRUE(has_pattern(view, SIZE, 2));
}

TEST(outlives_the_exporter_and_its_pool)
{
	int sockets[2], fd;
	pid_t exporter;

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets));
	exporter = IN_CHILD({
		struct hbuf_pool *pool = NEW_POOL(.size = POOL_SIZE);

		pass_fd(sockets[0], export_buf(pool, publish_pattern(pool, MiB(1), 7), 0));
		wait_to_be_killed();
	});
	fd = pass_fd(sockets[1], -1);
	kill_and_reap(exporter);
	EXPECT_TRUE(has_pattern(map(fd, MiB(1), PROT_READ), MiB(1), 7));
}

TEST_F(export, vgem_imports_and_keeps_it)
{
	hbuf_handle handle = publish_pattern(self->pool, MiB(1), 3);
	struct prime prime = { .fd = export_buf(self->pool, handle, 0) };
	char *view;
	int drm, ret;

	NEED_GUEST();
	modprobe("vgem", "");
	drm = open_device("/dev/dri/renderD128");

	/* Older vgems map an import in both directions. Newer ones do not map it at all. */
	ret = try_ioctl(drm, DRM_PRIME_FD_TO_HANDLE, &prime);
	close(prime.fd);
	if (ret) {
		EXPECT_EQ(-EROFS, ret);
	} else {
		prime.flags = O_RDWR;
		ASSERT_EQ(0, try_ioctl(drm, DRM_PRIME_HANDLE_TO_FD, &prime));
		EXPECT_EQ(-EACCES, map_error(prime.fd, 0, MiB(1), READ_WRITE, MAP_SHARED));
		close(prime.fd);
		ASSERT_EQ(0, try_ioctl(drm, DRM_GEM_CLOSE, &(uint32_t[2]){ prime.handle }));
	}

	prime.fd = export_buf(self->pool, handle, HBUF_EXPORT_WRITE);
	ASSERT_EQ(0, try_ioctl(drm, DRM_PRIME_FD_TO_HANDLE, &prime));
	close(prime.fd);
	ASSERT_EQ(0, hbuf_put(self->pool, handle));
	EXPECT_EQ(MiB(1), pool_stats(self->pool).used);

	ASSERT_EQ(0, try_ioctl(drm, DRM_PRIME_HANDLE_TO_FD, &prime));
	view = map(prime.fd, MiB(1), PROT_READ);
	ASSERT_EQ(0, sync_cpu(prime.fd, DMA_BUF_SYNC_START | DMA_BUF_SYNC_READ));
	EXPECT_TRUE(has_pattern(view, MiB(1), 3));
	ASSERT_EQ(0, sync_cpu(prime.fd, DMA_BUF_SYNC_END | DMA_BUF_SYNC_READ));
	munmap(view, MiB(1));
	close(prime.fd);

	ASSERT_EQ(0, try_ioctl(drm, DRM_GEM_CLOSE, &(uint32_t[2]){ prime.handle }));
	check_empty(self->pool);
}

TEST_F(export, a_pin_keeps_no_attachment_from_a_shortage)
{
	const struct hbuf_chan_params drops = { .flags = HBUF_CHAN_DROP };
	struct hbuf_pool *pool = NEW_POOL(.size = POOL_SIZE);
	struct hbuf_chan *tx = open_chan(pool, "forgotten", HBUF_SEND, &drops);
	hbuf_handle frame = publish_pattern(pool, 3 * POOL_SIZE / 4, 1);
	struct hbuf_msg msg = { .data = alloc_buf(pool, SIZE), .len = SIZE };
	void *buf;

	ASSERT_EQ(0, hbuf_attach(pool, msg.data, frame, 0));
	ASSERT_EQ(0, hbuf_put(pool, frame));
	ASSERT_EQ(0, hbuf_publish(pool, msg.data, SIZE, &msg.handle));
	export_buf(pool, msg.handle, 0);
	ASSERT_EQ(1, hbuf_send_msgs(tx, &msg, 1, HBUF_NOWAIT));
	EXPECT_EQ(0, hbuf_alloc(pool, 3 * POOL_SIZE / 4, &buf));
	EXPECT_EQ(2, pool_stats(pool).buffers);
}

TEST_HARNESS_MAIN
