// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * What a client learns by reading its own descriptor. Events have no queue that could
 * overflow: each is the state of what it is about.
 */
#include "core/buffer/attr.h"
#include "core/buffer/copyout.h"
#include "core/command/command.h"
#include "core/command/ops.h"
#include "core/command/release.h"

static struct hbk_deletion *hbk_next_deletion(struct hbk_events *events, bool own)
{
	struct list_head *deletions = &events->own_deletions;

	if (list_empty(deletions) && !own)
		deletions = &events->other_deletions;
	return list_first_entry_or_null(deletions, struct hbk_deletion, link);
}

static bool hbk_event_peek(struct hbk_events *events, bool own, struct hbuf_notice *event)
{
	struct hbk_ref *ref = list_first_entry_or_null(&events->returned, struct hbk_ref, link);
	struct hbk_deletion *deletion = hbk_next_deletion(events, own);

	*event = (struct hbuf_notice){};
	if (!own && events->space) {
		event->type = HBUF_NOTICE_SPACE;
	} else if (!own && ref) {
		event->type = HBUF_NOTICE_RETURNED;
		event->handle = ref->buf->handle;
	} else if (deletion) {
		hbk_deletion_describe(deletion, event);
	}
	return event->type;
}

static void hbk_event_consume(struct hbk_context *ctx, bool own, u32 type)
{
	struct hbk_events *events = &ctx->client->events;

	if (type == HBUF_NOTICE_SPACE) {
		events->space = false;
	} else if (type == HBUF_NOTICE_RETURNED) {
		struct hbk_ref *ref = list_first_entry(&events->returned, struct hbk_ref, link);

		ref->loan = HBK_LOAN_REPORTED;
		list_move_tail(&ref->link, &ctx->client->refs.list);
	} else {
		hbk_deletion_reported(ctx, hbk_next_deletion(events, own));
	}
}

/* Returns the number read. @to has room for one at least. @own is HBUF_OPF_OWN. */
static int hbk_read_events(struct hbk_context *ctx, struct iov_iter *to, bool own)
{
	struct hbk_client *client = ctx->client;
	struct hbuf_notice event;
	int done = 0, ret = 0;

	while (!ret && done < HBUF_MAX_BATCH && iov_iter_count(to) >= sizeof(event)) {
		if (!hbk_event_peek(&client->events, own, &event)) {
			ret = hbk_wait(ctx, &client->waits, &client->events.waitq, 0,
				       done ? 0 : ctx->deadline);
		} else if (!hbk_copy_out(to, &event, sizeof(event), 1)) {
			ret = hbk_fault_in(ctx->pool, to, sizeof(event));
		} else {
			hbk_event_consume(ctx, own, event.type);
			ctx->steps++;
			done++;
		}
	}
	return done ?: ret;
}

int hbk_op_events(struct hbk_context *ctx, struct hbuf_op *op)
{
	int ret = hbk_check_array(op, sizeof(struct hbuf_notice));
	struct iov_iter to;

	if (ret)
		return ret;
	iov_iter_ubuf(&to, ITER_DEST, u64_to_user_ptr(op->value),
		      op->len * sizeof(struct hbuf_notice));
	return hbk_read_events(ctx, &to, op->flags & HBUF_OPF_OWN);
}

/* Returns the number of events. @to has room for one at least. */
int hbk_client_read(struct hbk_client *client, struct iov_iter *to, u64 deadline)
{
	struct hbk_context ctx;
	int ret;

	hbk_context_lock(&ctx, client->pool, client, deadline);
	ret = hbk_read_events(&ctx, to, false);
	/* Or a ring would poll again, and keep the file. */
	if (ret == -EAGAIN && client->shut_down)
		ret = -EBADF;
	hbk_context_unlock(&ctx);
	return ret;
}

/* Returns whether an event is due, and has @watch woken when the next is. */
bool hbk_client_poll(struct hbk_client *client, struct hbk_watch *watch, bool *shut_down)
{
	struct hbuf_notice event;
	bool due;

	hbk_lock(client->pool);
	*shut_down = client->shut_down;
	due = !client->dead && hbk_event_peek(&client->events, false, &event);
	if (!client->dead)
		hbk_watch_add(&client->events.waitq, watch, false);
	hbk_unlock(client->pool);
	return due;
}

/* For a host that frees @watch before the client has died. */
void hbk_client_unwatch(struct hbk_client *client, struct hbk_watch *watch)
{
	hbk_lock(client->pool);
	list_del_init(&watch->link);
	hbk_unlock(client->pool);
}
