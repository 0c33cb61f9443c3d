// SPDX-License-Identifier: MIT
/* Calls to a client's back end. */
#include "client/explain.h"

int hbl_call(struct hbuf_pool *pool, unsigned int cmd, void *args)
{
	int ret;

	if (unlikely(!hbl_enter(pool)))
		return -EBADF;
	ret = pool->link.backend->call(&pool->link, cmd, args);
	if (ret < 0)
		hbl_explain_call(pool, cmd, args, ret);
	hbl_leave(pool);
	return ret;
}

int hbl_call_value(struct hbuf_pool *pool, unsigned int cmd, uint64_t value)
{
	struct hbuf_ioc_object args = { .size = sizeof(args), .value = value };

	return hbl_call(pool, cmd, &args);
}

int hbl_call_named(struct hbuf_pool *pool, unsigned int cmd, const char *name, uint32_t flags,
		   uint64_t value)
{
	struct hbuf_ioc_named args = { .size = sizeof(args), .flags = flags, .value = value };

	return hbl_copy_name(args.name, name) ?: hbl_call(pool, cmd, &args);
}

int hbl_map(struct hbuf_pool *pool, unsigned int kind, uint32_t id, uint64_t size, void **map)
{
	HBL_NO_CANCEL;
	bool writable = kind == HBUF_MMAP_CACHE || (kind == HBUF_MMAP_DATA && hbl_writable(pool));

	return pool->link.backend->map(&pool->link, kind, id, size, writable, map);
}

int hbuf_pool_interrupt(struct hbuf_pool *pool, bool on)
{
	struct hbuf_ioc_object args = {
		.size = sizeof(args),
		.flags = on ? 0 : HBUF_INTERRUPTF_CLEAR,
	};

	return hbl_call(pool, HBUF_IOC_INTERRUPT, &args);
}
