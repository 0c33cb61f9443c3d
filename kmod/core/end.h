/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The ends of channels. */
#ifndef HBK_END_H
#define HBK_END_H

#include "channel.h"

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
 * @link: in the channel
 * @channel: NULL once that, or the end's queue, has been removed
 * @reader: for a receiver
 * @desc: its descriptor, if one was asked for
 * @waits: the threads that wait on it
 * @id: its client's name for it
 * @flags: HBUF_END_*
 * @last_seq: for a sender, its last message
 * @receivers_before: for a sender, the receivers that had left before it came
 * @crashes_told: for a receiver that stays, the crashes that it needs no more word of
 */
struct hbk_end {
	struct list_head link;
	struct hbk_channel *channel;
	struct hbk_reader *reader;
	struct hbk_end_desc *desc;
	struct hbk_wait_group waits;
	u32 id;
	u32 flags;
	u64 last_seq;
	u64 receivers_before;
	u64 crashes_told;
};

/* The end that an untrusted @id names, if it goes in a @direction given; or an ERR_PTR(). */
static __always_inline struct hbk_end *hbk_end_find(struct hbk_client *client, u32 id,
						    u32 direction)
{
	struct hbk_end *end = client->recent_ends[id % HBK_RECENT];

	if (unlikely(!end || end->id != id)) {
		end = xa_load(&client->ends, id);
		client->recent_ends[id % HBK_RECENT] = end;
	}
	if (unlikely(!end || !(end->flags & direction)))
		return ERR_PTR(-EBADF);
	return likely(end->channel) ? end : ERR_PTR(-EIDRM);
}

int hbk_end_open(struct hbk_client *client, struct hbuf_ioc_end_open *args);
int hbk_end_close(struct hbk_client *client, u32 id, bool clean);
int hbk_end_stat(struct hbk_client *client, struct hbuf_ioc_end_stat *stat);
void hbk_ends_evict(struct hbk_channel *channel, struct hbk_queue *only);
void hbk_ends_leave(struct hbk_client *client);

#endif
