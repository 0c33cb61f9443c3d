// SPDX-License-Identifier: MIT
/* The server's own threads, racing. */
#include <poll.h>

#include "backend/backend.h"
#include "server_fixture.h"

#define CROWD (HBL_CALL_SOCKETS + 8)
#define RACERS 4

static struct hbuf_pool *pool;

static int receive_one(void *rx)
{
	return (int)receive_tagged(pool, rx);
}

TEST_F(server, more_threads_can_wait_than_a_client_keeps_sockets_for)
{
	struct hbuf_chan *rx, *tx;
	struct job jobs[CROWD];
	int sum = 0;

	pool = POOL(.size = MiB(1));
	rx = open_chan(pool, "c", HBUF_RECV, NULL);
	tx = open_chan(pool, "c", HBUF_SEND, NULL);
	for (int i = 0; i < CROWD; i++)
		job_start_blocked(&jobs[i], receive_one, rx);
	for (int i = 0; i < CROWD; i++)
		send_tagged(pool, tx, 64, i);
	for (int i = 0; i < CROWD; i++)
		sum += job_finish(&jobs[i]);
	EXPECT_EQ(CROWD * (CROWD - 1) / 2, sum);
	hbuf_chan_close(rx);
	hbuf_chan_close(tx);
	hbuf_pool_close(pool);
}

/* The pool comes and goes under the same name, while each of its clients polls. */
static int come_and_go(void *unused)
{
	const struct hbuf_pool_params params = { .size = MiB(1) };

	for (int round = shortened(200); round; round--) {
		struct hbuf_report *reports;
		struct hbuf_chan *rx, *tx;
		struct hbuf_pool *own;
		struct pollfd ready;

		CHECK_EQ(0, hbuf_pool_open(&own, "key", HBUF_CREATE, &params));
		CHECK_EQ(0, hbuf_subscribe(&rx, own, "c", NULL, HBUF_STAY, NULL));
		tx = open_chan(own, "c", HBUF_SEND | HBUF_STAY,
			       &(struct hbuf_chan_params){ .flags = HBUF_CHAN_BROADCAST });
		ready = (struct pollfd){ .fd = hbuf_chan_fd(rx), .events = POLLIN };
		CHECK(hbuf_pool_fd(own) >= 0 && hbuf_chan_fd(tx) >= 0);
		send_tagged(own, tx, 64, round);
		CHECK_EQ(1, poll(&ready, 1, -1));
		receive_tagged(own, rx);
		CHECK_EQ(0, hbuf_inspect_all(&reports));
		CHECK(reports && !reports->next);
		hbuf_report_free(reports);
		hbuf_pool_close(own);
		hbuf_chan_close(rx);
		hbuf_chan_close(tx);
	}
	return 0;
}

TEST_F(server, clients_and_their_descriptors_come_and_go)
{
	struct job jobs[RACERS];

	for (int i = 0; i < RACERS; i++)
		job_start(&jobs[i], come_and_go, NULL);
	for (int i = 0; i < RACERS; i++)
		EXPECT_EQ(0, job_finish(&jobs[i]));
}

TEST_F(server, clients_are_killed_in_their_calls)
{
	uint64_t seed = random_seed();
	pid_t pids[RACERS];

	for (int round = shortened(40); round; round--) {
		for (int i = 0; i < RACERS; i++)
			pids[i] = IN_CHILD(for (;;) come_and_go(NULL));
		usleep(random_below(&seed, 30000));
		for (int i = 0; i < RACERS; i++)
			kill_and_reap(pids[i]);
		ASSERT_EQ(-ENOENT, hbuf_pool_open(&pool, "key", 0, NULL));
	}
}

TEST_HARNESS_MAIN
