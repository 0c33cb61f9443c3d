/* SPDX-License-Identifier: MIT */
/* A task is a thread. */
#ifndef HBS_LINUX_SCHED_SIGNAL_H
#define HBS_LINUX_SCHED_SIGNAL_H

#include <linux/kernel.h>

enum {
	TASK_RUNNING,
	TASK_INTERRUPTIBLE
};

struct task_struct {
	u32 state;
	int wake_fd;	  /* in the server */
	bool interrupted; /* the caller's signal handler ended the last sleep */
	bool killed;	  /* only ever by a test, in the sanitized build */
};

extern __thread struct task_struct hbs_task;

/* The host defines these. */
void hbs_schedule(const s64 *nanoseconds);
void hbs_wake(struct task_struct *task);

#define current (&hbs_task)
#define set_current_state(new_state) WRITE_ONCE(current->state, new_state)
#define __set_current_state set_current_state
#define schedule() hbs_schedule(NULL)
#define wake_up_process hbs_wake
#define signal_pending(task) ((task)->interrupted)
#define fatal_signal_pending(task) (IS_ENABLED(CONFIG_KASAN) && (task)->killed)
#define cond_resched() ((void)0)

#endif
