/* SPDX-License-Identifier: MIT */
/* The library's one global lock, and what fork() does while it holds it. */
#ifndef HBL_LOCK_H
#define HBL_LOCK_H

#include <pthread.h>
#include <stdbool.h>

/*
 * Guards the list of pools and their children, and is held across fork(). Make
 * and close descriptors under it, so that a child never inherits one unlisted:
 * see fd.h. Its holder inherits the priority of a waiter.
 */
extern pthread_mutex_t hbl_lock;

/**
 * struct hbl_fork_hooks - what one part of the library does around fork(), under hbl_lock
 * @before: in the parent, beforehand
 * @in_parent: in the parent, afterwards
 * @in_child: in the child
 * @next: in the list of all of them, whose order is of no account
 * @listed: it is in that list
 */
struct hbl_fork_hooks {
	void (*before)(void);
	void (*in_parent)(void);
	void (*in_child)(void);
	struct hbl_fork_hooks *next;
	bool listed;
};

/* Sets up hbl_lock too, so call it before the first use of that. Returns 0 or -ENOMEM. */
int hbl_watch_forks(void);
/* The caller holds hbl_lock. Adding them again does nothing. */
void hbl_fork_hooks_add(struct hbl_fork_hooks *hooks);

#endif
