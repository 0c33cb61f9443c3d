// SPDX-License-Identifier: MIT
/* Runs of requests that leave calls and attachments about, for the random ones to work on. */
#include <string.h>

#include "requests.h"

struct player {
	struct dice *dice;
	struct lore *lore;
	const struct lane_host *host;
	int client;
};

/* The operation may come back damaged, so nothing follows the address in it. */
static void run(const struct player *player, struct request *request, struct hbuf_op op)
{
	struct hbuf_ioc_batch *args = &request->args.batch;
	long ret;

	*request = (struct request){ .cmd = HBUF_IOC_BATCH, .ops = { op } };
	*args = (struct hbuf_ioc_batch){ .batch = { .ops = (uintptr_t)request->ops, .count = 1 } };
	if (op.code == HBUF_OP_RECV)
		request->ops[0].value = (uintptr_t)request->records;
	ret = player->host->call(player->client, HBUF_IOC_BATCH, args);
	if (ret <= 0)
		request->ops[0].result = ret ?: -EINVAL;
	learn(player->lore, player->client, request, ret);
}

static struct hbuf_op play(const struct player *player, struct hbuf_op op)
{
	struct request request;

	run(player, &request, op);
	return request.ops[0];
}

static uint64_t alloc(const struct player *player, uint64_t len)
{
	return play(player, (struct hbuf_op){ HBUF_OP_ALLOC, .len = len }).offset;
}

static struct hbuf_ioc_end_open end_on(const char *name, uint32_t flags, uint32_t channel_flags)
{
	struct hbuf_ioc_end_open args = { .size = sizeof(args), .flags = flags };

	memcpy(args.name, name, HBUF_MAX_NAME);
	args.flags |= channel_flags ? HBUF_END_CONFIG : 0;
	args.config.flags = channel_flags;
	args.config.depth = channel_flags & HBUF_CHANF_DROP ? 3 : 0;
	return args;
}

void start_call(struct dice *dice, struct lore *lore, const struct lane_host *host, int caller)
{
	struct player from = { dice, lore, host, caller },
		      to = { dice, lore, host, roll(dice, CLIENTS) };
	struct client_lore *service = &lore->clients[to.client], *own = &lore->clients[caller];
	const char *name = names[roll(dice, NAMES)];
	struct request received;
	uint32_t rx, end;

	rx = open_end(host, to.client, &service->receivers,
		      end_on(name, HBUF_END_RECV,
			     ONE_OF(dice, 0, HBUF_CHANF_REDELIVER, HBUF_CHANF_DROP)));
	end = open_end(host, caller, &own->callers,
		       end_on(name, HBUF_END_CALL | ONE_OF(dice, 0, HBUF_END_STAY), 0));
	for (int i = roll(dice, 3); i < 3; i++)
		play(&from,
		     (struct hbuf_op){ HBUF_OP_CALL, .id = end, .offset = alloc(&from, 64) });
	if (one_in(dice, 4))
		return;
	run(&to, &received, (struct hbuf_op){ HBUF_OP_RECV, .id = rx, .len = 1 });
	if (one_in(dice, 2))
		play(&to,
		     (struct hbuf_op){ HBUF_OP_REPLY, .id = rx, .index = received.records[0].seq,
				       .offset = alloc(&to, 64) });
}

void send_nested(struct dice *dice, struct lore *lore, const struct lane_host *host, int sender)
{
	struct player player = { dice, lore, host, sender };
	struct client_lore *own = &lore->clients[sender];
	uint64_t offset = alloc(&player, ONE_OF(dice, 64, KiB(36), KiB(100)));

	if (one_in(dice, 2))
		open_end(host, sender, &own->senders,
			 end_on(names[roll(dice, NAMES)], HBUF_END_SEND, HBUF_CHANF_DROP));
	for (int depth = roll(dice, 3); depth < 3; depth++) {
		uint64_t handle =
			play(&player, (struct hbuf_op){ HBUF_OP_PUBLISH, .offset = offset }).handle;

		offset = alloc(&player, 64);
		play(&player,
		     (struct hbuf_op){ HBUF_OP_ATTACH, .handle = handle, .offset = offset });
		if (one_in(dice, 3))
			play(&player, (struct hbuf_op){ HBUF_OP_ATTACH, .offset = offset,
							.handle = recall(dice, &lore->handles) });
		if (!one_in(dice, 4))
			play(&player, (struct hbuf_op){ HBUF_OP_PUT, .handle = handle });
	}
	play(&player,
	     (struct hbuf_op){ HBUF_OP_SEND, .id = recall(dice, &own->senders), .offset = offset });
}
