/* SPDX-License-Identifier: MIT */
/* Requests for io_uring. */
#ifndef HBUF_H
#error "Include <hbuf.h> instead."
#endif

/**
 * DOC: io_uring
 *
 * You create and drive the ring, with liburing. Each hbuf_prep function fills in a
 * request, which you then submit. If it has a matching hbuf_complete function, call that
 * with the completion's result. One thread at a time may use a struct hbuf_ring.
 *
 * The thread that submits a request must stay alive until the request completes. Linux
 * ties each request to that thread, and can fail it once the thread has exited.
 *
 * Attach a ring before it does any I/O on a pool's memory. If the process then dies with
 * I/O in flight, its buffers are not reused until that I/O is over.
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
 * @sqe: the request; on failure it is a no-op, which must not be finished
 * @chan: a receiving end
 * @msgs: out; leave them alone until hbuf_complete_recv()
 * @count: room in @msgs
 *
 * The request can be cancelled, or given a linked timeout.
 */
int hbuf_prep_recv(struct io_uring_sqe *sqe, struct hbuf_chan *chan, struct hbuf_msg *msgs,
		   unsigned int count);

/**
 * hbuf_complete_recv() - finish a request from hbuf_prep_recv()
 * @chan: as prepared
 * @msgs: as prepared
 * @res: the completion's result
 *
 * Return: as hbuf_recv_msgs().
 */
int hbuf_complete_recv(struct hbuf_chan *chan, struct hbuf_msg *msgs, int res);

/**
 * hbuf_prep_send() - hbuf_send_msgs() as a request that waits without a thread
 * @sqe: the request; on failure it is a no-op, which must not be finished
 * @chan: a sending end
 * @msgs: leave them alone until hbuf_complete_send()
 * @count: how many
 *
 * The request can be cancelled, or given a linked timeout. It may stop short when
 * the queue fills. It fills in no handles, so publish a buffer first to keep or lend it.
 */
int hbuf_prep_send(struct io_uring_sqe *sqe, struct hbuf_chan *chan, struct hbuf_msg *msgs,
		   unsigned int count);

/**
 * hbuf_complete_send() - finish a request from hbuf_prep_send()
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
 * @batch: leave it alone until hbuf_complete_batch()
 *
 * Linux 6.12 can lose the arguments of a batch that waits behind another request,
 * unless it has IOSQE_ASYNC. That flag is set here if the request before it
 * already has a link flag: add to sqe->flags, and do not overwrite them.
 */
int hbuf_prep_batch(struct hbuf_ring *ring, struct io_uring_sqe *sqe, struct hbuf_batch *batch);

/**
 * hbuf_complete_batch() - finish a request from hbuf_prep_batch()
 * @batch: as prepared
 * @res: the completion's result
 *
 * Return: as hbuf_batch_run().
 */
int hbuf_complete_batch(struct hbuf_batch *batch, int res);
