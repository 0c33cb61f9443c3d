// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Who made a client. */
#include <linux/cred.h>
#include <linux/pid.h>
#include <linux/sched/signal.h>

#include "core/base/host.h"

static_assert(HBUF_MAX_COMM == TASK_COMM_LEN);

/**
 * struct hbk_process - outlasts the process, but keeps none of its memory
 * @pid: its thread group
 * @uid: its effective user at the time
 * @comm: its name at the time
 */
struct hbk_process {
	struct pid *pid;
	kuid_t uid;
	char comm[TASK_COMM_LEN];
};

struct hbk_process *hbk_process_create(void)
{
	struct hbk_process *process = kzalloc(sizeof(*process), HBK_GFP);

	if (process) {
		process->pid = get_pid(task_tgid(current));
		process->uid = current_euid();
		get_task_comm(process->comm, current->group_leader);
	}
	return process;
}

void hbk_process_describe(const struct hbk_process *process, struct hbuf_client_record *record)
{
	struct task_struct *task;

	record->pid = pid_vnr(process->pid);
	record->uid = from_kuid_munged(current_user_ns(), process->uid);

	/* A child of fork() gets its client before it can give itself a name. */
	rcu_read_lock();
	task = pid_task(process->pid, PIDTYPE_TGID);
	if (task) {
		get_task_comm(record->comm, task);
	} else {
		strscpy_pad(record->comm, process->comm, sizeof(record->comm));
		record->flags |= HBUF_CLIENTF_EXITED;
	}
	rcu_read_unlock();
}

void hbk_process_destroy(struct hbk_process *process)
{
	if (process)
		put_pid(process->pid);
	kfree(process);
}
