// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/jiffies.h>
#include <linux/smp.h>

#include "core/base/trace.h"
#include "core/buffer/reclaim.h"

/*
 * Caches stay revoked for a while after every CPU was interrupted for them. That bounds
 * the rate of those interrupts without ever delaying a reclaim. The time doubles for as
 * long as one reclaim after another finds too little.
 */
#define HBK_BACKOFF_MIN_MS	10
#define HBK_BACKOFF_MAX_MS	1280

/*
 * A thread uses its cache without telling the kernel, so even an idle one's has to be
 * looked at each time. Once many have been looked at often, a sweep takes them all back,
 * and only those of busy threads return.
 */
#define HBK_SWEEP_CACHES	16
#define HBK_SWEEP_SCANS		4
#define HBK_SWEEP_INTERVAL_MS	1000

/*
 * A thread stores its top and then loads its revoked flag; we store the flag and
 * then load the top. kick_all_cpus_sync() stands in for the fence that the thread
 * leaves out, so that either we see its pop or it sees the flag. Returns whether it ran.
 */
static bool hbk_caches_revoke(struct hbk_pool *pool, struct hbk_client *only, struct hbk_cache *own)
{
	struct hbk_cache *cache, *next;
	bool kick = false;

	lockdep_assert_held(&pool->lock);
	list_for_each_entry_safe(cache, next, &pool->caches.active, link) {
		if (only && cache->client != only)
			continue;
		hbk_cache_revoke(cache);
		kick |= cache != own;
	}
	if (kick)
		kick_all_cpus_sync();
	return kick;
}

/* Anyone who needs the caches' buffers helps with this. Returns the bytes that it freed. */
static u64 hbk_caches_take_back(struct hbk_context *ctx)
{
	struct hbk_pool *pool = ctx->pool;
	u64 freed = 0;

	while (!list_empty(&pool->caches.revoking)) {
		u64 before = pool->usage.bytes;
		u32 steps;

		steps = hbk_cache_take_back(list_first_entry(&pool->caches.revoking,
							     struct hbk_cache, link));
		freed += before - pool->usage.bytes;
		hbk_yield(ctx, steps);
	}
	return freed;
}

static void hbk_caches_back_off(struct hbk_cache_set *caches, u32 ms)
{
	caches->backoff_ms = clamp_t(u32, ms, HBK_BACKOFF_MIN_MS, HBK_BACKOFF_MAX_MS);
	caches->revoked_until = get_jiffies_64() + msecs_to_jiffies(caches->backoff_ms);
}

/**
 * hbk_caches_reclaim() - take back what caches hold, and hear of later frees
 * @ctx: the operation
 * @only: the one client to take from, or NULL for all
 * @own_cache: the id of the calling thread's cache, which needs no barrier; or 0
 * @needed: the bytes that would make it worth interrupting the CPUs
 */
void hbk_caches_reclaim(struct hbk_context *ctx, struct hbk_client *only, u32 own_cache, u64 needed)
{
	struct hbk_cache_set *caches = &ctx->pool->caches;
	u64 quiet_from = caches->revoked_until + msecs_to_jiffies(HBK_BACKOFF_MAX_MS), freed;
	u32 last_ms = time_before64(get_jiffies_64(), quiet_from) ? caches->backoff_ms : 0;
	bool kicked = hbk_caches_revoke(ctx->pool, only, hbk_cache_find(ctx->client, own_cache));

	if (kicked)
		hbk_caches_back_off(caches, 0);
	freed = hbk_caches_take_back(ctx);
	if (kicked && freed < needed)
		hbk_caches_back_off(caches, 2 * last_ms);
	trace_hbuf_reclaim(ctx->pool, only, freed, kicked);
}

static bool hbk_sweep_due(struct hbk_cache_set *caches)
{
	if (caches->nr_active <= HBK_SWEEP_CACHES || ++caches->scans < HBK_SWEEP_SCANS ||
	    time_before64(get_jiffies_64(), caches->next_sweep))
		return false;
	caches->scans = 0;
	caches->next_sweep = get_jiffies_64() + msecs_to_jiffies(HBK_SWEEP_INTERVAL_MS);
	return true;
}

/* Counts until it drops the lock. Returns the serial to go on after, or 0 at @last. */
static u64 hbk_caches_count_from(struct hbk_context *ctx, u64 after, u64 last,
				 struct hbk_cached *cached)
{
	struct hbk_cache *cache;

	list_for_each_entry(cache, &ctx->pool->caches.active, link) {
		u64 serial = cache->serial;

		if (serial > last)
			break;
		if (serial > after &&
		    hbk_yield(ctx, hbk_cache_count(cache, cache->client == ctx->client, cached)))
			return serial;
	}
	return 0;
}

/* Looks with no barrier, so the result is a guide. What has been revoked it takes back. */
void hbk_caches_count(struct hbk_context *ctx, struct hbk_cached *cached)
{
	u64 after = 0, last;

	if (hbk_sweep_due(&ctx->pool->caches))
		hbk_caches_reclaim(ctx, NULL, 0, 0);
	else
		hbk_caches_take_back(ctx);

	*cached = (struct hbk_cached){};
	last = ctx->pool->caches.last_serial;
	do {
		after = hbk_caches_count_from(ctx, after, last, cached);
	} while (after);
}
