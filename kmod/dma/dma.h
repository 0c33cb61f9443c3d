/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The module's own side of the API for drivers, which is in <linux/hbuf.h>. */
#ifndef HBUF_DMA_H
#define HBUF_DMA_H

#include "core/base/base.h"

/* Releases pins for those who cannot sleep. Unloading waits for its last instruction. */
extern struct workqueue_struct *hbuf_unpin_queue;

int hbuf_dma_init(void);
void hbuf_dma_exit(void);

struct hbuf_pin *hbuf_pin_for(struct hbuf_dma *dma, struct hbk_client *client, u64 handle,
			      enum dma_data_direction dir);
int hbuf_export_fd(struct hbk_client *client, u64 handle, bool writable);

int hbuf_import_init(void);
int hbuf_import_fd(struct hbk_client *client, u64 offset, int fd, bool readers);
int hbuf_imported_fd(struct hbk_client *client, u64 handle);

#endif
