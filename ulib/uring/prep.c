// SPDX-License-Identifier: MIT
/* Filling in io_uring requests. */
#include <string.h>

#include "alloc/marks.h"
#include "batch/batch.h"
#include "channel/channel.h"
#include "uring/ring.h"

/* An end is a stream: this offset means "wherever it is". */
#define NO_OFFSET ((uint64_t)-1)

/* The caller has taken the request from its ring, and cannot give it back. */
static int refuse(struct io_uring_sqe *sqe, int err)
{
	io_uring_prep_nop(sqe);
	return err;
}

int hbuf_prep_read(struct hbuf_ring *ring, struct io_uring_sqe *sqe, int fd, void *buf,
		   unsigned int len, uint64_t offset)
{
	int slot = hbl_writable(ring->child.pool) ? hbl_ring_buffer(ring, buf, len) : -EROFS;

	if (slot >= 0)
		io_uring_prep_read_fixed(sqe, fd, buf, len, offset, slot);
	else if (slot == -ENOLCK)
		io_uring_prep_read(sqe, fd, buf, len, offset);
	else
		return refuse(sqe, slot);
	return 0;
}

int hbuf_prep_write(struct hbuf_ring *ring, struct io_uring_sqe *sqe, int fd, const void *buf,
		    unsigned int len, uint64_t offset)
{
	int slot = hbl_ring_buffer(ring, buf, len);

	if (slot >= 0)
		io_uring_prep_write_fixed(sqe, fd, buf, len, offset, slot);
	else if (slot == -ENOLCK)
		io_uring_prep_write(sqe, fd, buf, len, offset);
	else
		return refuse(sqe, slot);
	return 0;
}

/* With a server, an end's descriptor can only be polled. */
static int stream_fd(struct hbuf_chan *chan)
{
	return chan->child.pool->info.caps & HBUF_CAP_URING ? hbuf_chan_fd(chan) : -EOPNOTSUPP;
}

int hbuf_prep_recv(struct io_uring_sqe *sqe, struct hbuf_chan *chan, struct hbuf_msg *msgs,
		   unsigned int count)
{
	int fd = chan->sends ? -EBADF : hbl_check_count(count) ?: stream_fd(chan);

	if (fd < 0)
		return refuse(sqe, fd);
	io_uring_prep_read(sqe, fd, msgs, count * sizeof(*msgs), NO_OFFSET);
	return 0;
}

int hbuf_complete_recv(struct hbuf_chan *chan, struct hbuf_msg *msgs, int res)
{
	return res < 0 ? res : hbl_received(chan->child.pool, msgs, res / (int)sizeof(*msgs));
}

/*
 * For the time of a request the messages are in the ABI's form, with a claimed
 * buffer's mark in seq, which a send ignores. This turns them back.
 */
static void restore_messages(struct hbuf_pool *pool, struct hbuf_msg *msgs, unsigned int count,
			     unsigned int sent)
{
	for (unsigned int i = 0; i < count; i++) {
		if (i >= sent && !msgs[i].handle)
			hbl_unclaim(pool, msgs[i].data_as_64_bits, msgs[i].seq);
		if (!msgs[i].handle)
			msgs[i].seq = 0;
		else if (i < sent)
			hbl_msg_sent(&msgs[i], msgs[i].handle, msgs[i].flags);
		msgs[i].data = pool->base + msgs[i].data_as_64_bits;
	}
}

int hbuf_prep_send(struct io_uring_sqe *sqe, struct hbuf_chan *chan, struct hbuf_msg *msgs,
		   unsigned int count)
{
	int fd = hbl_check_count(count) ?: stream_fd(chan);

	if (fd < 0)
		return refuse(sqe, fd);

	for (unsigned int i = 0; i < count; i++) {
		struct hbuf_op op;
		int mark = msgs[i].flags && !msgs[i].handle ? -EINVAL :
							      hbl_send_op(chan, &msgs[i], &op);

		if (mark < 0) {
			restore_messages(chan->child.pool, msgs, i, 0);
			return refuse(sqe, mark);
		}
		msgs[i].data_as_64_bits = op.offset;
		msgs[i].reserved = 0;
		if (mark)
			msgs[i].seq = mark;
	}
	io_uring_prep_write(sqe, fd, msgs, count * sizeof(*msgs), NO_OFFSET);
	return 0;
}

int hbuf_complete_send(struct hbuf_chan *chan, struct hbuf_msg *msgs, unsigned int count, int res)
{
	int sent = res < 0 ? 0 : res / (int)sizeof(*msgs);

	/* In a child of fork(), or after a forced close, there is nothing to give back. */
	restore_messages(chan->child.pool, msgs, count, hbl_end_id(chan) ? sent : count);
	return res < 0 ? res : sent;
}

/* Whether the kernel will put off @sqe, the last one taken, behind the one before it. */
static bool follows_link(const struct io_uring *ring)
{
	const struct io_uring_sq *sq = &ring->sq;
	unsigned int before = (sq->sqe_tail - 2) & sq->ring_mask;

	return sq->sqe_tail - sq->sqe_head >= 2 &&
	       (sq->sqes[before << !!(ring->flags & IORING_SETUP_SQE128)].flags &
		(IOSQE_IO_LINK | IOSQE_IO_HARDLINK | IOSQE_IO_DRAIN));
}

int hbuf_prep_batch(struct hbuf_ring *ring, struct io_uring_sqe *sqe, struct hbuf_batch *batch)
{
	struct hbuf_pool *pool = batch->child.pool;
	struct hbuf_ops payload;
	int fd, ret;

	if (ring->disconnected || ring->child.pool != pool)
		return refuse(sqe, -EBADF);
	fd = pool->info.caps & HBUF_CAP_URING ? hbuf_pool_fd(pool) : -EOPNOTSUPP;
	ret = fd < 0 ? fd : hbl_batch_ready(batch);
	if (ret)
		return refuse(sqe, ret);
	batch->state = HBL_IN_RING;

	io_uring_prep_rw(IORING_OP_URING_CMD, sqe, fd, NULL, 0, 0);
	sqe->cmd_op = HBUF_IOC_BATCH;
	payload = (struct hbuf_ops){ (uintptr_t)batch->ops, batch->count, batch->flags };
	memcpy((char *)sqe + offsetof(struct io_uring_sqe, cmd), &payload, sizeof(payload));
	if (follows_link(ring->ring))
		sqe->flags |= IOSQE_ASYNC;
	return 0;
}
