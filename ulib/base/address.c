// SPDX-License-Identifier: MIT
#include <errno.h>
#include <linux/hbuf.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/address.h"

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

/*
 * Under MCL_FUTURE all of a new mapping must fit RLIMIT_MEMLOCK, but one that has been unlocked
 * can grow. This maps a page with no access at @seed, and grows it at @place. Either may be
 * NULL; if not, it is ours, and @seed is used up. Any failure but ENOMEM counts as EAGAIN.
 */
static void *grow(void *seed, void *place, size_t size, int flags, int fd, uint64_t offset)
{
	size_t page = getpagesize();
	void *map = mmap(seed, page, PROT_NONE, flags | (seed ? MAP_FIXED : 0), fd, (off_t)offset);

	if (map != MAP_FAILED) {
		seed = map;
		munlock(seed, page);
		map = mremap(seed, page, size, MREMAP_MAYMOVE | (place ? MREMAP_FIXED : 0), place);
	}
	if (map != MAP_FAILED)
		return map;
	errno = errno == ENOMEM ? ENOMEM : EAGAIN;
	if (seed)
		munmap(seed, page);
	return NULL;
}

/* A seed that lay in a page table would get one at @place too, in the way of a huge page. */
static void *grow_at(void *place, size_t size, int flags, int fd, uint64_t offset)
{
	const size_t page = getpagesize(), margin = HBUF_MAX_ALIGN;
	void *empty = grow(NULL, NULL, 2 * margin + page, ANONYMOUS, -1, 0), *map;

	if (!empty)
		return NULL;
	map = grow(empty + margin, place, size, flags, fd, offset);
	munmap(empty, margin);
	munmap(empty + margin + page, margin);
	return map;
}

void *hbl_map_unlocked(void *place, uint64_t size, int protection, int flags, int fd,
		       uint64_t offset)
{
	void *map;

	if (size > PTRDIFF_MAX) {
		errno = ENOMEM;
		return NULL;
	}
	map = mmap(place, size, protection, flags | (place ? MAP_FIXED : 0), fd, (off_t)offset);
	if (map != MAP_FAILED) {
		munlock(map, size);
		return map;
	}
	if (errno != EAGAIN)
		return NULL;

	map = place ? grow_at(place, size, flags, fd, offset) :
		      grow(NULL, NULL, size, flags, fd, offset);
	if (!map || !mprotect(map, size, protection))
		return map;
	if (!place)
		munmap(map, size);
	return NULL;
}

static void *reserve(uint64_t size, int flags)
{
	void *map = hbl_map_unlocked(NULL, size, PROT_NONE, ANONYMOUS | flags, -1, 0);

	if (map)
		madvise(map, size, MADV_DONTDUMP);
	return map;
}

void *hbl_reserve_aligned(uint64_t size)
{
	void *map = reserve(size + HBUF_MAX_ALIGN, 0);
	size_t before = -(uintptr_t)map % HBUF_MAX_ALIGN;

	if (!map)
		return NULL;
	if (before)
		munmap(map, before);
	munmap(map + before + size, HBUF_MAX_ALIGN - before);
	return map + before;
}

void *hbl_reserve_sparse(uint64_t size)
{
	void *map = reserve(size, MAP_NORESERVE);

	if (map)
		madvise(map, size, MADV_NOHUGEPAGE);
	return map;
}

/* A reservation needs no memory, so trying one tells the two shortages apart. */
int hbl_address_error(uint64_t size)
{
	void *map = reserve(size + HBUF_MAX_ALIGN, 0);

	if (!map)
		return errno == EAGAIN ? -ENOLCK : -EADDRNOTAVAIL;
	munmap(map, size + HBUF_MAX_ALIGN);
	return -ENOMEM;
}

enum locking {
	UNLOCKED,
	LOCKED_ON_FAULT,
	LOCKED_AND_FILLED
};

/* What mlockall() has asked for new memory. No call tells, but a new page shows it. */
static enum locking future_locking(void)
{
	size_t size = getpagesize();
	void *page = mmap(NULL, size, PROT_READ, ANONYMOUS, -1, 0);
	enum locking locking = UNLOCKED;
	unsigned char resident = 0;

	if (page == MAP_FAILED)
		return UNLOCKED;
	if (madvise(page, size, MADV_DONTNEED) && errno == EINVAL) {
		mincore(page, size, &resident);
		locking = resident & 1 ? LOCKED_AND_FILLED : LOCKED_ON_FAULT;
	}
	munmap(page, size);
	return locking;
}

/* At the limit the program's malloc() would fail, so half of it is left. Needs MCL_FUTURE. */
static bool room_to_lock(size_t size)
{
	struct rlimit limit;
	void *map;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur > PTRDIFF_MAX)
		return true;
	size += limit.rlim_cur / 2;
	map = mmap(NULL, size, PROT_NONE, ANONYMOUS, -1, 0);
	if (map == MAP_FAILED)
		return errno != EAGAIN;
	munmap(map, size);
	return true;
}

static int commit(void *start, size_t size, enum locking locking)
{
	/* This comes first, as mprotect() would fill a range that MCL_CURRENT has locked. */
	if (locking != UNLOCKED && room_to_lock(size))
		mlock2(start, size, MLOCK_ONFAULT);
	return mprotect(start, size, PROT_READ | PROT_WRITE) ? -ENOMEM : 0;
}

int hbl_commit(void *start, size_t size)
{
	enum locking locking = future_locking();
	int ret = commit(start, size, locking);

	if (!ret && locking == LOCKED_AND_FILLED)
		madvise(start, size, MADV_POPULATE_WRITE);
	return ret;
}

int hbl_commit_sparse(void *start, size_t size)
{
	return commit(start, size, future_locking());
}

void hbl_discard(void *start, size_t size)
{
	munlock(start, size);
	madvise(start, size, MADV_DONTNEED);
}

void hbl_decommit(void *start, size_t size)
{
	/* Only a new mapping returns the charge that strict overcommit has made. */
	if (!hbl_map_unlocked(start, size, PROT_NONE, ANONYMOUS, -1, 0))
		hbl_discard(start, size);
	mprotect(start, size, PROT_READ);
	madvise(start, size, MADV_DONTDUMP);
}
