// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "base/args.h"

bool hbl_is_zero(const void *bytes, size_t size)
{
	for (const char *byte = bytes; size--; byte++)
		if (*byte)
			return false;
	return true;
}

/* @padded is zeroed already. */
int hbl_copy_name(char padded[HBUF_MAX_NAME], const char *name)
{
	if (!name || !*name)
		return -EINVAL;
	return memccpy(padded, name, '\0', HBUF_MAX_NAME) ? 0 : -ENAMETOOLONG;
}
