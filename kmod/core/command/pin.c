// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "core/buffer/droppable.h"
#include "core/command/lanes.h"
#include "core/command/lifetime.h"
#include "core/command/pin.h"
#include "core/command/release.h"

static int hbk_pin_buf(struct hbk_pin *pin, struct hbk_client *client, struct hbk_buf *buf)
{
	struct hbk_pool *pool = client->pool;
	struct hbk_pin_origin *origin;

	if (hbk_buf_is_import(buf))
		return -EMEDIUMTYPE;
	if (buf->pins == HBK_MAX_PINS)
		return -EMLINK;
	origin = hbk_record_alloc(&pool->budget, sizeof(*origin));
	if (IS_ERR(origin))
		return PTR_ERR(origin);

	kref_get(&client->kref);
	origin->client = client;
	origin->buf = buf;
	list_add_tail(&origin->link, &pool->pins.origins);
	buf->pins++;
	pool->pins.count++;
	pool->pins.bytes += hbk_buf_size(buf);
	*pin = (struct hbk_pin){
		.pool = pool,
		.origin = origin,
		.buf = buf,
		.offset = hbk_buf_offset(buf),
		.size = hbk_buf_size(buf),
		.len = hbk_buf_len(pool, buf),
	};
	return 0;
}

/* @client needs a reference: without one, the buffer's lender could take it back at any time. */
int hbk_pin_uncounted(struct hbk_pin *pin, struct hbk_client *client, u64 handle, bool write)
{
	struct hbk_pool *pool = client->pool;
	struct hbk_context ctx;
	struct hbk_ref *ref;
	int ret;

	if (write && !client->writable)
		return -EROFS;
	ret = hbk_check_budget(pool, client->writable);
	if (ret)
		return ret;
	hbk_context_lock(&ctx, pool, client, 0);
	hbk_settle_handle(&ctx, handle);
	ref = hbk_ref_find(client, handle);
	ret = IS_ERR(ref) ? PTR_ERR(ref) : hbk_pin_buf(pin, client, ref->buf);
	hbk_context_unlock(&ctx);
	return ret;
}

/* Counts a pin against reader_quota, if @client is read-only. */
int hbk_pin_count(struct hbk_pin *pin, struct hbk_client *client)
{
	struct hbk_pool *pool = pin->pool;

	if (client->writable)
		return 0;
	hbk_lock(pool);
	pin->read_only = hbk_may_refer(client, pin->size);
	if (pin->read_only)
		pool->published.read_only_bytes += pin->size;
	hbk_unlock(pool);
	return pin->read_only ? 0 : -EDQUOT;
}

/* Both of those. */
int hbk_pin(struct hbk_pin *pin, struct hbk_client *client, u64 handle, bool write)
{
	struct hbk_pin new;
	int ret = hbk_pin_uncounted(&new, client, handle, write);

	if (ret)
		return ret;
	ret = hbk_pin_count(&new, client);
	if (ret)
		hbk_unpin(&new);
	else
		*pin = new;
	return ret;
}

/* May be the end of the buffer, and of the pool. */
void hbk_unpin(struct hbk_pin *pin)
{
	struct hbk_client *client = pin->origin->client;
	struct hbk_pool *pool = pin->pool;

	hbk_lock(pool);
	if (pin->read_only)
		pool->published.read_only_bytes -= pin->size;
	pool->pins.count--;
	pool->pins.bytes -= pin->size;
	list_del(&pin->origin->link);
	hbk_record_free(&pool->budget, pin->origin, sizeof(*pin->origin));
	hbk_buf_unpin(pool, pin->buf);
	hbk_pool_unlock_and_reap(pool);
	hbk_client_put(client);
}
