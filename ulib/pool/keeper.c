// SPDX-License-Identifier: MIT
#include "client/client.h"
#include "pool/keeper.h"

int hbl_keeper_open(struct hbuf_pool *pool)
{
	return hbl_call_value(pool, HBUF_IOC_CLONE, 0);
}

void hbl_keeper_get(struct hbuf_pool *pool, int keeper, const hbuf_handle *handles, size_t count)
{
	struct hbl_link link = { .backend = pool->link.backend, .fd = keeper };
	struct hbuf_op ops[HBL_KEEPER_GETS];
	struct hbuf_ioc_batch args = { .batch = { .ops = (uintptr_t)ops, .count = count } };

	for (size_t i = 0; i < count; i++)
		ops[i] = (struct hbuf_op){ .code = HBUF_OP_GET, .handle = handles[i] };
	link.backend->call(&link, HBUF_IOC_BATCH, &args);
	hbl_link_forget(&link);
}
