// SPDX-License-Identifier: MIT
/*
 * The engine's fuzzer's side of core/host.h. Each unit of a region is an allocation of its
 * own, as in the kernel, so that it can fail and AddressSanitizer knows its bounds.
 */
#include "books.h"
#include "helpers/backends.h"

struct unit {
	struct unit *next;
	u64 offset;
	char bytes[HBK_UNIT];
};

struct hbk_region {
	struct unit *units;
	u64 size;
};

/* The pool has no data. Its memory is a byte for each segment, which is set while committed. */
int hbk_memory_commit(struct hbk_memory *memory, u32 segment, u64 offset, u32 size)
{
	bool *committed = (bool *)memory + segment;

	CHECK(!*committed);
	*committed = !hbs_fails();
	return *committed ? 0 : -ENOMEM;
}

void hbk_memory_release(struct hbk_memory *memory, u32 segment, u64 offset, u32 size)
{
	bool *committed = (bool *)memory + segment;

	CHECK(*committed);
	*committed = false;
}

void hbk_memory_destroy(struct hbk_memory *memory)
{
	CHECK(!memchr(memory, true, HBUF_MAX_SEGMENTS));
	kfree(memory);
}

struct hbk_region *hbk_region_create(struct hbk_budget *budget, u64 size)
{
	struct hbk_region *region = kzalloc(sizeof(*region), HBK_GFP);

	if (region)
		region->size = size;
	return region ?: ERR_PTR(-ENOMEM);
}

void *hbk_region_commit(struct hbk_region *region, u64 offset)
{
	struct unit *unit;

	CHECK(offset + HBK_UNIT <= region->size);
	for (unit = region->units; unit; unit = unit->next)
		CHECK(unit->offset != offset);
	unit = kzalloc(sizeof(*unit), HBK_GFP);
	if (!unit)
		return ERR_PTR(-ENOMEM);
	unit->offset = offset;
	unit->next = region->units;
	region->units = unit;
	return unit->bytes;
}

void hbk_region_destroy(struct hbk_region *region)
{
	for (struct unit *unit = region->units, *next; unit; unit = next) {
		next = unit->next;
		kfree(unit);
	}
	kfree(region);
}

struct hbk_user {
	size_t bytes;
};

size_t record_limit;

struct hbk_user *hbk_user_get(void)
{
	return kzalloc(sizeof(struct hbk_user), HBK_GFP);
}

void hbk_user_put(struct hbk_user *user)
{
	CHECK_EQ(0, user->bytes);
	kfree(user);
}

int hbk_user_charge(struct hbk_user *user, size_t bytes, enum hbk_allowance allowance)
{
	if (record_limit && user->bytes + bytes > record_limit / HBK_ALLOW_WRITER * allowance)
		return -ETOOMANYREFS;
	user->bytes += bytes;
	return 0;
}

void hbk_user_uncharge(struct hbk_user *user, size_t bytes)
{
	CHECK(user->bytes >= bytes);
	user->bytes -= bytes;
}

void *hbk_kvmalloc(size_t size, gfp_t gfp)
{
	return kvmalloc(size, gfp);
}
