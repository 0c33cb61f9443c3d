/* SPDX-License-Identifier: MIT */
/* Buffers that keep other buffers, and other drivers' buffers and fences. */
#ifndef HBUF_H
#error "Include <hbuf.h> instead."
#endif

/**
 * DOC: Attachments and imports
 *
 * An attachment is a reference that one buffer has to another. It lasts until the first
 * buffer is freed or taken, so whoever has that buffer can use its attachments. To keep one
 * for longer, or to export it, take a reference of your own with hbuf_get().
 *
 * An import is a handle for a dma-buf or a sync_file that another driver made. It can be sent,
 * lent, attached and stored in a table like any other handle. It has no data in the pool, so
 * a message of one has a length of 0. hbuf_export() gives a descriptor of the very same file.
 */
#define HBUF_ATTACHMENTS_MAX 1024 /* of one buffer, counting their own to any depth */

/**
 * enum hbuf_buffer_kind - what a handle names
 * @HBUF_BUFFER_POOL: memory in the pool
 * @HBUF_BUFFER_DMABUF: an imported dma-buf
 * @HBUF_BUFFER_FENCE: an imported sync_file
 */
enum hbuf_buffer_kind {
	HBUF_BUFFER_POOL,
	HBUF_BUFFER_DMABUF,
	HBUF_BUFFER_FENCE,
};

/**
 * struct hbuf_buffer_info - a published buffer
 * @handle: its name
 * @data: its start; NULL for an import
 * @data_as_64_bits: keeps the layout the same in 32-bit programs
 * @len: the length that it was published with; the size of a dma-buf; 0 for a fence
 * @kind: an &enum hbuf_buffer_kind
 * @attachments: how many it has
 * @reserved: zero
 */
struct hbuf_buffer_info {
	hbuf_handle handle;
	union {
		void *data;
		uint64_t data_as_64_bits;
	};
	uint64_t len;
	uint32_t kind;
	uint32_t attachments;
	uint64_t reserved[2];
};

/**
 * hbuf_attach() - have a private buffer keep a published one
 * @pool: the private buffer's client
 * @buf: that buffer. hbuf_realloc() and hbuf_dup() keep its attachments.
 * @handle: the buffer to keep. The attachment is a new reference: yours stay yours.
 * @flags: HBUF_MSG_LEND, to get HBUF_EVENT_RETURNED when only your reference to @handle remains
 *
 * Return: the attachment's place, counting from 0; or an error, such as -EMLINK.
 */
int hbuf_attach(struct hbuf_pool *pool, void *buf, hbuf_handle handle, unsigned int flags);

/**
 * hbuf_attachments() - list a published buffer's attachments, in the order of their places
 * @pool: a client
 * @handle: the buffer. This takes no references.
 * @infos: out; may be NULL if @room is 0
 * @room: the length of @infos
 *
 * Return: how many it has, which may be more than @room; or an error.
 */
int hbuf_attachments(struct hbuf_pool *pool, hbuf_handle handle, struct hbuf_buffer_info *infos,
		     unsigned int room);

/**
 * hbuf_describe() - tell what a handle names
 * @pool: a client
 * @handle: the buffer. This takes no reference.
 * @info: out
 */
int hbuf_describe(struct hbuf_pool *pool, hbuf_handle handle, struct hbuf_buffer_info *info);

#define HBUF_IMPORT_READERS (1U << 0) /* read-only clients may export it, and so write to it */

/**
 * hbuf_import() - give a handle to another driver's dma-buf or sync_file
 * @pool: a writable client, of a pool that has HBUF_FEATURE_IMPORT
 * @fd: the file. It stays open, and the caller's to close.
 * @flags: HBUF_IMPORT_READERS. Any client may export a sync_file.
 * @handle: out; this client has the only reference to it
 *
 * An import takes the room of the smallest buffer in the pool. hbuf_take() and hbuf_dup()
 * refuse it with -EMEDIUMTYPE. To reuse a dma-buf, lend its handle again once it has returned.
 *
 * Return: 0; -EMEDIUMTYPE for any other kind of file; -EMLINK if the pool has 4096 imports;
 * or as hbuf_alloc().
 */
int hbuf_import(struct hbuf_pool *pool, int fd, unsigned int flags, hbuf_handle *handle);
