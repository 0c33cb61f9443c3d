/* SPDX-License-Identifier: MIT */
/*
 * The library's own record of which private buffers the program has, and how
 * large they are. It lets a free find its cache, and refuse a bad pointer, with
 * no system call. There is a 16-bit mark for each grain of the pool, in sparse
 * private memory; only those where a buffer starts are ever touched. They are
 * committed as far as the highest buffer that the client has had: pool->grains.
 *
 * The kernel does not rely on any of it.
 */
#ifndef HBL_MARKS_H
#define HBL_MARKS_H

#include "client/client.h"

/* The low byte is a class plus one, or this: the next two marks have the size. */
#define HBL_MARK_SIZED 0xffU
#define HBL_MARK_KIND 0xffU
#define HBL_MARK_TYPE_SHIFT 8
/* It has a device's pin, or attachments, so only the kernel can free it. */
#define HBL_MARK_UNCACHED 0x1000U
/* Freed, published or sent. */
#define HBL_MARK_GONE 0x2000U
/* 14 bits of a size in units, which must never pass for the start of a buffer. */
#define HBL_MARK_DIGIT 0x4000U

/*
 * Buffers of a unit or more have a line of the CPU's cache each, so threads do not
 * fight over marks. The skew keeps those whose size is a power of two from all
 * competing for one set of that cache.
 */
static inline size_t hbl_mark_index(size_t grain)
{
	return grain + grain / 32;
}

static inline size_t hbl_marks_bytes(const struct hbuf_pool *pool)
{
	return hbl_mark_index(pool->info.config.max_size >> HBUF_GRAIN_SHIFT) *
	       sizeof(*pool->marks);
}

/* Whether @grain has a mark. One that has none was never the program's. */
static inline bool hbl_has_mark(const struct hbuf_pool *pool, size_t grain)
{
	return grain < __atomic_load_n(&pool->grains, __ATOMIC_RELAXED);
}

static inline uint16_t *hbl_mark_at(const struct hbuf_pool *pool, size_t grain)
{
	return &pool->marks[hbl_mark_index(grain)];
}

static inline uint16_t hbl_mark_load(const struct hbuf_pool *pool, size_t grain)
{
	return __atomic_load_n(hbl_mark_at(pool, grain), __ATOMIC_RELAXED);
}

static inline void hbl_mark_store(struct hbuf_pool *pool, size_t grain, uint16_t mark)
{
	__atomic_store_n(hbl_mark_at(pool, grain), mark, __ATOMIC_RELAXED);
}

static inline unsigned int hbl_mark_type(uint16_t mark)
{
	return (mark >> HBL_MARK_TYPE_SHIFT) % HBUF_TYPES;
}

int hbl_marks_create(struct hbuf_pool *pool);
int hbl_marks_cover_handle(struct hbuf_pool *pool, hbuf_handle handle);
bool hbl_marks_cover_or_free(struct hbuf_pool *pool, uint64_t offset);

/*
 * Records that the program now has a private buffer, and returns it. If there is
 * no memory for its mark, frees it and returns NULL.
 */
static inline void *hbl_adopt(struct hbuf_pool *pool, uint64_t offset, uint32_t size,
			      unsigned int type, bool pinned)
{
	uint16_t mark = type << HBL_MARK_TYPE_SHIFT | (pinned ? HBL_MARK_UNCACHED : 0);
	uint16_t *at = hbl_mark_at(pool, offset >> HBUF_GRAIN_SHIFT);

	if (unlikely(!hbl_has_mark(pool, offset >> HBUF_GRAIN_SHIFT)) &&
	    !hbl_marks_cover_or_free(pool, offset))
		return NULL;
	if (size <= HBL_CLASS_MAX && hbuf_class_size(hbuf_size_class(size)) == size) {
		mark |= hbuf_size_class(size) + 1;
	} else {
		/* Such a buffer starts a unit, so no skew comes between these. */
		mark |= HBL_MARK_SIZED;
		__atomic_store_n(&at[1], HBL_MARK_DIGIT | size / HBUF_UNIT_SIZE % HBL_MARK_DIGIT,
				 __ATOMIC_RELAXED);
		__atomic_store_n(&at[2], HBL_MARK_DIGIT | size / HBUF_UNIT_SIZE / HBL_MARK_DIGIT,
				 __ATOMIC_RELAXED);
	}
	__atomic_store_n(at, mark, __ATOMIC_RELAXED);
	return pool->base + offset;
}

static inline uint32_t hbl_marked_size(const struct hbuf_pool *pool, const void *buf, uint16_t mark)
{
	const uint16_t *at = hbl_mark_at(pool, hbl_grain(pool, buf));

	if ((mark & HBL_MARK_KIND) != HBL_MARK_SIZED)
		return hbuf_class_size((mark & HBL_MARK_KIND) - 1);
	return HBUF_UNIT_SIZE *
	       (__atomic_load_n(&at[1], __ATOMIC_RELAXED) % HBL_MARK_DIGIT +
		__atomic_load_n(&at[2], __ATOMIC_RELAXED) % HBL_MARK_DIGIT * HBL_MARK_DIGIT);
}

int hbl_mark_of(const struct hbuf_pool *pool, const void *buf);
int hbl_claim_any(struct hbuf_pool *pool, const void *buf, size_t len);
void hbl_unclaim(struct hbuf_pool *pool, uint64_t offset, uint16_t mark);

/*
 * Takes a buffer of at least @len bytes from the program, and returns its old
 * mark or an error. It comes before the kernel is told: afterwards another
 * thread may already have been given the same memory.
 */
static inline int hbl_claim(struct hbuf_pool *pool, const void *buf, size_t len)
{
	size_t grain = hbl_grain(pool, buf);
	uint16_t mark;

	if (unlikely(!hbl_has_mark(pool, grain)))
		return -EFAULT;
	mark = hbl_mark_load(pool, grain);
	if (unlikely(mark - 1U >= HBL_CLASSES || len > hbuf_class_size(mark - 1)))
		return hbl_claim_any(pool, buf, len);
	hbl_mark_store(pool, grain, HBL_MARK_GONE);
	return mark;
}

#endif
