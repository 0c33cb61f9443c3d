// SPDX-License-Identifier: MIT
/* Hand-offs and publishing, beside what the kernel has already. */
#include <err.h>
#include <fcntl.h>
#include <linux/dma-heap.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "module.h"

static struct pair pair;
static int idle_device, heap, sockets[2];

static void our_4k(unsigned long count)
{
	hand_off(&pair, count, KiB(4), KiB(4));
}

static void our_4m(unsigned long count)
{
	hand_off(&pair, count, MiB(4), MiB(4));
}

static void our_4m_every_page(unsigned long count)
{
	hand_off(&pair, count, MiB(4), KiB(4));
}

static void our_batch(unsigned long count)
{
	struct hbuf_msg msgs[BATCH];

	for (count /= BATCH; count--;) {
		for (int i = 0; i < BATCH; i++) {
			msgs[i] = (struct hbuf_msg){ .len = KiB(4) };
			MUST(hbuf_alloc(pair.pool, KiB(4), &msgs[i].data));
			write_bytes(msgs[i].data, 1, 1);
		}
		MUST(hbuf_send_msgs(pair.tx, msgs, BATCH, HBUF_NOWAIT) - BATCH);
		MUST(hbuf_recv_next(pair.rx, pair.received, BATCH, HBUF_NOWAIT) - BATCH);
		for (int i = 0; i < BATCH; i++)
			read_bytes(pair.received[i].data, 1, 1);
	}
}

static void our_publish(unsigned long count)
{
	while (count--) {
		hbuf_handle handle;
		void *buf;

		MUST(hbuf_alloc(pair.pool, KiB(4), &buf));
		write_bytes(buf, 1, 1);
		MUST(hbuf_publish(pair.pool, buf, KiB(4), &handle));
		MUST(hbuf_put(pair.pool, handle));
	}
}

/* A client that is not attached refuses this as soon as it arrives. */
static void noop_ioctl(unsigned long count)
{
	while (count--)
		ioctl(idle_device, _IO(0, 0xff));
}

static void map_and_touch(int fd, size_t size, bool write)
{
	char *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	MUST(data == MAP_FAILED ? -errno : 0);
	if (write)
		write_bytes(data, size, KiB(4));
	else
		read_bytes(data, size, KiB(4));
	munmap(data, size);
}

static void heap_alloc(unsigned long count)
{
	while (count--) {
		struct dma_heap_allocation_data data = { .len = KiB(4), .fd_flags = O_RDWR };

		MUST_SYS(ioctl(heap, DMA_HEAP_IOCTL_ALLOC, &data));
		map_and_touch(data.fd, KiB(4), true);
		close(data.fd);
	}
}

/* Returns the receiver's descriptor, having closed the sender's. */
static int pass_fd(int fd)
{
	_Alignas(struct cmsghdr) char byte = 0, control[CMSG_SPACE(sizeof(fd))] = {};
	struct iovec iov = { &byte, 1 };
	struct msghdr message = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};
	struct cmsghdr *rights = (struct cmsghdr *)control;

	*rights = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
	MUST_SYS(sendmsg(sockets[0], &message, 0));
	close(fd);
	MUST_SYS(recvmsg(sockets[1], &message, 0));
	memcpy(&fd, CMSG_DATA(rights), sizeof(fd));
	return fd;
}

static void memfd_hand_off(unsigned long count)
{
	while (count--) {
		int fd = memfd_create("frame", 0);

		MUST_SYS(ftruncate(fd, MiB(4)));
		map_and_touch(fd, MiB(4), true);
		fd = pass_fd(fd);
		map_and_touch(fd, MiB(4), false);
		close(fd);
	}
}

void bench_handoffs(void)
{
	if (!bench_wanted("handoff") && !bench_wanted("kalloc"))
		return;
	pair_open(&pair, MiB(256), 0);
	MUST_SYS(idle_device = open("/dev/hbuf", O_RDWR | O_CLOEXEC));
	MUST_SYS(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, sockets));

	heap = open("/dev/dma_heap/system", O_RDONLY | O_CLOEXEC);
	if (heap >= 0)
		BENCH("kalloc_4k", our_publish, "dma_heap", heap_alloc, 4096, .peer_count = 256);
	else
		warn("kalloc_4k is left out: /dev/dma_heap/system");
	BENCH("handoff_floor", our_4k, "noop_ioctl", noop_ioctl, .count = 8192);
	BENCH("handoff_batch", our_batch, "noop_ioctl", noop_ioctl, .count = 8192);
	BENCH("handoff_4m", our_4m, "hbuf_4k", our_4k, .count = 4096);
	BENCH("handoff_memfd", our_4m_every_page, "memfd", memfd_hand_off, 128, .peer_count = 2);
	pair_close(&pair);
}
