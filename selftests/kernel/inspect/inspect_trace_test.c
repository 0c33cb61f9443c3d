// SPDX-License-Identifier: MIT
/* fdinfo and the tracepoints. */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/hbuf.h>
#include <sys/stat.h>

#include "helpers/devices.h"
#include "kselftest_harness.h"

#define BIG KiB(256)

/* A trace buffer of our own. */
#define INSTANCE "/sys/kernel/debug/tracing/instances/hbuf"

static char text[1 << 16];

static void load(const char *path)
{
	FILE *file = fopen(path, "r");

	CHECK(file);
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
}

static void load_fdinfo(int fd)
{
	char path[64];

	sprintf(path, "/proc/self/fdinfo/%d", fd);
	load(path);
}

/* Whether what was loaded has the text that a format makes. */
#define HAS(...)                                                                 \
	({                                                                       \
		char wanted[256];                                                \
		snprintf(wanted, sizeof(wanted), __VA_ARGS__);                   \
		strstr(text, wanted) || fprintf(stderr, "seen:\n%s", text) == 0; \
	})

static uint64_t id_of(struct hbuf_pool *pool)
{
	struct hbuf_ioc_info info = { .size = sizeof(info) };

	CHECK_EQ(0, try_ioctl(hbuf_pool_fd(pool), HBUF_IOC_INFO, &info));
	return info.pool_id;
}

TEST(fdinfo_of_a_client_and_its_hold)
{
	struct hbuf_pool *pool = NEW_POOL(.size = MiB(1));
	struct hbuf_ioc_object args = { .size = sizeof(args) };
	int hold = try_ioctl(hbuf_pool_fd(pool), HBUF_IOC_HOLD, &args);
	uint64_t id = id_of(pool);
	struct stat key;

	publish_pattern(pool, 2 * BIG, 0);
	alloc_buf(pool, BIG);
	ASSERT_LE(0, hbuf_pool_largest(pool));
	ASSERT_EQ(0, fstat(hbuf_pool_key_fd(pool), &key));
	load_fdinfo(hbuf_pool_fd(pool));
	EXPECT_TRUE(HAS("hbuf-pool:\t%016" PRIx64 "\nhbuf-client:\t1\n", id));
	EXPECT_TRUE(HAS("hbuf-key-ino:\t%ju\nhbuf-rights:\trw\n", (uintmax_t)key.st_ino));
	EXPECT_TRUE(HAS("hbuf-private-bytes:\t%zu\nhbuf-private-buffers:\t1\n", BIG));
	EXPECT_TRUE(HAS("hbuf-held-bytes:\t%zu\nhbuf-refs:\t1\n", 2 * BIG));
	EXPECT_TRUE(HAS("hbuf-pool-committed:\t%zu\nhbuf-pool-allocated:\t%zu\n", MiB(1), 3 * BIG));

	hbuf_pool_close(pool);
	load_fdinfo(hold);
	EXPECT_TRUE(HAS("hbuf-client:\t1\nhbuf-state:\tdead\nhbuf-private-bytes:\t%zu\n", BIG));

	load_fdinfo(open_device("/dev/hbuf"));
	EXPECT_FALSE(strstr(text, "hbuf-"));
}

TEST(fdinfo_of_an_end_escapes_its_names)
{
	const char *name = "a\nhbuf-sent:\t9\033[2J\\\x9b";
	struct hbuf_pool *pool = NEW_POOL(.size = MiB(1));
	struct hbuf_chan *tx = open_chan(pool, name, HBUF_SEND, NULL), *rx;
	int kept;

	ASSERT_EQ(0, hbuf_subscribe(&rx, pool, name, "q\r", 0, NULL));
	send_tagged(pool, tx, 100, 0);
	load_fdinfo(hbuf_chan_fd(tx));
	EXPECT_TRUE(HAS("hbuf-end:\tsend\nhbuf-channel:\t1\n"));
	EXPECT_TRUE(HAS("name:\ta\\x0ahbuf-sent:\\x099\\x1b[2J\\x5c\\x9b\nhbuf-sent:\t1\n"));
	load_fdinfo(hbuf_chan_fd(rx));
	EXPECT_TRUE(HAS("hbuf-queue-name:\tq\\x0d\nhbuf-queued:\t1\nhbuf-depth:\t256\n"));

	kept = dup(hbuf_chan_fd(rx));
	ASSERT_EQ(0, hbuf_chan_unlink(pool, name, NULL));
	load_fdinfo(kept);
	EXPECT_TRUE(HAS("hbuf-end:\tremoved\n"));
	hbuf_pool_close(pool);
	load_fdinfo(kept);
	EXPECT_TRUE(HAS("hbuf-end:\tclosed\n"));
}

/* Two messages: one is dropped, and the other kills two receivers. Returns the pool's id. */
static uint64_t live_a_life(void)
{
	const struct hbuf_chan_params params = { .flags = HBUF_CHAN_REDELIVER | HBUF_CHAN_DROP,
						 .depth = 1,
						 .retries = 1 };
	struct hbuf_pool *pool = NEW_POOL(.size = MiB(1));
	struct hbuf_chan *tx = open_chan(pool, "c", HBUF_SEND, &params);
	uint64_t id = id_of(pool);
	struct hbuf_msg msg;

	send_tagged(pool, tx, BIG, 41);
	send_tagged(pool, tx, BIG, 42);
	for (int i = 0; i < 2; i++) {
		struct hbuf_pool *reader = dup_pool(pool, HBUF_RDONLY);

		CHECK_EQ(1, hbuf_recv(open_chan(reader, "c", HBUF_RECV, NULL), &msg, HBUF_NOWAIT));
		hbuf_pool_close(reader);
	}
	CHECK(hbuf_pool_largest(pool) > 0);
	hbuf_pool_close(pool);
	return id;
}

#define TRACED(event, fields) HAS("hbuf_" event ": pool=%016" PRIx64 " " fields, id)

TEST(every_tracepoint_fires)
{
	uint64_t id;

	if (!in_guest())
		SKIP(return, "it takes over tracing, so it runs only in the guest");
	ASSERT_EQ(0, mkdir(INSTANCE, 0700));
	write_text(INSTANCE "/events/hbuf/enable", "1");
	id = live_a_life();
	load(INSTANCE "/trace");
	ASSERT_EQ(0, rmdir(INSTANCE));

	EXPECT_TRUE(TRACED("pool_create", "size=1048576 max_size=1048576"));
	EXPECT_TRUE(TRACED("client_open", "client=1 writable=1"));
	EXPECT_TRUE(TRACED("alloc", "client=1 offset=0 size=262144 type=0\n"));
	EXPECT_TRUE(TRACED("send", "client=1 channel=1 seq=2 offset="));
	EXPECT_TRUE(HAS(" len=262144 tag=42\n"));
	EXPECT_TRUE(TRACED("drop", "channel=1 queue=1 seq=1 "));
	EXPECT_TRUE(TRACED("free", "offset=0 size=262144\n"));
	EXPECT_TRUE(TRACED("receive", "client=2 channel=1 queue=1 seq=2 queued=0\n"));
	EXPECT_TRUE(TRACED("client_close", "client=2 writable=0 private=0 held=262144"));
	EXPECT_TRUE(TRACED("redeliver", "channel=1 queue=1 seq=2 redeliveries=1\n"));
	EXPECT_TRUE(TRACED("client_release", "client=2 writable=0 private=0 held=0"));
	EXPECT_TRUE(TRACED("abandon", "channel=1 queue=1 seq=2 redeliveries=1\n"));
	EXPECT_TRUE(TRACED("reclaim", "client=0 freed="));
	EXPECT_TRUE(TRACED("pool_destroy", "size=1048576"));
}

TEST_HARNESS_MAIN
