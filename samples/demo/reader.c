// SPDX-License-Identifier: MIT
/* The reader: has io_uring read the file straight into the pool, and sends each chunk on. */
#include <errno.h>
#include <liburing.h>
#include <string.h>

#include "demo.h"

struct source {
	int file;
	uint64_t offset;
	struct io_uring uring;
	struct hbuf_ring *ring;
};

static unsigned int read_some(struct source *source, char *buf, unsigned int len)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&source->uring);
	struct io_uring_cqe *cqe;
	int ret;

	check(hbuf_prep_read(source->ring, sqe, source->file, buf, len, source->offset),
	      "prepare a read");
	do {
		ret = io_uring_submit(&source->uring);
		if (ret >= 0)
			ret = io_uring_wait_cqe(&source->uring, &cqe);
	} while (ret == -EINTR);
	if (ret < 0)
		die("io_uring failed: %s", strerror(-ret));

	ret = cqe->res;
	io_uring_cqe_seen(&source->uring, cqe);
	if (ret < 0)
		die("cannot read the file: %s", strerror(-ret));
	source->offset += ret;
	return ret;
}

/* Neither a short read nor st_size marks the end of a file: only an empty read does. */
static unsigned int read_chunk(struct source *source, char *chunk)
{
	unsigned int len = 0, more;

	do {
		more = read_some(source, chunk + len, CHUNK_SIZE - len);
		len += more;
	} while (more && len < CHUNK_SIZE);
	return len;
}

void run_reader(const char *key, int file)
{
	struct source source = { .file = file };
	struct hbuf_chan *chunks;
	struct hbuf_pool *pool;
	uint32_t number = 0;
	int ret;

	check(hbuf_pool_open(&pool, key, 0, NULL), "open the pool");
	/* It stays: should every worker die, wait for the next rather than fail. */
	check(hbuf_sender_open(&chunks, pool, "chunks",
			       &(struct hbuf_end_params){ .channel = &chunks_params,
							  .stay = true }),
	      "open the chunks channel");
	/* A fast channel needs its receiver before it can do without the kernel. */
	check(hbuf_wait_receivers(chunks, 1, HBUF_FOREVER), "wait for a worker");

	ret = io_uring_queue_init(1, &source.uring, 0);
	if (ret < 0)
		die("cannot set up io_uring: %s", strerror(-ret));
	check(hbuf_ring_attach(&source.ring, pool, &source.uring, NULL), "attach the ring");

	for (;;) {
		unsigned int len;
		void *chunk;

		/* A full pool makes us wait for the later stages. */
		check(hbuf_alloc_wait(pool, CHUNK_SIZE, &chunk, HBUF_FOREVER), "allocate a chunk");
		len = read_chunk(&source, chunk);
		if (!len) {
			check(hbuf_free(pool, chunk), "free the spare chunk");
			break;
		}
		check(hbuf_send(chunks, chunk, len, TAG(number++, 0), HBUF_FOREVER),
		      "send a chunk");
	}

	ret = hbuf_ring_fixed(source.ring);
	if (ret < 0)
		say("the reads could not use fixed buffers: %s", hbuf_strerror(ret));
	say("sent %u chunk%s, loaded with io_uring%s reads", number, number == 1 ? "" : "s",
	    ret < 0 ? "" : " fixed");

	hbuf_ring_detach(source.ring);
	io_uring_queue_exit(&source.uring);
	hbuf_chan_close(chunks);
	hbuf_pool_close(pool);
}
