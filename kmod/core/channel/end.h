/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The ends of channels. */
#ifndef HBK_END_H
#define HBK_END_H

#include "core/channel/consumer.h"

#define HBK_END_ANY	(HBUF_END_SEND | HBUF_END_RECV)

/**
 * struct hbk_end_desc - an end's descriptor, which the host owns
 * @watch: for polling it
 * @id: the end, or 0 once that is closed
 */
struct hbk_end_desc {
	struct hbk_watch watch;
	u32 id;
};

/**
 * struct hbk_end - one end of a channel
 * @channel: a sender has a reference to it, and a receiver's queue has
 * @consumer: for a receiver
 * @desc: its descriptor, if one was asked for
 * @party: its place in the lane that it has joined, which may have ended; or NULL
 * @waits: the threads that wait on it
 * @id: its client's name for it
 * @flags: HBUF_END_*
 * @last_seq: for a sender, its last message
 * @receivers_before: for a sender, the receivers that had left before it came
 * @crashes_reported: for a receiver that stays, the crashes that it needs no more word of
 */
struct hbk_end {
	struct hbk_channel *channel;
	struct hbk_consumer *consumer;
	struct hbk_end_desc *desc;
	struct hbk_party *party;
	struct hbk_wait_group waits;
	u32 id;
	u32 flags;
	u64 last_seq;
	u64 receivers_before;
	u64 crashes_reported;
};

/* Its channel, or its queue, has been unlinked. It stays open, and fails. */
static inline bool hbk_end_removed(const struct hbk_end *end)
{
	return end->consumer ? end->consumer->queue->removed : end->channel->removed;
}

/* The end that an untrusted @id names, if it goes in a @direction given; or an ERR_PTR(). */
static inline struct hbk_end *hbk_end_find(struct hbk_client *client, u32 id, u32 direction)
{
	struct hbk_end *end = hbk_id_find(&client->ends, id);

	if (unlikely(!end || !(end->flags & direction)))
		return ERR_PTR(-EBADF);
	return unlikely(hbk_end_removed(end)) ? ERR_PTR(-EIDRM) : end;
}

static inline struct hbk_waitq *hbk_end_waitq(struct hbk_end *end)
{
	return end->consumer ? &end->consumer->queue->readable : &end->channel->room;
}

/* These three expect the channel to have no lane. */
int hbk_end_open(struct hbk_context *ctx, struct hbuf_ioc_end_open *args);
void hbk_end_close(struct hbk_context *ctx, struct hbk_end *end, bool clean);
int hbk_end_stat(struct hbk_client *client, struct hbuf_ioc_end_stat *stat);

#endif
