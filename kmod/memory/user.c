// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Each user's limits: on pools, on the memory that they pin, and on their records. */
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/mm.h>
#include <linux/moduleparam.h>
#include <linux/user_namespace.h>

#include "compat.h"
#include "core/base/host.h"
#include "memory/user.h"

/* hbuf_users_lock guards all but @record_bytes, which changes under pools' locks. */
struct hbk_user {
	struct hlist_node node;
	kuid_t uid;
	unsigned long refs;
	unsigned int pools;
	unsigned long pages;
	atomic_long_t record_bytes;
};

static unsigned long max_user_mib;
module_param(max_user_mib, ulong, 0644);
MODULE_PARM_DESC(max_user_mib, "MiB that one user's pools may pin (default: a quarter of RAM)");

static unsigned long max_user_record_mib;
module_param(max_user_record_mib, ulong, 0644);
MODULE_PARM_DESC(max_user_record_mib,
		 "MiB of kernel records for one user's pools (default: an eighth of RAM)");

static unsigned int max_user_pools = 4096;
module_param(max_user_pools, uint, 0644);
MODULE_PARM_DESC(max_user_pools, "Pools that one user may have (default: 4096)");

static DEFINE_HASHTABLE(hbuf_users, 6);
static DEFINE_MUTEX(hbuf_users_lock);

void hbuf_users_init(void)
{
	if (!max_user_mib)
		max_user_mib = totalram_pages() / 4 >> (20 - PAGE_SHIFT);
	if (!max_user_record_mib)
		max_user_record_mib = totalram_pages() / 8 >> (20 - PAGE_SHIFT);
}

/* A user with subordinate ids would otherwise have the limits once for each of them. */
static kuid_t hbuf_answerable_uid(void)
{
	kuid_t uid = current_uid();

	for (struct user_namespace *ns = current_user_ns(); ns->parent; ns = ns->parent)
		if (!uid_eq(ns->owner, GLOBAL_ROOT_UID))
			uid = ns->owner;
	return uid;
}

struct hbk_user *hbk_user_get(void)
{
	struct hbk_user *user, *fresh = kzalloc(sizeof(*fresh), HBK_GFP);
	kuid_t uid = hbuf_answerable_uid();

	if (!fresh)
		return NULL;
	mutex_lock(&hbuf_users_lock);
	hash_for_each_possible(hbuf_users, user, node, __kuid_val(uid))
		if (uid_eq(user->uid, uid))
			break;
	if (!user) {
		swap(user, fresh);
		user->uid = uid;
		hash_add(hbuf_users, &user->node, __kuid_val(uid));
	}
	user->refs++;
	mutex_unlock(&hbuf_users_lock);
	kfree(fresh);
	return user;
}

void hbk_user_put(struct hbk_user *user)
{
	mutex_lock(&hbuf_users_lock);
	if (!--user->refs) {
		hash_del(&user->node);
		kfree(user);
	}
	mutex_unlock(&hbuf_users_lock);
}

/* No capability lifts this limit: root's pool may have anyone's clients. */
int hbk_user_charge(struct hbk_user *user, size_t bytes, enum hbk_allowance allowance)
{
	unsigned long mib = min(READ_ONCE(max_user_record_mib), ULONG_MAX / SZ_4M);
	unsigned long limit = mib * (SZ_1M / HBK_ALLOW_WRITER) * allowance;
	long total = atomic_long_read(&user->record_bytes);

	do {
		if (total + bytes > limit)
			return -ETOOMANYREFS;
	} while (!atomic_long_try_cmpxchg(&user->record_bytes, &total, total + bytes));
	return 0;
}

void hbk_user_uncharge(struct hbk_user *user, size_t bytes)
{
	atomic_long_sub(bytes, &user->record_bytes);
}

/*
 * A task that goes on allocating above its cgroup's memory.high is put to sleep, for up to
 * seconds, in the allocator if that may block, and otherwise on its way back to userspace.
 * It must not be under a pool's lock. The allocator lets the first 64 pages
 * of a system call pass, so a small first allocation may block.
 */
void *hbk_kvmalloc(size_t size, gfp_t gfp)
{
	gfp_t nowait = GFP_NOWAIT | __GFP_NOWARN | __GFP_ACCOUNT | (gfp & __GFP_ZERO);
	void *memory = NULL;

	if (hbuf_over_memory_high() || size > SZ_64K)
		memory = kmalloc(size, nowait);
	return memory ?: kvmalloc(size, gfp);
}

static bool hbuf_share_fits(const struct hbuf_share *share, unsigned long pages)
{
	unsigned long total = share->user->pages - share->pages + pages;

	return share->unlimited || pages <= share->pages ||
	       DIV_ROUND_UP(total, SZ_1M / PAGE_SIZE) <= READ_ONCE(max_user_mib);
}

/* Counts a new pool of the caller's, and its first @pages. */
int hbuf_share_open(struct hbuf_share *share, unsigned long pages)
{
	int ret = 0;

	share->user = hbk_user_get();
	if (!share->user)
		return -ENOMEM;
	share->pages = 0;
	share->unlimited = ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK);

	mutex_lock(&hbuf_users_lock);
	if (!share->unlimited && share->user->pools >= READ_ONCE(max_user_pools)) {
		ret = -EMLINK;
	} else if (!hbuf_share_fits(share, pages)) {
		ret = -ENOBUFS;
	} else {
		share->pages = pages;
		share->user->pages += pages;
		share->user->pools++;
	}
	mutex_unlock(&hbuf_users_lock);
	if (ret)
		hbk_user_put(share->user);
	return ret;
}

/* Fails only to grow, with -ENOBUFS. */
int hbuf_share_resize(struct hbuf_share *share, unsigned long pages)
{
	bool fits;

	mutex_lock(&hbuf_users_lock);
	fits = hbuf_share_fits(share, pages);
	if (fits) {
		share->user->pages += pages - share->pages;
		share->pages = pages;
	}
	mutex_unlock(&hbuf_users_lock);
	return fits ? 0 : -ENOBUFS;
}

void hbuf_share_close(struct hbuf_share *share)
{
	struct hbk_user *user = share->user;

	mutex_lock(&hbuf_users_lock);
	user->pages -= share->pages;
	user->pools--;
	mutex_unlock(&hbuf_users_lock);
	hbk_user_put(user);
}
