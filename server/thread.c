// SPDX-License-Identifier: MIT
#include <pthread.h>

#include "limit.h"
#include "thread.h"

#define STACK_SIZE (256U << 10)
/* A bound on the stacks that a thread touches, and on its socket. */
#define THREAD_COST (64U << 10)

struct start {
	void (*run)(void *arg);
	void *arg;
};

static void *thread_main(void *arg)
{
	struct start start = *(struct start *)arg;

	kfree(arg);
	start.run(start.arg);
	hbd_uncharge_call(THREAD_COST);
	return NULL;
}

static int create_detached(struct start *start)
{
	pthread_attr_t attr;
	pthread_t thread;
	int error;

	pthread_attr_init(&attr);
	pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attr, STACK_SIZE);
	error = pthread_create(&thread, &attr, thread_main, start);
	pthread_attr_destroy(&attr);
	return error ? -ENFILE : 0;
}

int hbd_thread_start(void (*run)(void *arg), void *arg)
{
	int ret = hbd_charge_call(THREAD_COST);
	struct start *start;

	if (ret)
		return ret;
	start = kmalloc(sizeof(*start), HBK_GFP);
	if (start)
		*start = (struct start){ run, arg };
	ret = start ? create_detached(start) : -ENOMEM;
	if (ret) {
		kfree(start);
		hbd_uncharge_call(THREAD_COST);
	}
	return ret;
}
