// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "procs.h"
#include "server.h"

bool nap_until(uint64_t deadline, const char *awaited)
{
	if (hbuf_after_ms(0) > deadline) {
		fprintf(stderr, "# gave up waiting for %s\n", awaited);
		return false;
	}
	usleep(1000);
	return true;
}

static void die_with(pid_t parent)
{
	CHECK_EQ(0, prctl(PR_SET_PDEATHSIG, SIGKILL));
	CHECK_EQ(parent, getppid());
}

pid_t fork_child(void)
{
	pid_t parent = getpid(), pid = fork();

	CHECK(pid >= 0);
	if (!pid)
		die_with(parent);
	return pid;
}

int reap(pid_t pid)
{
	int status;

	CHECK_EQ(pid, waitpid(pid, &status, 0));
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void kill_and_reap(pid_t pid)
{
	CHECK_EQ(0, kill(pid, SIGKILL));
	CHECK_EQ(128 + SIGKILL, reap(pid));
}

void wait_to_be_killed(void)
{
	for (;;)
		pause();
}

static void read_text(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t len;

	CHECK(fd >= 0);
	len = read(fd, text, size - 1);
	CHECK(len > 0);
	text[len] = 0;
	close(fd);
}

char process_state(pid_t pid)
{
	char path[32], text[128], state;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	read_text(path, text, sizeof(text));
	state = strrchr(text, ')')[2];
	return state == 'S' && !is_blocked(pid) ? 'R' : state;
}

void *shared_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

void become_user(uid_t uid, gid_t gid)
{
	const char *server = getenv("HBUF_SERVER");
	pid_t parent = getppid();
	struct stat device;

	CHECK_EQ(0, stat(server && *server ? server : "/dev/hbuf", &device));
	CHECK_EQ(0, setgroups(!!device.st_gid || !with_server(), &device.st_gid));
	CHECK_EQ(0, setgid(gid));
	CHECK_EQ(0, setuid(uid));
	/* A change of user resets both. */
	CHECK_EQ(0, prctl(PR_SET_DUMPABLE, 1));
	die_with(parent);
}

void forbid_call(int call)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK_EQ(0, prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK_EQ(0, prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
			  &(struct sock_fprog){ sizeof(code) / sizeof(*code), code }));
}

bool in_guest(void)
{
	char name[HOST_NAME_MAX + 1];

	return !gethostname(name, sizeof(name)) && !strcmp(name, "hbuf-guest");
}

static bool has_clients(struct hbuf_pool *pool, unsigned int clients)
{
	struct hbuf_pool_stats stats = pool_stats(pool);

	return stats.clients == clients && !stats.dead_clients;
}

void await_clients(struct hbuf_pool *pool, unsigned int clients)
{
	AWAIT(has_clients(pool, clients));
}

struct hbuf_chan_stats channel_stats(struct hbuf_chan *chan)
{
	struct hbuf_chan_stats stats;

	CHECK_EQ(0, hbuf_chan_stat(chan, &stats));
	return stats;
}

void send_tagged(struct hbuf_pool *pool, struct hbuf_chan *tx, size_t len, uint64_t tag)
{
	void *buf;

	CHECK_EQ(0, hbuf_alloc_wait(pool, len, &buf, hbuf_after_ms(PATIENCE_MS)));
	fill_pattern(buf, len, tag);
	CHECK_EQ(0, hbuf_send(tx, buf, len, tag, hbuf_after_ms(PATIENCE_MS)));
}

uint64_t release_tagged(struct hbuf_pool *pool, const struct hbuf_msg *msg)
{
	CHECK(has_pattern(msg->data, msg->len, msg->tag));
	CHECK_EQ(0, hbuf_put(pool, msg->handle));
	return msg->tag;
}

uint64_t receive_tagged(struct hbuf_pool *pool, struct hbuf_chan *rx)
{
	struct hbuf_msg msg;

	/* With a deadline, its expiry would make up for a lost wake-up. */
	CHECK_EQ(1, hbuf_recv(rx, &msg, HBUF_FOREVER));
	return release_tagged(pool, &msg);
}

void enter_scratch(char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s/hbuf-test-XXXXXX", getenv("HBUF_SCRATCH") ?: "/var/tmp");
	CHECK(mkdtemp(path));
	CHECK_EQ(0, chmod(path, 01777));
	CHECK_EQ(0, chdir(path));
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *walk)
{
	return remove(path);
}

void remove_scratch(const char *path)
{
	CHECK_EQ(0, nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT));
}

long read_number(const char *path, const char *label)
{
	char text[4096], *found;

	read_text(path, text, sizeof(text));
	found = strstr(text, label);
	CHECK(found);
	return strtol(found + strlen(label), NULL, 10);
}

bool write_number(const char *path, long value)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC), len;

	if (fd < 0)
		return false;
	len = dprintf(fd, "%ld\n", value);
	close(fd);
	return len > 0;
}

int count_entries(const char *directory)
{
	DIR *dir = opendir(directory);
	int count = 0;

	CHECK(dir);
	for (struct dirent *entry; (entry = readdir(dir));)
		count += entry->d_name[0] != '.';
	closedir(dir);
	return count;
}
