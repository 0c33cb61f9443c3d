/* SPDX-License-Identifier: MIT */
/* Channels. */
#ifndef HBUF_H
#error "Include <hbuf.h> instead."
#endif

/**
 * DOC: Channels
 *
 * A channel carries messages from any number of senders to any number of receivers,
 * which find it by its name in the pool. A message is a reference to a buffer, so no
 * data is copied. A struct hbuf_chan is one end of a channel: a sender or a receiver.
 *
 * Messages wait in queues. Each message goes to every queue of the channel, and from
 * each queue to one receiver. By default, receivers share one queue, and so divide the
 * messages between them. A subscriber is a receiver with a queue of its own. A receiver
 * releases each message with hbuf_put() when it has finished with the data.
 *
 * Ends may be opened in any order. The channel and its messages stay until it is
 * unlinked, or the pool's last client has gone.
 *
 * A receiver sees the end of the stream once the expected number of senders have come,
 * all senders have gone, and its queue is empty. With redelivery it also waits until
 * other clients have released their messages, which would come back if they died.
 *
 * Before the first receiver comes, messages wait in the queue. After the last receiver
 * has gone, a send fails with -EPIPE, unless a named queue waits for one to return. A
 * queue that drops and was made by a read-only client does not count.
 *
 * With HBUF_CHAN_FAST, messages pass with no system call while the channel has one sender
 * and each queue one receiver. Only the speed differs. One end's flag is enough, and the
 * others' need not match. Parameters that have nothing but this flag match any channel.
 *
 * If the key file is removed or replaced, no new process can find this pool by its
 * path. A call that would wait for a sender or receiver to come then fails with -EIDRM.
 */
#define HBUF_CHAN_REDELIVER (1U << 0) /* what a dead receiver had not released goes to another */
#define HBUF_CHAN_BROADCAST (1U << 1) /* no shared queue: every receiver must subscribe */
#define HBUF_CHAN_DROP (1U << 2)      /* every queue drops its oldest rather than block a sender */
#define HBUF_CHAN_READERS_BLOCK (1U << 3) /* read-only subscribers may block a sender too */
#define HBUF_CHAN_READERS_SEND (1U << 4)  /* read-only clients may forward to this channel */
#define HBUF_CHAN_FAST (1U << 5) /* make no system calls where the channel's shape allows */

#define HBUF_BATCH_MAX 2048 /* the most messages, or operations, in one call; then -EMLINK */

/**
 * struct hbuf_chan_params - how a channel behaves
 * @flags: HBUF_CHAN_*
 * @depth: of the shared queue, and the most for any other (256), at most 2^20
 * @senders: senders that must have come before the stream can end (1)
 * @retries: only with redelivery: how often one message is redelivered (3), at most 65535
 * @max_queues: subscribers' queues (16), at most 256; the last quarter is for writable clients
 * @max_held: unreleased messages that a client may have from one queue (no limit); then -EDQUOT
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
 * @tag: any value, which the receiver gets unchanged
 * @seq: its number in the channel, from 1; a gap means that messages were dropped
 * @len: the length of the data
 * @redeliveries: how many receivers died before releasing it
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
 *	Until a writable client sets parameters, those of a read-only client apply, if
 *	it came before any sender. A subscriber cannot give any.
 * @queue_name: subscribe through a named queue. It stays, and goes on filling,
 *	until it is unlinked; its receivers share its messages.
 * @queue: subscribe with these. A queue that exists must have been created with the same.
 * @type: what the messages are, as 1 to 63 bytes of text such as "acme.Frame/2"; or NULL to
 *	take any. The first writable client to give one sets the channel's. An end that gives
 *	another gets -EPROTOTYPE, and hbuf_error_detail() names both. A read-only client that
 *	came before the type was set gets that error from its next call.
 * @subscribe: receive every message from now on, not a share of them. Without
 *	@queue_name, the queue goes with this end.
 * @stay: no end of stream and no -EPIPE: wait for the next peer
 * @crashes: for a receiver: if a sender's process ended with its end open, get -ECONNRESET
 *	in place of the end of the stream. With @stay, get it once and then go on waiting.
 * @spare: zero
 * @reserved: zero
 */
struct hbuf_end_params {
	const struct hbuf_chan_params *channel;
	const char *queue_name;
	const struct hbuf_queue_params *queue;
	const char *type;
	bool subscribe;
	bool stay;
	bool crashes;
	uint8_t spare;
	uint32_t reserved[7];
};

/**
 * hbuf_sender_open() - open a sending end of a channel, which is created if need be
 * @chan: out
 * @pool: a writable client, or any if HBUF_CHAN_READERS_SEND is set already
 * @name: 1 to 63 bytes; -ENAMETOOLONG beyond that
 * @params: the options, or NULL; -EINVAL for one that only a receiver has
 */
int hbuf_sender_open(struct hbuf_chan **chan, struct hbuf_pool *pool, const char *name,
		     const struct hbuf_end_params *params);

/**
 * hbuf_receiver_open() - open a receiving end of a channel, which is created if need be
 * @chan: out
 * @pool: a client
 * @name: 1 to 63 bytes; -ENAMETOOLONG beyond that
 * @params: the options, or NULL. Unless they ask to subscribe, the end joins the shared queue.
 *
 * Return: 0; -EEXIST if the channel has no shared queue to join; -EDQUOT if the
 * queue asks for more than the channel's parameters allow. If the channel gets its
 * parameters later, the queue's are reduced to fit.
 */
int hbuf_receiver_open(struct hbuf_chan **chan, struct hbuf_pool *pool, const char *name,
		       const struct hbuf_end_params *params);

#define HBUF_SEND (1U << 0)    /* open a sending end */
#define HBUF_RECV (1U << 1)    /* open a receiving end */
#define HBUF_STAY (1U << 2)    /* as stay in struct hbuf_end_params */
#define HBUF_CRASHES (1U << 3) /* as crashes there */
#define HBUF_CALL (1U << 4)    /* open a calling end; see hbuf_caller_open() */

/**
 * hbuf_chan_open() - hbuf_sender_open() or hbuf_receiver_open(), with flags
 * @chan: out
 * @pool: a client
 * @name: the channel
 * @flags: HBUF_SEND, HBUF_RECV or HBUF_CALL; HBUF_STAY, HBUF_CRASHES
 * @params: as channel in &struct hbuf_end_params
 *
 * Prefer hbuf_sender_open() and hbuf_receiver_open(). This call cannot detect a flag that
 * is meant for another, such as HBUF_RDONLY or HBUF_CHAN_DROP, as their values overlap.
 */
int hbuf_chan_open(struct hbuf_chan **chan, struct hbuf_pool *pool, const char *name,
		   unsigned int flags, const struct hbuf_chan_params *params);

/**
 * hbuf_subscribe() - hbuf_receiver_open() for a subscriber, with flags
 * @chan: out
 * @pool: a client
 * @name: the channel
 * @queue: as queue_name in &struct hbuf_end_params
 * @flags: HBUF_STAY, HBUF_CRASHES; see the warning at hbuf_chan_open()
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
 * hbuf_chan_close() - close an end. The client must still release what it received.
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
 * @chan: either end; it owns the descriptor
 *
 * A receiver has POLLIN while a message waits, and POLLIN and POLLHUP at the end of the
 * stream. A sender has POLLOUT while there is room. Either has POLLERR if a call would fail.
 *
 * Return: the descriptor, or -EOPNOTSUPP if the pool is embedded.
 */
int hbuf_chan_fd(struct hbuf_chan *chan);

/**
 * struct hbuf_chan_stats - the state of a receiver's queue; for a sender, of all of them
 * @sent: messages ever sent
 * @redelivered: times that one went back to the queue
 * @abandoned: messages given up after their last retry
 * @dropped: messages pushed out of a full queue, or given up to free memory
 * @queued: messages that wait; for a sender, in the longest queue
 * @held: messages received and not released
 * @crashed_senders: senders that died with their end open
 * @senders: open sending ends
 * @receivers: open receiving ends
 * @type: the channel's, or empty
 * @reserved: the former name of its place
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
	union {
		uint64_t reserved[8];
		char type[64];
	};
};

/**
 * hbuf_chan_stat() - the state of an end's channel now
 * @chan: either end
 * @stats: out
 */
int hbuf_chan_stat(struct hbuf_chan *chan, struct hbuf_chan_stats *stats);

/**
 * hbuf_send() - send a private buffer, which on success is no longer yours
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
 * A pool and its messages go with its last client. So call this before closing, if the
 * receiver may not have opened the pool yet. It does not wait for queues that drop.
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
 * hbuf_spin() - busy-wait for a message; only an end's first call enters the kernel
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
 * hbuf_recv_next() - release the last messages and receive more
 * @chan: a receiving end
 * @msgs: each with a handle is released, and its handle zeroed. Start with zeros.
 *	One that was sent on from here, and so released already, is passed over.
 *	If you release one otherwise, or send a copy of the struct, zero its handle.
 * @count: the length of @msgs
 * @deadline: for the first message
 *
 * This takes one system call. In a client that has made a keyval with callbacks, each
 * release takes one more, so that no delete callback has to wait for the next message.
 *
 * Return: as hbuf_recv_msgs(). If a release fails, nothing after it is done, and
 * the next call passes over that message.
 */
int hbuf_recv_next(struct hbuf_chan *chan, struct hbuf_msg *msgs, unsigned int count,
		   uint64_t deadline);
