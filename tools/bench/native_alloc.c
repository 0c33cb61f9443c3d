// SPDX-License-Identifier: MIT
/* The embedded back end's allocator, beside DPDK's and UCX's pools, mimalloc and jemalloc. */
#include <dlfcn.h>
#include <err.h>
#include <math.h>
#include <mimalloc.h>
#include <rte_lcore.h>
#include <rte_mempool.h>
#include <rte_ring.h>
#include <ucs/datastruct/mpool.h>

#include "native.h"

#define BURST 32
#define LIVE 1024
#define MIXED_STEPS 65536
#define POWERS 13 /* from 256 bytes to 1 MiB */

static struct hbuf_pool *pool;
static struct rte_mempool *small, *large, *by_power[POWERS];
static struct rte_ring *passage;
static ucs_mpool_t mpool;

/* jemalloc's own, which have the names of libc's. */
static void *(*jemalloc_malloc)(size_t size);
static void (*jemalloc_free)(void *buf);

static struct {
	uint32_t slot;
	uint32_t size;
} steps[MIXED_STEPS];

static inline void *dpdk_alloc(struct rte_mempool *from)
{
	void *buf = NULL;

	MUST(rte_mempool_get(from, &buf));
	return buf;
}

static void our_pair(unsigned long count)
{
	while (count--) {
		void *buf = our_alloc(pool, KiB(4));

		USE(buf);
		MUST(hbuf_free(pool, buf));
	}
}

static void dpdk_pair(unsigned long count)
{
	while (count--) {
		void *buf = dpdk_alloc(small);

		USE(buf);
		rte_mempool_put(small, buf);
	}
}

static void mpool_pair(unsigned long count)
{
	while (count--) {
		void *buf = ucs_mpool_get(&mpool);

		MUST(buf ? 0 : -ENOMEM);
		ucs_mpool_put(buf);
	}
}

static inline void malloc_pair(unsigned long count, void *(*get)(size_t), void (*put)(void *))
{
	while (count--) {
		void *buf = get(KiB(4));

		MUST(buf ? 0 : -ENOMEM);
		USE(buf);
		put(buf);
	}
}

static void mimalloc_pair(unsigned long count)
{
	malloc_pair(count, mi_malloc, mi_free);
}

static void jemalloc_pair(unsigned long count)
{
	malloc_pair(count, jemalloc_malloc, jemalloc_free);
}

static void our_burst(unsigned long count)
{
	void *bufs[BURST];

	for (count /= BURST; count--;) {
		for (int i = 0; i < BURST; i++)
			bufs[i] = our_alloc(pool, KiB(64));
		USE(bufs);
		for (int i = 0; i < BURST; i++)
			MUST(hbuf_free(pool, bufs[i]));
	}
}

static void dpdk_burst(unsigned long count)
{
	void *bufs[BURST];

	for (count /= BURST; count--;) {
		for (int i = 0; i < BURST; i++)
			bufs[i] = dpdk_alloc(large);
		USE(bufs);
		for (int i = 0; i < BURST; i++)
			rte_mempool_put(large, bufs[i]);
	}
}

static void our_mixed(unsigned long count)
{
	static void *live[LIVE];

	for (unsigned long i = 0; i < count; i++) {
		void **slot = &live[steps[i % MIXED_STEPS].slot];

		MUST(hbuf_free(pool, *slot));
		*slot = our_alloc(pool, steps[i % MIXED_STEPS].size);
	}
}

/* The caller has to remember which pool each buffer is from. */
static void dpdk_mixed(unsigned long count)
{
	static struct {
		void *buf;
		struct rte_mempool *from;
	} live[LIVE];

	for (unsigned long i = 0; i < count; i++) {
		typeof(*live) *slot = &live[steps[i % MIXED_STEPS].slot];

		if (slot->buf)
			rte_mempool_put(slot->from, slot->buf);
		slot->from = by_power[rte_log2_u32(steps[i % MIXED_STEPS].size) - 8];
		slot->buf = dpdk_alloc(slot->from);
	}
}

static inline void malloc_mixed(unsigned long count, void **live, void *(*get)(size_t),
				void (*put)(void *))
{
	for (unsigned long i = 0; i < count; i++) {
		void **slot = &live[steps[i % MIXED_STEPS].slot];

		put(*slot);
		*slot = get(steps[i % MIXED_STEPS].size);
		MUST(*slot ? 0 : -ENOMEM);
	}
}

static void mimalloc_mixed(unsigned long count)
{
	static void *live[LIVE];

	malloc_mixed(count, live, mi_malloc, mi_free);
}

static void jemalloc_mixed(unsigned long count)
{
	static void *live[LIVE];

	malloc_mixed(count, live, jemalloc_malloc, jemalloc_free);
}

/* Both sides pass their buffers through the same ring, a burst at a time. */
struct crossing {
	unsigned long bursts;
	bool ours;
};

static void *free_what_comes(void *arg)
{
	const struct crossing crossing = *(struct crossing *)arg;
	void *bufs[BURST];

	/* Without an lcore, a thread has no mempool cache. */
	MUST(rte_thread_register());
	for (unsigned long left = crossing.bursts; left--;) {
		while (!rte_ring_sc_dequeue_bulk(passage, bufs, BURST, NULL))
			rte_pause();
		for (int i = 0; i < BURST; i++) {
			if (crossing.ours)
				MUST(hbuf_free(pool, bufs[i]));
			else
				rte_mempool_put(small, bufs[i]);
		}
	}
	rte_thread_unregister();
	return NULL;
}

static void cross(struct crossing crossing)
{
	void *bufs[BURST];
	pthread_t thread = start_on_cpu(1, free_what_comes, &crossing);

	for (unsigned long left = crossing.bursts; left--;) {
		for (int i = 0; i < BURST; i++)
			bufs[i] = crossing.ours ? our_alloc(pool, KiB(4)) : dpdk_alloc(small);
		while (!rte_ring_sp_enqueue_bulk(passage, bufs, BURST, NULL))
			rte_pause();
	}
	pthread_join(thread, NULL);
}

static void our_cross(unsigned long count)
{
	cross((struct crossing){ count / BURST, true });
}

static void dpdk_cross(unsigned long count)
{
	cross((struct crossing){ count / BURST, false });
}

static void make_dpdk_pools(void)
{
	start_dpdk();
	small = make_mempool("small", 8191, KiB(4));
	large = make_mempool("large", 1023, KiB(64));
	passage = rte_ring_create("passage", 1024, SOCKET_ID_ANY, 0);
	MUST(passage ? 0 : -ENOMEM);
	for (int i = 0; i < POWERS; i++) {
		char name[16];

		snprintf(name, sizeof(name), "power %d", i);
		by_power[i] = make_mempool(name, 511, 256 << i);
	}
}

static void start_other_peers(void)
{
	static ucs_mpool_ops_t ops = { .chunk_alloc = ucs_mpool_chunk_malloc,
				       .chunk_release = ucs_mpool_chunk_free };
	void *jemalloc = dlopen("libjemalloc.so.2", RTLD_NOW);

	if (!jemalloc)
		errx(1, "%s", dlerror());
	jemalloc_malloc = dlsym(jemalloc, "malloc");
	jemalloc_free = dlsym(jemalloc, "free");
	if (ucs_mpool_init(&mpool, 0, KiB(4), 0, 64, 128, UINT_MAX, &ops, "bench") != UCS_OK)
		errx(1, "UCX has no memory for its pool");
}

void bench_allocators(void)
{
	struct hbuf_pool_params params = { .size = MiB(1024) };

	if (!bench_wanted("alloc"))
		return;
	make_dpdk_pools();
	start_other_peers();
	MUST(hbuf_pool_open(&pool, NULL, HBUF_CREATE | HBUF_EMBEDDED, &params));
	for (int i = 0; i < MIXED_STEPS; i++) {
		steps[i].slot = bench_random() % LIVE;
		steps[i].size = exp2(8 + 12 * (double)(bench_random() % 100000) / 100000);
	}

	BENCH("alloc_4k", our_pair, "rte_mempool", dpdk_pair, 1 << 20, .target = 1.15);
	BENCH("alloc_burst", our_burst, "rte_mempool", dpdk_burst, 1 << 20, .target = 1.3);
	BENCH("alloc_mixed", our_mixed, "mimalloc", mimalloc_mixed, 1 << 17, .target = 0.2);
	BENCH("alloc_xthread", our_cross, "rte_mempool", dpdk_cross, 1 << 19, .target = 1.5);
	BENCH("alloc_mixed_mempool", our_mixed, "rte_mempool", dpdk_mixed, 1 << 18, .target = 1.5);
	BENCH("alloc_4k_mpool", our_pair, "ucs_mpool", mpool_pair, .count = 1 << 20);
	BENCH("alloc_4k_mimalloc", our_pair, "mimalloc", mimalloc_pair, .count = 1 << 20);
	BENCH("alloc_4k_jemalloc", our_pair, "jemalloc", jemalloc_pair, .count = 1 << 20);
	BENCH("alloc_mixed_jemalloc", our_mixed, "jemalloc", jemalloc_mixed, .count = 1 << 17);
	hbuf_pool_close(pool);
}
