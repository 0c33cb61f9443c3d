// SPDX-License-Identifier: MIT
/* send: a file, as a stream of messages. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "channel.h"

#define DEFAULT_CHUNK (1 << 20)

/* A message goes out part full once its input has been quiet for this long. */
#define QUIET_MS 10

struct input {
	const char *name;
	int fd;
	bool ended;
};

static struct input open_input(const char *path)
{
	bool standard = !path || !strcmp(path, "-");
	struct input input = {
		.name = standard ? "standard input" : path,
		.fd = standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC),
	};
	struct stat file;

	if (input.fd < 0 || fstat(input.fd, &file))
		fail("%s: %s", input.name, strerror(errno));
	if (S_ISDIR(file.st_mode))
		fail("%s: is a directory. Send one file, or pipe tar into hbufctl.", input.name);
	return input;
}

/* By default several fit at once, so that both sides can work. */
static size_t choose_chunk(const struct sender *sender)
{
	struct hbuf_pool_params params;
	uint64_t most;

	hbuf_pool_get_params(sender->pool, &params);
	most = MIN(params.segment_size, params.quota ?: UINT64_MAX);
	if (sender->request->chunk > most)
		fail("--chunk: this pool's buffers have at most %" PRIu64 " bytes", most);
	most = MIN(most, params.reader_quota ?: UINT64_MAX);
	return sender->request->chunk ?: MIN(DEFAULT_CHUNK, MAX(most / 4, 1));
}

static size_t fill_chunk(struct input *input, char *buf, size_t chunk)
{
	struct pollfd readable = { .fd = input->fd, .events = POLLIN };
	size_t len = 0;

	while (len < chunk && !input->ended && poll(&readable, 1, len ? QUIET_MS : -1)) {
		ssize_t got = read(input->fd, buf + len, chunk - len);

		if (got < 0 && errno != EAGAIN)
			fail("%s: %s", input->name, strerror(errno));
		input->ended = !got;
		len += MAX(got, 0);
	}
	return len;
}

/* Or a few slow lines of input would fill the pool. */
static void *shrink_chunk(struct hbuf_pool *pool, void *buf, size_t len, size_t chunk)
{
	void *small;

	if (len > chunk / 2 || hbuf_alloc(pool, len ?: 1, &small))
		return buf;
	memcpy(small, buf, len);
	hbuf_free(pool, buf);
	return small;
}

/* Empty input is one empty message, so that there is something to wait for. */
static void send_input(struct sender *sender, struct input *input, size_t chunk)
{
	for (bool first = true; !input->ended; first = false) {
		void *buf = sender_alloc(sender, chunk);
		size_t len = fill_chunk(input, buf, chunk);

		if (!len && !first) {
			hbuf_free(sender->pool, buf);
			break;
		}
		sender_send(sender, shrink_chunk(sender->pool, buf, len, chunk), len, 0);
	}
}

int run_send(const struct request *request)
{
	struct input input = open_input(request->nr_args > 2 ? request->args[2] : NULL);
	struct sender sender = { .request = request };
	size_t chunk;

	sender.pool = open_or_create(request, &sender.created);
	chunk = choose_chunk(&sender);
	sender_open(&sender, request->type, request->broadcast);
	send_input(&sender, &input, chunk);
	sender_close(&sender);
	return EXIT_SUCCESS;
}
