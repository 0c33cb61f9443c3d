/* SPDX-License-Identifier: MIT */
#ifndef HBD_LIMIT_H
#define HBD_LIMIT_H

#include "core/base/host.h"

/* With 0 for @memory_limit, it chooses. */
void hbd_limits_init(u64 memory_limit);

/* For pools' data. Returns 0 or -ENOBUFS. */
int hbd_charge_data(u64 bytes);
void hbd_uncharge_data(u64 bytes);

/* For what a call needs. Returns 0 or -ETOOMANYREFS. */
int hbd_charge_call(size_t bytes);
void hbd_uncharge_call(size_t bytes);

/* What to tell a client when one of our own system calls has failed. */
int hbd_shortage(void);

#endif
