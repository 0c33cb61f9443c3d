// SPDX-License-Identifier: MIT
/*
 * Random sends, receives, subscriptions, removals and deaths on one channel, each
 * checked against a model made of plain arrays. HBUF_SEED repeats a run.
 *
 * Again: fast
 * Heavy: it starts thousands of lanes
 */
#include "kselftest_harness.h"
#include "helpers/lanes.h"

#define ROUNDS 24
#define STEPS 500
#define CLIENTS 4
#define ENDS 8
#define NAMES 3
#define LEN 64

/* A message's tag is its seq, and it has a buffer to itself. */
struct entry {
	uint32_t seq, redeliveries;
	struct queue *from;
	hbuf_handle handle;
};

struct list {
	struct entry at[STEPS];
	unsigned int count;
};

struct queue {
	bool exists, blocks;
	uint32_t depth, retries;
	struct list waiting;
	uint64_t dropped, redelivered, abandoned;
};

struct client {
	struct hbuf_pool *pool;
	bool writable;
	struct list held;
};

/* An end whose queue has been unlinked has none. */
struct end {
	struct hbuf_chan *chan;
	struct client *client;
	struct queue *queue;
};

/* The unnamed queues follow, one for each end. */
enum {
	SHARED,
	HISTORY,
	NAMED,
	UNNAMED = NAMED + NAMES,
	QUEUES = UNNAMED + ENDS
};

static const char *const names[NAMES] = { "a", "b", "c" };

static struct model {
	struct hbuf_pool *pool;
	struct hbuf_chan *tx;
	struct hbuf_chan_params params;
	struct queue queues[QUEUES];
	struct client clients[CLIENTS];
	struct end ends[ENDS];
	struct list loans;
	uint32_t sent;
} m;

static uint64_t state;

/* The channel is fast, and mostly has a shape that suits a lane and is left to use it. */
static bool fast;

#define FAST_ROUNDS 60

/* How often the rarer things happened, to show that a run reaches them. */
static struct {
	unsigned int blocked, dropped, redelivered, replayed, refused, returned, in_lanes;
} seen;

static unsigned int below(unsigned int limit)
{
	return random_below(&state, limit);
}

/* Whether to take a step that ends a lane. */
static bool disturbs(void)
{
	return !fast || !below(20);
}

static void insert(struct list *list, unsigned int index, struct entry entry)
{
	CHECK(list->count < STEPS);
	memmove(&list->at[index + 1], &list->at[index], (list->count++ - index) * sizeof(entry));
	list->at[index] = entry;
}

static struct entry extract(struct list *list, unsigned int index)
{
	struct entry entry = list->at[index];

	memmove(&list->at[index], &list->at[index + 1], (--list->count - index) * sizeof(entry));
	return entry;
}

static unsigned int find(const struct list *list, uint32_t seq)
{
	unsigned int index = 0;

	while (index < list->count && list->at[index].seq != seq)
		index++;
	return index;
}

static unsigned int held_from(const struct client *client, const struct queue *queue)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < client->held.count; i++)
		count += client->held.at[i].from == queue;
	return count;
}

static void push(struct queue *queue, uint32_t seq)
{
	insert(&queue->waiting, queue->waiting.count, (struct entry){ .seq = seq });
	while (!queue->blocks && queue->waiting.count > queue->depth) {
		extract(&queue->waiting, 0);
		queue->dropped++;
		seen.dropped++;
	}
}

static void remove_queue(struct queue *queue)
{
	memset(queue, 0, sizeof(*queue));
	for (struct end *end = m.ends; end < m.ends + ENDS; end++)
		if (end->queue == queue)
			end->queue = NULL;
	for (struct client *client = m.clients; client < m.clients + CLIENTS; client++)
		for (unsigned int i = 0; i < client->held.count; i++)
			if (client->held.at[i].from == queue)
				client->held.at[i].from = NULL;
}

static void do_send(void)
{
	struct hbuf_msg msg = { .data = alloc_buf(m.pool, LEN), .len = LEN, .tag = m.sent + 1 };
	bool full = false;

	for (struct queue *queue = m.queues; queue < m.queues + QUEUES; queue++)
		full |= queue->blocks && queue->waiting.count >= queue->depth;
	fill_pattern(msg.data, LEN, msg.tag);
	msg.flags = below(3) || !disturbs() ? 0 : HBUF_MSG_LEND;
	CHECK_EQ(full ? -EAGAIN : 1, hbuf_send_msgs(m.tx, &msg, 1, HBUF_NOWAIT));
	if (full) {
		CHECK_EQ(0, hbuf_free(m.pool, msg.data));
		seen.blocked++;
		return;
	}

	m.sent++;
	for (struct queue *queue = m.queues; queue < m.queues + QUEUES; queue++)
		if (queue->exists)
			push(queue, m.sent);
	if (msg.flags)
		insert(&m.loans, 0, (struct entry){ .seq = m.sent, .handle = msg.handle });
}

static int receivable(const struct end *end, unsigned int most)
{
	unsigned int room;

	if (!end->queue)
		return -EIDRM;
	if (!end->queue->waiting.count)
		return -EAGAIN;
	room = m.params.max_held ? m.params.max_held - held_from(end->client, end->queue) : most;
	most = most < room ? most : room;
	most = most < end->queue->waiting.count ? most : end->queue->waiting.count;
	return most ? (int)most : -EDQUOT;
}

static void do_receive(struct end *end)
{
	struct hbuf_msg msgs[3];
	unsigned int most = 1 + below(ARRAY_SIZE(msgs));
	int count = receivable(end, most);

	CHECK_EQ(count, hbuf_recv_msgs(end->chan, msgs, most, HBUF_NOWAIT));
	for (int i = 0; i < count; i++) {
		struct entry entry = extract(&end->queue->waiting, 0);

		CHECK_EQ(entry.seq, msgs[i].seq);
		CHECK_EQ(entry.seq, msgs[i].tag);
		CHECK_EQ(entry.redeliveries, msgs[i].redeliveries);
		CHECK(msgs[i].len == LEN && has_pattern(msgs[i].data, LEN, entry.seq));
		seen.in_lanes += in_lane(end->client->pool, msgs[i].handle);
		entry.from = end->queue;
		entry.handle = msgs[i].handle;
		insert(&end->client->held, end->client->held.count, entry);
	}
}

/* Of several messages with one buffer, the first received is the first released. */
static void do_release(struct client *client)
{
	struct list *held = &client->held;

	while (held->count && below(4)) {
		struct entry entry = extract(held, find(held, held->at[below(held->count)].seq));

		CHECK_EQ(0, hbuf_put(client->pool, entry.handle));
	}
}

static bool may_block(bool writable)
{
	return !(m.params.flags & HBUF_CHAN_DROP) &&
	       (writable || (m.params.flags & HBUF_CHAN_READERS_BLOCK));
}

static bool may_create(const struct client *client, const struct hbuf_queue_params *wish)
{
	unsigned int left = m.params.max_queues - (client->writable ? 0 : m.params.max_queues / 4);
	unsigned int count = 0;

	for (int i = NAMED; i < QUEUES; i++)
		count += m.queues[i].exists;
	return count < left && wish->depth <= m.params.depth &&
	       (!wish->flags || may_block(client->writable));
}

static int create_queue(struct end *end, struct queue *queue, const char *name)
{
	const struct list *history = &m.queues[HISTORY].waiting;
	struct hbuf_queue_params wish = {};
	int ret;

	wish.flags = below(4) ? 0 : HBUF_QUEUE_BLOCK;
	wish.depth = below(m.params.depth + 2);
	wish.retries = name ? below(3) : 0;
	wish.replay = below(5);
	ret = hbuf_subscribe(&end->chan, end->client->pool, "c", name, 0, &wish);
	CHECK_EQ(may_create(end->client, &wish) ? 0 : -EDQUOT, ret);
	if (ret)
		return ret;

	queue->exists = true;
	queue->blocks = wish.flags;
	queue->depth = wish.depth ?: m.params.depth;
	queue->retries = name ? wish.retries ?: 3 : 0;
	for (unsigned int i = 0; i < history->count; i++) {
		if (history->count - i <= wish.replay && history->count - i <= queue->depth) {
			push(queue, history->at[i].seq);
			seen.replayed++;
		}
	}
	return 0;
}

static bool lacks_receiver(const struct queue *queue)
{
	for (const struct end *end = m.ends; end < m.ends + ENDS; end++)
		if (end->queue == queue)
			return false;
	return queue->exists;
}

/* A name, NAMES for the shared queue, or more for an unnamed one. */
static unsigned int choose_kind(void)
{
	unsigned int kind = below(NAMES + 3);

	if (disturbs())
		return kind;
	if (lacks_receiver(&m.queues[SHARED]))
		return NAMES;
	for (unsigned int name = 0; name < NAMES; name++)
		if (lacks_receiver(&m.queues[NAMED + name]))
			return name;
	return kind < NAMES && !m.queues[NAMED + kind].exists ? kind : NAMES + 1;
}

static void do_open(struct end *end, struct client *client)
{
	unsigned int kind = choose_kind();
	struct queue *queue;
	int ret;

	end->client = client;
	if (kind < NAMES && m.queues[NAMED + kind].exists) {
		queue = &m.queues[NAMED + kind];
		ret = hbuf_subscribe(&end->chan, client->pool, "c", names[kind], 0, NULL);
		CHECK_EQ(queue->blocks && !may_block(client->writable) ? -EDQUOT : 0, ret);
	} else if (kind < NAMES) {
		queue = &m.queues[NAMED + kind];
		ret = create_queue(end, queue, names[kind]);
	} else if (kind == NAMES) {
		queue = &m.queues[SHARED];
		ret = hbuf_chan_open(&end->chan, client->pool, "c", HBUF_RECV, NULL);
		CHECK_EQ(queue->exists ? 0 : -EEXIST, ret);
	} else {
		queue = &m.queues[UNNAMED + (end - m.ends)];
		ret = create_queue(end, queue, NULL);
	}
	end->queue = ret ? NULL : queue;
	seen.refused += !!ret;
}

static void do_close(struct end *end)
{
	hbuf_chan_close(end->chan);
	remove_queue(&m.queues[UNNAMED + (end - m.ends)]);
	*end = (struct end){};
}

static void do_unlink(unsigned int name)
{
	struct queue *queue = &m.queues[NAMED + name];

	CHECK_EQ(queue->exists ? 0 : -ENOENT, hbuf_chan_unlink(m.pool, "c", names[name]));
	remove_queue(queue);
}

static void do_die(struct client *client)
{
	hbuf_pool_close(client->pool);
	for (struct end *end = m.ends; end < m.ends + ENDS; end++)
		if (end->client == client)
			do_close(end);

	while (client->held.count) {
		struct entry entry = extract(&client->held, client->held.count - 1);
		struct queue *queue = entry.from;

		if (!queue || !queue->retries)
			continue;
		if (entry.redeliveries++ == queue->retries) {
			queue->abandoned++;
		} else {
			insert(&queue->waiting, 0, entry);
			queue->redelivered++;
			seen.redelivered++;
		}
	}
}

static void be_born(struct client *client)
{
	client->writable = below(2);
	client->pool = dup_pool(m.pool, client->writable ? 0 : HBUF_RDONLY);
}

static void mark(bool *live, const struct list *list)
{
	for (unsigned int i = 0; i < list->count; i++)
		live[list->at[i].seq] = true;
}

/* Exactly the loans that nothing refers to have returned, and no other buffer has leaked. */
static void check_buffers(void)
{
	bool live[STEPS + 1] = {};
	unsigned int buffers = 0;
	struct hbuf_event event;
	void *data;

	for (int i = 0; i < QUEUES; i++)
		mark(live, &m.queues[i].waiting);
	for (int i = 0; i < CLIENTS; i++)
		mark(live, &m.clients[i].held);

	while (hbuf_events(m.pool, &event, 1, HBUF_NOWAIT) == 1) {
		unsigned int i = 0;
		uint32_t seq;

		CHECK_EQ(HBUF_EVENT_RETURNED, event.type);
		while (i < m.loans.count && m.loans.at[i].handle != event.handle)
			i++;
		CHECK(i < m.loans.count);
		seq = extract(&m.loans, i).seq;
		CHECK(!live[seq]);
		CHECK_EQ(0, hbuf_take(m.pool, event.handle, &data));
		CHECK(has_pattern(data, LEN, seq));
		CHECK_EQ(0, hbuf_free(m.pool, data));
		seen.returned++;
	}
	for (unsigned int i = 0; i < m.loans.count; i++)
		CHECK(live[m.loans.at[i].seq]);
	for (uint32_t seq = 1; seq <= m.sent; seq++)
		buffers += live[seq];
	CHECK_EQ(buffers, pool_stats(m.pool).handles);
}

static void check_end(const struct end *end)
{
	struct hbuf_chan_stats stats = channel_stats(end->chan);
	const struct queue *queue = end->queue;
	unsigned int held = 0, receivers = 0;

	for (int i = 0; i < CLIENTS; i++)
		held += held_from(&m.clients[i], queue);
	for (int i = 0; i < ENDS; i++)
		receivers += !!m.ends[i].queue;
	CHECK_EQ(m.sent, stats.sent);
	CHECK_EQ(receivers, stats.receivers);
	CHECK_EQ(held, stats.held);
	CHECK_EQ(queue->waiting.count, stats.queued);
	CHECK_EQ(queue->dropped, stats.dropped);
	CHECK_EQ(queue->redelivered, stats.redelivered);
	CHECK_EQ(queue->abandoned, stats.abandoned);
}

static void step(void)
{
	unsigned int nr = below(CLIENTS);
	struct client *client = &m.clients[nr];
	/* If a client has one buffer from two queues, a lane's put may release either message. */
	struct end *end = &m.ends[fast ? nr : below(ENDS)];
	unsigned int dice = below(100);

	if (dice < 30) {
		do_send();
	} else if (dice < 45) {
		do_release(client);
	} else if (dice < 47 && disturbs()) {
		do_unlink(below(NAMES));
	} else if (dice < 51 && disturbs()) {
		do_die(client);
		be_born(client);
	} else if (!end->chan) {
		do_open(end, client);
	} else if (dice < 56 && disturbs()) {
		do_close(end);
	} else {
		do_receive(end);
	}
	if (end->queue)
		CHECK_EQ((int)end->queue->waiting.count ?: -EAGAIN,
			 hbuf_spin(end->chan, HBUF_NOWAIT));
	if (fast && below(100))
		return;
	check_buffers();
	if (end->queue)
		check_end(end);
}

static void begin_round(struct hbuf_pool *pool)
{
	struct hbuf_chan_params *params = &m.params;

	memset(&m, 0, sizeof(m));
	m.pool = pool;
	params->flags = fast ? HBUF_CHAN_FAST : 0;
	params->flags |= below(2) ? HBUF_CHAN_BROADCAST : 0;
	params->flags |= below(2) ? HBUF_CHAN_READERS_BLOCK : 0;
	params->flags |= below(4) ? 0 : HBUF_CHAN_DROP;
	params->retries = below(3);
	params->flags |= params->retries ? HBUF_CHAN_REDELIVER : 0;
	params->depth = 1 + below(8);
	params->max_queues = 4 + 4 * below(2);
	params->max_held = below(4);
	params->history = below(4);
	m.tx = open_chan(pool, "c", HBUF_SEND | HBUF_STAY, params);

	if (!(params->flags & HBUF_CHAN_BROADCAST))
		m.queues[SHARED] = (struct queue){ .exists = true,
						   .blocks = may_block(true),
						   .depth = params->depth,
						   .retries = params->retries };
	m.queues[HISTORY] = (struct queue){ .exists = params->history, .depth = params->history };
	for (int i = 0; i < CLIENTS; i++)
		be_born(&m.clients[i]);
}

static void end_round(void)
{
	CHECK_EQ(0, hbuf_chan_unlink(m.pool, "c", NULL));
	for (int i = 0; i < QUEUES; i++)
		remove_queue(&m.queues[i]);
	check_buffers();
	for (int i = 0; i < CLIENTS; i++)
		do_die(&m.clients[i]);
	hbuf_chan_close(m.tx);
	check_buffers();
}

BACKEND_FIXTURE(model);

static void run_rounds(struct hbuf_pool *pool, int rounds)
{
	state = random_seed();
	for (int round = 0; round < rounds; round++) {
		begin_round(pool);
		for (int i = 0; i < STEPS; i++)
			step();
		end_round();
	}
	printf("# %u blocked, %u dropped, %u redelivered, %u replayed, %u refused, %u returned\n",
	       seen.blocked, seen.dropped, seen.redelivered, seen.replayed, seen.refused,
	       seen.returned);
	CHECK(seen.blocked && seen.dropped && seen.redelivered && seen.replayed && seen.refused &&
	      seen.returned);
}

TEST_F_TIMEOUT(model, channel_agrees_with_it, 120)
{
	run_rounds(OPEN_POOL(.size = MiB(2)), ROUNDS);
}

TEST_F_TIMEOUT(model, lanes_agree_with_it, 240)
{
	fast = true;
	run_rounds(OPEN_POOL(.size = MiB(2)), FAST_ROUNDS);
	TH_LOG("%u received from lanes", seen.in_lanes);
	EXPECT_LT(500, seen.in_lanes);
}

TEST_HARNESS_MAIN
