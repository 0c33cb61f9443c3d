// SPDX-License-Identifier: MIT
#include "plugin.h"

#define PACKAGE "hbuf"
#define VERSION                         \
	G_STRINGIFY(HBUF_VERSION_MAJOR) \
	"." G_STRINGIFY(HBUF_VERSION_MINOR) "." G_STRINGIFY(HBUF_VERSION_PATCH)

GST_DEBUG_CATEGORY(gst_hbuf_debug);

static gboolean plugin_init(GstPlugin *plugin)
{
	GST_DEBUG_CATEGORY_INIT(gst_hbuf_debug, "hbuf", 0, "hbufsink and hbufsrc");
	/* Caps name it, and cannot be parsed in a process that has not used it yet. */
	g_type_ensure(GST_TYPE_VIDEO_MULTIVIEW_FLAGSET);
	return gst_element_register(plugin, "hbufsink", GST_RANK_NONE, gst_hbuf_sink_get_type()) &&
	       gst_element_register(plugin, "hbufsrc", GST_RANK_NONE, gst_hbuf_src_get_type());
}

GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, hbuf,
		  "Pass streams between processes with no copy", plugin_init, VERSION, "MIT/X11",
		  PACKAGE, PACKAGE)
