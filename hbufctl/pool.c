// SPDX-License-Identifier: MIT
/* Opening a pool, saying why that failed, and hold and unlink. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "hbufctl.h"

/* The library's sentences give a programmer's remedies. These give a user's. */
const char *explain_pool_error(const char *path, int error)
{
	switch (error) {
	case -ENOENT:
		if (access(path, F_OK))
			return "no such key file. 'hbufctl list' shows the pools that there are.";
		return "no pool has this key now. One lasts only as long as a client: start its "
		       "program, or use 'hbufctl hold'.";
	case -EACCES:
		return "permission denied. Check the key file's mode, its group and its directory; "
		       "to change the pool, you must be able to write it.";
	case -EROFS:
		return "the file system is read-only. Put the key file elsewhere, such as in /run.";
	default:
		return hbuf_error_detail(error);
	}
}

uint64_t next_deadline(const struct request *request)
{
	return request->timeout_ms ? hbuf_after_ms(request->timeout_ms) : HBUF_FOREVER;
}

static void fail_for_params(const char *path)
{
	struct hbuf_report *report;
	char text[1024];

	if (hbuf_inspect(&report, path) || hbuf_params_format(&report->params, text, sizeof(text)))
		fail("%s: %s", path, hbuf_strerror(-EEXIST));
	fail("%s: the pool exists with other parameters (%s). Give the same, or none.", path, text);
}

struct hbuf_pool *open_or_create(const struct request *request, bool *created)
{
	const struct hbuf_pool_params *params = request->has_params ? &request->params : NULL;
	const char *path = request->args[0];
	struct hbuf_pool *pool;
	int ret = hbuf_pool_open(&pool, path, 0, params);

	/* If another wins the race to create it, we are merely more careful than we need be. */
	*created = ret == -ENOENT;
	if (*created)
		ret = hbuf_pool_open(&pool, path, HBUF_CREATE, params);

	if (ret == -EEXIST)
		fail_for_params(path);
	if (ret == -ENOENT)
		fail("%s: its directory does not exist. Create that first.", path);
	if (ret == -EINVAL)
		fail("%s: these parameters make no pool. The size must be within the maximum, an "
		     "alignment a power of two, and a mode at most 0777.",
		     path);
	if (ret == -EMLINK && *created)
		fail("%s: a pool has at most 1024 segments. Raise segment_size.", path);
	if (ret)
		fail("%s: %s", path, explain_pool_error(path, ret));
	return pool;
}

/* Returns a descriptor that is readable once SIGINT or SIGTERM has come. */
int catch_stop_signals(void)
{
	sigset_t stop;
	int fd;

	sigemptyset(&stop);
	sigaddset(&stop, SIGINT);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	fd = signalfd(-1, &stop, SFD_CLOEXEC);
	if (fd < 0)
		fail("cannot wait for a signal: %s", strerror(errno));
	return fd;
}

/* A service that holds a pool must fail if its server goes, so that it is started again. */
static void await_stop(struct hbuf_pool *pool, const char *path, int stop)
{
	struct pollfd fds[] = {
		{ .fd = stop, .events = POLLIN },
		{ .fd = hbuf_pool_fd(pool) },
	};

	if (fds[1].fd < 0)
		fail("%s: %s", path, hbuf_strerror(fds[1].fd));
	while (poll(fds, 2, -1) < 0)
		;
	if (!fds[0].revents)
		fail("%s: the server has stopped, and the pool with it.", path);
	close(fds[0].fd);
}

int run_hold(const struct request *request)
{
	autofree char *path = printable(request->args[0]);
	struct hbuf_pool_stats stats = {};
	struct hbuf_pool *pool;
	bool created;
	char *size;
	int stop;

	pool = open_or_create(request, &created);
	stop = catch_stop_signals();

	/* A script can wait for this line. */
	hbuf_pool_stat(pool, &stats);
	size = size_text(stats.committed);
	printf("Holding a pool of %s at %s until SIGINT or SIGTERM.\n", size, path);
	free(size);
	finish_output();

	await_stop(pool, path, stop);
	hbuf_pool_close(pool);
	return EXIT_SUCCESS;
}

int run_unlink(const struct request *request)
{
	const char *path = request->args[0], *name = request->table ?: request->args[1];
	struct hbuf_pool *pool;
	int ret = hbuf_pool_open(&pool, path, 0, NULL);

	if (ret)
		fail("%s: %s", path, explain_pool_error(path, ret));
	ret = request->table ? hbuf_table_unlink(pool, name) :
			       hbuf_chan_unlink(pool, name, request->queue);
	if (ret == -ENOENT && request->queue)
		fail("%s: there is no queue '%s' of a channel '%s'. 'hbufctl show' lists them.",
		     path, request->queue, name);
	if (ret == -ENOENT)
		fail("%s: there is no %s '%s'. 'hbufctl show' lists them.", path,
		     request->table ? "table" : "channel", name);
	if (ret)
		fail("%s: %s", path, hbuf_error_detail(ret));
	hbuf_pool_close(pool);
	return EXIT_SUCCESS;
}
