// SPDX-License-Identifier: MIT
/*
 * samples/ucx between two pools, over loopback. Each test has a network namespace
 * of its own, from which nothing leads out.
 *
 * Heavy: UCX is slow to start
 * Packages: ucx
 */
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>

#include "helpers/procs.h"
#include "kselftest_harness.h"

#define PORT "4791"
#define DEPTH 4

/* One end of the bridge, with the pool and the channel's end that the test has beside it. */
struct side {
	struct hbuf_pool *pool;
	struct hbuf_chan *chan;
	pid_t pid;
};

FIXTURE(bridge)
{
	char scratch[PATH_MAX];
	char program[PATH_MAX];
	struct side near, far;
};

typedef FIXTURE_DATA(bridge) fixture;

static void open_side(struct side *side, const char *key, unsigned int flags, uint32_t chan_flags)
{
	const struct hbuf_pool_params params = { .size = MiB(16), .segment_size = MiB(4) };

	CHECK_EQ(0, hbuf_pool_open(&side->pool, key, HBUF_CREATE, &params));
	side->chan = open_chan(side->pool, "frames", flags,
			       &(struct hbuf_chan_params){ .depth = DEPTH, .flags = chan_flags });
}

FIXTURE_SETUP(bridge)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/samples/ucx", getenv("HBUF_BUILD") ?: "build");
	if (!realpath(path, self->program))
		SKIP(return, "the sample is built only where libucx-dev is installed");
	if (unshare(CLONE_NEWNET))
		SKIP(return, "a network namespace needs root");
	/* UCX finds interfaces in sysfs, which shows those of whoever mounted it. */
	ASSERT_EQ(0, unshare(CLONE_NEWNS));
	ASSERT_EQ(0, mount(NULL, "/sys", NULL, MS_REC | MS_PRIVATE, NULL));
	ASSERT_EQ(0, mount("sysfs", "/sys", "sysfs", 0, NULL));
	ASSERT_EQ(0, system("ip link set lo up"));
	/* Loading the RDMA libraries is slow under emulation. One test has the defaults. */
	setenv("UCX_MODULES", "^ib,rdmacm,cma", true);
	setenv("UCX_TLS", "tcp", true);
	setenv("UCX_NET_DEVICES", "lo", true);

	enter_scratch(self->scratch);
	open_side(&self->near, "near", HBUF_SEND, HBUF_CHAN_REDELIVER);
	open_side(&self->far, "far", HBUF_RECV | HBUF_CRASHES, 0);
}

FIXTURE_TEARDOWN(bridge)
{
	if (self->scratch[0])
		remove_scratch(self->scratch);
}

/* Its messages go to a file that is named after @role. */
static pid_t start(fixture *self, const char *role, const char *key, const char *port,
		   const char *host)
{
	int log = open(role, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	pid_t pid;

	CHECK(log >= 0);
	pid = IN_CHILD({
		dup2(log, STDOUT_FILENO);
		dup2(log, STDERR_FILENO);
		CHECK_EQ(0, execl(self->program, "ucx", role, key, "frames", port, host, NULL));
	});
	close(log);
	return pid;
}

static bool said(const char *role, const char *words)
{
	FILE *log = fopen(role, "r");
	char text[4096] = "";

	CHECK(log);
	CHECK(fread(text, 1, sizeof(text) - 1, log) < sizeof(text));
	fclose(log);
	return strstr(text, words);
}

/* Under emulation UCX can take longer to start than AWAIT() allows. The harness limits this. */
#define AWAIT_START(pid, condition)                       \
	do {                                              \
		while (!(condition)) {                    \
			CHECK(process_state(pid) != 'Z'); \
			usleep(50000);                    \
		}                                         \
	} while (0)

static void start_far(fixture *self, const char *host)
{
	self->far.pid = start(self, "recv", "far", PORT, host);
	AWAIT_START(self->far.pid, said("recv", "listening on"));
}

/* Each program opens its end of the channel once it is connected. */
static void start_near(fixture *self, const char *host)
{
	self->near.pid = start(self, "send", "near", PORT, host);
	AWAIT_START(self->near.pid, channel_stats(self->near.chan).receivers == 1 &&
					    channel_stats(self->far.chan).senders == 1);
}

static void start_both(fixture *self, const char *host)
{
	start_far(self, host);
	start_near(self, host);
}

static void pass_one(fixture *self, size_t len, uint64_t tag)
{
	struct hbuf_msg msg;

	send_tagged(self->near.pool, self->near.chan, len, tag);
	CHECK_EQ(1, hbuf_recv(self->far.chan, &msg, hbuf_after_ms(PATIENCE_MS)));
	CHECK_EQ(len, msg.len);
	CHECK_EQ(tag, release_tagged(self->far.pool, &msg));
}

static int far_result(fixture *self)
{
	struct hbuf_msg msg;

	return hbuf_recv(self->far.chan, &msg, hbuf_after_ms(PATIENCE_MS));
}

static void check_nothing_left(struct side *side)
{
	await_clients(side->pool, 1);
	CHECK_EQ(0, pool_stats(side->pool).buffers);
}

static void end_cleanly(fixture *self)
{
	hbuf_chan_close(self->near.chan);
	CHECK_EQ(0, far_result(self));
	CHECK_EQ(0, reap(self->near.pid));
	CHECK_EQ(0, reap(self->far.pid));
	check_nothing_left(&self->near);
	check_nothing_left(&self->far);
}

/* Fills both queues, with one more message on its way. Returns how many that makes. */
static unsigned int jam(fixture *self)
{
	unsigned int sent;

	for (sent = 0; sent < 2 * DEPTH + 1; sent++)
		send_tagged(self->near.pool, self->near.chan, KiB(300), sent);
	AWAIT(pool_stats(self->far.pool).buffers == DEPTH + 1);
	CHECK_EQ(DEPTH, channel_stats(self->far.chan).queued);
	return sent;
}

static void receive_range(fixture *self, uint64_t from, uint64_t to)
{
	for (uint64_t tag = from; tag < to; tag++)
		CHECK_EQ(tag, receive_tagged(self->far.pool, self->far.chan));
}

TEST_F_TIMEOUT(bridge, carries_data_tags_and_the_end, 120)
{
	static const size_t sizes[] = { 1, 63, KiB(8) + 1, KiB(300), MiB(4) };
	struct hbuf_msg msg;

	start_both(self, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		pass_one(self, sizes[i], UINT64_MAX - i);

	ASSERT_EQ(0, hbuf_send(self->near.chan, alloc_buf(self->near.pool, 1), 0, 7, HBUF_NOWAIT));
	ASSERT_EQ(1, hbuf_recv(self->far.chan, &msg, hbuf_after_ms(PATIENCE_MS)));
	ASSERT_EQ(0, msg.len);
	ASSERT_EQ(7, release_tagged(self->far.pool, &msg));
	end_cleanly(self);
}

TEST_F_TIMEOUT(bridge, a_stalled_receiver_holds_up_the_sender, 120)
{
	void *buf = alloc_buf(self->near.pool, 1);
	unsigned int sent;

	start_both(self, NULL);
	sent = jam(self);
	ASSERT_EQ(-ETIMEDOUT, hbuf_send(self->near.chan, buf, 1, 0, hbuf_after_ms(300)));
	ASSERT_EQ(0, hbuf_free(self->near.pool, buf));
	receive_range(self, 0, sent);
	end_cleanly(self);
}

TEST_F_TIMEOUT(bridge, a_killed_sending_end_is_a_crash_over_there, 120)
{
	start_both(self, NULL);
	jam(self);
	kill_and_reap(self->near.pid);
	ASSERT_EQ(1, reap(self->far.pid));
	ASSERT_TRUE(said("recv", "lost the peer"));
	receive_range(self, 0, DEPTH);
	ASSERT_EQ(-ECONNRESET, far_result(self));
	check_nothing_left(&self->far);
}

TEST_F_TIMEOUT(bridge, a_killed_receiving_end_loses_nothing, 120)
{
	unsigned int sent;

	start_both(self, NULL);
	sent = jam(self);
	kill_and_reap(self->far.pid);
	ASSERT_EQ(1, reap(self->near.pid));
	ASSERT_TRUE(said("send", "lost the peer"));
	receive_range(self, 0, DEPTH);
	ASSERT_EQ(-ECONNRESET, far_result(self));
	check_nothing_left(&self->far);

	/* A new bridge, on the same port, starts with the message that had no receipt. */
	start_both(self, NULL);
	receive_range(self, DEPTH, sent);
}

TEST_F_TIMEOUT(bridge, an_idle_sending_end_sees_its_peer_die, 120)
{
	void *buf = alloc_buf(self->near.pool, 1);

	start_both(self, NULL);
	pass_one(self, 100, 1);
	AWAIT(channel_stats(self->near.chan).held == 0);
	kill_and_reap(self->far.pid);
	ASSERT_EQ(1, reap(self->near.pid));
	ASSERT_EQ(-EPIPE, hbuf_send(self->near.chan, buf, 1, 0, HBUF_NOWAIT));
}

TEST_F_TIMEOUT(bridge, a_producers_crash_carries_across, 120)
{
	pid_t producer = IN_CHILD({
		send_tagged(self->near.pool, open_chan(self->near.pool, "frames", HBUF_SEND, NULL),
			    100, 1);
		wait_to_be_killed();
	});

	start_both(self, NULL);
	receive_range(self, 1, 2);
	kill_and_reap(producer);
	hbuf_chan_close(self->near.chan);
	ASSERT_EQ(-ECONNRESET, far_result(self));
	ASSERT_EQ(1, reap(self->near.pid));
	ASSERT_EQ(1, reap(self->far.pid));
}

/* How many sockets listen in this namespace, leaving out those on @address. */
static int listeners_besides(const char *address)
{
	char command[100];
	int count = 0, byte;
	FILE *list;

	snprintf(command, sizeof(command), "ss -Hltn not src %s", address);
	list = popen(command, "r");
	CHECK(list);
	while ((byte = getc(list)) != EOF)
		count += byte == '\n';
	CHECK_EQ(0, pclose(list));
	return count;
}

TEST_F_TIMEOUT(bridge, listens_on_loopback_alone_by_default, 240)
{
	if (system("ip link add decoy up type dummy && ip address add 192.0.2.1/32 dev decoy"))
		SKIP(return, "this kernel has no dummy interfaces");
	unsetenv("UCX_MODULES");
	unsetenv("UCX_TLS");
	unsetenv("UCX_NET_DEVICES");
	start_far(self, NULL);
	ASSERT_TRUE(said("recv", "listening on 127.0.0.1 port " PORT));
	ASSERT_LT(0, listeners_besides("192.0.2.1"));
	ASSERT_EQ(0, listeners_besides("127.0.0.1"));

	start_near(self, NULL);
	pass_one(self, KiB(300), 1);
	ASSERT_EQ(0, listeners_besides("127.0.0.1"));
	end_cleanly(self);
}

TEST_F_TIMEOUT(bridge, takes_another_address, 120)
{
	ASSERT_EQ(0, system("ip address flush dev lo && ip address add 127.0.0.2/8 dev lo"));
	start_both(self, "127.0.0.2");
	pass_one(self, 100, 1);
	end_cleanly(self);
}

TEST_F_TIMEOUT(bridge, refusals_name_their_cause, 120)
{
	const struct hbuf_pool_params growing = { .size = MiB(2), .max_size = MiB(4) };
	struct hbuf_pool *pool;

	ASSERT_EQ(2, reap(start(self, "recv", "far", "70000", NULL)));
	ASSERT_TRUE(said("recv", "up to 65535"));
	ASSERT_EQ(2, reap(start(self, "recv", "far", PORT, "127.0.0.2")));
	ASSERT_TRUE(said("recv", "one of this host's interfaces"));
	ASSERT_EQ(1, reap(start(self, "send", "near", PORT, NULL)));
	ASSERT_TRUE(said("send", "lost the peer"));
	ASSERT_EQ(0, hbuf_pool_open(&pool, "growing", HBUF_CREATE, &growing));
	ASSERT_EQ(1, reap(start(self, "recv", "growing", PORT, NULL)));
	ASSERT_TRUE(said("recv", "the pool can grow"));
	hbuf_pool_close(pool);
}

TEST_HARNESS_MAIN
