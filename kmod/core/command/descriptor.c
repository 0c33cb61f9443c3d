// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What a host needs for the descriptors of ends and of imports, and for mappings. */
#include "core/buffer/cache.h"
#include "core/channel/lane.h"
#include "core/channel/transfer.h"
#include "core/command/command.h"
#include "core/command/lanes.h"
#include "core/command/release.h"
#include "core/table/table.h"

static struct hbk_region *hbk_find_region(struct hbk_client *client, u64 kind, u32 id,
					  bool *writable)
{
	struct hbk_cache *cache;
	struct hbk_slots *slots;
	struct hbk_end *end;

	if (client->dead)
		return ERR_PTR(-EBADF);
	switch (kind) {
	case HBUF_MMAP_TABLE:
		slots = hbk_table_slots(client->pool, id);
		return slots ? slots->region : ERR_PTR(-EIDRM);
	case HBUF_MMAP_CACHE:
		cache = hbk_cache_find(client, id);
		*writable = true;
		return cache ? cache->region : ERR_PTR(-EBADF);
	case HBUF_MMAP_QUEUE:
		end = hbk_end_find(client, id, HBUF_END_RECV);
		return IS_ERR(end) ? ERR_CAST(end) : hbk_queue_region(end->consumer->queue, client);
	case HBUF_MMAP_LANE:
		return hbk_lane_region(client, id, writable);
	default:
		return ERR_PTR(-EINVAL);
	}
}

/*
 * Calls @map, under the pool's lock, on what an mmap offset names other than the pool's data.
 * That lock thus nests inside mmap_lock, which is why nothing may fault under it.
 */
int hbk_map_region(struct hbk_client *client, u64 kind, u32 id,
		   int (*map)(struct hbk_region *region, bool writable, void *arg), void *arg)
{
	struct hbk_region *region;
	struct hbk_context ctx;
	bool writable = false;
	int ret;

	hbk_context_lock(&ctx, client->pool, client, 0);
	if (kind == HBUF_MMAP_TABLE && !id && !client->lanes.known)
		hbk_lanes_exclude(&ctx);
	region = hbk_find_region(client, kind, id, &writable);
	ret = PTR_ERR_OR_ZERO(region) ?: map(region, writable, arg);
	hbk_context_unlock(&ctx);
	return ret;
}

/* Makes @desc, whose id is 0, the one descriptor of the end with an untrusted @id. */
int hbk_desc_attach(struct hbk_client *client, struct hbk_end_desc *desc, u32 id)
{
	struct hbk_end *end;
	int ret;

	hbk_lock(client->pool);
	end = hbk_end_find(client, id, HBK_END_ANY);
	ret = PTR_ERR_OR_ZERO(end) ?: end->desc ? -EEXIST : 0;
	if (!ret) {
		end->desc = desc;
		desc->id = id;
	}
	hbk_unlock(client->pool);
	return ret;
}

/* Closes the end too, as a crash would, if it is still open. */
void hbk_desc_close(struct hbk_client *client, struct hbk_end_desc *desc)
{
	struct hbk_context ctx;

	hbk_context_lock(&ctx, client->pool, client, 0);
	if (!desc->id) {
		hbk_context_unlock(&ctx);
		return;
	}
	/* The client may die, and leave the pool no user, while the messages are released. */
	client->pool->users++;
	hbk_leave_and_close(&ctx, desc->id, false);
	hbk_pool_unuse_and_unlock(&ctx);
}

static int hbk_end_poll(struct hbk_end *end)
{
	struct hbk_lane *lane = end->channel->lane;
	struct hbk_queue *queue;

	if (end->flags & HBUF_END_CALL)
		return hbk_caller_poll(end);
	if (!end->consumer)
		return !lane ? hbk_sender_poll(end) : hbk_lane_has_room(lane) ? HBK_READY : -EAGAIN;
	queue = end->consumer->queue;
	return lane && hbk_lane_has_message(queue->party) ? HBK_READY : hbk_receiver_poll(end);
}

/*
 * Returns as hbk_sender_poll() does, and has the descriptor's watch woken when that may change.
 * *@direction is one of HBK_END_ANY, or 0 if the end is closed or has failed.
 */
int hbk_desc_poll(struct hbk_client *client, struct hbk_end_desc *desc, u32 *direction)
{
	struct hbk_end *end;
	int ret;

	*direction = 0;
	hbk_lock(client->pool);
	end = hbk_end_find(client, desc->id, HBK_END_ANY);
	ret = PTR_ERR_OR_ZERO(end);
	if (!ret) {
		*direction = end->flags & HBK_END_ANY;
		ret = hbk_end_poll(end);
		hbk_watch_add(hbk_end_waitq(end), &desc->watch, ret == -EAGAIN);
	}
	hbk_unlock(client->pool);
	return ret;
}

/* For a poller that was chosen to act, and may not have. */
void hbk_desc_wake_others(struct hbk_client *client, struct hbk_end_desc *desc)
{
	struct hbk_end *end;

	hbk_lock(client->pool);
	/* One that expects another type can be chosen too. */
	end = hbk_id_find(&client->ends, desc->id);
	if (end && !hbk_end_removed(end) && hbk_end_poll(end) == HBK_READY)
		hbk_wake_all(hbk_end_waitq(end));
	hbk_unlock(client->pool);
}

int hbk_desc_read(struct hbk_client *client, struct hbk_end_desc *desc, struct iov_iter *to,
		  u64 deadline)
{
	struct hbk_context ctx;
	int ret;

	hbk_context_lock(&ctx, client->pool, client, deadline);
	do {
		ret = hbk_receive(&ctx, desc->id, to);
	} while (hbk_settle_for_retry(&ctx, ret, desc->id, 0));
	hbk_context_unlock(&ctx);
	return ret;
}

int hbk_desc_write(struct hbk_client *client, struct hbk_end_desc *desc,
		   struct hbuf_message *message, u64 deadline)
{
	struct hbk_context ctx;
	int ret;

	hbk_context_lock(&ctx, client->pool, client, deadline);
	do {
		ret = hbk_send(&ctx, desc->id, message);
	} while (hbk_settle_for_retry(&ctx, ret, desc->id, message->handle));
	hbk_context_unlock(&ctx);
	return ret;
}

int hbk_import(struct hbk_client *client, u64 offset, const struct hbk_import *import)
{
	int ret;

	if (!client->writable)
		return -EROFS;
	hbk_lock(client->pool);
	ret = hbk_attach_file(client, offset, import);
	hbk_unlock(client->pool);
	return ret;
}

/* Returns a reference to the file, or an ERR_PTR(). */
struct file *hbk_imported_file(struct hbk_client *client, u64 handle)
{
	struct file *file;

	hbk_lock(client->pool);
	file = hbk_attached_file(client, handle);
	hbk_unlock(client->pool);
	return file;
}
