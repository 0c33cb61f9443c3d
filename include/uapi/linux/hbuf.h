/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * The ABI of /dev/hbuf. Documentation/reference/abi.rst walks through it; most programs
 * want <hbuf.h> instead.
 *
 * Layouts are the same on 32 and 64 bits. Unknown flags, and fields that a
 * request does not use but are not zero, are refused. A failed request or
 * operation leaves the client's buffers and references as they were, although an
 * allocation may have emptied caches and dropped messages in its search for space.
 *
 * Some identifiers differ from the manual's terms: a "notice" is an event, and
 * "readers" are read-only clients. A "hold" is the file that HBUF_IOC_HOLD returns,
 * whereas fields named "held" count references that have not been released.
 *
 * Each errno has one meaning throughout:
 *
 * EINVAL	a flag, field or combination that makes no sense
 * E2BIG	a struct is longer than this kernel knows, and its tail is not zero
 * ENOTTY	no such ioctl
 * EOPNOTSUPP	no such operation, or the pool's memory cannot do it
 * EFAULT	a bad address, or an offset at which no buffer starts
 * ENOTCONN	the client is not attached to a pool
 * EISCONN	the client is attached already
 * EBADF	the key, end or cache is not open, or not in that direction
 * EBADFD	the key is not a regular file
 * EROFS	the client is read-only
 * ENOENT	nothing has that key, name or index
 * EEXIST	it exists already, with other parameters or when it should not
 * ESTALE	the handle names nothing, or nothing any more
 * EALREADY	the client does not have that buffer or reference
 * EBUSY	someone else still has a reference to it
 * EMSGSIZE	the range does not lie within the buffer
 * EFBIG	larger than any buffer that this pool could have
 * ERANGE	the index is beyond the table's maximum
 * EIDRM	the table, channel or queue has been removed; or the key file has, and
 *		the peer that the call would wait for can no longer come
 * ENOKEY	there is no such keyval, or it has been freed
 * ENODATA	the handle has no such attribute
 * EREMOTE	the keyval is another client's
 * ENOSPC	the pool or table is full
 * EDQUOT	the client's quota is used up, or it asks for more than a channel allows
 * EMLINK	one of the HBUF_MAX_* counts, or the user's limit on pools, has been reached
 * ENOBUFS	the user's limit on pinned memory has been reached
 * ETOOMANYREFS	the user's limit on the kernel's records has been reached
 * ENOMEM	the system or the cgroup has no memory left
 * EAGAIN	it would have to wait, and the deadline is zero
 * ETIMEDOUT	the deadline passed
 * ECANCELED	it would have to wait, and HBUF_IOC_INTERRUPT forbids that
 * EINPROGRESS	with HBUF_OPF_LANE: the channel's lane is to be used instead
 * ENXIO	no provider has that name
 * EDOM		the buffer shares a page with another
 * EMEDIUMTYPE	a file, or an imported buffer, is of a kind that the call does not take
 * EPIPE	the receivers have all gone
 * ECONNRESET	the stream has ended, and one of its senders crashed
 * EPROTOTYPE	the channel has another type than the end expects
 * EOWNERDEAD	the receiver of a call's request died before it replied
 * ENOMSG	a call's request was released or dropped with no reply
 * EDESTADDRREQ	the message is not a request that this client has yet to reply to
 */
#ifndef _UAPI_LINUX_HBUF_H
#define _UAPI_LINUX_HBUF_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* Read-only clients cannot take the last quarter of a pool's clients or channels. */
#define HBUF_MAX_POOL_SIZE	(1ULL << 38)
#define HBUF_MAX_SEGMENT_SIZE	(1U << 30)
#define HBUF_MAX_SEGMENTS	1024
#define HBUF_MAX_ALIGN		(1U << 21)
#define HBUF_MAX_BLOCK_SIZE	(1U << 20)
#define HBUF_MAX_TYPES		16
#define HBUF_MAX_SLOTS		(1U << 26)
#define HBUF_MAX_NAME		64	/* with its NUL */
#define HBUF_MAX_CLIENTS	4096	/* of a pool */
#define HBUF_MAX_CACHES		8192	/* of a pool */
#define HBUF_MAX_CHANNELS	1024	/* of a pool */
#define HBUF_MAX_TABLES		1024	/* of a pool */
#define HBUF_MAX_KEYVALS	1024	/* of a pool, and so attributes of a handle */
#define HBUF_MAX_ENDS		4096	/* of a client */
#define HBUF_MAX_CALLS		4096	/* of an end */
#define HBUF_MAX_IMPORTS	4096	/* of a pool */
#define HBUF_MAX_ATTACHMENTS	1024	/* of a buffer, with their own, to any depth */
#define HBUF_MAX_HOLDS		1024	/* of a client */
#define HBUF_MAX_DEPTH		(1U << 20)
#define HBUF_MAX_QUEUES		256	/* subscribers' queues of a channel */
#define HBUF_MAX_HISTORY	4096
#define HBUF_MAX_RETRIES	65535
#define HBUF_MAX_BATCH		4096	/* operations, or messages in one transfer */

/* Deadlines are CLOCK_MONOTONIC nanoseconds. Zero never waits. */
#define HBUF_DEADLINE_NEVER	(~0ULL)

/* Every buffer starts on a grain, and mapped words count offsets in grains. */
#define HBUF_GRAIN_SHIFT	6

/*
 * Mappings
 *
 * The offset given to mmap() chooses what to map, always from its start and
 * with MAP_SHARED. No mapping keeps its client alive. A 32-bit process can give
 * an offset of only 44 bits, so there can be no more than 16 kinds.
 */
#define HBUF_MMAP_KIND_SHIFT	40
#define HBUF_MMAP_ID_SHIFT	16
#define HBUF_MMAP_OFFSET(kind, id) \
	((__u64)(kind) << HBUF_MMAP_KIND_SHIFT | (__u64)(id) << HBUF_MMAP_ID_SHIFT)

enum hbuf_mmap_kind {
	HBUF_MMAP_DATA,		/* the pool's memory; id 0 */
	HBUF_MMAP_TABLE,	/* struct hbuf_table_map, read-only; id 0 is the buffer table */
	HBUF_MMAP_CACHE,	/* struct hbuf_cache_map; not inherited by fork() */
	HBUF_MMAP_QUEUE,	/* struct hbuf_queue_map, read-only; id is a receiving end */
	HBUF_MMAP_LANE,		/* see <linux/hbuf_lane.h>; not inherited by fork() */
};

/* A handle is bit 0 set, a slot's index, then the slot's generation. */
#define HBUF_HANDLE_LIVE	1ULL
#define HBUF_HANDLE_GEN_SHIFT	27
#define HBUF_HANDLE_INDEX(handle) ((__u32)((handle) >> 1) & (HBUF_MAX_SLOTS - 1))

/* Set without HBUF_HANDLE_LIVE, a slot is between two entries or in a lane: ask the kernel. */
#define HBUF_SLOT_REPLACING	2ULL

/**
 * struct hbuf_slot - one entry of a table
 * @stamp: the entry's handle; even while the slot is free
 * @value: valid only if @stamp is the same before and after it is read
 */
struct hbuf_slot {
	__aligned_u64 stamp;
	__aligned_u64 value;
};

/* The value of a slot in the buffer table. */
#define HBUF_SLOT_OFFSET(value)	((__u64)(__u32)(value) << HBUF_GRAIN_SHIFT)
#define HBUF_SLOT_LEN(value)	((__u32)((value) >> 32))

/**
 * struct hbuf_table_map - a table, as mapped
 * @capacity: slots that may be read; touching others raises SIGBUS
 * @reserved: for later use
 * @slots: the entries
 */
struct hbuf_table_map {
	__u32 capacity;
	__u32 reserved[1023];
	struct hbuf_slot slots[];
};

#define HBUF_CACHE_STACKS	127
#define HBUF_STACK_ENTRIES	62

/**
 * struct hbuf_stack - buffers that a client owns but is not using
 * @top: how many of @entries are filled
 * @limit: for the client's own use
 * @entries: offsets, in grains
 */
struct hbuf_stack {
	__u32 top;
	__u32 limit;
	__u32 entries[HBUF_STACK_ENTRIES];
};

/**
 * struct hbuf_cache_map - one thread's cache, which the kernel can take back
 * @revoked: written by the kernel
 * @reserved: for later use
 * @stacks: what each one contains is up to the client
 *
 * To push or pop, store the new top and then load @revoked, with no fence
 * between. If it is set, a pop has not happened: put top back. Either way
 * follow with HBUF_OP_DRAIN or HBUF_OP_REFILL.
 */
struct hbuf_cache_map {
	__u32 revoked;
	__u32 reserved[63];
	struct hbuf_stack stacks[HBUF_CACHE_STACKS];
};

enum hbuf_queue_state {
	HBUF_QUEUE_GONE,	/* a receive would fail with EIDRM */
	HBUF_QUEUE_FLOWING,	/* it has senders, or expects some */
	HBUF_QUEUE_OVER,	/* it has none */
	HBUF_QUEUE_IN_LANE,	/* it flows, and newer messages than those counted are in a lane */
};

/**
 * struct hbuf_queue_map - a queue, as mapped for a receiver that spins
 * @count: messages that wait
 * @state: an &enum hbuf_queue_state
 */
struct hbuf_queue_map {
	__u32 count;
	__u32 state;
};

/**
 * struct hbuf_message - what read() and write() on a channel's end carry
 * @handle: the buffer; to send a private buffer, 0
 * @offset: where the data starts in the pool
 * @tag: any value, which the receiver gets unchanged
 * @seq: the message's number in the channel, from 1; ignored when sending
 * @len: the length of the data
 * @redeliveries: how many receivers died before releasing it; ignored when sending
 * @flags: when sending, as for HBUF_OP_SEND; zero when received
 * @reserved: zero
 */
struct hbuf_message {
	__aligned_u64 handle;
	__aligned_u64 offset;
	__aligned_u64 tag;
	__aligned_u64 seq;
	__u32 len;
	__u32 redeliveries;
	__u32 flags;
	__u32 reserved;
};

enum hbuf_notice_type {
	HBUF_NOTICE_SPACE = 1,		/* memory was freed; see HBUF_OPF_NOTIFY */
	HBUF_NOTICE_RETURNED,		/* only the lender's reference to handle remains */
	HBUF_NOTICE_ATTR_GONE,		/* handle had value under keyval id */
	HBUF_NOTICE_KEYVAL_GONE,	/* id's last event; value is how many came before */
};

/**
 * struct hbuf_notice - an event, as read() on a client returns it
 * @type: an &enum hbuf_notice_type
 * @id: the object concerned, if any
 * @handle: the handle concerned, if any
 * @value: depends on @type
 * @reserved: zero
 */
struct hbuf_notice {
	__u32 type;
	__u32 id;
	__aligned_u64 handle;
	__aligned_u64 value;
	__aligned_u64 reserved;
};

/* What a handle names. */
enum hbuf_content {
	HBUF_CONTENT_POOL,
	HBUF_CONTENT_DMABUF,
	HBUF_CONTENT_FENCE,	/* a sync_file */
};

/* A call's number, from the seq of its request. It is never 0. */
#define HBUF_CALL_NUMBER(seq)	((__u32)(seq) & 0x7fffffff)

/**
 * enum hbuf_op_code - the operations of a batch, with their inputs -> outputs
 * @HBUF_OP_NOP: nothing
 * @HBUF_OP_ALLOC: len, value (alignment or 0), index (type), id (the calling
 *	thread's cache or 0) -> offset, len (usable). Waits for space.
 * @HBUF_OP_FREE: offset
 * @HBUF_OP_EXTEND: offset, len -> len (usable). Grows a private buffer in place.
 * @HBUF_OP_REFILL: id (cache), index (stack), len (of a buffer), value (the top
 *	wanted). Takes only what is plainly free, and may add nothing.
 * @HBUF_OP_DRAIN: id (cache), index (stack), value (the top wanted)
 * @HBUF_OP_PUBLISH: offset, len -> handle. Turns a private buffer into a reference.
 * @HBUF_OP_GET: handle -> offset, len, index (type). Takes a reference.
 * @HBUF_OP_PUT: handle. Drops a reference.
 * @HBUF_OP_TAKE: handle -> offset, len (usable), index (type), value (1 if it is
 *	pinned, and so must not be cached). Turns the only reference into a
 *	private buffer.
 * @HBUF_OP_SEND: id (end), handle (or 0), offset, len, value (tag) -> handle.
 *	Waits for room.
 * @HBUF_OP_RECV: id (end), value (address of messages), len (their number)
 *	-> result (the number received; 0 ends the stream). Waits for one.
 *	With HBUF_OPF_LANE, also -> index (1 if a lane may have more).
 * @HBUF_OP_FLUSH: id (end). Waits until its messages have left every queue that blocks.
 * @HBUF_OP_NOTICES: value (address of events), len (their number) -> result
 *	(the number read). Waits for one.
 * @HBUF_OP_TABLE_INSERT: id, value -> handle. In a table of buffers a value is a
 *	buffer's handle, and the entry has a reference of its own.
 * @HBUF_OP_TABLE_SET: id, index, value -> handle
 * @HBUF_OP_TABLE_LOOKUP: id, handle (or index) -> handle, value
 * @HBUF_OP_TABLE_REMOVE: id, handle (or index) -> handle, value
 * @HBUF_OP_TABLE_STAT: id -> len (entries), index (the lowest free), offset (the
 *	maximum), value (HBUF_TABLEF_BUFFERS or 0)
 * @HBUF_OP_ATTR_SET: id (table, or 0 for a buffer), handle, index (keyval), value
 * @HBUF_OP_ATTR_GET: id, handle, index -> index, value, len (&enum hbuf_attr_dup)
 * @HBUF_OP_ATTR_DELETE: id, handle, index
 * @HBUF_OP_RECEIVERS: id (end), len. Waits for that many receivers; with 0, for none.
 * @HBUF_OP_SETTLE: handle. If that may be in a lane, brings the buffer table up to date.
 * @HBUF_OP_LANE_JOIN: id (end) -> index (its party). See <linux/hbuf_lane.h>.
 * @HBUF_OP_LANE_BIND: id (end), offset (of a private buffer) -> index (its slot)
 * @HBUF_OP_LANE_REPORT: id (end), and for a step that is in doubt, index (its slot) and
 *	handle -> result (1 if the lane has ended, and the end was counted as holding that).
 *	With HBUF_OPF_NOTIFY, the end's pollers are also woken once it has a message, or room.
 * @HBUF_OP_LANE_LEAVE: id (end). Ends the lane, if it still runs.
 * @HBUF_OP_ATTACH: offset (of a private buffer), handle -> result (its place, from 0). The
 *	buffer has a reference to handle until it is freed or taken, and must not be cached.
 *	HBUF_OPF_LEND also lends the client's own reference.
 * @HBUF_OP_DESCRIBE: handle (or 0, and the offset of a private buffer), index (0, or an
 *	attachment's place plus one) -> of that: handle, offset, len (for a dma-buf, its
 *	size), value (&enum hbuf_content), result (how many attachments it has)
 * @HBUF_OP_CALL: as SEND, on a calling end -> handle, result (the call's number). The
 *	request goes to the shared queue alone, and does not wait for room.
 * @HBUF_OP_ANSWER: id (end), index (a call's number, or 0 for any) -> index (the call that
 *	has ended, even in failure, or 0), and the reply's handle, offset, len and value (tag).
 *	Waits for it, and takes a reference.
 * @HBUF_OP_CANCEL: id (end), index (a call's number)
 * @HBUF_OP_REPLY: as SEND, on a receiving end, with index (the call's number). Also releases
 *	the request, unless that is the very buffer that it sends.
 */
enum hbuf_op_code {
	HBUF_OP_NOP,
	HBUF_OP_ALLOC,
	HBUF_OP_FREE,
	HBUF_OP_EXTEND,
	HBUF_OP_REFILL,
	HBUF_OP_DRAIN,
	HBUF_OP_PUBLISH,
	HBUF_OP_GET,
	HBUF_OP_PUT,
	HBUF_OP_TAKE,
	HBUF_OP_SEND,
	HBUF_OP_RECV,
	HBUF_OP_FLUSH,
	HBUF_OP_NOTICES,
	HBUF_OP_TABLE_INSERT,
	HBUF_OP_TABLE_SET,
	HBUF_OP_TABLE_LOOKUP,
	HBUF_OP_TABLE_REMOVE,
	HBUF_OP_TABLE_STAT,
	HBUF_OP_ATTR_SET,
	HBUF_OP_ATTR_GET,
	HBUF_OP_ATTR_DELETE,
	HBUF_OP_RECEIVERS,
	HBUF_OP_SETTLE,
	HBUF_OP_LANE_JOIN,
	HBUF_OP_LANE_BIND,
	HBUF_OP_LANE_REPORT,
	HBUF_OP_LANE_LEAVE,
	HBUF_OP_ATTACH,
	HBUF_OP_DESCRIBE,
	HBUF_OP_CALL,
	HBUF_OP_ANSWER,
	HBUF_OP_CANCEL,
	HBUF_OP_REPLY,
};

#define HBUF_OPF_KEEP		(1 << 0) /* SEND: the sender keeps a reference */
#define HBUF_OPF_LEND		(1 << 1) /* SEND: KEEP, then HBUF_NOTICE_RETURNED */
#define HBUF_OPF_NOWAIT		(1 << 2) /* any: as if the deadline were zero */
#define HBUF_OPF_NOTIFY		(1 << 3) /* ALLOC: after a refusal, HBUF_NOTICE_SPACE */
#define HBUF_OPF_ALL		(1 << 4) /* DRAIN: every stack */
#define HBUF_OPF_AT		(1 << 5) /* TABLE_LOOKUP, _REMOVE: by index, not by handle */
#define HBUF_OPF_NEXT		(1 << 6) /* TABLE_LOOKUP, ATTR_GET: the first from index on */
#define HBUF_OPF_REF		(1 << 7) /* TABLE_LOOKUP, _REMOVE: also GET value -> offset, len */
#define HBUF_OPF_CYCLIC		(1 << 8) /* TABLE_INSERT: after the last such, not the lowest */
#define HBUF_OPF_EXCL		(1 << 9) /* TABLE_SET: only if the index is free */
#define HBUF_OPF_PERSIST	(1 << 10) /* TABLE_INSERT, _SET: outlive this client */
#define HBUF_OPF_OWN		(1 << 11) /* NOTICES: only of what this client's operations did */
#define HBUF_OPF_COPY		(1 << 12) /* ATTR_SET: for a duplicate; the keyval may be freed */
#define HBUF_OPF_LANE		(1 << 13) /* SEND, RECV: the caller can use a lane */

/**
 * struct hbuf_op - one operation of a batch
 * @code: an &enum hbuf_op_code, which says what the other fields mean
 * @flags: HBUF_OPF_*
 * @result: out: a negative errno on failure
 * @id: an end, cache or table
 * @index: a place within it
 * @handle: a published buffer or an entry
 * @offset: a place in the pool's memory
 * @len: a length or a count
 * @value: anything else
 */
struct hbuf_op {
	__u16 code;
	__u16 flags;
	__s32 result;
	__u32 id;
	__u32 index;
	__aligned_u64 handle;
	__aligned_u64 offset;
	__aligned_u64 len;
	__aligned_u64 value;
};

#define HBUF_OPS_STOP		(1U << 0) /* run nothing after the first failure */

/**
 * struct hbuf_ops - a batch; the payload of IORING_OP_URING_CMD
 * @ops: the address of an array of &struct hbuf_op, updated in place
 * @count: its length
 * @flags: HBUF_OPS_*
 *
 * With cmd_op set to HBUF_IOC_BATCH it runs as that ioctl does with a deadline
 * of zero.
 */
struct hbuf_ops {
	__aligned_u64 ops;
	__u32 count;
	__u32 flags;
};

/**
 * struct hbuf_ioc_batch - HBUF_IOC_BATCH: run operations in order
 * @batch: the operations
 * @deadline: for all of their waits
 * @done: how many to skip; start with 0
 * @reserved: zero
 *
 * Returns the number of operations that have a result. If it fails instead, as
 * on a signal, it first stores that number in @done, so that the same call
 * carries on where this one stopped.
 */
struct hbuf_ioc_batch {
	struct hbuf_ops batch;
	__aligned_u64 deadline;
	__u32 done;
	__u32 reserved;
};

#define HBUF_MAX_PROVIDER_NAME	16	/* with its NUL */

#define HBUF_MEMF_NODE		(1U << 0) /* only from NUMA node @node */
#define HBUF_MEMF_DMA32		(1U << 1) /* only from below 4 GiB */

/**
 * struct hbuf_pool_config - what a pool is created with; zero asks for the default
 * @size: bytes committed at once, and never trimmed (64 MiB)
 * @max_size: bytes that it may grow to (@size)
 * @segment_size: the step of growth, and the largest buffer (@size, to 1 GiB)
 * @quota: bytes that each client starts with as its quota (no limit)
 * @reader_quota: bytes that read-only clients may have references to, together (no limit)
 * @align: a power of two that buffers are aligned to (one grain)
 * @align_from: the usable size from which @align applies
 * @block_size: for each arena, the blocks that small buffers are carved from
 * @arena_of: for each type, its arena
 * @provider: where the memory comes from ("pages"); padded with NULs
 * @memory_flags: HBUF_MEMF_*
 * @node: with HBUF_MEMF_NODE
 */
struct hbuf_pool_config {
	__aligned_u64 size;
	__aligned_u64 max_size;
	__aligned_u64 segment_size;
	__aligned_u64 quota;
	__aligned_u64 reader_quota;
	__u32 align;
	__u32 align_from;
	__u32 block_size[HBUF_MAX_TYPES];
	__u8 arena_of[HBUF_MAX_TYPES];
	char provider[HBUF_MAX_PROVIDER_NAME];
	__u32 memory_flags;
	__u32 node;
};

/*
 * Sizes
 *
 * A client's cache can reuse a buffer only if it knows what size the kernel would
 * give a request, so these rules are part of the ABI and never change.
 *
 * A small buffer is rounded up to a size class. Classes step by one grain up to
 * 1 KiB, and then by an eighth of a power of two. A larger buffer is rounded up to
 * whole units. Beyond 512 bytes, either wastes less than an eighth.
 */
#define HBUF_UNIT_SIZE		4096U
#define HBUF_MAX_SMALL_SIZE	(8 * HBUF_UNIT_SIZE)

/* The number, from 0, of the smallest class that has room for @size, which is not zero. */
static __inline__ __u32 hbuf_size_class(__u32 size)
{
	__u32 shift = 28 - (__u32)__builtin_clz((size - 1) | 512);

	return (shift - HBUF_GRAIN_SHIFT) * 8 + ((size - 1) >> shift);
}

/* The size of class number @nr. */
static __inline__ __u32 hbuf_class_size(__u32 nr)
{
	return nr < 8 ? (nr + 1) << HBUF_GRAIN_SHIFT : (nr % 8 + 9) << (nr / 8 + 5);
}

/* One step of hbuf_buffer_size(), which leaves out the pool's own alignment. */
static __inline__ __u32 __hbuf_round_size(__u32 size, __u32 align)
{
	if (size > HBUF_MAX_SMALL_SIZE || align > HBUF_UNIT_SIZE)
		return ((size - 1) | (HBUF_UNIT_SIZE - 1)) + 1;
	/* Small buffers lie side by side, so they are aligned only if their size is. */
	if (align)
		size = ((size - 1) | (align - 1)) + 1;
	return hbuf_class_size(hbuf_size_class(size));
}

/**
 * hbuf_buffer_size() - the usable size that HBUF_OP_ALLOC gives a request
 * @config: the pool's, from HBUF_IOC_INFO
 * @size: from 1 to the pool's segment size
 * @align: a power of two, or 0
 *
 * The pool's alignment goes by the usable size, not the size asked for, so that a
 * buffer can serve any later request that it is the right size for.
 */
static __inline__ __u32 hbuf_buffer_size(const struct hbuf_pool_config *config, __u32 size,
					 __u32 align)
{
	size = __hbuf_round_size(size, align);
	if (size >= config->align_from && config->align > align)
		size = __hbuf_round_size(size, config->align);
	return size;
}

#define HBUF_ATTACH_CREATE	(1U << 0) /* create the pool if there is none */
#define HBUF_ATTACH_EXCL	(1U << 1) /* with CREATE: fail if there is one */
#define HBUF_ATTACH_RDONLY	(1U << 2) /* read-only, even with a writable key */
#define HBUF_ATTACH_MATCH	(1U << 3) /* a pool that exists must match config */
#define HBUF_ATTACH_MEMORY_FD	(1U << 4) /* memory_fd is given */

/**
 * struct hbuf_ioc_attach - HBUF_IOC_ATTACH: make this descriptor a pool's client
 * @size: of this struct, as for every set-up call
 * @flags: HBUF_ATTACH_*
 * @key_fd: the key file; its open mode sets the client's rights
 * @memory_fd: the memory, for a provider that takes the user's own
 * @deadline: how long to wait for someone to create the pool
 * @config: for HBUF_ATTACH_CREATE and HBUF_ATTACH_MATCH
 */
struct hbuf_ioc_attach {
	__u32 size;
	__u32 flags;
	__s32 key_fd;
	__s32 memory_fd;
	__aligned_u64 deadline;
	struct hbuf_pool_config config;
};

/**
 * struct hbuf_ioc_object - the argument of the calls that need only a number
 * @size: of this struct
 * @flags: zero, unless the call names some
 * @value: zero, unless the call names one
 */
struct hbuf_ioc_object {
	__u32 size;
	__u32 flags;
	__aligned_u64 value;
};

#define HBUF_CAP_SHARED		(1ULL << 0) /* other processes can attach */
#define HBUF_CAP_POLL		(1ULL << 1) /* clients and ends have descriptors */
#define HBUF_CAP_URING		(1ULL << 2) /* batches can go through io_uring */
#define HBUF_CAP_PINNED		(1ULL << 3) /* the memory never moves or swaps */
#define HBUF_CAP_GROW		(1ULL << 4) /* segments can be added and trimmed */
#define HBUF_CAP_FIXED_IO	(1ULL << 5) /* io_uring can register the memory */
#define HBUF_CAP_EXPORT		(1ULL << 6) /* buffers can be exported as dma-bufs */
#define HBUF_CAP_DMA		(1ULL << 7) /* drivers can pin and map buffers */
#define HBUF_CAP_CONTIG		(1ULL << 8) /* each segment is physically contiguous */
#define HBUF_CAP_NODE		(1ULL << 9) /* the provider takes HBUF_MEMF_NODE */
#define HBUF_CAP_DMA32		(1ULL << 10) /* the provider takes HBUF_MEMF_DMA32 */
#define HBUF_CAP_IMPORT		(1ULL << 11) /* dma-bufs and sync_files can be imported */

#define HBUF_INFO_RDONLY	(1U << 0)

/**
 * struct hbuf_ioc_info - HBUF_IOC_INFO: what never changes; all but @size are outputs
 * @size: of this struct
 * @flags: HBUF_INFO_*
 * @pool_id: random, and the same for all clients of one pool
 * @caps: HBUF_CAP_*
 * @max_handles: the most slots that the buffer table can have
 * @reserved: zero
 * @config: with the defaults filled in
 */
struct hbuf_ioc_info {
	__u32 size;
	__u32 flags;
	__aligned_u64 pool_id;
	__aligned_u64 caps;
	__u32 max_handles;
	__u32 reserved;
	struct hbuf_pool_config config;
};

#define HBUF_STAT_RECLAIM	(1U << 0) /* first take back every cache */

/**
 * struct hbuf_ioc_stat - HBUF_IOC_STAT: how the pool is used; sizes are in bytes
 * @size: of this struct
 * @flags: HBUF_STAT_*; the rest are outputs
 * @committed: in segments that have memory
 * @used: in buffers, other than those in caches
 * @cached: in caches
 * @high_water: the most that @used and @cached have come to together
 * @largest: the largest allocation that would succeed with caches left alone
 * @buffers: buffers, other than those in caches
 * @handles: those of them that are published
 * @clients: live clients
 * @dead_clients: dead clients whose memory still waits for their holds
 * @own_quota: this client's quota, or 0 for none
 * @own_used: what of @used counts against it
 * @own_buffers: this client's private buffers, other than those in caches
 * @own_refs: this client's references
 * @type_used: @used, by type
 * @segments: a bit for each segment that has memory
 */
struct hbuf_ioc_stat {
	__u32 size;
	__u32 flags;
	__aligned_u64 committed;
	__aligned_u64 used;
	__aligned_u64 cached;
	__aligned_u64 high_water;
	__aligned_u64 largest;
	__aligned_u64 buffers;
	__aligned_u64 handles;
	__u32 clients;
	__u32 dead_clients;
	__aligned_u64 own_quota;
	__aligned_u64 own_used;
	__aligned_u64 own_buffers;
	__aligned_u64 own_refs;
	__aligned_u64 type_used[HBUF_MAX_TYPES];
	__aligned_u64 segments[HBUF_MAX_SEGMENTS / 64];
};

#define HBUF_CHANF_REDELIVER	(1U << 0) /* a dead receiver's messages go to another */
#define HBUF_CHANF_BROADCAST	(1U << 1) /* there is no shared queue, only subscribers' */
#define HBUF_CHANF_DROP		(1U << 2) /* no queue blocks the sender */
#define HBUF_CHANF_READERS_BLOCK (1U << 3) /* read-only subscribers' queues may block */
#define HBUF_CHANF_READERS_SEND	(1U << 4) /* read-only clients may forward to it */
/* Use a lane where possible. It need not match, and needs no HBUF_END_CONFIG. */
#define HBUF_CHANF_FAST		(1U << 5)

/**
 * struct hbuf_chan_config - how a channel behaves; zero asks for the default
 * @flags: HBUF_CHANF_*
 * @depth: messages that may wait in the shared queue; the most in any other (256)
 * @senders: senders that must have come before the stream can end (1)
 * @retries: how often the shared queue may redeliver one message (3)
 * @max_queues: subscribers' queues (16)
 * @max_held: unreleased messages that a client may have from one queue (no limit)
 * @history: messages kept for late subscribers (none)
 * @reserved: zero
 */
struct hbuf_chan_config {
	__u32 flags;
	__u32 depth;
	__u32 senders;
	__u32 retries;
	__u32 max_queues;
	__u32 max_held;
	__u32 history;
	__u32 reserved[5];
};

#define HBUF_QUEUEF_BLOCK	(1U << 0) /* when full, block the sender; else drop the oldest */

/**
 * struct hbuf_queue_config - what a subscriber asks for; zero asks for the default
 * @flags: HBUF_QUEUEF_*
 * @depth: messages that may wait (the channel's)
 * @retries: how often a named queue may redeliver one message (3)
 * @replay: how many of the channel's history a new queue starts with
 */
struct hbuf_queue_config {
	__u32 flags;
	__u32 depth;
	__u32 retries;
	__u32 replay;
};

#define HBUF_END_SEND		(1U << 0)
#define HBUF_END_RECV		(1U << 1)
#define HBUF_END_CONFIG		(1U << 2) /* config is given */
#define HBUF_END_STAY		(1U << 3) /* when the other side has gone, wait for the next */
#define HBUF_END_CRASHES	(1U << 4) /* RECV: ECONNRESET if a sender crashed */
#define HBUF_END_SUBSCRIBE	(1U << 5) /* RECV: not from the shared queue, but from queue */
#define HBUF_END_QUEUE_CONFIG	(1U << 6) /* SUBSCRIBE: queue_config is given */
#define HBUF_END_CALL		(1U << 7) /* neither SEND nor RECV: it makes calls */

/**
 * struct hbuf_ioc_end_open - HBUF_IOC_END_OPEN: open one end of a channel
 * @size: of this struct
 * @flags: HBUF_END_*
 * @name: the channel, which is created if need be; padded with NULs
 * @config: the first writable client to give one sets it; later ones must match
 * @queue: the name of a queue that outlives its receivers, or empty for one of its own
 * @queue_config: a queue that exists must match it
 * @type: what the messages are, or empty to take any. The first writable client to give
 *	one sets the channel's. An end that came before, and expects another, then fails.
 *
 * Returns the end's id. If it fails with EPROTOTYPE, @type has become the channel's.
 */
struct hbuf_ioc_end_open {
	__u32 size;
	__u32 flags;
	char name[HBUF_MAX_NAME];
	struct hbuf_chan_config config;
	char queue[HBUF_MAX_NAME];
	struct hbuf_queue_config queue_config;
	char type[HBUF_MAX_NAME];
};

/**
 * struct hbuf_ioc_chan_unlink - HBUF_IOC_CHAN_UNLINK: remove a channel or a queue
 * @size: of this struct
 * @flags: zero
 * @name: the channel
 * @queue: one of its named queues, or empty for the whole channel
 */
struct hbuf_ioc_chan_unlink {
	__u32 size;
	__u32 flags;
	char name[HBUF_MAX_NAME];
	char queue[HBUF_MAX_NAME];
};

/**
 * struct hbuf_ioc_end_stat - HBUF_IOC_END_STAT: the state of an end's channel
 * @size: of this struct
 * @id: the end; the rest are outputs
 * @sent: messages ever sent
 * @redelivered: times that one went back to a queue
 * @abandoned: messages given up after their last retry
 * @dropped: messages pushed out of a full queue
 * @queued: messages that wait in this end's queue; for a sender, the longest
 * @held: messages received from that queue and not released
 * @senders: open sending ends
 * @receivers: open receiving ends
 * @crashed_senders: sending ends that went without HBUF_IOC_END_CLOSE
 * @config: with the defaults filled in
 * @type: the channel's, or empty
 * @expected: the type that the end was opened with
 */
struct hbuf_ioc_end_stat {
	__u32 size;
	__u32 id;
	__aligned_u64 sent;
	__aligned_u64 redelivered;
	__aligned_u64 abandoned;
	__aligned_u64 dropped;
	__aligned_u64 queued;
	__aligned_u64 held;
	__u32 senders;
	__u32 receivers;
	__aligned_u64 crashed_senders;
	struct hbuf_chan_config config;
	char type[HBUF_MAX_NAME];
	char expected[HBUF_MAX_NAME];
};

#define HBUF_IMPORTF_READERS	(1U << 0) /* read-only clients may have the dma-buf too */

/**
 * struct hbuf_ioc_import - HBUF_IOC_IMPORT: have a private buffer stand for another driver's file
 * @size: of this struct
 * @flags: HBUF_IMPORTF_*
 * @fd: a dma-buf or a sync_file, which the buffer keeps until it is freed
 * @reserved: zero
 * @offset: the buffer, which must not be cached afterwards. Publish it with a length of 0.
 */
struct hbuf_ioc_import {
	__u32 size;
	__u32 flags;
	__s32 fd;
	__u32 reserved;
	__aligned_u64 offset;
};

#define HBUF_TABLEF_BUFFERS	(1U << 0) /* entries are references, not plain values */
#define HBUF_TABLEF_CREATE	(1U << 1) /* create the table if there is none */
#define HBUF_TABLEF_EXCL	(1U << 2) /* with CREATE: fail if there is one */
#define HBUF_TABLEF_MATCH	(1U << 3) /* one that exists must match BUFFERS and limit */

/* What a duplicate does with an attribute. */
enum hbuf_attr_dup {
	HBUF_ATTR_DROP,
	HBUF_ATTR_COPY,
	HBUF_ATTR_ASK,		/* the keyval's maker decides */
	HBUF_ATTR_ASK_ELSEWHERE, /* output only: and this client is not it */
};

#define HBUF_KEYVALF_NOTICES	(1U << 0) /* the maker wants HBUF_NOTICE_*_GONE */

/**
 * struct hbuf_ioc_named - the argument of the calls that go by a name
 * @size: of this struct
 * @flags: zero, unless the call names some
 * @value: zero, unless the call names one
 * @name: padded with NULs
 */
struct hbuf_ioc_named {
	__u32 size;
	__u32 flags;
	__aligned_u64 value;
	char name[HBUF_MAX_NAME];
};

/*
 * Inspection
 *
 * A pool is described by a run of records, the pool's own first. Skip types that
 * you do not know; a known one may grow at its end. A pool gives ids to its clients
 * and channels, and a channel to its queues, counting from 1 and never reusing one.
 * Sizes are usable bytes; that of a message, an entry or a reference includes its
 * buffer's attachments. Names are padded with NULs.
 */
enum hbuf_record_type {
	HBUF_RECORD_POOL = 1,
	HBUF_RECORD_PATH,	/* only with HBUF_INSPECTF_NEXT */
	HBUF_RECORD_CLIENT,
	HBUF_RECORD_END,	/* of the last client */
	HBUF_RECORD_CHANNEL,
	HBUF_RECORD_QUEUE,	/* of the last channel */
	HBUF_RECORD_TABLE,
	HBUF_RECORD_PIN,	/* only the oldest HBUF_MAX_PIN_RECORDS */
};

/**
 * struct hbuf_record - what every record starts with
 * @type: an &enum hbuf_record_type
 * @size: of the whole record, a multiple of 8
 */
struct hbuf_record {
	__u32 type;
	__u32 size;
};

#define HBUF_POOLF_NAMELESS	(1U << 0) /* its key file has been removed */
#define HBUF_POOLF_STARVED	(1U << 1) /* an allocation is waiting for space */

/**
 * struct hbuf_pool_record - HBUF_RECORD_POOL
 * @head: its type and size
 * @id: as in &struct hbuf_ioc_info
 * @caps: HBUF_CAP_*
 * @committed: in segments that have memory
 * @allocated: in buffers, those in caches included
 * @high_water: the most that @allocated has been
 * @largest_free: the largest allocation that would succeed with no growth or reclaim
 * @buffers: how many make up @allocated
 * @handles: those of them that are published
 * @pins: by dma-bufs and drivers
 * @pinned: their sizes, added up
 * @flags: HBUF_POOLF_*
 * @reserved: zero
 * @config: with the defaults filled in
 * @imports: dma-bufs and sync_files that it keeps
 * @imported: the sizes of those dma-bufs, added up
 */
struct hbuf_pool_record {
	struct hbuf_record head;
	__aligned_u64 id;
	__aligned_u64 caps;
	__aligned_u64 committed;
	__aligned_u64 allocated;
	__aligned_u64 high_water;
	__aligned_u64 largest_free;
	__aligned_u64 buffers;
	__aligned_u64 handles;
	__aligned_u64 pins;
	__aligned_u64 pinned;
	__u32 flags;
	__u32 reserved;
	struct hbuf_pool_config config;
	__aligned_u64 imports;
	__aligned_u64 imported;
};

/**
 * struct hbuf_path_record - HBUF_RECORD_PATH
 * @head: its type and size
 * @path: the key file, from the caller's root
 */
struct hbuf_path_record {
	struct hbuf_record head;
	char path[];
};

#define HBUF_CLIENTF_RDONLY	(1U << 0)
#define HBUF_CLIENTF_DEAD	(1U << 1) /* its memory waits for its holds */
#define HBUF_CLIENTF_EXITED	(1U << 2) /* the process that made it has gone */

#define HBUF_MAX_COMM		16	/* with its NUL */

/**
 * struct hbuf_client_record - HBUF_RECORD_CLIENT
 * @head: its type and size
 * @id: within the pool
 * @quota: or 0 for none
 * @allocated: what it allocated and is not yet free, wherever that is now; less @cached
 * @owned: in its private buffers, other than those in caches
 * @owned_buffers: how many those are
 * @cached: in its caches
 * @cached_buffers: how many buffers that is
 * @held: in the buffers that it has references to; each received message counts
 * @refs: how many times it can put a handle
 * @flags: HBUF_CLIENTF_*
 * @holds: those that are open
 * @pid: the process that attached or cloned it, in the caller's namespace; 0 if outside
 * @uid: that process's effective user at the time, in the caller's namespace
 * @comm: that process's name
 * @wanted: the size of an allocation that waits, or that asked for HBUF_NOTICE_SPACE; or 0
 */
struct hbuf_client_record {
	struct hbuf_record head;
	__aligned_u64 id;
	__aligned_u64 quota;
	__aligned_u64 allocated;
	__aligned_u64 owned;
	__aligned_u64 owned_buffers;
	__aligned_u64 cached;
	__aligned_u64 cached_buffers;
	__aligned_u64 held;
	__aligned_u64 refs;
	__u32 flags;
	__u32 holds;
	__s32 pid;
	__u32 uid;
	char comm[HBUF_MAX_COMM];
	__aligned_u64 wanted;
};

/**
 * struct hbuf_end_record - HBUF_RECORD_END
 * @head: its type and size
 * @channel: its channel's id, or 0 if that or its queue has been removed
 * @queue: for a receiver, its queue's id
 * @held: messages that its client has from that queue and has not released
 * @id: within its client
 * @flags: HBUF_END_*, as it was opened
 * @waiting: 1 if a thread sleeps in a call on it
 * @calls: those of a calling end that it has not yet collected
 */
struct hbuf_end_record {
	struct hbuf_record head;
	__aligned_u64 channel;
	__aligned_u64 queue;
	__aligned_u64 held;
	__u32 id;
	__u32 flags;
	__u32 waiting;
	__u32 calls;
};

/**
 * struct hbuf_channel_record - HBUF_RECORD_CHANNEL
 * @head: its type and size
 * @id: within the pool
 * @sent: messages ever sent
 * @crashed_senders: sending ends that went without HBUF_IOC_END_CLOSE
 * @senders: open sending ends
 * @receivers: open receiving ends
 * @config: with the defaults filled in
 * @name: its name
 * @type: or empty
 * @recent: messages sent in the last @recent_ms, or 0 after some seconds with none
 * @recent_ms: usually from one to two seconds; 0 if @recent is
 * @callers: open calling ends
 */
struct hbuf_channel_record {
	struct hbuf_record head;
	__aligned_u64 id;
	__aligned_u64 sent;
	__aligned_u64 crashed_senders;
	__u32 senders;
	__u32 receivers;
	struct hbuf_chan_config config;
	char name[HBUF_MAX_NAME];
	char type[HBUF_MAX_NAME];
	__aligned_u64 recent;
	__u32 recent_ms;
	__u32 callers;
};

enum hbuf_kind_of_queue {
	HBUF_KIND_SHARED,
	HBUF_KIND_UNNAMED,
	HBUF_KIND_NAMED,
	HBUF_KIND_HISTORY,
};

/**
 * struct hbuf_queue_record - HBUF_RECORD_QUEUE
 * @head: its type and size
 * @id: within its channel
 * @queued: messages that wait
 * @bytes: in their buffers; each message counts
 * @held: messages received and not released
 * @redelivered: times that one came back
 * @abandoned: messages given up after their last retry
 * @dropped: messages pushed out by newer ones
 * @kind: an &enum hbuf_kind_of_queue
 * @flags: HBUF_QUEUEF_*, as in force
 * @depth: as in force
 * @receivers: its open ends
 * @name: for HBUF_KIND_NAMED
 * @oldest_ms: how long its first message has waited. Time in a lane does not count.
 */
struct hbuf_queue_record {
	struct hbuf_record head;
	__aligned_u64 id;
	__aligned_u64 queued;
	__aligned_u64 bytes;
	__aligned_u64 held;
	__aligned_u64 redelivered;
	__aligned_u64 abandoned;
	__aligned_u64 dropped;
	__u32 kind;
	__u32 flags;
	__u32 depth;
	__u32 receivers;
	char name[HBUF_MAX_NAME];
	__aligned_u64 oldest_ms;
};

/**
 * struct hbuf_table_record - HBUF_RECORD_TABLE
 * @head: its type and size
 * @bytes: in the buffers that it has references to; each entry counts
 * @id: as HBUF_IOC_TABLE_OPEN returns it
 * @flags: HBUF_TABLEF_BUFFERS or 0
 * @entries: how many it has
 * @max_entries: its limit
 * @name: its name
 */
struct hbuf_table_record {
	struct hbuf_record head;
	__aligned_u64 bytes;
	__u32 id;
	__u32 flags;
	__u32 entries;
	__u32 max_entries;
	char name[HBUF_MAX_NAME];
};

#define HBUF_MAX_PIN_RECORDS	256

/**
 * struct hbuf_pin_record - HBUF_RECORD_PIN
 * @head: its type and size
 * @client: the id of the one that exported the buffer, or gave it to a driver; it may be gone
 * @handle: the buffer's, or 0 if it has none now
 * @offset: where the buffer lies
 * @bytes: its size
 * @pid: as in that client's record
 * @uid: likewise
 * @comm: likewise
 */
struct hbuf_pin_record {
	struct hbuf_record head;
	__aligned_u64 client;
	__aligned_u64 handle;
	__aligned_u64 offset;
	__aligned_u64 bytes;
	__s32 pid;
	__u32 uid;
	char comm[HBUF_MAX_COMM];
};

/* With one of these the descriptor need not be attached. With neither, its own pool is meant. */
#define HBUF_INSPECTF_KEY	(1U << 0) /* the pool of key_fd */
#define HBUF_INSPECTF_NEXT	(1U << 1) /* the next whose key the caller can open by path */

/**
 * struct hbuf_ioc_inspect - HBUF_IOC_INSPECT: describe a pool without joining or changing it
 * @size: of this struct
 * @flags: HBUF_INSPECTF_*
 * @key_fd: with HBUF_INSPECTF_KEY: open for reading
 * @len: room at @records
 * @records: the address to write them to
 * @after: with HBUF_INSPECTF_NEXT: the last pool's id, or 0; ENOENT if none is left
 *
 * Returns the length of all the records. If that is more than @len, ignore what
 * was written, and call again with more room.
 */
struct hbuf_ioc_inspect {
	__u32 size;
	__u32 flags;
	__s32 key_fd;
	__u32 len;
	__aligned_u64 records;
	__aligned_u64 after;
};

#define HBUF_IOC_TYPE		0xBD

/* The engine, on a client. */
#define HBUF_IOC_BATCH		_IOWR(HBUF_IOC_TYPE, 0x00, struct hbuf_ioc_batch)

/*
 * Set-up calls, on a client. Each struct starts with its size and may grow.
 * Those without a struct of their own take struct hbuf_ioc_object.
 */
#define HBUF_IOC_INFO		_IO(HBUF_IOC_TYPE, 0x01)
#define HBUF_IOC_STAT		_IO(HBUF_IOC_TYPE, 0x02)
/* Commit segments until the pool has value bytes. */
#define HBUF_IOC_GROW		_IO(HBUF_IOC_TYPE, 0x03)
/* Give back free segments that no hold or pin keeps. Returns how many. */
#define HBUF_IOC_TRIM		_IO(HBUF_IOC_TYPE, 0x04)
/* Set this client's quota to value, at most the pool's; 0 restores that. */
#define HBUF_IOC_QUOTA		_IO(HBUF_IOC_TYPE, 0x05)
/* Returns the id of a new cache for buffers of type value. */
#define HBUF_IOC_CACHE_OPEN	_IO(HBUF_IOC_TYPE, 0x06)
/* Free the buffers in cache value, and close it. */
#define HBUF_IOC_CACHE_CLOSE	_IO(HBUF_IOC_TYPE, 0x07)
#define HBUF_IOC_END_OPEN	_IO(HBUF_IOC_TYPE, 0x08)
/* Close end value. flags may be HBUF_CLOSEF_ABORT. */
#define HBUF_IOC_END_CLOSE	_IO(HBUF_IOC_TYPE, 0x09)
#define HBUF_IOC_END_STAT	_IO(HBUF_IOC_TYPE, 0x0a)
/* Before close(): fail the waits of other threads, now and later, with EBADF. */
#define HBUF_IOC_SHUTDOWN	_IO(HBUF_IOC_TYPE, 0x0b)
/* Named: returns a table's id. flags are HBUF_TABLEF_*, value its limit (2^20). */
#define HBUF_IOC_TABLE_OPEN	_IO(HBUF_IOC_TYPE, 0x0c)
/* Named: remove a table and its entries. */
#define HBUF_IOC_TABLE_UNLINK	_IO(HBUF_IOC_TYPE, 0x0d)
/*
 * Named: returns the id of a keyval that this client is now the maker of: a new
 * one, or one whose maker died. flags are HBUF_KEYVALF_*, value an enum hbuf_attr_dup.
 */
#define HBUF_IOC_KEYVAL_CREATE	_IO(HBUF_IOC_TYPE, 0x0e)
/* Named: returns a keyval's id. */
#define HBUF_IOC_KEYVAL_FIND	_IO(HBUF_IOC_TYPE, 0x0f)
/* Free keyval value, which lasts until its last attribute has gone. */
#define HBUF_IOC_KEYVAL_FREE	_IO(HBUF_IOC_TYPE, 0x10)
#define HBUF_IOC_CHAN_UNLINK	_IO(HBUF_IOC_TYPE, 0x11)
#define HBUF_IOC_INSPECT	_IO(HBUF_IOC_TYPE, 0x12)
/*
 * Fail the waits on end value with ECANCELED, now and until this is called again with
 * HBUF_INTERRUPTF_CLEAR. With value 0, the client's waits for space and for events.
 */
#define HBUF_IOC_INTERRUPT	_IO(HBUF_IOC_TYPE, 0x13)
/*
 * This client knows lanes of version value, and so do its clones. One that maps the buffer
 * table without having said so keeps the whole pool from using any.
 */
#define HBUF_IOC_LANES		_IO(HBUF_IOC_TYPE, 0x14)

#define HBUF_CLOSEF_ABORT	(1U << 0) /* a sender counts as crashed */
#define HBUF_INTERRUPTF_CLEAR	(1U << 0)

/* Set-up calls that deal in descriptors. New ones are close-on-exec. */
#define HBUF_IOC_ATTACH		_IO(HBUF_IOC_TYPE, 0x40)
/* Returns a new client of the same pool. flags may be HBUF_ATTACH_RDONLY. */
#define HBUF_IOC_CLONE		_IO(HBUF_IOC_TYPE, 0x41)
/* Returns the one descriptor of end value. Its last close closes the end. */
#define HBUF_IOC_END_FD		_IO(HBUF_IOC_TYPE, 0x42)
/* Returns a hold: until it is closed, this client's memory outlasts its death. */
#define HBUF_IOC_HOLD		_IO(HBUF_IOC_TYPE, 0x43)
/* On a hold: until it is closed, segment value is not trimmed. */
#define HBUF_IOC_HOLD_SEGMENT	_IO(HBUF_IOC_TYPE, 0x44)
/*
 * Returns a dma-buf of the buffer with handle value, to which the client has a
 * reference. flags may be HBUF_EXPORTF_WRITE. For an imported buffer, returns its file.
 */
#define HBUF_IOC_EXPORT		_IO(HBUF_IOC_TYPE, 0x45)
/*
 * Returns another descriptor of this client, which keeps neither the client nor the pool
 * alive. Poll this one, since a pending poll keeps its file. Once the client has died
 * it polls POLLHUP, and all else fails on it with EBADF.
 */
#define HBUF_IOC_WEAK_FD	_IO(HBUF_IOC_TYPE, 0x46)
#define HBUF_IOC_IMPORT		_IO(HBUF_IOC_TYPE, 0x47)

#define HBUF_EXPORTF_WRITE	(1U << 0)

#endif /* _UAPI_LINUX_HBUF_H */
