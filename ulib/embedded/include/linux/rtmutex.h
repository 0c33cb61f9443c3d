/* SPDX-License-Identifier: MIT */
#ifndef HBS_LINUX_RTMUTEX_H
#define HBS_LINUX_RTMUTEX_H

#include <pthread.h>

struct rt_mutex {
	pthread_mutex_t pthread;
};

static inline void rt_mutex_init(struct rt_mutex *lock)
{
	pthread_mutexattr_t attr;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setprotocol(&attr, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&lock->pthread, &attr);
}

#define rt_mutex_lock(lock) pthread_mutex_lock(&(lock)->pthread)
#define rt_mutex_lock_killable(lock) rt_mutex_lock(lock)
#define rt_mutex_unlock(lock) pthread_mutex_unlock(&(lock)->pthread)

#endif
