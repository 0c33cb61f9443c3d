/* SPDX-License-Identifier: MIT */
#ifndef HBS_LINUX_SMP_H
#define HBS_LINUX_SMP_H

/* The host defines this: it makes each running thread of each client pass a full barrier. */
void hbs_fence_clients(void);

#define kick_all_cpus_sync hbs_fence_clients

#endif
