// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "core/channel/channel.h"

#define HBK_DEFAULT_DEPTH	256
#define HBK_DEFAULT_RETRIES	3
#define HBK_DEFAULT_QUEUES	16

#define HBK_CHAN_FLAGS	(HBUF_CHANF_REDELIVER | HBUF_CHANF_BROADCAST | HBUF_CHANF_DROP | \
			 HBUF_CHANF_READERS_BLOCK | HBUF_CHANF_READERS_SEND)

int hbk_chan_config_resolve(struct hbuf_chan_config *config)
{
	bool redeliver = config->flags & HBUF_CHANF_REDELIVER;

	if ((config->flags & ~HBK_CHAN_FLAGS) || (config->retries && !redeliver) ||
	    memchr_inv(config->reserved, 0, sizeof(config->reserved)))
		return -EINVAL;
	if (config->depth > HBUF_MAX_DEPTH || config->retries > HBUF_MAX_RETRIES ||
	    config->max_queues > HBUF_MAX_QUEUES || config->history > HBUF_MAX_HISTORY)
		return -EMLINK;

	config->depth = config->depth ?: HBK_DEFAULT_DEPTH;
	config->senders = config->senders ?: 1;
	config->max_queues = config->max_queues ?: HBK_DEFAULT_QUEUES;
	if (redeliver && !config->retries)
		config->retries = HBK_DEFAULT_RETRIES;
	return 0;
}

static bool hbk_may_block(const struct hbk_channel *channel, bool writable)
{
	return !(channel->config.flags & HBUF_CHANF_DROP) &&
	       (writable || (channel->config.flags & HBUF_CHANF_READERS_BLOCK));
}

/* A subscriber can come before the channel's creator, whose caps then cut its request down. */
static void hbk_queue_apply_config(struct hbk_queue *queue)
{
	const struct hbuf_chan_config *config = &queue->channel->config;

	switch (queue->kind) {
	case HBUF_KIND_SHARED:
		queue->depth = config->depth;
		queue->retries = config->retries;
		queue->blocks = hbk_may_block(queue->channel, true);
		break;
	case HBUF_KIND_HISTORY:
		queue->depth = config->history;
		break;
	default:
		queue->depth = min(queue->requested.depth ?: config->depth, config->depth);
		queue->retries = queue->requested.retries;
		queue->blocks = (queue->requested.flags & HBUF_QUEUEF_BLOCK) &&
				hbk_may_block(queue->channel, queue->by_writer);
	}
}

/* @name is empty for the kinds that have none. */
static struct hbk_queue *hbk_queue_find(struct hbk_channel *channel, enum hbuf_kind_of_queue kind,
					const char *name)
{
	struct hbk_queue *queue;

	list_for_each_entry(queue, &channel->queues, link)
		if (queue->kind == kind && !strcmp(queue->name, name))
			return queue;
	return NULL;
}

struct hbk_channel *hbk_channel_find(struct hbk_pool *pool, const char *name)
{
	struct hbk_channel *channel;

	list_for_each_entry(channel, &pool->channels.list, link)
		if (!strcmp(channel->name, name))
			return channel;
	return NULL;
}

struct hbk_channel *hbk_channel_create(struct hbk_client *client, const char *name)
{
	struct hbk_pool *pool = client->pool;
	struct hbk_channel *channel;
	struct hbk_queue *shared;

	if (pool->channels.count >= hbk_limit(client->writable, HBUF_MAX_CHANNELS))
		return ERR_PTR(-EMLINK);
	channel = hbk_record_zalloc(&pool->budget, sizeof(*channel));
	if (IS_ERR(channel))
		return channel;

	channel->pool = pool;
	channel->refs = 1;
	channel->progress[0].ms = hbk_clock_ms();
	channel->progress[1].ms = channel->progress[0].ms;
	memcpy(channel->name, name, sizeof(channel->name));
	hbk_chan_config_resolve(&channel->config);
	INIT_LIST_HEAD(&channel->queues);
	hbk_waitq_init(&channel->room);
	hbk_waitq_init(&channel->receivers_changed);
	shared = hbk_queue_create(channel, HBUF_KIND_SHARED);
	if (IS_ERR(shared)) {
		hbk_channel_put(channel);
		return ERR_CAST(shared);
	}
	hbk_queue_apply_config(shared);
	list_add_tail(&channel->link, &pool->channels.list);
	channel->id = ++pool->channels.last_id;
	pool->channels.count++;
	return channel;
}

/* Takes effect at once, and leaves the messages to hbk_finish(). */
void hbk_channel_remove(struct hbk_context *ctx, struct hbk_channel *channel)
{
	while (!list_empty(&channel->queues))
		hbk_queue_remove(ctx, list_first_entry(&channel->queues, struct hbk_queue, link));
	hbk_wake_senders(channel);
	channel->removed = true;
	list_del(&channel->link);
	ctx->pool->channels.count--;
	hbk_channel_put(channel);
}

/* A channel that only receivers and callers ever used has nothing to remember. */
void hbk_channel_remove_if_unused(struct hbk_context *ctx, struct hbk_channel *channel)
{
	if (!channel->receivers && !channel->callers && !channel->senders_seen &&
	    channel->configured != HBK_BY_WRITER && !channel->nr_queues[HBUF_KIND_NAMED])
		hbk_channel_remove(ctx, channel);
}

/* Makes every waiter look again. */
void hbk_channel_wake_all(struct hbk_channel *channel)
{
	struct hbk_queue *queue;

	hbk_wake_senders(channel);
	list_for_each_entry(queue, &channel->queues, link) {
		hbk_queue_update_map(queue);
		hbk_wake_all(&queue->readable);
	}
}

static enum hbk_configured hbk_rank(const struct hbk_client *client)
{
	return client->writable ? HBK_BY_WRITER : HBK_BY_READ_ONLY;
}

int hbk_channel_may_configure(const struct hbk_channel *channel, const struct hbk_client *client,
			      const struct hbuf_chan_config *config)
{
	struct hbuf_chan_config present = channel->config;

	present.flags &= ~HBUF_CHANF_FAST;
	if (!memcmp(&present, config, sizeof(*config)))
		return 0;
	if (channel->configured >= hbk_rank(client))
		return -EEXIST;
	/* That would throw away the shared queue, with its messages and its calls. */
	if ((channel->seq || channel->callers) && client->writable &&
	    (config->flags & HBUF_CHANF_BROADCAST))
		return -EEXIST;
	if (client->writable)
		return 0;

	/* A read-only client may not change a stream that has begun, or widen its rights. */
	if (channel->senders_seen || channel->seq || channel->callers ||
	    (config->flags & ~HBUF_CHANF_REDELIVER) || config->history ||
	    config->max_queues != HBK_DEFAULT_QUEUES || config->depth > HBK_DEFAULT_DEPTH)
		return -EROFS;
	return 0;
}

/* After hbk_channel_may_configure(). Fails only for want of memory, having changed nothing. */
int hbk_channel_configure(struct hbk_context *ctx, struct hbk_channel *channel,
			  const struct hbuf_chan_config *config)
{
	u32 fast = channel->config.flags & HBUF_CHANF_FAST;
	struct hbk_queue *queue;

	if (channel->configured >= hbk_rank(ctx->client))
		return 0;
	queue = config->history ? hbk_queue_create(channel, HBUF_KIND_HISTORY) : NULL;
	if (IS_ERR(queue))
		return PTR_ERR(queue);
	if (config->flags & HBUF_CHANF_BROADCAST)
		hbk_queue_remove(ctx, hbk_shared_queue(channel));

	channel->config = *config;
	channel->config.flags |= fast;
	channel->configured = hbk_rank(ctx->client);
	list_for_each_entry(queue, &channel->queues, link) {
		hbk_queue_apply_config(queue);
		hbk_queue_apply_policy(ctx, queue);
	}
	hbk_channel_wake_all(channel);
	return 0;
}

/* A read-only client has a say only while no writable one has had its own. */
void hbk_channel_make_fast(struct hbk_channel *channel, const struct hbk_client *client)
{
	if (client->writable || channel->configured != HBK_BY_WRITER)
		channel->config.flags |= HBUF_CHANF_FAST;
}

static int hbk_request_resolve(struct hbuf_queue_config *request, bool named)
{
	if ((request->flags & ~HBUF_QUEUEF_BLOCK) || (request->retries && !named))
		return -EINVAL;
	if (request->depth > HBUF_MAX_DEPTH || request->retries > HBUF_MAX_RETRIES ||
	    request->replay > HBUF_MAX_HISTORY)
		return -EMLINK;
	if (named && !request->retries)
		request->retries = HBK_DEFAULT_RETRIES;
	return 0;
}

/* Until the creator has spoken, there is nothing to check a request against. */
static bool hbk_request_allowed(const struct hbk_channel *channel, const struct hbk_client *client,
				const struct hbuf_queue_config *request)
{
	if (channel->configured != HBK_BY_WRITER && !channel->senders_seen)
		return true;
	return request->depth <= channel->config.depth &&
	       (!(request->flags & HBUF_QUEUEF_BLOCK) || hbk_may_block(channel, client->writable));
}

static int hbk_replay(struct hbk_context *ctx, struct hbk_queue *queue)
{
	struct hbk_queue *history = hbk_queue_find(queue->channel, HBUF_KIND_HISTORY, "");
	u32 count = min(queue->requested.replay, queue->depth);
	struct hbk_ref *message;
	u64 left;
	int ret;

	if (!history)
		return 0;
	left = history->count;
	ret = hbk_stock_reserve(&ctx->pool->published.spare_refs, min_t(u64, count, left));
	if (ret)
		return ret;

	/* Without these counts, each push would unlist and list again all that is attached. */
	list_for_each_entry(message, &history->messages, link)
		if (left-- <= count)
			hbk_buf_get(ctx->pool, message->buf);
	left = history->count;
	list_for_each_entry(message, &history->messages, link) {
		if (left-- <= count) {
			hbk_queue_push(ctx, queue, message);
			hbk_buf_put(ctx, message->buf);
		}
	}
	return 0;
}

static struct hbk_queue *hbk_subscribe(struct hbk_context *ctx, struct hbk_channel *channel,
				       const struct hbuf_ioc_end_open *args)
{
	struct hbk_client *client = ctx->client;
	struct hbk_queue *queue;
	int ret;

	if (!hbk_request_allowed(channel, client, &args->queue_config) ||
	    hbk_nr_subscribed(channel) >= hbk_limit(client->writable, channel->config.max_queues))
		return ERR_PTR(-EDQUOT);

	queue = hbk_queue_create(channel, args->queue[0] ? HBUF_KIND_NAMED : HBUF_KIND_UNNAMED);
	if (IS_ERR(queue))
		return queue;
	memcpy(queue->name, args->queue, sizeof(queue->name));
	queue->by_writer = client->writable;
	queue->requested = args->queue_config;
	hbk_queue_apply_config(queue);
	ret = hbk_replay(ctx, queue);
	if (!ret)
		return queue;
	hbk_queue_remove(ctx, queue);
	return ERR_PTR(ret);
}

/* The queue that a new receiving end is for, made if need be; or an ERR_PTR(). */
struct hbk_queue *hbk_channel_queue(struct hbk_context *ctx, struct hbk_channel *channel,
				    struct hbuf_ioc_end_open *args)
{
	struct hbuf_queue_config *request = &args->queue_config;
	struct hbk_client *client = ctx->client;
	struct hbk_queue *queue;
	int ret;

	if (!(args->flags & HBUF_END_SUBSCRIBE))
		return hbk_shared_queue(channel) ?: ERR_PTR(-EEXIST);

	ret = hbk_request_resolve(request, args->queue[0]);
	if (ret)
		return ERR_PTR(ret);
	queue = hbk_queue_find(channel, HBUF_KIND_NAMED, args->queue);
	if (!queue)
		return hbk_subscribe(ctx, channel, args);

	if ((args->flags & HBUF_END_QUEUE_CONFIG) &&
	    memcmp(&queue->requested, request, offsetof(struct hbuf_queue_config, replay)))
		return ERR_PTR(-EEXIST);
	/* A read-only client made it, so it may come to drop what this one means to keep. */
	if (client->writable && !queue->by_writer && (queue->requested.flags & HBUF_QUEUEF_BLOCK) &&
	    !(channel->config.flags & HBUF_CHANF_READERS_BLOCK))
		return ERR_PTR(-EEXIST);
	/* A read-only client could take its messages, and stall whoever else it belongs to. */
	if (queue->by_writer && (queue->requested.flags & HBUF_QUEUEF_BLOCK) && !client->writable &&
	    !(channel->config.flags & HBUF_CHANF_READERS_BLOCK))
		return ERR_PTR(-EDQUOT);
	return queue;
}

int hbk_channel_unlink(struct hbk_context *ctx, const struct hbuf_ioc_chan_unlink *args)
{
	struct hbk_channel *channel;
	struct hbk_queue *queue;

	if (!hbk_name_valid(args->name) || !hbk_name_valid_or_empty(args->queue))
		return -EINVAL;
	channel = hbk_channel_find(ctx->pool, args->name);
	if (!channel)
		return -ENOENT;
	if (!args->queue[0]) {
		hbk_channel_remove(ctx, channel);
		return 0;
	}

	queue = hbk_queue_find(channel, HBUF_KIND_NAMED, args->queue);
	if (!queue)
		return -ENOENT;
	hbk_queue_remove(ctx, queue);
	hbk_wake_senders(channel);
	hbk_channel_remove_if_unused(ctx, channel);
	return 0;
}
