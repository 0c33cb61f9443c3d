// SPDX-License-Identifier: MIT
/* Leaves the calling thread with a cache, which is freed when that thread exits. */
#include <hbuf.h>

int plugin_open(void);
void plugin_close(void);

static struct hbuf_pool *pool;

int plugin_open(void)
{
	void *buf;
	int ret = hbuf_pool_open(&pool, NULL, HBUF_CREATE | HBUF_EMBEDDED, NULL);

	return ret ?: hbuf_alloc(pool, 64, &buf);
}

void plugin_close(void)
{
	hbuf_pool_close(pool);
}
