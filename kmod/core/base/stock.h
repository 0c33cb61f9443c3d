/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Spare objects of one size. The hot paths make and free an object for every
 * message, and a charged kmalloc() would cost more than the rest of their work.
 * A stock also lets an operation reserve what it needs before it changes anything.
 */
#ifndef HBK_STOCK_H
#define HBK_STOCK_H

#include "core/base/budget.h"

/* Recycling would hide a use after free from the sanitizers. */
#define HBK_STOCK_MAX	(IS_ENABLED(CONFIG_KASAN) ? 0 : 256)

struct hbk_stock {
	struct hbk_budget *budget;
	void **first;	/* each spare starts with a pointer to the next */
	u32 count;
	u32 size;
};

static inline void hbk_stock_init(struct hbk_stock *stock, struct hbk_budget *budget, u32 size)
{
	*stock = (struct hbk_stock){ .budget = budget, .size = size };
}

static inline void hbk_stock_push(struct hbk_stock *stock, void *object)
{
	*(void **)object = stock->first;
	stock->first = object;
	stock->count++;
}

static inline int hbk_stock_reserve(struct hbk_stock *stock, u32 count)
{
	while (unlikely(stock->count < count)) {
		void *object = hbk_record_alloc(stock->budget, stock->size);

		if (IS_ERR(object))
			return PTR_ERR(object);
		hbk_stock_push(stock, object);
	}
	return 0;
}

/* Returns an uninitialised object, which must have been reserved. */
static inline void *hbk_stock_take(struct hbk_stock *stock)
{
	void **object = stock->first;

	stock->first = *object;
	stock->count--;
	return object;
}

static inline void hbk_stock_put(struct hbk_stock *stock, void *object)
{
	if (stock->count + 1 > HBK_STOCK_MAX)
		hbk_record_free(stock->budget, object, stock->size);
	else
		hbk_stock_push(stock, object);
}

static inline void hbk_stock_destroy(struct hbk_stock *stock)
{
	while (stock->count)
		hbk_record_free(stock->budget, hbk_stock_take(stock), stock->size);
}

#endif
