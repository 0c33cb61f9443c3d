// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <errno.h>
#include <link.h>

#include "base/fd.h"
#include "base/lock.h"

pthread_mutex_t hbl_lock;

static struct hbl_fork_hooks *all_hooks;

void hbl_fork_hooks_add(struct hbl_fork_hooks *hooks)
{
	if (hooks->listed)
		return;
	hooks->listed = true;
	hooks->next = all_hooks;
	all_hooks = hooks;
}

/* The lock is held across slow work, such as a pool's end, and real-time threads take it too. */
static void init_lock(void)
{
	pthread_mutexattr_t attr;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setprotocol(&attr, PTHREAD_PRIO_INHERIT);
	/* A kernel or an emulator may lack such futexes. */
	if (pthread_mutex_init(&hbl_lock, &attr))
		pthread_mutex_init(&hbl_lock, NULL);
	pthread_mutexattr_destroy(&attr);
}

static void before_fork(void)
{
	pthread_mutex_lock(&hbl_lock);
	for (struct hbl_fork_hooks *hooks = all_hooks; hooks; hooks = hooks->next)
		hooks->before();
}

static void in_parent(void)
{
	for (struct hbl_fork_hooks *hooks = all_hooks; hooks; hooks = hooks->next)
		hooks->in_parent();
	pthread_mutex_unlock(&hbl_lock);
}

static void in_child(void)
{
	HBL_NO_CANCEL;
	int saved_errno = errno;

	hbl_fds_forked();
	for (struct hbl_fork_hooks *hooks = all_hooks; hooks; hooks = hooks->next)
		hooks->in_child();
	/* The lock has the id of the parent's thread in it, so this one cannot release it. */
	init_lock();
	errno = saved_errno;
}

/*
 * Threads call back into the library as they exit, and so does fork(). libhbuf.so is
 * linked so that dlclose() leaves it loaded; this does as much for a plugin that has
 * libhbuf.a in it. Any later, it would have to wait for the loader's lock.
 */
static __attribute__((__constructor__)) void stay_loaded(void)
{
	struct link_map *object;
	Dl_info info;

	if (dladdr1(&hbl_lock, &info, (void **)&object, RTLD_DL_LINKMAP) && object->l_name[0]) {
		/* By name, dlopen() would draw a warning from the linker in a static program. */
		void *(*load)(const char *name, int flags) = dlsym(RTLD_DEFAULT, "dlopen");

		if (load)
			load(object->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
	}
}

static int watch_error;

static void start_watching(void)
{
	init_lock();
	watch_error = -pthread_atfork(before_fork, in_parent, in_child);
}

int hbl_watch_forks(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start_watching);
	return watch_error;
}
