// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "core/channel/end.h"

#define HBK_SENDER_FLAGS	(HBUF_END_SEND | HBUF_END_CONFIG | HBUF_END_STAY)
#define HBK_CALLER_FLAGS	(HBUF_END_CALL | HBUF_END_CONFIG | HBUF_END_STAY)
#define HBK_RECEIVER_FLAGS	(HBUF_END_RECV | HBUF_END_CONFIG | HBUF_END_STAY | HBUF_END_CRASHES)
/* A subscriber gives no config, so that a queue that is refused has changed nothing. */
#define HBK_SUBSCRIBER_FLAGS \
	((HBK_RECEIVER_FLAGS & ~HBUF_END_CONFIG) | HBUF_END_SUBSCRIBE | HBUF_END_QUEUE_CONFIG)

static int hbk_end_check(struct hbk_client *client, struct hbuf_ioc_end_open *args)
{
	u32 flags = args->flags, allowed = HBK_SENDER_FLAGS;

	if (flags & HBUF_END_RECV)
		allowed = flags & HBUF_END_SUBSCRIBE ? HBK_SUBSCRIBER_FLAGS : HBK_RECEIVER_FLAGS;
	else if (flags & HBUF_END_CALL)
		allowed = HBK_CALLER_FLAGS;
	if ((flags & ~allowed) || !(flags & HBK_END_ANY) || !hbk_name_valid(args->name) ||
	    !hbk_name_valid_or_empty(args->queue) || !hbk_name_valid_or_empty(args->type) ||
	    (args->queue[0] && !(flags & HBUF_END_SUBSCRIBE)))
		return -EINVAL;
	if ((!(flags & HBUF_END_CONFIG) && memchr_inv(&args->config, 0, sizeof(args->config))) ||
	    (!(flags & HBUF_END_QUEUE_CONFIG) &&
	     memchr_inv(&args->queue_config, 0, sizeof(args->queue_config))))
		return -EINVAL;
	if (!(flags & HBUF_END_SEND) && (args->config.flags & HBUF_CHANF_BROADCAST))
		return -EINVAL;
	if (client->ends.count == HBUF_MAX_ENDS)
		return -EMLINK;
	return hbk_chan_config_resolve(&args->config) ?:
	       hbk_check_budget(client->pool, client->writable);
}

static void hbk_channel_update_maps(struct hbk_channel *channel)
{
	struct hbk_queue *queue;

	list_for_each_entry(queue, &channel->queues, link)
		hbk_queue_update_map(queue);
}

static void hbk_join_as_sender(struct hbk_channel *channel, struct hbk_end *end)
{
	if (hbk_stream_over(channel))
		channel->stream_crashed = false;
	/* The last stream has been read to its end, and its receivers have left. */
	if (channel->end_seen && !channel->receivers)
		channel->senders_seen = 0;
	channel->end_seen = false;
	channel->refs++;
	channel->senders++;
	channel->senders_seen++;
	end->receivers_before = channel->receivers_seen - channel->receivers;
	hbk_channel_update_maps(channel);
}

/* Callers come and go without ending the stream. */
static void hbk_join_as_caller(struct hbk_channel *channel)
{
	channel->refs++;
	channel->callers++;
	hbk_channel_update_maps(channel);
}

/* A read-only client could shut every writer out, so it only says what it expects. */
static void hbk_end_set_type(struct hbk_client *client, struct hbk_end *end, const char *type)
{
	struct hbk_channel *channel = end->channel;

	memcpy(end->type, type, sizeof(end->type));
	if (!type[0] || channel->type[0])
		return;
	end->unchecked = !client->writable;
	if (client->writable) {
		memcpy(channel->type, type, sizeof(channel->type));
		hbk_channel_wake_all(channel);
	}
}

static void hbk_join_as_receiver(struct hbk_channel *channel, struct hbk_end *end)
{
	end->consumer->queue->receivers++;
	hbk_queue_update_tail(end->consumer->queue);
	channel->receivers++;
	channel->receivers_seen++;
	end->crashes_reported = channel->crashed_senders;
	hbk_wake_upto(&channel->receivers_changed, channel->receivers);
}

static int hbk_end_find_queue(struct hbk_context *ctx, struct hbk_channel *channel,
			      struct hbk_end *end, struct hbuf_ioc_end_open *args)
{
	u32 subscribed = hbk_nr_subscribed(channel);
	struct hbk_queue *queue = hbk_channel_queue(ctx, channel, args);
	struct hbk_consumer *consumer;

	if (IS_ERR(queue))
		return PTR_ERR(queue);
	consumer = hbk_consumer_open(queue, ctx->client);
	if (!IS_ERR(consumer))
		end->consumer = consumer;
	else if (hbk_nr_subscribed(channel) != subscribed)
		hbk_queue_remove(ctx, queue);
	return PTR_ERR_OR_ZERO(consumer);
}

/* The config comes last, as it is the one step that cannot be undone. */
static int hbk_end_join(struct hbk_context *ctx, struct hbk_channel *channel, struct hbk_end *end,
			struct hbuf_ioc_end_open *args)
{
	bool configure = args->flags & HBUF_END_CONFIG;
	int ret;

	if (args->type[0] && channel->type[0] && strcmp(args->type, channel->type)) {
		memcpy(args->type, channel->type, sizeof(args->type));
		return -EPROTOTYPE;
	}
	if ((args->flags & HBUF_END_CALL) && !hbk_shared_queue(channel))
		return -EEXIST;
	ret = configure ? hbk_channel_may_configure(channel, ctx->client, &args->config) : 0;
	if (!ret && (args->flags & HBUF_END_RECV))
		ret = hbk_end_find_queue(ctx, channel, end, args);
	if (!ret && configure)
		ret = hbk_channel_configure(ctx, channel, &args->config);
	if (ret) {
		if (end->consumer)
			hbk_consumer_close(end->consumer);
		return ret;
	}

	end->channel = channel;
	end->flags = args->flags;
	hbk_end_set_type(ctx->client, end, args->type);
	if (end->consumer)
		hbk_join_as_receiver(channel, end);
	else if (end->flags & HBUF_END_CALL)
		hbk_join_as_caller(channel);
	else
		hbk_join_as_sender(channel, end);
	return 0;
}

static struct hbk_channel *hbk_end_channel(struct hbk_client *client,
					   const struct hbuf_ioc_end_open *args)
{
	struct hbk_channel *channel = hbk_channel_find(client->pool, args->name);

	if (!(args->flags & HBUF_END_RECV) && !client->writable &&
	    !(channel && (channel->config.flags & HBUF_CHANF_READERS_SEND)))
		return ERR_PTR(-EROFS);
	return channel ?: hbk_channel_create(client, args->name);
}

/* Returns the new end's id. */
int hbk_end_open(struct hbk_context *ctx, struct hbuf_ioc_end_open *args)
{
	bool fast = args->config.flags & HBUF_CHANF_FAST;
	struct hbk_budget *budget = &ctx->pool->budget;
	struct hbk_client *client = ctx->client;
	struct hbk_channel *channel;
	struct hbk_end *end;
	int ret;

	args->config.flags &= ~HBUF_CHANF_FAST;
	ret = hbk_end_check(client, args);
	if (ret)
		return ret;
	channel = hbk_end_channel(client, args);
	if (IS_ERR(channel))
		return PTR_ERR(channel);

	end = hbk_record_zalloc(budget, sizeof(*end));
	ret = PTR_ERR_OR_ZERO(end) ?: hbk_id_alloc(budget, &client->ends, &client->next_id, end);
	if (ret < 0)
		goto free;
	end->id = ret;
	INIT_LIST_HEAD(&end->waits.sleepers);
	INIT_LIST_HEAD(&end->calls.pending);
	INIT_LIST_HEAD(&end->calls.ended);
	ret = hbk_end_join(ctx, channel, end, args);
	if (!ret && fast)
		hbk_channel_make_fast(channel, client);
	if (!ret)
		return end->id;

	hbk_id_free(budget, &client->ends, end->id);
free:
	hbk_record_free(budget, end, sizeof(*end));
	hbk_channel_remove_if_unused(ctx, channel);
	return ret;
}

static void hbk_receiver_leave(struct hbk_context *ctx, struct hbk_queue *queue)
{
	struct hbk_channel *channel = queue->channel;

	channel->receivers--;
	if (--queue->receivers)
		return;
	if (queue->kind == HBUF_KIND_UNNAMED)
		hbk_queue_remove(ctx, queue);
	else
		hbk_queue_update_tail(queue);
	hbk_wake_senders(channel);
}

static void hbk_source_leave(struct hbk_end *end, bool clean)
{
	struct hbk_channel *channel = end->channel;
	struct hbk_queue *queue;

	if (end->flags & HBUF_END_CALL) {
		channel->callers--;
	} else {
		channel->senders--;
		channel->crashed_senders += !clean;
		channel->stream_crashed |= !clean;
	}
	if (hbk_has_sources(channel))
		return;
	list_for_each_entry(queue, &channel->queues, link)
		hbk_queue_check_end(queue);
}

/* Wakes the end's own threads and pollers, and no more of the others than need be. */
static void hbk_end_wake(struct hbk_end *end)
{
	/* Each of those may have been chosen to act, and now will not. */
	u64 chosen = hbk_wait_group_empty(&end->waits, true) + !!end->desc;

	if (end->desc) {
		end->desc->id = 0;
		list_del_init(&end->desc->watch.link);
		end->desc->watch.wake(&end->desc->watch, false);
	}
	if (end->flags & HBUF_END_CALL)
		return;
	if (end->consumer)
		chosen = min(chosen, end->consumer->queue->count);
	while (chosen--)
		hbk_wake_one(hbk_end_waitq(end));
}

void hbk_end_close(struct hbk_context *ctx, struct hbk_end *end, bool clean)
{
	hbk_id_free(&ctx->pool->budget, &ctx->client->ends, end->id);
	hbk_end_wake(end);
	if (!hbk_end_removed(end)) {
		if (end->consumer)
			hbk_receiver_leave(ctx, end->consumer->queue);
		else
			hbk_source_leave(end, clean);
		hbk_channel_remove_if_unused(ctx, end->channel);
	}

	if (end->consumer)
		hbk_consumer_close(end->consumer);
	else
		hbk_channel_put(end->channel);
	hbk_record_free(&ctx->pool->budget, end, sizeof(*end));
}

/* @stat is zeroed, but for its size and id. */
int hbk_end_stat(struct hbk_client *client, struct hbuf_ioc_end_stat *stat)
{
	struct hbk_end *end = hbk_id_find(&client->ends, stat->id);
	struct hbk_channel *channel;
	struct hbk_queue *queue;

	if (!end || hbk_end_removed(end))
		return end ? -EIDRM : -EBADF;
	channel = end->channel;

	list_for_each_entry(queue, &channel->queues, link) {
		if (end->consumer ? end->consumer->queue != queue :
				    queue->kind == HBUF_KIND_HISTORY)
			continue;
		stat->queued = max(stat->queued, queue->count);
		stat->held += queue->held;
		stat->redelivered += queue->redelivered;
		stat->abandoned += queue->abandoned;
		stat->dropped += queue->dropped;
	}
	stat->sent = channel->seq;
	stat->senders = channel->senders;
	stat->receivers = channel->receivers;
	stat->crashed_senders = channel->crashed_senders;
	stat->config = channel->config;
	memcpy(stat->type, channel->type, sizeof(stat->type));
	memcpy(stat->expected, end->type, sizeof(stat->expected));
	return 0;
}
