// SPDX-License-Identifier: MIT
/* Short-lived callers leave no record behind. $HBUF_CALLERS is their number. */
#include <linux/slab.h>
#include <stdlib.h>

#include "helpers/pipeline.h"
#include "kselftest_harness.h"

#define DEFAULT_CALLERS 3000

enum fate {
	BEFORE_THE_RECEIVE,
	BEFORE_THE_REPLY,
	AFTER_THE_REPLY,
	AFTER_FINISHING,
	FATES
};

static void call_and_die(struct hbuf_pool *pool, struct hbuf_chan *rx, enum fate fate)
{
	struct hbuf_pool *client = dup_pool(pool, 0);
	struct hbuf_chan *end = open_chan(client, "s", HBUF_CALL, NULL);
	struct hbuf_msg msg = tagged_msg(client, 64, fate), request, reply;
	int call = hbuf_call_start(end, &msg);

	CHECK(call > 0);
	if (fate > BEFORE_THE_RECEIVE) {
		request = receive_msg(rx);
		reply = tagged_msg(pool, 64, fate);
	}
	if (fate > BEFORE_THE_REPLY)
		CHECK_EQ(0, hbuf_reply(rx, &request, &reply));
	if (fate == AFTER_FINISHING)
		CHECK_EQ(0, hbuf_call_finish(end, call, &msg, HBUF_NOWAIT));
	hbuf_pool_close(client);
	hbuf_chan_close(end);
	if (fate == BEFORE_THE_REPLY)
		CHECK_EQ(0, hbuf_reply(rx, &request, &reply));
}

FIXTURE(callers){};

FIXTURE_SETUP(callers)
{
}

FIXTURE_TEARDOWN(callers)
{
}

/* The time limit depends on the count, so it is left to the runner. */
TEST_F_TIMEOUT(callers, leave_nothing_wherever_they_die, INT_MAX)
{
	struct hbuf_pool *pool = open_pool(HBUF_CREATE | HBUF_EMBEDDED,
					   &(struct hbuf_pool_params){ .size = MiB(1) });
	struct hbuf_chan *rx = open_chan(pool, "s", HBUF_RECV, NULL);
	const char *text = getenv("HBUF_CALLERS");
	int callers = text ? atoi(text) : shortened(DEFAULT_CALLERS);
	long records = 0;

	/* The first few fill the pool's stock of spare records. */
	for (int i = -4 * FATES; i < callers; i++) {
		call_and_die(pool, rx, (unsigned int)i % FATES);
		if (i == -1)
			records = hbs_live_allocations;
	}
	ASSERT_LT(0, records);
	EXPECT_GE(records + 2, hbs_live_allocations);
	EXPECT_EQ(-EAGAIN, try_recv(rx));
	hbuf_chan_close(rx);
	check_empty(pool);
	hbuf_pool_close(pool);
}

TEST_HARNESS_MAIN
