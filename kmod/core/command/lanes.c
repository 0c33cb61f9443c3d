// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "core/channel/lane.h"
#include "core/channel/transfer.h"
#include "core/command/lanes.h"
#include "core/command/release.h"

static bool hbk_settle(struct hbk_context *ctx, struct hbk_lane *lane)
{
	if (!lane)
		return false;
	hbk_lane_settle(ctx, lane);
	hbk_free_released(ctx);
	return true;
}

/* The name is untrusted, as are the id and the handle below. */
bool hbk_settle_named(struct hbk_context *ctx, const char *name)
{
	struct hbk_channel *channel;

	if (list_empty(&ctx->pool->lanes.running) || !hbk_name_valid(name))
		return false;
	channel = hbk_channel_find(ctx->pool, name);
	return channel && hbk_settle(ctx, channel->lane);
}

bool hbk_settle_end(struct hbk_context *ctx, u32 id)
{
	struct hbk_end *end = hbk_id_find(&ctx->client->ends, id);

	return end && hbk_settle(ctx, hbk_end_lane(end));
}

bool hbk_settle_handle(struct hbk_context *ctx, u64 handle)
{
	return hbk_settle(ctx, hbk_lane_of_handle(ctx->pool, handle));
}

static struct hbk_lane *hbk_oldest_lane(struct hbk_pool *pool, const struct hbk_account *only)
{
	struct hbk_lane *lane;

	list_for_each_entry(lane, &pool->lanes.running, link)
		if (!only || lane->client->account == only)
			return lane;
	return NULL;
}

/* Settles the lanes that run now: all, or @only those whose buffers are on one quota. */
bool hbk_settle_all(struct hbk_context *ctx, const struct hbk_account *only)
{
	u64 last = ctx->pool->lanes.last_serial;
	struct hbk_lane *lane;
	bool settled = false;

	while ((lane = hbk_oldest_lane(ctx->pool, only)) && lane->serial <= last) {
		settled = hbk_settle(ctx, lane);
		hbk_yield(ctx, 1);
	}
	return settled;
}

/*
 * For a request on @end or @handle that does not use lanes, and has failed with @error.
 * If a lane was the cause, settles it and returns true.
 */
bool hbk_settle_for_retry(struct hbk_context *ctx, int error, u32 end, u64 handle)
{
	switch (error) {
	case -EINPROGRESS:
		return hbk_settle_end(ctx, end);
	case -ESTALE:
		return hbk_settle_handle(ctx, handle);
	case -ENOSPC:
		/* The buffer table is full, and bindings have some of its indexes. */
		return ctx->pool->published.table.count == ctx->pool->published.table.max &&
		       hbk_settle_all(ctx, NULL);
	default:
		return false;
	}
}

/* For a client that reads the buffer table, and would take a lane's handles for stale. */
void hbk_lanes_exclude(struct hbk_context *ctx)
{
	struct hbk_client *client = ctx->client;

	if (client->dead || client->lanes.unaware)
		return;
	client->lanes.unaware = true;
	ctx->pool->lanes.nr_unaware++;
	hbk_settle_all(ctx, NULL);
}

/* The lane has been settled. */
static void hbk_lane_put(struct hbk_context *ctx, struct hbk_party *party)
{
	if (!party || --party->lane->refs)
		return;
	hbk_free_released(ctx);
	hbk_unlock(ctx->pool);
	hbk_lane_destroy(party->lane);
	hbk_lock(ctx->pool);
}

int hbk_leave_and_close(struct hbk_context *ctx, u32 id, bool clean)
{
	struct hbk_party *party;
	struct hbk_end *end;

	while ((end = hbk_id_find(&ctx->client->ends, id)) && hbk_cancel_one(ctx, end))
		hbk_step(ctx);
	if (!end)
		return -EBADF;
	party = end->party;
	hbk_settle(ctx, hbk_end_lane(end));
	hbk_end_close(ctx, end, clean);
	hbk_lane_put(ctx, party);
	return 0;
}

int hbk_op_lane_join(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hbk_end *end = hbk_end_find(ctx->client, op->id, HBK_END_ANY);
	struct hbk_party *party, *old;
	struct hbk_lane *lane;

	if (IS_ERR(end))
		return PTR_ERR(end);
	lane = end->channel->lane;
	if (!lane)
		return -ENOENT;
	party = end->consumer ? end->consumer->queue->party : lane->parties;
	if (party->joined)
		return -EEXIST;

	party->joined = true;
	lane->refs++;
	op->index = party - lane->parties;
	old = end->party;
	end->party = party;
	ctx->client->lanes.joined = end->id;
	hbk_lane_put(ctx, old);
	return 0;
}

int hbk_op_lane_report(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hbk_end *end = hbk_id_find(&ctx->client->ends, op->id);
	struct hbk_party *party = end ? end->party : NULL;
	u32 slot = array_index_nospec(op->index, HBUF_LANE_SLOTS);

	if (!party)
		return -EBADF;
	if (op->index >= HBUF_LANE_SLOTS)
		return -EINVAL;
	if (party->lane->channel) {
		hbk_lane_report(ctx, party);
		if (op->flags & HBUF_OPF_NOTIFY)
			hbk_lane_notify(party);
		return 0;
	}
	if (op->handle)
		hbk_dispute_end(ctx, op->handle);
	return hbk_party_held(party, slot);
}

int hbk_op_lane_leave(struct hbk_context *ctx, struct hbuf_op *op)
{
	struct hbk_end *end = hbk_id_find(&ctx->client->ends, op->id);
	struct hbk_party *party = end ? end->party : NULL;

	if (!party)
		return -EBADF;
	if (party->lane->channel)
		hbk_settle(ctx, party->lane);
	end->party = NULL;
	hbk_lane_put(ctx, party);
	return 0;
}

int hbk_op_settle(struct hbk_context *ctx, struct hbuf_op *op)
{
	hbk_settle_handle(ctx, op->handle);
	return 0;
}
