// SPDX-License-Identifier: MIT
/* Registering a pool with a ring. */
#include <stdlib.h>
#include <sys/stat.h>

#include "client/explain.h"
#include "uring/ring.h"

static void ring_disconnect(struct hbl_child *child, bool forked)
{
	struct hbuf_ring *ring = container_of(child, struct hbuf_ring, child);

	/* The ring has a reference of its own to the hold. */
	hbl_fd_close(&ring->hold_fd);
	ring->disconnected = true;
	if (forked)
		hbl_rings_drop_inherited();
}

static int set_buffer(struct hbuf_ring *ring, unsigned int nr, struct hbuf_segment segment)
{
	struct iovec iov = { segment.addr, segment.size };
	int ret = io_uring_register_buffers_update_tag(ring->ring, ring->params.buffer_slot + nr,
						       &iov, NULL, 1);

	return ret < 0 ? ret : 0;
}

/* The hold keeps the segment's pages from being trimmed away under the ring. */
static int hold_segment(struct hbuf_ring *ring, unsigned int nr)
{
	struct hbl_link hold = { .backend = ring->child.pool->link.backend, .fd = ring->hold_fd };
	struct hbuf_ioc_object args = { .size = sizeof(args), .value = nr };
	int ret = hold.backend->call(&hold, HBUF_IOC_HOLD_SEGMENT, &args);

	hbl_link_forget(&hold);
	return ret;
}

static int register_segment(struct hbuf_ring *ring, unsigned int nr)
{
	struct hbuf_pool *pool = ring->child.pool;
	int ret = ring->hold_fd >= 0 ? hold_segment(ring, nr) : 0;

	if (ret)
		return ret == -ENOENT ? -EFAULT : ret;

	if (!(pool->info.caps & HBUF_CAP_FIXED_IO))
		ret = -EOPNOTSUPP;
	else if (!hbl_writable(pool))
		ret = -EROFS;
	else
		ret = set_buffer(ring, nr, hbl_segment(pool, nr));
	ring->segments[nr] = ret ? HBL_UNFIXED : HBL_FIXED;
	if (ret)
		ring->unfixed = ret == -ENOMEM ? -ENOLCK : ret;
	return 0;
}

/*
 * Returns the registered buffer that holds a range of the pool, -ENOLCK if none
 * does, or another error. A segment that the pool has grown is registered here.
 */
int hbl_ring_buffer(struct hbuf_ring *ring, const void *buf, size_t len)
{
	const struct hbuf_pool *pool = ring->child.pool;
	size_t offset = hbl_offset(pool, buf);
	struct hbuf_segment segment;
	unsigned int nr;

	if (ring->disconnected)
		return -EBADF;
	if (offset >= pool->size)
		return -EFAULT;
	nr = offset / pool->info.config.segment_size;
	segment = hbl_segment(pool, nr);
	if (len > (size_t)(segment.addr + segment.size - buf))
		return -EFAULT;

	if (ring->segments[nr] == HBL_UNTRIED && register_segment(ring, nr))
		return -EFAULT;
	return ring->segments[nr] == HBL_FIXED ? (int)(ring->params.buffer_slot + nr) : -ENOLCK;
}

static int set_file(struct hbuf_ring *ring, int fd)
{
	int ret = io_uring_register_files_update(ring->ring, ring->params.file_slot, &fd, 1);

	return ret < 0 ? ret : 0;
}

static int claim_slots(struct hbuf_ring *ring)
{
	int ret;

	if (ring->params.flags & HBUF_RING_SLOTS)
		return set_buffer(ring, ring->nr_segments - 1, (struct hbuf_segment){}) ?:
			       set_file(ring, ring->hold_fd);

	ret = io_uring_register_files(ring->ring, &ring->hold_fd, 1);
	if (ret)
		return ret;
	ret = io_uring_register_buffers_sparse(ring->ring, ring->nr_segments);
	if (ret)
		io_uring_unregister_files(ring->ring);
	return ret;
}

static void release_slots(struct hbuf_ring *ring)
{
	if (!(ring->params.flags & HBUF_RING_SLOTS)) {
		io_uring_unregister_buffers(ring->ring);
		io_uring_unregister_files(ring->ring);
		return;
	}
	for (unsigned int nr = 0; nr < ring->nr_segments; nr++)
		if (ring->segments[nr] == HBL_FIXED)
			set_buffer(ring, nr, (struct hbuf_segment){});
	set_file(ring, -1);
}

/* An embedded pool dies with its process, and so needs no hold. */
static int join_pool(struct hbuf_ring *ring, struct hbuf_pool *pool)
{
	HBL_MAKES_FDS;
	struct hbuf_ioc_object args = { .size = sizeof(args) };
	int ret = 0;

	pthread_mutex_lock(&hbl_lock);
	if (!hbl_embedded(pool))
		ret = hbl_fd_keep(&ring->hold_fd,
				  pool->link.backend->call(&pool->link, HBUF_IOC_HOLD, &args));
	hbl_child_add(pool, &ring->child);
	hbl_ring_watch(ring);
	pthread_mutex_unlock(&hbl_lock);
	return ret ? hbl_explain_call(pool, HBUF_IOC_HOLD, &args, ret) : 0;
}

static void leave_pool(struct hbuf_ring *ring)
{
	pthread_mutex_lock(&hbl_lock);
	hbl_ring_unwatch(ring);
	pthread_mutex_unlock(&hbl_lock);
	hbl_child_remove(&ring->child);
	free(ring);
}

int hbuf_ring_attach(struct hbuf_ring **attached, struct hbuf_pool *pool, struct io_uring *uring,
		     const struct hbuf_ring_params *params)
{
	const struct hbuf_pool_config *config = &pool->info.config;
	unsigned int nr_segments = (config->max_size - 1) / config->segment_size + 1;
	struct hbuf_ring *ring;
	struct stat identity;
	int ret;

	if (params && ((params->flags & ~HBUF_RING_SLOTS) || !hbl_reserved_ok(params) ||
		       (!params->flags && (params->file_slot || params->buffer_slot))))
		return -EINVAL;
	if (fstat(uring->ring_fd, &identity))
		return -errno;
	ring = calloc(1, sizeof(*ring) + nr_segments);
	if (!ring)
		return -ENOMEM;
	ring->child.disconnect = ring_disconnect;
	ring->child.shared_with_parent = true;
	ring->ring = uring;
	ring->fd = uring->ring_fd;
	ring->device = identity.st_dev;
	ring->inode = identity.st_ino;
	ring->hold_fd = -1;
	ring->nr_segments = nr_segments;
	if (params)
		ring->params = *params;

	ret = join_pool(ring, pool) ?: claim_slots(ring);
	if (ret) {
		leave_pool(ring);
		return ret;
	}

	/* Segments with no memory yet are refused, and stay untried. */
	for (unsigned int nr = 0; nr < nr_segments; nr++)
		register_segment(ring, nr);
	*attached = ring;
	return 0;
}

void hbuf_ring_detach(struct hbuf_ring *ring)
{
	if (!ring)
		return;
	if (ring->ring && hbl_ring_has_fd(ring))
		release_slots(ring);
	leave_pool(ring);
}

int hbuf_ring_fixed(const struct hbuf_ring *ring)
{
	return ring->unfixed;
}
