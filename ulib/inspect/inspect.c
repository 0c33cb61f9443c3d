// SPDX-License-Identifier: MIT
/*
 * Finding pools to report on. The link used here is never attached to one,
 * so it does no harm in a child of fork().
 */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inspect/report.h"

#define PROC_PATH_SIZE 64
#define FDINFO_SIZE 1024

static int inspect_path(struct hbl_link *link, const char *path, const char *shown,
			struct hbuf_report **out)
{
	struct hbuf_ioc_inspect args = { .flags = HBUF_INSPECTF_KEY };
	struct hbuf_report *report;
	int ret;

	args.key_fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	if (args.key_fd < 0)
		return hbl_key_error(errno);
	ret = hbl_inspect_link(link, args, &report);
	close(args.key_fd);
	if (ret)
		return ret;

	report->path = strdup(shown);
	if (!report->path) {
		hbuf_report_free(report);
		return -ENOMEM;
	}
	*out = report;
	return 0;
}

static void close_link(struct hbl_link *link)
{
	hbl_link_forget(link);
	close(link->fd);
}

int hbuf_inspect(struct hbuf_report **report, const char *path)
{
	HBL_MAKES_FDS;
	struct hbl_link link;
	int ret = path ? hbl_link_open(&link, NULL) : -EINVAL;

	if (ret)
		return ret;
	ret = inspect_path(&link, path, path, report);
	close_link(&link);
	return ret;
}

static void insert(struct hbuf_report **list, struct hbuf_report *report)
{
	while (*list && strverscmp((*list)->path, report->path) < 0)
		list = &(*list)->next;
	report->next = *list;
	*list = report;
}

static bool is_listed(const struct hbuf_report *list, uint64_t id)
{
	while (list && list->id != id)
		list = list->next;
	return list;
}

/* Another user could swap the file for a device, which the open alone would disturb. */
static int inspect_untrusted(struct hbl_link *link, const char *path, struct hbuf_report **report)
{
	int place = open(path, O_PATH | O_CLOEXEC), ret = -EBADFD;
	char ours[PROC_PATH_SIZE];
	struct stat key;

	if (place < 0)
		return -errno;
	snprintf(ours, sizeof(ours), "/proc/thread-self/fd/%d", place);
	if (!fstat(place, &key) && S_ISREG(key.st_mode))
		ret = inspect_path(link, ours, path, report);
	close(place);
	return ret;
}

/* A server cannot tell what we may open, so it lists only paths. Returns the report, or NULL. */
static struct hbuf_report *prove_access(struct hbl_link *link, struct hbuf_report *entry)
{
	struct hbuf_report *report = NULL;

	if (entry->path)
		inspect_untrusted(link, entry->path, &report);
	if (report && report->id != entry->id) {
		hbuf_report_free(report);
		report = NULL;
	}
	hbuf_report_free(entry);
	return report;
}

static int find_by_path(struct hbl_link *link, struct hbuf_report **list)
{
	struct hbuf_ioc_inspect args = { .flags = HBUF_INSPECTF_NEXT };
	struct hbuf_report *report;
	int ret;

	while (!(ret = hbl_inspect_link(link, args, &report))) {
		args.after = report->id;
		if (link->backend == &hbl_server_backend)
			report = prove_access(link, report);
		if (report)
			insert(list, report);
	}
	return ret == -ENOENT ? 0 : ret;
}

/* The next process in /proc, or descriptor in /proc/PID/fd; or -1. */
static int next_number(DIR *directory)
{
	const struct dirent *entry;

	while (directory && (entry = readdir(directory)))
		if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
			return atoi(entry->d_name);
	return -1;
}

static const char *proc_path(char path[PROC_PATH_SIZE], int pid, const char *directory, int fd)
{
	snprintf(path, PROC_PATH_SIZE, fd < 0 ? "/proc/%d/%s" : "/proc/%d/%s/%d", pid, directory,
		 fd);
	return path;
}

/* The number after @label in a descriptor's fdinfo, or 0. */
static uint64_t fdinfo_number(int pid, int fd, const char *label, int base)
{
	char path[PROC_PATH_SIZE], text[FDINFO_SIZE] = "";
	int file = open(proc_path(path, pid, "fdinfo", fd), O_RDONLY | O_CLOEXEC);
	const char *line;

	if (file < 0)
		return 0;
	line = read(file, text, sizeof(text) - 1) > 0 ? strstr(text, label) : NULL;
	close(file);
	return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

/* Looks among a process's descriptors for the key of pool @id, which has inode @ino. */
static int find_key(struct hbl_link *link, int pid, uint64_t id, uint64_t ino,
		    struct hbuf_report **list)
{
	char path[PROC_PATH_SIZE];
	DIR *fds = opendir(proc_path(path, pid, "fd", -1));
	int fd, ret = -ENOENT;

	while (ret && ret != -ENOMEM && (fd = next_number(fds)) >= 0) {
		struct hbuf_report *report = NULL;

		if (fdinfo_number(pid, fd, "\nino:", 10) != ino)
			continue;
		ret = inspect_untrusted(link, proc_path(path, pid, "fd", fd), &report);
		if (report && report->id == id) {
			insert(list, report);
		} else {
			hbuf_report_free(report);
			ret = ret ?: -ENOENT;
		}
	}
	if (fds)
		closedir(fds);
	return ret == -ENOMEM ? ret : 0;
}

/* A link is much cheaper to read than an fdinfo. */
static bool may_be_client(DIR *fds, int fd)
{
	char name[PROC_PATH_SIZE], target[PATH_MAX];
	ssize_t len;

	snprintf(name, sizeof(name), "%d", fd);
	len = readlinkat(dirfd(fds), name, target, sizeof(target));
	return len > 0 && memmem(target, len, "hbuf", strlen("hbuf"));
}

static int find_in_process(struct hbl_link *link, int pid, struct hbuf_report **list)
{
	char path[PROC_PATH_SIZE];
	DIR *fds = opendir(proc_path(path, pid, "fd", -1));
	int fd, ret = 0;

	if (!fds)
		return 0;
	while (!ret && (fd = next_number(fds)) >= 0) {
		uint64_t id, ino;

		id = may_be_client(fds, fd) ? fdinfo_number(pid, fd, "\nhbuf-pool:", 16) : 0;
		ino = id && !is_listed(*list, id) ? fdinfo_number(pid, fd, "\nhbuf-key-ino:", 10) :
						    0;
		if (ino)
			ret = find_key(link, pid, id, ino, list);
	}
	closedir(fds);
	return ret;
}

/* What has exited meanwhile, or is closed to us, is passed over. */
static int find_in_proc(struct hbl_link *link, struct hbuf_report **list)
{
	DIR *processes = opendir("/proc");
	int pid, ret = 0;

	if (!processes)
		return errno == ENOENT || errno == EACCES ? 0 : -errno;
	while (!ret && (pid = next_number(processes)) >= 0)
		ret = find_in_process(link, pid, list);
	closedir(processes);
	return ret;
}

int hbuf_inspect_all(struct hbuf_report **first)
{
	HBL_MAKES_FDS;
	struct hbuf_report *list = NULL;
	struct hbl_link link;
	int ret = hbl_link_open(&link, NULL);

	if (ret)
		return ret;
	ret = find_by_path(&link, &list);
	if (!ret && link.backend == &hbl_kernel_backend)
		ret = find_in_proc(&link, &list);
	close_link(&link);
	if (ret)
		hbuf_report_free(list);
	else
		*first = list;
	return ret;
}
