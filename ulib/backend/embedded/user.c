// SPDX-License-Identifier: MIT
/* An embedded pool's records are the process's own memory, and have no limit of their own. */
#include "core/base/host.h"

struct hbk_user {
	char unused;
};

struct hbk_user *hbk_user_get(void)
{
	static struct hbk_user self;

	return &self;
}

void hbk_user_put(struct hbk_user *user)
{
}

int hbk_user_charge(struct hbk_user *user, size_t bytes, enum hbk_allowance allowance)
{
	return 0;
}

void hbk_user_uncharge(struct hbk_user *user, size_t bytes)
{
}

void *hbk_kvmalloc(size_t size, gfp_t gfp)
{
	return kvmalloc(size, gfp);
}
