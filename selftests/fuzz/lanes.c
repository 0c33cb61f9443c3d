// SPDX-License-Identifier: MIT
/* The parties to a lane, as both fuzzers play them. */
#include <stddef.h>
#include <string.h>

#include "requests.h"

/* Few enough that a sender's claims and a receiver's often agree. */
#define SLOTS 4
#define POSITIONS 6

#define SENDER_AT(member) offsetof(struct hbuf_lane_sender, member)
#define RECEIVER_AT(member) offsetof(struct hbuf_lane_receiver, member)

struct hbuf_op run_lane_op(const struct lane_host *host, int client, struct hbuf_op op)
{
	struct hbuf_ioc_batch args = { .batch = { .ops = (uintptr_t)&op, .count = 1 } };
	long ret = host->call(client, HBUF_IOC_BATCH, &args);

	op.result = ret < 0 ? ret : op.result;
	check_result(op.result);
	return op;
}

uint32_t open_end(const struct lane_host *host, int client, struct recent *ends,
		  struct hbuf_ioc_end_open args)
{
	struct hbuf_ioc_object version = { .size = sizeof(version), .value = HBUF_LANE_VERSION };
	long ret;

	check_result(host->call(client, HBUF_IOC_LANES, &version));
	ret = host->call(client, HBUF_IOC_END_OPEN, &args);
	check_result(ret);
	if (ret <= 0)
		return 0;
	remember(ends, ret);
	return ret;
}

static void bind_one(struct lore *lore, const struct lane_host *host, int sender, uint32_t tx)
{
	struct hbuf_op op = run_lane_op(host, sender, (struct hbuf_op){ HBUF_OP_ALLOC, .len = 64 });

	if (op.result)
		return;
	remember(&lore->clients[sender].offsets, op.offset);
	run_lane_op(host, sender,
		    (struct hbuf_op){ HBUF_OP_LANE_BIND, .id = tx, .offset = op.offset });
}

void start_lane(struct dice *dice, struct lore *lore, const struct lane_host *host, int sender)
{
	struct hbuf_ioc_end_open args = { .size = sizeof(args), .flags = HBUF_END_SEND };
	struct hbuf_ioc_chan_unlink old = { .size = sizeof(old) };
	int clients[] = { sender, roll(dice, CLIENTS), roll(dice, CLIENTS) };
	uint32_t ends[3] = {}, parties = one_in(dice, 2) ? 3 : 2;

	memcpy(args.name, names[roll(dice, NAMES)], HBUF_MAX_NAME);
	memcpy(old.name, args.name, HBUF_MAX_NAME);
	if (one_in(dice, 4)) {
		/* The ends that there are may do, and then older messages come first. */
		for (uint32_t i = 0; i < parties; i++)
			ends[i] = recall(dice, i ? &lore->clients[clients[i]].receivers :
						   &lore->clients[sender].senders);
	} else {
		check_result(host->call(sender, HBUF_IOC_CHAN_UNLINK, &old));
		args.flags |= HBUF_END_CONFIG;
		args.config.flags = HBUF_CHANF_FAST |
				    ONE_OF(dice, 0, HBUF_CHANF_REDELIVER, HBUF_CHANF_DROP);
		args.config.depth = ONE_OF(dice, 0, 1, 2);
		args.config.max_held = ONE_OF(dice, 0, 0, 1);
		args.config.history = ONE_OF(dice, 0, 0, 2);
		ends[0] = open_end(host, sender, &lore->clients[sender].senders, args);
		args.config = (struct hbuf_chan_config){};
		for (uint32_t i = 1; i < parties; i++) {
			args.flags = HBUF_END_RECV | (i > 1 ? HBUF_END_SUBSCRIBE : 0);
			ends[i] = open_end(host, clients[i], &lore->clients[clients[i]].receivers,
					   args);
		}
	}

	run_lane_op(host, sender, (struct hbuf_op){ HBUF_OP_SEND, HBUF_OPF_LANE, .id = ends[0] });
	for (uint32_t i = 0; i < parties; i++)
		run_lane_op(host, clients[i], (struct hbuf_op){ HBUF_OP_LANE_JOIN, .id = ends[i] });
	for (int i = roll(dice, SLOTS); i < SLOTS; i++)
		bind_one(lore, host, sender, ends[0]);
}

static void learn_lane_handle(struct lore *lore, int client, const struct hbuf_lane_slot *slot,
			      uint32_t pos)
{
	struct hbuf_message message = {};

	if (!slot)
		return;
	message.handle = slot->handle + ((uint64_t)pos << HBUF_HANDLE_GEN_SHIFT);
	message.offset = (uint64_t)slot->grain << HBUF_GRAIN_SHIFT;
	learn_messages(lore, client, &message, 1);
}

void scribble_on_lane(struct dice *dice, struct lore *lore, const struct lane_host *host,
		      int client)
{
	struct client_lore *own = &lore->clients[client];
	bool sends = one_in(dice, 2);
	uint32_t end = recall(dice, sends ? &own->senders : &own->receivers);
	uint32_t slot = roll(dice, SLOTS), pos = roll(dice, POSITIONS);
	size_t offsets[2] = { sends ? SENDER_AT(sent[slot].pos) : RECEIVER_AT(held[slot]),
			      sends ? SENDER_AT(head) : RECEIVER_AT(progress) };

	if (one_in(dice, 4))
		offsets[0] =
			sends ? ONE_OF(dice, SENDER_AT(sent[slot].len), SENDER_AT(restock_count),
				       SENDER_AT(restock_cache), SENDER_AT(restock_stack)) :
				ONE_OF(dice, RECEIVER_AT(progress) + 4, RECEIVER_AT(tickets[slot]));
	for (int i = 0; i < 2; i++) {
		uint32_t *word = host->word(client, end, sends, offsets[i]);

		if (!word)
			return;
		if (one_in(dice, 16))
			*word = wild(dice);
		else if (!i || pos > *word)
			*word = pos;
	}
	learn_lane_handle(lore, client, host->slot(client, end, slot), pos);
}
