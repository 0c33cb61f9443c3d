// SPDX-License-Identifier: MIT
/*
 * No client decides how long another waits for the pool's lock.
 *
 * Heavy on debug: it makes long queues and tables
 */
#include <sched.h>
#include <sys/stat.h>

#include "helpers/devices.h"
#include "helpers/raw.h"
#include "kselftest_harness.h"

#define BATCH_OPS 1024
#define MESSAGES (32 * BATCH_OPS)

static void run_on(int cpu, int priority)
{
	struct sched_param param = { .sched_priority = priority };
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	CHECK_EQ(0, sched_setaffinity(0, sizeof(set), &set));
	CHECK_EQ(0, sched_setscheduler(0, priority ? SCHED_FIFO : SCHED_OTHER, &param));
}

#define NEED_THE_MACHINE() \
	if (!in_guest())   \
	SKIP(return, "it takes over two CPUs with real-time tasks")

static void run_all(int fd, struct hbuf_op *ops)
{
	CHECK_EQ(BATCH_OPS, BATCH(fd, .batch = { (uintptr_t)ops, BATCH_OPS, HBUF_OPS_STOP }));
	MUST(ops[BATCH_OPS - 1].result);
}

/* Returns the receiving end of a queue of its own, with MESSAGES buffers in it. */
static int fill_queue(int fd, const char queue[HBUF_MAX_NAME])
{
	struct hbuf_ioc_end_open args = { .size = sizeof(args),
					  HBUF_END_RECV | HBUF_END_SUBSCRIBE,
					  "c" };
	int tx = MUST(
		END_OPEN(fd, HBUF_END_SEND | HBUF_END_CONFIG, "c",
			 .config = { .flags = HBUF_CHANF_BROADCAST, .depth = HBUF_MAX_DEPTH }));
	static struct hbuf_op ops[BATCH_OPS];
	int rx;

	strcpy(args.queue, queue);
	rx = MUST(call(fd, HBUF_IOC_END_OPEN, &args));
	for (int sent = 0; sent < MESSAGES; sent += BATCH_OPS) {
		for (int i = 0; i < BATCH_OPS; i++)
			ops[i] = (struct hbuf_op){ HBUF_OP_ALLOC, .len = 64 };
		run_all(fd, ops);
		for (int i = 0; i < BATCH_OPS; i++)
			ops[i] = (struct hbuf_op){ HBUF_OP_SEND, .id = tx,
						   .offset = ops[i].offset };
		run_all(fd, ops);
	}
	return rx;
}

enum removal {
	UNLINK_CHANNEL,
	UNLINK_QUEUE,
	CLOSE_SUBSCRIBER,
	REMOVALS
};

static int remove_queue(int fd, int rx, enum removal how)
{
	if (how == CLOSE_SUBSCRIBER)
		return OBJECT(fd, HBUF_IOC_END_CLOSE, .value = rx);
	return CALL(fd, HBUF_IOC_CHAN_UNLINK, hbuf_ioc_chan_unlink, .name = "c",
		    .queue = { how == UNLINK_QUEUE ? 'q' : 0 });
}

/* A real-time task on the same CPU sees the work half done only if it gets the lock. */
TEST(a_long_queue_is_removed_in_steps)
{
	NEED_THE_MACHINE();
	for (int how = 0; how < REMOVALS; how++) {
		int fd = MUST(CREATE_POOL(.size = MiB(4)));
		int rx = fill_queue(fd, (char[HBUF_MAX_NAME]){ how == UNLINK_QUEUE ? 'q' : 0 });
		int halfway = 0;
		uint64_t left;
		pid_t pid;

		run_on(0, 50);
		pid = IN_CHILD(run_on(0, 0); MUST(remove_queue(fd, rx, how)));
		while ((left = stat_of(fd, 0).handles)) {
			halfway += left < MESSAGES;
			usleep(100);
		}
		run_on(0, 0);
		EXPECT_EQ(0, reap(pid));
		EXPECT_GT(halfway, 0) TH_LOG("removal %d", how);
		close(fd);
	}
}

/* Spends nearly all of its time under the pool's lock, and can be preempted there. */
static _Noreturn void keep_the_lock_busy(int fd, atomic_long *rounds)
{
	for (run_on(0, 0);; ++*rounds) {
		int id = MUST(OBJECT(fd, HBUF_IOC_CACHE_OPEN));

		MUST(OBJECT(fd, HBUF_IOC_CACHE_CLOSE, .value = id));
	}
}

static void receive_nothing(int fd, int rx)
{
	struct hbuf_message message;

	CHECK_EQ(-EAGAIN,
		 OP(fd, HBUF_OP_RECV, .id = rx, .len = 1, .value = (uintptr_t)&message).result);
}

struct inversion {
	atomic_long rounds;
	atomic_bool spinning, received;
};

/* Keeps CPU 0 from ordinary tasks, until the receive has returned. */
static void hog(struct inversion *shared)
{
	uint64_t give_up;

	run_on(0, 10);
	usleep(2000);
	give_up = hbuf_after_ms(PATIENCE_MS / 4);
	shared->spinning = true;
	while (!shared->received)
		CHECK(hbuf_after_ms(0) < give_up);
}

TEST(a_preempted_holder_inherits_the_waiter_s_priority)
{
	struct inversion *shared = shared_memory(sizeof(*shared));
	int fd, rx, starved = 0;
	pid_t busy;

	NEED_THE_MACHINE();
	fd = MUST(CREATE_POOL(.size = MiB(1)));
	rx = MUST(END_OPEN(fd, HBUF_END_RECV, "c"));
	run_on(1, 50);
	busy = IN_CHILD(keep_the_lock_busy(fd, &shared->rounds));

	for (int i = 0; i < 20; i++) {
		long before = shared->rounds;
		pid_t pid;

		AWAIT(shared->rounds > before);
		shared->spinning = shared->received = false;
		pid = IN_CHILD(hog(shared));
		AWAIT(shared->spinning);

		/* Linux lets ordinary tasks in at last, for much longer than one round. */
		before = shared->rounds;
		receive_nothing(fd, rx);
		usleep(5000);
		starved += shared->rounds > before + 1;
		shared->received = true;
		ASSERT_EQ(0, reap(pid));
	}
	kill_and_reap(busy);
	/* That can also happen by chance. */
	EXPECT_LE(starved, 2);
}

FIXTURE(throttled)
{
	char cgroup[64];
};

FIXTURE_SETUP(throttled)
{
}

FIXTURE_TEARDOWN_PARENT(throttled)
{
	if (self->cgroup[0])
		AWAIT(!rmdir(self->cgroup));
}

static bool has_cpu_controller(void)
{
	FILE *file = fopen("/sys/fs/cgroup/cgroup.controllers", "r");
	char name[32];
	bool found = false;

	CHECK(file);
	while (!found && fscanf(file, "%31s", name) == 1)
		found = !strcmp(name, "cpu");
	fclose(file);
	return found;
}

static long periods(void)
{
	return read_number("cpu.stat", "nr_periods ");
}

TEST_F(throttled, a_holder_over_its_cpu_max_does_too)
{
	atomic_long *rounds = shared_memory(sizeof(*rounds));
	int fd, rx, waited = 0;
	pid_t busy;

	NEED_THE_MACHINE();
	if (!has_cpu_controller())
		SKIP(return, "this kernel has no CPU controller");
	write_text("/sys/fs/cgroup/cgroup.subtree_control", "+cpu");
	snprintf(self->cgroup, sizeof(self->cgroup), "/sys/fs/cgroup/hbuf-test-%d", getpid());
	ASSERT_EQ(0, mkdir(self->cgroup, 0700));
	ASSERT_EQ(0, chdir(self->cgroup));
	write_text("cpu.max", "10000 250000");

	fd = MUST(CREATE_POOL(.size = MiB(1)));
	rx = MUST(END_OPEN(fd, HBUF_END_RECV, "c"));
	busy = IN_CHILD(CHECK(write_number("cgroup.procs", getpid()));
			keep_the_lock_busy(fd, rounds));
	run_on(1, 50);
	AWAIT(*rounds);

	for (int i = 0; i < 12; i++) {
		long period = periods();

		AWAIT(periods() > period);
		usleep(50000);
		period = periods();
		receive_nothing(fd, rx);
		waited += periods() > period;
	}
	kill_and_reap(busy);
	/* A period can also end by chance. */
	EXPECT_LE(waited, 1);
}

TEST_HARNESS_MAIN
