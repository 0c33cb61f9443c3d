/* SPDX-License-Identifier: MIT */
/* libhbuf: large buffers, passed between processes and devices with no copy. */

/**
 * DOC: Conventions
 *
 * A call that can fail returns a negative errno, and then has changed nothing;
 * hbuf_strerror() says what it means. Every call may be made from any thread,
 * but none from a signal handler. A read-only client that tries to change
 * anything gets -EROFS, and a count beyond its stated limit -EMLINK. The library
 * never prints, aborts, installs a signal handler or starts a thread. Only
 * hbuf_pool_wait() is a cancellation point, and no descriptor is ever 0, 1 or 2.
 *
 * No call on an object may begin once its close has. Where a close does not say
 * otherwise, none may be under way either.
 *
 * In a params struct zero asks for the default, and reserved fields must be
 * zero: write one with a designated initialiser. NULL asks for all the defaults.
 */
#ifndef HBUF_H
#define HBUF_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* For the hottest calls, which are worth saving a jump through the PLT. */
#if defined(__GNUC__) && !defined(__clang__)
#define HBUF_HOT __attribute__((__noplt__))
#else
#define HBUF_HOT
#endif

struct hbuf_pool;
struct hbuf_chan;
struct hbuf_table;
struct hbuf_batch;
struct hbuf_ring;
struct io_uring;
struct io_uring_sqe;

/**
 * typedef hbuf_handle - names a published buffer to every client of its pool; never zero
 */
typedef uint64_t hbuf_handle;

/**
 * hbuf_strerror() - one sentence with an error's cause and remedy
 * @err: as a call returned it, or its negation
 *
 * Return: a string that is never freed.
 */
const char *hbuf_strerror(int err);

/**
 * DOC: Deadlines
 *
 * A deadline is a time on CLOCK_MONOTONIC, in nanoseconds. A call that reaches
 * it fails with -ETIMEDOUT. With HBUF_NOWAIT it fails at once, with -EAGAIN
 * unless it says otherwise. A signal handler ends a wait with -EINTR, unless it
 * has SA_RESTART.
 */
#define HBUF_NOWAIT UINT64_C(0)
#define HBUF_FOREVER UINT64_MAX

/**
 * hbuf_after_ms() - the deadline that lies @ms milliseconds from now
 * @ms: how long to wait
 */
uint64_t hbuf_after_ms(uint64_t ms);

/**
 * DOC: Pools
 *
 * A struct hbuf_pool is one client of a pool. It owns buffers and references,
 * and all of them go back when it is closed or its process dies. A pool lasts
 * as long as it has a client.
 *
 * After fork() the child's struct hbuf_pool is a new client of the same pool,
 * which owns nothing. The ends, rings and batches that the child inherits fail
 * with -EBADF, and can be closed. An embedded pool is copied instead, like the
 * rest of the parent's memory.
 */
#define HBUF_CREATE (1U << 0)	/* create the key file and the pool if need be */
#define HBUF_EXCL (1U << 1)	/* with HBUF_CREATE: fail with -EEXIST if the pool exists */
#define HBUF_RDONLY (1U << 2)	/* only map read-only, look up and receive */
#define HBUF_EMBEDDED (1U << 3) /* with HBUF_CREATE and no path: this process only, no module */

#define HBUF_TYPES 16 /* allocation types, and arenas */

#define HBUF_MEMORY_NODE (1U << 0)  /* only from one NUMA node */
#define HBUF_MEMORY_DMA32 (1U << 1) /* only from below 4 GiB */

/**
 * struct hbuf_pool_params - what a pool is created with
 * @size: bytes committed at once (64 MiB); rounded up to whole segments
 * @max_size: bytes that the pool may grow to (@size), at most 256 GiB
 * @segment_size: the step of growth, and the largest buffer (@size), at most 1 GiB.
 *	A pool has up to 1024 segments; if more than one, they are multiples of 2 MiB.
 * @quota: bytes that any one client may have allocated (no limit)
 * @reader_quota: bytes that all read-only clients together may hold or pin (no limit).
 *	What waits in their queues is bounded by the channel's depth instead.
 * @align: a power of two, up to 2 MiB, that buffers are aligned to (64)
 * @align_from: the size from which @align applies
 * @block_size: for each arena, the size of the blocks that it carves buffers of
 *	up to 32 KiB from (64 KiB, or less in a small pool), at most 1 MiB
 * @arena_of: for each allocation type, its arena (0)
 * @provider: where the memory comes from: "pages" (the default), "contig", "memfd",
 *	or one that another module has registered; -ENXIO if there is none such
 * @memory_flags: HBUF_MEMORY_*; -EOPNOTSUPP if the provider cannot do that
 * @node: with HBUF_MEMORY_NODE
 * @memory_fd: for "memfd", the memory; it stays the caller's, and cannot be 0
 * @spare: zero
 * @key_mode: the key file's permissions (0600)
 * @key_group: the key file's group (the creator's)
 * @reserved: zero
 */
struct hbuf_pool_params {
	uint64_t size;
	uint64_t max_size;
	uint64_t segment_size;
	uint64_t quota;
	uint64_t reader_quota;
	uint32_t align;
	uint32_t align_from;
	uint32_t block_size[HBUF_TYPES];
	uint8_t arena_of[HBUF_TYPES];
	char provider[16];
	uint32_t memory_flags;
	uint32_t node;
	int32_t memory_fd;
	uint32_t spare;
	uint32_t key_mode;
	uint32_t key_group;
	uint64_t reserved[16];
};

/**
 * enum hbuf_arenas - presets that group allocation types into arenas
 * @HBUF_ARENAS_ONE: all types share
 * @HBUF_ARENAS_SPLIT: metadata apart from raw data
 * @HBUF_ARENAS_EACH: one for each type
 *
 * The presets take type 0, the default, for raw data and the others for metadata.
 */
enum hbuf_arenas {
	HBUF_ARENAS_ONE,
	HBUF_ARENAS_SPLIT,
	HBUF_ARENAS_EACH,
};

/**
 * hbuf_params_arenas() - fill in arena_of from a preset
 * @params: in and out
 * @preset: which
 */
int hbuf_params_arenas(struct hbuf_pool_params *params, enum hbuf_arenas preset);

/**
 * hbuf_params_format() - write parameters as text, such as "size=64M,align=4K"
 * @params: those that are zero are left out, and so is the memory_fd
 * @text: out
 * @size: room in @text, of which 1024 bytes is enough; -ERANGE if too little
 */
int hbuf_params_format(const struct hbuf_pool_params *params, char *text, size_t size);

/**
 * hbuf_params_parse() - read parameters from text
 * @params: out
 * @text: name=value, with commas or spaces between. Sizes take K, M, G or T, also
 *	as KB or KiB, all powers of 1024. Lists take colons, and their last
 *	number stands for the rest. "arenas" takes one, split or each.
 * @why: on failure, a sentence on what is wrong; or NULL
 * @why_size: room in @why
 */
int hbuf_params_parse(struct hbuf_pool_params *params, const char *text, char *why,
		      size_t why_size);

/**
 * hbuf_pool_open() - become a client of a pool
 * @pool: out
 * @path: the key file, whose permissions guard the pool. NULL with HBUF_CREATE
 *	makes a pool with no name: see hbuf_pool_key_fd().
 * @flags: HBUF_CREATE, HBUF_EXCL, HBUF_RDONLY, HBUF_EMBEDDED
 * @params: if not NULL, a pool that exists must have been created with the same
 *
 * Return: 0; -ENOENT if there is no such pool, -EEXIST if it has other
 * parameters, -EACCES if the key file is closed to us, -ENODEV if the module is
 * not loaded, -EPERM if /dev/hbuf is closed to us, -ENOMEM or -ENOBUFS if the
 * memory cannot be had.
 */
int hbuf_pool_open(struct hbuf_pool **pool, const char *path, unsigned int flags,
		   const struct hbuf_pool_params *params);

/**
 * hbuf_pool_wait() - open a pool as soon as someone has created it
 * @pool: out
 * @path: the key file; it and its directory may come, or be replaced, meanwhile
 * @flags: HBUF_RDONLY
 * @deadline: with HBUF_NOWAIT this is hbuf_pool_open()
 */
int hbuf_pool_wait(struct hbuf_pool **pool, const char *path, unsigned int flags,
		   uint64_t deadline);

/**
 * hbuf_pool_open_fd() - hbuf_pool_open() with a key file that is open already
 * @pool: out
 * @key_fd: stays the caller's; if it is read-only, so is the client
 * @flags: HBUF_CREATE, HBUF_EXCL, HBUF_RDONLY
 * @params: as for hbuf_pool_open()
 */
int hbuf_pool_open_fd(struct hbuf_pool **pool, int key_fd, unsigned int flags,
		      const struct hbuf_pool_params *params);

/**
 * hbuf_pool_dup() - make another, independent client of the same pool
 * @copy: out; it may see the pool at another address
 * @pool: a client
 * @flags: HBUF_RDONLY
 */
int hbuf_pool_dup(struct hbuf_pool **copy, struct hbuf_pool *pool, unsigned int flags);

/**
 * hbuf_pool_close() - give back all that a client holds, and end it
 * @pool: may be NULL
 *
 * Pointers into the pool become invalid. Ends, rings and batches that are still
 * open fail with -EBADF from here on, and must still be closed; so do waits in
 * other threads. Senders end cleanly, and unreleased messages are redelivered.
 *
 * Besides waits, hbuf_read(), hbuf_write() and file I/O may be under way.
 */
void hbuf_pool_close(struct hbuf_pool *pool);

/**
 * enum hbuf_close_mode - what to do about a client that is still in use
 * @HBUF_CLOSE_FORCE: as hbuf_pool_close()
 * @HBUF_CLOSE_REFUSE: fail with -EBUSY while in use
 * @HBUF_CLOSE_DEFER: return now; the call that ends the last use closes the client
 */
enum hbuf_close_mode {
	HBUF_CLOSE_FORCE,
	HBUF_CLOSE_REFUSE,
	HBUF_CLOSE_DEFER,
};

/**
 * hbuf_pool_close_mode() - close a client that may still be in use
 * @pool: in use while it has a buffer, a reference, anything opened from it, or
 *	a call under way
 * @mode: what to do then
 */
int hbuf_pool_close_mode(struct hbuf_pool *pool, enum hbuf_close_mode mode);

/**
 * hbuf_pool_interrupt() - end a client's waits for space and for events, in every thread
 * @pool: a client. Waits on its ends go on: see hbuf_chan_interrupt().
 * @on: until this is called again with false, such a call fails with -ECANCELED
 *	instead of waiting. One that need not wait works as usual.
 */
int hbuf_pool_interrupt(struct hbuf_pool *pool, bool on);

/**
 * hbuf_pool_fd() - the client's descriptor, which is readable when it has events
 * @pool: keeps the descriptor, which is made on first use
 *
 * Neither a copy of it nor a pending poll keeps the client alive. Once the client
 * has gone, those report POLLHUP.
 *
 * Return: the descriptor; -EOPNOTSUPP if the pool is embedded, or -EMFILE.
 */
int hbuf_pool_fd(const struct hbuf_pool *pool);

/**
 * hbuf_pool_key_fd() - the key file, to pass to hbuf_pool_open_fd() elsewhere
 * @pool: keeps the descriptor, which is close-on-exec
 *
 * Return: the descriptor, or -EOPNOTSUPP if the pool is embedded or the key
 * would give more rights than this client has.
 */
int hbuf_pool_key_fd(const struct hbuf_pool *pool);

#define HBUF_FEATURE_SHARED (UINT64_C(1) << 0)	 /* other processes can open it */
#define HBUF_FEATURE_POLL (UINT64_C(1) << 1)	 /* clients and ends have descriptors */
#define HBUF_FEATURE_URING (UINT64_C(1) << 2)	 /* batches and transfers go through io_uring */
#define HBUF_FEATURE_PINNED (UINT64_C(1) << 3)	 /* the memory never moves or swaps */
#define HBUF_FEATURE_GROW (UINT64_C(1) << 4)	 /* segments can be added and trimmed */
#define HBUF_FEATURE_FIXED_IO (UINT64_C(1) << 5) /* io_uring can register the memory */
#define HBUF_FEATURE_EXPORT (UINT64_C(1) << 6)	 /* hbuf_export() works */
#define HBUF_FEATURE_DMA (UINT64_C(1) << 7)	 /* drivers can pin and map buffers */
#define HBUF_FEATURE_CONTIG (UINT64_C(1) << 8)	 /* each buffer is physically contiguous */
#define HBUF_FEATURE_NODE (UINT64_C(1) << 9)	 /* the provider takes HBUF_MEMORY_NODE */
#define HBUF_FEATURE_DMA32 (UINT64_C(1) << 10)	 /* the provider takes HBUF_MEMORY_DMA32 */

/**
 * hbuf_pool_features() - what the back end and the memory can do: HBUF_FEATURE_*
 * @pool: a client
 */
uint64_t hbuf_pool_features(const struct hbuf_pool *pool);

/**
 * hbuf_pool_same() - whether two clients belong to one pool
 * @a: a client
 * @b: another
 */
bool hbuf_pool_same(const struct hbuf_pool *a, const struct hbuf_pool *b);

/**
 * hbuf_pool_get_params() - the pool's parameters, with the defaults filled in
 * @pool: a client
 * @params: out; the key file's mode and group are left zero
 */
void hbuf_pool_get_params(const struct hbuf_pool *pool, struct hbuf_pool_params *params);

/**
 * struct hbuf_pool_stats - how a pool is used; sizes are usable bytes
 * @committed: memory that the pool has now
 * @max_size: memory that it may come to have
 * @used: in buffers
 * @cached: free, but in some thread's cache
 * @high_water: the most that @used and @cached have come to together
 * @percent_free: of @max_size, what is not @used
 * @buffers: buffers in use, private or published
 * @handles: published buffers
 * @clients: live clients
 * @dead_clients: dead clients whose memory waits for their I/O to end
 * @own_quota: this client's quota, or 0 for none
 * @own_used: what counts against it
 * @own_buffers: this client's private buffers
 * @own_refs: this client's references
 * @type_used: @used, by allocation type
 * @reserved: zero
 */
struct hbuf_pool_stats {
	uint64_t committed;
	uint64_t max_size;
	uint64_t used;
	uint64_t cached;
	uint64_t high_water;
	double percent_free;
	uint64_t buffers;
	uint64_t handles;
	uint32_t clients;
	uint32_t dead_clients;
	uint64_t own_quota;
	uint64_t own_used;
	uint64_t own_buffers;
	uint64_t own_refs;
	uint64_t type_used[HBUF_TYPES];
	uint64_t reserved[16];
};

/**
 * hbuf_pool_stat() - how the pool is used now
 * @pool: a client
 * @stats: out
 */
int hbuf_pool_stat(struct hbuf_pool *pool, struct hbuf_pool_stats *stats);

/**
 * hbuf_pool_largest() - the largest allocation that the pool has room for now
 * @pool: a writable client; every cache is taken back first
 *
 * Return: bytes in whole 4 KiB units, counting growth but not quotas; or an error.
 */
ssize_t hbuf_pool_largest(struct hbuf_pool *pool);

/**
 * hbuf_pool_grow() - commit memory now rather than when it is needed
 * @pool: a writable client
 * @size: the least that the pool should have; -EFBIG beyond its maximum. If memory
 *	runs out on the way, the segments committed so far stay.
 */
int hbuf_pool_grow(struct hbuf_pool *pool, uint64_t size);

/**
 * hbuf_pool_trim() - give back free segments, down to the pool's first size
 * @pool: a writable client
 *
 * Return: how many. One that a ring or a device holds stays.
 */
int hbuf_pool_trim(struct hbuf_pool *pool);

/**
 * hbuf_pool_set_quota() - limit what this client may have allocated
 * @pool: a writable client
 * @quota: bytes, or 0 for the pool's own quota; -EDQUOT above that
 *
 * A buffer stays on its allocator's quota, wherever it is sent, until it is freed.
 */
int hbuf_pool_set_quota(struct hbuf_pool *pool, uint64_t quota);

/**
 * struct hbuf_segment - a piece of a pool's memory; no buffer spans two
 * @addr: where this client sees it
 * @size: its length
 */
struct hbuf_segment {
	void *addr;
	size_t size;
};

/**
 * hbuf_pool_segments() - list the segments that have memory, to register them elsewhere
 * @pool: a client
 * @segments: out
 * @count: room in @segments
 *
 * Return: how many there are, which may be more than @count.
 */
int hbuf_pool_segments(struct hbuf_pool *pool, struct hbuf_segment *segments, unsigned int count);

/**
 * DOC: Private buffers
 *
 * A new buffer is private to its client. Allocating and freeing use a cache of
 * the calling thread's, and make no system call in the steady state. A buffer is
 * aligned to 64 bytes, or to a page if its size is a whole number of pages.
 *
 * Calls that take a private buffer fail with -EFAULT if no buffer of this client
 * starts there, and with -EALREADY if it has been freed, published or sent.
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
 * Waiters are served in order of arrival. An allocation that fits in the meantime
 * goes ahead, unless such allocations are all that keeps the first waiter waiting.
 */
int hbuf_alloc_wait(struct hbuf_pool *pool, size_t size, void **buf, uint64_t deadline);

#define HBUF_ALLOC_ZERO (1U << 0)   /* clear the bytes asked for */
#define HBUF_ALLOC_NOTIFY (1U << 1) /* after -ENOSPC or -EDQUOT, raise HBUF_EVENT_SPACE */

/**
 * struct hbuf_alloc_params - the rarer choices of an allocation
 * @flags: HBUF_ALLOC_*
 * @type: below HBUF_TYPES; picks the arena, and the figure that it counts in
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
 * hbuf_alloc_with() - hbuf_alloc() with every choice
 * @pool: a writable client
 * @size: as for hbuf_alloc()
 * @buf: out
 * @params: the choices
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

/**
 * DOC: Handles
 *
 * Publishing or sending a buffer gives it a handle and a length. It then lasts
 * as long as a client or a queue has a reference to it.
 *
 * Calls that take a handle fail with -ESTALE if it names nothing any more, and
 * those that need a reference fail with -EALREADY if this client has none.
 */

/**
 * hbuf_publish() - trade a private buffer for a reference to it
 * @pool: its client
 * @buf: the buffer
 * @len: how much of it others see; -EMSGSIZE beyond its usable size
 * @handle: out
 */
int hbuf_publish(struct hbuf_pool *pool, void *buf, size_t len, hbuf_handle *handle);

/**
 * hbuf_lookup() - find a buffer, with no system call and no lock
 * @pool: a client
 * @handle: the buffer, which may go at any moment unless someone keeps a reference
 * @data: out, or NULL
 * @len: out, or NULL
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
 * hbuf_put() - drop a reference; this is also how a received message is released
 * @pool: the client that has it
 * @handle: the buffer
 */
int hbuf_put(struct hbuf_pool *pool, hbuf_handle handle);

/**
 * hbuf_take() - trade the only reference for a private buffer; the handle goes stale
 * @pool: a writable client
 * @handle: the buffer; -EBUSY while there is any other reference
 * @buf: out
 *
 * A lender whose take fails with -EBUSY gets another HBUF_EVENT_RETURNED. A device
 * may still be using a dma-buf of the buffer: wait for POLLOUT on one before writing.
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
 * Return: a close-on-exec descriptor that the caller owns, or an error.
 */
int hbuf_export(struct hbuf_pool *pool, hbuf_handle handle, unsigned int flags);

/**
 * hbuf_dup() - copy a buffer, with its type and as many attributes as their keyvals say
 * @pool: a writable client
 * @handle: the buffer
 * @copy: out; this client has the only reference to it
 *
 * Return: 0; -EREMOTE if that needs another client's copy callback; or what a
 * copy callback failed with, after deleting the attributes copied so far.
 */
int hbuf_dup(struct hbuf_pool *pool, hbuf_handle handle, hbuf_handle *copy);

/**
 * hbuf_read() - copy from a buffer, under a reference that is taken for the time
 * @pool: a client
 * @handle: the buffer
 * @offset: where in it
 * @to: out
 * @len: how many bytes; -EMSGSIZE if the range does not lie within its length
 */
int hbuf_read(struct hbuf_pool *pool, hbuf_handle handle, size_t offset, void *to, size_t len);

/**
 * hbuf_write() - copy to a buffer, under a reference that is taken for the time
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
 * hbuf_handle_open() - open the pool that such a line names
 * @pool: out
 * @handle: out
 * @text: from hbuf_handle_format(), with or without a line ending
 * @flags: HBUF_RDONLY
 *
 * Return: as hbuf_pool_open(); -ESTALE if the path names another pool by now.
 */
int hbuf_handle_open(struct hbuf_pool **pool, hbuf_handle *handle, const char *text,
		     unsigned int flags);

/**
 * DOC: Channels
 *
 * A channel is a named pipe for buffers, with any number of senders and
 * receivers. Each message goes to every queue of the channel, and to one receiver
 * of each. Receivers share one queue unless they subscribe. Ends may open in any
 * order: the channel and its messages stay until it is unlinked or the pool goes.
 *
 * The stream ends when the expected number of senders have come, all senders
 * have gone and the queue is empty. With redelivery it also waits for the
 * messages that other clients hold, since those may yet come back.
 *
 * Until a sender has had a receiver, its messages queue up. Once all of its
 * receivers have gone, a send fails with -EPIPE, unless a named queue remains
 * that blocks or that a writable client made.
 *
 * Once the key file has been removed or replaced, whoever starts next will find
 * another pool. A wait for a peer that is not there then fails with -EIDRM.
 */
#define HBUF_CHAN_REDELIVER (1U << 0) /* what a dead receiver had not released goes to another */
#define HBUF_CHAN_BROADCAST (1U << 1) /* no shared queue: every receiver must subscribe */
#define HBUF_CHAN_DROP (1U << 2)      /* every queue drops its oldest rather than block a sender */
#define HBUF_CHAN_READERS_BLOCK (1U << 3) /* read-only subscribers may block a sender too */
#define HBUF_CHAN_READERS_SEND (1U << 4)  /* read-only clients may forward to this channel */

#define HBUF_BATCH_MAX 2048 /* the most messages, or operations, in one call; then -EMLINK */

/**
 * struct hbuf_chan_params - how a channel behaves
 * @flags: HBUF_CHAN_*
 * @depth: of the shared queue, and the most for any other (256), at most 2^20
 * @senders: senders that must have come before the stream can end (1)
 * @retries: only with redelivery: times before a message is given up (3), at most 65535
 * @max_queues: subscribers' queues (16), at most 256; the last quarter is for writable clients
 * @max_held: messages that a client may hold from one queue (no limit); then -EDQUOT
 * @history: last messages kept for late subscribers (none), at most 4096
 * @spare: zero
 * @reserved: zero
 */
struct hbuf_chan_params {
	uint32_t flags;
	uint32_t depth;
	uint32_t senders;
	uint32_t retries;
	uint32_t max_queues;
	uint32_t max_held;
	uint32_t history;
	uint32_t spare;
	uint64_t reserved[8];
};

#define HBUF_MSG_KEEP (1U << 0) /* the sender keeps a reference */
#define HBUF_MSG_LEND (1U << 1) /* likewise, and gets HBUF_EVENT_RETURNED when only it remains */

/**
 * struct hbuf_msg - a message. One that was received can be sent on as it is.
 * @handle: the buffer. To send a private buffer, 0; the send then fills it in.
 * @data: the private buffer; or any place within the published one
 * @data_as_64_bits: keeps the layout the same in 32-bit programs
 * @tag: the sender's own word
 * @seq: its number in the channel, from 1; a gap means that messages were dropped
 * @len: the length of the data
 * @redeliveries: how many receivers died holding it
 * @flags: when sending, HBUF_MSG_*
 * @reserved: zero, or as the library left it
 */
struct hbuf_msg {
	hbuf_handle handle;
	union {
		void *data;
		uint64_t data_as_64_bits;
	};
	uint64_t tag;
	uint64_t seq;
	uint32_t len;
	uint32_t redeliveries;
	uint32_t flags;
	uint32_t reserved;
};

#define HBUF_QUEUE_BLOCK (1U << 0) /* when full, block senders; the default drops the oldest */

/**
 * struct hbuf_queue_params - what a subscriber asks for
 * @flags: HBUF_QUEUE_*
 * @depth: messages that may wait (the channel's depth)
 * @retries: only for a named queue, which always redelivers: as for a channel (3)
 * @replay: a new queue starts with up to this many of the channel's history
 * @reserved: zero
 */
struct hbuf_queue_params {
	uint32_t flags;
	uint32_t depth;
	uint32_t retries;
	uint32_t replay;
	uint64_t reserved[6];
};

/**
 * struct hbuf_end_params - how an end is opened
 * @channel: NULL accepts whatever the channel has or gets. The first writable
 *	client to give any sets them; later ones must match, or fail with -EEXIST.
 *	Until then those of a read-only client apply, if it comes before any sender.
 *	A subscriber cannot give any.
 * @queue_name: subscribe through a named queue. It stays, and goes on filling,
 *	until it is unlinked; its receivers share its messages.
 * @queue: subscribe with these. A queue that exists must have been created with the same.
 * @subscribe: receive every message from now on, not a share of them. Without
 *	@queue_name, the queue goes with this end.
 * @stay: no end of stream and no -EPIPE: wait for the next peer
 * @crashes: for a receiver: end with -ECONNRESET if a sender died; with @stay, once
 * @spare: zero
 * @reserved: zero
 */
struct hbuf_end_params {
	const struct hbuf_chan_params *channel;
	const char *queue_name;
	const struct hbuf_queue_params *queue;
	bool subscribe;
	bool stay;
	bool crashes;
	uint8_t spare;
	uint32_t reserved[9];
};

/**
 * hbuf_sender_open() - open a sending end of a channel, which is created if need be
 * @chan: out
 * @pool: a writable client, or any if HBUF_CHAN_READERS_SEND is set already
 * @name: 1 to 63 bytes; -ENAMETOOLONG beyond that
 * @params: the choices; -EINVAL for one that only a receiver has
 */
int hbuf_sender_open(struct hbuf_chan **chan, struct hbuf_pool *pool, const char *name,
		     const struct hbuf_end_params *params);

/**
 * hbuf_receiver_open() - open a receiving end of a channel, which is created if need be
 * @chan: out
 * @pool: a client
 * @name: 1 to 63 bytes; -ENAMETOOLONG beyond that
 * @params: the choices. Unless they subscribe, the end joins the shared queue.
 *
 * Return: 0; -EEXIST if the channel has no shared queue to join; -EDQUOT for a
 * queue beyond what the channel's parameters allow. If those come later, they
 * cut the queue's down instead.
 */
int hbuf_receiver_open(struct hbuf_chan **chan, struct hbuf_pool *pool, const char *name,
		       const struct hbuf_end_params *params);

#define HBUF_SEND (1U << 0)
#define HBUF_RECV (1U << 1)
#define HBUF_STAY (1U << 2)    /* as stay in struct hbuf_end_params */
#define HBUF_CRASHES (1U << 3) /* as crashes there */

/**
 * hbuf_chan_open() - hbuf_sender_open() or hbuf_receiver_open(), with flags
 * @chan: out
 * @pool: a client
 * @name: the channel
 * @flags: HBUF_SEND or HBUF_RECV, HBUF_STAY, HBUF_CRASHES
 * @params: as channel in &struct hbuf_end_params
 *
 * Prefer those two. This cannot refuse a flag of another family, such as
 * HBUF_RDONLY or HBUF_CHAN_DROP, which has the same value as one of its own.
 */
int hbuf_chan_open(struct hbuf_chan **chan, struct hbuf_pool *pool, const char *name,
		   unsigned int flags, const struct hbuf_chan_params *params);

/**
 * hbuf_subscribe() - hbuf_receiver_open() for a subscriber, with flags
 * @chan: out
 * @pool: a client
 * @name: the channel
 * @queue: as queue_name in &struct hbuf_end_params
 * @flags: HBUF_STAY, HBUF_CRASHES; as easily mistaken as those of hbuf_chan_open()
 * @params: as queue in &struct hbuf_end_params
 */
int hbuf_subscribe(struct hbuf_chan **chan, struct hbuf_pool *pool, const char *name,
		   const char *queue, unsigned int flags, const struct hbuf_queue_params *params);

/**
 * hbuf_chan_unlink() - remove a channel or a named queue, with the messages that wait
 * @pool: a writable client
 * @name: the channel
 * @queue: the queue, or NULL for the whole channel. Its open ends fail with -EIDRM.
 */
int hbuf_chan_unlink(struct hbuf_pool *pool, const char *name, const char *queue);

/**
 * hbuf_chan_close() - close an end. Messages that it received stay the client's.
 * @chan: may be NULL. Threads that are already waiting on it get -EBADF.
 */
void hbuf_chan_close(struct hbuf_chan *chan);

/**
 * hbuf_chan_abort() - close a sending end as if its process had died
 * @chan: may be NULL. A receiving end is simply closed.
 *
 * What it has sent is still delivered. Receivers that asked to hear of crashes
 * then get -ECONNRESET instead of the end of the stream.
 */
void hbuf_chan_abort(struct hbuf_chan *chan);

/**
 * hbuf_chan_interrupt() - end the waits on an end, in every thread, and leave it open
 * @chan: either end
 * @on: until this is called again with false, a call on the end fails with
 *	-ECANCELED instead of waiting. One that need not wait works as usual.
 *
 * So it does not matter whether the other thread has begun its wait yet. This
 * does not end a poll() or an io_uring request.
 */
int hbuf_chan_interrupt(struct hbuf_chan *chan, bool on);

/**
 * hbuf_chan_fd() - the end's descriptor, for poll() and epoll
 * @chan: keeps the descriptor
 *
 * A receiver is readable with a message, and also hung up at the end of the
 * stream. A sender is writable with room. Either is in error if a call would fail.
 *
 * Return: the descriptor, or -EOPNOTSUPP if the pool is embedded.
 */
int hbuf_chan_fd(struct hbuf_chan *chan);

/**
 * struct hbuf_chan_stats - the state of a receiver's queue; for a sender, of all of them
 * @sent: messages ever sent
 * @redelivered: times that one went back to the queue
 * @abandoned: messages given up after their last retry
 * @dropped: messages pushed out of a full queue
 * @queued: messages that wait; for a sender, in the longest queue
 * @held: messages received and not released
 * @crashed_senders: senders that died with their end open
 * @senders: open sending ends
 * @receivers: open receiving ends
 * @reserved: zero
 */
struct hbuf_chan_stats {
	uint64_t sent;
	uint64_t redelivered;
	uint64_t abandoned;
	uint64_t dropped;
	uint64_t queued;
	uint64_t held;
	uint64_t crashed_senders;
	uint32_t senders;
	uint32_t receivers;
	uint64_t reserved[8];
};

/**
 * hbuf_chan_stat() - the state of an end's channel now
 * @chan: either end
 * @stats: out
 */
int hbuf_chan_stat(struct hbuf_chan *chan, struct hbuf_chan_stats *stats);

/**
 * hbuf_send() - send a private buffer, which on success is no longer ours
 * @chan: a sending end
 * @buf: the buffer
 * @len: how much of it to send; -EMSGSIZE beyond its usable size
 * @tag: anything
 * @deadline: for room in the queue
 */
int hbuf_send(struct hbuf_chan *chan, void *buf, size_t len, uint64_t tag, uint64_t deadline);

/**
 * hbuf_send_msgs() - send messages in order, with one system call
 * @chan: a sending end
 * @msgs: each gives up its private buffer, or one reference, unless its flags say otherwise
 * @count: how many
 * @deadline: for room for all of them
 *
 * Return: how many were sent, up to the first failure; or that failure if none was.
 */
int hbuf_send_msgs(struct hbuf_chan *chan, struct hbuf_msg *msgs, unsigned int count,
		   uint64_t deadline);

/**
 * hbuf_flush() - wait until all that this end has sent has been received
 * @chan: a sending end
 * @deadline: when to give up
 *
 * A pool goes with its last client, so a sender that may be first should do this
 * before it leaves. Queues that drop are not waited for.
 */
int hbuf_flush(struct hbuf_chan *chan, uint64_t deadline);

/**
 * hbuf_wait_receivers() - wait until a channel has enough receivers, or none
 * @chan: a sending end
 * @count: the least number of open receiving ends; 0 waits until the last has gone
 * @deadline: when to give up
 */
int hbuf_wait_receivers(struct hbuf_chan *chan, unsigned int count, uint64_t deadline);

/**
 * hbuf_spin() - busy-wait on the mapped depth of a queue, with no system call after the first
 * @chan: a receiving end
 * @deadline: HBUF_NOWAIT only looks
 *
 * Return: how many messages wait; 0 if none does but hbuf_recv() may have an end
 * or an error to report; or an error. Another receiver may still get there first.
 */
int hbuf_spin(struct hbuf_chan *chan, uint64_t deadline);

/**
 * hbuf_recv() - receive a message, and with it a reference to release with hbuf_put()
 * @chan: a receiving end
 * @msg: out
 * @deadline: for a message
 *
 * Return: 1, or 0 at the end of the stream, or an error.
 */
int hbuf_recv(struct hbuf_chan *chan, struct hbuf_msg *msg, uint64_t deadline);

/**
 * hbuf_recv_msgs() - receive what is waiting, with one system call
 * @chan: a receiving end
 * @msgs: out
 * @count: room in @msgs
 * @deadline: for the first message
 *
 * Return: how many, or 0 at the end of the stream, or an error.
 */
int hbuf_recv_msgs(struct hbuf_chan *chan, struct hbuf_msg *msgs, unsigned int count,
		   uint64_t deadline);

/**
 * hbuf_recv_next() - release the last messages and receive more, with one system call
 * @chan: a receiving end
 * @msgs: each with a handle is released, and its handle zeroed. Start with zeros.
 *	One that was sent on from here, and so released already, is passed over.
 *	If you release one otherwise, or send a copy of the struct, zero its handle.
 * @count: the length of @msgs
 * @deadline: for the first message
 *
 * Return: as hbuf_recv_msgs(). If a release fails, nothing after it is done, and
 * the next call passes over that message.
 */
int hbuf_recv_next(struct hbuf_chan *chan, struct hbuf_msg *msgs, unsigned int count,
		   uint64_t deadline);

/**
 * DOC: Tables
 *
 * A table maps handles, or bare indexes, to 64-bit values. One in a pool is
 * shared by its clients, and can hold references to buffers instead: a value is
 * then a buffer's handle. A private table needs no pool and no module.
 *
 * Lookups take no lock and make no system call. By handle they fail with
 * -ESTALE, and by index with -ENOENT. Outputs may be NULL.
 */
#define HBUF_TABLE_BUFFERS (1U << 0)	   /* in a pool: each entry has a reference to a buffer */
#define HBUF_TABLE_SINGLE_THREAD (1U << 1) /* private: the caller serialises all but lookups */

/**
 * struct hbuf_table_params - what a table is created with
 * @flags: HBUF_TABLE_*
 * @max_entries: its indexes lie below this (2^20), at most 2^26. Memory follows use.
 * @reserved: zero
 */
struct hbuf_table_params {
	uint32_t flags;
	uint32_t max_entries;
	uint64_t reserved[4];
};

/**
 * hbuf_table_open() - open a table in a pool, which keeps it until it is unlinked
 * @table: out; a child of fork() can go on using it
 * @pool: a client
 * @name: 1 to 63 bytes
 * @flags: HBUF_CREATE, HBUF_EXCL
 * @params: if not NULL, a table that exists must have been created with the same
 */
int hbuf_table_open(struct hbuf_table **table, struct hbuf_pool *pool, const char *name,
		    unsigned int flags, const struct hbuf_table_params *params);

/**
 * hbuf_table_private() - make a table for this process alone
 * @table: out
 * @params: its size, and whether it needs a lock
 */
int hbuf_table_private(struct hbuf_table **table, const struct hbuf_table_params *params);

/**
 * hbuf_table_close() - close a table; only a private one loses its entries by this
 * @table: may be NULL
 */
void hbuf_table_close(struct hbuf_table *table);

/**
 * hbuf_table_unlink() - remove a table and its entries from a pool
 * @pool: a writable client
 * @name: the table. Where it is still open, lookups find nothing and other calls
 *	fail with -EIDRM.
 */
int hbuf_table_unlink(struct hbuf_pool *pool, const char *name);

#define HBUF_INSERT_PERSIST (1U << 0) /* stay with the pool, not go with this client */
#define HBUF_INSERT_CYCLIC (1U << 1)  /* the next free index after the last cyclic insert */
#define HBUF_INSERT_DIRECT (1U << 2)  /* no entry: the value, even and not zero, is its own key */

/**
 * hbuf_table_insert() - add an entry at the lowest free index
 * @table: the table; -ENOSPC if it is full
 * @value: anything, or a buffer's handle; the caller keeps its own reference
 * @flags: HBUF_INSERT_*
 * @key: out: a handle, or a direct key
 */
HBUF_HOT int hbuf_table_insert(struct hbuf_table *table, uint64_t value, unsigned int flags,
			       uint64_t *key);

/**
 * hbuf_table_insert_at() - add an entry at an index, or fail with -EEXIST if that is in use
 * @table: the table
 * @index: -ERANGE if the table has no such index
 * @value: as for hbuf_table_insert()
 * @flags: HBUF_INSERT_PERSIST
 * @handle: out
 */
int hbuf_table_insert_at(struct hbuf_table *table, uint32_t index, uint64_t value,
			 unsigned int flags, hbuf_handle *handle);

/**
 * hbuf_table_set() - add an entry at an index, or replace the one that is there
 * @table: the table
 * @index: -ERANGE if the table has no such index
 * @value: as for hbuf_table_insert()
 * @flags: HBUF_INSERT_PERSIST
 * @handle: out
 *
 * The old entry's handle goes stale, and no lookup finds the index empty meanwhile.
 */
int hbuf_table_set(struct hbuf_table *table, uint32_t index, uint64_t value, unsigned int flags,
		   hbuf_handle *handle);

/**
 * hbuf_table_lookup() - find a value by handle
 * @table: the table
 * @handle: the entry
 * @value: out
 */
int hbuf_table_lookup(const struct hbuf_table *table, hbuf_handle handle, uint64_t *value);

/**
 * hbuf_table_resolve() - find a value by handle or direct key
 * @table: the table
 * @key: from hbuf_table_insert()
 * @value: out
 */
int hbuf_table_resolve(const struct hbuf_table *table, uint64_t key, uint64_t *value);

/**
 * hbuf_table_at() - find a value, and its handle, by index
 * @table: the table
 * @index: where
 * @value: out
 * @handle: out
 */
int hbuf_table_at(struct hbuf_table *table, uint32_t index, uint64_t *value, hbuf_handle *handle);

/**
 * hbuf_key_is_direct() - whether a key stands for itself
 * @key: from hbuf_table_insert()
 */
bool hbuf_key_is_direct(uint64_t key);

/**
 * hbuf_handle_index() - the index that a handle has in its table
 * @handle: any handle
 */
uint32_t hbuf_handle_index(hbuf_handle handle);

/**
 * hbuf_table_get() - take a reference to the buffer that is at an index now
 * @table: a table of buffers. With hbuf_table_set() this makes a latest-value slot.
 * @index: where
 * @buffer: out: its handle, for hbuf_put()
 * @data: out
 * @len: out
 */
int hbuf_table_get(struct hbuf_table *table, uint32_t index, hbuf_handle *buffer, void **data,
		   size_t *len);

/**
 * hbuf_table_remove() - remove an entry, and in the same step look it up
 * @table: the table
 * @key: a handle; a direct key has nothing to remove, and just gives its value
 * @value: out, or NULL. In a table of buffers the entry's reference comes with it.
 */
HBUF_HOT int hbuf_table_remove(struct hbuf_table *table, uint64_t key, uint64_t *value);

/**
 * hbuf_table_remove_at() - hbuf_table_remove() by index
 * @table: the table
 * @index: where
 * @value: as for hbuf_table_remove()
 */
int hbuf_table_remove_at(struct hbuf_table *table, uint32_t index, uint64_t *value);

/**
 * hbuf_table_next() - iterate in order of index, while the table may change
 * @table: the table
 * @cursor: in and out; start with 0
 * @value: out
 * @handle: out
 *
 * Return: 1, or 0 after the last entry, or an error.
 */
int hbuf_table_next(struct hbuf_table *table, uint32_t *cursor, uint64_t *value,
		    hbuf_handle *handle);

/**
 * struct hbuf_table_stats - how full a table is
 * @count: entries
 * @free: indexes without one
 * @lowest_free: the lowest of those, or @max_entries
 * @max_entries: @count and @free together
 * @reserved: zero
 */
struct hbuf_table_stats {
	uint32_t count;
	uint32_t free;
	uint32_t lowest_free;
	uint32_t max_entries;
	uint64_t reserved[4];
};

/**
 * hbuf_table_stat() - how full a table is now
 * @table: the table
 * @stats: out
 */
int hbuf_table_stat(struct hbuf_table *table, struct hbuf_table_stats *stats);

/**
 * hbuf_table_dup() - insert an entry's value again, with attributes as for hbuf_dup()
 * @table: the table
 * @handle: the entry
 * @flags: HBUF_INSERT_PERSIST, HBUF_INSERT_CYCLIC
 * @copy: out
 */
int hbuf_table_dup(struct hbuf_table *table, hbuf_handle handle, unsigned int flags,
		   hbuf_handle *copy);

/**
 * DOC: Attributes
 *
 * An attribute is a 64-bit value on a buffer's handle or on an entry in one of the
 * pool's tables, under a keyval. Every client sees it, and it goes with the handle.
 *
 * Callbacks run only in the client that made the keyval, with no lock held, and
 * may call the library. When that client's own call ends an attribute, the call
 * runs the delete callback and returns its failure; this is the one case in which
 * a call that fails has still taken effect. Otherwise hbuf_events() runs it.
 */

/**
 * typedef hbuf_keyval - names a kind of attribute to every client of its pool
 */
typedef uint32_t hbuf_keyval;

#define HBUF_KEYVAL_COPY (1U << 0) /* a duplicate gets the same value; the default drops it */

/**
 * struct hbuf_keyval_params - how a keyval's attributes behave
 * @flags: HBUF_KEYVAL_*
 * @spare: zero
 * @on_copy: instead of HBUF_KEYVAL_COPY. Returns 1 to give the duplicate *@copy, 0 to
 *	give it nothing, or a negative errno that undoes the duplicate.
 * @on_delete: once for each attribute that is overwritten, is deleted or loses its
 *	handle, which may be stale by then. Returns 0 or a negative errno.
 * @on_destroy: once, when the keyval has been freed and its last attribute has
 *	gone, or else when the client is closed
 * @extra: passed to all three
 * @reserved: zero
 */
struct hbuf_keyval_params {
	uint32_t flags;
	uint32_t spare;
	int (*on_copy)(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle,
		       uint64_t value, uint64_t *copy, void *extra);
	int (*on_delete)(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle,
			 uint64_t value, void *extra);
	void (*on_destroy)(hbuf_keyval keyval, void *extra);
	void *extra;
	uint64_t reserved[4];
};

/**
 * hbuf_keyval_create() - make a keyval
 * @pool: a writable client, which becomes its maker
 * @name: 1 to 63 bytes; -EEXIST while another maker of it lives. A keyval outlives
 *	its maker, and the next takes it over, but not the attributes set so far.
 * @params: its callbacks
 * @keyval: out; the same for every client
 */
int hbuf_keyval_create(struct hbuf_pool *pool, const char *name,
		       const struct hbuf_keyval_params *params, hbuf_keyval *keyval);

/**
 * hbuf_keyval_find() - find a keyval by name, or fail with -ENOKEY
 * @pool: a client
 * @name: its name
 * @keyval: out
 */
int hbuf_keyval_find(struct hbuf_pool *pool, const char *name, hbuf_keyval *keyval);

/**
 * hbuf_keyval_free() - give up a keyval's name, and allow no more sets
 * @pool: its maker, or any writable client if that has died; otherwise -EREMOTE
 * @keyval: lasts until its last attribute has gone
 */
int hbuf_keyval_free(struct hbuf_pool *pool, hbuf_keyval keyval);

/**
 * hbuf_attr_set() - set or overwrite a buffer's attribute
 * @pool: a writable client
 * @handle: the buffer
 * @keyval: -ENOKEY if there is none such
 * @value: anything
 */
int hbuf_attr_set(struct hbuf_pool *pool, hbuf_handle handle, hbuf_keyval keyval, uint64_t value);

/**
 * hbuf_attr_get() - read a buffer's attribute
 * @pool: a client
 * @handle: the buffer
 * @keyval: -ENOKEY if there is none such, -ENODATA if it is not set on @handle
 * @value: out
 */
int hbuf_attr_get(struct hbuf_pool *pool, hbuf_handle handle, hbuf_keyval keyval, uint64_t *value);

/**
 * hbuf_attr_delete() - delete a buffer's attribute
 * @pool: a writable client
 * @handle: the buffer
 * @keyval: -ENOKEY if there is none such, -ENODATA if it is not set on @handle
 */
int hbuf_attr_delete(struct hbuf_pool *pool, hbuf_handle handle, hbuf_keyval keyval);

/**
 * hbuf_table_attr_set() - hbuf_attr_set() on a table's entry
 * @table: a pool's table; -EOPNOTSUPP for a private one
 * @handle: the entry
 * @keyval: as for hbuf_attr_set()
 * @value: anything
 */
int hbuf_table_attr_set(struct hbuf_table *table, hbuf_handle handle, hbuf_keyval keyval,
			uint64_t value);

/**
 * hbuf_table_attr_get() - hbuf_attr_get() on a table's entry
 * @table: a pool's table; -EOPNOTSUPP for a private one
 * @handle: the entry
 * @keyval: as for hbuf_attr_get()
 * @value: out
 */
int hbuf_table_attr_get(struct hbuf_table *table, hbuf_handle handle, hbuf_keyval keyval,
			uint64_t *value);

/**
 * hbuf_table_attr_delete() - hbuf_attr_delete() on a table's entry
 * @table: a pool's table; -EOPNOTSUPP for a private one
 * @handle: the entry
 * @keyval: as for hbuf_attr_delete()
 */
int hbuf_table_attr_delete(struct hbuf_table *table, hbuf_handle handle, hbuf_keyval keyval);

/**
 * DOC: Events
 *
 * What happens to a client's things while it is not looking.
 */

/**
 * enum hbuf_event_type - what an event tells
 * @HBUF_EVENT_SPACE: memory was freed since HBUF_ALLOC_NOTIFY: try again
 * @HBUF_EVENT_RETURNED: a lent buffer has only our reference left: hbuf_take() it
 * @HBUF_EVENT_ATTR_DELETED: an attribute went, and its delete callback has just run
 * @HBUF_EVENT_KEYVAL_DESTROYED: a freed keyval's last attribute has gone
 */
enum hbuf_event_type {
	HBUF_EVENT_SPACE = 1,
	HBUF_EVENT_RETURNED,
	HBUF_EVENT_ATTR_DELETED,
	HBUF_EVENT_KEYVAL_DESTROYED,
};

/**
 * struct hbuf_event - one event. Ignore types that you do not know.
 * @type: an &enum hbuf_event_type
 * @result: what the callback returned, if any
 * @handle: the handle concerned, if any
 * @keyval: the keyval concerned, if any
 * @spare: zero
 * @reserved: zero
 */
struct hbuf_event {
	uint32_t type;
	int32_t result;
	hbuf_handle handle;
	hbuf_keyval keyval;
	uint32_t spare;
	uint64_t reserved[2];
};

/**
 * hbuf_events() - read the client's events, and run the callbacks that wait
 * @pool: a client
 * @events: out
 * @count: room in @events
 * @deadline: for the first event
 *
 * Return: how many, or an error.
 */
int hbuf_events(struct hbuf_pool *pool, struct hbuf_event *events, unsigned int count,
		uint64_t deadline);

/**
 * DOC: Batches
 *
 * A batch runs a mix of operations in order with one system call, or one
 * io_uring request, and each has its own result. One thread at a time may use it.
 *
 * Each call that adds an operation returns its index, or an error if the batch
 * is full (-EMLINK) or the operation is plainly wrong. Its outputs are written
 * when the batch has run, and must stay valid until then. A private buffer that
 * it names belongs to the batch meanwhile, and comes back if the operation fails
 * or never runs.
 */
#define HBUF_BATCH_STOP (1U << 0) /* after a failure, the rest get -ECANCELED */

/**
 * hbuf_batch_create() - make an empty batch
 * @batch: out
 * @pool: a client
 * @capacity: from 1 to HBUF_BATCH_MAX operations
 * @flags: HBUF_BATCH_*
 */
int hbuf_batch_create(struct hbuf_batch **batch, struct hbuf_pool *pool, unsigned int capacity,
		      unsigned int flags);

/**
 * hbuf_batch_destroy() - free a batch, which must not be in a ring
 * @batch: may be NULL
 */
void hbuf_batch_destroy(struct hbuf_batch *batch);

/**
 * hbuf_batch_alloc() - add the operation of hbuf_alloc() to a batch
 * @batch: the batch
 * @size: bytes
 * @buf: out
 */
int hbuf_batch_alloc(struct hbuf_batch *batch, size_t size, void **buf);

/**
 * hbuf_batch_free() - add the operation of hbuf_free() to a batch
 * @batch: the batch
 * @buf: a private buffer
 */
int hbuf_batch_free(struct hbuf_batch *batch, void *buf);

/**
 * hbuf_batch_publish() - add the operation of hbuf_publish() to a batch
 * @batch: the batch
 * @buf: a private buffer
 * @len: how much of it others see
 * @handle: out
 */
int hbuf_batch_publish(struct hbuf_batch *batch, void *buf, size_t len, hbuf_handle *handle);

/**
 * hbuf_batch_get() - add the operation of hbuf_get() to a batch
 * @batch: the batch
 * @handle: the buffer
 * @data: out, or NULL
 * @len: out, or NULL
 */
int hbuf_batch_get(struct hbuf_batch *batch, hbuf_handle handle, void **data, size_t *len);

/**
 * hbuf_batch_put() - add the operation of hbuf_put() to a batch
 * @batch: the batch
 * @handle: the buffer
 */
int hbuf_batch_put(struct hbuf_batch *batch, hbuf_handle handle);

/**
 * hbuf_batch_send() - add the operation of hbuf_send_msgs() to a batch
 * @batch: the batch
 * @chan: a sending end
 * @msg: one message
 */
int hbuf_batch_send(struct hbuf_batch *batch, struct hbuf_chan *chan, struct hbuf_msg *msg);

/**
 * hbuf_batch_recv() - add the operation of hbuf_recv_msgs() to a batch
 * @batch: the batch
 * @chan: a receiving end
 * @msgs: out
 * @count: room in @msgs
 */
int hbuf_batch_recv(struct hbuf_batch *batch, struct hbuf_chan *chan, struct hbuf_msg *msgs,
		    unsigned int count);

/**
 * hbuf_batch_insert() - add the operation of hbuf_table_insert() to a batch
 * @batch: the batch
 * @table: a table of the same client
 * @value: anything, or a buffer's handle
 * @flags: HBUF_INSERT_PERSIST, HBUF_INSERT_CYCLIC
 * @handle: out
 */
int hbuf_batch_insert(struct hbuf_batch *batch, struct hbuf_table *table, uint64_t value,
		      unsigned int flags, hbuf_handle *handle);

/**
 * hbuf_batch_remove() - add the operation of hbuf_table_remove() to a batch
 * @batch: the batch
 * @table: a table of the same client
 * @handle: the entry
 * @value: out, or NULL
 */
int hbuf_batch_remove(struct hbuf_batch *batch, struct hbuf_table *table, hbuf_handle handle,
		      uint64_t *value);

/**
 * hbuf_batch_run() - run a batch once. Adding to it, or running it again, empties it first.
 * @batch: the batch
 * @deadline: for all of its waits
 *
 * Return: 0 if every operation succeeded, or else the first failure.
 */
int hbuf_batch_run(struct hbuf_batch *batch, uint64_t deadline);

/**
 * hbuf_batch_result() - what one operation of a batch that has run returned
 * @batch: the batch
 * @index: as returned when it was added
 */
int hbuf_batch_result(const struct hbuf_batch *batch, unsigned int index);

/**
 * DOC: io_uring
 *
 * The ring stays the caller's: these fill in a request that the caller got, and
 * the caller submits it. Some have a second half, to call with the completion's
 * result. As with the ring itself, one thread at a time may use a struct hbuf_ring.
 *
 * Attach a ring before it does any I/O on a pool's memory. If the process then
 * dies with I/O in flight, its buffers are not reused until that I/O is over.
 */
#define HBUF_RING_SLOTS (1U << 0) /* the ring has sparse tables of its own; use these slots */

/**
 * struct hbuf_ring_params - where in a ring's tables a pool goes
 * @flags: HBUF_RING_*. By default the ring must have no registered files or buffers.
 * @file_slot: one registered file
 * @buffer_slot: the first of as many registered buffers as the pool can have segments
 * @reserved: zero
 */
struct hbuf_ring_params {
	uint32_t flags;
	uint32_t file_slot;
	uint32_t buffer_slot;
	uint32_t reserved[5];
};

/**
 * hbuf_ring_attach() - register a pool with a ring
 * @attached: out
 * @pool: a client
 * @ring: set up by liburing. A child of fork() does not inherit it from here on.
 * @params: which of its slots to use
 *
 * Memory that cannot be registered is no failure: see hbuf_ring_fixed().
 */
int hbuf_ring_attach(struct hbuf_ring **attached, struct hbuf_pool *pool, struct io_uring *ring,
		     const struct hbuf_ring_params *params);

/**
 * hbuf_ring_detach() - undo hbuf_ring_attach(), with no I/O in flight, before the ring exits
 * @ring: may be NULL
 */
void hbuf_ring_detach(struct hbuf_ring *ring);

/**
 * hbuf_ring_fixed() - whether I/O has been using fixed buffers
 * @ring: an attached ring
 *
 * Return: 0; or why some goes unregistered, which works but costs more: -EROFS
 * for a read-only client, -ENOLCK if RLIMIT_MEMLOCK is too low.
 */
int hbuf_ring_fixed(const struct hbuf_ring *ring);

/**
 * hbuf_prep_read() - io_uring_prep_read() into a pool
 * @ring: an attached ring
 * @sqe: the request, which is left a no-op on failure
 * @fd: the file
 * @buf: in the pool; -EFAULT for any other memory
 * @len: how many bytes
 * @offset: where in the file
 */
int hbuf_prep_read(struct hbuf_ring *ring, struct io_uring_sqe *sqe, int fd, void *buf,
		   unsigned int len, uint64_t offset);

/**
 * hbuf_prep_write() - io_uring_prep_write() from a pool
 * @ring: an attached ring
 * @sqe: the request, which is left a no-op on failure
 * @fd: the file
 * @buf: in the pool; -EFAULT for any other memory
 * @len: how many bytes
 * @offset: where in the file
 */
int hbuf_prep_write(struct hbuf_ring *ring, struct io_uring_sqe *sqe, int fd, const void *buf,
		    unsigned int len, uint64_t offset);

/**
 * hbuf_prep_recv() - hbuf_recv_msgs() as a request that waits without a thread
 * @sqe: the request; on failure it is a no-op, with no second half
 * @chan: a receiving end
 * @msgs: out; the request's until hbuf_complete_recv()
 * @count: room in @msgs
 *
 * The request can be cancelled, or given a linked timeout.
 */
int hbuf_prep_recv(struct io_uring_sqe *sqe, struct hbuf_chan *chan, struct hbuf_msg *msgs,
		   unsigned int count);

/**
 * hbuf_complete_recv() - the second half of hbuf_prep_recv()
 * @chan: as prepared
 * @msgs: as prepared
 * @res: the completion's result
 *
 * Return: as hbuf_recv_msgs().
 */
int hbuf_complete_recv(struct hbuf_chan *chan, struct hbuf_msg *msgs, int res);

/**
 * hbuf_prep_send() - hbuf_send_msgs() as a request that waits without a thread
 * @sqe: the request; on failure it is a no-op, with no second half
 * @chan: a sending end
 * @msgs: the request's until hbuf_complete_send()
 * @count: how many
 *
 * The request can be cancelled, or given a linked timeout. It may stop short when
 * the queue fills. It fills in no handles, so flags need a published buffer.
 */
int hbuf_prep_send(struct io_uring_sqe *sqe, struct hbuf_chan *chan, struct hbuf_msg *msgs,
		   unsigned int count);

/**
 * hbuf_complete_send() - the second half of hbuf_prep_send()
 * @chan: as prepared
 * @msgs: as prepared
 * @count: as prepared
 * @res: the completion's result
 *
 * Return: as hbuf_send_msgs().
 */
int hbuf_complete_send(struct hbuf_chan *chan, struct hbuf_msg *msgs, unsigned int count, int res);

/**
 * hbuf_prep_batch() - hbuf_batch_run() with HBUF_NOWAIT as a request
 * @ring: an attached ring
 * @sqe: the request
 * @batch: the request's until hbuf_complete_batch()
 *
 * Linux 6.12 can lose the arguments of a batch that waits behind another request,
 * unless it has IOSQE_ASYNC. That flag is set here if the request before it
 * already has a link flag: add to sqe->flags, and do not overwrite them.
 */
int hbuf_prep_batch(struct hbuf_ring *ring, struct io_uring_sqe *sqe, struct hbuf_batch *batch);

/**
 * hbuf_complete_batch() - the second half of hbuf_prep_batch()
 * @batch: as prepared
 * @res: the completion's result
 *
 * Return: as hbuf_batch_run().
 */
int hbuf_complete_batch(struct hbuf_batch *batch, int res);

/**
 * DOC: Files
 *
 * Direct I/O on a regular file, at any offset and length. Large aligned
 * transfers go between pool buffers and the device with no copy. An accumulator
 * gathers small adjacent writes, and a sieve serves small reads from one larger
 * read. Reads see earlier writes, and the file is never padded.
 *
 * Calls on one file run one at a time, and signals do not end them. In a child
 * of fork() they fail with -EBADF, and closing writes nothing. Once the pool has
 * been closed, reads and writes fail with -EBADF, but what was gathered can
 * still be flushed.
 *
 * Errors here are the file system's, so explain them with hbuf_file_strerror().
 * A file takes no memory from its pool: -ENOSPC always means a full disk.
 */
struct hbuf_file;

#define HBUF_FILE_NO_ACCUMULATOR (1U << 0) /* every write goes to the file at once */
#define HBUF_FILE_NO_SIEVE (1U << 1)	   /* every read comes from the file */

/**
 * struct hbuf_file_params - how a file is opened
 * @flags: HBUF_FILE_NO_*
 * @mode: the permissions of a new file, before the umask (0666)
 * @accumulator_size: bytes (256 KiB), at most 1 GiB; it takes writes below a quarter of that
 * @sieve_size: likewise, for reads
 * @align: a power of two, from 512 bytes to 1 MiB, to use if statx() reports a
 *	smaller alignment or none. With none from either, I/O uses the page cache.
 * @reserved: zero
 */
struct hbuf_file_params {
	uint32_t flags;
	uint32_t mode;
	uint32_t accumulator_size;
	uint32_t sieve_size;
	uint32_t align;
	uint32_t reserved[11];
};

/**
 * hbuf_file_open() - open a file for I/O on a pool's buffers
 * @file: out
 * @pool: a client, which may be read-only
 * @path: a regular file; -EBADFD for anything else
 * @oflags: O_RDONLY or O_RDWR, and O_CREAT, O_EXCL, O_TRUNC and O_NOFOLLOW, as
 *	for open(). There is no O_WRONLY: to write part of a block is to read it.
 * @params: the choices
 *
 * The lack of direct I/O or of io_uring is no failure: see hbuf_file_stat().
 */
int hbuf_file_open(struct hbuf_file **file, struct hbuf_pool *pool, const char *path, int oflags,
		   const struct hbuf_file_params *params);

/**
 * hbuf_file_close() - write what was gathered, and close the file whatever happens
 * @file: may be NULL; no other call on it may be under way
 *
 * Return: 0, or why some bytes that a write accepted may be lost.
 */
int hbuf_file_close(struct hbuf_file *file);

/**
 * hbuf_file_read() - read, as pread() does
 * @file: the file
 * @buf: any memory; -EROFS if it is in the pool of a read-only client. All @len
 *	bytes may change, even if fewer are read.
 * @len: how many bytes
 * @offset: from where; the range must end by 2^62
 *
 * Return: how many were read, up to the end of the file or the first failure; or
 * that failure if none was.
 */
ssize_t hbuf_file_read(struct hbuf_file *file, void *buf, size_t len, uint64_t offset);

/**
 * hbuf_file_write() - write, as pwrite() does
 * @file: opened with O_RDWR
 * @buf: any memory, free for reuse on return
 * @len: how many bytes
 * @offset: to where; the range must end by 2^62
 *
 * If gathered bytes cannot be written they are kept, and each call that needs
 * them out of the way tries again and reports the failure.
 *
 * Return: how many were written or gathered, up to the first failure; or that
 * failure if none was. After a failure the rest of the range may hold old or new bytes.
 */
ssize_t hbuf_file_write(struct hbuf_file *file, const void *buf, size_t len, uint64_t offset);

#define HBUF_FILE_SYNC (1U << 0) /* then fdatasync(); if that ever fails, so does all flushing */

/**
 * hbuf_file_flush() - show others our writes to a range, and see theirs from here on
 * @file: the file
 * @len: how many bytes, or 0 for all that follow @offset
 * @offset: from where
 * @flags: HBUF_FILE_SYNC
 */
int hbuf_file_flush(struct hbuf_file *file, uint64_t len, uint64_t offset, unsigned int flags);

/**
 * hbuf_file_size() - the file's length, counting what was gathered; or an error
 * @file: the file
 */
int64_t hbuf_file_size(struct hbuf_file *file);

#define HBUF_FILE_USES_DIRECT (1U << 0) /* O_DIRECT, not the page cache */
#define HBUF_FILE_USES_URING (1U << 1)	/* io_uring for pool buffers, not pread() and pwrite() */
#define HBUF_FILE_USES_FIXED (1U << 2)	/* the pool is registered: see hbuf_ring_fixed() */

/**
 * struct hbuf_file_stats - how a file does its I/O
 * @uses: HBUF_FILE_USES_*
 * @align: what an offset and a length must be multiples of to avoid all copying
 * @mem_align: likewise, an address
 * @reads: read requests made of the kernel
 * @writes: write requests made of the kernel
 * @zero_copy: bytes that went straight between the pool and the device
 * @gathered: bytes that wait in the accumulator
 * @reserved: zero
 */
struct hbuf_file_stats {
	uint64_t uses;
	uint32_t align;
	uint32_t mem_align;
	uint64_t reads;
	uint64_t writes;
	uint64_t zero_copy;
	uint64_t gathered;
	uint64_t reserved[8];
};

/**
 * hbuf_file_stat() - how the file has done its I/O so far
 * @file: the file
 * @stats: out
 */
int hbuf_file_stat(struct hbuf_file *file, struct hbuf_file_stats *stats);

/**
 * hbuf_file_strerror() - hbuf_strerror() for the errors of hbuf_file_*()
 * @err: as a call returned it, or its negation
 */
const char *hbuf_file_strerror(int err);

/**
 * DOC: Inspection
 *
 * A report says who holds a pool's memory. Making one does not join the pool or
 * change it, and needs only the right to read its key file. A large pool is read
 * piece by piece, so while it is busy the figures may not add up exactly.
 *
 * Sizes are usable bytes. A buffer that several refer to counts for each of them.
 * Names and paths end in a NUL but may hold any other byte: escape them to print them.
 */

/**
 * struct hbuf_end_report - an open end
 * @channel: its channel's id, or 0 if that or its queue has been removed
 * @queue: for a receiver, its queue's id
 * @held: messages that its client has from that queue and has not released
 * @flags: HBUF_SEND or HBUF_RECV, HBUF_STAY, HBUF_CRASHES
 * @spare: zero
 * @reserved: zero
 */
struct hbuf_end_report {
	uint64_t channel;
	uint64_t queue;
	uint64_t held;
	uint32_t flags;
	uint32_t spare;
	uint64_t reserved[2];
};

#define HBUF_CLIENT_RDONLY (1U << 0)
#define HBUF_CLIENT_DEAD (1U << 1)   /* closed, but its memory waits for its I/O to end */
#define HBUF_CLIENT_EXITED (1U << 2) /* the process that opened it has gone */

/**
 * struct hbuf_client_report - a client, its process and its holdings
 * @id: counts from 1 within the pool, and is never reused
 * @quota: or 0 for none
 * @allocated: what it allocated and is still in use, wherever that is now
 * @owned: in its private buffers
 * @owned_buffers: how many those are
 * @cached: free, but in its threads' caches
 * @held: in the buffers that it has references to
 * @refs: its references
 * @flags: HBUF_CLIENT_*
 * @holds: its attached rings
 * @pid: the process that opened it, in the caller's namespace; 0 if that is outside
 * @uid: that process's effective user at the time
 * @comm: that process's name
 * @nr_ends: the length of @ends
 * @ends: those that it has open
 * @reserved: zero
 */
struct hbuf_client_report {
	uint64_t id;
	uint64_t quota;
	uint64_t allocated;
	uint64_t owned;
	uint64_t owned_buffers;
	uint64_t cached;
	uint64_t held;
	uint64_t refs;
	uint32_t flags;
	uint32_t holds;
	int32_t pid;
	uint32_t uid;
	char comm[16];
	size_t nr_ends;
	struct hbuf_end_report *ends;
	uint64_t reserved[8];
};

/**
 * enum hbuf_queue_kind - what a queue is for
 * @HBUF_QUEUE_SHARED: the receivers that do not subscribe
 * @HBUF_QUEUE_UNNAMED: one subscriber
 * @HBUF_QUEUE_NAMED: the subscribers that name it
 * @HBUF_QUEUE_HISTORY: the last messages, for late subscribers
 */
enum hbuf_queue_kind {
	HBUF_QUEUE_SHARED,
	HBUF_QUEUE_UNNAMED,
	HBUF_QUEUE_NAMED,
	HBUF_QUEUE_HISTORY,
};

/**
 * struct hbuf_queue_report - one of a channel's queues
 * @id: counts from 1 within the channel, and is never reused
 * @queued: messages that wait
 * @bytes: in their buffers
 * @held: messages received and not released
 * @redelivered: times that one went back to the queue
 * @abandoned: messages given up after their last retry
 * @dropped: messages pushed out by newer ones
 * @kind: an &enum hbuf_queue_kind
 * @flags: HBUF_QUEUE_BLOCK, if that is in force
 * @depth: messages that may wait
 * @receivers: its open ends
 * @name: empty unless it is a named queue
 * @reserved: zero
 */
struct hbuf_queue_report {
	uint64_t id;
	uint64_t queued;
	uint64_t bytes;
	uint64_t held;
	uint64_t redelivered;
	uint64_t abandoned;
	uint64_t dropped;
	uint32_t kind;
	uint32_t flags;
	uint32_t depth;
	uint32_t receivers;
	char name[64];
	uint64_t reserved[4];
};

/**
 * struct hbuf_chan_report - a channel
 * @id: counts from 1 within the pool, and is never reused
 * @sent: messages ever sent
 * @crashed_senders: senders that died with their end open
 * @senders: open sending ends
 * @receivers: open receiving ends
 * @params: with the defaults filled in
 * @name: its name
 * @nr_queues: the length of @queues
 * @queues: in order of id
 * @reserved: zero
 */
struct hbuf_chan_report {
	uint64_t id;
	uint64_t sent;
	uint64_t crashed_senders;
	uint32_t senders;
	uint32_t receivers;
	struct hbuf_chan_params params;
	char name[64];
	size_t nr_queues;
	struct hbuf_queue_report *queues;
	uint64_t reserved[4];
};

/**
 * struct hbuf_table_report - a table in a pool
 * @bytes: in the buffers that it has references to
 * @flags: HBUF_TABLE_BUFFERS or 0
 * @entries: how many it has
 * @max_entries: its limit
 * @spare: zero
 * @name: its name
 * @reserved: zero
 */
struct hbuf_table_report {
	uint64_t bytes;
	uint32_t flags;
	uint32_t entries;
	uint32_t max_entries;
	uint32_t spare;
	char name[64];
	uint64_t reserved[4];
};

#define HBUF_REPORT_NAMELESS (1U << 0) /* the key file has been removed */
#define HBUF_REPORT_STARVED (1U << 1)  /* an allocation is waiting for space */

/**
 * struct hbuf_report - a pool; the library allocates it, and later versions may add to it
 * @next: from hbuf_inspect_all(), the next pool's; or NULL
 * @path: opens the pool; NULL from hbuf_pool_inspect()
 * @id: random; the same as in fdinfo and traces
 * @features: HBUF_FEATURE_*
 * @committed: memory that the pool has now
 * @used: in buffers
 * @cached: free, but in some thread's cache
 * @high_water: the most that @used and @cached have come to together
 * @largest_free: the largest allocation that needs neither growth nor the caches
 * @buffers: buffers in use, private or published
 * @handles: published buffers
 * @pins: by dma-bufs and drivers
 * @pinned: their sizes, added up
 * @fragmentation: from 0 to 1: by how much @largest_free falls short of what is
 *	neither @used nor @cached, or of a segment if that is less
 * @flags: HBUF_REPORT_*
 * @spare: zero
 * @params: as from hbuf_pool_get_params()
 * @nr_clients: the length of @clients
 * @clients: in order of id
 * @nr_channels: the length of @channels
 * @channels: in order of id
 * @nr_tables: the length of @tables
 * @tables: those in the pool
 */
struct hbuf_report {
	struct hbuf_report *next;
	char *path;
	uint64_t id;
	uint64_t features;
	uint64_t committed;
	uint64_t used;
	uint64_t cached;
	uint64_t high_water;
	uint64_t largest_free;
	uint64_t buffers;
	uint64_t handles;
	uint64_t pins;
	uint64_t pinned;
	double fragmentation;
	uint32_t flags;
	uint32_t spare;
	struct hbuf_pool_params params;
	size_t nr_clients;
	struct hbuf_client_report *clients;
	size_t nr_channels;
	struct hbuf_chan_report *channels;
	size_t nr_tables;
	struct hbuf_table_report *tables;
};

/**
 * hbuf_inspect() - report on the pool that a key file names
 * @report: out
 * @path: the key file
 *
 * Return: as hbuf_pool_open() with HBUF_RDONLY.
 */
int hbuf_inspect(struct hbuf_report **report, const char *path);

/**
 * hbuf_inspect_all() - report on every pool that the caller could open
 * @first: out: a list in order of path, or NULL if there is none
 *
 * A pool whose key is a memfd, has been removed or lies in another mount namespace
 * is found if /proc shows the caller the descriptors of one of its clients. Its
 * path is then of the form /proc/PID/fd/N.
 */
int hbuf_inspect_all(struct hbuf_report **first);

/**
 * hbuf_pool_inspect() - report on a client's own pool, which may be embedded
 * @pool: a client
 * @report: out
 */
int hbuf_pool_inspect(struct hbuf_pool *pool, struct hbuf_report **report);

/**
 * hbuf_report_free() - free a report, and those that follow it
 * @report: may be NULL
 */
void hbuf_report_free(struct hbuf_report *report);

/*
 * A call would cost as much as this lookup does, so the compiler may use a copy.
 * That fixes one fact about a table for good: it starts with the address of its
 * struct hbuf_table_map, whose layout is part of the kernel's ABI.
 */
#if defined(__GNUC__) && __SIZEOF_POINTER__ == 8
extern __inline__ __attribute__((__gnu_inline__)) int hbuf_table_lookup(
	const struct hbuf_table *table, hbuf_handle handle, uint64_t *value)
{
	uint32_t index = (uint32_t)handle >> 1 & 0x3ffffff;
	const uint64_t *slot;
	const uint32_t *map;
	uint64_t found;

	__builtin_memcpy(&map, table, sizeof(map));
	if (__builtin_expect(!(handle & 1) || index >= __atomic_load_n(map, __ATOMIC_ACQUIRE), 0))
		return -ESTALE;
	slot = (const uint64_t *)(const void *)map + 512 + 2 * (size_t)index;
	if (__builtin_expect(__atomic_load_n(&slot[0], __ATOMIC_ACQUIRE) != handle, 0))
		return -ESTALE;
	found = __atomic_load_n(&slot[1], __ATOMIC_ACQUIRE);
	if (__builtin_expect(__atomic_load_n(&slot[0], __ATOMIC_RELAXED) != handle, 0))
		return -ESTALE;
	if (value)
		*value = found;
	return 0;
}
#endif

#ifdef __cplusplus
}
#endif

#endif
