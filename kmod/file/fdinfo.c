// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/string_helpers.h>

#include "core/command/inspect.h"
#include "file/fdinfo.h"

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

static void hbuf_show_holdings(struct seq_file *m, const struct hbuf_client_record *record)
{
	seq_printf(m, "hbuf-state:\t%s\n", record->flags & HBUF_CLIENTF_DEAD ? "dead" : "live");
	hbuf_show_number(m, "private-bytes", record->owned);
	hbuf_show_number(m, "private-buffers", record->owned_buffers);
	hbuf_show_number(m, "held-bytes", record->held);
	hbuf_show_number(m, "refs", record->refs);
}

static void hbuf_show_ids(struct seq_file *m, const struct hbk_client *client)
{
	seq_printf(m, "hbuf-pool:\t%016llx\n", client->pool->id);
	hbuf_show_number(m, "client", client->id);
}

void hbuf_show_client(struct seq_file *m, struct hbk_client *client, const struct inode *key)
{
	struct hbuf_client_record record = {};
	struct hbuf_pool_record pool;

	hbk_inspect_client(client, &record, &pool);
	hbuf_show_ids(m, client);
	hbuf_show_number(m, "key-ino", key->i_ino);
	seq_printf(m, "hbuf-rights:\t%s\n", client->writable ? "rw" : "ro");
	hbuf_show_holdings(m, &record);
	hbuf_show_number(m, "quota", record.quota);
	hbuf_show_number(m, "quota-used", record.allocated);
	hbuf_show_number(m, "pool-committed", pool.committed);
	hbuf_show_number(m, "pool-allocated", pool.allocated);
}

void hbuf_show_end(struct seq_file *m, struct hbk_client *client, const struct hbk_end_desc *desc)
{
	struct hbuf_channel_record channel;
	struct hbuf_queue_record queue;
	int ret = hbk_inspect_end(client, desc, &channel, &queue);

	hbuf_show_ids(m, client);
	if (ret < 0) {
		seq_printf(m, "hbuf-end:\t%s\n",
			   ret == -EIDRM ? "removed" : ret == -EBADF ? "closed" : "refused");
		return;
	}
	seq_printf(m, "hbuf-end:\t%s\n",
		   ret == HBUF_END_RECV ? "recv" : ret == HBUF_END_SEND ? "send" : "call");
	hbuf_show_number(m, "channel", channel.id);
	hbuf_show_name(m, "channel-name", channel.name);
	hbuf_show_number(m, "sent", channel.sent);
	if (ret != HBUF_END_RECV)
		return;
	hbuf_show_number(m, "queue", queue.id);
	hbuf_show_name(m, "queue-name", queue.name);
	hbuf_show_number(m, "queued", queue.queued);
	hbuf_show_number(m, "depth", queue.depth);
	hbuf_show_number(m, "dropped", queue.dropped);
}

void hbuf_show_hold(struct seq_file *m, const struct hbk_hold *hold)
{
	struct hbuf_client_record record = {};

	hbk_inspect_client(hold->client, &record, NULL);
	hbuf_show_ids(m, hold->client);
	hbuf_show_holdings(m, &record);
}
