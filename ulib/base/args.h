/* SPDX-License-Identifier: MIT */
/* Checking and copying a caller's arguments. */
#ifndef HBL_ARGS_H
#define HBL_ARGS_H

#include <linux/hbuf.h>
#include <stdbool.h>
#include <stddef.h>

int hbl_copy_name(char padded[HBUF_MAX_NAME], const char *name);
bool hbl_is_zero(const void *bytes, size_t size);

#define hbl_reserved_ok(params) hbl_is_zero((params)->reserved, sizeof((params)->reserved))

#endif
