// SPDX-License-Identifier: MIT
/* Finding the pool. Whichever element starts first creates it. */
#include "plugin.h"

#define DEFAULT_CHANNEL "frames"
#define DEFAULT_PARAMS "size=64M,max_size=4G"
#define DEFAULT_MAX_SIZE (UINT64_C(4) << 30)

void address_install_properties(GObjectClass *class)
{
	g_object_class_install_property(class, PROP_POOL,
					g_param_spec_string("pool", "Pool",
							    "The path of the pool's key file", NULL,
							    READY_PROPERTY));
	g_object_class_install_property(class, PROP_CHANNEL,
					g_param_spec_string("channel", "Channel",
							    "The channel's name", DEFAULT_CHANNEL,
							    READY_PROPERTY));
	g_object_class_install_property(
		class, PROP_PARAMS,
		g_param_spec_string("params", "Parameters",
				    "Those of the pool, if this element creates it", DEFAULT_PARAMS,
				    READY_PROPERTY));
	g_object_class_install_property(
		class, PROP_COPIES,
		g_param_spec_uint64("copies", "Copies", "Buffers that this element has had to copy",
				    0, G_MAXUINT64, 0, G_PARAM_READABLE | G_PARAM_STATIC_STRINGS));
}

void address_init(struct address *address)
{
	*address = (struct address){ NULL, g_strdup(DEFAULT_CHANNEL), g_strdup(DEFAULT_PARAMS) };
}

void address_clear(struct address *address)
{
	g_free(address->pool);
	g_free(address->channel);
	g_free(address->params);
}

char **address_field(struct address *address, guint property)
{
	return property == PROP_POOL	? &address->pool :
	       property == PROP_CHANNEL ? &address->channel :
					  &address->params;
}

void address_set(char **field, const GValue *value, bool started, GParamSpec *spec)
{
	if (started) {
		g_warning("'%s' cannot be changed while the element is in use", spec->name);
		return;
	}
	g_free(*field);
	*field = g_value_dup_string(value);
}

/* Call this before any other call to the library. */
void address_report(const struct address *address, GstElement *element, int err)
{
	g_autofree char *cause = g_strescape(hbuf_error_detail(err), "\"'");
	const char *remedy =
		err == -EFBIG ?
			" The element that starts first creates the pool, so give both params=size=SIZE." :
			"";

	GST_ELEMENT_ERROR(element, RESOURCE, FAILED,
			  ("Channel '%s' of %s: %s%s", address->channel, address->pool, cause,
			   remedy),
			  (NULL));
}

/* Returns NULL after posting an error. */
GstAllocator *address_connect(const struct address *address, GstElement *element,
			      bool may_only_read)
{
	struct hbuf_pool_params params;
	struct hbuf_pool *pool;
	char why[256];
	int ret;

	if (!address->pool || !address->channel) {
		GST_ELEMENT_ERROR(
			element, RESOURCE, SETTINGS,
			("Name a key file and a channel, as in pool=/run/user/1000/video.key channel=frames."),
			(NULL));
		return NULL;
	}
	if (hbuf_params_parse(&params, address->params ?: "", why, sizeof(why))) {
		GST_ELEMENT_ERROR(element, RESOURCE, SETTINGS, ("params: %s", why), (NULL));
		return NULL;
	}
	/* A pool with room for only a frame or two would stall. */
	if (!params.max_size && !*params.provider)
		params.max_size = MAX(params.size, DEFAULT_MAX_SIZE);
	do {
		ret = hbuf_pool_open(&pool, address->pool, 0, NULL);
		if (ret == -ENOENT)
			ret = hbuf_pool_open(&pool, address->pool, HBUF_CREATE | HBUF_EXCL,
					     &params);
	} while (ret == -EEXIST);
	if (may_only_read && (ret == -EACCES || ret == -EROFS))
		ret = hbuf_pool_open(&pool, address->pool, HBUF_RDONLY, NULL);
	if (!ret)
		return allocator_new(pool);
	address_report(address, element, ret);
	return NULL;
}
