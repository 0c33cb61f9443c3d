// SPDX-License-Identifier: MIT
/*
 * A child of fork() that kept an attached ring would keep the parent's hold, and so the
 * parent's memory. The ring's descriptor and mappings are replaced rather than closed,
 * so that io_uring_queue_exit() in the child does no harm.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "uring/ring.h"

/* Enough of a line of /proc/self/maps for all but a long path. */
#define MAPS_LINE 128

static LIST_HEAD(, hbuf_ring) watched;

void hbl_ring_watch(struct hbuf_ring *ring)
{
	LIST_INSERT_HEAD(&watched, ring, link);
}

void hbl_ring_unwatch(struct hbuf_ring *ring)
{
	if (ring->ring)
		LIST_REMOVE(ring, link);
	ring->ring = NULL;
}

bool hbl_ring_has_fd(const struct hbuf_ring *ring)
{
	struct stat now;

	return !fstat(ring->fd, &now) && now.st_dev == ring->device && now.st_ino == ring->inode;
}

static void blank_out(void *map, size_t size)
{
	/* If this fails the parent's memory is reused later, not wrongly. */
	(void)!mmap(map, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		    0);
}

static void blank_out_if_watched(const char *line)
{
	const struct hbuf_ring *ring;
	unsigned int major, minor;
	void *start, *end;
	uint64_t inode;

	if (!strstr(line, "[io_uring]") ||
	    sscanf(line, "%p-%p %*s %*s %x:%x %" SCNu64, &start, &end, &major, &minor, &inode) != 5)
		return;
	LIST_FOREACH(ring, &watched, link)
		if (ring->inode == inode && ring->device == makedev(major, minor))
			break;
	if (ring)
		blank_out(start, end - start);
}

/*
 * A ring that is resized moves, and its mappings outlast a closefrom(), so only the
 * kernel is sure to know where they are. This allocates nothing: a program's own
 * malloc() may still be locked for the fork.
 */
static bool blank_out_by_proc(void)
{
	int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
	char text[1024], line[MAPS_LINE];
	size_t len = 0;
	ssize_t got;

	if (maps < 0)
		return false;
	while ((got = read(maps, text, sizeof(text))) > 0) {
		for (const char *next = text; next < text + got; next++) {
			if (*next == '\n') {
				line[len] = '\0';
				blank_out_if_watched(line);
				len = 0;
			} else if (len < sizeof(line) - 1) {
				line[len++] = *next;
			}
		}
	}
	close(maps);
	return !got;
}

/* While the descriptor is open, the caller has not finished with its struct. */
static void blank_out_by_struct(const struct hbuf_ring *ring)
{
	const struct io_uring *uring = ring->ring;
	size_t sqe_size = sizeof(struct io_uring_sqe) << !!(uring->flags & IORING_SETUP_SQE128);

	if (uring->ring_fd != ring->fd)
		return;
	blank_out(uring->sq.sqes, uring->sq.ring_entries * sqe_size);
	blank_out(uring->sq.ring_ptr, uring->sq.ring_sz);
	blank_out(uring->cq.ring_ptr, uring->cq.ring_sz);
}

/* In the child. It does all the rings at once, so as to read the mappings only once. */
void hbl_rings_drop_inherited(void)
{
	bool blanked = LIST_EMPTY(&watched) || blank_out_by_proc();
	struct hbuf_ring *ring;

	LIST_FOREACH(ring, &watched, link) {
		if (hbl_ring_has_fd(ring)) {
			if (!blanked)
				blank_out_by_struct(ring);
			hbl_fd_replace(ring->fd, open("/", O_PATH | O_CLOEXEC));
		}
		ring->ring = NULL;
	}
	LIST_INIT(&watched);
}
