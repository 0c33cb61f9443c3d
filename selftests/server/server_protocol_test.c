// SPDX-License-Identifier: MIT
/* Clients that do without the library, and misbehave. */
#include <poll.h>
#include <sys/mman.h>

#include "helpers/raw.h"
#include "server_fixture.h"

#define STRANGER 65534

#define IOCTL(socket, cmd, fd, type, ...)                                          \
	server_request(socket, HBP_IOCTL, cmd,                                     \
		       &(struct type){ .size = sizeof(struct type), __VA_ARGS__ }, \
		       sizeof(struct type), fd)

struct two_ops {
	struct hbuf_ioc_batch args;
	struct hbuf_op ops[2];
};

static struct hbuf_pool *create_named(void)
{
	struct hbuf_pool *pool;

	CHECK_EQ(0, hbuf_pool_open(&pool, "key", HBUF_CREATE,
				   &(struct hbuf_pool_params){ .size = MiB(1) }));
	return pool;
}

static int attach(int socket, int key_fd)
{
	return IOCTL(socket, HBUF_IOC_ATTACH, key_fd, hbuf_ioc_attach);
}

/* Returns a call socket of a new client. */
static int join(int mode)
{
	int socket = open_call_socket(connect_to_server());

	CHECK_EQ(0, attach(socket, open("key", mode)));
	return socket;
}

static int map_fd(int socket, uint64_t offset, uint32_t flags)
{
	struct hbuf_ioc_object args = { sizeof(args), flags, offset };

	return server_request(socket, HBP_MAP, 0, &args, sizeof(args), -1);
}

static int run_batch(int socket, struct two_ops *batch, size_t count)
{
	return server_request(socket, HBP_IOCTL, HBUF_IOC_BATCH, batch,
			      sizeof(batch->args) + count * sizeof(*batch->ops), -1);
}

static int reply_to(int socket, const void *bytes, size_t len)
{
	int fd;

	CHECK_EQ(0, send_packet(socket, bytes, len, -1));
	return receive_reply(socket, NULL, 0, &fd);
}

TEST_F(server, rubbish_gets_an_error_and_loses_nothing)
{
	static const char zeros[2 * HBP_MAX_ARGS];
	struct hbuf_pool *pool = create_named();
	int connection = connect_to_server(), socket;
	struct hbuf_ioc_stat stat = { .size = sizeof(stat) };

	EXPECT_EQ(-EPROTO, reply_to(connection, &(uint8_t){ HBP_VERSION + 1 }, 1));
	EXPECT_EQ(-EPROTO, reply_to(connection, "\1GET / HTTP/1.0\n", 16));
	socket = open_call_socket(connection);
	ASSERT_EQ(0, attach(socket, open("key", O_RDWR)));

	EXPECT_EQ(-EPROTO, reply_to(socket, zeros, 3));
	EXPECT_EQ(-EPROTO, reply_to(socket, zeros, 64));
	EXPECT_EQ(-EPROTO, reply_to(socket, zeros, sizeof(zeros)));
	EXPECT_EQ(-EPROTO, server_request(socket, HBP_IOCTL, HBUF_IOC_STAT, &stat, 8, -1));
	EXPECT_EQ(-EPROTO, server_request(socket, HBP_IOCTL, HBUF_IOC_STAT, NULL, 0, -1));
	EXPECT_EQ(-EPROTO, run_batch(socket, &(struct two_ops){ .args.batch.count = 2 }, 1));
	EXPECT_EQ(-ENOTTY, IOCTL(socket, 12345, -1, hbuf_ioc_object));
	EXPECT_EQ(-EISCONN, attach(socket, open("key", O_RDWR)));

	EXPECT_EQ(2, run_batch(socket, &(struct two_ops){ .args.batch.count = 2 }, 2));
	EXPECT_EQ(2, pool_stats(pool).clients);
	hbuf_pool_close(pool);
}

TEST_F(server, no_address_is_followed_or_given_away)
{
	struct hbuf_pool *pool = create_named();
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, NULL);
	int socket = join(O_RDWR);
	int end = IOCTL(socket, HBUF_IOC_END_OPEN, -1, hbuf_ioc_end_open, HBUF_END_RECV, "c");
	struct hbuf_op recv = { HBUF_OP_RECV, .id = end, .len = 1, .value = 8 };
	struct two_ops batch = { .args.batch = { .ops = 8, .count = 2 }, .ops[0] = recv };

	send_tagged(pool, tx, 64, 1);
	EXPECT_EQ(-EPROTO, run_batch(socket, &batch, 2));
	batch.args.batch.count = 1;
	EXPECT_EQ(1, run_batch(socket, &batch, 1));
	EXPECT_EQ(1, batch.ops[0].result);
	EXPECT_EQ(8, batch.ops[0].value);
	EXPECT_EQ(8, batch.args.batch.ops);
	EXPECT_LT(0,
		  IOCTL(socket, HBUF_IOC_INSPECT, -1, hbuf_ioc_inspect, .len = 4096, .records = 8));
	EXPECT_EQ(-ETOOMANYREFS,
		  IOCTL(socket, HBUF_IOC_INSPECT, -1, hbuf_ioc_inspect, .len = UINT32_MAX));
	hbuf_chan_close(tx);
	hbuf_pool_close(pool);
}

TEST_F(server, only_a_key_that_is_open_for_reading_will_do)
{
	struct hbuf_pool *pool = create_named();
	int socket = open_call_socket(connect_to_server());

	EXPECT_EQ(-EBADF, attach(socket, -1));
	EXPECT_EQ(-EBADF, attach(socket, open("key", O_PATH)));
	EXPECT_EQ(-EBADF, attach(socket, open("key", O_WRONLY)));
	EXPECT_EQ(-EBADF, attach(socket, open("key", O_ACCMODE)));
	EXPECT_EQ(-EBADFD, attach(socket, open(".", O_RDONLY)));
	EXPECT_EQ(-EBADF, IOCTL(socket, HBUF_IOC_INSPECT, open("key", O_PATH), hbuf_ioc_inspect,
				HBUF_INSPECTF_KEY));
	EXPECT_EQ(-ENOTCONN, map_fd(socket, DATA, 0));
	hbuf_pool_close(pool);
}

TEST_F(server, an_attach_that_outlasts_its_connection_leaves_no_client)
{
	int connection = connect_to_server(), socket = open_call_socket(connection);
	int key = open("key", O_RDWR | O_CREAT, 0600), fds = server_fds(self->pid);
	struct {
		struct hbp_request request;
		struct hbuf_ioc_attach args;
	} call = { { HBP_IOCTL, HBUF_IOC_ATTACH },
		   { .size = sizeof(call.args), .deadline = 500 * 1000 * 1000 } };
	struct hbuf_pool *pool;
	int none;

	ASSERT_EQ(0, send_packet(socket, &call, sizeof(call), key));
	/* The key takes three descriptors, but @fds may include the server's copy of @socket. */
	AWAIT(server_fds(self->pid) >= fds + 2);
	usleep(50000);
	close(connection);
	pool = create_named();
	receive_reply(socket, NULL, 0, &none);
	await_clients(pool, 1);
	hbuf_pool_close(pool);
}

static void check_read_only(int fd)
{
	char path[32];

	CHECK(fd >= 0);
	CHECK_EQ(-EACCES, map_error(fd, 0, KiB(4), READ_WRITE, MAP_SHARED));
	CHECK_EQ(-1, mprotect(map(fd, 0, KiB(4), PROT_READ), KiB(4), READ_WRITE));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	CHECK_EQ(-1, open(path, O_RDWR));
}

TEST_F(server, another_user_cannot_write_what_it_may_only_read)
{
	struct hbuf_pool *pool;
	int reader, writer;

	if (geteuid())
		SKIP(return, "only root can become another user");
	pool = create_named();
	reader = join(O_RDONLY);
	writer = join(O_RDWR);
	EXPECT_EQ(0, reap(IN_CHILD({
			  become_user(STRANGER, STRANGER);
			  CHECK_EQ(-EROFS, map_fd(reader, DATA, HBP_MAPF_WRITE));
			  CHECK_EQ(-EROFS, map_fd(writer, TABLE, HBP_MAPF_WRITE));
			  check_read_only(map_fd(reader, DATA, 0));
			  check_read_only(map_fd(writer, TABLE, 0));
		  })));
	hbuf_pool_close(pool);
}

TEST_F(server, a_writer_cannot_give_others_a_sigbus)
{
	struct hbuf_pool *pool = create_named();
	int fd = MUST(map_fd(join(O_RDWR), DATA, HBP_MAPF_WRITE));
	void *buf = alloc_buf(pool, MiB(1));

	EXPECT_EQ(-1, ftruncate(fd, 0));
	EXPECT_EQ(-1, fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE));
	ASSERT_EQ(0, fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, MiB(1)));
	fill_pattern(buf, MiB(1), 1);
	hbuf_pool_close(pool);
}

/* Until the server has stopped taking them. */
static void flood(int socket, const void *packet, size_t len)
{
	CHECK_EQ(0, fcntl(socket, F_SETFL, O_NONBLOCK));
	do {
		while (!send_packet(socket, packet, len, -1))
			;
	} while (poll(&(struct pollfd){ .fd = socket, .events = POLLOUT }, 1, 200));
}

TEST_F(server, one_that_stops_reading_keeps_what_it_holds_and_delays_no_one)
{
	struct hbuf_pool *pool = create_named(), *other;
	int connection = connect_to_server(), socket = open_call_socket(connection);
	struct two_ops alloc = { .args.batch.count = 1,
				 .ops[0] = { HBUF_OP_ALLOC, .len = KiB(64) } };
	struct {
		struct hbp_request header;
		struct hbuf_ioc_object args;
	} clone = { { HBP_IOCTL, HBUF_IOC_CLONE }, { .size = sizeof(clone.args) } };

	ASSERT_EQ(0, attach(socket, open("key", O_RDWR)));
	ASSERT_EQ(1, run_batch(socket, &alloc, 1));
	flood(socket, &clone, sizeof(clone));
	flood(connection, &(uint8_t){ HBP_VERSION }, 1);
	EXPECT_GT(64, server_fds(self->pid));

	other = dup_pool(pool, 0);
	EXPECT_EQ(0, hbuf_put(other, publish_pattern(other, 64, 1)));
	hbuf_pool_close(other);
	EXPECT_EQ(KiB(64), pool_stats(pool).used);

	/* Its call socket is still open, and still full. */
	close(connection);
	EXPECT_EQ(0, pool_stats(pool).used);
	hbuf_pool_close(pool);
}

TEST_HARNESS_MAIN
