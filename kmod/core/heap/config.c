// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A pool's parameters: their defaults and their limits. */
#include "core/heap/config.h"

#define HBK_DEFAULT_SIZE	(64ULL << 20)
#define HBK_DEFAULT_BLOCK_MAX	(64U << 10)

/* Segments start on this boundary, so that each can meet any alignment. */
#define HBK_SEGMENT_ALIGN	((u64)HBUF_MAX_ALIGN)

static int hbk_resolve_sizes(struct hbuf_pool_config *config)
{
	if (config->size > HBUF_MAX_POOL_SIZE || config->max_size > HBUF_MAX_POOL_SIZE ||
	    config->segment_size > HBUF_MAX_SEGMENT_SIZE)
		return -EFBIG;
	if (config->max_size && config->max_size < config->size)
		return -EINVAL;

	if (!config->size)
		config->size = min(config->max_size ?: HBK_DEFAULT_SIZE, HBK_DEFAULT_SIZE);
	config->size = ALIGN(config->size, (u64)PAGE_SIZE);
	config->max_size = ALIGN(config->max_size ?: config->size, (u64)PAGE_SIZE);

	if (!config->segment_size)
		config->segment_size = clamp_t(u64, config->size,
					       DIV_ROUND_UP(config->max_size, HBUF_MAX_SEGMENTS),
					       HBUF_MAX_SEGMENT_SIZE);
	config->segment_size = min(ALIGN(config->segment_size, HBK_SEGMENT_ALIGN),
				   config->max_size);
	if (config->max_size > config->segment_size * HBUF_MAX_SEGMENTS)
		return -EMLINK;

	config->size = min(roundup(config->size, config->segment_size), config->max_size);
	return 0;
}

static int hbk_resolve_arenas(struct hbuf_pool_config *config)
{
	/* A small pool must have room for a block of every class many times over. */
	u32 block_size = clamp_t(u64, ALIGN(config->size / 256, (u64)HBK_UNIT), HBK_UNIT,
				 HBK_DEFAULT_BLOCK_MAX);

	for (int i = 0; i < HBUF_MAX_TYPES; i++) {
		if (config->arena_of[i] >= HBUF_MAX_TYPES ||
		    config->block_size[i] > HBUF_MAX_BLOCK_SIZE)
			return -EINVAL;
		config->block_size[i] = ALIGN(config->block_size[i] ?: block_size, HBK_UNIT);
	}
	return 0;
}

/* Whether the provider exists, and can do what the flags ask, is for the host to say. */
static int hbk_resolve_memory(struct hbuf_pool_config *config)
{
	size_t len = strnlen(config->provider, HBUF_MAX_PROVIDER_NAME);

	if (len == HBUF_MAX_PROVIDER_NAME ||
	    memchr_inv(config->provider + len, 0, HBUF_MAX_PROVIDER_NAME - len))
		return -EINVAL;
	if ((config->memory_flags & ~(HBUF_MEMF_NODE | HBUF_MEMF_DMA32)) ||
	    (config->node && !(config->memory_flags & HBUF_MEMF_NODE)))
		return -EINVAL;
	if (!len)
		memcpy(config->provider, "pages", sizeof("pages"));
	return 0;
}

/*
 * Checks an untrusted config, fills in its defaults and rounds its sizes. Two
 * configs mean the same pool if they are equal afterwards, and resolving one
 * again changes nothing.
 */
int hbk_config_resolve(struct hbuf_pool_config *config)
{
	if (config->align > HBUF_MAX_ALIGN || (config->align & (config->align - 1)))
		return -EINVAL;
	config->align = max(config->align, HBK_GRAIN);

	return hbk_resolve_sizes(config) ?: hbk_resolve_arenas(config) ?:
	       hbk_resolve_memory(config);
}
