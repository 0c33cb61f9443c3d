/* SPDX-License-Identifier: MIT */
/* Private buffers. */
#ifndef HBUF_H
#error "Include <hbuf.h> instead."
#endif

/**
 * DOC: Private buffers
 *
 * A new buffer is private: it belongs to the client that allocated it, until that
 * client frees, publishes or sends it. Each thread has a cache of free buffers, so
 * allocating and freeing usually make no system call. A buffer is aligned to 64 bytes,
 * or to a page if its size is a whole number of pages. Its usable size is the size
 * asked for, rounded up.
 *
 * A call that takes a private buffer fails with -EFAULT if the pointer is not the start
 * of one of this client's buffers. It fails with -EALREADY if the buffer has already
 * been freed, published or sent.
 */

/**
 * hbuf_alloc() - allocate a buffer, whose contents are whatever was there before
 * @pool: a writable client
 * @size: from 1 byte to the pool's segment size; -EFBIG beyond that
 * @buf: out
 *
 * Return: 0; -ENOSPC if the pool is full, -EDQUOT if the quota is used up.
 */
HBUF_HOT int hbuf_alloc(struct hbuf_pool *pool, size_t size, void **buf);

/**
 * hbuf_alloc_wait() - hbuf_alloc() that waits for space
 * @pool: a writable client
 * @size: as for hbuf_alloc()
 * @buf: out
 * @deadline: with HBUF_NOWAIT this is hbuf_alloc()
 *
 * Waiting allocations are served in order of arrival. A later one that fits may overtake
 * them, unless such overtaking is the only reason why the first is still waiting.
 */
int hbuf_alloc_wait(struct hbuf_pool *pool, size_t size, void **buf, uint64_t deadline);

#define HBUF_ALLOC_ZERO (1U << 0)   /* clear the bytes asked for */
#define HBUF_ALLOC_NOTIFY (1U << 1) /* after -ENOSPC or -EDQUOT, raise HBUF_EVENT_SPACE */

/**
 * struct hbuf_alloc_params - the options of hbuf_alloc_with()
 * @flags: HBUF_ALLOC_*
 * @type: below HBUF_TYPES; picks the arena, and the element of type_used that counts it
 * @align: a power of two, up to 2 MiB
 * @deadline: as for hbuf_alloc_wait()
 * @reserved: zero
 */
struct hbuf_alloc_params {
	uint32_t flags;
	uint32_t type;
	uint64_t align;
	uint64_t deadline;
	uint64_t reserved[3];
};

/**
 * hbuf_alloc_with() - hbuf_alloc() with options
 * @pool: a writable client
 * @size: as for hbuf_alloc()
 * @buf: out
 * @params: the options, or NULL
 */
int hbuf_alloc_with(struct hbuf_pool *pool, size_t size, void **buf,
		    const struct hbuf_alloc_params *params);

/**
 * hbuf_realloc() - make a buffer large enough, keeping its contents and its type
 * @pool: a writable client
 * @size: the new size. A shrink does nothing.
 * @buf: in and out; NULL allocates. If it cannot grow in place it moves, and
 *	then has the pool's alignment only. On failure it is left as it was.
 */
int hbuf_realloc(struct hbuf_pool *pool, size_t size, void **buf);

/**
 * hbuf_usable_size() - how many bytes a private buffer has, or an error
 * @pool: its client
 * @buf: the buffer
 */
ssize_t hbuf_usable_size(const struct hbuf_pool *pool, const void *buf);

/**
 * hbuf_free() - free a private buffer, from any thread
 * @pool: its client
 * @buf: may be NULL
 */
HBUF_HOT int hbuf_free(struct hbuf_pool *pool, void *buf);
