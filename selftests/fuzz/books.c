// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "books.h"
#include "core/buffer/cache.h"
#include "core/buffer/droppable.h"
#include "core/channel/lane.h"
#include "core/command/command.h"
#include "core/table/table.h"

/* Sums, from one walk over everything. */
static struct audit {
	const struct parties *parties;
	struct hbk_pool *pool;
	u32 *refs; /* by index in the buffer table */
	u64 buffers, private, published, used, type_used[HBUF_MAX_TYPES], account_used[CLIENTS];
	u64 free_extents, read_only_bytes, messages_held, ends, caches, active_caches;
	u64 private_bytes, holders, droppable_refs, droppable_buffers, droppable_bytes;
	u64 bound, imports, imported, requests;
	u64 digest;
} audit;

static void digest(u64 value)
{
	uint64_t state = audit.digest ^ value;

	audit.digest = random_next(&state);
}

static u64 length(const struct list_head *head)
{
	u64 count = 0;

	for (const struct list_head *node = head->next; node != head; node = node->next, count++)
		CHECK(node->next->prev == node);
	return count;
}

static u64 chain_length(const struct hlist_head *head)
{
	u64 count = 0;

	for (const struct hlist_node *node = head->first; node; node = node->next, count++)
		CHECK(*node->pprev == node);
	return count;
}

static void count_ref(struct hbk_buf *buf)
{
	CHECK_EQ(HBK_BUF_PUBLISHED, buf->state);
	audit.refs[HBUF_HANDLE_INDEX(buf->handle)]++;
}

/* Returns how many references the subtree has, which must be in order of client. */
static u64 check_holders(struct hbk_buf *buf, struct rb_node *node, u64 lowest, u64 highest)
{
	struct hbk_ref *ref = hbk_ref_of(node);

	if (!ref)
		return 0;
	CHECK(ref->buf == buf && !ref->droppable);
	CHECK(ref->client->id >= lowest && ref->client->id <= highest);
	/* A loan is reported exactly when no other reference is left. */
	CHECK(ref->loan != HBK_LOAN_RETURNED || buf->refs == 1 || ref->client->dead);
	CHECK(ref->loan != HBK_LOAN_OUT || buf->refs > 1 || ref->count > 1 || ref->client->dead);
	return 1 + check_holders(buf, node->rb_left, lowest, ref->client->id) +
	       check_holders(buf, node->rb_right, ref->client->id, highest);
}

static void check_published(struct hbk_buf *buf)
{
	struct hbk_pool *pool = audit.pool;
	u64 handle = buf->handle;

	CHECK(hbk_buf_find(pool, handle) == buf);
	CHECK_EQ(hbk_buf_offset(buf),
		 HBUF_SLOT_OFFSET(
			 hbk_slot(&pool->published.table, HBUF_HANDLE_INDEX(buf->handle))->value));
	CHECK(hbk_buf_len(pool, buf) <= hbk_buf_size(buf));
	CHECK(buf->refs);
	CHECK_EQ(audit.refs[HBUF_HANDLE_INDEX(buf->handle)], buf->refs);
	audit.holders -= check_holders(buf, buf->holders.rb_node, 0, U64_MAX);
	CHECK_EQ(chain_length(&hbk_published_of(pool, handle)->droppable_refs),
		 buf->droppable_refs);
	audit.droppable_refs -= buf->droppable_refs;
	audit.droppable_buffers += hbk_buf_gives_way(buf);
	audit.droppable_bytes += hbk_buf_gives_way(buf) ? hbk_buf_size(buf) : 0;
	audit.published++;
	digest(handle);
	digest(buf->refs);
	digest((uintptr_t)buf->account);
	digest((uintptr_t)hbk_published_of(pool, handle)->attrs.first);
}

static void check_attached(struct hbk_buf *buf)
{
	const struct hbk_attached *attached = buf->attached;
	u64 total = 0, bytes = attached->file_size;
	struct hbk_ref *ref;

	CHECK(buf->state == HBK_BUF_PRIVATE || buf->state == HBK_BUF_PUBLISHED);
	CHECK_EQ(length(&attached->refs), attached->count);
	list_for_each_entry(ref, &attached->refs, link) {
		CHECK(ref->carrier == buf && !ref->client);
		CHECK_EQ(buf->state == HBK_BUF_PUBLISHED && hbk_buf_droppable(buf), ref->droppable);
		count_ref(ref->buf);
		audit.droppable_refs += ref->droppable;
		total += 1 + (ref->buf->attached ? ref->buf->attached->total : 0);
		bytes += hbk_buf_weight(ref->buf);
	}
	CHECK_EQ(total, attached->total);
	CHECK_EQ(bytes, attached->bytes);
	audit.imports += !!attached->file;
	audit.imported += attached->file_size;
	digest(total);
}

static void check_all_attached(const struct hbk_heap *heap)
{
	for (u32 nr = 0; nr < heap->nr_segments; nr++) {
		const struct hbk_segment *segment = &heap->segments[nr];

		for (struct hbk_extent *extent = segment->first; extent; extent = extent->after) {
			struct hbk_block *block =
				segment->blocks[extent->start % heap->segment_units];

			for (u32 i = 0; block && i < block->carved; i++)
				if (block->bufs[i].attached)
					check_attached(&block->bufs[i]);
		}
	}
}

/* One that has been cancelled is found only through its request. */
static void check_request(struct hbk_queue *queue, const struct hbk_ref *ref)
{
	struct hbk_call *call = ref->request ? hbk_call_of(queue, ref) : NULL;

	if (!ref->request)
		return;
	CHECK(call && call->request == ref && call->queue == queue && !call->reply);
	CHECK(queue->kind == HBUF_KIND_SHARED && (call->end || ref->client));
	audit.requests += !!call->end;
}

static void check_calls(struct hbk_end *end)
{
	struct hbk_call *call;

	CHECK_EQ(length(&end->calls.pending) + length(&end->calls.ended), end->calls.count);
	audit.requests -= length(&end->calls.pending);
	list_for_each_entry(call, &end->calls.ended, link) {
		CHECK(call->end == end && !call->request && !call->reply != !call->result);
		CHECK(hbk_call_find(end->channel, call->number) == call);
		if (call->reply) {
			count_ref(call->reply);
			audit.read_only_bytes += hbk_reply_charge(call);
		}
	}
	digest(end->calls.count);
}

static u32 count_lane_pins(const struct hbk_buf *buf)
{
	struct hbk_dispute *dispute;
	struct hbk_client *client;
	struct hbk_lane *lane;
	u32 pins = 0;

	list_for_each_entry(lane, &audit.pool->lanes.running, link)
		for (u32 i = 0; i < lane->nr_bound; i++)
			pins += lane->bindings[i].buf == buf;
	list_for_each_entry(client, &audit.pool->clients.list, link)
		list_for_each_entry(dispute, &client->lanes.disputes, link)
			pins += dispute->buf == buf;
	return pins;
}

static void check_buf(struct hbk_buf *buf)
{
	const struct parties *parties = audit.parties;
	u32 size = hbk_buf_size(buf), pins = count_lane_pins(buf);

	CHECK(hbk_heap_find(&audit.pool->heap, hbk_buf_offset(buf)) == buf);
	for (int i = 0; i < PINS; i++)
		pins += parties->pins[i].buf == buf;
	CHECK_EQ(pins, buf->pins);
	CHECK(pins || buf->state != HBK_BUF_PINNED);
	CHECK(buf->account->used >= size);
	for (int i = 0; i < CLIENTS; i++)
		if (parties->clients[i] && parties->clients[i]->account == buf->account)
			audit.account_used[i] += size;
	if (buf->state == HBK_BUF_PUBLISHED)
		check_published(buf);
	audit.private += buf->state == HBK_BUF_PRIVATE;
	audit.buffers++;
	audit.used += size;
	audit.type_used[buf->type] += size;
}

static void check_block(struct hbk_block *block, const struct hbk_extent *extent)
{
	u32 used = 0;

	CHECK(block && block->extent == extent);
	CHECK((u64)block->count * block->size <= (u64)extent->units * HBK_UNIT);
	CHECK(block->used && block->carved <= block->count);
	CHECK_EQ(block->used == block->count, list_empty(&block->link));
	for (struct hbk_buf *buf = block->bufs; buf < block->bufs + block->carved; buf++) {
		if (buf->state != HBK_BUF_FREE) {
			check_buf(buf);
			used++;
		}
	}
	CHECK_EQ(used, block->used);
	CHECK_EQ(block->carved - used, chain_length(&block->free));
}

/* Extents tile their segment, so no two buffers overlap. */
static void check_segment(struct hbk_heap *heap, u32 nr)
{
	struct hbk_segment *segment = &heap->segments[nr];
	u32 first = nr * heap->segment_units, unit = first, holds = 0;

	for (struct hbk_extent *extent = segment->first; extent; extent = extent->after) {
		CHECK(extent->start == unit && extent->units);
		CHECK(!extent->after || extent->after->before == extent);
		if (hbk_extent_is_free(extent)) {
			CHECK(!hbk_extent_is_free(extent->after) && !segment->blocks[unit - first]);
			audit.free_extents++;
		} else {
			check_block(segment->blocks[unit - first], extent);
		}
		unit += extent->units;
	}
	CHECK_EQ(hbk_segment_size(heap, nr), (u64)(unit - first) * HBK_UNIT);

	for (int i = 0; i < CLIENTS; i++)
		if (audit.parties->holds[i])
			holds += audit.parties->holds[i]->segments[nr / 64] >> nr % 64 & 1;
	CHECK_EQ(holds, segment->holds);
}

/* The subtree's extents lie between @from and @to. Returns its count of black levels. */
static u32 check_free_tree(struct rb_node *node, struct rb_node *parent, u32 from, u32 to)
{
	struct hbk_extent *extent;
	u32 largest, levels;

	if (!node)
		return 0;
	extent = rb_entry(node, struct hbk_extent, node);
	CHECK(rb_parent(node) == parent && (!node->red || (parent && !parent->red)));
	CHECK(extent->start >= from && extent->start + extent->units <= to);
	largest = extent->units;
	for (int side = 0; side < 2; side++)
		if (node->child[side])
			largest =
				max(largest,
				    rb_entry(node->child[side], struct hbk_extent, node)->largest);
	CHECK_EQ(largest, extent->largest);
	audit.free_extents--;

	levels = check_free_tree(node->rb_left, node, from, extent->start);
	CHECK_EQ(levels, check_free_tree(node->rb_right, node, extent->start + extent->units, to));
	return levels + !node->red;
}

static void check_heap(struct hbk_heap *heap)
{
	u64 committed = 0;

	for (u32 nr = 0; nr < heap->nr_segments; nr++) {
		if (heap->segments[nr].first) {
			check_segment(heap, nr);
			committed += hbk_segment_size(heap, nr);
		}
	}
	CHECK_EQ(committed, heap->committed);
	CHECK(committed >= heap->config->size);

	check_free_tree(heap->extents.free.rb_node, NULL, 0, heap->config->max_size / HBK_UNIT);
	CHECK_EQ(0, audit.free_extents);
}

/* Returns how many puts the references in @list take, and adds their sizes to *@held. */
static u64 check_refs(struct hbk_client *client, struct list_head *list, u64 *held)
{
	struct hbk_ref *ref;
	u64 puts = 0;

	list_for_each_entry(ref, list, link) {
		CHECK(ref->client == client && ref->count);
		count_ref(ref->buf);
		audit.holders++;
		if (ref->consumer) {
			CHECK(ref->consumer->client == client && !client->dead);
			check_request(ref->consumer->queue, ref);
			audit.messages_held += !ref->consumer->queue->removed;
		}
		CHECK(ref->consumer || !ref->request);
		*held += hbk_buf_weight(ref->buf);
		puts += ref->count;
	}
	return puts;
}

static void check_client(struct hbk_client *client)
{
	struct hbk_dispute *dispute;
	struct hbk_cache *cache;
	struct hbk_buf *buf;
	struct hbk_end *end;
	u32 ends = 0, caches = 0;
	u64 owned = 0, held = 0, puts;
	unsigned long id;

	CHECK_EQ(chain_length(&client->private.list), client->private.count);
	hlist_for_each_entry(buf, &client->private.list, link) {
		CHECK(buf->state == HBK_BUF_PRIVATE && buf->account == client->account);
		owned += hbk_buf_size(buf);
	}
	CHECK_EQ(owned, client->private.bytes);
	audit.private -= client->private.count;
	audit.private_bytes += owned;

	puts = check_refs(client, &client->refs.list, &held);
	puts += check_refs(client, &client->events.returned, &held);
	CHECK_EQ(puts, client->refs.count);
	CHECK_EQ(held, client->refs.bytes);
	audit.read_only_bytes += client->writable ? 0 : held;
	list_for_each_entry(dispute, &client->lanes.disputes, link) {
		CHECK(dispute->buf->state != HBK_BUF_FREE);
		if (dispute->guard == HBK_GUARD_COUNT)
			count_ref(dispute->buf);
		if (dispute->guard == HBK_GUARD_ASIDE) {
			CHECK(hbk_slots_aside(&audit.pool->published.table, dispute->handle));
			audit.bound += !audit.refs[HBUF_HANDLE_INDEX(dispute->handle)]++;
		}
	}

	hbk_for_each_id(&client->ends, id, end) {
		audit.ends += !hbk_end_removed(end);
		check_calls(end);
		ends++;
	}
	CHECK_EQ(ends, client->ends.count);
	hbk_for_each_id(&client->caches, id, cache) {
		audit.active_caches += !cache->revoked;
		caches++;
	}
	audit.caches += caches;

	if (!client->writable)
		CHECK(!client->private.count && !client->nr_keyvals && !caches);
	if (!client->writable || client->dead)
		CHECK(hlist_empty(&client->entries) && list_empty(&client->events.space_link));
	if (client->dead)
		CHECK(client->nr_holds && !ends && !caches);

	/* An allocation that is refused may have found room for one that was waiting. */
	digest(caches || !list_empty(&client->waits.sleepers) ? 0 : client->private.count);
	digest(client->refs.count);
	digest(client->account->quota);
	digest(length(&client->events.own_deletions) + length(&client->events.other_deletions));
	digest(ends);
	digest(caches);
}

static void check_queue(struct hbk_queue *queue)
{
	u64 requeued = 0, held = 0, ends = 0, seq = 0, bytes = 0;
	struct hbk_consumer *consumer;
	struct hbk_ref *message;

	CHECK_EQ(length(&queue->messages), queue->count);
	list_for_each_entry(message, &queue->messages, link) {
		count_ref(message->buf);
		check_request(queue, message);
		bytes += hbk_buf_weight(message->buf);
		CHECK(!message->client && !message->consumer);
		CHECK_EQ(!queue->blocks && !(queue->receivers &&
					     list_is_last(&message->link, &queue->messages)),
			 message->droppable);
		audit.droppable_refs += message->droppable;
		CHECK(message->start + message->len <= hbk_buf_len(audit.pool, message->buf));
		/* What came back is at the front, and the rest is in order. */
		if (message->redeliveries) {
			CHECK_EQ(0, seq);
			requeued++;
		} else {
			CHECK(message->seq > seq && message->seq <= queue->channel->seq);
			seq = message->seq;
		}
	}
	CHECK_EQ(bytes, queue->bytes);
	CHECK_EQ(requeued, queue->requeued);
	if (queue->map)
		CHECK_EQ(queue->count, queue->map->count);

	list_for_each_entry(consumer, &queue->consumers, link) {
		CHECK(consumer->queue == queue && (consumer->held || consumer->ends));
		held += consumer->held;
		ends += consumer->ends;
	}
	CHECK_EQ(held, queue->held);
	CHECK_EQ(ends, queue->receivers);
	audit.messages_held -= held;
	digest(queue->count);
	digest(queue->depth);
	digest(queue->dropped);
}

static void check_lane(struct hbk_lane *lane, const struct hbk_channel *channel)
{
	struct hbk_party *receiver;

	CHECK(lane->channel == channel && channel->senders == 1);
	CHECK_EQ(1 + channel->receivers, lane->nr_parties);
	hbk_for_each_receiver(lane, receiver) {
		CHECK(receiver->queue->party == receiver && receiver->queue->receivers == 1);
		CHECK(list_is_singular(&receiver->queue->consumers));
		CHECK(receiver->orders->backlog >= receiver->queue->count);
	}
	for (u32 i = 0; i < lane->nr_bound; i++) {
		CHECK(lane->bindings[i].buf->state != HBK_BUF_FREE);
		CHECK(hbk_lane_of_handle(audit.pool, lane->bindings[i].handle + HBK_GENERATION) ==
		      lane);
	}
	audit.bound += lane->nr_bound;
}

static void check_channel(struct hbk_channel *channel)
{
	u32 kinds[ARRAY_SIZE(channel->nr_queues)] = {}, receivers = 0;
	struct hbk_queue *queue;

	list_for_each_entry(queue, &channel->queues, link) {
		check_queue(queue);
		kinds[queue->kind]++;
		receivers += queue->receivers;
	}
	if (channel->lane)
		check_lane(channel->lane, channel);
	CHECK(!memcmp(kinds, channel->nr_queues, sizeof(kinds)));
	CHECK_EQ(receivers, channel->receivers);
	audit.ends -= channel->senders + channel->callers + receivers;
	digest(channel->seq);
	digest(channel->senders_seen);
	digest(channel->configured);
	digest(channel->type[0]);
}

static void check_table(u32 id, const struct hbk_table *table)
{
	struct hbk_slots *slots = hbk_table_slots(audit.pool, id);
	struct hbuf_table_record record = {};
	u32 count = 0, lowest_free = 0;
	u64 bytes = 0;

	hbk_table_describe(table, &record);
	for (u32 i = 0; (i = hbk_slots_next_used(slots, i)) < slots->max; i++, count++) {
		struct hbuf_slot *slot = hbk_slot(slots, i);
		struct hlist_head *attrs;

		CHECK_EQ(i, hbk_slots_find(slots, slot->stamp));
		CHECK(i < slots->map->capacity);
		if (record.flags & HBUF_TABLEF_BUFFERS) {
			struct hbk_buf *buf = hbk_buf_find(audit.pool, slot->value);

			CHECK(!IS_ERR(buf));
			count_ref(buf);
			bytes += hbk_buf_weight(buf);
		}
		lowest_free += lowest_free == i;
		digest(slot->stamp);
		attrs = hbk_attrs_of(audit.pool, id, slot->stamp, false);
		digest(attrs ? (uintptr_t)attrs->first : 0);
	}
	CHECK_EQ(count, record.entries);
	CHECK_EQ(bytes, record.bytes);
	CHECK_EQ(lowest_free, hbk_slots_next_free(slots, slots->low));
}

static void check_parties(const struct parties *parties)
{
	struct hbk_pool *pool = parties->pool;
	u32 live = 0, dead = 0, pins = 0;
	u64 pinned = 0;

	for (int i = 0; i < CLIENTS; i++) {
		if (parties->clients[i]) {
			check_client(parties->clients[i]);
			++*(parties->clients[i]->dead ? &dead : &live);
		}
	}
	for (const struct hbk_pin *pin = parties->pins; pin < parties->pins + PINS; pin++) {
		if (pin->buf) {
			CHECK(pin->buf->state != HBK_BUF_FREE);
			audit.read_only_bytes += pin->read_only ? pin->size : 0;
			pinned += pin->size;
			pins++;
		}
	}
	CHECK_EQ(live, pool->clients.nr_live);
	CHECK_EQ(dead, pool->clients.nr_dead);
	CHECK_EQ(live + dead, length(&pool->clients.list));
	CHECK_EQ(pins, pool->pins.count);
	CHECK_EQ(pinned, pool->pins.bytes);
	CHECK_EQ(pins, length(&pool->pins.origins));
	CHECK_EQ(live + dead, pool->users);
	CHECK_EQ(audit.read_only_bytes, pool->published.read_only_bytes);
	CHECK(!pool->config.reader_quota ||
	      pool->published.read_only_bytes <= pool->config.reader_quota);
	CHECK_EQ(audit.caches, pool->caches.count);
	CHECK_EQ(audit.active_caches, length(&pool->caches.active));
	CHECK_EQ(audit.active_caches, pool->caches.nr_active);
	CHECK_EQ(audit.private_bytes, pool->usage.private_bytes);
}

u64 check_books(const struct parties *parties)
{
	struct hbk_pool *pool = parties->pool;
	struct hbk_channel *channel;
	u32 tables = 0, keyvals = 0;
	unsigned long id;
	void *object;

	audit = (struct audit){ .parties = parties, .pool = pool };
	audit.refs = calloc(pool->published.table.map->capacity + 1, sizeof(*audit.refs));
	CHECK(audit.refs);

	/* The heap comes last, when every reference has been counted. */
	check_parties(parties);
	list_for_each_entry(channel, &pool->channels.list, link)
		check_channel(channel);
	hbk_for_each_id(&pool->tables, id, object) {
		check_table(id, object);
		tables++;
	}
	hbk_for_each_id(&pool->keyvals, id, object)
		keyvals++;
	check_all_attached(&pool->heap);
	check_heap(&pool->heap);
	free(audit.refs);

	CHECK_EQ(length(&pool->channels.list), pool->channels.count);
	CHECK_EQ(tables, pool->tables.count);
	CHECK_EQ(keyvals, pool->keyvals.count);
	/* These were counted up from one side, and down from the other. */
	CHECK_EQ(0, audit.private);
	CHECK_EQ(0, audit.ends);
	CHECK_EQ(0, audit.messages_held);
	CHECK_EQ(0, audit.holders);
	CHECK_EQ(0, audit.requests);
	CHECK_EQ(0, audit.droppable_refs);
	for (int i = 0; i < HBK_DROP_CLASSES; i++)
		audit.droppable_buffers -= length(&pool->published.droppable.by_size[i]);
	CHECK_EQ(0, audit.droppable_buffers);
	CHECK_EQ(audit.droppable_bytes, pool->published.droppable.bytes);

	CHECK_EQ(audit.published + audit.bound, pool->published.table.count);
	CHECK_EQ(audit.imports, pool->imports.count);
	CHECK_EQ(audit.imported, pool->imports.bytes);
	CHECK_EQ(audit.buffers, pool->usage.buffers);
	CHECK_EQ(audit.used, pool->usage.bytes);
	CHECK(!memcmp(audit.type_used, pool->usage.type_bytes, sizeof(audit.type_used)));
	for (int i = 0; i < CLIENTS; i++) {
		if (parties->clients[i])
			CHECK_EQ(audit.account_used[i], parties->clients[i]->account->used);
		CHECK(!pool->config.quota || audit.account_used[i] <= pool->config.quota);
	}
	CHECK_EQ(0, hbs_warnings);
	digest(tables);
	digest(keyvals);
	return audit.digest;
}
