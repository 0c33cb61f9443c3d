/* SPDX-License-Identifier: MIT */
/* Published buffers. */
#ifndef HBUF_H
#error "Include <hbuf.h> instead."
#endif

/**
 * DOC: Handles
 *
 * Publishing or sending a buffer gives it a length, and a handle by which any client of
 * the pool can find it. A published buffer is reference-counted: it is freed when no
 * client, queue or table has a reference to it. Its handle is then stale.
 *
 * A call fails with -ESTALE if it is given a stale handle. A call that needs a
 * reference fails with -EALREADY if this client has none.
 */

/**
 * hbuf_publish() - give a private buffer a handle, and this client a reference to it
 * @pool: its client
 * @buf: the buffer
 * @len: how much of it others see; -EMSGSIZE beyond its usable size
 * @handle: out
 */
int hbuf_publish(struct hbuf_pool *pool, void *buf, size_t len, hbuf_handle *handle);

/**
 * hbuf_lookup() - find a buffer, with no system call and no lock
 * @pool: a client
 * @handle: the buffer. This takes no reference, so it may be freed at any moment unless
 *	someone keeps one.
 * @data: out, or NULL
 * @len: out, or NULL
 *
 * The exception is a message of a fast channel, for which a client that does not hold it
 * has to ask the kernel.
 */
HBUF_HOT int hbuf_lookup(const struct hbuf_pool *pool, hbuf_handle handle, void **data,
			 size_t *len);

/**
 * hbuf_get() - find a buffer and take a reference to it
 * @pool: a client
 * @handle: the buffer
 * @data: out, or NULL
 * @len: out, or NULL
 */
int hbuf_get(struct hbuf_pool *pool, hbuf_handle handle, void **data, size_t *len);

/**
 * hbuf_put() - release a reference, such as that of a received message
 * @pool: the client that has it
 * @handle: the buffer
 */
int hbuf_put(struct hbuf_pool *pool, hbuf_handle handle);

/**
 * hbuf_take() - make a published buffer private to this client; its handle goes stale
 * @pool: a writable client
 * @handle: the buffer. This client must have the only reference, or the call fails with -EBUSY.
 * @buf: out
 *
 * This releases its attachments. If the buffer was sent with HBUF_MSG_LEND, -EBUSY is
 * followed by another HBUF_EVENT_RETURNED. If it was exported, a device may still be using
 * it: wait for POLLOUT on the dma-buf before writing.
 */
int hbuf_take(struct hbuf_pool *pool, hbuf_handle handle, void **buf);

#define HBUF_EXPORT_WRITE (1U << 0) /* importers may write to it */

/**
 * hbuf_export() - make a dma-buf of one buffer, for a device or another process
 * @pool: a client with a reference to it
 * @handle: the buffer, whose usable size must be a whole number of pages (-EDOM)
 * @flags: HBUF_EXPORT_WRITE; without it the dma-buf is read-only
 *
 * The dma-buf is bound to the memory, not to the handle. It lasts through
 * hbuf_take() and later sends. Exports with the same rights are one dma-buf, and
 * all exports of a buffer share their fences. The memory is not reused until the
 * exports have gone and the fences have signalled.
 *
 * For a handle from hbuf_import(), this gives the imported file, with the rights that it has.
 * A read-only client gets a dma-buf only with HBUF_IMPORT_READERS, and -EROFS otherwise.
 *
 * Return: a close-on-exec descriptor that the caller owns, or an error.
 */
int hbuf_export(struct hbuf_pool *pool, hbuf_handle handle, unsigned int flags);

/**
 * hbuf_dup() - copy a buffer, with its type, attachments, and attributes whose keyvals ask
 * @pool: a writable client
 * @handle: the buffer
 * @copy: out; this client has the only reference to it
 *
 * Return: 0; -EREMOTE if that needs another client's copy callback; or what a
 * copy callback failed with, after deleting the attributes copied so far.
 */
int hbuf_dup(struct hbuf_pool *pool, hbuf_handle handle, hbuf_handle *copy);

/**
 * hbuf_read() - copy from a published buffer, taking a reference while it does
 * @pool: a client
 * @handle: the buffer
 * @offset: where in it
 * @to: out
 * @len: how many bytes; -EMSGSIZE if the range does not lie within its length
 */
int hbuf_read(struct hbuf_pool *pool, hbuf_handle handle, size_t offset, void *to, size_t len);

/**
 * hbuf_write() - copy to a published buffer, taking a reference while it does
 * @pool: a writable client
 * @handle: the buffer
 * @offset: where in it
 * @from: the bytes
 * @len: how many bytes; -EMSGSIZE if the range does not lie within its length
 */
int hbuf_write(struct hbuf_pool *pool, hbuf_handle handle, size_t offset, const void *from,
	       size_t len);

/**
 * hbuf_handle_format() - name a pool and a handle in a line of text
 * @pool: a client of a pool whose key file has a path; otherwise, or if that has a line
 *	break, -EOPNOTSUPP
 * @handle: any handle; the text keeps no reference
 * @text: out
 * @size: room in @text, of which PATH_MAX + 40 is enough; -ERANGE if too little
 */
int hbuf_handle_format(const struct hbuf_pool *pool, hbuf_handle handle, char *text, size_t size);

/**
 * hbuf_handle_open() - open the pool that a line from hbuf_handle_format() names
 * @pool: out
 * @handle: out
 * @text: from hbuf_handle_format(), with or without a line ending
 * @flags: HBUF_RDONLY
 *
 * Return: as hbuf_pool_open(); -ESTALE if the path names another pool by now.
 */
int hbuf_handle_open(struct hbuf_pool **pool, hbuf_handle *handle, const char *text,
		     unsigned int flags);
