// SPDX-License-Identifier: MIT
/* The calls on an open file: their checks, and the lock. */
#include <sys/file.h>
#include <unistd.h>

#include "file/file.h"
#include "uring/ring.h"

/* Far enough below the limit of off_t that no window or rounding can pass it. */
#define MAX_END (UINT64_C(1) << 62)

static int lock_file(struct hbuf_file *file)
{
	/* Checked first, as a child of fork() may have inherited the lock held. */
	if (!*file->ours)
		return -EBADF;
	pthread_mutex_lock(&file->lock);
	/* pread() and the like are cancellation points. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &file->cancel_state);
	return 0;
}

static void unlock_file(struct hbuf_file *file)
{
	int state = file->cancel_state;

	if (file->lent)
		hbl_io_set_direct(file, file->lent_direct);
	pthread_mutex_unlock(&file->lock);
	pthread_setcancelstate(state, NULL);
}

static bool range_ok(uint64_t len, uint64_t offset)
{
	return offset <= MAX_END && len <= MAX_END - offset;
}

static int check_memory(struct hbuf_file *file, struct hbl_span *span, bool write)
{
	const struct hbuf_pool *pool = file->child.pool;
	int slot;

	if (!span->len || hbl_offset(pool, span->buf) >= pool->size)
		return 0;
	if (!write && !hbl_writable(pool))
		return -EROFS;
	span->memory = HBL_MEM_POOL;

	/* This also extends the hold to a segment that the pool has grown. */
	slot = file->ring ? hbl_ring_buffer(file->ring, span->buf, span->len) : 0;
	return slot >= 0 || slot == -ENOLCK ? 0 : slot;
}

static ssize_t transfer(struct hbuf_file *file, void *buf, size_t len, uint64_t offset, bool write)
{
	struct hbl_span span = { buf, len, offset, HBL_MEM_OTHER };
	struct hbuf_pool *pool = file->child.pool;
	int ret;

	if (len > SSIZE_MAX || !range_ok(len, offset))
		return -EINVAL;
	if ((write && !file->writable) || lock_file(file))
		return -EBADF;
	/* Keeps @buf mapped if another thread closes the pool. */
	if (!hbl_enter(pool)) {
		unlock_file(file);
		return -EBADF;
	}

	ret = check_memory(file, &span, write);
	if (!ret && len)
		ret = write ? hbl_accumulator_write(file, &span) :
			      hbl_accumulator_read(file, &span);
	hbl_leave(pool);
	unlock_file(file);
	return span.len < len ? (ssize_t)(len - span.len) : ret;
}

ssize_t hbuf_file_read(struct hbuf_file *file, void *buf, size_t len, uint64_t offset)
{
	return transfer(file, buf, len, offset, false);
}

ssize_t hbuf_file_write(struct hbuf_file *file, const void *buf, size_t len, uint64_t offset)
{
	return transfer(file, (void *)buf, len, offset, true);
}

int hbuf_file_flush(struct hbuf_file *file, uint64_t len, uint64_t offset, unsigned int flags)
{
	uint64_t end = len ? offset + len : UINT64_MAX;
	int ret;

	if ((flags & ~HBUF_FILE_SYNC) || !range_ok(len, offset))
		return -EINVAL;
	ret = lock_file(file);
	if (ret)
		return ret;

	hbl_sieve_forget(file, offset, end);
	if (hbl_window_overlaps(&file->accumulator, offset, end))
		ret = hbl_accumulator_drain(file);
	if (!ret && (flags & HBUF_FILE_SYNC) && fdatasync(file->fd))
		file->sync_error = -errno;
	ret = ret ?: file->sync_error;
	unlock_file(file);
	return ret;
}

int hbuf_file_truncate(struct hbuf_file *file, uint64_t size)
{
	struct hbl_window *run = &file->accumulator;
	int ret;

	if (!range_ok(0, size))
		return -EINVAL;
	if (!file->writable || lock_file(file))
		return -EBADF;
	hbl_sieve_forget(file, size, UINT64_MAX);
	do
		ret = ftruncate(file->fd, size) ? -errno : 0;
	while (ret == -EINTR);
	/* Gathered bytes beyond the end are dropped unwritten, so that this works on a full disk. */
	if (!ret)
		run->end = MAX(run->start, MIN(run->end, size));
	unlock_file(file);
	return ret;
}

int hbuf_file_lock(struct hbuf_file *file, int operation)
{
	int ret = lock_file(file);

	if (ret)
		return ret;
	/* The next holder must see what we wrote, and we what the last one did. */
	ret = hbl_accumulator_drain(file);
	if (!ret && flock(file->fd, operation))
		ret = -errno;
	hbl_sieve_forget(file, 0, UINT64_MAX);
	unlock_file(file);
	return ret;
}

int hbuf_file_fd(struct hbuf_file *file)
{
	int ret = lock_file(file);

	if (ret)
		return ret;
	file->lent = true;
	unlock_file(file);
	return file->fd;
}

int64_t hbuf_file_size(struct hbuf_file *file)
{
	const struct hbl_window *run = &file->accumulator;
	int64_t size = lock_file(file);

	if (size)
		return size;
	size = hbl_io_size(file);
	if (size >= 0 && run->start < run->end)
		size = MAX(size, (int64_t)run->end);
	unlock_file(file);
	return size;
}

int hbuf_file_stat(struct hbuf_file *file, struct hbuf_file_stats *stats)
{
	int ret = lock_file(file);

	if (ret)
		return ret;
	*stats = file->stats;
	stats->gathered = file->accumulator.end - file->accumulator.start;
	if (file->direct)
		stats->uses |= HBUF_FILE_USES_DIRECT;
	if (hbl_file_has_ring(file))
		stats->uses |= HBUF_FILE_USES_URING |
			       (hbuf_ring_fixed(file->ring) ? 0 : HBUF_FILE_USES_FIXED);
	unlock_file(file);
	return 0;
}
