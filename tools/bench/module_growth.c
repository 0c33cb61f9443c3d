// SPDX-License-Identifier: MIT
/* The same work in a world ten times the size, so that a ratio of 1 is no growth at all. */
#include "module.h"

#define FEW_CLIENTS 10
#define FEW_SUBSCRIBERS 2
#define FEW_BUFFERS 10000
#define FEW_HELD 1000

static struct world {
	int scale;
	struct pair pair;
	struct hbuf_pool *clients[FEW_CLIENTS * 10], *victim;
	struct hbuf_chan *broadcast, *subscribers[FEW_SUBSCRIBERS * 10];
	struct hbuf_msg received[FEW_SUBSCRIBERS * 10];
} small = { .scale = 1 }, large = { .scale = 10 };

static void publish_many(struct hbuf_pool *client, int count)
{
	while (count--) {
		hbuf_handle handle;
		void *buf;

		MUST(hbuf_alloc(client, 1024, &buf));
		MUST(hbuf_publish(client, buf, 1024, &handle));
	}
}

static void create(struct world *world)
{
	struct hbuf_chan_params params = { .flags = HBUF_CHAN_BROADCAST, .max_queues = 64 };

	pair_open(&world->pair, MiB(32) * world->scale, 0);
	MUST(hbuf_chan_open(&world->broadcast, world->pair.pool, "all", HBUF_SEND, &params));
}

static void add_clients(struct world *world)
{
	for (int i = 0; i < FEW_CLIENTS * world->scale; i++) {
		MUST(hbuf_pool_dup(&world->clients[i], world->pair.pool, 0));
		publish_many(world->clients[i], 1);
	}
	for (int i = 0; i < FEW_SUBSCRIBERS * world->scale; i++)
		MUST(hbuf_subscribe(&world->subscribers[i], world->clients[i], "all", NULL, 0,
				    NULL));
}

static void destroy(struct world *world)
{
	for (int i = 0; i < FEW_SUBSCRIBERS * world->scale; i++)
		hbuf_chan_close(world->subscribers[i]);
	for (int i = 0; i < FEW_CLIENTS * world->scale; i++)
		hbuf_pool_close(world->clients[i]);
	hbuf_chan_close(world->broadcast);
	pair_close(&world->pair);
}

static void small_handoff(unsigned long count)
{
	hand_off(&small.pair, count, KiB(4), KiB(4));
}

static void large_handoff(unsigned long count)
{
	hand_off(&large.pair, count, KiB(4), KiB(4));
}

/* @count is of deliveries, of which one send makes one for each subscriber. */
static void fan_out(struct world *world, unsigned long count)
{
	int subscribers = FEW_SUBSCRIBERS * world->scale;

	for (count /= subscribers; count--;) {
		void *buf;

		MUST(hbuf_alloc(world->pair.pool, KiB(4), &buf));
		MUST(hbuf_send(world->broadcast, buf, KiB(4), 0, HBUF_NOWAIT));
		for (int i = 0; i < subscribers; i++)
			MUST(hbuf_recv_next(world->subscribers[i], &world->received[i], 1,
					    HBUF_NOWAIT));
	}
}

static void small_fan_out(unsigned long count)
{
	fan_out(&small, count);
}

static void large_fan_out(unsigned long count)
{
	fan_out(&large, count);
}

/* To the module a death is the close of a descriptor, which these time. */
static void add_victim(struct world *world, int held)
{
	MUST(hbuf_pool_dup(&world->victim, world->pair.pool, 0));
	publish_many(world->victim, held);
}

static void small_victim(void)
{
	add_victim(&small, FEW_HELD);
}

static void large_victim(void)
{
	add_victim(&large, FEW_HELD);
}

static void rich_victim(void)
{
	add_victim(&small, FEW_HELD * 10);
}

static void small_death(unsigned long held)
{
	hbuf_pool_close(small.victim);
}

static void large_death(unsigned long held)
{
	hbuf_pool_close(large.victim);
}

void bench_growth(void)
{
	if (!bench_wanted("growth"))
		return;
	create(&small);
	create(&large);

	add_clients(&small);
	add_clients(&large);
	BENCH("growth_clients", large_handoff, "hbuf_10", small_handoff, .count = 4096);
	BENCH("growth_subscribers", large_fan_out, "hbuf_2", small_fan_out, .count = 4000);

	publish_many(small.pair.pool, FEW_BUFFERS);
	publish_many(large.pair.pool, FEW_BUFFERS * 10);
	BENCH("growth_buffers", large_handoff, "hbuf_10k", small_handoff, .count = 4096);
	BENCH("growth_death_pool", large_death, "hbuf_32m", small_death, FEW_HELD,
	      .before_ours = large_victim, .before_peer = small_victim);
	BENCH("growth_death_held", small_death, "hbuf_1k", small_death, FEW_HELD * 10UL, FEW_HELD,
	      .before_ours = rich_victim, .before_peer = small_victim);

	destroy(&small);
	destroy(&large);
}
