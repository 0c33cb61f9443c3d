// SPDX-License-Identifier: MIT
/*
 * Carries a channel to a pool on another host, over UCX. Start "recv" first.
 *
 * A message crosses as a header and its data. It is released here only when a
 * receipt says that it is queued there, so a full queue or pool there holds up
 * the senders here. After any failure both programs exit with their ends open,
 * which their pools count as a crash.
 */
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <string.h>

#include "link.h"

#define END_OF_STREAM UINT64_MAX

struct header {
	uint64_t tag;
	uint64_t len; /* or END_OF_STREAM */
};

static int check(int result)
{
	if (result < 0)
		errx(1, "%s", hbuf_strerror(result));
	return result;
}

/* Repeats a call that waits until soon(), and in between sees that the peer lives. */
#define PATIENTLY(call)                                                       \
	({                                                                    \
		int result_;                                                  \
		while ((result_ = (call)) == -ETIMEDOUT || result_ == -EINTR) \
			link_check();                                         \
		check(result_);                                               \
	})

static uint64_t soon(void)
{
	return hbuf_after_ms(100);
}

static void send_header(uint64_t tag, uint64_t len)
{
	link_send(LINK_HEADER, &(struct header){ htole64(tag), htole64(len) },
		  sizeof(struct header));
}

static void send_stream(struct hbuf_pool *pool, const char *name)
{
	struct hbuf_chan *rx;
	struct hbuf_msg msg;

	check(hbuf_receiver_open(&rx, pool, name, &(struct hbuf_end_params){ .crashes = true }));
	while (PATIENTLY(hbuf_recv(rx, &msg, soon()))) {
		send_header(msg.tag, msg.len);
		link_send(LINK_DATA, msg.data, msg.len);
		link_recv(LINK_RECEIPT, NULL, 0);
		check(hbuf_put(pool, msg.handle));
	}
	send_header(0, END_OF_STREAM);
	link_recv(LINK_RECEIPT, NULL, 0);
	hbuf_chan_close(rx);
}

static void receive_stream(struct hbuf_pool *pool, const char *name)
{
	struct hbuf_chan *tx;
	struct header header;
	void *buf;

	check(hbuf_sender_open(&tx, pool, name, NULL));
	for (;;) {
		link_recv(LINK_HEADER, &header, sizeof(header));
		header = (struct header){ le64toh(header.tag), le64toh(header.len) };
		if (header.len == END_OF_STREAM)
			break;
		/* This refuses a length that no buffer can have. */
		PATIENTLY(hbuf_alloc_wait(pool, header.len ?: 1, &buf, soon()));
		link_recv(LINK_DATA, buf, header.len);
		PATIENTLY(hbuf_send(tx, buf, header.len, header.tag, soon()));
		link_send(LINK_RECEIPT, NULL, 0);
	}

	/* A pool goes with its last client, so stay until the receivers have everything. */
	PATIENTLY(hbuf_flush(tx, soon()));
	hbuf_chan_close(tx);
	link_send(LINK_RECEIPT, NULL, 0);
	link_await_hangup();
}

int main(int argc, char **argv)
{
	struct hbuf_pool *pool;
	const char *host;

	if (argc < 5 || argc > 6 || (strcmp(argv[1], "send") != 0 && strcmp(argv[1], "recv") != 0))
		errx(2, "usage: ucx recv KEY CHANNEL PORT [ADDRESS]\n"
			"            ucx send KEY CHANNEL PORT [HOST]");
	host = argv[5] ?: "127.0.0.1";

	if (!strcmp(argv[1], "recv")) {
		check(hbuf_pool_open(&pool, argv[2], HBUF_CREATE, NULL));
		link_accept(pool, host, argv[4]);
		receive_stream(pool, argv[3]);
	} else {
		check(hbuf_pool_wait(&pool, argv[2], 0, HBUF_FOREVER));
		link_connect(pool, host, argv[4]);
		send_stream(pool, argv[3]);
	}
	return 0;
}
