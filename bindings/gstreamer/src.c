// SPDX-License-Identifier: MIT
/* hbufsrc. */
#include <gst/base/gstpushsrc.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "plugin.h"

/* An end whose stream is over cannot wait for the next, so it looks this often. */
#define NAP_MS 20

enum {
	PROP_QUEUE = PROP_OWN,
	PROP_DEPTH,
	PROP_NEWEST_ONLY,
	PROP_STAY,
	PROP_IS_LIVE
};

/**
 * struct GstHbufSrc - the element. Its object lock guards the properties, @live and @latency.
 * @parent: for GStreamer
 * @address: properties
 * @queue: likewise
 * @depth: likewise
 * @newest_only: likewise
 * @stay: likewise
 * @copies: likewise
 * @live: the sender is
 * @latency: the timeline's
 * @allocator: the client, while the element is started
 * @rx: its end
 * @unlocked: no wait may go on
 * @in_stream: a stream is under way or still to come, so its end will be ours
 * @msg: one that has been received, and whose fence we are waiting for
 * @last_seq: of the last message
 * @caps: as text
 * @video: from those, if they are of raw video; otherwise its format is unknown
 * @peer_takes_meta: downstream follows strides and offsets
 * @timeline: for segments
 */
typedef struct {
	GstPushSrc parent;
	struct address address;
	char *queue;
	guint depth;
	bool newest_only;
	bool stay;
	guint64 copies;
	bool live;
	GstClockTime latency;
	GstAllocator *allocator;
	struct hbuf_chan *rx;
	gint unlocked;
	bool in_stream;
	struct hbuf_msg msg;
	uint64_t last_seq;
	char *caps;
	GstVideoInfo video;
	bool peer_takes_meta;
	struct timeline timeline;
} GstHbufSrc;

typedef GstPushSrcClass GstHbufSrcClass;

G_DEFINE_TYPE(GstHbufSrc, gst_hbuf_src, GST_TYPE_PUSH_SRC)

static int subscribe(GstHbufSrc *self, struct hbuf_chan **rx)
{
	struct hbuf_queue_params queue = { .flags = self->newest_only ? 0 : HBUF_QUEUE_BLOCK,
					   .depth = self->newest_only ? 1 : self->depth };
	const struct hbuf_end_params params = { .queue_name = self->queue,
						.queue = &queue,
						.type = HBUF_FRAME_TYPE,
						.crashes = true };
	struct hbuf_pool *pool = allocator_pool(self->allocator);
	int ret = hbuf_receiver_open(rx, pool, self->address.channel, &params);

	if (ret != -EDQUOT || !queue.flags)
		return ret;
	queue.flags = 0;
	ret = hbuf_receiver_open(rx, pool, self->address.channel, &params);
	if (!ret)
		GST_ELEMENT_WARNING(
			self, RESOURCE, SETTINGS,
			("This receiver may not hold the sender back, so it loses frames when it is slow."),
			(NULL));
	return ret;
}

static gboolean src_stop(GstBaseSrc *base)
{
	GstHbufSrc *self = (GstHbufSrc *)base;
	GstAllocator *allocator;

	GST_OBJECT_LOCK(self);
	g_clear_pointer(&self->rx, hbuf_chan_close);
	allocator = g_steal_pointer(&self->allocator);
	GST_OBJECT_UNLOCK(self);
	if (self->msg.handle)
		hbuf_put(allocator_pool(allocator), self->msg.handle);
	self->msg = (struct hbuf_msg){};
	g_clear_pointer(&self->caps, g_free);
	gst_object_unref(allocator);
	return TRUE;
}

static gboolean src_start(GstBaseSrc *base)
{
	GstHbufSrc *self = (GstHbufSrc *)base;
	struct hbuf_chan *rx;
	int ret;

	self->allocator = address_connect(&self->address, GST_ELEMENT(self), true);
	if (!self->allocator)
		return FALSE;
	ret = subscribe(self, &rx);
	if (ret) {
		address_report(&self->address, GST_ELEMENT(self), ret);
		src_stop(base);
		return FALSE;
	}
	self->in_stream = hbuf_spin(rx, HBUF_NOWAIT) != 0;
	self->last_seq = 0;
	self->timeline = (struct timeline){};
	gst_video_info_init(&self->video);
	GST_OBJECT_LOCK(self);
	self->rx = rx;
	GST_OBJECT_UNLOCK(self);
	return TRUE;
}

static gboolean interrupt(GstHbufSrc *self, bool on)
{
	GST_OBJECT_LOCK(self);
	g_atomic_int_set(&self->unlocked, on);
	if (self->rx)
		hbuf_chan_interrupt(self->rx, on);
	GST_OBJECT_UNLOCK(self);
	return TRUE;
}

static gboolean src_unlock(GstBaseSrc *base)
{
	return interrupt((GstHbufSrc *)base, true);
}

static gboolean src_unlock_stop(GstBaseSrc *base)
{
	return interrupt((GstHbufSrc *)base, false);
}

/* Returns 1 with self->msg, 0 at the end of the stream, or an error. */
static int receive(GstHbufSrc *self)
{
	while (!self->msg.handle) {
		int ret = hbuf_recv(self->rx, &self->msg,
				    self->in_stream ? HBUF_FOREVER : HBUF_NOWAIT);

		if (ret == 1 || ret == -EAGAIN || ret == -EINTR) {
			self->in_stream = true;
			continue;
		}
		if (ret != -ECONNRESET && (ret || (self->in_stream && !self->stay)))
			return ret;
		if (g_atomic_int_get(&self->unlocked))
			return -ECANCELED;
		self->in_stream = false;
		self->timeline.started = false;
		g_usleep(NAP_MS * 1000);
	}
	return 1;
}

static int await_fence(GstHbufSrc *self, hbuf_handle fence)
{
	struct pollfd signalled = { unpack_descriptor(allocator_pool(self->allocator), fence),
				    POLLIN, 0 };

	if (signalled.fd < 0)
		return signalled.fd;
	while (poll(&signalled, 1, NAP_MS) != 1 && !g_atomic_int_get(&self->unlocked))
		;
	close(signalled.fd);
	return signalled.revents ? 0 : -ECANCELED;
}

static GstFlowReturn fail(GstHbufSrc *self, int err)
{
	if (err == -ECANCELED)
		return GST_FLOW_FLUSHING;
	address_report(&self->address, GST_ELEMENT(self), err);
	return GST_FLOW_ERROR;
}

static GstFlowReturn refuse(GstHbufSrc *self, const char *why)
{
	GST_ELEMENT_ERROR(self, STREAM, FORMAT, ("Channel '%s': %s", self->address.channel, why),
			  (NULL));
	return GST_FLOW_ERROR;
}

/* A frame from another program has no frame rate, but elements expect one. */
static void guess_frame_rate(GstCaps *caps, const struct hbuf_frame *frame)
{
	int frames = 0, seconds = 1;

	if (frame->duration && frame->duration != HBUF_NO_TIME)
		gst_video_guess_framerate(frame->duration, &frames, &seconds);
	gst_caps_set_simple(caps, "framerate", GST_TYPE_FRACTION, frames, seconds, NULL);
}

static GstFlowReturn change_caps(GstHbufSrc *self, const char *text, const struct hbuf_frame *frame)
{
	g_autoptr(GstCaps) caps = gst_caps_from_string(text);
	GstBaseSrc *base = GST_BASE_SRC(self);

	if (!caps || !gst_caps_is_fixed(caps)) {
		g_autofree char *shown = g_strescape(text, "\"");
		g_autofree char *why = g_strconcat("A frame's caps cannot be read: ", shown, NULL);

		return refuse(self, why);
	}
	if (frame->user_type != STREAM_INFO_TYPE)
		guess_frame_rate(caps, frame);
	if (!gst_structure_has_name(gst_caps_get_structure(caps, 0), "video/x-raw") ||
	    !gst_video_info_from_caps(&self->video, caps))
		gst_video_info_init(&self->video);
	if (!gst_base_src_set_caps(base, caps) || !gst_base_src_negotiate(base)) {
		if (GST_PAD_IS_FLUSHING(base->srcpad))
			return GST_FLOW_FLUSHING;
		GST_ELEMENT_ERROR(self, CORE, NEGOTIATION,
				  ("The next element does not accept what channel '%s' carries: %s",
				   self->address.channel, text),
				  (NULL));
		return GST_FLOW_NOT_NEGOTIATED;
	}
	g_free(self->caps);
	self->caps = g_strdup(text);
	return GST_FLOW_OK;
}

/* The library has checked the planes against the frame's format and size, and not the caps'. */
static bool matches_caps(const GstHbufSrc *self, const struct hbuf_frame *frame)
{
	GstVideoFormat format = GST_VIDEO_INFO_FORMAT(&self->video);

	if (!format || self->video.width != frame->width || self->video.height != frame->height)
		return false;
	return !self->video.size || (format_to_fourcc(format) == frame->fourcc && !frame->modifier);
}

static GstFlowReturn fit_layout(GstHbufSrc *self, GstBuffer **buffer)
{
	g_autoptr(GstBuffer) padded = NULL;

	if (self->peer_takes_meta || !self->video.size ||
	    format_has_default_layout(gst_buffer_get_video_meta(*buffer), &self->video))
		return GST_FLOW_OK;
	padded = *buffer;
	*buffer = gst_buffer_new_allocate(NULL, self->video.size, NULL);
	GST_INFO_OBJECT(self, "copied %" GST_PTR_FORMAT, padded);
	GST_OBJECT_LOCK(self);
	self->copies++;
	GST_OBJECT_UNLOCK(self);
	return format_copy_picture(&self->video, *buffer, padded) ?
		       GST_FLOW_OK :
		       refuse(self, "A frame's memory cannot be read.");
}

static void stamp(GstHbufSrc *self, GstBuffer *buffer, const struct hbuf_frame *frame,
		  const struct stream_info *info, uint64_t seq)
{
	GST_BUFFER_FLAG_SET(buffer, info->buffer_flags & CARRIED_FLAGS);
	if (!self->timeline.started || info->stream != self->timeline.last.stream ||
	    seq != self->last_seq + 1)
		GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_DISCONT);
	self->last_seq = seq;
	buffer->offset = info->offset;
	buffer->offset_end = info->offset_end;
	buffer->pts = frame->pts;
	buffer->dts = frame->dts;
	buffer->duration = frame->duration;
	if (frame->user_type == STREAM_INFO_TYPE)
		return;
	/* Pictures are never reordered, and a program that leaves fields zero means none. */
	buffer->dts = frame->fourcc ? GST_CLOCK_TIME_NONE : frame->dts;
	buffer->duration = frame->duration ?: GST_CLOCK_TIME_NONE;
	if (info->live && (frame->pts == HBUF_NO_TIME || (!frame->pts && !frame->duration)))
		buffer->pts = frame->captured;
}

static void follow_timeline(GstHbufSrc *self, GstBuffer *buffer, const struct stream_info *info,
			    uint64_t captured)
{
	struct timeline *timeline = &self->timeline;
	GstBaseSrc *base = GST_BASE_SRC(self);
	GstSegment segment;
	bool new_latency;

	if (timeline->started && info->stream == timeline->last.stream &&
	    info->flushes != timeline->last.flushes) {
		gst_pad_push_event(base->srcpad, gst_event_new_flush_start());
		gst_pad_push_event(base->srcpad, gst_event_new_flush_stop(FALSE));
	}
	if (!timeline_advance(timeline, info, buffer, captured, GST_ELEMENT(self), &segment))
		return;
	GST_OBJECT_LOCK(self);
	/* The base class lets a format be chosen only before the first frame has told it. */
	gst_segment_init(&base->segment, segment.format);
	new_latency = self->live != !!info->live || self->latency != timeline->latency;
	self->live = info->live;
	self->latency = timeline->latency;
	GST_OBJECT_UNLOCK(self);
	gst_base_src_new_segment(base, &segment);
	if (new_latency)
		gst_element_post_message(GST_ELEMENT(self),
					 gst_message_new_latency(GST_OBJECT(self)));
}

static GstFlowReturn take_frame(GstHbufSrc *self, const struct hbuf_frame *frame,
				GstBuffer **buffer)
{
	g_autofree char *caps = NULL;
	struct reference *message;
	struct stream_info info;
	const char *problem = unpack_info(frame, &info, &caps);
	GstFlowReturn flow = problem ? refuse(self, problem) : GST_FLOW_OK;
	int ret;

	if (flow == GST_FLOW_OK && *caps && g_strcmp0(caps, self->caps))
		flow = change_caps(self, caps, frame);
	if (flow != GST_FLOW_OK)
		return flow;
	if (frame->fourcc && !matches_caps(self, frame))
		return refuse(self, "A frame's format or size is not that of its caps.");

	message = reference_new(self->allocator, self->msg.handle);
	self->msg.handle = 0;
	ret = unpack_buffer(self->allocator, message, frame,
			    frame->fourcc ? GST_VIDEO_INFO_FORMAT(&self->video) :
					    GST_VIDEO_FORMAT_UNKNOWN,
			    buffer);
	flow = ret ? fail(self, ret) : fit_layout(self, buffer);
	if (flow == GST_FLOW_OK) {
		stamp(self, *buffer, frame, &info, self->msg.seq);
		follow_timeline(self, *buffer, &info, frame->captured ?: HBUF_NO_TIME);
	} else {
		gst_clear_buffer(buffer);
	}
	reference_drop(message);
	return flow;
}

static GstFlowReturn src_create(GstPushSrc *base, GstBuffer **buffer)
{
	GstHbufSrc *self = (GstHbufSrc *)base;
	struct hbuf_frame frame;
	int ret = receive(self);

	if (ret <= 0)
		return ret ? fail(self, ret) : GST_FLOW_EOS;
	ret = hbuf_frame_read(allocator_pool(self->allocator), &self->msg, &frame);
	if (!ret && frame.fence)
		ret = await_fence(self, frame.fence);
	return ret ? fail(self, ret) : take_frame(self, &frame, buffer);
}

/* The frames decide the caps. */
static gboolean src_negotiate(GstBaseSrc *base)
{
	return TRUE;
}

static GstCaps *src_get_caps(GstBaseSrc *base, GstCaps *filter)
{
	g_autoptr(GstCaps) caps = gst_pad_get_current_caps(base->srcpad) ?: gst_caps_new_any();

	return filter ? gst_caps_intersect_full(filter, caps, GST_CAPS_INTERSECT_FIRST) :
			gst_caps_ref(caps);
}

static gboolean src_decide_allocation(GstBaseSrc *base, GstQuery *query)
{
	((GstHbufSrc *)base)->peer_takes_meta =
		gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
	while (gst_query_get_n_allocation_pools(query))
		gst_query_remove_nth_allocation_pool(query, 0);
	return TRUE;
}

static gboolean src_query(GstBaseSrc *base, GstQuery *query)
{
	GstHbufSrc *self = (GstHbufSrc *)base;
	bool is_live = gst_base_src_is_live(base);

	if (GST_QUERY_TYPE(query) != GST_QUERY_LATENCY)
		return GST_BASE_SRC_CLASS(gst_hbuf_src_parent_class)->query(base, query);
	GST_OBJECT_LOCK(self);
	gst_query_set_latency(query, is_live || self->live, self->latency, GST_CLOCK_TIME_NONE);
	GST_OBJECT_UNLOCK(self);
	return TRUE;
}

static void src_set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
	GstHbufSrc *self = (GstHbufSrc *)object;

	if (id == PROP_IS_LIVE) {
		gst_base_src_set_live(GST_BASE_SRC(self), g_value_get_boolean(value));
		return;
	}
	GST_OBJECT_LOCK(self);
	if (id == PROP_DEPTH)
		self->depth = g_value_get_uint(value);
	else if (id == PROP_NEWEST_ONLY)
		self->newest_only = g_value_get_boolean(value);
	else if (id == PROP_STAY)
		self->stay = g_value_get_boolean(value);
	else
		address_set(id == PROP_QUEUE ? &self->queue : address_field(&self->address, id),
			    value, self->allocator, spec);
	GST_OBJECT_UNLOCK(self);
}

static void src_get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
	GstHbufSrc *self = (GstHbufSrc *)object;

	if (id == PROP_IS_LIVE) {
		g_value_set_boolean(value, gst_base_src_is_live(GST_BASE_SRC(self)));
		return;
	}
	GST_OBJECT_LOCK(self);
	if (id == PROP_DEPTH)
		g_value_set_uint(value, self->depth);
	else if (id == PROP_NEWEST_ONLY || id == PROP_STAY)
		g_value_set_boolean(value, id == PROP_STAY ? self->stay : self->newest_only);
	else if (id == PROP_COPIES)
		g_value_set_uint64(value, self->copies);
	else
		g_value_set_string(value, id == PROP_QUEUE ? self->queue :
							     *address_field(&self->address, id));
	GST_OBJECT_UNLOCK(self);
}

static void src_finalize(GObject *object)
{
	address_clear(&((GstHbufSrc *)object)->address);
	g_free(((GstHbufSrc *)object)->queue);
	G_OBJECT_CLASS(gst_hbuf_src_parent_class)->finalize(object);
}

static void install_flag(GObjectClass *object, guint id, const char *name, const char *blurb)
{
	g_object_class_install_property(object, id,
					g_param_spec_boolean(name, name, blurb, FALSE,
							     READY_PROPERTY));
}

static void gst_hbuf_src_class_init(GstHbufSrcClass *class)
{
	static GstStaticPadTemplate pad =
		GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS_ANY);
	GstBaseSrcClass *base = GST_BASE_SRC_CLASS(class);
	GObjectClass *object = G_OBJECT_CLASS(class);

	object->set_property = src_set_property;
	object->get_property = src_get_property;
	object->finalize = src_finalize;
	address_install_properties(object);
	g_object_class_install_property(
		object, PROP_QUEUE,
		g_param_spec_string("queue", "Queue",
				    "A named queue, which keeps frames while its receiver is down",
				    NULL, READY_PROPERTY));
	g_object_class_install_property(
		object, PROP_DEPTH,
		g_param_spec_uint("depth", "Depth", "Frames that may wait before the sender has to",
				  1, 1 << 20, DEFAULT_DEPTH, READY_PROPERTY));
	install_flag(object, PROP_NEWEST_ONLY, "newest-only",
		     "Skip to the newest frame, and never hold the sender back");
	install_flag(object, PROP_STAY, "stay", "At the end of a stream, wait for the next");
	install_flag(object, PROP_IS_LIVE, "is-live",
		     "Let the pipeline play before the first frame has come");
	gst_element_class_add_static_pad_template(GST_ELEMENT_CLASS(class), &pad);
	gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(class), "hbuf source", "Source",
					      "Receives a stream from another process with no copy",
					      "The hbuf project");
	base->start = src_start;
	base->stop = src_stop;
	base->unlock = src_unlock;
	base->unlock_stop = src_unlock_stop;
	base->negotiate = src_negotiate;
	base->get_caps = src_get_caps;
	base->decide_allocation = src_decide_allocation;
	base->query = src_query;
	class->create = src_create;
}

static void gst_hbuf_src_init(GstHbufSrc *self)
{
	address_init(&self->address);
	self->depth = DEFAULT_DEPTH;
	gst_base_src_set_format(GST_BASE_SRC(self), GST_FORMAT_TIME);
	gst_base_src_set_automatic_eos(GST_BASE_SRC(self), FALSE);
}
