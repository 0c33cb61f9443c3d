// SPDX-License-Identifier: MIT
/* From a GstBuffer to a frame. */
#include <string.h>

#include "plugin.h"

/* For a buffer that cannot go as it is. */
#define MUST_COPY 1

/* From GStreamer 1.24 on, the caps of dma-bufs have a format such as "NV12:0x0100000000000002". */
static void read_drm_format(struct packer *packer, const char *text)
{
	const char *colon = strchr(text, ':');
	char code[] = "    ";

	memcpy(code, text, MIN(strcspn(text, ":"), 4));
	packer->fourcc = GST_STR_FOURCC(code);
	packer->modifier = colon ? g_ascii_strtoull(colon + 1, NULL, 16) : 0;
}

static void forget_caps(struct packer *packer)
{
	g_clear_pointer(&packer->caps[0], g_free);
	g_clear_pointer(&packer->caps[1], g_free);
	packer->is_video = false;
	packer->fourcc = 0;
	packer->modifier = 0;
}

void packer_set_caps(struct packer *packer, GstCaps *caps)
{
	const GstStructure *structure = gst_caps_get_structure(caps, 0);
	const char *drm_format = gst_structure_get_string(structure, "drm-format");

	forget_caps(packer);
	packer->caps[0] = gst_structure_to_string(structure);
	packer->caps[1] = gst_caps_to_string(caps);
	packer->is_video = gst_structure_has_name(structure, "video/x-raw") &&
			   gst_video_info_from_caps(&packer->video, caps);
	/* Each field of these has planes of half the height that the caps give. */
	if (packer->is_video && packer->video.interlace_mode != GST_VIDEO_INTERLACE_MODE_ALTERNATE)
		packer->fourcc = format_to_fourcc(GST_VIDEO_INFO_FORMAT(&packer->video));
	if (packer->is_video && drm_format)
		read_drm_format(packer, drm_format);
}

void packer_clear(struct packer *packer)
{
	forget_caps(packer);
	g_clear_pointer(&packer->loans, loans_free);
	gst_clear_object(&packer->allocator);
}

/* These two fill in the planes, but for their handles, and the memory that each lies in. */
static int lay_out_picture(const struct packer *packer, GstBuffer *buffer, struct hbuf_frame *frame,
			   GstMemory **memories)
{
	const GstVideoMeta *meta = gst_buffer_get_video_meta(buffer);
	const gsize *offsets = meta ? meta->offset : packer->video.offset;
	const gint *strides = meta ? meta->stride : packer->video.stride;

	frame->fourcc = packer->fourcc;
	frame->modifier = packer->modifier;
	frame->width = packer->video.width;
	frame->height = packer->video.height;
	frame->nr_planes = meta ? meta->n_planes : GST_VIDEO_INFO_N_PLANES(&packer->video);
	for (uint32_t nr = 0; nr < frame->nr_planes; nr++) {
		guint index, count;
		gsize skip, size;

		if (strides[nr] < 0 ||
		    !gst_buffer_find_memory(buffer, offsets[nr], 1, &index, &count, &skip))
			return MUST_COPY;
		memories[nr] = gst_buffer_peek_memory(buffer, index);
		size = memories[nr]->size - skip;
		if (nr + 1 < frame->nr_planes && offsets[nr + 1] > offsets[nr])
			size = MIN(size, offsets[nr + 1] - offsets[nr]);
		frame->planes[nr] = (struct hbuf_plane){ .offset = memories[nr]->offset + skip,
							 .size = size,
							 .stride = strides[nr] };
	}
	return 0;
}

static int lay_out_bytes(const struct packer *packer, GstBuffer *buffer, struct hbuf_frame *frame,
			 GstMemory **memories)
{
	if (packer->is_video &&
	    !format_has_default_layout(gst_buffer_get_video_meta(buffer), &packer->video))
		return MUST_COPY;
	for (guint index = 0; index < gst_buffer_n_memory(buffer); index++) {
		GstMemory *memory = gst_buffer_peek_memory(buffer, index);

		if (!memory->size)
			continue;
		if (frame->nr_planes == HBUF_FRAME_PLANES)
			return MUST_COPY;
		memories[frame->nr_planes] = memory;
		frame->planes[frame->nr_planes++] = (struct hbuf_plane){ .offset = memory->offset,
									 .size = memory->size };
	}
	return 0;
}

/* Each frame gets a handle of its own, so that a return can only mean that frame. */
static hbuf_handle import(struct packer *packer, GstMemory *memory)
{
	struct hbuf_pool *pool = allocator_pool(packer->allocator);
	hbuf_handle handle;

	if (!gst_is_dmabuf_memory(memory) || !(hbuf_pool_features(pool) & HBUF_FEATURE_IMPORT))
		return 0;
	packer->loans = packer->loans ?: loans_new(pool);
	return packer->loans && !hbuf_import(pool, gst_dmabuf_memory_get_fd(memory), 0, &handle) ?
		       handle :
		       0;
}

/* Returns how many references it has left in @imports, even if some plane still has no handle. */
static unsigned int find_handles(struct packer *packer, struct hbuf_frame *frame,
				 GstMemory **memories, hbuf_handle *imports)
{
	unsigned int count = 0;

	for (uint32_t nr = 0; nr < frame->nr_planes; nr++) {
		hbuf_handle *handle = &frame->planes[nr].handle;

		if (nr && memories[nr] == memories[nr - 1])
			*handle = frame->planes[nr - 1].handle;
		else if (!(*handle = memory_handle(memories[nr], packer->allocator)) &&
			 (*handle = import(packer, memories[nr])))
			imports[count++] = *handle;
	}
	return count;
}

static int write_frame(struct packer *packer, struct hbuf_frame *frame,
		       const struct stream_info *info, bool lends, struct hbuf_msg *msg)
{
	/* Whatever other memory the caps name, a receiver gets the pool's. */
	bool dmabuf_caps = lends && packer->caps[1] &&
			   strstr(packer->caps[1], GST_CAPS_FEATURE_MEMORY_DMABUF);
	const char *caps = packer->caps[dmabuf_caps] ?: "";
	g_autofree char *user = NULL;

	for (uint32_t nr = 0; nr < frame->nr_planes; nr++)
		if (!frame->planes[nr].handle)
			return MUST_COPY;
	frame->user_type = STREAM_INFO_TYPE;
	frame->user_len = sizeof(*info) + strlen(caps);
	frame->user = user = g_malloc(frame->user_len + 1);
	strcpy(mempcpy(user, info, sizeof(*info)), caps);
	return hbuf_frame_write(allocator_pool(packer->allocator), frame, lends ? HBUF_MSG_LEND : 0,
				msg, HBUF_FOREVER);
}

/* @frame has only its times. */
static int pack_in_place(struct packer *packer, GstBuffer *buffer, struct hbuf_frame frame,
			 const struct stream_info *info, struct hbuf_msg *msg)
{
	GstMemory *memories[HBUF_FRAME_PLANES] = {};
	hbuf_handle imports[HBUF_FRAME_PLANES];
	unsigned int count;
	int ret;

	/* An empty buffer marks a gap, and is no picture. */
	if (packer->fourcc && gst_buffer_get_size(buffer))
		ret = lay_out_picture(packer, buffer, &frame, memories);
	else
		ret = lay_out_bytes(packer, buffer, &frame, memories);
	if (ret)
		return ret;
	count = find_handles(packer, &frame, memories, imports);
	ret = write_frame(packer, &frame, info, count, msg);
	while (count--) {
		if (ret)
			hbuf_put(allocator_pool(packer->allocator), imports[count]);
		else
			loans_add(packer->loans, imports[count], buffer);
	}
	for (uint32_t nr = 0; !ret && nr < frame.nr_planes; nr++)
		if (memory_handle(memories[nr], packer->allocator))
			memory_mark_sent(memories[nr]);
	return ret;
}

/* A picture gets the default layout. */
static int copy_to_pool(struct packer *packer, GstBuffer *buffer, GstBuffer *copy)
{
	bool relaid = packer->is_video &&
		      !format_has_default_layout(gst_buffer_get_video_meta(buffer), &packer->video);
	gsize size = relaid ? packer->video.size : gst_buffer_get_size(buffer);
	GstMemory *memory;
	GstMapInfo map;
	int ret;

	ret = memory_alloc(packer->allocator, size, &(GstAllocationParams){}, HBUF_FOREVER,
			   &memory);
	if (ret)
		return ret;
	gst_buffer_append_memory(copy, memory);
	if (relaid)
		return format_copy_picture(&packer->video, copy, buffer) ? 0 : -EIO;
	gst_memory_map(memory, &map, GST_MAP_WRITE);
	ret = gst_buffer_extract(buffer, 0, map.data, size) == size ? 0 : -EIO;
	gst_memory_unmap(memory, &map);
	return ret;
}

/* Makes a private buffer for @msg. Returns 0, or an error of the library's. */
int packer_pack(struct packer *packer, GstBuffer *buffer, const struct stream_info *info,
		uint64_t captured, struct hbuf_msg *msg, bool *copied)
{
	const struct hbuf_frame times = { .captured = captured,
					  .pts = buffer->pts,
					  .dts = buffer->dts,
					  .duration = buffer->duration };
	int ret = pack_in_place(packer, buffer, times, info, msg);
	g_autoptr(GstBuffer) copy = NULL;

	/* A plane that spans several memories does not fit the first. */
	*copied = ret == MUST_COPY || ret == -EBADMSG;
	if (!*copied)
		return ret;
	copy = gst_buffer_new();
	ret = copy_to_pool(packer, buffer, copy) ?: pack_in_place(packer, copy, times, info, msg);
	return ret == MUST_COPY ? -EBADMSG : ret;
}
