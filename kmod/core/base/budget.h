/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * All kernel memory that is allocated for a pool, other than its data, counts against
 * the pool's creator. Nothing here needs a lock.
 */
#ifndef HBK_BUDGET_H
#define HBK_BUDGET_H

#include <linux/atomic.h>

#include "core/base/host.h"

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

int hbk_budget_init(struct hbk_budget *budget);
void hbk_budget_destroy(struct hbk_budget *budget);

/* These two return 0 or -ETOOMANYREFS. */
int hbk_charge_upto(struct hbk_budget *budget, size_t bytes, enum hbk_allowance allowance);

static inline int hbk_charge(struct hbk_budget *budget, size_t bytes)
{
	return hbk_charge_upto(budget, bytes, HBK_ALLOW_WRITER);
}

void hbk_uncharge(struct hbk_budget *budget, size_t bytes);

size_t hbk_record_cost(size_t size);

/*
 * Returns charged memory, or an ERR_PTR() of -ETOOMANYREFS or -ENOMEM. @extra bytes are
 * charged too, for what the kernel will allocate along with it. @zero is a GFP flag.
 */
void *__hbk_record_alloc(struct hbk_budget *budget, size_t size, size_t extra, gfp_t zero);
/* Takes NULL and an ERR_PTR() too. */
void hbk_record_free_plus(struct hbk_budget *budget, void *record, size_t size, size_t extra);

#define hbk_record_alloc(budget, size)		__hbk_record_alloc(budget, size, 0, 0)
#define hbk_record_zalloc(budget, size)		__hbk_record_alloc(budget, size, 0, __GFP_ZERO)
#define hbk_record_zalloc_plus(budget, size, extra) \
	__hbk_record_alloc(budget, size, extra, __GFP_ZERO)
#define hbk_record_free(budget, record, size)	hbk_record_free_plus(budget, record, size, 0)

#endif
