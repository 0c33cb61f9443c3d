// SPDX-License-Identifier: MIT
/* hbufsink. */
#include <gst/base/gstbasesink.h>

#include "plugin.h"

#define WAIT_UNLESS_LIVE (-1)

/* A receiver has a full queue and a frame or two in hand, while upstream fills the next. */
#define UPSTREAM_BUFFERS (DEFAULT_DEPTH + 3)

enum {
	PROP_WAIT = PROP_OWN
};

/**
 * struct GstHbufSink - the element. Its object lock guards the properties, @tx and @unlocked.
 * @parent: for GStreamer
 * @address: properties
 * @wait_for: likewise
 * @copies: likewise
 * @packer: has the client, while the element is started
 * @tx: NULL after the end of a stream
 * @unlocked: no wait may go on
 * @begun: the stream has had the receivers that it waits for
 * @info: for the next frame
 */
typedef struct {
	GstBaseSink parent;
	struct address address;
	int wait_for;
	guint64 copies;
	struct packer packer;
	struct hbuf_chan *tx;
	bool unlocked;
	bool begun;
	struct stream_info info;
} GstHbufSink;

typedef GstBaseSinkClass GstHbufSinkClass;

G_DEFINE_TYPE(GstHbufSink, gst_hbuf_sink, GST_TYPE_BASE_SINK)

static struct hbuf_chan *swap_end(GstHbufSink *self, struct hbuf_chan *tx)
{
	struct hbuf_chan *old;

	GST_OBJECT_LOCK(self);
	old = self->tx;
	self->tx = tx;
	if (tx && self->unlocked)
		hbuf_chan_interrupt(tx, true);
	GST_OBJECT_UNLOCK(self);
	return old;
}

static int open_stream(GstHbufSink *self)
{
	const struct hbuf_chan_params broadcast = { .flags = HBUF_CHAN_BROADCAST };
	struct hbuf_end_params params = { .channel = &broadcast,
					  .type = HBUF_FRAME_TYPE,
					  .stay = true };
	struct hbuf_pool *pool = allocator_pool(self->packer.allocator);
	struct hbuf_chan *tx;
	int ret = hbuf_sender_open(&tx, pool, self->address.channel, &params);

	/* Another program has chosen the channel's parameters. */
	params.channel = NULL;
	if (ret == -EEXIST)
		ret = hbuf_sender_open(&tx, pool, self->address.channel, &params);
	if (ret)
		return ret;
	swap_end(self, tx);
	self->begun = false;
	self->info = (struct stream_info){ .size = sizeof(self->info),
					   .stream = (uint64_t)g_random_int() << 32 |
						     g_random_int() };
	return 0;
}

/* A stream that has not reached its end is aborted, so that its receivers wait for the next. */
static gboolean sink_stop(GstBaseSink *base)
{
	GstHbufSink *self = (GstHbufSink *)base;
	struct packer packer;

	hbuf_chan_abort(swap_end(self, NULL));
	GST_OBJECT_LOCK(self);
	packer = self->packer;
	self->packer = (struct packer){};
	GST_OBJECT_UNLOCK(self);
	packer_clear(&packer);
	return TRUE;
}

static gboolean sink_start(GstBaseSink *base)
{
	GstHbufSink *self = (GstHbufSink *)base;
	int ret;

	self->packer.allocator = address_connect(&self->address, GST_ELEMENT(self), false);
	if (!self->packer.allocator)
		return FALSE;
	ret = open_stream(self);
	if (ret) {
		address_report(&self->address, GST_ELEMENT(self), ret);
		sink_stop(base);
	}
	return !ret;
}

static gboolean interrupt(GstHbufSink *self, bool on)
{
	GST_OBJECT_LOCK(self);
	self->unlocked = on;
	if (self->packer.allocator)
		hbuf_pool_interrupt(allocator_pool(self->packer.allocator), on);
	if (self->tx)
		hbuf_chan_interrupt(self->tx, on);
	GST_OBJECT_UNLOCK(self);
	return TRUE;
}

static gboolean sink_unlock(GstBaseSink *base)
{
	return interrupt((GstHbufSink *)base, true);
}

static gboolean sink_unlock_stop(GstBaseSink *base)
{
	return interrupt((GstHbufSink *)base, false);
}

static gboolean sink_set_caps(GstBaseSink *base, GstCaps *caps)
{
	packer_set_caps(&((GstHbufSink *)base)->packer, caps);
	return TRUE;
}

static gboolean sink_propose_allocation(GstBaseSink *base, GstQuery *query)
{
	GstAllocator *allocator = ((GstHbufSink *)base)->packer.allocator;
	gboolean needs_pool;
	GstVideoInfo video;
	GstCaps *caps;

	gst_query_parse_allocation(query, &caps, &needs_pool);
	gst_query_add_allocation_param(query, allocator, NULL);
	if (caps && gst_caps_is_fixed(caps) &&
	    gst_structure_has_name(gst_caps_get_structure(caps, 0), "video/x-raw") &&
	    gst_video_info_from_caps(&video, caps)) {
		g_autoptr(GstBufferPool) pool = NULL;

		if (needs_pool && video.size)
			pool = buffer_pool_new(allocator, caps, video.size);
		gst_query_add_allocation_pool(query, pool, video.size, UPSTREAM_BUFFERS, 0);
		gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
	}
	return TRUE;
}

/* What a live source makes meanwhile would be stale, but a file would be lost. */
static int begin(GstHbufSink *self)
{
	int ret = self->tx ? 0 : open_stream(self), count = g_atomic_int_get(&self->wait_for);
	gboolean live = FALSE;
	g_autoptr(GstQuery) query = NULL;

	if (ret || self->begun)
		return ret;
	query = gst_query_new_latency();
	if (gst_pad_peer_query(self->parent.sinkpad, query))
		gst_query_parse_latency(query, &live, NULL, NULL);
	self->info.live = live;
	count = count == WAIT_UNLESS_LIVE ? !live : count;
	ret = count ? hbuf_wait_receivers(self->tx, count, HBUF_FOREVER) : 0;
	self->begun = !ret;
	return ret;
}

/* On CLOCK_MONOTONIC, whichever clock the pipeline has. */
static uint64_t capture_time(GstHbufSink *self, GstBuffer *buffer)
{
	const GstSegment *segment = &self->parent.segment;
	GstClockTime now, taken;

	if (!self->info.live || segment->format != GST_FORMAT_TIME)
		return HBUF_NO_TIME;
	taken = gst_segment_to_running_time(segment, GST_FORMAT_TIME, buffer->pts);
	if (!GST_CLOCK_TIME_IS_VALID(taken))
		return HBUF_NO_TIME;
	now = running_time_now(GST_ELEMENT(self));
	return GST_CLOCK_TIME_IS_VALID(now) ? hbuf_after_ms(0) - (now - taken) : HBUF_NO_TIME;
}

static int send_buffer(GstHbufSink *self, GstBuffer *buffer)
{
	struct hbuf_msg msg;
	bool copied;
	int ret;

	self->info.buffer_flags = GST_BUFFER_FLAGS(buffer) & CARRIED_FLAGS;
	self->info.offset = buffer->offset;
	self->info.offset_end = buffer->offset_end;
	segment_store(&self->info.segment, &self->parent.segment);
	ret = packer_pack(&self->packer, buffer, &self->info, capture_time(self, buffer), &msg,
			  &copied);
	if (ret)
		return ret;
	ret = hbuf_send(self->tx, msg.data, msg.len, 0, HBUF_FOREVER);
	if (ret) {
		hbuf_free(allocator_pool(self->packer.allocator), msg.data);
	} else if (copied) {
		GST_INFO_OBJECT(self, "copied %" GST_PTR_FORMAT, buffer);
		GST_OBJECT_LOCK(self);
		self->copies++;
		GST_OBJECT_UNLOCK(self);
	}
	return ret;
}

/* With no @buffer, this only begins the stream. */
static GstFlowReturn sink_render(GstBaseSink *base, GstBuffer *buffer)
{
	GstHbufSink *self = (GstHbufSink *)base;
	GstFlowReturn flow = GST_FLOW_OK;

	while (flow == GST_FLOW_OK) {
		int ret = begin(self) ?: buffer ? send_buffer(self, buffer) : 0;

		if (!ret)
			break;
		if (ret == -ECANCELED) {
			flow = gst_base_sink_wait_preroll(base);
		} else if (ret != -EINTR) {
			address_report(&self->address, GST_ELEMENT(self), ret);
			flow = GST_FLOW_ERROR;
		}
	}
	return flow;
}

static GstFlowReturn sink_wait_event(GstBaseSink *base, GstEvent *event)
{
	GstFlowReturn flow =
		GST_BASE_SINK_CLASS(gst_hbuf_sink_parent_class)->wait_event(base, event);

	if (flow != GST_FLOW_OK || GST_EVENT_TYPE(event) != GST_EVENT_EOS)
		return flow;
	flow = sink_render(base, NULL);
	if (flow == GST_FLOW_OK)
		hbuf_chan_close(swap_end((GstHbufSink *)base, NULL));
	return flow;
}

static gboolean sink_event(GstBaseSink *base, GstEvent *event)
{
	if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP)
		((GstHbufSink *)base)->info.flushes++;
	return GST_BASE_SINK_CLASS(gst_hbuf_sink_parent_class)->event(base, event);
}

static void sink_set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
	GstHbufSink *self = (GstHbufSink *)object;

	GST_OBJECT_LOCK(self);
	if (id == PROP_WAIT)
		g_atomic_int_set(&self->wait_for, g_value_get_int(value));
	else
		address_set(address_field(&self->address, id), value, self->packer.allocator, spec);
	GST_OBJECT_UNLOCK(self);
}

static void sink_get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
	GstHbufSink *self = (GstHbufSink *)object;

	GST_OBJECT_LOCK(self);
	if (id == PROP_WAIT)
		g_value_set_int(value, self->wait_for);
	else if (id == PROP_COPIES)
		g_value_set_uint64(value, self->copies);
	else
		g_value_set_string(value, *address_field(&self->address, id));
	GST_OBJECT_UNLOCK(self);
}

static void sink_finalize(GObject *object)
{
	address_clear(&((GstHbufSink *)object)->address);
	G_OBJECT_CLASS(gst_hbuf_sink_parent_class)->finalize(object);
}

static void gst_hbuf_sink_class_init(GstHbufSinkClass *class)
{
	static GstStaticPadTemplate pad =
		GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS_ANY);
	GObjectClass *object = G_OBJECT_CLASS(class);

	object->set_property = sink_set_property;
	object->get_property = sink_get_property;
	object->finalize = sink_finalize;
	address_install_properties(object);
	g_object_class_install_property(
		object, PROP_WAIT,
		g_param_spec_int(
			"wait-for-receivers", "Wait for receivers",
			"How many must have come before a stream begins (-1: one, unless the source is live)",
			WAIT_UNLESS_LIVE, G_MAXINT, WAIT_UNLESS_LIVE, READY_PROPERTY));
	gst_element_class_add_static_pad_template(GST_ELEMENT_CLASS(class), &pad);
	gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(class), "hbuf sink", "Sink",
					      "Sends a stream to other processes with no copy",
					      "The hbuf project");
	class->start = sink_start;
	class->stop = sink_stop;
	class->unlock = sink_unlock;
	class->unlock_stop = sink_unlock_stop;
	class->set_caps = sink_set_caps;
	class->propose_allocation = sink_propose_allocation;
	class->render = sink_render;
	class->wait_event = sink_wait_event;
	class->event = sink_event;
}

static void gst_hbuf_sink_init(GstHbufSink *self)
{
	address_init(&self->address);
	self->wait_for = WAIT_UNLESS_LIVE;
	gst_base_sink_set_last_sample_enabled(&self->parent, FALSE);
}
