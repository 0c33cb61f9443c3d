// SPDX-License-Identifier: MIT
/* serve and run, which make a socket and start the server on it. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hbufctl.h"

/* As a shell has them. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

static char *find_server(void)
{
	autofree char *self = link_target("/proc/self/exe");
	char *path;

	if (!self)
		fail("the server needs /proc. Mount it first.");
	path = format("%s/libexec/hbuf-server", dirname(dirname(self)));
	if (access(path, X_OK))
		fail("%s: %s. It is installed along with hbufctl.", path, strerror(errno));
	return path;
}

/* If a standard stream is closed, the server's messages must not go to what has its number. */
static int above_stdio(int fd)
{
	int moved = fd < 0 ? fd : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (moved < 0)
		fail("cannot make the server's descriptors: %s", strerror(errno));
	close(fd);
	return moved;
}

/* Removes the socket of a server that was killed. */
static void clear_path(const struct sockaddr_un *address)
{
	int probe = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	const char *path = address->sun_path;
	struct stat file;

	if (!lstat(path, &file)) {
		if (!S_ISSOCK(file.st_mode))
			fail("%s: it exists, and is not a socket. Choose another name.", path);
		if (!connect(probe, (const struct sockaddr *)address, sizeof(*address)) ||
		    errno != ECONNREFUSED)
			fail("%s: it belongs to another server. Stop that, or choose another name.",
			     path);
		unlink(path);
	}
	close(probe);
}

static void check_length(const char *path)
{
	size_t most = sizeof((struct sockaddr_un){}.sun_path) - 2;

	if (!*path || strlen(path) > most)
		fail("a socket's path has 1 to %zu bytes, unlike '%s'", most, path);
}

static int listen_on(const char *path, const struct hbuf_pool_params *rights)
{
	int fd = above_stdio(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	check_length(path);
	memcpy(address.sun_path, path, strlen(path));
	clear_path(&address);
	if (bind(fd, (struct sockaddr *)&address, sizeof(address)))
		fail("%s: %s. Its directory must exist, and you must be able to write there.", path,
		     strerror(errno));
	/* No one can connect until it listens. */
	if ((rights->key_group && chown(path, -1, rights->key_group)) ||
	    chmod(path, rights->key_mode ?: 0600) || listen(fd, SOMAXCONN)) {
		const char *why = strerror(errno);

		unlink(path);
		fail("%s: cannot set its group and mode: %s", path, why);
	}
	return fd;
}

static _Noreturn void exec_server(const char *server, uint64_t memory_limit, int listener,
				  int lifeline)
{
	fcntl(listener, F_SETFD, 0);
	fcntl(lifeline, F_SETFD, 0);
	execl(server, "hbuf-server", format("%" PRIu64, memory_limit), format("%d", listener),
	      lifeline < 0 ? NULL : format("%d", lifeline), NULL);
	fail("%s: %s", server, strerror(errno));
}

int run_serve(const struct request *request)
{
	autofree char *server = find_server(), *path = printable(request->args[0]);
	int listener = listen_on(request->args[0], &request->params);
	sigset_t stop;

	/* They wait for the server, which then removes the socket. */
	sigemptyset(&stop);
	sigaddset(&stop, SIGINT);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop, NULL);

	/* A script can wait for this line. */
	printf("Serving on %s until SIGINT or SIGTERM.\n", path);
	finish_output();
	exec_server(server, request->memory_limit, listener, -1);
}

static char *make_private_path(void)
{
	const char *parent = getenv("XDG_RUNTIME_DIR");
	autofree char *directory;
	char *path;

	/* After su, it may be another user's. */
	if (!parent || *parent != '/' || access(parent, W_OK))
		parent = "/tmp";
	directory = format("%s/hbuf-XXXXXX", parent);
	path = format("%s/socket", directory);
	check_length(path);
	/* The socket's own mode decides who may connect. */
	if (!mkdtemp(directory) || chmod(directory, 0711))
		fail("cannot make a directory for the server's socket in %s: %s. Set "
		     "XDG_RUNTIME_DIR to one that you can write.",
		     parent, strerror(errno));
	sprintf(path, "%s/socket", directory);
	return path;
}

static pid_t fork_or_fail(void)
{
	pid_t pid = fork();

	if (pid < 0)
		fail("cannot start a process: %s", strerror(errno));
	return pid;
}

/* It ends when we do, as our end of its lifeline is never closed. */
static pid_t start_private_server(const struct request *request)
{
	autofree char *server = find_server(), *path = make_private_path();
	int listener = listen_on(path, &request->params), lifeline[2] = { -1, -1 };
	pid_t pid;

	(void)!pipe(lifeline);
	lifeline[0] = above_stdio(lifeline[0]);
	above_stdio(lifeline[1]);
	pid = fork_or_fail();
	if (!pid) {
		/* Ctrl-C is for the command, which may need the server to finish cleanly. */
		setsid();
		/* Nor may we keep a pipe open that the command has closed. */
		dup2(open("/dev/null", O_RDWR | O_CLOEXEC), STDIN_FILENO);
		dup2(STDIN_FILENO, STDOUT_FILENO);
		exec_server(server, request->memory_limit, listener, lifeline[0]);
	}
	close(listener);
	close(lifeline[0]);
	setenv("HBUF_SERVER", path, true);
	return pid;
}

static pid_t start_command(char **command, const sigset_t *mask)
{
	pid_t pid = fork_or_fail();
	int error;

	if (pid)
		return pid;
	sigprocmask(SIG_SETMASK, mask, NULL);
	execvp(command[0], command);
	error = errno;
	complain("%s: %s", command[0], strerror(error));
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* Passes on @signals, except those of the terminal, which the command has had too. */
static int await_command(pid_t command, const sigset_t *signals)
{
	siginfo_t info;
	int status = 0;

	while (!waitpid(command, &status, WNOHANG))
		if (sigwaitinfo(signals, &info) > 0 && info.si_signo != SIGCHLD &&
		    info.si_code != SI_KERNEL)
			kill(command, info.si_signo);
	return status;
}

static void die_by(int number)
{
	sigset_t none;

	/* The command has left its own core. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){});
	signal(number, SIG_DFL);
	sigemptyset(&none);
	raise(number);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

int run_run(const struct request *request)
{
	static const int caught[] = { SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2 };
	sigset_t signals, before;
	int status, server_status;
	pid_t server;

	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
		sigaddset(&signals, caught[i]);
	sigprocmask(SIG_BLOCK, &signals, &before);

	server = start_private_server(request);
	status = await_command(start_command(request->args, &before), &signals);
	kill(server, SIGTERM);
	waitpid(server, &server_status, 0);

	if (WIFSIGNALED(server_status))
		complain("the server died: %s", strsignal(WTERMSIG(server_status)));
	if (!WIFSIGNALED(status))
		return WEXITSTATUS(status) ?: server_status != 0;
	die_by(WTERMSIG(status));
	return 128 + WTERMSIG(status);
}
