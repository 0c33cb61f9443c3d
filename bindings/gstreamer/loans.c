// SPDX-License-Identifier: MIT
/* Returns need a thread of their own, since upstream may be waiting for one to send again. */
#include "plugin.h"

/**
 * struct loans - buffers whose dma-bufs are lent
 * @pool: the client
 * @poll: its events; flushing once @thread is to end
 * @thread: reads them
 * @lock: guards @buffers
 * @buffers: by the handle of an import, to which we have a reference
 */
struct loans {
	struct hbuf_pool *pool;
	GstPoll *poll;
	GThread *thread;
	GMutex lock;
	GHashTable *buffers;
};

static void end_loan(struct loans *loans, hbuf_handle import)
{
	void *key = NULL, *buffer;

	g_mutex_lock(&loans->lock);
	g_hash_table_steal_extended(loans->buffers, &import, &key, &buffer);
	g_mutex_unlock(&loans->lock);
	if (!key)
		return;
	hbuf_put(loans->pool, import);
	gst_buffer_unref(buffer);
	g_free(key);
}

static void *await_returns(void *data)
{
	struct loans *loans = data;

	while (gst_poll_wait(loans->poll, GST_CLOCK_TIME_NONE) >= 0 || errno != EBUSY) {
		struct hbuf_event events[16];
		int count = hbuf_events(loans->pool, events, G_N_ELEMENTS(events), HBUF_NOWAIT);

		for (int i = 0; i < count; i++)
			if (events[i].type == HBUF_EVENT_RETURNED)
				end_loan(loans, events[i].handle);
	}
	return NULL;
}

/* NULL if there is no descriptor to spare. */
struct loans *loans_new(struct hbuf_pool *pool)
{
	GstPollFD events = { hbuf_pool_fd(pool), -1 };
	GstPoll *poll = events.fd < 0 ? NULL : gst_poll_new(TRUE);
	struct loans *loans;

	if (!poll)
		return NULL;
	gst_poll_add_fd(poll, &events);
	gst_poll_fd_ctl_read(poll, &events, TRUE);
	loans = g_new(struct loans, 1);
	*loans = (struct loans){ .pool = pool, .poll = poll };
	g_mutex_init(&loans->lock);
	loans->buffers = g_hash_table_new(g_int64_hash, g_int64_equal);
	loans->thread = g_thread_new("hbuf-returns", await_returns, loans);
	return loans;
}

/* Takes over the reference to @import. A frame that lends it must still be ours. */
void loans_add(struct loans *loans, hbuf_handle import, GstBuffer *buffer)
{
	g_mutex_lock(&loans->lock);
	g_hash_table_insert(loans->buffers, g_memdup2(&import, sizeof(import)),
			    gst_buffer_ref(buffer));
	g_mutex_unlock(&loans->lock);
}

/* Upstream is stopping, so it gets back even what is still out. */
void loans_free(struct loans *loans)
{
	GList *imports;

	gst_poll_set_flushing(loans->poll, TRUE);
	g_thread_join(loans->thread);
	imports = g_hash_table_get_keys(loans->buffers);
	for (GList *import = imports; import; import = import->next)
		end_loan(loans, *(hbuf_handle *)import->data);
	g_list_free(imports);
	g_hash_table_unref(loans->buffers);
	g_mutex_clear(&loans->lock);
	gst_poll_free(loans->poll);
	g_free(loans);
}
