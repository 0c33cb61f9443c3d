// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/hrtimer.h>
#include <linux/sched/signal.h>
#include <linux/time_namespace.h>

#include "end.h"
#include "wait.h"

struct hbk_sleeper {
	struct list_head link;
	struct list_head in_group;
	struct task_struct *task;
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

/**
 * hbk_sleep() - schedule until a wake-up, a signal or a deadline
 * @deadline: on the caller's own monotonic clock
 *
 * Context: The task's state is TASK_INTERRUPTIBLE. Needs no lock.
 * Return: 0, -ERESTARTSYS or -ETIMEDOUT.
 */
int hbk_sleep(u64 deadline)
{
	struct timespec64 now;
	ktime_t left;

	if (deadline >= KTIME_MAX) {
		schedule();
		return signal_pending(current) ? -ERESTARTSYS : 0;
	}

	ktime_get_ts64(&now);
	timens_add_monotonic(&now);
	left = deadline - timespec64_to_ns(&now);
	if (left <= 0) {
		__set_current_state(TASK_RUNNING);
		return -ETIMEDOUT;
	}
	/* On expiry, let the caller look once more; its next sleep times out. */
	schedule_hrtimeout(&left, HRTIMER_MODE_REL);
	return signal_pending(current) ? -ERESTARTSYS : 0;
}

/**
 * hbk_wait() - sleep on a waitq
 * @client: on whose behalf; its pool's lock is dropped meanwhile
 * @group: the client's, or one of its ends'
 * @waitq: like @group, may have been freed by the time this returns
 * @deadline: when to give up
 *
 * A caller that gives up may have been the one chosen by hbk_wake_one(), and
 * must pass that on.
 *
 * Return: 0 to look again, -EAGAIN, -EBADF, -ECANCELED, -ERESTARTSYS or -ETIMEDOUT.
 */
int hbk_wait(struct hbk_client *client, struct hbk_wait_group *group, struct hbk_waitq *waitq,
	     u64 deadline)
{
	struct hbk_sleeper sleeper = { .task = current };
	struct hbk_pool *pool = client->pool;
	int ret;

	if (!deadline)
		return -EAGAIN;
	if (client->shut_down)
		return -EBADF;
	if (group->interrupted)
		return -ECANCELED;

	list_add_tail(&sleeper.link, &waitq->sleepers);
	list_add(&sleeper.in_group, &group->sleepers);
	set_current_state(TASK_INTERRUPTIBLE);
	hbk_unlock(pool);

	ret = hbk_sleep(deadline);

	hbk_lock(pool);
	list_del(&sleeper.link);
	list_del(&sleeper.in_group);
	return ret;
}

static u32 hbk_empty_group(struct hbk_wait_group *group, bool wake)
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

/* Returns how many there were. The group can then be freed. */
u32 hbk_wake_group(struct hbk_wait_group *group)
{
	return hbk_empty_group(group, true);
}

static void hbk_empty_groups(struct hbk_client *client, bool wake)
{
	struct hbk_end *end;
	unsigned long id;

	hbk_empty_group(&client->waits, wake);
	xa_for_each(&client->ends, id, end)
		hbk_empty_group(&end->waits, wake);
}

/* For the end with an untrusted @id, or with 0 for the client itself. */
int hbk_interrupt(struct hbk_client *client, u32 id, bool interrupted)
{
	struct hbk_end *end = xa_load(&client->ends, id);
	struct hbk_wait_group *group;

	if (id && !end)
		return -EBADF;
	group = end ? &end->waits : &client->waits;
	group->interrupted = interrupted;
	if (interrupted)
		hbk_wake_group(group);
	return 0;
}

/* Ends the client's waits, present and future, each of which would keep it alive. */
void hbk_shut_down(struct hbk_client *client)
{
	client->shut_down = true;
	hbk_empty_groups(client, true);
	hbk_wake_all(&client->notices);
}

/* For a copy of the pool made by fork(), in which the sleepers' threads do not exist. */
void hbk_forget_sleepers(struct hbk_pool *pool)
{
	struct hbk_client *client;

	list_for_each_entry(client, &pool->clients, link)
		hbk_empty_groups(client, false);
	INIT_LIST_HEAD(&pool->line);
}
