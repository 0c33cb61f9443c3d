// SPDX-License-Identifier: MIT
/* service: one process answers another's request, in capitals. It needs the module or a server. */
#include <ctype.h>
#include <err.h>
#include <hbuf.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define expect(condition) ((condition) ? (void)0 : errx(1, "line %d: not %s", __LINE__, #condition))

static int check(int result)
{
	if (result < 0)
		errx(1, "%s", hbuf_error_detail(result));
	return result;
}

static void serve(struct hbuf_pool *pool, int count)
{
	struct hbuf_msg request;
	struct hbuf_chan *rx;

	check(hbuf_receiver_open(&rx, pool, "shout", NULL));
	while (count-- && check(hbuf_recv(rx, &request, HBUF_FOREVER))) {
		struct hbuf_msg reply = { .len = request.len };

		check(hbuf_alloc_wait(pool, request.len + 1, &reply.data, HBUF_FOREVER));
		for (uint32_t i = 0; i < request.len; i++)
			((char *)reply.data)[i] = (char)toupper(((unsigned char *)request.data)[i]);
		/* This releases the request too, unless that was no call but a plain message. */
		if (hbuf_reply(rx, &request, &reply) < 0) {
			hbuf_free(pool, reply.data);
			hbuf_put(pool, request.handle);
		}
	}
	hbuf_chan_close(rx);
}

static void ask(struct hbuf_pool *pool)
{
	const struct hbuf_end_params params = { .stay = true }; /* wait for the service to start */
	struct hbuf_msg request = { .len = 5 }, reply;
	struct hbuf_chan *caller;

	check(hbuf_caller_open(&caller, pool, "shout", &params));
	check(hbuf_alloc(pool, request.len, &request.data));
	memcpy(request.data, "hello", request.len);
	check(hbuf_call(caller, &request, &reply, hbuf_after_ms(60000)));

	printf("%.*s\n", (int)reply.len, (char *)reply.data);
	expect(reply.len == 5 && !memcmp(reply.data, "HELLO", 5));
	check(hbuf_put(pool, reply.handle));
	hbuf_chan_close(caller);
}

int main(void)
{
	const struct hbuf_pool_params params = { .size = 1 << 20 };
	struct hbuf_pool *pool;
	pid_t child;

	check(hbuf_pool_open(&pool, NULL, HBUF_CREATE, &params));
	child = fork();
	if (child < 0)
		err(1, "fork");
	if (child) {
		ask(pool);
		waitpid(child, NULL, 0);
	} else {
		serve(pool, 1);
	}
	hbuf_pool_close(pool);
	return 0;
}
