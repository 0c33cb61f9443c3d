/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What a host may call, with pin.h and inspect.h. Nothing here expects the pool's lock,
 * which stays inside the core. A client must be alive throughout a call on it, unless
 * the call says that its struct is enough.
 */
#ifndef HBK_COMMAND_H
#define HBK_COMMAND_H

#include "core/buffer/attach.h"
#include "core/channel/end.h"
#include "core/command/lifetime.h"
#include "core/heap/config.h"

struct iov_iter;

/* pool.c */
struct hbk_client *hbk_pool_create(const struct hbuf_pool_config *config,
				   struct hbk_memory *memory, u64 caps);
void hbk_pool_use(struct hbk_pool *pool);
void hbk_pool_unuse(struct hbk_pool *pool);
void hbk_pool_key_removed(struct hbk_pool *pool);
void hbk_pool_before_fork(struct hbk_pool *pool);
void hbk_pool_after_fork(struct hbk_pool *pool, bool in_child);

/**
 * struct hbk_hold - delays the reuse of a dead client's memory, until its I/O has ended
 * @client: whose struct it keeps
 * @segments: a bit for each that it keeps from being trimmed
 */
struct hbk_hold {
	struct hbk_client *client;
	u64 segments[HBUF_MAX_SEGMENTS / 64];
};

/* client.c */
struct hbk_client *hbk_client_create(struct hbk_pool *pool, bool writable);
struct hbk_client *hbk_client_clone(struct hbk_client *parent, bool rdonly);
void hbk_client_shut_down(struct hbk_client *client);
void hbk_client_close(struct hbk_client *client);
struct hbk_hold *hbk_hold_create(struct hbk_client *client);
int hbk_hold_segment(struct hbk_hold *hold, u64 nr);
void hbk_hold_destroy(struct hbk_hold *hold);

/* batch.c and control.c */
int hbk_run_ops(struct hbk_client *client, const struct hbuf_ops *batch, u32 *done, u64 deadline);
long hbk_ioc_batch(struct hbk_client *client, struct hbuf_ioc_batch __user *arg);
long hbk_control(struct hbk_client *client, unsigned int cmd, void __user *arg);
int hbk_copy_args(void *args, size_t size, size_t min_size, const void __user *arg);

static inline long hbk_ioctl(struct hbk_client *client, unsigned int cmd, void __user *arg)
{
	return likely(cmd == HBUF_IOC_BATCH) ? hbk_ioc_batch(client, arg) :
					       hbk_control(client, cmd, arg);
}

/* event.c */
int hbk_client_read(struct hbk_client *client, struct iov_iter *to, u64 deadline);
/* For these two the client's struct is enough. */
bool hbk_client_poll(struct hbk_client *client, struct hbk_watch *watch, bool *shut_down);
void hbk_client_unwatch(struct hbk_client *client, struct hbk_watch *watch);

/* descriptor.c */
int hbk_import(struct hbk_client *client, u64 offset, const struct hbk_import *import);
struct file *hbk_imported_file(struct hbk_client *client, u64 handle);
/* For the rest the client's struct is enough. */
int hbk_map_region(struct hbk_client *client, u64 kind, u32 id,
		   int (*map)(struct hbk_region *region, bool writable, void *arg), void *arg);
int hbk_desc_attach(struct hbk_client *client, struct hbk_end_desc *desc, u32 id);
void hbk_desc_close(struct hbk_client *client, struct hbk_end_desc *desc);
int hbk_desc_poll(struct hbk_client *client, struct hbk_end_desc *desc, u32 *direction);
void hbk_desc_wake_others(struct hbk_client *client, struct hbk_end_desc *desc);
int hbk_desc_read(struct hbk_client *client, struct hbk_end_desc *desc, struct iov_iter *to,
		  u64 deadline);
int hbk_desc_write(struct hbk_client *client, struct hbk_end_desc *desc,
		   struct hbuf_message *message, u64 deadline);

#endif
