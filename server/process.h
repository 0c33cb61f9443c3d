/* SPDX-License-Identifier: MIT */
#ifndef HBD_PROCESS_H
#define HBD_PROCESS_H

#include <sys/socket.h>

/* Who sent the request that this thread is serving. It is only ever shown. */
extern __thread struct ucred hbd_caller;

#endif
