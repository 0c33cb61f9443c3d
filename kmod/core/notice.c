// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "attr.h"
#include "buffer.h"
#include "copyout.h"
#include "notice.h"

static struct hbk_loss *hbk_next_loss(struct hbk_client *client, bool own)
{
	struct list_head *losses = &client->own_losses;

	if (list_empty(losses) && !own)
		losses = &client->other_losses;
	return list_first_entry_or_null(losses, struct hbk_loss, link);
}

/* Notices have no queue that could overflow: each is the state of what it is about. */
static bool hbk_notice_peek(struct hbk_client *client, bool own, struct hbuf_notice *notice)
{
	struct hbk_ref *ref = list_first_entry_or_null(&client->returned, struct hbk_ref, link);
	struct hbk_loss *loss = hbk_next_loss(client, own);

	*notice = (struct hbuf_notice){};
	if (!own && client->space_freed) {
		notice->type = HBUF_NOTICE_SPACE;
	} else if (!own && ref) {
		notice->type = HBUF_NOTICE_RETURNED;
		notice->handle = ref->buf->handle;
	} else if (loss) {
		hbk_loss_describe(loss, notice);
	}
	return notice->type;
}

static void hbk_notice_consume(struct hbk_client *client, bool own, u32 type)
{
	if (type == HBUF_NOTICE_SPACE)
		client->space_freed = false;
	else if (type == HBUF_NOTICE_RETURNED)
		list_move_tail(client->returned.next, &client->refs);
	else
		hbk_loss_told(client->pool, hbk_next_loss(client, own));
}

bool hbk_notice_due(struct hbk_client *client)
{
	struct hbuf_notice notice;

	return hbk_notice_peek(client, false, &notice);
}

/* Returns the number read. @to has room for one at least. @own is HBUF_OPF_OWN. */
int hbk_read_notices(struct hbk_client *client, struct iov_iter *to, bool own, u64 deadline)
{
	struct hbuf_notice notice;
	int done = 0, ret = 0;

	while (!ret && done < HBUF_MAX_BATCH && iov_iter_count(to) >= sizeof(notice)) {
		if (!hbk_notice_peek(client, own, &notice)) {
			ret = hbk_wait(client, &client->waits, &client->notices, done ? 0 : deadline);
		} else if (!hbk_copy_out(to, &notice, sizeof(notice), 1)) {
			ret = hbk_fault_in(client->pool, to, sizeof(notice));
		} else {
			hbk_notice_consume(client, own, notice.type);
			done++;
		}
	}
	return done ?: ret;
}

int hbk_op_notices(struct hbk_client *client, struct hbuf_op *op, u64 deadline)
{
	int ret = hbk_check_array(op, sizeof(struct hbuf_notice));
	struct iov_iter to;

	if (ret)
		return ret;
	iov_iter_ubuf(&to, ITER_DEST, u64_to_user_ptr(op->value),
		      op->len * sizeof(struct hbuf_notice));
	return hbk_read_notices(client, &to, op->flags & HBUF_OPF_OWN, deadline);
}
