/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Channels: their parameters, and which queues they have. */
#ifndef HBK_CHANNEL_H
#define HBK_CHANNEL_H

#include "core/channel/queue.h"

/* Whose parameters a channel has. Each gives way to those after it. */
enum hbk_configured {
	HBK_BY_DEFAULT,
	HBK_BY_READ_ONLY,
	HBK_BY_WRITER,
};

/**
 * struct hbk_progress - how far a channel had come at some time
 * @seq: its last message
 * @ms: by hbk_clock_ms()
 */
struct hbk_progress {
	u64 seq;
	u32 ms;
};

/**
 * struct hbk_channel - where senders and receivers meet, by name
 * @link: in its pool
 * @pool: keeps the channel, so that ends can come and go in any order
 * @queues: each gets every message
 * @room: woken for each place that comes free in a queue that blocks
 * @receivers_changed: senders that wait for a number of receivers, with that as their key;
 *	and callers, which must hear when there are none
 * @calls: by number; see call.h
 * @progress: the last two times that it was noted, the newer one last
 * @seq: the number of the last message sent
 * @senders_seen: sending ends opened for the present stream
 * @receivers_seen: receiving ends ever opened
 * @crashed_senders: sending ends that went without being closed
 * @id: for people to tell it by
 * @last_queue: the last id given to one
 * @refs: keeps this struct: one until it is @removed, and one for each queue, sender and caller
 * @removed: its ends fail
 * @senders: open sending ends
 * @receivers: open receiving ends
 * @callers: open calling ends
 * @nr_queues: how many of @queues there are of each kind
 * @end_seen: a receiver has been told that the present stream is over
 * @stream_crashed: one of that stream's senders crashed
 * @lane: the one that runs, or NULL
 * @next_lane: the jiffy from which another may start
 * @lane_failures: how many in a row have ended before they were of use
 * @configured: where @config came from
 * @config: with the defaults filled in
 * @name: padded with NULs
 * @type: likewise, or empty
 */
struct hbk_channel {
	struct list_head link;
	struct hbk_pool *pool;
	struct list_head queues;
	struct hbk_waitq room;
	struct hbk_waitq receivers_changed;
	struct rb_root calls;
	struct hbk_progress progress[2];
	u64 seq;
	u64 senders_seen;
	u64 receivers_seen;
	u64 crashed_senders;
	u64 id;
	u64 last_queue;
	u64 refs;
	bool removed;
	u32 senders;
	u32 receivers;
	u32 callers;
	u32 nr_queues[HBUF_KIND_HISTORY + 1];
	bool end_seen;
	bool stream_crashed;
	struct hbk_lane *lane;
	u64 next_lane;
	u32 lane_failures;
	enum hbk_configured configured;
	struct hbuf_chan_config config;
	char name[HBUF_MAX_NAME];
	char type[HBUF_MAX_NAME];
};

#define HBK_PROGRESS_MS	1000

/* Call when messages have been sent. */
static inline void hbk_note_progress(struct hbk_channel *channel, u32 now_ms)
{
	if (now_ms - channel->progress[1].ms < HBK_PROGRESS_MS)
		return;
	channel->progress[0] = channel->progress[1];
	channel->progress[1] = (struct hbk_progress){ channel->seq, now_ms };
}

static inline bool hbk_has_sources(const struct hbk_channel *channel)
{
	return channel->senders || channel->callers;
}

/* It is the oldest queue, or NULL for a broadcast. The channel has not been removed. */
static inline struct hbk_queue *hbk_shared_queue(const struct hbk_channel *channel)
{
	if (!channel->nr_queues[HBUF_KIND_SHARED])
		return NULL;
	return list_first_entry(&channel->queues, struct hbk_queue, link);
}

static inline bool hbk_stream_over(const struct hbk_channel *channel)
{
	return !hbk_has_sources(channel) && channel->senders_seen >= channel->config.senders;
}

/* The stream is over, or the senders that it still expects cannot find it. */
static inline bool hbk_no_more_messages(const struct hbk_channel *channel)
{
	return hbk_stream_over(channel) ||
	       (!hbk_has_sources(channel) && channel->pool->channels.key_removed);
}

static inline u32 hbk_nr_subscribed(const struct hbk_channel *channel)
{
	return channel->nr_queues[HBUF_KIND_UNNAMED] + channel->nr_queues[HBUF_KIND_NAMED];
}

static inline void hbk_channel_put(struct hbk_channel *channel)
{
	if (!--channel->refs)
		hbk_record_free(&channel->pool->budget, channel, sizeof(*channel));
}

int hbk_chan_config_resolve(struct hbuf_chan_config *config);
struct hbk_channel *hbk_channel_find(struct hbk_pool *pool, const char *name);
struct hbk_channel *hbk_channel_create(struct hbk_client *client, const char *name);
int hbk_channel_may_configure(const struct hbk_channel *channel, const struct hbk_client *client,
			      const struct hbuf_chan_config *config);
int hbk_channel_configure(struct hbk_context *ctx, struct hbk_channel *channel,
			  const struct hbuf_chan_config *config);
void hbk_channel_make_fast(struct hbk_channel *channel, const struct hbk_client *client);
struct hbk_queue *hbk_channel_queue(struct hbk_context *ctx, struct hbk_channel *channel,
				    struct hbuf_ioc_end_open *args);
void hbk_channel_remove(struct hbk_context *ctx, struct hbk_channel *channel);
void hbk_channel_remove_if_unused(struct hbk_context *ctx, struct hbk_channel *channel);
int hbk_channel_unlink(struct hbk_context *ctx, const struct hbuf_ioc_chan_unlink *args);
void hbk_channel_wake_all(struct hbk_channel *channel);

#endif
