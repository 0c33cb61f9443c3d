/* SPDX-License-Identifier: MIT */
/*
 * The library's descriptors, in a table that belongs to the program.
 *
 * The program may have closed 0, 1 or 2, and still write to them. It may also close
 * ours, as closefrom() does, and get the same numbers for files of its own. So each
 * descriptor that is kept is recorded with its owner, the int that holds it, and is
 * checked before it is closed or replaced. An owner whose file has gone is set to -1.
 */
#ifndef HBL_FD_H
#define HBL_FD_H

#include <stdbool.h>

#include "base/cancel.h"

struct hbl_stdio_guard {
	int cancel_state;
	bool reserved;
};

struct hbl_stdio_guard hbl_reserve_stdio(void);
void hbl_unreserve_stdio(const struct hbl_stdio_guard *guard);

/*
 * Like HBL_NO_CANCEL, and no descriptor made meanwhile is 0, 1 or 2. If one of those
 * is closed, it takes hbl_lock for a moment at either end.
 */
#define HBL_MAKES_FDS                                    \
	__attribute__((__cleanup__(hbl_unreserve_stdio), \
		       __unused__)) struct hbl_stdio_guard makes_fds_ = hbl_reserve_stdio()

/* The caller of each of these holds hbl_lock. */
int hbl_fd_keep(int *owner, int fd);
int hbl_fd_keep_copy(int *owner, int fd);
bool hbl_fd_verify(int *owner);
int hbl_fd_release(int *owner);
void hbl_fd_close(int *owner);
void hbl_fd_replace(int fd, int with);
void hbl_fds_forked(void);

#endif
