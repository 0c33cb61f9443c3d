// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/string_helpers.h>

#include "core/alloc.h"
#include "fdinfo.h"

static void hbuf_show_number(struct seq_file *m, const char *label, u64 number)
{
	seq_printf(m, "hbuf-%s:\t%llu\n", label, number);
}

/* A name can hold any byte, and must neither forge a line nor drive a terminal. */
static void hbuf_show_name(struct seq_file *m, const char *label, const char *name)
{
	seq_printf(m, "hbuf-%s:\t", label);
	seq_escape_str(m, name, ESCAPE_HEX | ESCAPE_NAP | ESCAPE_APPEND, "\\");
	seq_putc(m, '\n');
}

static void hbuf_show_holdings(struct seq_file *m, const struct hbk_client *client)
{
	seq_printf(m, "hbuf-state:\t%s\n", client->dead ? "dead" : "live");
	hbuf_show_number(m, "private-bytes", client->owned);
	hbuf_show_number(m, "private-buffers", client->nr_buffers);
	hbuf_show_number(m, "held-bytes", client->held);
	hbuf_show_number(m, "refs", client->nr_refs);
}

static void hbuf_show_ids(struct seq_file *m, const struct hbk_client *client)
{
	seq_printf(m, "hbuf-pool:\t%016llx\n", client->pool->id);
	hbuf_show_number(m, "client", client->id);
}

void hbuf_show_client(struct seq_file *m, struct hbk_client *client, const struct inode *key)
{
	struct hbk_pool *pool = client->pool;

	hbuf_show_ids(m, client);
	hbuf_show_number(m, "key-ino", key->i_ino);
	seq_printf(m, "hbuf-rights:\t%s\n", client->writable ? "rw" : "ro");

	hbk_lock(pool);
	hbuf_show_holdings(m, client);
	if (client->account) {
		hbuf_show_number(m, "quota", client->account->quota);
		hbuf_show_number(m, "quota-used", client->account->used);
	}
	hbuf_show_number(m, "pool-committed", pool->heap.committed);
	hbuf_show_number(m, "pool-allocated", pool->used);
	hbk_unlock(pool);
}

static void hbuf_show_open_end(struct seq_file *m, const struct hbk_end *end)
{
	const struct hbk_queue *queue = end->reader ? end->reader->queue : NULL;

	seq_printf(m, "hbuf-end:\t%s\n", queue ? "recv" : "send");
	hbuf_show_number(m, "channel", end->channel->id);
	hbuf_show_name(m, "channel-name", end->channel->name);
	hbuf_show_number(m, "sent", end->channel->seq);
	if (!queue)
		return;
	hbuf_show_number(m, "queue", queue->id);
	hbuf_show_name(m, "queue-name", queue->name);
	hbuf_show_number(m, "queued", queue->count);
	hbuf_show_number(m, "depth", queue->depth);
	hbuf_show_number(m, "dropped", queue->dropped);
}

void hbuf_show_end(struct seq_file *m, struct hbk_client *client, const struct hbk_end_desc *desc)
{
	struct hbk_end *end;

	hbuf_show_ids(m, client);
	hbk_lock(client->pool);
	end = hbk_end_find(client, desc->id, HBK_END_ANY);
	if (IS_ERR(end))
		seq_printf(m, "hbuf-end:\t%s\n", PTR_ERR(end) == -EIDRM ? "removed" : "closed");
	else
		hbuf_show_open_end(m, end);
	hbk_unlock(client->pool);
}

void hbuf_show_hold(struct seq_file *m, const struct hbk_hold *hold)
{
	hbuf_show_ids(m, hold->client);
	hbk_lock(hold->client->pool);
	hbuf_show_holdings(m, hold->client);
	hbk_unlock(hold->client->pool);
}
