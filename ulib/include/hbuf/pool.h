/* SPDX-License-Identifier: MIT */
/* Pools and their clients. */
#ifndef HBUF_H
#error "Include <hbuf.h> instead."
#endif

/**
 * DOC: Pools
 *
 * A pool is shared memory from which buffers are allocated. It is named by its key
 * file, an ordinary file whose permissions decide who may open the pool. Its memory
 * comes in segments, and it can grow by adding more of them.
 *
 * A struct hbuf_pool is one client of a pool. When the client is closed, or its
 * process dies, its buffers are freed and its references released. The pool itself
 * lasts until its last client has gone.
 *
 * The kernel module keeps the pools, unless HBUF_SERVER in the environment names the
 * socket of a server that keeps them instead. An embedded pool needs neither, and
 * serves only the process that made it.
 *
 * After fork(), the child's struct hbuf_pool is a new client of the same pool, and
 * owns nothing. Calls on the channel ends, rings and batches that the child inherits
 * fail with -EBADF, but it can close them. An embedded pool is copied instead, like
 * the rest of the parent's memory.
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
 * @size: bytes of memory that the pool starts with (64 MiB), rounded up to whole segments
 * @max_size: bytes that the pool may grow to (@size), at most 256 GiB
 * @segment_size: the step of growth, and the largest buffer (@size), at most 1 GiB.
 *	A pool has up to 1024 segments; if more than one, they are multiples of 2 MiB.
 * @quota: bytes that any one client may have allocated (no limit)
 * @reader_quota: bytes that all read-only clients together may have references to, or
 *	pin (no limit). Messages in their queues are limited by the channel's depth instead.
 * @align: a power of two, up to 2 MiB, that buffers are aligned to (64)
 * @align_from: @align applies only to buffers of at least this usable size (0)
 * @block_size: for each arena, the size of the blocks that it carves buffers of
 *	up to 32 KiB from (64 KiB, or less in a small pool), at most 1 MiB
 * @arena_of: for each allocation type, its arena (0). Small buffers of different arenas
 *	never share a block.
 * @provider: where the memory comes from: "pages" (the default), "contig", "memfd",
 *	or one that another module has registered; -ENXIO for an unknown name
 * @memory_flags: HBUF_MEMORY_*; -EOPNOTSUPP if the provider cannot do that
 * @node: with HBUF_MEMORY_NODE
 * @memory_fd: for "memfd", the memory; the caller still owns the descriptor, which cannot be 0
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
 * parameters, -EACCES if you may not open the key file, -ENODEV if the module is not
 * loaded, -EPERM if you may not open /dev/hbuf, -ENOMEM if the system lacks the memory,
 * -ENOBUFS if the user's or the server's limit on memory has been reached,
 * -ECONNREFUSED if no server listens on HBUF_SERVER.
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
 * hbuf_pool_connect() - hbuf_pool_open() or hbuf_pool_wait(), with a choice of server
 * @pool: out
 * @server: its socket; "" for the module; or NULL to go by HBUF_SERVER, as those two do
 * @path: the key file
 * @flags: as for hbuf_pool_open()
 * @params: likewise
 * @deadline: HBUF_NOWAIT, or else as for hbuf_pool_wait(), and then with no @params
 */
int hbuf_pool_connect(struct hbuf_pool **pool, const char *server, const char *path,
		      unsigned int flags, const struct hbuf_pool_params *params, uint64_t deadline);

/**
 * hbuf_pool_open_fd() - hbuf_pool_open() with a key file that is open already
 * @pool: out
 * @key_fd: the key file, which the caller still owns; if it is read-only, so is the client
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
 * hbuf_pool_close() - close a client, and release all of its buffers and references
 * @pool: may be NULL
 *
 * Pointers into the pool become invalid. Ends, rings and batches that are still
 * open fail with -EBADF from here on, and must still be closed; so do waits in
 * other threads. Senders end cleanly, and unreleased messages are redelivered.
 *
 * Other threads may be waiting in a call, or be in hbuf_read(), hbuf_write() or file
 * I/O. No other call may be under way.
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
 * @pool: a client; it owns the descriptor, which is made on first use
 *
 * A copy of the descriptor, or a pending poll on it, keeps neither the client nor its pool.
 * Once the client has gone, a poll returns POLLHUP.
 *
 * Return: the descriptor; -EOPNOTSUPP if the pool is embedded, or -EMFILE.
 */
int hbuf_pool_fd(const struct hbuf_pool *pool);

/**
 * hbuf_pool_key_fd() - the key file, to pass to hbuf_pool_open_fd() elsewhere
 * @pool: a client; it owns the descriptor, which is close-on-exec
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
#define HBUF_FEATURE_IMPORT (UINT64_C(1) << 11)	 /* hbuf_import() works */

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
 * @used: bytes in buffers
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
 * @pool: a writable client; every thread's cache is emptied first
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
 * hbuf_pool_trim() - give back free segments, down to the pool's initial size
 * @pool: a writable client
 *
 * Return: how many were given back. A segment that a ring or a device uses stays.
 */
int hbuf_pool_trim(struct hbuf_pool *pool);

/**
 * hbuf_pool_set_quota() - limit what this client may have allocated
 * @pool: a writable client
 * @quota: bytes, or 0 for the pool's own quota; -EDQUOT above that
 *
 * A buffer counts against the client that allocated it until it is freed, wherever it is sent.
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
