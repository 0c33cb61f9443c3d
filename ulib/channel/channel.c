// SPDX-License-Identifier: MIT
/* Opening and closing a channel's ends. */
#include <stdlib.h>
#include <string.h>

#include "attr/event.h"
#include "base/error.h"
#include "channel/channel.h"

/* The caller holds hbl_lock, under which a pool that has a size has its client. */
static int call_on_end(struct hbuf_chan *chan, uint32_t id, unsigned int cmd, uint32_t flags)
{
	struct hbuf_ioc_object args = { .size = sizeof(args), .flags = flags, .value = id };
	struct hbl_link *link = &chan->child.pool->link;

	return id && chan->child.pool->size ? link->backend->call(link, cmd, &args) : -EBADF;
}

static void chan_disconnect(struct hbl_child *child, bool forked)
{
	struct hbuf_chan *chan = container_of(child, struct hbuf_chan, child);
	/* First, so that a spinner cannot take what follows for the end of the stream. */
	uint32_t id = atomic_exchange(&chan->id, 0);

	if (id)
		hbl_lane_disconnect(chan->lane, forked);
	if (!forked)
		call_on_end(chan, id, HBUF_IOC_END_CLOSE, chan->aborted ? HBUF_CLOSEF_ABORT : 0);
	hbl_fd_close(&chan->fd);
}

static int type_mismatch(const char *type, const char *expected)
{
	return hbl_fail(-EPROTOTYPE, "The channel carries '%.63s', but this end expects '%.63s'.",
			type, expected);
}

/* For an end on which a call has failed with -EPROTOTYPE, which this returns. */
int hbl_explain_type(struct hbuf_pool *pool, uint32_t end)
{
	struct hbuf_ioc_end_stat stat = { .size = sizeof(stat), .id = end };

	return hbl_call(pool, HBUF_IOC_END_STAT, &stat) ?: type_mismatch(stat.type, stat.expected);
}

/* The core gives one error for this limit and for those of channels. */
static int explain_count(struct hbuf_pool *pool)
{
	struct hbl_child *child;
	unsigned int ends = 0;

	pthread_mutex_lock(&hbl_lock);
	LIST_FOREACH(child, &pool->children, link)
		ends += child->disconnect == chan_disconnect;
	pthread_mutex_unlock(&hbl_lock);
	if (ends < HBUF_MAX_ENDS)
		return -EMLINK;
	return hbl_fail(-EMLINK, "A client can have %u ends open: close some.", HBUF_MAX_ENDS);
}

static int open_end(struct hbuf_chan **out, struct hbuf_pool *pool, const char *name,
		    const char *type, unsigned int flags, struct hbuf_ioc_end_open *args)
{
	int ret = hbl_copy_name(args->name, name);
	struct hbuf_chan *chan;

	if (!ret && type)
		ret = hbl_copy_name(args->type, type);
	if (ret)
		return ret;
	args->size = sizeof(*args);
	args->flags |= (flags & HBUF_SEND ? HBUF_END_SEND : 0) |
		       (flags & HBUF_RECV ? HBUF_END_RECV : 0) |
		       (flags & HBUF_CALL ? HBUF_END_CALL : 0) |
		       (flags & HBUF_STAY ? HBUF_END_STAY : 0) |
		       (flags & HBUF_CRASHES ? HBUF_END_CRASHES : 0);
	if (!pool->lanes.op_flag)
		args->config.flags &= ~HBUF_CHANF_FAST;

	chan = malloc(sizeof(*chan));
	if (!chan)
		return -ENOMEM;
	ret = hbl_call(pool, HBUF_IOC_END_OPEN, args);
	if (ret < 0) {
		free(chan);
		if (ret == -EMLINK)
			return explain_count(pool);
		return ret == -EPROTOTYPE ? type_mismatch(args->type, type) : ret;
	}
	*chan = (struct hbuf_chan){
		.child.disconnect = chan_disconnect,
		.id = ret,
		.fd = -1,
		.refs = 1,
		.sends = flags & HBUF_SEND,
		.ignores_end_of_stream = (flags & (HBUF_STAY | HBUF_CRASHES)) == HBUF_STAY,
	};
	pthread_mutex_lock(&hbl_lock);
	chan->lane = hbl_lane_create(pool, ret);
	if (chan->lane)
		hbl_child_add(pool, &chan->child);
	pthread_mutex_unlock(&hbl_lock);
	if (!chan->lane) {
		hbl_call_value(pool, HBUF_IOC_END_CLOSE, ret);
		free(chan);
		return -ENOMEM;
	}
	pool->refs++;
	*out = chan;
	return 0;
}

static int open_shared(struct hbuf_chan **chan, struct hbuf_pool *pool, const char *name,
		       const char *type, unsigned int flags, const struct hbuf_chan_params *params)
{
	static const struct hbuf_chan_config only_fast = { .flags = HBUF_CHANF_FAST };
	struct hbuf_ioc_end_open args = {};

	if ((flags & ~(HBUF_SEND | HBUF_RECV | HBUF_CALL | HBUF_STAY | HBUF_CRASHES)) ||
	    (params && (params->spare || !hbl_reserved_ok(params))))
		return -EINVAL;
	if (params) {
		args.config = (struct hbuf_chan_config){
			.flags = params->flags,
			.depth = params->depth,
			.senders = params->senders,
			.retries = params->retries,
			.max_queues = params->max_queues,
			.max_held = params->max_held,
			.history = params->history,
		};
		if (memcmp(&args.config, &only_fast, sizeof(only_fast)) != 0)
			args.flags = HBUF_END_CONFIG;
	}
	return HBL_ENTERED(pool, open_end(chan, pool, name, type, flags, &args));
}

int hbuf_chan_open(struct hbuf_chan **chan, struct hbuf_pool *pool, const char *name,
		   unsigned int flags, const struct hbuf_chan_params *params)
{
	return open_shared(chan, pool, name, NULL, flags, params);
}

static int subscribe(struct hbuf_chan **chan, struct hbuf_pool *pool, const char *name,
		     const char *type, const char *queue, unsigned int flags,
		     const struct hbuf_queue_params *params)
{
	struct hbuf_ioc_end_open args = { .flags = HBUF_END_SUBSCRIBE };
	int ret = queue ? hbl_copy_name(args.queue, queue) : 0;

	if ((flags & ~(HBUF_RECV | HBUF_STAY | HBUF_CRASHES)) ||
	    (params && !hbl_reserved_ok(params)))
		return -EINVAL;
	if (params) {
		args.flags |= HBUF_END_QUEUE_CONFIG;
		args.queue_config = (struct hbuf_queue_config){
			.flags = params->flags,
			.depth = params->depth,
			.retries = params->retries,
			.replay = params->replay,
		};
	}
	return ret ?: HBL_ENTERED(pool, open_end(chan, pool, name, type, flags | HBUF_RECV, &args));
}

int hbuf_subscribe(struct hbuf_chan **chan, struct hbuf_pool *pool, const char *name,
		   const char *queue, unsigned int flags, const struct hbuf_queue_params *params)
{
	return subscribe(chan, pool, name, NULL, queue, flags, params);
}

static int open_with(struct hbuf_chan **chan, struct hbuf_pool *pool, const char *name,
		     unsigned int flags, const struct hbuf_end_params *params)
{
	static const struct hbuf_end_params defaults;

	params = params ?: &defaults;
	if (params->spare || !hbl_reserved_ok(params))
		return -EINVAL;
	flags |= (params->stay ? HBUF_STAY : 0) | (params->crashes ? HBUF_CRASHES : 0);
	if (!params->subscribe && !params->queue_name && !params->queue)
		return open_shared(chan, pool, name, params->type, flags, params->channel);
	if (params->channel)
		return -EINVAL;
	return subscribe(chan, pool, name, params->type, params->queue_name, flags, params->queue);
}

int hbuf_sender_open(struct hbuf_chan **chan, struct hbuf_pool *pool, const char *name,
		     const struct hbuf_end_params *params)
{
	return open_with(chan, pool, name, HBUF_SEND, params);
}

int hbuf_receiver_open(struct hbuf_chan **chan, struct hbuf_pool *pool, const char *name,
		       const struct hbuf_end_params *params)
{
	return open_with(chan, pool, name, HBUF_RECV, params);
}

int hbuf_caller_open(struct hbuf_chan **chan, struct hbuf_pool *pool, const char *name,
		     const struct hbuf_end_params *params)
{
	return open_with(chan, pool, name, HBUF_CALL, params);
}

int hbuf_chan_unlink(struct hbuf_pool *pool, const char *name, const char *queue)
{
	struct hbuf_ioc_chan_unlink args = { .size = sizeof(args) };
	int ret = hbl_copy_name(args.name, name);

	if (!ret && queue)
		ret = hbl_copy_name(args.queue, queue);
	return ret   ?:
		       HBL_ENTERED(pool, hbl_call(pool, HBUF_IOC_CHAN_UNLINK, &args) ?:
						 hbl_run_callbacks(pool));
}

void hbl_chan_unref(struct hbuf_chan *chan)
{
	struct hbuf_pool *pool = chan->child.pool;

	if (--chan->refs)
		return;
	if (chan->map)
		pool->link.backend->unmap(HBUF_MMAP_QUEUE, (void *)chan->map, sizeof(*chan->map));
	free(chan);
	hbl_pool_unref(pool);
}

void hbuf_chan_close(struct hbuf_chan *chan)
{
	if (!chan)
		return;
	hbl_child_remove(&chan->child);
	hbl_chan_unref(chan);
}

void hbuf_chan_abort(struct hbuf_chan *chan)
{
	if (chan)
		chan->aborted = chan->sends;
	hbuf_chan_close(chan);
}

int hbuf_chan_interrupt(struct hbuf_chan *chan, bool on)
{
	int ret;

	/* A thread that this wakes may close the end at once, and the lock holds it back. */
	pthread_mutex_lock(&hbl_lock);
	ret = call_on_end(chan, chan->id, HBUF_IOC_INTERRUPT, on ? 0 : HBUF_INTERRUPTF_CLEAR);
	if (!ret)
		chan->interrupted = on;
	pthread_mutex_unlock(&hbl_lock);
	return ret;
}

static int keep_end_fd(struct hbuf_chan *chan)
{
	HBL_MAKES_FDS;
	int ret;

	pthread_mutex_lock(&hbl_lock);
	ret = chan->fd < 0 ?
		      hbl_fd_keep(&chan->fd, call_on_end(chan, chan->id, HBUF_IOC_END_FD, 0)) :
		      0;
	ret = ret ?: chan->fd;
	pthread_mutex_unlock(&hbl_lock);
	return ret;
}

int hbuf_chan_fd(struct hbuf_chan *chan)
{
	int fd = __atomic_load_n(&chan->fd, __ATOMIC_ACQUIRE);

	if (fd >= 0)
		return fd;
	return hbl_embedded(chan->child.pool) ? -EOPNOTSUPP : keep_end_fd(chan);
}

int hbuf_chan_stat(struct hbuf_chan *chan, struct hbuf_chan_stats *stats)
{
	struct hbuf_ioc_end_stat stat = { .size = sizeof(stat), .id = chan->id };
	int ret = hbl_call(chan->child.pool, HBUF_IOC_END_STAT, &stat);

	if (ret)
		return ret;
	*stats = (struct hbuf_chan_stats){
		.sent = stat.sent,
		.redelivered = stat.redelivered,
		.abandoned = stat.abandoned,
		.dropped = stat.dropped,
		.queued = stat.queued,
		.held = stat.held,
		.crashed_senders = stat.crashed_senders,
		.senders = stat.senders,
		.receivers = stat.receivers,
	};
	memcpy(stats->type, stat.type, sizeof(stats->type));
	return 0;
}
