/* SPDX-License-Identifier: MIT */
#ifndef HBS_LINUX_RTMUTEX_H
#define HBS_LINUX_RTMUTEX_H

#include <linux/sched/signal.h>
#include <pthread.h>

struct rt_mutex {
	pthread_mutex_t pthread;
	struct task_struct *owner; /* only in the sanitized build */
};

static inline void rt_mutex_init(struct rt_mutex *lock)
{
	pthread_mutexattr_t attr;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setprotocol(&attr, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&lock->pthread, &attr);
	lock->owner = NULL;
}

void hbs_lock_contended(pthread_mutex_t *mutex);

static inline int rt_mutex_lock(struct rt_mutex *lock)
{
	if (pthread_mutex_trylock(&lock->pthread))
		hbs_lock_contended(&lock->pthread);
	if (IS_ENABLED(CONFIG_KASAN))
		lock->owner = current;
	return 0;
}

static inline void lockdep_assert_held(struct rt_mutex *lock)
{
	WARN_ON_ONCE(IS_ENABLED(CONFIG_KASAN) && lock->owner != current);
}

static inline void rt_mutex_unlock(struct rt_mutex *lock)
{
	lockdep_assert_held(lock);
	if (IS_ENABLED(CONFIG_KASAN))
		lock->owner = NULL;
	pthread_mutex_unlock(&lock->pthread);
}

#define rt_mutex_lock_killable rt_mutex_lock

#endif
