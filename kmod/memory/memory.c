// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A pool's data, whatever its provider: who pays for it, and where it lies. */
#include <linux/file.h>
#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>

#include "memory/memory.h"
#include "memory/provider.h"
#include "memory/user.h"
#include "memory/view.h"

/**
 * struct hbk_memory - a pool's data
 * @provider: where it comes from
 * @state: the provider's
 * @view: what clients map, if the provider leaves that to us
 * @memcg: the creator's, which pays whoever makes the pool grow
 * @share: in the creator's limits, likewise
 * @nr_pages: those that are committed
 * @config: the pool's
 * @segments: all that it can have
 */
struct hbk_memory {
	const struct hbuf_provider *provider;
	void *state;
	struct file *view;
	struct mem_cgroup *memcg;
	struct hbuf_share share;
	unsigned long nr_pages;
	struct hbuf_pool_config config;
	struct hbuf_segment segments[];
};

/*
 * Counts @nr_pages against the creator, but never less than the pool's first size.
 * Where the provider maps a file, a stray touch brings pages back into a trimmed
 * segment without our knowing, so there the count never falls. Holes are filled
 * before the file grows, so it then covers the whole file.
 */
static int hbuf_memory_count(struct hbk_memory *memory, unsigned long nr_pages)
{
	unsigned long least = memory->view ? memory->config.size >> PAGE_SHIFT :
					     memory->share.pages;

	return hbuf_share_resize(&memory->share, max(nr_pages, least));
}

/*
 * Taking the last of the system's memory would succeed, and get someone else killed.
 * A user's own file may have its pages already, or have them reserved.
 */
static bool hbuf_system_can_spare(const struct hbk_memory *memory, u64 size)
{
	return memory->provider->takes_file || size >> PAGE_SHIFT <= si_mem_available();
}

static int hbuf_memory_open(struct hbk_memory *memory, struct file *file)
{
	const struct hbuf_pool_config *config = &memory->config;
	const struct hbuf_provider *provider = memory->provider;

	memory->view = provider->mmap ? NULL : hbuf_view_create(config);
	if (IS_ERR(memory->view))
		return PTR_ERR(memory->view);
	memory->state = provider->create ? provider->create(config, file) : NULL;
	if (IS_ERR(memory->state) && memory->view)
		fput(memory->view);
	return PTR_ERR_OR_ZERO(memory->state);
}

/* @file is the user's own memory, or NULL. Sets *@caps to what the memory can do. */
struct hbk_memory *hbuf_memory_create(const struct hbuf_pool_config *config, struct file *file,
				      u64 *caps)
{
	u32 nr_segments = DIV_ROUND_UP(config->max_size, config->segment_size);
	struct hbk_memory *memory;
	int ret = -ENXIO;

	memory = kvzalloc(struct_size(memory, segments, nr_segments), HBK_GFP);
	if (!memory)
		return ERR_PTR(-ENOMEM);
	memory->config = *config;
	memory->provider = hbuf_provider_get(config->provider);
	if (!memory->provider)
		goto free;
	/* Refuse the hopeless at once, not after zeroing all that there is. */
	ret = hbuf_provider_check(memory->provider, config, file) ?:
	      hbuf_share_open(&memory->share, config->size >> PAGE_SHIFT);
	if (ret)
		goto put_provider;
	ret = hbuf_system_can_spare(memory, config->size) ? hbuf_memory_open(memory, file) :
							    -ENOMEM;
	if (ret)
		goto close_share;

	memory->memcg = get_mem_cgroup_from_mm(current->mm);
	*caps = memory->provider->caps;
	return memory;
close_share:
	hbuf_share_close(&memory->share);
put_provider:
	hbuf_provider_put(memory->provider);
free:
	kvfree(memory);
	return ERR_PTR(ret);
}

void hbk_memory_destroy(struct hbk_memory *memory)
{
	if (memory->provider->destroy)
		memory->provider->destroy(memory->state);
	if (memory->view)
		fput(memory->view);
	hbuf_share_close(&memory->share);
	hbuf_provider_put(memory->provider);
	mem_cgroup_put(memory->memcg);
	kvfree(memory);
}

/*
 * Providers can only ask the page allocator. A cpuset, a memory policy or a kernel
 * without the zone can overrule them, so what the pool promises is checked here.
 */
static bool hbuf_well_placed(const struct hbk_memory *memory, struct page **pages, u32 count)
{
	bool contiguous = memory->provider->caps & HBUF_CAP_CONTIG;
	u32 flags = memory->config.memory_flags;

	for (u32 i = 0; (flags || contiguous) && i < count; i++) {
		unsigned long pfn = page_to_pfn(pages[i]);

		if (((flags & HBUF_MEMF_NODE) && page_to_nid(pages[i]) != memory->config.node) ||
		    ((flags & HBUF_MEMF_DMA32) && pfn >= SZ_4G >> PAGE_SHIFT) ||
		    (contiguous && pfn != page_to_pfn(pages[0]) + i))
			return false;
	}
	return true;
}

static int hbuf_memory_fill(struct hbk_memory *memory, u64 offset, u32 size, struct page **pages)
{
	int ret = memory->provider->commit(memory->state, offset, size, pages);

	if (ret || hbuf_well_placed(memory, pages, size >> PAGE_SHIFT))
		return ret;
	memory->provider->release(memory->state, offset, size, pages);
	return -ENOMEM;
}

int hbk_memory_commit(struct hbk_memory *memory, u32 nr, u64 offset, u32 size)
{
	struct hbuf_segment *segment = &memory->segments[nr];
	long nr_pages = size >> PAGE_SHIFT;
	struct mem_cgroup *old_memcg;
	struct page **pages;
	int ret;

	if (!hbuf_system_can_spare(memory, size))
		return -ENOMEM;
	ret = hbuf_memory_count(memory, memory->nr_pages + nr_pages);
	if (ret)
		return ret;

	old_memcg = set_active_memcg(memory->memcg);
	pages = kvmalloc_array(nr_pages, sizeof(struct page *), HBK_GFP);
	ret = pages ? hbuf_memory_fill(memory, offset, size, pages) : -ENOMEM;
	set_active_memcg(old_memcg);
	if (ret) {
		kvfree(pages);
		hbuf_memory_count(memory, memory->nr_pages);
		return ret;
	}

	memory->nr_pages += nr_pages;
	*segment = (struct hbuf_segment){ .offset = offset, .size = size, .pages = pages };
	INIT_LIST_HEAD(&segment->maps);
	if (memory->view)
		hbuf_view_show(memory->view, offset, size, pages);
	return 0;
}

void hbk_memory_release(struct hbk_memory *memory, u32 nr, u64 offset, u32 size)
{
	struct hbuf_segment *segment = &memory->segments[nr];

	if (segment->unmap)
		segment->unmap(segment);
	if (memory->view)
		hbuf_view_hide(memory->view, offset, size);
	memory->provider->release(memory->state, offset, size, segment->pages);
	kvfree(segment->pages);
	segment->pages = NULL;
	memory->nr_pages -= size >> PAGE_SHIFT;
	hbuf_memory_count(memory, memory->nr_pages);
}

/* The segment of the pinned buffer at @offset. */
struct hbuf_segment *hbuf_memory_segment(struct hbk_memory *memory, u64 offset)
{
	return &memory->segments[offset / memory->config.segment_size];
}

int hbuf_memory_mmap(struct hbk_memory *memory, struct vm_area_struct *vma)
{
	if (vma->vm_end - vma->vm_start > memory->config.max_size)
		return -EINVAL;
	if (memory->view)
		return hbuf_view_mmap(memory->view, vma);
	return memory->provider->mmap(memory->state, vma);
}
