// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/sched/signal.h>

#include "end.h"

#define HBK_SENDER_FLAGS	(HBUF_END_SEND | HBUF_END_CONFIG | HBUF_END_STAY)
#define HBK_RECEIVER_FLAGS	(HBUF_END_RECV | HBUF_END_CONFIG | HBUF_END_STAY | HBUF_END_CRASHES)
/* A subscriber gives no config, so that a queue that is refused has changed nothing. */
#define HBK_SUBSCRIBER_FLAGS \
	((HBK_RECEIVER_FLAGS & ~HBUF_END_CONFIG) | HBUF_END_SUBSCRIBE | HBUF_END_QUEUE_CONFIG)

static int hbk_end_check(struct hbk_client *client, struct hbuf_ioc_end_open *args)
{
	u32 flags = args->flags, allowed = HBK_SENDER_FLAGS;

	if (flags & HBUF_END_RECV)
		allowed = flags & HBUF_END_SUBSCRIBE ? HBK_SUBSCRIBER_FLAGS : HBK_RECEIVER_FLAGS;
	if ((flags & ~allowed) || !(flags & HBK_END_ANY) || !hbk_name_valid(args->name) ||
	    !hbk_name_valid_or_empty(args->queue) ||
	    (args->queue[0] && !(flags & HBUF_END_SUBSCRIBE)))
		return -EINVAL;
	if ((!(flags & HBUF_END_CONFIG) && memchr_inv(&args->config, 0, sizeof(args->config))) ||
	    (!(flags & HBUF_END_QUEUE_CONFIG) &&
	     memchr_inv(&args->queue_config, 0, sizeof(args->queue_config))))
		return -EINVAL;
	if ((flags & HBUF_END_RECV) && (args->config.flags & HBUF_CHANF_BROADCAST))
		return -EINVAL;
	if (client->nr_ends == HBUF_MAX_ENDS)
		return -EMLINK;
	return hbk_chan_config_resolve(&args->config);
}

static void hbk_join_as_sender(struct hbk_channel *channel, struct hbk_end *end)
{
	struct hbk_queue *queue;

	if (hbk_stream_over(channel))
		channel->stream_crashed = false;
	/* The last stream has been read to its end, and its receivers have left. */
	if (channel->end_seen && !channel->receivers)
		channel->senders_seen = 0;
	channel->end_seen = false;
	channel->senders++;
	channel->senders_seen++;
	end->receivers_before = channel->receivers_seen - channel->receivers;
	list_for_each_entry(queue, &channel->queues, link)
		hbk_queue_show(queue);
}

static void hbk_join_as_receiver(struct hbk_channel *channel, struct hbk_end *end)
{
	end->reader->queue->receivers++;
	channel->receivers++;
	channel->receivers_seen++;
	end->crashes_told = channel->crashed_senders;
	hbk_wake_all(&channel->progress);
}

static int hbk_end_find_queue(struct hbk_client *client, struct hbk_channel *channel,
			      struct hbk_end *end, struct hbuf_ioc_end_open *args)
{
	u32 subscribed = hbk_nr_subscribed(channel);
	struct hbk_queue *queue = hbk_channel_queue(channel, client, args);

	if (IS_ERR(queue))
		return PTR_ERR(queue);
	end->reader = hbk_reader_open(queue, client);
	if (end->reader)
		return 0;
	if (hbk_nr_subscribed(channel) != subscribed)
		hbk_queue_destroy(queue);
	return -ENOMEM;
}

/* The config comes last, as it is the one step that cannot be undone. */
static int hbk_end_join(struct hbk_client *client, struct hbk_channel *channel, struct hbk_end *end,
			struct hbuf_ioc_end_open *args)
{
	bool configure = args->flags & HBUF_END_CONFIG;
	int ret;

	ret = configure ? hbk_channel_may_configure(channel, client, &args->config) : 0;
	if (!ret && (args->flags & HBUF_END_RECV))
		ret = hbk_end_find_queue(client, channel, end, args);
	if (!ret && configure)
		ret = hbk_channel_configure(channel, client, &args->config);
	if (ret) {
		if (end->reader)
			hbk_reader_close(end->reader);
		return ret;
	}

	end->channel = channel;
	end->flags = args->flags;
	list_add_tail(&end->link, &channel->ends);
	if (end->reader)
		hbk_join_as_receiver(channel, end);
	else
		hbk_join_as_sender(channel, end);
	return 0;
}

static struct hbk_channel *hbk_end_channel(struct hbk_client *client,
					   const struct hbuf_ioc_end_open *args)
{
	struct hbk_channel *channel = hbk_channel_find(client->pool, args->name);

	if ((args->flags & HBUF_END_SEND) && !client->writable &&
	    !(channel && (channel->config.flags & HBUF_CHANF_READERS_SEND)))
		return ERR_PTR(-EROFS);
	return channel ?: hbk_channel_create(client, args->name);
}

/* Returns the new end's id. */
int hbk_end_open(struct hbk_client *client, struct hbuf_ioc_end_open *args)
{
	struct hbk_channel *channel;
	struct hbk_end *end;
	int id, ret;

	ret = hbk_end_check(client, args);
	if (ret)
		return ret;
	channel = hbk_end_channel(client, args);
	if (IS_ERR(channel))
		return PTR_ERR(channel);

	end = kzalloc(sizeof(*end), HBK_GFP);
	id = end ? hbk_id_alloc(&client->ends, &client->next_id, end) : -ENOMEM;
	ret = id < 0 ? id : hbk_end_join(client, channel, end, args);
	if (!ret) {
		end->id = id;
		INIT_LIST_HEAD(&end->waits.sleepers);
		client->nr_ends++;
		return id;
	}
	if (id > 0)
		xa_erase(&client->ends, id);
	kfree(end);
	hbk_channel_tidy(channel);
	return ret;
}

static void hbk_end_wake_pollers(struct hbk_end *end)
{
	if (end->desc) {
		list_del_init(&end->desc->watch.link);
		end->desc->watch.wake(&end->desc->watch, false);
	}
}

static void hbk_end_detach(struct hbk_end *end)
{
	struct hbk_channel *channel = end->channel;
	struct hbk_queue *queue;

	end->channel = NULL;
	list_del(&end->link);
	hbk_end_wake_pollers(end);

	/* Threads may sleep on this very end, and one may have been chosen to act. */
	hbk_wake_all(&channel->room);
	hbk_wake_all(&channel->progress);
	if (end->reader) {
		end->reader->queue->receivers--;
		channel->receivers--;
		hbk_wake_all(&end->reader->queue->readable);
		hbk_reader_close(end->reader);
		end->reader = NULL;
	} else {
		channel->senders--;
		list_for_each_entry(queue, &channel->queues, link)
			hbk_queue_check_end(queue);
	}
}

/* Cuts off a channel's ends, or @only those of one queue. They stay open, and fail. */
void hbk_ends_evict(struct hbk_channel *channel, struct hbk_queue *only)
{
	struct hbk_end *end, *next;

	list_for_each_entry_safe(end, next, &channel->ends, link) {
		if (!only || (end->reader && end->reader->queue == only))
			hbk_end_detach(end);
		cond_resched();
	}
}

static void hbk_end_leave(struct hbk_end *end, bool clean)
{
	struct hbk_queue *queue = end->reader ? end->reader->queue : NULL;
	struct hbk_channel *channel = end->channel;

	if (!queue && !clean) {
		channel->crashed_senders++;
		channel->stream_crashed = true;
	}
	hbk_end_detach(end);
	if (queue && queue->kind == HBK_QUEUE_UNNAMED)
		hbk_queue_destroy(queue);
	hbk_channel_tidy(channel);
}

int hbk_end_close(struct hbk_client *client, u32 id, bool clean)
{
	struct hbk_end *end = xa_erase(&client->ends, id);

	if (!end)
		return -EBADF;
	client->recent_ends[id % HBK_RECENT] = NULL;
	client->nr_ends--;
	hbk_pool_disown_losses(client->pool);
	hbk_wake_group(&end->waits);
	if (end->desc)
		end->desc->id = 0;
	if (end->channel)
		hbk_end_leave(end, clean);
	kfree(end);
	return 0;
}

/* For a dead client. Drops the lock now and then. */
void hbk_ends_leave(struct hbk_client *client)
{
	struct hbk_end *end;
	unsigned long id;

	xa_for_each(&client->ends, id, end) {
		hbk_end_close(client, id, false);
		cond_resched();
	}
	hbk_redeliver_all(client);
}

/* @stat is zeroed, but for its size and id. */
int hbk_end_stat(struct hbk_client *client, struct hbuf_ioc_end_stat *stat)
{
	struct hbk_end *end = hbk_end_find(client, stat->id, HBK_END_ANY);
	struct hbk_channel *channel;
	struct hbk_queue *queue;

	if (IS_ERR(end))
		return PTR_ERR(end);
	channel = end->channel;

	list_for_each_entry(queue, &channel->queues, link) {
		if (end->reader ? end->reader->queue != queue : queue->kind == HBK_QUEUE_HISTORY)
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
	return 0;
}
