// SPDX-License-Identifier: MIT
/*
 * All that the module allocates for a user's pools counts against max_user_record_mib.
 *
 * Heavy on debug: it makes records up to each limit
 */
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "helpers/raw.h"
#include "kselftest_harness.h"

#define MAX_USER_RECORD_MIB "/sys/module/hbuf/parameters/max_user_record_mib"
#define LIMIT_MIB 4

/* Ids that need no account. */
#define USER 61001
#define OTHER_USER 61002

#define BATCH_OPS 64

#define HUGE_PAGE MiB(2)
#define SLOTS_IN_HUGE_PAGE (HUGE_PAGE / sizeof(struct hbuf_slot))
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

FIXTURE(records)
{
	long mib;
};

FIXTURE_SETUP(records)
{
	if (!in_guest())
		SKIP(return, "it changes the settings of the whole machine");
	self->mib = read_number(MAX_USER_RECORD_MIB, "");
	ASSERT_TRUE(write_number(MAX_USER_RECORD_MIB, LIMIT_MIB));
}

FIXTURE_TEARDOWN_PARENT(records)
{
	if (in_guest())
		EXPECT_TRUE(write_number(MAX_USER_RECORD_MIB, self->mib));
}

TEST_F(records, the_default_is_an_eighth_of_memory)
{
	struct sysinfo info;

	ASSERT_EQ(0, sysinfo(&info));
	EXPECT_LE(llabs((long long)((uint64_t)info.totalram * info.mem_unit / 8 / MiB(1)) -
			self->mib),
		  4);
}

/* Repeats an operation until the limit refuses it, and returns how often it ran. */
static int exhaust(int fd, struct hbuf_op op, size_t least_bytes_each)
{
	struct hbuf_op ops[BATCH_OPS];
	int ran = BATCH_OPS, made = 0;

	for (; ran == BATCH_OPS && (!made || ops[ran - 1].result >= 0); made += ran) {
		CHECK(made * least_bytes_each <= MiB(LIMIT_MIB));
		for (int i = 0; i < BATCH_OPS; i++) {
			ops[i] = op;
			if (op.code == HBUF_OP_TABLE_SET)
				ops[i].index = (made + i) * 256;
		}
		ran = MUST(BATCH(fd, .batch = { (uintptr_t)ops, BATCH_OPS, HBUF_OPS_STOP }));
	}
	CHECK_EQ(-ETOOMANYREFS, ops[ran - 1].result);
	return made - 1;
}

static struct hbuf_op resend_op(int fd, int queues, int flags)
{
	struct hbuf_op op = { HBUF_OP_SEND, HBUF_OPF_KEEP, .offset = alloc_at(fd, 64) };

	op.handle = MUST_OP(fd, HBUF_OP_PUBLISH, .offset = op.offset).handle;
	op.id = MUST(END_OPEN(fd, HBUF_END_SEND | HBUF_END_CONFIG | HBUF_END_STAY, "c",
			      .config = { flags, HBUF_MAX_DEPTH, .max_queues = HBUF_MAX_QUEUES }));
	for (int i = 0; i < queues; i++) {
		struct hbuf_ioc_end_open args = { .size = sizeof(args),
						  HBUF_END_RECV | HBUF_END_SUBSCRIBE,
						  "c" };

		snprintf(args.queue, sizeof(args.queue), "%d", i);
		MUST(call(fd, HBUF_IOC_END_OPEN, &args));
	}
	return op;
}

static void fill_many_queues(void)
{
	int fd = MUST(CREATE_POOL(.size = KiB(64))), sent;

	sent = exhaust(fd, resend_op(fd, HBUF_MAX_QUEUES, 0), 64 * HBUF_MAX_QUEUES);
	CHECK(sent > 50);
	CHECK_EQ(-ETOOMANYREFS, CREATE_POOL(.size = MiB(64)));

	/* All of it comes back. */
	MUST(CALL(fd, HBUF_IOC_CHAN_UNLINK, hbuf_ioc_chan_unlink, .name = "c"));
	MUST(CREATE_POOL(.size = MiB(64)));
}

TEST_F(records, queued_messages)
{
	EXPECT_EQ(0, reap(IN_CHILD(become_user(USER, USER); fill_many_queues())));
}

TEST_F(records, root_is_limited_too_and_each_user_apart)
{
	int fd = MUST(CREATE_POOL(.size = KiB(64)));

	exhaust(fd, resend_op(fd, 0, 0), 64);
	EXPECT_EQ(0, reap(IN_CHILD(become_user(OTHER_USER, OTHER_USER); fill_many_queues())));
}

TEST_F(records, events_that_nobody_reads)
{
	int fd = MUST(CREATE_POOL(.size = KiB(64)));
	struct hbuf_op set = { HBUF_OP_ATTR_SET, .handle = publish_new(fd, 64) };
	struct hbuf_notice event;

	set.index = MUST(NAMED(fd, HBUF_IOC_KEYVAL_CREATE, HBUF_KEYVALF_NOTICES, .name = "k"));
	EXPECT_GT(exhaust(fd, set, 48), 1000);
	ASSERT_EQ(sizeof(event), read(fd, &event, sizeof(event)));
	EXPECT_EQ(0, run_op(fd, set).result);
}

TEST_F(records, buffers)
{
	int fd = MUST(CREATE_POOL(.size = MiB(16)));

	EXPECT_GT(exhaust(fd, (struct hbuf_op){ HBUF_OP_ALLOC, .len = 64 }, 32), 1000);
}

TEST_F(records, the_pages_of_a_table)
{
	int fd = MUST(CREATE_POOL(.size = KiB(64)));
	int id = MUST(NAMED(fd, HBUF_IOC_TABLE_OPEN, HBUF_TABLEF_CREATE, .name = "t"));

	EXPECT_GT(exhaust(fd, (struct hbuf_op){ HBUF_OP_TABLE_SET, .id = id }, KiB(4)), 50);
}

static char *map_aligned(int fd, uint64_t offset, size_t size)
{
	char *at = mmap(NULL, size + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(at != MAP_FAILED);
	at += -(uintptr_t)at % HUGE_PAGE;
	CHECK(mmap(at, size, PROT_READ, MAP_SHARED | MAP_FIXED, fd, offset) == at);
	return at;
}

static int set_slot(int fd, int id, uint32_t index)
{
	return OP(fd, HBUF_OP_TABLE_SET, .id = id, .index = index).result;
}

TEST_F(records, the_huge_pages_of_a_table)
{
	int fd = MUST(CREATE_POOL(.size = KiB(64)));

	/* The second round shows that all of it comes back. */
	for (int round = 0; round < 2; round++) {
		int id = MUST(NAMED(fd, HBUF_IOC_TABLE_OPEN, HBUF_TABLEF_CREATE, .name = "t"));
		char *table = map_aligned(fd, HBUF_MMAP_OFFSET(HBUF_MMAP_TABLE, id), 3 * HUGE_PAGE);

		MUST(set_slot(fd, id, 3 * SLOTS_IN_HUGE_PAGE));
		for (char *at = table + HUGE_PAGE; at < table + 3 * HUGE_PAGE; at += HUGE_PAGE) {
			ASSERT_EQ(0, *(volatile char *)at);
			if (madvise(at, HUGE_PAGE, MADV_COLLAPSE))
				SKIP(return, "cannot make a huge page: %s", strerror(errno));
		}

		/* The limit has room for one, however many of its parts are used. */
		for (int part = 8; part--;)
			ASSERT_LE(0, set_slot(fd, id, SLOTS_IN_HUGE_PAGE + part * 1024));
		ASSERT_EQ(-ETOOMANYREFS, set_slot(fd, id, 2 * SLOTS_IN_HUGE_PAGE));
		MUST(NAMED(fd, HBUF_IOC_TABLE_UNLINK, .name = "t"));
	}
}

/* Returns how many it made, which must be short of any limit on their number. */
static int make_all(int fd, unsigned int cmd)
{
	int made = 0, ret;

	while ((ret = cmd == HBUF_IOC_END_OPEN ? END_OPEN(fd, HBUF_END_RECV, "c") :
						 OBJECT(fd, cmd)) >= 0)
		made++;
	CHECK_EQ(-ETOOMANYREFS, ret);
	return made;
}

TEST_F(records, caches_clients_holds_and_descriptors)
{
	static const unsigned int calls[] = { HBUF_IOC_CACHE_OPEN, HBUF_IOC_CLONE, HBUF_IOC_HOLD,
					      HBUF_IOC_WEAK_FD, HBUF_IOC_END_OPEN };

	ASSERT_TRUE(write_number(MAX_USER_RECORD_MIB, 1));
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		EXPECT_EQ(0, reap(IN_CHILD(CHECK(
				     make_all(MUST(CREATE_POOL(.size = KiB(64))), calls[i]) > 10))))
		TH_LOG("ioctl %#x", calls[i]);
	}
}

TEST_F(records, read_only_clients_leave_a_quarter_to_the_others)
{
	int fd = MUST(CREATE_POOL(.size = KiB(64)));
	int ends = make_all(MUST(OBJECT(fd, HBUF_IOC_CLONE, HBUF_ATTACH_RDONLY)),
			    HBUF_IOC_END_OPEN);

	EXPECT_GT(make_all(fd, HBUF_IOC_END_OPEN), ends / 4);
}

TEST_F(records, their_descriptors_do_too)
{
	int fd = MUST(CREATE_POOL(.size = KiB(64)));
	int read_only = MUST(OBJECT(fd, HBUF_IOC_CLONE, HBUF_ATTACH_RDONLY));
	int end = MUST(END_OPEN(read_only, HBUF_END_RECV, "other"));

	make_all(read_only, HBUF_IOC_END_OPEN);
	EXPECT_EQ(-ETOOMANYREFS, OBJECT(read_only, HBUF_IOC_WEAK_FD));
	EXPECT_EQ(-ETOOMANYREFS, OBJECT(read_only, HBUF_IOC_END_FD, .value = end));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, read_only,
				   HBUF_MMAP_OFFSET(HBUF_MMAP_QUEUE, end)));
	EXPECT_EQ(ETOOMANYREFS, errno);
}

TEST_F(records, a_death_at_the_limit_loses_no_message)
{
	int fd = MUST(CREATE_POOL(.size = KiB(64))), victim = MUST(OBJECT(fd, HBUF_IOC_CLONE));
	struct hbuf_op send = resend_op(fd, 0, HBUF_CHANF_REDELIVER);
	struct hbuf_ioc_end_stat stat = { .size = sizeof(stat), .id = send.id };
	int rx = MUST(END_OPEN(victim, HBUF_END_RECV, "c")), sent = exhaust(fd, send, 64);
	static struct hbuf_message messages[HBUF_MAX_BATCH];

	for (int left = sent; left;)
		left -= MUST_OP(victim, HBUF_OP_RECV, .id = rx, .len = HBUF_MAX_BATCH,
				.value = (uintptr_t)messages)
				.result;
	close(victim);
	MUST(call(fd, HBUF_IOC_END_STAT, &stat));
	EXPECT_EQ(sent, stat.queued);
	EXPECT_EQ(0, stat.abandoned);
}

TEST_HARNESS_MAIN
