// SPDX-License-Identifier: MIT
#include <linux/kref.h>
#include <sys/mman.h>

#include "base/address.h"
#include "memory.h"

#define MIN_GRANULE (64U << 10)

/**
 * struct hbk_region - lies in the page before the memory that it describes
 * @kref: the core has one, and so has each mapping
 * @size: with that page, as are the offsets below
 * @readable: the end of the highest granule that is committed. Holes below it read as zero.
 * @latest: the start of the granule that was committed last
 */
struct hbk_region {
	struct kref kref;
	size_t size;
	size_t readable;
	size_t latest;
};

struct hbk_memory *hbs_memory_create(u64 size)
{
	struct hbk_memory *memory = kmalloc(sizeof(*memory), HBK_GFP);

	if (!memory)
		return NULL;
	memory->base = hbl_reserve_aligned(size);
	memory->size = size;
	if (memory->base)
		return memory;
	kfree(memory);
	return NULL;
}

void hbk_memory_destroy(struct hbk_memory *memory)
{
	munmap(memory->base, memory->size);
	kfree(memory);
}

/* As with malloc(), pages arrive when they are first touched. */
int hbk_memory_commit(struct hbk_memory *memory, u32 segment, u64 offset, u32 size)
{
	void *start = memory->base + offset;

	madvise(start, size, MADV_HUGEPAGE);
	if (hbl_commit(start, size))
		return -ENOMEM;
	madvise(start, size, MADV_DODUMP);
	return 0;
}

void hbk_memory_release(struct hbk_memory *memory, u32 segment, u64 offset, u32 size)
{
	hbl_decommit(memory->base + offset, size);
}

static void *region_start(struct hbk_region *region)
{
	return (void *)region + PAGE_SIZE;
}

/* Each granule may become a VMA, so they grow with the offset: a table has 3072 at most. */
static size_t granule_at(size_t offset)
{
	size_t granule = PAGE_SIZE > MIN_GRANULE ? PAGE_SIZE : MIN_GRANULE;

	while (offset / granule >= 1024)
		granule *= 2;
	return granule;
}

/* Returns the granule's end, or 0. */
static size_t commit_granule(void *base, size_t size, size_t start)
{
	size_t length = min(granule_at(start), size - start);

	if (hbl_commit_sparse(base + start, length))
		return 0;
	madvise(base + start, length, MADV_DODUMP);
	return start + length;
}

struct hbk_region *hbk_region_create(struct hbk_budget *budget, u64 size)
{
	struct hbk_region *region = hbl_reserve_sparse(PAGE_SIZE + size);
	size_t end;

	if (!region)
		return ERR_PTR(-ENOMEM);
	end = commit_granule(region, PAGE_SIZE + size, 0);
	if (!end) {
		munmap(region, PAGE_SIZE + size);
		return ERR_PTR(-ENOMEM);
	}
	*region = (struct hbk_region){ .size = PAGE_SIZE + size, .readable = end };
	kref_init(&region->kref);
	return region;
}

void *hbk_region_commit(struct hbk_region *region, u64 offset)
{
	size_t at = PAGE_SIZE + offset, start = at - at % granule_at(at), end;
	void *base = region;

	if (start == region->latest)
		return base + at;
	if (start > region->readable &&
	    mprotect(base + region->readable, start - region->readable, PROT_READ))
		return ERR_PTR(-ENOMEM);
	end = commit_granule(base, region->size, start);
	if (!end)
		return ERR_PTR(-ENOMEM);
	region->readable = max(region->readable, end);
	region->latest = start;
	return base + at;
}

static void region_free(struct kref *kref)
{
	struct hbk_region *region = container_of(kref, struct hbk_region, kref);

	munmap(region, region->size);
}

void hbk_region_destroy(struct hbk_region *region)
{
	hbl_discard(region_start(region), region->size - PAGE_SIZE);
	kref_put(&region->kref, region_free);
}

void *hbs_region_map(struct hbk_region *region)
{
	kref_get(&region->kref);
	return region_start(region);
}

void hbs_region_unmap(void *map)
{
	struct hbk_region *region = map - PAGE_SIZE;

	kref_put(&region->kref, region_free);
}
