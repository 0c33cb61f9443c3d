// SPDX-License-Identifier: MIT
/*
 * How a pool is named, found and guarded.
 *
 * Server: too
 */
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "helpers/procs.h"
#include "kselftest_harness.h"

/* Ids that need no account. */
enum {
	OWNER = 61001,
	MEMBER,
	STRANGER,
	TEAM
};

#define NEEDS_ROOT()                                                      \
	do {                                                              \
		if (geteuid())                                            \
			SKIP(return, "only root can act as other users"); \
	} while (0)

static const struct hbuf_pool_params small = { .size = MiB(2) };

FIXTURE(keys)
{
	char directory[PATH_MAX];
};

FIXTURE_SETUP(keys)
{
	enter_scratch(self->directory);
}

FIXTURE_TEARDOWN_PARENT(keys)
{
	remove_scratch(self->directory);
}

static struct hbuf_pool *open_key(const char *path, unsigned int flags,
				  const struct hbuf_pool_params *params)
{
	struct hbuf_pool *pool;

	CHECK_EQ(0, hbuf_pool_open(&pool, path, flags, params));
	return pool;
}

static int try_key(const char *path, unsigned int flags, const struct hbuf_pool_params *params)
{
	struct hbuf_pool *pool;
	int ret = hbuf_pool_open(&pool, path, flags, params);

	if (!ret)
		hbuf_pool_close(pool);
	return ret;
}

static struct stat stat_of(const char *path)
{
	struct stat st;

	CHECK_EQ(0, stat(path, &st));
	return st;
}

static void check_handle(struct hbuf_pool *pool, hbuf_handle handle, uint64_t seed)
{
	size_t len;
	void *data;

	CHECK_EQ(0, hbuf_lookup(pool, handle, &data, &len));
	CHECK(len && has_pattern(data, len, seed));
}

TEST_F(keys, an_empty_private_file_that_outlasts_its_pool)
{
	struct hbuf_pool *pool;
	hbuf_handle handle;

	EXPECT_EQ(-ENOENT, try_key("key", 0, NULL));
	EXPECT_EQ(0, count_entries("."));

	umask(0);
	pool = open_key("key", HBUF_CREATE, &small);
	handle = publish_pattern(pool, 100, 1);
	hbuf_pool_close(pool);
	EXPECT_EQ(S_IFREG | 0600, stat_of("key").st_mode);
	EXPECT_EQ(0, stat_of("key").st_size);

	EXPECT_EQ(-ENOENT, try_key("key", 0, NULL));
	pool = open_key("key", HBUF_CREATE | HBUF_EXCL, &small);
	publish_pattern(pool, 100, 2);
	EXPECT_EQ(-ESTALE, hbuf_lookup(pool, handle, NULL, NULL));
}

TEST_F(keys, the_file_names_the_pool_and_not_its_path)
{
	struct hbuf_pool *pool = open_key("key", HBUF_CREATE, &small);

	ASSERT_EQ(0, link("key", "hard") || symlink("hard", "soft") || rename("key", "moved"));
	EXPECT_TRUE(hbuf_pool_same(pool, open_key("hard", 0, NULL)));
	EXPECT_TRUE(hbuf_pool_same(pool, open_key("soft", 0, NULL)));
	EXPECT_TRUE(hbuf_pool_same(pool, open_key("moved", 0, NULL)));
	EXPECT_FALSE(hbuf_pool_same(pool, open_key("key", HBUF_CREATE, &small)));
}

TEST_F(keys, only_a_regular_file_will_do)
{
	ASSERT_EQ(0, mkfifo("fifo", 0600));
	EXPECT_EQ(-EBADFD, try_key("fifo", HBUF_RDONLY, NULL));
	EXPECT_EQ(-EBADFD, try_key("fifo", HBUF_CREATE, &small));
	EXPECT_EQ(-EBADFD, try_key(".", HBUF_RDONLY, NULL));
	EXPECT_EQ(-ENOENT, try_key("absent/key", HBUF_CREATE, &small));
}

TEST_F(keys, other_parameters_are_refused)
{
	const struct hbuf_pool_params others[] = {
		{ .size = MiB(4), .key_mode = 0666 },
		{ .size = MiB(2), .max_size = MiB(4) },
		{ .size = MiB(2), .quota = MiB(1) },
		{ .size = MiB(2), .align = 4096 },
	};
	struct hbuf_pool *pool = open_key("key", HBUF_CREATE, &small);
	struct hbuf_pool_params resolved;

	for (int i = 0; i < ARRAY_SIZE(others); i++) {
		EXPECT_EQ(-EEXIST, try_key("key", HBUF_CREATE, &others[i]));
		EXPECT_EQ(-EEXIST, try_key("key", 0, &others[i]));
		EXPECT_EQ(S_IFREG | 0600, stat_of("key").st_mode);
	}
	EXPECT_EQ(-EEXIST, try_key("key", HBUF_CREATE | HBUF_EXCL, &small));

	hbuf_pool_get_params(pool, &resolved);
	EXPECT_EQ(0, try_key("key", HBUF_CREATE, &resolved));
	EXPECT_EQ(0, try_key("key", HBUF_CREATE, &small));
	EXPECT_EQ(0, try_key("key", HBUF_CREATE, NULL));
	check_empty(pool);
}

static void check_access(uid_t uid, gid_t gid, int to_write, int to_read)
{
	pid_t pid;

	pid = IN_CHILD({
		become_user(uid, gid);
		CHECK_EQ(to_write, try_key("key", 0, NULL));
		CHECK_EQ(to_write, try_key("key", HBUF_CREATE, NULL));
		CHECK_EQ(to_read, try_key("key", HBUF_RDONLY, NULL));
	});
	CHECK_EQ(0, reap(pid));
}

TEST_F(keys, the_mode_and_the_group_decide_who_may_open)
{
	const struct hbuf_pool_params params = { .size = MiB(2),
						 .key_mode = 0640,
						 .key_group = TEAM };

	NEEDS_ROOT();
	umask(077);
	open_key("key", HBUF_CREATE, &params);
	EXPECT_EQ(S_IFREG | 0640, stat_of("key").st_mode);
	EXPECT_EQ(TEAM, stat_of("key").st_gid);
	check_access(MEMBER, TEAM, -EACCES, 0);
	check_access(STRANGER, STRANGER, -EACCES, -EACCES);

	ASSERT_EQ(0, chmod("key", 0660));
	check_access(MEMBER, TEAM, 0, 0);
	check_access(STRANGER, STRANGER, -EACCES, -EACCES);
}

TEST_F(keys, an_ordinary_user_has_a_pool_to_itself)
{
	atomic_bool *created = shared_memory(sizeof(*created));
	pid_t pid;

	NEEDS_ROOT();
	pid = IN_CHILD({
		become_user(OWNER, TEAM);
		CHECK(try_key("theirs", HBUF_CREATE,
			      &(struct hbuf_pool_params){ .size = MiB(2), .key_group = STRANGER }) <
		      0);
		check_empty(open_key("key", HBUF_CREATE, &small));
		*created = true;
		wait_to_be_killed();
	});
	AWAIT(*created);
	EXPECT_EQ(OWNER, stat_of("key").st_uid);
	check_access(OWNER, TEAM, 0, 0);
	check_access(MEMBER, TEAM, -EACCES, -EACCES);
	kill_and_reap(pid);
}

TEST_F(keys, a_read_only_client_only_reads)
{
	struct hbuf_pool *pool = open_key("key", HBUF_CREATE, &small);
	struct hbuf_pool *reader = open_key("key", HBUF_RDONLY, NULL), *copy;
	struct hbuf_chan *rx = open_chan(reader, "c", HBUF_RECV, NULL), *tx;
	struct hbuf_msg msg;
	int key, zero = open("/dev/zero", O_RDONLY);
	void *buf;

	send_tagged(pool, open_chan(pool, "c", HBUF_SEND, NULL), 100, 1);
	ASSERT_EQ(1, hbuf_recv(rx, &msg, HBUF_NOWAIT));
	EXPECT_EQ(-1, read(zero, msg.data, 1));
	EXPECT_EQ(-EROFS, hbuf_take(reader, msg.handle, &buf));
	EXPECT_EQ(1, release_tagged(reader, &msg));
	EXPECT_EQ(-EROFS, hbuf_alloc(reader, 1, &buf));
	EXPECT_EQ(-EROFS, hbuf_chan_open(&tx, reader, "c", HBUF_SEND, NULL));
	EXPECT_EQ(-EROFS, hbuf_pool_trim(reader));

	EXPECT_EQ(-EROFS, hbuf_alloc(dup_pool(reader, 0), 1, &buf));
	EXPECT_EQ(-EOPNOTSUPP, hbuf_pool_key_fd(dup_pool(pool, HBUF_RDONLY)));
	key = open("key", O_RDONLY);
	ASSERT_EQ(0, hbuf_pool_open_fd(&copy, key, 0, NULL));
	EXPECT_EQ(-EROFS, hbuf_alloc(copy, 1, &buf));
}

/* Starts a child that waits for "a/b/key", and expects a message there. */
static pid_t start_waiter(void)
{
	struct hbuf_pool *pool;
	pid_t pid;

	pid = IN_CHILD({
		CHECK_EQ(0, hbuf_pool_wait(&pool, "a/b/key", HBUF_RDONLY, HBUF_FOREVER));
		CHECK_EQ(7, receive_tagged(pool, open_chan(pool, "c", HBUF_RECV, NULL)));
	});
	AWAIT(process_state(pid) == 'S');
	return pid;
}

static void create_for(pid_t waiter)
{
	struct hbuf_pool *pool = open_key("a/b/key", HBUF_CREATE, &small);

	send_tagged(pool, open_chan(pool, "c", HBUF_SEND, NULL), 100, 7);
	CHECK_EQ(0, reap(waiter));
}

static void make_directories(void)
{
	CHECK_EQ(0, mkdir("a", 0700) || mkdir("a/b", 0700));
}

static void make_file(const char *path)
{
	CHECK_EQ(0, mknod(path, S_IFREG | 0600, 0));
}

TEST_F(keys, waiting_on_a_key_file_that_was_left_behind)
{
	make_directories();
	make_file("a/b/key");
	create_for(start_waiter());
}

TEST_F(keys, waiting_for_the_key_file)
{
	make_directories();
	create_for(start_waiter());
}

TEST_F(keys, waiting_for_the_directory)
{
	pid_t waiter = start_waiter();

	make_directories();
	create_for(waiter);
}

TEST_F(keys, waiting_while_the_key_file_is_replaced)
{
	pid_t waiter;

	make_directories();
	make_file("a/b/key");
	waiter = start_waiter();
	make_file("new");
	ASSERT_EQ(0, rename("new", "a/b/key"));
	create_for(waiter);
}

TEST_F(keys, waiting_while_the_directory_is_replaced)
{
	pid_t waiter;

	make_directories();
	make_file("a/b/key");
	waiter = start_waiter();
	ASSERT_EQ(0, rename("a", "old"));
	make_directories();
	create_for(waiter);
}

TEST_F(keys, waiting_ends_at_the_deadline)
{
	const char *paths[] = { "key", "absent", "absent/key" };
	struct hbuf_pool *pool;

	make_file("key");
	for (int i = 0; i < ARRAY_SIZE(paths); i++) {
		uint64_t deadline = hbuf_after_ms(30);

		EXPECT_EQ(-ENOENT, hbuf_pool_wait(&pool, paths[i], 0, HBUF_NOWAIT));
		EXPECT_EQ(-ETIMEDOUT, hbuf_pool_wait(&pool, paths[i], 0, deadline));
		EXPECT_GE(hbuf_after_ms(0), deadline);
	}
	EXPECT_EQ(1, count_entries("."));
}

/* Sends a descriptor and a handle; or with an @fd of -1 receives them. */
static int pass_key(int sock, int fd, hbuf_handle *handle)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = {};
	struct cmsghdr *rights = (struct cmsghdr *)control;
	struct msghdr msg = {
		.msg_iov = &(struct iovec){ handle, sizeof(*handle) },
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};

	*rights = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
	CHECK_EQ(sizeof(*handle), fd < 0 ? recvmsg(sock, &msg, 0) : sendmsg(sock, &msg, 0));
	memcpy(&fd, CMSG_DATA(rights), sizeof(fd));
	return fd;
}

TEST(a_pool_with_no_name_is_passed_over_a_socket)
{
	struct hbuf_pool *pool;
	hbuf_handle handle = 0;
	int socks[2], key;
	pid_t pid;

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_SEQPACKET, 0, socks));
	pid = IN_CHILD({
		key = pass_key(socks[1], -1, &handle);
		CHECK_EQ(0, hbuf_pool_open_fd(&pool, key, 0, &small));
		CHECK_EQ(0, close(key));
		check_handle(pool, handle, 1);
		send_tagged(pool, open_chan(pool, "c", HBUF_SEND, NULL), 100, 2);
	});
	pool = open_pool(HBUF_CREATE, &small);
	handle = publish_pattern(pool, 100, 1);
	key = hbuf_pool_key_fd(pool);
	EXPECT_EQ(FD_CLOEXEC, fcntl(key, F_GETFD));
	pass_key(socks[0], key, &handle);
	ASSERT_EQ(0, reap(pid));
	EXPECT_EQ(2, receive_tagged(pool, open_chan(pool, "c", HBUF_RECV, NULL)));
}

/* Gives this process an empty /dev of its own. */
static bool hide_devices(void)
{
	return !unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
	       !mount("tmpfs", "/dev", "tmpfs", 0, "mode=755");
}

TEST_F(keys, no_module)
{
	unsetenv("HBUF_SERVER");
	if (!hide_devices())
		SKIP(return, "cannot make a mount namespace: %s", strerror(errno));
	EXPECT_EQ(-ENODEV, try_key("key", HBUF_CREATE, &small));
	EXPECT_EQ(-ENODEV, try_key(NULL, HBUF_CREATE, &small));
	EXPECT_EQ(0, count_entries("."));
	EXPECT_NE(NULL, strstr(hbuf_strerror(-ENODEV), "module"));
	EXPECT_NE(NULL, strstr(hbuf_strerror(-ENODEV), "hbufctl run"));
	EXPECT_EQ(0, try_key(NULL, HBUF_CREATE | HBUF_EMBEDDED, &small));
}

TEST_F(keys, a_closed_device)
{
	dev_t device;
	pid_t pid;

	NEEDS_MODULE("device");
	device = stat_of("/dev/hbuf").st_rdev;
	if (!hide_devices() || mknod("/dev/hbuf", S_IFCHR | 0600, device))
		SKIP(return, "cannot make a device in a mount namespace: %s", strerror(errno));
	pid = IN_CHILD({
		become_user(OWNER, OWNER);
		CHECK_EQ(-EPERM, try_key("key", HBUF_CREATE, &small));
	});
	EXPECT_EQ(0, reap(pid));
	EXPECT_NE(NULL, strstr(hbuf_strerror(-EPERM), "/dev/hbuf"));
}

TEST_F_TIMEOUT(keys, a_buffer_of_1_gib, 120)
{
	const size_t size = MiB(1024);
	struct hbuf_pool *pool, *reader;
	struct hbuf_msg msg;
	char *buf;
	int ret;

	if (read_number("/proc/meminfo", "MemAvailable:") < 2 * size / 1024)
		SKIP(return, "less than 2 GiB of memory is available");
	ret = hbuf_pool_open(&pool, "key", HBUF_CREATE, &(struct hbuf_pool_params){ .size = size });
	if (ret == -ENOBUFS && geteuid())
		SKIP(return, "this user may not pin 1 GiB");
	ASSERT_EQ(0, ret);

	EXPECT_EQ(-EFBIG, hbuf_alloc(pool, size + 1, (void **)&buf));
	buf = alloc_buf(pool, size);
	for (size_t end = MiB(8); end <= size; end += MiB(8))
		fill_pattern(buf + end - 64, 64, end);
	ASSERT_EQ(0, hbuf_send(open_chan(pool, "c", HBUF_SEND, NULL), buf, size, 0, HBUF_NOWAIT));

	reader = open_key("key", HBUF_RDONLY, NULL);
	ASSERT_EQ(1, hbuf_recv(open_chan(reader, "c", HBUF_RECV, NULL), &msg, HBUF_NOWAIT));
	ASSERT_EQ(size, msg.len);
	for (size_t end = MiB(8); end <= size; end += MiB(8))
		ASSERT_TRUE(has_pattern(msg.data + end - 64, 64, end));
	hbuf_pool_close(reader);
	check_empty(pool);
}

TEST_HARNESS_MAIN
