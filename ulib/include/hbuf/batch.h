/* SPDX-License-Identifier: MIT */
/* Batches of operations. */
#ifndef HBUF_H
#error "Include <hbuf.h> instead."
#endif

/**
 * DOC: Batches
 *
 * A batch runs several operations in order, with one system call or one io_uring
 * request. Each operation has its own result. One thread at a time may use a batch.
 *
 * A call that adds an operation returns the operation's index. It returns an error
 * instead if the batch is full (-EMLINK) or the arguments are invalid. The operation's
 * outputs are written when the batch runs, so they must stay valid until then. A private
 * buffer given to an operation belongs to the batch, and is yours again if the operation
 * fails or never runs.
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
