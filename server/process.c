// SPDX-License-Identifier: MIT
/* Who made a client, as our own namespaces show it. */
#include <fcntl.h>
#include <stdio.h>

#include "core/base/host.h"
#include "process.h"

/**
 * struct hbk_process - outlasts the process
 * @credentials: with a pid of 0 if that is outside our namespace
 * @comm_fd: its name in /proc, which cannot be read once it has gone; or -1 if hidden from us
 * @comm: its name at the time
 */
struct hbk_process {
	struct ucred credentials;
	int comm_fd;
	char comm[HBUF_MAX_COMM];
};

__thread struct ucred hbd_caller;

static bool read_comm(const struct hbk_process *process, char comm[HBUF_MAX_COMM])
{
	char line[HBUF_MAX_COMM];
	ssize_t len = pread(process->comm_fd, line, sizeof(line), 0);

	if (len <= 0)
		return false;
	memset(comm, 0, HBUF_MAX_COMM);
	memcpy(comm, line, len - 1);
	return true;
}

struct hbk_process *hbk_process_create(void)
{
	struct hbk_process *process = kzalloc(sizeof(*process), HBK_GFP);
	char path[32];

	if (!process)
		return NULL;
	process->credentials = hbd_caller;
	snprintf(path, sizeof(path), "/proc/%d/comm", hbd_caller.pid);
	process->comm_fd = open(path, O_RDONLY | O_CLOEXEC);
	read_comm(process, process->comm);
	return process;
}

void hbk_process_describe(const struct hbk_process *process, struct hbuf_client_record *record)
{
	record->pid = process->credentials.pid;
	record->uid = process->credentials.uid;
	if (process->comm_fd < 0 || read_comm(process, record->comm))
		return;
	memcpy(record->comm, process->comm, sizeof(record->comm));
	record->flags |= HBUF_CLIENTF_EXITED;
}

void hbk_process_destroy(struct hbk_process *process)
{
	if (process && process->comm_fd >= 0)
		close(process->comm_fd);
	kfree(process);
}
