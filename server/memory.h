/* SPDX-License-Identifier: MIT */
#ifndef HBD_MEMORY_H
#define HBD_MEMORY_H

#include "core/base/host.h"

#define HBD_FD_PATH_SIZE 32

/* Returns the memory, or an ERR_PTR(). */
struct hbk_memory *hbd_memory_create(u64 size);

/* These return a new descriptor, or a negative errno. */
int hbd_memory_open(const struct hbk_memory *memory, bool writable);
int hbd_region_open(const struct hbk_region *region, bool writable);
/* An open file of its own for the same inode, whose mode and flags no one else can change. */
int hbd_reopen(int fd, int flags);

const char *hbd_fd_path(char path[HBD_FD_PATH_SIZE], int fd);

#endif
