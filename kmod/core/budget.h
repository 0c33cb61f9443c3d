/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * All kernel memory that is allocated for a pool, other than its data, counts against
 * the pool's creator. Nothing here needs a lock.
 */
#ifndef HBK_BUDGET_H
#define HBK_BUDGET_H

#include <linux/atomic.h>

#include "host.h"

/* A bound on what the kernel itself allocates for a file: the struct, a dentry and an inode. */
#define HBK_FILE_COST	2048

/**
 * struct hbk_budget - one pool's part in its creator's total
 * @user: the creator
 * @bytes: what is charged for this pool
 */
struct hbk_budget {
	struct hbk_user *user;
	atomic_long_t bytes;
};

static inline int hbk_budget_init(struct hbk_budget *budget)
{
	*budget = (struct hbk_budget){ .user = hbk_user_get() };
	return budget->user ? 0 : -ENOMEM;
}

static inline void hbk_budget_destroy(struct hbk_budget *budget)
{
	WARN_ON_ONCE(atomic_long_read(&budget->bytes));
	hbk_user_put(budget->user);
}

/* Returns 0 or -ETOOMANYREFS. */
static inline int hbk_charge(struct hbk_budget *budget, size_t bytes)
{
	int ret = hbk_user_charge(budget->user, bytes);

	if (!ret)
		atomic_long_add(bytes, &budget->bytes);
	return ret;
}

static inline void hbk_uncharge(struct hbk_budget *budget, size_t bytes)
{
	atomic_long_sub(bytes, &budget->bytes);
	hbk_user_uncharge(budget->user, bytes);
}

#endif
