/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Tracepoints. Callers pass what they have at hand, so that one that is off costs
 * no load. Events carry ids rather than names, which could hold any byte.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM hbuf

#if !defined(HBK_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define HBK_TRACE_H

#include <linux/tracepoint.h>

/* Only the file that defines the tracepoints looks inside these. */
struct hbk_buf;
struct hbk_channel;
struct hbk_client;
struct hbk_consumer;
struct hbk_pool;
struct hbk_queue;
struct hbk_ref;

DECLARE_EVENT_CLASS(hbuf_pool_life,
		    TP_PROTO(const struct hbk_pool *pool),
		    TP_ARGS(pool),
		    TP_STRUCT__entry(__field(u64, pool)
				     __field(u64, size)
				     __field(u64, max_size)
				     __field(u64, high_water)),
		    TP_fast_assign(__entry->pool = pool->id;
				   __entry->size = pool->config.size;
				   __entry->max_size = pool->config.max_size;
				   __entry->high_water = pool->usage.high_water;),
		    TP_printk("pool=%016llx size=%llu max_size=%llu high_water=%llu",
			      __entry->pool, __entry->size, __entry->max_size,
			      __entry->high_water));

DEFINE_EVENT(hbuf_pool_life, hbuf_pool_create,
	     TP_PROTO(const struct hbk_pool *pool), TP_ARGS(pool));
DEFINE_EVENT(hbuf_pool_life, hbuf_pool_destroy,
	     TP_PROTO(const struct hbk_pool *pool), TP_ARGS(pool));

DECLARE_EVENT_CLASS(hbuf_client_life,
		    TP_PROTO(const struct hbk_client *client),
		    TP_ARGS(client),
		    TP_STRUCT__entry(__field(u64, pool)
				     __field(u64, client)
				     __field(u64, owned)
				     __field(u64, held)
				     __field(u32, holds)
				     __field(bool, writable)),
		    TP_fast_assign(__entry->pool = client->pool->id;
				   __entry->client = client->id;
				   __entry->owned = client->private.bytes;
				   __entry->held = client->refs.bytes;
				   __entry->holds = client->nr_holds;
				   __entry->writable = client->writable;),
		    TP_printk("pool=%016llx client=%llu writable=%d private=%llu held=%llu holds=%u",
			      __entry->pool, __entry->client, __entry->writable, __entry->owned,
			      __entry->held, __entry->holds));

DEFINE_EVENT(hbuf_client_life, hbuf_client_open,
	     TP_PROTO(const struct hbk_client *client), TP_ARGS(client));
DEFINE_EVENT(hbuf_client_life, hbuf_client_close,
	     TP_PROTO(const struct hbk_client *client), TP_ARGS(client));
DEFINE_EVENT(hbuf_client_life, hbuf_client_release,
	     TP_PROTO(const struct hbk_client *client), TP_ARGS(client));

TRACE_EVENT(hbuf_alloc,
	    TP_PROTO(const struct hbk_client *client, const struct hbk_buf *buf),
	    TP_ARGS(client, buf),
	    TP_STRUCT__entry(__field(u64, pool)
			     __field(u64, client)
			     __field(u64, offset)
			     __field(u32, size)
			     __field(u32, buf_type)),
	    TP_fast_assign(__entry->pool = client->pool->id;
			   __entry->client = client->id;
			   __entry->offset = hbk_buf_offset(buf);
			   __entry->size = hbk_buf_size(buf);
			   __entry->buf_type = buf->type;),
	    TP_printk("pool=%016llx client=%llu offset=%llu size=%u type=%u",
		      __entry->pool, __entry->client, __entry->offset, __entry->size,
		      __entry->buf_type));

TRACE_EVENT(hbuf_free,
	    TP_PROTO(const struct hbk_pool *pool, const struct hbk_buf *buf),
	    TP_ARGS(pool, buf),
	    TP_STRUCT__entry(__field(u64, pool)
			     __field(u64, offset)
			     __field(u32, size)),
	    TP_fast_assign(__entry->pool = pool->id;
			   __entry->offset = hbk_buf_offset(buf);
			   __entry->size = hbk_buf_size(buf);),
	    TP_printk("pool=%016llx offset=%llu size=%u",
		      __entry->pool, __entry->offset, __entry->size));

TRACE_EVENT(hbuf_reclaim,
	    TP_PROTO(const struct hbk_pool *pool, const struct hbk_client *only, u64 freed,
		     bool ipi),
	    TP_ARGS(pool, only, freed, ipi),
	    TP_STRUCT__entry(__field(u64, pool)
			     __field(u64, client)
			     __field(u64, freed)
			     __field(bool, ipi)),
	    TP_fast_assign(__entry->pool = pool->id;
			   __entry->client = only ? only->id : 0;
			   __entry->freed = freed;
			   __entry->ipi = ipi;),
	    TP_printk("pool=%016llx client=%llu freed=%llu ipi=%d",
		      __entry->pool, __entry->client, __entry->freed, __entry->ipi));

TRACE_EVENT(hbuf_send,
	    TP_PROTO(const struct hbk_client *client, const struct hbk_channel *channel,
		     u64 offset, u32 len, u64 tag),
	    TP_ARGS(client, channel, offset, len, tag),
	    TP_STRUCT__entry(__field(u64, pool)
			     __field(u64, client)
			     __field(u64, channel)
			     __field(u64, seq)
			     __field(u64, offset)
			     __field(u64, tag)
			     __field(u32, len)),
	    TP_fast_assign(__entry->pool = client->pool->id;
			   __entry->client = client->id;
			   __entry->channel = channel->id;
			   __entry->seq = channel->seq;
			   __entry->offset = offset;
			   __entry->tag = tag;
			   __entry->len = len;),
	    TP_printk("pool=%016llx client=%llu channel=%llu seq=%llu offset=%llu len=%u tag=%llu",
		      __entry->pool, __entry->client, __entry->channel, __entry->seq,
		      __entry->offset, __entry->len, __entry->tag));

TRACE_EVENT(hbuf_receive,
	    TP_PROTO(const struct hbk_consumer *consumer, const struct hbk_ref *message),
	    TP_ARGS(consumer, message),
	    TP_STRUCT__entry(__field(u64, pool)
			     __field(u64, client)
			     __field(u64, channel)
			     __field(u64, queue)
			     __field(u64, seq)
			     __field(u64, queued)),
	    TP_fast_assign(__entry->pool = consumer->client->pool->id;
			   __entry->client = consumer->client->id;
			   __entry->channel = consumer->queue->channel->id;
			   __entry->queue = consumer->queue->id;
			   __entry->seq = message->seq;
			   __entry->queued = consumer->queue->count;),
	    TP_printk("pool=%016llx client=%llu channel=%llu queue=%llu seq=%llu queued=%llu",
		      __entry->pool, __entry->client, __entry->channel, __entry->queue,
		      __entry->seq, __entry->queued));

DECLARE_EVENT_CLASS(hbuf_message_fate,
		    TP_PROTO(const struct hbk_queue *queue, const struct hbk_ref *message),
		    TP_ARGS(queue, message),
		    TP_STRUCT__entry(__field(u64, pool)
				     __field(u64, channel)
				     __field(u64, queue)
				     __field(u64, seq)
				     __field(u32, redeliveries)),
		    TP_fast_assign(__entry->pool = queue->channel->pool->id;
				   __entry->channel = queue->channel->id;
				   __entry->queue = queue->id;
				   __entry->seq = message->seq;
				   __entry->redeliveries = message->redeliveries;),
		    TP_printk("pool=%016llx channel=%llu queue=%llu seq=%llu redeliveries=%u",
			      __entry->pool, __entry->channel, __entry->queue, __entry->seq,
			      __entry->redeliveries));

DEFINE_EVENT(hbuf_message_fate, hbuf_drop,
	     TP_PROTO(const struct hbk_queue *queue, const struct hbk_ref *message),
	     TP_ARGS(queue, message));
DEFINE_EVENT(hbuf_message_fate, hbuf_redeliver,
	     TP_PROTO(const struct hbk_queue *queue, const struct hbk_ref *message),
	     TP_ARGS(queue, message));
DEFINE_EVENT(hbuf_message_fate, hbuf_abandon,
	     TP_PROTO(const struct hbk_queue *queue, const struct hbk_ref *message),
	     TP_ARGS(queue, message));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH core/base
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
