/* SPDX-License-Identifier: MIT */
/* Fences that a test signals when it likes, with vgem for the GPU. */
#ifndef SELFTESTS_VGEM_H
#define SELFTESTS_VGEM_H

#include <poll.h>

#include "helpers/devices.h"

struct vgem_attach {
	uint32_t handle, flags, fence, pad;
};

#define VGEM_FENCE_ATTACH _IOWR('d', 0x41, struct vgem_attach)
#define VGEM_FENCE_SIGNAL _IOW('d', 0x42, uint64_t)

enum job_kind {
	READS,
	WRITES
};

static inline int open_gpu(void)
{
	modprobe("vgem", "");
	return open_device("/dev/dri/renderD128");
}

/* Leaves a fence on a writable dma-buf, and no reference to it. vgem signals it after 10 s. */
static inline uint32_t start_job(int gpu, int dmabuf, enum job_kind job)
{
	struct prime prime = { .fd = dmabuf };
	struct vgem_attach attach = { .flags = job };

	CHECK_EQ(0, try_ioctl(gpu, DRM_PRIME_FD_TO_HANDLE, &prime));
	attach.handle = prime.handle;
	CHECK_EQ(0, try_ioctl(gpu, VGEM_FENCE_ATTACH, &attach));
	CHECK_EQ(0, try_ioctl(gpu, DRM_GEM_CLOSE, &(uint32_t[2]){ prime.handle }));
	return attach.fence;
}

static inline void finish_job(int gpu, uint32_t fence)
{
	CHECK_EQ(0, try_ioctl(gpu, VGEM_FENCE_SIGNAL, &(uint32_t[2]){ fence }));
}

/* POLLIN if a dma-buf may be read, and POLLOUT if it may be written. */
static inline int ready(int fd)
{
	struct pollfd poller = { .fd = fd, .events = POLLIN | POLLOUT };

	CHECK(poll(&poller, 1, 0) >= 0);
	return poller.revents;
}

#endif
