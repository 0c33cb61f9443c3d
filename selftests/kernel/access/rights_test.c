// SPDX-License-Identifier: MIT
/* The key file decides who may attach, and a read-only client gets no more than that. */
#include <fcntl.h>
#include <sys/stat.h>

#include "rights_fixture.h"

static bool is_listed(uint64_t id)
{
	struct hbuf_report *first;
	bool found = false;

	MUST(hbuf_inspect_all(&first));
	for (struct hbuf_report *report = first; report; report = report->next)
		found |= report->id == id;
	hbuf_report_free(first);
	return found;
}

TEST_F(rights, no_key_file_no_pool)
{
	int fresh = open_device("/dev/hbuf");
	int useless[] = { open("key", O_PATH), open("key", O_WRONLY), open("key", O_ACCMODE) };
	uint64_t id = pool_id(self->fd);
	struct hbuf_report *report;
	struct hbuf_pool *pool;

	for (int i = 0; i < ARRAY_SIZE(useless); i++) {
		EXPECT_EQ(-EBADF, ATTACH(fresh, .key_fd = MUST(useless[i])));
		EXPECT_EQ(-EBADF, CALL(fresh, HBUF_IOC_INSPECT, hbuf_ioc_inspect, HBUF_INSPECTF_KEY,
				       useless[i]));
	}

	ASSERT_EQ(0, chmod("key", 0400));
	EXPECT_EQ(-EACCES, hbuf_pool_open(&pool, "key", 0, NULL));
	EXPECT_TRUE(is_listed(id));

	ASSERT_EQ(0, chmod("key", 0));
	EXPECT_EQ(-EACCES, hbuf_pool_open(&pool, "key", HBUF_RDONLY, NULL));
	EXPECT_EQ(-EACCES, hbuf_inspect(&report, "key"));
	EXPECT_FALSE(is_listed(id));

	ASSERT_EQ(0, unlink("key"));
	EXPECT_EQ(-ENOENT, ATTACH(fresh, .key_fd = open("key", O_RDWR | O_CREAT, 0600)));
	EXPECT_EQ(2, stat_of(self->fd, 0).clients);
}

static int reopen(int fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return open(path, O_RDWR);
}

TEST_F(rights, a_reader_gets_no_better_descriptor)
{
	int clone = MUST(OBJECT(self->reader, HBUF_IOC_CLONE)), fresh = MUST(reopen(self->reader));
	uint64_t handle = publish_new(self->fd, self->page);

	EXPECT_EQ(-EROFS, OP(clone, HBUF_OP_ALLOC, .len = 1).result);
	EXPECT_EQ(-EISCONN, ATTACH(self->reader, .key_fd = open("key", O_RDWR)));
	EXPECT_EQ(-ENOTCONN, OBJECT(fresh, HBUF_IOC_CLONE));
	EXPECT_EQ(-EROFS, ATTACH(fresh, HBUF_ATTACH_CREATE, open("key", O_RDONLY)));
	EXPECT_EQ(-1, reopen(clone));
	MUST_OP(clone, HBUF_OP_GET, .handle = handle);
	EXPECT_EQ(-1, reopen(MUST(OBJECT(clone, HBUF_IOC_EXPORT, .value = handle))));
}

#define IOC_BIT(cmd) BIT(_IOC_NR(cmd))

/* A command that is added later fails this test, until it is refused or listed here. */
TEST_F(rights, a_reader_has_only_the_commands_that_read)
{
	const uint64_t ops = BIT(HBUF_OP_NOP) | BIT(HBUF_OP_GET) | BIT(HBUF_OP_PUT) |
			     BIT(HBUF_OP_SEND) | BIT(HBUF_OP_RECV) | BIT(HBUF_OP_FLUSH) |
			     BIT(HBUF_OP_NOTICES) | BIT(HBUF_OP_TABLE_LOOKUP) |
			     BIT(HBUF_OP_TABLE_STAT) | BIT(HBUF_OP_ATTR_GET) |
			     BIT(HBUF_OP_RECEIVERS) | BIT(HBUF_OP_SETTLE) | BIT(HBUF_OP_LANE_JOIN) |
			     BIT(HBUF_OP_LANE_REPORT) | BIT(HBUF_OP_LANE_LEAVE) |
			     BIT(HBUF_OP_DESCRIBE) | BIT(HBUF_OP_CALL) | BIT(HBUF_OP_ANSWER) |
			     BIT(HBUF_OP_CANCEL);
	const uint64_t calls = IOC_BIT(HBUF_IOC_INFO) | IOC_BIT(HBUF_IOC_STAT) |
			       IOC_BIT(HBUF_IOC_END_OPEN) | IOC_BIT(HBUF_IOC_END_CLOSE) |
			       IOC_BIT(HBUF_IOC_END_STAT) | IOC_BIT(HBUF_IOC_SHUTDOWN) |
			       IOC_BIT(HBUF_IOC_TABLE_OPEN) | IOC_BIT(HBUF_IOC_KEYVAL_FIND) |
			       IOC_BIT(HBUF_IOC_INSPECT) | IOC_BIT(HBUF_IOC_INTERRUPT) |
			       IOC_BIT(HBUF_IOC_LANES);
	int fd = self->reader;

	for (int nr = 0; nr < 64; nr++) {
		struct hbuf_ioc_end_open zeros = { .size = sizeof(zeros) };
		int ret = OP(fd, nr).result;

		if (ret != -EOPNOTSUPP) {
			EXPECT_EQ(!(ops & BIT(nr)), ret == -EROFS) TH_LOG("operation %d", nr);
		}

		/* A call checks its arguments first, and some need a name. */
		ret = call(fd, _IO(HBUF_IOC_TYPE, nr), &zeros);
		if (ret == -EINVAL)
			ret = NAMED(fd, _IO(HBUF_IOC_TYPE, nr), .name = "n");
		if (ret != -ENOTTY) {
			EXPECT_EQ(!(calls & BIT(nr)), ret == -EROFS) TH_LOG("ioctl %d", nr);
		}
	}
	EXPECT_EQ(-EROFS, CALL(fd, HBUF_IOC_STAT, hbuf_ioc_stat, HBUF_STAT_RECLAIM));
	EXPECT_EQ(-EROFS, NAMED(fd, HBUF_IOC_TABLE_OPEN, HBUF_TABLEF_CREATE, .name = "t"));
	EXPECT_EQ(-EROFS, END_OPEN(fd, HBUF_END_SEND, "c"));
	EXPECT_EQ(-EROFS, END_OPEN(fd, HBUF_END_RECV | HBUF_END_CONFIG, "c",
				   .config.flags = HBUF_CHANF_READERS_SEND));
}

TEST_HARNESS_MAIN
