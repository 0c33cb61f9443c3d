// SPDX-License-Identifier: MIT
/* The core runs in the program's own threads, which sleep on a futex. */
#include <linux/futex.h>
#include <linux/hrtimer.h>
#include <linux/membarrier.h>
#include <linux/sched/signal.h>
#include <linux/smp.h>
#include <sys/syscall.h>

#include "base/sleep.h"

void hbs_schedule(const s64 *nanoseconds)
{
	u32 *state = &current->state;
	struct timespec now;
	int ret;

	if (nanoseconds) {
		ktime_get_ts64(&now);
		ret = hbl_sleep_until(state, TASK_INTERRUPTIBLE,
				      (u64)timespec64_to_ns(&now) + *nanoseconds);
	} else {
		ret = syscall(SYS_futex, state, FUTEX_WAIT_PRIVATE, TASK_INTERRUPTIBLE, NULL) ?
			      -errno :
			      0;
	}
	current->interrupted = ret == -EINTR;
	set_current_state(TASK_RUNNING);
}

/* The waker holds a lock that the sleeper needs before it can leave, so @task stays. */
void hbs_wake(struct task_struct *task)
{
	WRITE_ONCE(task->state, TASK_RUNNING);
	syscall(SYS_futex, &task->state, FUTEX_WAKE_PRIVATE, 1);
}

/* A process that could not register for this is given no caches, and never gets here. */
void hbs_fence_clients(void)
{
	WARN_ON_ONCE(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0));
}
