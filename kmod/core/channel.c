// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "end.h"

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

/* A subscriber can come before the channel's creator, whose caps then cut its wishes down. */
static void hbk_queue_apply_config(struct hbk_queue *queue)
{
	const struct hbuf_chan_config *config = &queue->channel->config;

	switch (queue->kind) {
	case HBK_QUEUE_SHARED:
		queue->depth = config->depth;
		queue->retries = config->retries;
		queue->blocks = hbk_may_block(queue->channel, true);
		break;
	case HBK_QUEUE_HISTORY:
		queue->depth = config->history;
		break;
	default:
		queue->depth = min(queue->wish.depth ?: config->depth, config->depth);
		queue->retries = queue->wish.retries;
		queue->blocks = (queue->wish.flags & HBUF_QUEUEF_BLOCK) &&
				hbk_may_block(queue->channel, queue->by_writer);
	}
}

/* @name is empty for the kinds that have none. */
static struct hbk_queue *hbk_queue_find(struct hbk_channel *channel, enum hbk_queue_kind kind,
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

	list_for_each_entry(channel, &pool->channels, link)
		if (!strcmp(channel->name, name))
			return channel;
	return NULL;
}

struct hbk_channel *hbk_channel_create(struct hbk_client *client, const char *name)
{
	struct hbk_pool *pool = client->pool;
	struct hbk_channel *channel;
	struct hbk_queue *shared;

	if (pool->nr_channels >= hbk_limit(client->writable, HBUF_MAX_CHANNELS))
		return ERR_PTR(-EMLINK);
	channel = kzalloc(sizeof(*channel), HBK_GFP);
	if (!channel)
		return ERR_PTR(-ENOMEM);

	channel->pool = pool;
	memcpy(channel->name, name, sizeof(channel->name));
	hbk_chan_config_resolve(&channel->config);
	INIT_LIST_HEAD(&channel->queues);
	INIT_LIST_HEAD(&channel->ends);
	hbk_waitq_init(&channel->room);
	hbk_waitq_init(&channel->progress);
	shared = hbk_queue_create(channel, HBK_QUEUE_SHARED);
	if (!shared) {
		kfree(channel);
		return ERR_PTR(-ENOMEM);
	}
	hbk_queue_apply_config(shared);
	list_add_tail(&channel->link, &pool->channels);
	channel->id = ++pool->last_channel;
	pool->nr_channels++;
	return channel;
}

static void hbk_channel_destroy(struct hbk_channel *channel)
{
	hbk_ends_evict(channel, NULL);
	while (!list_empty(&channel->queues))
		hbk_queue_destroy(list_first_entry(&channel->queues, struct hbk_queue, link));
	list_del(&channel->link);
	channel->pool->nr_channels--;
	kfree(channel);
}

/* A channel that only receivers ever looked at has nothing to remember. */
void hbk_channel_tidy(struct hbk_channel *channel)
{
	if (!channel->receivers && !channel->senders_seen && channel->configured != HBK_BY_WRITER &&
	    !channel->nr_queues[HBK_QUEUE_NAMED])
		hbk_channel_destroy(channel);
}

void hbk_channels_destroy(struct hbk_pool *pool)
{
	while (!list_empty(&pool->channels))
		hbk_channel_destroy(list_first_entry(&pool->channels, struct hbk_channel, link));
}

/* Makes every waiter look again. */
static void hbk_channel_stir(struct hbk_channel *channel)
{
	struct hbk_queue *queue;

	hbk_wake_all(&channel->room);
	hbk_wake_all(&channel->progress);
	list_for_each_entry(queue, &channel->queues, link) {
		hbk_queue_show(queue);
		hbk_wake_all(&queue->readable);
	}
}

/* The key file has gone: whoever starts from now on will find another pool. */
void hbk_channels_lose_name(struct hbk_pool *pool)
{
	struct hbk_channel *channel;

	hbk_lock(pool);
	pool->nameless = true;
	list_for_each_entry(channel, &pool->channels, link)
		hbk_channel_stir(channel);
	hbk_unlock(pool);
}

static enum hbk_configured hbk_rank(const struct hbk_client *client)
{
	return client->writable ? HBK_BY_WRITER : HBK_BY_READER;
}

int hbk_channel_may_configure(const struct hbk_channel *channel, const struct hbk_client *client,
			      const struct hbuf_chan_config *config)
{
	if (!memcmp(&channel->config, config, sizeof(*config)))
		return 0;
	if (channel->configured >= hbk_rank(client))
		return -EEXIST;
	/* That would throw away the messages in the shared queue. */
	if (client->writable)
		return channel->seq && (config->flags & HBUF_CHANF_BROADCAST) ? -EEXIST : 0;

	/* A reader may neither change a stream that has begun, nor widen its own rights. */
	if (channel->senders_seen || (config->flags & ~HBUF_CHANF_REDELIVER) || config->history ||
	    config->max_queues != HBK_DEFAULT_QUEUES || config->depth > HBK_DEFAULT_DEPTH)
		return -EROFS;
	return 0;
}

static void hbk_queue_remove(struct hbk_queue *queue)
{
	hbk_ends_evict(queue->channel, queue);
	hbk_queue_destroy(queue);
}

/* After hbk_channel_may_configure(). Fails only with -ENOMEM, having changed nothing. */
int hbk_channel_configure(struct hbk_channel *channel, const struct hbk_client *client,
			  const struct hbuf_chan_config *config)
{
	struct hbk_queue *queue;

	if (channel->configured >= hbk_rank(client))
		return 0;
	if (config->history && !hbk_queue_create(channel, HBK_QUEUE_HISTORY))
		return -ENOMEM;
	if (config->flags & HBUF_CHANF_BROADCAST)
		hbk_queue_remove(hbk_queue_find(channel, HBK_QUEUE_SHARED, ""));

	channel->config = *config;
	channel->configured = hbk_rank(client);
	hbk_pool_disown_losses(channel->pool);
	list_for_each_entry(queue, &channel->queues, link) {
		hbk_queue_apply_config(queue);
		hbk_queue_trim(queue);
	}
	hbk_channel_stir(channel);
	return 0;
}

static int hbk_wish_resolve(struct hbuf_queue_config *wish, bool named)
{
	if ((wish->flags & ~HBUF_QUEUEF_BLOCK) || (wish->retries && !named))
		return -EINVAL;
	if (wish->depth > HBUF_MAX_DEPTH || wish->retries > HBUF_MAX_RETRIES ||
	    wish->replay > HBUF_MAX_HISTORY)
		return -EMLINK;
	if (named && !wish->retries)
		wish->retries = HBK_DEFAULT_RETRIES;
	return 0;
}

/* Until the creator has spoken, there is nothing to hold a wish against. */
static bool hbk_wish_allowed(const struct hbk_channel *channel, const struct hbk_client *client,
			     const struct hbuf_queue_config *wish)
{
	if (channel->configured != HBK_BY_WRITER && !channel->senders_seen)
		return true;
	return wish->depth <= channel->config.depth &&
	       (!(wish->flags & HBUF_QUEUEF_BLOCK) || hbk_may_block(channel, client->writable));
}

static int hbk_replay(struct hbk_queue *queue)
{
	struct hbk_queue *history = hbk_queue_find(queue->channel, HBK_QUEUE_HISTORY, "");
	u32 count = min(queue->wish.replay, queue->depth);
	struct hbk_ref *message;
	u64 left;

	if (!history)
		return 0;
	left = history->count;
	if (hbk_stock_reserve(&queue->channel->pool->refs, min_t(u64, count, left)))
		return -ENOMEM;
	list_for_each_entry(message, &history->messages, link)
		if (left-- <= count)
			hbk_queue_push(queue->channel->pool, queue, message);
	return 0;
}

static struct hbk_queue *hbk_subscribe(struct hbk_channel *channel, struct hbk_client *client,
				       const struct hbuf_ioc_end_open *args)
{
	struct hbk_queue *queue;

	if (!hbk_wish_allowed(channel, client, &args->queue_config) ||
	    hbk_nr_subscribed(channel) >= hbk_limit(client->writable, channel->config.max_queues))
		return ERR_PTR(-EDQUOT);

	queue = hbk_queue_create(channel, args->queue[0] ? HBK_QUEUE_NAMED : HBK_QUEUE_UNNAMED);
	if (!queue)
		return ERR_PTR(-ENOMEM);
	memcpy(queue->name, args->queue, sizeof(queue->name));
	queue->by_writer = client->writable;
	queue->wish = args->queue_config;
	hbk_queue_apply_config(queue);
	if (!hbk_replay(queue))
		return queue;
	hbk_queue_destroy(queue);
	return ERR_PTR(-ENOMEM);
}

/* The queue that a new receiving end is for, made if need be; or an ERR_PTR(). */
struct hbk_queue *hbk_channel_queue(struct hbk_channel *channel, struct hbk_client *client,
				    struct hbuf_ioc_end_open *args)
{
	struct hbuf_queue_config *wish = &args->queue_config;
	struct hbk_queue *queue;
	int ret;

	if (!(args->flags & HBUF_END_SUBSCRIBE))
		return hbk_queue_find(channel, HBK_QUEUE_SHARED, "") ?: ERR_PTR(-EEXIST);

	ret = hbk_wish_resolve(wish, args->queue[0]);
	if (ret)
		return ERR_PTR(ret);
	queue = hbk_queue_find(channel, HBK_QUEUE_NAMED, args->queue);
	if (!queue)
		return hbk_subscribe(channel, client, args);

	if ((args->flags & HBUF_END_QUEUE_CONFIG) &&
	    memcmp(&queue->wish, wish, offsetof(struct hbuf_queue_config, replay)))
		return ERR_PTR(-EEXIST);
	/* A reader made it, so it may come to drop what this writer means to keep. */
	if (client->writable && !queue->by_writer && (queue->wish.flags & HBUF_QUEUEF_BLOCK) &&
	    !(channel->config.flags & HBUF_CHANF_READERS_BLOCK))
		return ERR_PTR(-EEXIST);
	/* A reader could take its messages, and stall whoever else it belongs to. */
	if (queue->by_writer && (queue->wish.flags & HBUF_QUEUEF_BLOCK) && !client->writable &&
	    !(channel->config.flags & HBUF_CHANF_READERS_BLOCK))
		return ERR_PTR(-EDQUOT);
	return queue;
}

int hbk_channel_unlink(struct hbk_pool *pool, const struct hbuf_ioc_chan_unlink *args)
{
	struct hbk_channel *channel;
	struct hbk_queue *queue;

	if (!hbk_name_valid(args->name) || !hbk_name_valid_or_empty(args->queue))
		return -EINVAL;
	channel = hbk_channel_find(pool, args->name);
	if (!channel)
		return -ENOENT;
	if (!args->queue[0]) {
		hbk_channel_destroy(channel);
		return 0;
	}

	queue = hbk_queue_find(channel, HBK_QUEUE_NAMED, args->queue);
	if (!queue)
		return -ENOENT;
	hbk_queue_remove(queue);
	hbk_channel_tidy(channel);
	return 0;
}
