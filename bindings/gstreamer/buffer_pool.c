// SPDX-License-Identifier: MIT
/* The GstBufferPool that the sink offers upstream. */
#include "plugin.h"

typedef GstVideoBufferPool GstHbufBufferPool;
typedef GstVideoBufferPoolClass GstHbufBufferPoolClass;

G_DEFINE_TYPE(GstHbufBufferPool, gst_hbuf_buffer_pool, GST_TYPE_VIDEO_BUFFER_POOL)

/*
 * Receivers may still have the memory, but the GstBuffer and its metas can serve again. The base
 * class lets go of a buffer that is left with the tag, such as one made while the pool was full.
 */
static void reset_buffer(GstBufferPool *pool, GstBuffer *buffer)
{
	GstMemory *old, *fresh;

	GST_BUFFER_POOL_CLASS(gst_hbuf_buffer_pool_parent_class)->reset_buffer(pool, buffer);
	if (GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_TAG_MEMORY))
		return;
	old = gst_buffer_peek_memory(buffer, 0);
	fresh = memory_renew(old);
	if (fresh && fresh != old)
		gst_buffer_replace_memory(buffer, 0, fresh);
	if (fresh)
		GST_BUFFER_FLAG_UNSET(buffer, GST_BUFFER_FLAG_TAG_MEMORY);
	else
		GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_TAG_MEMORY);
}

static void gst_hbuf_buffer_pool_class_init(GstHbufBufferPoolClass *class)
{
	GST_BUFFER_POOL_CLASS(class)->reset_buffer = reset_buffer;
}

static void gst_hbuf_buffer_pool_init(GstHbufBufferPool *self)
{
}

GstBufferPool *buffer_pool_new(GstAllocator *allocator, GstCaps *caps, gsize size)
{
	GstBufferPool *pool =
		gst_object_ref_sink(g_object_new(gst_hbuf_buffer_pool_get_type(), NULL));
	GstStructure *config = gst_buffer_pool_get_config(pool);

	gst_buffer_pool_config_set_params(config, caps, size, 0, 0);
	gst_buffer_pool_config_set_allocator(config, allocator, NULL);
	gst_buffer_pool_set_config(pool, config);
	return pool;
}
