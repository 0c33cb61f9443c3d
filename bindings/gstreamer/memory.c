// SPDX-License-Identifier: MIT
/* GstMemory that lies in a pool. */
#include <string.h>

#include "plugin.h"

typedef struct {
	GstAllocator parent;
	struct hbuf_pool *pool;
} GstHbufAllocator;

typedef GstAllocatorClass GstHbufAllocatorClass;

struct reference {
	GstAllocator *allocator;
	hbuf_handle handle;
};

/**
 * struct memory - a GstMemory, whose offset counts from the start of its buffer
 * @base: for GStreamer
 * @start: of the buffer
 * @handle: the buffer
 * @reference: to it, or to a message that keeps it
 * @sent: receivers may be reading it
 */
struct memory {
	GstMemory base;
	char *start;
	hbuf_handle handle;
	struct reference *reference;
	gint sent;
};

G_DEFINE_TYPE(GstHbufAllocator, gst_hbuf_allocator, GST_TYPE_ALLOCATOR)

struct hbuf_pool *allocator_pool(GstAllocator *allocator)
{
	return ((GstHbufAllocator *)allocator)->pool;
}

struct reference *reference_new(GstAllocator *allocator, hbuf_handle handle)
{
	struct reference *reference = g_atomic_rc_box_new(struct reference);

	*reference = (struct reference){ gst_object_ref(allocator), handle };
	return reference;
}

struct reference *reference_share(struct reference *reference)
{
	return g_atomic_rc_box_acquire(reference);
}

static void reference_put(void *data)
{
	struct reference *reference = data;

	hbuf_put(allocator_pool(reference->allocator), reference->handle);
	gst_object_unref(reference->allocator);
}

void reference_drop(void *reference)
{
	g_atomic_rc_box_release_full(reference, reference_put);
}

/* Takes over @reference. */
static struct memory *memory_new(struct reference *reference, hbuf_handle handle, char *start)
{
	struct memory *memory = g_new(struct memory, 1);

	*memory = (struct memory){ .start = start, .handle = handle, .reference = reference };
	return memory;
}

/* Other receivers have the same bytes, so whoever wants to write gets a copy. */
GstMemory *memory_wrap(struct reference *reference, const struct hbuf_plane *span)
{
	struct memory *memory = memory_new(reference_share(reference), span->handle,
					   (char *)span->data - span->offset);

	gst_memory_init(&memory->base, GST_MEMORY_FLAG_READONLY, reference->allocator, NULL,
			span->offset + span->size, 0, span->offset, span->size);
	return &memory->base;
}

int memory_alloc(GstAllocator *allocator, gsize size, GstAllocationParams *params,
		 uint64_t deadline, GstMemory **result)
{
	struct hbuf_alloc_params options = { .align = params->align + 1, .deadline = deadline };
	gsize total = params->prefix + size + params->padding;
	struct hbuf_pool *pool = allocator_pool(allocator);
	struct memory *memory;
	hbuf_handle handle;
	void *buf = NULL;
	int ret;

	ret = hbuf_alloc_with(pool, total ?: 1, &buf, &options) ?:
		      hbuf_publish(pool, buf, total, &handle);
	if (ret) {
		hbuf_free(pool, buf);
		return ret;
	}
	memory = memory_new(reference_new(allocator, handle), handle, buf);
	gst_memory_init(&memory->base, params->flags, allocator, NULL, total, params->align,
			params->prefix, size);
	if (params->flags & GST_MEMORY_FLAG_ZERO_PREFIXED)
		memset(memory->start, 0, params->prefix);
	if (params->flags & GST_MEMORY_FLAG_ZERO_PADDED)
		memset(memory->start + params->prefix + size, 0, params->padding);
	*result = &memory->base;
	return 0;
}

/* 0 unless it is in @allocator's pool. */
hbuf_handle memory_handle(GstMemory *memory, GstAllocator *allocator)
{
	if (G_OBJECT_TYPE(memory->allocator) != gst_hbuf_allocator_get_type() ||
	    !hbuf_pool_same(allocator_pool(memory->allocator), allocator_pool(allocator)))
		return 0;
	return ((struct memory *)memory)->handle;
}

/* With one more owner for good, it is never written again, and a GstBufferPool lets it go. */
void memory_mark_sent(GstMemory *memory)
{
	memory = memory->parent ?: memory;
	if (g_atomic_int_compare_and_exchange(&((struct memory *)memory)->sent, false, true))
		gst_memory_lock(memory, GST_LOCK_FLAG_EXCLUSIVE);
}

/* Returns @memory if it was never sent, or else a new one like it; NULL if the pool has neither. */
GstMemory *memory_renew(GstMemory *memory)
{
	GstAllocationParams params = {
		.flags = GST_MEMORY_FLAGS(memory) &
			 (GST_MEMORY_FLAG_ZERO_PREFIXED | GST_MEMORY_FLAG_ZERO_PADDED),
		.align = memory->align,
		.prefix = memory->offset,
		.padding = memory->maxsize - memory->offset - memory->size,
	};

	if (G_OBJECT_TYPE(memory->allocator) != gst_hbuf_allocator_get_type())
		return NULL;
	if (!g_atomic_int_get(&((struct memory *)memory)->sent))
		return memory;
	return memory_alloc(memory->allocator, memory->size, &params, HBUF_NOWAIT, &memory) ?
		       NULL :
		       memory;
}

/* Nothing could end a wait here. If the pool is full, the sink waits instead, and copies. */
static GstMemory *allocator_alloc(GstAllocator *allocator, gsize size, GstAllocationParams *params)
{
	GstMemory *memory;

	return memory_alloc(allocator, size, params, HBUF_NOWAIT, &memory) ?
		       gst_allocator_alloc(NULL, size, params) :
		       memory;
}

static void allocator_free(GstAllocator *allocator, GstMemory *memory)
{
	reference_drop(((struct memory *)memory)->reference);
	g_free(memory);
}

static void *memory_map(GstMemory *memory, gsize maxsize, GstMapFlags flags)
{
	return ((struct memory *)memory)->start;
}

static void memory_unmap(GstMemory *memory)
{
}

static GstMemory *memory_share(GstMemory *base, gssize offset, gssize size)
{
	struct memory *whole = (struct memory *)base;
	struct memory *part = memory_new(reference_share(whole->reference), whole->handle,
					 whole->start);

	gst_memory_init(&part->base, GST_MEMORY_FLAG_READONLY, base->allocator,
			base->parent ?: base, base->maxsize, base->align, base->offset + offset,
			size < 0 ? base->size - offset : (gsize)size);
	return &part->base;
}

static void allocator_finalize(GObject *object)
{
	hbuf_pool_close(allocator_pool(GST_ALLOCATOR(object)));
	G_OBJECT_CLASS(gst_hbuf_allocator_parent_class)->finalize(object);
}

static void gst_hbuf_allocator_class_init(GstHbufAllocatorClass *class)
{
	G_OBJECT_CLASS(class)->finalize = allocator_finalize;
	class->alloc = allocator_alloc;
	class->free = allocator_free;
}

static void gst_hbuf_allocator_init(GstHbufAllocator *self)
{
	self->parent.mem_type = "hbuf";
	self->parent.mem_map = memory_map;
	self->parent.mem_unmap = memory_unmap;
	self->parent.mem_share = memory_share;
}

/* Takes over @pool. */
GstAllocator *allocator_new(struct hbuf_pool *pool)
{
	GstHbufAllocator *self =
		gst_object_ref_sink(g_object_new(gst_hbuf_allocator_get_type(), NULL));

	self->pool = pool;
	return &self->parent;
}
