// SPDX-License-Identifier: MIT
/* A pool's parameters, between the header's form and the ABI's. */
#include <string.h>

#include "client/client.h"

/* The ABI's config and the header's params name these fields alike. */
#define COPY_POOL_SETTINGS(to, from)                                                    \
	do {                                                                            \
		(to)->size = (from)->size;                                              \
		(to)->max_size = (from)->max_size;                                      \
		(to)->segment_size = (from)->segment_size;                              \
		(to)->quota = (from)->quota;                                            \
		(to)->reader_quota = (from)->reader_quota;                              \
		(to)->align = (from)->align;                                            \
		(to)->align_from = (from)->align_from;                                  \
		memcpy((to)->block_size, (from)->block_size, sizeof((to)->block_size)); \
		memcpy((to)->arena_of, (from)->arena_of, sizeof((to)->arena_of));       \
		memcpy((to)->provider, (from)->provider, sizeof((to)->provider));       \
		(to)->memory_flags = (from)->memory_flags;                              \
		(to)->node = (from)->node;                                              \
	} while (0)

void hbl_config_from_params(struct hbuf_pool_config *config, const struct hbuf_pool_params *params)
{
	COPY_POOL_SETTINGS(config, params);
}

void hbl_params_from_config(struct hbuf_pool_params *params, const struct hbuf_pool_config *config)
{
	memset(params, 0, sizeof(*params));
	COPY_POOL_SETTINGS(params, config);
}

void hbuf_pool_get_params(const struct hbuf_pool *pool, struct hbuf_pool_params *params)
{
	hbl_params_from_config(params, &pool->info.config);
}
