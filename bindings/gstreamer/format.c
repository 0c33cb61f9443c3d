// SPDX-License-Identifier: MIT
/* Pixel formats and layouts. */
#include "plugin.h"

#define FORMAT(name, code)                    \
	{                                     \
		GST_VIDEO_FORMAT_##name, code \
	}

/* DRM names a pixel's bits from the most significant, and GStreamer its bytes in memory. */
static const struct {
	GstVideoFormat format;
	char code[5];
} formats[] = {
	FORMAT(GRAY8, "R8  "),	   FORMAT(GRAY16_LE, "R16 "), FORMAT(RGB16, "RG16"),
	FORMAT(BGR16, "BG16"),	   FORMAT(BGR, "RG24"),	      FORMAT(RGB, "BG24"),
	FORMAT(BGRx, "XR24"),	   FORMAT(RGBx, "XB24"),      FORMAT(xBGR, "RX24"),
	FORMAT(xRGB, "BX24"),	   FORMAT(BGRA, "AR24"),      FORMAT(RGBA, "AB24"),
	FORMAT(ABGR, "RA24"),	   FORMAT(ARGB, "BA24"),      FORMAT(YUY2, "YUYV"),
	FORMAT(YVYU, "YVYU"),	   FORMAT(UYVY, "UYVY"),      FORMAT(VYUY, "VYUY"),
	FORMAT(VUYA, "AYUV"),	   FORMAT(NV12, "NV12"),      FORMAT(NV21, "NV21"),
	FORMAT(NV16, "NV16"),	   FORMAT(NV61, "NV61"),      FORMAT(NV24, "NV24"),
	FORMAT(P010_10LE, "P010"), FORMAT(P012_LE, "P012"),   FORMAT(P016_LE, "P016"),
	FORMAT(I420, "YU12"),	   FORMAT(YV12, "YV12"),      FORMAT(Y42B, "YU16"),
	FORMAT(Y444, "YU24"),
};

/* 0 if the library could not check its planes. */
uint32_t format_to_fourcc(GstVideoFormat format)
{
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (formats[i].format == format)
			return GST_STR_FOURCC(formats[i].code);
	return 0;
}

GstVideoFormat format_from_fourcc(uint32_t fourcc)
{
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (GST_STR_FOURCC(formats[i].code) == fourcc)
			return formats[i].format;
	return GST_VIDEO_FORMAT_UNKNOWN;
}

/* Whether an element that ignores @meta, which may be NULL, would read the picture rightly. */
bool format_has_default_layout(const GstVideoMeta *meta, const GstVideoInfo *info)
{
	for (guint nr = 0; meta && nr < meta->n_planes; nr++)
		if (meta->offset[nr] != info->offset[nr] || meta->stride[nr] != info->stride[nr])
			return false;
	return !meta || gst_buffer_get_size(meta->buffer) >= info->size;
}

bool format_copy_picture(const GstVideoInfo *info, GstBuffer *to, GstBuffer *from)
{
	GstVideoFrame source, target;
	bool copied = false;

	if (!gst_video_frame_map(&source, info, from, GST_MAP_READ))
		return false;
	if (gst_video_frame_map(&target, info, to,
				GST_MAP_WRITE | GST_VIDEO_FRAME_MAP_FLAG_NO_REF)) {
		copied = gst_video_frame_copy(&target, &source);
		gst_video_frame_unmap(&target);
	}
	gst_video_frame_unmap(&source);
	return copied;
}
