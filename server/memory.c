// SPDX-License-Identifier: MIT
/*
 * Pools' data and regions, as memfds. Each is sealed at its full size, so that no client can
 * give another, or us, a SIGBUS. Its mode is 0400, so that another user who was given it
 * read-only cannot open it again for writing.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "core/base/budget.h"
#include "limit.h"
#include "memory.h"

/* A bound on a page's share of its file's index. */
#define INDEX_COST 640

struct hbk_memory {
	int fd;
};

/**
 * struct hbk_region - memory that both the core and clients see; under its pool's lock
 * @fd: what clients map
 * @map: our own mapping
 * @size: of both
 * @budget: what it counts against
 * @charged: for its pages
 */
struct hbk_region {
	int fd;
	void *map;
	size_t size;
	struct hbk_budget *budget;
	size_t charged;
};

const char *hbd_fd_path(char path[HBD_FD_PATH_SIZE], int fd)
{
	snprintf(path, HBD_FD_PATH_SIZE, "/proc/self/fd/%d", fd);
	return path;
}

int hbd_reopen(int fd, int flags)
{
	char path[HBD_FD_PATH_SIZE];

	fd = open(hbd_fd_path(path, fd), flags | O_CLOEXEC);
	return fd < 0 ? hbd_shortage() : fd;
}

static int create_file(const char *name, u64 size)
{
	int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return hbd_shortage();
	if (!ftruncate(fd, (off_t)size) && !fchmod(fd, 0400) &&
	    !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return fd;
	close(fd);
	return -ENOMEM;
}

static int open_file(int fd, bool writable)
{
	if (!writable)
		return hbd_reopen(fd, O_RDONLY);
	fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? hbd_shortage() : fd;
}

static int fill(int fd, u64 offset, u64 size)
{
	return TEMP_FAILURE_RETRY(fallocate(fd, 0, (off_t)offset, (off_t)size)) ? -ENOMEM : 0;
}

static void discard(int fd, u64 offset, u64 size)
{
	WARN_ON_ONCE(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
			       (off_t)size));
}

struct hbk_memory *hbd_memory_create(u64 size)
{
	struct hbk_memory *memory = kmalloc(sizeof(*memory), HBK_GFP);
	int fd = memory ? create_file("hbuf", size) : -ENOMEM;

	if (fd < 0) {
		kfree(memory);
		return ERR_PTR(fd);
	}
	memory->fd = fd;
	return memory;
}

int hbd_memory_open(const struct hbk_memory *memory, bool writable)
{
	return open_file(memory->fd, writable);
}

int hbk_memory_commit(struct hbk_memory *memory, u32 segment, u64 offset, u32 size)
{
	int ret = hbd_charge_data(size);

	if (ret)
		return ret;
	/* Nothing stops a client from writing where there is no segment. */
	discard(memory->fd, offset, size);
	ret = fill(memory->fd, offset, size);
	if (ret)
		hbd_uncharge_data(size);
	return ret;
}

void hbk_memory_release(struct hbk_memory *memory, u32 segment, u64 offset, u32 size)
{
	discard(memory->fd, offset, size);
	hbd_uncharge_data(size);
}

void hbk_memory_destroy(struct hbk_memory *memory)
{
	close(memory->fd);
	kfree(memory);
}

struct hbk_region *hbk_region_create(struct hbk_budget *budget, u64 size)
{
	struct hbk_region *region = hbk_record_zalloc_plus(budget, sizeof(*region), HBK_FILE_COST);
	int ret;

	if (IS_ERR(region))
		return region;
	region->budget = budget;
	region->size = round_up(size, PAGE_SIZE);
	region->fd = create_file("hbuf-region", region->size);
	ret = region->fd;
	if (ret >= 0) {
		region->map = mmap(NULL, region->size, PROT_READ | PROT_WRITE, MAP_SHARED,
				   region->fd, 0);
		if (region->map != MAP_FAILED)
			return region;
		close(region->fd);
		ret = -ENOMEM;
	}
	hbk_record_free_plus(budget, region, sizeof(*region), HBK_FILE_COST);
	return ERR_PTR(ret);
}

int hbd_region_open(const struct hbk_region *region, bool writable)
{
	return open_file(region->fd, writable);
}

/* Where a page has room for several units, each is charged for all of it. */
void *hbk_region_commit(struct hbk_region *region, u64 offset)
{
	size_t cost = PAGE_SIZE + INDEX_COST;
	int ret = hbk_charge(region->budget, cost);

	if (ret)
		return ERR_PTR(ret);
	ret = fill(region->fd, offset, HBK_UNIT);
	if (ret) {
		hbk_uncharge(region->budget, cost);
		return ERR_PTR(ret);
	}
	region->charged += cost;
	return region->map + offset;
}

/* Clients that still have it mapped rely on reading zeros. */
void hbk_region_destroy(struct hbk_region *region)
{
	munmap(region->map, region->size);
	discard(region->fd, 0, region->size);
	close(region->fd);
	hbk_uncharge(region->budget, region->charged);
	hbk_record_free_plus(region->budget, region, sizeof(*region), HBK_FILE_COST);
}
