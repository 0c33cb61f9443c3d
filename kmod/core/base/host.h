/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What the core asks of its host: the module, the server, or the embedded back end. */
#ifndef HBK_HOST_H
#define HBK_HOST_H

#include "core/base/base.h"

struct hbk_budget;

/* kvmalloc(), for a caller that may hold a pool's lock. */
void *hbk_kvmalloc(size_t size, gfp_t gfp);

/* A pool's data. The core only ever counts it; it never reads or writes it. */
struct hbk_memory;

/*
 * Give a whole segment zeroed memory, or take that away. Calls for one pool are
 * serialised, and made without the pool's lock.
 */
int hbk_memory_commit(struct hbk_memory *memory, u32 segment, u64 offset, u32 size);
void hbk_memory_release(struct hbk_memory *memory, u32 segment, u64 offset, u32 size);
void hbk_memory_destroy(struct hbk_memory *memory);

/* A range that userspace maps whole, and that gets memory one unit at a time. */
struct hbk_region;

/* Returns the region, whose memory the host charges to @budget; or an ERR_PTR(). */
struct hbk_region *hbk_region_create(struct hbk_budget *budget, u64 size);
/* Returns the core's address for the zeroed unit at @offset, or an ERR_PTR(). */
void *hbk_region_commit(struct hbk_region *region, u64 offset);
/*
 * Mappings may outlive the region: they stay readable. This takes as long as clients
 * make it, by mapping the region often, so the pool's lock is not held.
 */
void hbk_region_destroy(struct hbk_region *region);

/* The user whose limit a pool's records count against. These need no lock. */
struct hbk_user;

/* How much of the limit a charge may bring the user's total to, in quarters. */
enum hbk_allowance {
	HBK_ALLOW_LANE = 2,		/* a channel can do without */
	HBK_ALLOW_READ_ONLY = 3,
	HBK_ALLOW_WRITER = 4,
	HBK_ALLOW_REDELIVERY = 8,	/* a death cannot be refused */
};

/* Returns the calling one, or NULL. */
struct hbk_user *hbk_user_get(void);
void hbk_user_put(struct hbk_user *user);
/* Returns 0, or -ETOOMANYREFS if @bytes more would pass the allowance. */
int hbk_user_charge(struct hbk_user *user, size_t bytes, enum hbk_allowance allowance);
void hbk_user_uncharge(struct hbk_user *user, size_t bytes);

/* The process that made a client. It is only ever shown, and decides nothing. */
struct hbk_process;

/* Returns the calling one, or NULL. */
struct hbk_process *hbk_process_create(void);
/* Fills in the pid, uid and comm as the caller may see them, and HBUF_CLIENTF_EXITED. */
void hbk_process_describe(const struct hbk_process *process, struct hbuf_client_record *record);
/* Takes NULL too. */
void hbk_process_destroy(struct hbk_process *process);

#endif
