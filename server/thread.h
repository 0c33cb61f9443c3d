/* SPDX-License-Identifier: MIT */
#ifndef HBD_THREAD_H
#define HBD_THREAD_H

/* Starts a thread that no one joins, and counts it against the limit. Returns 0 or an error. */
int hbd_thread_start(void (*run)(void *arg), void *arg);

#endif
