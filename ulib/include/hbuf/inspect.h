/* SPDX-License-Identifier: MIT */
/* Inspecting pools. */
#ifndef HBUF_H
#error "Include <hbuf.h> instead."
#endif

/**
 * DOC: Inspection
 *
 * Inspecting a pool shows who is using its memory, and returns a struct hbuf_report. It
 * does not make you a client or change the pool, and needs only the right to read the
 * key file. A large pool is read in pieces, so while it is busy the figures may not add
 * up exactly.
 *
 * Sizes are usable bytes. A buffer with several references counts once for each user.
 * The size of a message, a reference or an entry includes its buffer's attachments.
 * Names and paths end in a NUL but may contain any other byte: escape them to print them.
 */

/**
 * struct hbuf_end_report - an open end
 * @channel: its channel's id, or 0 if that or its queue has been removed
 * @queue: for a receiver, its queue's id
 * @held: messages that its client has from that queue and has not released
 * @flags: HBUF_SEND, HBUF_RECV or HBUF_CALL; HBUF_STAY, HBUF_CRASHES
 * @spare: zero
 * @waiting: 1 if a thread sleeps in a call on it; one that polls or spins does not count
 * @calls: those of a calling end that have not been finished
 * @reserved: zero
 */
struct hbuf_end_report {
	uint64_t channel;
	uint64_t queue;
	uint64_t held;
	uint32_t flags;
	uint32_t spare;
	uint32_t waiting;
	uint32_t calls;
	uint64_t reserved[1];
};

#define HBUF_CLIENT_RDONLY (1U << 0)
#define HBUF_CLIENT_DEAD (1U << 1)   /* closed, but its memory waits for its I/O to end */
#define HBUF_CLIENT_EXITED (1U << 2) /* the process that opened it has gone */

/**
 * struct hbuf_client_report - a client, its process and its memory
 * @id: counts from 1 within the pool, and is never reused
 * @quota: or 0 for none
 * @allocated: bytes that it allocated and that are still in use, by any client
 * @owned: bytes in its private buffers
 * @owned_buffers: how many those are
 * @cached: free, but in its threads' caches
 * @held: bytes in the buffers that it has references to
 * @refs: its references
 * @flags: HBUF_CLIENT_*
 * @holds: its attached rings, each of which has a hold: see the manual's glossary
 * @pid: the process that opened it, in the caller's namespace; 0 if that is outside
 * @uid: that process's effective user at the time
 * @comm: that process's name
 * @nr_ends: the length of @ends
 * @ends: those that it has open
 * @wanted: the size of an allocation for which it waits, or 0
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
	uint64_t wanted;
	uint64_t reserved[7];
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
 * @bytes: bytes in their buffers
 * @held: messages received and not released
 * @redelivered: times that one went back to the queue
 * @abandoned: messages given up after their last retry
 * @dropped: messages pushed out by newer ones
 * @kind: an &enum hbuf_queue_kind
 * @flags: HBUF_QUEUE_BLOCK, if that is in force
 * @depth: messages that may wait
 * @receivers: its open ends
 * @name: empty unless it is a named queue
 * @oldest_ms: how long its first message has waited, not counting time in a lane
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
	uint64_t oldest_ms;
	uint64_t reserved[3];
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
 * @rate: messages a second, over the last few seconds or the life of its last lane
 * @type: or NULL
 * @type_as_64_bits: keeps the size of the struct in 32-bit programs
 * @callers: open calling ends
 * @spare: zero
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
	double rate;
	union {
		char *type;
		uint64_t type_as_64_bits;
	};
	uint32_t callers;
	uint32_t spare;
	uint64_t reserved[1];
};

/**
 * struct hbuf_table_report - a table in a pool
 * @bytes: bytes in the buffers that it has references to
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

/**
 * struct hbuf_pin_report - a buffer that was exported, or given to a driver
 * @client: the id of the one that did that, which may have gone
 * @handle: the buffer's, or 0 if it has none now
 * @offset: where it lies in the pool
 * @bytes: its size
 * @pid: as in &struct hbuf_client_report
 * @uid: likewise
 * @comm: likewise
 * @reserved: zero
 */
struct hbuf_pin_report {
	uint64_t client;
	hbuf_handle handle;
	uint64_t offset;
	uint64_t bytes;
	int32_t pid;
	uint32_t uid;
	char comm[16];
	uint64_t reserved[2];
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
 * @used: bytes in buffers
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
 * @imports: other drivers' dma-bufs and sync_files that it keeps
 * @imported: the sizes of those dma-bufs, added up
 * @nr_pin_reports: the length of @pin_reports: @pins, up to 256
 * @pin_reports: the oldest first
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
	uint64_t imports;
	uint64_t imported;
	size_t nr_pin_reports;
	struct hbuf_pin_report *pin_reports;
};

/**
 * hbuf_inspect() - inspect the pool that a key file names
 * @report: out
 * @path: the key file
 *
 * Return: as hbuf_pool_open() with HBUF_RDONLY.
 */
int hbuf_inspect(struct hbuf_report **report, const char *path);

/**
 * hbuf_inspect_all() - inspect every pool that the caller could open
 * @first: out: a list in order of path, or NULL if there is none
 *
 * A pool whose key is a memfd, has been removed or lies in another mount namespace
 * is found if /proc shows the caller the descriptors of one of its clients. Its
 * path is then of the form /proc/PID/fd/N.
 */
int hbuf_inspect_all(struct hbuf_report **first);

/**
 * hbuf_pool_inspect() - inspect a client's own pool, which may be embedded
 * @pool: a client
 * @report: out
 */
int hbuf_pool_inspect(struct hbuf_pool *pool, struct hbuf_report **report);

/**
 * hbuf_report_free() - free a report, and those that follow it
 * @report: may be NULL
 */
void hbuf_report_free(struct hbuf_report *report);
