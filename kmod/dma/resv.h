/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What all the dma-bufs of one buffer share. */
#ifndef HBUF_RESV_H
#define HBUF_RESV_H

#include <linux/dma-resv.h>
#include <linux/rbtree.h>
#include <linux/workqueue.h>

#include "core/command/pin.h"

/* A buffer has a dma-buf for each of these that is asked for. */
enum hbuf_export_kind {
	HBUF_EXPORT_WRITABLE,
	HBUF_EXPORT_READ_ONLY,
	HBUF_EXPORT_ON_QUOTA,	/* read-only, and counted against reader_quota */
	HBUF_EXPORT_KINDS,
};

/**
 * struct hbuf_resv - a buffer's fences, for as long as it has a dma-buf or one is pending
 * @base: the fences
 * @budget: pays for this; whatever pins @buf keeps it
 * @exports_lock: guards @exports, and is held while a dma-buf is made
 * @exports: the newest of each kind, or NULL
 * @node: in the tree of all of these, whose lock guards the rest
 * @buf: the key; it is pinned by each user, or else by @last_pin
 * @users: dma-bufs, and calls that are making one
 * @last_pin: that of the last user, while there is none
 * @awaited: a fence that has @callback, until @work has run; or NULL
 * @callback: queues @work
 * @work: looks at the fences again
 */
struct hbuf_resv {
	struct dma_resv base;
	struct hbk_budget *budget;
	struct mutex exports_lock;	/* see above */
	struct hbuf_export *exports[HBUF_EXPORT_KINDS];
	struct rb_node node;
	const struct hbk_buf *buf;
	unsigned int users;
	struct hbk_pin last_pin;
	struct dma_fence *awaited;
	struct dma_fence_cb callback;
	struct work_struct work;
};

struct hbuf_resv *hbuf_resv_get(const struct hbk_pin *pin);
void hbuf_resv_put(struct hbuf_resv *resv, struct hbk_pin *pin);

#endif
