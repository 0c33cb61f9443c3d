// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "alloc/marks.h"
#include "base/address.h"
#include "client/lookup.h"
#include "client/run.h"

/* Marks are committed for 2 MiB of the pool at a time, which takes 66 KiB. */
#define STEP_GRAINS ((size_t)2 << 20 >> HBUF_GRAIN_SHIFT)

int hbl_marks_create(struct hbuf_pool *pool)
{
	pool->marks = hbl_reserve_sparse(hbl_marks_bytes(pool));
	return pool->marks ? 0 : hbl_address_error(hbl_marks_bytes(pool));
}

/* Threads may do this at once: committing a range twice does no harm. The pool is entered. */
static int cover(struct hbuf_pool *pool, uint64_t offset)
{
	size_t had = __atomic_load_n(&pool->grains, __ATOMIC_RELAXED);
	size_t wanted = ((offset >> HBUF_GRAIN_SHIFT) / STEP_GRAINS + 1) * STEP_GRAINS;
	char *start = (char *)hbl_mark_at(pool, had);

	if (wanted > pool->size >> HBUF_GRAIN_SHIFT)
		wanted = pool->size >> HBUF_GRAIN_SHIFT;
	if (wanted <= had)
		return 0;
	start -= (uintptr_t)start % getpagesize();
	if (hbl_commit_sparse(start, (char *)hbl_mark_at(pool, wanted) - start))
		return -ENOMEM;
	while (had < wanted && !__atomic_compare_exchange_n(&pool->grains, &had, wanted, true,
							    __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		;
	return 0;
}

static int cover_handle(struct hbuf_pool *pool, hbuf_handle handle)
{
	uint64_t value;

	return hbl_lookup_settled(pool, handle, &value) ? cover(pool, HBUF_SLOT_OFFSET(value)) : 0;
}

/* Before a take, which could not be undone. */
int hbl_marks_cover_handle(struct hbuf_pool *pool, hbuf_handle handle)
{
	return HBL_ENTERED(pool, cover_handle(pool, handle));
}

noinline bool hbl_marks_cover_or_free(struct hbuf_pool *pool, uint64_t offset)
{
	struct hbuf_op op = { .code = HBUF_OP_FREE, .offset = offset };

	if (!HBL_ENTERED(pool, cover(pool, offset)))
		return true;
	hbl_run_one(pool, &op, HBUF_NOWAIT);
	return false;
}

/* The mark of a private buffer that the program has, or an error. */
always_inline int hbl_mark_of(const struct hbuf_pool *pool, const void *buf)
{
	size_t grain = hbl_grain(pool, buf);
	uint16_t mark;

	if (!hbl_has_mark(pool, grain))
		return -EFAULT;
	mark = hbl_mark_load(pool, grain);
	if (mark == HBL_MARK_GONE)
		return -EALREADY;
	return mark && mark < HBL_MARK_GONE ? mark : -EFAULT;
}

int hbl_claim_any(struct hbuf_pool *pool, const void *buf, size_t len)
{
	int mark = hbl_mark_of(pool, buf);

	if (mark < 0)
		return mark;
	if (len > hbl_marked_size(pool, buf, mark))
		return -EMSGSIZE;
	hbl_mark_store(pool, hbl_offset(pool, buf) >> HBUF_GRAIN_SHIFT, HBL_MARK_GONE);
	return mark;
}

/* Gives back a claimed buffer that the kernel did not take after all. */
void hbl_unclaim(struct hbuf_pool *pool, uint64_t offset, uint16_t mark)
{
	if (offset < pool->size)
		hbl_mark_store(pool, offset >> HBUF_GRAIN_SHIFT, mark);
}
