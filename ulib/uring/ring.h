/* SPDX-License-Identifier: MIT */
#ifndef HBL_RING_H
#define HBL_RING_H

#include <liburing.h>

#include "client/client.h"

enum hbl_segment_state {
	HBL_UNTRIED,
	HBL_FIXED,
	HBL_UNFIXED
};

/**
 * struct hbuf_ring - a pool's place in a caller's ring
 * @child: its link to the pool
 * @ring: the caller's, or NULL in a child of fork()
 * @link: if @ring is set, in the list of those that a child of fork() must give up
 * @fd: the descriptor of @ring, which the caller may have freed by the time of a fork()
 * @device: with @inode
 * @inode: tells the ring's descriptor and mappings from later ones in the same place
 * @hold_fd: or -1 if the pool is embedded
 * @params: the slots
 * @unfixed: why some I/O goes unregistered, or 0
 * @disconnected: the client is gone, or is the parent's
 * @nr_segments: the length of @segments
 * @segments: for each, an &enum hbl_segment_state
 */
struct hbuf_ring {
	struct hbl_child child;
	struct io_uring *ring;
	LIST_ENTRY(hbuf_ring) link;
	int fd;
	dev_t device;
	ino_t inode;
	int hold_fd;
	struct hbuf_ring_params params;
	int unfixed;
	bool disconnected;
	unsigned int nr_segments;
	uint8_t segments[];
};

/* The caller holds hbl_lock. */
void hbl_ring_watch(struct hbuf_ring *ring);
void hbl_ring_unwatch(struct hbuf_ring *ring);
void hbl_rings_drop_inherited(void);

bool hbl_ring_has_fd(const struct hbuf_ring *ring);
int hbl_ring_buffer(struct hbuf_ring *ring, const void *buf, size_t len);

#endif
