// SPDX-License-Identifier: MIT
/* A pool and a handle as text: hbuf:<pool id>:<handle>:<path of the key file>. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/client.h"

int hbuf_handle_format(const struct hbuf_pool *pool, hbuf_handle handle, char *text, size_t size)
{
	char link[32], path[PATH_MAX], line[PATH_MAX + 40];
	int len;

	/* This fails for a memfd, for a file that has been unlinked, and for no key at all. */
	snprintf(link, sizeof(link), "/proc/self/fd/%d", pool->key_fd);
	if (!realpath(link, path) || strpbrk(path, "\r\n"))
		return -EOPNOTSUPP;
	len = snprintf(line, sizeof(line), "hbuf:%016" PRIx64 ":%016" PRIx64 ":%s",
		       (uint64_t)pool->info.pool_id, handle, path);
	if (len < 0 || len >= size)
		return -ERANGE;
	memcpy(text, line, len + 1);
	return 0;
}

int hbuf_handle_open(struct hbuf_pool **out, hbuf_handle *handle, const char *text,
		     unsigned int flags)
{
	uint64_t pool_id, named;
	struct hbuf_pool *pool;
	char path[PATH_MAX];
	int start = 0, ret;
	size_t len;

	if (sscanf(text, " hbuf:%16" SCNx64 ":%16" SCNx64 ":%n", &pool_id, &named, &start) != 2 ||
	    !start || text[start] != '/' || (flags & ~HBUF_RDONLY))
		return -EINVAL;
	len = strlen(text + start);
	len -= text[start + len - 1] == '\n';
	len -= text[start + len - 1] == '\r';
	if (len >= sizeof(path))
		return -ENAMETOOLONG;
	*(char *)mempcpy(path, text + start, len) = '\0';

	ret = hbuf_pool_open(&pool, path, flags, NULL);
	if (ret)
		return ret;
	if (pool->info.pool_id != pool_id) {
		hbuf_pool_close(pool);
		return -ESTALE;
	}
	*out = pool;
	*handle = named;
	return 0;
}
