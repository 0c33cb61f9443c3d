// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The life of a call's record. The operations on calls are in caller.c. */
#include "core/channel/end.h"

#define hbk_call_entry(link)	rb_entry(link, struct hbk_call, node)

/* @number is untrusted. Returns the call, or NULL. */
struct hbk_call *hbk_call_find(const struct hbk_channel *channel, u32 number)
{
	struct rb_node *node = channel->calls.rb_node;

	while (node && hbk_call_entry(node)->number != number)
		node = number < hbk_call_entry(node)->number ? node->rb_left : node->rb_right;
	return node ? hbk_call_entry(node) : NULL;
}

/* @call is zeroed, and no other has the number of @request. */
void hbk_call_begin(struct hbk_call *call, struct hbk_end *end, struct hbk_queue *queue,
		    struct hbk_ref *request)
{
	struct rb_node **link = &end->channel->calls.rb_node, *parent = NULL;

	call->channel = end->channel;
	call->queue = queue;
	call->end = end;
	call->request = request;
	call->number = HBUF_CALL_NUMBER(request->seq);
	request->request = true;
	list_add_tail(&call->link, &end->calls.pending);
	end->calls.count++;

	while (*link) {
		parent = *link;
		link = call->number < hbk_call_entry(parent)->number ? &parent->rb_left :
								       &parent->rb_right;
	}
	rb_link_node(&call->node, parent, link);
	rb_insert_color(&call->node, &call->channel->calls);
}

/* All callers sleep on one waitq, so this goes by the end's own group and descriptor. */
static void hbk_caller_wake(struct hbk_end *end)
{
	hbk_wait_group_empty(&end->waits, true);
	if (end->desc)
		end->desc->watch.wake(&end->desc->watch, false);
}

/* For a call that still has its end. It may have no receiver left, so the caller must look. */
void hbk_call_requeued(struct hbk_call *call, struct hbk_ref *request)
{
	call->request->request = false;
	call->request = request;
	request->request = true;
	hbk_caller_wake(call->end);
}

static void hbk_call_free(struct hbk_call *call)
{
	rb_erase(&call->node, &call->channel->calls);
	hbk_record_free(&call->channel->pool->budget, call, sizeof(*call));
}

/* Leaves the request an ordinary message. Frees a call that has been cancelled. */
void hbk_call_end(struct hbk_call *call, int result)
{
	call->request->request = false;
	call->request = NULL;
	call->result = result;
	if (!call->end) {
		hbk_call_free(call);
		return;
	}
	list_move_tail(&call->link, &call->end->calls.ended);
	hbk_caller_wake(call->end);
}

/* Parts a call from its end. Frees it if it has ended. */
void hbk_call_disown(struct hbk_context *ctx, struct hbk_call *call)
{
	list_del(&call->link);
	call->end->calls.count--;
	call->end = NULL;
	if (call->reply) {
		ctx->pool->published.read_only_bytes -= hbk_reply_charge(call);
		hbk_buf_put(ctx, call->reply);
	}
	if (!call->request)
		hbk_call_free(call);
}
