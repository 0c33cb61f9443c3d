/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A call ties a message in the shared queue, its request, to the end that awaits the reply.
 * Whatever becomes of the request ends the call, so a caller needs no time-out to learn of a
 * death. A reply waits in the call itself, and so goes with its caller.
 */
#ifndef HBK_CALL_H
#define HBK_CALL_H

#include "core/channel/channel.h"

/**
 * struct hbk_call - one call; it lasts while it has an @end or a @request
 * @node: in @channel
 * @link: in the calls of @end
 * @channel: which either of those keeps
 * @queue: where @request is, or came from
 * @end: or NULL once it has been cancelled
 * @client: that end's
 * @request: queued or received; NULL once the call has ended
 * @reply: has a count in buf->refs, and counts against reader_quota as @client's; or NULL
 * @tag: the reply's
 * @start: where its data starts within @reply
 * @len: the length of that data
 * @number: see HBUF_CALL_NUMBER()
 * @result: once it has ended
 */
struct hbk_call {
	struct rb_node node;
	struct list_head link;
	struct hbk_channel *channel;
	struct hbk_queue *queue;
	struct hbk_end *end;
	struct hbk_client *client;
	struct hbk_ref *request;
	struct hbk_buf *reply;
	u64 tag;
	u32 start;
	u32 len;
	u32 number;
	int result;
};

struct hbk_call *hbk_call_find(const struct hbk_channel *channel, u32 number);
void hbk_call_begin(struct hbk_call *call, struct hbk_end *end, struct hbk_queue *queue,
		    struct hbk_ref *request);
void hbk_call_requeued(struct hbk_call *call, struct hbk_ref *request);
void hbk_call_end(struct hbk_call *call, int result);
void hbk_call_disown(struct hbk_context *ctx, struct hbk_call *call);

/* What the call's reply adds to the bytes of read-only clients. */
static inline u64 hbk_reply_charge(const struct hbk_call *call)
{
	return call->client->writable ? 0 : hbk_buf_weight(call->reply);
}

static inline struct hbk_call *hbk_call_of(const struct hbk_queue *queue,
					   const struct hbk_ref *request)
{
	return hbk_call_find(queue->channel, HBUF_CALL_NUMBER(request->seq));
}

#endif
