/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Waiting under the pool's lock. Waking a sleeper also unlinks it, and it then
 * looks up afresh whatever it waited for. So an object can be freed right after
 * hbk_wake_all(), and nothing that sleeps needs a reference to it.
 */
#ifndef HBK_WAIT_H
#define HBK_WAIT_H

#include <linux/jiffies.h>
#include <linux/rtmutex.h>

#include "core/base/base.h"

/**
 * struct hbk_waitq - those who wait for one thing
 * @sleepers: threads, by rising key and then in order of arrival
 * @watches: descriptors that are being polled
 */
struct hbk_waitq {
	struct list_head sleepers;
	struct list_head watches;
};

/**
 * struct hbk_watch - a descriptor that is being polled
 * @link: in the waitq's watches, or empty
 * @wake: returns false if no one polls any more. With @chosen, other watches
 *	were passed over, and this one must see that the wake-up is not wasted.
 */
struct hbk_watch {
	struct list_head link;
	bool (*wake)(struct hbk_watch *watch, bool chosen);
};

/**
 * struct hbk_wait_group - the threads that sleep for one end, or for a client itself
 * @sleepers: whatever waitq each is on
 * @interrupted: none may sleep
 */
struct hbk_wait_group {
	struct list_head sleepers;
	bool interrupted;
};

static inline void hbk_waitq_init(struct hbk_waitq *waitq)
{
	INIT_LIST_HEAD(&waitq->sleepers);
	INIT_LIST_HEAD(&waitq->watches);
}

static inline bool hbk_waitq_active(const struct hbk_waitq *waitq)
{
	return !list_empty(&waitq->sleepers) || !list_empty(&waitq->watches);
}

/* A poller that has just found nothing to do is the likeliest to act, and goes first. */
static inline void hbk_watch_add(struct hbk_waitq *waitq, struct hbk_watch *watch, bool idle)
{
	if (idle)
		list_move(&watch->link, &waitq->watches);
	else if (list_empty(&watch->link))
		list_add_tail(&watch->link, &waitq->watches);
}

void __hbk_wake_one(struct hbk_waitq *waitq);
void __hbk_wake_all(struct hbk_waitq *waitq);
void hbk_wake_upto(struct hbk_waitq *waitq, u64 key);

static inline void hbk_wake_one(struct hbk_waitq *waitq)
{
	if (hbk_waitq_active(waitq))
		__hbk_wake_one(waitq);
}

static inline void hbk_wake_all(struct hbk_waitq *waitq)
{
	if (hbk_waitq_active(waitq))
		__hbk_wake_all(waitq);
}

u32 hbk_wait_group_empty(struct hbk_wait_group *group, bool wake);

/* Cheap and coarse, for ages and rates. It wraps after 49 days. */
static inline u32 hbk_clock_ms(void)
{
	return jiffies64_to_msecs(get_jiffies_64());
}

u64 hbk_now(void);
int hbk_sleep(u64 deadline);
int hbk_sleep_on(struct rt_mutex *lock, struct hbk_wait_group *group, struct hbk_waitq *waitq,
		 u64 key, u64 deadline);

#endif
