// SPDX-License-Identifier: MIT
/*
 * libFuzzer over the core. An input is a pool's config and then steps by several clients,
 * after each of which the books are audited. There is one thread: while a request sleeps,
 * the next steps run inside its sleep.
 */
#include <linux/file.h>
#include <linux/membarrier.h>
#include <linux/sched/signal.h>
#include <linux/smp.h>
#include <sys/syscall.h>

#include "books.h"
#include "core/buffer/cache.h"
#include "core/channel/lane.h"

#define MAX_SLEEPERS 3

static struct world {
	struct parties parties;
	struct dice dice;
	struct lore lore;
	u64 digest;
	unsigned long steps;
	int calls[CLIENTS]; /* in progress, which keep a client from being closed */
	int sleepers;
	struct file file;
} w;

static void step(void);

static void audit(void)
{
	struct hbk_pool *pool = w.parties.pool;
	struct hbk_channel *channel;

	/* Caches and lanes may be used again when the input says so, not by the clock. */
	list_for_each_entry(channel, &pool->channels.list, link)
		channel->next_lane = 0;
	if (pool->caches.revoked_until)
		pool->caches.revoked_until = INT64_MAX / 2;
	w.digest = check_books(&w.parties);
	CHECK_EQ(pool->imports.count, w.file.count);
}

/* The linker sends the core's sleeps here. One that nothing has ended is interrupted. */
void __wrap_hbs_schedule(const s64 *nanoseconds)
{
	int steps = ++w.sleepers < MAX_SLEEPERS ? roll(&w.dice, 8) : 0;

	hbs_fail_nth = 0;
	audit();
	while (steps--)
		step();
	w.sleepers--;
	current->interrupted = !one_in(&w.dice, 2);
	set_current_state(TASK_RUNNING);
}

void __wrap_hbs_wake(struct task_struct *task)
{
}

/* What no request of another client may change, but by taking a cache or serving a waiter. */
static u64 belongings(int nr)
{
	const struct hbk_client *client = w.parties.clients[nr];

	if (!client)
		return 0;
	return client->refs.count << 40 | (u64)client->ends.count << 24 |
	       (client->caches.count || w.calls[nr] ? 0 : client->private.count);
}

static bool was_refused(const struct request *request, long ret)
{
	const struct hbuf_ioc_batch *args = &request->args.batch;

	if (request->cmd != HBUF_IOC_BATCH)
		return ret < 0;
	if (ret < 0)
		return !args->done;
	/* A call that has failed is collected like any other. */
	if (request->ops[0].code == HBUF_OP_ANSWER && request->ops[0].index)
		return false;
	return ret == 1 && request->ops[0].result < 0;
}

/*
 * Messages are dropped for an allocation if that can make room. It may fail all the same: for
 * want of a record, of the pool after the quota, or because a cache lied or a waiter came first.
 */
static bool may_drop_in_vain(int nr, const struct request *request)
{
	const struct hbuf_op *op = request->ops;

	if (request->cmd != HBUF_IOC_BATCH ||
	    (op->code != HBUF_OP_ALLOC && op->code != HBUF_OP_TAKE))
		return false;
	return op->result == -ENOMEM || op->result == -ETOOMANYREFS || w.sleepers ||
	       w.parties.pool->caches.count || w.parties.clients[nr]->account->quota;
}

/* A settlement brings the books up to date for everyone, whatever the request was. */
static bool lanes_run(void)
{
	return !list_empty(&w.parties.pool->lanes.running);
}

static void send_request(int nr)
{
	bool lanes_ran = lanes_run(), droppable = w.parties.pool->published.droppable.bytes;
	u64 digest = w.digest, before[CLIENTS];
	unsigned long steps = w.steps;
	struct request request;
	long ret;

	make_request(&w.dice, &w.lore, nr, HBUF_DEADLINE_NEVER, &request);
	for (int i = 0; i < CLIENTS; i++)
		before[i] = belongings(i);

	w.calls[nr]++;
	ret = hbk_ioctl(w.parties.clients[nr], request.cmd, &request.args);
	w.calls[nr]--;
	hbs_fail_nth = 0;
	learn(&w.lore, nr, &request, ret == -ERESTARTSYS ? -EINTR : ret);
	audit();

	if (w.steps != steps || lanes_ran)
		return;
	for (int i = 0; i < CLIENTS; i++)
		if (i != nr)
			CHECK_EQ(before[i], belongings(i));
	/* After a batch's last copy has failed, so may have the store of its count. */
	if (was_refused(&request, ret) && ret != -EFAULT &&
	    !(droppable && may_drop_in_vain(nr, &request)))
		CHECK_EQ(digest, w.digest);
}

static void create_client(int nr, bool writable)
{
	struct hbk_client *client = hbk_client_create(w.parties.pool, writable);

	if (!IS_ERR(client)) {
		w.parties.clients[nr] = client;
		w.lore.clients[nr] = (struct client_lore){};
	}
}

static void close_client(int nr)
{
	hbk_client_close(w.parties.clients[nr]);
	if (!w.parties.holds[nr])
		w.parties.clients[nr] = NULL;
}

static void drop_hold(int nr)
{
	if (w.parties.clients[nr]->dead)
		w.parties.clients[nr] = NULL;
	hbk_hold_destroy(w.parties.holds[nr]);
	w.parties.holds[nr] = NULL;
}

static void use_hold(int nr)
{
	struct hbk_hold *hold = w.parties.holds[nr];

	if (!hold) {
		hold = hbk_hold_create(w.parties.clients[nr]);
		w.parties.holds[nr] = IS_ERR(hold) ? NULL : hold;
	} else if (one_in(&w.dice, 2)) {
		check_result(hbk_hold_segment(hold, wild(&w.dice)));
	} else {
		drop_hold(nr);
	}
}

static void drop_pin(struct hbk_pin *pin)
{
	hbk_unpin(pin);
	*pin = (struct hbk_pin){};
}

static void use_pin(int nr)
{
	struct hbk_pin *pin = &w.parties.pins[roll(&w.dice, PINS)];
	u64 handle = recall(&w.dice, &w.lore.clients[nr].handles);

	if (pin->buf)
		drop_pin(pin);
	else
		check_result(hbk_pin(pin, w.parties.clients[nr], handle, one_in(&w.dice, 2)));
}

static void use_import(int nr)
{
	struct hbk_import import = { &w.file, KiB(4), HBUF_CONTENT_DMABUF, one_in(&w.dice, 2) };
	struct client_lore *own = &w.lore.clients[nr];
	struct hbk_client *client = w.parties.clients[nr];
	struct file *file = hbk_imported_file(client, recall(&w.dice, &own->handles));

	check_result(PTR_ERR_OR_ZERO(file));
	if (!IS_ERR(file))
		fput(file);
	check_result(hbk_import(client, recall(&w.dice, &own->offsets), &import));
}

static void scribble_on_cache(int nr)
{
	u32 id = recall(&w.dice, &w.lore.clients[nr].caches);
	struct hbk_cache *cache = hbk_cache_find(w.parties.clients[nr], id);
	struct hbuf_cache_map *map = cache ? cache->units[0] : NULL;

	if (map) {
		scribble(&w.dice, &w.lore, &map->stacks[roll(&w.dice, 2)]);
		map->revoked ^= one_in(&w.dice, 8);
	}
}

static int map_nowhere(struct hbk_region *region, bool writable, void *arg)
{
	return 0;
}

static void map_queue(int nr)
{
	u32 id = recall(&w.dice, &w.lore.clients[nr].receivers);

	check_result(hbk_map_region(w.parties.clients[nr], HBUF_MMAP_QUEUE, id, map_nowhere, NULL));
}

static long call_client(int nr, unsigned int cmd, void *args)
{
	struct hbk_client *client = w.parties.clients[nr];

	return client && !client->dead ? hbk_ioctl(client, cmd, args) : -EBADF;
}

static struct hbk_party *find_party(int nr, u32 id)
{
	struct hbk_end *end = hbk_id_find(&w.parties.clients[nr]->ends, id);

	return end ? end->party : NULL;
}

static uint32_t *lane_word(int nr, uint32_t end, bool sends, size_t offset)
{
	struct hbk_party *party = find_party(nr, end);

	if (!party || sends != (party == party->lane->parties))
		return NULL;
	return party->part.units[offset / HBK_UNIT] + offset % HBK_UNIT;
}

static const struct hbuf_lane_slot *lane_slot(int nr, uint32_t end, uint32_t slot)
{
	struct hbk_party *party = find_party(nr, end);

	return party ? hbk_control_at(party->lane, slots[slot]) : NULL;
}

static const struct lane_host lane_host = { call_client, lane_word, lane_slot };

/* What the module does for a client, other than pass on a request. */
static void act_as_host(int nr)
{
	switch (roll(&w.dice, 9)) {
	case 0:
	case 1:
		scribble_on_cache(nr);
		break;
	case 2:
		use_hold(nr);
		break;
	case 3:
		use_pin(nr);
		break;
	case 4:
		map_queue(nr);
		break;
	case 5:
		w.parties.pool->caches.revoked_until = 0;
		if (one_in(&w.dice, 8))
			hbk_pool_key_removed(w.parties.pool);
		break;
	case 6:
		use_import(nr);
		break;
	default:
		/* The first client keeps the pool until the input ends. */
		if (nr && !w.calls[nr])
			close_client(nr);
	}
}

static void step(void)
{
	int nr = roll(&w.dice, CLIENTS);
	struct hbk_client *client = w.parties.clients[nr];

	w.steps++;
	hbs_fail_nth = one_in(&w.dice, 16) ? 1 + roll(&w.dice, 12) : 0;
	if (!client) {
		create_client(nr, !one_in(&w.dice, 3));
	} else if (client->dead) {
		use_hold(nr);
	} else if (one_in(&w.dice, 8)) {
		act_as_host(nr);
	} else if (one_in(&w.dice, 4)) {
		if (one_in(&w.dice, 6))
			start_lane(&w.dice, &w.lore, &lane_host, nr);
		else
			scribble_on_lane(&w.dice, &w.lore, &lane_host, nr);
	} else if (one_in(&w.dice, 12)) {
		(one_in(&w.dice, 2) ? start_call : send_nested)(&w.dice, &w.lore, &lane_host, nr);
	} else {
		send_request(nr);
		return;
	}
	hbs_fail_nth = 0;
	audit();
}

/* In an order that the input chose, so that a client, a hold or a pin can be the last user. */
static void leave(int order)
{
	for (int turn = 0; turn < 3; turn++) {
		int kind = (order + turn) % 3;

		for (int i = 0; i < CLIENTS; i++) {
			struct hbk_client *client = w.parties.clients[i];

			if (kind == 0 && client && !client->dead)
				close_client(i);
			if (kind == 1 && w.parties.holds[i])
				drop_hold(i);
			if (kind == 2 && i < PINS && w.parties.pins[i].buf)
				drop_pin(&w.parties.pins[i]);
		}
	}
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	CHECK_EQ(0, syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0));
	hbs_fail_copies = true;
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct hbuf_pool_config config;
	int order;

	w = (struct world){ .dice = { bytes, size } };
	record_limit = 0;
	order = roll(&w.dice, 3);
	make_config(&w.dice, &config);
	if (hbk_config_resolve(&config))
		return 0;
	w.parties.clients[0] = hbk_pool_create(&config, kzalloc(HBUF_MAX_SEGMENTS, HBK_GFP), 0);
	CHECK(!IS_ERR(w.parties.clients[0]));
	w.parties.pool = w.parties.clients[0]->pool;

	if (one_in(&w.dice, 4))
		record_limit = atomic_long_read(&w.parties.pool->budget.bytes) +
			       (size_t)roll(&w.dice, 128) * 1024;

	audit();
	while (w.dice.left)
		step();
	leave(order);
	CHECK_EQ(0, hbs_live_allocations);
	CHECK_EQ(0, w.file.count);
	CHECK_EQ(0, hbs_warnings);
	return 0;
}
