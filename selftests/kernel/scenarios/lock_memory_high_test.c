// SPDX-License-Identifier: MIT
/* A client over its cgroup's memory.high sleeps for it only once it has left the module. */
#include <fcntl.h>
#include <sched.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "helpers/devices.h"
#include "helpers/raw.h"
#include "kselftest_harness.h"

#define CGROUP "/sys/fs/cgroup/memory-high"
#define BATCH_OPS 256
/* Their records come to twice the cgroup's memory.high. */
#define FEWEST_SENDS 48

FIXTURE(high)
{
	int fd;
	struct hbuf_op *ops;
};

FIXTURE_SETUP(high)
{
	if (!in_guest())
		SKIP(return, "it makes a cgroup, and reads a stack of the kernel's");
	ASSERT_EQ(0, mkdir(CGROUP, 0700));
	ASSERT_TRUE(write_number(CGROUP "/memory.high", KiB(512)));
	self->fd = MUST(CREATE_POOL(.size = MiB(1)));
	self->ops = shared_memory(BATCH_OPS * sizeof(*self->ops));
}

FIXTURE_TEARDOWN_PARENT(high)
{
	if (in_guest())
		AWAIT(!rmdir(CGROUP));
}

static _Noreturn void run_in_cgroup(int fd, struct hbuf_op *ops, int count)
{
	cpu_set_t set;

	/* Each CPU that it ran on would charge the cgroup in advance. */
	CPU_ZERO(&set);
	CPU_SET(sched_getcpu(), &set);
	CHECK_EQ(0, sched_setaffinity(0, sizeof(set), &set));
	write_text(CGROUP "/cgroup.procs", "0");
	BATCH(fd, .batch = { (uintptr_t)ops, count, HBUF_OPS_STOP });
	wait_to_be_killed();
}

static bool is_throttled(pid_t pid, char *stack, size_t size)
{
	ssize_t len;
	int fd;

	snprintf(stack, size, "/proc/%d/stack", pid);
	fd = open(stack, O_RDONLY);
	len = read(fd, stack, size - 1);
	CHECK(len >= 0);
	stack[len] = 0;
	close(fd);
	return strstr(stack, "handle_over_high") && process_state(pid) == 'D';
}

static void check_throttled_afterwards(int fd, struct hbuf_op *ops, int count)
{
	char stack[4096];
	pid_t pid;

	ops[count - 1].result = -ECANCELED;
	pid = IN_CHILD(run_in_cgroup(fd, ops, count));
	AWAIT(is_throttled(pid, stack, sizeof(stack)));
	CHECK(!strstr(stack, "[hbuf]"));
	MUST(ops[count - 1].result);
	kill_and_reap(pid);
}

TEST_F(high, messages)
{
	struct hbuf_op send = { HBUF_OP_SEND, HBUF_OPF_KEEP, .offset = alloc_at(self->fd, 64) };

	send.handle = MUST_OP(self->fd, HBUF_OP_PUBLISH, .offset = send.offset).handle;
	send.id = MUST(END_OPEN(self->fd, HBUF_END_SEND | HBUF_END_CONFIG, "c",
				.config = { 0, HBUF_MAX_DEPTH, .max_queues = HBUF_MAX_QUEUES }));
	for (int i = 0; i < HBUF_MAX_QUEUES; i++)
		MUST(END_OPEN(self->fd, HBUF_END_RECV | HBUF_END_SUBSCRIBE, "c"));
	for (int i = 0; i < BATCH_OPS; i++)
		self->ops[i] = send;
	/* The debug kernel takes most of a millisecond for each of a send's 256 records. */
	check_throttled_afterwards(self->fd, self->ops, MAX(shortened(BATCH_OPS), FEWEST_SENDS));
}

static int new_table(int fd)
{
	return MUST(NAMED(fd, HBUF_IOC_TABLE_OPEN, HBUF_TABLEF_CREATE, .name = "t",
			  .value = HBUF_MAX_SLOTS));
}

TEST_F(high, the_pages_of_a_table)
{
	int id = new_table(self->fd);

	/* Far enough apart that each needs a node in the indexes too. */
	MUST_OP(self->fd, HBUF_OP_TABLE_SET, .id = id, .index = HBUF_MAX_SLOTS - 1);
	for (int i = 0; i < BATCH_OPS; i++)
		self->ops[i] = (struct hbuf_op){ HBUF_OP_TABLE_SET, .id = id, .index = i * 16384 };
	check_throttled_afterwards(self->fd, self->ops, BATCH_OPS);
}

TEST_F(high, one_large_record)
{
	*self->ops = (struct hbuf_op){ HBUF_OP_TABLE_SET, .id = new_table(self->fd),
				       .index = HBUF_MAX_SLOTS - 1 };
	check_throttled_afterwards(self->fd, self->ops, 1);
}

TEST_HARNESS_MAIN
