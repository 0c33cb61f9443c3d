/* SPDX-License-Identifier: MIT */
/* hbufsink and hbufsrc. Each GstBuffer travels as one frame, whose user data has the rest. */
#ifndef GST_HBUF_PLUGIN_H
#define GST_HBUF_PLUGIN_H

#include <errno.h>
#include <gst/allocators/allocators.h>
#include <gst/video/video.h>
#include <hbuf.h>

GST_DEBUG_CATEGORY_EXTERN(gst_hbuf_debug);
#define GST_CAT_DEFAULT gst_hbuf_debug

GType gst_hbuf_sink_get_type(void);
GType gst_hbuf_src_get_type(void);

/* How many frames may wait for a receiver, unless it says otherwise. */
#define DEFAULT_DEPTH 4

#define READY_PROPERTY (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY)

/* address.c: the properties that both elements have. They cannot change while it runs. */
enum {
	PROP_POOL = 1,
	PROP_CHANNEL,
	PROP_PARAMS,
	PROP_COPIES,
	PROP_OWN
};

struct address {
	char *pool;
	char *channel;
	char *params;
};

void address_install_properties(GObjectClass *class);
void address_init(struct address *address);
void address_clear(struct address *address);
char **address_field(struct address *address, guint property);
void address_set(char **field, const GValue *value, bool started, GParamSpec *spec);
GstAllocator *address_connect(const struct address *address, GstElement *element,
			      bool may_only_read);
void address_report(const struct address *address, GstElement *element, int err);

/* memory.c. An allocator is a client of a pool, which lasts as long as any of its memory. */
GstAllocator *allocator_new(struct hbuf_pool *pool);
struct hbuf_pool *allocator_pool(GstAllocator *allocator);
int memory_alloc(GstAllocator *allocator, gsize size, GstAllocationParams *params,
		 uint64_t deadline, GstMemory **memory);
hbuf_handle memory_handle(GstMemory *memory, GstAllocator *allocator);
void memory_mark_sent(GstMemory *memory);
GstMemory *memory_renew(GstMemory *memory);

/* A reference to a published buffer, which is put once the last memory that it keeps has gone. */
struct reference *reference_new(GstAllocator *allocator, hbuf_handle handle);
struct reference *reference_share(struct reference *reference);
void reference_drop(void *reference);
GstMemory *memory_wrap(struct reference *reference, const struct hbuf_plane *span);

/* buffer_pool.c */
GstBufferPool *buffer_pool_new(GstAllocator *allocator, GstCaps *caps, gsize size);

/* loans.c: upstream's dma-bufs, which it must not refill while a receiver has them. */
struct loans;

struct loans *loans_new(struct hbuf_pool *pool);
void loans_add(struct loans *loans, hbuf_handle import, GstBuffer *buffer);
void loans_free(struct loans *loans);

/* format.c */
uint32_t format_to_fourcc(GstVideoFormat format);
GstVideoFormat format_from_fourcc(uint32_t fourcc);
bool format_has_default_layout(const GstVideoMeta *meta, const GstVideoInfo *info);
bool format_copy_picture(const GstVideoInfo *info, GstBuffer *to, GstBuffer *from);

#define STREAM_INFO_TYPE HBUF_FOURCC('G', 'S', 'T', '1')

/* A frame's user data; see Documentation/reference/formats.rst. The caps follow as text. */
struct stream_info {
	uint32_t size;
	uint32_t buffer_flags;
	uint64_t offset, offset_end;
	uint64_t stream;
	uint32_t flushes;
	uint32_t live;
	struct stored_segment {
		uint32_t format, flags;
		double rate, applied_rate;
		uint64_t base, offset, start, stop, time;
	} segment;
};

G_STATIC_ASSERT(sizeof(struct stream_info) == 104);

/* The others say how a buffer is kept, and not what it holds. */
#define CARRIED_FLAGS (~(GST_BUFFER_FLAG_LIVE - 1) & ~GST_BUFFER_FLAG_TAG_MEMORY)

/**
 * struct packer - what turns a sink's buffers into frames
 * @allocator: the client
 * @loans: made for the first dma-buf
 * @caps: as text; for when the data ends up in the pool, and in dma-bufs
 * @is_video: @video is valid
 * @video: from the caps
 * @fourcc: 0 unless it is video that a frame can describe
 * @modifier: of that
 */
struct packer {
	GstAllocator *allocator;
	struct loans *loans;
	char *caps[2];
	bool is_video;
	GstVideoInfo video;
	uint32_t fourcc;
	uint64_t modifier;
};

/* pack.c */
void packer_set_caps(struct packer *packer, GstCaps *caps);
int packer_pack(struct packer *packer, GstBuffer *buffer, const struct stream_info *info,
		uint64_t captured, struct hbuf_msg *msg, bool *copied);
void packer_clear(struct packer *packer);

/* unpack.c */
const char *unpack_info(const struct hbuf_frame *frame, struct stream_info *info, char **caps);
int unpack_descriptor(struct hbuf_pool *pool, hbuf_handle import);
int unpack_buffer(GstAllocator *allocator, struct reference *message,
		  const struct hbuf_frame *frame, GstVideoFormat format, GstBuffer **buffer);

/**
 * struct timeline - how a source maps its senders' times onto its own pipeline's
 * @started: there has been a frame since the last sender came
 * @last: the last frame's
 * @shift: added to the sender's running time
 * @end: our running time at the end of the last frame
 * @latency: how old the stream's first frame was when it came
 */
struct timeline {
	bool started;
	struct stream_info last;
	GstClockTimeDiff shift;
	GstClockTime end;
	GstClockTime latency;
};

/* timeline.c */
GstClockTime running_time_now(GstElement *element);
void segment_store(struct stored_segment *stored, const GstSegment *segment);
bool timeline_advance(struct timeline *timeline, const struct stream_info *info, GstBuffer *buffer,
		      uint64_t captured, GstElement *element, GstSegment *segment);

#endif
