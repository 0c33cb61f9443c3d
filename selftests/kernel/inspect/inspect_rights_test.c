// SPDX-License-Identifier: MIT
/* Who can see which pool, what looking leaves alone, and what the ioctl refuses. */
#include <fcntl.h>
#include <linux/hbuf.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "helpers/devices.h"
#include "kselftest_harness.h"

#define ALICE 61001
#define BOB 61002
#define BIG KiB(256)

#define NEED_ROOT()    \
	if (geteuid()) \
	SKIP(return, "it changes users and namespaces, so it needs root")

#define INSPECT(fd, ...)                                                               \
	try_ioctl(fd, HBUF_IOC_INSPECT,                                                \
		  &(struct hbuf_ioc_inspect){ .size = sizeof(struct hbuf_ioc_inspect), \
					      __VA_ARGS__ })

FIXTURE(sight)
{
	char scratch[PATH_MAX];
};

FIXTURE_SETUP(sight)
{
	enter_scratch(self->scratch);
}

FIXTURE_TEARDOWN(sight)
{
	remove_scratch(self->scratch);
}

static struct hbuf_pool *create(const char *path, uint32_t mode, uint32_t group)
{
	struct hbuf_pool_params params = { .size = MiB(1), .key_mode = mode, .key_group = group };
	struct hbuf_pool *pool;

	CHECK_EQ(0, hbuf_pool_open(&pool, path, HBUF_CREATE | HBUF_EXCL, &params));
	return pool;
}

/* These reports are left for the test's exit to free. */
static struct hbuf_report *look(const char *path)
{
	struct hbuf_report *report;

	CHECK_EQ(0, hbuf_inspect(&report, path));
	return report;
}

static uint64_t id_of(struct hbuf_pool *pool)
{
	struct hbuf_report *report;

	CHECK_EQ(0, hbuf_pool_inspect(pool, &report));
	return report->id;
}

/* The pool's one report among all that we can see, or NULL. */
static struct hbuf_report *find(uint64_t id)
{
	struct hbuf_report *all, *found = NULL;

	CHECK_EQ(0, hbuf_inspect_all(&all));
	for (; all; all = all->next) {
		if (all->id == id) {
			CHECK(!found);
			found = all;
		}
	}
	return found;
}

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* It has none of our descriptors, and so sees only what the file system lets it. */
static bool stranger_sees(uid_t uid, uint64_t id)
{
	int status = reap(IN_CHILD(closefrom(STDERR_FILENO + 1); become_user(uid, uid);
				   _exit(find(id) ? 0 : 99)));

	CHECK(status == 0 || status == 99);
	return !status;
}

TEST_F(sight, a_user_sees_only_what_it_can_open)
{
	struct hbuf_report *report;
	uint64_t shared, hidden, anonymous;

	NEED_ROOT();
	ASSERT_EQ(0, mkdir("closed", 0700));
	shared = id_of(create("shared", 0640, ALICE));
	hidden = id_of(create("closed/key", 0666, 0));
	anonymous = id_of(create(NULL, 0, 0));

	EXPECT_TRUE(find(shared) && find(hidden) && find(anonymous));
	EXPECT_TRUE(stranger_sees(ALICE, shared));
	EXPECT_FALSE(stranger_sees(BOB, shared));
	EXPECT_FALSE(stranger_sees(ALICE, hidden));
	EXPECT_FALSE(stranger_sees(ALICE, anonymous));
	EXPECT_EQ(0, reap(IN_CHILD(become_user(BOB, BOB);
				   CHECK_EQ(-EACCES, hbuf_inspect(&report, "shared")))));

	ASSERT_EQ(0, chmod("closed", 0711));
	EXPECT_TRUE(stranger_sees(BOB, hidden));
}

static void follow_key(void)
{
	struct hbuf_pool *pool = create("old", 0, 0), *anonymous = create(NULL, 0, 0);
	uint64_t id = id_of(pool);

	CHECK_EQ(0, rename("old", "new"));
	CHECK_EQ(0, strcmp("/new", strrchr(find(id)->path, '/')));

	/* The name now leads to another pool, and so does the one that d_path() makes up. */
	CHECK_EQ(0, unlink("new"));
	create("new", 0, 0);
	create("new (deleted)", 0, 0);
	CHECK(starts_with(find(id)->path, "/proc/"));
	CHECK_EQ(id, look(find(id)->path)->id);
	AWAIT(find(id)->flags & HBUF_REPORT_NAMELESS);
	CHECK_EQ(id_of(anonymous), look(find(id_of(anonymous))->path)->id);
}

TEST_F(sight, a_user_finds_its_pools_whatever_became_of_their_keys)
{
	EXPECT_EQ(0, reap(IN_CHILD(if (!geteuid()) become_user(ALICE, ALICE); follow_key())));
}

static _Noreturn void be_a_container(_Atomic uint64_t *id)
{
	CHECK_EQ(0, unshare(CLONE_NEWNS));
	CHECK_EQ(0, mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL));
	CHECK_EQ(0, mount("none", "run", "tmpfs", 0, NULL));
	*id = id_of(create("run/key", 0666, 0));
	wait_to_be_killed();
}

TEST_F(sight, a_file_at_the_same_path_gives_no_sight_into_a_container)
{
	_Atomic uint64_t *id = shared_memory(sizeof(*id));
	pid_t container;

	NEED_ROOT();
	ASSERT_EQ(0, mkdir("run", 0755));
	ASSERT_EQ(0, close(open("run/key", O_CREAT | O_RDWR, 0644)));
	container = IN_CHILD(be_a_container(id));
	AWAIT(*id);
	EXPECT_FALSE(stranger_sees(ALICE, *id));
	ASSERT_TRUE(find(*id));
	EXPECT_TRUE(starts_with(find(*id)->path, "/proc/"));
	kill_and_reap(container);
}

/* Each fork has added a client: the test's, its child's, and then this one's. */
static void be_init(void)
{
	const struct hbuf_report *report = look("key");

	CHECK_EQ(3, report->nr_clients);
	CHECK_EQ(0, report->clients[0].pid);
	CHECK_EQ(0, report->clients[1].pid);
	CHECK_EQ(1, report->clients[2].pid);
}

static void start_pid_namespace(void)
{
	pid_t init;

	CHECK_EQ(0, unshare(CLONE_NEWPID));
	init = fork();
	if (!init) {
		be_init();
		_exit(0);
	}
	CHECK_EQ(0, reap(init));
}

TEST_F(sight, pids_are_those_of_the_callers_namespace)
{
	NEED_ROOT();
	create("key", 0, 0);
	EXPECT_EQ(0, reap(IN_CHILD(start_pid_namespace())));
}

TEST_F(sight, a_child_is_shown_under_its_own_pid_and_name)
{
	struct hbuf_pool *pool = create("key", 0, 0);
	atomic_bool *ready = shared_memory(sizeof(*ready));
	pid_t child = IN_CHILD(prctl(PR_SET_NAME, "worker"); alloc_buf(pool, BIG); *ready = true;
			       wait_to_be_killed());
	const struct hbuf_client_report *seen;

	AWAIT(*ready);
	seen = &look("key")->clients[1];
	EXPECT_EQ(child, seen->pid);
	EXPECT_STREQ("worker", seen->comm);
	EXPECT_EQ(BIG, seen->owned);
	kill_and_reap(child);
	AWAIT(look("key")->nr_clients == 1);
}

TEST_F(sight, memory_that_outlasts_its_client_is_accounted_for)
{
	struct hbuf_pool *pool = create("key", 0, 0), *gone = dup_pool(pool, 0);
	struct hbuf_ioc_object args = { .size = sizeof(args) };
	int hold = try_ioctl(hbuf_pool_fd(gone), HBUF_IOC_HOLD, &args);
	int dmabuf = export_buf(gone, publish_pattern(gone, BIG, 0), 0);
	const struct hbuf_report *report;

	hbuf_pool_close(gone);
	report = look("key");
	ASSERT_EQ(2, report->nr_clients);
	EXPECT_EQ(HBUF_CLIENT_DEAD, report->clients[1].flags);
	EXPECT_EQ(1, report->clients[1].holds);
	EXPECT_EQ(BIG, report->clients[1].held);

	close(hold);
	report = look("key");
	EXPECT_EQ(1, report->nr_clients);
	EXPECT_TRUE(report->pins == 1 && report->pinned == BIG && report->used == BIG);
	close(dmabuf);
	AWAIT(!look("key")->pinned);
}

static _Noreturn void look_for_ever(_Atomic uint64_t *seen)
{
	int device = open_device("/dev/hbuf"), key = open("key", O_RDONLY);

	for (;;) {
		int ret = INSPECT(device, .flags = HBUF_INSPECTF_KEY, .key_fd = key);

		CHECK(ret > 0 || ret == -ENOENT);
		*seen += ret > 0;
		ret = INSPECT(device, .flags = HBUF_INSPECTF_NEXT);
		CHECK(ret > 0 || ret == -ENOENT);
	}
}

/* create() is exclusive, so it fails if a look ever keeps the last pool's name. */
TEST_F(sight, looking_keeps_no_pool_and_is_no_client)
{
	_Atomic uint64_t *seen = shared_memory(sizeof(*seen));
	pid_t watcher;

	hbuf_pool_close(create("key", 0, 0));
	watcher = IN_CHILD(look_for_ever(seen));
	for (int i = 0; i < 20; i++) {
		struct hbuf_pool *pool = create("key", 0, 0), *second;
		uint64_t before = *seen;

		AWAIT(*seen > before);
		second = dup_pool(pool, 0);
		ASSERT_EQ(2, look("key")->clients[1].id);
		hbuf_pool_close(second);
		hbuf_pool_close(pool);
	}
	kill_and_reap(watcher);
}

TEST_F(sight, refusals)
{
	struct hbuf_pool *pool = create("key", 0, 0);
	int device = open_device("/dev/hbuf"), key = hbuf_pool_key_fd(pool);
	const uint32_t by_key = HBUF_INSPECTF_KEY, next = HBUF_INSPECTF_NEXT;
	struct hbuf_report *report;

	EXPECT_EQ(-ENOTCONN, INSPECT(device));
	EXPECT_EQ(-EINVAL, INSPECT(device, .flags = by_key | next));
	EXPECT_EQ(-EINVAL, INSPECT(device, .flags = 1U << 31));
	EXPECT_EQ(-EINVAL, INSPECT(device, .flags = next, .key_fd = key));
	EXPECT_EQ(-EINVAL, INSPECT(device, .flags = by_key, .key_fd = key, .after = 1));
	EXPECT_EQ(-ENOENT, INSPECT(device, .flags = next, .after = UINT64_MAX));
	EXPECT_EQ(-EBADF, INSPECT(device, .flags = by_key, .key_fd = -1));
	EXPECT_EQ(-EBADF, INSPECT(device, .flags = by_key, .key_fd = open("key", O_PATH)));
	EXPECT_EQ(-EBADF, INSPECT(device, .flags = by_key, .key_fd = open("key", O_WRONLY)));
	EXPECT_EQ(-EBADFD, INSPECT(device, .flags = by_key, .key_fd = device));
	EXPECT_EQ(-EFAULT, INSPECT(device, .flags = by_key, .key_fd = key, .len = 4096));
	EXPECT_EQ(-EBADFD, hbuf_inspect(&report, "."));
	EXPECT_EQ(-ENOENT, hbuf_inspect(&report, "missing"));
	hbuf_pool_close(pool);
	EXPECT_EQ(-ENOENT, hbuf_inspect(&report, "key"));
}

TEST_F(sight, records_stay_within_their_room_and_are_padded_with_zeros)
{
	struct hbuf_pool *pool = create("key", 0, 0);
	struct {
		struct hbuf_pool_record pool;
		struct hbuf_client_record client;
		struct hbuf_end_record end;
		struct hbuf_channel_record channel;
		struct hbuf_queue_record queue;
		uint64_t canary;
	} out;
	const int len = sizeof(out) - sizeof(out.canary), fd = hbuf_pool_fd(pool);
	const char name[HBUF_MAX_NAME] = "c", comm[HBUF_MAX_COMM] = "me";

	prctl(PR_SET_NAME, "a longer name");
	prctl(PR_SET_NAME, comm);
	open_chan(pool, name, HBUF_SEND, NULL);
	memset(&out, 0xff, sizeof(out));
	EXPECT_EQ(len, INSPECT(fd));
	EXPECT_EQ(len, INSPECT(fd, .records = (uintptr_t)&out, .len = len - 1));
	EXPECT_EQ(-1, (signed char)out.queue.name[HBUF_MAX_NAME - 1]);

	EXPECT_EQ(len, INSPECT(fd, .records = (uintptr_t)&out, .len = sizeof(out)));
	EXPECT_EQ(UINT64_MAX, out.canary);
	EXPECT_TRUE(out.pool.head.type == HBUF_RECORD_POOL && !out.pool.reserved);
	EXPECT_TRUE(out.queue.head.type == HBUF_RECORD_QUEUE &&
		    out.queue.head.size == sizeof(out.queue));
	EXPECT_EQ(0, memcmp(comm, out.client.comm, sizeof(comm)));
	EXPECT_EQ(0, memcmp(name, out.channel.name, sizeof(name)));
}

TEST_HARNESS_MAIN
