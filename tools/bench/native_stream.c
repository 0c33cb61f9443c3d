// SPDX-License-Identifier: MIT
/*
 * One thread sends as fast as it can to another, on another CPU. Each message is allocated,
 * written, sent, received, read and released singly. Both queues hold 256, and no one sleeps.
 */
#include <rte_lcore.h>
#include <rte_mempool.h>
#include <rte_ring.h>

#include "native.h"

static struct hbuf_pool *pool, *reader;
static struct hbuf_chan *tx, *rx;
static struct rte_mempool *mempool;
static struct rte_ring *ring;

static void *our_sender(void *count)
{
	for (unsigned long left = *(unsigned long *)count; left--;) {
		void *buf = our_alloc(pool, KiB(4));
		int ret;

		write_line(buf, left);
		while ((ret = hbuf_send(tx, buf, KiB(4), 0, HBUF_NOWAIT)) == -EAGAIN)
			rte_pause();
		MUST(ret);
	}
	return NULL;
}

static void *our_receiver(void *count)
{
	for (unsigned long left = *(unsigned long *)count; left--;) {
		struct hbuf_msg msg;
		int ret;

		while ((ret = hbuf_recv(rx, &msg, HBUF_NOWAIT)) == -EAGAIN)
			rte_pause();
		MUST(ret);
		read_line(msg.data, left);
		MUST(hbuf_put(reader, msg.handle));
	}
	return NULL;
}

/* Without an lcore, a thread has no mempool cache. */
static void *dpdk_sender(void *count)
{
	MUST(rte_thread_register());
	for (unsigned long left = *(unsigned long *)count; left--;) {
		void *buf = NULL;

		MUST(rte_mempool_get(mempool, &buf));
		write_line(buf, left);
		while (rte_ring_sp_enqueue(ring, buf))
			rte_pause();
	}
	rte_thread_unregister();
	return NULL;
}

static void *dpdk_receiver(void *count)
{
	MUST(rte_thread_register());
	for (unsigned long left = *(unsigned long *)count; left--;) {
		void *buf;

		while (rte_ring_sc_dequeue(ring, &buf))
			rte_pause();
		read_line(buf, left);
		rte_mempool_put(mempool, buf);
	}
	rte_thread_unregister();
	return NULL;
}

static void our_stream(unsigned long count)
{
	run_on_two_cpus(our_sender, our_receiver, count);
}

static void dpdk_stream(unsigned long count)
{
	run_on_two_cpus(dpdk_sender, dpdk_receiver, count);
}

void bench_stream(void)
{
	if (!bench_chosen("fast_stream") || !has_two_cpus("stream"))
		return;
	start_dpdk();
	mempool = make_mempool("stream", 2047, KiB(4));
	ring = rte_ring_create("stream", 256, SOCKET_ID_ANY, RING_F_EXACT_SZ);
	MUST(ring ? 0 : -ENOMEM);
	MUST(hbuf_pool_open(&pool, NULL, HBUF_CREATE | HBUF_EMBEDDED, NULL));
	MUST(hbuf_pool_dup(&reader, pool, HBUF_RDONLY));
	open_link(pool, reader, "stream", HBUF_CHAN_FAST, &tx, &rx);

	BENCH("fast_stream", our_stream, "rte_ring", dpdk_stream, 1 << 19, .target = 1.5);
	hbuf_chan_close(tx);
	hbuf_chan_close(rx);
	hbuf_pool_close(reader);
	hbuf_pool_close(pool);
}
