// SPDX-License-Identifier: MIT
/* From a frame to a GstBuffer. The library has checked the planes; the user data is untrusted. */
#include <string.h>

#include "plugin.h"

static char *caps_of_picture(const struct hbuf_frame *frame)
{
	GstVideoFormat format = format_from_fourcc(frame->fourcc);

	if (!format || frame->modifier || frame->width > G_MAXINT || frame->height > G_MAXINT)
		return NULL;
	return g_strdup_printf("video/x-raw, format=%s, width=%u, height=%u",
			       gst_video_format_to_string(format), frame->width, frame->height);
}

/* Gives the caps as text, which is empty if there are none. Returns NULL, or what is wrong. */
const char *unpack_info(const struct hbuf_frame *frame, struct stream_info *info, char **caps)
{
	GstSegment segment;

	if (frame->user_type == STREAM_INFO_TYPE) {
		if (frame->user_len >= sizeof(*info))
			memcpy(info, frame->user, sizeof(*info));
		if (frame->user_len < sizeof(*info) || info->size < sizeof(*info) ||
		    info->size > frame->user_len ||
		    !(info->segment.rate > 0 || info->segment.rate < 0) ||
		    info->segment.start > info->segment.stop ||
		    (info->segment.format > GST_FORMAT_PERCENT &&
		     !gst_format_get_details(info->segment.format)))
			return "A frame's description of its stream is damaged.";
		*caps = g_strndup((const char *)frame->user + info->size,
				  frame->user_len - info->size);
		return NULL;
	}

	gst_segment_init(&segment, GST_FORMAT_TIME);
	*info = (struct stream_info){ .offset = GST_BUFFER_OFFSET_NONE,
				      .offset_end = GST_BUFFER_OFFSET_NONE,
				      .live = frame->captured && frame->captured != HBUF_NO_TIME };
	segment_store(&info->segment, &segment);
	*caps = frame->fourcc ? caps_of_picture(frame) : g_strdup("");
	return *caps ? NULL : "A frame has a format or a modifier that has no name in GStreamer.";
}

/* For an import that a message of ours keeps. */
int unpack_descriptor(struct hbuf_pool *pool, hbuf_handle import)
{
	int ret = hbuf_get(pool, import, NULL, NULL);

	if (ret)
		return ret;
	ret = hbuf_export(pool, import, 0);
	hbuf_put(pool, import);
	return ret;
}

static int wrap_dmabuf(struct hbuf_pool *pool, struct reference *message,
		       const struct hbuf_plane *span, GstMemory **memory)
{
	g_autoptr(GstAllocator) allocator = gst_dmabuf_allocator_new();
	int fd = unpack_descriptor(pool, span->handle);

	if (fd < 0)
		return fd;
	*memory = gst_dmabuf_allocator_alloc(allocator, fd, span->offset + span->size);
	gst_memory_resize(*memory, span->offset, span->size);
	GST_MINI_OBJECT_FLAG_SET(*memory, GST_MEMORY_FLAG_READONLY);
	gst_mini_object_set_qdata(GST_MINI_OBJECT(*memory),
				  g_quark_from_static_string("hbuf-message"),
				  reference_share(message), reference_drop);
	return 0;
}

/* Widens @span over the next plane of a picture, if that follows it in the same buffer. */
static bool extend(struct hbuf_plane *span, const struct hbuf_plane *next)
{
	if (next->handle != span->handle || next->offset < span->offset)
		return false;
	span->size = MAX(span->size, next->offset - span->offset + next->size);
	return true;
}

/* @format is unknown if the frame is not a picture. Even after an error, *@buffer is to be freed. */
int unpack_buffer(GstAllocator *allocator, struct reference *message,
		  const struct hbuf_frame *frame, GstVideoFormat format, GstBuffer **buffer)
{
	gsize offsets[GST_VIDEO_MAX_PLANES] = {};
	gint strides[GST_VIDEO_MAX_PLANES] = {};

	*buffer = gst_buffer_new();
	for (uint32_t nr = 0; nr < frame->nr_planes;) {
		struct hbuf_plane span = frame->planes[nr];
		GstMemory *memory = NULL;
		int ret;

		do {
			if (frame->planes[nr].stride > G_MAXINT)
				return -EBADMSG;
			offsets[nr] = gst_buffer_get_size(*buffer) + frame->planes[nr].offset -
				      span.offset;
			strides[nr] = frame->planes[nr].stride;
		} while (++nr < frame->nr_planes && format && extend(&span, &frame->planes[nr]));
		ret = span.data ? 0 :
				  wrap_dmabuf(allocator_pool(allocator), message, &span, &memory);
		if (ret)
			return ret;
		gst_buffer_append_memory(*buffer, memory ?: memory_wrap(message, &span));
	}
	if (format)
		gst_buffer_add_video_meta_full(*buffer, 0, format, frame->width, frame->height,
					       frame->nr_planes, offsets, strides);
	return 0;
}
