// SPDX-License-Identifier: MIT
/* A thread sleeps in the core on its caller's behalf, and so takes that one's signals. */
#include <linux/hrtimer.h>
#include <linux/membarrier.h>
#include <linux/sched/signal.h>
#include <linux/smp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "pollable.h"
#include "task.h"

static __thread int caller_socket;

void hbd_task_init(int call_socket, int wake_fd)
{
	caller_socket = call_socket;
	current->wake_fd = wake_fd;
}

/* HBP_SIGNAL, a hang-up and a request out of turn all end the sleep. They stay to be read. */
void hbs_schedule(const s64 *nanoseconds)
{
	struct pollfd causes[] = { { .fd = caller_socket, .events = POLLIN },
				   { .fd = current->wake_fd, .events = POLLIN } };
	struct timespec timeout = {};
	eventfd_t wakes;

	/* What we have done so far may be what others wait for. */
	hbd_refresh_woken();

	if (nanoseconds) {
		timeout.tv_sec = *nanoseconds / NSEC_PER_SEC;
		timeout.tv_nsec = *nanoseconds % NSEC_PER_SEC;
	}
	/* A wake-up that came too late for the last sleep ends this one, which the core allows. */
	ppoll(causes, ARRAY_SIZE(causes), nanoseconds ? &timeout : NULL, NULL);
	if (causes[1].revents)
		eventfd_read(current->wake_fd, &wakes);
	current->interrupted = causes[0].revents;
}

/* The waker holds a lock that the sleeper needs before it can leave, so @task stays. */
void hbs_wake(struct task_struct *task)
{
	eventfd_write(task->wake_fd, 1);
}

bool hbd_can_fence_clients(void)
{
	return !syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0);
}

/* A client that has not registered for this can confuse only its own cache. */
void hbs_fence_clients(void)
{
	WARN_ON_ONCE(!hbd_can_fence_clients());
}
