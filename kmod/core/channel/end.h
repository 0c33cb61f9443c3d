/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The ends of channels. */
#ifndef HBK_END_H
#define HBK_END_H

#include "core/channel/consumer.h"

#define HBK_END_ANY	(HBUF_END_SEND | HBUF_END_RECV | HBUF_END_CALL)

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
 * struct hbk_call_set - the calls that an end has made and not collected; see call.h
 * @pending: those that have not ended, oldest first
 * @ended: the others, in the order in which they did
 * @count: of both
 */
struct hbk_call_set {
	struct list_head pending;
	struct list_head ended;
	u32 count;
};

/**
 * struct hbk_end - one end of a channel
 * @channel: a sender or a caller has a reference to it, and a receiver's queue has
 * @consumer: for a receiver
 * @desc: its descriptor, if one was asked for
 * @party: its place in the lane that it has joined, which may have ended; or NULL
 * @waits: the threads that wait on it
 * @id: its client's name for it
 * @flags: HBUF_END_*
 * @unchecked: it expects a @type, and the channel has had none to match it yet
 * @calls: for a caller
 * @last_seq: for a sender, its last message
 * @receivers_before: for a sender, the receivers that had left before it came
 * @crashes_reported: for a receiver that stays, the crashes that it needs no more word of
 * @type: as it was opened
 */
struct hbk_end {
	struct hbk_channel *channel;
	struct hbk_consumer *consumer;
	struct hbk_end_desc *desc;
	struct hbk_party *party;
	struct hbk_wait_group waits;
	u32 id;
	u32 flags;
	bool unchecked;
	struct hbk_call_set calls;
	u64 last_seq;
	u64 receivers_before;
	u64 crashes_reported;
	char type[HBUF_MAX_NAME];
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
	if (unlikely(hbk_end_removed(end)))
		return ERR_PTR(-EIDRM);
	if (unlikely(end->unchecked) && end->channel->type[0]) {
		if (strcmp(end->type, end->channel->type))
			return ERR_PTR(-EPROTOTYPE);
		end->unchecked = false;
	}
	return end;
}

static inline struct hbk_waitq *hbk_end_waitq(struct hbk_end *end)
{
	if (end->consumer)
		return &end->consumer->queue->readable;
	return end->flags & HBUF_END_CALL ? &end->channel->receivers_changed : &end->channel->room;
}

/* These three expect the channel to have no lane. An end must have no calls to be closed. */
int hbk_end_open(struct hbk_context *ctx, struct hbuf_ioc_end_open *args);
void hbk_end_close(struct hbk_context *ctx, struct hbk_end *end, bool clean);
int hbk_end_stat(struct hbk_client *client, struct hbuf_ioc_end_stat *stat);

#endif
