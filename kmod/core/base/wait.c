// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/hrtimer.h>
#include <linux/sched/signal.h>
#include <linux/time_namespace.h>

#include "core/base/wait.h"

struct hbk_sleeper {
	struct list_head link;
	struct list_head in_group;
	struct task_struct *task;
	u64 key;
};

static void hbk_wake_sleeper(struct hbk_waitq *waitq)
{
	struct hbk_sleeper *sleeper = list_first_entry(&waitq->sleepers, struct hbk_sleeper, link);

	list_del_init(&sleeper->link);
	wake_up_process(sleeper->task);
}

/* A sleeper is sure to act, whereas a poller may be busy elsewhere: prefer it. */
void __hbk_wake_one(struct hbk_waitq *waitq)
{
	struct hbk_watch *watch;

	if (!list_empty(&waitq->sleepers)) {
		hbk_wake_sleeper(waitq);
		return;
	}
	while (!list_empty(&waitq->watches)) {
		watch = list_first_entry(&waitq->watches, struct hbk_watch, link);
		if (watch->wake(watch, !list_is_singular(&waitq->watches))) {
			list_move_tail(&watch->link, &waitq->watches);
			return;
		}
		list_del_init(&watch->link);
	}
}

void __hbk_wake_all(struct hbk_waitq *waitq)
{
	struct hbk_watch *watch, *next;

	while (!list_empty(&waitq->sleepers))
		hbk_wake_sleeper(waitq);
	list_for_each_entry_safe(watch, next, &waitq->watches, link)
		if (!watch->wake(watch, false))
			list_del_init(&watch->link);
}

/* Wakes the sleepers whose keys are no more than @key. */
void hbk_wake_upto(struct hbk_waitq *waitq, u64 key)
{
	while (!list_empty(&waitq->sleepers) &&
	       list_first_entry(&waitq->sleepers, struct hbk_sleeper, link)->key <= key)
		hbk_wake_sleeper(waitq);
}

/*
 * Unlinks a group's sleepers, so that it can be freed, and returns how many there were.
 * Only in a child of fork(), where their threads do not exist, is there no need to @wake.
 */
u32 hbk_wait_group_empty(struct hbk_wait_group *group, bool wake)
{
	struct hbk_sleeper *sleeper, *next;
	u32 count = 0;

	list_for_each_entry_safe(sleeper, next, &group->sleepers, in_group) {
		list_del_init(&sleeper->link);
		list_del_init(&sleeper->in_group);
		if (wake)
			wake_up_process(sleeper->task);
		count++;
	}
	return count;
}

/* The calling task's monotonic clock, on which its deadlines lie. */
u64 hbk_now(void)
{
	struct timespec64 now;

	ktime_get_ts64(&now);
	timens_add_monotonic(&now);
	return timespec64_to_ns(&now);
}

/**
 * hbk_sleep() - schedule until a wake-up, a signal or a deadline
 * @deadline: on the caller's own monotonic clock
 *
 * Context: The task's state is TASK_INTERRUPTIBLE. Needs no lock.
 * Return: 0, -ERESTARTSYS or -ETIMEDOUT.
 */
int hbk_sleep(u64 deadline)
{
	ktime_t left;

	if (deadline >= KTIME_MAX) {
		schedule();
		return signal_pending(current) ? -ERESTARTSYS : 0;
	}

	left = deadline - hbk_now();
	if (left <= 0) {
		__set_current_state(TASK_RUNNING);
		return -ETIMEDOUT;
	}
	/* On expiry, let the caller look once more; its next sleep times out. */
	schedule_hrtimeout(&left, HRTIMER_MODE_REL);
	return signal_pending(current) ? -ERESTARTSYS : 0;
}

/**
 * hbk_sleep_on() - sleep on a waitq
 * @lock: the pool's, which is dropped meanwhile
 * @group: a client's, or one of its ends'
 * @waitq: like @group, may have been freed by the time this returns
 * @key: lower ones are woken first
 * @deadline: when to give up
 *
 * Return: as for hbk_sleep().
 */
int hbk_sleep_on(struct rt_mutex *lock, struct hbk_wait_group *group, struct hbk_waitq *waitq,
		 u64 key, u64 deadline)
{
	struct hbk_sleeper sleeper = { .task = current, .key = key };
	struct list_head *before = waitq->sleepers.prev;
	int ret;

	while (before != &waitq->sleepers &&
	       container_of(before, struct hbk_sleeper, link)->key > key)
		before = before->prev;
	list_add(&sleeper.link, before);
	list_add(&sleeper.in_group, &group->sleepers);
	set_current_state(TASK_INTERRUPTIBLE);
	rt_mutex_unlock(lock);

	ret = hbk_sleep(deadline);

	rt_mutex_lock(lock);
	list_del(&sleeper.link);
	list_del(&sleeper.in_group);
	return ret;
}
