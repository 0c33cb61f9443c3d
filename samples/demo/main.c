// SPDX-License-Identifier: MIT
/* demo FILE: creates the pool, starts the stages, kills a worker, and reports. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "demo.h"

static char directory[PATH_MAX], key[PATH_MAX + sizeof("/pool")];
static pid_t main_pid;

static int open_input(const char *path, uint64_t *size)
{
	char *name = printable(path);
	struct stat st;
	int file;

	/* Look first: to open a FIFO is to wait. */
	if (!stat(path, &st) && !S_ISREG(st.st_mode))
		die("'%s' is not a regular file", name);
	file = open(path, O_RDONLY);
	if (file < 0 || fstat(file, &st))
		die("cannot open '%s': %s", name, strerror(errno));

	say("computing the CRC-32 of '%s' with %d workers", name, WORKERS);
	free(name);
	*size = st.st_size;
	return file;
}

static void remove_key(void)
{
	if (getpid() == main_pid) {
		unlink(key);
		rmdir(directory);
	}
}

static void remove_key_and_raise(int signo)
{
	remove_key();
	signal(signo, SIG_DFL);
	raise(signo);
}

static void make_key_directory(void)
{
	static const int signals[] = { SIGHUP, SIGINT, SIGPIPE, SIGTERM };

	snprintf(directory, sizeof(directory), "%s/hbuf-demo-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	if (!mkdtemp(directory))
		die("cannot make a temporary directory: %s", strerror(errno));
	snprintf(key, sizeof(key), "%s/pool", directory);

	atexit(remove_key);
	for (size_t i = 0; i < sizeof(signals) / sizeof(*signals); i++)
		if (signal(signals[i], remove_key_and_raise) == SIG_IGN)
			signal(signals[i], SIG_IGN);
}

/* As fork(), but the child dies when we do. */
static pid_t fork_stage(const char *role)
{
	pid_t pid = fork();

	if (pid < 0)
		die("cannot start the %s: %s", role, strerror(errno));
	if (!pid) {
		set_role(role);
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != main_pid)
			exit(EXIT_FAILURE);
	}
	return pid;
}

static pid_t start_worker(int number, bool victim)
{
	char role[32];
	pid_t pid;

	snprintf(role, sizeof(role), "worker %d", number);
	pid = fork_stage(role);
	if (!pid) {
		run_worker(key, victim);
		exit(EXIT_SUCCESS);
	}
	return pid;
}

/* Returns the next stage to finish or stop, or -1 if none is left. If one fails, so do we. */
static pid_t wait_for_stage(int *status)
{
	pid_t pid = waitpid(-1, status, WUNTRACED);

	if (pid > 0 && WIFSIGNALED(*status))
		die("a stage died: %s", strsignal(WTERMSIG(*status)));
	if (pid > 0 && WIFEXITED(*status) && WEXITSTATUS(*status))
		die("a stage failed");
	return pid;
}

static void run_pipeline(int file, uint64_t size)
{
	pid_t victim;
	int status;

	if (!fork_stage("reader")) {
		run_reader(key, file);
		exit(EXIT_SUCCESS);
	}
	if (!fork_stage("collector")) {
		run_collector(key, size);
		exit(EXIT_SUCCESS);
	}

	/* The victim starts alone, so that it is sure to get the first chunk. */
	victim = start_worker(1, true);
	while (wait_for_stage(&status) != victim ||
	       (WIFSTOPPED(status) && WSTOPSIG(status) != SIGSTOP))
		;
	for (int number = 2; number <= WORKERS; number++)
		start_worker(number, false);

	if (WIFSTOPPED(status)) {
		say("killing worker 1 with SIGKILL");
		kill(victim, SIGKILL);
		waitpid(victim, NULL, 0);
	} else {
		say("the file is empty: there was nothing to hold, so no worker is killed");
	}
	while (wait_for_stage(&status) > 0)
		;
}

/* A channel keeps its messages and its figures for as long as the pool lasts. */
static struct total receive_total(struct hbuf_pool *pool)
{
	struct hbuf_chan *chan;
	struct hbuf_msg msg;
	struct total total;

	check(hbuf_receiver_open(&chan, pool, "total", NULL), "open the total channel");
	if (!check(hbuf_recv(chan, &msg, HBUF_NOWAIT), "receive the total"))
		die("the collector sent no total");
	memcpy(&total, msg.data, sizeof(total));
	check(hbuf_put(pool, msg.handle), "release the total");
	hbuf_chan_close(chan);
	return total;
}

static uint64_t count_redelivered(struct hbuf_pool *pool)
{
	struct hbuf_chan_stats stats;
	struct hbuf_chan *chan;

	check(hbuf_receiver_open(&chan, pool, "chunks", NULL), "open the chunks channel");
	check(hbuf_chan_stat(chan, &stats), "read the channel's figures");
	hbuf_chan_close(chan);
	return stats.redelivered;
}

/* A client that used a ring keeps its memory a little longer than it lives. */
static uint64_t count_leaked(struct hbuf_pool *pool)
{
	uint64_t deadline = hbuf_after_ms(30000);
	struct hbuf_pool_stats stats;

	for (;;) {
		check(hbuf_pool_stat(pool, &stats), "read the pool's figures");
		if (stats.clients == 1 && !stats.dead_clients)
			return stats.buffers;
		if (hbuf_after_ms(0) > deadline)
			die("a stage has not let go of the pool");
		usleep(1000);
	}
}

int main(int argc, char **argv)
{
	const struct hbuf_pool_params params = { .size = POOL_CHUNKS * CHUNK_SIZE };
	uint64_t size, redelivered, leaked;
	struct hbuf_pool *pool;
	struct total total;
	int file;

	main_pid = getpid();
	setlocale(LC_CTYPE, "");
	setlinebuf(stdout);
	setlinebuf(stderr);
	signal(SIGCHLD, SIG_DFL);
	if (argc != 2)
		die("usage: demo FILE");

	file = open_input(argv[1], &size);
	make_key_directory();
	check(hbuf_pool_open(&pool, key, HBUF_CREATE, &params), "create the pool");
	say("created a pool of %d chunks of %u KiB", POOL_CHUNKS, CHUNK_SIZE >> 10);

	run_pipeline(file, size);

	total = receive_total(pool);
	redelivered = count_redelivered(pool);
	leaked = count_leaked(pool);
	hbuf_pool_close(pool);

	printf("crc32 %08" PRIx32 " bytes %" PRIu64 " redelivered %" PRIu64 " leaked %" PRIu64 "\n",
	       total.crc, total.bytes, redelivered, leaked);
	return leaked || ferror(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
