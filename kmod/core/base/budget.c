// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "core/base/budget.h"

int hbk_budget_init(struct hbk_budget *budget)
{
	*budget = (struct hbk_budget){ .user = hbk_user_get() };
	return budget->user ? 0 : -ENOMEM;
}

void hbk_budget_destroy(struct hbk_budget *budget)
{
	WARN_ON_ONCE(atomic_long_read(&budget->bytes));
	hbk_user_put(budget->user);
}

int hbk_charge_upto(struct hbk_budget *budget, size_t bytes, enum hbk_allowance allowance)
{
	int ret = hbk_user_charge(budget->user, bytes, allowance);

	if (!ret)
		atomic_long_add(bytes, &budget->bytes);
	return ret;
}

void hbk_uncharge(struct hbk_budget *budget, size_t bytes)
{
	atomic_long_sub(bytes, &budget->bytes);
	hbk_user_uncharge(budget->user, bytes);
}

/* The allocator rounds up, and keeps a pointer to each object's cgroup. */
size_t hbk_record_cost(size_t size)
{
	return kmalloc_size_roundup(size) + sizeof(void *);
}

void *__hbk_record_alloc(struct hbk_budget *budget, size_t size, size_t extra, gfp_t zero)
{
	size_t cost = hbk_record_cost(size) + extra;
	int ret = hbk_charge(budget, cost);
	void *record;

	if (ret)
		return ERR_PTR(ret);
	record = hbk_kvmalloc(size, HBK_GFP | zero);
	if (record)
		return record;
	hbk_uncharge(budget, cost);
	return ERR_PTR(-ENOMEM);
}

void hbk_record_free_plus(struct hbk_budget *budget, void *record, size_t size, size_t extra)
{
	if (IS_ERR_OR_NULL(record))
		return;
	kvfree(record);
	hbk_uncharge(budget, hbk_record_cost(size) + extra);
}
