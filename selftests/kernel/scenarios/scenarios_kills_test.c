// SPDX-License-Identifier: MIT
/*
 * Victims do a little of everything to one pool, and a timer of their own kills each at a
 * random moment. Three survivors pass numbered messages through the same channel, and must
 * lose none. One of them also makes calls, which a fourth or a victim must answer. Everyone
 * checks every buffer that it is given, with its attachments, and after each round the pool
 * must be empty. $HBUF_KILLS is the number of victims.
 *
 * Again: fast
 * Server: too
 */
#include <liburing.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>

#include "helpers/fanout.h"
#include "kselftest_harness.h"

#define DEFAULT_KILLS 200
#define ROUND_KILLS 500
#define VICTIMS 3

/* The survivors keep pace with the kills, as they would otherwise take most of the CPU. */
#define BURST 4

#define ENTRIES 16
#define KEPT 8

static struct board {
	sem_t bursts;
	atomic_int ready;
	atomic_bool done;
	atomic_uint sent;
	atomic_ulong steps, checked;
	bool seen[ROUND_KILLS * BURST + 1];
} * board;

static const struct hbuf_chan_params work = {
	.flags = HBUF_CHAN_REDELIVER,
	.depth = 16,
	.retries = 65535,
};

static struct hbuf_pool *pool;
static struct hbuf_table *table;
static hbuf_keyval keyval;

/* The rest is each process's own. */
static uint64_t seed;
static struct hbuf_chan *tx, *rx, *subscription, *caller, *service;
static struct kept {
	void *buf;
	size_t len;
} kept[KEPT];

/* A buffer starts with the seed of its pattern. Of a large one, only the ends are used. */
#define PATTERN_MAX KiB(2)

static size_t pattern_len(size_t len)
{
	return len - sizeof(seed) < PATTERN_MAX ? len - sizeof(seed) : PATTERN_MAX;
}

static void fill(void *buf, size_t len)
{
	*(uint64_t *)buf = random_next(&seed);
	fill_pattern(buf + len - pattern_len(len), pattern_len(len), *(uint64_t *)buf);
}

static void verify(const void *buf, size_t len)
{
	CHECK(has_pattern(buf + len - pattern_len(len), pattern_len(len), *(uint64_t *)buf));
	board->checked++;
}

static void verify_attachments(hbuf_handle handle)
{
	struct hbuf_buffer_info info;
	int count = hbuf_attachments(pool, handle, &info, 1);

	CHECK(count >= 0);
	if (count && info.kind == HBUF_BUFFER_POOL)
		verify(info.data, info.len);
}

static size_t small_size(void)
{
	return 16 + random_below(&seed, random_below(&seed, 2) ? 256 : KiB(8));
}

/* A victim never waits for long, so it cannot stall the others for good. */
static bool in_time(int ret)
{
	CHECK_EQ(0, ret < 0 && ret != -ETIMEDOUT ? ret : 0);
	return ret >= 0;
}

static void *new_buffer(size_t len, uint64_t deadline)
{
	void *buf;

	if (!in_time(hbuf_alloc_wait(pool, len, &buf, deadline)))
		return NULL;
	fill(buf, len);
	return buf;
}

/* A buffer that was given out twice shows when its first owner looks at it again. */
static void replace_kept(size_t len, uint64_t deadline)
{
	struct kept *slot = &kept[random_below(&seed, KEPT)];

	if (slot->buf) {
		verify(slot->buf, slot->len);
		CHECK_EQ(0, hbuf_free(pool, slot->buf));
	}
	*slot = (struct kept){ new_buffer(len, deadline), len };
}

static struct hbuf_msg new_message(uint64_t deadline)
{
	size_t len = small_size();

	return (struct hbuf_msg){ .data = new_buffer(len, deadline), .len = len };
}

/* A reply's tag is the seed of its request. */
static void make_call(uint64_t deadline)
{
	struct hbuf_msg msg = new_message(deadline);
	uint64_t its_seed = msg.data ? *(uint64_t *)msg.data : 0;

	caller = caller ?: open_chan(pool, "service", HBUF_CALL, NULL);
	if (!msg.data || !in_time(hbuf_call(caller, &msg, &msg, deadline)))
		return;
	CHECK_EQ(its_seed, msg.tag);
	verify(msg.data, msg.len);
	CHECK_EQ(0, hbuf_put(pool, msg.handle));
}

/* A request for which there is no reply in time is held until death. */
static void answer_call(uint64_t deadline)
{
	struct hbuf_msg request, reply;

	service = service ?: open_chan(pool, "service", HBUF_RECV, &work);
	if (!in_time(hbuf_recv(service, &request, deadline)))
		return;
	verify(request.data, request.len);
	reply = random_below(&seed, 2) ? request : new_message(deadline);
	reply.tag = *(uint64_t *)request.data;
	if (reply.data)
		CHECK_EQ(0, hbuf_reply(service, &request, &reply));
}

static void serve(void)
{
	answer_call(hbuf_after_ms(0));
	board->ready++;
	for (;;)
		answer_call(HBUF_FOREVER);
}

static void produce(void)
{
	tx = open_chan(pool, "work", HBUF_SEND, &work);
	board->ready++;
	while (!sem_wait(&board->bursts) && !board->done) {
		replace_kept(small_size(), HBUF_FOREVER);
		make_call(HBUF_FOREVER);
		for (int i = 0; i < BURST; i++) {
			size_t len = small_size();

			CHECK_EQ(0, hbuf_send(tx, new_buffer(len, HBUF_FOREVER), len, ++board->sent,
					      HBUF_FOREVER));
		}
	}
}

static void consume(void)
{
	struct hbuf_msg msg;
	int ret;

	rx = open_chan(pool, "work", HBUF_RECV, NULL);
	board->ready++;
	while ((ret = hbuf_recv(rx, &msg, HBUF_FOREVER)) == 1) {
		verify(msg.data, msg.len);
		verify_attachments(msg.handle);
		board->seen[msg.tag] = true;
		CHECK_EQ(0, hbuf_put(pool, msg.handle));
	}
	CHECK_EQ(0, ret);
}

/* Gets every message, the victims' too, and so sees any gap. */
static void listen_to_all(void)
{
	uint64_t seq = 0, tag = 0;
	struct hbuf_msg msg;
	int ret;

	rx = subscribe(pool, "work", NULL, 0, LOSSLESS);
	board->ready++;
	while ((ret = hbuf_recv(rx, &msg, HBUF_FOREVER)) == 1) {
		verify(msg.data, msg.len);
		CHECK_EQ(++seq, msg.seq);
		if (msg.tag)
			CHECK_EQ(++tag, msg.tag);
		CHECK_EQ(0, hbuf_put(pool, msg.handle));
	}
	CHECK_EQ(0, ret);
	CHECK_EQ(board->sent, tag);
}

/* With the module, a page is imported back into its own pool, which keeps it through a pin. */
static void attach_entry(void *buf)
{
	hbuf_handle handle, import = 0;
	size_t len;

	if (hbuf_table_get(table, random_below(&seed, ENTRIES), &handle, NULL, &len))
		return;
	if (len == getpagesize() && !with_server()) {
		int fd = hbuf_export(pool, handle, 0), ret = hbuf_import(pool, fd, 0, &import);

		CHECK(!ret || ret == -ENOSPC);
		close(fd);
	}
	CHECK_EQ(0, hbuf_attach(pool, buf, import ?: handle, 0));
	CHECK_EQ(0, hbuf_put(pool, handle));
}

static void send_one(void)
{
	struct hbuf_msg msg = new_message(hbuf_after_ms(1));

	if (msg.data && !random_below(&seed, 4))
		attach_entry(msg.data);
	msg.flags = random_below(&seed, 4) ? 0 : HBUF_MSG_LEND;
	tx = tx ?: open_chan(pool, "work", HBUF_SEND, NULL);
	if (msg.data)
		in_time(hbuf_send_msgs(tx, &msg, 1, hbuf_after_ms(1)));
}

/* Half of the messages are held until death, and those of the shared queue must come back. */
static void receive_one(struct hbuf_chan *from)
{
	static bool owed[ARRAY_SIZE(board->seen)];
	struct hbuf_msg msg;
	int ret = hbuf_recv(from, &msg, hbuf_after_ms(0));

	if (!in_time(ret))
		return;
	CHECK_EQ(1, ret);
	verify(msg.data, msg.len);
	/* A put would release the copy from the shared queue, if that came first. */
	if (msg.tag && owed[msg.tag])
		return;
	if (random_below(&seed, 2)) {
		owed[msg.tag] = from == rx;
		return;
	}
	if (from == rx)
		board->seen[msg.tag] = true;
	CHECK_EQ(0, hbuf_put(pool, msg.handle));
}

static void set_entry(void)
{
	unsigned int flags = random_below(&seed, 2) ? HBUF_INSERT_PERSIST : 0;
	size_t len = random_below(&seed, 2) ? getpagesize() : small_size();
	void *buf = new_buffer(len, hbuf_after_ms(1));
	hbuf_handle handle;

	if (!buf)
		return;
	CHECK_EQ(0, hbuf_publish(pool, buf, len, &handle));
	CHECK_EQ(0, hbuf_attr_set(pool, handle, keyval, *(uint64_t *)buf));
	CHECK_EQ(0, hbuf_table_set(table, random_below(&seed, ENTRIES), handle, flags, NULL));
	CHECK_EQ(0, hbuf_put(pool, handle));
}

static void get_entry(void)
{
	hbuf_handle handle;
	uint64_t value;
	size_t len;
	void *data;
	int ret = hbuf_table_get(table, random_below(&seed, ENTRIES), &handle, &data, &len);

	if (ret == -ENOENT)
		return;
	CHECK_EQ(0, ret);
	verify(data, len);
	CHECK_EQ(0, hbuf_attr_get(pool, handle, keyval, &value));
	CHECK_EQ(*(uint64_t *)data, value);
	if (len == getpagesize() && !random_below(&seed, 4) && !with_server())
		CHECK(hbuf_export(pool, handle, 0) >= 0);
	if (random_below(&seed, 2))
		CHECK_EQ(0, hbuf_put(pool, handle));
}

/* With a ring, the victim's memory outlasts it. */
static void attach_ring(void)
{
	static struct hbuf_ring *ring;
	static struct io_uring uring;

	if (!ring && !io_uring_queue_init(1, &uring, 0))
		CHECK_EQ(0, hbuf_ring_attach(&ring, pool, &uring, NULL));
}

static void take_step(void)
{
	switch (random_below(&seed, 256)) {
	case 0:
		CHECK(hbuf_pool_trim(pool) >= 0);
		break;
	case 1:
		attach_ring();
		break;
	case 2 ... 15:
		/* These bring shortages, and with them reclaim, growth and waits. */
		replace_kept(KiB(256) + random_below(&seed, KiB(1024)), hbuf_after_ms(1));
		break;
	case 16 ... 27:
		make_call(hbuf_after_ms(random_below(&seed, 2)));
		break;
	case 28 ... 39:
		answer_call(hbuf_after_ms(0));
		break;
	case 40 ... 79:
		replace_kept(small_size(), hbuf_after_ms(1));
		break;
	case 80 ... 119:
		send_one();
		break;
	case 120 ... 169:
		receive_one(rx = rx ?: open_chan(pool, "work", HBUF_RECV, NULL));
		break;
	case 170 ... 189:
		subscription = subscription ?: subscribe(pool, "work", NULL, 0, NULL);
		receive_one(subscription);
		break;
	case 190 ... 219:
		set_entry();
		break;
	default:
		get_entry();
	}
	board->steps++;
}

/* A timer strikes at any instruction, and only once the victim has got as far as it should. */
static _Noreturn void be_victim(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	struct itimerspec when = { .it_value.tv_nsec = 1 + random_below(&seed, 1000000) };
	timer_t timer;

	CHECK_EQ(0, timer_create(CLOCK_MONOTONIC, &event, &timer));
	for (int steps = random_below(&seed, 24); steps--;)
		take_step();
	CHECK_EQ(0, timer_settime(timer, 0, &when, NULL));
	for (;;)
		take_step();
}

static pid_t start(void (*role)(void))
{
	uint64_t its_seed = random_next(&seed);

	return IN_CHILD(seed = its_seed; role());
}

static pid_t start_survivor(void (*role)(void))
{
	int ready = board->ready;
	pid_t pid = start(role);

	AWAIT(board->ready > ready);
	return pid;
}

static void run_round(int kills)
{
	const struct hbuf_table_params params = { .flags = HBUF_TABLE_BUFFERS };
	pid_t producer, consumer, listener, responder;
	int status;

	memset(board->seen, 0, sizeof(board->seen));
	board->sent = 0;
	board->done = false;
	CHECK_EQ(0, sem_init(&board->bursts, true, 0));
	CHECK_EQ(0, hbuf_table_open(&table, pool, "latest", HBUF_CREATE, &params));
	responder = start_survivor(serve);
	producer = start_survivor(produce);
	consumer = start_survivor(consume);
	listener = start_survivor(listen_to_all);

	for (int started = 0, dead = 0; dead < kills; dead++) {
		for (; started < kills && started < dead + VICTIMS; started++)
			start(be_victim);
		/* A failed check, or a survivor's end, gives another status. */
		CHECK(wait(&status) > 0);
		CHECK_EQ(SIGKILL, status);
		CHECK_EQ(0, sem_post(&board->bursts));
	}
	AWAIT(board->sent == kills * BURST);
	board->done = true;
	CHECK_EQ(0, sem_post(&board->bursts));
	CHECK_EQ(0, reap(producer));
	CHECK_EQ(0, reap(consumer));
	CHECK_EQ(0, reap(listener));
	kill_and_reap(responder);
	for (int tag = 1; tag <= kills * BURST; tag++)
		CHECK(board->seen[tag]);

	hbuf_table_close(table);
	CHECK_EQ(0, hbuf_table_unlink(pool, "latest"));
	CHECK_EQ(0, hbuf_chan_unlink(pool, "work", NULL));
	CHECK_EQ(0, hbuf_chan_unlink(pool, "service", NULL));
	await_clients(pool, 1);
	/* The kernel releases an imported dma-buf a little later. */
	AWAIT(!pool_stats(pool).buffers);
	check_empty(pool);
}

FIXTURE(scenario){};

FIXTURE_SETUP(scenario)
{
	seed = random_seed();
	board = shared_memory(sizeof(*board));
	pool = open_pool(HBUF_CREATE,
			 &(struct hbuf_pool_params){ .size = MiB(2), .max_size = MiB(4) });
	ASSERT_EQ(0, hbuf_keyval_create(pool, "seed", NULL, &keyval));
}

FIXTURE_TEARDOWN(scenario)
{
}

/* The time limit depends on the count, so it is left to the runner. */
TEST_F_TIMEOUT(scenario, workers_are_killed_at_random_moments, INT_MAX)
{
	const char *text = getenv("HBUF_KILLS");
	int kills = text && *text ? atoi(text) : shortened(DEFAULT_KILLS);

	ASSERT_LT(0, kills);
	for (int done = 0, round; done < kills; done += round) {
		round = kills - done < ROUND_KILLS ? kills - done : ROUND_KILLS;
		run_round(round);
		fprintf(stderr, "# %d kills, %lu steps, %lu buffers checked, none leaked\n",
			done + round, board->steps, board->checked);
	}
}

TEST_HARNESS_MAIN
