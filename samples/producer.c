// SPDX-License-Identifier: MIT
/* producer KEY: sends its standard input to "consumer KEY". Either may start first. */
#include <err.h>
#include <hbuf.h>
#include <unistd.h>

#define FRAME_SIZE (1 << 20)

static void check(int result)
{
	if (result < 0)
		errx(1, "%s", hbuf_error_detail(result));
}

int main(int argc, char **argv)
{
	const struct hbuf_pool_params params = { .size = 8 * FRAME_SIZE };
	struct hbuf_pool *pool;
	struct hbuf_chan *tx;
	ssize_t len;
	void *frame;

	if (argc != 2)
		errx(2, "usage: producer KEY < input");
	check(hbuf_pool_open(&pool, argv[1], HBUF_CREATE, &params));
	check(hbuf_sender_open(&tx, pool, "frames", NULL));

	/* The last frame is empty, so that even with no input the flush has one to wait for. */
	do {
		check(hbuf_alloc_wait(pool, FRAME_SIZE, &frame, HBUF_FOREVER));
		len = read(STDIN_FILENO, frame, FRAME_SIZE);
		if (len < 0)
			err(1, "read");
		check(hbuf_send(tx, frame, len, 0, HBUF_FOREVER)); /* it is no longer ours */
	} while (len);

	/* A pool goes with its last client, so stay until the consumer has everything. */
	check(hbuf_flush(tx, HBUF_FOREVER));
	hbuf_chan_close(tx);
	hbuf_pool_close(pool);
	return 0;
}
