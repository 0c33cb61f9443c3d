// SPDX-License-Identifier: MIT
/*
 * The counts that only a module has, what one user may take, and who pays for the records.
 *
 * Heavy on debug: it makes records up to each limit
 */
#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "helpers/devices.h"
#include "helpers/raw.h"
#include "kselftest_harness.h"

#define MAX_USER_MIB "/sys/module/hbuf/parameters/max_user_mib"
#define MAX_USER_POOLS "/sys/module/hbuf/parameters/max_user_pools"

/* Ids that need no account. */
#define USER 61001
#define OTHER_USER 61002
#define SUBORDINATE 161001

#define NEED_THE_MACHINE() \
	if (!in_guest())   \
	SKIP(return, "it changes or depends on the settings of the whole machine")

#define NEED_DESCRIPTORS(count)                                         \
	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ count, count })) \
	SKIP(return, "RLIMIT_NOFILE is below %d", count)

FIXTURE(limits)
{
	long mib, pools;
	char cgroup[64];
	int fd;
};

FIXTURE_SETUP(limits)
{
	self->mib = read_number(MAX_USER_MIB, "");
	self->pools = read_number(MAX_USER_POOLS, "");
	self->fd = MUST(CREATE_POOL(.size = MiB(2)));
}

FIXTURE_TEARDOWN_PARENT(limits)
{
	if (in_guest())
		EXPECT_TRUE(write_number(MAX_USER_MIB, self->mib) &&
			    write_number(MAX_USER_POOLS, self->pools));
	if (self->cgroup[0])
		AWAIT(!rmdir(self->cgroup));
}

/* Makes a request until it is refused, after exactly @count times. Gives its last result. */
#define REACH(count, request)                                             \
	({                                                                \
		int made = 0, last = -1, ret;                             \
		for (; made <= (count) && (ret = (request)) >= 0; made++) \
			last = ret;                                       \
		CHECK_EQ(count, made);                                    \
		CHECK_EQ(-EMLINK, ret);                                   \
		last;                                                     \
	})

TEST_F(limits, clients_and_the_dead_that_are_held)
{
	int fd = self->fd, last, hold;

	NEED_DESCRIPTORS(HBUF_MAX_CLIENTS + 64);
	REACH(HBUF_MAX_CLIENTS / 4 * 3 - 1, OBJECT(fd, HBUF_IOC_CLONE, HBUF_ATTACH_RDONLY));
	last = REACH(HBUF_MAX_CLIENTS / 4, OBJECT(fd, HBUF_IOC_CLONE));
	hold = MUST(OBJECT(last, HBUF_IOC_HOLD));
	close(last);
	EXPECT_EQ(-EMLINK, OBJECT(fd, HBUF_IOC_CLONE));
	close(hold);
	REACH(1, OBJECT(fd, HBUF_IOC_CLONE));
}

TEST_F(limits, holds)
{
	NEED_DESCRIPTORS(HBUF_MAX_HOLDS + 64);
	close(REACH(HBUF_MAX_HOLDS, OBJECT(self->fd, HBUF_IOC_HOLD)));
	REACH(1, OBJECT(self->fd, HBUF_IOC_HOLD));
}

TEST_F(limits, ends)
{
	int last = REACH(HBUF_MAX_ENDS, END_OPEN(self->fd, HBUF_END_RECV, "c"));

	MUST(OBJECT(self->fd, HBUF_IOC_END_CLOSE, .value = last));
	REACH(1, END_OPEN(self->fd, HBUF_END_RECV, "c"));
}

static int open_new_channel(int fd)
{
	static int count;
	struct hbuf_ioc_end_open args = { .size = sizeof(args), .flags = HBUF_END_RECV };

	snprintf(args.name, sizeof(args.name), "%d", count++);
	return call(fd, HBUF_IOC_END_OPEN, &args);
}

TEST_F(limits, channels)
{
	int reader = MUST(OBJECT(self->fd, HBUF_IOC_CLONE, HBUF_ATTACH_RDONLY));

	REACH(HBUF_MAX_CHANNELS / 4 * 3, open_new_channel(reader));
	REACH(HBUF_MAX_CHANNELS / 4, open_new_channel(self->fd));
	MUST(CALL(self->fd, HBUF_IOC_CHAN_UNLINK, hbuf_ioc_chan_unlink, .name = "0"));
	REACH(1, open_new_channel(self->fd));
}

TEST_F_TIMEOUT(limits, caches, 280)
{
	int last = REACH(HBUF_MAX_CACHES, OBJECT(self->fd, HBUF_IOC_CACHE_OPEN));

	MUST(OBJECT(self->fd, HBUF_IOC_CACHE_CLOSE, .value = last));
	REACH(1, OBJECT(self->fd, HBUF_IOC_CACHE_OPEN));
}

TEST_F(limits, descriptors)
{
	int fd = self->fd, end = MUST(END_OPEN(fd, HBUF_END_RECV, "c"));

	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){}));
	EXPECT_EQ(-EMFILE, OBJECT(fd, HBUF_IOC_CLONE));
	EXPECT_EQ(-EMFILE, OBJECT(fd, HBUF_IOC_HOLD));
	EXPECT_EQ(-EMFILE, OBJECT(fd, HBUF_IOC_END_FD, .value = end));
	EXPECT_EQ(1, stat_of(fd, 0).clients);
	EXPECT_EQ(0, OBJECT(fd, HBUF_IOC_END_CLOSE, .value = end));
}

TEST_F(limits, the_defaults_for_a_user)
{
	NEED_THE_MACHINE();
	/* The kernel may free a little more memory after the module has been loaded. */
	EXPECT_GE(1, labs(read_number("/proc/meminfo", "MemTotal:") / 4096 - self->mib));
	EXPECT_EQ(4096, self->pools);
}

TEST_F(limits, a_user_may_have_only_so_many_pools)
{
	pid_t pid;

	NEED_THE_MACHINE();
	ASSERT_TRUE(write_number(MAX_USER_POOLS, 3));
	/* CAP_IPC_LOCK is exempt, and what root has is not another user's concern. */
	for (int i = 0; i < 4; i++)
		MUST(CREATE_POOL(.size = 1));
	pid = IN_CHILD({
		become_user(USER, USER);
		close(REACH(3, CREATE_POOL(.size = 1)));
		REACH(1, CREATE_POOL(.size = 1));
	});
	EXPECT_EQ(0, reap(pid));
}

TEST_F(limits, a_user_may_pin_only_so_much)
{
	int first, second;
	pid_t pid;

	NEED_THE_MACHINE();
	ASSERT_TRUE(write_number(MAX_USER_MIB, 8));
	MUST(CREATE_POOL(.size = MiB(10)));
	pid = IN_CHILD({
		become_user(USER, USER);
		CHECK_EQ(-ENOBUFS, CREATE_POOL(.size = MiB(10)));
		CHECK_EQ(-ENOBUFS, CREATE_POOL(.size = HBUF_MAX_POOL_SIZE));
		first = MUST(CREATE_POOL(.size = MiB(2)));
		second = MUST(CREATE_POOL(.size = MiB(2), .max_size = MiB(16)));
		for (int i = 0; i < 3; i++)
			alloc_at(second, MiB(2));
		CHECK_EQ(-ENOBUFS, OP(second, HBUF_OP_ALLOC, .len = MiB(2)).result);
		CHECK_EQ(-ENOBUFS, CREATE_POOL(.size = 1));
		close(first);
		alloc_at(second, MiB(2));
	});
	EXPECT_EQ(0, reap(pid));
}

static void grow_and_trim(int fd)
{
	CHECK_EQ(0, OBJECT(fd, HBUF_IOC_GROW, .value = MiB(8)));
	CHECK_EQ(3, OBJECT(fd, HBUF_IOC_TRIM));
}

TEST_F(limits, a_trimmed_segment_counts_where_a_touch_can_bring_it_back)
{
	pid_t pid;
	int fd;

	NEED_THE_MACHINE();
	ASSERT_TRUE(write_number(MAX_USER_MIB, 8));
	pid = IN_CHILD({
		become_user(USER, USER);
		fd = MUST(CREATE_POOL(MiB(2), MiB(16), .provider = "pages"));
		grow_and_trim(fd);
		CHECK_EQ(-ENOBUFS, CREATE_POOL(.size = 1));
		grow_and_trim(fd);
		CHECK_EQ(-1, madvise(map(fd, DATA, MiB(16), PROT_READ) + MiB(8), getpagesize(),
				     MADV_POPULATE_READ));
		close(fd);

		fd = MUST(CREATE_POOL(MiB(2), MiB(16), MiB(2), .provider = "contig"));
		grow_and_trim(fd);
		CHECK_EQ(-1, madvise(map(fd, DATA, MiB(16), PROT_READ) + MiB(2), getpagesize(),
				     MADV_POPULATE_READ));
		MUST(CREATE_POOL(.size = MiB(6)));
	});
	EXPECT_EQ(0, reap(pid));
}

TEST_F(limits, touching_the_holes_of_a_table_pins_nothing)
{
	const size_t size = MiB(4), slots = size / sizeof(struct hbuf_slot);
	int table = MUST(NAMED(self->fd, HBUF_IOC_TABLE_OPEN, HBUF_TABLEF_CREATE, .name = "t"));
	long before;

	NEED_THE_MACHINE();
	MUST_OP(self->fd, HBUF_OP_TABLE_SET, .id = table, .index = slots - 1);
	before = read_number("/proc/meminfo", "Unevictable:");
	ASSERT_EQ(0,
		  madvise(map(self->fd, HBUF_MMAP_OFFSET(HBUF_MMAP_TABLE, table), size, PROT_READ),
			  size, MADV_POPULATE_READ));
	EXPECT_GT(1024, read_number("/proc/meminfo", "Unevictable:") - before);
}

/* The user takes all that it may, and tries again under another id in a namespace of its own. */
static void try_subordinate_id(void)
{
	/* The guest runs its tests in a chroot, where nobody may make a user namespace. */
	CHECK_EQ(0, setns(open("/proc/self/ns/mnt", O_RDONLY), CLONE_NEWNS));
	become_user(USER, USER);
	MUST(CREATE_POOL(.size = MiB(2)));
	if (unshare(CLONE_NEWUSER))
		_exit(KSFT_SKIP);
	raise(SIGSTOP);
	CHECK_EQ(0, setuid(0));
	CHECK_EQ(-ENOBUFS, CREATE_POOL(.size = 1));
}

TEST_F(limits, a_user_namespace_shares_its_owner_s_limit)
{
	char path[32], mapping[32];
	siginfo_t info;
	pid_t pid;

	NEED_THE_MACHINE();
	ASSERT_TRUE(write_number(MAX_USER_MIB, 2));
	pid = IN_CHILD(try_subordinate_id());
	ASSERT_EQ(0, waitid(P_PID, pid, &info, WEXITED | WSTOPPED));
	if (info.si_code == CLD_EXITED && info.si_status == KSFT_SKIP)
		SKIP(return, "this kernel gives users no namespaces");
	ASSERT_EQ(CLD_STOPPED, info.si_code);
	EXPECT_EQ(0, reap(IN_CHILD(become_user(OTHER_USER, USER); MUST(CREATE_POOL(.size = 1)))));

	snprintf(path, sizeof(path), "/proc/%d/uid_map", pid);
	snprintf(mapping, sizeof(mapping), "0 %d 1\n", SUBORDINATE);
	write_text(path, mapping);
	ASSERT_EQ(0, kill(pid, SIGCONT));
	EXPECT_EQ(0, reap(pid));
}

#define ALLOWANCE MiB(1)
#define BATCH_OPS 64

/*
 * Repeats an operation that leaves a record behind each time, until the cgroup refuses. No
 * record is below 32 bytes, and the bound allows for what the kernel charges in advance.
 */
static void exhaust(int fd, struct hbuf_op op)
{
	struct hbuf_op ops[BATCH_OPS];
	int ran = BATCH_OPS, made = 0;

	for (; ran == BATCH_OPS && (!made || ops[ran - 1].result >= 0); made += ran) {
		CHECK(made < 2 * ALLOWANCE / 32);
		for (int i = 0; i < BATCH_OPS; i++)
			ops[i] = op;
		ran = MUST(BATCH(fd, .batch = { (uintptr_t)ops, BATCH_OPS, HBUF_OPS_STOP }));
	}
	CHECK_EQ(-ENOMEM, ops[ran - 1].result);
}

enum record {
	BUFFERS,
	MESSAGES,
	ENTRIES,
	ATTRIBUTES,
	KINDS_OF_RECORD
};

/* The pool's own memory is charged elsewhere, so all that the cgroup sees is records. */
static void exhaust_records(enum record kind)
{
	int fd = MUST(CREATE_POOL(.size = MiB(8)));
	uint64_t offset = alloc_at(fd, 64);
	uint64_t handle = MUST_OP(fd, HBUF_OP_PUBLISH, .offset = offset).handle;
	int tx = END_OPEN(fd, HBUF_END_SEND | HBUF_END_CONFIG, "c", .config.depth = HBUF_MAX_DEPTH);
	int table = NAMED(fd, HBUF_IOC_TABLE_OPEN, HBUF_TABLEF_CREATE, .name = "t");
	/* An attribute that is replaced stays until its maker has read the notice. */
	int keyval = NAMED(fd, HBUF_IOC_KEYVAL_CREATE, HBUF_KEYVALF_NOTICES, .name = "k");
	const struct hbuf_op ops[] = {
		[BUFFERS] = { HBUF_OP_ALLOC, .len = 64 },
		[MESSAGES] = { HBUF_OP_SEND, HBUF_OPF_KEEP, .id = tx, .handle = handle,
			       .offset = offset },
		[ENTRIES] = { HBUF_OP_TABLE_INSERT, .id = table },
		[ATTRIBUTES] = { HBUF_OP_ATTR_SET, .index = keyval, .handle = handle },
	};

	CHECK(write_number("cgroup.procs", getpid()));
	exhaust(fd, ops[kind]);
	close(fd);
}

TEST_F(limits, records_stop_at_the_cgroup_s_limit)
{
	char cgroup[sizeof(self->cgroup)];

	snprintf(cgroup, sizeof(cgroup), "/sys/fs/cgroup/hbuf-test-%d", getpid());
	if (!mkdir(cgroup, 0700))
		memcpy(self->cgroup, cgroup, sizeof(cgroup));
	if (chdir(cgroup) || !write_number("memory.max", ALLOWANCE))
		SKIP(return, "cannot make a memory cgroup: %s", strerror(errno));
	for (int kind = 0; kind < KINDS_OF_RECORD; kind++) {
		EXPECT_EQ(0, reap(IN_CHILD(exhaust_records(kind)))) TH_LOG("kind %d", kind);
	}
	EXPECT_EQ(0, read_number("memory.events", "oom_kill "));
}

TEST_HARNESS_MAIN
