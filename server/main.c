// SPDX-License-Identifier: MIT
/*
 * hbuf-server (prefix hbd): the core in an unprivileged process. hbufctl and the Python
 * package start it, and users do not:
 *
 *	hbuf-server MEMORY_LIMIT LISTENER [LIFELINE]
 *
 * The first is in bytes, or 0 for the default. The second is a socket that listens already,
 * and is removed at the end. A private server has the third, a pipe. It ends when that is
 * closed, and also removes its socket's directory.
 */
#include <err.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "limit.h"
#include "memory.h"
#include "socket.h"

static int catch_signals(void)
{
	sigset_t signals;

	/* RLIMIT_FSIZE applies to a memfd. */
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&signals);
	/* A blocked signal is kept even if it is ignored, as this one is under nohup. */
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

static void allow_many_files(void)
{
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
}

/* When descriptors have run out, *@spare makes room to say so. */
static void accept_one(int listener, int *spare)
{
	int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	if (connection >= 0) {
		hbd_serve(connection);
	} else if (errno == EMFILE && *spare >= 0) {
		close(*spare);
		*spare = -1;
		connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
		if (connection >= 0)
			hbd_refuse(connection, -ENFILE);
	} else if (errno != EAGAIN) {
		usleep(10000);
	}
	if (*spare < 0)
		*spare = hbd_reopen(listener, O_PATH);
}

static void serve(int listener, int lifeline)
{
	struct pollfd fds[] = {
		{ .fd = listener, .events = POLLIN },
		{ .fd = lifeline, .events = POLLIN },
		{ .fd = catch_signals(), .events = POLLIN },
	};
	int spare = hbd_reopen(listener, O_PATH);

	if (spare < 0 || fds[2].fd < 0)
		err(EXIT_FAILURE, "cannot start without /proc and a few descriptors");
	fcntl(listener, F_SETFL, O_NONBLOCK);
	while (poll(fds, ARRAY_SIZE(fds), -1) < 0 || !(fds[1].revents | fds[2].revents))
		accept_one(listener, &spare);
}

int main(int argc, char **argv)
{
	struct sockaddr_un address = {};
	socklen_t len = sizeof(address) - 1;
	int listener = argc > 2 ? atoi(argv[2]) : -1, lifeline = argc > 3 ? atoi(argv[3]) : -1;
	struct stat ours = {}, now;

	if (getsockname(listener, (struct sockaddr *)&address, &len))
		errx(2, "start this with 'hbufctl serve' or 'hbufctl run'");
	stat(address.sun_path, &ours);
	allow_many_files();
	hbd_limits_init(strtoull(argv[1], NULL, 10));

	serve(listener, lifeline);

	if (!stat(address.sun_path, &now) && now.st_ino == ours.st_ino)
		unlink(address.sun_path);
	if (lifeline >= 0)
		rmdir(dirname(address.sun_path));
	/* The pools are left as they are, so that their clients can still read them. */
	if (READ_ONCE(hbs_warnings))
		errx(EXIT_FAILURE, "an internal check failed; please report this");
	return EXIT_SUCCESS;
}
