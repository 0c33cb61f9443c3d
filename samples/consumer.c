// SPDX-License-Identifier: MIT
/* consumer KEY: prints what "producer KEY" sends. Either may start first. */
#include <err.h>
#include <hbuf.h>
#include <stdio.h>

static int check(int result)
{
	if (result < 0)
		errx(1, "%s", hbuf_error_detail(result));
	return result;
}

int main(int argc, char **argv)
{
	struct hbuf_pool *pool;
	struct hbuf_chan *rx;
	struct hbuf_msg msg;

	if (argc != 2)
		errx(2, "usage: consumer KEY > output");
	check(hbuf_pool_wait(&pool, argv[1], HBUF_RDONLY, HBUF_FOREVER));
	check(hbuf_receiver_open(&rx, pool, "frames", NULL));

	while (check(hbuf_recv(rx, &msg, HBUF_FOREVER))) {
		if (fwrite(msg.data, 1, msg.len, stdout) != msg.len || fflush(stdout))
			err(1, "write");
		check(hbuf_put(pool, msg.handle));
	}

	hbuf_chan_close(rx);
	hbuf_pool_close(pool);
	return 0;
}
