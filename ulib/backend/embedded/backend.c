// SPDX-License-Identifier: MIT
/* The embedded back end: the core itself, called directly. */
#include <linux/membarrier.h>
#include <sys/syscall.h>

#include "backend/backend.h"
#include "base/address.h"
#include "core/command/command.h"
#include "memory.h"

static int embedded_call(struct hbl_link *link, unsigned int cmd, void *args)
{
	int ret;

	/* Without the barrier that a reclaim needs, every allocation comes to the core. */
	if (cmd == HBUF_IOC_CACHE_OPEN &&
	    syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0))
		return -EOPNOTSUPP;
	ret = hbk_ioctl(link->client, cmd, args);
	return ret == -ERESTARTSYS ? -EINTR : ret;
}

static int map_region(struct hbk_region *region, bool writable, void *map)
{
	*(void **)map = hbs_region_map(region);
	return 0;
}

static int embedded_map(struct hbl_link *link, unsigned int kind, u32 id, uint64_t size,
			bool writable, void **map)
{
	if (kind != HBUF_MMAP_DATA)
		return hbk_map_region(link->client, kind, id, map_region, map);
	*map = link->client->pool->memory->base;
	return 0;
}

static void embedded_unmap(unsigned int kind, void *map, uint64_t size)
{
	if (kind != HBUF_MMAP_DATA)
		hbs_region_unmap(map);
}

static int embedded_link(struct hbl_link *link, struct hbk_client *client)
{
	if (IS_ERR(client))
		return PTR_ERR(client);
	*link = (struct hbl_link){ .backend = &hbl_embedded_backend, .fd = -1, .client = client };
	return 0;
}

static int embedded_clone(struct hbl_link *link, bool rdonly, struct hbl_link *copy)
{
	return embedded_link(copy, hbk_client_clone(link->client, rdonly));
}

static void embedded_close(struct hbl_link *link)
{
	hbk_client_close(link->client);
}

const struct hbl_backend hbl_embedded_backend = {
	.call = embedded_call,
	.map = embedded_map,
	.unmap = embedded_unmap,
	.clone = embedded_clone,
	.close = embedded_close,
};

int hbl_embedded_create(struct hbl_link *link, struct hbuf_pool_config *config)
{
	struct hbk_memory *memory;
	int ret = hbk_config_resolve(config);
	u64 slots;

	if (ret)
		return ret;
	if (strcmp(config->provider, "pages") != 0 || config->memory_flags)
		return -EOPNOTSUPP;
	memory = hbs_memory_create(config->max_size);
	if (!memory)
		return hbl_address_error(config->max_size);
	ret = embedded_link(link, hbk_pool_create(config, memory, HBUF_CAP_GROW));
	if (ret != -ENOMEM)
		return ret;
	/* It may be the buffer table that had no room. */
	slots = min_t(u64, config->max_size / HBK_GRAIN, HBUF_MAX_SLOTS);
	return hbl_address_error(config->max_size + slots * sizeof(struct hbuf_slot));
}

void hbl_embedded_freeze(struct hbl_link *link)
{
	hbk_pool_before_fork(link->client->pool);
}

void hbl_embedded_thaw(struct hbl_link *link, bool in_child)
{
	hbk_pool_after_fork(link->client->pool, in_child);
}
