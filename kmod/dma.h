/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The module's own side of the API for drivers, which is in <linux/hbuf.h>. */
#ifndef HBUF_DMA_H
#define HBUF_DMA_H

/* Releases pins for those who cannot sleep. Unloading waits for its last instruction. */
extern struct workqueue_struct *hbuf_unpin_queue;

int hbuf_dma_init(void);
void hbuf_dma_exit(void);

#endif
