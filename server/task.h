/* SPDX-License-Identifier: MIT */
#ifndef HBD_TASK_H
#define HBD_TASK_H

#include <stdbool.h>

/* Lets this thread sleep in the core, until @wake_fd, an eventfd, or @call_socket is readable. */
void hbd_task_init(int call_socket, int wake_fd);

/* Whether kick_all_cpus_sync() works here, which caches need. */
bool hbd_can_fence_clients(void);

#endif
